#include "stiction/solvers/lcp.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "stiction/bodies/planar.hpp"
#include "stiction/bodies/sphere.hpp"
#include "stiction/cones.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/constraints/framed_contact.hpp"
#include "stiction/constraints/sparse_rows.hpp"
#include "stiction/dynamics/instantaneous.hpp"
#include "stiction/problem/assembled.hpp"
#include "stiction/solvers/mixed_newton.hpp"
#include "support/random.hpp"

using namespace stiction;

namespace {

using V2 = Vector<double, 2>;
using V3 = Vector<double, 3>;
using Ball = Body<SphereMass<>>;
using Touch = Contact<Coulomb<>>;
using Tie = Compliant<SparseRows<Free<>>>;
using Bounded = SparseRows<Interval<>>;
using Spinning = FramedContact<Rolling<>>;
using Scene = Problem<Ball, Touch, Tie, Bounded, Spinning>;

constexpr double g = 9.81;
constexpr std::array forms{LcpForm::reduced, LcpForm::mixed};

auto near(double value, double slack = 1e-10) { return doctest::Approx(value).epsilon(slack); }

std::vector<Ball> ball(const V3& linear, const V3& angular = V3::Zero()) {
  return {{SphereMass<>::solid(1, 1), {linear, angular}}};
}

Touch on_floor(double friction) {
  return {.b = 0, .normal = {0, 0, 1}, .arm_b = {0, 0, -1}, .cone = {friction}};
}

/// No cone of the library: it only forwards to one.
template <class S>
struct Wrapped {
  using Number = S;
  template <class U>
  using With = Wrapped<U>;
  static constexpr int dimension = 3;
  Rolling<S, 3> inner;
  S mistake{};

  Vec<S, 3> project(const Vec<S, 3>& x) const { return inner.project(x); }
  auto contains(const Vec<S, 3>& x, S slack) const { return inner.contains(x, slack); }
  void describe(const auto& shape) const {
    if (mistake == 1) return shape.friction(0, Vec{inner.friction});
    if (mistake == 2) return shape.friction(2, Vec{inner.friction, inner.friction});
    if (mistake == 3) return shape.bound(3, 0, 1);
    if (mistake == 4) return shape.bound(1, 1, -1);
    if (mistake == 5) return shape.friction(1, Vec{-inner.friction});
    inner.describe(shape);
    if (mistake == 6) shape.bound(0, -1, 1);
  }
  bool valid() const { return inner.valid(); }
};

template <class Row>
Row along(int coordinate, double bias = 0) {
  Row row;
  row.entries.push_back({0, coordinate, Vector<double, 1>(1.0)});
  row.bias[0] = bias;
  return row;
}

}  // namespace

TEST_CASE("The sliding sphere's LCP is Trinkle's equation 48") {
  Scene scene;
  scene.add(on_floor(0.2));
  auto bodies = ball({2, 0, -g * 0.12});
  const auto system = Lcp{.directions = 4}.assemble(scene, bodies, {.step = 0.12});
  // The directions come in the order +x, +y, −x, −y.
  const Mat<double, 6, 7> expected{{{1, 0, 0, 0, 0, 0, -g * 0.12},
                                    {0, 3.5, 0, -3.5, 0, 1, 2},
                                    {0, 0, 3.5, 0, -3.5, 1, 0},
                                    {0, -3.5, 0, 3.5, 0, 1, -2},
                                    {0, 0, -3.5, 0, 3.5, 1, 0},
                                    {0.2, -1, -1, -1, -1, 0, 0}}};
  REQUIRE(system.vector.size() == 6);
  for (int i = 0; i < 6; ++i) {
    for (int j = 0; j < 6; ++j) CHECK(system.matrix(i, j) == near(expected[i][j]));
    CHECK(system.vector[i] == near(expected[i][6]));
  }
}

TEST_CASE("With more directions the LCP step approaches Coulomb's law") {
  double last = 1;
  for (const int directions : {4, 8, 16, 32, 64, 128}) {
    // This heading is a third of the way from one direction to the next, for each of them.
    const double heading = 2 * std::numbers::pi / 3;
    const V3 slip(std::cos(heading), std::sin(heading), 0);
    Scene scene;
    scene.add(on_floor(0.5));
    auto bodies = ball(6 * slip - V3(0, 0, 0.1));
    REQUIRE(Lcp{directions}.solve(scene, bodies, {.step = 0.01}).converged());
    const double error = (scene.constraints()[0].impulse - (V3(0, 0, 0.1) - 0.05 * slip)).norm();
    CHECK(error == near(0.1 * std::sin(std::numbers::pi / (3 * directions))));
    CHECK(error < 0.51 * last);
    last = error;
  }
}

