// What "converged" promises for each body, and what a solve does with no solution or past a limit.
#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <memory>
#include <vector>

#include "stiction/bodies/sphere.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/interval.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/problem/assembled.hpp"
#include "stiction/solvers/capacity.hpp"
#include "support/any_scheme.hpp"
#include "support/random.hpp"

using namespace stiction;
using test::AnyScheme;

namespace {

constexpr double fall = 0.0981;

/// Balls of unit radius. Relaxed, so that the velocities are unique.
template <class T, class... Parts>
struct World {
  using V = Vector<T, 3>;
  using Ball = Body<SphereMass<T>>;
  using Touch = SphereContact<Coulomb<T>>;
  using Drive = BodyRows<Interval<T>, 6>;

  std::vector<Ball> balls;
  std::vector<Touch> contacts;
  std::vector<Drive> motors;
  Settings<T> settings{.step = T(0.01)};

  int add_ball(double mass, const Eigen::Vector3d& velocity = {0, 0, -fall}) {
    balls.push_back({SphereMass<T>::solid(T(mass), 1), {velocity.cast<T>()}});
    return static_cast<int>(balls.size()) - 1;
  }
  int touch(int a, int b, const Eigen::Vector3d& normal, double gap = 0) {
    contacts.push_back({a, b, normal.cast<T>(), 1, 1, T(gap), {T(0.5)}});
    return static_cast<int>(contacts.size()) - 1;
  }
  /// Along x.
  void drive(int ball, double speed, T effort) {
    Drive& row = motors.emplace_back(Drive{.body = ball, .cone = {-effort, effort}});
    row.block[0] = 1;
    row.bias[0] = T(-speed);
  }

  /// Returns the top ball.
  int add_column(const std::vector<double>& masses) {
    int below = world;
    for (const double mass : masses) {
      const int ball = add_ball(mass);
      touch(below, ball, {0, 0, 1});
      below = ball;
    }
    return below;
  }
  /// A ball that is 1 mm too wide, and all of that on one side. Returns it.
  int add_jam(double mass) {
    const int ball = add_ball(mass);
    touch(world, ball, {1, 0, 0}, -0.001);
    touch(world, ball, {-1, 0, 0});
    return ball;
  }
  void add_random(test::Dice& dice, int count, double mass, double speed) {
    const int first = static_cast<int>(balls.size());
    for (int i = 0; i < count; ++i) add_ball(mass * dice(0.5, 2), speed * dice.vector());
    for (int i = 0; i < 2 * count; ++i) {
      const int a = first + dice.below(count), b = first + i / 2;
      touch(a == b ? world : a, b, dice.direction(), speed * dice(0.0005, 0.002));
    }
  }

