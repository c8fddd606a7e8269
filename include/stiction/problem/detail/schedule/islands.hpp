// A breadth-first search over the moving bodies. It finds the islands, which no constraint joins,
// and numbers each so that neighbours lie close in memory, as in Cuthill and McKee, "Reducing the
// bandwidth of sparse symmetric matrices". Small islands are bundled, so that they can fill lanes.
#pragma once

#include <cstddef>

#include "stiction/core/storage.hpp"
#include "stiction/problem/detail/schedule/colouring.hpp"

namespace stiction::detail {

/// The fewest constraints in a bundle.
inline constexpr int least_bundle = 512;

struct Numbering {
  Span<int> order;  ///< The bodies in their new order. Those without constraints come last.
  Span<int> ranks;  ///< For each body, where it is in `order`. Body 0 stays first.
  /// The first rank of each bundle, and then the end of the last.
  Span<int> bundles;

  static constexpr std::size_t most_bundles(std::size_t edges) { return edges / least_bundle + 1; }
  static constexpr std::size_t bytes(std::size_t edges, std::size_t bodies) {
    return 3 * Arena::bytes<int>(bodies + 2) + Arena::bytes<int>(2 * edges) +
           Arena::bytes<int>(most_bundles(edges) + 1);
  }
};

/// Node 0 stands for all that does not move, and joins nothing. Of no use if the arena has failed.
class IslandSearch {
 public:
  IslandSearch(Arena& arena, Span<const Edge> edges, int nodes)
      : firsts_(arena.zeroed<int>(nodes + 1)),
        neighbours_(arena.uninitialised<int>(2 * edges.size())),
        order_(arena.uninitialised<int>(nodes + 1)),
        seen_(arena.zeroed<int>(nodes)) {
    if (arena.failed()) return;
    for (const auto [a, b] : edges) {
      ++firsts_[a];
      ++firsts_[b];
    }
    for (std::size_t i = 1; i < firsts_.size(); ++i) firsts_[i] += firsts_[i - 1];
    for (std::size_t i = edges.size(); i-- > 0;) {
      const auto [a, b] = edges[i];
      neighbours_[--firsts_[a]] = b;
      neighbours_[--firsts_[b]] = a;
    }
    order_[0] = 0;
    seen_[0] = 1;
  }

  /// Once for each edge, in the edges' order.
  Span<const int> neighbours(int node) const {
    return neighbours_.subspan(firsts_[node], firsts_[node + 1] - firsts_[node]);
  }

  /// The island around a node, breadth first. Empty if it was found before, or has no edges.
  Span<const int> island_of(int seed) {
    if (seen_[seed] != 0 || neighbours(seed).empty()) return {};
    const int first = found_;
    int found = see(seed, first);
    for (int next = first; next < found; ++next) {
      for (const int node : neighbours(order_[next])) found = see(node, found);
    }
    found_ = found;
    return order_.subspan(first, found - first);
  }

  /// How many nodes have been found, node 0 among them.
  int found() const { return found_; }

  /// Ends the search, with the nodes that no island has at the end of the order.
  Numbering finish(Span<int> bundles) {
    const int nodes = static_cast<int>(seen_.size());
    for (int node = 1; node < nodes; ++node) found_ = see(node, found_);
    for (int rank = 0; rank < nodes; ++rank) seen_[order_[rank]] = rank;
    return {order_.first(nodes), seen_, bundles};
  }

 private:
  /// Every node is written and only a new one is counted, as a branch would be mispredicted.
  int see(int node, int found) const {
    order_[found] = node;
    found += 1 - seen_[node];
    seen_[node] = 1;
    return found;
  }

  Span<int> firsts_, neighbours_, order_, seen_;
  int found_ = 1;
};

/// `bodies` counts body 0.
inline Numbering number_bodies(Arena& arena, Span<const Edge> edges, int bodies) {
  IslandSearch search(arena, edges, bodies);
  const auto bundles = arena.zeroed<int>(Numbering::most_bundles(edges.size()) + 1);
  if (arena.failed()) return {};

  std::size_t closed = 0;
  std::size_t ends = 0;
  for (int seed = 1; seed < bodies; ++seed) {
    for (const int body : search.island_of(seed)) ends += search.neighbours(body).size();
    if (ends >= std::size_t{2} * least_bundle) {
      bundles[++closed] = search.found();
      ends = 0;
    }
  }
  closed += closed == 0 ? 1 : 0;
  bundles[closed] = search.found();  // The last bundle takes what is left over.
  return search.finish(bundles.first(closed + 1));
}

}  // namespace stiction::detail
