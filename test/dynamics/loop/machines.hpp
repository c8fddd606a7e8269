// Machines whose steady motion shows a small error in each substep.
#pragma once

#include "dynamics/loop/rig.hpp"

TEST_CASE_TEMPLATE("a gyroscope precesses, and does not sink", T, double, float) {
  Rig<T> rig;
  rig.add(RigidBody<T>::box(1, rig.vector(0.01, 0.1, 0.1), rig.vector(0.1, 0, 0)));
  rig.joints.emplace_back(BallJoint<T>{rig.at(world, 0, {0, 0, 0})});
  rig.spin().x() = 300;
  rig.run(3, [&] { CHECK(rig.place(0).z() > -0.005); });
  const double rate = g * 0.1 / rig.own_momentum(0).norm();
  CHECK(std::atan2(rig.place(0).y(), rig.place(0).x()) == near(3 * rate, 0.05));
}

TEST_CASE_TEMPLATE("a rotor that is out of balance keeps its speed", T, double, float) {
  Rig<T> rig;
  rig.float_freely();
  rig.add(RigidBody<T>::box(5, rig.vector(0.2, 0.2, 0.02), rig.vector(0.01, 0, 0)));
  rig.joints.emplace_back(Hinge<T>{.at = rig.at(world, 0, {0, 0, 0})});
  rig.spin().z() = 100;
  rig.velocity().y() = 1;
  rig.run(10);
  CHECK(rig.spin().z() == near(100, 0.3));
}

TEST_CASE_TEMPLATE("a spring at a twentieth of the step's rate keeps swinging", T, double, float) {
  Rig<T> rig;
  rig.float_freely();
  rig.add_ball(1, 0.1, {0, 0, 0});
  rig.joints.emplace_back(Slider<T>{.at = rig.at(world, 0, {0, 0, 0}),
                                    .motor = {.target = T(0.1), .stiffness = T(36 * pi * pi)}});
  rig.run(1.5);
  double swing = 0;
  rig.run(0.4, [&] { swing = std::max(swing, std::abs(rig.place(0).z() - 0.1)); });
  CHECK(swing == near(0.095, 0.008));
}

TEST_CASE_TEMPLATE("a scissor lift of five stages holds its load", T, double, float) {
  const double width = std::cos(0.35), rise = std::sin(0.35), load = 200;
  const Vector3d across(0, 1, 0);
  Rig<T> rig;
  const auto pin = [&](int a, int b, double x, double z) {
    rig.joints.emplace_back(Hinge<T>{.at = rig.at(a, b, {x, 0, z}, across)});
  };
  int left = world, right = rig.add_ball(1, 0.05, {width, 0, 0});
  rig.joints.emplace_back(Slider<T>{.at = rig.at(world, right, {width, 0, 0}, {1, 0, 0}),
                                    .motor = Motor<T>::velocity(0)});
  for (int i = 0; i < 5; ++i) {
    const int up = rig.add_link(3, {0, 0, i * rise}, {width, 0, (i + 1) * rise});
    const int down = rig.add_link(3, {width, 0, i * rise}, {0, 0, (i + 1) * rise});
    pin(std::exchange(left, down), up, 0, i * rise);
    pin(std::exchange(right, up), down, width, i * rise);
    pin(up, down, width / 2, (i + 0.5) * rise);
  }
  const int shoe = rig.add_ball(1, 0.05, {width, 0, 5 * rise});
  const int deck = rig.add_link(load, {0, 0, 5 * rise}, {1, 0, 5 * rise}, 0.2);
  pin(left, deck, 0, 5 * rise);
  pin(right, shoe, width, 5 * rise);
  rig.joints.emplace_back(Slider<T>{.at = rig.at(deck, shoe, {width, 0, 5 * rise}, {1, 0, 0})});
  rig.run(unoptimised ? 0.1 : 1);
  CHECK(rig.bad_steps == 0);
  CHECK(rig.place(deck).z() == near(5 * rise, 1e-3));
  // By virtual work, each mass counts as often as there are stages under it.
  const double thrust = (5 * (load + 1) + 6 * 12.5) * g * width / rise;
  CHECK(std::abs(rig.state().motor_effort) == near(thrust, 0.01 * thrust));
}
