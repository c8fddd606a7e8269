// The sweep loop of every first-order scheme, with its acceleration and its resting islands.
#pragma once

#include "stiction/solvers/detail/sweep/momentum.hpp"
#include "stiction/solvers/detail/sweep/sleep.hpp"

namespace stiction::detail {

/// Repeats `sweep`, which returns the squared size of its change, until the run ends or
/// `keep_going(change)` says no. `Acceleration` is Momentum or NoMomentum.
template <class Acceleration, bool RestsIslands, class Run>
void sweep_loop(Run& run, auto& sweep, auto& keep_going) {
  Acceleration acceleration(run.delassus());
  if (run.delassus().backend().out_of_memory()) {
    run.end(Code::out_of_storage);
    return;
  }
  IslandSleep<Run, RestsIslands> sleep(run);
  while (true) {
    const auto change = sweep();
    sleep.after_sweep(change, acceleration);
    if (!run.next(change) || !keep_going(change)) {
      if (run.outcome() != Code::ok) acceleration.finish(change);
      return;
    }
    acceleration.extrapolate(change);
  }
}

}  // namespace stiction::detail
