// Solves (D + C J E) x = b, with E = A⁻¹ J', for the bodies' velocities w = E x instead:
//
//   (I + E D⁻¹ C J) w = E D⁻¹ b,    x = D⁻¹ (b − C J w).
//
// This is the smaller system where bodies have many contacts.
#pragma once

#include <cstddef>

#include "stiction/problem/detail/block_rows.hpp"
#include "stiction/solvers/detail/linear/coefficients.hpp"
#include "stiction/solvers/detail/linear/tile_lu.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

/// V is the most velocities of one body.
template <class T, int D, int V>
class BodySpace {
  using Tile = Mat<T, V>;

 public:
  /// False if the factors would pass the budget.
  bool analyse(const BlockRows<T, D>& rows, Budget& budget) {
    memory_.workspace.charge_to(budget);
    Arena& arena = memory_.arena;
    if (!collect_shares(rows)) return false;
    const auto graph = Lists<int>::of(arena, count_, [&](const auto& add) {
      for (int i = 0; i < shares_.size(); ++i) {
        for (const Share& share : shares_[i]) {
          for (const Share* other = shares_[i].data(); other != &share; ++other) {
            add(share.body, other->body);
          }
        }
      }
    });
    touching_ = Lists<int>::of(arena, count_, [&](const auto& add) {
      for (int s = 0; s < std::ssize(shares_.items); ++s) add(shares_.items[s].body, s);
    });
    return !arena.failed() && factors_.analyse(arena, graph, budget);
  }

  /// Multiply-adds in one factorisation, at most.
  double cost() const {
    const auto shares = static_cast<double>(shares_.items.size());
    return (factors_.elimination().products * V + 3.0 * D * shares) * V * V;
  }

  /// A floor under the cost in constraint space, where each body's blocks form a dense square.
  double rival_cost() const {
    double products = 0;
    for (int body = 0; body < count_; ++body) {
      const auto degree = static_cast<double>(touching_[body].size());
      products += degree * degree * degree / 6;
    }
    return products * D * D * D;
  }

  /// For the space that was not chosen.
  void release() { memory_.release(); }

  /// Takes the memory for the factors. False if there is none.
  bool allocate() {
    Arena& arena = memory_.arena;
    inverses_ = arena.uninitialised<Mat<T, D>>(shares_.size());
    coupled_ = arena.uninitialised<int>(shares_.size());
    active_ = arena.uninitialised<int>(count_);
    velocities_ = arena.uninitialised<Vec<T, V>>(count_);
    return factors_.allocate(arena);
  }

  bool factorise(Span<const Coefficients<T, D>> blocks) {
    set_zero(active_);
    for (int i = 0; i < shares_.size(); ++i) {
      inverses_[i] = blocks[i].own;
      coupled_[i] = blocks[i].coupled() ? 1 : 0;
      if (coupled_[i] == 0) continue;
      if (!invert(inverses_[i])) return false;
      Mat<T, D> stiffness{};
      add_tile_product(stiffness, inverses_[i], blocks[i].coupling);
      for (std::size_t s = shares_.starts[i]; s < shares_.starts[i + 1]; ++s) {
        Share& share = shares_.items[s];
        share.pull = {};
        add_tile_product(share.pull, stiffness, share.jacobian);
        active_[share.body] = 1;
      }
    }
    return factors_.factorise(
        active_, [&](int body) { return tile(body, body); },
        [&](std::size_t /*edge*/, int k, int j) { return Vec{tile(k, j), tile(j, k)}; });
  }

  void solve(FieldOf<T, D> x) {
    set_zero(velocities_);
    for (int i = 0; i < shares_.size(); ++i) {
      x[i] = times(inverses_[i], x[i]);
      for (const Share& share : shares_[i]) {
        velocities_[share.body] = velocities_[share.body] + times(share.response, x[i]);
      }
    }
    factors_.solve(velocities_);
    for (const Share& share : shares_.items) {
      if (coupled_[share.block] == 0) continue;
      x[share.block] = x[share.block] - times(share.pull, velocities_[share.body]);
    }
  }

  /// The same steps, transposed and in reverse.
  void solve_transposed(FieldOf<T, D> x) {
    set_zero(velocities_);
    for (const Share& share : shares_.items) {
      if (coupled_[share.block] == 0) continue;
      Vec<T, V>& sum = velocities_[share.body];
      sum = sum + transposed_times(share.pull, x[share.block]);
    }
    factors_.solve_transposed(velocities_);
    for (int i = 0; i < shares_.size(); ++i) {
      for (const Share& share : shares_[i]) {
        x[i] = x[i] - transposed_times(share.response, velocities_[share.body]);
      }
      x[i] = transposed_times(inverses_[i], x[i]);
    }
  }

 private:
  /// One body's part of a block's J, E and D⁻¹ C J.
  struct Share {
    int block, body;
    Mat<T, D, V> jacobian;
    Mat<T, V, D> response;
    Mat<T, D, V> pull;
  };

  bool collect_shares(const BlockRows<T, D>& rows) {
    std::size_t most = 0;
    for (int i = 0; i < rows.size(); ++i) {
      int last = -1;
      for (const auto& entry : rows.jacobian(i)) {
        most += rows.owners[entry.at].body == last ? 0 : 1;
        last = rows.owners[entry.at].body;
      }
    }
    Arena& arena = memory_.arena;
    shares_ = {arena.zeroed<std::size_t>(rows.size() + 1), arena.uninitialised<Share>(most)};
    // Counted from 1, so that bodies that nothing touches get no number.
    const auto numbers = arena.zeroed<int>(rows.body_count);
    if (arena.failed()) return false;

    for (int i = 0; i < rows.size(); ++i) {
      if (arena.gives_up(i)) return false;
      std::size_t& end = shares_.starts[i + 1] = shares_.starts[i];
      const auto share_of = [&](int at) -> Share& {
        int& number = numbers[rows.owners[at].body];
        if (number == 0) number = ++count_;
        for (std::size_t s = shares_.starts[i]; s < end; ++s) {
          if (shares_.items[s].body == number - 1) return shares_.items[s];
        }
        return shares_.items[end++] = {i, number - 1, {}, {}, {}};
      };
      for (const auto& [at, values] : rows.jacobian(i)) {
        Share& share = share_of(at);
        for (int r = 0; r < D; ++r) share.jacobian[r][rows.owners[at].coordinate] += values[r];
      }
      for (const auto& [at, values] : rows.response(i)) {
        share_of(at).response[rows.owners[at].coordinate] = values;
      }
    }
    shares_.items = shares_.items.first(shares_.starts.back());
    return true;
  }

  /// Of I + E D⁻¹ C J, from the blocks of whichever body has fewer.
  Tile tile(int row, int column) const {
    Tile sum{};
    for (int k = 0; k < V && row == column; ++k) sum[k][k] = 1;
    const bool by_row = touching_[row].size() <= touching_[column].size();
    for (const int s : touching_[by_row ? row : column]) {
      const Share& share = shares_.items[s];
      if (coupled_[share.block] == 0) continue;
      for (const Share& other : shares_[share.block]) {
        if (other.body != (by_row ? column : row)) continue;
        add_tile_product(sum, (by_row ? share : other).response, (by_row ? other : share).pull);
      }
    }
    return sum;
  }

  HeapArena memory_;
  int count_ = 0;
  Lists<Share> shares_;  ///< By block.
  Lists<int> touching_;  ///< The shares, by body.
  Span<Mat<T, D>> inverses_;
  Span<int> coupled_, active_;
  Span<Vec<T, V>> velocities_;
  TileLu<T, V> factors_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
