// The bare solve: the paper's iteration in list order, and nothing else. With fixed storage all of
// it is device code.
#pragma once

#include <cstring>

#include "stiction/problem/detail/packed/delassus.hpp"
#include "stiction/problem/detail/packed/own_errors.hpp"
#include "stiction/solvers/scheme.hpp"

namespace stiction::detail {

template <class Scheme>
concept BareScheme = requires { requires Scheme::is_bare; };

template <class T, class Rule>
using BareLayout = Layout<Form::list, T, Rule, OwnErrors<T>>;

inline namespace STICTION_ISA {

/// Sets a problem up, and returns use(its operator).
template <class P, class Scheme, class T = typename P::Number>
STICTION_DEVICE Result<T> with_bare_operator(P& problem, const auto& bodies,
                                             const Settings<T>& settings, const Scheme& scheme,
                                             const auto& use) {
  check_room<P, Scheme>();
  if (const Status status = check_settings(settings, scheme); !status) return {status};
  if (finite(settings.time_limit)) return {{Code::bad_setting}};  // It has no clock.
  if (!problem.status()) return {problem.status()};
  const auto rule = scheme.plan().rule;
  Arena arena(Inside::workspace(problem));
  Delassus<typename P::BodyTypes, typename P::ConstraintTypes, typename P::Law,
           BareLayout<T, std::remove_const_t<decltype(rule)>>>
      delassus({arena, {}}, rule);
  const Status loaded = delassus.load(problem, bodies, settings.step);
  if (!loaded) return {loaded};
  return use(delassus);
}

/// Stores nothing. It measures the errors only once the sweep's change promises success.
template <class N, class T = typename N::Number>
STICTION_DEVICE Result<T> sweep_bare(N& delassus, const Settings<T>& settings, const auto& scheme) {
  auto sweep = scheme.sweep_of(delassus);
  if (delassus.out_of_memory()) return {{Code::out_of_storage}};
  const OwnErrors<T>& errors = delassus.islands();
  const T most_work = work_limit_of(settings);
  // A sweep's change is summed over the constraints, and is about twice their errors.
  T promising =
      4 * settings.tolerance * settings.tolerance * static_cast<T>(delassus.constraint_count());
  T change = huge<T>;
  if (delassus.starts_cold()) {
    set_zero(delassus.state().changes());
  } else {
    delassus.recompute_velocities(delassus.state(), false);
  }
  for (Result<T> result;; ++result.sweeps, change = sweep()) {
    result.work = static_cast<T>(result.sweeps);
    const Code limit = result.sweeps >= settings.max_sweeps ? Code::sweep_limit
                       : result.work >= most_work           ? Code::work_limit
                       : change == 0                        ? Code::stalled
                                                            : Code::ok;
    if (limit == Code::ok && finite(change) && change > promising) continue;

    if (limit == Code::ok || result.sweeps > few_sweeps)
      delassus.recompute_velocities(delassus.state(), true);
    delassus.measure(delassus.state(), true);
    if (!errors.sound()) return {{Code::diverged}, result.sweeps};
    result.residual = square_root(errors.share);
    result.velocity_error = square_root(errors.error);
    const T shortfall =
        maximum(result.residual / maximum(settings.tolerance, tiny<T>),
                finite(settings.velocity_tolerance)
                    ? result.velocity_error / maximum(settings.velocity_tolerance, tiny<T>)
                    : 0);
    if (shortfall <= 1 || limit != Code::ok) {
      result.status = {shortfall <= 1 ? Code::ok : limit};
      result.worst = delassus.constraint_at(errors.worst);
      return result;
    }
    promising = change / (shortfall * shortfall);
  }
}

}  // namespace STICTION_ISA

}  // namespace stiction::detail
