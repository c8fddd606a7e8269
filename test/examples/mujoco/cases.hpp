// What a model's author expects of it, with mj_step beside the adapter.
#pragma once

#include "examples/mujoco/robot.hpp"

namespace mujoco_test {

inline const std::string rough_floor = "<geom type='plane' size='0 0 1'/>";
inline const std::string box_geom = "type='box' size='.05 .05 .05' mass='1'";

TEST_CASE(
    "a box that is welded to a mocap target follows it, and presses as the weld's spring does") {
  const auto welded = [](double height) {
    const std::string place = "pos='0 0 " + text(height) + "'";
    return Robot(rough_floor + "<body name='target' mocap='true' " + place + "/>" +
                     free_body("name='box' " + place, box_geom),
                 "<equality><weld body1='target' body2='box'/></equality>");
  };
  Robot moving = welded(0.5), turning = welded(0.5), pressing = welded(0.05);
  moving.run_both(1, [](mjData* data) { data->mocap_pos[0] = 2 * data->time; });
  CHECK(moving.d->qvel[0] == near(2));
  turning.run_both(1, [](mjData* data) {
    data->mocap_quat[0] = std::cos(2 * data->time);
    data->mocap_quat[3] = std::sin(2 * data->time);
  });
  CHECK(turning.d->qvel[5] == near(4));
  for (const Robot* robot : {&moving, &turning})
    CHECK((robot->position(robot->d) - robot->position(robot->peer)).norm() < 1e-7);

  // MuJoCo's table gives way too. Ours does so only if it is soft.
  const auto press = [](mjData* data) { data->mocap_pos[2] = 0.045; };
  pressing.run_both(1, press);
  CHECK(pressing.d->qpos[2] == near(0.05, 1e-6));
  const double stiffness = 1 / (0.05 * 0.02 * 0.02);  // d² m / ((1 − d) d² τ²)
  CHECK(pressing.normal_force(pressing.d) == near(g + 0.005 * stiffness, 1e-3));
  MujocoStepper soft(pressing.m, pressing.d, {.soft_contacts = true});
  for (int k = 0; k < 500; ++k) REQUIRE(soft.step().converged());
  CHECK(pressing.normal_force(pressing.d) == near(pressing.normal_force(pressing.peer), 1e-3));
}

TEST_CASE("a ball that whirls on a connect keeps its radius as under mj_step") {
  Robot robot(free_body("name='ball' pos='0.5 0 0'", "size='0.05'"),
              "<equality><connect body1='ball' anchor='-0.5 0 0'/></equality>");
  robot.set_velocity({0, 5, 0, 0, 0, 10});
  robot.run_both(1);
  CHECK(mju_norm3(robot.d->qpos) == near(0.5, 2e-3));
  CHECK((robot.position(robot.d) - robot.position(robot.peer)).norm() < 1e-5);
}

TEST_CASE("turned boxes and meshes rest in a stack") {
  for (const std::string& geom : {box_geom, std::string("type='mesh' mesh='cube' mass='1'")}) {
    std::string stack = rough_floor;
    for (int k = 0; k < 3; ++k)
      stack +=
          free_body("pos='0 0 " + text(0.05 + 0.1 * k) + "' euler='0 0 " + text(7 * k) + "'", geom);
    Robot robot(stack, cube_mesh);
    for (int k = 0; k < 100; ++k) {
      robot.run_both(0.002);
      REQUIRE(robot.velocity(robot.d).norm() < 1e-6);
    }
    CHECK(robot.d->qpos[16] == near(0.25, 1e-6));
    CHECK(robot.d->qpos[16] == near(robot.peer->qpos[16], 0.01));
    CHECK(robot.normal_force(robot.d) == near(6 * g));
  }
}

TEST_CASE("a foot that is born deep in a corner is moved out, and gains no speed") {
  Robot robot(rough_floor + "<geom type='plane' size='0 0 1' zaxis='1 0 0'/>" +
              free_body("pos='0.023 0 0.023'", "size='0.05' mass='0.5'"));
  const double start = robot.energy(robot.d);
  for (int k = 0; k < 100; ++k) {
    robot.run_both(0.002);
    REQUIRE(robot.normal_force(robot.d) < 2 * 0.5 * g);
    REQUIRE(robot.velocity(robot.d).norm() < 1e-6);
  }
  CHECK(robot.d->qpos[0] == near(0.05, 2e-3));
  CHECK(robot.energy(robot.d) - start == near(0.5 * g * 0.027, 0.01));
  CHECK(robot.energy(robot.d) < robot.energy(robot.peer) + 0.01);
}

TEST_CASE("a block that sits in the floor or between walls by design is not held back") {
  const std::string walls = R"(<geom type="plane" size="0 0 1" pos="0 -0.0495 0" zaxis="0 1 0"/>
                               <geom type="plane" size="0 0 1" pos="0 0.0495 0" zaxis="0 -1 0"/>)";
  for (const std::string& around : {rough_floor, walls}) {
    Robot robot(around + R"(<body pos="0 0 0.0495"><joint name="x" type="slide" axis="1 0 0"/>
                  <joint type="slide" axis="0 1 0"/><joint/>
                  <geom solimp="0 0.95 0.005" priority="1" )" +
                    box_geom + "/></body>",
                "<actuator><velocity joint='x' kv='100'/></actuator>");
    robot.run_both(1, [](mjData* data) { data->ctrl[0] = 0.1; });
    CHECK(robot.d->qvel[0] == near(0.1));
    CHECK(robot.d->qpos[0] == near(robot.peer->qpos[0], 0.1));
    CHECK(robot.normal_force(robot.d) < 1e-6);
  }
}

