// Stage one for a MuJoCo model: A (v* − v₀) = h k, with A = M + h D.
//
// D holds the damping of joints, tendons and actuators. Where a damper joins two branches of a
// tree, M has no entry for it. The size of that entry then goes onto both diagonals, which is no
// less than the damper's own matrix, and so is stable too.
#pragma once

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "mujoco_geoms.hpp"
#include "stiction/bodies/tree.hpp"

namespace mujoco_adapter {

class Mass {
 public:
  Mass(const mjModel* model, mjData* data)
      : m_(model), d_(data), tree_(parents_in(model)), matrix_(model->nC), impulse_(model->nv) {
    for (auto* values : {&speeds_, &forces_}) values->resize(model->nout);
  }

  /// In place of mj_fwdActuation. Sets A and h k.
  void assemble() {
    std::copy_n(d_->M, m_->nC, matrix_.begin());
    if ((m_->opt.disableflags & mjDSBL_DAMPER) == 0) add_passive();
    actuate();
    sum_forces();
  }
  /// Sets h k alone.
  void sum_forces() {
    const auto of = [this](double* forces) { return Eigen::Map<Eigen::VectorXd>(forces, m_->nv); };
    impulse_ =
        of(d_->qfrc_passive) - of(d_->qfrc_bias) + of(d_->qfrc_applied) + of(d_->qfrc_actuator);
    for (int body = 1; body < m_->nbody; ++body) {
      const double* const load = d_->xfrc_applied + 6L * body;
      if (std::any_of(load, load + 6, [](double entry) { return entry != 0; }))
        mj_applyFT(m_, d_, load, load + 3, d_->xipos + 3L * body, body, impulse_.data());
    }
    impulse_ *= m_->opt.timestep;
    for (int tree = 0; tree < m_->ntree; ++tree) {
      const int first = m_->tree_dofadr[tree];
      if (m_->tree_dofnum[tree] == 6 && m_->jnt_type[m_->dof_jntid[first]] == mjJNT_FREE)
        tumble(first);
    }
  }

  /// Then A does not depend on the controls.
  bool has_only_motors() const {
    for (int i = 0; i < m_->nactuator; ++i) {
      if (m_->actuator_gaintype[i] != mjGAIN_FIXED || m_->actuator_biastype[i] != mjBIAS_NONE ||
          m_->actuator_plugin[i] >= 0) {
        return false;
      }
    }
    return true;
  }

  const stiction::TreeMass<>& factorise() {
    tree_.factorise([&](int i, int j) { return matrix_[place(i, j)]; });
    return tree_;
  }
  const stiction::TreeMass<>& factors() const { return tree_; }
  /// h k
  const Eigen::VectorXd& impulse() const { return impulse_; }

  /// sum −= A x
  void subtract_product(const Eigen::VectorXd& x, Eigen::Ref<Eigen::VectorXd> sum) const {
    for (int i = 0; i < m_->nv; ++i) {
      const int diagonal = place(i, i);
      double own = matrix_[diagonal] * x[i];
      for (int e = m_->M_rowadr[i]; e < diagonal; ++e) {
        own += matrix_[e] * x[m_->M_colind[e]];
        sum[m_->M_colind[e]] -= matrix_[e] * x[i];
      }
      sum[i] -= own;
    }
  }

 private:
  /// Not dof_parentid, since M leaves out the zeros of a simple free body.
  static std::vector<int> parents_in(const mjModel* m) {
    std::vector<int> parents(m->nv, -1);
    for (int i = 0; i < m->nv; ++i) {
      if (m->M_rownnz[i] > 1) parents[i] = m->M_colind[m->M_rowadr[i] + m->M_rownnz[i] - 2];
    }
    return parents;
  }

  /// A row of M has the ancestors from the root on, and then the diagonal.
  int place(int i, int j) const { return m_->M_rowadr[i] + m_->M_rownnz[j] - 1; }
  bool has_entry(int i, int j) const {
    return m_->M_rownnz[j] <= m_->M_rownnz[i] && m_->M_colind[place(i, j)] == j;
  }

  /// The slope of the force (linear + poly₀ |v| + poly₁ v² + ...) v.
  static double slope(double linear, const double* poly, double speed) {
    double power = 1;
    for (int k = 0; k < mjNPOLY; ++k) linear += (k + 2) * poly[k] * (power *= std::abs(speed));
    return std::max(linear, 0.0);
  }

