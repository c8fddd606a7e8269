#include <doctest/doctest.h>

#include "support/example_run.hpp"

TEST_CASE("The ellipsoids never overlap, and the gain of energy halves with the step") {
  test::ExampleRun example;
  REQUIRE(example.run(STICTION_EXAMPLE_ELLIPSOID) == 0);
  CHECK(std::abs(example.figure("least_distance")) < 1e-8);
  const double ratio = example.figure("energy_gain_at_half_step") / example.figure("energy_gain");
  CHECK(std::abs(ratio - 0.5) < 0.05);
  CHECK(!example.folder.read("out/ellipsoid/replay.html").empty());
}
