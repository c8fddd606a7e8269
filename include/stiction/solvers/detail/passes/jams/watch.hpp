// Finds jams among the islands that are being swept, as drift.hpp describes. It costs nothing while
// the sweeps' change keeps falling.
//
// Gauss-Seidel leaves all of the violation to the blocks that it visits first, but shares it out
// evenly as the steps get small. So the blocks of a jam start again from zero, with small steps.
// When the island drifts again, it is done. With no budget for that, it is done at once, and only
// gives the drift back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "stiction/problem/detail/packed/delassus.hpp"
#include "stiction/problem/detail/packed/row_role.hpp"
#include "stiction/solvers/detail/passes/jams/drift.hpp"

namespace stiction::detail {

template <class N>
class JamWatch {
  using T = typename N::Number;

 public:
  /// d has no δ of its own, and works out its test in the iterate's.
  explicit JamWatch(N& delassus)
      : delassus_(&delassus),
        drift_{delassus.arena().template uninitialised<T>(delassus.state().impulses().size()),
               delassus.state().velocities} {}

  /// For the constraints that move nothing, N = 0, and the drift is known beforehand: −r.
  bool start(const auto& /*run*/) {
    IslandState<T>& motionless = delassus_->islands().all[0];
    if (motionless.done) return true;
    set_zero(drift_.all);
    delassus_->for_each_block([&](const auto& block) {
      if (&delassus_->islands().of(block) == &motionless)
        block.set_impulse(drift_, -far_along<T> * block.bias());
    });
    if (test(true)) motionless.finish(Code::stalled);
    return false;
  }

  /// It compares the changes after 4, 8, 16, ... sweeps. Two in a row that have not fallen give d.
  bool watch(auto& run, T change) {
    if (++sweeps_ < 4 || (sweeps_ & (sweeps_ - 1)) != 0) return true;
    const bool steady = change > T(0.9) * last_change_;
    last_change_ = change;
    if (steady && marked_) {
      const Span<T> impulses = delassus_->state().impulses();
      for (std::size_t i = 0; i < impulses.size(); ++i) {
        drift_.all[i] = far_along<T> * (impulses[i] - drift_.all[i]);
      }
      run.forget_figures();
      if (test(run.allows(sweeps_to_share))) {
        sweeps_ = 0;
        last_change_ = 0;
        marked_ = false;
        return run.change_course();
      }
    }
    marked_ = steady;
    if (steady) drift_.assign(delassus_->state().without_velocities());
    return true;
  }

 private:
  /// Of the steps. The violation is then shared out to within about as much.
  static constexpr T slow = T(1) / 16, slow_motor = T(1) / 1024;
  /// Fewer would not even build the friction up again.
  static constexpr int sweeps_to_share = 256;

  void leave_out_compliant(const auto& block) const {
    auto drift = block.impulse(drift_);
    const auto compliance = block.compliance();
    for (int k = 0; k < block.dimension; ++k) drift[k] = compliance[k] > 0 ? 0 : drift[k];
    block.set_impulse(drift_, drift);
  }

  /// If a block takes part in its island's new jam.
  void slow_down(const auto& block) const {
    const IslandState<T>& island = delassus_->islands().of(block);
    if (!island.drifting) return;
    const auto drift = block.impulse(drift_);
    const T size = dot(drift, each_times(reciprocals(block.rho()), drift));
    if (size <= involved_share<T> * island.now.load) return;
    const auto before = block.impulse(delassus_->state()) - (1 / far_along<T>)*drift;
    block.set_impulse(delassus_->state(), island.done ? before : decltype(drift){});
    if (!island.done)
      block.scale_steps(role_of(block.cone()) == RowRole::motor ? slow_motor : slow);
  }

  /// Tests the d of each island, and returns whether any is jammed.
  [[gnu::noinline, gnu::cold]] bool test(bool share_out) {
    if constexpr (N::has_compliance) {
      delassus_->for_each_block([this](const auto& block) { this->leave_out_compliant(block); });
    }
    delassus_->recompute_velocities(drift_, true);
    delassus_->measure(drift_, false, 0);
    bool found = false;
    for (IslandState<T>& island : delassus_->islands().all) {
      const bool drifts = !island.aside && finite_positive(island.now.load) &&
                          at_most(island.now.work, null_share<T, false> * island.now.load);
      if (drifts && (island.jammed || !share_out)) island.finish(Code::stalled);
      island.drifting = drifts && !island.jammed;
      island.jammed = island.jammed || drifts;
      found = found || drifts;
    }
    if (found) delassus_->for_each_block([this](const auto& block) { this->slow_down(block); });
    delassus_->recompute_velocities(delassus_->state(), true);
    return found;
  }

  N* delassus_;
  State<T> drift_;
  unsigned sweeps_ = 0;
  T last_change_ = huge<T>;
  bool marked_ = false;
};

}  // namespace stiction::detail
