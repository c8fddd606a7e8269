// What Anitescu and Tasora prove of the iteration, on random relaxed problems.
#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "stiction/stiction.hpp"
#include "support/rigid_scene.hpp"

using namespace stiction;
using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

constexpr Settings<> settings{.step = 0.01, .tolerance = 1e-9, .max_sweeps = 100'000};

struct Falling {
  double last = 0;
  int* rises;
  void operator()(const Progress<>& now) {
    *rises += now.objective > last + 1e-13 * std::abs(last);
    last = now.objective;
  }
};

AssembledProblem<Coulomb<>, Relaxed> assembled(const test::RigidScene& scene) {
  AssembledProblem<Coulomb<>, Relaxed> problem(MatrixXd(scene.mass_diagonal().asDiagonal()),
                                               scene.jacobian(), scene.bias(),
                                               test::velocities_of(scene.bodies));
  for (const auto& contact : scene.contacts) problem.add(contact.cone);
  return problem;
}

Result<> run(const test::RigidScene& scene, VectorXd& v, const auto& scheme, auto observer,
             const Settings<>& limits = settings) {
  Problem<test::Rigid, test::Touch, Relaxed> problem;
  for (const auto& contact : scene.contacts) problem.add(contact);
  auto bodies = scene.bodies;
  const Result result = solve(problem, bodies, limits, scheme, observer);
  v = test::velocities_of(bodies);
  return result;
}

/// Runs the tasks backwards, as threads might.
struct Backwards {
  void run(int count, const auto& task) const {
    for (int i = count - 1; i >= 0; --i) task(i);
  }
};

/// A user's scheme that leaves the work to another.
template <class Inner>
struct Calling {
  Inner inner;
  void iterate(auto& run) const { inner.iterate(run); }
};

/// The same, with the problem laid out for some scheme.
template <class Inner>
struct PlannedFor : Calling<Inner> {
  Inner planner;
  auto plan() const { return planner.plan(); }
};

}  // namespace

TEST_CASE_TEMPLATE("with omega halved, the objective falls to one answer under every K", Rule,
                   Constant<>, Trace, Spectral, Split) {
  for (std::uint32_t seed = 1; seed <= 4; ++seed) {
    const auto scene = test::random_scene(seed, 5, 9);
    int rises = 0;
    // Far too large an omega, so that the halving has work to do.
    const HalvedOmega start{7.0};
    const Lambda damping{seed % 2 == 0 ? 1.0 : 0.7};
    VectorXd expected;
    REQUIRE(run(scene, expected, FixedPoint{}, Falling{0, &rises}).converged());

    VectorXd v;
    CHECK(run(scene, v, FixedPoint{damping, B<Rule>, start}, Falling{0, &rises}).converged());
    CHECK((v - expected).norm() < 1e-7);
    const auto check = [&](auto order) {
      auto problem = assembled(scene);
      CHECK(solve(problem, settings, FixedPoint{start, order, B<Rule>, damping}, Falling{0, &rises})
                .converged());
      CHECK((problem.velocities() - expected).norm() < 1e-7);
    };
    check(K<Zero>);
    check(K<Lower>);
    check(K<Upper>);
    check(K<Symmetric>);
    check(K<Blocks>(4));
    CHECK(rises == 0);
  }
}

