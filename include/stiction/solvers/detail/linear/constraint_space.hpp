// Solves (D + C G) x = b with an unknown for each row. G = J A⁻¹ J' is assembled, and D and C are
// block diagonal. A block whose C is zero, such as an open contact, drops out.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "stiction/solvers/detail/linear/dense_space.hpp"
#include "stiction/solvers/detail/linear/tile_lu.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

template <class T, int D>
class ConstraintSpace {
  using Tile = Mat<T, D>;

 public:
  /// Assembles G and orders it. False if that, or the factors, would pass the limit in bytes.
  bool analyse(const Assembly<T, D>& assembly, std::size_t limit) {
    const int count = assembly.size();
    struct Mover {
      int block;
      const Vec<T, D>* values;
    };
    const auto movers = Lists<Mover>::of(assembly.velocity_count(), [&](const auto& add) {
      for (int j = 0; j < count; ++j) {
        for (const auto& entry : assembly.response(j)) add(entry.at, Mover{j, &entry.values});
      }
    });

    constexpr std::size_t tile_bytes = 2 * sizeof(Tile) + 12 * sizeof(int);  // With the ordering's.
    std::vector<std::size_t> where(count);
    for (int i = 0; i < count; ++i) {
      const std::size_t first = tiles_.size();
      const auto tile = [&](int j) -> Tile& {
        if (where[j] < first || where[j] >= tiles_.size() || graph_.items[where[j]] != j) {
          where[j] = tiles_.size();
          graph_.items.push_back(j);
          tiles_.push_back({});
        }
        return tiles_[where[j]];
      };
      tile(i);  // The diagonal comes first.
      for (const auto& [at, column] : assembly.jacobian(i)) {
        for (const auto& [j, moved] : movers[at]) {
          Tile& sum = tile(j);
          for (int r = 0; r < D; ++r) sum[r] = sum[r] + column[r] * *moved;
        }
      }
      graph_.close();
      if (tiles_.size() > limit / tile_bytes) return false;
    }
    limit -= tiles_.size() * tile_bytes;
    return elimination_.analyse(graph_, limit / TileLu<T, D>::entry_bytes);
  }

  /// Multiply-adds in one factorisation, at most.
  double cost() const { return elimination_.products * D * D * D; }

  bool factorise(std::span<const Coefficients<T, D>> blocks) {
    blocks_ = blocks;
    if (pairs_.empty()) prepare();
    coupled_.resize(blocks.size());
    for (std::size_t i = 0; i < blocks.size(); ++i) coupled_[i] = blocks[i].coupled() ? 1 : 0;
    return factors_.factorise([&](int i) { return coupled_[i] != 0; },
                              [&](int i) {
                                return blocks[i].own +
                                       product(blocks[i].coupling, tiles_[graph_.starts[i]]);
                              },
                              [&](std::size_t e, int k, int j) {
                                return std::pair{product(blocks[k].coupling, tiles_[pairs_[e][0]]),
                                                 product(blocks[j].coupling, tiles_[pairs_[e][1]])};
                              });
  }

  /// Needs D = I wherever C = 0.
  void solve(FieldOf<T, D> x) {
    for (int i = 0; i < graph_.size(); ++i) {
      if (coupled_[i] == 0) continue;
      Vec<T, D> known{};
      for (std::size_t e = graph_.starts[i]; e < graph_.starts[i + 1]; ++e) {
        if (coupled_[graph_.items[e]] == 0) known = known + times(tiles_[e], x[graph_.items[e]]);
      }
      x[i] = x[i] - times(blocks_[i].coupling, known);
    }
    factors_.solve(x);
  }

 private:
  /// Finds the two tiles of each edge. One that G lacks is a zero tile, added at the end.
  void prepare() {
    const std::size_t zero = tiles_.size();
    tiles_.push_back({});
    const auto& [order, position, earlier, starts, products] = elimination_;
    pairs_.assign(earlier.items.size() + 1, {zero, zero});
    struct Above {
      int from;
      std::size_t tile;
    };
    const auto columns = Lists<Above>::of(order.size(), [&](const auto& add) {
      for (int i = 0; i < graph_.size(); ++i) {
        for (std::size_t e = graph_.starts[i]; e < graph_.starts[i + 1]; ++e) {
          const int k = position[graph_.items[e]];
          if (position[i] < k) add(k, Above{position[i], e});
        }
      }
    });
    std::vector<std::size_t> edge(order.size());
    for (int k = 0; k < graph_.size(); ++k) {
      for (std::size_t e = earlier.starts[k]; e < earlier.starts[k + 1]; ++e)
        edge[earlier.items[e]] = e;
      for (std::size_t e = graph_.starts[order[k]]; e < graph_.starts[order[k] + 1]; ++e) {
        if (const int j = position[graph_.items[e]]; j < k) pairs_[edge[j]][0] = e;
      }
      for (const Above& above : columns[k]) pairs_[edge[above.from]][1] = above.tile;
    }
    factors_.prepare(elimination_);
  }

  Lists<int> graph_;
  std::vector<Tile> tiles_;
  std::vector<Vec<std::size_t, 2>> pairs_;
  std::vector<int> coupled_;
  std::span<const Coefficients<T, D>> blocks_;
  Elimination elimination_;
  TileLu<T, D> factors_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
