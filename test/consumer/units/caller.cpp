// Compiled once for each instruction set, with UNIT naming the function.
#include <cmath>
#include <vector>

#include "column.hpp"

#ifndef UNIT
#define UNIT narrow
#endif

/// The floor stops a falling column, which is long enough for a sparse factorisation.
bool UNIT() {
  std::vector<Bead> beads(40, {stiction::PointMass<>::of(1), {0, 0, -1}});
  std::span<Bead> view = beads;
  Column column;
  for (int i = 0; i < 40; ++i) column.add(Touch{.a = i - 1, .b = i, .normal = {0, 0, 1}});
  const stiction::SolverFor<Column, std::span<Bead>, stiction::Newton> solver;
  return solver.solve(column, view, {.step = 1, .tolerance = 1e-10}).converged() &&
         std::abs(column.constraints()[0].impulse.z() - 40) < 1e-6;
}
