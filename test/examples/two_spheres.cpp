#include <doctest/doctest.h>

#include "support/example_run.hpp"

TEST_CASE("The ball's contacts slide and open at the known times") {
  test::ExampleRun example;
  REQUIRE(example.run(STICTION_EXAMPLE_TWO_SPHERES) == 0);
  CHECK(std::abs(example.figure("contact1_opens") - 3.21) < 0.005);
  CHECK(std::abs(example.figure("contact2_slides") - 2.94) < 0.005);
  CHECK(std::abs(example.figure("contact2_opens") - 3.70) < 0.005);
  CHECK(example.folder.read("out/two_spheres/contact2.png").starts_with("\x89PNG"));
}
