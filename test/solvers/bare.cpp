// The bare solve, and passes of a user's own.
#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "extend/pass.hpp"
#include "stiction/solvers/capacity.hpp"
#include "support/rigid_scene.hpp"

using namespace stiction;
using Eigen::VectorXd;

namespace {

using Convex = Problem<test::Rigid, test::Touch, Relaxed>;
constexpr Settings<> tight{
    .step = test::RigidScene::step, .tolerance = 1e-10, .max_sweeps = 200'000};

struct Solved {
  Result<> result;
  VectorXd velocities;
};

template <class P = Convex>
Solved solved(test::RigidScene scene, const auto& scheme, const Settings<>& settings = tight) {
  P problem;
  for (const auto& contact : scene.contacts) problem.add(contact);
  const Result<> result = solve(problem, scene.bodies, settings, scheme);
  return {result, test::velocities_of(scene.bodies)};
}

/// With a kinematic body.
test::RigidScene scene_of(int seed) {
  test::RigidScene scene = test::random_scene(seed, 3 + seed / 2, 2 + seed);
  scene.bodies[scene.contacts[0].b].mass = {};
  for (auto& contact : scene.contacts)
    contact.gap =
        std::abs(contact.gap) + (contact.b == scene.contacts[0].b && contact.a == world ? 1 : 0);
  return scene;
}

}  // namespace

TEST_CASE("a bare solve finds the velocities of the full one, with any B, K, λ and ω") {
  int compared = 0;
  for (int seed = 1; seed <= 20; ++seed) {
    CAPTURE(seed);
    const test::RigidScene scene = scene_of(seed);
    const Solved full = solved(scene, FixedPoint{K<Coloured>});
    if (!full.result.converged()) continue;
    ++compared;
    for (const Solved& own :
         {solved(scene, FixedPoint{bare}), solved(scene, FixedPoint{}),
          solved(scene, FixedPoint{bare, B<Trace>, K<Symmetric>, lambda<0.9>, HalvedOmega{1.5}})}) {
      CHECK(own.result.converged());
      CHECK((own.velocities - full.velocities).norm() < 1e-6);
    }
  }
  CHECK(compared >= 15);
}

TEST_CASE("a bare solve takes the sweeps of list order, and fits the storage that names it") {
  using Small = Problem<test::Rigid, test::Touch, Relaxed,
                        Fixed<Capacity{.bodies = 6, .contacts = 9}, FixedPoint<Bare>>>;
  const test::RigidScene scene = test::random_scene(3, 6, 9);
  const Settings<> few{.step = tight.step, .tolerance = 0, .max_sweeps = 3};
  const Solved own = solved<Small>(scene, FixedPoint{bare}, few);
  CHECK((own.result.status.code == Code::sweep_limit && own.result.sweeps == 3));
  CHECK((own.velocities - solved(scene, FixedPoint{}, few).velocities).norm() < 1e-13);
  const Settings<> limited{.step = tight.step, .tolerance = 0, .work_limit = 2};
  CHECK(solved(scene, FixedPoint{bare}, limited).result.status.code == Code::work_limit);
}

TEST_CASE("a bare solve is not ok while a gentle group is unsolved beside a violent one") {
  // A heavy cube on a light one, which takes many sweeps, and a cube that lands at 1,000 km/s.
  test::RigidScene scene;
  for (const double mass : {1.0, 100.0, 1e6}) {
    scene.bodies.push_back(
        {RigidMass<>::principal(mass, {mass, mass, mass}), {{0, 0, mass > 100 ? -1e6 : -0.1}}});
  }
  for (const auto& [a, b] : {std::pair{world, 0}, {0, 1}, {world, 2}}) {
    scene.contacts.push_back({.a = a, .b = b, .normal = {0, 0, 1}, .cone = {0.5}});
  }
  Settings<> settings{.step = tight.step, .tolerance = 1e-4, .max_sweeps = 20};
  const Solved early = solved(scene, FixedPoint{bare}, settings);
  CHECK(early.result.status.code == Code::sweep_limit);
  CHECK(early.result.worst.index < 2);
  settings.max_sweeps = 10'000;
  const Solved late = solved(scene, FixedPoint{bare}, settings);
  CHECK(late.result.converged());
  CHECK(late.velocities.norm() < 1e-4);
}

TEST_CASE("a bare solve refuses bad input, changes nothing, and never calls a jam solved") {
  const auto code_of = [](const auto& spoil) {
    test::RigidScene scene = test::random_scene(1, 4, 5);
    Settings<> settings = tight;
    spoil(scene, settings);
    const Solved own = solved(scene, FixedPoint{bare}, settings);
    if (own.result.status.refused())
      CHECK(own.velocities.head<6>() == test::velocities_of(scene.bodies).head<6>());
    return own.result.status.code;
  };
  CHECK(code_of([](auto& scene, auto&) { scene.bodies[2].velocity[1] = NAN; }) ==
        Code::bad_velocity);
  CHECK(code_of([](auto& scene, auto&) { scene.bodies[2].mass.inverse_mass = -1; }) ==
        Code::bad_mass);
  CHECK(code_of([](auto& scene, auto&) { scene.contacts[1].b = 4; }) == Code::bad_index);
  CHECK(code_of([](auto& scene, auto&) { scene.contacts[1].gap = INFINITY; }) == Code::bad_value);
  CHECK(code_of([](auto&, auto& settings) { settings.step = 0; }) == Code::bad_step);
  CHECK(code_of([](auto&, auto& settings) { settings.time_limit = 1; }) == Code::bad_setting);
  CHECK(code_of([](auto& scene, auto& settings) {
          settings.max_sweeps = 500;
          for (const double side : {1.0, -1.0})
            scene.contacts.push_back({.a = world, .b = 0, .normal = {side, 0, 0}, .gap = -0.01});
        }) == Code::sweep_limit);
}

TEST_CASE("a user's pass sees bodies and Jacobians, and stops a column that sweeps alone cannot") {
  CHECK(column_speed(FixedPoint{}) > 0.09);
  CHECK(column_speed(FixedPoint{pass(CarryDown{})}) < 1e-6);
}

TEST_CASE("whatever a user's pass does, the status tells the truth") {
  const test::RigidScene scene = test::random_scene(2, 20, 30);
  const Solved plain = solved(scene, FixedPoint{K<Coloured>});
  for (const int until : {10, 1'000'000}) {
    const auto spoil = [until](auto& between) {
      for (int i = 0; i < between.constraint_count() && between.sweeps() < until; ++i)
        between.set_impulse(i, {1, 5, 0});
    };
    Settings<> settings = tight;
    settings.max_sweeps = until == 10 ? tight.max_sweeps : 50;
    const Solved own = solved(scene, FixedPoint{pass(spoil)}, settings);
    CHECK(own.result.converged() == (until == 10));
    if (until == 10) CHECK((own.velocities - plain.velocities).norm() < 1e-6);
  }
}
