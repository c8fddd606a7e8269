// The adapter's own search for contacts.
#pragma once

#include <map>

#include "examples/mujoco/cases.hpp"
#include "support/random.hpp"

namespace mujoco_test {

/// Each reaches 5 cm down from its centre.
inline const std::array<std::string, 6> shapes{"size='.05'",
                                               box_geom,
                                               "type='mesh' mesh='cube'",
                                               "type='capsule' size='.05 .05' euler='0 90 0'",
                                               "type='cylinder' size='.07 .05'",
                                               "type='ellipsoid' size='.08 .07 .05'"};

/// A field of 2 by 2 m whose heights are height(x, y), between 0 and 1.
inline Robot on_field(const std::string& bodies,
                      const std::function<double(double, double)>& height) {
  constexpr int nodes = 21;
  Robot robot("<geom type='hfield' hfield='f'/>" + bodies,
              cube_mesh + "<asset><hfield name='f' nrow='21' ncol='21' size='1 1 1 .1'/></asset>");
  for (int row = 0; row < nodes; ++row) {
    for (int column = 0; column < nodes; ++column)
      robot.m->hfield_data[row * nodes + column] =
          static_cast<float>(height(0.1 * column - 1, 0.1 * row - 1));
  }
  return robot;
}

TEST_CASE("every shape rests on a flat height field, and a ball rolls over it as over a plane") {
  const auto flat = [](double /*x*/, double /*y*/) { return 0.25; };
  for (const std::string& shape : shapes) {
    CAPTURE(shape);
    Robot robot = on_field(free_body("pos='0.03 0.1 0.31'", shape), flat);
    robot.run_both(0.2);
    for (int k = 0; k < 50; ++k) {
      robot.run_both(0.002);
      REQUIRE(robot.velocity(robot.d).norm() < 1e-6);
      REQUIRE(robot.normal_force(robot.d) == near(robot.m->body_mass[1] * g));
    }
    CHECK(robot.d->qpos[2] == near(0.3));
    CHECK(robot.d->qpos[2] == near(robot.peer->qpos[2], 0.02));
  }
  Robot robot = on_field(free_body("pos='-0.8 -0.4 0.3'", shapes[0]), flat);
  robot.set_velocity({2, 1, 0, -20, 40, 0});
  robot.run(0.6);
  CHECK(robot.d->qpos[0] == near(0.4));
  CHECK(std::abs(robot.d->qvel[2]) < 1e-6);
}

TEST_CASE("the public Go1 stands on a flat height field as it does on its plane") {
  const auto folder = robots_folder();
  if (folder.empty()) return;
  const std::string file = folder / "go1/scene_mjx_fullcollisions_flat_terrain.xml";
  const std::unique_ptr<mjSpec, decltype(&mj_deleteSpec)> spec(
      mj_parseXML(file.c_str(), nullptr, nullptr, 0), mj_deleteSpec);
  mjsHField* const field = mjs_addHField(spec.get());
  mjs_setName(field->element, "field");
  field->nrow = field->ncol = 20;
  std::ranges::copy(std::array{1.0, 1.0, 0.1, 0.1}, field->size);
  mjs_setFloat(field->userdata, std::vector<float>(400).data(), 400);
  mjsGeom* const floor = mjs_asGeom(mjs_findElement(spec.get(), mjOBJ_GEOM, "floor"));
  floor->type = mjGEOM_HFIELD;
  mjs_setString(floor->hfieldname, "field");
  Robot robot(MujocoScene::from_spec(spec.get())), on_plane(MujocoScene::from_file(file));
  for (Robot* own : {&robot, &on_plane}) {
    for (mjData* data : {own->d, own->peer}) mj_resetDataKeyframe(own->m, data, 0);
    own->run_both(2);
  }
  CHECK(robot.scene.speed() < 0.01);
  CHECK((robot.position(robot.d) - on_plane.position(on_plane.d)).norm() < 1e-5);
  CHECK(robot.d->qpos[2] == near(robot.peer->qpos[2], 0.1));
}

TEST_CASE("a box rests on a ridge and on a peak of a height field, and a ball in a valley") {
  const auto ridge = [](double x, double /*y*/) { return 0.5 - std::abs(x) / 4; };
  const auto peak = [](double x, double y) { return std::hypot(x, y) < 0.01 ? 0.5 : 0.47; };
  for (const auto& height : {std::function<double(double, double)>(ridge), {peak}}) {
    Robot robot = on_field(free_body("pos='0 0 0.56'", box_geom), height);
    robot.run(0.2);
    CHECK(robot.d->qpos[2] == near(0.55, 1e-3));
  }
  Robot robot = on_field(free_body("pos='0 0.03 0.4'", shapes[0]),
                         [](double x, double /*y*/) { return 0.25 + std::abs(x) / 2; });
  robot.run(0.5);
  CHECK(robot.d->qpos[2] == near(0.25 + 0.05 * std::sqrt(1.25)));
}

TEST_CASE("shapes that tumble over rough terrain gain no energy, and stay above it") {
  test::Dice dice(5);
  for (const std::string& shape : shapes) {
    CAPTURE(shape);
    Robot robot =
        on_field(free_body("pos='0.3 0.2 0.3' euler='20 30 40'", shape),
                 [&](double x, double y) { return 0.3 * (x * x + y * y) + dice(0, 0.05); });
    robot.set_velocity({dice(), dice(), -1, dice(), dice(), dice()});
    double least = robot.energy(robot.d), deepest = 0;
    for (int k = 0; k < 500; ++k) {
      REQUIRE(robot.stepper.step().advanced);
      least = std::min(least, robot.energy(robot.d));  // This also runs MuJoCo's own collider.
      REQUIRE(robot.energy(robot.d) < least + 1e-3 * g * robot.m->body_mass[1]);
      deepest = std::max(deepest, robot.scene.overlap());
    }
    CHECK(deepest < 1e-3);
  }
}

TEST_CASE("a box and a mesh slide over the seams of a floor as over a plane") {
  std::string tiles;
  for (int k = 0; k < 5; ++k)
    tiles +=
        "<geom type='box' size='.1 .2 .05' friction='0.1' pos='" + text(0.2 * k) + " 0 -.05'/>";
  for (const std::string& shape : {shapes[1], shapes[2]}) {
    Robot robot(tiles + free_body("pos='0 0 0.05'", shape + " friction='0.1'"), cube_mesh);
    robot.set_velocity({1.3});
    robot.run(0.7);
    CHECK(robot.d->qvel[0] == near(1.3 - 0.7 * 0.1 * g, 1e-3));
  }
}

/// Their tops are at z = 0.
inline const std::array<std::string, 3> tables{
    "<geom type='box' size='1 1 .05' pos='0 0 -.05'/>",
    "<geom type='mesh' mesh='table' pos='0 0 -.05'/>",
    "<geom type='cylinder' size='1 .05' pos='0 0 -.05'/>"};
inline const std::string table_meshes = cube_mesh + R"(<asset><mesh name="table" scale="1 1 0.05"
  vertex="1 1 1  1 1 -1  1 -1 1  1 -1 -1  -1 1 1  -1 1 -1  -1 -1 1  -1 -1 -1"/></asset>)";

