// What the library asks of a mass layout: the body's block of A⁻¹.
//
// A layout of fixed size is a struct M<S> whose members are all numbers of type S. M<S>{} is a body
// that impulses do not move: static, or kinematic if it has a velocity. It has
//   Number, With<U>   S, and the same layout over U
//   dof               the number of its velocities
//   space             2 or 3 if they are (linear) or (linear, angular) in world axes; otherwise 0
//   respond(p)        A⁻¹ p, the velocity that the impulse p adds
//   valid()           whether it is finite and not negative; called for float and double only
//
// A layout of run-time size has Number, valid(), size() and `column(j, emit)`, which calls
// emit(i, value) for the entries of column j of A⁻¹ that are not zero. SparseRows act on it.
#pragma once

#include <concepts>
#include <cstdint>

#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"

namespace stiction {

template <class M>
concept FixedMassLayout = requires(const M mass, const Vec<typename M::Number, M::dof> impulse) {
  typename M::template With<float>;
  { M::space } -> std::convertible_to<int>;
  { mass.respond(impulse) } -> std::same_as<Vec<typename M::Number, M::dof>>;
  { mass.valid() } -> std::same_as<bool>;
};

template <class M>
concept DynamicMassLayout = requires(const M mass, void (*emit)(int, typename M::Number)) {
  { mass.size() } -> std::convertible_to<int>;
  mass.column(0, emit);
  { mass.valid() } -> std::same_as<bool>;
};

template <class M>
concept MassLayout = FixedMassLayout<M> || DynamicMassLayout<M>;

/// World axes to lock, joined with |. A planar body moves along x and y and turns about z.
enum class Axes : std::uint8_t {
  none = 0,
  x = 1,
  y = 2,
  z = 4,
  turn_x = 8,
  turn_y = 16,
  turn_z = 32,
  translation = 7,
  rotation = 56,
};

constexpr Axes operator|(Axes a, Axes b) {
  // NOLINTNEXTLINE(*EnumCastOutOfRange)
  return static_cast<Axes>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

namespace detail {

/// Axes 0 to 2 are translations, 3 to 5 rotations.
constexpr bool has_axis(Axes axes, int axis) {
  return (static_cast<unsigned>(axes) >> axis & 1U) != 0;
}

/// 1 / mass: 0 for an infinite mass, and something that valid() refuses for any mass not positive.
template <class T>
T inverse_of(const T& mass) {
  if (!below(T(0), mass)) return -1;
  return finite(mass) ? 1 / mass : 0;
}

template <class T, int N>
STICTION_DEVICE bool all_finite_non_negative(const Vec<T, N>& x) {
  bool all = true;
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) all &= finite_non_negative(x[i]);
  return all;
}

/// Whether m is finite, and its symmetric part positive semidefinite, give or take rounding.
template <class T, int N>
STICTION_DEVICE bool positive_semidefinite(const Mat<T, N>& m) {
  if (STICTION_FAST_MATH && !finite(m)) return false;  // Otherwise some pivot is not finite.
  if constexpr (N == 3 && !STICTION_BARE_METAL) {
    // Most inertias have leading minors that are positive beyond rounding.
    const T size = absolute(m[0][0]) + absolute(m[1][1]) + absolute(m[2][2]);
    const T x = (m[1][2] + m[2][1]) / 2, y = (m[0][2] + m[2][0]) / 2, z = (m[0][1] + m[1][0]) / 2;
    const T minor = m[0][0] * m[1][1] - z * z;
    const T whole = minor * m[2][2] + 2 * x * y * z - m[0][0] * x * x - m[1][1] * y * y;
    const T least = T(1e-4) * size * size;
    if (m[0][0] > 0 && x * x + y * y + z * z < size * size && minor > least && finite(whole) &&
        whole > least * size + tiny<T>) {
      return true;
    }
  }
  // Eliminating with a slightly raised diagonal keeps the pivots of a singular matrix positive.
  const T raise = 64 * N * epsilon<T> * trace(m) + tiny<T>;
  Mat<T, N> rest;
  STICTION_UNROLL
  for (int k = 0; k < N; ++k) {
    // Row k of L D below the diagonal, and of L' above it.
    STICTION_UNROLL
    for (int j = 0; j < N; ++j) {
      if (j > k) continue;
      T entry = j == k ? m[k][k] + raise : (m[k][j] + m[j][k]) / 2;
      for (int i = 0; i < j; ++i) entry -= rest[j][i] * rest[i][k];
      rest[k][j] = entry;
      if (j < k) rest[j][k] = entry / rest[j][j];
    }
    if (!finite_positive(rest[k][k])) return false;
  }
  return true;
}

}  // namespace detail
}  // namespace stiction
