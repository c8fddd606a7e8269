// A solve from start to end: pack the problem, run the scheme on it, and store the answer.
#pragma once

#include <tuple>
#include <type_traits>

#include "stiction/solvers/detail/sweep/float_start.hpp"
#include "stiction/solvers/detail/sweep/nested_run.hpp"
#include "stiction/solvers/detail/sweep/plan.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"
#include "stiction/solvers/scheme.hpp"

namespace stiction::detail {

/// Takes a run to its end, and stores the answer.
template <class TheRun, class Scheme>
Result<typename TheRun::Number> run_scheme(TheRun& run, auto& problem, const auto& bodies,
                                           const Scheme& scheme) {
  auto& delassus = run.delassus();
  if constexpr (requires { requires TheRun::Operator::dense; })
    run.set_size(delassus.state().impulses().size());
  run.start(Inside::rest(problem));
  RunView view(run);
  if constexpr (IterativeScheme<Scheme, decltype(view)>) {
    if (run.running() && run.within_limits()) scheme.iterate(view);
  } else if constexpr (scratch_of<Scheme>().substeps) {
    static_assert(never<Scheme>, "stiction: Substeps is for Stepper::step, or for solve_substeps");
  } else {
    static_assert(never<Scheme>, "stiction: a scheme needs iterate(run) const");
  }

  Status status{run.outcome()};
  if (status.refused()) return {status};
  if (status.code != Code::diverged && !run.concluded()) {
    run.confirm();
    status = {run.outcome()};
  }
  if (status.code == Code::diverged || !finite(run.residual())) {
    status = {Code::diverged};
    delassus.packed().replace_impulses(problem);
    run.confirm();
    if (!finite(run.residual())) return {{Code::out_of_range}};
  }
  Inside::rest(problem) = run.rest;
  delassus.packed().store_impulses(delassus.backend(), problem, delassus.state());
  if (run.figures().status.jammed()) {
    if (status.usable()) status = run.figures().status;
    delassus.packed().pack(delassus.backend(), problem, run.settings().step);  // Its steps again.
  }
  delassus.packed().store_velocities(bodies);
  Result<typename TheRun::Number> result = run.figures();
  result.status = status;
  result.sweeps = run.sweeps();
  return result;
}

inline namespace STICTION_ISA {

/// Solves a problem that was packed by the scheme's plan, from the γ that it holds. It can be
/// called again and again, if the backend has an arena of its own that is renewed in between.
template <class Packed, class P, class Arrays, class Scheme, class T = typename P::Number>
Result<T> solve_packed(Packed& packed, const auto& backend, P& problem, const Arrays& bodies,
                       const Monitor<T>& monitor, const Scheme& scheme) {
  OperatorFor<Packed, std::remove_cvref_t<decltype(backend)>> delassus(packed, backend);
  using Plain = Run<decltype(delassus), !FixedStorage<typename P::Storage>>;
  if constexpr (keeps_to_its_plan<Scheme>) {
    Plain run(delassus, monitor);
    return run_scheme(run, problem, bodies, scheme);
  } else {
    auto plan = plan_of(scheme);
    OuterRun<Plain, decltype(plan), P, Arrays> run(delassus, monitor, plan, problem, bodies);
    return run_scheme(run, problem, bodies, scheme);
  }
}

template <class Packed, class P, class Arrays, class Scheme, class T = typename P::Number>
Result<T> pack_and_solve(P& problem, const Arrays& bodies, const Monitor<T>& monitor,
                         const Scheme& scheme) {
  auto plan = plan_of(scheme);
  Arena arena(Inside::workspace(problem));
  const auto backend = [&] {
    if constexpr (Packed::dense) {
      return CpuBackend<T, Serial>(arena, {});
    } else {
      return CpuBackend<T, decltype(plan.executor)>(arena, plan.executor);
    }
  }();
  Packed packed;
  const Status loaded =
      packed.load(arena, backend, problem, bodies, monitor.settings().step,
                  {.coloured = plan.coloured, .in_islands = true, .with_hubs = true}, plan.rule);
  if (!loaded) return {loaded};
  if constexpr (std::is_same_v<T, double> && !Packed::dense &&
                requires { requires Scheme::starts_in_float; }) {
    Monitor<T> later = monitor;
    start_in_float(packed, problem, later,
                   [&]<class Copy>(Copy& copy, auto& own, const auto& settings, auto observer) {
                     using Lanes = LanesFor<float, decltype(plan)>;
                     return pack_and_solve<PackedFor<Copy, decltype(plan), Lanes>>(
                         copy, std::tie(own), Monitor<float>(settings, observer), scheme);
                   });
    return solve_packed(packed, backend, problem, bodies, later, scheme);
  } else {
    return solve_packed(packed, backend, problem, bodies, monitor, scheme);
  }
}

/// In lanes S. `bodies` is a tuple with an array for each body type. Without `BySize`, N is formed
/// only if the scheme says so.
template <class S, bool BySize = true, class P, class Arrays, class Scheme,
          class T = typename P::Number>
Result<T> solve_in(P& problem, const Arrays& bodies, const Settings<T>& settings,
                   const Scheme& scheme, ObserverRef<T> observer) {
  check_room<P, Scheme>();
  if (const Status status = check_settings(settings, scheme); !status) return {status};
  if (!problem.status()) return {problem.status()};

  const Monitor<T> monitor(settings, observer);  // The set-up counts against a time limit.
  using ThePlan = decltype(plan_of(scheme));
  if constexpr (BySize && DenseChoice<P>::template open<Scheme>) {
    if (DenseChoice<P>::suits(problem)) {
      return pack_and_solve<PackedFor<P, ThePlan, T, false, true>>(problem, bodies, monitor,
                                                                   scheme);
    }
  }
  return pack_and_solve<PackedFor<P, ThePlan, S>>(problem, bodies, monitor, scheme);
}

}  // namespace STICTION_ISA
}  // namespace stiction::detail