TEST_CASE(
    "the public T is not held back by its floor, and the cube's face turns as under mj_step") {
  const auto folder = robots_folder();
  if (folder.empty()) return;
  Robot tee(MujocoScene::from_file(folder / "pusht/scene.xml"));
  tee.run_both(1.5, [](mjData* data) { data->ctrl[1] = -0.1; });
  CHECK(tee.d->qpos[1] < std::min(tee.peer->qpos[1], -0.05));

  for (const int face : {0, 3}) {
    Robot cube(MujocoScene::from_file(folder / "cube/cube_3x3x3.xml"));
    cube.d->ctrl[face] = cube.peer->ctrl[face] = 0.05;
    for (int k = 0; k < 30; ++k) {
      REQUIRE(cube.stepper.step().advanced);
      mj_step(cube.m, cube.peer);
    }
    CHECK(cube.d->actuator_length[face] == near(cube.peer->actuator_length[face], 0.1));
  }
}

TEST_CASE("every actuator's damping is implicit, and a disabled one does nothing") {
  const auto link = [](const std::string& actuator, const std::string& options = "") {
    return Robot(
        "<body><joint name='j' axis='0 1 0'/><geom size='.01' pos='.05 0 0' mass='.1'/></body>",
        "<option integrator='implicitfast' " + options + "/><actuator>" + actuator + "</actuator>");
  };
  for (const char* actuator :
       {"<damper joint='j' kv='2' ctrlrange='0 1'/>", "<position joint='j' kp='10' kv='2'/>",
        "<dcmotor joint='j' motorconst='2' resistance='1'/>",
        "<motor joint='j' gear='0.01' damping='2e4'/>",
        "<general joint='j' gaintype='affine' gainprm='0 0 -2' dyntype='filter' dynprm='0.01'/>"}) {
    CAPTURE(actuator);
    Robot robot = link(actuator);
    robot.set_velocity({3});
    robot.run_both(0.5, [](mjData* data) { data->ctrl[0] = 1; });
    CHECK(std::abs(robot.d->qvel[0]) < 1);
    CHECK(robot.d->qpos[0] == near(robot.peer->qpos[0], 1e-6));
  }
  Robot off = link("<position joint='j' kp='10' kv='2' group='1'/>", "actuatorgroupdisable='1'");
  off.run_both(0.5, [](mjData* data) { data->xfrc_applied[6] = data->xfrc_applied[10] = 0.01; });
  CHECK(off.d->qpos[0] == near(off.peer->qpos[0], 1e-9));
}

