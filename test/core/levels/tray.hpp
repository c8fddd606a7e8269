// Beads on a tray: a problem of two types of constraint.
#pragma once

#include <array>
#include <vector>

#include "stiction/bodies/point.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/non_negative.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/problem/problem.hpp"

namespace tray {

using Bead = stiction::Body<stiction::PointMass<>>;
using Touch = stiction::Contact<stiction::NonNegative<>>;
using Foot = stiction::Contact<stiction::Coulomb<>>;
using Tray = stiction::Problem<Bead, Touch, Foot>;

// Each solves it, and returns the size that it has in that unit, or 0 if it did not converge.
std::size_t unoptimised(Tray& problem, std::vector<Bead>& beads);
std::size_t for_size(Tray& problem, std::vector<Bead>& beads);
std::size_t for_speed(Tray& problem, std::vector<Bead>& beads);

}  // namespace tray
