// The geometrically implicit step.
#pragma once

#include "dynamics/formulations/scenes.hpp"

TEST_CASE("A disc rolls without loss in the implicit step, and a polygon loses energy") {
  Plane scene(0.01);
  scene.bodies = {PlanarBody<>::disc(1, 1, {0, 1})};
  scene.bodies[0].velocity = {-3, 0, 3};
  const auto start = scene.bodies;
  const auto loss = [](const V3& v) {
    return 6.75 - (v[0] * v[0] + v[1] * v[1] + v[2] * v[2] / 2) / 2;
  };
  scene.pairs.emplace_back(world, convex::HalfSpace<double, 2>{}, 0, convex::sphere<double, 2>(1),
                           Coulomb<double, 2>{0.4});
  for (int k = 0; k < 500; ++k) {
    REQUIRE(scene.step(Implicit{}).converged());
    CHECK(std::abs(loss(scene.bodies[0].velocity)) < 1e-6);
  }

  const auto polygon_loss = [&](int edges, double h) {
    auto bodies = start;
    Stepper<PlanarBody<>, Contact<Coulomb<double, 2>>> stepper({.step = h, .margin = 1e-4});
    const auto corners = [&](auto& now) {
      for (int k = 0; k < edges; ++k) {
        const double angle = 2 * std::numbers::pi * k / edges;
        const V2 corner = bodies[0].pose(V2(std::sin(angle), -std::cos(angle)));
        now.add(k, world, 0, {.point_a = {corner[0], 0}, .point_b = corner, .gap = corner[1]},
                {0.4});
      }
    };
    while (stepper.time < 1) REQUIRE(stepper.step(bodies, corners, Lcp{}).converged());
    return loss(bodies[0].velocity);
  };
  CHECK(polygon_loss(10, 0.01) > 1.5 * polygon_loss(100, 0.01));
  CHECK(polygon_loss(100, 0.01) > polygon_loss(300, 0.01));
  const double limit = polygon_loss(300, 0.0005);
  CHECK(limit > 0.1);
  CHECK(polygon_loss(300, 0.05) > 1.2 * limit);
  CHECK(std::abs(polygon_loss(300, 0.001) / limit - 1) < 0.05);
}

TEST_CASE("Torsional friction stops a spinning sphere at the first step after one second") {
  Space scene = ball_on_floor(0.07, ellipsoid(0.2, 0.4));
  scene.bodies[0].velocity[5] = 1.962;
  for (int k = 1; k <= 17; ++k) {
    REQUIRE(scene.step(Implicit{}).converged());
    CHECK(scene.bodies[0].velocity[5] == near(k < 15 ? 1.962 * (1 - 0.07 * k) : 0));
    CHECK(speed(scene.bodies[0]) == near(std::abs(scene.bodies[0].velocity[5])));
  }
}

TEST_CASE("Friction with unequal axes follows the pair's tangent") {
  Space scene = ball_on_floor(0.01, {{0, 1, 0}});
  scene.pairs[0].tangent = {0, 1, 5};
  scene.bodies[0].velocity.linear = {3, 3, 0};
  scene.run(0.01, Implicit{});
  CHECK((scene.bodies[0].velocity.linear - V3(3 - 0.0981, 3, 0)).norm() < 1e-8);
}

TEST_CASE("A ball on two spheres has the known velocity after two seconds") {
  for (const Shape& ball : {convex::sphere(1.0), Shape(UserBall{})}) {
    Space scene(0.01);
    scene.stepper.settings.gravity = {1, 2.6, -9.81};
    scene.bodies = {RigidBody<>::sphere(1, 1, {0, 6.62105263157895, 8.78417110772903})};
    for (const Shape& fixed : {convex::sphere(10.0), convex::sphere(9.0).placed({0, 11.4, 0})}) {
      scene.pairs.emplace_back(world, fixed, 0, ball, ellipsoid(0.2, 0.3));
    }
    scene.run(2, Implicit{});
    const std::array expected{1.5367, 0.0, -0.216823, 0.103618, 1.363234, 0.734381};
    for (int k = 0; k < 6; ++k) CHECK(std::abs(scene.bodies[0].velocity[k] - expected[k]) < 1e-6);
  }
}

