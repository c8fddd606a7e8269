// The Eigen types of the interface, and their conversion to the kernels' vectors.
#pragma once

#include "stiction/core/detail/intrinsics.hpp"
// After the intrinsics.
#include <Eigen/Core>

#include "stiction/core/vec.hpp"

namespace stiction {

template <class T, int N>
using Vector = Eigen::Matrix<T, N, 1>;

namespace detail {

/// The first N entries of anything with a subscript.
template <class T, int N, class From>
STICTION_INLINE Vec<T, N> to_vec(const From& from) {
  Vec<T, N> result{};
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) result[i] = from[i];
  return result;
}

template <class T, int N>
STICTION_INLINE Vec<T, N> to_vec(const Vector<T, N>& from) {
  return to_vec<T, N, const T*>(from.data());
}

template <class T, int N>
STICTION_INLINE Vector<T, N> to_eigen(const Vec<T, N>& from) {
  Vector<T, N> result;
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) result.data()[i] = from[i];
  return result;
}

template <class T, int R, int C, int Options>
STICTION_DEVICE Mat<T, R, C> to_mat(const Eigen::Matrix<T, R, C, Options>& from) {
  Mat<T, R, C> result{};
  STICTION_UNROLL
  for (int i = 0; i < R; ++i) {
    STICTION_UNROLL
    for (int j = 0; j < C; ++j) result[i][j] = from(i, j);
  }
  return result;
}

}  // namespace detail
}  // namespace stiction
