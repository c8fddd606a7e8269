// The step itself: its memory, its refusals, its bodies and its executor.
#pragma once

#include "dynamics/stepper/motion.hpp"

TEST_CASE("once its storage has grown a step does not allocate") {
  OnFloor<ExactStepper> scene{slab, {0.5}};
  scene.body().applied.force.x() = 6;
  scene.run(4);
  const long before = allocations;
  bool converged = true;
  for (int k = 0; k < 20; ++k) converged &= scene.attempt().converged();
  const long after = allocations;
  CHECK(converged);
  CHECK(before > 0);
  CHECK(after == before);
}

TEST_CASE("a refused step names its cause and changes nothing") {
  using Scene = OnFloor<ExactStepper>;
  const auto refuses = [](Code code, void (*spoil)(Scene&)) {
    Scene scene{slab, {0.5}};
    scene.run();
    const double height = scene.gap();
    const Vector3d force = scene.force_on_floor();
    scene.body().velocity.linear.x() = 1;
    spoil(scene);
    const StepResult<> result = scene.attempt();
    CHECK(result.status.code == code);
    CHECK_FALSE(result.advanced);
    CHECK(scene.gap() == height);
    CHECK(scene.body().velocity.linear.x() == 1);
    CHECK(scene.stepper.time == 0.01);
    CHECK(scene.force_on_floor() == force);
  };
  refuses(Code::bad_step, [](Scene& s) { s.stepper.settings.step = 0; });
  refuses(Code::bad_setting, [](Scene& s) { s.stepper.settings.gravity.x() = not_a_number; });
  refuses(Code::bad_setting, [](Scene& s) { s.stepper.settings.solver.tolerance = -1; });
  refuses(Code::bad_mass, [](Scene& s) { s.body().mass = 0; });
  refuses(Code::bad_velocity, [](Scene& s) { s.body().velocity.angular.y() = infinity; });
  refuses(Code::bad_value, [](Scene& s) { s.body().pose.position.x() = not_a_number; });
  refuses(Code::bad_value, [](Scene& s) { s.body().applied.torque.x() = not_a_number; });
  refuses(Code::bad_normal, [](Scene& s) { s.body().pose.orientation.w() = 2; });
  refuses(Code::bad_cone, [](Scene& s) { s.cone.friction = -1; });
  refuses(Code::bad_cone, [](Scene& s) { s.surface.slip_speed = 0; });
  refuses(Code::bad_setting, [](Scene& s) { s.surface.restitution = 1.5; });
  refuses(Code::bad_compliance, [](Scene& s) { s.surface.stiffness = 1e6; });
  refuses(Code::bad_compliance, [](Scene& s) { s.surface.dissipation_time = -1; });
  refuses(Code::bad_velocity, [](Scene& s) { s.surface.velocity_a.x() = infinity; });

  ExactStepper stepper(tight());
  std::vector bodies{Solid::sphere(1, 1)};
  const auto with = [&](Key key, int b) {
    const auto two = [&](ExactStepper::Step& step) {
      step.add(7, Touch{.b = 0, .normal = {0, 0, 1}});
      step.add(key, Touch{.b = b, .normal = {1, 0, 0}});
    };
    const StepResult<> result = stepper.step(bodies, two, scheme);
    CHECK(result.culprit.value_or(0) == key);
    CHECK(bodies[0].velocity.linear.norm() == 0);
    return result.status.code;
  };
  CHECK(with(8, 1) == Code::bad_index);
  CHECK(with(9, world) == Code::same_body);
  CHECK(with(7, 0) == Code::same_key);
}

namespace {

/// A solver of the user's own, which spoils the velocities and then gives up.
struct GivesUp {
  double height_seen = 0;

  Result<> solve(auto& /*problem*/, auto bodies, const Settings<>& /*settings*/, const auto& step) {
    height_seen = step.poses()[0].position.z();
    bodies[0].velocity.linear.z() = 99;
    return {{Code::pivot_limit}};
  }
};

/// An engine's own state: planar particles in float, as a struct of arrays.
struct Dust {
  std::vector<float> x, y, u, v;
};

}  // namespace

