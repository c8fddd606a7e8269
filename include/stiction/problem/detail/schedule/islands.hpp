// A breadth-first search over the moving bodies. It finds the islands, which no constraint joins,
// and numbers each so that neighbours lie close in memory, as in Cuthill and McKee, "Reducing the
// bandwidth of sparse symmetric matrices". Small islands are bundled, so that they can fill lanes.
#pragma once

#include <cstddef>
#include <span>

#include "stiction/core/storage.hpp"
#include "stiction/problem/detail/schedule/colouring.hpp"

namespace stiction::detail {

/// The fewest constraints in a bundle.
inline constexpr int least_bundle = 512;

struct Numbering {
  std::span<int> order;  ///< The bodies in their new order. Those without constraints come last.
  std::span<int> ranks;  ///< For each body, where it is in `order`. Body 0 stays first.
  /// The first rank of each bundle, and then the end of the last.
  std::span<int> bundles;

  static constexpr std::size_t most_bundles(std::size_t links) { return links / least_bundle + 1; }
  static constexpr std::size_t bytes(std::size_t links, std::size_t bodies) {
    return 3 * Arena::bytes<int>(bodies + 2) + Arena::bytes<int>(2 * links) +
           Arena::bytes<int>(most_bundles(links) + 1);
  }
};

/// The neighbours of body i, once for each link, are from firsts[i] to firsts[i + 1].
inline void list_neighbours(std::span<const Link> links, std::span<int> firsts, int* neighbours) {
  for (const auto [a, b] : links) {
    ++firsts[a];
    ++firsts[b];
  }
  for (std::size_t i = 1; i < firsts.size(); ++i) firsts[i] += firsts[i - 1];
  for (std::size_t i = links.size(); i-- > 0;) {
    const auto [a, b] = links[i];
    neighbours[--firsts[a]] = b;
    neighbours[--firsts[b]] = a;
  }
}

/// `bodies` counts body 0.
inline Numbering number_bodies(Arena& arena, std::span<const Link> links, int bodies) {
  const auto firsts = arena.zeroed<int>(bodies + 1);
  const auto neighbours = arena.uninitialised<int>(2 * links.size());
  const auto order = arena.uninitialised<int>(bodies + 1);
  const auto ranks = arena.zeroed<int>(bodies);  // During the search, 1 for a body that was seen.
  const auto bundles = arena.zeroed<int>(Numbering::most_bundles(links.size()) + 1);
  if (arena.failed()) return {};
  list_neighbours(links, firsts, neighbours.data());

  int found = 0;
  // Every body is written and only a new one is counted, as a branch would be mispredicted.
  const auto see = [&](int body) {
    order[found] = body;
    found += 1 - ranks[body];
    ranks[body] = 1;
  };
  see(0);
  std::size_t closed = 0;
  std::ptrdiff_t ends = 0;
  for (int seed = 1, next = 1; seed < bodies; ++seed) {
    if (ranks[seed] != 0 || firsts[seed] == firsts[seed + 1]) continue;
    for (see(seed); next < found; ++next) {
      const int first = firsts[order[next]];
      const int last = firsts[order[next] + 1];
      for (int k = first; k < last; ++k) see(neighbours[k]);
      ends += last - first;
    }
    if (ends >= std::ptrdiff_t{2} * least_bundle) {
      bundles[++closed] = found;
      ends = 0;
    }
  }
  closed += closed == 0 ? 1 : 0;
  bundles[closed] = found;  // The last bundle takes what is left over.

  for (int body = 1; body < bodies; ++body) see(body);
  for (int rank = 0; rank < bodies; ++rank) ranks[order[rank]] = rank;
  return {order.first(bodies), ranks, bundles.first(closed + 1)};
}

}  // namespace stiction::detail
