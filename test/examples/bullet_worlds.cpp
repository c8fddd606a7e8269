// Bullet worlds under btSequentialImpulseConstraintSolver and under the plug-in.
#include <BulletCollision/CollisionDispatch/btGhostObject.h>
#include <BulletCollision/CollisionDispatch/btSimulationIslandManager.h>
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "support/bullet_scene.hpp"
#include "support/random.hpp"

namespace {

using stiction::Code;
using test::BothSolvers;
using Scene = test::BulletScene;

constexpr double h = Scene::h, g = Scene::g;
constexpr double erp = 0.2, slop = 1e-5;  // The first is Bullet's default.
// Made at run time: under -ffast-math a compiler may drop a NaN that it can see.
const btScalar not_a_number = btScalar(std::stod("nan"));

const btVector3& centre(const btRigidBody& body) { return body.getCenterOfMassPosition(); }

void tilt(btRigidBody& body, btScalar angle) {
  body.setCenterOfMassTransform(btTransform(btQuaternion({1, 2, 3}, angle), centre(body)));
}

void make_kinematic(btRigidBody& body) {
  body.setCollisionFlags(body.getCollisionFlags() | btCollisionObject::CF_KINEMATIC_OBJECT);
  body.setActivationState(DISABLE_DEACTIVATION);
}

/// Two stacked boxes stand 10 m from a box that `spoil` may change. They should not move.
void bystanders_rest(Code fault, const std::function<void(Scene&, btRigidBody&)>& spoil) {
  BothSolvers([&](Scene& scene) {
    btRigidBody& odd = scene.box(1, {0, 0, 0.5});
    scene.box(1, {10, 0, 0.5});
    const btRigidBody& top = scene.box(1, {10, 0, 1.5});
    scene.floor();
    spoil(scene, odd);
    scene.run(30);
    return centre(top).distance({10, 0, 1.5});
  }).give(0, 1e-4, fault);
}

void bystanders_rest_beside_point(Code fault, const std::function<void(btManifoldPoint&)>& edit) {
  bystanders_rest(fault, [&](Scene& scene, btRigidBody& odd) {
    scene.world.before_solve = [&] {
      btDispatcher& dispatcher = *scene.world.getDispatcher();
      for (int i = 0; i < dispatcher.getNumManifolds(); ++i) {
        btPersistentManifold& manifold = *dispatcher.getManifoldByIndexInternal(i);
        if (manifold.getBody0() == &odd) edit(manifold.getContactPoint(0));
      }
    };
  });
}

/// A ball joint whose first row can be edited.
struct EditedJoint : btPoint2PointConstraint {
  using Edit = std::function<void(btConstraintInfo2&)>;
  Edit edit;

  EditedJoint(btRigidBody& body, Edit how)
      : btPoint2PointConstraint(body, {0, 0, 1}), edit(std::move(how)) {}
  void getInfo2(btConstraintInfo2* rows) override {
    btPoint2PointConstraint::getInfo2(rows);
    edit(*rows);
  }
};

void bystanders_rest_beside_row(Code fault, const EditedJoint::Edit& edit) {
  bystanders_rest(fault,
                  [&](Scene& scene, btRigidBody& odd) { scene.joint<EditedJoint>(odd, edit); });
}

/// How far a ball sinks into the floor at rest, the slop apart.
BothSolvers sinking(btScalar mass, const std::function<void(Scene&, btRigidBody&)>& soften) {
  return BothSolvers([&](Scene& scene) {
    btRigidBody& ball = scene.ball(mass, {0, 0, 0.5});
    scene.floor();
    soften(scene, ball);
    scene.run(120);
    return 0.5 - slop - centre(ball).z();
  });
}

}  // namespace

TEST_CASE("A character's ghost is an obstacle, and costs no other body its solve") {
  const auto add_ghost = [](Scene& scene, const btVector3& place) {
    auto& ghost = scene.make<btPairCachingGhostObject>();
    ghost.setCollisionShape(&scene.make<btBoxShape>(btVector3(0.5, 0.5, 0.5)));
    ghost.setCollisionFlags(btCollisionObject::CF_CHARACTER_OBJECT);
    ghost.setWorldTransform(btTransform(btQuaternion::getIdentity(), place));
    scene.world.addCollisionObject(&ghost, btBroadphaseProxy::CharacterFilter,
                                   btBroadphaseProxy::AllFilter);
  };
  bystanders_rest(Code::ok, [&](Scene& scene, btRigidBody&) { add_ghost(scene, {0, 3, 0.49F}); });
  BothSolvers([&](Scene& scene) {
    const btRigidBody& hat = scene.box(1, {0, 0, 1.49F});
    add_ghost(scene, {0, 0, 0.49F});
    scene.floor();
    scene.run(30);
    return centre(hat).z();
  }).give(1.49, 1e-4);
}

TEST_CASE("A tilted body with a zero principal moment is solved like any other") {
  for (const btScalar angle : {0.3F, 0.7F, 1.1F, 2.0F}) {
    const auto spoil = [&](Scene&, btRigidBody& odd) {
      odd.setMassProps(1, {0.2F, 0.2F, 0});
      tilt(odd, angle);
    };
    bystanders_rest(Code::ok, spoil);
    BothSolvers([&](Scene& scene) {
      btRigidBody& ball = scene.ball(1, {0, 0, 0.5});
      spoil(scene, ball);
      ball.setLinearVelocity({1, 0, 0});
      scene.floor();
      scene.run(30);
      return centre(ball).z();
    }).give(0.5, 1e-4);
  }
}

TEST_CASE("A bad body costs no other its solve") {
  bystanders_rest(Code::bad_velocity,
                  [](Scene&, btRigidBody& odd) { odd.setLinearVelocity({not_a_number, 0, 0}); });
  bystanders_rest(Code::bad_velocity,
                  [](Scene&, btRigidBody& odd) { odd.applyTorque({0, not_a_number, 0}); });
  bystanders_rest(Code::bad_mass,
                  [](Scene&, btRigidBody& odd) { odd.setMassProps(-1, {1, 1, 1}); });
  bystanders_rest(Code::bad_mass,
                  [](Scene&, btRigidBody& odd) { odd.setMassProps(1, {1, -1, 1}); });
  bystanders_rest(Code::bad_mass,
                  [](Scene&, btRigidBody& odd) { odd.setMassProps(not_a_number, {1, 1, 1}); });
  bystanders_rest(Code::bad_mass,
                  [](Scene&, btRigidBody& odd) { odd.setAngularFactor(not_a_number); });
}

TEST_CASE("A bad body is named, and a bad friction coefficient counts as none") {
  StictionSolver solver;
  Scene scene(solver);
  const btRigidBody& good = scene.box(1, {10, 0, 0.5});
  btRigidBody& bad = scene.box(1, {0, 0, 0.5});
  btRigidBody& floor = scene.floor();
  bad.setMassProps(1, {1, -1, 1});
  scene.run(1);
  CHECK(solver.failures == 1);
  CHECK(scene.world.getCollisionObjectArray()[solver.last_failure.index] == &bad);

  scene.world.removeRigidBody(&bad);
  floor.setFriction(-1);
  scene.run(30);
  CHECK(solver.last_failure.code == Code::bad_cone);
  CHECK(centre(good).distance({10, 0, 0.5}) < 1e-4);
}

TEST_CASE("A very fast or very heavy body does not drown out the others' residual") {
  bystanders_rest(Code::ok, [](Scene&, btRigidBody& odd) { odd.setLinearVelocity({0, 0, -1e7}); });
  bystanders_rest(Code::ok,
                  [](Scene& scene, btRigidBody&) { scene.hang(scene.box(1e15F, {0, 5, 5})); });
}

