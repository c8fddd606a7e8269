// A solver that one unit instantiates and another only declares.
#pragma once

#include <span>

#include "stiction/bodies/point.hpp"
#include "stiction/cones/non_negative.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/solve.hpp"

using Bead = stiction::Body<stiction::PointMass<>>;
using Touch = stiction::Contact<stiction::NonNegative<>>;
using Column = stiction::Problem<Bead, Touch>;

extern template struct stiction::SolverFor<Column, std::span<Bead>, stiction::Newton>;

// Without lanes, so that no type of its own tells the instruction sets apart.
struct InOrder {
  static constexpr stiction::FixedPoint sweeps{stiction::K<stiction::Lower>, stiction::momentum};
  static auto plan() { return sweeps.plan(); }
  static void iterate(auto& run) { sweeps.iterate(run); }
};
