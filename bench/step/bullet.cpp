// Bullet's discrete world and sequential impulse solver, at their defaults but without sleep.
#include <btBulletDynamicsCommon.h>

#include <cmath>
#include <deque>
#include <utility>

#include "step/engine.hpp"

namespace bench::step {
namespace {

Vector from_bullet(const btVector3& x) { return {x.x(), x.y(), x.z()}; }

class TimedSolver : public btSequentialImpulseConstraintSolver {
 public:
  btScalar solveGroup(btCollisionObject** bodies, int body_count, btPersistentManifold** manifolds,
                      int manifold_count, btTypedConstraint** joints, int joint_count,
                      const btContactSolverInfo& info, btIDebugDraw* drawer,
                      btDispatcher* dispatcher) override {
    const double start = thread_seconds();
    const btScalar result = btSequentialImpulseConstraintSolver::solveGroup(
        bodies, body_count, manifolds, manifold_count, joints, joint_count, info, drawer,
        dispatcher);
    seconds_ += thread_seconds() - start;
    return result;
  }

  /// Since the last call.
  double take_seconds() { return std::exchange(seconds_, 0); }

 private:
  double seconds_ = 0;
};

/// Pools that hold every pair, so that Bullet does not fall back on the heap.
btDefaultCollisionConstructionInfo pools_for(std::size_t cubes) {
  btDefaultCollisionConstructionInfo info;
  info.m_defaultMaxPersistentManifoldPoolSize += 8 * static_cast<int>(cubes);
  info.m_defaultMaxCollisionAlgorithmPoolSize += 8 * static_cast<int>(cubes);
  return info;
}

class Bullet final : public Engine {
 public:
  Bullet(const std::vector<Cube>& cubes, int iterations) : configuration_(pools_for(cubes.size())) {
    world_.setGravity({0, 0, -gravity});
    world_.getSolverInfo().m_numIterations = iterations;
    add_body(floor_, 0, {{0, 0, -floor_half_depth}, {0, 0, 0, 1}});
    for (const Cube& cube : cubes) add_body(cube_, cube_mass, cube);
  }

  double step() override {
    world_.stepSimulation(time_step, 0);  // Exactly one step, with no interpolation.
    return solver_.take_seconds();
  }
  Vector position(std::size_t cube) const override {
    return from_bullet(bodies_[cube + 1].getCenterOfMassPosition());
  }
  Vector velocity(std::size_t cube) const override {
    return from_bullet(bodies_[cube + 1].getLinearVelocity());
  }

 private:
  /// A body without mass is static.
  void add_body(btBoxShape& shape, float mass, const Cube& pose) {
    const auto& [p, q] = pose;
    btRigidBody::btRigidBodyConstructionInfo info(mass, nullptr, &shape);
    shape.calculateLocalInertia(mass, info.m_localInertia);
    info.m_startWorldTransform =
        btTransform(btQuaternion(q[0], q[1], q[2], q[3]), btVector3(p[0], p[1], p[2]));
    info.m_friction = std::sqrt(friction);  // A pair gets the product.
    btRigidBody& body = bodies_.emplace_back(info);
    if (mass > 0) body.setActivationState(DISABLE_DEACTIVATION);
    world_.addRigidBody(&body);
  }

  btBoxShape floor_{btVector3(floor_half_side, floor_half_side, floor_half_depth)};
  btBoxShape cube_{btVector3(cube_half_side, cube_half_side, cube_half_side)};
  std::deque<btRigidBody> bodies_;  ///< The floor first. They must outlive the world.
  btDefaultCollisionConfiguration configuration_;
  btCollisionDispatcher dispatcher_{&configuration_};
  btDbvtBroadphase broad_phase_;
  TimedSolver solver_;
  btDiscreteDynamicsWorld world_{&dispatcher_, &broad_phase_, &solver_, &configuration_};
};

}  // namespace

std::unique_ptr<Engine> bullet(const std::vector<Cube>& cubes, int iterations) {
  return std::make_unique<Bullet>(cubes, iterations);
}

}  // namespace bench::step
