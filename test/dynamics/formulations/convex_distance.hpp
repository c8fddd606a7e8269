// The distance between convex shapes.
#pragma once

#include "dynamics/formulations/scenes.hpp"

TEST_CASE("The distance between faces is right at every slight tilt, apart or in overlap") {
  test::Dice dice(3);
  const V3 half(0.1, 0.08, 0.05);
  const Shape slab = convex::box(V3(1, 1, 0.1)).placed({0, 0, -0.1});
  for (int trial = 0; trial < 72; ++trial) {
    INFO(trial);
    const V3 tilt = std::pow(10, -13 + trial / 6.0) * dice.direction();
    const Eigen::Matrix3d rotation = turned({0, 0, 0}, tilt).rotation();
    const V3 up = rotation.row(2);
    const bool round = trial % 2 == 1;
    const double reach =
        round ? 0.1 * std::hypot(up[0], up[1]) + 0.05 * up[2] : up.cwiseAbs().dot(half);
    const double gap = std::array{0.0, 0.02, -1e-3}[trial % 3];
    const Shape shape = round ? convex::cylinder(0.1, 0.05) : convex::box(half);
    const V3 position{dice(-0.5, 0.5), dice(-0.5, 0.5), reach + gap};
    const auto closest = convex::closest_points(slab, shape.placed(position, rotation));
    REQUIRE(closest.status.code == Code::ok);
    CHECK(std::abs(closest.gap - gap) < 1e-11);
  }
}

TEST_CASE("Closest points of faces, edges, corners and curves match their closed forms") {
  const Shape cube = convex::box(V3(1, 1, 1));
  const auto gap = [&](const Shape& other, const V3& position, const V3& angle = V3::Zero()) {
    const auto closest =
        convex::closest_points(cube, other.placed(position, turned(position, angle).rotation()));
    REQUIRE(closest.status.code == Code::ok);
    CHECK((closest.point_b - closest.point_a - closest.gap * closest.normal).norm() < 1e-9);
    return closest.gap;
  };
  CHECK(gap(cube, {0.5, 0.3, 3}) == near(1));
  CHECK(gap(cube, {0.5, 0.3, 2}) == near(0));
  CHECK(gap(cube, {0.5, 0.3, 1.9}) == near(-0.1));
  CHECK(gap(cube, {3, 3, 0.5}) == near(std::sqrt(2)));
  CHECK(gap(cube, {3, 3, 3}) == near(std::sqrt(3)));
  CHECK(gap(cube, {3, 0, 0}, {0, 0, std::numbers::pi / 4}) == near(2 - std::sqrt(2)));
  CHECK(gap(convex::cylinder(1.0, 2.0), {4, 5, 0}) == near(4));
  CHECK(gap(UserBall{}, {4, 5, 0}) == near(4));
  CHECK(gap(convex::Ellipsoid<>{{3, 2, 0.01}}, {0, 0, 1e4}) == near(9998.99));
  CHECK(gap(convex::Superquadric<>{{1, 1, 1}, 4}, {3, 3, 3}) ==
        near(std::sqrt(3) * (2 - std::pow(3, -0.25))));
}
