// A mechanism as one block: how few sweeps it takes, redundant rows, and fixed storage.
#pragma once

#include "dynamics/mechanisms/machine.hpp"
#include "support/count_allocations.hpp"

TEST_CASE("a hanging chain has its exact forces after a few sweeps, however long it is") {
  for (const int links : {5, unoptimised ? 20 : 500}) {
    Machine chain;
    for (int i = 0; i < links; ++i) {
      chain.add_link(i + 1 < links ? 0.1 : 100, {0, 0, -0.1 * i}, {0, 0, -0.1 * (i + 1)});
      chain.joints.emplace_back(BallJoint<>{chain.at(i - 1, i, {0, 0, -0.1 * i})});
    }
    const StepResult<> result = chain.attempt();
    CHECK((result.converged() && result.sweeps <= 4));
    CHECK(chain.state().reaction.force.z() == near(g * (100 + 0.1 * (links - 1)), 1e-4));
  }
}

TEST_CASE(
    "a parallelogram of four hinges swings as a pendulum, although three rows are redundant") {
  for (const int substeps : both_schemes) {
    Machine swing{substeps};
    const Vector3d arm(std::sin(0.1), 0, -std::cos(0.1)), across(1, 0, 0), axis(0, 1, 0);
    swing.add_link(1, {0, 0, 0}, arm);
    swing.add_link(1, across, across + arm);
    swing.add_link(10, arm, across + arm);
    swing.joints = {Hinge<>{swing.at(world, 0, {0, 0, 0}, axis)},
                    Hinge<>{swing.at(world, 1, across, axis)}, Hinge<>{swing.at(0, 2, arm, axis)},
                    Hinge<>{swing.at(1, 2, across + arm, axis)}};
    double worst = 0;
    swing.run(unoptimised ? 0.5 : 4, [&] {
      const double angle = 0.1 * std::cos(std::sqrt(g * 11 / (10 + 2.0 / 3)) * swing.stepper.time);
      worst = std::max(worst, std::abs(swing.position(2).x() - 0.5 - std::sin(angle)));
    });
    CHECK(worst < 5e-3);
    CHECK(swing.state().reaction.force.norm() == near(6 * g, 1));
  }
}

TEST_CASE("a planar bridge holds a heavy load in float and in fixed storage") {
  using Pin = Hinge<float, 2>;
  using Direct = decltype(FixedPoint{B<Mechanisms>});
  constexpr int planks = 12;
  using Room = Fixed<Capacity{.bodies = planks, .joints = planks + 1}, Direct, Substeps>;
  static Stepper<PlanarBody<float>, Pin, Room> stepper({.step = 1.0F / 60});
  const auto cross = [](const auto& scheme) {
    const auto end = [](int i) {  // Of a V, 1.2 m deep.
      return Eigen::Vector2f(0.4F * float(i), 0.2F * float(std::abs(i - planks / 2)));
    };
    std::array<PlanarBody<float>, planks> bodies;
    std::array<Pin, planks + 1> pins;
    for (int i = 0; i < planks; ++i) {
      bodies[i] =
          PlanarBody<float>::box(i == 3 ? 100 : 0.1F, {0.22F, 0.02F}, (end(i) + end(i + 1)) / 2);
      bodies[i].pose.angle = std::atan2(end(i + 1).y() - end(i).y(), 0.4F);
    }
    for (int i = 0; i <= planks; ++i)
      pins[i] = {attach(bodies, i - 1, i < planks ? i : world, end(i))};
    const auto pose = [&](int i) { return i == world ? Pose<float, 2>{} : bodies[i].pose; };
    const auto add = [&](auto& step) {
      for (Key i = 0; i <= planks; ++i) step.add(i, pins[i]);
    };
    stepper.forget();
    bool advanced = true;
    float lowest = 1;  // The load swings through the place where the bridge is taut.
    const auto run = [&] {
      for (int k = 0; k < (unoptimised ? 60 : 600); ++k) {
        advanced &= stepper.step(bodies, add, scheme).advanced;
        lowest = std::min(lowest, bodies[3].pose.position.y());
      }
    };
    CHECK(test::allocations_in(run) == 0);
    CHECK(advanced);
    CHECK((lowest > 0.17F && lowest < 0.21F));
    if (!unoptimised) CHECK(bodies[3].pose.position.y() < 0.3F);  // The swing has died down.
    for (const Pin& pin : pins)
      CHECK(joint_error(pin, pose(pin.at.a), pose(pin.at.b)).norm() < 5e-3F);
  };
  cross(FixedPoint{B<Mechanisms>});
  cross(Substeps{8});
}

TEST_CASE("a heavy chain that lands on a floor holds under schemes of every kind") {
  using Pin = Hinge<double, 2>;
  using Touch = Contact<Coulomb<double, 2>>;
  const auto drop = [](const auto& scheme) {
    Stepper<PlanarBody<>, Touch, Pin> stepper({.step = 1.0 / 60});
    std::vector<PlanarBody<>> bodies;
    std::vector<Pin> pins;
    for (int i = 0; i < 4; ++i) {
      bodies.push_back(PlanarBody<>::box(i < 3 ? 0.1 : 30, {0.1, 0.01}, {0.2 * i + 0.1, 0.6}));
      pins.push_back({attach(bodies, i - 1, i, {0.2 * i, 0.6})});
    }
    const auto add = [&](auto& step) {
      for (Key i = 0; i < 4; ++i) step.add(i, pins[i]);
      step.add(0,
               Touch{.b = 3, .normal = {0, 1}, .gap = bodies[3].pose.position.y(), .cone = {0.3}});
    };
    double widest = 0, lowest = 1;
    for (int k = 0; k < 40; ++k) {
      const auto result = stepper.step(bodies, add, scheme);
      REQUIRE(result.advanced);
      widest = std::max(widest, result.gap.value);
      lowest = std::min(lowest, bodies[3].pose.position.y());
    }
    CHECK(widest < 1e-3);
    CHECK(lowest == near(0, 1e-4));
  };
  drop(FixedPoint{K<Lower>, momentum});
  drop(Newton{});
}
