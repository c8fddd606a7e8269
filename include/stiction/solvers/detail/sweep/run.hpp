// One solve in progress: the count of sweeps, the limits, the observer and the stopping test, which
// are the same for every scheme.
#pragma once

#include <cstdint>
#include <type_traits>

#include "stiction/problem/detail/packed/delassus.hpp"
#include "stiction/solvers/settings.hpp"

#if STICTION_SYSTEM_CLOCK
#include <chrono>
#endif

namespace stiction::detail {

/// In nanoseconds, on the user's clock or else the system's.
template <class T>
std::uint64_t read_clock(const Settings<T>& settings) {
#if STICTION_SYSTEM_CLOCK
  if (settings.clock == nullptr) {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }
#endif
  return settings.clock == nullptr ? 0 : settings.clock();
}

/// Any observer behind one type, so that a scheme is compiled once for all of them.
template <class T>
struct ObserverRef {
  void* observer = nullptr;
  bool (*call)(void*, const Progress<T>&) = nullptr;
};

/// The part of a run that does not depend on the problem's type.
template <class T>
class Tally {
 public:
  Tally(const Settings<T>& settings, ObserverRef<T> observer)
      : settings_(settings), observer_(observer) {
    if (timed()) start_ = read_clock(settings);
  }

  const Settings<T>& settings() const { return settings_; }
  int sweeps() const { return sweeps_; }
  bool observed() const { return observer_.call != nullptr; }
  bool running() const { return !over_; }
  Code outcome() const { return outcome_; }

  /// Ends the run. Returns false, as in "do not go on".
  bool end(Code why) {
    over_ = true;
    outcome_ = why;
    return false;
  }

  /// 0 without a time limit: the clock is then never read.
  T seconds_spent() const {
    if (!timed()) return 0;
    // In halves, which a 32-bit processor converts without a library.
    const std::uint64_t spent = read_clock(settings_) - start_;
    return static_cast<T>(static_cast<std::uint32_t>(spent >> 32U)) * T(4.294967296) +
           static_cast<T>(static_cast<std::uint32_t>(spent)) * T(1e-9);
  }
  T seconds_left() const { return timed() ? settings_.time_limit - seconds_spent() : huge<T>; }

  /// Whether another sweep is allowed.
  bool within_limits() {
    if (sweeps_ >= settings_.max_sweeps)
      return end(no_progress() ? Code::stalled : Code::sweep_limit);
    return seconds_left() > 0 || end(no_progress() ? Code::stalled : Code::time_limit);
  }

  /// Counts a sweep, and says whether to go on. `error` is any figure that falls as the scheme
  /// converges; the measure matters only to an observer.
  bool count(T error, const Measure<T>& measure) {
    ++sweeps_;
    if (below(error, T(0.999) * lowest_)) {
      lowest_ = error;
      lowest_at_ = sweeps_;
    }
    if (observed() &&
        !observer_.call(observer_.observer, {sweeps_, measure.residual, measure.objective})) {
      return end(Code::stopped);
    }
    return within_limits();
  }

 private:
  bool timed() const { return finite(settings_.time_limit); }
  /// Nothing gained in the last nine tenths of the run.
  bool no_progress() const { return sweeps_ >= 50 && lowest_at_ < sweeps_ / 10; }

  Settings<T> settings_;
  ObserverRef<T> observer_;
  std::uint64_t start_ = 0;
  int sweeps_ = 0, lowest_at_ = 0;
  T lowest_ = huge<T>;
  Code outcome_ = Code::stalled;
  bool over_ = false;
};

template <class TheSystem, bool MayAllocate = true>
class Run : public Tally<typename TheSystem::Number> {
  using T = typename TheSystem::Number;

 public:
  using Number = T;
  using System = TheSystem;
  /// Whether a scheme may use the heap, beyond the workspace.
  static constexpr bool may_allocate = MayAllocate;

  Run(System& system, const Tally<T>& tally) : Tally<T>(tally), system_(&system) {}

  System& system() const { return *system_; }

  /// For a user's scheme: calls visit(cone, γ, û, ρ) on each batch in turn. It returns the new γ,
  /// which later batches see.
  template <class Visit>
  void relax(const Visit& visit) {
    const auto state = system_->state();
    system_->template visit<1>([&]<class Group>(const Group& group, int batch) {
      const auto& row = group.row(batch);
      const auto port = group.port(state, batch);
      const auto old = group.impulse(state, batch);
      const auto u = System::Law::velocity(row.cone, row.velocity(port.velocity(), old));
      const auto next = visit(row.cone, old, u, group.rho[batch]);
      port.push(next - old);
      group.set_impulse(state, batch, next);
      return Vec<typename Group::Number, 1>{};
    });
  }

  /// For a user's scheme: counts a sweep, measures the residual, and says whether to go on.
  bool next() {
    const Measure<T> measure = system_->measure(system_->state());
    if (!finite(measure.residual)) return this->end(Code::diverged);
    const bool more = this->count(measure.residual, measure);
    return !(measure.residual <= this->settings().tolerance && confirm()) && more;
  }

  /// Counts a sweep whose changes had the squared size `change`, and says whether to go on. The
  /// residual costs most of a sweep, so it is measured only when the change predicts success, and
  /// at powers of two to keep the prediction true.
  bool next(T change) {
    const T estimate = system_->relative(change);
    if (first_estimate_ == 0) first_estimate_ = maximum(estimate, T(1));
    if (!at_most(estimate, divergence * first_estimate_)) return this->end(Code::diverged);

    const bool more = this->count(estimate, this->observed() ? measure() : Measure<T>{});
    const int sweeps = this->sweeps();
    const bool due = sweeps >= 64 && (sweeps & (sweeps - 1)) == 0;
    const bool likely = estimate * ratio_ <= this->settings().tolerance && sweeps >= not_before_;
    if (!more || !(due || likely)) return more;

    T residual = measure().residual;
    if (residual <= this->settings().tolerance || estimate == 0) {
      if (confirm()) return false;
      residual = residual_;
    }
    // With no change and no gain, rounding has the last word.
    if (estimate == 0 && residual >= at_standstill_) return this->end(Code::stalled);
    if (estimate == 0) at_standstill_ = residual;
    if (estimate > 0) ratio_ = residual / estimate;
    not_before_ = sweeps + 1 + sweeps / 64;
    return true;
  }

  /// Measures the state as it would be returned, and ends the run if that meets the tolerance.
  bool confirm(bool settled = false) {
    if (!settled) system_->settle(system_->state());
    residual_ = measure().residual;
    if (!at_most(residual_, this->settings().tolerance)) return false;
    this->end(Code::ok);
    return true;
  }

  /// As of the last confirm().
  const T& residual() const { return residual_; }

 protected:
  /// Goes on from where another run of the same problem has left off.
  void take_over(const Tally<T>& other, const T& residual) {
    Tally<T>::operator=(other);
    residual_ = residual;
  }

 private:
  static constexpr T divergence = T(1e6);

  Measure<T> measure() const { return system_->measure(system_->state()); }

  System* system_;
  T residual_ = infinity<T>;
  T ratio_ = T(0.5);  ///< The residual over its estimate.
  T first_estimate_ = 0;
  T at_standstill_ = huge<T>;
  int not_before_ = 0;
};

}  // namespace stiction::detail
