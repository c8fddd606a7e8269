// A btConstraintSolver that hands Bullet's bodies, manifolds and joint rows to stiction. It needs
// nothing else of this folder:
//
//   StictionSolver solver;
//   btDiscreteDynamicsWorld world(&dispatcher, &broadphase, &solver, &configuration);
//
// It solves in double whatever btScalar is: in float, a mass ratio of 1,000 stalls above 1e-4.
#pragma once

#include <btBulletDynamicsCommon.h>

#include <span>
#include <vector>

#include "stiction/bodies/rigid.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/interval.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/solvers/solve.hpp"

inline Eigen::Vector3d to_eigen(const btVector3& v) { return {v.x(), v.y(), v.z()}; }
inline btVector3 to_bullet(const Eigen::Vector3d& v) {
  return {btScalar(v.x()), btScalar(v.y()), btScalar(v.z())};
}

template <>
struct stiction::BodyTraits<btRigidBody*> {
  static LockedMass<> mass(const btRigidBody* body) {
    const btVector3 m = body->getInvMass() * body->getLinearFactor();
    const btVector3& turn = body->getAngularFactor();
    const btMatrix3x3 w = body->getInvInertiaTensorWorld().scaled(turn).transpose().scaled(turn);
    return {{m[0], m[1], m[2]}, {w[0][0], w[1][1], w[2][2], w[0][1], w[0][2], w[1][2]}};
  }
  static Twist<> velocity(const btRigidBody* body) {
    return {to_eigen(body->getLinearVelocity()), to_eigen(body->getAngularVelocity())};
  }
  static void set_velocity(btRigidBody* body, const Twist<>& v) {
    body->setLinearVelocity(to_bullet(v.linear));
    body->setAngularVelocity(to_bullet(v.angular));
  }
};

class StictionSolver : public btConstraintSolver {
 public:
  stiction::Settings<> settings;  ///< The step comes from Bullet.
  int failures = 0;               ///< Solves that were refused, or did not converge.
  stiction::Status last_failure;

  btScalar solveGroup(btCollisionObject** objects, int object_count,
                      btPersistentManifold** manifolds, int manifold_count,
                      btTypedConstraint** joints, int joint_count, const btContactSolverInfo& info,
                      btIDebugDraw* /*drawer*/, btDispatcher* /*dispatcher*/) override {
    problem_.clear();
    bodies_.clear();
    points_.clear();
    for (btCollisionObject* object : std::span(objects, object_count)) index_of(object);
    for (btPersistentManifold* manifold : std::span(manifolds, manifold_count))
      add(*manifold, info);
    for (btTypedConstraint* joint : std::span(joints, joint_count)) add(*joint, info);
    for (btRigidBody* body : bodies_) {
      body->setCompanionId(-1);
      apply_forces(*body, info.m_timeStep);
    }

    settings.step = info.m_timeStep;
    const stiction::Result result = stiction::solve(problem_, bodies_, settings);
    if (!result.converged()) {
      ++failures;
      last_failure = result.status;
    }
    if (!result.status.refused()) keep_impulses();
    return btScalar(result.residual);
  }

  void reset() override {}
  // No value stands for a solver from outside, and this one asks for no multibody world.
  btConstraintSolverType getSolverType() const override { return BT_SEQUENTIAL_IMPULSE_SOLVER; }

 private:
  using Touch = stiction::Contact<stiction::Coulomb<>>;
  using JointRow = stiction::Compliant<stiction::DenseRows<stiction::Interval<>, 6>>;

  /// What a joint writes: J v = target − softness γ, with γ between the bounds.
  struct BulletRow {
    btVector3 linear_a{0, 0, 0}, angular_a{0, 0, 0}, linear_b{0, 0, 0}, angular_b{0, 0, 0};
    btScalar target = 0, softness = 0, lower = -SIMD_INFINITY, upper = SIMD_INFINITY;
  };

  /// Bullet sets the companion id aside for its solver. A kinematic body joins with no inverse
  /// mass.
  int index_of(const btCollisionObject* object) {
    auto* body = const_cast<btRigidBody*>(btRigidBody::upcast(object));
    if (body == nullptr || (body->getInvMass() == 0 && !body->isKinematicObject())) {
      return stiction::world;
    }
    if (body->getCompanionId() < 0) {
      body->setCompanionId(static_cast<int>(bodies_.size()));
      bodies_.push_back(body);
    }
    return body->getCompanionId();
  }

  /// v becomes v*.
  static void apply_forces(btRigidBody& body, btScalar h) {
    if (body.getInvMass() == 0) return;
    btVector3 spin = h * (body.getInvInertiaTensorWorld() * body.getTotalTorque());
    if ((body.getFlags() & BT_ENABLE_GYROPSCOPIC_FORCE) != 0) {
      spin += body.computeGyroscopicImpulseImplicit_Body(h);
    }
    body.setLinearVelocity(body.getLinearVelocity() + h * body.getInvMass() * body.getTotalForce());
    body.setAngularVelocity(body.getAngularVelocity() + spin);
  }

