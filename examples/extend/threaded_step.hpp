// A whole step on oneTBB: the grid's search, the contacts, the solve and the integration.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "stiction/cones/non_negative.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "stiction/geometry/neighbour_grid.hpp"
#include "support/require.hpp"
#include "tbb_executor.hpp"

/// In each row, a disc at 2 m/s runs into its twin at rest. Both go on at 1 m/s.
inline double threaded_step_error(int rows, const Tbb& threads) {
  using namespace stiction;
  std::vector<PlanarBody<>> discs;
  for (int row = 0; row < rows; ++row) {
    discs.push_back(PlanarBody<>::disc(1, 0.5, {0, 2.0 * row}));
    discs.back().velocity.x() = 2;
    discs.push_back(PlanarBody<>::disc(1, 0.5, {1, 2.0 * row}));
  }

  geometry::NeighbourGrid<double, 2> grid;
  const auto shape = [&](int i) {
    return geometry::Sphere<double, 2>{discs[i].pose.position, 0.5};
  };
  const auto touch = [&](int i, auto& contacts) {
    const auto [a, b] = grid.pairs()[i];
    contacts.add(contact_key(a, b), a, b, closest_points(shape(a), shape(b)), {});
  };
  const auto collide = [&](auto& step) {
    const auto margin = [&](int i) { return step.margin(i); };
    example::require(grid.update(discs.size(), shape, margin, threads));
    step.add_each(grid.pairs().size(), touch, threads);
  };
  Stepper<PlanarBody<>, Contact<NonNegative<>, 2>> stepper({.step = 0.01});
  example::require(stepper.step(discs, collide, FixedPoint{executor<Tbb>(threads)}).status);

  double error = 0;
  for (const auto& disc : discs) error = std::max(error, std::abs(disc.velocity.x() - 1));
  return error;
}
