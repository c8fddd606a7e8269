#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "stiction/geometry/closest_points.hpp"
#include "stiction/geometry/neighbour_grid.hpp"
#include "support/backwards.hpp"

namespace {

using namespace stiction::geometry;
using stiction::Code;
using stiction::Vec;
using stiction::detail::to_eigen;
using stiction::detail::to_vec;
using Point = Vec<double, 3>;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Random {
  std::mt19937 engine{7};
  double operator()(double least, double most) {
    return std::uniform_real_distribution(least, most)(engine);
  }
  Point point(double size) {
    return {(*this)(-size, size), (*this)(-size, size), (*this)(-size, size)};
  }
};

// A tilted and shifted frame, in which the shapes are upright.
constexpr stiction::Mat<double, 3> axes{
    Point{2. / 7, 3. / 7, 6. / 7}, Point{3. / 7, -6. / 7, 2. / 7}, Point{6. / 7, 2. / 7, -3. / 7}};
constexpr Point origin{0.3, -0.2, 0.5};
Point to_world(const Point& p) { return origin + stiction::detail::transposed_times(axes, p); }
Point to_local(const Point& p) { return stiction::detail::times(axes, p - origin); }

template <class T, int D = 3>
stiction::Vector<T, D> as(const Point& p) {
  stiction::Vector<T, D> result;
  for (int i = 0; i < D; ++i) result[i] = static_cast<T>(p[i]);
  return result;
}
template <class T>
Point point_of(const stiction::Vector<T, 3>& v) {
  return {v[0], v[1], v[2]};
}

// A piece of surface over the unit square. Its distance is found by a search that narrows.
using Patch = std::function<Point(double, double)>;
double distance_to(const std::vector<Patch>& surface, const Point& target) {
  double best = 1e9;
  for (const Patch& patch : surface) {
    Point found{0.5, 0.5, 1e9};
    for (int round = 0; round < 16; ++round) {
      const Point around = found;
      const double step = std::pow(0.3, round) / 10;
      for (int i = 0; i < 121; ++i) {
        const int row = i / 11;
        const double u = std::clamp(around[0] + (step * (row - 5)), 0.0, 1.0);
        const double v = around[1] + (step * ((i % 11) - 5));
        const double distance = norm(patch(u, v) - target);
        if (distance < found[2]) found = {u, v, distance};
      }
    }
    best = std::min(best, found[2]);
  }
  return best;
}

Patch revolved(double r0, double z0, double r1, double z1) {
  return [=](double u, double v) {
    const double r = std::lerp(r0, r1, u);
    const double angle = 2 * std::numbers::pi * v;
    return Point{r * std::cos(angle), r * std::sin(angle), std::lerp(z0, z1, u)};
  };
}

template <class T, class Shape>
void check_against_surface(const Shape& shape, const std::vector<Patch>& surface,
                           const std::function<bool(const Point&)>& inside) {
  REQUIRE(check(shape));
  const double tolerance = sizeof(T) == 4 ? 1e-5 : 1e-6;
  Random random;
  std::vector<Point> centres{{0, 0, 0}, {0, 0, 0.3}, {0, 0, -2}, {0.4, 0, 0}, {0.8, 0, 0.5}};
  for (int i = 0; i < 25; ++i) centres.push_back(random.point(i % 2 == 0 ? 1.5 : 0.6));
  for (const Point& centre : centres) {
    const auto found = closest_points(Sphere<T>{as<T>(to_world(centre)), T(0.25)}, shape);
    const Point normal = point_of(found.normal);
    const double distance = distance_to(surface, centre) * (inside(centre) ? -1 : 1);
    CHECK(std::abs(found.gap - (distance - 0.25)) < tolerance);
    CHECK(std::abs(norm(normal) - 1) < tolerance);
    CHECK(norm(to_world(centre) + 0.25 * normal - point_of(found.point_a)) < tolerance);
    CHECK(norm(to_world(centre) + distance * normal - point_of(found.point_b)) < tolerance);
    CHECK(distance_to(surface, to_local(point_of(found.point_b))) < tolerance);
    CHECK(found.feature == 0);
  }
  CHECK(std::isnan(closest_points(Sphere<T>{as<T>({0, not_a_number, 0}), 1}, shape).gap));
}

template <class T>
Box<T> tilted_box() {
  Box<T> box{as<T>(origin), as<T>({0.4, 0.7, 0.5})};
  for (int i = 0; i < 9; ++i) box.rotation(i % 3, i / 3) = static_cast<T>(axes[i / 3][i % 3]);
  return box;
}

template <class T, int D>
void check_against_all_pairs(NeighbourGrid<T, D>& grid, const std::vector<Sphere<T, D>>& spheres,
                             const std::vector<T>& margins) {
  std::vector<Pair> expected;
  const int count = static_cast<int>(spheres.size());
  for (int a = 0; a < count; ++a) {
    for (int b = a + 1; b < count; ++b) {
      const auto offset = to_vec(spheres[a].centre) - to_vec(spheres[b].centre);
      const T reach = (spheres[a].radius + margins[a]) + (spheres[b].radius + margins[b]);
      if (dot(offset, offset) <= reach * reach) expected.push_back({a, b});
    }
  }
  REQUIRE(grid.update(spheres, margins));
  CHECK(grid.pairs().size() == expected.size());
  CHECK(std::equal(expected.begin(), expected.end(), grid.pairs().begin(), grid.pairs().end()));
  REQUIRE(grid.update(spheres, margins, test::Backwards{}));
  CHECK(std::equal(expected.begin(), expected.end(), grid.pairs().begin(), grid.pairs().end()));
}

template <class T, int D>
void check_random_scenes() {
  Random random;
  NeighbourGrid<T, D> grid;
  for (const int count : {0, 1, 2, 17, 60, 700, 200}) {
    for (const double ratio : {1.0, 3.0, 100.0}) {
      for (const double shift : {0.0, -3e3, 2e8, 1e13}) {
        std::vector<Sphere<T, D>> spheres;
        std::vector<T> margins;
        const double size = 0.03 * std::sqrt(ratio) * std::pow(count, 1.0 / D);
        for (int i = 0; i < count; ++i) {
          const Point centre = Point::filled(shift) + random.point(i % 50 == 49 ? 1e30 : size);
          spheres.push_back({as<T, D>(centre), static_cast<T>(std::pow(ratio, random(0, 1)) / 40)});
          margins.push_back(static_cast<T>(random(0, 0.01)));
        }
        check_against_all_pairs(grid, spheres, margins);
      }
    }
  }
}

}  // namespace