TEST_CASE("A bad contact costs no other body its solve") {
  bystanders_rest_beside_point(Code::bad_normal,
                               [](btManifoldPoint& point) { point.m_normalWorldOnB.setZero(); });
  bystanders_rest_beside_point(
      Code::bad_normal, [](btManifoldPoint& point) { point.m_normalWorldOnB.setX(not_a_number); });
  bystanders_rest_beside_point(
      Code::bad_value, [](btManifoldPoint& point) { point.m_positionWorldOnA.setX(not_a_number); });
  bystanders_rest_beside_point(Code::bad_cone,
                               [](btManifoldPoint& point) { point.m_combinedFriction = -1; });
  bystanders_rest_beside_point(
      Code::bad_cone, [](btManifoldPoint& point) { point.m_combinedFriction = not_a_number; });
  bystanders_rest_beside_point(
      Code::bad_value, [](btManifoldPoint& point) { point.m_combinedRestitution = not_a_number; });
  bystanders_rest_beside_point(
      Code::ok, [](btManifoldPoint& point) { point.m_appliedImpulse = not_a_number; });
  bystanders_rest_beside_point(Code::bad_value, [](btManifoldPoint& point) {
    point.m_contactPointFlags |= BT_CONTACT_FLAG_HAS_CONTACT_ERP;
    point.m_contactERP = not_a_number;
  });
  bystanders_rest(Code::bad_value, [](Scene&, btRigidBody& odd) {
    odd.setAnisotropicFriction({not_a_number, 0.5, 1});
  });
}

TEST_CASE("A bad joint costs no other body its solve") {
  bystanders_rest_beside_row(Code::bad_value,
                             [](auto& row) { *row.m_constraintError = not_a_number; });
  bystanders_rest_beside_row(Code::bad_value,
                             [](auto& row) { *row.m_J1angularAxis = not_a_number; });
  bystanders_rest_beside_row(Code::bad_compliance, [](auto& row) { *row.cfm = -0.1F; });
  bystanders_rest_beside_row(Code::bad_cone, [](auto& row) { *row.m_upperLimit = not_a_number; });
  bystanders_rest_beside_row(Code::bad_cone, [](auto& row) {
    *row.m_lowerLimit = 1;
    *row.m_upperLimit = -1;
  });
  bystanders_rest_beside_row(Code::ok, [](auto& row) {
    for (int k = 0; k < 3; ++k) row.m_J1linearAxis[k] = row.m_J1angularAxis[k] = 0;
    *row.m_constraintError = 1;
  });
  bystanders_rest(Code::ok, [](Scene& scene, btRigidBody& odd) {
    scene.joint<btPoint2PointConstraint>(odd, odd, btVector3(0, 0, 0), btVector3(0, 0, 0));
  });
  bystanders_rest(Code::ok, [](Scene& scene, btRigidBody&) {
    scene.world.getSimulationIslandManager()->setSplitIslands(false);  // Or it is not handed over.
    btRigidBody &first = scene.box(0, {0, 5, 5}), &second = scene.box(0, {0, 8, 5});
    scene.joint<btPoint2PointConstraint>(first, second, btVector3(0, 0, 0), btVector3(0, 0, 0));
  });
}

TEST_CASE("An island with no solution costs no other its solve") {
  const auto sandwich = [](Scene& scene) { scene.box(0, {0, 0, 1.48F}); };
  const auto tug = [](Scene& scene, btRigidBody& odd) {
    scene.hang(odd).setPivotB({0, 0, 2});
    scene.hang(odd).setPivotB({0, 0, 3});
  };
  for (const bool squeezed : {true, false}) {
    double speed = 0;
    const BothSolvers both([&](Scene& scene) {
      btRigidBody& odd = scene.box(1, {0, 0, 0.49F});
      scene.box(1, {10, 0, 0.5});
      const btRigidBody& top = scene.box(1, {10, 0, 1.5});
      scene.floor();
      squeezed ? sandwich(scene) : tug(scene, odd);
      scene.run(4);
      speed = std::max<double>(speed, odd.getLinearVelocity().length());
      return centre(top).distance({10, 0, 1.5});
    });
    CHECK(both.failures > 0);
    both.give(0, 1e-4, both.last_failure.code);
    CHECK(speed < (squeezed ? 0.02 : 1.5) * erp / h);  // The most that any of its rows asks for.
  }
}

TEST_CASE("Linear and angular factors act as Bullet's do") {
  // Held in the floor, along the normal or altogether.
  for (const btVector3& factor : {btVector3(1, 1, 0), btVector3(0, 0, 0)}) {
    bystanders_rest(Code::ok, [&](Scene&, btRigidBody& odd) {
      odd.translate({0, 0, -0.01F});
      odd.setLinearFactor(factor);
      odd.setAngularFactor({0, 0, 1});
    });
  }
  bystanders_rest(Code::ok, [](Scene&, btRigidBody& odd) {
    odd.setLinearFactor({-1, 2, 1});
    odd.setAngularFactor({-1, 0.5, 3});
  });
  // A ball that has the factor f meets one at rest as if its mass were 1 / f².
  BothSolvers([](Scene& scene) {
    scene.world.setGravity({0, 0, 0});
    btRigidBody& first = scene.ball(1, {0, 0, 0});
    const btRigidBody& second = scene.ball(1, {1 - 1e-5F, 0, 0});
    first.setLinearFactor({0.5, 1, 1});
    first.setLinearVelocity({1, 0, 0});
    scene.run(1);
    return second.getLinearVelocity().x();
  }).give(0.8, 1e-4);
}

TEST_CASE("A kinematic body carries its load, and is never written to") {
  BothSolvers([](Scene& scene) {
    const btRigidBody& load = scene.box(1, {0, 0, 0.5});
    btRigidBody& hung = scene.box(1, {0, 0, -5});
    btRigidBody& platform = scene.floor();
    make_kinematic(platform);
    scene.joint<btPoint2PointConstraint>(hung, platform, btVector3(0, 0, 0), btVector3(0, 0, -4));
    for (int k = 0; k < 60; ++k) {
      platform.translate({Scene::h, 0, 0});
      scene.run(1);
    }
    return load.getLinearVelocity().x() + hung.getLinearVelocity().x();
  }).give(2, 1e-3);

  StictionSolver solver;
  Scene scene(solver);
  btRigidBody &load = scene.box(1, {0, 0, 0.5}), &platform = scene.floor();
  make_kinematic(platform);
  scene.run(1);
  platform.setLinearVelocity({0, 0, 1});
  const int revision = platform.getUpdateRevisionInternal();
  for (const int id : {-2, 0}) {
    platform.setCompanionId(id);
    btCollisionObject* objects[] = {&load, &platform};
    btDispatcher& dispatcher = *scene.world.getDispatcher();
    solver.solveGroup(objects, 2, dispatcher.getInternalManifoldPointer(), 1, nullptr, 0,
                      scene.info(), nullptr, &dispatcher);
    CHECK(platform.getCompanionId() == id);
    CHECK(platform.getUpdateRevisionInternal() == revision);
    CHECK(load.getLinearVelocity().z() == doctest::Approx(1).epsilon(1e-3));
  }
}