TEST_CASE("A box tumbles to rest on a face, never below the floor and gaining no energy") {
  const V3 half(0.5, 0.3, 0.2);
  const auto energy_gain = [&](double h) {
    Space scene = on_floor(h, RigidBody<>::box(1, half), convex::box(half), ellipsoid(0.6, 0.2));
    RigidBody<>& box = scene.bodies[0];
    box.pose = turned({0, 0, 0.9}, {0.5, 0.8, 0.2});
    box.velocity = {{1.5, 0, 0}, {1, 4, 0.5}};
    double gain = 0;
    while (scene.stepper.time < 3) {
      const double before = energy(box);
      REQUIRE(scene.step(Implicit{}).converged());
      REQUIRE(box.pose.position.z() - up_in(box).cwiseAbs().dot(half) > -1e-8);
      gain += std::max(energy(box) - before, 0.0);
    }
    CHECK(speed(box) < 1e-8);
    CHECK(up_in(box).cwiseAbs().maxCoeff() == near(1, 1e-12));
    return gain;
  };
  for (const double h : {0.016, 0.008, 0.004, 0.002}) CHECK(energy_gain(h) < 1e-8);
}

TEST_CASE("On a face, the impulse acts where the moments balance") {
  const V3 half(0.5, 0.4, 0.3);
  for (const Shape& shape : {convex::box(half), convex::cylinder(0.5, 0.3)}) {
    Space scene =
        on_floor(0.01, RigidBody<>::box(1, half, {0, 0, 0.3}), shape, ellipsoid(0.5, 0.2));
    scene.bodies[0].velocity[0] = 2;
    scene.run(0.1, Implicit{});
    CHECK(scene.bodies[0].velocity[0] == near(2 - 0.4905));
    const V3 arm = scene.pairs[0].closest().point_b - scene.bodies[0].pose.position;
    CHECK((arm - V3(0.15, 0, -0.3)).norm() < 1e-7);
  }
}

TEST_CASE("A box that slides flat and spins comes to rest where friction stops it") {
  const V3 half(0.1, 0.08, 0.05);
  for (int seed = 0; seed < 10; ++seed) {
    INFO(seed);
    test::Dice dice(seed);
    Space scene = on_floor(1.0 / 30, RigidBody<>::box(1, half, {0, 0, 0.05}), convex::box(half),
                           ellipsoid(0.5, 0.05));
    RigidBody<>& box = scene.bodies[0];
    const double heading = dice(0, 6.28);
    const double start = dice(0.5, 1);
    box.velocity = {start * V3(std::cos(heading), std::sin(heading), 0), {0, 0, 1}};
    scene.run(8, Implicit{});
    CHECK(speed(box) < 1e-8);
    CHECK(box.pose.position.z() == near(0.05));
    // v² / (2 μ g), less the v h / 2 of a first-order step.
    const double way = std::hypot(box.pose.position.x(), box.pose.position.y());
    CHECK(std::abs(way - (start * start / 9.81 - start / 60)) < 2e-3);
  }
}

TEST_CASE("Shapes with a flat face, slid or tossed, come to rest on it in any units") {
  for (int seed = 0; seed < 12; ++seed) {
    INFO(seed);
    test::Dice dice(seed);
    const double metre = std::pow(10, dice(-3, 3));
    const V3 half = metre * V3{dice(0.1, 0.2), dice(0.1, 0.2), dice(0.02, 0.05)};
    const std::array shapes{
        convex::box(half), convex::cylinder(half[0], half[2]),
        Shape(convex::Ellipsoid<>{1.5 * half}) & convex::HalfSpace<>{{0, 0, -1}, half[2]}};
    const auto body = RigidBody<>::box(std::pow(10, dice(-3, 3)), half, {0, 0, half[2]});
    Space scene = on_floor(seed < 6 ? 1.0 / 30 : 1.0 / 100, body, shapes[seed % 3],
                           ellipsoid(dice(0.3, 0.8), half[0] / 2));
    scene.stepper.settings.gravity *= metre;
    scene.stepper.settings.max_push_speed = metre;
    RigidBody<>& moving = scene.bodies[0];
    if (seed % 2 == 1) moving.pose = turned({0, 0, 0.2 * metre}, 0.2 * dice.vector());
    moving.velocity = {metre * V3{dice(), dice(), 0}, {0, 0, dice(-3, 3)}};
    for (int k = 0; k < 200; ++k) REQUIRE(scene.step(Implicit{}).converged());
    CHECK(moving.velocity.linear.norm() < 1e-8 * metre);
    CHECK(moving.velocity.angular.norm() < 1e-7);
    CHECK(moving.pose.position.z() / half[2] == near(1));
  }
}

