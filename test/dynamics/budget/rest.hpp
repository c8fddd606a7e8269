// Rigid contacts come to rest on a few sweeps, and lose their overlap without gaining speed.
#pragma once

#include "dynamics/budget/game.hpp"

TEST_CASE("short stacks are still in their tenth second on 8 or 16 sweeps") {
  for (int variant = 0; variant < (unoptimised ? 1 : 16); ++variant) {
    CAPTURE(variant);
    const int cubes = (variant & 1) != 0 ? 5 : 3;
    const Sweeps scheme{(variant & 2) != 0};
    Game game;
    game.stepper.settings.solver.max_sweeps = (variant & 4) != 0 ? 16 : 8;
    if ((variant & 8) != 0) {
      example::add_tower(game, cubes, 1);
    } else {
      game.add_stack(cubes);
    }
    game.run(540, scheme);
    const Vector3f before = game.position(cubes - 1);
    CHECK(game.run(60, scheme) < 1e-3F);
    CHECK((game.position(cubes - 1) - before).norm() < 1e-3F);
    CHECK(before.z() == within(cubes - 0.5, 1e-3));
  }
}

TEST_CASE("a column that is born in overlap rises out and stays, unless the impulse is not split") {
  for (const bool split : {true, false}) {
    Game game;
    game.stepper.settings.step = 1e-3F;
    game.stepper.settings.split_impulse = split;
    for (int k = 0; k < 10; ++k) game.add_ball(1, 0.1F, {0, 0, 0.099F + 0.199F * float(k)});
    const StepResult<float> first = game.step(Sweeps{true});
    CHECK((first.push_sweeps > 0) == split);
    if (!split) {
      CHECK(game.velocity(9).z() == within(10, 0.1));
      continue;
    }
    CHECK(game.force(0, world).z() == within(-10 * g, 1));
    CHECK(game.run(100, Sweeps{true}) < 0.02F);
    CHECK(game.position(9).z() == within(1.9, 1e-4));
    CHECK(game.run(10, Sweeps{true}) < 1e-4F);
    CHECK(game.step(Sweeps{true}).push_sweeps == 0);
  }
}

TEST_CASE("the push out of an overlap keeps to its speed, and to the joints") {
  Game game;
  game.friction = 0;
  game.add_box(1, {1, 0.5F, 0.5F}, {0, 0, 0.7F});
  game.add_ball(1, 0.3F, {0.9F, 0, -0.05F});
  game.bodies[1].mass = endless;
  game.bodies[1].inertia.setConstant(endless);
  game.hinges.push_back({.at = attach(game.bodies, world, 0, {-1, 0, 0.7F}, {0, 1, 0})});
  game.stepper.settings.max_push_speed = 0.6F;
  CHECK(game.run(1, Sweeps{true}) < 1e-3F);
  CHECK(game.position(0).z() == within(0.7 + 0.6 * h / 1.9, 1e-4));
  CHECK(game.run(30, Sweeps{true}) < 1e-2F);
  const Pose<float>& pose = game.bodies[0].pose;
  CHECK((pose({-1, 0, 0}) - Vector3f(-1, 0, 0.7F)).norm() < 1e-4F);
  const float angle = 2 * std::asin(pose.orientation.y());
  CHECK(angle == within(-0.05 / 1.9, 1e-3));
  CHECK(game.stepper.joints().find(0)->position == within(angle, 1e-4));
}

TEST_CASE("a loaded contact closes its small gap, and a falling body is not stopped early") {
  Game game;
  game.add_stack(2);
  game.run(5, Sweeps{true});
  game.position(1).z() += 1e-3F;
  CHECK(game.run(1, Sweeps{true}) < 1e-3F);
  CHECK(game.position(1).z() == within(1.5, 1e-4));

  game.stepper.forget();
  game.position(1).z() += 1e-3F;
  game.run(1, Sweeps{true});
  CHECK(game.velocity(1).z() == within(-1e-3 / h, 1e-3));
}
