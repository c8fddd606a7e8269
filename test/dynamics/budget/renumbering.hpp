// Bodies that come and go, and sleepers that are not watched.
#pragma once

#include <algorithm>
#include <numeric>

#include "dynamics/budget/living.hpp"

namespace {

/// Cubes that are known by the order in which they were made, and collide in that order.
struct Roll {
  Game::TheStepper stepper{{.step = h, .gravity = {0, 0, -g}}};
  std::vector<RigidBody<float>> bodies;
  std::vector<int> indices;  ///< Of each, or `removed`.

  void make(const RigidBody<float>& body) {
    indices.push_back(static_cast<int>(bodies.size()));
    bodies.push_back(body);
  }

  void step() {
    const auto add = [this](Game::Step& step) {
      const auto shape = [&](int i) -> example::MovingShape<float> {
        if (i == world) return {{{0, 0, -1}, {50, 50, 1}}, 0, false};
        return {{bodies[i].pose.position, Vector3f::Constant(0.5F), bodies[i].pose.rotation()},
                0.87F,
                false,
                step.margin(i, 0.87F),
                step.path(i)};
      };
      for (int later = 0; later < std::ssize(indices); ++later) {
        for (int earlier = world; earlier < later; ++earlier) {
          const int a = earlier == world ? world : indices[earlier], b = indices[later];
          if (a == removed || b == removed || step.keep(step.key(a, b), a, b, {0.6F})) continue;
          step.add(step.key(a, b), a, b, between(shape(a), shape(b)), {0.6F});
        }
      }
    };
    const Substeps scheme;
    REQUIRE(stepper.step(bodies, add, scheme).advanced);
  }

  void swap_and_pop(int which) {
    const int last = static_cast<int>(bodies.size()) - 1, index = indices[which];
    REQUIRE(stepper.remove(index, last));
    bodies[index] = bodies.back();
    bodies.pop_back();
    std::ranges::replace(indices, last, index);
    indices[which] = removed;
  }

  void shuffle(std::mt19937& engine) {
    std::vector<int> order(bodies.size());
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[engine() % i]);
    REQUIRE(stepper.renumber(order));
    const auto before = bodies;
    for (std::size_t i = 0; i < order.size(); ++i) bodies[order[i]] = before[i];
    for (int& index : indices) index = index == removed ? removed : order[index];
  }
};

}  // namespace

TEST_CASE("bodies made, removed and renumbered at random move as in a world that keeps its order") {
  for (unsigned seed = 0; seed < (unoptimised ? 2 : 6); ++seed) {
    CAPTURE(seed);
    std::mt19937 engine(seed);
    Roll still, mixed;
    mixed.stepper.sleep().watch = seed % 2 == 0;
    int asleep = 0;
    for (int k = 0; k < (unoptimised ? 120 : 500); ++k) {
      if (k % 20 == 0) {
        const Vector3f at(3 * static_cast<float>(engine() % 5) + 0.3F * signed_random(engine), 0,
                          0);
        auto body = RigidBody<float>::box(k < 40 ? endless : 1, Vector3f::Constant(0.5F), at);
        body.pose.position.z() = k < 40 ? 0.5F : 4.6F;
        for (Roll* roll : {&still, &mixed}) roll->make(body);
      }
      if (const auto which = engine() % (40 * mixed.indices.size());
          which < mixed.indices.size() && mixed.indices[which] != removed) {
        mixed.swap_and_pop(static_cast<int>(which));
        // There it is only put out of the way.
        still.bodies[which] = RigidBody<float>::box(endless, Vector3f::Ones(), {0, 0, 1e3F});
        still.indices[which] = removed;
      }
      if (k % 7 == 0) mixed.shuffle(engine);
      still.step();
      mixed.step();
      for (int i = 0; i < std::ssize(mixed.indices); ++i) {
        if (mixed.indices[i] == removed) continue;
        RigidBody<float>& own = mixed.bodies[mixed.indices[i]];
        const bool sleeps = mixed.stepper.sleep().asleep(mixed.indices[i]);
        REQUIRE(sleeps == still.stepper.sleep().asleep(i));
        REQUIRE((own.pose.position - still.bodies[i].pose.position).norm() < 1e-5F);
        REQUIRE((own.velocity.linear - still.bodies[i].velocity.linear).norm() < 1e-3F);
        // Sums over bodies round by their order, and a heap would magnify that.
        if (!sleeps) own = still.bodies[i];
        asleep += sleeps ? 1 : 0;
      }
    }
    CHECK((unoptimised || asleep > 300));
  }
}

TEST_CASE("case 89: crates sleep on while debris comes and goes, and are not even loaded") {
  for (const bool watch : {true, false}) {
    Living scene(watch);
    const int crates = unoptimised ? 60 : 2200;
    scene.add_cube(60, 60, 9);
    for (int k = 0; k < crates; ++k) {
      const Vector3f cell = Eigen::Vector3i(k / 2 % 30, k / 60, k % 2).cast<float>();
      scene.add_cube(-1.5F * cell.x(), -1.5F * cell.y(), cell.z() + 0.5F);
    }
    scene.run(50);
    // The first swap renumbers a sleeper.
    scene.remove(1);
    for (int k = 0; k < 20; ++k) {
      scene.add_cube(50, 2 * static_cast<float>(k), 0.6F);
      if (k > 2) scene.remove(crates + 1 + k % 3);
      scene.narrow = 0;
      scene.run(1);
      CHECK(scene.narrow <= 3);
    }
    for (int i = 1; i <= crates; ++i) REQUIRE(scene.asleep(i));
    CHECK(scene.stepper.problem().constraints<Touch>().size() <= 12);
    for (const Touch& contact : scene.stepper.problem().constraints<Touch>()) {
      CHECK(scene.stepper.body_of(contact.b) > crates);
      CHECK((watch || contact.b < 5));
    }
  }
}

