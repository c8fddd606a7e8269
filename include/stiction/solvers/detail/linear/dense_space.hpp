// Solves (D + C G) x = b as one dense matrix, with full row pivoting. G = J A⁻¹ J' is assembled,
// and D and C are block diagonal. All its memory comes from the workspace.
#pragma once

#include <cstddef>
#include <span>

#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/problem/detail/packed/block_rows.hpp"

namespace stiction::detail {

/// Beyond this a sparse factorisation is cheaper.
inline constexpr int most_dense_rows = 24;

/// One block of D and of C.
template <class T, int D>
struct Coefficients {
  Mat<T, D> own, coupling;

  bool coupled() const {
    bool any = false;
    for (int k = 0; k < D * D; ++k) any |= coupling[k / D][k % D] != 0;
    return any;
  }
};

template <class T, int D>
class DenseSpace {
  using Tile = Mat<T, D>;

 public:
  static constexpr std::size_t bytes(std::size_t blocks, std::size_t velocities) {
    return 2 * Arena::bytes<Tile>(blocks * blocks) + Arena::bytes<T>(blocks * D) +
           Arena::bytes<int>(blocks * D) + Arena::bytes<Vec<T, D>>(velocities);
  }

  /// Assembles G. False if it and the factors would pass the limit in bytes, or fill the arena.
  bool analyse(const Assembly<T, D>& assembly, std::size_t limit, Arena& arena) {
    count_ = assembly.blocks.size();
    if (count_ > 0 && count_ > limit / (2 * sizeof(Tile)) / count_) return false;
    tiles_ = arena.zeroed<Tile>(count_ * count_);
    matrix_ = arena.uninitialised<T>(tiles_.size() * D * D);
    flat_ = arena.uninitialised<T>(count_ * D);
    pivots_ = arena.uninitialised<int>(count_ * D);
    const auto moved = arena.zeroed<Vec<T, D>>(assembly.velocity_count());
    if (arena.failed()) return false;

    for (int j = 0; j < assembly.size(); ++j) {
      for (const auto& [at, values] : assembly.response(j)) moved[at] = values;
      for (int i = 0; i < assembly.size(); ++i) {
        Tile& sum = tiles_[i * count_ + j];
        for (const auto& [at, column] : assembly.jacobian(i)) {
          for (int r = 0; r < D; ++r) sum[r] = sum[r] + column[r] * moved[at];
        }
      }
      for (const auto& entry : assembly.response(j)) moved[entry.at] = {};
    }
    return true;
  }

  /// Multiply-adds in one factorisation.
  T cost() const {
    const auto rows = static_cast<T>(flat_.size());
    return rows * rows * rows / 3;
  }

  bool factorise(std::span<const Coefficients<T, D>> blocks) {
    for (std::size_t i = 0; i < count_; ++i) {
      for (std::size_t j = 0; j < count_; ++j) {
        Tile tile = product(blocks[i].coupling, tiles_[i * count_ + j]);
        if (i == j) tile = tile + blocks[i].own;
        for (int k = 0; k < D * D; ++k) {
          matrix_[(i * D + k / D) * flat_.size() + j * D + k % D] = tile[k / D][k % D];
        }
      }
    }
    return lu_factor(matrix_.data(), pivots_.data(), std::ssize(flat_));
  }

  void solve(FieldOf<T, D> x) {
    const int rows = static_cast<int>(flat_.size());
    for (int r = 0; r < rows; ++r) flat_[r] = x[r / D][r % D];
    lu_solve(matrix_.data(), pivots_.data(), rows, flat_.data());
    for (int r = 0; r < rows; ++r) x[r / D][r % D] = flat_[r];
  }

 private:
  std::size_t count_ = 0;
  std::span<Tile> tiles_;
  std::span<T> matrix_, flat_;
  std::span<int> pivots_;
};

}  // namespace stiction::detail