TEST_CASE("Each gyroscopic flag gives Bullet's term") {
  const auto spin = [](int flags) {
    return BothSolvers([&](Scene& scene) {
      btRigidBody& top = scene.box(1, {0, 0, 0}, {0.2F, 0.4F, 0.8F});
      top.setFlags(flags);
      top.setAngularVelocity({3, 4, 5});
      scene.run(30);
      return top.getAngularVelocity().x();
    });
  };
  spin(0).give(3, 1e-5);
  for (const int flags :
       {BT_ENABLE_GYROSCOPIC_FORCE_EXPLICIT, BT_ENABLE_GYROSCOPIC_FORCE_IMPLICIT_WORLD,
        BT_ENABLE_GYROSCOPIC_FORCE_IMPLICIT_BODY}) {
    const BothSolvers both = spin(flags);
    both.agree(1e-4);
    CHECK(std::abs(both.ours - 3) > 0.1);
  }
}

TEST_CASE("A joint's CFM is relative to its effective mass") {
  for (const btScalar mass : {1.0F, 100.0F}) {
    BothSolvers([&](Scene& scene) {
      btRigidBody& load = scene.box(mass, {0, 0, 0});
      scene.hang(load).setParam(BT_CONSTRAINT_CFM, 0.1F);
      scene.run(120);
      return -centre(load).z();
    }).give(0.1 * g * h * h / erp, 1e-6);
  }
}

TEST_CASE("The global CFM softens contacts, and a joint's first row") {
  for (const btScalar mass : {1.0F, 10.0F}) {
    sinking(mass, [](Scene& scene, btRigidBody&) {
      scene.info().m_globalCfm = 1e-3F;
    }).give(1e-3 * mass * g * h / erp, 2e-6);
  }
  for (const int axis : {0, 2}) {
    BothSolvers([&](Scene& scene) {
      btVector3 gravity(0, 0, 0);
      gravity[axis] = Scene::g;
      scene.world.setGravity(gravity);
      scene.info().m_globalCfm = 0.1F;
      btRigidBody& load = scene.box(5, {0, 0, 0});
      scene.joint<btPoint2PointConstraint>(load, btVector3(0, 0, 0));
      scene.run(120);
      return centre(load)[axis];
    }).give(axis == 0 ? 0.1 * g * h * h / erp : 0, 1e-6);
  }
}

TEST_CASE("A point has its own ERP and CFM") {
  sinking(1, [](Scene&, btRigidBody& ball) {
    Scene::on_contact(ball, [](btManifoldPoint& point) {
      point.m_contactPointFlags |=
          BT_CONTACT_FLAG_HAS_CONTACT_CFM | BT_CONTACT_FLAG_HAS_CONTACT_ERP;
      point.m_contactCFM = 0.01F;
      point.m_contactERP = 0.5F;
    });
  }).give(0.01 * g * h / 0.5, 2e-6);
}

TEST_CASE("A contact's stiffness and damping make a spring") {
  const auto spring = [](Scene&, btRigidBody& ball) {
    ball.setContactStiffnessAndDamping(2000, 40);
  };
  sinking(2, spring).give(2 * g / 2000, 2e-6);
  BothSolvers([&](Scene& scene) {
    btRigidBody& ball = scene.ball(2, {0, 0, 0.5});
    spring(scene, ball);
    scene.floor();
    scene.run(4);
    return ball.getLinearVelocity().z();
  }).agree(1e-4);
}

TEST_CASE("A point beyond the contact processing threshold is ignored") {
  for (const btScalar threshold : {0.0F, 1.0F}) {
    BothSolvers([&](Scene& scene) {
      btRigidBody& ball = scene.ball(1, {0, 0, 0.505F});
      ball.setContactProcessingThreshold(threshold);
      ball.setLinearVelocity({0, 0, -1});
      scene.floor();
      scene.run(1);
      return -ball.getLinearVelocity().z();
    }).give(threshold == 0 ? 1 + g * h : (0.005 + slop) / h, 1e-4);
  }
}

TEST_CASE("A conveyor brings its load to its speed") {
  const auto add_belt = [](Scene& scene, int mode, btScalar friction_cfm) {
    scene.info().m_solverMode |= mode;
    Scene::on_contact(scene.floor(), [=](btManifoldPoint& point) {
      point.m_contactPointFlags |= BT_CONTACT_FLAG_LATERAL_FRICTION_INITIALIZED;
      point.m_lateralFrictionDir1 = {1, 0, 0};
      point.m_lateralFrictionDir2 = {0, 1, 0};
      point.m_contactMotion1 = 1;
      point.m_contactMotion2 = 0.5;
      point.m_frictionCFM = friction_cfm;
    });
  };
  const auto carried = [&](int mode, int steps) {
    return BothSolvers([&](Scene& scene) {
      const btRigidBody& box = scene.box(1, {0, 0, 0.25}, {0.5, 0.5, 0.25});
      add_belt(scene, mode, 0);
      scene.run(steps);
      return box.getLinearVelocity().dot({1, 1, 0});
    });
  };
  constexpr int directed = SOLVER_ENABLE_FRICTION_DIRECTION_CACHING;
  carried(0, 40).give(0, 1e-4);
  carried(directed, 6).give(0.5 * g * 6 * h, 1e-3);
  carried(directed, 40).give(1, 1e-4);
  carried(directed | SOLVER_USE_2_FRICTION_DIRECTIONS, 40).give(1.5, 1e-4);

  // With a friction CFM, a load that cannot roll creeps downhill.
  BothSolvers([&](Scene& scene) {
    scene.world.setGravity({2, 0, -Scene::g});
    btRigidBody& ball = scene.ball(3, {0, 0, 0.5});
    ball.setAngularFactor(0);
    add_belt(scene, directed, 0.5);
    scene.run(40);
    return ball.getLinearVelocity().x();
  }).give(1 + 0.5 * 2 * h, 1e-4);
}

TEST_CASE("Rolling and spinning friction slow a ball") {
  // Bullet caps the normal impulse that they count at 1 N s, which 30 kg exceeds.
  for (const btScalar mass : {1.0F, 30.0F}) {
    const double load = std::min(mass * g * h, 1.0), inertia = 0.1 * mass;
    const auto lost = [&](const btVector3& axis, const btVector3& scale) {
      return BothSolvers([&](Scene& scene) {
        btRigidBody& ball = scene.ball(mass, {0, 0, 0.5});
        ball.setRollingFriction(0.02F);
        ball.setSpinningFriction(0.01F);
        ball.setAnisotropicFriction(scale, btCollisionObject::CF_ANISOTROPIC_ROLLING_FRICTION);
        scene.floor();
        scene.run(2);
        ball.setAngularVelocity(4 * axis);
        ball.setLinearVelocity((4 * axis).cross({0, 0, 0.5}));
        scene.run(30);
        return 4 - ball.getAngularVelocity().dot(axis);
      });
    };
    const double rolling = 30 * 0.02 * load / (inertia + 0.25 * mass);
    lost({0, 1, 0}, {1, 1, 1}).give(rolling, 0.01 * rolling);
    lost({0, 1, 0}, {1, 0.5, 1}).give(rolling / 2, 0.01 * rolling);
    lost({0, 0, 1}, {1, 1, 1}).give(30 * 0.01 * load / inertia, 1e-3);
  }
}

