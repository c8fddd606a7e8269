// The schedule of a large problem. Its constraints are cut into tiles whose bodies stay in the
// cache while all their colours run. A bundle of islands is one tile, in list order, unless it is
// too large; then it is cut in the order of its bodies.
//
// Tiles are coloured in their turn, into phases: those of one phase can run on different threads.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>

#include "stiction/problem/detail/schedule/islands.hpp"

namespace stiction::detail {

/// In constraints: the largest bundle that stays whole, and the tiles of a larger one.
inline constexpr int largest_whole = 16384;
inline constexpr int tile_size = 2048;

/// Schedules the constraints of one type.
class Tiler {
 public:
  static constexpr std::size_t most_tiles(std::size_t links, std::size_t bundles) {
    return bundles + links / tile_size;
  }

  /// If every constraint had a batch to itself.
  static constexpr std::size_t bytes(std::size_t links, std::size_t bodies, std::size_t bundles,
                                     std::size_t width) {
    const std::size_t tiles = most_tiles(links, bundles);
    return 2 * Arena::bytes<int>(bodies + 2) + Arena::bytes<Link>(links) +
           3 * Arena::bytes<int>(links) + 2 * Arena::bytes<Colours>(bodies) +
           Arena::bytes<Draft>(tiles) + Arena::bytes<Stage>(most_stages(links, tiles)) +
           Arena::bytes<int>(links * width) + Arena::bytes<Tile>(tiles) +
           Arena::bytes<Phase>(tiles);
  }

  static Schedule schedule(Arena& arena, std::span<const Link> links, const Numbering& numbering,
                           int width) {
    if (links.empty() || arena.failed()) return {};
    Tiler tiler(arena, links.size(), numbering, width);
    if (arena.failed()) return {};
    tiler.sort(links, numbering);
    tiler.cut(numbering.bundles);
    return tiler.finish(arena);
  }

 private:
  struct Draft {
    Tile tile;
    int phase, size;
  };

  Tiler(Arena& arena, std::size_t links, const Numbering& numbering, int width)
      : width_(width),
        firsts_(arena.zeroed<int>(numbering.ranks.size() + 2)),
        cursors_(arena.uninitialised<int>(numbering.ranks.size())),
        sorted_(arena.uninitialised<Link>(links)),
        indices_(arena.uninitialised<int>(links)),
        places_(arena.uninitialised<int>(links)),
        taken_(arena.zeroed<Colours>(numbering.ranks.size())),
        phases_taken_(arena.zeroed<Colours>(numbering.ranks.size())),
        drafts_(arena.uninitialised<Draft>(most_tiles(links, numbering.bundles.size() - 1))) {
    schedule_.stages = arena.uninitialised<Stage>(most_stages(links, drafts_.size())).first(0);
  }

  /// A stable counting sort by the later of a link's bodies. All bodies of a whole bundle share
  /// the cursor of its first.
  void sort(std::span<const Link> links, const Numbering& numbering) {
    const int* const ranks = numbering.ranks.data();
    for (const auto [a, b] : links) ++firsts_[(std::max)(ranks[a], ranks[b]) + 2];
    for (std::size_t i = 2; i < firsts_.size(); ++i) firsts_[i] += firsts_[i - 1];
    for (std::size_t k = 1; k < numbering.bundles.size(); ++k) {
      const int first = numbering.bundles[k - 1];
      const int last = numbering.bundles[k];
      const bool whole = firsts_[last + 1] - firsts_[first + 1] <= largest_whole;
      for (int rank = first; rank < last; ++rank) cursors_[rank] = (whole ? first : rank) + 1;
      firsts_[last] = whole && last > first + 1 ? firsts_[last + 1] : firsts_[last];
    }
    for (std::size_t i = 0; i < links.size(); ++i) {
      const Link ranked{ranks[links[i].a], ranks[links[i].b]};
      const int at = firsts_[cursors_[(std::max)(ranked.a, ranked.b)]]++;
      sorted_[at] = ranked;
      indices_[at] = static_cast<int>(i);
    }
  }

  /// After the sort, the links of the ranks before r end at firsts_[r].
  void cut(std::span<const int> bundles) {
    for (std::size_t k = 0; k + 1 < bundles.size(); ++k) {
      int first = firsts_[bundles[k]];
      const int last = firsts_[bundles[k + 1]];
      int tiles = last - first <= largest_whole ? 1 : (last - first) / tile_size;
      for (; first < last; --tiles) {
        const int size = (last - first) / tiles;
        add_tile(first, size, static_cast<int>(k));
        first += size;
      }
    }
  }

  void add_tile(int first, int size, int bundle) {
    const auto links = sorted_.subspan(first, size);
    const int first_stage = static_cast<int>(schedule_.stages.size());
    colour(links, taken_.data(), width_, &places_[first], schedule_);

    Colours used = 0;
    phases_taken_[0] = 0;
    for (const auto [a, b] : links) used |= phases_taken_[a] | phases_taken_[b];
    const int phase = std::countr_one(used);
    for (const auto [a, b] : links) {
      taken_[a] = taken_[b] = 0;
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
    for (std::size_t i = 0; i < sorted_.size(); ++i) {
      s.places[indices_[i]] = places_[i];
      s.members[places_[i]] = indices_[i];
    }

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
      // Tiles that found every phase taken may share bodies, so they run in turn.
      const bool even = phase < colour_count && total - largest > largest / 2;
      s.phases[phases++] = {first, listed - first, even};
    }
    s.phases = s.phases.first(phases);
    return s;
  }

  int width_;
  std::span<int> firsts_, cursors_;
  std::span<Link> sorted_;  ///< Between ranks.
  std::span<int> indices_, places_;
  std::span<Colours> taken_, phases_taken_;
  std::span<Draft> drafts_;
  int tiles_ = 0;
  Schedule schedule_;
};

}  // namespace stiction::detail
