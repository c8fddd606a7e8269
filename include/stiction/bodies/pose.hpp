// Where a body is, and how it moves on:   x⁺ = x + h v,   q⁺ = exp(h ω / 2) q.
//
// To be stepped, a body's BodyTraits also have (with an index second, for a struct of arrays)
//
//   static Pose<T, Space> pose(const MyBody&);         // of its centre of mass
//   static void set_pose(MyBody&, const Pose<T, Space>&);
//   static Wrench<T, Space> force(const MyBody&);      // optional; gravity is apart
//   static Damping<T> damping(const MyBody&);          // optional
#pragma once

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/Geometry>
#include <cmath>
#include <type_traits>

#include "stiction/bodies/traits.hpp"
#include "stiction/core/detail/elementary.hpp"
#include "stiction/core/status.hpp"

namespace stiction {

// Eigen's own products and norms round differently with each instruction set.
namespace detail {

template <class T, int Space>
Vector<T, Space> in_world(const auto& pose, const Vector<T, Space>& point) {
  return to_eigen(to_vec(pose.position) + times(to_mat(pose.rotation()), to_vec(point)));
}

template <class T>
Eigen::Quaternion<T> turned_by(const Eigen::Quaternion<T>& outer,
                               const Eigen::Quaternion<T>& inner) {
  const auto p = to_vec<T, 3>(outer.coeffs()), q = to_vec<T, 3>(inner.coeffs());
  const Vec<T, 3> v = outer.w() * q + inner.w() * p + cross(p, q);
  return {outer.w() * inner.w() - dot(p, q), v[0], v[1], v[2]};
}

template <class T>
Eigen::Quaternion<T> of_unit_length(const Eigen::Quaternion<T>& turn) {
  const auto q = to_vec<T, 4>(turn.coeffs());
  const T length = norm(q);
  return {q[3] / length, q[0] / length, q[1] / length, q[2] / length};
}

}  // namespace detail

template <class T = double, int Space = 3>
struct Pose {
  Vector<T, 3> position = Vector<T, 3>::Zero();
  Eigen::Quaternion<T> orientation = Eigen::Quaternion<T>::Identity();  ///< From body to world.

  Eigen::Matrix<T, 3, 3> rotation() const { return orientation.toRotationMatrix(); }
  /// A point of the body, in the world.
  Vector<T, 3> operator()(const Vector<T, 3>& point) const {
    return detail::in_world(*this, point);
  }
};

template <class T>
struct Pose<T, 2> {
  Vector<T, 2> position = Vector<T, 2>::Zero();
  T angle = 0;

  Eigen::Matrix<T, 2, 2> rotation() const {
    const auto [cosine, sine] = detail::cos_and_sin(angle).entries;
    return (Eigen::Matrix<T, 2, 2>() << cosine, -sine, sine, cosine).finished();
  }
  Vector<T, 2> operator()(const Vector<T, 2>& point) const {
    return detail::in_world(*this, point);
  }
};

/// A force and a torque, in world axes.
template <class T = double, int Space = 3>
struct Wrench {
  Vector<T, 3> force = Vector<T, 3>::Zero();
  Vector<T, 3> torque = Vector<T, 3>::Zero();

  STICTION_INLINE T& operator[](int i) { return i < 3 ? force.data()[i] : torque.data()[i - 3]; }
  STICTION_INLINE T operator[](int i) const {
    return i < 3 ? force.data()[i] : torque.data()[i - 3];
  }
};

template <class T>
struct Wrench<T, 2> {
  Vector<T, 2> force = Vector<T, 2>::Zero();
  T torque = 0;

