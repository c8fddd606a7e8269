// N formed, against N never formed; scaled rows; and an assembled problem that takes new data.
#include <doctest/doctest.h>

#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "stiction/stiction.hpp"
#include "support/count_allocations.hpp"
#include "support/rigid_scene.hpp"

using namespace stiction;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using test::Rigid;
using test::Touch;

namespace {

constexpr Settings<> tight{
    .step = test::RigidScene::step, .tolerance = 1e-10, .max_sweeps = 100'000};
constexpr auto formed = Auto::with(dense_delassus);
using Assembled = AssembledProblem<Coulomb<>, Exact>;

VectorXd solved(auto& problem, test::RigidScene scene, const auto& scheme,
                Code expected = Code::ok) {
  problem.clear();
  for (const Touch& contact : scene.contacts) problem.add(contact);
  CHECK(solve(problem, scene.bodies, tight, scheme).status.code == expected);
  return test::velocities_of(scene.bodies);
}

void give_cones(Assembled& problem, double friction) {
  for (int row = 0; row < problem.rows(); row += 3) problem.add(Coulomb<>{friction});
}

}  // namespace

TEST_CASE(
    "the dense model gives the velocities of the lanes, at any size and with kinematic bodies") {
  Problem<Rigid, Touch, Relaxed> problem;
  for (int seed = 1; seed <= 30; ++seed) {
    CAPTURE(seed);
    test::RigidScene scene = test::random_scene(seed, 2 + seed / 3, seed);
    scene.bodies[0] = {{}, {{0.01, 0, 0}, {0, 0, 0}}};
    const VectorXd expected = solved(problem, scene, FixedPoint{momentum, never_dense});
    CHECK((solved(problem, scene, formed) - expected).norm() < 1e-6);
    CHECK(
        (solved(problem, scene, FixedPoint{dense_delassus, K<Zero>, momentum}) - expected).norm() <
        1e-6);
  }
}

TEST_CASE("a named K<Coloured> keeps its order on a small problem") {
  // Colours put the third contact before the second, which list order does not.
  test::RigidScene scene = test::box_stack({1, 2, 3}, 1, 0.1);
  const auto after_one_sweep = [&](const auto& scheme) {
    Problem<Rigid, Touch> problem;
    for (const Touch& contact : scene.contacts) problem.add(contact);
    auto bodies = scene.bodies;
    CHECK(solve(problem, bodies, {.step = scene.step, .max_sweeps = 1}, scheme).sweeps == 1);
    return test::velocities_of(bodies);
  };
  const VectorXd named = after_one_sweep(FixedPoint{momentum, K<Coloured>});
  CHECK(named == after_one_sweep(FixedPoint{momentum, never_dense}));
  CHECK((named - after_one_sweep(formed)).norm() > 1e-3);
}

TEST_CASE("the dense model judges each island, finds a jam, and refuses a bad index") {
  Problem<Rigid, Touch> problem;
  test::RigidScene scene = test::box_stack({1e-6, 1e-6}, 4);
  scene.add_body(1e6, {1, 1, 1}, {{0, 0, -1}, {0, 0, 0}});
  scene.contacts.push_back({.b = 2, .normal = {0, 0, 1}});
  CHECK(solved(problem, scene, formed).norm() < 1e-8);

  scene.contacts.push_back({.b = 2, .normal = {0, 0, -1}, .gap = -0.01});
  CHECK(solved(problem, scene, formed, Code::stalled)[14] == doctest::Approx(-0.5).epsilon(0.1));

  scene.contacts.back().b = 3;
  CHECK(solved(problem, scene, formed, Code::bad_index) == test::velocities_of(scene.bodies));
}

TEST_CASE(
    "Auto solves a contact whose rows are strongly coupled in half the sweeps, sticking or "
    "sliding") {
  const MatrixXd n{{1, 0.6, -0.3}, {0.6, 1, 0.2}, {-0.3, 0.2, 0.6}};
  for (const double slip : {0.0, 3.0}) {
    const Eigen::Vector3d impulse =
        slip == 0 ? Eigen::Vector3d(1, 0.1, 0.2) : Eigen::Vector3d(1, -0.3, -0.4);
    Assembled problem(n, Eigen::Vector3d(0, 0.6 * slip, 0.8 * slip) - n.lazyProduct(impulse));
    give_cones(problem, 0.5);
    const int projected = solve(problem, tight, FixedPoint{momentum}).sweeps;
    problem.clear_impulses();
    const Result<> result = solve(problem, tight);
    CHECK(result.converged());
    CHECK(result.sweeps < projected / 2);
    CHECK((problem.impulses() - impulse).norm() < 1e-8);
  }
}

TEST_CASE("an assembled problem takes a new N and r, and keeps its cones only at the same size") {
  test::Dice dice(1);
  const MatrixXd n = dice.positive_definite(6);
  const VectorXd r = dice.matrix(6, 1).array() - 1;
  Assembled problem(n, r);
  give_cones(problem, 0.3);
  REQUIRE(solve(problem, tight).converged());
  const VectorXd impulses = problem.impulses();

  REQUIRE(problem.assign(Eigen::SparseMatrix<double>((2 * n).sparseView()), 2 * r));
  Assembled copy = *std::make_unique<Assembled>(problem);
  CHECK(solve(copy, {.tolerance = 1e-8}).sweeps == 0);
  CHECK((copy.velocities() - 2 * (n.lazyProduct(impulses) + r)).norm() < 1e-9);

  CHECK(problem.assign(n, VectorXd::Constant(6, std::nan(""))).code == Code::bad_value);
  CHECK(problem.assign(n, r.head(3)).code == Code::bad_size);
  CHECK(solve(problem).status.code == Code::bad_size);
  REQUIRE(problem.assign(n, r));
  CHECK(problem.impulses() == impulses);

  REQUIRE(problem.assign(n.topLeftCorner(3, 3), r.head(3)));
  CHECK(problem.status().code == Code::bad_size);
  give_cones(problem, 0);
  REQUIRE(solve(problem, tight).converged());
  CHECK(problem.impulses()[0] == doctest::Approx(-r[0] / n(0, 0)));
}

TEST_CASE("scaled rows on a round cone are an elliptic cone, with spin and roll") {
  using Pad = Scaled<FramedContact<Coulomb<double, 6>>>;
  const Vector<double, 6> scale(1, 0.2, 0.8, 0.05, 0, 0.01);
  const Vector<double, 6> slip(0, 3, -1, 20, 5, 40);  // n, t1, t2, two rolls and the spin.
  std::vector<Rigid> bodies{{RigidMass<>::principal(1, {1, 1, 1}), {{3, -1, -0.1}, {20, 5, 40}}}};
  Problem<Rigid, Pad, Exact> problem;
  const Pad pad{{.b = 0, .normal = {0, 0, 1}, .tangent = {1, 0, 0}, .cone = {1}}, scale};
  problem.add(pad);
  REQUIRE(solve(problem, bodies, tight, FixedPoint{}).converged());

  // The most dissipation is at γ_k = −γ_n μ_k² u_k / ‖μ u‖.
  Vector<double, 6> impulse = problem.constraints()[0].impulse;
  CHECK(std::exchange(impulse[0], 0) == doctest::Approx(0.1));
  const Vector<double, 6> weighted = scale.cwiseProduct(slip + impulse);
  CHECK((impulse + 0.1 * scale.cwiseProduct(weighted) / weighted.norm()).norm() < 1e-9);
  CHECK(problem.add(Pad{pad, -scale}).code == Code::bad_cone);
}

#ifndef TEST_CANNOT_COUNT_ALLOCATIONS

TEST_CASE("the dense model fits its fixed storage, however the contacts join the bodies") {
  using Scheme = decltype(FixedPoint{dense_delassus, momentum});
  const auto problem = std::make_unique<
      Problem<Rigid, Touch, Fixed<Capacity{.bodies = 9, .contacts = 8}, Scheme>>>();
  for (const int bodies : {1, 3, 9}) {
    test::RigidScene scene = test::random_scene(bodies, bodies, 8);
    CHECK(test::allocations_in([&] {
            problem->clear();
            for (const Touch& contact : scene.contacts) problem->add(contact);
            CHECK(solve(*problem, scene.bodies, tight, FixedPoint{dense_delassus, momentum})
                      .converged());
          }) == 0);
  }
}

TEST_CASE("a reserved assembled problem allocates nothing for a new N, or for Newton's method") {
  test::Dice dice(2);
  Assembled problem(MatrixXd::Identity(24, 24), VectorXd::Zero(24));
  REQUIRE(reserve(problem, 24));
  VectorXd impulses(24);
  for (int round = 0; round < 5; ++round) {
    const MatrixXd root = dice.matrix(24, 10);
    const MatrixXd n = root.lazyProduct(root.transpose()) + 1e-3 * MatrixXd::Identity(24, 24);
    const VectorXd r = dice.matrix(24, 1);
    CHECK(test::allocations_in([&] {
            problem.clear();
            problem.assign(n, r);
            give_cones(problem, 0.3);
            CHECK(solve(problem, tight).converged());
            CHECK(problem.copy_impulses(impulses));
          }) == 0);
    CHECK(impulses == problem.impulses());
  }
}

#endif
