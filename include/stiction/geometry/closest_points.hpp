// The closest points of two shapes a and b:   point_b = point_a + gap * normal.
//
// A sphere with centre c and radius r against a solid with signed distance d has gap = d(c) - r
// and normal = -grad d(c). A shape of revolution is reduced to its outline in the half-plane
// through its axis and c.
#pragma once

#include <array>
#include <cstddef>

#include "stiction/core/eigen.hpp"
#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"
#include "stiction/geometry/shapes.hpp"

namespace stiction::geometry {

template <std::floating_point T, int D = 3>
struct Proximity {
  /// A unit vector from a to b, also where the closest points are not unique.
  Vector<T, D> normal = Vector<T, D>::Unit(D - 1);
  Vector<T, D> point_a = Vector<T, D>::Zero();
  Vector<T, D> point_b = Vector<T, D>::Zero();
  /// Negative in overlap.
  T gap = 0;
  /// Tells the contacts of one pair apart, and stays the same as they move: the corner of a box,
  /// and 0 for a sphere, which keeps its one contact as it rolls over an edge.
  int feature = 0;
  /// The time into the step, in seconds, at which all of the above holds: a time of impact.
  T time = 0;
  /// Set if both shapes are spheres. A step then finds for itself whether and when they meet.
  T radius_a = 0, radius_b = 0;

  /// The same with a and b exchanged.
  Proximity flipped() const {
    return {-normal, point_b, point_a, gap, feature, time, radius_b, radius_a};
  }
};

}  // namespace stiction::geometry

namespace stiction::detail {

/// A signed distance and its unit gradient.
template <class T, int D>
struct SignedDistance {
  T value;
  Vec<T, D> gradient;
};

/// For an offset whose square has overflowed, or lost digits to underflow.
template <class T, int D>
[[gnu::noinline]] SignedDistance<T, D> scaled_polar_form(Vec<T, D> offset, Vec<T, D> otherwise) {
  T largest = 0;
  for (int i = 0; i < D; ++i) largest = maximum(largest, absolute(offset[i]));
  if (!finite_positive(largest)) return {dot(offset, offset), otherwise};
  Vec<T, D> scaled{};
  for (int i = 0; i < D; ++i) scaled[i] = offset[i] / largest;
  const T length = norm(scaled);
  return {largest * length, (1 / length) * scaled};
}

/// The length and direction of an offset; the direction is `otherwise` if it has none.
template <class T, int D>
STICTION_SHARED SignedDistance<T, D> polar_form(const Vec<T, D>& offset,
                                                const Vec<T, D>& otherwise) {
  const T squared = dot(offset, offset);
  if (!(finite(squared) && squared > tiny<T> / epsilon<T>)) [[unlikely]]
    return scaled_polar_form(offset, otherwise);
  const T length = square_root(squared);
  return {length, (1 / length) * offset};
}

/// From a box around the origin. A point inside leaves through the nearest face.
template <class T, int D>
STICTION_INLINE SignedDistance<T, D> box_distance(const Vec<T, D>& point,
                                                  const Vec<T, D>& half_size) {
  Vec<T, D> outside{};
  SignedDistance<T, D> face{-huge<T>, unit<T, D>(0)};
  STICTION_UNROLL
  for (int i = 0; i < D; ++i) {
    const T side = point[i] < 0 ? T(-1) : T(1);
    const T beyond = absolute(point[i]) - half_size[i];
    outside[i] = below(beyond, T(0)) ? T(0) : side * beyond;  // NaN passes.
    if (beyond > face.value) face = {beyond, side * unit<T, D>(i)};
  }
  const SignedDistance<T, D> exterior = polar_form(outside, face.gradient);
  return at_most(exterior.value, T(0)) ? face : exterior;
}

/// A point as (distance from an axis, height along it).
template <class T>
struct Meridian {
  Vec<T, 3> axis;
  Vec<T, 3> outward{};
  Vec<T, 2> point{};

  template <class Shape>
  Meridian(const Shape& shape, const Vector<T, 3>& position) : axis(to_vec(shape.axis)) {
    // In a basis across the axis, even a direction made of rounding error is across the axis.
    const Vec<T, 3> offset = to_vec(position) - to_vec(shape.centre);
    const Vec<T, 3> side = cross(unit<T, 3>(absolute(axis[1]) < T(0.7) ? 1 : 0), axis);
    const Vec<T, 3> u = (1 / norm(side)) * side;
    const Vec<T, 3> v = cross(axis, u);
    const auto radial = polar_form(Vec<T, 2>{dot(offset, u), dot(offset, v)}, unit<T, 2>(0));
    outward = radial.gradient[0] * u + radial.gradient[1] * v;
    point = {radial.value, dot(offset, axis)};
  }

