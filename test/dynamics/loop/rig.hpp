// Links on joints, which touch nothing, and the sums that the laws of physics keep.
#pragma once

#include <algorithm>

#include "dynamics/defaults/yard.hpp"

namespace {

using Eigen::Vector3d;

template <class T>
struct Rig : Yard<T> {
  using Yard<T>::bodies, Yard<T>::joints, Yard<T>::stepper;

  Rig() { this->collides = false; }

  int add(const RigidBody<T>& body) {
    bodies.push_back(body);
    return static_cast<int>(bodies.size()) - 1;
  }
  int add_ball(double mass, double radius, const Vector3d& centre) {
    return add(RigidBody<T>::sphere(T(mass), T(radius), centre.cast<T>()));
  }
  int add_link(double mass, const Vector3d& from, const Vector3d& to, double thickness = 0.02) {
    const Vector3d half((to - from).norm() / 2, thickness / 2, thickness / 2);
    auto link = RigidBody<T>::box(T(mass), half.cast<T>(), ((from + to) / 2).cast<T>());
    const Vector3d axis = Vector3d::UnitX() + (to - from).normalized();
    if (axis.norm() > 1e-6) {
      link.pose.orientation =
          Eigen::Quaterniond(axis.x(), 0, -axis.z(), axis.y()).normalized().cast<T>();
    }
    return add(link);
  }
  Attachment<T> at(int a, int b, const Vector3d& point, const Vector3d& axis = {0, 0, 1}) const {
    return attach(bodies, a, b, point.cast<T>(), axis.cast<T>());
  }
  void tie(int a, int b, const Vector3d& from, const Vector3d& to) {
    joints.emplace_back(Rope<T>::between(bodies, a, b, from.cast<T>(), to.cast<T>()));
  }

  Vector3d place(int body) const { return bodies[body].pose.position.template cast<double>(); }
  Vector3d speed(int body) const { return bodies[body].velocity.linear.template cast<double>(); }
  Vector3d force(Key key) const { return this->state(key).reaction.force.template cast<double>(); }
  Pose<T> pose_of(int body) const { return body == world ? Pose<T>{} : bodies[body].pose; }
  int last() const { return static_cast<int>(bodies.size()) - 1; }

  Vector3d own_momentum(int i) const {
    const auto& q = bodies[i].pose.orientation;
    return (q * bodies[i].inertia.cwiseProduct(q.conjugate() * bodies[i].velocity.angular))
        .template cast<double>();
  }
  Vector3d sum(const auto& of) const {
    Vector3d total = Vector3d::Zero();
    for (int i = 0; i <= last(); ++i) total += of(i, double{bodies[i].mass});
    return total;
  }
  double mass() const {
    return sum([](int, double m) { return Vector3d(m, 0, 0); }).x();
  }
  Vector3d momentum() const {
    return sum([&](int i, double m) -> Vector3d { return m * speed(i); });
  }
  Vector3d centre() const {
    return sum([&](int i, double m) -> Vector3d { return m * place(i); }) / mass();
  }
  /// About the centre of mass.
  Vector3d angular_momentum() const {
    const Vector3d middle = centre();
    return sum([&](int i, double m) -> Vector3d {
      return own_momentum(i) + m * (place(i) - middle).cross(speed(i));
    });
  }
  double energy() const {
    const Vector3d gravity = stepper.settings.gravity.template cast<double>();
    return sum([&](int i, double m) -> Vector3d {
             const Vector3d spin = bodies[i].velocity.angular.template cast<double>();
             return m * (speed(i) / 2).cwiseProduct(speed(i)) - m * gravity.cwiseProduct(place(i)) +
                    spin.cwiseProduct(own_momentum(i)) / 2;
           })
        .sum();
  }

  /// Of the rigid joints, from the poses. Each is taken as a share of its entry in `units`, if any.
  double widest_gap(const std::vector<double>& units = {}) const {
    double widest = 0;
    for (std::size_t key = 0; key < joints.size(); ++key) {
      std::visit(
          [&]<class J>([[maybe_unused]] const J& j) {
            if constexpr (detail::Follows<J>) {
              const auto error = joint_error(j, this->pose_of(j.at.a), this->pose_of(j.at.b));
              const T gap = std::is_same_v<J, Rope<T>>
                                ? -error[0]
                                : error.template head<detail::travel_rows<J>>().norm();
              widest = std::max(widest, gap / (units.empty() ? 1 : units[key]));
            }
          },
          joints[key]);
    }
    return widest;
  }
  /// Runs, and returns the widest gap after any step.
  double run_for_gap(double seconds) {
    double widest = 0;
    this->run(seconds, [&] { widest = std::max(widest, widest_gap()); });
    return widest;
  }
};

inline Vector3d hanging_at(double angle) { return {std::sin(angle), 0, -std::cos(angle)}; }

/// Links of 0.1 m and 0.1 kg with a load, at an angle to the vertical.
template <class T, template <class, int> class Joint = BallJoint>
Rig<T> chain_of(int links, double load, double angle) {
  Rig<T> chain;
  const Vector3d link = 0.1 * hanging_at(angle);
  for (int i = 0; i <= links; ++i) {
    i < links ? chain.add_link(0.1, i * link, (i + 1) * link)
              : chain.add_ball(load, 0.1, (links + 1) * link);
    chain.joints.emplace_back(Joint<T, 3>{chain.at(i - 1, i, i * link, {0, 1, 0})});
  }
  return chain;
}

}  // namespace
