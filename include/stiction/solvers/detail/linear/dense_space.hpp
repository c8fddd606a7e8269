// Solves (D + C G) x = b as one dense matrix, with full row pivoting. A row that has only its
// diagonal, as those of an open contact do, is solved by itself. Those that pad a
// block are left as they are. All memory comes from the caller's arena.
#pragma once

#include <cstddef>

#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/problem/detail/block_rows.hpp"
#include "stiction/solvers/detail/linear/coefficients.hpp"

namespace stiction::detail {

/// A part of a row-major matrix.
template <class T>
struct FlatTile {
  T* first;
  std::ptrdiff_t stride;
  int rows, columns;
};

template <class T, class U, int D>
STICTION_INLINE void add_outer(FlatTile<T>& sum, const Vec<U, D>& a, const Vec<U, D>& b) {
  // Most blocks are contacts or limits, and loops of known length are quicker.
  if constexpr (D >= 3 && !STICTION_BARE_METAL) {
    const auto add = [&](int rows, int columns) STICTION_INLINE_LAMBDA {
      if (sum.rows != rows || sum.columns != columns) return false;
      STICTION_UNROLL
      for (int k = 0; k < rows * columns; ++k)
        sum.first[k / columns * sum.stride + k % columns] += T{a[k / columns]} * T{b[k % columns]};
      return true;
    };
    if (add(3, 3) || add(1, 1) || add(3, 1) || add(1, 3)) return;
  }
  for (int r = 0; r < sum.rows; ++r) {
    for (int c = 0; c < sum.columns; ++c) sum.first[r * sum.stride + c] += T{a[r]} * T{b[c]};
  }
}

template <class T, int D>
class DenseSpace {
  /// A row of a block, and its place in G.
  struct Row {
    int block, own, flat;
  };

 public:
  static constexpr std::size_t bytes(const RowCounts& counts) {
    const std::size_t n = counts.rows;
    return Arena::bytes<T>(2 * n * n + n) + Arena::bytes<int>(n + counts.blocks + 1) +
           Arena::bytes<Row>(n) + delassus_bytes(counts.velocities, counts.responses);
  }

  /// Forms G. False if it and the factors would fill the arena.
  template <class U>
  bool analyse(const BlockRows<U, D>& rows, Arena& arena) {
    size_ = 0;
    for (const auto& block : rows.blocks) size_ += block.rows;
    g_ = arena.zeroed<T>(2 * size_ * size_ + size_).data();
    pivots_ = arena.zeroed<int>(size_ + rows.size() + 1).data();
    order_ = arena.uninitialised<Row>(size_);
    if (arena.failed()) return false;
    matrix_ = g_ + size_ * size_;
    flat_ = matrix_ + size_ * size_;
    firsts_ = pivots_ + size_;
    for (int i = 0; i < rows.size(); ++i) firsts_[i + 1] = firsts_[i] + rows.blocks[i].rows;
    return form(rows, arena);
  }

  static bool allocate() { return true; }

  /// Multiply-adds in one factorisation, at most.
  T cost() const {
    const auto rows = static_cast<T>(size_);
    return rows * rows * rows / 3;
  }

  bool factorise(Span<const Coefficients<T, D>> blocks) {
    blocks_ = blocks;
    coupled_ = 0;
    std::ptrdiff_t last = size_;
    bool regular = true;
    for (int i = 0; i < std::ssize(blocks); ++i) {
      for (int r = 0; r < rows_of(i); ++r) {
        bool alone = true;
        for (int c = 0; c < rows_of(i); ++c) {
          alone &= blocks[i].coupling[r][c] == 0 && (c == r || blocks[i].own[r][c] == 0);
        }
        order_[alone ? --last : coupled_++] = {i, r, firsts_[i] + r};
        regular &= !alone || is_normal(blocks[i].own[r][r]);
      }
    }
    for (std::ptrdiff_t k = 0; k < coupled_; ++k) {
      const auto [i, r, flat] = order_[k];
      set_zero(Span<T>(flat_, size_));
      for (int c = 0; c < rows_of(i); ++c) {
        subtract_multiple(flat_, -blocks[i].coupling[r][c], g_ + (firsts_[i] + c) * size_, size_);
        flat_[firsts_[i] + c] += blocks[i].own[r][c];
      }
      for (std::ptrdiff_t j = 0; j < coupled_; ++j)
        matrix_[k * coupled_ + j] = flat_[order_[j].flat];
      for (std::ptrdiff_t j = coupled_; j < size_; ++j) beside(k)[j] = flat_[order_[j].flat];
    }
    return regular && lu_factor(matrix_, pivots_, coupled_);
  }

  void solve(FieldOf<T, D> x) {
    read(x);
    for (std::ptrdiff_t j = coupled_; j < size_; ++j) {
      const T known = flat_[j] /= diagonal(order_[j]);
      for (std::ptrdiff_t k = 0; k < coupled_ && known != 0; ++k) flat_[k] -= beside(k)[j] * known;
    }
    lu_solve(matrix_, pivots_, coupled_, flat_);
    write(x);
  }
  void solve_transposed(FieldOf<T, D> x) {
    read(x);
    lu_solve_transposed(matrix_, pivots_, coupled_, flat_);
    for (std::ptrdiff_t j = coupled_; j < size_; ++j) {
      for (std::ptrdiff_t k = 0; k < coupled_; ++k) flat_[j] -= beside(k)[j] * flat_[k];
      flat_[j] /= diagonal(order_[j]);
    }
    write(x);
  }

 private:
  /// Flattened, so that the tile stays in registers.
  STICTION_FLATTEN bool form(const auto& rows, Arena& arena) {
    FlatTile<T> tile{};
    return add_delassus(arena, rows, [&](int i, int j) STICTION_INLINE_LAMBDA {
      return &(tile = {g_ + firsts_[i] * size_ + firsts_[j], size_, rows_of(i), rows_of(j)});
    });
  }

  int rows_of(int block) const { return firsts_[block + 1] - firsts_[block]; }
  T diagonal(Row row) const { return blocks_[row.block].own[row.own][row.own]; }
  /// A coupled row at the columns from `coupled_` on.
  T* beside(std::ptrdiff_t k) const {
    return matrix_ + coupled_ * (coupled_ - 1) + k * (size_ - coupled_);
  }

  void read(FieldOf<T, D> x) const {
    for (std::ptrdiff_t k = 0; k < size_; ++k) flat_[k] = x[order_[k].block][order_[k].own];
  }
  void write(FieldOf<T, D> x) const {
    for (std::ptrdiff_t k = 0; k < size_; ++k) x[order_[k].block][order_[k].own] = flat_[k];
  }

  std::ptrdiff_t size_ = 0, coupled_ = 0;
  T *g_ = nullptr, *matrix_ = nullptr, *flat_ = nullptr;
  int *pivots_ = nullptr, *firsts_ = nullptr;
  Span<Row> order_;  ///< The coupled rows first.
  Span<const Coefficients<T, D>> blocks_;
};

}  // namespace stiction::detail
