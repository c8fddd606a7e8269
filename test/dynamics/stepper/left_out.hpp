// What a step leaves out, and how it names what is at fault.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "dynamics/stepper/step.hpp"

namespace {

/// Leaves every impulse at its warm start, and ends as it is told.
struct Told {
  Status status{};
  Settings<> seen{};

  Result<> solve(auto& problem, auto /*bodies*/, const Settings<>& settings, const auto& /*step*/) {
    seen = settings;
    return {problem.status() ? status : problem.status()};
  }
};

struct ToldOnRanks : Told {
  static Status agree(Status own) { return own; }
};

Solid kinematic() { return {infinity, Vector3d::Constant(infinity)}; }
Touch upward(int a, int b) { return {.a = a, .b = b, .normal = {0, 0, 1}}; }

}  // namespace

TEST_CASE("a step that skips refused contacts is the step without them") {
  const auto skips = [](Code code, void (*add_bad)(ExactStepper::Step&)) {
    ExactStepper stepper(tight());
    stepper.settings.skip_refused = true;
    std::vector bodies{Solid::sphere(1, 1)};
    bool spoiled = true;
    const auto add = [&](ExactStepper::Step& step) {
      if (spoiled) add_bad(step);
      step.add(1, upward(world, 0));
      if (spoiled) step.add(2, upward(0, 0));
    };
    const StepResult<> result = stepper.step(bodies, add, scheme);
    CHECK((result.advanced && result.converged() && !result.culprit));
    CHECK(result.skipped == 2);
    CHECK(result.skipped_code == code);
    CHECK(result.skipped_key == 9);
    REQUIRE(stepper.contacts().entries().size() == 1);
    CHECK(stepper.contacts().find(1)->force.z() == near(g, 1e-9));
    spoiled = false;
    const StepResult<> next = stepper.step(bodies, add, scheme);
    CHECK((next.skipped == 0 && next.skipped_code == Code::ok && !next.skipped_key));
  };
  skips(Code::bad_index, [](auto& step) { step.add(9, upward(0, 1)); });
  skips(Code::bad_index, [](auto& step) { step.add(9, 0, -2, far_apart, {0.5}); });
  skips(Code::same_body, [](auto& step) { step.add(9, upward(world, world)); });
  skips(Code::bad_normal, [](auto& step) { step.add(9, Touch{.b = 0}); });
  skips(Code::bad_setting, [](auto& step) { step.add(9, upward(world, 0), {.restitution = 2}); });
  skips(Code::bad_value, [](auto& step) { step.add(9, 0, world, {.gap = not_a_number}, {0.5}); });
}

TEST_CASE_TEMPLATE("add_each skips and ignores alike under any executor", E, Serial,
                   test::Backwards) {
  ExactStepper stepper(tight());
  stepper.settings.skip_refused = true;
  std::vector bodies{Solid::sphere(1, 1), kinematic()};
  const auto item = [](int i, auto& contacts) {
    contacts.add(i, upward(world, i % 100 == 99 ? 2 : i % 2));
  };
  const StepResult<> result =
      stepper.step(bodies, [&](auto& step) { step.add_each(1000, item, E{}); }, Idle<E>{});
  CHECK(result.advanced);
  CHECK(result.skipped == 10);
  CHECK(result.skipped_key == 99);
  CHECK(stepper.contacts().entries().size() == 500);
  CHECK(stepper.key_of({499}) == 998);
}

TEST_CASE("a step that skips keeps the first force of a repeated key") {
  ExactStepper stepper(tight());
  stepper.settings.skip_refused = true;
  std::vector bodies{Solid::sphere(1, 1), Solid::sphere(2, 1), Solid::sphere(3, 1),
                     Solid::sphere(4, 1), Solid::sphere(5, 1)};
  const auto add = [](ExactStepper::Step& step) {
    int body = 0;
    for (const Key key : {5, 6, 6, 5, 7}) step.add(key, upward(world, body++));
  };
  for (int k = 0; k < 3; ++k) {
    const StepResult<> result = stepper.step(bodies, add, scheme);
    CHECK((result.advanced && result.converged()));
    CHECK((result.skipped == 2 && result.skipped_code == Code::same_key));
    CHECK(result.skipped_key == 6);
    CHECK(stepper.contacts().entries().size() == 3);
    for (const auto& [key, mass] : {std::pair{5, 1}, {6, 2}, {7, 5}}) {
      CHECK(stepper.contacts().find(key)->force.z() == near(mass * g, 1e-8));
    }
  }
  for (const Solid& body : bodies) CHECK(body.velocity.linear.norm() < 1e-10);
}

