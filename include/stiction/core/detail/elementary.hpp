// Elementary functions from + − × ÷ alone, good to a few roundings. Those of the C library round
// differently on each platform, and would bring 4 KB of argument reduction into a firmware.
#pragma once

#include <cmath>
#include <numbers>

#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

template <class T>
constexpr T by_precision(double in_float, double in_double) {
  return static_cast<T>(sizeof(T) > sizeof(float) ? in_double : in_float);
}

/// The cube root of ε, which is the step of a central difference.
template <class T>
inline constexpr T third_root_of_epsilon = by_precision<T>(4.9215666e-3, 6.0554544523933395e-6);

/// cos x and sin(x) / x from x², by their series and the double-angle formulas.
template <class T>
Vec<T, 2> cos_and_sinc(T square) {
  int halvings = 0;
  for (; finite(square) && square > T(0.25); ++halvings) square /= 4;
  T cosine = 1, sinc = 1;
  STICTION_UNROLL_LONG
  for (int k = sizeof(T) > sizeof(float) ? 14 : 8; k > 0; k -= 2) {
    cosine = 1 - square * (1 / static_cast<T>(k * (k - 1))) * cosine;
    sinc = 1 - square * (1 / static_cast<T>(k * (k + 1))) * sinc;
  }
  for (; halvings > 0; --halvings, square *= 4) {
    const T sine_squared = square * sinc * sinc;
    const T length = cosine * cosine + sine_squared;  // 1, but its rounding would double each time.
    sinc = sinc * cosine / length;
    cosine = (cosine * cosine - sine_squared) / length;
  }
  return {cosine, sinc};
}

/// cos x and sin x. π / 2 is taken off in three parts, of which the first two have short products.
template <class T>
Vec<T, 2> cos_and_sin(T x) {
  const T quarters = std::floor(x * T(2 / std::numbers::pi) + T(0.5));
  T rest = opaque(x - quarters * by_precision<T>(1.5703125, 1.57079632673412561417));
  rest = opaque(rest -
                quarters * by_precision<T>(4.837512969970703125e-4, 6.07710050630396597660e-11));
  rest -= quarters * by_precision<T>(7.54978995489188216e-8, 2.02226624879595063154e-21);
  const auto [cosine, sinc] = cos_and_sinc(rest * rest).entries;
  const T quadrant = quarters - 4 * std::floor(quarters / 4);
  const T sign = quadrant < 2 ? 1 : -1;
  if (quadrant == 1 || quadrant == 3) return {-sign * (rest * sinc), sign * cosine};
  return {sign * cosine, sign * (rest * sinc)};
}

/// z (1 + s / 3 + s² / 5 + ...), which is atanh z for s = z², and atan z for s = −z².
template <int Terms, class T>
STICTION_INLINE T odd_series(T z, T s) {
  T sum = 0;
  STICTION_UNROLL
  for (int k = Terms - 1; k > 0; --k) sum = s * (1 / static_cast<T>(2 * k + 1) + sum);
  return z + z * sum;
}

/// atan2, from the nearest of the slopes k / 4. It is 0 at the origin.
template <class T>
T angle_of(T y, T x) {
  static constexpr Vec<T, 5> known{0, T(0.24497866312686415417), T(0.46364760900080611621),
                                   T(0.64350110879328438680), T(std::numbers::pi / 4)};
  const bool steep = absolute(y) > absolute(x);
  const T slope = steep ? absolute(x / y) : absolute(y / (is_zero(x) ? 1 : x));
  const int k =
      slope <= 1 ? static_cast<int>(4 * slope + T(0.5)) : 0;  // NOLINT(*-incorrect-roundings)
  const T nearest = static_cast<T>(k) / 4, z = (slope - nearest) / (1 + slope * nearest);
  T angle = known[k] + odd_series<(sizeof(T) > sizeof(float) ? 9 : 4)>(z, -z * z);
  if (steep) angle = std::numbers::pi_v<T> / 2 - angle;
  if (x < 0) angle = std::numbers::pi_v<T> - angle;
  return y < 0 ? -angle : angle;
}

/// exp(x) − 1, for |x| up to ln(2) / 2.
template <class T>
T exp_series(T x) {
  T sum = 0;
  for (int k = sizeof(T) > sizeof(float) ? 14 : 8; k > 0; --k)
    sum = x / static_cast<T>(k) * (1 + sum);
  return sum;
}

template <class T>
T exponential(T x) {
  if (is_nan(x)) return x;
  x = minimum(maximum(x, T(-1000)), T(1000));
  const T doublings = std::floor(x * std::numbers::log2e_v<T> + T(0.5));
  const T rest =
      opaque(x - doublings * T(0.693145751953125)) - doublings * T(1.42860682030941723e-6);
  return std::ldexp(1 + exp_series(rest), static_cast<int>(doublings));
}

template <class T>
T exponential_less_one(T x) {
  return absolute(x) < T(0.34) ? exp_series(x) : exponential(x) - 1;
}

/// ln(1 + x) = 2 atanh(x / (2 + x)), for 1 + x within a factor √2 of 1.
template <class T>
T log_series(T x) {
  const T z = x / (2 + x);
  return 2 * odd_series<(sizeof(T) > sizeof(float) ? 11 : 5)>(z, z * z);
}

/// It is −huge for 0 and below.
template <class T>
T logarithm(T x) {
  if (!finite(x)) return x;
  if (!(x > 0)) return -huge<T>;
  int exponent = 0;
  T fraction = std::frexp(x, &exponent);
  if (fraction < std::numbers::sqrt2_v<T> / 2) {
    fraction *= 2;
    --exponent;
  }
  return static_cast<T>(exponent) * std::numbers::ln2_v<T> + log_series(fraction - 1);
}

template <class T>
T logarithm_of_one_plus(T x) {
  return x > T(-0.29) && x < T(0.41) ? log_series(x) : logarithm(1 + x);
}

}  // namespace stiction::detail