TEST_CASE("Both forms of the LCP step satisfy the contact and joint conditions") {
  std::mt19937 engine(3);
  const auto random = [&] { return static_cast<double>(engine() % 2001) / 1000 - 1; };
  for (int trial = 0; trial < 400; ++trial) {
    INFO(trial);
    const double mass = std::pow(10.0, trial % 5 * 3 - 6);
    std::vector<Ball> start(3);
    for (Ball& body : start) {
      body.mass = SphereMass<>::solid(mass * std::pow(10.0, random()), 1);
      for (int k = 0; k < 6; ++k) body.velocity[k] = random();
    }
    Scene scene;
    for (int i = 0; i < 8; ++i) {
      const V3 arm(random(), random(), -1);
      const V3 normal = i < 4 ? V3(0, 0, 1) : V3(random(), random(), 1).normalized();
      const int b = i < 4 ? 0 : 1 + i % 2;
      const Touch touch{b - 1,         b, normal, -arm, arm, trial % 2 * 1e-3 * (1 + random()),
                        {1 + random()}};
      for (int copies = i == 0 ? 2 : 1; copies > 0; --copies) scene.add(touch);
    }
    Tie soft = along<Tie>(5);
    soft.compliance[0] = 1 / mass;
    for (const Tie& tie : {along<Tie>(0), along<Tie>(0), soft}) scene.add(tie);
    Bounded brake = along<Bounded>(1);
    brake.cone = {-0.3 * mass, 0.1 * mass};
    scene.add(brake);

    auto bodies = start;
    REQUIRE(
        Lcp{3 + trial % 6, forms[trial / 2 % 2]}.solve(scene, bodies, {0.01, 1e-9}).converged());
    for (const Touch& touch : scene.constraints()) {
      const auto at = [&](int i, const V3& arm) {
        if (i == world) return Vec<double, 3>{};
        return detail::velocity_at(detail::to_vec<double, 6>(bodies[i].velocity),
                                   detail::to_vec(arm));
      };
      const auto u = detail::times(detail::frame_of<3>(detail::to_vec(touch.normal)),
                                   at(touch.b, touch.arm_b) - at(touch.a, touch.arm_a));
      const auto p = (1 / mass) * touch.row_impulse();
      CHECK(std::abs(std::min(p[0], u[0] + touch.gap / 0.01)) < 1e-7);
      CHECK(touch.cone.contains(p, 1e-7));
      double most = 0;
      for (int j = 0, count = 3 + trial % 6; j < count; ++j) {
        const double angle = 2 * std::numbers::pi * j / count;
        most = std::max(most, -u[1] * std::cos(angle) - u[2] * std::sin(angle));
      }
      CHECK(-u[1] * p[1] - u[2] * p[2] == near(touch.cone.friction * p[0] * most, 1e-7));
    }
    const Twist<> v = bodies[0].velocity;
    CHECK(v[0] == near(0, 1e-7));
    CHECK(v[5] + scene.constraints<Tie>()[2].impulse[0] / mass == near(0, 1e-7));
    const double braking = scene.constraints<Bounded>()[0].impulse[0] / mass;
    CHECK(braking == near(std::clamp(braking - v[1], -0.3, 0.1), 1e-7));
  }
}

