// The schemes, their contacts and their failures.
#pragma once

#include "dynamics/theta/models.hpp"

TEST_CASE("a rolling spring's energy is gained, bounded, lost or kept, as the scheme implies") {
  const double squared = 0.01 * 0.01 * 100 / 0.75;  // (h ω)²
  CHECK(roll(explicit_euler, 0.01, 200).last == near(std::pow(1 + squared, 200), 1e-7));
  CHECK(roll(implicit_euler, 0.01, 200).last == near(std::pow(1 + squared, -200), 1e-7));

  const Rolled symplectic = roll(symplectic_euler, 0.01, 2000);
  CHECK(symplectic.highest == near(1 / (1 - std::sqrt(squared) / 2), 1e-4));
  CHECK(symplectic.lowest == near(1 / (1 + std::sqrt(squared) / 2), 1e-4));

  const Rolled midpoint = roll(midpoint_rule, 0.01, 2000);
  CHECK(midpoint.highest == near(1));
  CHECK(midpoint.lowest == near(1));
}

TEST_CASE("on a rolling spring the midpoint rule is of second order, and the others of first") {
  for (const Theta theta : schemes) {
    const double order = std::log2(roll(theta, 0.002, 250).error / roll(theta, 0.001, 500).error);
    CHECK(order == near(theta.vq == 0.5 ? 2 : 1, 0.03));
  }
}

TEST_CASE_TEMPLATE("the midpoint rule keeps a free spin's energy and a unit quaternion", T, float,
                   double) {
  using V = typename Top<T>::V;
  const double slack = sizeof(T) == sizeof(float) ? 1e-3 : 1e-8;
  const Top<T> top{V{{1, 1, 2}}};
  GeneralisedState<T> state{V{{1, 0, 0, 0}}, V{{10, 0, 10}}};
  for (int k = 0; k < 1000; ++k) {
    REQUIRE(ThetaMethod<T>{midpoint_rule}.step(top, state, T(0.01)).converged());
    REQUIRE(top.energy(state.velocity) == near(150, slack));
  }
  CHECK(state.position.norm() == near(1, slack));
  // The transverse rate turns by 2 atan(h ω_z / 2) a step.
  CHECK(state.velocity[0] == near(10 * std::cos(2000 * std::atan(0.05)), 10 * slack));
}

TEST_CASE("an explicit gyroscopic term blows a free spin up, and an implicit one damps it") {
  const Top<double> top{Values{{1, 1, 2}}};
  for (const Theta theta : {symplectic_euler, implicit_euler}) {
    State state{Values{{1, 0, 0, 0}}, Values{{10, 0, 10}}};
    for (int k = 0; k < 1000; ++k) {
      REQUIRE(Method{theta}.step(top, state, 0.01).converged());
      state.position /= state.position.norm();
    }
    CHECK(std::hypot(state.velocity[0], state.velocity[1]) ==
          near(10 * std::pow(1.01, theta.v == 0 ? 500 : -500), 1e-5));
  }
}

TEST_CASE("with a mass that depends on q, the midpoint rule is still of second order") {
  // A free particle in polar coordinates moves along the line (1, t).
  Model polar{.m = Matrix::Identity(2, 2)};
  polar.varying_mass = [](const Values& q) { return Matrix{{1, 0}, {0, q[0] * q[0]}}; };
  polar.extra = [](const Values& q, const Values& v) {
    return Values{{q[0] * v[1] * v[1], -2 * q[0] * v[0] * v[1]}};
  };
  const auto error = [&](int steps) {
    State state{Values{{1, 0}}, Values{{0, 1}}};
    for (int k = 0; k < steps; ++k) {
      REQUIRE(Method{midpoint_rule}.step(polar, state, 1.0 / steps).converged());
    }
    return (state.position - Values{{std::numbers::sqrt2, std::numbers::pi / 4}}).norm();
  };
  CHECK(std::log2(error(50) / error(100)) == near(2, 0.01));
}

