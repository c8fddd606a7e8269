#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "stiction/solvers/lemke.hpp"
#include "stiction/stiction.hpp"
#include "support/count_allocations.hpp"
#include "support/problems.hpp"

using namespace stiction;
using test::allocations_in;

namespace {

using Touch = Contact<Coulomb<double>>;
using Ball = Body<SphereMass<double>>;
template <class TheStorage>
using Touches = Problem<Ball, Touch, TheStorage>;

constexpr Capacity large{.bodies = 513, .contacts = 512};
constexpr Capacity small{.bodies = 9, .contacts = 8};

bool can_count() {
#ifdef TEST_CANNOT_COUNT_ALLOCATIONS
  test::skip("malloc is counted only under glibc");
  return false;
#else
  return true;
#endif
}

/// Unit balls that fall on a heavy one, or else each on the ground. Contacts that share a body
/// cannot share a batch, so the first takes the most workspace there is.
Status fill(auto& problem, std::span<Ball> balls, int contacts, bool share_a_body) {
  problem.clear();
  for (Ball& ball : balls) ball = {SphereMass<double>::solid(1, 1), {{0.1, 0, -1}}};
  balls[0] = {SphereMass<double>::solid(1e4, 10)};
  for (int i = 1; i <= contacts; ++i) {
    const Status status = problem.add(Touch{.a = share_a_body ? 0 : world,
                                            .b = i,
                                            .normal = {0, 0, 1},
                                            .arm_b = {0, 0, -1},
                                            .cone = {0.5}});
    if (!status) return status;
  }
  return {};
}

/// Solves of 0, 1, `most` and 7 contacts, one that has no solution, and one that is refused.
void check_no_allocation(auto& problem, const auto& scheme, int most) {
  std::vector<Ball> balls(most + 1);
  Result<double> result;
  const Settings<double> settings{.step = 0.01, .tolerance = 1e-7, .max_sweeps = 400};
  for (const bool share_a_body : {false, true}) {
    for (const int contacts : {0, 1, most, 7}) {
      CAPTURE(contacts);
      CHECK(allocations_in([&] {
              (void)fill(problem, balls, contacts, share_a_body);
              result = solve(problem, balls, settings, scheme);
            }) == 0);
      CHECK(result.converged());
      // Each ball ends at the common speed, and rolls at 5/7 of its own.
      const double common = share_a_body ? -contacts / (1e4 + contacts) : 0;
      if (contacts == 0) continue;
      CHECK(std::abs(balls[contacts].velocity.linear.z() - common) < 1e-5);
      CHECK(std::abs(balls[contacts].velocity.linear.x() - 0.1 * 5 / 7) < 2e-3);
    }
  }

  CHECK(allocations_in([&] {  // A ball in a slot that is too narrow for it.
          (void)fill(problem, balls, 1, false);
          (void)problem.add(Touch{.b = 1, .normal = {0, 0, -1}, .gap = -0.1});
          result = solve(problem, balls, settings, scheme);
        }) == 0);
  CHECK(!result.converged());
  CHECK(!result.status.refused());

  balls[1].velocity.linear.x() = std::nan("");
  CHECK(allocations_in([&] { result = solve(problem, balls, settings, scheme); }) == 0);
  CHECK(result.status.code == Code::bad_velocity);
}

template <Capacity TheCapacity, class Scheme>
void check_fixed(const Scheme& scheme) {
  const auto problem = std::make_unique<Touches<Fixed<TheCapacity, Scheme>>>();
  check_no_allocation(*problem, scheme, TheCapacity.contacts);
}

void check_reserved(const Capacity& capacity, const auto& scheme) {
  Touches<Growing> problem;
  REQUIRE(reserve(problem, capacity, scheme));
  check_no_allocation(problem, scheme, capacity.contacts);
}

using Pendulum = std::array<RigidBody<>, 2>;
constexpr Capacity toy{.bodies = 2, .contacts = 1, .joints = 1};
template <class TheStorage>
using ToyStepper = Stepper<RigidBody<>, Touch, Hinge<>, TheStorage>;

/// A driven arm with every row that a hinge can have, and a ball at rest beside it.
void check_steps(auto& stepper) {
  Pendulum bodies{RigidBody<>::sphere(1, 0.1, {1, 0, 2}), RigidBody<>::sphere(2, 1, {5, 0, 1})};
  const Hinge<> hinge{attach(bodies, world, 0, {0, 0, 2}), {-1, 1}, Motor<>::velocity(0.5), 0.1};
  int converged = 0;
  const auto add_all = [&](auto& step) {
    step.add(1, hinge);
    step.add(1, Touch{.b = 1, .normal = {0, 0, 1}, .arm_b = {0, 0, -1}, .cone = {0.5}});
  };
  CHECK(allocations_in([&] {
          for (int i = 0; i < 20; ++i) {
            converged += stepper.step(bodies, add_all, FixedPoint{}).converged() ? 1 : 0;
          }
        }) == 0);
  CHECK(converged == 20);
  CHECK(stepper.joints().find(1)->position == doctest::Approx(0.1).epsilon(1e-3));
  CHECK(stepper.contacts().find(1)->force.z() == doctest::Approx(2 * 9.81).epsilon(1e-4));
}

std::uint64_t nanoseconds = 0;

}  // namespace

