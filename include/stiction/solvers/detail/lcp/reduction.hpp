// From a mixed LCP, whose first rows are equations w_i = 0 with z_i free, to a standard one.
//
// Rows and columns are scaled by powers of 2, which rounds nothing. Gauss-Jordan elimination with
// complete pivoting then removes as many equations as the rank of their block allows. One that is
// left with no unknown is redundant. Any other becomes w ≥ 0 and −w ≥ 0, with z = z⁺ − z⁻.
//
// LcpCheck then holds an answer against the original problem, row by row.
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

/// Row i may miss by the tolerance times the lesser of
///
///   |f_i| + Σ |F_ij z_j|, so that no other row hides it, and
///   max(|f_i|, the worst violation at z = 0 that reaches it), so that a huge z hides nothing.
///
/// The first has a floor for the rounding of the rows that row i depends on. The second gives way,
/// within `conditioning`, to the rounding of the first. Sizes are in the reduction's scaling.
template <class T, class Matrix, class Offsets>
class LcpCheck {
 public:
  /// Takes 3 n numbers and 2 n indices.
  LcpCheck(const Matrix& matrix, const Offsets& vector, int equations, T tolerance,
           const LcpReduction<T>& scales, BumpAllocator<T> numbers, BumpAllocator<int> indices)
      : matrix_(&matrix),
        vector_(&vector),
        scales_(&scales),
        n_(static_cast<int>(vector.size())),
        equations_(equations),
        tolerance_(tolerance),
        limits_(numbers(n_)),
        terms_(numbers(n_)),
        sizes_(numbers(n_)),
        passes_(indices(n_)),
        order_(indices(n_)) {
    for (int i = 0; i < n_; ++i) {
      limits_[i] = maximum(i < equations ? absolute(offset(i)) : -offset(i), T(0));
      violation_ = maximum(limits_[i], violation_);
    }
    if (!finite(violation_)) return;
    spread(limits_, limit_gain, [](int, int) { return true; });
    for (int i = 0; i < n_; ++i) limits_[i] = maximum(absolute(offset(i)), limits_[i]);
  }

  /// The worst violation at z = 0.
  T violation() const { return violation_; }
  T limit(int i) const { return limits_[i]; }

  /// Sets w = F z + f and returns the largest relative miss. In a row that fails, any z_j that is
  /// mere rounding is set to 0, and the whole of z is checked again.
  T error(std::span<T> z, std::span<T> w, bool lenient) {
    floor_ = minimum(lenient ? leniency * rounding : rounding, tolerance_ / 2);
    for (;;) {
      if (!measure(z, w)) return huge<T>;
      T worst = 0;
      bool changed = false;
      for (int i = 0; i < n_; ++i) {
        const T miss = relative_miss(i, z[i], w[i]);
        worst = maximum(miss, worst);
        for (int j = 0; j < n_ && miss > tolerance_; ++j) {
          if (z[j] == 0 || (j != i && coupling(i, j) == 0)) continue;
          if (absolute(z[j]) > rounding * sizes_[j] * scales_->column_scale(j)) continue;
          z[j] = 0;
          changed = true;
        }
      }
      if (!changed) return worst;
    }
  }

  /// How large each row was at the last z, or may get from the rows that it depends on. With `own`,
  /// only a row that was 0 takes another's size.
  std::span<const T> sizes(bool own) {
    if (own) {
      for (int i = 0; i < n_; ++i) sizes_[i] = minimum(terms_[i], limits_[i]);
      spread(sizes_, size_gain, [&](int i, int) { return terms_[i] == 0; });
    }
    T least = violation_;
    for (const T size : sizes_) least = size < tiny<T> ? least : minimum(size, least);
    for (T& size : sizes_) size = maximum(least, size);
    return sizes_;
  }

 private:
  static constexpr T rounding = (sizeof(T) > 4 ? 256 : 64) * epsilon<T>;
  // Nearly dependent rows can leave this many times more rounding.
  static constexpr T leniency = 64;
  // More would accept worse conditioned problems, and problems that are further from solvable.
  static constexpr T conditioning = sizeof(T) > 4 ? 256 : 8;
  // A coupling of 1 / gain or more passes a size on in full, as a stack passes on its load. More
  // gain allows for worse conditioning, and lets a large row weigh more on a small one.
  static constexpr T limit_gain = 1024;
  static constexpr T size_gain = 8;