TEST_CASE("Newton's method solves for a stiff force that the model does not declare") {
  Model model{.m = Matrix::Identity(2, 2)};
  model.extra = [](const Values& q, const Values& v) {
    return Values{{-1e9 * q[0] * q[0] * q[0] + 1e4 * v[1], -1e7 * q[1] - 1e4 * v[0]}};
  };
  const State start{Values{{1, 0.5}}, Values{{0, 3}}};
  State state = start;
  REQUIRE(Method{implicit_euler}.step(model, state, 0.01).converged());
  const Values impulse = 0.01 * model.force(state.position, state.velocity);
  CHECK((state.velocity - start.velocity - impulse).norm() < 1e-7);

  state = start;
  const auto cut =
      Method{.theta = implicit_euler, .max_iterations = 3, .advance_at_limit = true}.step(
          model, state, 0.01);
  CHECK(cut.status.code == Code::sweep_limit);
  CHECK(cut.stage == ThetaStage::free_motion);
  CHECK(state.position == start.position);
}

TEST_CASE("a stiff bar in free flight takes one correction a step") {
  for (const auto& [modulus, h] : {std::array{1e9, 0.01}, std::array{2e11, 0.001}}) {
    const LongBar bar(Bar(250, 1, modulus, 1000, 0));
    State state{bar.rest, Values::Ones(250)};
    for (int k = 0; k < 200; ++k) {
      const auto result = Method{implicit_euler}.step(bar, state, h);
      REQUIRE(result.converged());
      REQUIRE(result.iterations == 1);
    }
    CHECK((state.velocity - Values::Ones(250)).cwiseAbs().maxCoeff() < 1e-5);
  }
}

TEST_CASE("stiff bars of any size, in any units, fall freely as matrices or as operators") {
  for (int seed = 0; seed < 8; ++seed) {
    INFO(seed);
    test::Dice dice(seed);
    const double metre = std::pow(10, dice(-3, 3));
    const double h = std::pow(10, dice(-3, -2));
    const double speed = dice(1, 10) * metre;
    const int nodes = 8 + dice.below(8);
    const double length = dice(0.02, 0.1) * metre;
    const double modulus = std::pow(10, dice(10, 11.5)) * metre * metre;
    const Bar bar(nodes, length, modulus, dice(1e3, 8e3), -gravity * metre);
    const Method method{seed / 2 % 2 == 0 ? implicit_euler : midpoint_rule};
    const OperatorModel unformed{bar.model};
    State state{bar.rest, Values::Constant(nodes, speed)};
    int corrections = 0;
    for (int k = 0; k < 200; ++k) {
      const auto result =
          seed % 2 == 0 ? method.step(bar.model, state, h) : method.step(unformed, state, h);
      REQUIRE(result.converged());
      corrections += result.iterations;
    }
    CHECK(corrections == 200);
    CHECK(std::abs(state.velocity.mean() - speed + 200 * h * gravity * metre) < 1e-3 * metre);
  }
}

TEST_CASE("the rounding of a stiff force hides no error of a nonlinear one") {
  // The bar feels a cubic drag. The last coordinate is a particle of its own, on a cubic spring.
  const Bar bar(12, 0.1, 2e11, 7800, 0);
  Model model{.m = Matrix::Identity(13, 13)};
  for (int k = 0; k < 144; ++k) {
    model.m(k / 12, k % 12) = bar.model.m(k / 12, k % 12);
    model.k(k / 12, k % 12) = bar.model.k(k / 12, k % 12);
  }
  model.extra = [&](const Values& q, const Values& v) {
    Values force = model.m * Values(-5 * v.array().cube());
    const Values elastic = bar.model.force(Values(q.head(12)), v);
    for (int i = 0; i < 12; ++i) force[i] += elastic[i];
    force[12] = -q[12] * q[12] * q[12];
    return force;
  };
  State state{Values::Constant(13, 0.3), Values::Constant(13, 3)};
  for (int i = 0; i < 12; ++i) state.position[i] = bar.rest[i];
  state.velocity[12] = 0.01;
  for (int k = 0; k < 200; ++k) {
    const Values before = state.velocity;
    REQUIRE(Method{implicit_euler}.step(model, state, 0.01).converged());
    const Values change = state.velocity - before;
    CHECK(std::abs(change[5] + 0.05 * std::pow(state.velocity[5], 3)) < 2e-5);
    CHECK(std::abs(change[12] + 0.01 * std::pow(state.position[12], 3)) < 2e-9);
  }
}