TEST_CASE("a tumbling box gains no energy under any integrator") {
  for (const std::string integrator : {"implicitfast", "Euler", "RK4"}) {
    for (const std::string offset : {"0 0 0", "0.02 0.01 0.03"}) {
      CAPTURE(integrator);
      Robot robot(free_body("", "type='box' size='.02 .05 .1' pos='" + offset + "'"),
                  "<option gravity='0 0 0' integrator='" + integrator + "'/>");
      robot.set_velocity({0, 0, 0, 10, 20, 10});
      const double start = robot.energy(robot.d);
      robot.run_both(10);
      if (integrator == "implicitfast") {
        CHECK(mju_norm3(robot.d->qvel + 3) == near(mju_norm3(robot.peer->qvel + 3), 1e-3));
      } else {
        CHECK(robot.energy(robot.d) == near(start, 0.02));
      }
    }
  }
}

TEST_CASE("after a step MuJoCo's own functions give the forces, in each cone and layout") {
  for (const std::string options :
       {"", "cone='elliptic'", "jacobian='sparse'", "cone='elliptic' jacobian='sparse'"}) {
    for (const std::string rows : {"3", "4", "6"}) {
      Robot robot(rough_floor + free_body("pos='0 0 0.05'", box_geom + " condim='" + rows + "'"),
                  "<option gravity='3 0 -9.81' " + options + "/>");
      robot.run_both(0.5);
      for (mjData* data : {robot.d, robot.peer}) {
        mj_rnePostConstraint(robot.m, data);
        const Eigen::Vector3d force(data->cfrc_ext + 9);
        CHECK((force - Eigen::Vector3d(-3, 0, g)).norm() < (data == robot.d ? 1e-6 : 0.1));
      }
      CHECK((Eigen::Vector3d(robot.d->qfrc_constraint) - Eigen::Vector3d(-3, 0, g)).norm() < 1e-6);
    }
  }
}

TEST_CASE("a contact and a limit that are hit within a step are reported with their impulses") {
  Robot robot(rough_floor + ball(0.11) +
              R"(<body pos="1 0 1"><joint type="slide" range="-0.01 0.002"/>
                                           <geom size="0.1" mass="2"/></body>)");
  robot.set_velocity({0, 0, -10, 0, 0, 0, -10});
  robot.step();
  const double lost = (5 + 0.002 * g) / 0.002;
  CHECK(robot.normal_force(robot.d) == near(lost));
  CHECK(robot.d->qfrc_constraint[6] == near(2 * lost));
  for (const auto& block : robot.stepper.blocks()) {
    if (block.is_contact())
      CHECK(robot.d->contact[robot.stepper.contact_of(block)].efc_address == block.efc);
  }
}

TEST_CASE("the same state and controls give the same bits, whatever ran before") {
  std::string heap = rough_floor + slider("a", "range='-0.1 0.1' frictionloss='1'");
  for (int k = 0; k < 4; ++k) {
    heap += free_body("pos='" + text(0.5 + 0.03 * k) + " 0 " + text(0.1 + 0.15 * k) + "' euler='" +
                          text(20 * k) + " 10 0'",
                      k % 2 == 0 ? box_geom : "type='capsule' size='.03 .05'");
  }
  Robot robot(heap), fresh(heap);
  robot.run(0.3);
  std::vector<double> state(mj_stateSize(robot.m, mjSTATE_FULLPHYSICS));
  mj_getState(robot.m, robot.d, state.data(), mjSTATE_FULLPHYSICS);
  robot.run(0.3);
  const Eigen::VectorXd end = robot.position(robot.d);
  for (Robot* again : {&robot, &fresh}) {
    mj_setState(again->m, again->d, state.data(), mjSTATE_FULLPHYSICS);
    again->run(0.3);
    CHECK(again->position(again->d) == end);
  }
}

