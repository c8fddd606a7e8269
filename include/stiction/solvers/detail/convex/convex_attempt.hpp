// A run's attempt at one island by convex_newton.hpp. Its residual is the run's own, with what the
// velocities and the impulses leave unbalanced added to ‖F‖².
//
// In float, the rounding of a heavy load is a large error for the light body under it. So an island
// that has converged in double is sealed: it keeps those velocities and those figures.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "stiction/solvers/detail/convex/convex_island.hpp"
#include "stiction/solvers/detail/convex/pooled_island.hpp"
#include "stiction/solvers/detail/sweep/monitor.hpp"

namespace stiction::detail {

template <class Run>
concept TriesConvexForm =
    seals_islands && Run::may_allocate &&
    (HasConvexForm<typename Run::Operator> || HasPooledConvexForm<typename Run::Operator>);
template <class Run>
concept Seals = TriesConvexForm<Run> && std::is_same_v<typename Run::Number, float>;

/// For an island that is small enough to be solved without the heap.
inline constexpr std::size_t small_convex_bytes = 48 << 10;

inline namespace STICTION_ISA {

template <HasConvexForm N>
ConvexIsland<N> convex_island_of(const N& delassus);
template <HasPooledConvexForm N>
PooledIsland<N> convex_island_of(const N& delassus);

template <TriesConvexForm Run>
class ConvexAttempt {
  using T = typename Run::Number;
  using N = typename Run::Operator;

 public:
  ConvexAttempt(Run& run, IslandState<T>& state, Effort<T>& effort, const Selection& chosen)
      : run_(&run), state_(&state), effort_(&effort), island_(run.delassus(), chosen) {}

  /// If it is `worth` so many sweeps. Returns those that it must be worth for another attempt.
  [[gnu::noinline]] T solve(Arena& arena, Budget& budget, T worth, bool polish) {
    auto& newton = island_.newton;
    if constexpr (N::pooled) {
      if (!island_.load(arena)) return huge<T>;
      effort_->work += pooled_loading;
    } else {
      const T* const free = run_->delassus().free_velocities().data();
      const auto bias = [](const auto& block, const auto& /*rate*/) { return block.bias(); };
      const auto rest = [free](int at) { return -free[at]; };
      if (!island_.load(arena, bias, rest, [free](int at) { return free[at]; })) return huge<T>;
      effort_->work += loading;
      if (!bears_load(*state_) && island_.mass_ratio() < least_load) return 0;
    }
    before_ = state_->now;

    // Bodies that rest have no errors to gather.
    if (measure(); meets(enough)) return finish();
    state_->now = before_;
    if (!newton.analyse(arena, budget)) return huge<T>;
    const auto price = static_cast<T>(usual_steps * newton.price());
    if (price > minimum(worth, run_->work_left(*effort_))) return price;
    if (!budget.has_time(static_cast<float>(newton.least_seconds())) ||
        !newton.allocate_factors(arena))
      return huge<T>;
    newton.try_impulses();
    return iterate(polish);
  }

  /// Whether its impulses are far larger than those which its own motion calls for.
  static bool bears_load(const IslandState<T>& state) {
    return state.noise() > least_load * epsilon<T>;
  }

  bool changed = false;  ///< Whether the island has new impulses.

 private:
  static constexpr T least_load = 10;
  /// Of the tolerance. In double the run confirms it, with other rounding.
  static constexpr T enough = Seals<Run> ? T(0.9) : T(0.3);
  static constexpr T loading = 15, pooled_loading = 4;  ///< In sweeps.
  static constexpr double usual_steps = 6;
  /// The steps in which the residual must halve, or the load double. In float nothing else could
  /// converge, and for many pooled rows all else is far dearer.
  static constexpr int patience = Seals<Run> ? 80 : N::pooled && !N::dense ? 25 : 12;

  T iterate(bool polish) {
    auto& newton = island_.newton;
    const T start = run_->shortfall(*state_), work = effort_->work;
    T mark = huge<T>;
    double load = 0;
    for (int waited = 0, met = 0; waited < patience && newton.step(); ++waited) {
      ++effort_->iterations;
      effort_->work = work + static_cast<T>(newton.work);
      if (newton.settled()) {
        measure();
        if (const T now = run_->shortfall(*state_); now < mark / 2 || newton.impulse() > 2 * load) {
          mark = now;
          load = maximum(load, newton.impulse());
          waited = 0;
        }
      }
      const bool going = run_->report(*effort_, run_->islands()) &&
                         run_->limit_reached(*effort_) == Code::ok && run_->seconds_left() > 0;
      // At rest it goes on a little, so that the next step has nothing to do.
      if (newton.settled() && meets(enough) && (!polish || !going || meets(T(0.02)) || ++met > 2))
        return finish();
      if (!going || newton.jammed()) break;
    }
    changed = run_->shortfall(*state_) < start && !newton.jammed();
    if (changed) island_.store_impulses();
    if (!changed) state_->now = before_;
    return huge<T>;
  }

  bool meets(T share) const { return run_->converged(*state_, share); }

  void measure() const {
    const ConvexErrors& errors = island_.newton.errors();
    const auto narrow = [](double x) {
      return static_cast<T>(maximum(minimum(x, double{huge<T>}), -double{huge<T>}));
    };
    state_->now = {narrow(errors.figures.square + errors.unbalanced), narrow(errors.figures.error),
                   narrow(errors.figures.load), narrow(errors.figures.work)};
  }

  T finish() {
    island_.store_impulses();
    changed = true;
    state_->finish(Code::ok);
    if constexpr (Seals<Run>) {
      auto& delassus = run_->delassus();
      auto& changes = run_->islands().sealed_changes;
      using Change = typename IslandTable<T>::Change;
      if (changes.empty())
        changes = delassus.arena()
                      .template uninitialised<Change>(delassus.body_changes().size())
                      .first(0);
      if (delassus.arena().failed()) return huge<T>;
      island_.for_each_change([&](int at, double change) {
        changes = {changes.data(), changes.size() + 1};
        changes.back() = {at, static_cast<T>(change)};
      });
      state_->worst = island_.worst();
      state_->sealed = true;
    }
    return huge<T>;
  }

  Run* run_;
  IslandState<T>* state_;
  Effort<T>* effort_;
  decltype(convex_island_of(std::declval<const N&>())) island_;
  Figures<T> before_{};
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
