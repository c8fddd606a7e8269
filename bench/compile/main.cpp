// What the README's example costs to compile, beside the same contact worked out with Eigen alone.
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/rounds.hpp"

namespace {

// The README's ball, sliding. It follows the #include of one Eigen header.
constexpr const char* by_hand = R"(
#include <vector>
struct Ball {
  float mass = 1, radius = 0.1F;
  Eigen::Vector3f velocity{2, 0, -1}, spin{0, 0, 0};
};
int main() {
  std::vector<Ball> balls(1);
  Ball& b = balls[0];
  const Eigen::Vector3f normal(0, 0, 1), arm = -b.radius * normal;
  const Eigen::Vector3f u = b.velocity + b.spin.cross(arm);
  const Eigen::Vector3f slip = u - normal.dot(u) * normal;
  const Eigen::Vector3f impulse = -b.mass * normal.dot(u) * (normal - 0.5F * slip.normalized());
  b.velocity += impulse / b.mass;
  b.spin += arm.cross(impulse) / (0.4F * b.mass * b.radius * b.radius);
  return b.velocity.x() < 1.51F ? 0 : 1;
}
)";

// In place of the example's first line.
constexpr const char* own_headers = R"(
#include <stiction/bodies/sphere.hpp>
#include <stiction/cones/coulomb.hpp>
#include <stiction/constraints/contact.hpp>
#include <stiction/solvers/solve.hpp>)";

std::string readme_example() {
  std::ifstream readme(SOURCE_ROOT "/README.md");
  std::string code, line;
  while (std::getline(readme, line) && line != "```cpp") continue;
  while (std::getline(readme, line) && line != "```") code += line + '\n';
  if (code.empty()) throw std::runtime_error("README.md has no cpp block");
  return code;
}

std::map<std::string, double> megabytes;

/// The processor time of one compilation.
double compile(const std::string& name, const std::string& code) {
  const std::string source = SCRATCH_FOLDER "/" + name + ".cpp";
  if (!(std::ofstream(source) << code).flush()) throw std::runtime_error("cannot write " + source);
  std::vector<std::string> words{COMPILER, "-std=c++20", "-O2", "-DNDEBUG", "-march=native"};
  words.insert(words.end(), {"-I", SOURCE_ROOT "/include", "-isystem", EIGEN_FOLDER});
  words.insert(words.end(), {"-c", source, "-o", source + ".o"});
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  pid_t child = 0;
  int status = 0;
  rusage usage{};
  if (posix_spawn(&child, COMPILER, nullptr, nullptr, arguments.data(), environ) != 0 ||
      wait4(child, &status, 0, &usage) < 0 || status != 0) {
    throw std::runtime_error("cannot compile " + source);
  }
  megabytes[name] = std::max(megabytes[name], double(usage.ru_maxrss) * 1024 / 1e6);
  const auto seconds = [](timeval t) { return double(t.tv_sec) + double(t.tv_usec) / 1e6; };
  return seconds(usage.ru_utime) + seconds(usage.ru_stime);
}

void measure() {
  setenv("CCACHE_DISABLE", "1", 1);
  const auto add = [](const std::string& name, const std::string& code) {
    bench::add_timed(name, [=] { return compile(name, code); });
  };
  std::string code = readme_example();
  add("readme", code);
  const std::string scheme = ", st::FixedPoint{})";
  const auto at = code.find(scheme);
  if (at == code.npos) throw std::runtime_error("the README's example names no FixedPoint");
  add("with_auto", std::string(code).replace(at, scheme.size(), ")"));
  add("bare_with_all_headers", code.replace(at, scheme.size(), ", st::FixedPoint{st::bare})"));
  add("bare", own_headers + code.substr(code.find('\n')));
  add("eigen_core", "#include <Eigen/Core>\nint main() {}");
  add("eigen_only", std::string("#include <Eigen/Dense>") + by_hand);
  bench::run_rounds();

  for (const auto& [name, peak] : megabytes) {
    bench::print_figure(name + "_seconds", bench::least_seconds(name));
    bench::print_figure(name + "_megabytes", peak);
  }
  bench::print_figure("bare_compile_time_vs_eigen_only",
                      bench::least_seconds("bare") / bench::least_seconds("eigen_only"));
  bench::print_figure("compile_time_vs_eigen_only",
                      bench::least_seconds("readme") / bench::least_seconds("eigen_only"));
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_main(argc, argv, {"--benchmark_repetitions=5"}, measure);
}
