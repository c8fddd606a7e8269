#include <doctest/doctest.h>

#include "support/example_run.hpp"

TEST_CASE("a small silo holds its pebbles until the gate opens, and then empties") {
  const std::string small = "--spheres 80 --sweeps 40 --width 0.6 --opening 0.4 --slope 60 ";
  test::ExampleRun silo;
  REQUIRE(silo.run(STICTION_EXAMPLE_SILO, small + "--seconds 0.8") == 0);
  CHECK(silo.figure("discharged") == 0);
  REQUIRE(silo.run(STICTION_EXAMPLE_SILO, small + "--seconds 1.8") == 0);
  CHECK(silo.figure("discharged") == 80);
  CHECK(silo.figure("max_overlap_in_diameters") < 0.002);
  CHECK(silo.run(STICTION_EXAMPLE_SILO, "--width 1 --opening 2") == 1);
}
