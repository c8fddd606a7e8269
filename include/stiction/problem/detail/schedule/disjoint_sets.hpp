// Union-find, which gives each constraint the number of its island. Node 0 stands for all that does
// not move. It joins nothing, and neither does a node that has not been added.
#pragma once

#include <cstddef>

#include "stiction/core/storage.hpp"

namespace stiction::detail {

/// Of no use if the arena has failed.
class DisjointSets {
 public:
  DisjointSets() = default;
  STICTION_DEVICE constexpr DisjointSets(auto& arena, std::size_t nodes,
                                         Arena::Use use = Arena::Use::lent)
      : parents_(arena.template zeroed<int>(nodes, use)) {}

  /// In numbers that are all 0.
  explicit DisjointSets(Span<int> parents) : parents_(parents) {}

  /// Returns the node.
  STICTION_DEVICE int add(int node) {
    if (parents_[node] == 0) parents_[node] = node;
    return node;
  }

  /// Returns a node of their set, or 0 if neither has been added.
  STICTION_DEVICE int join(int a, int b) {
    if (parents_[b] == a) return a;
    a = root(a);
    b = root(b);
    if (a == 0 || b == 0) return a + b;
    return a < b ? parents_[b] = a : parents_[a] = b;
  }

  bool joined(int a, int b) { return root(a) == root(b); }

  /// Numbers the sets from 1, in the order of their first nodes, and returns how many there are.
  int finish() {
    int count = 0;
    // A parent comes before its children, so it has its number already.
    for (int node = 1; node < static_cast<int>(parents_.size()); ++node) {
      parents_[node] = parents_[node] == node ? ++count : parents_[parents_[node]];
    }
    return count;
  }
  /// After finish().
  int number_of(int node) const { return parents_[node]; }

  STICTION_DEVICE int root(int node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }

 private:
  Span<int> parents_;
};

}  // namespace stiction::detail
