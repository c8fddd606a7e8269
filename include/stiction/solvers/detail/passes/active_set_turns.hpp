// When Auto gives the islands of a run a turn of active_set_steps.hpp.
#pragma once

#include <cstddef>

#include "stiction/core/detail/elementary.hpp"
#include "stiction/core/detail/in_place.hpp"
#include "stiction/solvers/detail/passes/active_set_steps.hpp"

namespace stiction::detail {

template <class Run>
class ActiveSetTurns {};

template <TakesActiveSetSteps Run>
class ActiveSetTurns<Run> {
 public:
  /// After each sweep, with its squared change. A turn is due at a few counts of sweeps, unless the
  /// last ones promise as quick an end.
  bool are_due(const Run& run, double change, double aim) {
    const int done = run.shared_sweeps();
    if (done == next_ - span) earlier_ = change;
    if (done != next_) return false;
    next_ = done < last ? 4 * done : 0;
    const double sweeps = usual_steps * ActiveSetSteps<Run>::price(rows_of(run));
    return !(logarithm(change / maximum(aim * aim, tiny<double>)) <
             logarithm(earlier_ / change) * sweeps / span);
  }

  /// Says whether to go on.
  [[gnu::noinline]] bool take(Run& run, auto& factoriser) {
    const std::size_t bytes = active_set_bytes(rows_of(run));
    if (bytes > run.settings().memory_limit / 2 || !factoriser.prepare()) return true;
    if (room_.empty()) room_ = run.delassus().arena().template uninitialised<std::byte>(bytes);
    bool changed = false;
    for (int k = 0; k < std::ssize(run.islands().all) && run.running(); ++k) {
      IslandState<double>& island = run.islands().all[k];
      if (island.done || island.aside || island.jammed) continue;
      NestedWorkspace nested(room_);
      Arena arena(nested);
      ActiveSetSteps<Run> steps(run, arena, factoriser.selection(k), factoriser.counts(k).rows);
      if (arena.failed()) break;
      Effort<double>& effort = factoriser.note(k).attempts.effort;
      changed |= steps.solve(island, effort);
      if (!island.done) run.rejoin(effort);
    }
    if (!run.running() || !run.settle()) return false;
    if (changed) run.start_afresh();
    return true;
  }

 private:
  /// In sweeps. The first ones find most of the sets more cheaply.
  static constexpr int first = 8, last = 100, span = 3;
  static constexpr double usual_steps = 3;

  static std::size_t rows_of(const Run& run) { return run.delassus().state().impulses().size(); }

  int next_ = first;
  double earlier_ = 0;
  Span<std::byte> room_;
};

}  // namespace stiction::detail
