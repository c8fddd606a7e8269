// Shapes, placed in the world frame. With D = 2 a sphere is a disc, a plane is a line and a box is
// a rectangle. `check` says whether a shape is valid; the queries take that for granted.
#pragma once

#include <concepts>

#include "stiction/core/eigen.hpp"
#include "stiction/core/number.hpp"
#include "stiction/core/status.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::geometry {

template <std::floating_point T, int D = 3>
struct Sphere {
  Vector<T, D> centre = Vector<T, D>::Zero();
  T radius = 0;
};

/// The half-space behind a plane: the unit normal points out of the solid.
template <std::floating_point T, int D = 3>
struct Plane {
  Vector<T, D> point = Vector<T, D>::Zero();
  Vector<T, D> normal = Vector<T, D>::Unit(D - 1);
};

/// A solid box. The columns of `rotation` are its axes.
template <std::floating_point T, int D = 3>
struct Box {
  Vector<T, D> centre = Vector<T, D>::Zero();
  Vector<T, D> half_size = Vector<T, D>::Zero();
  Eigen::Matrix<T, D, D> rotation = Eigen::Matrix<T, D, D>::Identity();
};

/// A solid cylinder with flat ends.
template <std::floating_point T>
struct Cylinder {
  Vector<T, 3> centre = Vector<T, 3>::Zero();
  Vector<T, 3> axis = Vector<T, 3>::UnitZ();
  T radius = 0;
  T half_length = 0;
};

/// The wall of a round container: all that lies farther than `radius` from an endless axis.
template <std::floating_point T>
struct Tube {
  Vector<T, 3> centre = Vector<T, 3>::Zero();
  Vector<T, 3> axis = Vector<T, 3>::UnitZ();
  T radius = 0;
};

/// A conical sheet without thickness, open at both ends. It runs from the opening around `centre`
/// to a circle of `top_radius`, `height` along the axis. A height of 0 makes a floor with a hole,
/// and equal radii a length of pipe.
template <std::floating_point T>
struct Funnel {
  Vector<T, 3> centre = Vector<T, 3>::Zero();
  Vector<T, 3> axis = Vector<T, 3>::UnitZ();
  T opening_radius = 0;
  T top_radius = 0;
  T height = 0;
};

}  // namespace stiction::geometry

namespace stiction::detail {

template <class T, int D, class... Length>
Status check_shape(const Vector<T, D>& place, T direction_error, const Length&... lengths) {
  if (!finite(to_vec(place))) return {Code::bad_value};
  if (!at_most(absolute(direction_error), square_root(epsilon<T>))) return {Code::bad_normal};
  return {(finite_non_negative(lengths) && ...) ? Code::ok : Code::bad_setting};
}

template <class T, int D>
T error_of_unit(const Vector<T, D>& direction) {
  return norm(to_vec(direction)) - 1;
}

}  // namespace stiction::detail

namespace stiction::geometry {

/// bad_value for a position that is not finite, bad_normal for a direction that is not a unit
/// vector, and bad_setting for a length that is negative or not finite.
template <class T, int D>
Status check(const Sphere<T, D>& sphere) {
  return detail::check_shape(sphere.centre, T(0), sphere.radius);
}

template <class T, int D>
Status check(const Plane<T, D>& plane) {
  return detail::check_shape(plane.point, detail::error_of_unit(plane.normal));
}

template <class T, int D>
Status check(const Box<T, D>& box) {
  const Mat<T, D> rows = detail::to_mat(box.rotation);
  Status status;
  for (int i = 0; i < D && status; ++i) {
    const T error = norm(detail::times(rows, rows[i]) - detail::unit<T, D>(i));
    status = detail::check_shape(box.centre, error, box.half_size[i]);
  }
  return status;
}

template <class T>
Status check(const Cylinder<T>& cylinder) {
  return detail::check_shape(cylinder.centre, detail::error_of_unit(cylinder.axis), cylinder.radius,
                             cylinder.half_length);
}

template <class T>
Status check(const Tube<T>& tube) {
  return detail::check_shape(tube.centre, detail::error_of_unit(tube.axis), tube.radius);
}

template <class T>
Status check(const Funnel<T>& funnel) {
  return detail::check_shape(funnel.centre, detail::error_of_unit(funnel.axis),
                             funnel.opening_radius, funnel.top_radius, funnel.height);
}

}  // namespace stiction::geometry
