// A quadruped of 18 velocities stands on four feet, and crouches and rises on its joint servos. The
// same code runs on the host and on the microcontroller.
//
// The trunk is a box, and each leg is a point mass at the knee and one at the foot, behind geared
// motors. With J_k the Jacobian of such a point, A = trunk + rotors + Σ m_k J_k'J_k. Coriolis and
// centrifugal forces are left out, since the motion is slow.
#pragma once

#include <Eigen/Geometry>
#include <array>
#include <cmath>
#include <cstdint>

#include "stiction/bodies/tree.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/dynamics/two_stage_contacts.hpp"

namespace quadruped {

using namespace stiction;

inline constexpr Capacity capacity{.contacts = 4, .velocities = 18};
inline constexpr float trunk_mass = 8, knee_mass = 0.7F, foot_mass = 0.3F;  // kg
inline constexpr float gravity = 9.81F;                                     // m/s²
inline constexpr float weight = (trunk_mass + 4 * (knee_mass + foot_mass)) * gravity;

/// What a run reports. It is all 32-bit words, so it reads the same on both machines.
struct Report {
  std::int32_t code = 0;  ///< Of the step that was not taken, if one was not.
  std::int32_t steps = 0, contacts = 0, sweeps = 0;
  float slip = 0;                 ///< The furthest that a foot has moved along the floor, in m.
  float support_over_weight = 0;  ///< The upward force on the feet at the end.
  float lowest = 0, height = 0;   ///< Of the trunk: in the crouch, and at the end, in m.
};

/// The velocities are the trunk's linear and angular ones in the world's axes, and then each leg's
/// hip roll, hip pitch and knee.
class Scene {
 public:
  /// 0.3 s of standing, 0.6 s down and up again, and 0.7 s of standing. timed(f) calls each step.
  Report run(const auto& timed) {
    Report report{.lowest = position_.z()};
    for (; report.steps < 800; ++report.steps) {
      const float phase = static_cast<float>(report.steps - 150) / 300;
      const float crouch = phase > 0 && phase < 1 ? 4 * phase * (1 - phase) : 0;
      const auto result = timed([&] { return advance(stance(bend + 0.2F * crouch * crouch)); });
      if (!result.status.usable()) {
        report.code = static_cast<std::int32_t>(result.status.code);
        break;
      }
      if (report.steps == 0) first_feet_ = feet_;
      for (int leg = 0; leg < legs; ++leg)
        report.slip = maximum(report.slip, (feet_[leg] - first_feet_[leg]).head<2>().norm());
      report.sweeps += result.sweeps;
      report.height = position_.z();
      report.lowest = minimum(report.lowest, report.height);
    }
    for (int leg = 0; leg < legs; ++leg) {
      const auto force = contacts_.force_view(leg);
      if (force.empty() || force[0] <= 0) continue;
      ++report.contacts;
      report.support_over_weight += force[0] / weight;
    }
    return report;
  }

 private:
  static constexpr int legs = capacity.contacts, size = capacity.velocities;
  using V = Vector<float, 3>;
  using Values = Vector<float, size>;
  using Jacobian = Eigen::Matrix<float, 3, size>;

  static constexpr std::array<int, size> parents{-1, 0, 1,  2, 3,  4,  5, 6,  7,
                                                 5,  9, 10, 5, 12, 13, 5, 15, 16};
  static constexpr float step = 0.002F;                // s
  static constexpr float link = 0.2F;                  // m, of a thigh and of a shin
  static constexpr float bend = 0.7F;                  // rad, of a thigh when it stands
  static constexpr float rotor = 0.01F;                // kg m², through the gears
  static constexpr float stiffness = 80, damping = 4;  // N m/rad, N m s/rad

  /// A leg's angles with its foot under its hip.
  static V stance(float thigh) { return {0, thigh, -2 * thigh}; }

