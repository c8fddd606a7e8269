// Contact frames, and the motion of a point of a body. Shared by the contact layouts.
#pragma once

#include "stiction/core/eigen.hpp"
#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

/// The normal, then as many tangents as there are further rows. In space they come from the
/// reflection that takes ±z to the normal. In lanes, rebuilding them is cheaper than reading them.
template <int Rows, class S, int Space>
STICTION_INLINE Mat<S, Rows, Space> frame_of(const Vec<S, Space>& n) {
  if constexpr (Rows == 1) {
    return {{n}};
  } else if constexpr (Space == 2) {
    return {{n, {-n[1], n[0]}}};
  } else {
    S sign = select(n[2] < S(0), S(-1), S(1));
    S scale = S(-1) / (sign + n[2]);
    S x = sign * n[0];
    S y = scale * n[1];
    return {{n, {S(1) + scale * x * n[0], x * y, -x}, {n[0] * y, sign + n[1] * y, -n[1]}}};
  }
}

/// v + ω × arm. A particle has no ω.
template <class S, int Dof, int Space>
STICTION_INLINE Vec<S, Space> velocity_at(const Vec<S, Dof>& v, const Vec<S, Space>& arm) {
  if constexpr (Dof == Space) {
    return v;
  } else if constexpr (Space == 2) {
    return {v[0] - v[2] * arm[1], v[1] + v[2] * arm[0]};
  } else {
    return {v[0] + v[4] * arm[2] - v[5] * arm[1], v[1] + v[5] * arm[0] - v[3] * arm[2],
            v[2] + v[3] * arm[1] - v[4] * arm[0]};
  }
}

/// (p, arm × p), the transpose of velocity_at.
template <int Dof, class S, int Space>
STICTION_INLINE Vec<S, Dof> impulse_at(const Vec<S, Space>& p, const Vec<S, Space>& arm) {
  if constexpr (Dof == Space) {
    return p;
  } else if constexpr (Space == 2) {
    return {p[0], p[1], arm[0] * p[1] - arm[1] * p[0]};
  } else {
    return join(p, cross(arm, p));
  }
}

/// How far from unit length, or from a right angle, a user's axes may be before they are refused.
template <class T>
inline constexpr T axis_slack = T(1e-3);

template <class T, int N>
STICTION_INLINE bool nearly_unit(const Vec<T, N>& x) {
  return at_most(absolute(dot(x, x) - 1), 2 * axis_slack<T>);
}

/// Scales a nearly unit vector to unit length, by the series of 1 / √(1 + e).
template <class S, int N>
STICTION_INLINE Vec<S, N> to_unit(const Vec<S, N>& x) {
  using T = ScalarOf<S>;
  S e = dot(x, x) - S(1);
  S tail = S(T(0.375)) + e * (S(T(-0.3125)) + e * S(T(0.2734375)));
  return (S(1) + e * (S(T(-0.5)) + e * tail)) * x;
}

/// The same two for a lone constraint.
template <class T, int Space>
STICTION_SHARED Vec<T, Space> lone_unit(const Vector<T, Space>& x) {
  return to_unit(to_vec(x));
}
template <int Rows, class T, int Space>
STICTION_SHARED Mat<T, Rows, Space> lone_frame(Vec<T, Space> normal) {
  return frame_of<Rows>(normal);
}

}  // namespace stiction::detail
