// The sweep loop of every first-order scheme, with the passes that it wishes.
#pragma once

#include "stiction/solvers/detail/passes/list.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"

namespace stiction::detail {

/// Repeats `sweep`, which returns the weighted squared size of its change, until the run ends or a
/// pass says no.
template <class Run, class TheWishes>
void sweep_loop(Run& run, auto& sweep, const TheWishes& wishes) {
  Passes::InLoop<Run, TheWishes> passes(run, wishes);
  if (run.delassus().out_of_memory()) run.end(Code::out_of_storage);
  for (typename Run::Number change = 0; run.running(); passes.lead(run, change)) {
    passes.sweep(sweep, change);
    passes.correct(run, change);
    if (!run.next(change) || !passes.watch(run, change)) return passes.finish(run, change);
  }
}

}  // namespace stiction::detail
