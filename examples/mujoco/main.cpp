// Stands a MuJoCo quadruped on a slope, and measures its creep beside MuJoCo's own solver.
#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <ctime>
#include <memory>
#include <numbers>
#include <stdexcept>
#include <string>

#include "mujoco_stepper.hpp"
#include "quadruped.hpp"
#include "support/output.hpp"
#include "support/program.hpp"
#include "support/require.hpp"

namespace {

/// The robot on its slope. Gravity is tilted in place of the floor, so −x is downhill.
struct Scene {
  std::unique_ptr<mjModel, decltype(&mj_deleteModel)> model{nullptr, mj_deleteModel};
  std::unique_ptr<mjData, decltype(&mj_deleteData)> data{nullptr, mj_deleteData};

  Scene(double slope_degrees, double friction) {
    std::array<char, 500> error{};
    const std::unique_ptr<mjSpec, decltype(&mj_deleteSpec)> spec(
        mj_parseXMLString(quadruped_xml(friction).c_str(), nullptr, error.data(), error.size()),
        mj_deleteSpec);
    if (!spec) throw std::runtime_error(error.data());
    model.reset(mj_compile(spec.get(), nullptr));
    if (!model) throw std::runtime_error(mjs_getError(spec.get()));
    const double slope = slope_degrees * std::numbers::pi / 180;
    model->opt.gravity[0] = -9.81 * std::sin(slope);
    model->opt.gravity[2] = -9.81 * std::cos(slope);
    data.reset(mj_makeData(model.get()));
  }
};

/// Five seconds to land and settle, then five over which the trunk's travel is the creep.
void measure(const std::string& prefix, const Scene& scene, const auto& step) {
  constexpr double seconds = 5;
  const auto steps = std::lround(seconds / scene.model->opt.timestep);
  const auto microseconds_a_step = [&] {
    const auto start = std::clock();
    for (long k = 0; k < steps; ++k) step();
    return 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC /
           static_cast<double>(steps);
  };
  const double* trunk = scene.data->qpos;
  const double landing = microseconds_a_step();
  const std::array settled{trunk[0], trunk[1], trunk[2]};
  const double standing = microseconds_a_step();
  example::print_figure(prefix + "creep_mm_per_s",
                        1000 * mju_dist3(trunk, settled.data()) / seconds);
  example::print_figure(prefix + "trunk_height_mm", 1000 * trunk[2]);
  example::print_figure(prefix + "landing_us_per_step", landing);
  example::print_figure(prefix + "standing_us_per_step", standing);
}

void compare(double slope, double friction, double tolerance) {
  const Scene scene(slope, friction);
  MujocoStepper stepper(scene.model.get(), scene.data.get());
  measure("", scene, [&] { example::require(stepper.step(tolerance).status); });

  // MuJoCo as it comes, and with its remedies for creep.
  const auto theirs = [&](const std::string& prefix, mjtCone cone, double impratio, int noslip) {
    const Scene own(slope, friction);
    own.model->opt.cone = cone;
    own.model->opt.impratio = impratio;
    own.model->opt.noslip_iterations = noslip;
    measure(prefix, own, [&] { mj_step(own.model.get(), own.data.get()); });
  };
  theirs("mujoco_", mjCONE_PYRAMIDAL, 1, 0);
  theirs("mujoco_elliptic_", mjCONE_ELLIPTIC, 100, 0);
  theirs("mujoco_noslip_", mjCONE_ELLIPTIC, 1, 10);
}

}  // namespace

int main(int argc, char** argv) {
  double slope = 20, friction = 0.8, tolerance = stiction::Settings<>{}.tolerance;
  return example::Program("mujoco", "Stands a MuJoCo quadruped on a slope, and measures its creep.")
      .option("--slope", slope, "In degrees", 0, 60)
      .option("--friction", friction, "Of the feet on the floor", 0.01, 10)
      .option("--tolerance", tolerance, "Of stiction", 0, 1)
      .run(argc, argv, [&](const std::string& /*folder*/) { compare(slope, friction, tolerance); });
}
