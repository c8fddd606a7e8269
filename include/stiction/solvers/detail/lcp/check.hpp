// Holds an answer against the original LCP, row by row.
//
// Row i may miss by the tolerance times the lesser of
//
//   |f_i| + Σ |F_ij z_j|, so that no other row hides it, and
//   max(|f_i|, the worst violation at z = 0 that reaches it), so that a huge z hides nothing.
//
// The first has a floor for the rounding of the rows that row i depends on. The second gives way,
// within `conditioning`, to the rounding of the first. Sizes are in the reduction's scaling.
#pragma once

#include <algorithm>
#include <span>

#include "stiction/solvers/detail/lcp/reduction.hpp"

namespace stiction::detail {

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
