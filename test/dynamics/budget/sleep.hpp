// Islands that fall asleep, and all that wakes them.
#pragma once

#include "dynamics/budget/game.hpp"

namespace {

/// Two stacks of three, and one cube on a table that is body 6.
struct Dormitory : Game {
  Dormitory() {
    stepper.sleep().time = 0.25F;
    add_stack(3);
    add_stack(3, 5);
    add_cube(10, 0, 0.5F, endless);
    add_cube(10, 0, 1.5F);
    run(40);
    REQUIRE(who_sleeps() == "zzzzzz.z");
  }

  std::string who_sleeps() const {
    std::string list;
    for (int i = 0; i < std::ssize(bodies); ++i) list += stepper.sleep().asleep(i) ? 'z' : '.';
    return list;
  }
};

}  // namespace

TEST_CASE("islands that sleep do not move, cost no rows, and keep their forces") {
  Dormitory game;
  const Vector3f before = game.position(2);
  CHECK(game.run(10) == 0);
  CHECK(game.position(2) == before);
  CHECK(game.stepper.problem().constraints<Touch>().empty());
  CHECK(game.force(0, world).z() == within(-3 * g, 0.1));
  CHECK(!game.stepper.sleep().asleep(world));
  CHECK(!game.stepper.sleep().asleep(99));
  game.add_more = [](Game::Step& step) {
    CHECK((step.asleep(0, 1) && step.asleep(0, world) && step.asleep(6, 7)));
    CHECK((!step.asleep(6, world) && !step.asleep(0, 99)));
  };
  game.run(1);
  game.add_more = {};

  game.stepper.sleep().wake(1);
  CHECK(game.who_sleeps() == "...zzz.z");
  Dormitory cold = game;
  cold.stepper.forget();
  CHECK(game.run(5) < cold.run(5) / 2);
  game.run(15);
  CHECK(game.who_sleeps() == "zzzzzz.z");
}

TEST_CASE("a ball wakes the stack that it hits in that very step, and no other") {
  Dormitory game;
  const int ball = game.add_ball(1, 0.2F, {-1.5F, 0, 2.9F});
  game.velocity(ball).x() = 10;
  int steps = game.calls = 0;
  for (; steps < 10 && game.stepper.sleep().asleep(2); ++steps) game.run(1);
  CHECK(game.calls == steps + 1);
  CHECK(game.who_sleeps() == "...zzz.z.");
  game.run(2);
  CHECK(game.velocity(2).x() > 2);
  CHECK(game.velocity(ball).x() > 2);
}

TEST_CASE("a change by the user wakes what it concerns") {
  Dormitory game;
  std::string expected = "zzz....z";
  SUBCASE("a velocity") { game.velocity(5).x() = 0.1F; }
  SUBCASE("a pose") { game.position(4).y() += 0.01F; }
  SUBCASE("a force") { game.bodies[3].applied.torque.z() = 1; }
  SUBCASE("a joint to a body that is awake") {
    game.add_cube(5, 0, 5);
    game.hinges.push_back({.at = attach(game.bodies, 5, 8, {5, 0, 4}, {0, 1, 0})});
    expected += '.';
  }
  SUBCASE("a table that moves") {
    game.velocity(6).x() = 1e-3F;
    game.run(40);
    expected = "zzzzzz..";
  }
  SUBCASE("a table that is taken away") {
    game.position(6).y() = 20;
    expected = "zzzzzz..";
  }
  SUBCASE("gravity") {
    game.stepper.settings.gravity.x() = 1;
    expected = "........";
  }
  SUBCASE("a jump to another state") {
    game.stepper.forget();
    expected = "........";
  }
  game.run(1);
  CHECK(game.who_sleeps() == expected);
}

TEST_CASE("joints and keyed constraints sleep with their islands, under any scheme") {
  Game game;
  game.stepper.sleep().time = 0.1F;
  game.add_cube(0, 0, 5);
  game.add_cube(0, 0, 3);
  game.hinges.push_back({.at = attach(game.bodies, 0, 1, {0, 0, 4}, {0, 1, 0})});
  game.add_more = [](Game::Step& step) { step.add(0, rope_on(0)); };
  game.run(20, Sweeps{true});
  CHECK((game.stepper.sleep().asleep(0) && game.stepper.sleep().asleep(1)));
  CHECK(game.stepper.joints().find(0)->reaction.force.z() == within(g, 0.01));
  CHECK((*game.stepper.blocks().find(0))[0] == within(2 * g, 0.01));
  game.stepper.sleep().wake(0);
  game.stepper.settings.solver.max_sweeps = 0;
  CHECK(game.run(1, Sweeps{true}) < 1e-3F);
  CHECK(!game.stepper.sleep().asleep(1));
}

TEST_CASE("a bad body or setting is refused though all sleep, and fewer bodies wake the rest") {
  Dormitory game;
  game.stepper.sleep().speed = not_a_number;
  CHECK(game.step().status.code == Code::bad_setting);
  game.stepper.sleep().speed = 0.02F;
  game.velocity(4).x() = not_a_number;
  const Status status = game.step().status;
  CHECK((status.code == Code::bad_velocity && status.index == 4));

  std::vector<RigidBody<float>> fewer(game.bodies.begin(), game.bodies.begin() + 2);
  REQUIRE(game.stepper.step(fewer, [](Game::Step& /*step*/) {}, Substeps{}).advanced);
  CHECK(fewer[1].velocity.linear.z() == within(-g * h, 1e-6));
}
