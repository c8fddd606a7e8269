// The schedule of a large problem. Its constraints are cut into tiles whose bodies stay in the
// cache while all their colours run. A bundle of islands is one tile, in list order, unless it is
// too large; then it is cut in the order of its bodies.
//
// Tiles are coloured in their turn, into phases: those of one phase can run on different threads.
#pragma once

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>

#include "stiction/problem/detail/schedule/islands.hpp"

namespace stiction::detail {

/// In constraints: the largest bundle that stays whole, and the tiles of a larger one.
inline constexpr int largest_whole = 16384;
inline constexpr int tile_size = 2048;

/// Schedules the constraints of one type.
class Tiler {
 public:
  static constexpr std::size_t most_tiles(std::size_t edges, std::size_t bundles) {
    return bundles + edges / tile_size;
  }

  /// If every constraint had a batch to itself.
  static constexpr std::size_t bytes(std::size_t edges, std::size_t bodies, std::size_t bundles,
                                     std::size_t width) {
    const std::size_t tiles = most_tiles(edges, bundles);
    return 2 * Arena::bytes<int>(bodies + 2) + Arena::bytes<Edge>(edges) +
           3 * Arena::bytes<int>(edges) + 2 * Arena::bytes<Colours>(bodies) +
           Arena::bytes<Draft>(tiles) + Arena::bytes<Stage>(most_stages(edges, tiles)) +
           Arena::bytes<int>(edges * width) + Arena::bytes<Tile>(tiles) +
           Arena::bytes<Phase>(tiles);
  }

  static Schedule schedule(Arena& arena, Span<const Edge> edges, const Numbering& numbering,
                           int width) {
    if (edges.empty() || arena.failed()) return {};
    Tiler tiler(arena, edges.size(), numbering, width);
    if (arena.failed()) return {};
    tiler.sort(edges, numbering);
    tiler.cut(numbering.bundles);
    return tiler.finish(arena);
  }

 private:
  struct Draft {
    Tile tile;
    int phase, size;
  };

  Tiler(Arena& arena, std::size_t edges, const Numbering& numbering, int width)
      : width_(width),
        firsts_(arena.zeroed<int>(numbering.ranks.size() + 2)),
        cursors_(arena.uninitialised<int>(numbering.ranks.size())),
        sorted_(arena.uninitialised<Edge>(edges)),
        indices_(arena.uninitialised<int>(edges)),
        places_(arena.uninitialised<int>(edges)),
        taken_(arena.zeroed<Colours>(numbering.ranks.size())),
        phases_taken_(arena.zeroed<Colours>(numbering.ranks.size())),
        drafts_(arena.uninitialised<Draft>(most_tiles(edges, numbering.bundles.size() - 1))) {
    schedule_.stages = arena.uninitialised<Stage>(most_stages(edges, drafts_.size())).first(0);
  }

  /// A stable counting sort by the later of an edge's bodies. All bodies of a whole bundle share
  /// the cursor of its first.
  void sort(Span<const Edge> edges, const Numbering& numbering) {
    const int* const ranks = numbering.ranks.data();
    for (const auto [a, b] : edges) ++firsts_[(std::max)(ranks[a], ranks[b]) + 2];
    for (std::size_t i = 2; i < firsts_.size(); ++i) firsts_[i] += firsts_[i - 1];
    for (std::size_t k = 1; k < numbering.bundles.size(); ++k) {
      const int first = numbering.bundles[k - 1];
      const int last = numbering.bundles[k];
      const bool whole = firsts_[last + 1] - firsts_[first + 1] <= largest_whole;
      for (int rank = first; rank < last; ++rank) cursors_[rank] = (whole ? first : rank) + 1;
      firsts_[last] = whole && last > first + 1 ? firsts_[last + 1] : firsts_[last];
    }
    for (std::size_t i = 0; i < edges.size(); ++i) {
      const Edge ranked{ranks[edges[i].a], ranks[edges[i].b]};
      const int at = firsts_[cursors_[(std::max)(ranked.a, ranked.b)]]++;
      sorted_[at] = ranked;
      indices_[at] = static_cast<int>(i);
    }
  }

  /// After the sort, the edges of the ranks before r end at firsts_[r].
  void cut(Span<const int> bundles) {
    for (std::size_t k = 0; k + 1 < bundles.size(); ++k) {
      int first = firsts_[bundles[k]];
      const int last = firsts_[bundles[k + 1]];
      int tiles = last - first <= largest_whole ? 1 : (last - first) / tile_size;
      for (; first < last; --tiles) {
        const int size = (last - first) / tiles;
        // A bundle that sleeps must not hold back another's bodies.
        assert(within(sorted_.subspan(first, size), bundles[k], bundles[k + 1]));
        add_tile(first, size, static_cast<int>(k));
        first += size;
      }
    }
  }

  /// Whether the moving bodies of these edges have ranks from `first` up to `last`.
  static bool within(Span<const Edge> edges, int first, int last) {
    const auto inside = [=](int rank) { return rank == 0 || (rank >= first && rank < last); };
    return std::all_of(edges.begin(), edges.end(),
                       [&](Edge edge) { return inside(edge.a) && inside(edge.b); });
  }

  void add_tile(int first, int size, int bundle) {
    assert(size > 0 && size <= largest_whole && tiles_ < std::ssize(drafts_));
    const auto edges = sorted_.subspan(first, size);
    const int first_stage = static_cast<int>(schedule_.stages.size());
    colour(edges, taken_.data(), width_, &places_[first], schedule_);

    Colours used = 0;
    phases_taken_[0] = 0;
    for (const auto [a, b] : edges) used |= phases_taken_[a] | phases_taken_[b];
    const int phase = std::countr_one(used);
    for (const auto [a, b] : edges) {
      phases_taken_[a] |= only(phase);
      phases_taken_[b] |= only(phase);
    }
    const int stages = static_cast<int>(schedule_.stages.size()) - first_stage;
    drafts_[tiles_++] = {{first_stage, stages, bundle}, phase, size};
  }

  Schedule finish(Arena& arena) {
    Schedule& s = schedule_;
    s.places = arena.uninitialised<int>(sorted_.size());
    s.members = no_members(arena, s.batches, width_);
    s.tiles = arena.uninitialised<Tile>(tiles_);
    s.phases = arena.uninitialised<Phase>(tiles_);
    if (arena.failed()) return {};
    for (std::size_t i = 0; i < sorted_.size(); ++i) seat(s, indices_[i], places_[i]);

    std::size_t phases = 0;
    for (int phase = 0, listed = 0; listed < tiles_; ++phase) {
      const int first = listed;
      int total = 0;
      int largest = 0;
      for (const Draft& draft : drafts_.first(tiles_)) {
        if (draft.phase != phase) continue;
        s.tiles[listed++] = draft.tile;
        total += draft.size;
        largest = (std::max)(largest, draft.size);
      }
      assert(listed > first);  // Greedy colouring skips no phase.
      // Tiles that found every phase taken may share bodies, so they run in turn.
      const bool even = phase < colour_count && total - largest > largest / 2;
      s.phases[phases++] = {first, listed - first, even};
    }
    s.phases = s.phases.first(phases);
    return s;
  }

  int width_;
  Span<int> firsts_, cursors_;
  Span<Edge> sorted_;  ///< Between ranks.
  Span<int> indices_, places_;
  Span<Colours> taken_, phases_taken_;
  Span<Draft> drafts_;
  int tiles_ = 0;
  Schedule schedule_;
};

}  // namespace stiction::detail
