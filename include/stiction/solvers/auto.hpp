// The default scheme. It sweeps with momentum and watches the rate. When the sweeps still to come
// would cost more than Newton's method, it changes to that; if that stops gaining, ADMM has a turn.
//
// Costs are counted from the problem's sizes, in sweeps. The clock only ever rules Newton out,
// under a time limit that it could not meet. Under fixed storage only a small, dense problem is
// factorised.
#pragma once

#include <cmath>

#include "stiction/solvers/admm.hpp"
#include "stiction/solvers/fixed_point.hpp"
#include "stiction/solvers/newton.hpp"

namespace stiction {

namespace detail {

/// Predicts the sweeps to a tolerance from the fall of the error since an earlier look.
template <class T>
class Forecast {
 public:
  /// Looks are a factor 1.5 apart. Between them there is no forecast, and it returns −1.
  T sweeps_left(int sweeps, T error, T tolerance) {
    least_ = minimum(least_, error);
    if (sweeps < next_) return -1;
    const T fall = std::log(then_ / least_) / static_cast<T>(sweeps - at_);
    const bool first = at_ == 0;
    then_ = least_;
    at_ = sweeps;
    next_ = sweeps + sweeps / 2;
    if (first) return -1;
    if (!(fall > 0)) return huge<T>;
    return maximum(std::log(least_ / maximum(tolerance, tiny<T>)) / fall, T(0));
  }

 private:
  T least_ = huge<T>, then_ = huge<T>;
  int at_ = 0;
  long long next_ = 10;
};

/// What one Newton iteration costs, in sweeps. The weights are rough nanoseconds.
template <class T, int D, int V>
T newton_iteration_in_sweeps(ProximalRun<T, D, V>& work) {
  T products = 0;
  for (const auto& block : work.rows.blocks) {
    products += static_cast<T>((block.finish - block.jacobian) * block.rows) / 3;
  }
  const auto blocks = static_cast<T>(work.rows.size());
  const T sweep = (25 * blocks + products) / (V > 0 ? 4 : 1);  // Rigid bodies go in lanes.
  return (work.linear.cost() / 6 + 400 * blocks + 3 * products) / sweep;
}

/// Newton and ADMM in turns, while a turn of both halves the residual.
template <class T, int D, int V>
void finish_by_factorising(ProximalRun<T, D, V>& work) {
  for (T before = huge<T>; work.monitor().running(); before = work.best_residual()) {
    ProximalNewton(work).run(T(0.01));
    work.finish();
    if (work.monitor().running()) ProximalAdmm(work).run(2000);
    work.finish();
    if (!(work.best_residual() < before / 2)) break;
  }
}

template <class Exec>
struct AutoOn {
  [[no_unique_address]] Exec threads{};

  static constexpr Scratch scratch = momentum_scratch + Scratch{.factorises_small = true};

  auto plan() const { return Plan<0, Split, Exec>{.executor = threads}; }
  void iterate(auto& run) const { sweep_then_factorise(whole_run(run)); }

  template <class Run>
  static void sweep_then_factorise(Run& run) {
    using T = typename Run::Number;
    constexpr T newton_iterations = 20;   // Typical of a whole solve.
    constexpr T least_newton_cost = 150;  // In sweeps. Below it, the analysis is not worth a try.

    const Settings<T>& settings = run.settings();
    ProximalRunFor<Run> work;
    bool loaded = false;
    T cost = least_newton_cost;
    Forecast<T> forecast;
    FixedPoint{momentum}.iterate(run, [&](T change) {
      const auto done = static_cast<T>(run.sweeps());
      const T left = forecast.sweeps_left(run.sweeps(), run.delassus().reference().relative(change),
                                          settings.tolerance);
      if (left < 0) return true;
      // Assume at least as many sweeps again as have been done, but no more than four times what
      // the sweep limit leaves.
      const T worth =
          minimum(maximum(left, done), 4 * (static_cast<T>(settings.max_sweeps) - done));
      const auto too_dear = [&] {
        return worth <= cost || cost * run.seconds_spent() / done > run.seconds_left() / 2;
      };
      if (too_dear() || run.sweeps() + 40 > settings.max_sweeps) return true;
      if (!loaded) {
        if constexpr (!Run::may_allocate) {
          const std::size_t blocks = run.delassus().packed().constraint_count();
          if (blocks * Run::Operator::most_rows > most_dense_rows) return true;
        }
        loaded = true;
        cost = work.load(run) ? newton_iterations * newton_iteration_in_sweeps(work) : huge<T>;
      }

      // Early rates mislead, so a tenth of the price is spent on sweeps first.
      return too_dear() || done < cost / 10;
    });
    if (run.running()) finish_by_factorising(work);
  }
};

}  // namespace detail

struct Auto {
  static constexpr detail::Scratch scratch = detail::AutoOn<Serial>::scratch;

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
