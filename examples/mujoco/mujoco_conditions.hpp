// How the conditions of a solved step change with the state and the controls, while its new
// velocity v⁺ and its impulses γ are held:
//
//   momentum    h k + J'γ − A (v⁺ − v) = 0,
//   rows        u = J v⁺ + b + R γ.
//
// MuJoCo has no derivatives of its kinematics and forces, so these are one-sided differences. None
// needs a solve or a search for pairs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "mujoco_stepper.hpp"

namespace mujoco_adapter {

class Conditions {
  using Values = Eigen::VectorXd;

 public:
  Conditions(Parts& parts, mjData* data)
      : parts_(&parts),
        m_(&parts.model),
        d_(data),
        rows_(static_cast<int>(m_->nv)),
        state_(mj_stateSize(m_, mjSTATE_INTEGRATION)),
        direction_(Values::Zero(m_->nv)) {}

  /// After the parts' solve. It uses their data up, but for the state.
  void differentiate() {
    const Eigen::Index nv = m_->nv, na = m_->na;
    choose_blocks();
    const Eigen::Index size = nv + na + parts_->problem.row_count();
    changes_.resize(std::max<std::size_t>(changes_.size(), size * (2 * nv + na + m_->nu)));
    for (auto* values : {&base_, &nudged_})
      values->resize(std::max<std::size_t>(values->size(), size));
    size_ = size;
    mj_getState(m_, d_, state_.data(), mjSTATE_INTEGRATION);

    // Each stage leaves what the next one starts from, and has a base with its own rounding.
    evaluate(Stage::force, base_.data());
    for (int i = 0; i < m_->nu; ++i) {
      const bool at_end = m_->actuator_ctrllimited[i] &&
                          d_->ctrl[i] <= m_->actuator_ctrlrange[2 * i + 1] &&
                          d_->ctrl[i] + nudge > m_->actuator_ctrlrange[2 * i + 1];
      difference(Stage::force, 2 * nv + na + i, d_->ctrl[i], at_end ? -nudge : nudge);
    }
    for (int i = 0; i < na; ++i) difference(Stage::force, 2 * nv + i, d_->act[i], nudge);
    evaluate(Stage::velocity, base_.data());
    for (int i = 0; i < nv; ++i) difference(Stage::velocity, nv + i, d_->qvel[i], nudge);
    evaluate(Stage::position, base_.data());
    for (int i = 0; i < nv; ++i) {
      direction_[i] = 1;
      mj_integratePos(m_, d_->qpos, direction_.data(), position_nudge);
      direction_[i] = 0;
      take_column(Stage::position, i, position_nudge);
    }
    parts_->contacts.all = contacts_;
  }

  /// A column for each entry of q, v, the activations and the controls.
  auto of_momentum() const { return all().topRows(m_->nv); }
  auto of_activations() const { return all().middleRows(m_->nv, m_->na); }  ///< The next ones.
  auto of_rows() const { return all().bottomRows(size_ - m_->nv - m_->na); }

 private:
  enum class Stage : std::uint8_t { position, velocity, force };

  static constexpr double nudge = 0x1p-20, position_nudge = 0x1p-25;

  Eigen::Map<const Eigen::MatrixXd> all() const {
    return {changes_.data(), size_, 2 * m_->nv + m_->na + m_->nu};
  }

  /// Those that are open change nothing.
  void choose_blocks() {
    chosen_.clear();
    followed_.clear();
    contacts_ = parts_->contacts.all;
    const bool adheres =
        std::count(m_->actuator_trntype, m_->actuator_trntype + m_->nactuator, mjTRN_BODY) > 0;
    needs_efc_ = adheres;
    for (const Block& block : parts_->blocks.all) {
      const bool acts = block.first_row >= 0 &&
                        (block.soft || !(block.is_contact() || block.is_limit()) ||
                         parts_->problem.force(block)[0] > 0 || parts_->blocks.room(block) <= 0);
      if (acts) chosen_.push_back(&block);
      if (block.is_contact() && (acts || adheres)) followed_.push_back(block.id);
      needs_efc_ = needs_efc_ || (acts && block.soft);
    }
    if (needs_efc_) return;
    m_->opt.disableflags |= mjDSBL_CONSTRAINT;
    mj_makeConstraint(m_, d_);
  }

  void difference(Stage stage, Eigen::Index column, double& datum, double by) {
    datum += by;
    take_column(stage, column, by);
  }
  void take_column(Stage stage, Eigen::Index column, double by) {
    evaluate(stage, nudged_.data());
    for (Eigen::Index i = 0; i < size_; ++i)
      changes_[column * size_ + i] = (nudged_[i] - base_[i]) / by;
  }

  /// Writes what depends on this stage, and puts the state back.
  void evaluate(Stage stage, double* result) {
    if (stage == Stage::position) {
      mj_kinematics(m_, d_);
      mj_comPos(m_, d_);
      mj_tendon(m_, d_);
      mj_makeM(m_, d_);
      parts_->contacts.follow(followed_, contacts_);
      if (needs_efc_) parts_->report.make_rows([](const Block& /*block*/) { return false; });
      mj_transmission(m_, d_);
    }
    if (stage != Stage::force) mj_fwdVelocity(m_, d_);
    if (mjcb_control != nullptr && (m_->opt.disableflags & mjDSBL_ACTUATION) == 0)
      mjcb_control(m_, d_);
    const bool same_mass = stage == Stage::force && parts_->mass.has_only_motors();
    if (same_mass) {
      mj_fwdActuation(m_, d_);
      parts_->mass.sum_forces();
    } else {
      parts_->mass.assemble();
    }

    const Values& next = parts_->problem.solver.velocities();
    std::fill_n(result, size_, 0.0);
    Eigen::Map<Values> momentum(result, m_->nv);
    momentum = parts_->mass.impulse();
    change_ = next - Eigen::Map<Values>(d_->qvel, m_->nv);
    if (!same_mass) parts_->mass.subtract_product(change_, momentum);
    for (const Block* block : chosen_) {
      if (stage == Stage::position ||
          (stage == Stage::velocity && parts_->blocks.follows_velocity(*block)))
        add(*block, next, result);
    }
    if (m_->na > 0) {
      mj_Euler(m_, d_);
      std::copy_n(d_->act, m_->na, result + m_->nv);
    }
    mj_setState(m_, d_, state_.data(), mjSTATE_INTEGRATION);
  }

  void add(const Block& block, const Values& next, double* result) {
    const double h = m_->opt.timestep;
    const auto force = parts_->problem.force(block);
    parts_->blocks.make(block, rows_);
    double* const u = result + m_->nv + m_->na + block.first_row;
    for (int k = 0; k < block.size; ++k) {
      u[k] = rows_.rate(k, next.data()) + rows_.bias[k];
      for (int e = 0; e < rows_.count(); ++e)
        result[rows_.columns[e]] += h * force[k] * rows_.entries[k * rows_.count() + e];
    }
    u[0] += rows_.compliance * h * force[0] +
            stiction::open_part(rows_.gap.value_or(0), parts_->blocks.slop(block)) / h;
  }

  Parts* parts_;
  mjModel* m_;
  mjData* d_;
  Rows rows_;
  Values state_, direction_, change_;
  std::vector<double> changes_, base_, nudged_;
  std::vector<const Block*> chosen_;
  std::vector<int> followed_;
  std::vector<Contact> contacts_;  ///< As the step had them.
  Eigen::Index size_ = 0;
  bool needs_efc_ = false;
};

}  // namespace mujoco_adapter
