// The scenes that the tests of the formulations share.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "stiction/dynamics/implicit.hpp"
#include "stiction/dynamics/instant_joints.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "stiction/solvers/lcp.hpp"
#include "support/random.hpp"

using namespace stiction;

namespace {

using V2 = Vector<double, 2>;
using V3 = Vector<double, 3>;
using Shape = convex::Shape<>;

auto near(double value, double slack = 1e-8) { return doctest::Approx(value).epsilon(slack); }

/// Holds the centre of body b at `length` from a point that moves along x.
struct Leash {
  int a = world, b = 0;
  double length = 1, speed = 0;
  Vector<double, 1> error(const Pose<double, 2>& /*world*/, const Pose<double, 2>& pose,
                          double time) const {
    return Vector<double, 1>((pose.position - V2(speed * time, 3)).norm() - length);
  }
};

/// One scene for every formulation.
template <class TheBody, class Friction, class Link>
struct Scene {
  static constexpr int space = Friction::dimension == 2 ? 2 : 3;

  explicit Scene(double h) : stepper({.step = h}) {}

  StepResult<double> step(const auto& scheme) {
    const auto add = [this](auto& now) {
      Key key = 0;
      for (auto& pair : pairs)
        now.add(key++, Compliant<ConvexContact<Friction>>{pair.contact(now.poses())}, surface);
      for (const Link& link : links) now.add(key++, link);
    };
    return stepper.step(bodies, add, scheme);
  }
  void run(double until, const auto& scheme) {
    while (stepper.time < until - stepper.settings.step / 2) REQUIRE(step(scheme).converged());
  }

  Stepper<TheBody, Compliant<ConvexContact<Friction>>, Link> stepper;
  std::vector<TheBody> bodies;
  std::vector<ConvexPair<Friction>> pairs;
  std::vector<Link> links;
  Surface<double, space> surface;
};

using Friction = Elliptic<double, 4>;
using Space = Scene<RigidBody<>, Friction, Hinge<>>;
using Plane = Scene<PlanarBody<>, Coulomb<double, 2>, Leash>;

Friction ellipsoid(double mu, double spin_radius) { return {{mu, mu, mu * spin_radius}}; }

Space on_floor(double h, const RigidBody<>& body, const Shape& shape, const Friction& friction) {
  Space scene(h);
  scene.bodies = {body};
  scene.pairs.emplace_back(world, convex::HalfSpace<>{}, 0, shape, friction);
  return scene;
}

Space ball_on_floor(double h, const Friction& friction, double height = 1) {
  return on_floor(h, RigidBody<>::sphere(1, 1, {0, 0, height}), convex::sphere(1.0), friction);
}

double energy(const RigidBody<>& body) {
  const V3 spin = body.pose.orientation.conjugate() * body.velocity.angular;
  return body.mass * (body.velocity.linear.squaredNorm() / 2 + 9.81 * body.pose.position.z()) +
         spin.dot(body.inertia.cwiseProduct(spin)) / 2;
}
double speed(const RigidBody<>& body) {
  return body.velocity.linear.norm() + body.velocity.angular.norm();
}
Pose<> turned(const V3& position, const V3& angle) {
  return advanced(Pose<>{}, Twist<>{position, angle}, 1.0);
}
V3 up_in(const RigidBody<>& body) { return body.pose.orientation.conjugate() * V3(0, 0, 1); }

void for_both(const auto& check) {
  check(Lcp{});
  check(Implicit{});
}

/// A unit ball with no second derivatives, at a scale of its own.
struct UserBall {
  double value(const V3& x) const { return 1e4 * (std::pow(x.squaredNorm(), 2) - 1); }
  V3 gradient(const V3& x) const { return 4e4 * x.squaredNorm() * x; }
};

}  // namespace
