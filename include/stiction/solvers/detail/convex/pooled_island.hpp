// Between one island of pooled rows and convex_newton.hpp. They must have come with a factor of A,
// so that they are the G of velocities with unit mass.
#pragma once

#include <cstddef>
#include <type_traits>

#include "stiction/solvers/detail/convex/convex_blocks.hpp"
#include "stiction/solvers/detail/linear/tiled_rows.hpp"

namespace stiction::detail {

template <class N>
concept HasPooledConvexForm = N::pooled && std::is_same_v<typename N::Number, double>;

inline namespace STICTION_ISA {

template <HasPooledConvexForm N>
class PooledIsland : public ConvexBlocks<N, TiledSpace> {
  using Base = ConvexBlocks<N, TiledSpace>;
  static constexpr int size = TiledRows::size;

 public:
  using Base::Base;

  /// It starts from the operator's impulses. False if the rows are not G or reach too far, or the
  /// arena fails.
  bool load(Arena& arena) {
    if (!measure() || !number_velocities(arena)) return false;
    std::size_t of_blocks = 0, of_rows = 0;
    this->chosen_.for_each(*this->delassus_, [&](const auto& block) {
      const std::size_t count = tiles_of(block).size();
      of_blocks += count;
      of_rows += count * block.dimension;
    });
    const int tiles = (used_ + size - 1) / size;
    this->newton.allocate(arena, tiles, this->counts_);
    this->newton.rows.allocate_lines(arena, of_blocks, of_rows);
    if (arena.failed()) return false;
    this->newton.mass = heaviest_ * tiles;
    this->chosen_.for_each(*this->delassus_, [&](const auto& block) { this->add_block(block); });
    this->newton.start(8 * epsilon<double>);
    return true;
  }

 private:
  /// A block that reaches further, as one on a mesh does, would fill the matrix.
  static constexpr std::size_t most_entries = 96;

  bool measure() {
    bool fits = true;
    this->chosen_.for_each(*this->delassus_, [&]<class Block>(const Block& block) {
      const auto entries = block.given().entries;
      fits = fits && entries.data() == block.given().known_response.data() &&
             entries.size() <= most_entries;
      ++this->counts_[N::Types::template find<typename Block::Constraint>()];
      heaviest_ = maximum(heaviest_, block.rho()[0]);
      for (const auto& entry : entries) {
        first_ = minimum(first_, entry.coordinate);
        last_ = maximum(last_, entry.coordinate);
      }
    });
    return fits && first_ <= last_;
  }

  /// In the order in which the blocks reach them. Whole free bodies start a tile.
  bool number_velocities(Arena& arena) {
    numbers_ = arena.zeroed<int>(last_ - first_ + 1);
    if (arena.failed()) return false;
    this->chosen_.for_each(*this->delassus_, [&](const auto& block) {
      int fresh = 0;
      for (const auto& entry : block.given().entries)
        fresh += numbers_[entry.coordinate - first_] == 0 ? 1 : 0;
      if (fresh == 0) return;
      if (fresh % size == 0) used_ = (used_ + size - 1) / size * size;
      for (const auto& entry : block.given().entries) {
        int& number = numbers_[entry.coordinate - first_];
        if (number == 0) number = ++used_;
      }
    });
    return used_ <= size * most_convex_bodies;
  }
  int number_of(const auto& entry) const { return numbers_[entry.coordinate - first_] - 1; }

  Span<const int> tiles_of(const auto& block) {
    int* end = tiles_.entries;
    for (const auto& entry : block.given().entries) {
      const int tile = number_of(entry) / size;
      if (std::find(tiles_.entries, end, tile) == end) *end++ = tile;
    }
    return {tiles_.entries, static_cast<std::size_t>(end - tiles_.entries)};
  }

  void add_block(const auto& block) {
    const Span<const int> tiles = tiles_of(block);
    const int slot = this->add(block, block.bias(), this->newton.mass / block.rho()[0]);
    auto* const lines = this->newton.rows.add_block(tiles, block.dimension, slot, Base::width);
    const auto impulse = block.impulse(this->delassus_->state());
    for (const auto& entry : block.given().entries) {
      const int tile = number_of(entry) / size, lane = number_of(entry) % size;
      const auto at = std::find(tiles.begin(), tiles.end(), tile) - tiles.begin();
      for (int k = 0; k < block.dimension; ++k) {
        lines[k * tiles.size() + at][lane] = entry.column[k];
        this->newton.y[tile][lane] += entry.column[k] * impulse[k];
      }
    }
  }

  Span<int> numbers_;  ///< From 1 on, of the velocities from `first_` on.
  Vec<int, most_entries> tiles_;
  int first_ = (std::numeric_limits<int>::max)(), last_ = -1, used_ = 0;
  double heaviest_ = 0;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
