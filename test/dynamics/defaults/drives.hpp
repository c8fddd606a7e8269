// Slow motions that sleep must not stop.
#pragma once

#include "dynamics/defaults/yard.hpp"

namespace {

inline constexpr double drive_time = unoptimised ? 2 : 20;

/// Of the speeds that count as slow: 3 / 4 first, and then down to a thousandth.
double slow_share(int seed) { return seed == 0 ? 0.75 : std::pow(1000, -test::Dice(seed)(0.1, 1)); }

template <class T>
Hinge<T>& add_wheel(Yard<T>& yard) {
  yard.add_cube(0, 3);
  return std::get<Hinge<T>>(yard.joints.emplace_back(Hinge<T>{yard.at(world, 0, yard.position())}));
}

}  // namespace

TEST_CASE_TEMPLATE("a slow motor runs on, and one that starts wakes its wheel", T, float, double) {
  for (int seed = 0; seed < seeds; ++seed) {
    Yard<T> yard(true);
    Hinge<T>& hinge = add_wheel(yard);
    const double speed = 0.05 * slow_share(seed);
    hinge.motor = Motor<T>::velocity(0);
    yard.run(1);
    CHECK(yard.asleep());
    hinge.motor.speed = T(speed);
    yard.run(drive_time);
    CHECK(yard.state().position == near(speed * drive_time, 0.002 * speed * drive_time));
    hinge.motor.speed = 0;
    yard.run(1);
    CHECK(yard.asleep());
  }
}

TEST_CASE_TEMPLATE("a servo follows a slow target, and creeps to a far one", T, float, double) {
  Yard<T> yard(true);
  Hinge<T>& hinge = add_wheel(yard);
  hinge.motor = {.stiffness = 100, .damping = 10};
  yard.run(1);
  CHECK(yard.asleep());
  yard.run(drive_time, [&] { hinge.motor.target += T(0.01 / 60); });
  CHECK(yard.state().position == near(0.01 * drive_time, 0.002));
  yard.run(2);
  CHECK(yard.asleep());

  const double from = yard.state().position;
  hinge.motor = {.target = T(from + 1), .stiffness = 1, .damping = 100};
  yard.run(drive_time);
  CHECK(yard.state().position - from == near(1 - std::exp(-drive_time / 100), 0.002));
}

TEST_CASE_TEMPLATE("a slow belt carries its load, and wakes it as it starts", T, float, double) {
  for (int seed = 0; seed < seeds; ++seed) {
    Yard<T> yard(true);
    yard.add_cube(0, 0.5);
    yard.run(1);
    CHECK(yard.asleep());
    const double speed = 0.02 * slow_share(seed), from = yard.position().x();
    yard.surface.velocity_b.x() = T(speed);
    yard.run(drive_time);
    CHECK(yard.position().x() - from == near(speed * drive_time, 0.02 * speed * drive_time));
    yard.surface = {};
    yard.run(1);
    CHECK(yard.asleep());
  }
}

TEST_CASE_TEMPLATE("a slow winch and a slow joint of one's own run on", T, float, double) {
  Yard<T> yard(true);
  yard.add_cube(0, 3, 10);
  yard.add_cube(0, 0.5);
  yard.joints = {Rope<T>::between(yard.bodies, world, 0, yard.vector(0, 0, 6), yard.position()),
                 Follower<T>{.b = 1, .speed = T(0.005), .from = 1}};
  auto& rope = std::get<Rope<T>>(yard.joints[0]);
  yard.run(0.9);
  CHECK((yard.asleep(0) && yard.asleep(1)));
  rope.speed = T(-0.015);
  yard.run(drive_time, [&] { rope.length += rope.speed / 60; });
  CHECK(yard.position(0).z() == near(3 + 0.015 * drive_time, 0.002));
  CHECK(yard.position(1).x() == near(0.005 * (drive_time - 0.1), 0.001));
}

TEST_CASE_TEMPLATE("a body that a faint force moves does not sleep", T, float, double) {
  for (int seed = 0; seed < seeds; ++seed) {
    const double seconds = drive_time / 2, force = seed == 0 ? 3 : 3 * std::sqrt(slow_share(seed));
    const double expected = force / 100 * seconds * (seconds + 1.0 / 60) / 2;
    for (const bool on_ice : {false, true}) {
      for (const bool by_gravity : {false, true}) {
        CAPTURE(force);
        CAPTURE(on_ice);
        CAPTURE(by_gravity);
        Yard<T> yard(true);
        yard.friction = 0;
        yard.add_cube(0, on_ice ? 0.5 : 3, 100);
        if (!on_ice) yard.float_freely();
        yard.run(0.4);
        (by_gravity ? yard.stepper.settings.gravity : yard.bodies[0].applied.force).x() =
            T(by_gravity ? force / 100 : force);
        yard.run(seconds);
        CHECK(yard.position().x() == near(expected, 0.02 * expected));
      }
    }
  }
}

TEST_CASE_TEMPLATE("a body sinks on through syrup, but one that only drifts sleeps", T, float,
                   double) {
  Yard<T> yard(true);
  yard.add_cube(0, 3);
  yard.bodies[0].damping.linear = 1000;
  yard.add_cube(5, 0.5);
  yard.friction = 0;
  yard.velocity(1).x() = T(0.01);
  yard.run(drive_time);
  CHECK(yard.position().z() == near(3 - g / 1000 * drive_time, 0.001));
  CHECK(yard.asleep(1));
}
