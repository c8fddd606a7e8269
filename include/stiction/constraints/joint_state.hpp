// What a joint is told for a step, and what it did in it.
#pragma once

#include <array>

#include <cstdint>

#include "stiction/bodies/pose.hpp"
#include "stiction/core/fine_time.hpp"

namespace stiction {

template <class T = double>
struct JointSettings {
  T step = 0;
  T time = 0;
  T stabilisation = 1;   ///< β
  T max_push_speed = 1;  ///< Back from beyond a limit.
  T warm_start = 1;      ///< The share of the last forces to start from.
  T time_rest = 0;       ///< What `time` has lost to rounding.

  FineTime<T> fine_time() const { return {time, time_rest}; }
};

/// One axis of a joint that has several. The members are those of JointState.
template <class T = double>
struct AxisState {
  T position = 0;
  T speed = 0;
  T motor_effort = 0;
  T friction_effort = 0;
  T limit_effort = 0;
  T net_effort = 0;
};

template <class T = double, int Space = 3>
struct JointState {
  /// On b, with limits, motor and friction. The torque is about the origin of b's frame, or about
  /// b's centre of mass for a user's joint.
  Wrench<T, Space> reaction{};
  /// Of a hinge or a slider, at the end of the step. A gear's position is how far it has slipped.
  T position = 0;
  T speed = 0;
  /// Along the axis of a hinge or a slider. Friction's is also the size of a ball joint's.
  T motor_effort = 0;
  T friction_effort = 0;
  T limit_effort = 0;
  /// The impulses of the block's rows, over h. After those of a ball joint, friction's torque.
  Vec<T, 6> multipliers{};
  /// motor_effort + limit_effort, which rounding would lose where a huge motor presses on its stop.
  T net_effort = 0;
  /// Of a SixAxisJoint, `travel` and then `turn`. Of a BallJoint, its swing, its twist and the
  /// three axes of its motor, as far as it has them.
  std::array<AxisState<T>, Space == 3 ? 6 : 0> axes{};
  T step = 0;  ///< The h of that step.
  /// A hinge's position again, as 2π turns + angle with |angle| ≤ π, which rounding does not blur.
  std::int64_t turns = 0;
  T angle = 0;
  /// A sum over its targets and its length, by which a stepper with Sleeping sees them change.
  T targets = 0;
  Vec<T, 3> spin{};  ///< Of a ball joint's b against its a.
  /// Of its axes, and of the rows of a soft joint: the speeds at the start of that step.
  Vec<T, 6> earlier_speeds{}, earlier_rates{};
  /// For a stepper: the ω at which tension makes a and b swing, the substeps that its mechanism
  /// calls for in a second, and how many it took.
  Vec<T, 2> frequencies{};
  T substep_rate = 0;
  int substeps = 0;
  /// Of its mechanism over the last seconds: the energy that it has gained with no source, and the
  /// most that it has had.
  T gained = 0, energy = 0;
  bool torn = false;  ///< Whether a step has opened it, and none has closed it since.
};

}  // namespace stiction
