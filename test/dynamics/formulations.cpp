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

TEST_CASE("A sliding sphere turns to rolling as the closed form says") {
  for_both([](const auto& scheme) {
    Space scene = ball_on_floor(0.12, ellipsoid(0.2, 0));
    scene.bodies[0].velocity[0] = 2;
    for (const double expected : {1.76456, 1.52912, 10 / 7.0, 10 / 7.0}) {
      REQUIRE(scene.step(scheme).converged());
      CHECK(scene.bodies[0].velocity[0] == near(expected));
      CHECK(scene.bodies[0].velocity[4] == near(2.5 * (2 - expected)));
      CHECK(scene.bodies[0].pose.position.z() == near(1));
      CHECK(scene.stepper.contacts().find(0)->force.z() == near(9.81));
    }
  });
}

TEST_CASE("Dry joint friction stops a wheel, and holds it against a small torque") {
  for_both([](const auto& scheme) {
    Space scene(0.01);
    scene.bodies = {{1, V3::Ones()}};
    scene.bodies[0].velocity[5] = 1;
    scene.links = {{.at = attach(scene.bodies, world, 0, V3(0, 0, 0)), .friction = 0.5}};
    scene.run(1.99, scheme);
    CHECK(scene.bodies[0].velocity[5] == near(0.005));
    scene.run(2, scheme);
    CHECK(speed(scene.bodies[0]) == near(0));
    scene.bodies[0].applied.torque.z() = 0.4;
    scene.run(3, scheme);
    CHECK(speed(scene.bodies[0]) == near(0));
  });
}

TEST_CASE("A joint that depends on time holds to first order, or exactly in the implicit step") {
  const auto worst_error = [](const auto& scheme) {
    Plane scene(0.01);
    scene.bodies = {PlanarBody<>::disc(1, 0.5, {2, 3})};
    scene.links = {{.length = 2, .speed = 0.3}};
    double worst = 0;
    for (int k = 0; k < 200; ++k) {
      REQUIRE(scene.step(scheme).converged());
      worst = std::max(
          worst, std::abs(scene.links[0].error({}, scene.bodies[0].pose, scene.stepper.time)[0]));
    }
    return worst;
  };
  // The fall gives 6.3 m/s, and so (v h)² / 2 r = 1e-3.
  CHECK(std::abs(worst_error(Lcp{}) - 1e-3) < 2e-4);
  CHECK(std::abs(worst_error(Implicit{.exact_joints = false}) - 1e-3) < 2e-4);
  CHECK(worst_error(Implicit{}) < 1e-9);
}

TEST_CASE("A closed loop of four hinges, with three rows too many, swings and stays closed") {
  const auto worst_error = [](const auto& scheme) {
    const Pose<> tilt = turned({0, 0, 0}, {0.3, 0.2, 0.5});
    const std::array corners{tilt({0, 0, 0}), tilt({0.6, 0, -0.8}), tilt({2.4, 0, -1.2}),
                             tilt({2, 0, 0})};
    Space scene(0.005);
    for (int i = 0; i < 3; ++i) {
      scene.bodies.push_back(RigidBody<>::sphere(1, 0.4, (corners[i] + corners[i + 1]) / 2));
    }
    for (int i = 0; i < 4; ++i) {
      scene.links.push_back(
          {attach(scene.bodies, i - 1, i < 3 ? i : world, corners[i], tilt({0, 1, 0}))});
    }
    double worst = 0;
    double fastest = 0;
    for (int k = 0; k < 600; ++k) {
      REQUIRE(scene.step(scheme).status.code == Code::ok);
      worst = std::max(
          worst, joint_error(scene.links[1], scene.bodies[0].pose, scene.bodies[1].pose).norm());
      fastest = std::max(fastest, speed(scene.bodies[0]));
    }
    CHECK(fastest > 1);
    return worst;
  };
  CHECK(worst_error(Lcp{}) < 1e-4);
  CHECK(worst_error(Lcp{.form = LcpForm::mixed}) < 1e-4);
  CHECK(worst_error(Implicit{}) < 1e-9);
}

