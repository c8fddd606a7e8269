// The default scheme. It sweeps with momentum and watches the rate. When the sweeps still to come
// would cost more than Newton's method, it changes to that; if that stops gaining, ADMM has a turn.
//
// Costs are counted from the problem's sizes, in sweeps. The clock only ever rules Newton out,
// under a time limit that it could not meet. Under fixed storage only a small, dense problem is
// factorised.
#pragma once

#include <cmath>
#include <optional>

#include "stiction/solvers/admm.hpp"
#include "stiction/solvers/fixed_point.hpp"
#include "stiction/solvers/newton.hpp"

namespace stiction {

namespace detail {

/// Predicts the sweeps to a tolerance from the fall of the error since an earlier look.
template <class T>
class Forecast {
 public:
  /// Looks are a factor 1.5 apart. Between them there is no forecast.
  std::optional<T> sweeps_left(int sweeps, T error, T tolerance) {
    least_ = minimum(least_, error);
    if (sweeps < next_) return {};
    const T fall = std::log(then_ / least_) / static_cast<T>(sweeps - at_);
    const bool first = at_ == 0;
    then_ = least_;
    at_ = sweeps;
    next_ = sweeps + sweeps / 2;
    if (first) return {};
    return fall > 0 ? std::log(least_ / maximum(tolerance, tiny<T>)) / fall : huge<T>;
  }

 private:
  T least_ = huge<T>, then_ = huge<T>;
  int at_ = 0;
  long long next_ = 10;
};

/// What one Newton iteration costs, in sweeps. The weights are rough nanoseconds.
template <class T, int D, int V>
T newton_iteration_in_sweeps(Factorising<T, D, V>& work) {
  T products = 0;
  for (const auto& block : work.assembly.blocks) {
    products += static_cast<T>((block.finish - block.jacobian) * block.rows) / 3;
  }
  const auto blocks = static_cast<T>(work.assembly.size());
  const T sweep = (25 * blocks + products) / (V > 0 ? 4 : 1);  // Rigid bodies go in lanes.
  return (work.cost() / 6 + 400 * blocks + 3 * products) / sweep;
}

/// Newton and ADMM in turns, while a turn of both halves the residual.
template <class T, int D, int V>
void finish_by_factorising(Factorising<T, D, V>& work) {
  for (T before = huge<T>; work.tally().running(); before = work.best_residual()) {
    ProximalNewton(work).run(T(0.01));
    work.finish();
    if (work.tally().running()) ProximalAdmm(work).run(2000);
    work.finish();
    if (!(work.best_residual() < before / 2)) break;
  }
}

template <class Exec>
struct AutoOn {
  [[no_unique_address]] Exec threads{};

  auto plan() const { return Plan<0, Split, Exec>{.executor = threads}; }

  template <class Run>
  void iterate(Run& run) const {
    using T = typename Run::Number;
    constexpr T newton_iterations = 20;  // Typical of a whole solve.
    constexpr T least_newton_cost = 150;

    const Settings<T>& settings = run.settings();
    using System = typename Run::System;
    std::optional<FactorisingFor<System, Run::may_allocate>> work;
    T cost = least_newton_cost;
    Forecast<T> forecast;
    FixedPoint{momentum}.iterate(run, [&](T change) {
      const auto done = static_cast<T>(run.sweeps());
      const auto left =
          forecast.sweeps_left(run.sweeps(), run.system().relative(change), settings.tolerance);
      if (!left) return true;
      // A low sweep limit asks for little work, and a forecast that keeps slipping is no bargain.
      const T worth =
          minimum(maximum(*left, done), 4 * (static_cast<T>(settings.max_sweeps) - done));
      const auto too_dear = [&] {
        return worth <= cost || cost * run.seconds_spent() / done > run.seconds_left() / 2;
      };
      if (too_dear() || run.sweeps() + 40 > settings.max_sweeps) return true;
      if (!work) {
        if constexpr (!Run::may_allocate) {
          const auto size = Assembly<T, System::most_rows>::size_of(run.system());
          if (size.blocks * System::most_rows > most_dense_rows) return true;
        }
        work.emplace(run);
        cost = work->analyse() ? newton_iterations * newton_iteration_in_sweeps(*work) : huge<T>;
      }

      // Early rates mislead, so a tenth of the price is spent on sweeps first.
      return too_dear() || done < cost / 10;
    });
    if (run.running()) finish_by_factorising(*work);
  }
};

}  // namespace detail

struct Auto {
  /// The same with its sweeps on threads: Auto::with(executor<OpenMp>).
  template <Executor Exec>
  static constexpr detail::AutoOn<Exec> with(detail::Named<detail::ExecutorRole, Exec> named) {
    return {named.policy};
  }

  template <class Run>
  void iterate(Run& run) const {
    detail::AutoOn<Serial>{}.iterate(run);
  }
};

}  // namespace stiction
