// What in a joint could move its bodies, though they are at rest.
#pragma once

#include "stiction/constraints/detail/joint_shape.hpp"

namespace stiction::detail {

template <class T>
struct JointDrive {
  bool runs = false;    ///< It asks for a speed.
  bool sprung = false;  ///< A spring may still be pulling it along.
  T targets = 0;        ///< Changes with any of its targets, or with its length.

  void add_target(T target) { targets = std::numbers::sqrt2_v<T> * targets + target; }

  void add_gains(const auto& motor, bool has_speed) {
    if (!below(T(0), motor.max_effort)) return;
    runs = runs || (has_speed && below(T(0), motor.damping));
    sprung = sprung || below(T(0), motor.stiffness);
  }
  void add(const Motor<T>& motor) {
    add_gains(motor, !is_zero(motor.speed));
    if (below(T(0), motor.stiffness)) add_target(motor.target);
  }
  void add(const BallMotor<T>& motor) {
    add_gains(motor, !is_zero(magnitude(to_vec(motor.speed))));
    for (int k = 0; k < 4 && below(T(0), motor.stiffness); ++k)
      add_target(motor.target.coeffs()[k]);
  }
};

template <class J, class T, int Space>
JointDrive<T> drive_of(const J& joint, [[maybe_unused]] const Pose<T, Space>& a,
                       [[maybe_unused]] const Pose<T, Space>& b, [[maybe_unused]] FineTime<T> time,
                       [[maybe_unused]] T step) {
  JointDrive<T> drive{.sprung = SoftJoint<J>};
  if constexpr (UserJoint<J>) {
    drive.runs = !is_zero(magnitude(error_in_step(joint, a, b, time, step, step) -
                                    error_in_step(joint, a, b, time, T(0), step)));
  } else if constexpr (OfKind<J, DistanceJoint>) {
    drive.runs = !is_zero(joint.speed);
    drive.add_target(joint.length);
  } else if constexpr (HasSixAxes<J>) {
    for (const auto* axes : {&joint.travel, &joint.turn}) {
      for (const JointAxis<T>& axis : *axes) {
        if (!axis.is_locked) drive.add(axis.motor);
      }
    }
  } else if constexpr (axes_of<J> > 0) {
    drive.add(joint.motor);
  }
  return drive;
}

}  // namespace stiction::detail