TEST_CASE("no shape on a slider is held back by a table that it clears, touches or overlaps") {
  for (const std::string& table : tables) {
    for (const std::string& shape : shapes) {
      for (const double height : {0.05005, 0.05, 0.049}) {
        CAPTURE(table);
        CAPTURE(shape);
        CAPTURE(height);
        Robot robot(table + "<body pos='0 0 " + text(height) +
                        "' euler='0 0.045 0'><joint type='slide' axis='1 0 0.000785'/><geom " +
                        shape + "/></body>",
                    table_meshes);
        robot.d->qvel[0] = 0.1;
        robot.run(0.02);
        CHECK(robot.d->qpos[0] == near(0.002, 1e-3));
      }
    }
  }
}

TEST_CASE("a disc that is dropped on a table comes to rest, and a lying cylinder stays") {
  for (const std::string& table : tables) {
    CAPTURE(table);
    Robot robot(table +
                    free_body("pos='0 0 0.1' euler='20 10 0'", "type='cylinder' size='.03 .002'") +
                    free_body("pos='0.3 0 0.05' euler='90 0 0'", "type='cylinder' size='.05 .1'"),
                table_meshes);
    robot.run(1.5);
    CHECK(robot.scene.speed() < 1e-5);
    CHECK(robot.d->qpos[2] == near(0.002, 0.03));
  }
}

