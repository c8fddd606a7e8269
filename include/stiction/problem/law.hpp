// The friction law: which velocity û must lie in the dual cone, K ∋ γ ⊥ û ∈ K*.
#pragma once

#include <concepts>

#include "stiction/cones/cone.hpp"

namespace stiction {

/// û = u. The problem is convex, but a body that slides at zero gap leaves at the speed μ ‖u_t‖.
struct Relaxed {
  static constexpr bool convex = true;

  template <Cone C>
  STICTION_INLINE static detail::RowsOf<C> velocity(const C& /*cone*/, const detail::RowsOf<C>& u) {
    return u;
  }
};

/// û = u + (σ(−u_t), 0, ...). Coulomb's law itself, which is not convex.
struct Exact {
  static constexpr bool convex = false;

  template <Cone C>
  STICTION_INLINE static detail::RowsOf<C> velocity(const C& cone, detail::RowsOf<C> u) {
    if constexpr (detail::HasFriction<C>) u[0] = u[0] + cone.support(u);
    return u;
  }
};

/// A law has `convex`, and `velocity(cone, u)` for every cone and number type.
template <class L>
concept Law = requires {
  { L::convex } -> std::convertible_to<bool>;
};

namespace detail {

/// γ − Π(γ − ρ û), which vanishes at a solution. In this form it does not round to 0 just because
/// γ is huge.
template <Cone C>
STICTION_INLINE RowsOf<C> natural_map(const C& cone, const RowsOf<C>& impulse,
                                      const RowsOf<C>& rho_velocity) {
  RowsOf<C> x = impulse - rho_velocity;
  return opaque(x - cone.project(x)) + rho_velocity;
}

}  // namespace detail
}  // namespace stiction