TEST_CASE("soft contacts and limits sink as under mj_step, and friction still holds") {
  for (const std::string cone : {"pyramidal", "elliptic"}) {
    Robot robot(rough_floor +
                    free_body("pos='0 0 0.05'", box_geom + " solref='0.05 1' friction='0.7'") +
                    slider("a", "range='0 1'"),
                "<option cone='" + cone + "'/>", {.soft_contacts = true});
    robot.run_both(1);
    CHECK(0.05 - robot.d->qpos[2] == near(0.05 - robot.peer->qpos[2], 1e-3));
    CHECK(robot.d->qpos[7] == near(robot.peer->qpos[7], 1e-3));
    robot.m->opt.gravity[0] = 3;
    robot.run_both(3);
    CHECK(std::abs(robot.d->qvel[0]) < 1e-6);
    CHECK(robot.peer->qvel[0] > 1e-4);
  }
}

TEST_CASE("a mocap paddle gives a ball its speed") {
  for (const std::string joint : {"", "<joint/>"}) {
    Robot robot(ball(0) + "<body mocap='true' pos='-0.2 0 0'><body>" + joint +
                    "<geom size='.05'/></body></body>",
                "<option gravity='0 0 0'/>");
    robot.run_both(0.5, [](mjData* data) { data->mocap_pos[0] = -0.2 + 1.5 * data->time; });
    CHECK(robot.d->qvel[0] == near(1.5));
    CHECK(robot.d->qpos[0] == near(robot.peer->qpos[0]));
  }
}

TEST_CASE("a floor bears a skate, a ball that resists only spin, and a tiny lever on a slider") {
  Robot robot("<geom name='floor' type='plane' size='0 0 1' friction='0 0 0'/>" +
                  free_body("pos='1 0 0.05'", "name='skate' " + box_geom) +
                  ball(0.1, "condim='6' friction='0 0.1 0.1'") + R"(
                <body pos="2 0 0.0005"><joint type="slide" axis="1 0 0"/><joint axis="0 1 0"/>
                  <geom size="0.0005" pos="0.001 0 0" condim="4" friction="1 0.005"/></body>)",
              "<contact><pair geom1='floor' geom2='skate' friction='0 0.8'/></contact>");
  robot.set_velocity({1, 1});
  robot.run(0.3);
  CHECK(robot.scene.overlap() < 1e-6);
  CHECK(robot.normal_force(robot.d) == near(2 * g));
  CHECK(std::hypot(robot.d->qvel[0], robot.d->qvel[1]) == near(1, 1e-3));
}

TEST_CASE("an adhesion actuator holds a ball that only touches") {
  for (const bool soft : {false, true}) {
    Robot robot(rough_floor + ball(0.1),
                "<actuator><adhesion body='ball' gain='30' ctrlrange='0 1'/></actuator>",
                {.soft_contacts = soft});
    robot.run_both(0.2, [](mjData* data) {
      data->ctrl[0] = 1;
      data->qfrc_applied[2] = 20;
    });
    CHECK(robot.normal_force(robot.d) == near(robot.normal_force(robot.peer), 0.01));
  }
}

TEST_CASE("a ball that swings on a rope keeps its energy") {
  Robot robot(
      "<site name='top'/><body pos='0.6 0 -0.8'><freejoint/><geom size='.05' mass='1'/><site "
      "name='end'/></body>",
      "<tendon><spatial range='0 1'><site site='top'/><site site='end'/></spatial></tendon>");
  const double start = robot.energy(robot.d);
  robot.run(10);
  CHECK(std::abs(robot.energy(robot.d) - start) < 0.01 * 0.2 * g);
  CHECK(mju_norm3(robot.d->qpos) == near(1));
}

}  // namespace mujoco_test
