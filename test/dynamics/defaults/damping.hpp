// Damping against the closed forms of v̇ = a − c v.
#pragma once

#include "dynamics/defaults/yard.hpp"

TEST_CASE_TEMPLATE(
    "damping gives the terminal speed and the coasting distance at any rate and step", T, float,
    double) {
  test::Dice dice(60);
  for (int seed = 0; seed < 3 * seeds; ++seed) {
    const double step = seed < 2 ? 1.0 / 60 : std::pow(10, dice(-2.5, -1));
    const double rate = seed == 0 ? 10 : seed == 1 ? 40 : std::pow(10, dice(-1.3, 2)) / step;
    CAPTURE(step);
    CAPTURE(rate);
    Yard<T> yard;
    yard.stepper.settings.step = T(step);
    yard.friction = 0;
    // One falls, one slides on the floor, and one is thrown and falls.
    for (const double z : {1.0, 0.5, 1.0}) yard.add_cube(0, z);
    yard.position(0) = yard.vector(0, 3, 200);
    yard.position(2) = yard.vector(0, 6, 200);
    for (auto& body : yard.bodies) body.damping = {T(rate), T(rate / 2)};
    yard.velocity(1).x() = yard.velocity(2).x() = yard.spin(0).z() = 3;
    yard.bodies[2].applied.torque.y() = 1;
    double turn = 0;
    auto before = yard.bodies[0].pose.orientation;
    yard.run(std::max(24 / rate, 30 * step), [&] {
      const auto now = yard.bodies[0].pose.orientation;
      const auto change = now * std::exchange(before, now).conjugate();
      turn += 2 * std::atan(change.z() / change.w());
    });
    CHECK(-yard.velocity(0).z() * rate == near(g, 1e-3));
    CHECK(yard.spin(2).y() * rate / 2 == near(6, 1e-3));
    CHECK(yard.position(1).x() * rate == near(3, 1e-3));
    CHECK(yard.position(2).x() * rate == near(3, 1e-3));
    CHECK(turn * rate / 2 == near(3, 1e-3));
    // Damping bears the load of a sinking that is too slow for the position's digits.
    const double unseen = rate * std::numeric_limits<T>::epsilon() / step;
    CHECK(std::abs(yard.stepper.contacts().entries()[0].value.force.norm() - g) < 0.01 + unseen);
  }
}

TEST_CASE_TEMPLATE("a motor's torque meets the same damping as an applied one", T, float, double) {
  for (const double rate : {10.0, 40.0, 400.0}) {
    Yard<T> yard;
    yard.add_cube(0, 3, 6);
    yard.bodies[0].damping.angular = T(rate);
    yard.joints = {
        Hinge<T>{.at = yard.at(world, 0, yard.position()), .motor = Motor<T>::velocity(100, 5)}};
    yard.run(2);
    CHECK(yard.spin().z() * rate == near(5, 0.005));
    const double from = yard.state().position;
    yard.run(1);
    CHECK((yard.state().position - from) * rate == near(5, 0.005));
  }
}
