// The bodies and constraints that Bullet hands over in one call, and their solve.
#pragma once

#include <cstddef>
#include <vector>

#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/interval.hpp"
#include "stiction/cones/rolling.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/solvers/solve.hpp"
#include "stiction_bodies.hpp"

namespace stiction_bullet {

using PlainContact = stiction::Contact<stiction::Coulomb<>>;
/// Soft, rolling, anisotropic or on a conveyor. Rows n, t1, t2, roll 1, roll 2, spin.
using GeneralContact = stiction::Compliant<stiction::DenseRows<stiction::Rolling<>, 6>>;
using JointRow = stiction::Compliant<stiction::DenseRows<stiction::Interval<>, 6>>;

/// Newton's blocks are as large as the problem's largest cone, so plain worlds have their own type.
using PlainProblem = stiction::Problem<Body, PlainContact, JointRow, stiction::Exact>;
using GeneralProblem =
    stiction::Problem<Body, PlainContact, JointRow, GeneralContact, stiction::Exact>;

/// What substeps need to know of a JointRow.
struct RowNote {
  const btTypedConstraint* joint;
  double ramp;  ///< By how much its bias grows over the step.
  bool rigid;   ///< It has no CFM, and no bound but the joint's breaking threshold.
};

struct Batch {
  std::vector<Body> bodies;
  std::vector<PlainContact> plain;
  std::vector<GeneralContact> general;
  std::vector<JointRow> rows;
  std::vector<RowNote> notes;  ///< Of each row.
  bool substepped = false;     ///< If so, plain contacts have their true gaps.
  double max_push_speed = 1;   ///< Under substeps.
  btScalar look_ahead = 0;     ///< How far into the step a joint's rows are taken, in seconds.

  void clear() {
    bodies.clear();
    plain.clear();
    general.clear();
    rows.clear();
    notes.clear();
  }
  bool unconstrained() const { return plain.empty() && general.empty() && rows.empty(); }
};

class BatchSolver {
 public:
  /// The kind of a status that names a JointRow.
  static constexpr int joint_rows = 1;

  /// Writes v and γ to the batch.
  stiction::Result<> solve(Batch& batch, const stiction::Settings<>& settings) {
    if (batch.general.empty()) return solve_as(plain_, batch, settings, batch.plain, batch.rows);
    return solve_as(general_, batch, settings, batch.plain, batch.rows, batch.general);
  }

 private:
  template <class Problem, class... Constraints>
  static stiction::Result<> solve_as(Problem& problem, Batch& batch,
                                     const stiction::Settings<>& settings,
                                     std::vector<Constraints>&... lists) {
    problem.clear();
    const auto add = [&](const auto& list) {
      for (const auto& constraint : list) problem.add(constraint);
    };
    (add(lists), ...);
    const stiction::Result result =
        stiction::SolverFor<Problem, std::vector<Body>>().solve(problem, batch.bodies, settings);
    const auto read = [&]<class X>(std::vector<X>& list) {
      if (result.status.refused()) {
        for (X& constraint : list) constraint.impulse.setZero();
        return;
      }
      const auto solved = problem.template constraints<X>();
      for (std::size_t i = 0; i < list.size(); ++i) {
        list[i].impulse = solved[i].impulse;
      }
    };
    (read(lists), ...);
    return result;
  }

  PlainProblem plain_;
  GeneralProblem general_;
};

}  // namespace stiction_bullet
