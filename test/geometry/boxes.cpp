#include "stiction/geometry/boxes.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "support/random.hpp"
#include "support/special_numbers.hpp"

namespace {

using namespace stiction::geometry;
using stiction::Mat;
using stiction::Vec;
using Point = Vec<double, 3>;
constexpr double pi = std::numbers::pi;
constexpr Point cube{0.5, 0.5, 0.5};

/// A box in double. In the plane its z is dropped, and it must be turned about z alone.
struct Solid {
  Point centre{}, half = cube;
  Mat<double, 3> axes = stiction::detail::identity<double, 3>();

  Solid turned(const Point& turn) const {
    Solid result = *this;
    const double angle = norm(turn);
    if (angle == 0) return result;
    const Point n = 1 / angle * turn;
    for (Point& v : result.axes.entries) {
      v = std::cos(angle) * v + std::sin(angle) * cross(n, v) +
          (1 - std::cos(angle)) * dot(n, v) * n;
    }
    return result;
  }

  template <class T, int D>
  Box<T, D> as() const {
    Box<T, D> box;
    for (int i = 0; i < D; ++i) {
      box.centre[i] = T(centre[i]);
      box.half_size[i] = T(half[i]);
      for (int j = 0; j < D; ++j) box.rotation(j, i) = T(axes[i][j]);
    }
    return box;
  }

  Point corner(int k) const {
    Point point = centre;
    for (int i = 0; i < 3; ++i) point = point + ((k >> i & 1) != 0 ? half[i] : -half[i]) * axes[i];
    return point;
  }