TEST_CASE("Four corners share the load of a spinning body, and the answer stays exact") {
  for (const LcpForm form : forms) {
    Scene scene;
    for (const V3& arm : {V3(1, 0, -1), V3(0, 1, -1), V3(-1, 0, -1), V3(0, -1, -1)}) {
      scene.add(Touch{.b = 0, .normal = {0, 0, 1}, .arm_b = arm, .cone = {0.5}});
    }
    auto bodies = ball({0, 0, -0.1}, {0, 0, 2});
    const auto result = Lcp{.form = form}.solve(scene, bodies, {.step = 0.01});
    REQUIRE(result.converged());
    CHECK(result.residual < 1e-12);
    for (const Touch& touch : scene.constraints()) CHECK(touch.impulse[2] == near(0.025, 1e-9));
    CHECK(bodies[0].velocity.linear.norm() < 1e-13);
    CHECK(bodies[0].velocity[5] == near(2 - 0.05 / 0.4, 1e-13));

    // With too few pivots left to share the load, the first answer stands.
    bodies = ball({0, 0, -0.1}, {0, 0, 2});
    const Lcp hurried{.form = form, .pivot_limit = result.sweeps - 1};
    REQUIRE(hurried.solve(scene, bodies, {.step = 0.01}).converged());
    CHECK(bodies[0].velocity[5] == near(2 - 0.05 / 0.4, 1e-13));
  }
}

TEST_CASE("A heavy or fast body, or a huge gap, changes nothing for a light body") {
  for (int trial = 0; trial < 28; ++trial) {
    INFO(trial);
    const Lcp lcp{.form = forms[trial % 2]};
    const double mass = trial / 2 % 2 == 0 ? 1 : 1e15;
    const double speed = std::pow(100.0, trial / 4);
    auto bodies = ball({0, 0, -0.1}, {0, 0, 2});
    bodies.push_back({SphereMass<>::solid(mass, 1), {V3(speed, 0, -speed), V3::Zero()}});
    Scene scene;
    for (const V3& arm : {V3(1, 0, -1), V3(0, 1, -1), V3(-1, 0, -1), V3(0, -1, -1)}) {
      scene.add(Touch{.b = 0, .normal = {0, 0, 1}, .arm_b = arm, .cone = {0.5}});
    }
    scene.add(Touch{.b = 1, .normal = {0, 0, 1}, .arm_b = {0, 0, -1}, .cone = {0.1}});
    scene.add(Touch{.a = 0, .b = 1, .normal = {0, 0, 1}, .gap = 1e20, .cone = {0.5}});
    const auto start = bodies;
    REQUIRE(lcp.solve(scene, bodies, {.step = 0.01}).converged());
    for (int k = 0; k < 4; ++k) CHECK(scene.constraints()[k].impulse[2] == near(0.025, 1e-6));
    CHECK(bodies[0].velocity[5] == near(2 - 0.05 / 0.4, 1e-6));
    CHECK(bodies[1].velocity[0] == near(0.9 * speed, 1e-6));

    bodies = start;
    for (const double bias : {0.0, 1e-3}) scene.add(along<Tie>(0, bias));
    CHECK(lcp.solve(scene, bodies, {.step = 0.01}).status.code == Code::inconsistent);
  }
}

TEST_CASE("Walls that overlap a body by rounding only do not stop the LCP step") {
  for (const LcpForm form : forms) {
    for (const double friction : {0.0, 0.5}) {
      Scene scene;
      scene.add(on_floor(friction));
      for (const V3& normal : {V3(1, 0, 0), V3(-1, 0, 0)}) {
        scene.add(
            Touch{.b = 0, .normal = normal, .arm_b = -normal, .gap = -2e-16, .cone = {friction}});
      }
      auto bodies = ball({0, 0, -0.1});
      REQUIRE(Lcp{.form = form}.solve(scene, bodies, {.step = 0.01}).converged());
      CHECK(bodies[0].velocity.linear.norm() < 1e-12);
    }
  }
}

