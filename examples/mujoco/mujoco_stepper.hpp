// Steps a MuJoCo model by the two-stage scheme. MuJoCo supplies M, the forces, the equalities' rows
// and the sensors, and advances the state; its own constraint solver does not run.
#pragma once

#include <mujoco/mujoco.h>

#include <chrono>
#include <concepts>
#include <memory>

#include "mujoco_mass.hpp"
#include "mujoco_report.hpp"

struct MujocoOptions {
  /// Gives contacts and limits the model's own `solref` and `solimp`. Friction still holds.
  bool soft_contacts = false;
};

namespace mujoco_adapter {

/// What a step is made of. They point to one another, and to a shallow copy of the user's model.
struct Parts {
  Parts(const mjModel* given, mjData* data, MujocoOptions options)
      : model(*given),
        mass(&model, data),
        contacts(&model, data, options.soft_contacts),
        blocks(&model, data, contacts, options.soft_contacts),
        problem(&model, blocks),
        report(&model, data, contacts, blocks),
        before(&model, data),
        after(&model, data),
        free_velocity(given->nv) {}

  mjModel model;
  Mass mass;
  Contacts contacts;
  Blocks blocks;
  Problem problem;
  Report report;
  BodyVelocities before, after;
  Eigen::VectorXd free_velocity;
};

}  // namespace mujoco_adapter

class MujocoStepper {
  using Values = Eigen::VectorXd;
  using Clock = std::chrono::steady_clock;

 public:
  using Contacts = mujoco_adapter::Problem::Solver;

  /// The work of a step whose settings have no `work_limit`, in sweeps of all its rows.
  static constexpr double usual_work_limit = 900;

  MujocoStepper(const mjModel* model, mjData* data, MujocoOptions options = {})
      : m_(model),
        d_(data),
        parts_(std::make_unique<mujoco_adapter::Parts>(model, data, options)) {}

  /// In place of mj_step. Unless the result says `advanced`, the state has not changed. A solve
  /// that runs into a limit still advances, and its status says so. The step is the model's own.
  stiction::ThetaResult<> step(const stiction::Settings<>& settings = {}) {
    stiction::ThetaResult<> result = solve(settings);
    result.advanced = result.stage == stiction::ThetaStage::contact && result.status.usable();
    if (result.advanced) advance();
    return result;
  }
  stiction::ThetaResult<> step(std::floating_point auto tolerance) {
    return step({.tolerance = tolerance});
  }

  /// In place of mj_forward: all of a step but the change of state.
  stiction::ThetaResult<> solve(stiction::Settings<> settings = {}) {
    if (const char* const cause = unsupported())
      return {.status = {stiction::Code::bad_setting}, .cause = cause};
    if (!Eigen::Map<Values>(d_->qpos, m_->nq).allFinite() ||
        !Eigen::Map<Values>(d_->mocap_pos, 3 * m_->nmocap).allFinite() ||
        !Eigen::Map<Values>(d_->mocap_quat, 4 * m_->nmocap).allFinite()) {
      return {.status = {stiction::Code::bad_value}, .cause = "a position is not finite"};
    }
    if (!velocity().allFinite()) return {.status = {stiction::Code::bad_velocity}};
    if (!Eigen::Map<Values>(d_->ctrl, m_->nu).allFinite())
      return {.status = {stiction::Code::bad_value}, .cause = "a control is not finite"};
    const int overflows = overflow_count();
    const auto start = Clock::now();
    forward();
    const auto middle = Clock::now();
    stiction::ThetaResult<> result;
    if (overflow_count() == overflows) result = solve_rows(settings, start);
    solve_seconds_ = std::chrono::duration<double>(Clock::now() - middle).count();
    if (result.stage == stiction::ThetaStage::contact && result.status.usable()) report();
    if (overflow_count() == overflows) return result;
    return {
        .status = {stiction::Code::out_of_storage},
        .cause = "MuJoCo has no room for the constraints: raise `memory` in the model's <size>"};
  }

  const mjModel* model() const { return m_; }
  /// Of the last step: the wall time from A's factorisation to the end of the solve.
  double solve_seconds() const { return solve_seconds_; }

  /// The last step's problem, as `Derivatives` takes it: its rows, A and v*.
  Contacts& contacts() { return parts_->problem.solver; }
  const stiction::TreeMass<>& mass() const { return parts_->mass.factors(); }
  const Values& free_velocity() const { return parts_->free_velocity; }
  /// What those rows stand for. A block's place here is its key.
  std::span<const mujoco_adapter::Block> blocks() const { return parts_->blocks.all; }
  /// A contact's place in mjData::contact, or −1.
  int contact_of(const mujoco_adapter::Block& block) const {
    return block.is_contact() ? parts_->contacts.all[block.id].reported : -1;
  }
  /// For mujoco_transition.hpp.
  mujoco_adapter::Parts& parts() { return *parts_; }

