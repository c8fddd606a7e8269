// Lemke's path for w = F z + f + d z₀ ≥ 0, z ≥ 0, z'w = 0, with a covering vector d > 0.
//
// z₀ starts just large enough that z = 0 is feasible. Each pivot then raises the complement of the
// variable that last left the basis B, until z₀ leaves (a solution) or nothing blocks (a ray). Ties
// go to the lexicographically least row of (x, B⁻¹) / pivot, so no basis comes twice.
//
// B⁻¹ is kept by columns. The column of a basic w is a unit vector, so with k basic z a pivot costs
// O(n k). Whether a number is zero, or two ratios tie, is decided against its own rounding error.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "stiction/core/number.hpp"
#include "stiction/core/status.hpp"

namespace stiction::detail {

/// Hands out consecutive parts of an array.
template <class X>
struct BumpAllocator {
  X* next;
  std::span<X> operator()(std::ptrdiff_t count) {
    X* const first = next;
    next +=
        count > 0 ? count : 0;  // Or g++ 16 warns of the fills that a negative count would give.
    return {first, next};
  }
};

template <class T>
class LemkePath {
 public:
  static constexpr std::size_t numbers(std::size_t n) { return n * n + 7 * n; }
  static constexpr std::size_t indices(std::size_t n) { return 3 * n; }

  /// F is stored by columns, with entries of order 1 at most.
  LemkePath(std::span<const T> matrix, std::span<const T> vector, BumpAllocator<T> numbers,
            BumpAllocator<int> indices)
      : n_(static_cast<int>(vector.size())),
        matrix_(matrix),
        vector_(vector),
        inverse_(numbers(std::ssize(matrix))),
        cover_(numbers(n_)),
        values_(numbers(n_)),
        value_noise_(numbers(n_)),
        rates_(numbers(n_)),
        rate_noise_(numbers(n_)),
        column_(numbers(n_)),
        defect_(numbers(n_)),
        basic_(indices(n_)),
        row_of_w_(indices(n_)),
        tied_(indices(n_)) {}

  /// Follows one path, counting on `pivots`. Each attempt has its own d and margin for rounding.
  /// A z₀ below `negligible` counts as 0: rounded data can put the last pivot just out of reach.
  Code follow(int attempt, T negligible, int pivot_limit, int& pivots) {
    start(attempt);
    int row = 0;
    for (int i = 1; i < n_; ++i) {
      if (vector_[i] / cover_[i] <= vector_[row] / cover_[row]) row = i;
    }
    if (n_ == 0 || vector_[row] >= 0) return Code::ok;

    int entering = artificial();
    find_rates(entering);
    const int artificial_row = row;
    std::uint64_t basis = 0;
    std::uint64_t landmark = 0;
    for (unsigned count = 1; pivots < pivot_limit; ++count) {
      const int leaving = basic_[row];
      pivot(row, entering);
      ++pivots;
      solve(vector_, values_, value_noise_);
      if (leaving == artificial() || values_[artificial_row] <= negligible) return Code::ok;
      // Only rounding can bring a basis back. Brent's method notices with one landmark.
      basis ^= hash(entering) ^ hash(leaving);
      if (basis == landmark) return Code::inaccurate;
      if (std::has_single_bit(count)) landmark = basis;
      entering = leaving < n_ ? leaving + n_ : leaving - n_;
      find_rates(entering);
      row = blocking_row();
      if (row < 0) return Code::ray_termination;
    }
    return Code::pivot_limit;
  }

  /// After a change of f, solves for the same basis. False if that is no solution any more.
  bool keeps_basis(T negligible) {
    solve(vector_, values_, value_noise_);
    for (int i = 0; i < n_; ++i) {
      const T miss = basic_[i] == artificial() ? absolute(values_[i]) : -values_[i];
      if (miss > negligible) return false;
    }
    return true;
  }

  /// The z at which the path stands.
  void read(std::span<T> z) const {
    std::fill(z.begin(), z.end(), T(0));
    for (int i = 0; i < n_; ++i) {
      if (basic_[i] >= n_ && basic_[i] != artificial()) {
        z[basic_[i] - n_] = maximum(values_[i], T(0));
      }
    }
  }

  /// The change of z, in the same basis, that takes `w` to 0 in the rows that should have w = 0.
  void correction(std::span<const T> w, std::span<T> change) {
    std::fill(rates_.begin(), rates_.end(), T(0));
    add_solution(w, rates_);
    std::fill(change.begin(), change.end(), T(0));
    for (int i = 0; i < n_; ++i) {
      if (basic_[i] >= n_ && basic_[i] != artificial()) change[basic_[i] - n_] = rates_[i];
    }
  }

 private:
  // Variables are numbered w, then z, then z₀; their columns are I, −F and −d.
  int artificial() const { return 2 * n_; }
  const T* negated_column(int variable) const {
    return variable == artificial() ? cover_.data() : &matrix_[std::size_t(variable - n_) * n_];
  }
  T* inverse_column(int j) const { return &inverse_[std::size_t(j) * n_]; }

