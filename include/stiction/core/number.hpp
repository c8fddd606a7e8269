// The operations that kernels use in place of branches, for float and double. Lanes and jets
// overload the same names, so one formula serves every number type.
#pragma once

#include <cmath>
#include <concepts>
#include <limits>

#include "stiction/core/config.hpp"

namespace stiction {

namespace detail {
template <class S>
struct ScalarTrait {
  using type = typename S::Scalar;
};
template <std::floating_point T>
struct ScalarTrait<T> {
  using type = T;
};
}  // namespace detail

/// The float or double that the number type S is made of.
template <class S>
using ScalarOf = typename detail::ScalarTrait<S>::type;

template <std::floating_point T>
STICTION_INLINE constexpr T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}
template <std::floating_point T>
STICTION_INLINE constexpr T minimum(T a, T b) {
  return a < b ? a : b;
}
template <std::floating_point T>
STICTION_INLINE constexpr T maximum(T a, T b) {
  return a > b ? a : b;
}
template <std::floating_point T>
STICTION_INLINE T absolute(T x) {
  return std::fabs(x);
}
template <std::floating_point T>
STICTION_INLINE T square_root(T x) {
  return std::sqrt(x);
}
/// Whether a comparison holds in any lane.
STICTION_INLINE constexpr bool any(bool condition) { return condition; }

namespace detail {

template <class S>
inline constexpr ScalarOf<S> epsilon = std::numeric_limits<ScalarOf<S>>::epsilon();
template <class S>
inline constexpr ScalarOf<S> tiny = (std::numeric_limits<ScalarOf<S>>::min)();
template <class S>
inline constexpr ScalarOf<S> huge = (std::numeric_limits<ScalarOf<S>>::max)();
template <class S>
inline constexpr ScalarOf<S> infinity = std::numeric_limits<ScalarOf<S>>::infinity();

template <std::floating_point T>
STICTION_INLINE bool finite(T x) {
  return absolute(x) <= huge<T>;
}
template <std::floating_point T>
STICTION_INLINE bool finite_non_negative(T x) {
  return x >= 0 && x <= huge<T>;
}
template <std::floating_point T>
STICTION_INLINE bool finite_positive(T x) {
  return x > 0 && x <= huge<T>;
}

/// 1 / x where x is positive, and `otherwise` elsewhere.
template <class S>
STICTION_INLINE S reciprocal_or(S x, S otherwise) {
  return select(x > S(tiny<S>), S(1) / maximum(x, S(tiny<S>)), otherwise);
}

}  // namespace detail
}  // namespace stiction
