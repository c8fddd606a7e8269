// The solvers that `sweep` and `peers` both time.
#pragma once

#include <string>
#include <vector>

#include "support/solver.hpp"

namespace bench {

struct Entrant {
  std::string name;
  MakeSolver make;
  Model model = Model::relaxed_cone;
};

/// FixedPoint{} on general rigid bodies in double and in float, and on spheres in float.
Entrant rigid_double();
/// The same, keeping its layout from solve to solve; and in list order, which is scalar.
Entrant same_graph();
Entrant list_order();
Entrant rigid_float();
Entrant sphere_float();

/// What a sweep of rigid_double() reads: its batches, impulses, velocities and masses.
double bytes_a_sweep_reads(const Scene& scene);

Entrant chrono_psor();
Entrant chrono_barzilai_borwein();
Entrant bullet_float();
Entrant bullet_double();

}  // namespace bench