  SignedDistance<T, 3> in_space(const SignedDistance<T, 2>& planar) const {
    return {planar.value, planar.gradient[0] * outward + planar.gradient[1] * axis};
  }
};

template <class T, int D>
STICTION_INLINE geometry::Proximity<T, D> ball_against(const Vec<T, D>& centre, T radius,
                                                       const SignedDistance<T, D>& b) {
  const Vec<T, D> normal = -b.gradient;
  return {to_eigen(normal), to_eigen(centre + radius * normal), to_eigen(centre + b.value * normal),
          b.value - radius, 0};
}

template <class T, int D>
STICTION_INLINE SignedDistance<T, D> plane_distance(const Vec<T, D>& point,
                                                    const geometry::Plane<T, D>& plane) {
  const Vec<T, D> normal = to_vec(plane.normal);
  return {dot(point - to_vec(plane.point), normal), normal};
}

}  // namespace stiction::detail

namespace stiction::geometry {

/// Coincident centres give the last axis as the normal.
template <class T, int D>
Proximity<T, D> closest_points(const Sphere<T, D>& a, const Sphere<T, D>& b) {
  const Vec<T, D> centre = detail::to_vec(a.centre);
  auto distance = detail::polar_form(centre - detail::to_vec(b.centre), -detail::unit<T, D>(D - 1));
  distance.value -= b.radius;
  Proximity<T, D> closest = detail::ball_against(centre, a.radius, distance);
  closest.radius_a = a.radius;
  closest.radius_b = b.radius;
  return closest;
}

template <class T, int D>
Proximity<T, D> closest_points(const Sphere<T, D>& a, const Plane<T, D>& b) {
  const Vec<T, D> centre = detail::to_vec(a.centre);
  return detail::ball_against(centre, a.radius, detail::plane_distance(centre, b));
}

template <class T, int D>
Proximity<T, D> closest_points(const Sphere<T, D>& a, const Box<T, D>& b) {
  const Vec<T, D> centre = detail::to_vec(a.centre);
  const Mat<T, D> rotation = detail::to_mat(b.rotation);
  const Vec<T, D> local = detail::transposed_times(rotation, centre - detail::to_vec(b.centre));
  auto distance = detail::box_distance(local, detail::to_vec(b.half_size));
  distance.gradient = detail::times(rotation, distance.gradient);
  return detail::ball_against(centre, a.radius, distance);
}

template <class T>
Proximity<T> closest_points(const Sphere<T>& a, const Cylinder<T>& b) {
  const detail::Meridian<T> meridian(b, a.centre);
  const auto distance = detail::box_distance(meridian.point, Vec<T, 2>{b.radius, b.half_length});
  return detail::ball_against(detail::to_vec(a.centre), a.radius, meridian.in_space(distance));
}

template <class T>
Proximity<T> closest_points(const Sphere<T>& a, const Tube<T>& b) {
  const detail::Meridian<T> meridian(b, a.centre);
  return detail::ball_against(detail::to_vec(a.centre), a.radius,
                              meridian.in_space({b.radius - meridian.point[0], {-1, 0}}));
}

/// From either side, rims included. A centre on the sheet counts as inside the funnel.
template <class T>
Proximity<T> closest_points(const Sphere<T>& a, const Funnel<T>& b) {
  const detail::Meridian<T> meridian(b, a.centre);
  const auto wall =
      detail::polar_form(Vec<T, 2>{b.top_radius - b.opening_radius, b.height}, Vec<T, 2>{1, 0});
  // Along the wall and across it, the outline is a box without thickness.
  const Mat<T, 2> axes{wall.gradient, Vec<T, 2>{-wall.gradient[1], wall.gradient[0]}};
  const Vec<T, 2> middle{(b.opening_radius + b.top_radius) / 2, b.height / 2};
  auto distance = detail::box_distance(detail::times(axes, meridian.point - middle),
                                       Vec<T, 2>{wall.value / 2, 0});
  distance.gradient = detail::transposed_times(axes, distance.gradient);
  return detail::ball_against(detail::to_vec(a.centre), a.radius, meridian.in_space(distance));
}

/// Every corner, in the order of its feature number, whose bit i is set on the positive side of
/// the box's axis i. The caller keeps those within its margin.
template <class T, int D>
STICTION_FLATTEN auto closest_points(const Box<T, D>& a, const Plane<T, D>& b) {
  const Mat<T, D> rotation = detail::to_mat(a.rotation);
  std::array<Proximity<T, D>, std::size_t{1} << D> corners;
  for (int feature = 0; feature < (1 << D); ++feature) {
    Vec<T, D> arm = detail::to_vec(a.half_size);
    for (int i = 0; i < D; ++i) arm[i] = ((feature >> i) & 1) != 0 ? arm[i] : -arm[i];
    const Vec<T, D> corner = detail::to_vec(a.centre) + detail::times(rotation, arm);
    corners[feature] = detail::ball_against(corner, T(0), detail::plane_distance(corner, b));
    corners[feature].feature = feature;
  }
  return corners;
}

}  // namespace stiction::geometry
