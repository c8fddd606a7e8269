// An operator outlives a solve.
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

using Operator = detail::OperatorFor<Contacts, decltype(scheme.plan()), detail::Form::lanes,
                                     detail::Large::tiles_and_splitter>;

}  // namespace

TEST_CASE("with the constraints read again, and no new set-up, it gives a fresh problem's answer") {
  // The larger one is in tiles, with its bodies in another order.
  for (const auto& [bodies, contacts] : {std::pair{20, 25}, {9000, 3000}}) {
    CAPTURE(contacts);
    test::Dice dice(7);
    test::RigidScene scene = test::random_scene(1, bodies, contacts);
    scene.bodies[scene.contacts[0].b].mass = {};
    Contacts problem;
    fill(problem, scene);
    Counting memory;
    detail::Arena arena(memory);
    auto delassus = detail::make_operator<Operator>(arena, scheme.plan());
    REQUIRE(delassus.load(problem, std::tie(scene.bodies), settings.step, {.in_islands = true}));
    bool reordered = false;
    for (int i = 0; i < bodies; ++i) reordered |= delassus.bodies<0>().slot_of(i) != i + 1;
    CHECK(reordered == (contacts >= 1000));

    for (const bool warm : {false, true, false}) {
      for (int i = 0; i < contacts; ++i) {
        auto& contact = detail::Inside::constraints<0>(problem)[i];
        contact.gap = dice(0.001, 0.01);
        contact.bias = 0.1 * dice.vector();
        contact.impulse *= warm ? 1 : 0;
        scene.contacts[i] = contact;
      }
      Contacts fresh;
      fill(fresh, scene);
      auto expected = scene.bodies;
      const Result<> reference = solve(fresh, expected, settings, scheme);

      const int taken = memory.allocations;
      REQUIRE(delassus.reload(settings.step));
      CHECK((taken > 0 && memory.allocations == taken));
      auto solved = scene.bodies;
      const auto arrays = detail::arrays_of<Contacts::BodyTypes>(solved);
      const Result<> result = detail::stored(
          detail::solve_on(delassus, problem, arrays, detail::Monitor<double>(settings, {}),
                           detail::Inside::rest(problem), scheme),
          delassus, problem, arrays);
      CHECK((result.status.code == reference.status.code && result.sweeps == reference.sweeps));
      CHECK((!result.status.refused() && result.sweeps > 10));
      CHECK(std::abs(result.residual - reference.residual) < 1e-10);
      CHECK((test::velocities_of(solved) - test::velocities_of(expected)).norm() < 1e-9);
      double worst = 0;
      for (int i = 0; i < contacts; ++i) {
        worst = maximum(worst,
                        (problem.constraints()[i].impulse - fresh.constraints()[i].impulse).norm());
      }
      CHECK(worst < 1e-9);
    }
    CHECK(delassus.reload(1e-320).code == Code::out_of_range);
    CHECK(delassus.reload(settings.step));
  }
}
