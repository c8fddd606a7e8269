// Instantiates every scheme for a problem type. This is what takes the compiler long, so each
// problem type has a source file of its own.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "solve/solver.hpp"
#include "stiction/io/fclib_problem.hpp"
#include "stiction/solvers/apgd.hpp"

namespace example {

/// A scheme that hands the run to another, chosen at run time. All of these take the same layout.
struct Chosen {
  Method method;

  void iterate(auto& run) const {
    switch (method) {
      case Method::automatic: return stiction::Auto{}.iterate(run);
      case Method::accelerated: return stiction::FixedPoint{stiction::momentum}.iterate(run);
      case Method::sweeps: return stiction::FixedPoint{}.iterate(run);
      case Method::apgd: return stiction::Apgd{}.iterate(run);
      case Method::admm: return stiction::Admm{}.iterate(run);
      case Method::newton: return stiction::Newton{}.iterate(run);
    }
  }
};

/// Calls make(Exact{}) or make(Relaxed{}).
auto under(Law law, const auto& make) {
  return law == Law::exact ? make(stiction::Exact{}) : make(stiction::Relaxed{});
}

template <class... Cones>
Solver assembled(const File& file, Law law, Method method) {
  return under(law, [&]<class L>(L /*law*/) -> Solver {
    const auto problem = std::make_shared<stiction::AssembledProblem<Cones..., L>>(
        stiction::fclib::to_assembled<Cones..., L>(file));
    return {"assembled", [=](const stiction::Settings<>& settings) {
              return Attempt{solve(*problem, settings, Chosen{method}), problem->impulses()};
            }};
  });
}

/// Without a `solve` if the file is not made of bodies with Dof velocities.
template <int Dof, class... Cones>
Solver matrix_free(const File& file, Law law, Method method) {
  return under(law, [&]<class L>(L /*law*/) -> Solver {
    using Problem = stiction::fclib::BodyProblem<Dof, Cones..., L>;
    std::optional<Problem> fitted = Problem::of(file);
    if (!fitted) return {};
    const auto problem = std::make_shared<Problem>(std::move(*fitted));
    return {"matrix-free", [=](const stiction::Settings<>& settings) {
              return Attempt{problem->solve(settings, Chosen{method}), problem->impulses()};
            }};
  });
}

}  // namespace example
