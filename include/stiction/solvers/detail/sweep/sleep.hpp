// Leaves the islands that have converged out of the sweeps. To look costs most of a sweep, so it is
// done only when some bundle's change predicts success, and ever more rarely.
#pragma once

#include "stiction/problem/detail/schedule/bundles.hpp"

namespace stiction::detail {

template <class Run, bool Enabled>
class IslandSleep {
 public:
  explicit IslandSleep(Run& /*run*/) {}
  void after_sweep(auto /*change*/, const auto& /*acceleration*/) const {}
};

template <class Run>
class IslandSleep<Run, true> {
  using T = typename Run::Number;

 public:
  /// Starts from the last measure, so a warm start that was good needs no sweep at all.
  explicit IslandSleep(Run& run) : run_(&run) {
    const auto all = run.delassus().packed().bundles();
    if (all.size() > 1) bundles_ = all;
    rest(bundles_, run.settings().tolerance);
  }
  IslandSleep(const IslandSleep&) = delete;
  IslandSleep& operator=(const IslandSleep&) = delete;
  ~IslandSleep() {
    for (Bundle<T>& bundle : bundles_) bundle.asleep = false;
  }

  /// With no change at all, rounding has taken a sleeper over its tolerance, and the look wakes it.
  void after_sweep(T change, const auto& acceleration) {
    if (bundles_.empty() || (change > 0 && (run_->sweeps() < next_ || !promising()))) return;
    next_ = run_->sweeps() + 4LL + run_->sweeps() / 4;
    run_->look();
    if (rest(bundles_, run_->settings().tolerance)) acceleration.hold_sleepers();
  }

 private:
  /// The residual is about half of the change.
  bool promising() const {
    for (const Bundle<T>& bundle : bundles_) {
      if (!bundle.asleep && bundle.meets(bundle.sum / 4, run_->settings().tolerance)) return true;
    }
    return false;
  }

  Run* run_;
  Span<Bundle<T>> bundles_;
  long long next_ = 0;
};

}  // namespace stiction::detail
