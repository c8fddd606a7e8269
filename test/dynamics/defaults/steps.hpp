// The default law, and steps of any length in any order.
#pragma once

#include "dynamics/defaults/yard.hpp"

namespace {

/// A stack at rest, a weight that lies on its hinge's stop, and one that a servo holds.
template <class T>
struct AtRest : Yard<T> {
  std::vector<RigidBody<T>> start;
  double fastest = 0, furthest = 0;

  explicit AtRest(int cubes = 5) {
    for (int k = 0; k < cubes; ++k) this->add_cube(0, k + 0.5);
    for (const double x : {5.0, 10.0}) {
      const int weight = this->add_cube(x + 0.5, 3, 2, 0.4);
      Hinge<T> hinge{this->at(world, weight, this->vector(x, 0, 3), this->vector(0, 1, 0))};
      if (x == 5) hinge.limits = {-1, 0};
      if (x == 10) hinge.motor = Motor<T>::position(0);
      this->joints.emplace_back(hinge);
    }
    this->run(3);
    start = this->bodies;
  }

  void take(int count, double length) {
    for (; count > 0; --count) {
      this->step(length);
      for (int i = 0; i < std::ssize(start); ++i) {
        fastest = std::max<double>(fastest, this->velocity(i).norm());
        furthest = std::max<double>(furthest, (this->position(i) - start[i].pose.position).norm());
      }
    }
  }
};

}  // namespace

TEST_CASE_TEMPLATE("with no law named, a fast slide stays on the floor", T, float, double) {
  test::Dice dice(56);
  for (int seed = 0; seed < seeds; ++seed) {
    Yard<T> yard;
    yard.friction = T(seed == 0 ? 0.5 : dice(0.1, 0.9));
    const double speed = seed == 0 ? 6 : dice(5, 30);
    yard.add_cube(0, 0.5);
    yard.velocity().x() = T(speed);
    double highest = 0;
    yard.run(0.5, [&] { highest = std::max<double>(highest, yard.position().z()); });
    CHECK(highest < 0.5005);
    CHECK(yard.velocity().x() == near(speed - yard.friction * g / 2, 0.01));
  }
}

TEST_CASE_TEMPLATE("what rests stays at rest through a few short steps", T, float, double) {
  const AtRest<T> resting;
  for (const double length : {1e-3, 1e-4, 1e-5, 1e-7}) {
    for (const int count : {1, unoptimised ? 3 : 200}) {
      CAPTURE(length);
      CAPTURE(count);
      AtRest<T> yard = resting;
      yard.take(count, length);
      yard.take(40, 1.0 / 60);
      CHECK(yard.fastest < (count * length > 0.01 ? 0.05 : 0.005));
      CHECK(yard.furthest < 0.002);
    }
  }
}

TEST_CASE_TEMPLATE("what rests stays at rest through steps of random lengths", T, float, double) {
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    test::Dice dice(57 + seed);
    AtRest<T> yard(5 + seed / 2);
    for (int k = 0; k < (unoptimised ? 50 : 1000); ++k) {
      yard.take(1, (seed % 2 == 0 ? dice(0.01, 1) : std::pow(100, -dice(0, 1))) / 60);
    }
    CHECK(yard.fastest < 0.001);
    CHECK(yard.furthest < 0.002);
  }
}

TEST_CASE_TEMPLATE("a blow in short steps is not carried into a long one", T, float, double) {
  Yard<T> yard;
  for (int k = 0; k < 4; ++k) yard.add_cube(0, k + 0.5 + (k == 3 ? 0.002 : 0));
  yard.velocity(3).z() = -1;
  for (int k = 0; k < 22; ++k) yard.step(1e-4);
  yard.step(1.0 / 60);
  double highest = 0;
  yard.run(1, [&] { highest = std::max<double>(highest, yard.position(3).z()); });
  CHECK(highest < 3.505);
}

TEST_CASE_TEMPLATE("a stack outlasts one long step", T, float, double) {
  AtRest<T> yard;
  yard.take(1, 0.1);
  yard.take(120, 1.0 / 60);
  CHECK(yard.furthest < 0.06);
  CHECK((yard.position(4) - yard.start[4].pose.position).norm() < 0.005);
  CHECK(yard.velocity(4).norm() < 0.005);
}

TEST_CASE("a limit on work or on time bounds a step's two solves together") {
  static std::uint64_t now = 0;
  const auto sweeps_under = [](const Settings<>& limits) {
    Yard<double> yard;
    for (int k = 0; k < 8; ++k) yard.add_cube(0.1 * (k % 2), 0.98 * k + 0.48, k + 1);
    yard.stepper.settings.solver = limits;
    const StepResult<> result = yard.attempt();
    CHECK((result.advanced && !result.converged() && result.push_sweeps > 0));
    CHECK(result.work <= limits.work_limit.value_or(1000) + 1);
    return result.sweeps + result.push_sweeps;
  };
  CHECK(sweeps_under({.tolerance = 1e-12, .work_limit = 20}) <= 21);
  // Each reading of this clock takes 1 ms, and there is one after each sweep.
  CHECK(sweeps_under({.tolerance = 1e-12, .time_limit = 0.03, .clock = [] {
                        return now += 1'000'000;
                      }}) <= 30);
}
