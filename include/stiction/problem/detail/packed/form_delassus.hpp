// Forming G = J A⁻¹ J', the Delassus matrix without its compliance, tile by tile.
//
// `Rows` has size(), velocity_count(), and for each block jacobian(i) and response(i): lists of
// (velocity, values), with a Vec of values for a block or one number for a single row.
#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "stiction/core/detail/lists.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

/// sum += a b'
template <std::floating_point T>
void add_outer(T& sum, T a, T b) {
  sum += a * b;
}
template <class U, class T, int D>
STICTION_INLINE void add_outer(Mat<U, D>& sum, const Vec<T, D>& a, const Vec<T, D>& b) {
  for (int r = 0; r < D; ++r) {
    STICTION_UNROLL
    for (int c = 0; c < D; ++c) sum[r][c] += static_cast<U>(a[r]) * static_cast<U>(b[c]);
  }
}

/// A block whose impulse changes some velocity, and by how much.
template <class Values>
struct Mover {
  int block;
  const Values* values;
};

/// What `add_delassus` takes from its arena, for so many entries of A⁻¹ J'.
constexpr std::size_t delassus_bytes(std::size_t velocities, std::size_t responses) {
  return Lists<Mover<void>>::bytes(velocities, responses);
}

/// Adds G to the tiles that tile_at(i, j) points to, row after row, beginning each with (i, i). It
/// asks only for tiles whose blocks share a velocity. False if it is given null, or lacks memory.
template <class Rows>
bool add_delassus(Arena& arena, const Rows& rows, const auto& tile_at) {
  const auto values_of = [](const auto& entry) {
    const auto& [at, values] = entry;
    return &values;
  };
  using Values = std::remove_cvref_t<decltype(*values_of(rows.response(0)[0]))>;
  const auto movers = Lists<Mover<Values>>::of(arena, rows.velocity_count(), [&](const auto& add) {
    for (int j = 0; j < rows.size(); ++j) {
      for (const auto& entry : rows.response(j)) add(entry.at, {j, values_of(entry)});
    }
  });
  if (arena.failed()) return false;
  for (int i = 0; i < rows.size(); ++i) {
    if (arena.gives_up(i) || tile_at(i, i) == nullptr) return false;
    for (const auto& [at, column] : rows.jacobian(i)) {
      for (const auto& [j, moved] : movers[at]) {
        auto* const tile = tile_at(i, j);
        if (tile == nullptr) return false;
        add_outer(*tile, column, *moved);
      }
    }
  }
  return true;
}

/// G in compressed rows, each with its diagonal tile first.
template <class Tile>
struct SparseDelassus {
  Lists<int> columns;
  Span<Tile> tiles;  ///< One for each of the columns' items, and then one of zeros.

  /// False if it would have more than `most` tiles, or the arena fails.
  bool form(Arena& arena, const auto& rows, std::size_t most) {
    columns = {arena.zeroed<std::size_t>(rows.size() + 1), {}};
    const auto ends = arena.uninitialised<std::size_t>(rows.size());  // Of each column's last tile.
    Tile unused{};
    for (bool filling = false; !arena.failed(); filling = true) {
      std::size_t used = 0;
      for (std::size_t& end : ends) end = 0;
      const auto tile_at = [&](int i, int j) -> Tile* {
        if (ends[j] <= columns.starts[i]) {
          if (used == most) return nullptr;
          if (filling) columns.items[used] = j;
          columns.starts[i + 1] = ends[j] = ++used;
        }
        return filling ? &tiles[ends[j] - 1] : &unused;
      };
      if (!add_delassus(arena, rows, tile_at)) return false;
      if (filling) return true;
      columns.items = arena.uninitialised<int>(used);
      tiles = arena.zeroed<Tile>(used + 1);
    }
    return false;
  }
};

}  // namespace stiction::detail
