// K = {lower ≤ γ ≤ upper}: dry joint friction, or a motor's effort. The bounds are impulses, and
// may be infinite.
#pragma once

#include "stiction/cones/cone.hpp"

namespace stiction {

template <class S = double>
struct Interval {
  using Number = S;
  template <class U>
  using With = Interval<U>;
  static constexpr int dimension = 1;
  static constexpr bool isotropic = true;
  static constexpr bool is_cone = false;

  S lower{};
  S upper{};

  STICTION_INLINE Vec<S, 1> project(const Vec<S, 1>& x) const {
    return {minimum(maximum(x[0], detail::opaque(lower)), detail::opaque(upper))};
  }
  STICTION_INLINE auto contains(const Vec<S, 1>& x, S slack = S(0)) const {
    return x[0] >= detail::opaque(lower) - slack && x[0] <= detail::opaque(upper) + slack;
  }
  void describe(const auto& shape) const { shape.bound(0, lower, upper); }
  STICTION_DEVICE bool valid() const {
    using namespace detail;
    return at_most(lower, upper) && at_most(lower, S(huge<S>)) && at_most(-huge<S>, upper);
  }
};

}  // namespace stiction
