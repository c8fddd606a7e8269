// Stops at half a turn and beyond.
#pragma once

#include "dynamics/defaults/yard.hpp"

namespace {

/// Turns a limb about an axis for 5 s, and returns the angle through which it went.
template <class T>
double turned(Yard<T>& yard, int axis, double torque) {
  yard.float_freely();
  yard.bodies[0].applied.torque[axis] = T(torque);
  double angle = 0;
  auto before = yard.bodies[0].pose.orientation;
  yard.run(unoptimised ? 2 : 5, [&] {
    const auto now = yard.bodies[0].pose.orientation;
    const auto turn = now * std::exchange(before, now).conjugate();
    angle += 2 * std::atan(turn.vec()[axis] / turn.w());
  });
  return angle;
}

template <class T>
Attachment<T> add_limb(Yard<T>& yard) {
  yard.add_box(2, yard.vector(0.05, 0.05, 0.15), yard.vector(0, 0, 3));
  return yard.at(world, 0, yard.position());
}

}  // namespace

TEST_CASE_TEMPLATE("a joint stays at its stop, wherever that is", T, float, double) {
  test::Dice dice(59);
  for (int seed = 0; seed < 3 * seeds; ++seed) {
    const double sign = seed < 4 || seed % 3 == 0 ? 1 : -1;
    const double stop = seed < 2 ? pi : seed < 4 ? 3.13 : dice(2.5, 7);
    const double torque = seed >= 4 ? dice(0.2, 2) : seed % 2 == 0 ? 0.2 : 2;
    const Limits<T> limits{T(sign > 0 ? -0.5 : -stop), T(sign > 0 ? stop : 0.5)};
    for (int kind = 0; kind < 5; ++kind) {
      CAPTURE(stop);
      CAPTURE(torque);
      CAPTURE(kind);
      Yard<T> yard;
      const Attachment<T> at = add_limb(yard);
      SixAxisJoint<T> six{at};
      if (kind < 3) six.turn[kind] = {limits};
      yard.joints = {six};
      if (kind == 3) yard.joints = {BallJoint<T>{.at = at, .twist = limits}};
      if (kind == 4) yard.joints = {Hinge<T>{at, limits}};
      CHECK(turned(yard, std::min(kind, 2), sign * torque) == near(sign * stop, 0.01));
      CHECK(yard.spin().norm() < 0.01);
    }
  }
}

TEST_CASE_TEMPLATE("a joint whose key is new finds its angle between its stops", T, float, double) {
  for (const bool ball : {false, true}) {
    Yard<T> yard;
    const Attachment<T> at = add_limb(yard);
    const Limits<T> limits{-T(0.5), 4};
    yard.joints = {Hinge<T>{at, limits}};
    if (ball) yard.joints = {BallJoint<T>{.at = at, .twist = limits}};
    CHECK(turned(yard, 2, 0.2) == near(4, 0.01));
    yard.stepper.forget();
    CHECK(turned(yard, 2, 0.2) == near(0, 0.01));
  }
}

TEST_CASE_TEMPLATE("a joint that swings two ways holds at 3 rad, and takes no wider stop", T, float,
                   double) {
  Yard<T> yard;
  SixAxisJoint<T> six{add_limb(yard)};
  six.turn = {JointAxis<T>::limited(-1, 3), JointAxis<T>::limited(-T(0.01), T(0.01)),
              JointAxis<T>::locked()};
  yard.joints = {six};
  CHECK(turned(yard, 0, 2) == near(3, 0.01));
  six.turn[0].limits.upper = T(3.1);
  yard.joints = {six};
  CHECK(yard.attempt().status.code == Code::bad_swing);
}
