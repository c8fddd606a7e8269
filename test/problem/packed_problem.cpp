// A packed problem outlives a solve.
#include <doctest/doctest.h>

#include <cmath>
#include <tuple>
#include <vector>

#include "stiction/solvers/solve.hpp"
#include "support/rigid_scene.hpp"

using namespace stiction;

namespace {

using Contacts = Problem<test::Rigid, test::Touch, Exact>;
constexpr FixedPoint scheme{momentum};
constexpr Settings<> settings{.step = test::RigidScene::step, .tolerance = 1e-7, .max_sweeps = 60};

void fill(Contacts& problem, const test::RigidScene& scene) {
  problem.clear();
  for (const auto& contact : scene.contacts) problem.add(contact);
}

/// Counts what a set-up would take.
struct Counting : Growing::Workspace {
  int allocations = 0;

  void* allocate(std::size_t bytes) {
    ++allocations;
    return Workspace::allocate(bytes);
  }
};

/// One set-up, for any number of solves.
struct Kept {
  using Backend = detail::CpuBackend<double, Serial>;

  Contacts problem;
  Counting memory;
  detail::Arena arena{memory};
  detail::PackedFor<Contacts, decltype(scheme.plan()), Wide<double>> packed;
  Growing::Workspace scratch;

  explicit Kept(test::RigidScene& scene) {
    fill(problem, scene);
    REQUIRE(packed.load(arena, Backend(arena, {}), problem, std::tie(scene.bodies), settings.step,
                        {.coloured = true, .in_islands = true}, scheme.plan().rule));
  }

  Status replace(test::RigidScene& scene, double step = settings.step) {
    fill(problem, scene);
    return packed.replace_free_motion(Backend(arena, {}), problem, std::tie(scene.bodies), step);
  }

  Result<> solve(test::RigidScene& scene) {
    detail::Arena renewed(scratch);
    return detail::solve_packed(packed, Backend(renewed, {}), problem, std::tie(scene.bodies),
                                detail::Monitor<double>(settings, {}), scheme);
  }
};

/// Other velocities, also of the kinematic body, and other gaps and surface speeds.
void stir(test::RigidScene& scene, test::Dice& dice) {
  for (auto& body : scene.bodies) body.velocity = {dice.vector(), dice.vector()};
  for (auto& contact : scene.contacts) {
    contact.gap = dice(0.001, 0.01);
    contact.bias = 0.1 * dice.vector();
  }
}

}  // namespace

TEST_CASE("with v* and b replaced, and no new set-up, it gives a fresh problem's answer") {
  // The larger one is in tiles, with its bodies in another order.
  for (const auto& [bodies, contacts] : {std::pair{12, 15}, {9000, 3000}}) {
    CAPTURE(contacts);
    test::Dice dice(7);
    test::RigidScene scene = test::random_scene(1, bodies, contacts);
    scene.bodies[scene.contacts[0].b].mass = {};
    Kept kept(scene);
    CHECK(kept.packed.bundles().empty() == (contacts < 1000));
    REQUIRE(!kept.solve(scene).status.refused());
    const int set_up = kept.memory.allocations;

    for (const bool warm : {true, false, true}) {
      stir(scene, dice);
      for (int i = 0; i < contacts; ++i) {
        scene.contacts[i].impulse = kept.problem.constraints()[i].impulse * (warm ? 1 : 0);
      }
      Contacts fresh;
      fill(fresh, scene);
      auto expected = scene.bodies;
      const Result<> reference = solve(fresh, expected, settings, scheme);

      REQUIRE(kept.replace(scene));
      if (!warm) kept.packed.replace_impulses(kept.problem);
      const Result<> result = kept.solve(scene);
      CHECK((result.status.code == reference.status.code && result.sweeps == reference.sweeps));
      CHECK(result.sweeps > 10);
      CHECK(std::abs(result.residual - reference.residual) < 1e-10);
      CHECK((test::velocities_of(scene.bodies) - test::velocities_of(expected)).norm() < 1e-9);
      double worst = 0;
      for (int i = 0; i < contacts; ++i) {
        const auto& impulse = kept.problem.constraints()[i].impulse;
        worst = maximum(worst, (impulse - fresh.constraints()[i].impulse).norm());
      }
      CHECK(worst < 1e-9);
    }
    CHECK(kept.memory.allocations == set_up);
  }
}

TEST_CASE("a replacement of another size, or that is not finite, is refused") {
  test::RigidScene scene = test::random_scene(1, 5, 6);
  Kept kept(scene);
  test::RigidScene other = scene;
  other.bodies[3].velocity[4] = NAN;
  const Status status = kept.replace(other);
  CHECK((status.code == Code::bad_velocity && status.index == 3));
  other.bodies.resize(3);
  CHECK(kept.replace(other).code == Code::bad_size);
  other = scene;
  other.contacts.pop_back();
  CHECK(kept.replace(other).code == Code::bad_size);
  CHECK(kept.replace(scene, 1e-320).code == Code::out_of_range);
  CHECK(kept.replace(scene));
}
