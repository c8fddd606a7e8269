// Bullet's sequential impulse solver on a scene, through rigid bodies and contact manifolds. With
// the argument "interleaved" a contact's friction rows follow its normal row.
#include <BulletCollision/NarrowPhaseCollision/btPersistentManifold.h>
#include <BulletDynamics/ConstraintSolver/btSequentialImpulseConstraintSolver.h>
#include <BulletDynamics/Dynamics/btRigidBody.h>

#include <deque>

#include "support/solver.hpp"

namespace {

using bench::Vec3;

btVector3 to_bullet(const Vec3& x) { return {btScalar(x[0]), btScalar(x[1]), btScalar(x[2])}; }
Vec3 from_bullet(const btVector3& x) { return {x.x(), x.y(), x.z()}; }

class Bullet {
 public:
  Bullet(const bench::Scene& scene, bool interleaved) : scene_(&scene) {
    // The whole gap goes into the bias, and friction has two rows along the scene's tangents.
    info_.m_timeStep = btScalar(scene.step);
    info_.m_erp2 = 1;
    info_.m_splitImpulse = 0;
    // A cold start. With the mode itself off, Bullet would not write its impulses back.
    info_.m_warmstartingFactor = 0;
    info_.m_solverMode = SOLVER_SIMD | SOLVER_USE_WARMSTARTING | SOLVER_USE_2_FRICTION_DIRECTIONS |
                         SOLVER_ENABLE_FRICTION_DIRECTION_CACHING |
                         (interleaved ? SOLVER_INTERLEAVE_CONTACT_AND_FRICTION_CONSTRAINTS : 0);

    bodies_.emplace_back(btScalar(0), nullptr, nullptr);
    for (const bench::Body& body : scene.bodies) {
      btRigidBody& made =
          bodies_.emplace_back(btScalar(body.mass), nullptr, nullptr, to_bullet(body.moments));
      made.setCenterOfMassTransform(
          btTransform(btQuaternion::getIdentity(), to_bullet(body.position)));
      made.setFlags(0);  // No gyroscopic term.
      moving_.push_back(&made);
    }
    for (std::size_t i = 0; i < scene.contacts.size(); ++i) {
      const bench::Contact& contact = scene.contacts[i];
      // Bullet's impulse acts on its first body, which is our b.
      const btRigidBody& first = bodies_[contact.b + 1];
      const btRigidBody& second = bodies_[contact.a + 1];
      if (i == 0 || !same_manifold(scene.contacts[i - 1], contact)) {
        touching_.push_back(&manifolds_.emplace_back(&first, &second, 0, btScalar(1), btScalar(1)));
      }
      btManifoldPoint point(to_bullet(contact.arm_b), to_bullet(contact.arm_a),
                            to_bullet(contact.normal), btScalar(contact.gap));
      point.m_positionWorldOnA = first.getCenterOfMassPosition() + point.m_localPointA;
      point.m_positionWorldOnB = second.getCenterOfMassPosition() + point.m_localPointB;
      point.m_combinedFriction = btScalar(scene.friction);
      point.m_lateralFrictionDir1 = to_bullet(contact.frame()[1]);
      point.m_lateralFrictionDir2 = to_bullet(contact.frame()[2]);
      point.m_contactPointFlags = BT_CONTACT_FLAG_LATERAL_FRICTION_INITIALIZED;
      manifolds_.back().addManifoldPoint(point);
    }
  }

  void reset() {
    for (std::size_t i = 0; i < scene_->bodies.size(); ++i) {
      bodies_[i + 1].setLinearVelocity(to_bullet(scene_->bodies[i].free.linear));
      bodies_[i + 1].setAngularVelocity(to_bullet(scene_->bodies[i].free.angular));
    }
  }

  int solve(const bench::Request& request) {
    info_.m_numIterations = request.sweeps;
    solver_.solveGroup(moving_.data(), static_cast<int>(moving_.size()), touching_.data(),
                       static_cast<int>(touching_.size()), nullptr, 0, info_, nullptr, nullptr);
    return solver_.m_analyticsData.m_numIterationsUsed;
  }

  bench::Answer answer() const {
    bench::Answer result;
    for (const btPersistentManifold& manifold : manifolds_) {
      for (int k = 0; k < manifold.getNumContacts(); ++k) {
        const btManifoldPoint& p = manifold.getContactPoint(k);
        result.impulses.push_back(
            from_bullet(p.m_appliedImpulse * p.m_normalWorldOnB +
                        p.m_appliedImpulseLateral1 * p.m_lateralFrictionDir1 +
                        p.m_appliedImpulseLateral2 * p.m_lateralFrictionDir2));
      }
    }
    for (std::size_t i = 1; i < bodies_.size(); ++i) {
      result.velocities.push_back({from_bullet(bodies_[i].getLinearVelocity()),
                                   from_bullet(bodies_[i].getAngularVelocity())});
    }
    return result;
  }

 private:
  const bench::Scene* scene_;
  std::deque<btRigidBody> bodies_;  ///< The ground first.
  std::deque<btPersistentManifold> manifolds_;
  std::vector<btCollisionObject*> moving_;
  std::vector<btPersistentManifold*> touching_;
  btContactSolverInfo info_;
  btSequentialImpulseConstraintSolver solver_;
};

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(bench::local<Bullet>(argc > 1 && std::string(argv[1]) == "interleaved"));
}