TEST_CASE("a jump of the force is not taken for its rounding") {
  // Below q = 1 the particle is pulled a hundred times as hard.
  Model model{.m = Matrix::Identity(1, 1)};
  model.extra = [](const Values& q, const Values&) { return Values{{q[0] < 1 ? -100.0 : -1.0}}; };
  State state{Values{{1.0}}, Values{{0.0}}};
  const auto result = Method{implicit_euler}.step(model, state, 0.01);
  CHECK((!result.converged() || state.velocity[0] == near(-1)));
}

TEST_CASE("a compliant contact starts and settles as its spring says, under either law") {
  const auto check = [](auto contacts) {
    for (const Theta theta : schemes) {
      State state = at_rest(0);
      contacts.clear_forces();
      for (int k = 0; k < 100; ++k) {
        REQUIRE(
            step_on_floor({theta}, particle(), state, contacts, {.stiffness = 1e6}).converged());
        if (k == 0) CHECK(state.velocity[0] == near(-9.71287e-4, 1e-6));
      }
      CHECK(state.position[0] == near(-9.81e-6));
      CHECK(contacts.force(7)[0] == near(gravity));
    }
    // The force law itself, with damping.
    State state{Values{{-0.001, 0}}, Values{{-0.2, 0}}};
    REQUIRE(step_on_floor({}, particle(), state, contacts, {1e4, 0.03}).converged());
    CHECK(contacts.force(7)[0] == near(-1e4 * (state.position[0] + 0.03 * state.velocity[0])));
  };
  check(Contacts());
  check(RelaxedContacts());
}

TEST_CASE("a rigid impact neither sinks in nor rebounds, under any scheme") {
  for (const Theta theta : schemes) {
    for (const double height : {0.5, 0.51, 0.52, 0.53}) {
      State state = at_rest(height);
      Contacts contacts;
      for (int k = 0; k < 60; ++k) {
        REQUIRE(step_on_floor({theta}, particle(), state, contacts).converged());
        REQUIRE(state.position[0] > -1e-12);
        REQUIRE(state.velocity[0] < 1e-10);
      }
      CHECK(state.position[0] < 1e-12);
    }
  }
}

TEST_CASE("a dense, a sparse and an operator model all satisfy the scheme's equations") {
  const Model model{.m = Matrix{{2, 0.5, 0}, {0.5, 1, 0.2}, {0, 0.2, 3}},
                    .load = Values{{-20, 1, 2}},
                    .k = Matrix{{0, 0, 0}, {0, 4e4, -1e4}, {0, -1e4, 2e4}},
                    .d = Matrix{{1, 0, 0}, {0, 30, 0}, {0, 0, 50}}};
  const Matrix jacobian{{1, 0.1, 0}, {0, 1, -0.3}};
  const State start{Values{{0, 0.01, -0.02}}, Values{{-1, 2, 0.5}}};
  const Method method{{.q = 0.7, .v = 0.4, .vq = 0.9}};
  const auto check = [&](const auto& given, const auto& rows) {
    State state = start;
    Contacts contacts;
    contacts.add(0, rows, {.cone = {0.3}, .gap = 0.002});
    REQUIRE(method.step(given, state, contacts, tight, sweeps).converged());
    const Values change = state.velocity - start.velocity;
    const Values moved = state.position - start.position;
    const Values force = contacts.force(0);
    Values total = model.force(start.position + 0.7 * moved, start.velocity + 0.4 * change);
    for (int j = 0; j < 3; ++j) total[j] += jacobian(0, j) * force[0] + jacobian(1, j) * force[1];
    CHECK(Values(model.m * change - 0.01 * total).norm() < 1e-8);
    CHECK(Values(moved - 0.01 * (start.velocity + 0.9 * change)).norm() < 1e-15);
    CHECK(force[0] > 1);
    CHECK(std::abs(force[1]) == near(0.3 * force[0]));
  };
  check(model, jacobian);
  check(SparseModel{model}, Sparse(jacobian.sparseView()));
  check(OperatorModel{model}, jacobian);
  CHECK(method.free_motion(model, start, 0.01).result.iterations == 1);
}