  static std::uint64_t hash(int variable) {
    const std::uint64_t x = static_cast<std::uint64_t>(variable + 1) * 0x9E3779B97F4A7C15U;
    return (x ^ x >> 29U) * 0xBF58476D1CE4E5B9U;
  }

  void start(int attempt) {
    margin_ = epsilon<T> * (attempt % 3 == 0 ? T(16) : attempt % 3 == 1 ? T(1024) : T(1));
    std::fill(inverse_.begin(), inverse_.end(), T(0));
    for (int i = 0; i < n_; ++i) {
      const T spread = T(0.618034) * T(attempt) * T(i + 1);
      cover_[i] = 1 + (spread - std::floor(spread));
      inverse_column(i)[i] = 1;
      values_[i] = vector_[i];
      basic_[i] = row_of_w_[i] = i;
    }
  }

  /// x += B⁻¹ a
  void add_solution(std::span<const T> a, std::span<T> x) const {
    for (int j = 0; j < n_; ++j) {
      const T factor = a[j];
      if (row_of_w_[j] >= 0) {
        x[row_of_w_[j]] += factor;
      } else if (factor != 0) {
        const T* const column = inverse_column(j);
        for (int i = 0; i < n_; ++i) x[i] += factor * column[i];
      }
    }
  }

  /// x = B⁻¹ a, refined once against B itself, and a bound on its rounding error.
  void solve(std::span<const T> a, std::span<T> x, std::span<T> noise) {
    std::fill(x.begin(), x.end(), T(0));
    add_solution(a, x);
    std::copy(a.begin(), a.end(), defect_.begin());
    T largest = 0;
    for (int k = 0; k < n_; ++k) {
      const T value = x[k];
      if (basic_[k] < n_) {
        defect_[basic_[k]] -= value;
      } else if (value != 0) {
        largest = maximum(absolute(value), largest);
        const T* const column = negated_column(basic_[k]);
        for (int i = 0; i < n_; ++i) defect_[i] += value * column[i];
      }
    }
    add_solution(defect_, x);

    std::fill(noise.begin(), noise.end(), T(0));
    for (int j = 0; j < n_; ++j) {
      const T error = margin_ * (absolute(a[j]) + largest);
      if (row_of_w_[j] >= 0) {
        noise[row_of_w_[j]] += error;
      } else {
        const T* const column = inverse_column(j);
        for (int i = 0; i < n_; ++i) noise[i] += error * absolute(column[i]);
      }
    }
  }

  /// How fast each basic variable falls as `entering` rises.
  void find_rates(int entering) {
    for (int i = 0; i < n_; ++i) {
      column_[i] = entering < n_ ? T(i == entering) : -negated_column(entering)[i];
    }
    solve(column_, rates_, rate_noise_);
  }

  /// Keeps the tied rows whose value / rate may be the least, given the errors of both.
  int keep_least(int count, auto value, auto error) {
    const auto slack = [&](int i) {
      return error(i) + absolute(value(i)) * (rate_noise_[i] / rates_[i]);
    };
    T bound = huge<T>;
    for (const int i : tied_.first(count)) {
      bound = minimum((value(i) + slack(i)) / rates_[i], bound);
    }
    int kept = 0;
    for (const int i : tied_.first(count)) {
      if (!((value(i) - slack(i)) / rates_[i] > bound)) tied_[kept++] = i;
    }
    return kept;
  }

  int blocking_row() {
    int count = 0;
    for (int i = 0; i < n_; ++i) {
      if (rates_[i] > 16 * rate_noise_[i]) tied_[count++] = i;
    }
    if (count == 0) return -1;
    count = keep_least(
        count, [&](int i) { return maximum(values_[i], T(0)); },
        [&](int i) { return value_noise_[i]; });
    for (const int i : tied_.first(count)) {
      if (basic_[i] == artificial()) return i;
    }
    for (int j = 0; j < n_ && count > 1; ++j) {
      count = keep_least(
          count, [&](int i) { return inverse_column(j)[i]; },
          [&](int i) { return rate_noise_[i]; });
    }
    return tied_[0];
  }

  void pivot(int row, int entering) {
    if (basic_[row] < n_) row_of_w_[basic_[row]] = -1;
    for (int j = 0; j < n_; ++j) {
      T* const column = inverse_column(j);
      if (row_of_w_[j] >= 0 || column[row] == 0) continue;
      const T factor = column[row] / rates_[row];
      for (int i = 0; i < n_; ++i) column[i] -= factor * rates_[i];
      column[row] = factor;
    }
    basic_[row] = entering;
    if (entering < n_) {
      row_of_w_[entering] = row;
      for (int i = 0; i < n_; ++i) inverse_column(entering)[i] = T(i == row);
    }
  }

  int n_;
  T margin_{};
  std::span<const T> matrix_, vector_;
  std::span<T> inverse_, cover_, values_, value_noise_, rates_, rate_noise_, column_, defect_;
  std::span<int> basic_, row_of_w_, tied_;
};

}  // namespace stiction::detail
