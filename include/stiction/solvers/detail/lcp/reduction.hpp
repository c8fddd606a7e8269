// From a mixed LCP, whose first rows are equations w_i = 0 with z_i free, to a standard one.
//
// Rows and columns are scaled by powers of 2, which rounds nothing. Gauss-Jordan elimination with
// complete pivoting then removes as many equations as the rank of their block allows. One that is
// left with no unknown is redundant. Any other becomes w ≥ 0 and −w ≥ 0, with z = z⁺ − z⁻.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>

#include "stiction/core/number.hpp"
#include "stiction/solvers/detail/lcp/pivoting.hpp"

namespace stiction::detail {

/// a − b, or 0 where that is no more than what rounding leaves of them.
template <class T>
T clean_difference(T a, T b) {
  return absolute(a - b) <= 64 * epsilon<T> * absolute(a) ? T(0) : a - b;
}

template <class T>
class LcpReduction {
 public:
  static constexpr std::size_t numbers(std::size_t n) { return n * n + 8 * n; }
  static constexpr std::size_t indices(std::size_t n) { return 4 * n; }

  LcpReduction(int size, int equations, BumpAllocator<T> numbers, BumpAllocator<int> indices)
      : n_(size),
        equations_(equations),
        table_(numbers(std::ptrdiff_t{n_} * (n_ + 1))),
        row_scale_(numbers(n_)),
        column_scale_(numbers(n_)),
        side_(numbers(n_)),
        weights_(numbers(2 * std::ptrdiff_t{n_})),
        units_(numbers(2 * std::ptrdiff_t{n_})),
        rows_(indices(n_)),
        columns_(indices(n_)),
        kept_(indices(2 * std::ptrdiff_t{n_})) {}

  /// Entry (i, j) of (F, f), to be filled in before `reduce`.
  T& at(int i, int j) const { return table_[std::size_t(j) * n_ + i]; }

  void reduce() {
    equilibrate();
    for (int i = 0; i < n_; ++i) rows_[i] = columns_[i] = i;
    while (rank_ < equations_ && eliminate()) ++rank_;
    std::sort(rows_.begin() + rank_, rows_.begin() + equations_);
    std::sort(columns_.begin() + rank_, columns_.begin() + equations_);
    for (int k = rank_; k < n_; ++k) {
      if (k < equations_ && is_empty(k)) {
        redundant_ += 1;
        continue;
      }
      kept_[size_++] = k;
      if (k < equations_) kept_[size_++] = ~k;
    }
  }

  int size() const { return size_; }
  int redundant() const { return redundant_; }
  T row_scale(int i) const { return row_scale_[i]; }
  T column_scale(int i) const { return column_scale_[i]; }

  /// The redundant equation that misses by most, of those that miss by more than `slack(i)`;
  /// otherwise −1.
  int contradiction(auto slack) const {
    int worst = -1;
    T most = 0;
    for (int k = rank_; k < equations_; ++k) {
      const T miss = absolute(at(rows_[k], n_));
      if (!is_empty(k) || miss <= maximum(slack(rows_[k]), most)) continue;
      worst = rows_[k];
      most = miss;
    }
    return worst;
  }

  /// The standard problem. With `sizes`, each row is divided by its own, and each column is then
  /// brought back to order 1.
  void write(std::span<T> matrix, std::span<T> vector, std::span<const T> sizes) {
    for (int i = 0; i < size_; ++i) {
      const int row = rows_[place(i)];
      weights_[i] = sign(i) * (sizes.empty() ? T(1) : reciprocal_power_of_two(sizes[row]));
      vector[i] = weights_[i] * at(row, n_);
    }
    for (int j = 0; j < size_; ++j) {
      const std::span<T> column = matrix.subspan(std::size_t(j) * size_, size_);
      T most = 0;
      for (int i = 0; i < size_; ++i) {
        column[i] = weights_[i] * at(rows_[place(i)], columns_[place(j)]);
        most = maximum(absolute(column[i]), most);
      }
      units_[j] = sign(j) * (sizes.empty() ? T(1) : reciprocal_power_of_two(most));
      for (T& entry : column) entry *= units_[j];
    }
  }

  /// The whole z from the standard problem's.
  void expand(std::span<const T> reduced, std::span<T> z) {
    std::fill(z.begin(), z.end(), T(0));
    for (int i = 0; i < n_; ++i) side_[i] = at(i, n_);
    add_expanded(reduced, z);
  }

  /// One step of iterative refinement on z, whose rows come to w, in the basis of `path`.
  void refine(auto& path, std::span<const T> w, std::span<T> reduced, std::span<T> z) {
    for (int i = 0; i < n_; ++i) side_[i] = w[i] * row_scale_[i];
    for (int k = 0; k < rank_; ++k) {
      const T factor = side_[rows_[k]] / at(rows_[k], columns_[k]);
      for (int i = 0; i < n_; ++i) side_[i] -= factor * at(i, columns_[k]);
      side_[rows_[k]] = factor;
    }
    for (int i = 0; i < size_; ++i) reduced[i] = weights_[i] * side_[rows_[place(i)]];
    path.correction(reduced, reduced);
    add_expanded(reduced, z);
    for (int i = equations_; i < n_; ++i) z[i] = maximum(T(0), z[i]);
  }

