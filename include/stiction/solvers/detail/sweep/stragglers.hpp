// The islands share one momentum, and the slowest of them steers it. That much momentum makes a
// fast island ring for as long as the slow one takes. So a few slow islands among many wait their
// turn.
#pragma once

#include "stiction/problem/detail/packed/island_table.hpp"

namespace stiction::detail {

template <class Run, bool Enabled>
class Stragglers {
 public:
  explicit Stragglers(Run& /*run*/) {}
  static bool after_sweep() { return true; }
  static void wake() {}
};

template <class Run>
class Stragglers<Run, true> {
  using T = typename Run::Number;

 public:
  /// Under a budget, nobody can afford to wait.
  explicit Stragglers(Run& run)
      : run_(&run),
        last_look_(run.timed() || run.unfinished() < 16 ? 0 : run.settings().max_sweeps / 16) {}

  /// It looks after 4, 8, 16, ... sweeps. Says whether to go on.
  [[gnu::noinline]] bool after_sweep() {
    ++sweeps_;
    if (waiting_ && (sweeps_ > 4 * last_look_ || run_->sweeping() == 0)) wake();
    if (sweeps_ > last_look_ || sweeps_ < 4 || (sweeps_ & (sweeps_ - 1)) != 0) return true;
    if (run_->sweeping() < 16) return true;
    if (!run_->review()) return false;
    if (run_->sweeping() == 0) {
      wake();
      return true;
    }

    T worst = 0;
    for_each_awake(
        [&](const IslandState<T>& island) { worst = maximum(worst, island.residual()); });
    const auto slow = [&](const IslandState<T>& island) {
      return island.residual() > worst / lead;
    };
    long long balance = 0;
    for_each_awake([&](const IslandState<T>& island) {
      balance += slow(island) ? -4LL * island.size : island.size;
    });
    if (balance <= 0) return true;
    for_each_awake([&](IslandState<T>& island) { island.waiting = slow(island); });
    waiting_ = true;
    return run_->settle();
  }

  [[gnu::noinline]] void wake() {
    if (!waiting_) return;
    waiting_ = false;
    for (IslandState<T>& island : run_->islands().all) island.waiting = false;
    if (run_->running()) run_->start_afresh();
  }

 private:
  /// By which the others are ahead, if they are to go on alone.
  static constexpr T lead = 10;

  void for_each_awake(const auto& use) const {
    for (IslandState<T>& island : run_->islands().all) {
      if (!island.asleep) use(island);
    }
  }

  Run* run_;
  int last_look_, sweeps_ = 0;
  bool waiting_ = false;
};

}  // namespace stiction::detail