TEST_CASE("the count sees malloc, Eigen, aligned new, and a problem that was not reserved") {
  if (!can_count()) return;
  void* (*volatile allocate)(std::size_t) = std::malloc;
  CHECK(allocations_in([&] { std::free(allocate(8)); }) == 1);
  Eigen::VectorXd vector;
  CHECK(allocations_in([&] { vector.setOnes(100); }) == 1);
  CHECK(vector.sum() == 100);

  Touches<Growing> problem;
  std::vector<Ball> balls(2);
  REQUIRE(fill(problem, balls, 1, false));
  CHECK(allocations_in([&] { (void)solve(problem, balls, {.step = 1}, FixedPoint{}); }) == 1);
}

TEST_CASE("sweeps allocate nothing in fixed or reserved storage, and the workspace suffices") {
  if (!can_count()) return;
  const auto both = [](const auto& scheme) {
    check_fixed<large>(scheme);
    check_reserved(large, scheme);
    check_reserved({.bodies = 1101, .contacts = 1100}, scheme);  // With islands and tiles.
  };
  both(FixedPoint{});
  both(FixedPoint{K<Zero>, momentum});  // The most states that a sweep keeps.
  check_fixed<large>(Apgd{});
  check_fixed<large>(Auto{});
}

TEST_CASE("small dense factorisations allocate nothing") {
  if (!can_count()) return;
  check_fixed<small>(Newton{});
  check_fixed<small>(Admm{});
  check_fixed<small>(Auto{});
  check_fixed<Capacity{.bodies = 13, .contacts = 12}>(Newton{});
  check_reserved(small, Newton{});

  Lemke<double, 2> lemke;
  const Eigen::Matrix2d matrix{{2, 1}, {1, 2}};
  LemkeResult<double> result;
  CHECK(allocations_in([&] { result = lemke.solve(matrix, Eigen::Vector2d(-5, -6)); }) == 0);
  REQUIRE(result);
  CHECK(lemke.z()[0] == doctest::Approx(4.0 / 3));
  const Eigen::Matrix2d hopeless = -matrix;
  CHECK(allocations_in([&] { result = lemke.solve(hopeless, Eigen::Vector2d(-5, -6)); }) == 0);
  CHECK(result.status.code == Code::ray_termination);
}

TEST_CASE("Auto in fixed storage turns to Newton on a small problem that sweeps cannot finish") {
  Touches<Fixed<small>> problem;
  std::vector<Ball> balls{{SphereMass<double>::solid(1, 1)},
                          {SphereMass<double>::solid(1e8, 1), {{0, 0, -1}}}};
  REQUIRE(problem.add(Touch{.b = 0, .normal = {0, 0, 1}}));
  REQUIRE(problem.add(Touch{.a = 0, .b = 1, .normal = {0, 0, 1}}));
  Result<double> result;
  CHECK(allocations_in([&] { result = solve(problem, balls, {.step = 1, .max_sweeps = 500}); }) ==
        0);
  CHECK(result.converged());
  CHECK(problem.constraints()[0].impulse.z() == doctest::Approx(1e8).epsilon(1e-5));
}