TEST_CASE("the stages called one by one give the step") {
  const Method method{midpoint_rule};
  State whole{Values{{0.012, 0}}, Values{{-1, 2}}};
  State parts = whole;
  Contacts contacts;
  REQUIRE(step_on_floor(method, particle(), whole, contacts).converged());

  contacts.clear_forces();
  const FreeMotion motion = method.free_motion(particle(), parts, 0.01);
  CHECK(motion.velocity[0] == near(-1.0981));
  REQUIRE(contacts.solve(motion, tight, sweeps).converged());
  REQUIRE(method.advance(particle(), parts, contacts.velocities(), 0.01).advanced);
  CHECK(parts.position == whole.position);
  CHECK(parts.velocity == whole.velocity);
}

TEST_CASE("stage two alone applies an operator once for each coordinate in use") {
  int calls = 0;
  const GeneralisedMass<> mass(1000, [&](const Values& p) -> Values { return ++calls, p / 2; });
  Matrix rows = Matrix::Zero(2, 1000);
  rows(0, 5) = rows(1, 900) = 1;
  RelaxedContacts contacts;
  contacts.add(0, rows, {.cone = {2}});
  contacts.add(1, rows, {.cone = {2}});
  REQUIRE(contacts.solve({mass, Values::Constant(1000, -1)}, tight, sweeps).converged());
  CHECK(calls == 2);
  CHECK(contacts.force(0)[0] + contacts.force(1)[0] == near(200));
  CHECK(std::abs(contacts.velocities()[900]) < 1e-10);
}

TEST_CASE("a motor's row has no gap, and keeps to its target and its effort") {
  for (const double effort : {1.0, 1e3}) {
    State state{Values{{1, 0}}, Values{{0, 1}}};
    RelaxedContacts contacts;
    contacts.add<Interval<>>(0, Matrix{{0, 1}},
                             {.cone = {-effort, effort}, .bias = Vector<double, 1>(-4.0)});
    REQUIRE(Method{midpoint_rule}.step(particle(), state, contacts, tight, sweeps).converged());
    CHECK(state.velocity[1] == near(std::min(4.0, 1 + effort)));
  }
}

TEST_CASE("forces carry over by key, across changes of order and step") {
  const Model model{.m = Matrix{{2, 1}, {1, 2}}, .load = Values{{-10, -30}}};
  State state = at_rest(0);
  Contacts contacts;
  const auto step = [&](std::initializer_list<int> keys, double h) {
    contacts.clear();
    for (const int key : keys) {
      Matrix rows = Matrix::Zero(2, 2);
      rows(0, key) = 1;
      contacts.add(key, rows, {.gap = state.position[key]});
    }
    const auto result = Method{}.step(model, state, contacts,
                                      {.step = h, .tolerance = h < 0.01 ? 1e-9 : 1e-13}, sweeps);
    REQUIRE(result.converged());
    return result.sweeps;
  };
  CHECK(step({0, 1}, 0.01) > 5);
  CHECK(step({1, 0}, 0.003) == 0);
  CHECK(contacts.force(1)[0] == near(30));
  contacts.clear_forces();
  CHECK(step({1, 0}, 0.003) > 5);
  step({}, 0.003);
  CHECK(contacts.force(0).size() == 0);
}

