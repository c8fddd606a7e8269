// Nesterov's momentum around a sweep: the next sweep starts from y = γ + β (γ − γ_old), with
// β = k / (k + 3) after k sweeps. δ is linear in γ, so it is extrapolated along with it.
//
// A sweep is not a gradient step and the exact law is not convex, so three guards hold it:
//   - k returns to 0 when the sweep pulls against the motion: (γ − y)'B⁻¹(γ − γ_old) < 0.
//   - β shrinks by the factor by which the sweep's change has just grown.
//   - When that change doubles, k is halved. If nothing was gained since it last doubled, so is the
//     cap on k. That ends in the plain sweep.
#pragma once

#include <cstddef>
#include <type_traits>

#include "stiction/core/executor.hpp"
#include "stiction/core/status.hpp"
#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/solvers/detail/sweep/sleep.hpp"

namespace stiction::detail {

struct NoMomentum {
  explicit NoMomentum(const auto& /*system*/) {}
  void extrapolate(auto /*change*/) const {}
  void hold_sleepers() const {}
  void finish(auto /*change*/) const {}
};

/// (γ − y)'B⁻¹(γ − γ_old)
template <class T>
struct Agreement {
  State<T> state, old, start;

  STICTION_INLINE auto operator()(const auto& group, int batch) const {
    auto now = group.impulse(state, batch);
    return Vec{group.row(batch).steps.product(now - group.impulse(start, batch),
                                              now - group.impulse(old, batch))};
  }
};

/// The guards, which see only the squared sizes of the sweeps' changes.
template <class T>
class MomentumGuard {
 public:
  /// β after a sweep. `agreement()` is called only if it matters.
  T weight(T change, const auto& agreement) {
    const T beta = guarded(change, agreement);
    last_ = change;
    record_ = minimum(record_, change);
    return beta;
  }

  /// Whether the sweep before this one had the least change of all.
  bool after_best(T change) const { return last_ == record_ && change > record_; }
  bool overshot(T change) const { return change > 4 * record_; }

 private:
  T guarded(T change, const auto& agreement) {
    if (change > 2 * least_) {
      cap_ = record_ < record_then_ ? minimum(2 * cap_ + 1, T(1e6)) : minimum(age_, cap_) / 2;
      record_then_ = record_;
      return restart(change, age_ / 2);
    }
    if (agreement() < 0) return restart(change, 0);
    least_ = minimum(least_, change);
    age_ = minimum(age_ + 1, cap_);
    return age_ / (age_ + 3) * (change > last_ ? last_ / change : 1);
  }

  T restart(T change, T age) {
    least_ = change;
    age_ = age;
    return 0;
  }

  T age_ = 0, cap_ = T(1e6);
  // Changes: the last, the least since a restart, the least ever, and that at the last doubling.
  T last_ = huge<T>, least_ = huge<T> / 2, record_ = huge<T> / 4, record_then_ = huge<T>;
};

inline namespace STICTION_ISA {

/// state ← state + β (state − old), old ← state as it was, and start ← the new impulses.
template <class T>
void extrapolate(const auto& executor, T beta, const State<T>& state, const State<T>& old,
                 const State<T>& start) {
  using S = Wide<T>;  // States are whole cache lines, so whole registers.
  constexpr std::size_t width = width_of<S>;
  in_pieces(executor, state.all.size() / width, 4096, [=](std::size_t first, std::size_t last) {
    // Local copies, which the stores cannot be thought to change.
    T* const x = state.all.data();
    T* const before = old.all.data();
    const std::span<T> y = start.all;
    S weight(beta);
    for (std::size_t i = first * width; i < last * width; i += width) {
      S now = load<S>(x + i);
      S next = now + weight * (now - load<S>(before + i));
      store(before + i, now);
      store(x + i, next);
      if (i < y.size()) store(y.data() + i, next);
    }
  });
}

}  // namespace STICTION_ISA

template <class System>
class Momentum {
  using T = typename System::Number;

 public:
  explicit Momentum(System& system)
      : system_(&system),
        old_(system.make_state()),
        start_(system.make_impulses()),
        best_(system.make_impulses()) {
    if (system.arena().failed()) return;
    old_.assign(system.state());
    start_.assign(old_);
  }

  /// `change` is the squared size of the last sweep's change.
  void extrapolate(T change) {
    const State<T> state = system_->state();
    if (++sweeps_ % 128 == 0) resettle();  // Momentum amplifies the rounding between γ and δ.
    if (guard_.after_best(change)) best_.assign(old_);
    const T beta = guard_.weight(
        change, [&] { return system_->template visit<1>(Agreement<T>{state, old_, start_})[0]; });
    detail::extrapolate(system_->executor(), beta, state, old_, start_);
  }

  /// Takes the motion out of the bundles that sleep.
  void hold_sleepers() const {
    const State<T> state = system_->state();
    system_->for_each_sleeper([&](std::size_t first, std::size_t last) {
      for (std::size_t i = first; i < last; ++i) old_.all[i] = best_.all[i] = state.all[i];
    });
    resettle();
  }

  /// If the run was cut short in the middle of an overshoot, goes back to the best sweep.
  void finish(T change) const {
    if (!guard_.overshot(change)) return;
    system_->state().assign(guard_.after_best(change) ? old_ : best_);
    system_->settle(system_->state());
  }

 private:
  void resettle() const {
    system_->settle(old_, false);
    system_->settle(system_->state(), false);
  }

  System* system_;
  State<T> old_, start_, best_;
  unsigned sweeps_ = 0;
  MomentumGuard<T> guard_;
};

/// Repeats `sweep`, which returns the squared size of its change, until the run ends or
/// `keep_going(change)` says no.
template <class Inertia, class Rest = NoSleep>
void repeat(auto& run, auto& sweep, auto& keep_going) {
  Inertia inertia(run.system());
  if (run.system().arena().failed()) {
    run.end(Code::out_of_storage);
    return;
  }
  Rest rest(run);
  while (true) {
    const auto change = sweep();
    if constexpr (!std::is_same_v<Rest, NoSleep>) {
      if (rest.after_sweep(change)) inertia.hold_sleepers();
    }
    if (!run.next(change) || !keep_going(change)) {
      if (run.outcome() != Code::ok) inertia.finish(change);
      return;
    }
    inertia.extrapolate(change);
  }
}

}  // namespace stiction::detail
