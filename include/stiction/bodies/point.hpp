// A particle in two or three dimensions: A⁻¹ = diag(1 / m), with 0 on locked axes.
#pragma once

#include "stiction/bodies/mass.hpp"

namespace stiction {

template <class S = double, int Space = 3>
struct PointMass {
  using Number = S;
  template <class U>
  using With = PointMass<U, Space>;
  static constexpr int dof = Space;
  static constexpr int space = Space;

  Vec<S, Space> inverse_mass{};  ///< Along each axis.

  static PointMass of(const S& mass) { return {Vec<S, Space>::filled(detail::inverse_of(mass))}; }

  PointMass locked(Axes axes) const {
    PointMass result = *this;
    for (int i = 0; i < Space && valid(); ++i) {
      if (detail::has_axis(axes, i)) result.inverse_mass[i] = 0;
    }
    return result;
  }

  STICTION_INLINE Vec<S, dof> respond(const Vec<S, dof>& impulse) const {
    return detail::each_times(inverse_mass, impulse);
  }
  STICTION_DEVICE bool valid() const { return detail::all_finite_non_negative(inverse_mass); }
};

}  // namespace stiction
