// A finger pushes a block over a table. Its loss is the block's miss of a target, and the gradient
// in the controls goes back through every step.
#pragma once

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "mujoco/mujoco_transition.hpp"
#include "mujoco/scene.hpp"
#include "support/require.hpp"

class Push {
 public:
  /// The finger's velocity is given for each of so many spans. After them it stands still.
  static constexpr int spans = 10, steps_a_span = 20, steps = (spans + 2) * steps_a_span;

  static constexpr double finger_start = -0.065;  ///< Its x in the model.

  explicit Push(const Eigen::Vector2d& target) : target_(target) {}

  /// Returns the positions of each step: the finger's two, and then the block's.
  const std::vector<Eigen::VectorXd>& simulate(std::span<const double> controls) {
    mj_resetData(m_, d_);
    for (int k = 0; k < steps; ++k) {
      for (int i = 0; i < 2; ++i)
        d_->ctrl[i] = k < spans * steps_a_span ? controls[place(k) + i] : 0;
      mj_getState(m_, d_, states_.col(k).data(), mjSTATE_INTEGRATION);
      example::require(stepper_.step(settings).status);
      path_[k] = Eigen::Map<Eigen::VectorXd>(d_->qpos, m_->nq);
    }
    return path_;
  }
  /// Of the last simulation.
  Eigen::Vector2d miss() const { return path_.back().segment<2>(2) - target_; }

  /// The squared miss in cm², and a little for each change of the finger's velocity.
  double loss(std::span<const double> controls, std::span<double> gradient) {
    constexpr double per_square_metre = 1e4, smoothness = 1;
    simulate(controls);
    double sum = per_square_metre * miss().squaredNorm();
    Eigen::VectorXd slope = Eigen::VectorXd::Zero(2 * m_->nv);
    slope.segment<2>(2) = 2 * per_square_metre * miss();
    std::ranges::fill(gradient, 0);
    for (int k = steps - 1; k >= 0; --k) {
      mj_setState(m_, d_, states_.col(k).data(), mjSTATE_INTEGRATION);
      example::require(transition_.linearise(d_, settings));
      example::require(transition_.reverse(slope));
      slope = transition_.gradient().state;
      for (int i = 0; i < 2 && k < spans * steps_a_span; ++i)
        gradient[place(k) + i] += transition_.gradient().ctrl[i];
    }
    for (std::size_t i = 2; i < controls.size(); ++i) {
      const double change = controls[i] - controls[i - 2];
      sum += smoothness * change * change;
      gradient[i] += 2 * smoothness * change;
      gradient[i - 2] -= 2 * smoothness * change;
    }
    return sum;
  }

 private:
  static constexpr stiction::Settings<> settings{.tolerance = 1e-8, .work_limit = 1e5};
  /// The block stands on three studs. On four corners, a slide with a spin would not be unique.
  static constexpr const char* xml = R"(
<mujoco>
  <option timestep="0.005"/>
  <default><geom friction="0.5"/></default>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body pos="-0.065 0 0.015">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <geom size="0.01" mass="0.1"/>
    </body>
    <body pos="0 0 0.02">
      <freejoint/>
      <geom type="box" size="0.05 0.05 0.018" mass="0.5"/>
      <geom size="0.005" pos="0.04 0.04 -0.015" mass="0"/>
      <geom size="0.005" pos="0.04 -0.04 -0.015" mass="0"/>
      <geom size="0.005" pos="-0.04 0 -0.015" mass="0"/>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="x" kv="100"/>
    <velocity joint="y" kv="100"/>
  </actuator>
</mujoco>)";

  static std::size_t place(int step) { return 2 * static_cast<std::size_t>(step / steps_a_span); }

  Eigen::Vector2d target_;
  MujocoScene scene_ = MujocoScene::from_text(xml);
  mjModel* m_ = scene_.model.get();
  mjData* d_ = scene_.data.get();
  MujocoStepper stepper_{m_, d_};
  MujocoTransition transition_{m_};
  Eigen::MatrixXd states_{mj_stateSize(m_, mjSTATE_INTEGRATION), steps};
  std::vector<Eigen::VectorXd> path_ = std::vector<Eigen::VectorXd>(steps);
};