  /// Rows n, t1, t2. A manifold keeps a point's impulses from step to step, but not its tangents.
  static btMatrix3x3 frame_of(const btManifoldPoint& point) {
    btMatrix3x3 frame;
    frame[0] = point.m_normalWorldOnB;
    btPlaneSpace1(frame[0], frame[1], frame[2]);
    return frame;
  }

  btVector3 velocity_at(int body, const btVector3& arm) const {
    return body == stiction::world ? btVector3(0, 0, 0)
                                   : bodies_[body]->getVelocityInLocalPoint(arm);
  }

  /// Bullet's normal points from its second body to its first.
  void add(btPersistentManifold& manifold, const btContactSolverInfo& info) {
    const btCollisionObject *first = manifold.getBody0(), *second = manifold.getBody1();
    const int a = index_of(second), b = index_of(first);
    if (first->isStaticOrKinematicObject() && second->isStaticOrKinematicObject()) return;
    for (int i = 0; i < manifold.getNumContacts(); ++i) {
      btManifoldPoint& point = manifold.getContactPoint(i);
      const btVector3& normal = point.m_normalWorldOnB;
      const btVector3 arm_a = point.m_positionWorldOnB - second->getWorldTransform().getOrigin();
      const btVector3 arm_b = point.m_positionWorldOnA - first->getWorldTransform().getOrigin();
      const btScalar gap = point.getDistance() + info.m_linearSlop;
      const btScalar approach = normal.dot(velocity_at(a, arm_a) - velocity_at(b, arm_b));
      const btScalar bounce = approach > info.m_restitutionVelocityThreshold
                                  ? point.m_combinedRestitution * approach
                                  : 0;
      const btVector3 last(point.m_appliedImpulse, point.m_appliedImpulseLateral1,
                           point.m_appliedImpulseLateral2);
      problem_.add(Touch{.a = a,
                         .b = b,
                         .normal = to_eigen(normal).normalized(),
                         .arm_a = to_eigen(arm_a),
                         .arm_b = to_eigen(arm_b),
                         .gap = gap > 0 ? gap : info.m_erp2 * gap,
                         .cone = {point.m_combinedFriction},
                         .bias = to_eigen(-bounce * normal),
                         .impulse = to_eigen(last * frame_of(point))});
      points_.push_back(&point);
    }
  }

  void add(btTypedConstraint& joint, const btContactSolverInfo& info) {
    const btRigidBody &body_a = joint.getRigidBodyA(), &body_b = joint.getRigidBodyB();
    if (!joint.isEnabled() || body_a.getInvMass() + body_b.getInvMass() == 0) return;
    btTypedConstraint::btConstraintInfo1 size{};
    joint.getInfo1(&size);
    if (size.m_numConstraintRows == 0) return;

    rows_.assign(size.m_numConstraintRows, {.softness = info.m_globalCfm});
    btTypedConstraint::btConstraintInfo2 places{.fps = 1 / info.m_timeStep,
                                                .erp = info.m_erp,
                                                .m_J1linearAxis = rows_[0].linear_a,
                                                .m_J1angularAxis = rows_[0].angular_a,
                                                .m_J2linearAxis = rows_[0].linear_b,
                                                .m_J2angularAxis = rows_[0].angular_b,
                                                .rowskip = sizeof(BulletRow) / sizeof(btScalar),
                                                .m_constraintError = &rows_[0].target,
                                                .cfm = &rows_[0].softness,
                                                .m_lowerLimit = &rows_[0].lower,
                                                .m_upperLimit = &rows_[0].upper,
                                                .m_numIterations = info.m_numIterations,
                                                .m_damping = info.m_damping};
    joint.getInfo2(&places);

    for (const BulletRow& from : rows_) {
      JointRow row{
          {.a = index_of(&body_a), .b = index_of(&body_b), .cone = {from.lower, from.upper}}};
      for (int k = 0; k < 3; ++k) {
        row.block_a[k] = from.linear_a[k];
        row.block_a[k + 3] = from.angular_a[k];
        row.block_b[k] = from.linear_b[k];
        row.block_b[k + 3] = from.angular_b[k];
      }
      row.bias[0] = -from.target;
      row.compliance[0] = from.softness;
      problem_.add(row);
    }
  }

  /// For the next warm start, and for whoever reads the manifolds.
  void keep_impulses() {
    auto point = points_.begin();
    for (const Touch& touch : problem_.constraints<Touch>()) {
      btManifoldPoint& kept = **point++;
      const btVector3 impulse = frame_of(kept) * to_bullet(touch.impulse);
      kept.m_appliedImpulse = impulse[0];
      kept.m_appliedImpulseLateral1 = impulse[1];
      kept.m_appliedImpulseLateral2 = impulse[2];
    }
  }

  stiction::Problem<btRigidBody*, Touch, JointRow, stiction::Exact> problem_;
  std::vector<btRigidBody*> bodies_;
  std::vector<btManifoldPoint*> points_;
  std::vector<BulletRow> rows_;
};