 private:
  /// Beyond this, what is still violated waits for the next step.
  static constexpr int most_solves = 8;

  Eigen::Map<Values> velocity() const { return {d_->qvel, m_->nv}; }

  const char* unsupported() const {
    if (m_->nflex > 0) return "the model has a flex, which is not supported";
    if (m_->flg_adhesion)
      return "the model has a geom or a pair with adhesion, which is not supported";
    return nullptr;
  }
  int overflow_count() const {
    return d_->warning[mjWARN_CONTACTFULL].number + d_->warning[mjWARN_CNSTRFULL].number;
  }

  /// All of mj_forward that comes before the constraint solver.
  void forward() {
    // A new copy, so that changes to the model take effect.
    mjModel* const m = &(parts_->model = *m_);
    m->opt.disableflags |= mjDSBL_EULERDAMP;  // A has it.
    m->opt.enableflags &= ~(mjENBL_SLEEP | mjENBL_DIAGEXACT);
    const bool energy = (m->opt.enableflags & mjENBL_ENERGY) != 0;
    d_->flg_energypos = d_->flg_energyvel = d_->flg_subtreevel = d_->flg_rnepost = false;
    mj_fwdKinematics(m, d_);
    mj_makeM(m, d_);
    mj_factorM(m, d_);
    parts_->before.set(d_->qvel);
    parts_->contacts.find(parts_->before);
    parts_->blocks.list();
    parts_->report.make_rows([](const auto& /*block*/) { return false; });
    parts_->blocks.list_equalities();
    mj_transmission(m, d_);
    mj_sensorPos(m, d_);
    if (energy) mj_energyPos(m, d_);
    mj_fwdVelocity(m, d_);
    mj_sensorVel(m, d_);
    if (energy) mj_energyVel(m, d_);
    if (mjcb_control != nullptr && (m->opt.disableflags & mjDSBL_ACTUATION) == 0)
      mjcb_control(m_, d_);
    parts_->mass.assemble();
    mj_fwdAcceleration(m, d_);
  }

  /// Its solves share the limits.
  stiction::ThetaResult<> solve_rows(stiction::Settings<> settings, Clock::time_point start) {
    auto& [model, mass, contacts, blocks, problem, report, before, after, free] = *parts_;
    const stiction::TreeMass<>& factors = mass.factorise();
    free = mass.impulse();
    if (factors.valid()) factors.solve_in_place(free);
    free += velocity();

    problem.clear();
    after.set(free.data());
    problem.add_likely(free.data(), after);
    settings.step = m_->opt.timestep;
    const double time_limit = settings.time_limit;
    const double work_limit =
        settings.work_limit.value_or(usual_work_limit / problem.largest_share());
    double work = 0;
    bool searched = false;
    for (int solves = 1, sweeps = 0;; ++solves) {
      // A later solve has new rows, so it always gets a little.
      settings.work_limit = solves == 1 ? work_limit : std::max(work_limit - work, work_limit / 8);
      if (time_limit >= 0 && std::isfinite(time_limit)) {
        const std::chrono::duration<double> spent = Clock::now() - start;
        settings.time_limit = std::max(time_limit - spent.count(), time_limit / 8);
      }
      stiction::ThetaResult<> result = problem.solver.solve(factors, free, settings);
      result.sweeps = sweeps += result.sweeps;
      result.work = work += result.work;
      if (!result.status.usable()) return result;
      const double* const solved = problem.solver.velocities().data();
      after.set(solved);
      if (solves == most_solves) return result;
      if (problem.add_violated(solved, after)) continue;
      if (std::exchange(searched, true)) return result;
      contacts.find_more(after, before);
      blocks.list_new_contacts();
      if (!problem.add_violated(solved, after)) return result;
    }
  }

  void report() {
    Eigen::Map<Values>(d_->qacc, m_->nv) =
        (contacts().velocities() - velocity()) / m_->opt.timestep;
    parts_->report.write_forces(parts_->problem);
    mj_sensorAcc(&parts_->model, d_);
  }

  void advance() {
    mj_Euler(&parts_->model, d_);  // With the activations, the histories, the plugins and the time.
    const Values& push = contacts().push_velocities();
    if (!push.isZero(0)) mj_integratePos(m_, d_->qpos, push.data(), m_->opt.timestep);
  }

  const mjModel* m_;
  mjData* d_;
  std::unique_ptr<mujoco_adapter::Parts> parts_;
  double solve_seconds_ = 0;
};
