// A Bullet world with z up, and a way to run one under both solvers.
#pragma once

#include <btBulletDynamicsCommon.h>
#include <doctest/doctest.h>

#include <cmath>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "bullet/stiction_solver.hpp"

namespace test {

/// Calls `before_solve` between collision detection and the solver.
struct HookedWorld : btDiscreteDynamicsWorld {
  using btDiscreteDynamicsWorld::btDiscreteDynamicsWorld;
  std::function<void()> before_solve = [] {};

  void solveConstraints(btContactSolverInfo& info) override {
    before_solve();
    btDiscreteDynamicsWorld::solveConstraints(info);
  }
};

class BulletScene {
 public:
  static constexpr btScalar h = btScalar(1) / 60;
  static constexpr btScalar g = 10;

  explicit BulletScene(btConstraintSolver& solver)
      : world(&dispatcher_, &broadphase_, &solver, &configuration_) {
    world.setGravity({0, 0, -g});
    info().m_numIterations = 200;  // Enough for Bullet to converge in these small worlds.
    info().m_linearSlop = 1e-5F;   // Boxes keep their points only while they overlap.
  }
  BulletScene(const BulletScene&) = delete;
  BulletScene& operator=(const BulletScene&) = delete;
  ~BulletScene() { gContactAddedCallback = nullptr; }

  btContactSolverInfo& info() { return world.getSolverInfo(); }

  /// Anything that the world points to, kept for as long as the world.
  template <class X, class... Arguments>
  X& make(Arguments&&... arguments) {
    const std::shared_ptr<X> made(new X(std::forward<Arguments>(arguments)...));
    parts_.push_back(made);
    return *made;
  }

  /// Bullet multiplies the friction of two bodies: 0.5 here, and 1 for the floor.
  btRigidBody& body(btScalar mass, btCollisionShape& shape, const btVector3& centre) {
    btVector3 inertia;
    shape.calculateLocalInertia(mass, inertia);
    auto& made = make<btRigidBody>(mass, nullptr, &shape, inertia);
    made.setCenterOfMassTransform(btTransform(btQuaternion::getIdentity(), centre));
    if (mass > 0) made.setActivationState(DISABLE_DEACTIVATION);
    world.addRigidBody(&made);
    return made;
  }
  btRigidBody& box(btScalar mass, const btVector3& centre,
                   const btVector3& half_size = {0.5, 0.5, 0.5}) {
    return body(mass, make<btBoxShape>(half_size), centre);
  }
  btRigidBody& ball(btScalar mass, const btVector3& centre) {
    return body(mass, make<btSphereShape>(0.5F), centre);
  }
  /// Add it last: a manifold knows its points by their place on the older body.
  btRigidBody& floor() {
    btRigidBody& made = box(0, {0, 0, -1}, {30, 30, 1});
    made.setFriction(1);
    return made;
  }

  template <class Joint, class... Arguments>
  Joint& joint(Arguments&&... arguments) {
    auto& made = make<Joint>(std::forward<Arguments>(arguments)...);
    world.addConstraint(&made);
    return made;
  }
  /// Hangs a body from the point 1 m above its centre.
  btPoint2PointConstraint& hang(btRigidBody& load) {
    return joint<btPoint2PointConstraint>(load, btVector3(0, 0, 1));
  }

  /// Edits each point that the object gains, in Bullet's contact callback.
  static void on_contact(btCollisionObject& object, std::function<void(btManifoldPoint&)> edit) {
    static std::function<void(btManifoldPoint&)> current;
    current = std::move(edit);
    object.setCollisionFlags(object.getCollisionFlags() |
                             btCollisionObject::CF_CUSTOM_MATERIAL_CALLBACK);
    gContactAddedCallback = [](btManifoldPoint& point, auto*, int, int, auto*, int, int) {
      current(point);
      return true;
    };
  }

  void run(int steps) {
    for (int k = 0; k < steps; ++k) world.stepSimulation(h, 0);
  }

 private:
  std::vector<std::shared_ptr<void>> parts_;
  btDefaultCollisionConfiguration configuration_;
  btCollisionDispatcher dispatcher_{&configuration_};
  btDbvtBroadphase broadphase_;

 public:
  HookedWorld world;
};

/// A figure of one world, under each solver.
struct BothSolvers {
  double ours, bullets;
  int failures;
  stiction::Status last_failure;

  explicit BothSolvers(const std::function<double(BulletScene&)>& figure) {
    const auto under = [&](btConstraintSolver& solver) {
      BulletScene scene(solver);
      return figure(scene);
    };
    StictionSolver stiction_solver;
    btSequentialImpulseConstraintSolver bullet_solver;
    ours = under(stiction_solver);
    bullets = under(bullet_solver);
    failures = stiction_solver.failures;
    last_failure = stiction_solver.last_failure;
  }

  /// Both give the expected figure, and the plug-in reports `fault`.
  void give(double expected, double tolerance, stiction::Code fault = stiction::Code::ok) const {
    INFO("ours ", ours, ", Bullet's ", bullets, ", expected ", expected, "; ", failures,
         " failures, ", doctest::String(last_failure.message()));
    CHECK(std::abs(ours - expected) <= tolerance);
    CHECK(std::abs(bullets - expected) <= tolerance);
    CHECK(last_failure.code == fault);
    CHECK((failures == 0) == (fault == stiction::Code::ok));
  }
  /// Where there is no closed form.
  void agree(double tolerance) const { give(bullets, tolerance); }
};

}  // namespace test