TEST_CASE("a sweep is the paper's formula, for each K") {
  const auto scene = test::random_scene(5, 3, 6);
  const MatrixXd j = scene.jacobian();
  const MatrixXd n =
      j.lazyProduct(scene.mass_diagonal().cwiseInverse().asDiagonal() * j.transpose());
  const VectorXd r = j.lazyProduct(test::velocities_of(scene.bodies)) + scene.bias();

  // One pass, in which block i sees the change of block k if `sees` says so.
  const auto pass = [&](const VectorXd& old, bool reversed, const auto& sees) {
    VectorXd next = old;
    for (int turn = 0; turn < 6; ++turn) {
      const int i = reversed ? 5 - turn : turn;
      Vec<double, 3> x{};
      const double step = 3 / n.block<3, 3>(3L * i, 3L * i).trace();
      for (int a = 0; a < 3; ++a) {
        double u = r[3 * i + a];
        for (int k = 0; k < 18; ++k) u += n(3 * i + a, k) * (sees(i, k / 3) ? next : old)[k];
        x[a] = old[3 * i + a] - 0.4 * step * u;
      }
      x = scene.contacts[i].cone.project(x);
      for (int a = 0; a < 3; ++a) next[3 * i + a] = 0.9 * x[a] + 0.1 * old[3 * i + a];
    }
    return next;
  };
  const auto sweep = [&](auto order) {
    AssembledProblem<Coulomb<>, Relaxed> problem(n, r);
    for (const auto& contact : scene.contacts) problem.add(contact.cone);
    const FixedPoint scheme{omega<0.4>, lambda<0.9>, B<Trace>, order};
    CHECK(solve(problem, {.max_sweeps = 1}, scheme).sweeps == 1);
    return problem.impulses();
  };
  const VectorXd zero = VectorXd::Zero(18);
  const auto all = [](int, int) { return true; };
  CHECK(sweep(K<Lower>).isApprox(pass(zero, false, all)));
  CHECK(sweep(K<Upper>).isApprox(pass(zero, true, all)));
  CHECK(sweep(K<Symmetric>).isApprox(pass(pass(zero, false, all), true, all)));
  CHECK(sweep(K<Zero>).isApprox(pass(zero, false, [](int, int) { return false; })));
  CHECK(
      sweep(K<Blocks>(4)).isApprox(pass(zero, false, [](int i, int k) { return i / 4 == k / 4; })));
}

TEST_CASE("neither the SIMD width nor the order of tasks changes a sweep") {
  auto scene = test::random_scene(6, 1500, 5000);
  for (int i = 0; i < 200; ++i) scene.contacts[i].a = scene.contacts[i].b == 0 ? 1 : 0;  // A hub.
  const Settings<> few{.step = 0.01, .max_sweeps = 5};
  const auto ignore = [](const Progress<>&) {};
  VectorXd wide;
  VectorXd other;
  const Result first = run(scene, wide, FixedPoint{}, ignore, few);
  const Result scalar = run(scene, other, FixedPoint{width<1>}, ignore, few);
  CHECK(other.isApprox(wide, 1e-12));
  CHECK(scalar.residual == doctest::Approx(first.residual).epsilon(1e-12));
  const Result backwards = run(scene, other, FixedPoint{executor<Backwards>}, ignore, few);
  CHECK(other == wide);
  CHECK(backwards.residual == first.residual);
}

TEST_CASE("a cold start begins inside a set that does not hold zero") {
  AssembledProblem<Interval<>> problem(MatrixXd::Identity(1, 1).eval(),
                                       VectorXd::Constant(1, -4).eval());
  problem.add(Interval<>{2, 8});
  CHECK(solve(problem, {.max_sweeps = 1}, FixedPoint{lambda<0.5>}).sweeps == 1);
  CHECK(problem.impulses()[0] == doctest::Approx(3));  // Half way from 2 to 4.
}

TEST_CASE("called from a user's scheme, a FixedPoint keeps its own B and K") {
  const auto scene = test::random_scene(7, 5, 9);
  const auto ignore = [](const Progress<>&) {};
  const auto check = [&](const auto& inner, const auto& outer) {
    for (const Settings<>& limits : {Settings<>{.step = 0.01, .max_sweeps = 3}, settings}) {
      VectorXd direct;
      VectorXd within;
      const Result expected = run(scene, direct, inner, ignore, limits);
      const Result result = run(scene, within, outer, ignore, limits);
      CHECK(result.status.code == expected.status.code);
      CHECK(result.sweeps == expected.sweeps);
      CHECK(result.residual == doctest::Approx(expected.residual).scale(0).epsilon(1e-4));
      CHECK(within.isApprox(direct, 1e-12));
    }
  };
  const FixedPoint in_order{omega<0.4>, B<Trace>, K<Lower>};
  check(in_order, Calling<decltype(in_order)>{in_order});
  const FixedPoint constant{omega<0.4>, B<Constant<>>(0.3)};
  check(constant, PlannedFor<decltype(constant)>{{constant}, constant});
  check(constant,
        PlannedFor<decltype(constant)>{{constant}, FixedPoint{omega<0.4>, B<Constant<>>(0.1)}});
}
