// The derivatives of a step, against differences.
#pragma once

#include "examples/mujoco/collisions.hpp"
#include "mujoco/differences.hpp"
#include "mujoco/mujoco_transition.hpp"

namespace mujoco_test {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A beside B.
inline Eigen::MatrixXd jacobians_of(const mjModel* m, MujocoTransition& transition) {
  const Eigen::Index states = 2 * m->nv + m->na;
  RowMajor a(states, states), b(states, m->nu);
  REQUIRE(transition.jacobians(a.data(), b.data()));
  Eigen::MatrixXd both(states, states + m->nu);
  both << a, b;
  return both;
}

/// It has a free, a ball and scalar joints, limits, dry friction, a loop, and activations.
inline const std::string crawler = R"(
  <body name="trunk" pos="0 0 0.12" euler="5 10 0"><freejoint/><geom type="capsule" size=".05 .1" euler="0 90 0" condim="4"/>
    <body name="tail" pos="-.15 0 0"><joint type="ball" range="0 30" damping="0.05"/>
      <geom type="capsule" fromto="0 0 0 -.2 .05 0" size=".02"/></body>
    <body name="arm" pos=".15 0 0"><joint name="a" axis="0 1 0" range="-20 20" frictionloss="0.05"/>
      <geom type="capsule" fromto="0 0 0 .1 .1 0" size=".02"/>
      <body pos=".1 .1 0"><joint name="b" axis="1 0 0"/><geom size=".03" pos=".05 .05 0" condim="6"/></body></body></body>)";
inline const std::string crawler_rest = R"(
  <equality><joint joint1="a" joint2="b" polycoef="0 0.5 0.1 0 0"/></equality>
  <actuator><position joint="a" kp="5" kv="0.3"/><general joint="b" dyntype="filter" dynprm="0.05"/></actuator>)";

TEST_CASE("without contacts, a transition has the Jacobians of mjd_transitionFD") {
  Robot robot(
      crawler,
      crawler_rest + "<option integrator='implicitfast'><flag constraint='disable'/></option>");
  robot.set_velocity({1, 2, 3, 4, 5, 6, 1, 2, 3, -1, 2});
  MujocoTransition transition(robot.m);
  REQUIRE(transition.linearise(robot.d));
  RowMajor a(23, 23), b(23, 2);
  mjd_transitionFD(robot.m, robot.peer, 1e-6, true, a.data(), b.data(), nullptr, nullptr);
  const Eigen::MatrixXd ours = jacobians_of(robot.m, transition);
  CHECK((ours.leftCols(23) - a).norm() < 1e-5);
  CHECK((ours.rightCols(2) - b).norm() < 1e-5);
}

TEST_CASE(
    "a transition's Jacobians are those of the step, and its reverse product is their transpose") {
  test::Dice dice(3);
  for (const bool soft : {false, true}) {
    Robot robot(
        rough_floor + crawler + free_body("pos='0.6 0 0.06' euler='5 0 0'", shapes[soft ? 1 : 2]),
        crawler_rest + cube_mesh, {.soft_contacts = soft});
    MujocoTransition transition(robot.m, {.soft_contacts = soft});
    int compared = 0;
    for (int k = 0; k < 12; ++k) {
      for (int i = 0; i < 2; ++i) robot.d->ctrl[i] = dice();
      robot.run(0.05);
      REQUIRE(transition.linearise(robot.d));
      const Eigen::MatrixXd ours = jacobians_of(robot.m, transition);
      const Eigen::VectorXd slope = dice.matrix(35, 1), wanted = ours.transpose() * slope;
      REQUIRE(transition.reverse(slope));
      CHECK((transition.gradient().state - wanted.head(35)).norm() < 1e-6 * wanted.norm());
      CHECK((transition.gradient().ctrl - wanted.tail(2)).norm() < 1e-6 * wanted.norm());
      const auto differences = transition_by_differences(robot.m, robot.d, robot.stepper, 1e-7);
      REQUIRE(differences);
      // Only a push is let off. The nudge is far within the margin of a kink.
      if (!robot.stepper.contacts().push_velocities().isZero(0)) {
        CHECK(!transition.smooth());
        continue;
      }
      CHECK((ours - *differences).norm() < 1e-4 * differences->norm());
      ++compared;
    }
    CHECK(compared >= 10);
  }
}

