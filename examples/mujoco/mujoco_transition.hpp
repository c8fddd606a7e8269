// The derivatives of a whole MujocoStepper step, x⁺ = f(x, controls), with x = (q, v, activations)
// and q in the coordinates of v. The solve is differentiated implicitly, by the library.
#pragma once

#include <mujoco/mujoco.h>

#include <memory>

#include "mujoco_conditions.hpp"
#include "mujoco_push.hpp"
#include "stiction/solvers/derivatives.hpp"

/// Of a loss. The arrays of friction have the shapes of the model's own.
struct MujocoGradient {
  Eigen::VectorXd state, ctrl;
  Eigen::VectorXd geom_friction, pair_friction, dof_frictionloss, tendon_frictionloss;
};

class MujocoTransition {
  using Values = Eigen::VectorXd;
  using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Block = mujoco_adapter::Block;

 public:
  using Derivatives = stiction::Derivatives<MujocoStepper::Contacts>;

  explicit MujocoTransition(const mjModel* model, MujocoOptions options = {})
      : m_(model),
        data_(mj_makeData(model), mj_deleteData),
        stepper_(model, data_.get(), options),
        conditions_(stepper_.parts(), data_.get()),
        derivatives_(std::make_unique<Derivatives>()),
        nv_(model->nv),
        states_(2 * model->nv + model->na),
        column_(states_),
        all_(states_ + model->nu) {}

  /// About the step that would follow this data, which it does not change. A solve that has not
  /// converged has no derivative, and its status is returned.
  stiction::Status linearise(const mjData* data,
                             stiction::Settings<> settings = {.tolerance = 1e-8}) {
    mj_copyState(m_, data, data_.get(), mjSTATE_INTEGRATION);
    settings.step = m_->opt.timestep;
    settings.work_limit = settings.work_limit.value_or(100 * MujocoStepper::usual_work_limit);
    // Contacts that are all but redundant, as under a robot that lies flat, have a mode too soft
    // for any accurate product. A trace of compliance settles it.
    for (const double give : {0.0, 1e-7, 1e-5}) {
      stepper_.parts().problem.give = give;
      // The slope of friction in a slow slip needs more digits, where they are to be had.
      stiction::Settings<> tight = settings;
      tight.tolerance /= 1000;
      const stiction::ThetaResult<> solved = stepper_.solve(tight);
      if (!solved.status.usable() || !(solved.residual <= settings.tolerance))
        return status_ = solved.status;
      if (status_ = derivatives_->factorise(stepper_.contacts(), stepper_.mass(),
                                            solved.converged() ? tight : settings);
          !status_)
        return status_;
      derivatives_->velocity().setLinSpaced(1, 2);
      if (status_ = derivatives_->reverse(); status_.code != stiction::Code::inaccurate) break;
    }
    if (!status_) return status_;
    push_ = mujoco_adapter::push_projection(stepper_.parts());
    conditions_.differentiate();
    return status_;
  }

  /// As mjd_transitionFD gives them, by rows: A = ∂x⁺/∂x and B = ∂x⁺/∂controls. Either may be null.
  stiction::Status jacobians(double* a, double* b) {
    if (!status_) return status_;
    // There are fewer new velocities than data, so it goes in reverse.
    matrix_.resize(states_, all_.size());
    for (Eigen::Index i = 0; i < nv_; ++i) {
      derivatives_->clear();
      derivatives_->velocity()[i] = 1;
      if (const stiction::Status pulled = pull(); !pulled) return pulled;
      matrix_.row(nv_ + i) = all_;
    }
    matrix_.topRows(nv_) = m_->opt.timestep * matrix_.middleRows(nv_, nv_);
    if (push_.size() > 0) {
      matrix_.topRows(nv_) -= push_.lazyProduct(matrix_.topRows(nv_)).eval();
      matrix_.topLeftCorner(nv_, nv_) -= push_;
    }
    matrix_.bottomRows(m_->na) = conditions_.of_activations();
    for_each_rotation([&](int at, const auto& of_position, const auto& of_turn) {
      for (auto column : matrix_.middleRows<3>(at).colwise()) column = of_turn * column.eval();
      matrix_.block<3, 3>(at, at) += of_position - Eigen::Matrix3d::Identity();
    });
    matrix_.diagonal().head(nv_).array() += 1;
    if (a != nullptr) Eigen::Map<RowMajor>(a, states_, states_) = matrix_.leftCols(states_);
    if (b != nullptr) Eigen::Map<RowMajor>(b, states_, m_->nu) = matrix_.rightCols(m_->nu);
    return {};
  }

