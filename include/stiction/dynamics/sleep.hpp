// Sleep, for a stepper that lists Sleeping among its parts. An island whose bodies have all been
// slow for a while stops, unless something drives it. Its bodies are no longer moved, and its
// contacts and joints no longer solved, but they keep their forces for when it wakes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stiction/bodies/pose.hpp"
#include "stiction/dynamics/detail/rigid/drowsiness.hpp"
#include "stiction/dynamics/detail/rigid/step_parts.hpp"

namespace stiction {

/// Stepper<MyBody, Contact<...>, Sleeping>
struct Sleeping {};

/// What a stepper's sleep() returns.
template <class T, int Space, class TheStorage>
class Sleepers {
 public:
  /// An island falls asleep once all its bodies have been below both speeds for this long, in
  /// seconds. If it is infinite, none does.
  T time = T(0.5);
  T speed = T(0.02);  ///< In m/s.
  T spin = T(0.05);   ///< In rad/s.

  /// False for the world, and for a body that the stepper has not seen.
  bool asleep(int body) const { return is(body, Phase::asleep) && !at(at(body).island).waking; }

  /// Wakes a body's island, and starts its time afresh. The stepper does this itself when a body
  /// that is awake touches the island, when a pose, velocity or applied force in it is changed, or
  /// when what it rests on moves.
  void wake(int body) {
    if (!seen(body)) return;
    at(body).drowsiness.restart();
    if (asleep(body)) waking_ = at(at(body).island).waking = true;
  }
  void wake_all() {
    for (int body = 0; seen(body); ++body) wake(body);
  }

 protected:
  /// `driven` and `fixed` are for bodies that no impulse moves.
  enum class Phase : std::uint8_t { awake, asleep, driven, fixed };
  using Kept = Vec<T, Space + (Space == 2 ? 1 : 4) + detail::rigid_dof<Space>>;

  struct State {
    Phase phase = Phase::awake;
    bool waking = false;  ///< For the whole island that has this body's number.
    int island = 0;
    detail::Drowsiness<T, Space> drowsiness{};
    Kept kept{};  ///< The pose and the applied force, as the last step has left them.
  };

  bool seen(int body) const { return static_cast<std::size_t>(body) < states_.items().size(); }
  State& at(int body) { return states_.items()[body]; }
  const State& at(int body) const { return states_.items()[body]; }
  bool is(int body, Phase phase) const { return seen(body) && at(body).phase == phase; }
  detail::ListForEach<TheStorage, &Capacity::bodies, State> states_;
  bool waking_ = false;
};

}  // namespace stiction
