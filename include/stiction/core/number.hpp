// The operations that kernels use in place of branches, for float and double. Lanes and jets
// overload the same names, so one formula serves every number type.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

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
template <class T>
  requires std::is_arithmetic_v<T>
STICTION_INLINE constexpr T minimum(T a, T b) {
  return a < b ? a : b;
}
template <class T>
  requires std::is_arithmetic_v<T>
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
// Clang warns of these under -ffast-math. They are only stored, or read as bits.
#if defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wnan-infinity-disabled"
#endif
template <class S>
inline constexpr ScalarOf<S> infinity = std::numeric_limits<ScalarOf<S>>::infinity();
template <class S>
inline constexpr ScalarOf<S> not_a_number = std::numeric_limits<ScalarOf<S>>::quiet_NaN();
#if defined(__clang__)
#pragma clang diagnostic pop
#endif

// Under -ffast-math a compiler takes every number to be finite: it drops tests for NaN, turns
// comparisons round, and may delete code that computes with a constant infinity. So these tests
// read the bits, and take references, since Clang assumes the same of arguments passed by value.
// A number that may be infinite is tested with `finite`, or made `opaque`, before it is used.

/// x, with nothing known of it under -ffast-math: not its value, nor how it was computed.
template <class X>
STICTION_INLINE X opaque(const X& x) {
#if STICTION_FAST_MATH
  X copy;
  std::memcpy(&copy, &x, sizeof x);
  __asm__("" : "+m"(copy));  // NOLINT(*-no-assembler)
  return copy;
#else
  return x;
#endif
}

#if STICTION_FAST_MATH
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// The bits of |x|, which are in the order of the numbers, with NaN above infinity.
template <class T>
STICTION_INLINE BitsOf<T> magnitude_bits(const T& x) {
  auto bits = __builtin_bit_cast(BitsOf<T>, x);
  __asm__("" : "+r"(bits));  // NOLINT(*-no-assembler)
  return bits & (~BitsOf<T>{0} >> 1U);
}

template <class T>
inline constexpr auto infinity_bits = __builtin_bit_cast(BitsOf<T>, infinity<T>);

template <std::floating_point T>
STICTION_INLINE bool finite(const T& x) {
  return magnitude_bits(x) < infinity_bits<T>;
}
template <std::floating_point T>
STICTION_INLINE bool is_nan(const T& x) {
  return magnitude_bits(x) > infinity_bits<T>;
}
#else
template <std::floating_point T>
STICTION_INLINE bool finite(const T& x) {
  return absolute(x) <= huge<T>;
}
template <std::floating_point T>
STICTION_INLINE bool is_nan(const T& x) {
  return std::isnan(x);
}
#endif

template <std::floating_point T>
STICTION_INLINE bool finite_non_negative(const T& x) {
  return finite(x) && x >= 0;
}
template <std::floating_point T>
STICTION_INLINE bool finite_positive(const T& x) {
  return finite(x) && x > 0;
}

/// a ≤ b and a < b, where either may be infinite. False for NaN.
template <std::floating_point T>
STICTION_INLINE bool at_most(const T& a, const T& b) {
  return (!STICTION_FAST_MATH || !(is_nan(a) || is_nan(b))) && opaque(a) <= opaque(b);
}
template <std::floating_point T>
STICTION_INLINE bool below(const T& a, const T& b) {
  return (!STICTION_FAST_MATH || !(is_nan(a) || is_nan(b))) && opaque(a) < opaque(b);
}
/// x == 0, which is false for NaN.
template <std::floating_point T>
STICTION_INLINE bool is_zero(const T& x) {
  return (!STICTION_FAST_MATH || finite(x)) && x == 0;
}
/// 0 ≤ x ≤ 1
template <std::floating_point T>
STICTION_INLINE bool is_fraction(const T& x) {
  return finite_non_negative(x) && x <= 1;
}

/// 1 / x where x is positive, and `otherwise` elsewhere.
template <class S>
STICTION_INLINE S reciprocal_or(S x, S otherwise) {
  return select(x > S(tiny<S>), S(1) / maximum(x, S(tiny<S>)), otherwise);
}

}  // namespace detail
}  // namespace stiction
