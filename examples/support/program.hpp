// The main function of an example: options, --help, the output folder and the exit status.
// CLI11 stays behind this header, so it is compiled once for all the examples.
//
//   int main(int argc, char** argv) {
//     int spheres = 1000;
//     return example::Program("pile", "Pours spheres into a box.")
//         .option("--spheres", spheres, "How many", 1, 100000)
//         .run(argc, argv, [&](const std::string& folder) { pour(spheres, folder); });
//   }
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

namespace example {

class Program {
 public:
  /// Brings the option --out, which is out/`name` by default.
  Program(const std::string& name, const std::string& description);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// `value` holds the default. What is outside [least, most], or NaN, is refused.
  Program& option(const std::string& name, int& value, const std::string& help, int least = 0,
                  int most = std::numeric_limits<int>::max());
  Program& option(const std::string& name, double& value, const std::string& help, double least = 0,
                  double most = std::numeric_limits<double>::max());
  /// One of the choices, if there are any.
  Program& option(const std::string& name, std::string& value, const std::string& help,
                  const std::vector<std::string>& choices = {});
  Program& flag(const std::string& name, bool& value, const std::string& help);

  /// Reads the options, creates the output folder and calls `body` with it. Returns 0, or prints
  /// the cause and returns 2 for a bad option and 1 for an exception or a full standard output.
  int run(int argc, const char* const* argv,
          const std::function<void(const std::string& folder)>& body);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace example
