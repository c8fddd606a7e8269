// Rigid bodies and point contacts, as the library takes them and as plain matrices.
#pragma once

#include <Eigen/Core>
#include <Eigen/Geometry>
#include <algorithm>
#include <vector>

#include "stiction/bodies/rigid.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "support/random.hpp"

namespace test {

using Rigid = stiction::Body<stiction::RigidMass<>>;
using Touch = stiction::Contact<stiction::Coulomb<>>;

struct RigidScene {
  static constexpr double step = 0.01;
  std::vector<Rigid> bodies;
  std::vector<Touch> contacts;
  std::vector<Eigen::Matrix<double, 6, 1>> masses;  ///< The diagonal of A, for each body.

  void add_body(double mass, const Eigen::Vector3d& moments, const stiction::Twist<>& velocity) {
    bodies.push_back({stiction::RigidMass<>::principal(mass, moments), velocity});
    masses.push_back({mass, mass, mass, moments.x(), moments.y(), moments.z()});
  }

  /// J, in frames of its own choosing.
  Eigen::MatrixXd jacobian() const {
    Eigen::MatrixXd j = Eigen::MatrixXd::Zero(3 * std::ssize(contacts), 6 * std::ssize(bodies));
    int row = 0;
    for (const Touch& c : contacts) {
      const Eigen::Vector3d tangent = c.normal.unitOrthogonal();
      for (const Eigen::Vector3d& axis : {c.normal, tangent, c.normal.cross(tangent)}) {
        for (int k = 0; k < 3; ++k) {
          if (c.a >= 0) j(row, 6 * c.a + k) = -axis[k];
          if (c.a >= 0) j(row, 6 * c.a + 3 + k) = -c.arm_a.cross(axis)[k];
          j(row, 6 * c.b + k) = axis[k];
          j(row, 6 * c.b + 3 + k) = c.arm_b.cross(axis)[k];
        }
        ++row;
      }
    }
    return j;
  }

  Eigen::VectorXd mass_diagonal() const {
    Eigen::VectorXd result(6 * std::ssize(bodies));
    for (int k = 0; k < result.size(); ++k) result[k] = masses[k / 6][k % 6];
    return result;
  }

  Eigen::VectorXd bias() const {
    Eigen::VectorXd result = Eigen::VectorXd::Zero(3 * std::ssize(contacts));
    for (int i = 0; i < std::ssize(contacts); ++i) result[3L * i] = contacts[i].gap / step;
    return result;
  }
};

inline Eigen::VectorXd velocities_of(const std::vector<Rigid>& bodies) {
  Eigen::VectorXd result(6 * std::ssize(bodies));
  for (int k = 0; k < result.size(); ++k) result[k] = bodies[k / 6].velocity[k % 6];
  return result;
}

/// No gap is negative, so standing still is allowed and a relaxed solution exists.
inline RigidScene random_scene(std::uint32_t seed, int bodies, int contacts) {
  Dice dice(seed);
  RigidScene scene;
  for (int i = 0; i < bodies; ++i) {
    scene.add_body(dice(0.5, 2), {dice(0.1, 1), dice(0.1, 1), dice(0.1, 1)},
                   {dice.vector(), dice.vector()});
  }
  for (int i = 0; i < contacts; ++i) {
    const int b = dice.below(bodies);
    const int a = dice.below(bodies);
    scene.contacts.push_back({a == b ? stiction::world : a,
                              b,
                              dice.direction(),
                              0.5 * dice.vector(),
                              0.5 * dice.vector(),
                              dice(0.0002, 0.002),
                              {dice(0, 1)}});
  }
  return scene;
}

/// Unit cubes in a column, each with `points` contacts on the one below. `noise` tilts the normals
/// and stirs the velocities.
inline RigidScene box_stack(const std::vector<double>& masses, int points, double noise = 0,
                            std::uint32_t seed = 1) {
  Dice dice(seed);
  RigidScene scene;
  for (int i = 0; i < std::ssize(masses); ++i) {
    scene.add_body(masses[i], Eigen::Vector3d::Constant(masses[i] / 6),
                   {noise * dice.vector() - Eigen::Vector3d(0, 0, 0.0981), noise * dice.vector()});
    const Eigen::Vector3d normal =
        (Eigen::Vector3d::UnitZ() + noise / 10 * dice.vector()).normalized();
    for (int k = 0; k < points; ++k) {
      const double x = k < 4 ? k % 2 - 0.5 : dice(-0.5, 0.5);
      const double y = k < 4 ? (k < 2 ? -0.5 : 0.5) : dice(-0.5, 0.5);
      scene.contacts.push_back({i - 1, i, normal, {x, y, 0.5}, {x, y, -0.5}, 0, {0.5}});
    }
  }
  return scene;
}

}  // namespace test
