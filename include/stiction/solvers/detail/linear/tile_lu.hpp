// Sparse LU on N by N tiles, for a matrix whose pattern is symmetric. It pivots inside the diagonal
// tiles only, which suits matrices that are positive definite up to a scaling of their block rows.
// Nodes can be left out of a factorisation, and then cost nothing.
#pragma once

#include <bit>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/core/lanes.hpp"
#include "stiction/core/detail/packing.hpp"
#include "stiction/solvers/detail/linear/elimination.hpp"

namespace stiction::detail {

template <class T, int N>
Mat<T, N> transposed(const Mat<T, N>& m) {
  Mat<T, N> result{};
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) {
    STICTION_UNROLL
    for (int j = 0; j < N; ++j) result[i][j] = m[j][i];
  }
  return result;
}

template <class T, int N, int Native = native_width<T>>
class TileLu {
  // Rows are padded to whole registers.
  static constexpr int wanted = static_cast<int>(std::bit_ceil(static_cast<unsigned>(N)));
  static constexpr int width = wanted < chunk_size<T> ? 1 : wanted < Native ? wanted : Native;
  static constexpr int registers = (N + width - 1) / width;
  using S = Wide<T, width>;
  using Line = Vec<S, registers>;
  using Padded = Vec<Line, N>;

 public:
  using Tile = Mat<T, N>;
  /// For each entry of L, with its mirror in U.
  static constexpr std::size_t entry_bytes = 2 * sizeof(Padded) + sizeof(int);

  void prepare(Elimination elimination) {
    plan_ = std::move(elimination);
    const std::size_t count = plan_.order.size();
    for (auto* tiles : {&lower_, &upper_}) tiles->resize(plan_.starts.back());
    for (auto* tiles : {&row_, &column_}) tiles->assign(count, {});
    for (auto* numbers : {&parent_, &seen_, &stack_, &kept_}) numbers->resize(count);
    indices_.resize(plan_.starts.back());
    ends_.resize(count);
    pivots_.resize(count);
    work_.resize(count);
  }

  const Elimination& plan() const { return plan_; }

  /// `keep(node)` says who takes part. `diagonal(node)` is a tile of the matrix, and `pair(e, k,
  /// j)` the two tiles (k, j) and (j, k) of item e of plan().earlier. False if a pivot is singular.
  bool factorise(const auto& keep, const auto& diagonal, const auto& pair) {
    const int count = static_cast<int>(plan_.order.size());
    for (int k = 0; k < count; ++k) {
      kept_[k] = keep(plan_.order[k]) ? 1 : 0;
      ends_[k] = plan_.starts[k];
    }
    for (int k = 0; k < count; ++k) {
      if (kept_[k] == 0) continue;
      for (std::size_t e = plan_.earlier.starts[k]; e < plan_.earlier.starts[k + 1]; ++e) {
        const int j = plan_.earlier.items[e];
        if (kept_[j] == 0) continue;
        const auto [left, above] = pair(e, plan_.order[k], plan_.order[j]);
        row_[j] = pad(left);
        column_[j] = pad(transposed(above));
      }
      row_[k] = pad(diagonal(plan_.order[k]));
      plan_.row_pattern(
          k, parent_, seen_, stack_, [&](int j) { return kept_[j] != 0; },
          [&](int j) { eliminate(k, j); });
      Tile pivot = unpad(std::exchange(row_[k], {}));
      if (!invert(pivot)) return false;
      pivots_[k] = pad(pivot);
    }
    return true;
  }

  /// Solves in place, for the nodes that took part.
  void solve(std::span<Vec<T, N>> x) {
    const int count = static_cast<int>(plan_.order.size());
    for (int k = 0; k < count; ++k) work_[k] = pad(x[plan_.order[k]]);
    for (int j = 0; j < count; ++j) {
      Vec<T, N> known = unpad(work_[j]);
      for (std::size_t e = plan_.starts[j]; e < ends_[j]; ++e) {
        subtract(work_[indices_[e]], known, lower_[e]);
      }
    }
    for (int j = count - 1; j >= 0; --j) {
      if (kept_[j] == 0) continue;
      Padded sums{};
      for (std::size_t e = plan_.starts[j]; e < ends_[j]; ++e) {
        STICTION_UNROLL
        for (int r = 0; r < N; ++r)
          sums[r] = sums[r] + each_times(upper_[e][r], work_[indices_[e]]);
      }
      auto rest = unpad(work_[j]) - times(unpad(sums), Vec<T, N>::filled(1));
      x[plan_.order[j]] = times(unpad(pivots_[j]), rest);
      work_[j] = pad(x[plan_.order[j]]);
    }
  }

 private:
  STICTION_INLINE static Line pad(const Vec<T, N>& x) {
    Vec<T, registers * width> line{};
    STICTION_UNROLL
    for (int k = 0; k < N; ++k) line[k] = x[k];
    return std::bit_cast<Line>(line);
  }
  STICTION_INLINE static Vec<T, N> unpad(const Line& line) {
    return std::bit_cast<Vec<T, registers * width>>(line).template segment<0, N>();
  }
  STICTION_INLINE static Padded pad(const Tile& tile) {
    Padded result{};
    STICTION_UNROLL
    for (int r = 0; r < N; ++r) result[r] = pad(tile[r]);
    return result;
  }
  STICTION_INLINE static Tile unpad(const Padded& tile) {
    Tile result{};
    STICTION_UNROLL
    for (int r = 0; r < N; ++r) result[r] = unpad(tile[r]);
    return result;
  }

  /// y −= x'b
  STICTION_INLINE static void subtract(Line& y, const Vec<T, N>& x, const Padded& b) {
    Line sum = y;
    STICTION_UNROLL
    for (int m = 0; m < N; ++m) sum = sum - S(x[m]) * b[m];
    y = sum;
  }
  /// y −= a b
  STICTION_INLINE static void subtract(Padded& y, const Tile& a, const Padded& b) {
    Padded factor = b;
    STICTION_UNROLL
    for (int r = 0; r < N; ++r) subtract(y[r], a[r], factor);
  }

  /// Finishes L(k, j) and U(j, k), and takes their products off the rest of row and column k.
  void eliminate(int k, int j) {
    Padded product{};
    subtract(product, -unpad(std::exchange(row_[j], {})), pivots_[j]);
    Tile left = unpad(product);
    Tile above = unpad(std::exchange(column_[j], {}));
    const std::size_t first = plan_.starts[j];
    const std::size_t last = ends_[j]++;
    indices_[last] = k;
    lower_[last] = pad(transposed(left));
    upper_[last] = pad(transposed(above));
    update(row_.data(), left, upper_.data(), first, last + 1);
    update(column_.data(), above, lower_.data(), first, last);
  }

  void update(Padded* targets, const Tile a, const Padded* tiles, std::size_t first,
              std::size_t last) const {
    const int* const indices = indices_.data();
    for (std::size_t e = first; e < last; ++e) subtract(targets[indices[e]], a, tiles[e]);
  }

  // L and column k are kept transposed, so that every product runs along padded rows.
  Elimination plan_;
  std::vector<Padded> lower_, upper_, pivots_, row_, column_;
  std::vector<Line> work_;
  std::vector<int> indices_, parent_, seen_, stack_, kept_;
  std::vector<std::size_t> ends_;
};

}  // namespace stiction::detail