TEST_CASE("what has no room in fixed storage, or no key, is skipped too") {
  using Soft = Compliant<Touch>;
  using Row = BodyRows<Interval<>, 6>;
  constexpr Capacity room{.bodies = 2, .contacts = 2, .joints = 2, .blocks = 1};
  Stepper<Solid, Touch, Soft, Row, Hinge<>, Slider<>, Fixed<room, FixedPoint<>>> stepper(tight());
  stepper.settings.skip_refused = true;
  std::vector bodies{Solid::sphere(1, 1), kinematic()};
  Told told;
  using Add = std::function<void(decltype(stepper)::Step&)>;
  const auto skips = [&](int count, Code code, std::optional<Key> key, const Add& add) {
    const StepResult<> result = stepper.step(bodies, add, told);
    CHECK((result.advanced && result.skipped == count && result.skipped_code == code));
    CHECK(result.skipped_key == key);
  };
  const Hinge<> hinge{.at = {world, 0}, .limits = {-1, 1}, .friction = 1};

  // The types of contacts share their room, and so do those of joints.
  skips(2, Code::out_of_storage, 3, [&](auto& step) {
    step.add(1, upward(world, 0));
    step.add(2, Soft{upward(world, 0)});
    step.add(3, upward(world, 0));
    step.add(4, hinge);
    step.add(5, Slider<>{hinge.at});
    step.add(6, hinge);
  });
  CHECK(stepper.key_of({0, 1}) == 2);
  CHECK(stepper.problem().constraints<JointBlock<Hinge<>>>().size() == 2);

  // The hinge's block and two of its three rows would fit.
  skips(1, Code::out_of_storage, 4, [&](auto& step) {
    for (int i = 0; i < 7; ++i) step.add(AxisRow<>{{.b = 0}});
    step.add(4, hinge);
  });
  CHECK(stepper.problem().constraints<JointBlock<Hinge<>>>().empty());
  CHECK(stepper.problem().constraints<AxisRow<>>().size() == 7);

  skips(2, Code::bad_index, std::nullopt, [](auto& step) {
    step.add(Row{.body = 2});
    step.add(Row{.body = 0, .cone = {1, -1}});
    step.add(Row{.body = 0});
  });
  CHECK(stepper.problem().constraints<Row>().size() == 1);
  CHECK_FALSE(stepper.key_of({0, 2}));

  // Between bodies that cannot move, only a contact with a spring stays.
  skips(0, Code::ok, std::nullopt, [](auto& step) {
    step.add(1, Soft{upward(world, 1)});
    step.add(2, Soft{upward(world, 1)}, {.stiffness = 1e4});
  });
  CHECK(stepper.contacts().find(1) == nullptr);
  CHECK(stepper.contacts().find(2) != nullptr);
}

TEST_CASE("a rigid contact between bodies that cannot move is checked, and then ignored") {
  ExactStepper stepper(tight());
  std::vector bodies{Solid::sphere(1, 1), kinematic(), kinematic()};
  bodies[1].velocity.linear.x() = 1;
  Touch sunk = upward(world, 1);
  sunk.gap = -1e-3;
  const auto add = [&](ExactStepper::Step& step) {
    step.add(1, sunk);
    step.add(2, 1, 2, {.gap = -1e-3}, {0.5});
    step.add(3, upward(1, 0));
  };
  const StepResult<> result = stepper.step(bodies, add, scheme);
  CHECK((result.converged() && result.sweeps < 10 && result.skipped == 0));
  CHECK(stepper.contacts().entries().size() == 1);
  CHECK(stepper.contacts().find(3)->force.z() == near(g, 1e-9));
  CHECK(bodies[1].pose.position == Vector3d(0.01, 0, 0));

  CHECK(stepper.step(bodies, add, ToldOnRanks{}).advanced);
  CHECK(stepper.contacts().entries().size() == 3);

  sunk.normal.z() = 2;
  const StepResult<> refused = stepper.step(bodies, add, scheme);
  CHECK((refused.status.code == Code::bad_normal && refused.culprit == 1));
}

TEST_CASE("a jammed step is taken and names its key, and the work has a limit") {
  ExactStepper stepper(tight());
  std::vector bodies{Solid::sphere(1, 1)};
  const auto add = [](ExactStepper::Step& step) {
    for (const Key key : {40, 50}) step.add(key, upward(world, 0));
  };
  Told told{{Code::stalled, 1}};
  const StepResult<> result = stepper.step(bodies, add, told);
  CHECK((result.advanced && result.status.jammed() && result.culprit == 50));
  CHECK(stepper.key_of({0}) == 40);
  for (const ConstraintId none : {ConstraintId{}, {2, 0}, {0, 1}, {0, -1}}) {
    CHECK_FALSE(stepper.key_of(none));
  }
  CHECK_FALSE(stepper.step(bodies, add, ToldOnRanks{told}).culprit);

  told.status = {Code::work_limit};
  const auto limit = [&](int sweeps) {
    stepper.settings.solver.max_sweeps = sweeps;
    const StepResult<> limited = stepper.step(bodies, add, told);
    CHECK((limited.advanced && !limited.culprit));
    return told.seen.work_limit;
  };
  CHECK(limit(50) == 20'000);
  CHECK(limit(2'000'000'000) == 4e9);
  stepper.settings.solver.work_limit = 7;
  CHECK(limit(50) == 7);
}

TEST_CASE("keys out of range fold neither onto each other nor onto those in range") {
  constexpr int last = (1 << 26) - 2;
  constexpr int most = std::numeric_limits<int>::max();
  static_assert(contact_key(3, 7, 2) == (Key{8} << 38U) + (4 << 12) + 2);
  static_assert(contact_key(last, last, 4095) == ~Key{0});
  static_assert(contact_key(world, world) == 0);
  static_assert(contact_key(0, 5, 4096) != contact_key(1, 5));

  std::set<Key> keys;
  std::size_t count = 0;
  bool sound = true;
  const std::array bodies{-most - 1, -2, world, 0, 1, 2, last, last + 1, last + 2, 1 << 27, most};
  for (const int a : bodies) {
    for (const int b : bodies) {
      for (int k = -20; k <= 20 && a <= b; ++k) {
        for (const int feature : {4096 * k, 4096 * k + 1, (k + 2000) << 20}) {
          const Key key = contact_key(a, b, feature);
          const bool in_range = a >= world && b <= last && feature >= 0 && feature < 4096;
          const bool hashed = key >> 63U == 0 && (key >> 37U & 1U) == 1;
          sound &= hashed != in_range && key == contact_key(b, a, feature);
          keys.insert(key);
          ++count;
        }
      }
    }
  }
  CHECK(sound);
  CHECK(keys.size() == count);
}