TEST_CASE("Anisotropic friction follows the body's axes") {
  for (const btVector3& along : {btVector3(1, 0, 0), btVector3(0, 1, 0)}) {
    for (const btScalar scale : {0.2F, 0.0F}) {
      BothSolvers([&](Scene& scene) {
        const btQuaternion turn({0, 0, 1}, 0.5);
        btRigidBody& sledge = scene.box(1, {0, 0, 0.25}, {0.5, 0.5, 0.25});
        sledge.setCenterOfMassTransform(btTransform(turn, centre(sledge)));
        sledge.setAnisotropicFriction({scale, 0.6F, 1});
        scene.floor();
        scene.run(2);
        sledge.setLinearVelocity(quatRotate(turn, along));
        scene.run(12);
        return 1 - sledge.getLinearVelocity().length();
      }).give(along.dot({scale, 0.6F, 0}) * 0.5 * g * 12 * h, 2e-3);
    }
  }
}

TEST_CASE("A friction anchor pulls a box back") {
  for (const bool anchored : {false, true}) {
    BothSolvers([&](Scene& scene) {
      scene.info().m_solverMode |= SOLVER_USE_2_FRICTION_DIRECTIONS;
      btRigidBody& box = scene.box(1, {0, 0, 0.25}, {0.5, 0.5, 0.25});
      if (anchored) box.setCollisionFlags(btCollisionObject::CF_HAS_FRICTION_ANCHOR);
      scene.floor();
      scene.run(30);
      box.translate({0.002F, 0, 0});
      scene.run(60);
      return centre(box).x();
    }).give(anchored ? 0 : 0.002, 2e-5);
  }
}

TEST_CASE("A point's lateral impulses lie along its friction directions") {
  BothSolvers([](Scene& scene) {
    scene.info().m_solverMode |= SOLVER_USE_2_FRICTION_DIRECTIONS;
    scene.world.setGravity({1, 2, -Scene::g});
    scene.box(1, {0, 0, 0.5});
    scene.floor();
    scene.run(30);
    const btPersistentManifold& manifold =
        *scene.world.getDispatcher()->getManifoldByIndexInternal(0);
    btVector3 sum(0, 0, 0);
    for (int i = 0; i < manifold.getNumContacts(); ++i) {
      const btManifoldPoint& point = manifold.getContactPoint(i);
      sum += point.m_appliedImpulse * point.m_normalWorldOnB +
             point.m_appliedImpulseLateral1 * point.m_lateralFrictionDir1 +
             point.m_appliedImpulseLateral2 * point.m_lateralFrictionDir2;
    }
    return (sum / Scene::h + scene.world.getGravity()).length();
  }).give(0, 1e-2);
}

TEST_CASE("A ball bounces with its restitution") {
  BothSolvers([](Scene& scene) {
    btRigidBody& ball = scene.ball(1, {0, 0, 0.5F - 1e-5F});
    ball.setRestitution(0.5);
    ball.setLinearVelocity({0, 0, -4});
    scene.floor().setRestitution(1);
    scene.run(1);
    return ball.getLinearVelocity().z();
  }).give(2, 1e-4);
}

TEST_CASE("A deep overlap is removed without a launch, unless the split impulse is off") {
  for (const bool split : {true, false}) {
    for (const btScalar cfm : {0.0F, 1e-3F}) {
      const double push = erp * (0.3 - slop) / h / (1 + cfm / h);
      const auto after_a_step = [&](bool speed) {
        return BothSolvers([&](Scene& scene) {
          scene.world.setGravity({0, 0, 0});
          scene.info().m_splitImpulse = split;
          scene.info().m_globalCfm = cfm;
          const btRigidBody& ball = scene.ball(1, {0, 0, 0.2F});
          scene.floor();
          scene.run(1);
          return speed ? ball.getLinearVelocity().z() : centre(ball).z();
        });
      };
      after_a_step(true).give(split ? 0 : push, 1e-3);
      after_a_step(false).give(0.2 + h * push, 1e-4);
    }
  }
}

TEST_CASE("A ball deep in a wedge is not thrown out of it") {
  // Overlaps of 5 cm in a wedge of 0.01 rad: the nearest place that is clear is 10 m away.
  BothSolvers([](Scene& scene) {
    scene.info().m_numIterations = 10;
    const btRigidBody& ball = scene.ball(1, {0, 0, 0.45F});
    btRigidBody& ceiling = scene.box(0, {0, 0, 1.4F});
    ceiling.setWorldTransform(btTransform(btQuaternion({0, 1, 0}, 0.01F), centre(ceiling)));
    scene.floor();
    scene.run(1);
    return centre(ball).distance({0, 0, 0.45F});
  }).give(0, 0.05);
}

TEST_CASE("A joint breaks at its threshold, having given that much") {
  for (const double share : {0.9, 1.1}) {
    BothSolvers([&](Scene& scene) {
      btRigidBody& load = scene.box(3, {0, 0, 0});
      btTypedConstraint& joint = scene.hang(load);
      joint.setBreakingImpulseThreshold(btScalar(share * 3 * g * h));
      scene.run(10);
      CHECK(joint.isEnabled() == (share > 1));
      return -load.getLinearVelocity().z();
    }).give(share > 1 ? 0 : (10 - share) * g * h, 1e-4);
  }
}

TEST_CASE("A joint reports its forces, and none once it is disabled") {
  // A cantilever: 3 kg, 2 m from a wall. The figure is the largest error, in N or N m.
  BothSolvers([](Scene& scene) {
    btRigidBody &load = scene.box(3, {2, 0, 0}), &wall = scene.box(0, {0, 0, 0});
    auto& joint = scene.joint<btFixedConstraint>(load, wall, load.getWorldTransform().inverse(),
                                                 btTransform::getIdentity());
    auto& feedback = scene.make<btJointFeedback>();
    joint.setJointFeedback(&feedback);
    scene.run(30);
    const btVector3 weight(0, 0, -3 * Scene::g);
    const double error = std::max(
        {feedback.m_appliedForceBodyA.distance(-weight), feedback.m_appliedTorqueBodyA.length(),
         feedback.m_appliedForceBodyB.distance(weight),
         feedback.m_appliedTorqueBodyB.distance(centre(load).cross(weight))});
    joint.setEnabled(false);
    scene.run(1);
    CHECK(feedback.m_appliedForceBodyA.isZero());
    return error;
  }).give(0, 0.01);

  BothSolvers([](Scene& scene) {
    btTypedConstraint& joint = scene.hang(scene.box(3, {0, 0, 0}));
    joint.enableFeedback(true);
    scene.run(2);
    return joint.getAppliedImpulse();
  }).give(3 * g * h, 1e-5);
}

TEST_CASE("A joint's damping removes that share of the velocity") {
  BothSolvers([](Scene& scene) {
    btRigidBody& load = scene.box(1, {0, 0, 0});
    scene.hang(load).m_setting.m_damping = 0.25;
    scene.run(1);
    return -load.getLinearVelocity().z();
  }).give(0.75 * g * h, 1e-5);
}

TEST_CASE("A door swings freely on two hinges that disagree by rounding, or by a millimetre") {
  const auto swing = [](int hinges, const btVector3& on_door, const btVector3& on_frame) {
    StictionSolver solver;
    Scene scene(solver);
    btRigidBody& door = scene.box(20, {0.45F, 0, 0}, {0.45F, 0.02F, 1});
    btRigidBody& frame = scene.box(0, {-5, 0, 0});
    door.setLinearVelocity({0, 0.9F, 0});
    door.setAngularVelocity({0, 0, 2});
    const btVector3 up(0, 0, 1);
    for (int k = 0; k < hinges; ++k) {
      const btScalar z = k == 0 ? -0.8F : 0.8F;
      scene.joint<btHingeConstraint>(door, frame, btVector3(-0.45F, 0, z) + btScalar(k) * on_door,
                                     btVector3(5, 0, z) + btScalar(k) * on_frame, up, up);
    }
    scene.run(120);
    CHECK(solver.failures == 0);
    return door.getAngularVelocity().z();
  };
  const btVector3 none(0, 0, 0), across(1e-3F, 0, 0), along(0, 0, 1e-3F);
  const auto on_one = doctest::Approx(swing(1, none, none)).epsilon(5e-3);
  CHECK(swing(2, none, none) == on_one);
  CHECK(swing(2, none, across) == on_one);
  CHECK(swing(2, none, along) == on_one);
  CHECK(swing(2, across, none) == on_one);
}

