// A friction cone whose apex is moved into tension: K = {γ : γ + (c, 0, ...) ∈ C}. The contact
// holds a pull of up to c, and a round one slides at ‖γ_t‖ = μ (γ_n + c).
#pragma once

#include "stiction/cones/cone.hpp"

namespace stiction {

/// Cohesive<Coulomb<>>{{μ}, c}. The cone's own members keep their names.
template <class C>
struct Cohesive : C {
  static_assert(detail::TrueCone<C>, "stiction: Cohesive takes a true cone");
  using Number = typename C::Number;
  template <class U>
  using With = Cohesive<typename C::template With<U>>;
  static constexpr bool is_cone = false;

  Number cohesion{};  ///< c ≥ 0, as an impulse: the force times h.

  template <class... Steps>
  STICTION_INLINE Vec<Number, C::dimension> project(Vec<Number, C::dimension> x,
                                                    const Steps&... steps) const {
    x[0] = x[0] + cohesion;
    auto y = C::project(x, steps...);
    y[0] = y[0] - cohesion;
    return y;
  }
  STICTION_INLINE auto contains(Vec<Number, C::dimension> x, Number slack = Number(0)) const {
    x[0] = x[0] + cohesion;
    return C::contains(x, slack);
  }
  STICTION_DEVICE bool valid() const { return C::valid() && detail::finite_non_negative(cohesion); }
  /// The formulations without projections do not take it.
  void describe() const = delete;
};

namespace detail {

template <class C>
concept HasCohesion = requires(const C cone) { cone.cohesion; };

}  // namespace detail
}  // namespace stiction
