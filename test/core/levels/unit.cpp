// Compiled once for each level, with UNIT naming the function.
#include "stiction/solvers/solve.hpp"
#include "tray.hpp"

#ifndef UNIT
#define UNIT unoptimised
#endif

std::size_t tray::UNIT(Tray& problem, std::vector<Bead>& beads) {
  // Two schemes, so that the linker takes some of the shared code from each unit.
#ifdef __OPTIMIZE_SIZE__
  const stiction::FixedPoint scheme{stiction::momentum};
#else
  const stiction::FixedPoint scheme{};
#endif
  return solve(problem, beads, {.step = 1}, scheme).converged() ? sizeof problem : 0;
}
