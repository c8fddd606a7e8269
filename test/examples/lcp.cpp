#include <doctest/doctest.h>

#include <fstream>
#include <string>

#include "support/example_run.hpp"

TEST_CASE("The LCP program prints z, or says why not") {
  test::ExampleRun example;
  const auto solve = [&](const std::string& text, const std::string& options = "") {
    std::ofstream(example.folder / "problem.txt") << text;
    return example.run(STICTION_EXAMPLE_LCP, "problem.txt " + options);
  };
  CHECK(solve("2\r\n2,0\r\n0,1\r\n-1,3\r\n") == 0);
  CHECK(example.output.ends_with("\nz: 0.5 0\n"));
  CHECK(solve("1\n2\n3\n", "--equations 1") == 0);
  CHECK(example.figure("z") == -1.5);
  CHECK(solve("1\n-1\n-1\n") == 1);
  CHECK(std::isnan(example.figure("z")));
  CHECK(solve("1\n\none\n1\n") == 2);
  CHECK(example.output.find("problem.txt: line 3") != std::string::npos);

  std::ofstream(example.folder / "problem.txt") << "1\n1\n1\n";
  for (const std::string arguments : {"problem.txt", "--help"}) {
    CHECK(example.run_with_full_output(STICTION_EXAMPLE_LCP, arguments) == 2);
    CHECK(example.output.find("cannot write to standard output") != std::string::npos);
  }
}