TEST_CASE("removing a body wakes what it touched, with its forces, and nothing else") {
  for (const bool watch : {true, false}) {
    Living scene(watch);
    const int table = scene.add_cube(10, 0, 0.5F, endless), load = scene.add_cube(10, 0, 1.5F);
    for (int k = 0; k < 6; ++k) scene.add_cube(k < 3 ? 0 : 5, 0, static_cast<float>(k % 3) + 0.5F);
    scene.run(140);
    scene.remove(table);
    CHECK((!scene.asleep(load) && scene.asleep(table) && scene.asleep(3)));
    scene.remove(5);
    CHECK((!scene.asleep(3) && !scene.asleep(4) && scene.asleep(5) && scene.asleep(6)));
    scene.stepper.sleep().wake(6);
    scene.run(1);
    CHECK(scene.velocity(table).norm() < 1e-3F);
    scene.run(60);
    CHECK(scene.position(load).z() == within(0.5, 1e-3));
  }
}

TEST_CASE("unwatched, a sleeper wakes when it is hit or reported, and a fixed body is met") {
  Living scene(false);
  const int crate = scene.add_cube(0, 0, 0.5F), wall = scene.add_cube(6, 0, 0.5F, endless);
  const int hung = scene.add_cube(6, 5, 3), hook = scene.add_cube(6, 5, 5, endless);
  const Hinge<float> hinge{.at = attach(scene.bodies, hook, hung, {6, 5, 4}, {0, 1, 0})};
  scene.add_more = [&](Game::Step& step) {
    step.add(0, hinge);
    CHECK(step.poses()[wall].position == scene.position(wall));
  };
  scene.run(140);
  scene.velocity(crate).x() = 12;
  scene.run(1);
  CHECK((scene.asleep(crate) && scene.asleep(hung)));
  scene.stepper.sleep().wake(crate);
  scene.velocity(scene.add_ball(1, 0.2F, {6, 2, 3.4F})).y() = 10;
  scene.run(20);
  CHECK(!scene.asleep(hung));
  scene.run(60);
  CHECK(scene.position(crate).x() < 5.01F);
  CHECK(scene.position(crate).x() > 3);
  scene.stepper.sleep().wake(hung);
  scene.run(1);
  CHECK(scene.stepper.joints().find(0)->reaction.force.z() == within(g, 1));
  scene.velocity(crate).x() = not_a_number;
  scene.stepper.sleep().wake(crate);
  CHECK(scene.step().status.index == crate);
}

TEST_CASE("unwatched, a bad index beside a sleeper is refused, and does not wake it") {
  Living scene(false);
  const int crate = scene.add_cube(0, 0, 0.5F);
  scene.run(60);
  SUBCASE("contact") {
    scene.add_more = [&](Game::Step& step) { step.add(1, Touch{crate, 9, Vector3f::UnitZ()}); };
  }
  SUBCASE("joint") {
    scene.add_more = [&](Game::Step& step) { step.add(1, Hinge<float>{.at = {crate, 9}}); };
  }
  CHECK(scene.step().status.code == Code::bad_index);
  CHECK(scene.asleep(crate));
}

TEST_CASE("a bad renumbering is refused, and changes nothing") {
  Living scene;
  scene.add_cube(0, 0, 0.5F);
  scene.add_cube(3, 0, 0.5F);
  scene.run(40);
  std::vector<std::byte> before, after;
  scene.stepper.snapshot(before);
  CHECK(scene.stepper.remove(3, 2).code == Code::bad_index);
  CHECK(scene.stepper.remove(0, 1).code == Code::bad_index);
  CHECK(scene.stepper.renumber(std::vector{0, 1}).code == Code::bad_size);
  CHECK(scene.stepper.renumber(std::vector{0, 1, 1}).index == 2);
  CHECK(scene.stepper.renumber(std::vector{0, removed, 2}).index == 2);
  scene.stepper.snapshot(after);
  CHECK(before == after);
}

TEST_CASE("a key may pass from a sleeper to another pair, but that excuses no repeated key") {
  for (const bool watch : {true, false}) {
    CAPTURE(watch);
    Living scene(watch);
    const int sleeper = scene.add_cube(0, 0, 0.5F);
    scene.run(60);
    REQUIRE(scene.asleep(sleeper));
    const int awake = scene.add_cube(5, 0, 9);
    const Key passed = contact_key(0, sleeper), other = 7;
    const auto step_with = [&](std::vector<Key> contacts, std::vector<Key> blocks) {
      scene.add_more = [&](Game::Step& step) {
        for (const Key key : contacts)
          step.add(key, Touch{.b = awake, .normal = Vector3f::UnitZ(), .gap = 1});
        for (const Key key : blocks) step.add(key, rope_on(awake));
      };
      return scene.step();
    };
    CHECK(step_with({passed}, {}).advanced);
    CHECK(step_with({passed, passed}, {}).status.code == Code::same_key);
    CHECK(step_with({}, {passed, passed}).status.code == Code::same_key);
    const auto result = step_with({passed}, {other, other});
    CHECK((result.status.code == Code::same_key && result.culprit == other));
  }
}
