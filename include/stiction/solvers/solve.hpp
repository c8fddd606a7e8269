// solve: checks the input, runs a scheme, and hands back impulses and velocities.
// scheme.hpp says what a scheme is.
//
// An observer is called with a Progress after each sweep, and stops the solve by returning false.
// It makes every sweep measure the residual, which costs about half a sweep more.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "stiction/problem/problem.hpp"
#include "stiction/solvers/auto.hpp"
#include "stiction/solvers/detail/bare.hpp"
#include "stiction/solvers/detail/sweep/run_scheme.hpp"
#include "stiction/solvers/fixed_point.hpp"
#include "stiction/solvers/scheme.hpp"
#include "stiction/solvers/settings.hpp"

namespace stiction {

namespace detail {

template <class BodyTypes, class Arrays>
STICTION_DEVICE auto arrays_of(Arrays& bodies) {
  if constexpr (BodyTypes::size == 1) {
    return OneArray<Arrays>{&bodies};
  } else {
    static_assert(std::tuple_size_v<Arrays> == BodyTypes::size,
                  "stiction: pass std::tie of one array for each body type");
    return std::apply([](auto&... arrays) { return std::tie(arrays...); }, bodies);
  }
}

template <class P>
concept MatrixFree = requires { typename P::BodyTypes; };
template <class P>
concept Assembled = requires(const P problem) { problem.impulses(); };

}  // namespace detail

inline namespace STICTION_ISA {

/// Reads the free velocities v* from `bodies`, and writes v to them and γ to the constraints. Input
/// that is refused changes neither. A solve that diverges returns its starting point.
template <detail::MatrixFree P, class Arrays, class Scheme = Auto,
          class Observer = detail::NoObserver>
  requires(!detail::BareScheme<Scheme>)
Result<typename P::Number> solve(P& problem, Arrays&& bodies,  // NOLINT(*-missing-std-forward)
                                 const Settings<typename P::Number>& settings,
                                 const Scheme& scheme = Scheme(), Observer observer = {}) {
  using T = typename P::Number;
  if constexpr (FormulationOf<Scheme, P, std::remove_reference_t<Arrays>>) {
    static_assert(std::is_same_v<Observer, detail::NoObserver>,
                  "stiction: this formulation takes no observer");
    return scheme.solve(problem, bodies, settings);
  } else if constexpr (!detail::Inside::solvable<P>(typename P::ConstraintTypes{})) {
    return {};
  } else {
    const auto arrays = detail::arrays_of<typename P::BodyTypes>(bodies);
    // The set-up counts against a time limit.
    return detail::solve_and_store(
        problem, arrays, detail::Monitor<T>(settings, detail::refer_to<T>(observer)), scheme);
  }
}

/// The same under FixedPoint{bare}.
template <detail::MatrixFree P, class Arrays, detail::BareScheme Scheme,
          class Observer = detail::NoObserver>
STICTION_DEVICE Result<typename P::Number> solve(P& problem,
                                                 Arrays&& bodies,  // NOLINT(*-missing-std-forward)
                                                 const Settings<typename P::Number>& settings,
                                                 const Scheme& scheme, Observer /*observer*/ = {}) {
  static_assert(std::is_same_v<Observer, detail::NoObserver>,
                "stiction: a bare solve takes no observer");
  if constexpr (!detail::Inside::solvable<P>(typename P::ConstraintTypes{})) {
    return {};
  } else {
    const auto arrays = detail::arrays_of<typename P::BodyTypes>(bodies);
    return detail::with_bare_operator(problem, arrays, settings, scheme, [&](auto& delassus) {
      return detail::stored(detail::sweep_bare(delassus, settings, scheme), delassus, problem,
                            arrays);
    });
  }
}

/// The same for an AssembledProblem, which keeps its own impulses and velocities.
template <detail::Assembled P, class Scheme = Auto, class Observer = detail::NoObserver>
Result<typename P::Number> solve(P& problem, Settings<typename P::Number> settings = {},
                                 const Scheme& scheme = Scheme(), Observer observer = {}) {
  using T = typename P::Number;
  if (!problem.status()) return {problem.status()};
  auto bodies = detail::Inside::bodies(problem);
  settings.step = 1;
  auto& rows = detail::Inside::matrix_free(problem);
  constexpr bool formulation =
      FormulationOf<Scheme, std::remove_cvref_t<decltype(rows)>, decltype(bodies)>;
  const Result<T> result = stiction::solve(rows, bodies, settings, scheme, std::move(observer));
  if (formulation ? result.converged() : !result.status.refused())
    detail::Inside::keep_velocities(problem);
  return result;
}

/// `solve` for one problem type, array type and scheme, as a class that one unit instantiates and
/// the others declare `extern template`. It stands wherever a scheme does.
template <detail::MatrixFree P, class Arrays, class Scheme = Auto>
struct SolverFor {
  Scheme scheme = Scheme();

  Result<typename P::Number> solve(P& problem, Arrays& bodies,
                                   const Settings<typename P::Number>& settings) const;
};

// Defined outside its class, since `extern template` does not hold back inline functions.
template <detail::MatrixFree P, class Arrays, class Scheme>
Result<typename P::Number> SolverFor<P, Arrays, Scheme>::solve(
    P& problem, Arrays& bodies, const Settings<typename P::Number>& settings) const {
  return stiction::solve(problem, bodies, settings, scheme);
}

}  // namespace STICTION_ISA
}  // namespace stiction