TEST_CASE("a ball and a peg fall through a slot that they barely clear") {
  for (const std::string& shape :
       {shapes[0], shapes[1], std::string("type='cylinder' size='.05 .05'")}) {
    CAPTURE(shape);
    Robot robot(R"(<geom type="box" size=".1 .2 .1" pos="0.15005 0 -.1"/>
                   <geom type="box" size=".1 .2 .1" pos="-0.15005 0 -.1"/>)" +
                free_body("pos='0 0 0.2'", shape));
    robot.run(0.3);
    CHECK(robot.d->qvel[2] == near(-0.3 * g));
  }
}

TEST_CASE("a ball that is struck within a step does not enter the wall behind it") {
  Robot robot(rough_floor + ball(0.105) + free_body("pos='0 0 0.306'", "size='0.1' mass='100'"));
  robot.d->qvel[8] = -10;
  robot.step();
  CHECK(robot.d->qpos[2] == near(0.1));
}

TEST_CASE("bodies that fly together have no more rows than at rest") {
  std::string row;
  for (int k = 0; k < 5; ++k) row += free_body("pos='0 " + text(0.11 * k) + " 0'", box_geom);
  Robot robot(row);
  for (int k = 0; k < 5; ++k) robot.d->qvel[6 * k] = 50;
  robot.step();
  CHECK(robot.stepper.blocks().empty());
}

TEST_CASE("random heaps have MuJoCo's pairs, with its parameters and its depths") {
  test::Dice dice(7);
  int compared = 0;
  for (int scene = 0; scene < 20; ++scene) {
    const auto geom = [&](int number) {
      return "<geom name='g" + text(number) + "' " + shapes[dice.below(4)] + " contype='" +
             text(1 + dice.below(3)) + "' conaffinity='" + text(dice.below(4)) + "' priority='" +
             text(dice.below(2)) + "' condim='" + text(std::array{1, 3, 4, 6}[dice.below(4)]) +
             "' solmix='" + text(dice(0, 2)) + "' solimp='" + text(dice(0.5, 0.9)) + "' solref='" +
             (dice.below(4) == 0 ? "-1000 -10" : text(dice(0.01, 0.1)) + " 1") + "' friction='" +
             text(dice(0.1, 1)) + " " + text(dice(0, 0.1)) + "' margin='" +
             text(0.004 * dice.below(2)) + "' gap='" + text(0.01 * dice.below(2)) + "'/>";
    };
    const auto place = [&] {
      return " pos='" + text(dice(0, 0.2)) + " " + text(dice(0, 0.2)) + " " + text(dice(0, 0.1)) +
             "' euler='" + text(dice(0, 90)) + " " + text(dice(0, 90)) + " 0'";
    };
    std::string bodies = rough_floor;
    for (int k = 0; k < 4; ++k) {
      bodies += "<body name='b" + text(k) + "'" + place() + "><freejoint/>" + geom(2 * k) +
                "<body" + place() + "><joint/>" + geom(2 * k + 1) + "</body></body>";
    }
    Robot robot(bodies, cube_mesh + R"(<contact><exclude body1="b0" body2="b1"/>
                  <pair geom1="g4" geom2="g6" condim="4" friction="0.3 0.2 0.01" margin="0.1"/></contact>)");
    REQUIRE(robot.stepper.solve().status.usable());
    mj_forward(robot.m, robot.peer);
    const auto deepest = [](const mjData* data) {
      std::map<std::pair<int, int>, mjContact> all;
      for (const mjContact& contact : std::span(data->contact, data->ncon)) {
        const auto [at, fresh] =
            all.emplace(std::minmax(contact.geom[0], contact.geom[1]), contact);
        if (contact.dist < at->second.dist) at->second = contact;
      }
      return all;
    };
    auto ours = deepest(robot.d);
    for (const auto& [geoms, theirs] : deepest(robot.peer)) {
      if (theirs.dist > theirs.includemargin) {
        ours.erase(geoms);
        continue;
      }
      REQUIRE(ours.contains(geoms));
      const mjContact own = ours.extract(geoms).mapped();
      CHECK(std::abs(own.dist - theirs.dist) < 0.003 + 0.1 * std::abs(theirs.dist));
      CHECK((own.dim == theirs.dim && own.includemargin == theirs.includemargin));
      CHECK(std::ranges::equal(own.friction, theirs.friction));
      CHECK(own.solref[0] == near(theirs.solref[0], 1e-12));
      CHECK(own.solimp[0] == near(theirs.solimp[0], 1e-12));
      ++compared;
    }
    for (const auto& [geoms, own] : ours) CHECK(own.dist > 0);
  }
  CHECK(compared > 50);
}

}  // namespace mujoco_test