  Result<T> solve(AnyScheme::Kind kind) {
    const auto problem = std::make_unique<Problem<Ball, Touch, Drive, Relaxed, Parts...>>();
    for (const Touch& contact : contacts) problem->add(contact);
    for (const Drive& motor : motors) problem->add(motor);
    const Result<T> result = stiction::solve(*problem, balls, settings, AnyScheme{kind});
    for (std::size_t i = 0; i < contacts.size(); ++i) contacts[i] = problem->constraints()[i];
    return result;
  }
  double speed(int ball, int axis) const { return balls[ball].velocity[axis]; }
};

/// Adds islands of every kind, and returns whether one of them is jammed.
bool add_strangers(auto& scene, test::Dice& dice) {
  bool jammed = false;
  for (int k = 0; k < 5; ++k) {
    const double mass = std::pow(10, k < 2 ? 12 * k - 6 : dice(-6, 6));
    const int kind = dice.below(5);
    if (kind == 0) scene.add_random(dice, 3, mass, 1000);
    if (kind == 1) scene.add_column({mass, 3 * mass, mass});
    if (kind == 2) scene.add_jam(mass);
    if (kind == 3) scene.touch(world, scene.add_ball(mass), {0, 0, 1}, 1e6);
    if (kind == 4) scene.drive(scene.add_ball(mass), 1e12, 1);
    jammed = jammed || kind == 2;
  }
  return jammed;
}

template <class Scene>
void check_among_strangers(std::uint32_t seed, AnyScheme::Kind kind) {
  INFO("seed ", seed, ", scheme ", kind);
  test::Dice dice(seed), same(seed);
  const double mass = std::pow(10, test::Dice(seed + 100)(-6, 6));
  World<double> exact;
  exact.add_random(dice, 4, mass, 1);
  exact.settings.tolerance = 1e-12;
  REQUIRE(exact.solve(AnyScheme::automatic).converged());

  Scene scene;
  scene.add_random(same, 4, mass, 1);
  const bool jammed = add_strangers(scene, dice);
  const Status status = scene.solve(kind).status;
  CHECK((jammed ? status.jammed() : status.code == Code::ok));
  double worst = 0;
  for (int k = 0; k < 24; ++k) {
    worst = std::max(worst, std::abs(scene.speed(k / 6, k % 6) - exact.speed(k / 6, k % 6)));
  }
  // Speeds are of order 1, and the conditioning turns a residual into a few times that error.
  CHECK(worst < 20 * scene.settings.tolerance);
}

}  // namespace

TEST_CASE_TEMPLATE("unrelated islands, heavy, fast, jammed or idle, change no body's velocity", T,
                   float, double) {
  for (const auto kind : test::every_scheme.entries) {
    for (std::uint32_t seed = 1; seed <= 12; ++seed) check_among_strangers<World<T>>(seed, kind);
  }
}

TEST_CASE("nor do they in fixed storage") {
  using Room = Fixed<Capacity{.bodies = 19, .contacts = 38, .blocks = 5}, AnyScheme>;
  for (const auto kind : test::every_scheme.entries) {
    for (std::uint32_t seed = 1; seed <= 4; ++seed) {
      check_among_strangers<World<float, Room>>(seed, kind);
    }
  }
}

TEST_CASE_TEMPLATE("a wide gap or a saturated motor hides no fall, even in its own island", T,
                   float, double) {
  for (const auto kind : test::every_scheme.entries) {
    CAPTURE(kind);
    World<T> scene;
    const int top = scene.add_column({1, 1});
    scene.touch(top, scene.add_ball(1), {0, 0, 1}, sizeof(T) == 4 ? 1e6 : 1e12);
    scene.drive(2, 1e18, T(0.25));
    REQUIRE(scene.solve(kind).converged());
    CHECK(std::abs(scene.speed(top, 2)) < 20 * scene.settings.tolerance);
    CHECK(scene.speed(2, 0) == doctest::Approx(0.25).epsilon(1e-3));
  }
}

TEST_CASE("the largest error is a velocity, and a tolerance on it covers a light part") {
  World<double> deck;
  deck.add_column({1e9});
  const int light = deck.add_ball(1e-6, {0, 0, -0.5});
  deck.touch(0, light, {0, 0, 1});
  deck.touch(light, deck.add_ball(1e-5, {0, 0, -0.5}), {0, 0, 1});

  World<double> cut = deck;
  cut.settings.max_sweeps = 0;
  const Result start = cut.solve(AnyScheme::sweeps);
  CHECK(start.velocity_error == doctest::Approx(0.5 - fall));
  CHECK((start.worst.index == 1 && start.worst.kind == 0));

  World<double> loose = deck;
  const Result hidden = loose.solve(AnyScheme::sweeps);
  REQUIRE(hidden.converged());
  CHECK(hidden.velocity_error > 0.01);

  deck.settings.velocity_tolerance = 1e-7;
  for (const auto kind : test::every_scheme.entries) {
    World<double> strict = deck;
    const Result result = strict.solve(kind);
    CHECK((result.converged() && result.velocity_error <= 1e-7));
    CHECK(std::abs(strict.speed(2, 2)) < 1e-6);
  }
  deck.settings.velocity_tolerance = -1;
  CHECK(deck.solve(AnyScheme::sweeps).status.code == Code::bad_setting);
}