TEST_CASE("a stepper with joints and a warm start allocates nothing") {
  if (!can_count()) return;
  ToyStepper<Fixed<toy, FixedPoint<>>> fixed({.step = 0.01});
  check_steps(fixed);
  ToyStepper<Growing> growing({.step = 0.01});
  REQUIRE(growing.reserve(toy, FixedPoint{}));
  check_steps(growing);
  CHECK(growing.reserve({.bodies = -1}, FixedPoint{}).code == Code::bad_size);
}

TEST_CASE("past its capacity a problem refuses, and changes nothing") {
  Touches<Fixed<small, Newton>> problem;
  std::vector<Ball> balls(10);
  const Status status = fill(problem, balls, 9, false);
  CHECK(status.code == Code::out_of_storage);
  CHECK(status.index == 8);
  CHECK(problem.constraints().size() == 8);
  CHECK(solve(problem, balls, {.step = 1}, Newton{}).status.code == Code::out_of_storage);
  CHECK(balls[1].velocity.linear.z() == -1);

  // Too many bodies: at some count each array in turn is the one that finds no room.
  int refusals = 0;
  for (int count = 9; count < 400; ++count) {
    balls.resize(count);
    REQUIRE(fill(problem, balls, 8, true));
    auto copy = problem;
    const Result result = solve(copy, balls, {.step = 1}, Newton{});
    if (result.converged()) continue;
    ++refusals;
    REQUIRE(result.status.code == Code::out_of_storage);
    REQUIRE(balls[1].velocity.linear.z() == -1);
    REQUIRE(copy.constraints()[0].impulse.z() == 0);
  }
  CHECK(refusals > 300);
}

TEST_CASE("past its capacity a stepper names the culprit, and does not move") {
  ToyStepper<Fixed<toy, FixedPoint<>>> stepper({.step = 0.01});
  Pendulum bodies{RigidBody<>::sphere(1, 1), RigidBody<>::sphere(1, 1)};
  const auto result = stepper.step(
      bodies,
      [](auto& step) {
        for (const int body : {0, 1}) step.add(body + 7, Touch{.b = body, .normal = {1, 0, 0}});
      },
      FixedPoint{});
  CHECK(result.status.code == Code::out_of_storage);
  CHECK(result.culprit == Key{8});
  CHECK(bodies[0].pose.position.z() == 0);
}

TEST_CASE("a deadline on the user's clock ends a solve inside the cones") {
  const auto check = [](const auto& scheme) {
    Touches<Fixed<small, std::remove_cvref_t<decltype(scheme)>>> problem;
    std::vector<Ball> balls(9);
    for (int sweeps = 1; sweeps <= 3; ++sweeps) {
      REQUIRE(fill(problem, balls, 8, true));
      balls[0].mass = SphereMass<double>::solid(0.1, 1);
      for (int i = 1; i <= 8; ++i) balls[i].velocity.linear = {3.0 * i, 1, -1.0 * i};
      nanoseconds = ~std::uint64_t{0} - 1000;  // About to wrap.
      const Settings<double> settings{
          .step = 1, .tolerance = 0, .time_limit = 3 * sweeps - 0.5, .clock = [] {
            return nanoseconds;
          }};
      const Result result = solve(problem, balls, settings, scheme,
                                  [](const Progress<>&) { nanoseconds += 3'000'000'000; });
      CHECK(result.status.code == Code::time_limit);
      CHECK(result.sweeps == sweeps);
      for (const Touch& touch : problem.constraints()) {
        CHECK(touch.impulse.head<2>().norm() <= 0.5 * touch.impulse.z() + 1e-12);
      }
    }
  };
  check(FixedPoint{K<Zero>, momentum});
  check(Apgd{});
  check(Newton{});
  check(Admm{});
  check(Auto{});
}
