// solve: checks the input, runs a scheme, and hands back impulses and velocities.
//
// A scheme is a struct with `iterate(run) const`, and `valid()` if it has parameters. It improves
// the impulses until the run says stop; run.hpp lists what it may call. A formulation with its own
// notion of success has `solve(problem, bodies, settings) const` instead.
//
// An observer is called with a Progress after each sweep, and stops the solve by returning false.
// It makes every sweep measure the residual, which costs about half a sweep more.
#pragma once

#include <tuple>
#include <type_traits>

#include "stiction/problem/problem.hpp"
#include "stiction/solvers/auto.hpp"
#include "stiction/solvers/detail/sweep/nested_run.hpp"
#include "stiction/solvers/fixed_point.hpp"
#include "stiction/solvers/detail/sweep/plan.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"
#include "stiction/solvers/settings.hpp"

namespace stiction {

namespace detail {

struct NoObserver {};

template <class T, class Observer>
ObserverRef<T> refer_to(Observer& observer) {
  if constexpr (std::is_same_v<Observer, NoObserver>) {
    return {};
  } else {
    return {&observer, [](void* pointer, const Progress<T>& progress) -> bool {
              Observer& target = *static_cast<Observer*>(pointer);
              if constexpr (std::is_void_v<decltype(target(progress))>) {
                target(progress);
                return true;
              } else {
                return target(progress);
              }
            }};
  }
}

template <class BodyTypes, class Arrays>
auto as_tuple(Arrays& bodies) {
  if constexpr (BodyTypes::size == 1) {
    return std::tie(bodies);
  } else {
    static_assert(std::tuple_size_v<Arrays> == BodyTypes::size,
                  "stiction: pass std::tie of one array for each body type");
    return std::apply([](auto&... arrays) { return std::tie(arrays...); }, bodies);
  }
}

template <class T>
Status check_settings(const Settings<T>& settings, const auto& scheme) {
  if (!finite_positive(settings.step)) return {Code::bad_step};
  bool good = finite_non_negative(settings.tolerance) && settings.max_sweeps >= 0 &&
              at_most(T(0), settings.time_limit);
  if (!STICTION_SYSTEM_CLOCK && settings.clock == nullptr && finite(settings.time_limit)) {
    good = false;
  }
  if constexpr (requires { scheme.valid(); }) good = good && scheme.valid();
  return {good ? Code::ok : Code::bad_setting};
}

template <class Scheme>
inline constexpr bool is_fixed_point = false;
template <class... Policies>
inline constexpr bool is_fixed_point<FixedPoint<Policies...>> = true;

/// Takes a run over a loaded system to its end, and stores the answer.
template <class TheRun, class Scheme>
Result<typename TheRun::Number> carry_out(TheRun& run, auto& problem, const auto& bodies,
                                          const Scheme& scheme) {
  auto& system = run.system();
  bool done = false;
  if (system.residual_at_zero() <= run.settings().tolerance) {
    set_zero(system.state().impulses());
    done = run.confirm();
  } else if (system.warm()) {
    done = run.confirm(true);
  }
  if constexpr (requires { scheme.iterate(run); }) {
    if (!done && run.within_limits()) scheme.iterate(run);
  } else {
    static_assert(never<Scheme>, "stiction: a scheme needs iterate(run) const");
  }

  Code code = run.outcome();
  if (Status{code}.refused()) return {{code}};
  if (code != Code::ok && code != Code::diverged && run.confirm()) code = Code::ok;
  if (code == Code::diverged || !finite(run.residual())) {
    code = Code::diverged;
    system.restart(problem);
    run.confirm(true);
    if (!finite(run.residual())) return {{Code::out_of_range}};
  }
  system.store(problem, bodies);
  return {{code}, run.sweeps(), run.residual()};
}

inline namespace STICTION_ISA {

template <class S, class P, class Arrays, class Scheme, class T = typename P::Number>
Result<T> solve_in(P& problem, const Arrays& bodies, const Settings<T>& settings,
                   const Scheme& scheme, ObserverRef<T> observer) {
  if (const Status status = check_settings(settings, scheme); !status) return {status};
  if (!problem.status()) return {problem.status()};

  const auto plan = plan_of(scheme);
  SystemFor<P, decltype(plan_of(scheme)), S> system(Inside::workspace(problem), plan.executor);
  using Plain = Run<decltype(system), !FixedStorage<typename P::Storage>>;
  auto run = [&](const Tally<T>& tally) {
    if constexpr (is_fixed_point<Scheme>) {
      return Plain(system, tally);
    } else {  // It may call a FixedPoint that has another plan.
      return OuterRun<Plain, decltype(plan_of(scheme)), P, Arrays>(system, tally, plan, problem,
                                                                   bodies);
    }
  }(Tally<T>(settings, observer));
  const Status loaded = system.load(problem, bodies, settings.step, plan.coloured, plan.rule);
  if (!loaded) return {loaded};
  return carry_out(run, problem, bodies, scheme);
}

}  // namespace STICTION_ISA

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
Result<typename P::Number> solve(P& problem, Arrays&& bodies,  // NOLINT(*-missing-std-forward)
                                 const Settings<typename P::Number>& settings,
                                 const Scheme& scheme = Scheme(), Observer observer = {}) {
  using T = typename P::Number;
  if constexpr (requires { scheme.solve(problem, bodies, settings); }) {
    static_assert(std::is_same_v<Observer, detail::NoObserver>,
                  "stiction: this formulation takes no observer");
    return scheme.solve(problem, bodies, settings);
  } else if constexpr (!detail::Inside::solvable<P>(typename P::ConstraintTypes{})) {
    return {};
  } else {
    return detail::solve_in<detail::LanesFor<T, decltype(detail::plan_of(scheme))>>(
        problem, detail::as_tuple<typename P::BodyTypes>(bodies), settings, scheme,
        detail::refer_to<T>(observer));
  }
}

/// The same for an AssembledProblem, which keeps its own impulses and velocities.
template <detail::Assembled P, class Scheme = Auto, class Observer = detail::NoObserver>
Result<typename P::Number> solve(P& problem, Settings<typename P::Number> settings = {},
                                 const Scheme& scheme = Scheme(), Observer observer = {}) {
  using T = typename P::Number;
  if (!problem.status()) return {problem.status()};
  auto& bodies = detail::Inside::bodies(problem);
  auto last = detail::Inside::free_velocity(problem);
  bodies[0].velocity.swap(last);
  settings.step = 1;
  auto& rows = detail::Inside::matrix_free(problem);
  Result<T> result;
  if constexpr (requires { scheme.solve(rows, bodies, settings); }) {
    result = stiction::solve(rows, bodies, settings, scheme, observer);
    if (!result.converged()) bodies[0].velocity.swap(last);
  } else {
    result = detail::solve_in<T>(rows, std::tie(bodies), settings, scheme,
                                 detail::refer_to<T>(observer));
    if (result.status.refused()) bodies[0].velocity.swap(last);
  }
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
