// Taking a task through a schedule. The order of the sum is fixed, so that it gives the same bits
// for any number of threads: a colour is cut into pieces of about 256 constraints, and the pieces
// of a tile, and then the tiles, are added in order.
#pragma once

#include <cstddef>
#include <span>

#include "stiction/core/executor.hpp"
#include "stiction/problem/detail/schedule/bundles.hpp"
#include "stiction/problem/detail/packed/task.hpp"

namespace stiction::detail {

inline constexpr int task_size = 256;

/// The pieces of a colour go to the executor. `results` has room for one sum a piece.
template <class T, class Exec>
Sums<T> run_stages(const Task<T>& task, std::span<const Stage> stages, const Exec& executor,
                   std::span<Sums<T>> results) {
  Sums<T> total{};
  const int length = task_size / task.width;
  for (std::size_t s = 0; s < stages.size(); ++s) {
    const Stage stage = stages[task.reversed ? stages.size() - 1 - s : s];
    // The last piece takes a remainder of up to half a piece.
    const int pieces = stage.serial ? 1 : (stage.count + length / 2 - 1) / length;
    if (pieces <= 1) {
      total = total + task(stage);
      continue;
    }
    const auto piece = [&](int p) {
      const int first = p * length;
      return task({stage.first + first, p + 1 < pieces ? length : stage.count - first, false});
    };
    if constexpr (is_serial<Exec>) {
      for (int p = 0; p < pieces; ++p) total = total + piece(p);
    } else {
      executor.run(pieces, [&](int p) { results[p] = piece(p); });
      for (int p = 0; p < pieces; ++p) total = total + results[p];
    }
  }
  return total;
}

/// The tiles of an even phase go to the executor. Each adds its first sum to its bundle's.
template <class T, class Exec>
Sums<T> run_tiles(const Task<T>& task, const Exec& executor, std::span<Sums<T>> results,
                  std::span<Bundle<T>> bundles, bool sleepers_too) {
  const Schedule& schedule = *task.schedule;
  const auto run_tile = [&](const Tile& tile, const auto& inner) {
    if (bundles[tile.bundle].asleep && !sleepers_too) return Sums<T>{};
    return run_stages(task, schedule.stages.subspan(tile.first, tile.count), inner, results);
  };
  Sums<T> total{};
  for (const Phase& phase : schedule.phases) {
    const auto tiles = schedule.tiles.subspan(phase.first, phase.count);
    const bool at_once = phase.even && !is_serial<Exec>;
    if (at_once)
      executor.run(phase.count, [&](int t) { results[t] = run_tile(tiles[t], Serial{}); });
    for (int t = 0; t < phase.count; ++t) {
      const Sums<T> sums = at_once ? results[t] : run_tile(tiles[t], executor);
      bundles[tiles[t].bundle].sum += sums[0];
      total = total + sums;
    }
  }
  return total;
}

}  // namespace stiction::detail
