#include <doctest/doctest.h>

#include <cstddef>
#include <vector>

#include "support/boxes.hpp"
#include "support/count_allocations.hpp"

namespace {

using World = example::BoxWorld<float>;

auto within(float reach) {
  return [reach](int /*body*/) { return reach; };
}

}  // namespace

TEST_CASE("a pyramid has four points on each face that touches, by ascending key") {
  World world;
  add_pyramid(world, 10);
  const auto& pairs = world.collide(within(0.01F));
  // On the floor, side by side, and on the row below.
  CHECK(pairs.size() == 10 + 45 + 90);
  for (std::size_t k = 0; k < pairs.size(); ++k) {
    CHECK(pairs[k].manifold.size() == 4);
    CHECK((k == 0 || pairs[k - 1].key < pairs[k].key));
  }
  const long before = test::allocations;
  world.collide(within(0.01F), [](int /*a*/, int b) { return b != stiction::world; });
  const long after = test::allocations;
  CHECK(after == before);
  CHECK(pairs.size() == 10);
}

TEST_CASE("a heap starts with nothing touching, and the grid finds every pair within reach") {
  World world;
  add_heap(world, 1, 4);
  CHECK(world.collide(within(0.01F)).empty());
  const auto box = [&](int i) {
    const auto& pose = world.bodies[i].pose;
    return stiction::geometry::Box<float>{pose.position, world.half_size(i), pose.rotation()};
  };
  std::vector<stiction::Key> expected, found;
  for (int b = 0; b < 100; ++b) {
    for (int a = 0; a < b; ++a) {
      if (!closest_points(box(a), box(b), 0.5F).empty()) {
        expected.push_back(stiction::contact_key(a, b));
      }
    }
  }
  for (const auto& pair : world.collide(within(0.25F))) {
    if (pair.b != stiction::world) found.push_back(pair.key);
  }
  CHECK(expected.size() > 20);
  CHECK(found == expected);
}

TEST_CASE("a normal points from a to b, whichever of them is the ball") {
  World world;
  world.add_ball(1, 0.5F, {0, 0, 0.5F});
  add_cube(world, 0, 0, 1.5);
  world.add_ball(1, 8, {0, 0, 10});
  const auto& pairs = world.collide(within(0.01F));
  REQUIRE(pairs.size() == 3);
  for (const auto& [key, a, b, manifold] : pairs) {
    CHECK(manifold[0].normal.z() == (b == stiction::world ? -1 : 1));
    CHECK(manifold[0].gap == 0);
  }
}
