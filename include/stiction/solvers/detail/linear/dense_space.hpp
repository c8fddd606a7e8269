// Solves (D + C G) x = b as one dense matrix, with full row pivoting. All its memory comes from the
// caller's arena.
#pragma once

#include <cstddef>

#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/problem/detail/packed/block_rows.hpp"
#include "stiction/solvers/detail/linear/coefficients.hpp"

namespace stiction::detail {

template <class T, int D>
class DenseSpace {
  using Tile = Mat<T, D>;

 public:
  static constexpr std::size_t bytes(const RowCounts& counts) {
    const std::size_t blocks = counts.blocks;
    return 2 * Arena::bytes<Tile>(blocks * blocks) + Arena::bytes<T>(blocks * D) +
           Arena::bytes<int>(blocks * D) + delassus_bytes(counts.velocities, counts.responses);
  }

  /// Forms G. False if it and the factors would fill the arena.
  bool analyse(const BlockRows<T, D>& rows, Arena& arena) {
    count_ = rows.blocks.size();
    tiles_ = arena.zeroed<Tile>(count_ * count_);
    matrix_ = arena.uninitialised<T>(tiles_.size() * D * D);
    flat_ = arena.uninitialised<T>(count_ * D);
    pivots_ = arena.uninitialised<int>(count_ * D);
    return add_delassus(arena, rows, [&](int i, int j) { return &tiles_[i * count_ + j]; });
  }

  static bool allocate() { return true; }

  /// Multiply-adds in one factorisation.
  T cost() const {
    const auto rows = static_cast<T>(flat_.size());
    return rows * rows * rows / 3;
  }

  bool factorise(Span<const Coefficients<T, D>> blocks) {
    for (std::size_t i = 0; i < count_; ++i) {
      for (std::size_t j = 0; j < count_; ++j) {
        for (int r = 0; r < D; ++r) {
          auto row = transposed_times(tiles_[i * count_ + j], blocks[i].coupling[r]);
          if (i == j) row = row + blocks[i].own[r];
          STICTION_UNROLL
          for (int c = 0; c < D; ++c) matrix_[(i * D + r) * flat_.size() + j * D + c] = row[c];
        }
      }
    }
    return lu_factor(matrix_.data(), pivots_.data(), std::ssize(flat_));
  }

  void solve(FieldOf<T, D> x) { solve_flat(x, lu_solve<T>); }
  void solve_transposed(FieldOf<T, D> x) { solve_flat(x, lu_solve_transposed<T>); }

 private:
  void solve_flat(FieldOf<T, D> x, const auto& solver) {
    const int rows = static_cast<int>(flat_.size());
    for (int r = 0; r < rows; ++r) flat_[r] = x[r / D][r % D];
    solver(matrix_.data(), pivots_.data(), rows, flat_.data());
    for (int r = 0; r < rows; ++r) x[r / D][r % D] = flat_[r];
  }

  std::size_t count_ = 0;
  Span<Tile> tiles_;
  Span<T> matrix_, flat_;
  Span<int> pivots_;
};

}  // namespace stiction::detail