  /// From a loss's gradient in x⁺ to `gradient()`. It may be given that one's own `state`.
  stiction::Status reverse(const Eigen::Ref<const Values>& next) {
    if (!status_) return status_;
    if (next.size() != states_) return {stiction::Code::bad_size};
    if (!next.allFinite()) return {stiction::Code::bad_value};
    column_ = next;
    derivatives_->clear();
    auto velocity = derivatives_->velocity();
    velocity = m_->opt.timestep * column_.head(nv_);
    for_each_rotation([&](int at, const auto& of_position, const auto& of_turn) {
      velocity.segment<3>(at) = of_turn.transpose() * velocity.segment<3>(at).eval();
      column_.segment<3>(at) = of_position.transpose() * column_.segment<3>(at).eval();
    });
    if (push_.size() > 0) {
      const Values pushed = push_.transpose().lazyProduct(velocity);
      velocity -= pushed;
      column_.head(nv_) -= pushed / m_->opt.timestep;
    }
    velocity += column_.segment(nv_, nv_);
    if (const stiction::Status pulled = pull(); !pulled) return pulled;
    all_ += conditions_.of_activations().transpose().lazyProduct(column_.tail(m_->na));
    all_.head(nv_) += column_.head(nv_);
    gradient_.state = all_.head(states_);
    gradient_.ctrl = all_.tail(m_->nu);
    gather_friction();
    return {};
  }
  const MujocoGradient& gradient() const { return gradient_; }

  /// False where the derivative is one of several, or rough: a contact is about to change its
  /// state, the velocities are not unique or nearly so, or the step has a push.
  bool smooth() {
    return status_ && derivatives_->kinks().empty() && stepper_.parts().problem.give == 0 &&
           stepper_.contacts().push_velocities().isZero(0);
  }
  /// Of the solve alone. A block's rows start at its `first_row`.
  const Derivatives& derivatives() const { return *derivatives_; }
  const MujocoStepper& stepper() const { return stepper_; }

 private:
  /// From the gradient in v⁺ that `derivatives_` has, to that in the state and the controls.
  stiction::Status pull() {
    if (const stiction::Status pulled = derivatives_->reverse(); !pulled) return pulled;
    auto momentum = derivatives_->free_velocity();
    stepper_.mass().solve_in_place(momentum);
    all_ = conditions_.of_momentum().transpose().lazyProduct(momentum) +
           conditions_.of_rows().transpose().lazyProduct(derivatives_->bias());
    return {};
  }

  /// Calls use(its first velocity, ∂q⁺/∂q, ∂q⁺/∂(h v⁺)) for each quaternion.
  void for_each_rotation(const auto& use) {
    for (int joint = 0; joint < m_->njnt; ++joint) {
      const int type = m_->jnt_type[joint];
      if (type != mjJNT_FREE && type != mjJNT_BALL) continue;
      const int at = m_->jnt_dofadr[joint] + (type == mjJNT_FREE ? 3 : 0);
      const Eigen::Vector3d turn =
          m_->opt.timestep * stepper_.contacts().velocities().segment<3>(at);
      mujoco_adapter::Matrix3 of_position, of_turn;
      mjd_quatIntegrate(turn.data(), 1, of_position.data(), of_turn.data(), nullptr);
      use(at, of_position, of_turn);
    }
  }

  void gather_friction() {
    gradient_.geom_friction.setZero(3 * m_->ngeom);
    gradient_.pair_friction.setZero(5 * m_->npair);
    gradient_.dof_frictionloss.setZero(nv_);
    gradient_.tendon_frictionloss.setZero(m_->ntendon);
    for (const Block& block : stepper_.blocks()) {
      if (block.first_row < 0) continue;
      if (block.size > 1) gather_contact(block);
      if (block.type != mjCNSTR_FRICTION_DOF && block.type != mjCNSTR_FRICTION_TENDON) continue;
      const auto& slope = derivatives_->cones<mujoco_adapter::Interval>()[block.index];
      Values& own = block.type == mjCNSTR_FRICTION_DOF ? gradient_.dof_frictionloss
                                                       : gradient_.tendon_frictionloss;
      own[block.id] = m_->opt.timestep * (slope.upper - slope.lower);
    }
  }

  void gather_contact(const Block& block) {
    if ((m_->opt.enableflags & mjENBL_OVERRIDE) != 0) return;
    const mujoco_adapter::Touch& touch = stepper_.parts().blocks.touch_of(block);
    for (int k = 0; k + 1 < block.size; ++k) {
      double slope = derivatives_->scale()[block.first_row + k + 1] / touch.round_friction();
      if (k == 0 && block.soft && mj_isPyramidal(m_) != 0) {
        // A pyramid's R goes with μ² (1 + μ²).
        const double mu = touch.friction[0];
        slope += derivatives_->compliance()[block.first_row] * block.compliance *
                 (2 / mu + 2 * mu / (1 + mu * mu));
      }
      const int kind = mujoco_adapter::kind_of_friction(k);
      (touch.listed >= 0 ? gradient_.pair_friction[5 * touch.listed + k]
                         : gradient_.geom_friction[3 * touch.friction_geom[kind] + kind]) += slope;
    }
  }

  const mjModel* m_;
  std::unique_ptr<mjData, decltype(&mj_deleteData)> data_;
  MujocoStepper stepper_;
  mujoco_adapter::Conditions conditions_;
  std::unique_ptr<Derivatives> derivatives_;
  Eigen::Index nv_, states_;
  Values column_, all_;
  Eigen::MatrixXd push_;
  RowMajor matrix_;  ///< A beside B.
  MujocoGradient gradient_;
  stiction::Status status_{stiction::Code::not_a_solution};
};
