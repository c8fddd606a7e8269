// A pass of one's own, which carries a column's weight down to the ground between two sweeps.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "stiction/stiction.hpp"

/// The contacts are listed from the ground up. From the top down, each stops its upper body.
struct CarryDown {
  void operator()(auto& between) const {
    for (int i = between.constraint_count() - 1; i >= 0; --i) {
      const auto& contact = between.constraint(i);
      const auto up = contact.jacobian().template on_b<3>({1, 0, 0});
      const double mobility = dot(up, between.mass(contact.b).respond(up));
      auto impulse = between.impulse(i);
      impulse[0] -= dot(up, between.velocity(contact.b)) / mobility;
      between.set_impulse(i, impulse);
    }
  }
};

/// Twenty beads, each twice as heavy as the one below. Returns their greatest speed after 5 sweeps.
inline double column_speed(const auto& scheme) {
  namespace st = stiction;
  using Bead = st::Body<st::PointMass<>>;
  using Touch = st::Contact<st::Coulomb<>>;
  std::vector<Bead> beads;
  st::Problem<Bead, Touch> problem;
  for (int i = 0; i < 20; ++i) {
    beads.push_back({st::PointMass<>::of(std::pow(2, i)), {0, 0, -0.0981}});
    problem.add(Touch{.a = i - 1, .b = i, .normal = {0, 0, 1}, .cone = {0.5}});
  }
  if (!st::solve(problem, beads, {.step = 0.01, .max_sweeps = 5}, scheme).status.usable())
    return NAN;
  double fastest = 0;
  for (const Bead& bead : beads) fastest = std::max(fastest, bead.velocity.norm());
  return fastest;
}