TEST_CASE_TEMPLATE("closest points agree with a search over the surface", T, float, double) {
  const auto centre = as<T>(origin);
  const auto axis = as<T>(axes[2]);
  const auto never = [](const Point&) { return false; };
  SUBCASE("box") {
    const Point half{0.4, 0.7, 0.5};
    std::vector<Patch> faces(6);
    for (int face = 0; face < 6; ++face) {
      faces[face] = [=](double u, double v) {
        Point p{};
        p[face % 3] = face < 3 ? -1 : 1;
        p[(face + 1) % 3] = (2 * u) - 1;
        p[(face + 2) % 3] = std::clamp((2 * v) - 1, -1.0, 1.0);
        return stiction::detail::each_times(half, p);
      };
    }
    check_against_surface<T>(tilted_box<T>(), faces, [](const Point& p) {
      return std::abs(p[0]) < 0.4 && std::abs(p[1]) < 0.7 && std::abs(p[2]) < 0.5;
    });
  }
  SUBCASE("cylinder") {
    // The ends stop just short of the axis, where the search would lose its angle.
    check_against_surface<T>(
        Cylinder<T>{centre, axis, T(0.8), T(0.5)},
        {revolved(0.8, -0.5, 0.8, 0.5), revolved(1e-7, 0.5, 0.8, 0.5),
         revolved(1e-7, -0.5, 0.8, -0.5)},
        [](const Point& p) { return std::hypot(p[0], p[1]) < 0.8 && std::abs(p[2]) < 0.5; });
  }
  SUBCASE("tube") {
    check_against_surface<T>(Tube<T>{centre, axis, T(0.8)}, {revolved(0.8, -3, 0.8, 3)},
                             [](const Point& p) { return std::hypot(p[0], p[1]) > 0.8; });
  }
  SUBCASE("funnel, floor with a hole, pipe and ring") {
    for (const Point& size : {Point{0.4, 1.2, 1}, {0.4, 1.2, 0}, {0.4, 0.4, 1}, {0.4, 0.4, 0}}) {
      check_against_surface<T>(Funnel<T>{centre, axis, T(size[0]), T(size[1]), T(size[2])},
                               {revolved(size[0], 0, size[1], size[2])}, never);
    }
  }
}