TEST_CASE_TEMPLATE("a jam is named early, shares its violation evenly, and keeps small impulses", T,
                   float, double) {
  for (const auto kind : test::every_scheme.entries) {
    CAPTURE(kind);
    World<T> scene;
    scene.add_column({1, 1});
    const int ball = scene.add_jam(1);
    const int on_top = scene.add_ball(1);
    scene.touch(ball, on_top, {0, 0, 1});
    const Result result = scene.solve(kind);
    CHECK((result.status.jammed() && result.status.usable()));
    CHECK((result.status.index == 2 || result.status.index == 3));
    CHECK(result.sweeps < (kind == AnyScheme::sweeps ? 2500 : 1000));
    const bool factorises = kind >= AnyScheme::admm;
    CHECK(scene.speed(ball, 0) == doctest::Approx(0.05).epsilon(factorises ? 1e-4 : 5e-3));
    CHECK(result.velocity_error == doctest::Approx(0.05).epsilon(5e-3));
    CHECK(std::abs(scene.speed(on_top, 2)) < 1e-3);
    CHECK(scene.contacts[2].impulse.norm() < 1e4 * fall);
  }
}

TEST_CASE("a wall wins over a motor of unbounded effort, but a strong motor is no jam") {
  for (const auto kind : test::every_scheme.entries) {
    CAPTURE(kind);
    World<double> scene;
    scene.touch(world, scene.add_ball(1, {0, 0, 0}), {-1, 0, 0});
    World<double> bounded = scene;
    scene.drive(0, 1, std::numeric_limits<double>::infinity());
    const Status status = scene.solve(kind).status;
    CHECK((status.jammed() && status.kind == 1 && status.index == 0));
    CHECK(std::abs(scene.speed(0, 0)) < (kind >= AnyScheme::admm ? 1e-5 : 0.02));

    bounded.drive(0, 1, 1000);
    CHECK(bounded.solve(kind).converged());
    CHECK(bounded.contacts[0].impulse.x() == doctest::Approx(-1000).epsilon(1e-5));
  }
}

TEST_CASE("a huge mass ratio is not taken for a jam") {
  for (const auto kind : test::every_scheme.entries) {
    World<double> scene;
    scene.add_column({1, 1e8});
    scene.settings.max_sweeps = 1000;
    const Status status = scene.solve(kind).status;
    CHECK(!status.jammed());
    if (kind >= AnyScheme::newton) CHECK(status);
  }
}

TEST_CASE("squeezed springs are no jam, however stiff") {
  using Spring = Compliant<BodyRows<Interval<float>, 6>>;
  std::vector<World<float>::Ball> balls{{SphereMass<float>::solid(1, 1)}};
  for (const auto kind : {AnyScheme::accelerated, AnyScheme::newton}) {
    Problem<World<float>::Ball, Spring> problem;
    for (const float side : {1.0F, -1.0F}) {
      Spring row{{.body = 0, .cone = {0, 1e30F}}};
      row.block[0] = side;
      row.bias[0] = -0.1F;
      row.compliance[0] = 1e-9F;
      problem.add(row);
    }
    CHECK(!solve(problem, balls, {.step = 0.01F, .max_sweeps = 300}, AnyScheme{kind})
               .status.jammed());
  }
}

TEST_CASE("a contact between two bodies that cannot move is named at once") {
  World<double> scene;
  scene.touch(world, scene.add_ball(1), {0, 0, 1}, 1);
  scene.balls.push_back({});
  scene.touch(world, 1, {0, 0, 1}, -0.001);
  const Result result = scene.solve(AnyScheme::automatic);
  CHECK((result.status.jammed() && result.status.index == 1 && result.sweeps == 0));
  CHECK(scene.contacts[1].impulse.norm() == 0);
}

