// A rigid body, with velocity (v, ω) in world axes: A⁻¹ = diag(1 / m, I⁻¹), with I in world axes
// about the centre of mass.
#pragma once

#include "stiction/bodies/mass.hpp"
#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/core/detail/symmetric.hpp"
#include "stiction/core/eigen.hpp"

namespace stiction {

namespace detail {

/// A symmetric 3 by 3 matrix is kept as (xx, yy, zz, xy, xz, yz).
template <class S>
STICTION_INLINE Mat<S, 3> unpack_symmetric(const Vec<S, 6>& m) {
  return {{{m[0], m[3], m[4]}, {m[3], m[1], m[5]}, {m[4], m[5], m[2]}}};
}

/// I⁻¹ times the angular half of an impulse.
template <class S>
STICTION_INLINE Vec<S, 3> turn(const Vec<S, 6>& inverse_inertia, const Vec<S, 6>& impulse) {
  return times(unpack_symmetric(inverse_inertia), impulse.template segment<3, 3>());
}

template <class T>
Vec<T, 6> pack_symmetric(const Mat<T, 3>& m) {
  const auto mean = [&](int i, int j) { return (m[i][j] + m[j][i]) / 2; };
  return {m[0][0], m[1][1], m[2][2], mean(0, 1), mean(0, 2), mean(1, 2)};
}

}  // namespace detail

/// A rigid body that may be held along or about some world axes. RigidMass::locked makes one.
template <class S = double>
struct LockedMass {
  using Number = S;
  template <class U>
  using With = LockedMass<U>;
  static constexpr int dof = 6;
  static constexpr int space = 3;

  Vec<S, 3> inverse_mass{};     ///< Along each axis.
  Vec<S, 6> inverse_inertia{};  ///< xx, yy, zz, xy, xz, yz

  STICTION_INLINE Vec<S, 6> respond(const Vec<S, 6>& impulse) const {
    return detail::join(detail::each_times(inverse_mass, impulse.template segment<0, 3>()),
                        detail::turn(inverse_inertia, impulse));
  }
  STICTION_DEVICE bool valid() const {
    return detail::all_finite_non_negative(inverse_mass) &&
           detail::positive_semidefinite(detail::unpack_symmetric(inverse_inertia));
  }
};

template <class S = double>
struct RigidMass {
  using Number = S;
  template <class U>
  using With = RigidMass<U>;
  static constexpr int dof = 6;
  static constexpr int space = 3;

  S inverse_mass{};
  Vec<S, 6> inverse_inertia{};  ///< xx, yy, zz, xy, xz, yz

  /// From the principal moments. The columns of `rotation` are the principal axes in the world.
  static RigidMass principal(
      const S& mass, const Vector<S, 3>& moments,
      const Eigen::Matrix<S, 3, 3>& rotation = Eigen::Matrix<S, 3, 3>::Identity()) {
    Mat<S, 3> inverse{};
    STICTION_UNROLL
    for (int k = 0; k < 3; ++k) {
      if (!detail::below(S(0), moments[k])) return {S(-1)};
      if (!detail::finite(moments[k])) continue;
      const Vec<S, 3> axis{rotation(0, k), rotation(1, k), rotation(2, k)};
      const Vec<S, 3> turned = (1 / moments[k]) * axis;
      STICTION_UNROLL
      for (int i = 0; i < 3; ++i) inverse[i] = inverse[i] + turned[i] * axis;
    }
    return {detail::inverse_of(mass), detail::pack_symmetric(inverse)};
  }

  /// From the inertia tensor in world axes, or either of its triangles.
  static RigidMass full(const S& mass, const Eigen::Matrix<S, 3, 3>& inertia) {
    Mat<S, 3> inverse = detail::to_mat(inertia);
    if (!detail::complete(inverse) || !detail::invert(inverse)) return {S(-1)};
    return {detail::inverse_of(mass), detail::pack_symmetric(inverse)};
  }

  /// Impulses no longer change the velocity on these axes. Holding the axis e takes a reaction
  /// about it, so W = I⁻¹ becomes W − W e e' W / e' W e, not W with a row struck out.
  LockedMass<S> locked(Axes axes) const {
    LockedMass<S> result{Vec<S, 3>::filled(inverse_mass), inverse_inertia};
    if (!valid()) return result;
    Mat<S, 3> w = detail::unpack_symmetric(inverse_inertia);
    for (int k = 0; k < 3; ++k) {
      if (detail::has_axis(axes, k)) result.inverse_mass[k] = 0;
      if (!detail::has_axis(axes, k + 3) || w[k][k] <= 0) continue;
      const Vec<S, 3> held = w[k];
      for (int i = 0; i < 3; ++i) {
        w[i] = w[i] - (held[i] / held[k]) * held;
        w[i][k] = 0;
      }
      w[k] = {};
    }
    result.inverse_inertia = detail::pack_symmetric(w);
    return result;
  }

  STICTION_INLINE Vec<S, 6> respond(const Vec<S, 6>& impulse) const {
    return detail::join(inverse_mass * impulse.template segment<0, 3>(),
                        detail::turn(inverse_inertia, impulse));
  }
  STICTION_DEVICE bool valid() const {
    return LockedMass<S>{Vec<S, 3>::filled(inverse_mass), inverse_inertia}.valid();
  }
};

}  // namespace stiction
