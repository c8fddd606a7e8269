// Leaves the islands that have converged out of the sweeps. To look costs most of a sweep, so it is
// done only when some bundle's change predicts success, and ever more rarely.
#pragma once

#include <span>

#include "stiction/problem/detail/schedule/bundles.hpp"

namespace stiction::detail {

struct NoSleep {
  explicit NoSleep(const auto& /*run*/) {}
};

template <class Run>
class Sleep {
  using T = typename Run::Number;

 public:
  /// Starts from the last measure, so a warm start that was good needs no sweep at all.
  explicit Sleep(const Run& run) : run_(&run) {
    if (run.system().bundles().size() > 1) bundles_ = run.system().bundles();
    rest(bundles_, run.settings().tolerance);
  }
  Sleep(const Sleep&) = delete;
  Sleep& operator=(const Sleep&) = delete;
  ~Sleep() {
    for (Bundle<T>& bundle : bundles_) bundle.asleep = false;
  }

  /// Whether any bundle has just fallen asleep. With no change at all, rounding has taken a
  /// sleeper over its tolerance, and the look wakes it.
  bool after_sweep(T change) {
    if (bundles_.empty() || (change > 0 && (run_->sweeps() < next_ || !promising()))) return false;
    next_ = run_->sweeps() + 4LL + run_->sweeps() / 4;
    run_->system().measure(run_->system().state());
    return rest(bundles_, run_->settings().tolerance);
  }

 private:
  /// The residual is about half of the change.
  bool promising() const {
    for (const Bundle<T>& bundle : bundles_) {
      if (!bundle.asleep && bundle.meets(bundle.sum / 4, run_->settings().tolerance)) return true;
    }
    return false;
  }

  const Run* run_;
  std::span<Bundle<T>> bundles_;
  long long next_ = 0;
};

}  // namespace stiction::detail
