// A rigid body in the plane, with velocity (v_x, v_y, ω): A⁻¹ = diag(1 / m, 1 / m, 1 / I).
#pragma once

#include "stiction/bodies/mass.hpp"

namespace stiction {

template <class S = double>
struct PlanarMass {
  using Number = S;
  template <class U>
  using With = PlanarMass<U>;
  static constexpr int dof = 3;
  static constexpr int space = 2;

  Vec<S, 3> inverse{};  ///< The diagonal of A⁻¹.

  static PlanarMass of(const S& mass, const S& inertia) {
    return {{detail::inverse_of(mass), detail::inverse_of(mass), detail::inverse_of(inertia)}};
  }

  PlanarMass locked(Axes axes) const {
    PlanarMass result = *this;
    for (int i = 0; i < 3 && valid(); ++i) {
      if (detail::has_axis(axes, i < 2 ? i : 5)) result.inverse[i] = 0;
    }
    return result;
  }

  STICTION_INLINE Vec<S, 3> respond(const Vec<S, 3>& impulse) const {
    return detail::each_times(inverse, impulse);
  }
  STICTION_DEVICE bool valid() const { return detail::all_finite_non_negative(inverse); }
};

}  // namespace stiction
