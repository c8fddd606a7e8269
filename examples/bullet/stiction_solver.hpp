// A btConstraintSolver that hands Bullet's bodies, manifolds and joint rows to stiction. It needs
// this folder's stiction_*.hpp and nothing else:
//
//   StictionSolver solver;
//   btDiscreteDynamicsWorld world(&dispatcher, &broadphase, &solver, &configuration);
//
// It solves in double whatever btScalar is: in float, a mass ratio of 1,000 stalls above 1e-4.
// For a game's budget, in float, set `solver.substeps = stiction::Substeps{8}`.
#pragma once

#include <btBulletDynamicsCommon.h>

#include <optional>
#include <span>
#include <vector>

#include "stiction_batch.hpp"
#include "stiction_bodies.hpp"
#include "stiction_contacts.hpp"
#include "stiction_decoupler.hpp"
#include "stiction_joints.hpp"
#include "stiction_starts.hpp"
#include "stiction_substeps.hpp"

class StictionSolver : public btConstraintSolver {
 public:
  stiction::Settings<> settings{.work_limit = 20'000};  ///< The step comes from Bullet.
  /// If set, a step has this fixed budget, in float, and `settings` is not used.
  std::optional<stiction::Substeps> substeps;
  double max_push_speed = 1;  ///< Under substeps: the fastest that an overlap is pushed out.
  int failures = 0;           ///< Calls that met bad input, or did not converge.
  /// Calls in which a joint had to give way a little, as one of two hinges on a door does. They are
  /// no failure.
  int strained = 0;
  /// For a bad mass or velocity, the index is the body's in the world's array of objects.
  stiction::Status last_failure;

  btScalar solveGroup(btCollisionObject** objects, int object_count,
                      btPersistentManifold** manifolds, int manifold_count,
                      btTypedConstraint** joints, int joint_count, const btContactSolverInfo& info,
                      btIDebugDraw* /*drawer*/, btDispatcher* /*dispatcher*/) override {
    bodies_.clear();
    contacts_.clear();
    joints_.clear();
    batch_.clear();
    push_.clear();
    batch_.substepped = substeps.has_value();
    batch_.max_push_speed = max_push_speed;
    batch_.look_ahead = look_ahead(info.m_timeStep);
    stiction::Status fault;
    for (btCollisionObject* object : std::span(objects, object_count)) {
      bodies_.end_of(object, info, fault);
    }
    for (btPersistentManifold* manifold : std::span(manifolds, manifold_count)) {
      contacts_.add(*manifold, bodies_, info, batch_, push_, fault);
    }
    for (btTypedConstraint* joint : std::span(joints, joint_count)) {
      joints_.add(*joint, bodies_, info, batch_, fault);
    }
    bodies_.copy_to(batch_.bodies);

    const double residual = substeps ? take_substeps(info, fault) : converge(info, fault);
    if (!fault) {
      ++failures;
      last_failure = fault;
    }
    return btScalar(residual);
  }

  void prepareSolve(int /*bodies*/, int /*manifolds*/) override { starts_.begin_step(); }
  void allSolved(const btContactSolverInfo& /*info*/, btIDebugDraw* /*drawer*/) override {
    starts_.end_step();
  }
  void reset() override { starts_ = {}; }
  // No value stands for a solver from outside, and this one asks for no multibody world.
  btConstraintSolverType getSolverType() const override { return BT_SEQUENTIAL_IMPULSE_SOLVER; }

 private:
  static constexpr double most_strain = 0.005;  // In metres or radians.

  /// Over n substeps a constant force moves a body by (n + 1) / 2n of h² f / m. Rows taken at the
  /// start of the step would then feed a swing, as explicit Euler does. Taken (n − 1) / 2n of the
  /// way through it, they make a leapfrog step, which is symplectic.
  btScalar look_ahead(btScalar step) const {
    return substeps && substeps->valid() ? step * (1 - 1 / btScalar(substeps->count)) / 2 : 0;
  }

  /// Returns the residual.
  double converge(const btContactSolverInfo& info, stiction::Status& fault) {
    settings.step = info.m_timeStep;
    stiction::Result result = solver_.solve(batch_, settings);
    if (contacts_.update_rolling(batch_)) {
      bodies_.copy_to(batch_.bodies);
      result = solver_.solve(batch_, settings);
    }
    if (result.status.jammed() && result.status.kind == stiction_bullet::BatchSolver::joint_rows &&
        result.velocity_error * info.m_timeStep < info.m_erp * most_strain) {
      ++strained;
    } else if (!result.converged()) {
      fault = result.status;
    }
    contacts_.write(batch_);
    joints_.write(batch_, info);
    bodies_.write(batch_.bodies);

    if (!push_.unconstrained()) push_apart(info);
    return result.residual;
  }

  /// Returns the residual if the scheme measures it, and else 0.
  double take_substeps(const btContactSolverInfo& info, stiction::Status& fault) {
    if ((info.m_solverMode & SOLVER_USE_WARMSTARTING) != 0) contacts_.recall(starts_, batch_);
    bodies_.copy_old_velocities_to(old_velocities_);
    const auto solve = [&] {
      decoupler_.apply(batch_);
      const stiction::Result solved =
          substepper_.solve(batch_, old_velocities_, info.m_timeStep, *substeps);
      if (decoupler_.undo(batch_)) return solved;
      bodies_.copy_to(batch_.bodies);
      return substepper_.solve(batch_, old_velocities_, info.m_timeStep, *substeps);
    };
    stiction::Result result = solve();
    if (contacts_.update_rolling(batch_)) {
      bodies_.copy_to(batch_.bodies);
      result = solve();
    }
    if (!result.status.usable()) fault = result.status;
    contacts_.write(batch_);
    joints_.write(batch_, info);
    bodies_.write(batch_.bodies);
    bodies_.advance_by_means(substepper_.means, batch_.bodies, info.m_timeStep);
    contacts_.keep(substepper_.plain_starts, substepper_.general_starts, starts_);
    return substeps->measure ? result.residual : 0;
  }

  /// Bullet's split impulse. A few sweeps only: the exact way out of a wedge may be metres.
  void push_apart(const btContactSolverInfo& info) {
    for (const auto& body : batch_.bodies) push_.bodies.push_back({.mass = body.mass});
    stiction::Settings<> brief = settings;
    brief.max_sweeps = 10;
    (void)solver_.solve(push_, brief);
    bodies_.displace(push_.bodies, info);
  }

  stiction_bullet::Bodies bodies_;
  stiction_bullet::Contacts contacts_;
  stiction_bullet::Joints joints_;
  stiction_bullet::Batch batch_;
  stiction_bullet::Batch push_;  ///< The deep overlaps, which move poses and not velocities.
  stiction_bullet::BatchSolver solver_;
  stiction_bullet::SubstepSolver substepper_;
  stiction_bullet::Decoupler decoupler_;
  stiction_bullet::Starts starts_;
  std::vector<stiction::Twist<>> old_velocities_;
};