  /// Negative inside.
  double distance(const Point& point, int dimensions = 3) const {
    double squared = 0, face = -1e30;
    for (int i = 0; i < dimensions; ++i) {
      const double beyond = std::abs(dot(point - centre, axes[i])) - half[i];
      squared += beyond > 0 ? beyond * beyond : 0;
      face = std::max(face, beyond);
    }
    return face > 0 ? std::sqrt(squared) : face;
  }
};

template <class T, int D>
Point in_space(const stiction::Vector<T, D>& v) {
  Point point{};
  for (int i = 0; i < D; ++i) point[i] = double(v[i]);
  return point;
}

template <class T, int D = 3>
Manifold<T, D> collide(const Solid& a, const Solid& b, double margin) {
  return closest_points(a.as<T, D>(), b.as<T, D>(), T(margin));
}

template <class T, int D>
std::vector<int> features(const Manifold<T, D>& manifold) {
  std::vector<int> all;
  for (const auto& point : manifold) all.push_back(point.feature);
  return all;
}

template <class T, int D>
double least_gap(const Manifold<T, D>& manifold) {
  double least = 1e30;
  for (const auto& point : manifold) least = std::min(least, double(point.gap));
  return least;
}

template <class T, int D>
void check_points(const Manifold<T, D>& manifold, const Point& normal, double gap,
                  const std::vector<Point>& on_a, double within = 1e-5) {
  REQUIRE(manifold.size() == on_a.size());
  for (const Point& expected : on_a) {
    CHECK(std::any_of(manifold.begin(), manifold.end(), [&](const auto& point) {
      return norm(in_space(point.point_a) - expected) < within;
    }));
  }
  for (const auto& point : manifold) {
    CHECK(norm(in_space(point.normal) - normal) < 1e-5);
    CHECK(std::abs(double(point.gap) - gap) < 1e-5);
  }
}

/// How far b lies beyond a along n, from their corners.
double separation(const Solid& a, const Solid& b, const Point& n) {
  double top = -1e30, bottom = 1e30;
  for (int k = 0; k < 8; ++k) {
    top = std::max(top, dot(a.corner(k), n));
    bottom = std::min(bottom, dot(b.corner(k), n));
  }
  return bottom - top;
}

/// The least distance from an edge of a to b, by ternary search, as it is convex along the edge.
double edge_distance(const Solid& a, const Solid& b) {
  double least = 1e30;
  for (int k = 0; k < 24; ++k) {
    const int corner = k / 3, bit = 1 << k % 3;
    if ((corner & bit) != 0) continue;
    Point low = a.corner(corner), high = a.corner(corner | bit);
    for (int round = 0; round < 45; ++round) {
      const Point third = 1.0 / 3 * (high - low);
      if (b.distance(low + third) < b.distance(high - third)) {
        high = high - third;
      } else {
        low = low + third;
      }
    }
    least = std::min(least, b.distance(low));
  }
  return least;
}

/// The distance, or minus the depth: that of the nearest facet of the Minkowski difference.
double signed_distance(const Solid& a, const Solid& b) {
  const auto edges = stiction::detail::join(a.axes, b.axes);
  double most = -1e30;
  for (const Point& u : edges.entries) {
    for (const Point& v : edges.entries) {
      const Point n = cross(u, v);
      if (norm(n) > 1e-9) most = std::max(most, separation(a, b, 1 / norm(n) * n));
    }
  }
  return most <= 0 ? most : std::min(edge_distance(a, b), edge_distance(b, a));
}

template <int D>
Point random_shift(test::Dice& dice, double size) {
  return {size * dice(), size * dice(), D == 3 ? size * dice() : 0};
}

template <int D>
Point random_turn(test::Dice& dice, double size) {
  return {D == 3 ? size * dice() : 0, D == 3 ? size * dice() : 0, size * dice()};
}

/// Cubes, plates and rods of unequal size: aligned, almost aligned, or turned anyhow.
template <int D>
Solid random_solid(test::Dice& dice, double turn) {
  Solid solid;
  if (dice.below(3) > 0) {
    for (double& half : solid.half.entries) half = std::pow(10, dice(-2, 0.7));
  }
  if (D == 2) solid.half[2] = 100;
  return solid.turned(random_turn<D>(dice, turn));
}

template <class T, int D>
void check_against_brute_force(int trials) {
  test::Dice dice(1);
  const double rounding = sizeof(T) == 4 ? 1e-4 : 1e-6;
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    const double turn = Vec{0.0, 1e-6, 1e-3, 0.05, 3.0, 3.0}[trial % 6];
    const Solid a = random_solid<D>(dice, turn);
    Solid b = random_solid<D>(dice, turn);
    const double size = std::min(*std::min_element(a.half.entries, a.half.entries + D),
                                 *std::min_element(b.half.entries, b.half.entries + D));
    const double tolerance = 0.01 * size + rounding;
    // Brings b up to a, and then a little nearer or farther, or deep inside.
    const Point direction = random_shift<D>(dice, 1);
    b.centre = 40 / norm(direction) * direction;
    for (int k = 0; k < 8; ++k) {
      const auto nearest = closest_points(a.as<double, D>(), b.as<double, D>());
      REQUIRE(!nearest.empty());
      b.centre = (1 - least_gap(nearest) / norm(b.centre)) * b.centre;
    }
    b.centre = b.centre + random_shift<D>(dice, size * Vec{0.0, 0.02, 0.3, 3.0}[dice.below(4)]);
    if (dice.below(8) == 0) b.centre = dice(0, 1) * b.centre;

    const double margin = size * Vec{0.0, 0.02, 1.0}[dice.below(3)];
    const double distance = signed_distance(a, b);
    const auto manifold = collide<T, D>(a, b, margin);
    if (distance < margin - rounding) REQUIRE(!manifold.empty());
    if (distance > margin + 3 * tolerance) REQUIRE(manifold.empty());
    if (manifold.empty()) continue;

    const double gap = least_gap(manifold), slack = tolerance + 0.01 * std::abs(distance);
    CHECK(gap <= distance + slack / 2 + rounding);
    CHECK(gap >= distance - 3 * slack);
    const auto swapped = collide<T, D>(b, a, margin + 4 * slack);
    CHECK(std::abs(least_gap(swapped) - gap) <= 3 * slack);
    // Moving b along the normal parts the boxes.
    const Point normal = in_space(manifold[0].normal);
    Solid moved = b;
    moved.centre = b.centre + (2 * slack - gap) * normal;
    if (gap < 0) CHECK(signed_distance(a, moved) > -slack);
    CHECK(std::abs(norm(normal) - 1) < 1e-5);
    int feature = -1;
    for (const auto& point : manifold) {
      const Point on_a = in_space(point.point_a), on_b = in_space(point.point_b);
      CHECK(norm(in_space(point.normal) - normal) == 0);
      CHECK(point.gap <= T(margin));
      CHECK(norm(on_a + double(point.gap) * normal - on_b) < rounding);
      CHECK(std::abs(a.distance(on_a, D)) < 3 * tolerance);
      CHECK(std::abs(b.distance(on_b, D)) < 3 * tolerance);
      CHECK((point.feature > feature && point.feature < 4096));
      feature = point.feature;
    }
  }
}