  T offset(int i) const { return (*vector_)[i] * scales_->row_scale(i); }
  T coupling(int i, int j) const {
    return absolute(T((*matrix_)(i, j))) * scales_->row_scale(i) * scales_->column_scale(j);
  }

  /// Finds w and the sizes of the rows. False if they are out of range.
  bool measure(std::span<const T> z, std::span<T> w) {
    for (int i = 0; i < n_; ++i) terms_[i] = absolute(w[i] = (*vector_)[i]);
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_ && !is_zero(z[j]); ++i) {
        const T term = (*matrix_)(i, j) * z[j];
        w[i] += term;
        terms_[i] += absolute(term);
      }
    }
    bool in_range = true;
    for (int i = 0; i < n_; ++i) {
      terms_[i] *= scales_->row_scale(i);
      in_range = in_range && finite(z[i]) && finite(w[i]) && finite(terms_[i]);
      if (!in_range) terms_[i] = limits_[i];
      sizes_[i] = minimum(terms_[i], limits_[i]);
    }
    if (!in_range) return false;
    find_passing(z, w);
    spread(sizes_, size_gain, [&](int, int j) { return passes_[j] != 0; });
    return true;
  }

  /// Which z_j hand the rounding of their row on. Not one that is held at 0: by its own open row,
  /// or by a multiplier whose row is otherwise empty, as the friction of an open contact is.
  void find_passing(std::span<const T> z, std::span<const T> w) {
    for (int j = 0; j < n_; ++j) {
      const bool open =
          j >= equations_ && z[j] == 0 && w[j] * scales_->row_scale(j) > rounding * sizes_[j];
      // The open row of a multiplier, such as μ p_n − Σ β, is what gives the β their size.
      passes_[j] = !open || (coupling(j, j) == 0 && offset(j) <= 0);
    }
    for (int k = equations_; k < n_; ++k) {
      const T slack = terms_[k] + minimum(offset(k), T(0));
      if (slack * scales_->column_scale(k) >= rounding * z[k]) continue;
      for (int j = equations_; j < n_; ++j) passes_[j] = passes_[j] != 0 && (*matrix_)(k, j) >= 0;
    }
  }

  T relative_miss(int i, T z, T w) const {
    const T miss = (i < equations_ || z > 0 ? absolute(w) : -w) * scales_->row_scale(i);
    if (miss < tiny<T>) return 0;
    const T share = 4 * epsilon<T> / maximum(tolerance_, 4 * epsilon<T>);
    const T limit = maximum(minimum(share * terms_[i], conditioning * limits_[i]), limits_[i]);
    const T excess = maximum(miss - floor_ * sizes_[i], T(0));
    return maximum(excess / maximum(terms_[i], miss), miss / maximum(limit, miss));
  }

  /// Raises size_i to min(1, gain |F_ij|) size_j wherever `passes(i, j)`, largest size_j first.
  void spread(std::span<T> sizes, T gain, auto passes) {
    for (int i = 0; i < n_; ++i) order_[i] = i;
    for (auto next = order_.begin(); next != order_.end();) {
      std::iter_swap(next, std::max_element(next, order_.end(),
                                            [&](int a, int b) { return sizes[a] < sizes[b]; }));
      const int j = *next++;
      for (const int i : std::span(next, order_.end())) {
        if (sizes[i] >= sizes[j] || !passes(i, j)) continue;
        sizes[i] = maximum(minimum(gain * coupling(i, j), T(1)) * sizes[j], sizes[i]);
      }
    }
  }

  const Matrix* matrix_;
  const Offsets* vector_;
  const LcpReduction<T>* scales_;
  int n_, equations_;
  T tolerance_, floor_ = rounding, violation_ = tiny<T>;
  std::span<T> limits_, terms_, sizes_;
  std::span<int> passes_, order_;
};

}  // namespace stiction::detail
