#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "support/problems.hpp"

int main(int argc, char** argv) {
  constexpr int skip_return_code = 77;  // As CTest is told in .cmake/discover.cmake.
  const int failed = doctest::Context(argc, argv).run();
  return failed == 0 && test::skipped ? skip_return_code : failed;
}