/// Under noise of up to `most`, in metres and radians, each point keeps its feature and place.
template <class T, int D>
void check_steady(const Solid& b, std::size_t count, double most = 1e-3) {
  CAPTURE(b.centre[0]);
  CAPTURE(b.centre[1]);
  CAPTURE(b.axes[0][1]);
  test::Dice dice(2);
  const auto shaken = [&](Solid solid, double noise) {
    solid.centre = solid.centre + Point{30, 20, 0} + random_shift<D>(dice, noise);
    return solid.turned(random_turn<D>(dice, noise));
  };
  const auto rest = collide<T, D>(shaken({}, 0), shaken(b, 0), 0.01);
  REQUIRE(rest.size() == count);
  for (int trial = 0; trial < 400; ++trial) {
    const double noise = most * Vec{1e-4, 0.01, 0.1, 1.0}[trial % 4];
    const Solid first = shaken({}, noise);
    const auto manifold = collide<T, D>(first, shaken(b, noise), 0.01);
    REQUIRE(features(manifold) == features(rest));
    for (std::size_t k = 0; k < count; ++k) {
      CHECK(norm(in_space(manifold[k].point_a) - in_space(rest[k].point_a)) < 0.03);
      CHECK(norm(in_space(manifold[k].normal) - in_space(rest[k].normal)) < 0.01);
    }
  }
}

}  // namespace

TEST_CASE("a manifold takes points until it is full") {
  Manifold<double, 2> manifold;
  CHECK(manifold.empty());
  CHECK(manifold.push_back({.feature = 5}));
  CHECK(manifold.push_back({.feature = 7}));
  CHECK(!manifold.push_back({.feature = 9}));
  CHECK(features(manifold) == std::vector{5, 7});
  manifold.clear();
  CHECK(manifold.begin() == manifold.end());
}

TEST_CASE_TEMPLATE("faces touch at the corners of their overlap", T, float, double) {
  const Solid upper{{0.5, 0.25, 1.1}};
  check_points(collide<T>({}, upper, 0.2), {0, 0, 1}, 0.1,
               {{0, -0.25, 0.5}, {0.5, -0.25, 0.5}, {0.5, 0.5, 0.5}, {0, 0.5, 0.5}});
  check_points(collide<T>(upper, {}, 0.2), {0, 0, -1}, 0.1,
               {{0, -0.25, 0.6}, {0.5, -0.25, 0.6}, {0.5, 0.5, 0.6}, {0, 0.5, 0.6}});
  CHECK(collide<T>({}, upper, 0.09).empty());
  check_points(collide<T, 2>({}, {{0.25, -0.9, 0}}, 0), {0, -1, 0}, -0.1,
               {{-0.25, -0.5, 0}, {0.5, -0.5, 0}});
}

TEST_CASE_TEMPLATE("a cube on its edge has two points, and crossed edges have one", T, float,
                   double) {
  const double r = std::sqrt(0.5);
  const Solid wedge = Solid{{0, 0, 0}}.turned({pi / 4, 0, 0});
  check_points(collide<T>(wedge, {{0, 0, -1.2}, {5, 5, 0.5}}, 0.01), {0, 0, -1}, 0.7 - r,
               {{-0.5, 0, -r}, {0.5, 0, -r}});
  check_points(collide<T>(wedge, Solid{{0.2, 0.1, 1.4}}.turned({0, pi / 4, 0}), 0.01), {0, 0, 1},
               1.4 - 2 * r, {{0.2, 0, r}});
}

TEST_CASE_TEMPLATE("boxes that are apart diagonally have their true distance", T, float, double) {
  check_points(collide<T>({}, {{1.3, 0, 1.4}}, 1), {0.6, 0, 0.8}, 0.5,
               {{0.5, -0.5, 0.5}, {0.5, 0.5, 0.5}});
  CHECK(collide<T>({}, {{1.3, 0, 1.4}}, 0.45).empty());
  check_points(closest_points(Solid{}.as<T, 2>(), Solid{{4, 5, 0}}.as<T, 2>()), {0.6, 0.8, 0}, 5,
               {{0.5, 0.5, 0}});
}

