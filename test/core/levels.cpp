// Units at -O0, -Os and -O2 that share one problem type, and the code of its solves.
#include <doctest/doctest.h>

#include "core/levels/tray.hpp"

TEST_CASE("units at different levels of optimisation share a problem, and agree on its answer") {
  const std::array solves{tray::unoptimised, tray::for_size, tray::for_speed};
  for (const int count : {4, 1100}) {  // N is formed, and the tray is split as a hub.
    tray::Tray problem;
    for (int i = 0; i < count; ++i) {
      problem.add(tray::Touch{.a = 0, .b = i + 1, .normal = {0, 0, 1}});
    }
    problem.add(tray::Foot{.b = 0, .normal = {0, 0, 1}, .cone = {0.5}});
    for (const auto solve : solves) {
      std::vector<tray::Bead> beads(count + 1, {stiction::PointMass<>::of(1), {0, 0, -1}});
      beads[0].mass = stiction::PointMass<>::of(count);
      problem.clear_impulses();
      CHECK(solve(problem, beads) == sizeof problem);
      CHECK(problem.constraints<tray::Foot>()[0].impulse.z() ==
            doctest::Approx(2 * count).epsilon(1e-4));
    }
  }
}
