// Momentum, APGD, ADMM, Newton and Auto: that they agree, finish, and say so when they do not.
#include <doctest/doctest.h>

#include <cmath>
#include <tuple>
#include <vector>

#include "stiction/stiction.hpp"
#include "support/any_scheme.hpp"
#include "support/rigid_scene.hpp"

using namespace stiction;
using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

struct Any : test::AnyScheme {
  /// If set, it learns which space the linear solver picks for the largest island.
  detail::Space* space = nullptr;

  void iterate(auto& view) const {
    auto& run = detail::whole_run(view);
    detail::IslandFactoriser<std::remove_reference_t<decltype(run)>, detail::IslandNote<double>>
        factoriser(run, true);
    if (space != nullptr && factoriser.prepare()) {
      int largest = 0;
      for (int k = 0; k < std::ssize(run.islands().all); ++k) {
        if (factoriser.counts(k).blocks > factoriser.counts(largest).blocks) largest = k;
      }
      const auto look = [&](const auto& work) {
        *space = work.linear.space();
        return false;
      };
      factoriser.attempt(largest, look, [](auto& /*work*/) {});
    }
    AnyScheme::iterate(view);
  }
};
constexpr Vec every{Any::accelerated, Any::apgd, Any::admm, Any::newton, Any::automatic};
constexpr Settings<> tight{.step = 0.01, .tolerance = 1e-9, .max_sweeps = 100'000};

template <class TheLaw>
struct Solved {
  Problem<test::Rigid, test::Touch, TheLaw> problem;
  std::vector<test::Rigid> bodies;
  Result<> result;
  detail::Space space = detail::Space::cheapest;

  Solved(const test::RigidScene& scene, Any::Kind kind, const Settings<>& settings = tight)
      : bodies(scene.bodies) {
    for (const auto& contact : scene.contacts) problem.add(contact);
    result = solve(problem, bodies, settings, Any{{kind}, &space});
  }
  VectorXd velocities() const { return test::velocities_of(bodies); }
  double load(int i) const { return problem.constraints()[i].impulse.z(); }
};

using Mixed = AssembledProblem<Elliptic<>, Polygon<double, 5>, Interval<>, Free<double, 2>>;

}  // namespace

TEST_CASE("all schemes reach the same relaxed velocities, in each space of the linear solver") {
  using detail::Space;
  for (const auto& [bodies, contacts, space] :
       {std::tuple{3, 6, Space::dense}, {20, 25, Space::constraints}, {6, 60, Space::bodies}}) {
    for (std::uint32_t seed = 1; seed <= 2; ++seed) {
      const auto scene = test::random_scene(seed, bodies, contacts);
      const Solved<Relaxed> plain(scene, Any::sweeps);
      REQUIRE(plain.result.converged());
      for (const auto kind : every.entries) {
        CAPTURE(kind);
        const Solved<Relaxed> other(scene, kind);
        CHECK(other.result.converged());
        CHECK(other.space == space);
        CHECK((other.velocities() - plain.velocities()).norm() < 1e-6);
      }
    }
  }
}

TEST_CASE("all schemes meet Coulomb's law, checked from the matrices") {
  const auto scene = test::random_scene(3, 20, 20);
  for (const auto kind : every.entries) {
    CAPTURE(kind);
    const Solved<Exact> solved(scene, kind);
    REQUIRE(solved.result.converged());
    const VectorXd u = scene.jacobian().lazyProduct(solved.velocities()) + scene.bias();
    int row = 0;
    for (const test::Touch& c : solved.problem.constraints()) {
      const Eigen::Vector3d t = c.normal.unitOrthogonal();
      const Eigen::Vector3d slip = u[row + 1] * t + u[row + 2] * c.normal.cross(t);
      const double load = c.impulse.dot(c.normal);
      CHECK((load > -1e-12 && u[row] > -1e-7 && std::abs(load * u[row]) < 1e-7));
      CHECK(std::abs(c.impulse.dot(slip) + c.cone.friction * load * slip.norm()) < 1e-7);
      row += 3;
    }
  }
}

