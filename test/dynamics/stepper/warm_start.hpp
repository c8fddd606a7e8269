// The forces that a step keeps, by key.
#pragma once

#include "dynamics/stepper/scenes.hpp"

TEST_CASE("a carried impulse survives turned tangents, swapped bodies and a shorter step") {
  RollingStepper stepper(tight());
  std::vector bodies{Solid::box(1, slab, {0, 0, 0.05})};
  bodies[0].applied.force = {2, 0, 0};
  double turn = 0;
  double side = 1;
  const auto sweeps = [&] {
    const auto corners = [&](RollingStepper::Step& step) {
      for (int k = 0; k < 4; ++k) {
        const Vector3d arm(k % 2 - 0.5, (k < 2 ? 0.5 : -0.5), -0.05);
        const int a = side > 0 ? world : 0;
        const int b = side > 0 ? 0 : world;
        step.add(
            contact_key(a, b, k),
            FramedContact<Rolling<>>{
                a, b, side * Vector3d::UnitZ(), heading(turn), arm, arm, 0, {0.5, 0.01, 0.01}});
      }
    };
    const StepResult<> result = stepper.step(bodies, corners, scheme);
    CHECK(result.converged());
    return result.sweeps;
  };
  stepper.settings.solver.tolerance = 1e-14;
  CHECK(sweeps() > 5);
  stepper.settings.solver.tolerance = 1e-12;
  turn = 1;
  CHECK(sweeps() == 0);
  side = -1;
  CHECK(sweeps() == 0);
  stepper.settings.step /= 3;
  CHECK(sweeps() == 0);
  const auto entries = stepper.contacts().entries();
  std::vector saved(entries.begin(), entries.end());
  stepper.forget();
  CHECK(stepper.remember(saved));
  saved.push_back(saved[0]);
  CHECK(stepper.remember(saved).code == Code::same_key);
  CHECK(sweeps() == 0);
  stepper.forget();
  CHECK(sweeps() > 5);
}

TEST_CASE("a round contact's impulse survives swapped bodies and a shorter step") {
  const Wrench<> carried =
      reaction(Touch{.normal = {0, 0, 1}, .impulse = {-0.02, 0, 0.0981}}, 0.01);
  Touch swapped{.normal = {0, 0, -1}};
  warm_start(swapped, carried, 0.001);
  CHECK((swapped.impulse - Vector3d(0.002, 0, -0.00981)).norm() < 1e-15);
}

TEST_CASE_TEMPLATE("the forces read back carry the weight", S, ExactStepper, RelaxedStepper) {
  for (const double step : {1e-2, 1e-3}) {
    for (const Vector3d& shape : {ball(0.1), slab}) {
      OnFloor<S> scene{shape, {0.5}};
      scene.stepper.settings.step = step;
      scene.body().mass = 2;
      scene.run(3);
      CHECK(scene.stepper.contacts().entries().size() == (shape == slab ? 4 : 1));
      CHECK((scene.force_on_floor() - Vector3d(0, 0, -19.62)).norm() < 1e-7);
    }
  }
  for (const int sweeps : {0, 1, 2, 5}) {
    OnFloor<S> scene{slab, {0.5}};
    scene.stepper.settings.solver.max_sweeps = sweeps;
    scene.body().velocity.linear = {1, 0, -1};
    const StepResult<> result = scene.attempt();
    CHECK(result.advanced);
    CHECK(result.status.code == Code::sweep_limit);
    const Vector3d change = scene.body().velocity.linear - Vector3d(1, 0, -1 - 0.01 * g);
    CHECK((change + 0.01 * scene.force_on_floor()).norm() < 1e-14);
  }
}

TEST_CASE("a keyed cache finds what was committed, and nothing else") {
  KeyedCache<int> cache;
  for (int i = 0; i < 1000; ++i) CHECK(cache.put(contact_key(i, i / 3 - 1, i % 8), i));
  CHECK(cache.find(contact_key(0, world)) == nullptr);
  REQUIRE(cache.commit());
  CHECK(cache.put(5, 0));
  CHECK(cache.put(5, 1));
  CHECK(cache.commit().index == 1);
  for (int i = 0; i < 1000; ++i) {
    const int* found = cache.find(contact_key(i / 3 - 1, i, i % 8));
    CHECK((found != nullptr && *found == i));
    CHECK(cache.find(contact_key(i, i / 3 - 1, 8)) == nullptr);
  }
}