TEST_CASE("a warm start that is worse than zero is dropped, and that of another island is kept") {
  World<double> scene;
  scene.add_column({1});
  scene.add_column({1});
  scene.contacts[0].impulse.z() = fall;
  scene.contacts[1].impulse.z() = 1e12;
  scene.settings.max_sweeps = 0;
  CHECK(scene.solve(AnyScheme::sweeps).status.code == Code::sweep_limit);
  CHECK(std::abs(scene.speed(0, 2)) < 1e-15);
  CHECK(scene.speed(1, 2) == -fall);
}

TEST_CASE("the work limit counts a factorisation as many sweeps, for each island on its own") {
  World<double> scene;
  test::Dice dice(3);
  scene.add_random(dice, 30, 1, 1);
  const int top = scene.add_column({1});
  scene.settings.tolerance = 1e-13;
  scene.settings.work_limit = 100;
  for (const auto kind : {AnyScheme::sweeps, AnyScheme::newton}) {
    World<double> copy = scene;
    const Result result = copy.solve(kind);
    CHECK((result.status.code == Code::work_limit && result.status.usable()));
    CHECK((kind == AnyScheme::sweeps ? result.sweeps == 100 : result.sweeps <= 4));
    CHECK(std::abs(copy.speed(top, 2)) < 0.01);
  }
}

TEST_CASE("the memory limit counts all of a factorisation, and its analysis looks at the clock") {
  World<double> scene;
  std::vector<double> masses(1500, 1);
  scene.add_column(masses);
  scene.settings.max_sweeps = 400;
  // The factors take 0.3 MB, and the rows and vectors ten times that.
  scene.settings.memory_limit = 1 << 20;
  World<double> swept = scene;
  CHECK(scene.solve(AnyScheme::newton).status.code == Code::out_of_storage);
  CHECK(scene.speed(0, 2) == -fall);
  CHECK(swept.solve(AnyScheme::automatic).status.code == Code::sweep_limit);

  // Each reading of this clock is a second later.
  scene.settings.memory_limit = 1 << 30;
  scene.settings.clock = [] {
    static std::uint64_t now = 0;
    return now += 1'000'000'000;
  };
  scene.settings.time_limit = 5;
  const Result late = scene.solve(AnyScheme::newton);
  CHECK((late.status.code == Code::time_limit && late.sweeps == 0));
}

TEST_CASE("the blocks of an assembled matrix are islands too") {
  Eigen::Matrix3d n = Eigen::Matrix3d::Identity();
  n(1, 2) = n(2, 1) = -0.9;
  AssembledProblem<Interval<>> problem(n, Eigen::Vector3d(-1e12, -1e-3, 0));
  for (int k = 0; k < 3; ++k) problem.add(Interval<>{0, 1e30});
  REQUIRE(solve(problem, {}, FixedPoint{}).converged());
  CHECK(problem.impulses()[1] == doctest::Approx(1e-3 / 0.19).epsilon(1e-7));
}

TEST_CASE("in float, Auto converges under a heavy ball that rests or slides") {
  for (const double mass : {1e3, 1e4, 1e5}) {
    for (const double speed : {0.0, 0.3}) {
      CAPTURE(mass);
      CAPTURE(speed);
      World<float> scene;
      scene.add_column({1, 1, 1, 1});
      const int top = scene.add_ball(mass, {speed, 0, -fall});
      scene.touch(top - 1, top, {0, 0, 1});
      Problem<World<float>::Ball, World<float>::Touch> problem;
      for (const auto& contact : scene.contacts) problem.add(contact);
      CHECK(solve(problem, scene.balls, scene.settings).converged());
      for (const auto& ball : scene.balls) CHECK(std::abs(ball.velocity[2]) < 5e-4 * fall);
      CHECK(problem.constraints()[0].impulse.z() ==
            doctest::Approx((mass + 4) * fall).epsilon(3e-4));
    }
  }
}
