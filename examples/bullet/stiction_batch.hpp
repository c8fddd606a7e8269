// Bullet hands its solver several islands at once. Solved together they fill the SIMD lanes, but
// share one status and one relative tolerance. So they are solved one by one where the joint solve
// fails, or where one island would drown out another's residual.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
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

/// The dynamic body of a constraint, or one of the two.
inline int body_of(const auto& constraint) { return std::max(constraint.a, constraint.b); }

struct Batch {
  std::vector<Body> bodies;
  std::vector<PlainContact> plain;
  std::vector<GeneralContact> general;
  std::vector<JointRow> rows;

  /// r² / N of a constraint's first row: roughly its share of the residual's reference norm.
  struct Load {
    int body;
    double energy;
  };
  std::vector<Load> loads;

  void clear() {
    bodies.clear();
    loads.clear();
    for_each_list([&](auto list) { (this->*list).clear(); });
  }
  bool unconstrained() const { return plain.empty() && general.empty() && rows.empty(); }

  static void for_each_list(const auto& f) {
    f(&Batch::plain);
    f(&Batch::general);
    f(&Batch::rows);
  }
};

class BatchSolver {
 public:
  /// Writes v and γ to the batch. Returns the result of the worst solve.
  stiction::Result<> solve(Batch& batch, const stiction::Settings<>& settings) {
    find_islands(batch);
    if (energies_.size() <= 1) return solve_together(batch, settings);

    // The lightest island still gets a thousand times the tolerance.
    constexpr double widest_ratio = 1e6;
    const auto [least, most] = std::minmax_element(energies_.begin(), energies_.end());
    if (*most <= widest_ratio * *least) {
      free_ = batch.bodies;
      const stiction::Result result = solve_together(batch, settings);
      if (result.converged() || out_of_budget(result, settings)) return result;
      batch.bodies = free_;
      Batch::for_each_list([&](auto list) {
        for (auto& constraint : batch.*list) constraint.impulse.setZero();
      });
    }
    return solve_apart(batch, settings);
  }

 private:
  /// A user who sets a limit does not want it spent twice.
  static bool out_of_budget(const stiction::Result<>& result,
                            const stiction::Settings<>& settings) {
    return result.status.code == stiction::Code::time_limit ||
           (result.status.code == stiction::Code::sweep_limit &&
            settings.max_sweeps < stiction::Settings<>().max_sweeps);
  }

  /// Union-find. Numbers the islands that have a constraint, and adds up their loads.
  void find_islands(const Batch& batch) {
    parents_.resize(batch.bodies.size());
    std::iota(parents_.begin(), parents_.end(), 0);
    Batch::for_each_list([&](auto list) {
      for (const auto& c : batch.*list) {
        if (c.a == stiction::world || c.b == stiction::world) continue;
        const int a = root(c.a), b = root(c.b);
        parents_[a] = b;
      }
    });
    islands_.assign(batch.bodies.size(), -1);
    energies_.clear();
    for (const Batch::Load& load : batch.loads) {
      int& island = islands_[root(load.body)];
      if (island < 0) {
        island = static_cast<int>(energies_.size());
        energies_.push_back(0);
      }
      energies_[island] += load.energy;
    }
  }
  int root(int body) {
    while (parents_[body] != body) {
      parents_[body] = parents_[parents_[body]];
      body = parents_[body];
    }
    return body;
  }
  int island_of(int body) { return islands_[root(body)]; }

  stiction::Result<> solve_apart(Batch& batch, const stiction::Settings<>& settings) {
    if (parts_.size() < energies_.size()) parts_.resize(energies_.size());
    const int body_count = static_cast<int>(batch.bodies.size());
    places_.resize(body_count);
    for (int i = 0; i < body_count; ++i) {
      if (island_of(i) < 0) continue;
      std::vector<Body>& bodies = parts_[island_of(i)].bodies;
      places_[i] = static_cast<int>(bodies.size());
      bodies.push_back(batch.bodies[i]);
    }
    Batch::for_each_list([&](auto list) {
      for (const auto& constraint : batch.*list) {
        auto& copy = (parts_[island_of(body_of(constraint))].*list).emplace_back(constraint);
        for (int* end : {&copy.a, &copy.b}) *end = *end == stiction::world ? *end : places_[*end];
      }
    });

    stiction::Result<> worst{.status = {}, .residual = 0};
    for (Batch& part : std::span(parts_).first(energies_.size())) {
      const stiction::Result result = solve_together(part, settings);
      if (!result.converged() || (worst.converged() && result.residual > worst.residual)) {
        worst = result;
      }
    }

    Batch::for_each_list([&](auto list) {
      for (auto c = (batch.*list).rbegin(); c != (batch.*list).rend(); ++c) {
        auto& solved = parts_[island_of(body_of(*c))].*list;
        c->impulse = solved.back().impulse;
        solved.pop_back();
      }
    });
    for (int i = 0; i < body_count; ++i) {
      if (island_of(i) >= 0) batch.bodies[i] = parts_[island_of(i)].bodies[places_[i]];
    }
    for (Batch& part : parts_) part.clear();
    return worst;
  }

  stiction::Result<> solve_together(Batch& batch, const stiction::Settings<>& settings) {
    if (batch.general.empty()) return solve_as(plain_, batch, settings, batch.plain, batch.rows);
    return solve_as(general_, batch, settings, batch.plain, batch.rows, batch.general);
  }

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
  std::vector<int> parents_, islands_, places_;
  std::vector<double> energies_;  ///< By island.
  std::vector<Body> free_;
  std::vector<Batch> parts_;
};

}  // namespace stiction_bullet
