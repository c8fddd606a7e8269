// Projection policies: how the iteration brings x = γ − ω B u back into K.
//
// A policy has `project(cone, x, steps)`, with the steps of the cone's parts up to a common factor,
// and says through `uses_steps` whether it keeps the fixed point when those steps differ.
#pragma once

#include "stiction/cones/cone.hpp"

namespace stiction {

/// The nearest point. Needs a B that is a multiple of the identity on each cone.
struct Euclidean {
  static constexpr bool uses_steps = false;

  template <Cone C>
  STICTION_INLINE static auto project(const C& cone, const detail::RowsOf<C>& x,
                                      const detail::StepsOf<C>& /*steps*/) {
    return cone.project(x);
  }
};

/// The nearest point in the metric B⁻¹. Keeps the fixed point under any B.
struct Metric {
  static constexpr bool uses_steps = true;

  template <Cone C>
  STICTION_INLINE static auto project(const C& cone, const detail::RowsOf<C>& x,
                                      const detail::StepsOf<C>& steps) {
    return detail::project_in_metric(cone, x, steps);
  }
};

template <class P, class C>
concept Projection = requires(const P policy, const C cone, const detail::RowsOf<C> x,
                              const detail::StepsOf<C> steps) {
  { policy.project(cone, x, steps) } -> std::same_as<detail::RowsOf<C>>;
  { P::uses_steps } -> std::convertible_to<bool>;
};

}  // namespace stiction
