// How two jointed bodies will move within a step. The base keeps its velocity. Seen from the base,
// the rider follows the screw that their relative velocity defines:
//
//   spin w,     centre d + ∫ exp(t w) u dt,     u = v_rider − v_base − ω_base × d.
//
// A hinge, a ball, a slider and a weld all stay closed on that path. On a straight one they open.
#pragma once

#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>

#include "stiction_bodies.hpp"

namespace stiction_bullet {

class Glide {
 public:
  /// `apart` runs from the base's centre to the rider's. The velocities are those of `age` ago.
  Glide(const stiction::Twist<>& base, const stiction::Twist<>& rider, const Vector3d& apart,
        double age, double step)
      : base_(base), apart_(apart), spin_(rider.angular - base.angular) {
    const double turn = step * std::max(base.angular.norm(), rider.angular.norm());
    if (turn > most_turn) pace_ = most_turn / turn;
    const Vector3d linear = rider.linear - base.linear;
    slide_ = linear - base.angular.cross(apart - pace_ * age * linear);
    slide_ = base_turn(age) * (rider_turn(age) * slide_);
    spin_ = base_turn(age) * spin_;
  }

  Eigen::Quaterniond base_turn(double time) const { return rotation(pace_ * time * base_.angular); }

  /// This and the shift are in the axes that the base has now.
  Eigen::Quaterniond rider_turn(double time) const { return rotation(pace_ * time * spin_); }
  Vector3d rider_shift(double time) const {
    const Vector3d turn = pace_ * time * spin_, across = turn.cross(slide_);
    const double angle = turn.norm(), square = angle * angle;
    const bool slight = angle < 1e-4;
    return pace_ * time *
           (slide_ + (slight ? 0.5 : (1 - std::cos(angle)) / square) * across +
            (slight ? 0 : (1 - std::sin(angle) / angle) / square) * turn.cross(across));
  }

  stiction::Twist<> rider_velocity(double time) const {
    const Eigen::Quaterniond turn = base_turn(time);
    return {base_.linear + turn * (rider_turn(time) * slide_ +
                                   base_.angular.cross(apart_ + rider_shift(time))),
            base_.angular + turn * spin_};
  }

  /// The constant velocity that takes the rider to where it will be after `time`.
  stiction::Twist<> rider_mean(double time) const {
    const Eigen::Quaterniond turn = base_turn(time);
    const Eigen::AngleAxisd whole(turn * rider_turn(time));
    return {base_.linear + (turn * (apart_ + rider_shift(time)) - apart_) / (pace_ * time),
            whole.angle() / (pace_ * time) * whole.axis()};
  }

 private:
  /// Bullet turns no body further in a step, whatever its spin.
  static constexpr double most_turn = ANGULAR_MOTION_THRESHOLD;

  static Eigen::Quaterniond rotation(const Vector3d& turn) {
    const double angle = turn.norm();
    if (angle == 0) return Eigen::Quaterniond::Identity();
    return Eigen::Quaterniond(Eigen::AngleAxisd(angle, turn / angle));
  }

  stiction::Twist<> base_;
  Vector3d apart_, spin_, slide_;
  double pace_ = 1;  ///< Slows the clock for a body that spins beyond `most_turn`.
};

/// How far a joint may trust the glide. In a steady swing J v equals the a that the glide foresees.
/// Where they differ, as in a whipping chain, following it adds energy; to ignore it only loses
/// some.
class Agreement {
 public:
  /// For each row without bounds.
  void add(double foreseen, double found) {
    foreseen_ += foreseen * foreseen;
    found_ += found * found;
    common_ += foreseen * found;
    ++rows_;
  }

  /// From 0 to 1, and never so much that J v ends larger than it began.
  double trust(const End& a, const End& b, double step) const {
    if (common_ <= 0 || foreseen_ <= 0) return 0;
    const double along = common_ / foreseen_;
    const double across = std::sqrt(std::max(found_ / foreseen_ - along * along, 0.0));
    const double share = std::min(along, 1.0) * std::clamp(2 - across / most_across, 0.0, 1.0);
    if (rows_ >= hinge_rows || a.dynamic == nullptr || b.dynamic == nullptr) return share;
    const double wobble = step * std::max(wobble_of(*a.dynamic), wobble_of(*b.dynamic));
    return share * std::max(1 - wobble / most_wobble, 0.0);
  }

 private:
  /// The part of J v across a, over a, up to which the glide has full trust. At twice that it has
  /// none. More would keep the speed of faster swings, and let more chains gain energy.
  static constexpr double most_across = 0.15;
  /// In radians a step. Links that tumble on looser joints than a hinge do not keep their spins.
  static constexpr double most_wobble = 0.05;
  static constexpr int hinge_rows = 5;

  /// |ω × L| / |L|, which is 0 for a spin about a principal axis.
  static double wobble_of(const btRigidBody& body) {
    const btVector3 spin = body.getAngularVelocity() * body.getWorldTransform().getBasis();
    const Vector3d momentum = to_eigen(body.getLocalInertia() * spin);
    return to_eigen(spin).cross(momentum.normalized()).norm();
  }

  double foreseen_ = 0, found_ = 0, common_ = 0;
  int rows_ = 0;
};

}  // namespace stiction_bullet
