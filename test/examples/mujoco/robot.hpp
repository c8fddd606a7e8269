// Small MuJoCo models, under the adapter and under mj_step.
#pragma once

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "mujoco/mujoco_stepper.hpp"
#include "mujoco/scene.hpp"
#include "support/output.hpp"
#include "support/problems.hpp"

namespace mujoco_test {

inline constexpr double g = 9.81;
inline const std::string floor_geom =
    R"(<geom name="floor" type="plane" size="0 0 1" friction="0 0 0"/>)";

inline doctest::Approx near(double value, double relative = 1e-4) {
  return doctest::Approx(value).epsilon(relative).scale(0);
}

inline std::string text(double value) { return example::to_text(value); }

/// A model twice: `d` is stepped by the adapter, and `peer` by mj_step.
struct Robot {
  explicit Robot(MujocoScene given, MujocoOptions options = {})
      : scene(std::move(given)), stepper(m, d, options) {}
  explicit Robot(const std::string& bodies, const std::string& rest = "",
                 MujocoOptions options = {})
      : Robot(MujocoScene::from_text("<mujoco><worldbody>" + bodies + "</worldbody>" + rest +
                                     "</mujoco>"),
              options) {}

  long steps_in(double seconds) const { return std::lround(seconds / m->opt.timestep); }
  void step() {
    const auto result = stepper.step({.tolerance = 1e-8, .work_limit = 1e5});
    if (!result.converged()) FAIL(std::string(result.cause));
  }
  void run(double seconds) {
    for (long k = steps_in(seconds); k > 0; --k) step();
  }
  /// Calls control(data) on each before each step.
  void run_both(
      double seconds, const std::function<void(mjData*)>& control = [](mjData* /*data*/) {}) {
    for (long k = steps_in(seconds); k > 0; --k) {
      control(d);
      control(peer);
      step();
      mj_step(m, peer);
    }
  }
  void set_velocity(const std::vector<double>& velocity) const {
    for (mjData* data : {d, peer}) std::ranges::copy(velocity, data->qvel);
  }
  Eigen::Map<Eigen::VectorXd> position(const mjData* data) const { return {data->qpos, m->nq}; }
  Eigen::Map<Eigen::VectorXd> velocity(const mjData* data) const { return {data->qvel, m->nv}; }
  double energy(mjData* data) const {
    mj_forward(m, data);
    mj_energyPos(m, data);
    mj_energyVel(m, data);
    return data->energy[0] + data->energy[1];
  }
  /// The sum over all contacts, as MuJoCo reads it.
  double normal_force(const mjData* data) const {
    double sum = 0;
    for (int i = 0; i < data->ncon; ++i) {
      std::array<double, 6> force{};
      mj_contactForce(m, data, i, force.data());
      sum += force[0];
    }
    return sum;
  }

  MujocoScene scene;
  mjModel* m = scene.model.get();
  mjData* d = scene.data.get();
  std::unique_ptr<mjData, decltype(&mj_deleteData)> peer_data{mj_makeData(m), mj_deleteData};
  mjData* peer = peer_data.get();
  MujocoStepper stepper;
};

/// Empty, and the test is skipped, if the public models are absent.
inline std::filesystem::path robots_folder() {
  if (!test::have_problems()) return {};
  auto folder = test::problems_folder().parent_path() / "robots";
  if (is_directory(folder)) return folder;
  test::skip("there is no folder robots beside the problems");
  return {};
}

inline std::string free_body(const std::string& place, const std::string& geom) {
  return "<body " + place + "><freejoint/><geom " + geom + "/></body>";
}
/// The mesh "cube" has sides of 0.1 m.
inline const std::string cube_mesh = R"(<asset><mesh name="cube" scale="0.05 0.05 0.05"
  vertex="1 1 1  1 1 -1  1 -1 1  1 -1 -1  -1 1 1  -1 1 -1  -1 -1 1  -1 -1 -1"/></asset>)";

/// Of 1 kg and a radius of 0.1 m.
inline std::string ball(double height, const std::string& attributes = "",
                        const std::string& more = "") {
  return R"(<body name="ball" pos="0 0 )" + std::to_string(height) +
         R"("><freejoint/><geom size="0.1" mass="1" )" + attributes + "/>" + more + "</body>";
}

/// A mass of 2 kg that moves up and down.
inline std::string slider(const std::string& name, const std::string& attributes = "") {
  return R"(<body><joint type="slide" name=")" + name + "\" " + attributes +
         R"(/><geom size="0.1" mass="2" contype="0" conaffinity="0"/></body>)";
}

}  // namespace mujoco_test
