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
