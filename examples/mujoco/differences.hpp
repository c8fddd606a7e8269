// What mjd_transitionFD does for mj_step, for the adapter's step: centred differences, to hold
// MujocoTransition against.
#pragma once

#include <mujoco/mujoco.h>

#include <optional>

#include "mujoco_stepper.hpp"

/// A beside B. Empty if a solve has not converged. The state is left as it was.
inline std::optional<Eigen::MatrixXd> transition_by_differences(const mjModel* m, mjData* d,
                                                                MujocoStepper& stepper,
                                                                double nudge) {
  using Eigen::VectorXd;
  const Eigen::Index nv = m->nv, states = 2 * nv + m->na;
  VectorXd state(mj_stateSize(m, mjSTATE_INTEGRATION));
  mj_getState(m, d, state.data(), mjSTATE_INTEGRATION);
  bool converged = true;
  const auto step = [&](Eigen::Index j, double by) {
    if (j < nv) {
      mj_integratePos(m, d->qpos, VectorXd::Unit(nv, j).eval().data(), by);
    } else {
      (j < 2 * nv ? d->qvel[j - nv] : j < states ? d->act[j - 2 * nv] : d->ctrl[j - states]) += by;
    }
    converged = stepper.step({.tolerance = 1e-13, .work_limit = 1e5}).residual < 1e-12 && converged;
    VectorXd next(m->nq + nv + m->na);
    mj_getState(m, d, next.data(), mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
    mj_setState(m, d, state.data(), mjSTATE_INTEGRATION);
    return next;
  };
  Eigen::MatrixXd result(states, states + m->nu);
  for (Eigen::Index j = 0; j < result.cols() && converged; ++j) {
    const VectorXd low = step(j, -nudge), high = step(j, nudge);
    mj_differentiatePos(m, result.col(j).data(), 2 * nudge, low.data(), high.data());
    result.col(j).tail(nv + m->na) = (high - low).tail(nv + m->na) / (2 * nudge);
  }
  return converged ? std::optional(result) : std::nullopt;
}
