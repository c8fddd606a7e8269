// A compliant contact: a spring and a damper along the normal, γ_n / h = (−k φ − τ k u_n)₊.
// With φ = φ₀ + h u_n this is the rigid contact's row with
//
//   R_n = 1 / (h k (h + τ)),    b_n = φ₀ / (h + τ).
#pragma once

#include "stiction/core/number.hpp"

namespace stiction {

/// Rigid by default.
template <class T = double>
struct ContactSpring {
  T stiffness = detail::infinity<T>;  ///< k > 0, in N/m
  T dissipation_time = 0;             ///< τ ≥ 0, in s: the damping over the stiffness

  T compliance(T step) const {
    return detail::finite(stiffness) ? 1 / (step * stiffness * (step + dissipation_time)) : 0;
  }
  T bias(T gap, T step) const { return gap / (step + dissipation_time); }
  bool valid() const {
    return detail::below(T(0), stiffness) && detail::finite_non_negative(dissipation_time);
  }
};

}  // namespace stiction
