// Instantiates a scheme for the problem types. This is what takes the compiler long, so each scheme
// has a source file of its own.
#pragma once

#include "solve/problems.hpp"
#include "solve/solver.hpp"

namespace example {

/// Without a `solve` if the file does not fit the problem type.
template <class Problem>
Solver solver_of(const File& file, const auto& scheme) {
  constexpr bool by_bodies = requires { Problem::of(file); };
  const std::shared_ptr<Problem> problem = load<Problem>(file);
  if (!problem) return {};
  return {by_bodies ? "matrix-free" : "assembled", [=](const stiction::Settings<>& settings) {
            if constexpr (by_bodies) {
              return Attempt{problem->solve(settings, scheme), problem->impulses()};
            } else {
              return Attempt{stiction::solve(*problem, settings, scheme), problem->impulses()};
            }
          }};
}

template <template <class> class Problem>
Solver solver_under(Law law, const File& file, const auto& scheme) {
  return law == Law::exact ? solver_of<Problem<stiction::Exact>>(file, scheme)
                           : solver_of<Problem<stiction::Relaxed>>(file, scheme);
}

/// Takes any standard file. Two instantiations of the scheme.
Solver assembled(const File& file, Law law, const auto& scheme) {
  return solver_under<types::Assembled>(law, file, scheme);
}

/// The same, but matrix-free where the file is made of rigid bodies. Six instantiations.
Solver matrix_free(const File& file, Law law, const auto& scheme) {
  const Solver solver = file.dimension == 2 ? solver_under<types::Planar>(law, file, scheme)
                                            : solver_under<types::Spatial>(law, file, scheme);
  return solver.solve ? solver : assembled(file, law, scheme);
}

}  // namespace example
