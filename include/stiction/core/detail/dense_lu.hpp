// Gaussian elimination with row pivoting on the caller's memory: P A = L U. It allocates nothing,
// and spares the seconds that Eigen's takes to compile, though that runs a quarter faster.
#pragma once

#include <cstddef>
#include <utility>

#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

/// Whether 1 / x is finite and not zero.
template <class T>
STICTION_INLINE bool is_normal(const T& x) {
  return finite(x) && absolute(x) >= tiny<T>;
}

/// y −= factor x. Four at a time, which g++ vectorises at -O2 as it does not a plain loop.
template <class T>
STICTION_INLINE void subtract_multiple(T* y, T factor, const T* x, std::ptrdiff_t count) {
  std::ptrdiff_t j = 0;
  for (; j + 4 <= count; j += 4) {
    Vec<T, 4> next{};
    STICTION_UNROLL
    for (int k = 0; k < 4; ++k) next[k] = y[j + k] - factor * x[j + k];
    STICTION_UNROLL
    for (int k = 0; k < 4; ++k) y[j + k] = next[k];
  }
  for (; j < count; ++j) y[j] -= factor * x[j];
}

/// Factorises the row-major n by n matrix in place. False if a pivot is zero or not finite.
template <class T>
bool lu_factor(T* matrix, int* pivots, std::ptrdiff_t n) {
  for (std::ptrdiff_t k = 0; k < n; ++k) {
    std::ptrdiff_t best = k;
    for (std::ptrdiff_t i = k + 1; i < n; ++i) {
      if (absolute(matrix[i * n + k]) > absolute(matrix[best * n + k])) best = i;
    }
    pivots[k] = static_cast<int>(best);
    T* const top = matrix + k * n;
    if (best != k) {
      for (std::ptrdiff_t j = 0; j < n; ++j) std::swap(top[j], matrix[best * n + j]);
    }
    if (!is_normal(top[k])) return false;
    top[k] = 1 / top[k];
    for (std::ptrdiff_t i = k + 1; i < n; ++i) {
      T* const row = matrix + i * n;
      const T factor = row[k] *= top[k];
      if (is_zero(factor)) continue;
      subtract_multiple(row + k + 1, factor, top + k + 1, n - k - 1);
    }
  }
  return true;
}

/// x becomes A⁻¹ x.
template <class T>
void lu_solve(const T* factors, const int* pivots, std::ptrdiff_t n, T* x) {
  for (std::ptrdiff_t i = 0; i < n; ++i) {
    std::swap(x[i], x[pivots[i]]);
    for (std::ptrdiff_t j = 0; j < i; ++j) x[i] -= factors[i * n + j] * x[j];
  }
  for (std::ptrdiff_t i = n - 1; i >= 0; --i) {
    for (std::ptrdiff_t j = i + 1; j < n; ++j) x[i] -= factors[i * n + j] * x[j];
    x[i] *= factors[i * n + i];
  }
}

/// x becomes (A')⁻¹ x.
template <class T>
void lu_solve_transposed(const T* factors, const int* pivots, std::ptrdiff_t n, T* x) {
  for (std::ptrdiff_t i = 0; i < n; ++i) {
    x[i] *= factors[i * n + i];
    subtract_multiple(x + i + 1, x[i], factors + i * n + i + 1, n - i - 1);
  }
  for (std::ptrdiff_t i = n - 1; i >= 0; --i) {
    subtract_multiple(x, x[i], factors + i * n, i);
    std::swap(x[i], x[pivots[i]]);
  }
}

/// The quick way for small matrices. It declines, leaving m alone, where the determinant has lost
/// its digits to cancellation or its range.
template <class T, int N>
STICTION_INLINE bool invert_by_cofactors(Mat<T, N>& m) {
  Mat<T, N> cofactors{};
  if constexpr (N == 2) {
    cofactors = {{{m[1][1], -m[1][0]}, {-m[0][1], m[0][0]}}};
  } else {
    cofactors = {{cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])}};
  }
  const T determinant = dot(m[0], cofactors[0]);
  T bound = 1;  // Hadamard's, squared.
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) bound *= dot(m[i], m[i]);
  if (!(determinant * determinant > T(1e-6) * bound + tiny<T>) || !finite(bound)) return false;
  const T scale = 1 / determinant;
  STICTION_UNROLL
  for (int k = 0; k < N * N; ++k) m[k / N][k % N] = scale * cofactors[k % N][k / N];
  return true;
}

/// m becomes its inverse. False if it is singular.
template <class T, int N>
bool invert(Mat<T, N>& m) {
  bool diagonal = true;
  for (int i = 0; i < N && diagonal; ++i) {
    for (int j = 0; j < N; ++j) diagonal &= i == j ? is_normal(m[i][j]) : is_zero(m[i][j]);
  }
  if (diagonal) {
    for (int i = 0; i < N; ++i) m[i][i] = 1 / m[i][i];
    return true;
  }
  if constexpr (N == 2 || N == 3) {
    if (invert_by_cofactors(m)) return true;
  }
  Vec<T, N * N> factors{};
  Vec<int, N> pivots{};
  for (int i = 0; i < N * N; ++i) factors[i] = m[i / N][i % N];
  if (!lu_factor(factors.entries, pivots.entries, N)) return false;
  for (int j = 0; j < N; ++j) {
    auto column = unit<T, N>(j);
    lu_solve(factors.entries, pivots.entries, N, column.entries);
    for (int i = 0; i < N; ++i) m[i][j] = column[i];
  }
  return true;
}

}  // namespace stiction::detail