TEST_CASE("Under substeps a tower and a pyramid come to rest") {
  StictionSolver solver;
  solver.substeps = stiction::Substeps{8};
  Scene scene(solver);
  std::vector<const btRigidBody*> boxes;
  std::vector<btVector3> places;
  for (int k = 0; k < 10; ++k) places.emplace_back(0.02F * btScalar(k % 3), 5, btScalar(k + 0.5));
  for (int row = 0; row < 6; ++row) {
    for (int i = 0; i < 6 - row; ++i) {
      places.emplace_back(btScalar(1.125 * (i + 0.5 * row)), 0, btScalar(row + 0.5));
    }
  }
  for (const btVector3& place : places) boxes.push_back(&scene.box(1, place));
  scene.floor();
  scene.run(400);
  double shift = 0, speed = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    shift = std::max<double>(shift, centre(*boxes[i]).distance(places[i]));
    speed = std::max<double>(speed, boxes[i]->getLinearVelocity().length());
  }
  CHECK(shift < 0.015);
  CHECK(speed < 0.05);  // Each point that Bullet replaces gives the tower a small jolt.
  CHECK(solver.failures == 0);
}

TEST_CASE("Under substeps a pose advances by the mean velocity, and the body keeps the last") {
  StictionSolver solver;
  solver.substeps = stiction::Substeps{8};
  Scene scene(solver);
  const btRigidBody& falling = scene.ball(1, {0, 0, 0});
  scene.run(1);
  CHECK(std::abs(falling.getLinearVelocity().z() + g * h) < 1e-6);
  CHECK(std::abs(centre(falling).z() + g * h * h * 9 / 16) < 1e-7);
}

TEST_CASE("Under substeps an overlap leaves at the push speed, without a launch") {
  StictionSolver solver;
  solver.substeps = stiction::Substeps{8};
  Scene scene(solver);
  solver.max_push_speed = 0.5;
  scene.world.setGravity({0, 0, 0});
  const btRigidBody& ball = scene.ball(1, {0, 0, 0.2F});
  scene.floor();
  scene.run(12);
  CHECK(std::abs(centre(ball).z() - (0.2 + 0.5 * 12 * h)) < 0.01);
  scene.run(60);
  CHECK(centre(ball).z() > 0.499);
  CHECK(ball.getLinearVelocity().length() < 0.1 * solver.max_push_speed);
}

TEST_CASE("Under substeps a point reports the whole impact, and does not repeat it") {
  StictionSolver solver;
  solver.substeps = stiction::Substeps{2};
  Scene scene(solver);
  btRigidBody& box = scene.box(3, {0, 0, 0.4999F});
  box.setLinearVelocity({0, 0, -4});
  scene.floor();
  const auto reported = [&dispatcher = *scene.world.getDispatcher()] {
    const btPersistentManifold& manifold = *dispatcher.getManifoldByIndexInternal(0);
    double sum = 0;
    for (int i = 0; i < manifold.getNumContacts(); ++i) {
      sum += manifold.getContactPoint(i).m_appliedImpulse;
    }
    return sum;
  };
  for (int k = 0; k < 3; ++k) {
    const double before = box.getLinearVelocity().z();
    scene.run(1);
    CHECK(std::abs(reported() - 3 * (box.getLinearVelocity().z() - before + g * h)) < 1e-4);
    CHECK(std::abs(box.getLinearVelocity().z()) < 0.1);
  }
}

TEST_CASE("The kept start is the last substep's, which only with one substep is the reported one") {
  const auto change_by_forgetting = [](int substeps) {
    std::array<btVector3, 2> velocities;
    for (const int forget : {0, 1}) {
      StictionSolver solver;
      solver.substeps = stiction::Substeps{substeps};
      Scene scene(solver);
      btRigidBody& box = scene.box(1, {0, 0, 0.4999F});
      box.setLinearVelocity({0, 0, -4});
      scene.floor();
      scene.run(1);
      if (forget == 1) solver.reset();
      scene.run(1);
      velocities[forget] = box.getLinearVelocity();
    }
    return velocities[0].distance(velocities[1]);
  };
  CHECK(change_by_forgetting(1) < 1e-5);
  CHECK(change_by_forgetting(4) > 1e-3);
}

TEST_CASE("A kept start is found by its owner and tag, for one step") {
  using stiction_bullet::Starts;
  Starts starts;
  const int first = 0, second = 0;
  const auto step = [&](const std::vector<Starts::Name>& names) {
    starts.begin_step();
    for (const auto& name : names) starts.keep(name, Starts::Impulse::Constant(float(name.tag[0])));
    starts.end_step();
  };
  step({{&second, {1}}, {&first, {2}}, {&second, {3}}});
  const Starts::Impulse* const found = starts.find({&second, {3}});
  REQUIRE(found != nullptr);
  CHECK((*found)[0] == 3);
  CHECK(starts.find({&first, {3}}) == nullptr);
  starts.keep({&first, {2}}, Starts::Impulse::Zero());  // Outside a step, as in a pool.
  step({});
  CHECK(starts.find({&first, {2}}) == nullptr);
}

TEST_CASE("Under substeps a ball bounces with its restitution when it lands") {
  StictionSolver solver;
  solver.substeps = stiction::Substeps{8};
  Scene scene(solver);
  btRigidBody& ball = scene.ball(1, {0, 0, 2.5});
  ball.setRestitution(0.5);
  scene.floor().setRestitution(1);
  double landing = 0;
  for (int k = 0; k < 60 && ball.getLinearVelocity().z() <= 0; ++k) {
    landing = -ball.getLinearVelocity().z();
    scene.run(1);
  }
  CHECK(landing > 6);
  CHECK(std::abs(ball.getLinearVelocity().z() - landing / 2) < 0.03);
  scene.run(180);
  CHECK(centre(ball).distance({0, 0, 0.5}) < 1e-3);
  CHECK(ball.getLinearVelocity().length() < 1e-3);

  ball.translate({0, 0, 0.008F});
  ball.setLinearVelocity({0, 0, -0.25});
  scene.run(1);
  CHECK(std::abs(ball.getLinearVelocity().z() + 0.25 + g * h) < 1e-4);
}

TEST_CASE("Under substeps a hinged pendulum holds, and gains no energy") {
  StictionSolver solver;
  solver.substeps = stiction::Substeps{8};
  Scene scene(solver);
  btRigidBody& bob = scene.box(2, {0, 0, -1}, {0.2F, 0.2F, 0.2F});
  scene.joint<btHingeConstraint>(bob, btVector3(0, 0, 1), btVector3(0, 1, 0));
  bob.setLinearVelocity({0.3F, 0, 0});
  bob.setAngularVelocity({0, -0.3F, 0});
  double gap = 0, swing = 0;
  for (int k = 0; k < 1200; ++k) {
    scene.run(1);
    gap = std::max<double>(gap, (bob.getWorldTransform() * btVector3(0, 0, 1)).length());
    if (k >= 1080) swing = std::max<double>(swing, centre(bob).x());
  }
  const double first_swing = 0.3 * std::sqrt((1 + 0.08 / 3) / g);
  CHECK(gap < 1e-4);
  CHECK(swing < 1.01 * first_swing);
  CHECK(swing > 0.85 * first_swing);
}

