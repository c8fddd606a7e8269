// The linear solver alone, in each space, held against the matrix D + C G written out.
#include "stiction/solvers/detail/linear/linear_solver.hpp"

#include <doctest/doctest.h>

#include <tuple>
#include <vector>

#include "stiction/cones/non_negative.hpp"
#include "stiction/problem/assembled.hpp"
#include "stiction/solvers/solve.hpp"
#include "support/rigid_scene.hpp"

using namespace stiction;
using detail::Space;
using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

using Rows = detail::BlockRows<double, 3>;
using Field = std::vector<Vec<double, 3>>;

template <class P>
Rows rows_of(detail::Arena& arena, P& problem, auto& bodies) {
  detail::RowsOperator<P> delassus({arena, {}});
  REQUIRE(delassus.load(problem, std::tie(bodies), 0.01));
  return {arena, delassus};
}

Rows rows_of(detail::Arena& arena, const test::RigidScene& scene) {
  Problem<test::Rigid, test::Touch> problem;
  for (const auto& contact : scene.contacts) problem.add(contact);
  return rows_of(arena, problem, scene.bodies);
}

VectorXd flat(const Field& x) {
  VectorXd result(3 * std::ssize(x));
  for (int k = 0; k < result.size(); ++k) result[k] = x[k / 3][k % 3];
  return result;
}

/// A third of the blocks drop out, and other ones in each round.
template <int V>
void check_solves(Rows& rows, Space space, test::Dice& dice) {
  detail::HeapArena memory;
  detail::Budget ample;
  detail::LinearSolver<double, 3, V> solver;
  REQUIRE((solver.analyse(rows, ample, memory.arena, space) && solver.allocate()));
  REQUIRE(solver.space() == space);

  const int n = rows.size();
  for (int round = 0; round < 3; ++round) {
    std::vector<detail::Coefficients<double, 3>> blocks(n, {detail::identity<double, 3>(), {}});
    for (int i = 0; i < n; ++i) {
      if (dice.below(3) == 0) continue;
      auto& [own, coupling] = blocks[i];
      for (int k = 0; k < 9; ++k) {
        if (std::max(k / 3, k % 3) >= rows.blocks[i].rows) continue;  // Padding.
        own[k / 3][k % 3] += 0.2 * dice();
        coupling[k / 3][k % 3] = (k % 4 == 0 ? 1 : 0) + 0.2 * dice();
      }
    }
    MatrixXd matrix(3 * n, 3 * n);
    for (int j = 0; j < 3 * n; ++j) {
      Field unit(n);
      Field column(n);
      unit[j / 3][j % 3] = 1;
      rows.multiply(unit, column, false);
      for (int i = 0; i < n; ++i) {
        column[i] =
            detail::times(blocks[i].own, unit[i]) + detail::times(blocks[i].coupling, column[i]);
      }
      matrix.col(j) = flat(column);
    }

    Field b(n);
    for (auto& block : b) block = {dice(), dice(), dice()};
    Field x = b;
    Field y = b;
    REQUIRE(solver.factorise(blocks));
    solver.solve(x);
    solver.solve_transposed(y);
    CHECK((matrix.lazyProduct(flat(x)) - flat(b)).norm() < 1e-10);
    CHECK((matrix.transpose().lazyProduct(flat(y)) - flat(b)).norm() < 1e-10);
  }
}

}  // namespace

TEST_CASE("every space solves the matrix and its transpose, as blocks drop out and come back") {
  for (const auto& [bodies, contacts] : {std::pair{1, 1}, {3, 6}, {30, 25}, {12, 40}}) {
    for (const Space space : {Space::dense, Space::constraints, Space::bodies}) {
      CAPTURE(contacts);
      CAPTURE(space);
      detail::HeapArena memory;
      test::Dice dice(contacts);
      Rows rows = rows_of(memory.arena, test::random_scene(contacts, bodies, contacts));
      check_solves<6>(rows, space, dice);
    }
  }
}

TEST_CASE("G need not be symmetric, even in its pattern, and blocks may differ in size") {
  test::Dice dice(2);
  MatrixXd n = MatrixXd::Identity(40, 40);
  for (int k = 0; k < 60; ++k) n(dice.below(40), dice.below(40)) += dice(0, 0.3);
  AssembledProblem<Coulomb<>, NonNegative<>> problem(n, VectorXd::Zero(40));
  for (int k = 0; k < 10; ++k) REQUIRE((problem.add(Coulomb<>{}) && problem.add(NonNegative<>{})));
  detail::HeapArena memory;
  auto bodies = detail::Inside::bodies(problem);
  Rows rows = rows_of(memory.arena, detail::Inside::matrix_free(problem), bodies);
  for (const Space space : {Space::dense, Space::constraints}) check_solves<0>(rows, space, dice);
}

TEST_CASE("a memory limit and a singular matrix are refused in every space") {
  detail::HeapArena memory;
  const Rows rows = rows_of(memory.arena, test::random_scene(1, 12, 40));
  for (const Space space : {Space::cheapest, Space::dense, Space::constraints, Space::bodies}) {
    CAPTURE(space);
    detail::Budget scant{.bytes = 2000};
    {
      detail::HeapArena little;
      little.workspace.charge_to(scant);
      CHECK_FALSE(detail::LinearSolver<double, 3, 6>().analyse(rows, scant, little.arena, space));
    }
    CHECK(scant.bytes == 2000);

    detail::Budget ample;
    detail::LinearSolver<double, 3, 6> solver;
    REQUIRE((solver.analyse(rows, ample, memory.arena, space) && solver.allocate()));
    std::vector<detail::Coefficients<double, 3>> blocks(40, {detail::identity<double, 3>(), {}});
    blocks[7] = {};
    blocks[7].coupling[0][0] = 1;  // Its other rows are zero.
    CHECK_FALSE(solver.factorise(blocks));
  }
}
