// One run of an example's program, in a folder of its own.
#pragma once

#include <sys/wait.h>

#include <cmath>
#include <cstdlib>
#include <string>

#include "support/scratch_folder.hpp"

namespace test {

struct ExampleRun {
  ScratchFolder folder;
  std::string output;  ///< Both streams.

  /// Returns the exit status.
  int run(const std::string& program, const std::string& arguments = "") {
    const std::string command =
        "cd '" + folder / "" + "' && '" + program + "' " + arguments + " >log 2>&1";
    const int status = std::system(command.c_str());
    output = '\n' + folder.read("log");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  /// The same with a standard output that takes nothing.
  int run_with_full_output(const std::string& program, const std::string& arguments) {
    return run("sh", R"(-c '"$0" "$@" >/dev/full' ')" + program + "' " + arguments);
  }

  /// The value of a `name: value` line, or NaN.
  double figure(const std::string& name) const {
    const std::size_t at = output.find('\n' + name + ": ");
    return at == std::string::npos ? std::nan("") : std::stod(output.substr(at + name.size() + 3));
  }
};

}  // namespace test
