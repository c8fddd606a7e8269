// A body with the same inertia about every axis, with velocity (v, ω): A⁻¹ = diag(1 / m, 1 / I).
#pragma once

#include "stiction/bodies/mass.hpp"

namespace stiction {

template <class S = double>
struct SphereMass {
  using Number = S;
  template <class U>
  using With = SphereMass<U>;
  static constexpr int dof = 6;
  static constexpr int space = 3;

  S inverse_mass{};
  S inverse_inertia{};

  static SphereMass of(const S& mass, const S& inertia) {
    return {detail::inverse_of(mass), detail::inverse_of(inertia)};
  }
  /// A uniform ball: I = 2 m r² / 5.
  static SphereMass solid(const S& mass, S radius) {
    return of(mass, 2 * detail::opaque(mass) * radius * absolute(radius) / 5);
  }

  STICTION_INLINE Vec<S, 6> respond(const Vec<S, 6>& impulse) const {
    return detail::join(inverse_mass * impulse.template segment<0, 3>(),
                        inverse_inertia * impulse.template segment<3, 3>());
  }
  STICTION_DEVICE bool valid() const {
    return detail::all_finite_non_negative(Vec{inverse_mass, inverse_inertia});
  }
};

}  // namespace stiction
