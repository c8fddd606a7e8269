// The order of a large problem's bodies and constraints. It depends only on which bodies each
// constraint joins, so a problem keeps it until that changes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>

#include "stiction/problem/detail/schedule/tiling.hpp"

namespace stiction::detail {

/// A problem with fewer constraints is coloured as it stands.
inline constexpr std::size_t least_arranged = 2 * std::size_t{least_bundle};

/// What a layout depends on.
struct Graph {
  std::span<const Link> links;
  std::span<const int> counts;  ///< Of the links, for each type of constraint in turn.
  int bodies = 0;
  int width = 0;
};

struct Layout {
  Numbering numbering;
  std::span<Schedule>
      schedules;  ///< For each type of constraint. None if tiles would gain nothing.
};

class KeptLayout {
 public:
  KeptLayout() = default;
  ~KeptLayout() = default;
  // A copy starts empty, like a workspace. What an assignment leaves is still true of its graph.
  KeptLayout(const KeptLayout& /*other*/) {}
  KeptLayout& operator=(const KeptLayout& /*other*/) { return *this; }  // NOLINT(*-self-assignment)
  KeptLayout(KeptLayout&& other) noexcept { *this = std::move(other); }
  KeptLayout& operator=(KeptLayout&& other) noexcept {
    memory_ = std::move(other.memory_);
    room_ = std::exchange(other.room_, 0);
    forget();
    other.forget();
    return *this;
  }

  /// Null if there is no memory.
  const Layout* of(const Graph& graph) {
    if (graph.width == graph_.width && graph.bodies == graph_.bodies &&
        same(graph.counts, graph_.counts) && same(graph.links, graph_.links)) {
      return &layout_;
    }
    forget();
    if (!reserve(graph.counts, graph.bodies, graph.width)) return nullptr;
    Arena arena(memory_);
    const Graph copied{kept(arena, graph.links), kept(arena, graph.counts), graph.bodies,
                       graph.width};
    const Numbering numbering = number_bodies(arena, graph.links, graph.bodies);
    const bool one_tile = numbering.bundles.size() == 2 && graph.links.size() <= largest_whole;
    layout_ = {numbering, arena.uninitialised<Schedule>(one_tile ? 0 : graph.counts.size())};
    for (std::size_t k = 0, first = 0; k < layout_.schedules.size(); ++k) {
      layout_.schedules[k] = Tiler::schedule(arena, graph.links.subspan(first, graph.counts[k]),
                                             layout_.numbering, graph.width);
      first += graph.counts[k];
    }
    if (arena.failed()) return nullptr;
    graph_ = copied;
    return &layout_;
  }

  void forget() { graph_ = {}; }

  /// Room for a graph with up to these counts of links, and so many bodies.
  bool reserve(std::span<const int> counts, std::size_t bodies, std::size_t width) {
    std::size_t links = 0;
    for (const int count : counts) links += count;
    if (links < least_arranged) return true;
    std::size_t bytes = Arena::bytes<Link>(links) + Arena::bytes<int>(counts.size()) +
                        Numbering::bytes(links, bodies) + Arena::bytes<Schedule>(counts.size());
    for (const int count : counts) {
      bytes += Tiler::bytes(count, bodies, Numbering::most_bundles(links), width);
    }
    if (bytes <= room_) return true;
    forget();
    bytes += room_ / 4;  // A pile that grows should not allocate at every step.
    room_ = memory_.reserve(bytes) ? bytes : 0;
    return room_ > 0;
  }

 private:
  template <class X>
  static bool same(std::span<const X> x, std::span<const X> y) {
    return x.size() == y.size() && std::memcmp(x.data(), y.data(), x.size_bytes()) == 0;
  }
  template <class X>
  static std::span<const X> kept(Arena& arena, std::span<const X> items) {
    const auto result = arena.uninitialised<X>(items.size());
    std::copy_n(items.data(), result.size(), result.data());
    return result;
  }

  Growing::Workspace memory_;
  std::size_t room_ = 0;
  Graph graph_;
  Layout layout_;
};

}  // namespace stiction::detail
