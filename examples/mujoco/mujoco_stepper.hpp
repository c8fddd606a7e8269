// Steps a MuJoCo model by the two-stage scheme. MuJoCo supplies M, the forces, the contacts and
// their Jacobians; its own constraint solver does not run.
#pragma once

#include <mujoco/mujoco.h>

#include <cstdint>

#include "stiction/cones/coulomb.hpp"
#include "stiction/dynamics/theta.hpp"

class MujocoStepper {
  using Values = Eigen::VectorXd;
  using Rows = Eigen::Matrix<double, 3, Eigen::Dynamic, Eigen::RowMajor>;

 public:
  MujocoStepper(const mjModel* model, mjData* data) : m_(model), d_(data) {}

  /// In place of mj_step. Unless the result says `advanced`, the state has not changed.
  stiction::ThetaResult<> step(double tolerance) {
    mj_fwdKinematics(m_, d_);
    mj_makeM(m_, d_);
    mj_factorM(m_, d_);
    mj_collision(m_, d_);
    mj_transmission(m_, d_);
    mj_fwdVelocity(m_, d_);
    mj_fwdActuation(m_, d_);
    mj_fwdAcceleration(m_, d_);

    // Stage one, explicit: v* = v₀ + h M⁻¹ k, and A = M.
    const double h = m_->opt.timestep;
    Eigen::Map<Values> velocity(d_->qvel, m_->nv);
    const auto inverse_mass = [this](const Values& impulse) {
      Values change(impulse.size());
      mj_solveM(m_, d_, change.data(), impulse.data(), 1);
      return change;
    };
    const stiction::FreeMotion<> motion{
        .mass = {static_cast<int>(m_->nv), inverse_mass},
        .velocity = velocity + h * Eigen::Map<Values>(d_->qacc_smooth, m_->nv)};

    // Stage two: A (v − v*) = J'γ.
    add_contacts();
    auto result = contacts_.solve(motion, {.step = h, .tolerance = tolerance},
                                  stiction::FixedPoint{stiction::momentum});
    if (!result.converged()) return result;

    velocity = contacts_.velocities();
    mj_integratePos(m_, d_->qpos, d_->qvel, h);
    d_->time += h;
    result.advanced = true;
    return result;
  }

 private:
  /// The rows of MuJoCo's frame are the normal, from the first geom to the second, and two
  /// tangents.
  void add_contacts() {
    contacts_.clear();
    Rows first(3, m_->nv), second(3, m_->nv), rows(3, m_->nv);
    std::uint64_t last_pair = 0, within_pair = 0;
    for (int i = 0; i < d_->ncon; ++i) {
      const mjContact& contact = d_->contact[i];
      mj_jac(m_, d_, first.data(), nullptr, contact.pos, m_->geom_bodyid[contact.geom[0]]);
      mj_jac(m_, d_, second.data(), nullptr, contact.pos, m_->geom_bodyid[contact.geom[1]]);
      second -= first;
      mju_mulMatMat(rows.data(), contact.frame, second.data(), 3, 3, static_cast<int>(m_->nv));

      // The contacts of a pair of geoms come one after another.
      const std::uint64_t pair = std::uint64_t(contact.geom[0]) * m_->ngeom + contact.geom[1];
      within_pair = pair == last_pair ? within_pair + 1 : 0;
      last_pair = pair;
      contacts_.add(pair * mjMAXCONPAIR + within_pair, rows,
                    {.cone = {contact.dim > 1 ? contact.friction[0] : 0}, .gap = contact.dist});
    }
  }

  const mjModel* m_;
  mjData* d_;
  stiction::GeneralisedContacts<stiction::Coulomb<>, stiction::Exact> contacts_;
};