TEST_CASE("Lcp solves an assembled problem as the sweeps do, or leaves it as it was") {
  // In the plane the polygon is the cone itself.
  using Assembled = AssembledProblem<Coulomb<double, 2>, Interval<>, Exact>;
  for (int seed = 0; seed < 20; ++seed) {
    INFO(seed);
    test::Dice dice(seed);
    const Eigen::MatrixXd j = Eigen::MatrixXd::Identity(7, 9) + 0.2 * dice.matrix(7, 9);
    const Eigen::MatrixXd a = 2 * Eigen::MatrixXd::Identity(9, 9);
    const Eigen::VectorXd b = 0.1 * dice.matrix(7, 1);
    const Eigen::VectorXd free = dice.matrix(9, 1) - Eigen::VectorXd::Constant(9, 0.5);
    const Eigen::MatrixXd n = j.lazyProduct(j.transpose()) / 2;
    Assembled pivoted =
        seed % 2 == 0 ? Assembled(a, j, b, free) : Assembled(n, j.lazyProduct(free) + b);
    for (int k = 0; k < 3; ++k) pivoted.add(Coulomb<double, 2>{0.3}, V2(0.1 * k, 0));
    pivoted.add(Interval<>{-0.2, 0.4});
    Assembled swept = pivoted;
    REQUIRE(solve(swept, {.tolerance = 1e-12}, FixedPoint{}).converged());
    REQUIRE(solve(pivoted, {}, Lcp{.form = forms[seed / 2 % 2]}).converged());
    CHECK(solve(pivoted, {}, Lcp{.pivot_limit = 0}).status.code == Code::pivot_limit);
    CHECK((pivoted.impulses() - swept.impulses()).norm() < 1e-9);
    CHECK((pivoted.velocities() - swept.velocities()).norm() < 1e-9);
  }
}

TEST_CASE("The LCP step names redundant joints, and changes nothing if they disagree") {
  for (const LcpForm form : forms) {
    Scene scene;
    auto bodies = ball({1, 2, 0});
    for (const Tie& tie : {along<Tie>(1), along<Tie>(0, -3), along<Tie>(0, -3)}) scene.add(tie);
    const auto system = Lcp{.form = form}.assemble(scene, bodies, {.step = 0.01});
    REQUIRE(system.redundant.size() == 1);
    CHECK(system.redundant[0].index == 2);
    CHECK(system.equations == (form == LcpForm::mixed ? 8 : 0));
    CHECK(solve(scene, bodies, {.step = 0.01}, Lcp{.form = form}).converged());
    CHECK(bodies[0].velocity[0] == near(3));

    scene.add(along<Tie>(0, 5));
    const Status status = Lcp{.form = form}.solve(scene, bodies, {.step = 0.01}).status;
    CHECK(status.code == Code::inconsistent);
    CHECK(status.index == 3);
    CHECK(status.kind == 1);
    CHECK(bodies[0].velocity[0] == near(3));
  }
}

TEST_CASE("The LCP step resists rolling and spinning") {
  Scene scene;
  scene.add(Spinning{.b = 0,
                     .normal = {0, 0, 1},
                     .tangent = {1, 0, 0},
                     .arm_b = {0, 0, -1},
                     .cone = {1, 0.01, 0.02}});
  auto bodies = ball({1, 0, -0.1}, {0, 1, 2});
  REQUIRE(Lcp{}.solve(scene, bodies, {.step = 0.01}).converged());
  CHECK(bodies[0].velocity[0] == near(1 - 0.001 / 1.4));
  CHECK(bodies[0].velocity[5] == near(2 - 0.002 / 0.4));
}

TEST_CASE("A user's cone describes itself to the LCP step, here with planar rolling friction") {
  Problem<Body<PlanarMass<>>, BodyRows<Wrapped<double>, 3>> scene;
  // Rows n, t and roll of a disc of radius 1 on the floor.
  scene.add(BodyRows<Wrapped<double>, 3>{
      .body = 0, .block = Eigen::Matrix3d{{0, 1, 0}, {1, 0, 1}, {0, 0, 1}}, .cone = {{0.5, 0.01}}});
  std::vector<Body<PlanarMass<>>> discs{{PlanarMass<>::of(1, 0.5), {3, -2, -3}}};
  REQUIRE(solve(scene, discs, {.step = 0.1}, Lcp{}).converged());
  // It keeps rolling, and the moment 0.01 × 2 acts on the inertia 1.5 about the contact.
  CHECK(discs[0].velocity.isApprox(V3(3 - 0.02 / 1.5, 0, -3 + 0.02 / 1.5), 1e-10));

  for (int mistake = 1; mistake <= 6; ++mistake) {
    auto rows = scene.constraints()[0];
    rows.cone.mistake = mistake;
    scene.clear();
    scene.add(rows);
    const Status status = solve(scene, discs, {.step = 0.1}, Lcp{}).status;
    CHECK((status.code == Code::bad_cone && status.index == 0));
  }
}

