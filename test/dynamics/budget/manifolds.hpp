// Whole manifolds under one key, and other constraints with keys.
#pragma once

#include <array>

#include "dynamics/budget/game.hpp"

TEST_CASE("a manifold moves its bodies as its points do, and has their force under one key") {
  std::array<Game, 2> games;
  games[1].whole_manifolds = false;
  for (Game& game : games) {
    example::add_pyramid(game, 3);
    game.bodies[5].applied.force = {2, 1, 0};
    game.run(30);
  }
  for (int i = 0; i < 6; ++i) CHECK((games[0].position(i) - games[1].position(i)).norm() < 1e-5F);
  CHECK(games[0].stepper.contacts().entries().size() == 12);
  CHECK(games[1].stepper.contacts().entries().size() == 48);
  Vector3f on_floor = Vector3f::Zero();
  for (int i = 0; i < 3; ++i) on_floor += games[0].force(i, world);
  CHECK((on_floor - Vector3f(2, 1, -6 * g)).norm() < 0.05F);
  CHECK(games[0].stepper.key_of({3, 0}) == contact_key(0, world));
}

TEST_CASE("points start from the forces of their features, and new ones share what is left") {
  Game game;
  game.add_cube(0, 0, 10.5F);
  game.bodies[0].applied.torque = {1, 2, 0};
  // Six points, so that two have no force of their own.
  std::vector<geometry::Proximity<float>> points;
  for (const auto& [x, y] : {std::pair{1, 1}, {-1, -1}, {1, -1}, {-1, 1}, {0, 1}, {0, -1}}) {
    const Vector3f at(0.5F * float(x), 0.5F * float(y), 10);
    points.push_back({Vector3f::UnitZ(), at, at, 0, static_cast<int>(points.size())});
  }
  game.add_more = [&](Game::Step& step) { step.add(7, world, 0, points, {0.6F}); };
  REQUIRE(game.step(Sweeps{true}).converged());
  const auto loads = [&] {
    std::vector<float> result;
    for (const Touch& c : game.stepper.problem().constraints<Touch>())
      result.push_back(c.impulse.z() / h);
    return result;
  };
  const std::vector<float> solved = loads();
  game.stepper.settings.solver.max_sweeps = 0;
  const auto starts = [&] {
    REQUIRE(game.step(Sweeps{}).advanced);
    return loads();
  };

  std::swap(points[0], points[3]);
  points[1].feature = 9;
  const std::vector<float> start = starts();
  CHECK(start[0] == within(solved[3], 1e-4));
  CHECK(start[3] == within(solved[0], 1e-4));
  for (const int k : {1, 4, 5})
    CHECK(start[k] == within((solved[1] + solved[4] + solved[5]) / 3, 1e-4));

  // A checkpoint has only the whole force.
  Game other;
  REQUIRE(other.stepper.remember(game.stepper.contacts().entries()));
  REQUIRE(game.stepper.remember(other.stepper.contacts().entries()));
  for (const float load : starts()) CHECK(load == within(g / 6, 1e-3));
}

TEST_CASE("a bad manifold is refused or skipped under its key") {
  Game game;
  game.add_cube(0, 0, 0.5F);
  std::vector<geometry::Proximity<float>> points(2);
  int other = world;
  Key key = 99;
  game.add_more = [&](Game::Step& step) { step.add(key, other, 0, points, {0.6F}); };
  const auto refusal = [&] {
    const auto result = game.step();
    CHECK((!result.advanced && result.culprit == key && game.stepper.time == 0));
    return result.status.code;
  };
  other = 5;
  CHECK(refusal() == Code::bad_index);
  other = 0;
  CHECK(refusal() == Code::same_body);
  other = world;
  key = contact_key(0, world);
  CHECK(refusal() == Code::same_key);
  key = 99;
  points[0].gap = not_a_number;
  CHECK(refusal() == Code::bad_value);

  game.stepper.settings.skip_refused = true;
  const auto result = game.step();
  CHECK((result.advanced && result.skipped == 1 && result.skipped_key == key));
  CHECK(game.force(0, world).z() < 0);
  CHECK(game.stepper.contacts().find(key)->force.z() >= 0);
}

TEST_CASE("a constraint with a key starts from its last force, and is named by that key") {
  Game game;
  game.add_cube(0, 0, 5, 3);
  Block rope = rope_on(0);
  int copies = 1;
  game.add_more = [&](Game::Step& step) {
    for (int k = 0; k < copies; ++k) step.add(42, rope);
  };
  CHECK(game.step(Sweeps{}).sweeps > 0);
  CHECK((*game.stepper.blocks().find(42))[0] == within(3 * g, 1e-2));
  game.stepper.settings.step = h / 2;
  const auto warm = game.step(Sweeps{});
  CHECK((warm.converged() && warm.sweeps == 0));
  CHECK(game.stepper.key_of({0, 2}) == Key{42});

  copies = 2;
  CHECK(game.step(Sweeps{}).status.code == Code::same_key);
  copies = 1;
  rope.b = 3;
  CHECK(game.step(Sweeps{}).culprit == Key{42});
}

TEST_CASE("a cache finds its keys whether or not they repeat the last commit's") {
  KeyedCache<int> cache;
  const auto commit = [&](std::initializer_list<Key> keys) {
    for (const Key key : keys) REQUIRE(cache.put(key, static_cast<int>(key)));
    if (!cache.commit()) return false;
    for (Key key = 0; key < 8; ++key) {
      const bool put = std::ranges::count(keys, key) > 0;
      CHECK((put ? cache.find(key) != nullptr && *cache.find(key) == int(key)
                 : cache.find(key) == nullptr));
    }
    return true;
  };
  CHECK((commit({3, 1, 4}) && commit({3, 1, 4}) && commit({3, 1}) && commit({3, 1, 5, 2})));
  CHECK(!commit({3, 1, 5, 3}));
  CHECK((commit({3, 1, 5, 2}) && commit({3, 6, 5, 2}) && commit({}) && commit({7})));
}