namespace {

btTransform any_pose(test::Dice& dice) {
  return btTransform(btQuaternion(to_bullet(dice.direction()), btScalar(dice(0, 3))),
                     to_bullet(3 * dice.vector()));
}

/// A box that nothing touches.
btRigidBody& lone_box(Scene& scene, double mass, const btTransform& pose, const btVector3& half) {
  btRigidBody& body = scene.box(btScalar(mass), pose.getOrigin(), half);
  body.setCenterOfMassTransform(pose);
  body.setCollisionFlags(body.getCollisionFlags() | btCollisionObject::CF_NO_CONTACT_RESPONSE);
  return body;
}

/// Gives a body the velocity of a rigid motion about `pivot`.
void set_motion(btRigidBody& body, const btVector3& pivot, const btVector3& linear,
                const btVector3& spin) {
  body.setLinearVelocity(linear + spin.cross(centre(body) - pivot));
  body.setAngularVelocity(spin);
}

enum Pivot { hinge, plain_hinge, ball, cone, six_dof, spring, pivot_kinds };

/// A joint that lets the bodies turn about the z axis of a frame in the world.
void add_pivot(Scene& scene, int kind, btRigidBody& a, btRigidBody& b, const btTransform& frame) {
  const btTransform on_a = a.getWorldTransform().inverseTimes(frame),
                    on_b = b.getWorldTransform().inverseTimes(frame);
  const auto free_z = [](auto& joint) {
    joint.setAngularLowerLimit({0, 0, 1});
    joint.setAngularUpperLimit({0, 0, -1});
  };
  if (kind == ball) {
    scene.joint<btPoint2PointConstraint>(a, b, on_a.getOrigin(), on_b.getOrigin());
  } else if (kind == cone) {
    scene.joint<btConeTwistConstraint>(a, b, on_a, on_b);
  } else if (kind == six_dof) {
    free_z(scene.joint<btGeneric6DofConstraint>(a, b, on_a, on_b, true));
  } else if (kind == spring) {
    free_z(scene.joint<btGeneric6DofSpring2Constraint>(a, b, on_a, on_b));
  } else {
    scene.joint<btHingeConstraint>(a, b, on_a, on_b).setUseFrameOffset(kind == hinge);
  }
}

}  // namespace

TEST_CASE("Under substeps a slider's limit is in its place on a kinematic body that moves") {
  for (unsigned seed = 0; seed < 36; ++seed) {
    // How far the load is beyond the limit, against which its weight holds it.
    const auto excess = [&](btConstraintSolver& solver) {
      test::Dice dice(seed);
      Scene scene(solver);
      const btTransform start = any_pose(dice);
      const btVector3 along = start.getBasis().getColumn(0);
      const btVector3 velocity = seed < 6 ? 20 * along : to_bullet(dice(1, 40) * dice.direction());
      const btVector3 spin = btScalar(seed < 18 ? 0 : dice(-5, 5)) * along;
      btRigidBody& rail = lone_box(scene, 0, start, {1, 1, 1});
      make_kinematic(rail);
      btRigidBody& load = lone_box(scene, dice(0.1, 20), start, {0.3F, 0.2F, 0.1F});
      load.setGravity(Scene::g * along);
      set_motion(load, start.getOrigin(), velocity, spin);

      const bool rail_first = seed % 2 == 0;
      btRigidBody &a = rail_first ? rail : load, &b = rail_first ? load : rail;
      const btTransform& same = btTransform::getIdentity();
      const auto limit = btScalar(dice(0.2, 1));
      const auto set_limits = [&](auto& joint) {
        joint.setLinearLowerLimit({-limit, 0, 0});
        joint.setLinearUpperLimit({limit, 0, 0});
        joint.setAngularLowerLimit({0, 0, 0});
        joint.setAngularUpperLimit({0, 0, 0});
      };
      if (seed % 3 == 0) {
        auto& slider = scene.joint<btSliderConstraint>(a, b, same, same, true);
        slider.setLowerLinLimit(-limit);
        slider.setUpperLinLimit(limit);
      } else if (seed % 3 == 1) {
        set_limits(scene.joint<btGeneric6DofConstraint>(a, b, same, same, true));
      } else {
        set_limits(scene.joint<btGeneric6DofSpring2Constraint>(a, b, same, same));
      }
      // Bullet takes the rail's velocity from its last move, and its pose as that at the start.
      const auto move_rail = [&] {
        btTransform next;
        btTransformUtil::integrateTransform(rail.getWorldTransform(), velocity, spin, Scene::h,
                                            next);
        rail.setWorldTransform(next);
      };
      for (int k = 0; k < 150; ++k) {
        move_rail();
        scene.run(1);
      }
      move_rail();
      return (centre(load) - centre(rail)).dot(along) - limit;
    };
    StictionSolver solver;
    solver.substeps = stiction::Substeps{seed % 5 == 4 ? 3 : 8};
    btSequentialImpulseConstraintSolver bullets;
    CAPTURE(seed);
    CHECK(std::abs(excess(solver)) < 0.003);
    CHECK(std::abs(excess(bullets)) < 0.003);
    CHECK(solver.failures == 0);
  }
}

TEST_CASE("Under substeps a bar that spins freely on a joint keeps its speed") {
  for (unsigned seed = 0; seed < 72; ++seed) {
    const int kind = int(seed % pivot_kinds), count = std::array{8, 4, 16, 2, 1}[seed % 5];
    double gap = 0;  // In arms.
    // The share of its speed that is left after 5 s.
    const auto kept = [&](btConstraintSolver& solver) {
      test::Dice dice(seed);
      Scene scene(solver);
      scene.world.setGravity({0, 0, 0});
      const bool plain = seed < pivot_kinds;
      const btTransform frame = plain ? btTransform::getIdentity() : any_pose(dice);
      const auto half = btScalar(plain ? 0.5 : dice(0.1, 2));
      const auto arm = btScalar(plain ? half : dice(0.2, 2) * half);
      const auto speed = btScalar(plain ? 10 : dice(1, 25));
      const btVector3 axis = frame.getBasis().getColumn(2);
      btRigidBody& post = lone_box(scene, 0, frame, {1, 1, 1});
      btRigidBody& bar = lone_box(scene, dice(0.1, 50),
                                  frame * btTransform(btMatrix3x3::getIdentity(), {arm, 0, 0}),
                                  {half, half / 10, half / 10});
      set_motion(bar, frame.getOrigin(), {0, 0, 0}, speed * axis);
      const bool post_first = dice() > 0;
      add_pivot(scene, kind, post_first ? post : bar, post_first ? bar : post, frame);
      scene.run(300);
      gap = frame.getOrigin().distance(bar.getWorldTransform() * btVector3(-arm, 0, 0)) / arm;
      return bar.getAngularVelocity().dot(axis) / speed;
    };
    StictionSolver solver;
    solver.substeps = stiction::Substeps{count};
    btSequentialImpulseConstraintSolver bullet_solver;
    const double bullets = kept(bullet_solver), ours = kept(solver);
    INFO("seed ", seed, ": ours ", ours, ", Bullet's ", bullets);
    CHECK(ours > (seed < pivot_kinds ? 0.99 : 0.9));
    CHECK(ours > bullets - 1e-3);
    CHECK(ours < 1.005);
    CHECK(gap < 0.002);
    CHECK(solver.failures == 0);
  }
}

