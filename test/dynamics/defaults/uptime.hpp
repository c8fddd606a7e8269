// Time and turns in float, long after the start.
#pragma once

#include "dynamics/defaults/yard.hpp"

TEST_CASE("a clock in float keeps the sum of its steps") {
  for (const float start : {0.0F, 33'000.0F, 2e6F}) {
    for (const float step : {1e-3F, 1.0F / 60}) {
      detail::Clock<float> clock;
      float time = start;
      const int count = unoptimised ? 36'000 : 3'600'000;
      for (int k = 0; k < count; ++k) clock.advance(time, step);
      const double passed = count * double{step};
      CHECK(time == static_cast<float>(start + passed));
      const FineTime<float> fine = clock.read(time);
      CHECK(double{fine.rounded} + fine.rest - start == near(passed, 1e-7 * passed));
      CHECK(clock.read(5).rest == 0);
    }
  }
}

TEST_CASE("a joint of one's own keeps its speed in float, hours after the start") {
  test::Dice dice(61);
  for (int seed = 0; seed < 2 * seeds; ++seed) {
    const auto start =
        static_cast<float>(seed < 2 ? 17'000 + 16'000 * seed : std::pow(10, dice(1, 6.3)));
    CAPTURE(start);
    Yard<float> yard;
    yard.float_freely();
    yard.add_cube(0.05, 3);
    yard.joints = {Follower<float>{.speed = 0.01F, .from = start - 5}};
    if (start > 1e5F) yard.joints = {Follower<float>{.speed = 0.01F, .from = start - 20}};
    if (start > 1e5F) yard.position().x() = 0.2F;
    const float from = yard.position().x();
    yard.stepper.time = start;
    yard.stepper.settings.step = 1e-3F;
    yard.run(0.05);
    double worst = 0;
    yard.run(0.45, [&] { worst = std::max(worst, std::abs(yard.velocity().x() - 0.01)); });
    CHECK(worst < 2e-4);
    CHECK(yard.position().x() - from == near(0.005, 1e-5));
    CHECK(yard.stepper.time == start + 0.5F);
  }
}

TEST_CASE("a joint that takes a FineTime keeps a quick rhythm in float, weeks after the start") {
  Yard<float> yard;
  yard.float_freely();
  yard.add_cube(0, 3);
  yard.joints = {Shaker<float>{}};
  yard.stepper.time = 2e6F;
  yard.stepper.settings.step = 1e-3F;
  double worst = 0, time = 0;
  yard.run(0.5, [&] {
    time += 1e-3;
    worst = std::max(worst, std::abs(yard.position().x() - 0.01 * std::sin(4 * pi * time)));
  });
  CHECK(worst < 2e-5);
}

TEST_CASE("a hinge in float keeps its turns and its angle after a billion turns") {
  Yard<float> yard;
  yard.add_cube(0, 3);
  yard.joints = {
      Hinge<float>{.at = yard.at(world, 0, yard.position()), .motor = Motor<float>::velocity(10)}};
  yard.spin().z() = 10;
  for (const std::int64_t turns : {1'000'000, -1'000'000, 1'000'000'000}) {
    yard.run(0.1);
    struct Entry {
      Key key;
      JointState<float> value;
    } entry{0, yard.state()};
    entry.value.turns = turns;
    entry.value.position = static_cast<float>(2 * pi * static_cast<double>(turns));
    REQUIRE(yard.stepper.remember(std::array{entry}));
    yard.run(2);
    const JointState<float>& now = yard.state();
    CHECK(2 * pi * static_cast<double>(now.turns - turns) + now.angle - entry.value.angle ==
          near(20, 1e-3));
    CHECK(now.position == doctest::Approx(2 * pi * static_cast<double>(now.turns)).epsilon(1e-6));
  }
}

TEST_CASE("a wheel in the plane turns on in float, whatever its angle") {
  std::vector wheels{PlanarBody<float>::disc(1, 0.1F)};
  wheels[0].pose.angle = 6e6F;
  wheels[0].velocity.z() = 10;
  Stepper<PlanarBody<float>> stepper({.step = 1e-3F});
  const auto step = [&] {
    REQUIRE(stepper.step(wheels, [](auto& /*step*/) {}, FixedPoint{K<Lower>}).advanced);
    return wheels[0].pose.angle;
  };
  const float first = step();
  CHECK(step() - first == near(0.01, 1e-5));
}