TEST_CASE("A stack of twelve boxes stands, each face bearing what is above it") {
  const V3 half(0.5, 0.5, 0.25);
  Space scene(0.01);
  for (int i = 0; i < 12; ++i) {
    scene.bodies.push_back(RigidBody<>::box(1, half));
    scene.bodies[i].pose = turned({0.02 * (i % 3), 0, 0.25 + 0.5 * i}, {0, 0, i < 6 ? 0 : 0.3 * i});
    scene.pairs.emplace_back(i - 1, i == 0 ? Shape(convex::HalfSpace<>{}) : convex::box(half), i,
                             convex::box(half), ellipsoid(0.5, 0.2));
  }
  scene.run(0.2, Implicit{});
  for (int i = 0; i < 12; ++i) {
    CHECK(speed(scene.bodies[i]) < 1e-7);
    CHECK(scene.stepper.contacts().find(i)->force.z() == near(9.81 * (12 - i), 1e-6));
  }
}

TEST_CASE("Shapes of every kind fall on one another and never overlap") {
  std::mt19937 engine(5);
  const auto random = [&] { return static_cast<double>(engine() % 2001) / 1000 - 1; };
  const auto any_vector = [&] { return V3{random(), random(), random()}; };
  const V3 half(0.4, 0.3, 0.25);
  const std::array shapes{convex::box(half), Shape(convex::Ellipsoid<>{half}),
                          convex::cylinder(0.4, 0.25), Shape(convex::Superquadric<>{half, 6}),
                          convex::sphere(0.4) & convex::HalfSpace<>{{0, 0, 1}, 0.1}};
  // How far each reaches along a unit vector of its own axes.
  const auto support = [&](int kind, const V3& n) {
    const V3 x = half.cwiseProduct(n).cwiseAbs();
    const double across = std::hypot(n[0], n[1]);
    const double dual =
        std::pow(std::pow(x[0], 1.2) + std::pow(x[1], 1.2) + std::pow(x[2], 1.2), 1 / 1.2);
    return std::array{x.sum(), x.norm(), 0.4 * across + x[2], dual,
                      n[2] < 0.25 ? 0.4 : 0.1 * n[2] + std::sqrt(0.15) * across}[kind];
  };
  for (int trial = 0; trial < 15; ++trial) {
    INFO(trial);
    const std::array kinds{trial % 5, (trial + trial / 5) % 5};
    Space scene(0.01);
    for (int i = 0; i < 2; ++i) {
      scene.bodies.push_back(RigidBody<>::box(1, half));
      scene.bodies[i].pose = turned({0.1 * random(), 0, 0.6 + 1.2 * i}, 2 * any_vector());
      scene.bodies[i].velocity.angular = 3 * any_vector();
      scene.pairs.emplace_back(world, convex::HalfSpace<>{}, i, shapes[kinds[i]],
                               ellipsoid(0.5, 0.1));
    }
    scene.pairs.emplace_back(0, shapes[kinds[0]], 1, shapes[kinds[1]], ellipsoid(0.5, 0.1));
    const auto reach = [&](int i, const V3& n) {
      const Pose<>& pose = scene.bodies[i].pose;
      return n.dot(pose.position) + support(kinds[i], pose.orientation.conjugate() * n);
    };
    while (scene.stepper.time < 1.2) {
      REQUIRE(scene.step(Implicit{}).converged());
      const auto between = scene.pairs[2].closest();
      REQUIRE(-reach(0, between.normal) - reach(1, -between.normal) == near(between.gap));
      REQUIRE(std::min({between.gap, -reach(0, {0, 0, -1}), -reach(1, {0, 0, -1})}) > -1e-8);
    }
  }
}

TEST_CASE("Discs collide in the plane, keeping their momentum, without passing through") {
  Plane scene(0.01);
  scene.stepper.settings.gravity = {0, 0};
  scene.bodies = {PlanarBody<>::disc(1, 0.1), PlanarBody<>::box(3, {0.1, 0.5}, {1, 0})};
  scene.bodies[0].velocity[0] = 200;
  scene.pairs.emplace_back(0, convex::sphere<double, 2>(0.1), 1, convex::box(V2(0.1, 0.5)),
                           Coulomb<double, 2>{0.3});
  scene.run(0.02, Implicit{});
  for (const auto& body : scene.bodies) CHECK((body.velocity - V3(50, 0, 0)).norm() < 1e-6);
}

