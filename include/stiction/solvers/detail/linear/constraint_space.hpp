// Solves (D + C G) x = b with an unknown for each row, by a sparse LU. A block whose C is zero,
// such as an open contact, drops out.
#pragma once

#include <cstddef>

#include "stiction/problem/detail/block_rows.hpp"
#include "stiction/solvers/detail/linear/coefficients.hpp"
#include "stiction/solvers/detail/linear/tile_lu.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

template <class T, int D>
class ConstraintSpace {
  using Tile = Mat<T, D>;

 public:
  /// Forms G and orders it. False if that, or the factors, would pass the budget.
  template <class U>
  bool analyse(const BlockRows<U, D>& rows, Budget& budget) {
    memory_.workspace.charge_to(budget);
    return g_.form(memory_.arena, rows, budget.bytes / sizeof(Tile)) &&
           factors_.analyse(memory_.arena, g_.columns, budget);
  }

  /// Multiply-adds in one factorisation, at most.
  double cost() const { return factors_.elimination().products * D * D * D; }

  /// For the space that was not chosen.
  void release() { memory_.release(); }

  /// Takes the memory for the factors. False if there is none.
  bool allocate() {
    Arena& arena = memory_.arena;
    const Elimination& plan = factors_.elimination();
    coupled_ = arena.uninitialised<int>(plan.order.size());
    mirrors_ = arena.uninitialised<Mirror>(plan.earlier.items.size());
    const auto edges = arena.uninitialised<std::size_t>(plan.order.size());
    const auto above = Lists<Above>::of(arena, plan.order.size(), [&](const auto& add) {
      for (int i = 0; i < g_.columns.size(); ++i) {
        for (std::size_t e = g_.columns.starts[i]; e < g_.columns.starts[i + 1]; ++e) {
          const int k = plan.position[g_.columns.items[e]];
          if (plan.position[i] < k) add(k, {plan.position[i], e});
        }
      }
    });
    if (!factors_.allocate(arena)) return false;

    const std::size_t zero = g_.tiles.size() - 1;  // For a tile whose mirror alone is in G.
    for (int k = 0; k < g_.columns.size(); ++k) {
      for (std::size_t e = plan.earlier.starts[k]; e < plan.earlier.starts[k + 1]; ++e) {
        edges[plan.earlier.items[e]] = e;
        mirrors_[e] = {zero, zero};
      }
      const int i = plan.order[k];
      for (std::size_t e = g_.columns.starts[i]; e < g_.columns.starts[i + 1]; ++e) {
        if (const int j = plan.position[g_.columns.items[e]]; j < k) mirrors_[edges[j]].left = e;
      }
      for (const auto [from, tile] : above[k]) mirrors_[edges[from]].above = tile;
    }
    return true;
  }

  bool factorise(Span<const Coefficients<T, D>> blocks) {
    blocks_ = blocks;
    for (std::size_t i = 0; i < blocks.size(); ++i) coupled_[i] = blocks[i].coupled() ? 1 : 0;
    const auto tile = [&](int i, std::size_t e, Tile sum = {}) {
      add_tile_product(sum, blocks[i].coupling, g_.tiles[e]);
      return sum;
    };
    return factors_.factorise(
        coupled_, [&](int i) { return tile(i, g_.columns.starts[i], blocks[i].own); },
        [&](std::size_t e, int k, int j) {
          return Vec{tile(k, mirrors_[e].left), tile(j, mirrors_[e].above)};
        });
  }

  /// A block that has dropped out has x = b, which the others take to their right side.
  void solve(FieldOf<T, D> x) {
    for (int i = 0; i < g_.columns.size(); ++i) {
      Vec<T, D> known{};
      for_each_dropped(i, [&](int j, const Tile& tile) { known = known + times(tile, x[j]); });
      x[i] = x[i] - times(blocks_[i].coupling, known);
    }
    factors_.solve(x);
  }

  void solve_transposed(FieldOf<T, D> x) {
    factors_.solve_transposed(x);
    for (int i = 0; i < g_.columns.size(); ++i) {
      const auto known = transposed_times(blocks_[i].coupling, x[i]);
      for_each_dropped(
          i, [&](int j, const Tile& tile) { x[j] = x[j] - transposed_times(tile, known); });
    }
  }

 private:
  /// The tiles (k, j) and (j, k) of an edge, where j is eliminated first.
  struct Mirror {
    std::size_t left, above;
  };
  struct Above {
    int from;
    std::size_t tile;
  };

  /// Calls use(j, G_ij) for the neighbours of a block that have dropped out, if it has not.
  void for_each_dropped(int i, const auto& use) const {
    if (coupled_[i] == 0) return;
    for (std::size_t e = g_.columns.starts[i]; e < g_.columns.starts[i + 1]; ++e) {
      if (const int j = g_.columns.items[e]; coupled_[j] == 0) use(j, g_.tiles[e]);
    }
  }

  HeapArena memory_;
  SparseDelassus<Tile> g_;
  Span<Mirror> mirrors_;
  Span<int> coupled_;
  Span<const Coefficients<T, D>> blocks_;
  TileLu<T, D> factors_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