TEST_CASE("a centre on a funnel's sheet gets the sheet's normal") {
  const auto found = closest_points(Sphere<double>{{2, 0, 0}, 0.5},
                                    Funnel<double>{.opening_radius = 1, .top_radius = 3});
  CHECK(found.gap == -0.5);
  CHECK(found.normal[2] == -1);
}

TEST_CASE("spheres, discs, planes and lines give the closed forms") {
  const auto spheres = closest_points(Sphere<double>{{1, 1, 1}, 2}, Sphere<double>{{3, 4, 7}, 1.5});
  CHECK(spheres.gap == doctest::Approx(3.5));
  CHECK(norm(point_of(spheres.normal) - axes[0]) < 1e-15);
  CHECK(norm(point_of(spheres.point_b) + 1.5 * axes[0] - Point{3, 4, 7}) < 1e-14);

  const auto sunk =
      closest_points(Sphere<double>{{5, 6, 0.5}, 1}, Plane<double>{.point = {0, 0, 1}});
  CHECK(sunk.gap == -1.5);
  CHECK(norm(point_of(sunk.point_a) - Point{5, 6, -0.5}) == 0);
  CHECK(norm(point_of(sunk.point_b) - Point{5, 6, 1}) == 0);

  const Sphere<float, 2> disc{{4, 5}, 1};
  CHECK(closest_points(disc, Sphere<float, 2>{{1, 1}, 2}).gap == doctest::Approx(2));
  CHECK(closest_points(disc, Plane<float, 2>{}).gap == 4);
  CHECK(closest_points(disc, Box<float, 2>{.half_size = {1, 1}}).gap == doctest::Approx(4));
}

TEST_CASE("the normal is a unit vector however near or far the centres are") {
  for (const float apart : {0.0F, 1e-44F, 1e-30F, 1e-21F, 1e-10F, 1e25F}) {
    const auto found =
        closest_points(Sphere<float>{{0, 0, 0}, 1}, Sphere<float>{{apart, apart, 0}, 1});
    CHECK(norm(point_of(found.normal)) == doctest::Approx(1));
    CHECK(found.gap == doctest::Approx((std::numbers::sqrt2 * apart) - 2));
  }
}

TEST_CASE("a box meets a plane at its numbered corners") {
  const auto corners = closest_points(tilted_box<double>(), Plane<double>{});
  for (int i = 0; i < 8; ++i) {
    const Point corner =
        to_world({i % 2 == 0 ? -0.4 : 0.4, i % 4 < 2 ? -0.7 : 0.7, i < 4 ? -0.5 : 0.5});
    CHECK(corners[i].feature == i);
    CHECK(corners[i].gap == doctest::Approx(corner[2]));
    CHECK(corners[i].normal[2] == -1);
    CHECK(norm(point_of(corners[i].point_a) - corner) < 1e-14);
    CHECK(norm(point_of(corners[i].point_b) - Point{corner[0], corner[1], 0}) < 1e-14);
  }
}

TEST_CASE("check names what is wrong with a shape") {
  CHECK(check(Sphere<double>{{0, not_a_number, 0}, 1}).code == Code::bad_value);
  CHECK(check(Plane<double>{.normal = {0, 0, 2}}).code == Code::bad_normal);
  CHECK(check(Funnel<double>{.height = -1}).code == Code::bad_setting);
  Box<double> sheared = tilted_box<double>();
  sheared.rotation(2, 1) += 0.01;
  CHECK(check(sheared).code == Code::bad_normal);
}

