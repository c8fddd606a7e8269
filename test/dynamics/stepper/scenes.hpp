// The scenes that the tests of the stepper share.
#pragma once

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <new>
#include <numbers>
#include <random>
#include <vector>

#include "stiction/bodies/point.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/rolling.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "support/backwards.hpp"

using namespace stiction;
using Eigen::Vector3d;

namespace {

constexpr double g = 9.81;
constexpr double degree = std::numbers::pi / 180;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr FixedPoint scheme{K<Lower>};

using Touch = Contact<Coulomb<>>;
using Solid = RigidBody<>;
using ExactStepper = Stepper<Solid, Touch, Exact>;
using RelaxedStepper = Stepper<Solid, Touch, Relaxed>;
using RollingStepper = Stepper<Solid, FramedContact<Rolling<>>, Exact>;

StepSettings<> tight(double step = 0.01) { return {.step = step, .solver = {.tolerance = 1e-11}}; }

doctest::Approx near(double value, double error) {
  return doctest::Approx(value).epsilon(error / (1 + std::abs(value)));
}

double energy(const Solid& body) {
  const Vector3d spin = body.pose.rotation().transpose() * body.velocity.angular;
  return (body.mass * body.velocity.linear.squaredNorm() +
          spin.dot(body.inertia.cwiseProduct(spin))) /
         2;
}

/// One body on the floor z = 0: a sphere if `half_size` has no y, and otherwise a box.
template <class TheStepper, class TheCone = Coulomb<>>
struct OnFloor {
  Vector3d half_size;
  TheCone cone{};
  Surface<> surface{};
  TheStepper stepper{tight()};
  std::vector<Solid> bodies{half_size.y() == 0
                                ? Solid::sphere(1, half_size.z(), {0, 0, half_size.z()})
                                : Solid::box(1, half_size, {0, 0, half_size.z()})};

  Solid& body() { return bodies[0]; }
  double gap() { return body().pose.position.z() - half_size.z(); }

  StepResult<> attempt() {
    const auto touch = [&](typename TheStepper::Step& step) {
      const Pose<>& pose = body().pose;
      const geometry::Plane<double> floor;
      if (half_size.y() == 0) {
        step.add(0, 0, world,
                 closest_points(geometry::Sphere<double>{pose.position, half_size.z()}, floor),
                 cone, surface);
        return;
      }
      for (const auto& corner : closest_points(
               geometry::Box<double>{pose.position, half_size, pose.rotation()}, floor)) {
        step.add(contact_key(0, world, corner.feature), 0, world, corner, cone, surface);
      }
    };
    return stepper.step(bodies, touch, scheme);
  }

  void run(int steps = 1) {
    bool converged = true;
    for (int k = 0; k < steps; ++k) converged &= attempt().converged();
    CHECK(converged);
  }

  Vector3d force_on_floor() const {
    Vector3d sum = Vector3d::Zero();
    for (const auto& entry : stepper.contacts().entries()) sum += entry.value.force;
    return sum;
  }
};

const Vector3d slab{0.5, 0.5, 0.05};
Vector3d ball(double radius) { return {0, 0, radius}; }
Vector3d heading(double angle) { return {std::cos(angle), std::sin(angle), 0}; }
Vector3d tilted_gravity(double angle) { return {g * std::sin(angle), 0, -g * std::cos(angle)}; }

long allocations = 0;

}  // namespace