template <>
struct stiction::BodyTraits<Dust> {
  static int size(const Dust& dust) { return static_cast<int>(dust.x.size()); }
  static PointMass<float, 2> mass(const Dust& /*dust*/, int /*i*/) {
    return PointMass<float, 2>::of(1);
  }
  static Vec<float, 2> velocity(const Dust& dust, int i) { return {dust.u[i], dust.v[i]}; }
  static void set_velocity(Dust& dust, int i, const Vec<float, 2>& v) {
    dust.u[i] = v[0];
    dust.v[i] = v[1];
  }
  static Pose<float, 2> pose(const Dust& dust, int i) { return {{dust.x[i], dust.y[i]}}; }
  static void set_pose(Dust& dust, int i, const Pose<float, 2>& pose) {
    dust.x[i] = pose.position.x();
    dust.y[i] = pose.position.y();
  }
};

TEST_CASE("a solver that fails outright leaves the bodies alone") {
  ExactStepper stepper(tight());
  std::vector bodies{Solid::sphere(1, 1, {0, 0, 3})};
  GivesUp solver;
  const StepResult<> result = stepper.step(bodies, [](ExactStepper::Step&) {}, solver);
  CHECK(result.status.code == Code::pivot_limit);
  CHECK_FALSE(result.advanced);
  CHECK(solver.height_seen == 3);
  CHECK(bodies[0].velocity.linear.z() == 0);
}

TEST_CASE("a struct of arrays steps in the plane, in float") {
  Dust dust{{0, 1}, {0, 10}, {1, 0}, {0, 0}};
  Stepper<Dust, SphereContact<Coulomb<float, 2>>, Exact> stepper({.step = 0.01F});
  const auto floor = [&](auto& step) {
    for (int i = 0; i < 2; ++i) {
      step.add(i, i, world,
               closest_points(geometry::Sphere<float, 2>{{dust.x[i], dust.y[i]}},
                              geometry::Plane<float, 2>{}),
               {0.5F});
    }
  };
  for (int k = 0; k < 10; ++k) CHECK(stepper.step(dust, floor, scheme).converged());
  CHECK(dust.u[0] == near(1 - 0.4905, 1e-4));
  CHECK(dust.y[0] == near(0, 1e-6));
  CHECK(dust.y[1] == near(10 - 55 * g * 1e-4, 1e-5));
}

namespace {

/// Lends the stepper an executor, and leaves every impulse at its warm start.
template <class E>
struct Idle {
  static auto plan() { return FixedPoint{executor<E>}.plan(); }
  static Result<> solve(auto& /*problem*/, auto /*bodies*/, const Settings<>& /*settings*/) {
    return {};
  }
};

const geometry::Proximity<double> far_apart{.gap = 100};

}  // namespace