TEST_CASE("The implicit step keeps the stepper's surfaces: bounce, spring and belt") {
  Space bounce = ball_on_floor(0.01, ellipsoid(0, 0));
  bounce.surface.restitution = 0.5;
  bounce.bodies[0].velocity[2] = -4;
  bounce.run(0.01, Implicit{});
  CHECK(bounce.bodies[0].velocity[2] == near(2));

  Space spring = ball_on_floor(0.01, ellipsoid(0.5, 0));
  spring.surface = {.stiffness = 1e6, .velocity_a = {1, 0, 0}};
  spring.run(0.5, Implicit{});
  CHECK(spring.pairs[0].closest().gap == near(-9.81e-6, 1e-10));
  CHECK(spring.bodies[0].velocity[0] == near(2.0 / 7));
}

TEST_CASE("An overlap at the start is pushed out no faster than allowed") {
  for (const double height : {0.9, 0.0, -2.0}) {
    Space scene = ball_on_floor(0.01, ellipsoid(0.5, 0), height);
    scene.run(0.05, Implicit{});
    CHECK(scene.bodies[0].pose.position.z() == near(height + 0.05));
  }
  for (const Shape& shape : {convex::sphere(1.0), convex::box(V3(1, 1, 1))}) {
    Space scene(0.01);
    scene.stepper.settings.gravity = {0, 0, 0};
    scene.bodies.assign(2, RigidBody<>::sphere(1, 1));
    scene.pairs.emplace_back(0, shape, 1, shape, ellipsoid(0.5, 0));
    scene.run(0.05, Implicit{});
    CHECK(scene.pairs[0].closest().gap == near(-1.95));
  }
}

TEST_CASE("A step that fails changes nothing and says why") {
  for_both([](const auto& scheme) {
    Space scene = ball_on_floor(0.01, ellipsoid(0, 0));
    scene.pairs.emplace_back(world, convex::HalfSpace<>{{0, 0, -1}, -1.9}, 0, convex::sphere(1.0),
                             ellipsoid(0, 0));
    scene.bodies[0].velocity[0] = 1;
    const auto result = scene.step(scheme);
    CHECK((result.status.code == Code::ray_termination || result.status.code == Code::unsolved));
    CHECK(!result.advanced);
    CHECK(scene.stepper.time == 0);
    CHECK(scene.bodies[0].pose.position == V3(0, 0, 1));
    CHECK(scene.bodies[0].velocity.linear == V3(1, 0, 0));
  });

  const Shape empty = Shape(convex::HalfSpace<>{{0, 0, 1}, -2}) & convex::sphere(1.0);
  for (const Shape& shape :
       {Shape(), convex::sphere(-1.0), convex::sphere<double>(NAN), empty, convex::box(V3(1, 0, 1)),
        Shape(convex::Superquadric<>{.exponent = 0.5}), Shape(convex::HalfSpace<>{V3::Zero(), 1}),
        convex::sphere(1.0).placed({NAN, 0, 0})}) {
    Space scene = on_floor(0.01, RigidBody<>::sphere(1, 1, {0, 0, 5}), shape, ellipsoid(0, 0));
    const auto result = scene.step(Implicit{});
    CHECK(result.status.code == Code::bad_shape);
    CHECK(result.culprit == Key{0});
  }
  Plane held(0.01);
  held.bodies = {{INFINITY, INFINITY, {{5, 3}}}};
  held.links = {{}};
  // The stepper ignores a joint on a body that cannot move, but passes on a row without a key.
  CHECK(held.step(Implicit{}).converged());
  const auto pull = [](auto& step) {
    step.add(JointBlock<Leash>{.b = 0, .bias = Vector<double, 1>(1.0)});
  };
  CHECK(held.stepper.step(held.bodies, pull, Implicit{}).status.code == Code::inconsistent);
  CHECK(ball_on_floor(0.01, ellipsoid(-1, 0)).step(Implicit{}).status.code == Code::bad_cone);
  CHECK(ball_on_floor(0.01, {}).step(Implicit{.tolerance = 0}).status.code == Code::bad_setting);
}
