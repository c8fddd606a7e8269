// Mechanisms whose motion and forces are known.
#pragma once

#include "dynamics/loop/rig.hpp"

namespace {

/// A load on 20 ropes of 0.1 m, with knots of 0.1 kg.
template <class T>
Rig<T> load_on_ropes(double angle) {
  Rig<T> rig;
  const Vector3d rope = 0.1 * hanging_at(angle);
  for (int i = 0; i < 20; ++i) {
    rig.add_ball(i < 19 ? 0.1 : 100, i < 19 ? 0.01 : 0.1, (i + 1) * rope);
    rig.tie(i - 1, i, i * rope, (i + 1) * rope);
  }
  return rig;
}

/// The largest |value()| in the last of so many seconds.
double last_amplitude(auto& rig, double seconds, const auto& value) {
  rig.run(seconds - 1);
  double most = 0;
  rig.run(1, [&] { most = std::max(most, std::abs(value())); });
  return most;
}

}  // namespace

TEST_CASE_TEMPLATE("ropes hoist a load with its weight and its acceleration", T, double, float) {
  Rig<T> rig = load_on_ropes<T>(0);
  auto& winch = std::get<Rope<T>>(rig.joints[0]);
  winch.length += 1;
  for (auto& body : rig.bodies) body.pose.position.z() -= 1;
  for (int k = 0; k < 60; ++k) {
    winch.speed -= T(1) / 60;
    rig.step(1.0 / 60);
    winch.length += winch.speed / 60;
    if (k > 1) CHECK(rig.force(0).z() == near(rig.mass() * (g + 1), 2));
  }
  CHECK(rig.bad_steps == 0);
}

TEST_CASE_TEMPLATE("a load on ropes swings with the period of a pendulum", T, double, float) {
  Rig<T> rig = load_on_ropes<T>(0.3);
  std::vector<double> crossings;
  double before = rig.place(19).x();
  rig.run(unoptimised ? 2.2 : 8, [&] {
    const double x = rig.place(19).x();
    if (x * before < 0) crossings.push_back(rig.stepper.time - x / (x - before) / 60);
    before = x;
  });
  REQUIRE(crossings.size() >= 2);
  CHECK(2 * (crossings.back() - crossings[0]) / static_cast<double>(crossings.size() - 1) ==
        near(2.85, 0.015));
  CHECK(rig.bad_steps == 0);
}

TEST_CASE_TEMPLATE("a bolas flies as a free body", T, double, float) {
  Rig<T> rig;
  for (int i = 0; i <= 10; ++i) {
    const double x = 0.1 * i - 0.5;
    rig.add_ball(i % 10 == 0 ? 10 : 0.1, i % 10 == 0 ? 0.05 : 0.01, {x, 0, 0});
    rig.velocity(i) = rig.vector(3, 5 * x, 0);
    if (i > 0) rig.tie(i - 1, i, {x - 0.1, 0, 0}, {x, 0, 0});
  }
  const Vector3d spin = rig.angular_momentum();
  rig.run(2);
  CHECK((rig.momentum() / rig.mass() - Vector3d(3, 0, -2 * g)).norm() < 1e-3);
  CHECK((rig.angular_momentum() - spin).norm() < 2e-3 * spin.norm());
  CHECK(rig.bad_steps == 0);
}

TEST_CASE_TEMPLATE("a load swings on a V of links", T, double, float) {
  Rig<T> rig;
  const Vector3d down = Eigen::AngleAxisd(pi / 3, Vector3d::UnitX()) * Vector3d(0, 0, -1);
  const int load = rig.add_ball(100, 0.1, 0.2 * std::sin(1.0) * down);
  for (const double side : {-1, 1}) {
    const Vector3d anchor(side * 0.2 * std::cos(1.0), 0, 0), link = (rig.place(load) - anchor) / 2;
    for (int i = 0, above = world; i <= 2; ++i) {
      const Vector3d top = anchor + i * link;
      const int body = i < 2 ? rig.add_link(0.1, top, top + link, 0.04) : load;
      rig.joints.emplace_back(BallJoint<T>{rig.at(std::exchange(above, body), body, top)});
    }
  }
  const double start = rig.energy();
  CHECK(rig.run_for_gap(unoptimised ? 1 : 5) < 1e-4);
  CHECK(rig.energy() - start == near(0, 0.05 * 100 * g * 0.1 * std::sin(1.0)));
  CHECK(rig.bad_steps == 0);
}