TEST_CASE("each of M, K and D may be either triangle or the whole") {
  test::Dice dice(62);
  const Matrix m = dice.positive_definite(5), k = 100 * dice.positive_definite(5),
               d = dice.positive_definite(5);
  const State start{dice.matrix(5, 1), dice.matrix(5, 1)};
  for (int ways = 0; ways < 25; ++ways) {
    CAPTURE(ways);
    SparseModel model{{.m = test::ways_to_store(m)[ways % 5],
                       .k = test::ways_to_store(k)[ways / 5],
                       .d = test::ways_to_store(d)[dice.below(5)]}};
    model.extra = [&](const Values& q, const Values& v) { return Values(-k * q - d * v); };
    const auto check = [&](const auto& given) {
      State state = start;
      REQUIRE(Method{implicit_euler}.step(given, state, 0.1).converged());
      CHECK((m * (state.velocity - start.velocity) -
             0.1 * model.extra(state.position, state.velocity))
                .norm() < 1e-8);
    };
    check(model);
    check(static_cast<const Model&>(model));
  }
}

TEST_CASE("a step that is refused or fails says why, and changes nothing") {
  Method method{midpoint_rule};
  Model model = particle();
  State state = at_rest(0);
  Contacts contacts;
  REQUIRE(step_on_floor(method, model, state, contacts).converged());
  Settings<> settings = tight;
  const Matrix rows = Matrix::Identity(2, 2);
  Code code{};
  std::string word;
  const auto expect = [&](Code wanted, const char* in_cause) { code = wanted, word = in_cause; };

  SUBCASE("step") { settings.step = 0, expect(Code::bad_step, "time step"); }
  SUBCASE("theta") { method.theta.v = not_a_number, expect(Code::bad_setting, "theta"); }
  SUBCASE("velocity") { state.velocity[1] = HUGE_VAL, expect(Code::bad_velocity, "velocity"); }
  SUBCASE("position") { state.position[1] = HUGE_VAL, expect(Code::bad_value, "position"); }
  SUBCASE("overflow") { state.position[1] = 1e200, expect(Code::out_of_range, "overflow"); }
  SUBCASE("no map") { state.position = Values::Zero(3), expect(Code::bad_size, "rate"); }
  SUBCASE("force") { model.load[1] = not_a_number, expect(Code::bad_value, "force"); }
  SUBCASE("negative mass") { model.m(1, 1) = -1, expect(Code::bad_mass, "definite"); }
  SUBCASE("infinite mass") { model.m(1, 1) = HUGE_VAL, expect(Code::bad_mass, "definite"); }
  SUBCASE("unsymmetric") {
    model.m(0, 1) = 0.1, model.m(1, 0) = 0.2, expect(Code::bad_mass, "symmetric");
  }
  SUBCASE("size of K") { model.k = Matrix::Zero(3, 3), expect(Code::bad_size, "K"); }
  SUBCASE("no free velocity") {
    model.extra = [](const Values&, const Values& v) {
      return Values{{0, 1e4 * (1 + v[1] * v[1])}};
    };
    expect(Code::stalled, "Newton");
  }
  SUBCASE("key") { contacts.add(7, rows, {}), expect(Code::same_key, "key"); }
  SUBCASE("friction") { contacts.add(8, rows, {.cone = {-1}}), expect(Code::bad_cone, "friction"); }
  SUBCASE("gap") { contacts.add(8, rows, {.gap = not_a_number}), expect(Code::bad_value, "gap"); }
  SUBCASE("spring") {
    contacts.add(8, rows, {.spring = {0}}), expect(Code::bad_compliance, "stiffness");
  }
  SUBCASE("rows") { contacts.add(8, Matrix{{1, 0}}, {}), expect(Code::bad_size, "rows"); }
  SUBCASE("columns") {
    contacts.add(8, Matrix{{1, 0, 1}, {0, 1, 0}}, {}), expect(Code::bad_size, "column");
  }
  SUBCASE("sweeps") {
    model.load[0] = -50, settings.max_sweeps = 0, expect(Code::sweep_limit, "sweep");
  }

  const State before = state;
  const auto result = method.step(model, state, contacts, settings, sweeps);
  CHECK(result.status.code == code);
  CHECK(std::string(result.cause).find(word) != std::string::npos);
  CHECK(!result.advanced);
  CHECK(state.position == before.position);
  CHECK(state.velocity == before.velocity);
  CHECK(contacts.force(7)[0] == near(gravity));
}