TEST_CASE("all schemes take mixed cones, compliance and a warm start") {
  test::Dice dice(4);
  const MatrixXd root = dice.matrix(36, 40);
  const MatrixXd n = root.lazyProduct(root.transpose());
  const VectorXd r = 5 * dice.matrix(36, 1);
  Mixed problem(n, r);
  for (int i = 0; i < 4; ++i) {
    problem.add(Free<double, 2>{});
    problem.add(Elliptic<>{{0.2, 0.9}}, {0.5, 0.1, 0});
    problem.add(Interval<>{0.1, 0.3});
    problem.add(Polygon<double, 5>{0.6});
  }
  REQUIRE(solve(problem, tight, Any{{Any::sweeps}}).converged());
  const VectorXd expected = problem.impulses();
  for (const auto kind : every.entries) {
    CAPTURE(kind);
    problem.clear_impulses();
    const Result cold = solve(problem, tight, Any{{kind}});
    CHECK((cold.converged() && (problem.impulses() - expected).norm() < 1e-6));
    REQUIRE(problem.set_impulses(1.000001 * expected));
    const Result warm = solve(problem, tight, Any{{kind}});
    CHECK((warm.converged() && warm.sweeps < cold.sweeps));
  }
}

TEST_CASE("a problem with no solution ends stalled, with finite output") {
  // Two rows that ask for different velocities of one coordinate; and a row that nothing moves.
  for (const MatrixXd& n : {MatrixXd{{1, 1}, {1, 1}}, MatrixXd{{1, 0}, {0, 0}}}) {
    for (const auto kind : every.entries) {
      CAPTURE(kind);
      Mixed problem(n, VectorXd{{1.0, -1.0}});
      problem.add(Free<double, 2>{});
      const Result result = solve(problem, {.max_sweeps = 3000}, Any{{kind}});
      CHECK(result.status.code == Code::stalled);
      CHECK((problem.impulses().allFinite() && std::isfinite(result.residual)));
    }
  }
}

TEST_CASE_TEMPLATE("Auto holds a million kilograms on one", TheLaw, Relaxed, Exact) {
  auto scene = test::box_stack({1, 1e6}, 1);
  for (auto& contact : scene.contacts) contact.arm_a = contact.arm_b = {0, 0, 0};
  const Solved<TheLaw> solved(scene, Any::automatic, {.step = 0.01, .tolerance = 1e-8});
  REQUIRE(solved.result.converged());
  CHECK(solved.load(0) == doctest::Approx((1e6 + 1) * 0.0981).epsilon(1e-8));
  CHECK(solved.load(1) == doctest::Approx(1e6 * 0.0981).epsilon(1e-8));
  CHECK(solved.velocities().norm() < 1e-8);
}

TEST_CASE_TEMPLATE("Auto holds twenty boxes of 1 and 10,000 kilograms in turn", TheLaw, Relaxed,
                   Exact) {
  std::vector<double> masses(20, 1);
  for (int i = 1; i < 20; i += 2) masses[i] = 1e4;
  const Solved<TheLaw> solved(test::box_stack(masses, 4), Any::automatic,
                              {.step = 0.01, .tolerance = 1e-8});
  REQUIRE(solved.result.converged());
  CHECK(solved.load(0) + solved.load(1) + solved.load(2) + solved.load(3) ==
        doctest::Approx(100'010 * 0.0981).epsilon(1e-7));
  CHECK(solved.velocities().norm() < 1e-6);
}

TEST_CASE_TEMPLATE("Auto finishes stacks with many redundant contacts", TheLaw, Relaxed, Exact) {
  for (const double noise : {0.0, 1e-5, 1e-2}) {
    const auto scene = test::box_stack(std::vector(16, 1.0), 9, noise);
    CHECK(Solved<TheLaw>(scene, Any::automatic, {.step = 0.01, .tolerance = 1e-8})
              .result.converged());
  }
}

TEST_CASE("a memory limit refuses Newton, and keeps Auto to its sweeps") {
  const auto scene = test::box_stack(std::vector(16, 1.0), 9);
  const Settings<> small{.step = 0.01, .tolerance = 1e-8, .max_sweeps = 300, .memory_limit = 1000};
  const Solved<Relaxed> refused(scene, Any::newton, small);
  CHECK(refused.result.status.code == Code::out_of_storage);
  CHECK(refused.velocities() == test::velocities_of(scene.bodies));
  CHECK(Solved<Relaxed>(scene, Any::automatic, small).velocities() ==
        Solved<Relaxed>(scene, Any::accelerated, small).velocities());
}

TEST_CASE("Newton and ADMM, cut short, return the best that they have seen") {
  const auto scene = test::box_stack(std::vector(16, 1.0), 9, 1e-2);
  for (const auto kind : {Any::newton, Any::admm}) {
    double last = 1 + 1e-12;
    for (int limit = 1; limit < 12; limit += 2) {
      const Solved<Exact> cut(scene, kind, {.step = 0.01, .tolerance = 1e-12, .max_sweeps = limit});
      CHECK((cut.result.status.code == Code::sweep_limit && cut.result.residual <= last));
      last = cut.result.residual;
    }
  }
}
