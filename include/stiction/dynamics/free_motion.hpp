// The velocity that a body would have after a step with no contacts or joints:
//
//   v* = v + h (g + f / m),     I (ω° − ω) = −h ω_m × I ω_m,     ω* = ω° + h I⁻¹ τ,
//
// with ω_m = (ω + ω°) / 2. This midpoint rule keeps the energy of a free spin.
#pragma once

#include "stiction/bodies/pose.hpp"
#include "stiction/core/detail/dense_lu.hpp"

namespace stiction {

namespace detail {

/// ω° from W = I⁻¹. Each pass freezes L = I ω_m and solves (I − h [L]× / 2) ω_m = I ω. That matrix
/// is never singular, and any L keeps the energy, so the step is stable however far the passes get.
template <class T>
Vec<T, 3> precessed(Mat<T, 3> w, const Vec<T, 3>& spin, T step) {
  const T size = trace(w);
  if (!(size > tiny<T>)) return spin;
  STICTION_UNROLL
  for (int i = 0; i < 3; ++i) w[i] = (1 / size) * w[i];
  const Vec<T, 3> turned = cross(times(w, spin), spin);
  const T rounding = 4 * epsilon<T> * dot(spin, spin);
  if (norm(turned) <= rounding) return spin;  // About a principal axis.

  // A body that cannot turn about some axis has no finite I to precess by.
  const Mat<T, 3> adjugate{{cross(w[1], w[2]), cross(w[2], w[0]), cross(w[0], w[1])}};
  if (dot(w[0], adjugate[0]) <= 4 * epsilon<T> * trace(adjugate) ||
      trace(adjugate) <= 4 * epsilon<T>) {
    return spin;
  }
  Mat<T, 3> inertia = w;
  if (!invert(inertia)) return spin;

  constexpr int most_passes = 8;
  Vec<T, 3> middle = spin;
  for (int pass = 0; pass < most_passes; ++pass) {
    const Vec<T, 3> l = (step / 2) * times(inertia, middle);
    Mat<T, 3> m{};
    for (int i = 0; i < 3; ++i) m[i] = inertia[i] + cross(l, unit<T, 3>(i));
    if (!invert(m)) break;
    const Vec<T, 3> change = spin + times(m, cross(l, spin)) - middle;
    middle = middle + change;
    if (dot(change, change) <= epsilon<T> * rounding) break;
  }
  return middle + (middle - spin);
}

}  // namespace detail

/// v*, in the type that `velocity` has. Gravity passes over the axes along which a body is locked.
template <FixedMassLayout Mass, class Velocity, class T = typename Mass::Number>
Velocity free_velocity(const Mass& mass, Velocity velocity, std::type_identity_t<T> step,
                       const Vector<std::type_identity_t<T>, Mass::space>& gravity,
                       const Wrench<std::type_identity_t<T>, Mass::space>& applied = {}) {
  constexpr int dof = Mass::dof;
  if constexpr (dof == 6) {
    Mat<T, 3> w{};
    STICTION_UNROLL
    for (int k = 0; k < 3; ++k)
      w[k] = mass.respond(detail::unit<T, 6>(3 + k)).template segment<3, 3>();
    const auto spin = detail::precessed(w, Vec<T, 3>{velocity[3], velocity[4], velocity[5]}, step);
    STICTION_UNROLL
    for (int k = 0; k < 3; ++k) velocity[3 + k] = spin[k];
  }
  const auto acceleration = mass.respond(detail::to_vec<T, dof>(applied));
  STICTION_UNROLL
  for (int k = 0; k < dof; ++k) velocity[k] += step * acceleration[k];
  STICTION_UNROLL
  for (int k = 0; k < Mass::space; ++k) {
    if (mass.respond(detail::unit<T, dof>(k))[k] > 0) velocity[k] += step * gravity[k];
  }
  return velocity;
}

}  // namespace stiction
