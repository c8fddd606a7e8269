// A MuJoCo model with its data, random controls for it, and what is measured of its motion.
#pragma once

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>

struct MujocoScene {
  std::unique_ptr<mjModel, decltype(&mj_deleteModel)> model{nullptr, mj_deleteModel};
  std::unique_ptr<mjData, decltype(&mj_deleteData)> data{nullptr, mj_deleteData};

  static MujocoScene from_file(const std::string& path) {
    Message error{};
    mjModel* const loaded = mj_loadXML(path.c_str(), nullptr, error.data(), error.size());
    return {loaded, path + ": " + error.data()};
  }
  static MujocoScene from_text(const std::string& xml) {
    Message error{};
    const std::unique_ptr<mjSpec, decltype(&mj_deleteSpec)> spec(
        mj_parseXMLString(xml.c_str(), nullptr, error.data(), error.size()), mj_deleteSpec);
    if (!spec) throw std::runtime_error(error.data());
    return from_spec(spec.get());
  }
  static MujocoScene from_spec(mjSpec* spec) {
    mjModel* const compiled = mj_compile(spec, nullptr);
    return {compiled, mjs_getError(spec)};
  }

  /// Of any joint or tendon, at the present positions.
  double limit_violation() const {
    const mjModel* const m = model.get();
    double worst = 0;
    const auto take = [&](double at, const double* range) {
      worst = std::max({worst, range[0] - at, at - range[1]});
    };
    for (long j = 0; j < m->njnt; ++j) {
      if (!m->jnt_limited[j]) continue;
      const double* const q = data->qpos + m->jnt_qposadr[j];
      take(m->jnt_type[j] == mjJNT_BALL ? 2 * std::atan2(mju_norm3(q + 1), std::abs(*q)) : *q,
           m->jnt_range + 2 * j);
    }
    for (long t = 0; t < m->ntendon; ++t) {
      if (m->tendon_limited[t]) take(data->ten_length[t], m->tendon_range + 2 * t);
    }
    return worst;
  }
  /// Of the contacts that the last step started with.
  double overlap() const {
    double worst = 0;
    for (int i = 0; i < data->ncon; ++i) worst = std::max(worst, -data->contact[i].dist);
    return worst;
  }
  double speed() const {
    double most = 0;
    for (int i = 0; i < model->nv; ++i) most = std::max(most, std::abs(data->qvel[i]));
    return most;
  }

 private:
  using Message = std::array<char, 1000>;

  MujocoScene(mjModel* made, const std::string& error) : model(made, mj_deleteModel) {
    if (!model) throw std::runtime_error(error);
    data.reset(mj_makeData(made));
  }
};

/// Resets a scene, and then draws each control anew every 0.1 s, uniformly over a share of its
/// range. A model that is driven starts from its first keyframe, if it has one, and the draws lie
/// about that one's controls.
class RandomDrive {
 public:
  RandomDrive(const MujocoScene& scene, double share) : scene_(&scene), share_(share) {
    mj_resetData(scene.model.get(), scene.data.get());
    if (share > 0 && scene.model->nkey > 0)
      mj_resetDataKeyframe(scene.model.get(), scene.data.get(), 0);
  }

  /// Before each step.
  void operator()() {
    const mjModel* const m = scene_->model.get();
    const long period = std::max(std::lround(0.1 / m->opt.timestep), 1L);
    if (steps_++ % period != 0 || share_ == 0) return;
    for (long i = 0; i < m->nu; ++i) {
      const double low = m->actuator_ctrllimited[i] ? m->actuator_ctrlrange[2 * i] : -1;
      const double high = m->actuator_ctrllimited[i] ? m->actuator_ctrlrange[2 * i + 1] : 1;
      const double half = share_ * (high - low) / 2;
      const double middle =
          m->nkey > 0 ? std::clamp(m->key_ctrl[i], low + half, std::max(high - half, low + half))
                      : (low + high) / 2;
      scene_->data->ctrl[i] = middle + half * (static_cast<double>(random_()) / 2147483648.0 - 1);
    }
  }

 private:
  const MujocoScene* scene_;
  double share_;
  std::mt19937 random_{1};
  long steps_ = 0;
};
