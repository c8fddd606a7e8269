// One solve in progress: a Delassus operator under a convergence monitor. The residual costs most
// of a sweep, so the run decides when to measure it.
#pragma once

#include "stiction/problem/detail/packed/delassus.hpp"
#include "stiction/solvers/detail/sweep/monitor.hpp"
#include "stiction/solvers/detail/sweep/projected_update.hpp"

namespace stiction::detail {

template <DelassusOperator N, bool MayAllocate = true>
class Run : public Monitor<typename N::Number> {
  using T = typename N::Number;

 public:
  using Number = T;
  using Operator = N;
  /// Whether a scheme may use the heap, beyond the workspace.
  static constexpr bool may_allocate = MayAllocate;

  Run(N& delassus, const Monitor<T>& monitor) : Monitor<T>(monitor), delassus_(&delassus) {}

  N& delassus() const { return *delassus_; }

  template <class Update>
  void relax(const Update& update) {
    delassus_->sweep(
        ProjectedUpdate<typename N::Law, T, UsersStep<Update>>{delassus_->state(), {&update}});
  }

  /// Measures the sweep that next(change) is about to count, unless that has been done.
  const Measure<T>& look() {
    if (!looked_) look_ = measure();
    looked_ = true;
    return look_;
  }

  /// Counts a sweep, measures the residual, and says whether to go on.
  bool next() {
    const Measure<T> now = measure();
    if (!finite(now.residual)) return this->end(Code::diverged);
    const bool more = this->count(now.residual, now);
    return !(this->converged(now.residual) && confirm()) && more;
  }

  /// Counts a sweep whose changes had the squared size `change`, and says whether to go on. It
  /// measures only when the change predicts success, and at powers of two to keep that prediction
  /// true.
  bool next(T change) {
    const bool more = judge(delassus_->reference().relative(change));
    looked_ = false;
    return more;
  }

  /// Measures the state as it would be returned, and ends the run if that meets the tolerance.
  /// `fresh` says that δ has just been computed from γ.
  bool confirm(bool fresh = false) {
    if (!fresh) delassus_->recompute_velocities(delassus_->state(), true);
    residual_ = measure().residual;
    if (!this->converged(residual_)) return false;
    this->end(Code::ok);
    return true;
  }

  /// As of the last confirm().
  const T& residual() const { return residual_; }

 protected:
  /// Goes on from where another run of the same problem has left off.
  void take_over(const Monitor<T>& other, const T& residual) {
    Monitor<T>::operator=(other);
    residual_ = residual;
  }

 private:
  /// A change that has grown by this factor is taken for divergence.
  static constexpr T divergence = T(1e6);

  Measure<T> measure() const { return delassus_->measure(delassus_->state()); }

  /// `estimate` is the sweep's change on the scale of the residual.
  bool judge(T estimate) {
    if (first_estimate_ == 0) first_estimate_ = maximum(estimate, T(1));
    if (!at_most(estimate, divergence * first_estimate_)) return this->end(Code::diverged);

    const bool more = this->count(estimate, this->observed() ? look() : Measure<T>{});
    const int sweeps = this->sweeps();
    const bool due = sweeps >= 64 && (sweeps & (sweeps - 1)) == 0;
    const bool likely = this->converged(estimate * ratio_) && sweeps >= not_before_;
    if (!more || !(due || likely)) return more;

    T residual = look().residual;
    if (this->converged(residual) || estimate == 0) {
      if (confirm()) return false;
      residual = residual_;
    }
    // The sweeps change nothing and the residual has stopped falling: this is the rounding floor.
    if (estimate == 0 && residual >= at_standstill_) return this->end(Code::stalled);
    if (estimate == 0) at_standstill_ = residual;
    if (estimate > 0) ratio_ = residual / estimate;
    not_before_ = sweeps + 1 + sweeps / 64;
    return true;
  }

  N* delassus_;
  Measure<T> look_{};
  bool looked_ = false;
  T residual_ = infinity<T>;
  T ratio_ = T(0.5);  ///< The residual over its estimate.
  T first_estimate_ = 0;
  T at_standstill_ = huge<T>;
  int not_before_ = 0;
};

}  // namespace stiction::detail
