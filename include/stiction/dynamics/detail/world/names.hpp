// What a stepper knows a body by, while its index may change. Its name is never given again. Its
// slot, in the stepper's own lists, goes to a new body once it is removed.
#pragma once

#include <limits>
#include <utility>

#include "stiction/core/detail/shrinking_list.hpp"
#include "stiction/dynamics/detail/rigid/step_parts.hpp"

namespace stiction {
/// In the place of the index of a body that is gone.
inline constexpr int removed = -2;
}  // namespace stiction

namespace stiction::detail {

struct Handle {
  int name = world, slot = world;

  static void archive(auto& self, auto& use) { use(self.name, self.slot); }
};

/// For fixed storage with no part that needs them.
struct NoNames {
  Handle operator[](int body) const { return {body, body}; }
  static void reserve(int /*bodies*/) {}
  static void archive(auto& /*self*/, auto& /*use*/) {}
};

template <class TheStorage>
class Names {
 public:
  int count() const { return bodies_.size(); }
  bool has(int body) const { return body >= 0 && body < count(); }
  /// An index that it does not have is its own name.
  Handle operator[](int body) const {
    return has(body) ? bodies_[body].handle : Handle{body, world};
  }
  int slot_of(int body) const { return bodies_[body].handle.slot; }
  int body_in(int slot) const { return slots_.items()[slot]; }
  int body_of(Handle handle) const {
    if (handle.slot == world) return world;
    const int body = body_in(handle.slot);
    return body >= 0 && (*this)[body].name == handle.name ? body : removed;
  }

  void reserve(int bodies) {
    bodies_.reserve(bodies);
    slots_.reserve(bodies);
  }

  /// For a new last body. False if there is no room.
  bool push() {
    int slot = free_;
    if (slot >= 0) {
      free_ = linked(body_in(slot));
    } else if (slot = static_cast<int>(slots_.items().size()); !slots_.push(0)) {
      return false;
    }
    slots_.items()[slot] = count();
    return bodies_.push(Entry{{next_name(), slot}});
  }
  void pop() {
    const int slot = slot_of(count() - 1);
    slots_.items()[slot] = linked(std::exchange(free_, slot));
    bodies_.shrink(count() - 1);
  }
  /// For a new body in the place of this one.
  void renew(int body) { bodies_[body].handle.name = next_name(); }
  void swap(int first, int second) {
    std::swap(bodies_[first], bodies_[second]);
    for (const int body : {first, second}) slots_.items()[slot_of(body)] = body;
  }
  /// Room for the index that a body is to get. It moves with the body.
  int& target(int body) { return bodies_[body].target; }

  static void archive(auto& self, auto& use) {
    use(self.bodies_, self.slots_, self.free_, self.next_);
  }

 private:
  struct Entry {
    Handle handle;
    int target = 0;

    static void archive(auto& self, auto& use) { use(self.handle); }
  };

  /// A free slot holds the next free one, as a negative number. Its own inverse.
  static int linked(int slot) { return -2 - slot; }
  int next_name() {
    return std::exchange(next_, next_ < (std::numeric_limits<int>::max)() ? next_ + 1 : 0);
  }

  ShrinkingList<ListForEach<TheStorage, &Capacity::bodies, Entry>> bodies_;
  ListForEach<TheStorage, &Capacity::bodies, int> slots_;  ///< The body in each.
  int free_ = -1, next_ = 0;
};

}  // namespace stiction::detail
