// Free motion, and what a step conserves.
#pragma once

#include "dynamics/stepper/scenes.hpp"

TEST_CASE("a free spin keeps its energy, and precesses as Euler's equations say") {
  const auto spin = [](const Vector3d& inertia, double step, int steps) {
    ExactStepper stepper({.step = step, .gravity = Vector3d::Zero()});
    std::vector bodies{Solid{.mass = 1, .inertia = inertia, .velocity = {.angular = {10, 0, 10}}}};
    const double start = energy(bodies[0]);
    double worst = 0;
    for (int k = 0; k < steps; ++k) {
      REQUIRE(stepper.step(bodies, [](ExactStepper::Step&) {}, scheme).converged());
      worst = std::max(worst, std::abs(energy(bodies[0]) / start - 1));
    }
    CHECK(worst < 1e-11);
    return bodies[0];
  };
  CHECK(energy(spin({1, 1, 2}, 0.01, 1000)) == near(150, 1e-9));
  spin({0.001, 1, 1.0005}, 0.5, 1000);

  const Solid body = spin({1, 1, 2}, 1e-4, 1000);
  const Vector3d own = body.pose.rotation().transpose() * body.velocity.angular;
  CHECK((own - Vector3d(10 * std::cos(1), 10 * std::sin(1), 10)).norm() < 1e-5);
  CHECK((body.pose.rotation() * body.inertia.cwiseProduct(own) - Vector3d(10, 0, 20)).norm() <
        0.02);
}

TEST_CASE("gravity and precession pass over what is locked") {
  const Eigen::Matrix3d turned = Eigen::AngleAxisd(1, Vector3d(1, 2, 2) / 3).toRotationMatrix();
  const auto mass = RigidMass<>::principal(2, {1, 2, 3}, turned).locked(Axes::z | Axes::turn_x);
  const Twist<> free =
      free_velocity(mass, Twist<>{.angular = {0, 3, 4}}, 0.1, {1, 0, -g}, {.force = {2, 0, 2}});
  CHECK((free.linear - Vector3d(0.2, 0, 0)).norm() < 1e-15);
  CHECK(free.angular == Vector3d(0, 3, 4));
}

namespace {

/// Lopsided spheres that fly at each other, in no gravity.
template <class S>
struct Crowd {
  static constexpr double radius = 0.4;
  S stepper{{.step = 0.01, .gravity = Vector3d::Zero(), .solver = {.tolerance = 1e-11}}};
  std::vector<Solid> bodies;
  int collisions = 0;

  Crowd(unsigned seed, bool lopsided) {
    std::mt19937 random(seed);
    const auto any = [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); };
    for (int i = 0; i < 8; ++i) {
      const Vector3d place((i & 1) - 0.5, (i >> 1 & 1) - 0.5, (i >> 2) - 0.5);
      Solid body = Solid::sphere(2 + any(), radius, place);
      body.velocity = {-2 * place + Vector3d{any(), any(), any()} / 2,
                       5 * Vector3d{any(), any(), any()}};
      if (lopsided) body.inertia = body.inertia.cwiseProduct(Vector3d(0.6, 1, 1.3));
      bodies.push_back(body);
    }
  }

  void step(double restitution) {
    const auto touch = [&](typename S::Step& step) {
      const auto shape = [&](int i) {
        return geometry::Sphere<double>{bodies[i].pose.position, radius};
      };
      for (int a = 0; a < 8; ++a) {
        for (int b = 0; b < a; ++b) {
          step.add(contact_key(a, b), a, b, closest_points(shape(a), shape(b)), {0.4},
                   {.restitution = restitution});
        }
      }
    };
    REQUIRE(stepper.step(bodies, touch, scheme).converged());
    for (const auto& entry : stepper.contacts().entries())
      collisions += entry.value.force.norm() > 0;
  }

  double total_energy() const {
    double sum = 0;
    for (const Solid& body : bodies) sum += energy(body);
    return sum;
  }
  Twist<> momentum() const {
    Twist<> sum;
    for (const Solid& body : bodies) {
      sum.linear += body.mass * body.velocity.linear;
      sum.angular += body.mass * body.pose.position.cross(body.velocity.linear) +
                     body.inertia[0] * body.velocity.angular;
    }
    return sum;
  }
};

}  // namespace

TEST_CASE_TEMPLATE("collisions conserve linear and angular momentum", S, ExactStepper,
                   RelaxedStepper) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    Crowd<S> crowd(seed / 2, false);
    // A push that moves poses and not velocities changes x × m v.
    const bool split = crowd.stepper.settings.split_impulse = seed % 2 == 1;
    const Twist<> before = crowd.momentum();
    for (int k = 0; k < 50; ++k) crowd.step(seed / 2 % 2 * 0.7);
    CHECK(crowd.collisions >= 8);
    CHECK((crowd.momentum().linear - before.linear).norm() < 1e-12);
    CHECK((crowd.momentum().angular - before.angular).norm() < (split ? 1e-3 : 1e-12));
  }
}

TEST_CASE("under the exact law no step of contact adds energy") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Crowd<ExactStepper> crowd(seed, true);
    const double start = crowd.total_energy();
    for (int k = 0; k < 50; ++k) {
      const double before = crowd.total_energy();
      crowd.step(0);
      CHECK(crowd.total_energy() <= before * (1 + 1e-10));
    }
    CHECK(crowd.total_energy() < 0.9 * start);
  }
}