TEST_CASE("add_each gives the contacts and warm starts of adding one by one") {
  int round = 0;
  // Items give two, one or no contacts, and the second round has other keys in another order.
  const auto item = [&](int i, auto& contacts) {
    if (i % 50 != 0 && (round == 0 || i % 70 != 0)) return;
    const Key key = round == 1 && i % 200 == 0 ? 20'000 - i : i;
    contacts.add(key, Touch{.b = 0, .normal = {0, 0, 1}, .impulse = {0, 0, 1.0 + i + round}});
    contacts.add(key + 1, 0, 1, {.gap = i % 100 == 0 ? -1e-6 * i : 100}, {0.5});
  };
  const auto contacts_after = [&](const auto& add) {
    ExactStepper stepper(tight());
    std::vector bodies(2, Solid::sphere(1, 1));
    for (round = 0; round < 2; ++round) REQUIRE(stepper.step(bodies, add, Idle<Serial>{}).advanced);
    for (int i = 0; i <= 20'000; i += 200) {
      REQUIRE(stepper.contacts().find(i)->force.z() == near((1 + i) / 0.01, 1e-6));
    }
    std::vector<std::array<double, 3>> result;
    for (const auto& entry : stepper.contacts().entries()) {
      const Touch& contact = stepper.problem().constraints()[result.size()];
      result.push_back({static_cast<double>(entry.key), contact.gap, contact.impulse.z()});
    }
    return result;
  };
  const auto expected = contacts_after([&](auto& step) {
    for (int i = 0; i <= 20'000; ++i) item(i, step);
  });
  CHECK(expected.size() > 800);
  CHECK(expected == contacts_after([&](auto& step) { step.add_each(20'001, item, Serial{}); }));
  CHECK(expected ==
        contacts_after([&](auto& step) { step.add_each(20'001, item, test::Backwards{}); }));
}

TEST_CASE_TEMPLATE("the first body or key at fault is named under any executor", E, Serial,
                   test::Backwards) {
  ExactStepper stepper(tight());
  std::vector bodies(600, Solid::sphere(1, 1));
  const auto refuses_body = [&](Code code, int index) {
    const StepResult<> result = stepper.step(bodies, [](auto& /*step*/) {}, Idle<E>{});
    return result.status.code == code && result.status.index == index && !result.advanced;
  };
  const auto refuses_key = [&](Code code, const auto& spoil) {
    const auto item = [&](int i, auto& contacts) {
      if (i == 300) spoil(contacts);
      contacts.add(i, Touch{.b = 0, .normal = {0, 0, 1}, .cone = {i > 300 ? -1.0 : 1.0}});
    };
    const StepResult<> result =
        stepper.step(bodies, [&](auto& step) { step.add_each(600, item, E{}); }, Idle<E>{});
    return result.status.code == code && result.culprit == 999 && !result.advanced;
  };
  CHECK(refuses_key(Code::bad_index, [](auto& c) { c.add(999, 0, 600, far_apart, {0.5}); }));
  CHECK(refuses_key(Code::bad_normal, [](auto& c) { c.add(999, Touch{.b = 0}); }));
  CHECK(refuses_key(Code::bad_setting, [](auto& c) { c.add(999, 0, 1, {}, {0.5}, {2}); }));
  const auto too_many = [](auto& step) { step.add_each(~std::size_t{0}, [](int, auto&) {}, E{}); };
  CHECK(stepper.step(bodies, too_many, Idle<E>{}).status.code == Code::bad_size);

  // Poses that overflow; then free velocities that do, before and after a bad mass.
  for (const int i : {300, 550}) {
    bodies[i].pose.position.x() = bodies[i].velocity.linear.x() = 1.79e308;
  }
  CHECK(refuses_body(Code::out_of_range, 300));
  for (const int i : {290, 540}) bodies[i] = {1e-300, {1, 1, 1}, {}, {}, {{1e300, 0, 0}}};
  bodies[560].mass = 0;
  CHECK(refuses_body(Code::out_of_range, 290));
  bodies[280].mass = 0;
  CHECK(refuses_body(Code::bad_mass, 280));
  CHECK(bodies[0].velocity.linear.z() == 0);
}

TEST_CASE("add_each keeps fixed storage off the heap, and grown storage too") {
  std::vector bodies{Solid::sphere(1, 1)};
  const auto allocations_of = [&](auto& stepper, int count, Code code) {
    const auto item = [](int i, auto& contacts) {
      contacts.add(i, Touch{.b = 0, .normal = {0, 0, 1}});
    };
    const auto add = [&](auto& step) { step.add_each(count, item, test::Backwards{}); };
    const long before = allocations;
    const StepResult<> result = stepper.step(bodies, add, Idle<test::Backwards>{});
    const long after = allocations;
    CHECK(result.status.code == code);
    return after - before;
  };
  Stepper<Solid, Touch, Fixed<Capacity{.bodies = 1, .contacts = 300}, FixedPoint<>>> fixed(tight());
  CHECK(allocations_of(fixed, 300, Code::ok) == 0);
  CHECK(allocations_of(fixed, 301, Code::out_of_storage) == 0);
  ExactStepper growing(tight());
  for (int k = 0; k < 2; ++k) CHECK(allocations_of(growing, 300, Code::ok) > 0);
  CHECK(allocations_of(growing, 300, Code::ok) == 0);
}
