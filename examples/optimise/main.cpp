// Finds the controls that push a block to a target, by gradients through every step of a MuJoCo
// model.
#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "push.hpp"
#include "support/minimise.hpp"
#include "support/output.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"

namespace {

void optimise(const Eigen::Vector2d& target, const std::string& folder) {
  Push push(target);
  std::vector<double> controls;
  for (int k = 0; k < Push::spans; ++k) controls.insert(controls.end(), {0.1, 0});
  const auto first = push.simulate(controls);
  example::print_figure("first_miss_mm", 1000 * push.miss().norm());

  int evaluations = 0;
  controls = example::minimise(
      [&](auto x, auto gradient) {
        ++evaluations;
        return push.loss(x, gradient);
      },
      controls, 40);
  const auto last = push.simulate(controls);

  example::Table table({"x, m", "block, first guess", "block", "finger", "target"});
  const double none = std::nan("");
  for (const auto& q : first) table.add({q[2], q[3], none, none, none});
  for (const auto& q : last) table.add({q[2], none, q[3], none, none});
  for (const auto& q : last) table.add({q[0] + Push::finger_start, none, none, q[1], none});
  for (int k = 0; k < 32; ++k) {
    table.add({target.x() + 0.003 * std::cos(k * mjPI / 16), none, none, none,
               target.y() + 0.003 * std::sin(k * mjPI / 16)});
  }
  table.write(folder + "/paths", {.title = "A block is pushed to a target", .y_label = "y, m"});
  example::print_figure("evaluations", evaluations);
  example::print_figure("miss_mm", 1000 * push.miss().norm());
  example::print_figure("plot", folder + "/paths.png");
  if (push.miss().norm() > 1e-3)
    throw std::runtime_error("the search has ended in a local minimum: try a target further ahead");
}

}  // namespace

int main(int argc, char** argv) {
  Eigen::Vector2d target(0.25, 0.08);
  return example::Program("optimise", "Finds the controls that push a block to a target.")
      .option("--x", target.x(), "Of the target, in metres ahead of the block", 0, 1)
      .option("--y", target.y(), "And to its left", -1, 1)
      .run(argc, argv, [&](const std::string& folder) { optimise(target, folder); });
}