TEST_CASE("Under substeps jointed bodies that tumble in flight keep their energy") {
  for (unsigned seed = 0; seed < 28; ++seed) {
    const int kind = int(seed % (pivot_kinds + 1));
    const auto kept = [&](btConstraintSolver& solver) {
      test::Dice dice(seed);
      Scene scene(solver);
      scene.world.setGravity({0, 0, 0});
      const btTransform frame = any_pose(dice);
      const btVector3 axis = frame.getBasis().getColumn(2), drift = to_bullet(10 * dice.vector());
      const auto speed = btScalar(dice(2, 12));
      std::array<btRigidBody*, 2> bars{};
      for (const int k : {0, 1}) {
        const auto half = btScalar(dice(0.2, 1));
        const btTransform offset(btMatrix3x3::getIdentity(), {k == 0 ? -half : half, 0, 0});
        bars[k] = &lone_box(scene, dice(1, 5), frame * offset, {half, 0.1F, 0.1F});
        const bool flexes = k == 1 && kind != pivot_kinds;
        set_motion(*bars[k], frame.getOrigin(), drift, (flexes ? speed / 2 : speed) * axis);
      }
      if (kind == pivot_kinds) {
        // They fly apart as far as the limit lets them.
        auto& slider = scene.joint<btSliderConstraint>(
            *bars[0], *bars[1], bars[0]->getWorldTransform().inverseTimes(frame),
            bars[1]->getWorldTransform().inverseTimes(frame), true);
        slider.setLowerLinLimit(-1);
        slider.setUpperLinLimit(0);
      } else {
        add_pivot(scene, kind, *bars[0], *bars[1], frame);
      }
      // About the common centre of mass.
      const auto energy = [&] {
        const btVector3 apart = bars[1]->getLinearVelocity() - bars[0]->getLinearVelocity();
        double sum = apart.length2() / (bars[0]->getInvMass() + bars[1]->getInvMass());
        for (const btRigidBody* bar : bars) {
          const btVector3 spin = bar->getAngularVelocity() * bar->getWorldTransform().getBasis();
          sum += spin.dot(bar->getLocalInertia() * spin);
        }
        return sum / 2;
      };
      const double before = energy();
      scene.run(300);
      return energy() / before;
    };
    StictionSolver solver;
    solver.substeps = stiction::Substeps{8};
    btSequentialImpulseConstraintSolver bullet_solver;
    const double bullets = kept(bullet_solver), ours = kept(solver);
    INFO("seed ", seed, ": ours ", ours, ", Bullet's ", bullets);
    // Bullet drops a limit's row whenever it is not exceeded, and each return is an impact.
    if (kind != pivot_kinds) CHECK(ours > 0.98);
    CHECK(ours > bullets);
    CHECK(ours < 1.005);
    CHECK(solver.failures == 0);
  }
}

TEST_CASE("Under substeps a bar keeps its speed on a kinematic post that moves and turns") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    test::Dice dice(seed);
    StictionSolver solver;
    solver.substeps = stiction::Substeps{8};
    Scene scene(solver);
    scene.world.setGravity({0, 0, 0});
    const btTransform frame = any_pose(dice);
    const btVector3 axis = frame.getBasis().getColumn(2), drift = to_bullet(10 * dice.vector());
    const auto speed = btScalar(dice(5, 15)), turn = btScalar(dice(-10, 10));
    btRigidBody& post = lone_box(scene, 0, frame, {1, 1, 1});
    make_kinematic(post);
    const btTransform offset(btMatrix3x3::getIdentity(), {0.5, 0, 0});
    btRigidBody& bar = lone_box(scene, 1, frame * offset, {0.5, 0.05F, 0.05F});
    set_motion(bar, frame.getOrigin(), drift, speed * axis);
    add_pivot(scene, int(seed % pivot_kinds), post, bar, frame);
    const auto pose_at = [&](int step) {
      const btScalar time = btScalar(step) * Scene::h;
      return btTransform(btQuaternion(axis, turn * time) * frame.getRotation(),
                         frame.getOrigin() + time * drift);
    };
    post.setInterpolationWorldTransform(pose_at(-1));
    for (int k = 0; k < 300; ++k) {
      post.setWorldTransform(pose_at(k));
      scene.run(1);
    }
    CAPTURE(seed);
    CHECK(std::abs(bar.getAngularVelocity().dot(axis) / speed - 1) < 0.04);
  }
}

TEST_CASE("Under substeps a spinning bar's joint reports its pull, and breaks under it") {
  // The pull is m ω² r, and the threshold holds for each of Bullet's rows.
  constexpr double pull = 2 * 10 * 10 * 0.5;
  for (const double share : {0.9, 1.1}) {
    StictionSolver solver;
    solver.substeps = stiction::Substeps{8};
    Scene scene(solver);
    scene.world.setGravity({0, 0, 0});
    btRigidBody& bar = scene.box(2, {0.5, 0, 0}, {0.5, 0.05F, 0.05F});
    set_motion(bar, {0, 0, 0}, {0, 0, 0}, {0, 0, 10});
    auto& joint = scene.joint<btPoint2PointConstraint>(bar, btVector3(-0.5, 0, 0));
    auto& feedback = scene.make<btJointFeedback>();
    joint.setJointFeedback(&feedback);
    joint.setBreakingImpulseThreshold(btScalar(share * pull * h));
    scene.run(60);
    CHECK(joint.isEnabled() == (share > 1));
    if (share > 1) CHECK(std::abs(feedback.m_appliedForceBodyA.length() / pull - 1) < 0.01);
  }
}

TEST_CASE("Under substeps a bar keeps its speed on a hinge that is skew to it") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    // Bullet's implicit gyroscopic term takes energy under any solver, so half go without.
    const bool implicit = seed % 2 == 0;
    const auto kept = [&](btConstraintSolver& solver) {
      test::Dice dice(seed);
      Scene scene(solver);
      scene.world.setGravity({0, 0, 0});
      btRigidBody& bar = scene.box(1, {0.5, 0, 0}, {0.5, 0.05F, 0.1F});
      if (!implicit) bar.setFlags(BT_ENABLE_GYROSCOPIC_FORCE_EXPLICIT);
      const btVector3 axis = to_bullet(dice.direction());
      const auto speed = btScalar(dice(2, 12));
      set_motion(bar, {0, 0, 0}, {0, 0, 0}, speed * axis);
      scene.joint<btHingeConstraint>(bar, btVector3(-0.5, 0, 0), axis);
      scene.run(300);
      return bar.getAngularVelocity().dot(axis) / speed;
    };
    StictionSolver solver;
    solver.substeps = stiction::Substeps{8};
    btSequentialImpulseConstraintSolver bullet_solver;
    const double ours = kept(solver), bullets = kept(bullet_solver);
    INFO("seed ", seed, ": ours ", ours, ", Bullet's ", bullets);
    CHECK(ours > (implicit ? bullets - 1e-3 : 0.98));
    CHECK(ours < 1.005);
  }
}

