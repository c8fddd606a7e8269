// A Bullet world of boxes on a floor, with z up, around whichever solver it is given.
#pragma once

#include <btBulletDynamicsCommon.h>

#include <ctime>
#include <deque>

class World {
 public:
  static constexpr btScalar step = btScalar(1) / 60;
  static constexpr btScalar gravity = btScalar(9.81);
  static constexpr btScalar friction = 0.5;

  /// `iterations` matters to Bullet's own solver only.
  World(btConstraintSolver& solver, int iterations)
      : world_(&dispatcher_, &broadphase_, &solver, &configuration_) {
    world_.setGravity({0, 0, -gravity});
    world_.getSolverInfo().m_numIterations = iterations;
    // Bullet finds new points between boxes only while they overlap. With no slop, a box that is
    // held exactly on the floor loses its points as it slides, and falls for a step.
    world_.getSolverInfo().m_linearSlop = btScalar(1e-5);
  }

  /// No box sleeps, so the solver has to hold it for the whole run.
  btRigidBody& add_box(btScalar mass, const btVector3& half_size, const btVector3& centre) {
    btBoxShape& shape = shapes_.emplace_back(half_size);
    btVector3 inertia;
    shape.calculateLocalInertia(mass, inertia);
    btRigidBody::btRigidBodyConstructionInfo box(mass, nullptr, &shape, inertia);
    box.m_startWorldTransform.setOrigin(centre);
    box.m_friction = btSqrt(friction);  // Bullet multiplies those of the two bodies.
    btRigidBody& body = bodies_.emplace_back(box);
    if (mass > 0) body.setActivationState(DISABLE_DEACTIVATION);
    world_.addRigidBody(&body);
    return body;
  }

  /// About the y axis, through a point given in the world.
  btHingeConstraint& add_hinge(btRigidBody& a, btRigidBody& b, const btVector3& pivot) {
    const btVector3 axis(0, 1, 0);
    btHingeConstraint& hinge = hinges_.emplace_back(
        a, b, pivot - a.getCenterOfMassPosition(), pivot - b.getCenterOfMassPosition(), axis, axis);
    world_.addConstraint(&hinge, true);
    return hinge;
  }

  /// Adds the floor, and calls `each_step` before every step. Returns the mean processor time of a
  /// step, in microseconds.
  double run(int steps, const auto& each_step) {
    // Last, because a manifold knows its points by their place on the older body: were that the
    // floor, a fast box would keep fewer than four.
    add_box(0, {50, 50, 1}, {0, 0, -1});
    std::clock_t spent = 0;
    for (int k = 0; k < steps; ++k) {
      each_step();
      const auto start = std::clock();
      world_.stepSimulation(step, 0);
      spent += std::clock() - start;
    }
    return 1e6 * static_cast<double>(spent) / CLOCKS_PER_SEC / steps;
  }

 private:
  std::deque<btBoxShape> shapes_;
  std::deque<btRigidBody> bodies_;
  std::deque<btHingeConstraint> hinges_;
  btDefaultCollisionConfiguration configuration_;
  btCollisionDispatcher dispatcher_{&configuration_};
  btDbvtBroadphase broadphase_;
  btDiscreteDynamicsWorld world_;
};