  STICTION_INLINE T& operator[](int i) { return i < 2 ? force.data()[i] : torque; }
  STICTION_INLINE T operator[](int i) const { return i < 2 ? force.data()[i] : torque; }
};

/// In 1/s: with nothing else acting, a body's speed and spin fall as exp(−rate t).
template <class T = double>
struct Damping {
  T linear = 0;
  T angular = 0;
};

namespace detail {

template <int Space>
inline constexpr int rigid_dof = Space == 2 ? 3 : 6;

/// A wrench from its first numbers. The rest are zeros.
template <class T, int Space, int Size>
Wrench<T, Space> to_wrench(const Vec<T, Size>& numbers) {
  Wrench<T, Space> result;
  STICTION_UNROLL
  for (int k = 0; k < Size; ++k) result[k] = numbers[k];
  return result;
}

template <class T, int Space>
Code check_pose(const Pose<T, Space>& pose) {
  if (!finite(to_vec(pose.position))) return Code::bad_value;
  if constexpr (Space == 2) {
    return finite(pose.angle) ? Code::ok : Code::bad_value;
  } else {
    const auto q = to_vec<T, 4>(pose.orientation.coeffs());
    const bool unit = at_most(absolute(dot(q, q) - 1), T(2e-3));
    return unit ? Code::ok : Code::bad_normal;
  }
}

/// The pose `inner`, which is given in the axes of `outer`, in the world.
template <class T, int Space>
Pose<T, Space> composed(const Pose<T, Space>& outer, const Pose<T, Space>& inner) {
  if constexpr (Space == 2) {
    return {outer(inner.position), outer.angle + inner.angle};
  } else {
    return {outer(inner.position), turned_by(outer.orientation, inner.orientation)};
  }
}

template <class T, int Space>
Pose<T, Space> inverse_pose(const Pose<T, Space>& pose) {
  const auto back = to_eigen(-transposed_times(to_mat(pose.rotation()), to_vec(pose.position)));
  if constexpr (Space == 2) {
    return {back, -pose.angle};
  } else {
    return {back, pose.orientation.conjugate()};
  }
}

/// In place and number by number, since a copy of a whole pose would wait for those.
template <class T, int Space>
STICTION_INLINE void advance(Pose<T, Space>& pose, const auto& velocity, T step) {
  STICTION_UNROLL
  for (int k = 0; k < Space; ++k) pose.position[k] += step * velocity[k];
  if constexpr (Space == 2) {
    pose.angle += step * velocity[2];
  } else {
    const Vec<T, 3> half = (step / 2) * Vec<T, 3>{velocity[3], velocity[4], velocity[5]};
    if (is_zero(dot(half, half))) return;
    const auto [cosine, sinc] = cos_and_sinc(dot(half, half)).entries;
    const Eigen::Quaternion<T> turn(cosine, sinc * half[0], sinc * half[1], sinc * half[2]);
    const Eigen::Quaternion<T> next = of_unit_length(turned_by(turn, pose.orientation));
    STICTION_UNROLL
    for (int k = 0; k < 4; ++k) pose.orientation.coeffs()[k] = next.coeffs()[k];
  }
}

/// Calls use(body) or use(bodies, i), as the traits of X want it.
template <class X>
decltype(auto) with_body(auto& bodies, int i, const auto& use) {
  if constexpr (BodyArrays<X>) {
    return use(bodies, i);
  } else {
    return use(bodies[i]);
  }
}

template <class X>
auto pose_of(const auto& bodies, int i) {
  return with_body<X>(bodies, i, [](const auto&... body) { return BodyTraits<X>::pose(body...); });
}

/// The body type of an array of bodies, or of a struct of arrays.
template <class Arrays>
struct BodyIn {
  using type = std::remove_cvref_t<decltype(std::declval<const Arrays&>()[0])>;
};
template <BodyArrays Arrays>
struct BodyIn<Arrays> {
  using type = Arrays;
};

}  // namespace detail

/// The pose after a step at this velocity: (v, ω) in world axes, or (v_x, v_y, ω) in the plane.
template <class T, int Space, class Velocity>
Pose<T, Space> advanced(Pose<T, Space> pose, const Velocity& velocity,
                        std::type_identity_t<T> step) {
  detail::advance(pose, velocity, step);
  return pose;
}

}  // namespace stiction