  void add(double damping, const double* moments, const int* columns, int count) {
    for (int k = 0; k < count && damping > 0; ++k) {
      for (int l = 0; l <= k; ++l) {
        const auto [j, i] = std::minmax(columns[k], columns[l]);
        const double entry = m_->opt.timestep * damping * moments[k] * moments[l];
        if (has_entry(i, j)) {
          matrix_[place(i, j)] += entry;
        } else {
          for (const int own : {i, j}) matrix_[place(own, own)] += std::abs(entry);
        }
      }
    }
  }
  void add_at_output(double damping, int out) {
    const int at = d_->moment_rowadr[out];
    add(damping, d_->actuator_moment + at, d_->moment_colind + at, d_->moment_rownnz[out]);
  }

  void add_passive() {
    for (int i = 0; i < m_->nv; ++i) {
      matrix_[place(i, i)] +=
          m_->opt.timestep *
          slope(m_->dof_damping[i], m_->dof_dampingpoly + long{mjNPOLY} * i, d_->qvel[i]);
    }
    for (long i = 0; i < m_->ntendon; ++i) {
      const int first = m_->ten_J_rowadr[i];
      add(slope(m_->tendon_damping[i], m_->tendon_dampingpoly + mjNPOLY * i, d_->ten_velocity[i]),
          d_->ten_J + first, m_->ten_J_colind + first, m_->ten_J_rownnz[i]);
    }
    for (long i = 0; i < m_->nactuator; ++i) {
      const int first = m_->actuator_outadr[i];
      for (int out = first; out < first + m_->actuator_outnum[i]; ++out) {
        add_at_output(slope(m_->actuator_damping[i], m_->actuator_dampingpoly + mjNPOLY * i,
                            d_->actuator_velocity[out]),
                      out);
      }
    }
  }

  /// An actuator's damping is the fall of its force at a slightly higher speed. That holds for
  /// every type and plugin, and is zero for one that is disabled or saturated.
  void actuate() {
    constexpr double nudge = 0x1p-12;
    if (has_only_motors()) return mj_fwdActuation(m_, d_);
    Eigen::Map<Eigen::VectorXd> speeds(d_->actuator_velocity, m_->nout);
    speeds_ = speeds;
    speeds.array() += nudge;
    mj_fwdActuation(m_, d_);
    forces_ = Eigen::Map<Eigen::VectorXd>(d_->actuator_force, m_->nout);
    speeds = speeds_;
    mj_fwdActuation(m_, d_);
    for (int out = 0; out < m_->nout; ++out)
      add_at_output((d_->actuator_force[out] - forces_[out]) / nudge, out);
  }

  /// Taken at the old spin, a free body's torque −ω × I ω adds energy. It is taken at the step's
  /// end if the model asks for an implicit integrator, and else at its middle, which keeps the
  /// energy.
  void tumble(int first) {
    const auto entry = [&](int i, int j) {
      const auto [low, high] = std::minmax({first + i, first + j});
      return has_entry(high, low) ? d_->M[place(high, low)] : 0;
    };
    Matrix3 inertia, offset;
    for (int k = 0; k < 9; ++k) {
      inertia(k) = entry(3 + k / 3, 3 + k % 3);
      offset(k) = entry(k / 3, 3 + k % 3);
    }
    inertia -= offset.transpose() * offset / entry(0, 0);  // About the centre of mass.
    const Vector3 start(d_->qvel + first + 3), torque = start.cross(inertia * start);
    if (torque.isZero(0)) return;
    const bool implicit =
        m_->opt.integrator == mjINT_IMPLICIT || m_->opt.integrator == mjINT_IMPLICITFAST;
    const double time = implicit ? m_->opt.timestep : m_->opt.timestep / 2;
    // Newton's method on I (ω − ω₀) + t ω × I ω = 0. MuJoCo takes one step of it.
    Vector3 spin = start;
    for (int steps = implicit ? 1 : 2; steps > 0; --steps) {
      const Vector3 momentum = inertia * spin;
      Matrix3 slopes;
      for (int k = 0; k < 3; ++k) {
        slopes.col(k) =
            inertia.col(k) + time * (spin.cross(inertia.col(k)) + Vector3::Unit(k).cross(momentum));
      }
      spin -= slopes.inverse() * (inertia * (spin - start) + time * spin.cross(momentum));
    }
    impulse_.segment<3>(first + 3) += m_->opt.timestep * (torque + inertia * (spin - start) / time);
  }

  const mjModel* m_;
  mjData* d_;
  stiction::TreeMass<> tree_;
  std::vector<double> matrix_;  ///< A, laid out like M.
  Eigen::VectorXd impulse_, speeds_, forces_;
};

}  // namespace mujoco_adapter
