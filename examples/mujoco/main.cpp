// Steps any MuJoCo model; or measures the creep of a quadruped or a gripper beside MuJoCo's own
// solver.
#include <mujoco/mujoco.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <stdexcept>
#include <string>

#include "creep.hpp"
#include "gripper.hpp"
#include "mujoco_stepper.hpp"
#include "quadruped.hpp"
#include "scene.hpp"
#include "support/output.hpp"
#include "support/program.hpp"

namespace {

struct Options {
  std::string model;
  int steps = 1000;
  double drive = 0, slope = 20, friction = 0.8, tolerance = stiction::Settings<>{}.tolerance;
  bool gripper = false, soft = false;
};

/// Gravity is tilted in place of the floor, so −x is downhill.
CreepTrial quadruped(const Options& options) {
  const auto make = [&options] {
    MujocoScene scene = MujocoScene::from_text(quadruped_xml(options.friction));
    const double slope = options.slope * std::numbers::pi / 180;
    scene.model->opt.gravity[0] = -9.81 * std::sin(slope);
    scene.model->opt.gravity[2] = -9.81 * std::cos(slope);
    return scene;
  };
  return {make, 0, "trunk", "landing", "standing", 5, 5};
}

CreepTrial gripper(const Options& options) {
  return {[&options] { return MujocoScene::from_text(gripper_xml(options.friction)); },
          2,
          "part",
          "closing",
          "holding",
          1,
          60};
}

void step_model(const Options& options) {
  constexpr int settling_steps = 20;  // A model may start beyond its limits.
  const MujocoScene scene = MujocoScene::from_file(options.model);
  RandomDrive drive(scene, options.drive);
  MujocoStepper stepper(scene.model.get(), scene.data.get(), {.soft_contacts = options.soft});
  int unconverged = 0;
  double violation = 0, speed = 0, overlap = 0;
  const auto start = std::chrono::steady_clock::now();
  for (int k = 0; k < options.steps; ++k) {
    drive();
    const stiction::ThetaResult<> result = stepper.step(options.tolerance);
    if (!result.advanced)
      throw std::runtime_error("step " + std::to_string(k + 1) + " was refused: " + result.cause);
    unconverged += result.converged() ? 0 : 1;
    if (k < settling_steps) continue;
    violation = std::max(violation, scene.limit_violation());
    speed = std::max(speed, scene.speed());
    overlap = std::max(overlap, scene.overlap());
  }
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  example::print_figure("steps", options.steps);
  example::print_figure("unconverged_steps", unconverged);
  example::print_figure("max_limit_violation_rad", violation);
  example::print_figure("max_speed", speed);
  example::print_figure("max_overlap_mm", 1000 * overlap);
  example::print_figure("us_per_step", time.count() / options.steps);
}

}  // namespace

int main(int argc, char** argv) {
  // MuJoCo's own handler writes a log into the current folder.
  mju_user_warning = [](const char* message) {
    std::fprintf(stderr, "MuJoCo warns: %s\n", message);
  };
  Options options;
  return example::Program("mujoco",
                          "Steps a MuJoCo model. Without one, it stands a quadruped on a slope, "
                          "and measures its creep.")
      .option("model", options.model, "An XML file")
      .option("--steps", options.steps, "Of that model", 1)
      .option("--drive", options.drive,
              "The share of each control's range over which it is drawn at random", 0, 1)
      .flag("--soft", options.soft, "Gives that model's contacts and limits their own softness")
      .flag("--gripper", options.gripper, "Holds a part for a minute, in place of the quadruped")
      .option("--slope", options.slope, "In degrees", 0, 60)
      .option("--friction", options.friction, "Of the feet or the fingers", 0.01, 10)
      .option("--tolerance", options.tolerance, "Of stiction", 0, 1)
      .run(argc, argv, [&](const std::string& /*folder*/) {
        mj_loadAllPluginLibraries(STICTION_MUJOCO_PLUGINS, nullptr);
        if (options.model.empty())
          return (options.gripper ? gripper : quadruped)(options).compare(options.tolerance);
        if (options.gripper) throw std::runtime_error("--gripper takes no model");
        step_model(options);
      });
}
