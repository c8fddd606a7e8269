// A symmetric positive definite matrix of V by V tiles, to be added up and factorised by Cholesky's
// method. edges(use) calls use(number, a, b) for each pair of nodes that has a tile; several
// numbers may share one.
#pragma once

#include <cstddef>

#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/solvers/detail/linear/tile_lu.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

template <int V>
class TileMatrix {
 protected:
  using Lines = PaddedLine<double, V, native_width<double>>;
  using Line = typename Lines::Line;
  using Registers = typename Lines::Registers;
  using S = typename Lines::S;
  using Tile = Vec<Line, V>;

 public:
  /// Of tiles: in one factorisation, and in the factor.
  double products() const { return factors_.elimination().products / 2; }
  double entries() const { return static_cast<double>(factors_.elimination().starts.back()); }

  /// In place.
  void solve(Span<Line> x) { factors_.solve(x); }

 protected:
  bool analyse(Arena& arena, int nodes, const auto& edges, Budget& budget,
               const auto&... find_order) {
    const auto graph = Lists<int>::of(arena, nodes, [&](const auto& add) {
      edges([&](int /*number*/, int a, int b) { add(a, b); });
    });
    return !arena.failed() && factors_.analyse(arena, graph, budget, find_order...);
  }

  /// For edges whose numbers are below `count`.
  bool allocate(Arena& arena, std::size_t count, const auto& edges) {
    const Elimination& plan = factors_.elimination();
    tiles_ = arena.uninitialised<Tile>(plan.order.size() + plan.earlier.items.size());
    edges_ = arena.uninitialised<std::size_t>(count);
    all_ = arena.uninitialised<int>(plan.order.size());
    const auto earlier = arena.uninitialised<int>(count);
    if (arena.failed()) return false;
    const auto by_later = Lists<int>::of(arena, plan.order.size(), [&](const auto& add) {
      edges([&](int number, int a, int b) {
        add(maximum(plan.position[a], plan.position[b]), number);
        earlier[number] = minimum(plan.position[a], plan.position[b]);
      });
    });
    const auto tile_of = arena.uninitialised<std::size_t>(plan.order.size());
    if (!factors_.allocate(arena)) return false;
    for (std::size_t k = 0; k < all_.size(); ++k) {
      all_[k] = 1;
      for (std::size_t e = plan.earlier.starts[k]; e < plan.earlier.starts[k + 1]; ++e)
        tile_of[plan.earlier.items[e]] = all_.size() + e;
      for (const int number : by_later[k]) edges_[number] = tile_of[earlier[number]];
    }
    return true;
  }

  void set_identity() {
    set_zero(tiles_);
    for (std::size_t i = 0; i < all_.size(); ++i) {
      for (int k = 0; k < V; ++k) tiles_[i][k][k] = 1;
    }
  }
  STICTION_DEVICE Tile& diagonal(int node) { return tiles_[node]; }
  /// Its rows are those of the later node.
  STICTION_DEVICE Tile& edge(std::size_t number) { return tiles_[edges_[number]]; }
  bool is_later(int a, int b) const {
    return factors_.elimination().position[a] > factors_.elimination().position[b];
  }

  /// tile += Σ line(i) registers(i)'
  STICTION_INLINE static void add_products(int count, const auto& line, const auto& registers,
                                           Tile& tile) {
    Vec<Registers, V> sums;
    STICTION_UNROLL
    for (int k = 0; k < V; ++k) copy(Lines::read(tile[k]), sums[k]);
    for (int i = 0; i < count; ++i) {
      STICTION_UNROLL
      for (int k = 0; k < V; ++k) copy(sums[k] + S(line(i)[k]) * registers(i), sums[k]);
    }
    STICTION_UNROLL
    for (int k = 0; k < V; ++k) Lines::write(sums[k], tile[k]);
  }

  /// False if a pivot is not positive.
  bool factorise() {
    return factors_.factorise(
        all_, [this](int node) -> const Tile& { return tiles_[node]; },
        [this](std::size_t e, int /*k*/, int /*j*/) -> const Tile& {
          return tiles_[all_.size() + e];
        });
  }

 private:
  Span<Tile> tiles_;         ///< Of the nodes, and then of the edges.
  Span<std::size_t> edges_;  ///< Each number's tile.
  Span<int> all_;
  TileLu<double, V, true> factors_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
