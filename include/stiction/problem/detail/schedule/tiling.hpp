// The schedule of a large problem. Its constraints are cut into parts whose bodies stay in the
// cache while all their colours run. A bundle of islands is one part, in list order, unless it is
// too large; then it is cut in the order of its bodies.
//
// A tile is as few consecutive parts as keep the tiles on either side of it apart. So there are two
// phases, and the tiles of one can run on different threads.
#pragma once

#include <algorithm>
#include <cassert>
#include <climits>
#include <cstddef>

#include "stiction/problem/detail/schedule/islands.hpp"

namespace stiction::detail {

/// In constraints: the parts of a bundle that is cut. Beyond 16 parts, which are enough for the
/// threads, they grow to twice this, and so fill their lanes better.
inline constexpr int tile_size = 2048;

/// The largest bundle that stays whole: 4,096 manifolds of the mean size.
inline int largest_whole(Span<const Edge> edges) {
  std::size_t pairs = 1;
  for (std::size_t i = 1; i < edges.size(); ++i) pairs += edges[i] == edges[i - 1] ? 0 : 1;
  return static_cast<int>(
      std::clamp<std::size_t>(4096 * edges.size() / pairs, 4096, std::size_t{4096} * most_points));
}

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
           3 * Arena::bytes<int>(edges) + Arena::bytes<Colours>(bodies) +
           Arena::bytes<Draft>(tiles) + Arena::bytes<Stage>(most_stages(edges, tiles)) +
           Arena::bytes<int>(edges * width) + Arena::bytes<Tile>(tiles) + Arena::bytes<Phase>(2);
  }

  static Schedule schedule(Arena& arena, Span<const Edge> edges, const Numbering& numbering,
                           int width, int whole) {
    if (edges.empty() || arena.failed()) return {};
    Tiler tiler(arena, edges.size(), numbering, width);
    if (arena.failed()) return {};
    tiler.sort(edges, numbering, whole);
    tiler.cut(numbering.bundles, whole);
    tiler.join();
    return tiler.finish(arena);
  }

 private:
  struct Draft {
    Tile tile;
    int lowest, highest;  ///< Of the ranks of its moving bodies.
    int phase = 0;
  };

  Tiler(Arena& arena, std::size_t edges, const Numbering& numbering, int width)
      : width_(width),
        firsts_(arena.zeroed<int>(numbering.ranks.size() + 2)),
        cursors_(arena.uninitialised<int>(numbering.ranks.size())),
        sorted_(arena.uninitialised<Edge>(edges)),
        indices_(arena.uninitialised<int>(edges)),
        places_(arena.uninitialised<int>(edges)),
        taken_(arena.zeroed<Colours>(numbering.ranks.size())),
        drafts_(arena.uninitialised<Draft>(most_tiles(edges, numbering.bundles.size() - 1))) {
    schedule_.stages = arena.uninitialised<Stage>(most_stages(edges, drafts_.size())).first(0);
  }

  /// A stable counting sort by the later of an edge's bodies. All bodies of a whole bundle share
  /// the cursor of its first.
  void sort(Span<const Edge> edges, const Numbering& numbering, int largest) {
    const int* const ranks = numbering.ranks.data();
    for (const auto [a, b] : edges) ++firsts_[(std::max)(ranks[a], ranks[b]) + 2];
    for (std::size_t i = 2; i < firsts_.size(); ++i) firsts_[i] += firsts_[i - 1];
    for (std::size_t k = 1; k < numbering.bundles.size(); ++k) {
      const int first = numbering.bundles[k - 1];
      const int last = numbering.bundles[k];
      const bool whole = firsts_[last + 1] - firsts_[first + 1] <= largest;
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
  void cut(Span<const int> bundles, int largest) {
    for (std::size_t k = 0; k + 1 < bundles.size(); ++k) {
      int first = firsts_[bundles[k]];
      const int last = firsts_[bundles[k + 1]];
      const int most = last - first <= largest ? 1 : (last - first) / tile_size;
      int tiles = (std::max)((std::min)(most, 16), most / 2);
      for (; first < last; --tiles) {
        const int size = (last - first) / tiles;
        // A bundle that is set aside must not hold back another's bodies.
        assert(within(sorted_.subspan(first, size), bundles[k], bundles[k + 1]));
        add_part(first, size, static_cast<int>(k));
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

  void add_part(int first, int size, int bundle) {
    assert(size > 0 && tiles_ < std::ssize(drafts_));
    const auto edges = sorted_.subspan(first, size);
    const int first_stage = static_cast<int>(schedule_.stages.size());
    colour(edges, taken_.data(), width_, &places_[first], schedule_);

    int lowest = INT_MAX, highest = 0;
    for (const auto [a, b] : edges) {
      lowest = (std::min)({lowest, a == 0 ? INT_MAX : a, b == 0 ? INT_MAX : b});
      highest = (std::max)({highest, a, b});
    }
    const int stages = static_cast<int>(schedule_.stages.size()) - first_stage;
    drafts_[tiles_++] = {{first_stage, stages, bundle}, lowest, highest};
  }

  /// From parts to tiles. Bundles have no rank in common, so no tile spans two.
  void join() {
    for (int k = tiles_ - 1; k > 0; --k)
      drafts_[k - 1].lowest = (std::min)(drafts_[k - 1].lowest, drafts_[k].lowest);
    int last = 0;
    for (int k = 1; k < tiles_; ++k) {
      Draft part = drafts_[k];
      if (last > 0 && part.lowest <= drafts_[last - 1].highest) {
        drafts_[last].tile.count += part.tile.count;
        drafts_[last].highest = part.highest;
        continue;
      }
      part.phase = part.lowest <= drafts_[last].highest ? 1 - drafts_[last].phase : 0;
      drafts_[++last] = part;
    }
    tiles_ = last + 1;
  }

  Schedule finish(Arena& arena) {
    Schedule& s = schedule_;
    s.places = arena.uninitialised<int>(sorted_.size());
    s.members = no_members(arena, s.batches, width_);
    s.tiles = arena.uninitialised<Tile>(tiles_);
    s.phases = arena.uninitialised<Phase>(2);
    if (arena.failed()) return {};
    for (std::size_t i = 0; i < sorted_.size(); ++i) seat(s, indices_[i], places_[i]);

    for (int phase = 0, listed = 0; phase < 2; ++phase) {
      const int first = listed;
      for (const Draft& draft : drafts_.first(tiles_)) {
        if (draft.phase == phase) s.tiles[listed++] = draft.tile;
      }
      s.phases[phase] = {first, listed - first};
    }
    if (s.phases[1].count == 0) s.phases = s.phases.first(1);
    return s;
  }

  int width_;
  Span<int> firsts_, cursors_;
  Span<Edge> sorted_;  ///< Between ranks.
  Span<int> indices_, places_;
  Span<Colours> taken_;
  Span<Draft> drafts_;
  int tiles_ = 0;
  Schedule schedule_;
};

}  // namespace stiction::detail
