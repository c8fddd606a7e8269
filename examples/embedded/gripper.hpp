// A gripper lifts a pack of six loose plates, which friction alone holds between its two fingers:
// 8 bodies and 32 contacts. The same code runs on the host and on the microcontroller.
#pragma once

#include <array>
#include <cstdint>

#include "stiction/cones/coulomb.hpp"
#include "stiction/dynamics/stepper.hpp"

namespace gripper {

using namespace stiction;

/// A rigid body that the mechanism guides along some axes.
struct Link {
  RigidBody<float> rigid;
  Axes guided = Axes::none;
};

}  // namespace gripper

template <>
struct stiction::BodyTraits<gripper::Link> {
  using Link = gripper::Link;
  static auto mass(const Link& link) {
    return BodyTraits<RigidBody<float>>::mass(link.rigid).locked(link.guided);
  }
  static const auto& velocity(const Link& link) { return link.rigid.velocity; }
  static void set_velocity(Link& link, const Twist<float>& v) { link.rigid.velocity = v; }
  static const auto& pose(const Link& link) { return link.rigid.pose; }
  static void set_pose(Link& link, const Pose<float>& pose) { link.rigid.pose = pose; }
  static const auto& force(const Link& link) { return link.rigid.applied; }
};

namespace gripper {

inline constexpr Capacity capacity{.bodies = 8, .contacts = 32};
inline constexpr float grip_force = 10;     // N
inline constexpr float plate_mass = 0.02F;  // kg
inline constexpr int plates = capacity.bodies - 2;

/// What a run reports. It is all 32-bit words, so it reads the same on both machines.
struct Report {
  std::int32_t code = 0;  ///< Of the step that was not taken, if one was not.
  std::int32_t steps = 0, contacts = 0, sweeps = 0;
  float slip = 0;     ///< The furthest that a plate has moved in the grip, in m.
  float support = 0;  ///< The upward force of the fingers on the pack at the end, in N.
  std::array<float, capacity.bodies> heights{};
};

class Scene {
 public:
  Scene() : stepper_({.step = 0.002F, .solver = {.work_limit = 12}}) {
    for (int i = left; i <= right; ++i) {
      links_[i].rigid = RigidBody<float>::box(plate_mass, {thickness / 2, reach, reach},
                                              {thickness * static_cast<float>(i), 0, 0});
    }
    // One finger holds its place, and the other slides and presses.
    links_[left].guided = Axes::translation | Axes::rotation;
    links_[right].guided = Axes::y | Axes::z | Axes::rotation;
    links_[right].rigid.applied.force.x() = -grip_force;
  }

  /// 0.15 s each of holding, speeding up at half a g, slowing down, and holding. timed(f) calls
  /// each step.
  Report run(const auto& timed) {
    Report report;
    for (; report.steps < 300; ++report.steps) {
      const int phase = report.steps / 75;
      for (const int finger : {left, right}) {
        links_[finger].rigid.velocity.linear.z() += phase == 1 ? 0.01F : phase == 2 ? -0.01F : 0;
      }
      const auto result = timed(
          [&] { return stepper_.step(links_, [&](auto& step) { add_contacts(step); }, Scheme{}); });
      report.code = static_cast<std::int32_t>(result.advanced ? Code::ok : result.status.code);
      if (!result.advanced) break;
      report.sweeps += result.sweeps;
      for (int i = left; i <= right; ++i) {
        report.heights[i] = links_[i].rigid.pose.position.z();
        report.slip = maximum(report.slip, absolute(report.heights[i] - report.heights[left]));
      }
    }
    for (const auto& contact : stepper_.contacts().entries()) {
      ++report.contacts;
      const auto a = static_cast<int>(contact.key / 8);
      if (a == left) report.support += contact.value.force.z();
      if (a + 1 == right) report.support -= contact.value.force.z();
    }
    return report;
  }

 private:
  using Touch = Contact<Coulomb<float>>;
  using Scheme = FixedPoint<Bare>;
  using V = Vector<float, 3>;
  static constexpr int left = 0, right = plates + 1;
  static constexpr float thickness = 0.01F, reach = 0.02F;

  /// Plates touch at their four corners, and a finger at two more points.
  void add_contacts(auto& step) const {
    static constexpr std::array<std::array<float, 2>, 6> spots{
        {{1, 1}, {-1, -1}, {1, -1}, {-1, 1}, {0, 1}, {0, -1}}};
    for (int a = left; a < right; ++a) {
      const Pose<float>& from = links_[a].rigid.pose;
      const Pose<float>& to = links_[a + 1].rigid.pose;
      const V normal = from.rotation().col(0);
      for (int k = 0; k < (a == left || a + 1 == right ? 6 : 4); ++k) {
        const V point = to({-thickness / 2, reach * spots[k][0], reach * spots[k][1]});
        step.add(8 * a + k, Touch{.a = a,
                                  .b = a + 1,
                                  .normal = normal,
                                  .arm_a = point - from.position,
                                  .arm_b = point - to.position,
                                  .gap = normal.dot(point - from.position) - thickness / 2,
                                  .cone = {0.5F}});
      }
    }
  }

  std::array<Link, capacity.bodies> links_;
  Stepper<Link, Touch, Fixed<capacity, Scheme>> stepper_;
};

}  // namespace gripper
