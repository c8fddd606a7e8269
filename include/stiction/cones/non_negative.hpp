// K = {γ ≥ 0}: a frictionless contact, or a limit.
#pragma once

#include "stiction/cones/cone.hpp"

namespace stiction {

template <class S = double>
struct NonNegative {
  using Number = S;
  template <class U>
  using With = NonNegative<U>;
  static constexpr int dimension = 1;
  static constexpr bool isotropic = true;

  STICTION_INLINE Vec<S, 1> project(const Vec<S, 1>& x) const { return {maximum(x[0], S(0))}; }
  STICTION_INLINE auto contains(const Vec<S, 1>& x, S slack = S(0)) const { return x[0] >= -slack; }
  void describe(const auto& shape) const { shape.bound(0, S(0), detail::infinity<S>); }
  STICTION_DEVICE bool valid() const { return true; }
};

}  // namespace stiction
