// Stands in for sleep_keeper.hpp, in a stepper without the part Sleeping.
#pragma once

#include "stiction/dynamics/detail/world/names.hpp"

namespace stiction::detail {

template <class TheNames>
class NoSleep {
 public:
  static constexpr bool enabled = false;

  TheNames& names() { return names_; }
  const TheNames& names() const { return names_; }
  static int place_of(int body) { return body; }
  static int body_at(int place) { return place; }
  Handle handle_at(int place) const { return names_[place]; }

  static bool rests(int /*a*/, int /*b*/) { return false; }
  static bool body_sleeps(int /*body*/) { return false; }
  static bool body_stirs(int /*body*/) { return true; }
  static bool sleeps(int /*place*/) { return false; }
  static bool wakes(int /*place*/) { return false; }
  static bool waking() { return false; }
  static bool take_wakes(const auto& /*carried*/) { return false; }
  static void wake(int /*body*/) {}
  static void wake_all() {}
  static void admit(int /*body*/) {}
  static void release(int /*body*/, const auto& /*carried*/) {}
  void swap(int first, int second) { names_.swap(first, second); }
  void reserve(const Capacity& capacity) { names_.reserve(capacity.bodies); }
  static void forget() {}
  static void archive(auto& self, auto& use) { use(self.names_); }

 private:
  [[no_unique_address]] TheNames names_;
};

}  // namespace stiction::detail