TEST_CASE("A hinged arm, held twice over, falls onto the floor and rests there") {
  Space scene = on_floor(0.01, RigidBody<>::sphere(1, 0.5, {2, 0, 1.5}), convex::sphere(0.5),
                         ellipsoid(0, 0));
  for (const double y : {-0.2, 0.2}) {
    scene.links.push_back({attach(scene.bodies, world, 0, V3(0, y, 1.5), V3(0, 1, 0))});
  }
  scene.run(1, Implicit{});
  CHECK((scene.bodies[0].pose.position - V3(std::sqrt(3), 0, 0.5)).norm() < 1e-8);
  CHECK(scene.stepper.contacts().find(0)->force.z() == near(9.81, 1e-7));
}

TEST_CASE("Under Lcp a block that two pads grip at four corners each stays at rest") {
  for (int seed = 0; seed < 4; ++seed) {
    INFO(seed);
    test::Dice dice(seed);
    // First 0.5 kg between pads of 3 cm, with 15 N and μ = 0.6. Then other units and sizes.
    const auto vary = [&](double factor) { return seed == 0 ? 1 : std::pow(factor, dice()); };
    const double metre = vary(1000);
    const double mass = 0.5 * vary(1000);
    const double friction = 0.6 * vary(1.3);
    const double grip = 30 * mass * metre * vary(1.3);
    const double pad = 0.015 * metre * vary(1.5);
    const double pad_mass = mass / 5 * vary(10);
    const V3 half = metre * vary(1.5) * V3(0.02, 0.03, 0.05);
    const V3 offset(0, pad * std::log(vary(1.2)), pad * std::log(vary(2)));
    Stepper<RigidBody<>, Contact<Coulomb<>>, Slider<>> stepper({.step = 0.005 * vary(3),
                                                                .gravity = {0, 0, -9.81 * metre},
                                                                .margin = 0.01 * metre,
                                                                .max_push_speed = metre});
    std::vector bodies{RigidBody<>::box(mass, half)};
    std::vector<Slider<>> sliders;
    for (const double side : {-1.0, 1.0}) {
      const V3 centre = offset + V3(side * half[0], 0, 0);
      bodies.push_back(RigidBody<>::box(pad_mass, V3::Constant(pad), centre));
      bodies.back().applied.force.x() = -side * grip;
      sliders.push_back({attach(bodies, world, side < 0 ? 1 : 2, centre, V3(1, 0, 0))});
    }
    const auto add = [&](auto& now) {
      for (const int i : {1, 2}) {
        now.add(i, sliders[i - 1]);
        const V3 normal = bodies[0].pose.orientation * V3(i == 1 ? -1 : 1, 0, 0);
        for (int k = 0; k < 4; ++k) {
          const V3 corner = bodies[i].pose(V3(0, k % 2 == 0 ? pad : -pad, k < 2 ? pad : -pad));
          const double gap = normal.dot(corner - bodies[0].pose.position) - half[0];
          now.add(4 * i + k, 0, i, {normal, corner - gap * normal, corner, gap}, {friction});
        }
      }
    };
    const Lcp lcp{.form = seed == 3 ? LcpForm::mixed : LcpForm::reduced};
    for (int k = 0; k < (seed == 0 ? 200 : 50); ++k) {
      const auto result = stepper.step(bodies, add, lcp);
      REQUIRE(result.converged());
      REQUIRE(result.residual < 1e-9);
    }
    CHECK(bodies[0].pose.orientation.vec().norm() < 1e-9);
    CHECK(bodies[0].pose.position.norm() < 1e-9 * metre);
  }
}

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

TEST_CASE("With contacts fixed at the start of each step, that ball is slower") {
  std::vector bodies{RigidBody<>::sphere(1, 1, {0, 6.62105263157895, 8.78417110772903})};
  std::array pairs{
      ConvexPair(world, convex::sphere(10.0), 0, convex::sphere(1.0), ellipsoid(0.2, 0.3)),
      ConvexPair(world, convex::sphere(9.0).placed({0, 11.4, 0}), 0, convex::sphere(1.0),
                 ellipsoid(0.2, 0.3))};
  Stepper<RigidBody<>, FramedContact<Friction>> stepper({.step = 0.01, .gravity = {1, 2.6, -9.81}});
  const auto add = [&](auto& now) {
    for (int i = 0; i < 2; ++i)
      now.template add<FramedContact<Friction>>(i, pairs[i].contact(now.poses()));
  };
  for (int k = 0; k < 200; ++k) REQUIRE(stepper.step(bodies, add, Implicit{}).converged());
  CHECK(std::abs(bodies[0].velocity[0] - 1.524792) < 1e-6);
}