TEST_CASE("The LCP step refuses bad input and reports its limits") {
  Scene scene;
  scene.add(on_floor(0.2));
  auto bodies = ball({2, 0, -1});
  const auto code = [&](const Lcp& lcp, const Settings<>& settings) {
    return lcp.solve(scene, bodies, settings).status.code;
  };
  CHECK(code({.directions = 2}, {.step = 0.1}) == Code::bad_setting);
  CHECK(code({.directions = 1 << 30}, {.step = 0.1}) == Code::out_of_storage);
  CHECK(code({}, {.step = 0}) == Code::bad_step);
  CHECK(code({.pivot_limit = 1}, {.step = 0.1}) == Code::pivot_limit);
  Touch ceiling = on_floor(0);
  ceiling.normal = {0, 0, -1};
  ceiling.gap = -0.1;
  scene.add(ceiling);
  CHECK(code({}, {.step = 0.1}) == Code::ray_termination);
  CHECK(bodies[0].velocity[2] == -1);
  ceiling.b = 1;
  scene.add(ceiling);
  CHECK(code({}, {.step = 0.1}) == Code::bad_index);
  bodies[0].velocity[0] = NAN;
  CHECK(code({}, {.step = 0.1}) == Code::bad_velocity);
}

TEST_CASE("Painlevé's rod has no instantaneous solution, but has a time step") {
  using Tip = Contact<Coulomb<double, 2>>;
  const V2 arm(-0.5, -std::sqrt(0.75));
  for (const double friction : {1.3, 2.0}) {
    std::array rod{Body<PlanarMass<>>{PlanarMass<>::of(1, 1.0 / 3), {-1, 0, 0}}};
    Problem<Body<PlanarMass<>>, Tip> problem;
    problem.add(Tip{.b = 0, .normal = {0, 1}, .arm_b = arm, .cone = {friction}});
    std::array acceleration{V3(7, 7, 7)};
    const auto result = solve_instant(problem, rod, std::array{V3(0, -g, 0)}, acceleration);
    if (friction == 2) {
      CHECK(result.status.code == Code::ray_termination);
      CHECK(acceleration[0][0] == 7);
    } else {
      REQUIRE(result.converged());
      const V2 force = problem.constraints()[0].impulse;
      CHECK(std::abs(g / force[1] - 0.061250) < 1e-6);
      CHECK(force[0] == near(friction * force[1]));
      CHECK(acceleration[0][1] + acceleration[0][2] * arm[0] == near(0));
    }
    rod[0].velocity[1] = -g * 0.01;
    REQUIRE(Lcp{}.solve(problem, rod, {.step = 0.01}).converged());
    CHECK(rod[0].velocity[1] + rod[0].velocity[2] * arm[0] == near(0));
    if (friction == 2) CHECK(rod[0].velocity[0] - rod[0].velocity[2] * arm[1] == near(0));
  }
}

TEST_CASE("At an instant a pushed sphere rolls, starts to slide, or slides") {
  const V3 heading(0.6, 0.8, 0);
  const auto accelerate = [&](double push, const V3& velocity, int directions) {
    Scene scene;
    scene.add(on_floor(0.2));
    std::array<Twist<>, 1> acceleration;
    const std::array load{Twist<>{push * heading - V3(0, 0, g)}};
    REQUIRE(solve_instant(scene, ball(velocity), load, acceleration, {directions}).converged());
    CHECK(scene.constraints()[0].impulse[2] == near(g, 1e-8));
    return acceleration[0].linear;
  };
  for (const int directions : {0, 8}) {
    CHECK((accelerate(2, V3::Zero(), directions) - heading * 2 / 1.4).norm() < 1e-8);
    CHECK((accelerate(0, heading, directions) + 0.2 * g * heading).norm() < 1e-8);
  }
  const V3 slipping = (20 - 0.2 * g) * heading;
  CHECK((accelerate(20, V3::Zero(), 0) - slipping).norm() < 1e-7);
  CHECK((accelerate(20, V3::Zero(), 8) - slipping).norm() > 0.1);
  CHECK((accelerate(20, V3::Zero(), 128) - slipping).norm() < 0.05);
}