TEST_CASE("an unsound operator and a turn too large for the kinematic map are reported") {
  Contacts contacts;
  contacts.add(0, Matrix{{1, 0}, {0, 1}}, {});
  for (const Values& answer : {Values{{1.0}}, Values{{not_a_number, 1}}, Values{{-1, -1}}}) {
    const GeneralisedMass<> mass(2, [&](const Values&) { return answer; });
    CHECK(contacts.solve({mass, Values{{-1, 0}}}, tight, sweeps).status.code == Code::bad_mass);
  }

  State state{Values{{1, 0, 0, 0}}, Values{{0, 0, 1000}}};
  const auto result = Method{midpoint_rule}.step(Top<double>{Values{{1, 1, 2}}}, state, 0.01);
  CHECK(result.status.code == Code::diverged);
  CHECK(state.position[0] == 1);
}

TEST_CASE("on a fixed budget the step is taken, and the status still says that it ran out") {
  State state = at_rest(0);
  Contacts contacts;
  const auto result = step_on_floor({.advance_at_limit = true}, particle(), state, contacts, {},
                                    {.step = 0.01, .max_sweeps = 0});
  CHECK(result.advanced);
  CHECK(result.status.code == Code::sweep_limit);
  CHECK(state.velocity[0] == near(-0.0981));
}

TEST_CASE("contacts that contradict each other still give a step, and their error") {
  Contacts contacts;
  contacts.add(0, Matrix{{1, 0}, {0, 1}}, {.bias = {-1, 0}});
  contacts.add(1, Matrix{{-1, 0}, {0, 1}}, {.bias = {-1, 0}});
  State state = at_rest(0);
  CHECK_FALSE(Method{}.step(particle(), state, contacts, tight, sweeps).advanced);
  CHECK(contacts.force(0).size() == 0);
  const auto result =
      Method{.advance_at_limit = true}.step(particle(), state, contacts, tight, sweeps);
  CHECK((result.advanced && !result.converged()));
  CHECK(result.velocity_error > 0.99);
}

TEST_CASE("stage two alone hands back its best iterate, but nothing after a failed stage one") {
  Contacts contacts;
  contacts.add(0, Matrix{{1, 0}, {0, 1}}, {.cone = {0.5}});
  FreeMotion<> motion{GeneralisedMass<>(Matrix{{2, 1}, {1, 2}}), Values{{-1, 3}}};
  const auto result = contacts.solve(motion, {.step = 0.01, .max_sweeps = 1}, sweeps);
  CHECK(result.status.code == Code::sweep_limit);
  const Values reached = contacts.velocities();
  REQUIRE(reached.size() == 2);
  CHECK(contacts.force(0)[0] > 0);
  CHECK((reached - motion.velocity - motion.mass.respond(0.01 * contacts.force(0))).norm() < 1e-12);

  motion.result = {.status = {Code::stalled}, .stage = ThetaStage::free_motion};
  CHECK(contacts.solve(motion, tight, sweeps).status.code == Code::stalled);
  CHECK(contacts.velocities() == reached);
}