TEST_CASE_TEMPLATE("a light chain holds a tonne, on ball joints and on hinges", T, double, float) {
  const auto check = [](Rig<T> chain) {
    CHECK(chain.run_for_gap(unoptimised ? 0.1 : 5) < 1e-4);
    CHECK(chain.bad_steps == 0);
  };
  check(chain_of<T>(20, 300, 0.3));
  check(chain_of<T>(20, 1000, 0.3));
  check(chain_of<T, Hinge>(20, 10, 0.3));
  check(chain_of<T, Hinge>(20, 100, 0.01));
}

TEST_CASE_TEMPLATE("a loaded chain keeps its energy", T, double, float) {
  for (const double angle : {pi / 2, pi / 36}) {
    Rig<T> chain = chain_of<T>(20, 100, angle);
    const double start = chain.energy(), fall = start - chain_of<T>(20, 100, 0).energy();
    chain.run(unoptimised ? 0.5 : 5);
    CHECK((start - chain.energy()) / fall == near(0.01, 0.015));
    CHECK(chain.bad_steps == 0);
  }
}

TEST_CASE_TEMPLATE("a light slider with a load stops at its limit", T, double, float) {
  Rig<T> rig;
  rig.float_freely();
  rig.add_ball(1, 0.05, {0, 0, 0});
  rig.add_ball(100, 0.2, {0, 0, 0.3});
  rig.joints.emplace_back(Slider<T>{rig.at(world, 0, {0, 0, 0}, {1, 0, 0}), {-1, T(0.25)}});
  rig.joints.emplace_back(Weld<T>{rig.at(0, 1, {0, 0, 0.1})});
  rig.velocity(0).x() = rig.velocity(1).x() = 2;
  double furthest = 0, impulse = 0;
  rig.run(0.5, [&] {
    furthest = std::max(furthest, rig.place(1).x());
    impulse += rig.state().limit_effort / 60;
  });
  CHECK(furthest == near(0.25, 1e-5));
  CHECK(rig.speed(1).norm() < 1e-4);
  CHECK(impulse == near(-202, 0.01));
}

TEST_CASE_TEMPLATE("limbs that are flung at their limits stop there", T, double, float) {
  test::Dice dice(70);
  for (int seed = 0; seed < seeds; ++seed) {
    Rig<T> rig;
    for (int i = 0; i < 2; ++i) {
      const Vector3d top(0, 0, -0.4 * i);
      rig.add_link(2, top, top - Vector3d(0, 0, 0.4), 0.08);
      rig.joints.emplace_back(BallJoint<T>{rig.at(i - 1, i, top), 1, {T(-0.5), T(0.5)}});
    }
    double beyond = 0;
    for (int fling = 0; fling < 6; ++fling) {
      for (auto& body : rig.bodies) body.applied.torque = (10 * dice.direction()).cast<T>();
      rig.run(0.5, [&] {
        for (int i = 0; i < 2; ++i) {
          const auto& [a, b, on_a, on_b] = std::get<BallJoint<T>>(rig.joints[i]).at;
          const auto first =
              a == world ? on_a.orientation : rig.bodies[a].pose.orientation * on_a.orientation;
          const auto q = first.conjugate() * rig.bodies[b].pose.orientation * on_b.orientation;
          beyond = std::max({beyond, 2 * std::asin(std::hypot(double{q.x()}, double{q.y()})) - 1,
                             2 * std::atan(std::abs(double{q.z()} / q.w())) - 0.5});
        }
      });
    }
    CHECK(beyond == near(0, 0.1));
  }
}

TEST_CASE_TEMPLATE("servos have their stiffness, whatever lies between them", T, double, float) {
  for (const double damping : {0, 300}) {
    Rig<T> rig;
    rig.add(RigidBody<T>::box(T(0.3), rig.vector(0.02, 0.02, 0.02)));
    rig.add_link(6, {0, 0, 0}, {0.8, 0, 0}, 0.06);
    const Motor<T> servo{.stiffness = T(1e5), .damping = T(damping)};
    rig.joints.emplace_back(Hinge<T>{.at = rig.at(world, 0, {0, 0, 0}, {0, 1, 0}), .motor = servo});
    rig.joints.emplace_back(Hinge<T>{.at = rig.at(0, 1, {0, 0, 0}, {1, 0, 0}), .motor = servo});
    rig.run(3);
    CHECK(rig.state().position == near(6 * g * 0.4 / 1e5, 3e-6));
    CHECK(rig.state().motor_effort == near(-6 * g * 0.4, 0.3));
  }
}