TEST_CASE("a step that pushes a body out forgets how deep it was") {
  Robot robot(rough_floor +
              free_body("pos='0 0 0.0497' euler='0 90.1 0'", "type='capsule' size='.05 .05'"));
  MujocoTransition transition(robot.m);
  REQUIRE(transition.linearise(robot.d));
  CHECK(!transition.smooth());
  const Eigen::MatrixXd ours = jacobians_of(robot.m, transition);
  const auto differences = transition_by_differences(robot.m, robot.d, robot.stepper, 1e-7);
  REQUIRE(differences);
  CHECK(std::abs(ours(2, 2)) < 0.02);
  CHECK((ours - *differences).norm() < 0.02 * differences->norm());
}

TEST_CASE("a reverse product reaches every kind of friction") {
  bool soft = false;
  SUBCASE("rigid") {}
  SUBCASE("soft") { soft = true; }
  Robot robot("<geom name='floor' type='plane' size='0 0 1' friction='0.1 0 0'/>" +
                  ball(0.1, "condim='6' friction='0.5 0.02 0.01'") +
                  free_body("pos='1 0 0.1'", "name='paired' size='0.1'") +
                  slider("a", "frictionloss='3'"),
              R"(<contact><pair geom1="floor" geom2="paired" friction="0.3 0.6"/></contact>
                 <tendon><fixed frictionloss="1"><joint joint="a" coef="2"/></fixed></tendon>)",
              {.soft_contacts = soft});
  robot.d->qpos[2] = robot.d->qpos[9] = soft ? 0.0997 : 0.1;
  robot.set_velocity({1, 0.5, 0, 3, -20, 30, 1, 2, 0, 0, 0, 0, 1});
  test::Dice dice(1);
  Eigen::VectorXd slope = Eigen::VectorXd::Zero(26);
  slope.tail(13) = dice.matrix(13, 1);
  MujocoTransition transition(robot.m, {.soft_contacts = soft});
  REQUIRE(transition.linearise(robot.d, {.tolerance = 1e-12}));
  REQUIRE(transition.reverse(slope));
  const auto check = [&](double* data, const Eigen::VectorXd& gradient, int i) {
    CAPTURE(i);
    const auto loss = [&](double by) {
      const double kept = std::exchange(data[i], data[i] + by);
      REQUIRE(robot.stepper.solve({.tolerance = 1e-12}).converged());
      data[i] = kept;
      return slope.tail(13).dot(robot.stepper.contacts().velocities());
    };
    CHECK(gradient[i] != 0);
    CHECK(gradient[i] == near((loss(1e-6) - loss(-1e-6)) / 2e-6));
  };
  const MujocoGradient& gradient = transition.gradient();
  for (const int i : {3, 4, 5}) check(robot.m->geom_friction, gradient.geom_friction, i);
  for (const int i : {0, 1}) check(robot.m->pair_friction, gradient.pair_friction, i);
  check(robot.m->dof_frictionloss, gradient.dof_frictionloss, 12);
  check(robot.m->tendon_frictionloss, gradient.tendon_frictionloss, 0);
  CHECK(gradient.geom_friction[0] == 0);
}

TEST_CASE("a box that slides with a spin is not called smooth, and a bad call is refused") {
  Robot robot(rough_floor + free_body("pos='0 0 0.05'", "type='box' size='.2 .1 .05'"));
  MujocoTransition transition(robot.m);
  CHECK(transition.jacobians(nullptr, nullptr).code == stiction::Code::not_a_solution);
  REQUIRE(transition.linearise(robot.d));
  CHECK(transition.smooth());
  CHECK(transition.reverse(Eigen::Vector3d::Zero()).code == stiction::Code::bad_size);
  robot.set_velocity({1, 0, 0, 0, 0, 4});
  REQUIRE(transition.linearise(robot.d));
  CHECK(!transition.smooth());
  CHECK(!transition.derivatives().ambiguous().empty());
}

}  // namespace mujoco_test