TEST_CASE("At an instant a hinge gives a swinging rod its centripetal force, less its friction") {
  std::vector bodies{RigidBody<>{2, V3::Constant(0.5), {{1.5, 0, 0}}, {{0, 0, -4.5}, {0, 3, 0}}}};
  const Hinge<> hinge{.at = attach(bodies, world, 0, V3(0, 0, 0), V3(0, 1, 0)), .friction = 4};
  Problem<RigidBody<>, JointBlock<Hinge<>>, AxisRow<>> problem;
  REQUIRE(add_instant_joint(problem, hinge, bodies).code == Code::ok);
  std::array<Twist<>, 1> acceleration;
  REQUIRE(solve_instant(problem, bodies, std::array{Wrench<>{{0, 0, -19.62}}}, acceleration)
              .converged());
  const double alpha = (19.62 * 1.5 - 4) / (0.5 + 2 * 1.5 * 1.5);
  CHECK((acceleration[0].linear - V3(-13.5, 0, -1.5 * alpha)).norm() < 1e-6);
  CHECK((acceleration[0].angular - V3(0, alpha, 0)).norm() < 1e-6);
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

TEST_CASE("The distance between faces is right at every slight tilt, apart or in overlap") {
  test::Dice dice(3);
  const V3 half(0.1, 0.08, 0.05);
  const Shape slab = convex::box(V3(1, 1, 0.1)).placed({0, 0, -0.1});
  for (int trial = 0; trial < 72; ++trial) {
    INFO(trial);
    const V3 tilt = std::pow(10, -13 + trial / 6.0) * dice.direction();
    const Eigen::Matrix3d rotation = turned({0, 0, 0}, tilt).rotation();
    const V3 up = rotation.row(2);
    const bool round = trial % 2 == 1;
    const double reach =
        round ? 0.1 * std::hypot(up[0], up[1]) + 0.05 * up[2] : up.cwiseAbs().dot(half);
    const double gap = std::array{0.0, 0.02, -1e-3}[trial % 3];
    const Shape shape = round ? convex::cylinder(0.1, 0.05) : convex::box(half);
    const V3 position{dice(-0.5, 0.5), dice(-0.5, 0.5), reach + gap};
    const auto closest = convex::closest_points(slab, shape.placed(position, rotation));
    REQUIRE(closest.status.code == Code::ok);
    CHECK(std::abs(closest.gap - gap) < 1e-11);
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
  CHECK(held.step(Implicit{}).status.code == Code::inconsistent);
  CHECK(ball_on_floor(0.01, ellipsoid(-1, 0)).step(Implicit{}).status.code == Code::bad_cone);
  CHECK(ball_on_floor(0.01, {}).step(Implicit{.tolerance = 0}).status.code == Code::bad_setting);
}

TEST_CASE("Closest points of faces, edges, corners and curves match their closed forms") {
  const Shape cube = convex::box(V3(1, 1, 1));
  const auto gap = [&](const Shape& other, const V3& position, const V3& angle = V3::Zero()) {
    const auto closest =
        convex::closest_points(cube, other.placed(position, turned(position, angle).rotation()));
    REQUIRE(closest.status.code == Code::ok);
    CHECK((closest.point_b - closest.point_a - closest.gap * closest.normal).norm() < 1e-9);
    return closest.gap;
  };
  CHECK(gap(cube, {0.5, 0.3, 3}) == near(1));
  CHECK(gap(cube, {0.5, 0.3, 2}) == near(0));
  CHECK(gap(cube, {0.5, 0.3, 1.9}) == near(-0.1));
  CHECK(gap(cube, {3, 3, 0.5}) == near(std::sqrt(2)));
  CHECK(gap(cube, {3, 3, 3}) == near(std::sqrt(3)));
  CHECK(gap(cube, {3, 0, 0}, {0, 0, std::numbers::pi / 4}) == near(2 - std::sqrt(2)));
  CHECK(gap(convex::cylinder(1.0, 2.0), {4, 5, 0}) == near(4));
  CHECK(gap(UserBall{}, {4, 5, 0}) == near(4));
  CHECK(gap(convex::Ellipsoid<>{{3, 2, 0.01}}, {0, 0, 1e4}) == near(9998.99));
  CHECK(gap(convex::Superquadric<>{{1, 1, 1}, 4}, {3, 3, 3}) ==
        near(std::sqrt(3) * (2 - std::pow(3, -0.25))));
}