 private:
  // What is left of an entry of order 1 that should have cancelled.
  static constexpr T negligible = (sizeof(T) > 4 ? 4096 : 64) * epsilon<T>;

  int place(int j) const { return kept_[j] < 0 ? ~kept_[j] : kept_[j]; }
  T sign(int j) const { return kept_[j] < 0 ? T(-1) : T(1); }

  /// Adds `reduced` to z, and the free unknowns that go with it for the eliminated f in `side_`.
  void add_expanded(std::span<const T> reduced, std::span<T> z) {
    for (int j = 0; j < size_; ++j) {
      const int column = columns_[place(j)];
      const T value = units_[j] * reduced[j];
      z[column] += value * column_scale_[column];
      for (int k = 0; k < rank_; ++k) side_[rows_[k]] += at(rows_[k], column) * value;
    }
    for (int k = 0; k < rank_; ++k) z[columns_[k]] -= side_[rows_[k]] * column_scale_[columns_[k]];
  }

  static T reciprocal_power_of_two(T x) {
    return finite_positive(x) && x >= tiny<T> ? std::ldexp(T(1), -std::ilogb(x)) : T(1);
  }

  // A unit diagonal balances a positive semidefinite part. Rows and columns with none are then
  // matched to the rest, and last every row is brought to order 1.
  void equilibrate() {
    for (int i = 0; i < n_; ++i) {
      row_scale_[i] = column_scale_[i] = reciprocal_power_of_two(square_root(absolute(at(i, i))));
    }
    const auto largest = [&](int i, bool in_row, bool anchored) {
      T most = 0;
      for (int j = 0; j < n_; ++j) {
        if (anchored && at(j, j) == 0) continue;
        const T entry = in_row ? at(i, j) * column_scale_[j] : at(j, i) * row_scale_[j];
        most = maximum(absolute(entry), most);
      }
      return most;
    };
    for (int i = 0; i < n_; ++i) {
      if (at(i, i) != 0) continue;
      row_scale_[i] = reciprocal_power_of_two(largest(i, true, true));
      column_scale_[i] = reciprocal_power_of_two(largest(i, false, true));
    }
    for (int i = 0; i < n_; ++i) row_scale_[i] = reciprocal_power_of_two(largest(i, true, false));
    for (int j = 0; j <= n_; ++j) {
      if (j < n_) column_scale_[j] = reciprocal_power_of_two(largest(j, false, false));
      const T scale = j < n_ ? column_scale_[j] : T(1);
      for (int i = 0; i < n_; ++i) at(i, j) = at(i, j) * row_scale_[i] * scale;
    }
  }

  // Pivots on the diagonal, or in mirrored pairs, keep a positive semidefinite problem so.
  // a_ij a_ji does not depend on how the scaling was shared between rows and columns.
  T merit(int row, int column) const {
    const T size = absolute(at(row, column));
    if (size <= negligible) return 0;
    const bool completes = rank_ > 0 && row == columns_[rank_ - 1] && column == rows_[rank_ - 1];
    if (completes) return size * size / epsilon<T>;
    const T mirror = minimum(maximum(absolute(at(column, row)), T(1e-4) * size), size);
    return size * mirror * T(row == column ? 16 : 1);
  }

  bool eliminate() {
    int best_row = rank_;
    int best_column = rank_;
    T best = 0;
    for (int j = rank_; j < equations_; ++j) {
      for (int i = rank_; i < equations_; ++i) {
        if (merit(rows_[i], columns_[j]) <= best) continue;
        best = merit(rows_[i], columns_[j]);
        best_row = i;
        best_column = j;
      }
    }
    if (best == 0) return false;
    std::swap(rows_[rank_], rows_[best_row]);
    std::swap(columns_[rank_], columns_[best_column]);
    const int row = rows_[rank_];
    const T* const pivot_column = &at(0, columns_[rank_]);
    for (int k = rank_ + 1; k <= n_; ++k) {
      T* const column = &at(0, k < n_ ? columns_[k] : n_);
      if (column[row] == 0) continue;
      const T factor = column[row] / pivot_column[row];
      for (int i = 0; i < n_; ++i) {
        column[i] = clean_difference(column[i], factor * pivot_column[i]);
      }
      column[row] = factor;
    }
    return true;
  }

  /// Whether the equation in place k has lost all its unknowns, and its unknown all its rows.
  bool is_empty(int k) const {
    for (int j = equations_; j < n_; ++j) {
      if (absolute(at(rows_[k], j)) > 16 * negligible) return false;
      if (absolute(at(j, columns_[k])) > 16 * negligible) return false;
    }
    return true;
  }

  int n_, equations_, rank_ = 0, size_ = 0, redundant_ = 0;
  std::span<T> table_, row_scale_, column_scale_, side_;
  std::span<T> weights_, units_;          // What `write` multiplied each row and each column by.
  std::span<int> rows_, columns_, kept_;  // kept_ holds ~k for the negated copy of place k.
};

}  // namespace stiction::detail