TEST_CASE("Under substeps few chains that whip about gain energy") {
  int gained = 0;
  for (unsigned seed = 0; seed < 24; ++seed) {
    test::Dice dice(seed);
    StictionSolver solver;
    solver.substeps = stiction::Substeps{8};
    Scene scene(solver);
    const int count = 2 + dice.below(8);
    const double load = std::exp(dice(0, 3));
    const btVector3 half(0.25, btScalar(dice(0.03, 0.12)), btScalar(dice(0.03, 0.12)));
    const btVector3 spin(0, 0, btScalar(dice(0, 3))), end(0.25, 0, 0);
    std::vector<btRigidBody*> links;
    double fall = 0;  // The energy that it has above hanging still.
    for (int k = 0; k < count; ++k) {
      const double mass = k + 1 == count ? load : 1;
      btRigidBody& link = scene.box(btScalar(mass), btScalar(2 * k + 1) * end, half);
      link.getBroadphaseHandle()->m_collisionFilterMask = 0;
      set_motion(link, {0, 0, 0}, {0, 0, 0}, spin);
      if (k == 0) scene.joint<btPoint2PointConstraint>(link, -end);
      if (k > 0) scene.joint<btPoint2PointConstraint>(*links.back(), link, end, -end);
      links.push_back(&link);
      fall += mass * g * centre(link).x();
    }
    const auto energy = [&] {
      double sum = 0;
      for (const btRigidBody* link : links) {
        const btVector3 own = link->getAngularVelocity() * link->getWorldTransform().getBasis();
        sum += own.dot(link->getLocalInertia() * own) / 2 +
               link->getMass() * (link->getLinearVelocity().length2() / 2 + g * centre(*link).z());
      }
      return sum;
    };
    const double most = energy() + fall / 2;
    int steps = 0;
    for (; steps < 900 && energy() < most; ++steps) scene.run(1);
    gained += steps < 900 ? 1 : 0;
  }
  CHECK(gained <= 2);  // The motion is chaotic.
}

TEST_CASE("Under substeps a chain holds its load at any ERP, and reports it") {
  for (const btScalar share : {0.2F, 0.8F}) {
    StictionSolver solver;
    solver.substeps = stiction::Substeps{8};
    Scene scene(solver);
    btRigidBody* above = &scene.box(1, {0, 0, 0}, {0.1F, 0.1F, 0.1F});
    auto& feedback = scene.make<btJointFeedback>();
    scene.hang(*above).setJointFeedback(&feedback);
    for (int k = 1; k <= 10; ++k) {
      btRigidBody& next = scene.box(k == 10 ? 10 : 1, {0, 0, btScalar(-k)}, {0.1F, 0.1F, 0.1F});
      scene.joint<btPoint2PointConstraint>(*above, next, btVector3(0, 0, 0), btVector3(0, 0, 1))
          .setParam(BT_CONSTRAINT_ERP, share);
      above = &next;
    }
    scene.run(180);
    CHECK(centre(*above).distance({0, 0, -10}) < 0.04);
    CHECK(feedback.m_appliedForceBodyA.distance({0, 0, 20 * Scene::g}) < 0.1);
  }
}

TEST_CASE("Under substeps a tower with rolling friction stands still") {
  StictionSolver solver;
  solver.substeps = stiction::Substeps{8};
  Scene scene(solver);
  btRigidBody* top = nullptr;
  for (int k = 0; k < 10; ++k) {
    top = &scene.box(1, {0, 0, btScalar(k + 0.5)});
    top->setRollingFriction(0.001F);
  }
  scene.floor();
  scene.run(240);
  CHECK(centre(*top).distance({0, 0, 9.5}) < 0.02);
  CHECK(top->getLinearVelocity().length() < 0.03);
}

TEST_CASE("Under substeps a joint breaks at its threshold") {
  for (const int count : {3, 7, 8, 11}) {
    for (const double share : {0.3, 0.7, 0.9, 1.1}) {
      StictionSolver solver;
      solver.substeps = stiction::Substeps{count};
      Scene scene(solver);
      btTypedConstraint& joint = scene.hang(scene.box(3, {0, 0, 0}));
      joint.setBreakingImpulseThreshold(btScalar(share * 3 * g * h));
      scene.run(2);
      CHECK(joint.isEnabled() == (share > 1));
    }
  }
}

TEST_CASE("Under substeps platforms, springs and rolling friction act as they otherwise do") {
  StictionSolver solver;
  solver.substeps = stiction::Substeps{8};
  Scene scene(solver);
  const btRigidBody& load = scene.box(1, {0, 9, 2.5});
  btRigidBody& platform = scene.box(0, {0, 9, 1.5}, {3, 3, 0.5});
  make_kinematic(platform);
  btRigidBody &sprung = scene.ball(2, {0, 0, 0.5}), &rolling = scene.ball(1, {0, -5, 0.5});
  sprung.setContactStiffnessAndDamping(2000, 40);
  rolling.setRollingFriction(0.02F);
  rolling.setLinearVelocity({2, 0, 0});
  rolling.setAngularVelocity({0, 4, 0});
  scene.floor();
  for (int k = 0; k < 120; ++k) {
    platform.translate({Scene::h, 0, 0});
    scene.run(1);
  }
  CHECK(load.getLinearVelocity().distance({1, 0, 0}) < 1e-3);
  CHECK(std::abs(0.5 - slop - centre(sprung).z() - 2 * g / 2000) < 1e-4);
  CHECK(std::abs(4 - rolling.getAngularVelocity().y() - 120 * 0.02 * g * h / 0.35) < 0.03);
  CHECK(solver.failures == 0);
}

TEST_CASE("Under substeps a bad body costs no other its solve") {
  const auto reports = [](const std::function<void(btRigidBody&)>& spoil) {
    StictionSolver solver;
    solver.substeps = stiction::Substeps{8};
    Scene scene(solver);
    scene.box(1, {10, 0, 0.5});
    btRigidBody& odd = scene.box(1, {0, 0, 0.5});
    const btRigidBody& top = scene.box(1, {10, 0, 1.5});
    scene.floor();
    spoil(odd);
    scene.run(30);
    CHECK(centre(top).distance({10, 0, 1.5}) < 1e-3);
    return solver.last_failure.code;
  };
  CHECK(reports([](btRigidBody& odd) { odd.setLinearVelocity({not_a_number, 0, 0}); }) ==
        Code::bad_velocity);
  CHECK(reports([](btRigidBody& odd) { odd.setMassProps(1, {1, -1, 1}); }) == Code::bad_mass);
  CHECK(reports([](btRigidBody& odd) { odd.setFriction(not_a_number); }) == Code::bad_cone);
  // These are finite in double, so it is the solve in float that refuses them.
  CHECK(reports([](btRigidBody& odd) { odd.setAngularFactor(1e25F); }) == Code::bad_mass);
  CHECK(reports([](btRigidBody& odd) { odd.setLinearVelocity({0, 0, -1e38F}); }) ==
        Code::out_of_range);
  for (const btScalar angle : {0.3F, 0.7F, 1.1F, 2.0F}) {
    CHECK(reports([&](btRigidBody& odd) {
            odd.setMassProps(1, {0.2F, 0.2F, 0});
            tilt(odd, angle);
          }) == Code::ok);
  }
  CHECK(reports([](btRigidBody& odd) {
          odd.setLinearFactor({0, 0, 0});
          odd.setAngularFactor(0);
        }) == Code::ok);
}

TEST_CASE("A bad count of substeps is reported, and the mode can change between steps") {
  StictionSolver solver;
  solver.substeps = stiction::Substeps{8};
  Scene scene(solver);
  const btRigidBody& box = scene.box(1, {0, 0, 0.5});
  scene.floor();
  scene.run(10);
  solver.substeps.reset();
  scene.run(10);
  solver.substeps = stiction::Substeps{4};
  scene.run(10);
  CHECK(centre(box).distance({0, 0, 0.5}) < 1e-3);
  CHECK(solver.failures == 0);
  solver.substeps = stiction::Substeps{0};
  scene.run(1);
  CHECK(solver.last_failure.code == Code::bad_setting);
}