TEST_CASE_TEMPLATE("an octagon gives four points, a quarter turn apart", T, float, double) {
  for (const double yaw : {1e-4, -0.003, 0.05, -0.05, 0.3, pi / 4}) {
    const auto manifold = collide<T>({}, Solid{{0, 0, 1}}.turned({0, 0, yaw}), 0.01);
    REQUIRE(manifold.size() == 4);
    for (std::size_t k = 0; k < 4; ++k) {
      const Point p = in_space(manifold[k].point_a);
      CHECK(norm(in_space(manifold[(k + 1) % 4].point_a) - Point{-p[1], p[0], p[2]}) < 1e-3);
      CHECK(std::abs(p[0]) + std::abs(p[1]) > 1 - std::abs(yaw) - 1e-3);
    }
  }
}

TEST_CASE_TEMPLATE("boxes without thickness, and boxes in one place, have a manifold", T, float,
                   double) {
  const Point sheet{1, 1, 0};
  CHECK(collide<T>({{}, sheet}, {{0.5, 0.5, 0}, sheet}, 0).size() == 4);
  check_points(collide<T>({{}, {}}, {{0, 0, 2}, {}}, 3), {0, 0, 1}, 2, {{0, 0, 0}});
  CHECK(least_gap(collide<T>({}, {}, 0)) == -1);
}

TEST_CASE_TEMPLATE("the manifold of two boxes agrees with brute force", T, float, double) {
  check_against_brute_force<T, 3>(600);
  check_against_brute_force<T, 2>(600);
}

TEST_CASE_TEMPLATE("swapping two boxes swaps their points", T, float, double) {
  test::Dice dice(3);
  int same = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const Solid a = Solid{}.turned(random_turn<3>(dice, 3));
    const Solid b = Solid{random_shift<3>(dice, 1.2)}.turned(random_turn<3>(dice, 3));
    const auto forth = collide<T>(a, b, 0.05), back = collide<T>(b, a, 0.05);
    same += std::all_of(forth.begin(), forth.end(), [&](const auto& p) {
      return std::any_of(back.begin(), back.end(), [&](const auto& q) {
        return norm(in_space(p.point_a) - in_space(q.point_b)) < 1e-4 &&
               norm(in_space(p.normal) + in_space(q.normal)) < 1e-4;
      });
    });
  }
  // The rest are ties, which go to the first box.
  CHECK(same > 460);
}

TEST_CASE_TEMPLATE("the features of stacked cubes hold under noise", T, float, double) {
  for (const Point& centre : {Point{0, 0, 1}, {-1, 0, 0}, {0, 1, 0}, {0.5, 0, 1}, {0.5, 0.5, -1}}) {
    check_steady<T, 3>({centre}, 4);
  }
  for (const double yaw : {0.003, 0.02, -0.02, 0.1, pi / 6, pi / 4, pi / 2}) {
    check_steady<T, 3>(Solid{{0, 0, 1}}.turned({0, 0, yaw}), 4);
  }
  check_steady<T, 3>({{0, 0, -1}, {20, 20, 0.5}}, 4);
  check_steady<T, 3>({{0, 0, 0.505}, {0.5, 0.5, 0.005}}, 4);
  check_steady<T, 3>({{0, 0, 0.55}, {5, 0.05, 0.05}}, 4);
  check_steady<T, 3>({{1, 0, 1}}, 2);
  check_steady<T, 3>({{0.5, -1, 1}}, 2);
  check_steady<T, 3>({{1, 1, 1}}, 1, 1e-4);
  check_steady<T, 2>({{0, 1, 0}}, 2);
  check_steady<T, 2>({{-1, 0.5, 0}}, 2);
  check_steady<T, 2>({{1, 1, 0}}, 1);
}

TEST_CASE_TEMPLATE("a NaN in either box, or in the margin, reaches the gap", T, float, double) {
  for (int k = 0; k < 7; ++k) {
    Vec boxes{Solid{}.as<T, 3>(), Solid{{9, 0, 0}}.as<T, 3>()};
    auto& box = boxes[k % 2];
    T margin = 0;
    *Vec{&box.centre[1], &box.half_size[2], &box.rotation(1, 2), &margin}[k / 2] = test::nan<T>;
    const auto manifold = closest_points(boxes[0], boxes[1], margin);
    REQUIRE(manifold.size() == 1);
    CHECK(stiction::detail::is_nan(manifold[0].gap));
  }
}
