#include <doctest/doctest.h>

#include "support/example_run.hpp"
#include "support/problems.hpp"

TEST_CASE("gradients through every step find the controls that push a block to its target") {
#ifdef STICTION_EXAMPLE_OPTIMISE
  test::ExampleRun example;
  REQUIRE(example.run(STICTION_EXAMPLE_OPTIMISE, "") == 0);
  CHECK(example.figure("first_miss_mm") > 100);
  CHECK(example.figure("miss_mm") < 1);
#else
  test::skip("MuJoCo is not installed; examples/run optimise installs it");
#endif
}
