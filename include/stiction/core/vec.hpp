// The short vector of the kernels. Unlike Eigen's, it takes lanes and jets at no cost.
#pragma once

#include <cstddef>

#include "stiction/core/config.hpp"
#include "stiction/core/number.hpp"

namespace stiction {

template <class S, int N>
struct Vec {
  S entries[static_cast<std::size_t>(N)];  // NOLINT(*-avoid-c-arrays): usable in device code.

  STICTION_INLINE constexpr S& operator[](int i) { return entries[i]; }
  STICTION_INLINE constexpr const S& operator[](int i) const { return entries[i]; }
  STICTION_INLINE static constexpr int size() { return N; }

  STICTION_INLINE static constexpr Vec filled(const S& value) {
    Vec result{};
    STICTION_UNROLL
    for (int i = 0; i < N; ++i) result[i] = value;
    return result;
  }

  /// The Count entries from First on.
  template <int First, int Count>
  STICTION_INLINE constexpr Vec<S, Count> segment() const {
    static_assert(First >= 0 && First + Count <= N);
    Vec<S, Count> result{};
    STICTION_UNROLL
    for (int i = 0; i < Count; ++i) result[i] = entries[First + i];
    return result;
  }
};

template <class S, class... Rest>
Vec(S, Rest...) -> Vec<S, 1 + static_cast<int>(sizeof...(Rest))>;

/// A matrix, as a vector of rows.
template <class S, int Rows, int Columns = Rows>
using Mat = Vec<Vec<S, Columns>, Rows>;

template <class S, int N>
STICTION_INLINE constexpr Vec<S, N> operator+(const Vec<S, N>& a, const Vec<S, N>& b) {
  Vec<S, N> result{};
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) result[i] = a[i] + b[i];
  return result;
}

template <class S, int N>
STICTION_INLINE constexpr Vec<S, N> operator-(const Vec<S, N>& a, const Vec<S, N>& b) {
  Vec<S, N> result{};
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) result[i] = a[i] - b[i];
  return result;
}

template <class S, int N>
STICTION_INLINE constexpr Vec<S, N> operator-(const Vec<S, N>& a) {
  Vec<S, N> result{};
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) result[i] = -a[i];
  return result;
}

template <class S, int N>
STICTION_INLINE constexpr Vec<S, N> operator*(const S& factor, const Vec<S, N>& a) {
  Vec<S, N> result{};
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) result[i] = factor * a[i];
  return result;
}

template <class S, int N>
STICTION_INLINE constexpr S dot(const Vec<S, N>& a, const Vec<S, N>& b) {
  S sum = a[0] * b[0];
  STICTION_UNROLL
  for (int i = 1; i < N; ++i) sum = sum + a[i] * b[i];
  return sum;
}

template <class S, int N>
STICTION_INLINE S norm(const Vec<S, N>& a) {
  if constexpr (N == 1) {
    return absolute(a[0]);
  } else {
    return square_root(dot(a, a));
  }
}

template <class S>
STICTION_INLINE constexpr Vec<S, 3> cross(const Vec<S, 3>& a, const Vec<S, 3>& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

namespace detail {

/// Entry by entry: GCC copies a whole Vec of lanes through the stack, in pieces that stall.
template <class S, int N>
STICTION_INLINE constexpr void copy(const Vec<S, N>& from, Vec<S, N>& to) {
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) to[i] = from[i];
}

/// The same for a value. On Arm, GCC also keeps dead copies of a Vec that is returned whole.
template <class S, int N>
STICTION_INLINE constexpr Vec<S, N> copied(const Vec<S, N>& x) {
  return x.template segment<0, N>();
}

/// a, then b.
template <class S, int N, int M>
STICTION_INLINE constexpr Vec<S, N + M> join(const Vec<S, N>& a, const Vec<S, M>& b) {
  Vec<S, N + M> result{};
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) result[i] = a[i];
  STICTION_UNROLL
  for (int i = 0; i < M; ++i) result[N + i] = b[i];
  return result;
}

