// Each kind of row, against closed forms, and what a step refuses.
#pragma once

#include <numbers>

#include "examples/mujoco/robot.hpp"
#include "support/count_allocations.hpp"

namespace mujoco_test {

TEST_CASE(
    "a ball that falls fast stops at its margin, whatever the gap, and its sensor has its weight") {
  for (const auto& [attributes, height] :
       {std::pair{"", 0.1}, {R"(margin="0.02")", 0.12}, {R"(margin="0.02" gap="0.05")", 0.12}}) {
    Robot robot(floor_geom + ball(1, attributes, R"(<site name="skin" size="0.2"/>)"),
                R"(<sensor><touch site="skin"/></sensor>)");
    robot.d->qvel[2] = -20;
    for (int k = 0; k < 50; ++k) {
      robot.run(0.002);
      REQUIRE(robot.d->qpos[2] > height - 1e-8);
    }
    CHECK(robot.d->qpos[2] == near(height));
    CHECK(robot.d->sensordata[0] == near(g));
    CHECK(robot.d->time == near(0.1));
  }
}

TEST_CASE(
    "contacts of 1, 3, 4 and 6 rows resist sliding, spinning and rolling as their friction says") {
  for (const int rows : {1, 3, 4, 6}) {
    CAPTURE(rows);
    const auto start = [&](int velocity, double value) {
      Robot robot(floor_geom + ball(0.1, R"(priority="1" friction="0.5 0.01 0.002" condim=")" +
                                             std::to_string(rows) + '"'));
      robot.d->qvel[velocity] = value;
      if (velocity == 4) robot.d->qvel[0] = 0.1 * value;
      robot.run(0.1);
      // A roll is measured by the angular momentum about the point of contact.
      const double lost = value - robot.d->qvel[velocity];
      return velocity == 4 ? 0.004 * lost + 0.1 * (0.1 * value - robot.d->qvel[0]) : lost;
    };
    // I = 0.004
    CHECK(start(0, 10) == doctest::Approx(rows < 3 ? 0 : 0.5 * g * 0.1).epsilon(1e-3));
    CHECK(start(5, 10) == doctest::Approx(rows < 4 ? 0 : 0.01 * g * 0.1 / 0.004).epsilon(1e-3));
    CHECK(start(4, 10) / (0.002 * g * 0.1) == doctest::Approx(rows < 6 ? 0 : 1).epsilon(1e-3));
  }
}

TEST_CASE(
    "limits of joints and tendons stop a fall, and equalities and dry friction share a load") {
  Robot robot(slider("a", R"(range="-0.3 1")") + slider("b") + slider("c", R"(frictionloss="30")") +
                  slider("d") + slider("e", R"(frictionloss="30")"),
              R"(<tendon><fixed range="-1 0.1"><joint joint="b" coef="-0.5"/></fixed></tendon>
                 <equality><joint joint1="c" joint2="d"/></equality>
                 <sensor><jointlimitfrc joint="a"/></sensor>)");
  robot.run(1);
  CHECK(robot.d->qpos[0] == near(-0.3));
  CHECK(robot.d->sensordata[0] == near(2 * g));
  CHECK(robot.d->qpos[1] == near(-0.2));
  CHECK(robot.d->qvel[2] == near(30.0 / 4 - g));
  CHECK(robot.d->qvel[3] == near(30.0 / 4 - g));
  CHECK(std::abs(robot.d->qpos[4]) < 1e-9);
}

TEST_CASE(
    "stiff damping is stable, and a control reaches its actuator through callback and filter") {
  Robot robot(slider("a", R"(damping="1e5")") + slider("b"),
              R"(<actuator><general joint="b" dyntype="filterexact" dynprm="0.1"/></actuator>)");
  mjcb_control = [](const mjModel* /*model*/, mjData* data) { data->ctrl[0] = 5; };
  robot.run(0.1);
  mjcb_control = nullptr;
  CHECK(robot.d->qvel[0] == near(-2 * g / 1e5));
  CHECK(robot.d->act[0] == near(5 * (1 - 1 / std::numbers::e)));
}

TEST_CASE("a conveyor brings a box up to its speed, and no step allocates") {
  Robot robot(R"(<geom type="plane" size="0 0 1" surfacevel="0.5 0 0 0 0 0"/>
                 <body pos="0 0 0.1"><freejoint/><geom type="box" size="0.2 0.2 0.1"/></body>)");
  long allocations = 0;
  for (int k = 0; k < 100; ++k)
    allocations += test::allocations_in([&] { (void)robot.stepper.step(1e-8); });
  CHECK(robot.d->qvel[0] == near(0.5));
  CHECK(allocations == 0);
}

TEST_CASE("a flex and a state that is not finite are refused by name, and nothing moves") {
  Robot cloth(
      R"(<flexcomp name="rope" type="grid" count="3 1 1" dim="1" spacing="0.1 0.1 0.1"><edge equality="true"/></flexcomp>)");
  Robot lost(ball(1));
  lost.d->qpos[0] = std::nan("");
  for (const auto& [robot, word] : {std::pair{&cloth, "flex"}, {&lost, "position"}}) {
    const auto result = robot->stepper.step(1e-6);
    CHECK((result.status.refused() && !result.advanced && robot->d->time == 0));
    CHECK(std::string(result.cause).find(word) != std::string::npos);
  }
}

TEST_CASE("a step at its work limit says so, and goes on with a usable answer") {
  std::string tower = floor_geom;
  for (int k = 0; k < 8; ++k) {
    tower += free_body("pos='0 0 " + text(0.05 + 0.1 * k) + "' euler='0 0 " + text(7 * k) + "'",
                       "type='box' size='.05 .05 .05' mass='1'");
  }
  Robot robot(tower);
  for (int k = 0; k < 200; ++k) {
    const auto result = robot.stepper.step({.work_limit = 30});
    REQUIRE((result.advanced && result.status.code == stiction::Code::work_limit));
    REQUIRE(result.work < 60);
  }
  CHECK(robot.d->qpos[7 * 7 + 2] == near(0.75, 0.01));
}

}  // namespace mujoco_test
