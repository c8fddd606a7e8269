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

#include "stiction/core/status.hpp"
#include "stiction/problem/group.hpp"

namespace stiction::detail {

struct NoMomentum {
  explicit NoMomentum(const auto& /*system*/) {}
  void extrapolate(auto /*change*/) const {}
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
    if (++sweeps_ % 128 == 0) {  // Momentum also amplifies the rounding between γ and δ.
      system_->settle(old_, false);
      system_->settle(state, false);
    }
    if (last_ == record_ && change > record_) best_.assign(old_);
    const T beta = weight(change);
    last_ = change;
    record_ = minimum(record_, change);

    // States are whole cache lines, so whole registers.
    using S = Wide<T>;
    S* const x = reinterpret_cast<S*>(state.all.data());
    S* const old = reinterpret_cast<S*>(old_.all.data());
    S* const start = reinterpret_cast<S*>(start_.all.data());
    const std::size_t impulses = start_.all.size() / width_of<S>;
    const std::size_t all = state.all.size() / width_of<S>;
    for (std::size_t i = 0; i < all; ++i) {
      S now = x[i];
      S next = now + S(beta) * (now - old[i]);
      old[i] = now;
      x[i] = next;
      if (i < impulses) start[i] = next;
    }
  }

  /// If the run was cut short in the middle of an overshoot, goes back to the best sweep.
  void finish(T change) const {
    if (!(change > 4 * record_)) return;
    system_->state().assign(last_ == record_ ? old_ : best_);
    system_->settle(system_->state());
  }

 private:
  T weight(T change) {
    if (change > 2 * least_) {
      cap_ = record_ < record_then_ ? minimum(2 * cap_ + 1, T(1e6)) : minimum(age_, cap_) / 2;
      record_then_ = record_;
      return restart(change, age_ / 2);
    }
    if (system_->template visit<1>(Agreement<T>{system_->state(), old_, start_})[0] < 0) {
      return restart(change, 0);
    }
    least_ = minimum(least_, change);
    age_ = minimum(age_ + 1, cap_);
    return age_ / (age_ + 3) * (change > last_ ? last_ / change : 1);
  }

  T restart(T change, T age) {
    least_ = change;
    age_ = age;
    return 0;
  }

  System* system_;
  State<T> old_, start_, best_;
  unsigned sweeps_ = 0;
  T age_ = 0, cap_ = T(1e6);
  // Changes: the last, the least since a restart, the least ever, and that at the last doubling.
  T last_ = infinity<T>, least_ = huge<T> / 2, record_ = huge<T> / 4, record_then_ = huge<T>;
};

/// Repeats `sweep`, which returns the squared size of its change, until the run ends or
/// `keep_going(change)` says no.
template <class Inertia>
void repeat(auto& run, auto& sweep, auto& keep_going) {
  Inertia inertia(run.system());
  if (run.system().arena().failed()) {
    run.end(Code::out_of_storage);
    return;
  }
  while (true) {
    const auto change = sweep();
    if (!run.next(change) || !keep_going(change)) {
      if (run.outcome() != Code::ok) inertia.finish(change);
      return;
    }
    inertia.extrapolate(change);
  }
}

}  // namespace stiction::detail