/// Cut short, or padded with zeros.
template <int N, class T, int M>
STICTION_INLINE Vec<T, N> resized(const Vec<T, M>& x) {
  Vec<T, N> result{};
  constexpr int shared = N < M ? N : M;
  STICTION_UNROLL
  for (int k = 0; k < shared; ++k) result[k] = x[k];
  return result;
}

/// The product entry by entry.
template <class S, int N>
STICTION_INLINE constexpr Vec<S, N> each_times(const Vec<S, N>& a, const Vec<S, N>& b) {
  Vec<S, N> result{};
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) result[i] = a[i] * b[i];
  return result;
}

/// m x
template <class S, int R, int C>
STICTION_INLINE constexpr Vec<S, R> times(const Mat<S, R, C>& m, const Vec<S, C>& x) {
  Vec<S, R> result{};
  STICTION_UNROLL
  for (int i = 0; i < R; ++i) result[i] = dot(m[i], x);
  return result;
}

/// m' x
template <class S, int R, int C>
STICTION_INLINE constexpr Vec<S, C> transposed_times(const Mat<S, R, C>& m, const Vec<S, R>& x) {
  Vec<S, C> result = x[0] * m[0];
  STICTION_UNROLL
  for (int i = 1; i < R; ++i) result = result + x[i] * m[i];
  return result;
}

/// a b
template <class S, int R, int M, int C>
STICTION_INLINE constexpr Mat<S, R, C> product(const Mat<S, R, M>& a, const Mat<S, M, C>& b) {
  Mat<S, R, C> result{};
  STICTION_UNROLL
  for (int i = 0; i < R; ++i) result[i] = transposed_times(b, a[i]);
  return result;
}

template <class S, int N>
STICTION_INLINE constexpr Vec<S, N> unit(int axis) {
  Vec<S, N> result{};
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) result[i] = S(i == axis ? 1 : 0);
  return result;
}

template <class S, int N>
STICTION_INLINE constexpr Mat<S, N> identity() {
  Mat<S, N> result{};
  for (int i = 0; i < N; ++i) result[i][i] = S(1);
  return result;
}

template <class S, int N>
STICTION_INLINE constexpr S trace(const Mat<S, N>& m) {
  S sum = m[0][0];
  STICTION_UNROLL
  for (int i = 1; i < N; ++i) sum = sum + m[i][i];
  return sum;
}

template <class S, int N>
STICTION_INLINE constexpr S mean_diagonal(const Mat<S, N>& m) {
  return trace(m) * S(ScalarOf<S>(1) / N);
}

/// x, shortened to the length `most` if it is longer.
template <class S, int N>
STICTION_INLINE Vec<S, N> shortened(const Vec<S, N>& x, const S& most) {
  S length = maximum(norm(x), S(tiny<S>));
  return (minimum(most, length) / length) * x;
}

/// The sum of |x_i|.
template <class S, int N>
STICTION_INLINE S magnitude(const Vec<S, N>& x) {
  S sum = absolute(x[0]);
  STICTION_UNROLL
  for (int k = 1; k < N; ++k) sum = sum + absolute(x[k]);
  return sum;
}

/// Σ 0 x, which is NaN unless all are finite.
template <std::floating_point T>
STICTION_INLINE T times_zero(T x) {
  return 0 * x;
}
template <class S, int N>
STICTION_INLINE auto times_zero(const Vec<S, N>& x) {
  auto sum = times_zero(x[0]);
  STICTION_UNROLL
  for (int i = 1; i < N; ++i) sum += times_zero(x[i]);
  return sum;
}

template <class S, int N>
STICTION_INLINE bool finite(const Vec<S, N>& a) {
  if constexpr (std::floating_point<S> && !STICTION_FAST_MATH) return times_zero(a) == 0;
  bool all = true;
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) all &= finite(a[i]);
  return all;
}

}  // namespace detail
}  // namespace stiction
