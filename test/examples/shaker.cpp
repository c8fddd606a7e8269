#include <doctest/doctest.h>

#include "support/example_run.hpp"

TEST_CASE("a small shaker keeps its joints together and its spheres apart") {
  test::ExampleRun shaker;
  REQUIRE(shaker.run(STICTION_EXAMPLE_SHAKER, "--spheres 40 --seconds 0.7") == 0);
  CHECK(shaker.figure("peak_acceleration_in_g") > 1.5);
  CHECK(shaker.figure("max_joint_error_in_metres") < 1e-4);
  CHECK(shaker.figure("mean_potential_contacts") > 40);
  CHECK(shaker.figure("max_overlap_in_diameters") < 0.002);
  for (const char* file : {"replay.html", "spheres.pvd", "times.png", "contacts.csv"}) {
    CHECK_FALSE(shaker.folder.read(std::string("out/shaker/") + file).empty());
  }
  CHECK(shaker.run(STICTION_EXAMPLE_SHAKER, "--amplitude 0.02") == 2);
}