TEST_CASE("At an instant a joint holds, and its friction sticks or slides") {
  for (const double rate : {0.0, 1.0, -1.0}) {
    Scene scene;
    scene.add(along<Tie>(0, 4));
    Bounded brake = along<Bounded>(5);
    brake.cone = {-0.5, 0.5};
    scene.add(brake);
    std::array<Twist<>, 1> acceleration;
    const std::array load{Twist<>{{1, 0, 0}, {0, 0, 0.4}}};
    REQUIRE(solve_instant(scene, ball(V3::Zero(), {0, 0, rate}), load, acceleration).converged());
    CHECK(acceleration[0][0] == near(-4));
    CHECK(scene.constraints<Tie>()[0].impulse[0] == near(-5));
    CHECK(acceleration[0][5] == near(rate == 0 ? 0 : (0.4 - 0.5 * rate) / 0.4));
  }
}

namespace {

using Values = MixedNewton<>::Values;

// Kojima and Shindo's problem, which has one degenerate solution and one that is not.
struct KojimaShindo {
  Values operator()(const Values& z) const {
    const double a = z[0], b = z[1], c = z[2], d = z[3];
    return Values{{3 * a * a + 2 * a * b + 2 * b * b + c + 3 * d - 6,
                   2 * a * a + a + b * b + 10 * c + 2 * d - 2,
                   3 * a * a + a * b + 2 * b * b + 2 * c + 9 * d - 9,
                   a * a + 3 * b * b + 2 * c + 3 * d - 3}};
  }
};

// F_i = z_i³ − target_i, so the answer is the cube root, cut back to the bounds.
struct Cubes {
  Values target;
  Values operator()(Values z) const {
    for (int i = 0; i < z.size(); ++i) z[i] = z[i] * z[i] * z[i] - target[i];
    return z;
  }
  auto jacobian(const Values& z) const {
    Eigen::MatrixXd slopes = Eigen::MatrixXd::Zero(z.size(), z.size());
    for (int i = 0; i < z.size(); ++i) slopes(i, i) = 3 * z[i] * z[i];
    return slopes;
  }
};

}  // namespace

TEST_CASE("MixedNewton solves a nonlinear problem from far away, and at once when warm") {
  MixedNewton newton;
  const Values lower = Values::Zero(4);
  const Values upper = Values::Constant(4, INFINITY);
  for (const double start : {0.0, 0.1, 1.0, 10.0, 100.0}) {
    INFO(start);
    Values z = Values::Constant(4, start);
    REQUIRE(newton.solve(KojimaShindo{}, lower, upper, z).status.code == Code::ok);
    const Values f = KojimaShindo{}(z);
    for (int i = 0; i < 4; ++i) CHECK((z[i] >= 0 && std::abs(std::min(z[i], f[i])) <= 1e-10));
    CHECK(z[0] == near(z[2] > 1 ? 1 : std::sqrt(1.5), 1e-8));
    CHECK(newton.solve(KojimaShindo{}, lower, upper, z).iterations == 0);
  }
}

TEST_CASE("MixedNewton keeps to every kind of bound, and leaves z alone when it fails") {
  MixedNewton newton;
  const Values lower{{-INFINITY, -1, -1, -INFINITY, 3, 5}};
  const Values upper{{INFINITY, 1, 1, 1, INFINITY, 5}};
  const Cubes cubes{Values{{8, -8, 0.125, 8, 8, 8}}};
  Values z = Values::Zero(6);
  CHECK(newton.solve(cubes, lower, upper, z, {.iteration_limit = 1}).status.code ==
        Code::sweep_limit);
  CHECK(z[0] == 0);
  REQUIRE(newton.solve(cubes, lower, upper, z).status.code == Code::ok);
  const Vec expected{2.0, -1.0, 0.5, 1.0, 3.0, 5.0};
  for (int i = 0; i < 6; ++i) CHECK(z[i] == near(expected[i], 1e-9));

  CHECK(newton.solve(cubes, upper, lower, z).status.code == Code::bad_cone);
  CHECK(newton.solve(KojimaShindo{}, lower, upper, z).status.code == Code::bad_size);
  const Cubes poisoned{Values::Constant(6, NAN)};
  CHECK(newton.solve(poisoned, lower, upper, z).status.code == Code::bad_value);
  const auto rootless = [](const Values& x) { return Values::Constant(6, 1 + x[0] * x[0]); };
  const Status status = newton.solve(rootless, lower, upper, z).status;
  CHECK((status.code == Code::stalled || status.code == Code::sweep_limit));
  CHECK(z[0] == near(2, 1e-9));
}