  /// Servos are implicit: they add h D + h² K to A, and h (K (target − q − h v) − D v) to A (v* −
  /// v).
  ThetaResult<float> advance(const V& target) {
    const Eigen::Matrix3f axes = turn_.toRotationMatrix();
    const V moments{0.03F, 0.11F, 0.13F};  // kg m²
    a_.setZero();
    a_.diagonal().head<3>().setConstant(trunk_mass);
    a_.block<3, 3>(3, 3) = axes * moments.asDiagonal() * axes.transpose();
    Values force = Values::Zero();
    force[2] = -trunk_mass * gravity;
    contacts_.clear();
    for (int leg = 0; leg < legs; ++leg) {
      const int first = 6 + 3 * leg;
      const V& angles = angles_[leg];
      a_.diagonal().segment<3>(first).setConstant(rotor + step * (damping + step * stiffness));
      force.segment<3>(first) = stiffness * (target - angles) -
                                (damping + step * stiffness) * velocity_.segment<3>(first);

      // Points are measured from the trunk's centre.
      const V hip = axes * V(leg < 2 ? 0.2F : -0.2F, leg % 2 == 0 ? 0.1F : -0.1F, 0);
      const V roll = axes.col(0);
      const V pitch = std::cos(angles[0]) * axes.col(1) + std::sin(angles[0]) * axes.col(2);
      const V down = pitch.cross(roll);
      const auto along = [&](float angle) -> V {
        return link * (std::cos(angle) * down - std::sin(angle) * roll);
      };
      const V knee = hip + along(angles[1]), foot = knee + along(angles[1] + angles[2]);
      const auto add_mass = [&](float mass, const V& point) {
        Jacobian rows = Jacobian::Zero();
        for (int k = 0; k < 3; ++k) {
          rows(k, k) = 1;
          rows.col(3 + k) = V::Unit(k).cross(point);
        }
        rows.col(first) = roll.cross(point - hip);
        rows.col(first + 1) = pitch.cross(point - hip);
        rows.col(first + 2) = pitch.cross(point - knee);
        a_ += mass * rows.transpose().lazyProduct(rows);
        force -= mass * gravity * rows.row(2).transpose();
        return rows;
      };
      add_mass(knee_mass, knee);
      Jacobian rows = add_mass(foot_mass, foot);
      rows.row(0).swap(rows.row(2));  // The normal comes first.
      feet_[leg] = position_ + foot;
      contacts_.add(leg, rows, {.cone = {0.8F}, .gap = feet_[leg].z()});
    }

    if (!mass_.factorise(a_)) return {.status = {Code::bad_mass}};
    mass_.solve_in_place(force);
    const auto result = contacts_.solve(mass_, velocity_ + step * force,
                                        {.step = step, .max_sweeps = 50}, FixedPoint{});
    if (!result.status.usable()) return result;

    velocity_ = contacts_.velocities();
    position_ += step * velocity_.head<3>();
    const V half = step / 2 * velocity_.segment<3>(3);
    turn_ = (Eigen::Quaternionf(1, half.x(), half.y(), half.z()) * turn_).normalized();
    for (int leg = 0; leg < legs; ++leg) angles_[leg] += step * velocity_.segment<3>(6 + 3 * leg);
    return result;
  }

  V position_{0, 0, 2 * link* std::cos(bend)};
  Eigen::Quaternionf turn_ = Eigen::Quaternionf::Identity();
  std::array<V, legs> angles_{stance(bend), stance(bend), stance(bend), stance(bend)};
  std::array<V, legs> feet_{}, first_feet_{};
  Values velocity_ = Values::Zero();
  Eigen::Matrix<float, size, size> a_ = Eigen::Matrix<float, size, size>::Zero();
  TreeMass<float, size> mass_{parents};
  GeneralisedContacts<Coulomb<float>, Exact, Fixed<capacity, FixedPoint<>>> contacts_;
};

}  // namespace quadruped