TEST_CASE_TEMPLATE("a spring with no damper keeps swinging", T, double, float) {
  const double squared = 4 * pi * pi;
  const auto released = [](const Vector3d& centre) {
    Rig<T> rig;
    rig.float_freely();
    rig.add_ball(2, 0.01, centre);
    return rig;
  };
  Rig<T> slider = released({0, 0, 0});
  slider.joints.emplace_back(Slider<T>{.at = slider.at(world, 0, {0, 0, 0}),
                                       .motor = {.target = T(0.1), .stiffness = T(2 * squared)}});
  CHECK(last_amplitude(slider, 5.5, [&] { return slider.place(0).z() - 0.1; }) ==
        near(0.096, 0.005));

  Rig<T> bob = released({1, 0, 0});
  bob.joints.emplace_back(Hinge<T>{.at = bob.at(world, 0, {0, 0, 0}),
                                   .motor = {.target = T(0.1), .stiffness = T(2 * squared)}});
  CHECK(last_amplitude(bob, 5.5, [&] { return bob.state().position - 0.1; }) == near(0.096, 0.005));

  Rig<T> soft = released({0, 0, 0});
  soft.joints.emplace_back(Soft{BallJoint<T>{soft.at(world, 0, {0, 0, 0})}, T(1), T(0)});
  soft.position().x() = T(0.1);
  CHECK(last_amplitude(soft, 5.5, [&] { return soft.place(0).x(); }) == near(0.096, 0.005));
}

TEST_CASE_TEMPLATE("two bars that are nearly in line bear their thrust", T, double, float) {
  for (const double turn : {0.0, 0.7}) {
    Rig<T> rig;
    const double rise = pi / 360;
    const Vector3d along(std::cos(turn), std::sin(turn), 0), across(-along.y(), along.x(), 0);
    const Vector3d foot = std::cos(rise) * along, apex(0, 0, std::sin(rise));
    rig.add_link(1, -foot, apex);
    rig.add_link(1, foot, apex);
    rig.joints = {Hinge<T>{rig.at(world, 0, -foot, across)}, Hinge<T>{rig.at(0, 1, apex, across)},
                  Hinge<T>{rig.at(world, 1, foot, across)}};
    rig.run(2);
    CHECK(rig.force(0).dot(along) == near(g / 2 / std::tan(rise), 6));
    CHECK(rig.force(0).z() == near(g, 0.1));
    CHECK(rig.bad_steps == 0);
  }
}

TEST_CASE_TEMPLATE("a welded beam lies straight on two ball joints", T, double, float) {
  for (const double turn : {0.0, 0.7}) {
    Rig<T> rig;
    const Vector3d piece = 0.1 * Vector3d(std::cos(turn), std::sin(turn), 0);
    for (int i = 0; i < 100; ++i) rig.add_link(1, i * piece, (i + 1) * piece, 0.1);
    rig.joints = {BallJoint<T>{rig.at(world, 0, {0, 0, 0})},
                  BallJoint<T>{rig.at(world, 99, 100 * piece)}};
    for (int i = 1; i < 100; ++i) rig.joints.emplace_back(Weld<T>{rig.at(i - 1, i, i * piece)});
    rig.run(unoptimised ? 0.1 : 2);
    for (const Key end : {0, 1}) CHECK((rig.force(end) - Vector3d(0, 0, 490.5)).norm() < 1);
    CHECK(rig.place(50).z() == near(0, 1e-4));
    CHECK(rig.bad_steps == 0);
  }
}

TEST_CASE_TEMPLATE("a tether's force is the change of momentum that it made", T, double, float) {
  Rig<T> rig;
  rig.float_freely();
  rig.add_ball(2, 0.1, {1, 0, 0});
  rig.tie(world, 0, {0, 0, 0}, {1, 0, 0});
  rig.velocity().y() = 10;
  for (int k = 0; k < 30; ++k) {
    const Vector3d before = rig.momentum();
    rig.step(1.0 / 60);
    CHECK((60 * (rig.momentum() - before) - rig.force(0)).norm() < 0.01);
  }
  CHECK(rig.force(0).norm() == near(200, 2));
}