TEST_CASE("the grid finds the pairs of brute force, in order, with mixed sizes and outliers") {
  check_random_scenes<double, 3>();
  check_random_scenes<float, 2>();
}

TEST_CASE("the grid finds spheres that just touch, on both sides of the origin") {
  std::vector<Sphere<double>> lattice;
  for (int x = -4; x < 4; ++x) {
    for (int y = -4; y < 4; ++y) {
      for (int z = -4; z < 4; ++z)
        lattice.push_back({to_eigen(Point{1. * x, 1. * y, 1. * z}), 0.5});
    }
  }
  NeighbourGrid<double> grid;
  REQUIRE(grid.update(lattice));
  CHECK(grid.pairs().size() == 3 * 8 * 8 * 7);
  const Pair* memory = grid.pairs().data();
  REQUIRE(grid.update(lattice));
  CHECK(grid.pairs().data() == memory);
  REQUIRE(grid.update(lattice, 0.21));
  CHECK(grid.pairs().size() == (3 * 8 * 8 * 7) + (6 * 8 * 7 * 7));
}

TEST_CASE("the grid's tasks find every pair of a long chain, and of a crowd at the pair limit") {
  std::vector<Sphere<double>> chain;
  std::vector<Pair> links;
  for (int i = 0; i < 17'000; ++i) {
    chain.push_back({{1. * i, 0, 0}, 0.5});
    if (i > 0) links.push_back({i - 1, i});
  }
  NeighbourGrid<double> grid;
  REQUIRE(grid.update(chain, 0, test::Backwards{}));
  CHECK(std::equal(links.begin(), links.end(), grid.pairs().begin(), grid.pairs().end()));

  // The first task alone meets more pairs than its part of the limit.
  const std::vector<Sphere<double>> crowd(500, {.radius = 1});
  constexpr int pairs = 500 * 499 / 2;
  NeighbourGrid<double> enough(pairs);
  check_against_all_pairs(enough, crowd, std::vector<double>(500));
  NeighbourGrid<double> tight(pairs - 1);
  CHECK(tight.update(crowd, 0, test::Backwards{}).code == Code::out_of_storage);
  CHECK(tight.pairs().empty());
}

TEST_CASE("the rows around a cell never share a bucket") {
  for (int count = 1; count < 2000; ++count) {
    stiction::detail::GridLevel<double, 3> level{.count = count, .reach = 1};
    level.lay_out(0);
    std::vector<int> rows{0, level.buckets};
    for (const int row : level.rows) rows.insert(rows.end(), {row, level.buckets - row});
    std::sort(rows.begin(), rows.end());
    const auto overlap = [](int a, int b) { return b - a < 3; };
    REQUIRE(std::adjacent_find(rows.begin(), rows.end(), overlap) == rows.end());
  }
}

TEST_CASE("the grid refuses bad input, names the sphere and keeps no stale pairs") {
  NeighbourGrid<double> grid(3);
  std::vector<Sphere<double>> spheres(3, {.radius = 1});
  std::vector<double> margins(3);
  REQUIRE(grid.update(spheres, margins));
  REQUIRE(grid.pairs().size() == 3);
  const auto refuses = [&](Code code, int index) {
    const stiction::Status status = grid.update(spheres, margins);
    return status.code == code && status.index == index && grid.pairs().empty();
  };
  SUBCASE("centre") {
    spheres[1].centre[2] = not_a_number;
    CHECK(refuses(Code::bad_value, 1));
  }
  SUBCASE("radius") {
    for (const double radius : {not_a_number, -1.0, 0.0, 1e200}) {
      spheres[2].radius = radius;
      CHECK(refuses(radius > 1 ? Code::out_of_range : Code::bad_setting, 2));
    }
  }
  SUBCASE("margin") {
    margins[0] = not_a_number;
    CHECK(refuses(Code::bad_setting, 0));
  }
  SUBCASE("sizes, and too many pairs") {
    spheres.push_back({.radius = 1});
    CHECK(refuses(Code::bad_size, -1));
    margins.push_back(0);
    CHECK(refuses(Code::out_of_storage, -1));
  }
}
