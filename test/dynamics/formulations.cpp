// Lcp, Implicit and solve_instant. The topics are one unit, so that they share their
// instantiations.
#include "dynamics/formulations/convex_distance.hpp"
#include "dynamics/formulations/implicit.hpp"
#include "dynamics/formulations/instant.hpp"
#include "dynamics/formulations/lcp_step.hpp"
