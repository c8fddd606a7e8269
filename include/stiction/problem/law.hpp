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

/// û = u + (σ(−u_t), 0, ...), De Saxcé's correction. Coulomb's law itself, which is not convex.
struct Exact {
  static constexpr bool convex = false;
  static constexpr bool exact = true;

  template <Cone C>
  STICTION_INLINE static detail::RowsOf<C> velocity(const C& cone, detail::RowsOf<C> u) {
    if constexpr (detail::HasFriction<C>) u[0] = u[0] + cone.support(u);
    return u;
  }
};

/// A law has `convex`, and `velocity(cone, u)` for every cone and number type. One whose solutions
/// are those of Exact may say `exact = true`, and Newton then also tries the Alart-Curnier form.
template <class L>
concept Law = requires {
  { L::convex } -> std::convertible_to<bool>;
};

namespace detail {

template <class L>
concept ExactLaw = requires { requires L::exact; };

/// γ − Π(γ − ρ û), which vanishes at a solution. Each row takes the form in which the larger of γ
/// and ρ û cannot round the other away.
template <class S, int N>
STICTION_INLINE Vec<S, N> natural_map(const auto& project, const Vec<S, N>& impulse,
                                      const Vec<S, N>& rho_velocity) {
  using Rows = Vec<S, N>;
  Rows x = impulse - rho_velocity;
  Rows projected = project(x);
  Rows result = opaque(x - projected) + rho_velocity;
  STICTION_UNROLL
  for (int k = 0; k < N; ++k) {
    result[k] = select(absolute(impulse[k]) > absolute(rho_velocity[k]), result[k],
                       impulse[k] - projected[k]);
  }
  return result;
}

}  // namespace detail
}  // namespace stiction
