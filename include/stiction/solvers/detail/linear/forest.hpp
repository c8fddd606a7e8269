// The mechanisms in a graph of bodies and joints, each with an order of elimination that makes no
// fill: joints to what does not move, then a spanning tree from its leaves inwards, then the joints
// that close loops.
#pragma once

#include <cstddef>

#include "stiction/problem/detail/schedule/colouring.hpp"
#include "stiction/problem/detail/schedule/disjoint_sets.hpp"

namespace stiction::detail {

/// Each costs a solve of the tree in a factorisation. A mechanism with more is left to the sweeps.
inline constexpr int most_loop_rows = 64;

struct Forest {
  struct Joint {
    Edge ends;
    int rows;
    bool closes_loop = false;
  };
  /// Ranges of `links` and of `nodes`.
  struct Tree {
    int first = 0, first_loop = 0, last = 0;
    int first_node = 0, last_node = 0;
    int anchors = 0, loop_rows = 0;
    int loop_matrix = 0;  ///< Where its square of loop rows starts, among all of them.
  };
  struct Link {
    int joint;
    Vec<int, 2> ends;  ///< In `nodes`.
    int parent;        ///< The end that stays when this joint has been eliminated.
  };

  Span<Tree> trees;
  Span<Link> links;
  Span<int> nodes;  ///< The first is node 0, which does not move.
  int loop_numbers = 0;

  static constexpr std::size_t bytes(std::size_t joints, std::size_t node_count) {
    return Arena::bytes<Tree>(joints + 1) + Arena::bytes<Link>(joints) +
           2 * Arena::bytes<int>(node_count) + Arena::bytes<Node>(node_count);
  }

  Forest() = default;
  /// Of no use if the arena has failed. It borrows memory, which the caller gives back.
  [[gnu::noinline]] Forest(Arena& arena, Span<Joint> joints, int node_count) {
    DisjointSets sets(arena, node_count);
    if (arena.failed()) return;
    for (Joint& joint : joints) {
      const int a = sets.add(joint.ends.a), b = sets.add(joint.ends.b);
      joint.closes_loop = a != 0 && sets.joined(a, b);
      sets.join(a, b);
    }
    trees = arena.zeroed<Tree>(sets.finish() + 1);
    if (arena.failed()) return;
    const auto tree_of = [&](const Joint& joint) -> Tree& {
      return trees[sets.number_of(joint.ends.a != 0 ? joint.ends.a : joint.ends.b)];
    };
    for (const Joint& joint : joints) {
      Tree& tree = tree_of(joint);
      ++tree.last;
      tree.loop_rows += joint.closes_loop ? joint.rows : 0;
      tree.anchors += is_anchor(joint) ? 1 : 0;
      tree.last_node += is_anchor(joint) || joint.closes_loop ? 0 : 1;
    }
    trees[0].loop_rows = most_loop_rows + 1;  // It has the joints that move nothing.
    lay_out(arena);
    const auto graph = arena.zeroed<Node>(links.empty() ? 0 : node_count, Arena::Use::lent);
    if (!graph.empty()) put_in_order(joints, graph, tree_of);

    std::size_t kept = 0;
    for (const Tree& tree : trees) {
      if (is_taken(tree)) trees[kept++] = tree;
    }
    trees = trees.first(kept);
  }

 private:
  struct Node {
    int number = 0;  ///< In `nodes`.
    int degree = 0;
    int joints = 0;  ///< Their exclusive or, which at a leaf is the one that is left.
    bool is_leaf = false;
  };

  static bool is_anchor(const Joint& joint) { return joint.ends.a == 0 || joint.ends.b == 0; }
  static bool is_taken(const Tree& tree) { return tree.loop_rows <= most_loop_rows; }

  /// From the counts in `last` and `last_node` to empty ranges with that much room.
  void lay_out(Arena& arena) {
    int link_count = 0, node_count = 1;
    for (Tree& tree : trees) {
      if (!is_taken(tree)) continue;
      tree.first = link_count;
      tree.first_node = node_count;
      tree.loop_matrix = loop_numbers;
      link_count += tree.last;
      node_count += tree.last_node + 1;
      loop_numbers += tree.loop_rows * tree.loop_rows;
      tree.first_loop = tree.first + tree.anchors + tree.last_node;
      tree.last = tree.first;
      tree.last_node = tree.first_node;
    }
    links = arena.uninitialised<Link>(link_count);
    nodes = arena.zeroed<int>(node_count);
  }

  void put_in_order(Span<const Joint> joints, Span<Node> graph, const auto& tree_of) {
    const auto append = [&](int j, int parent) {
      Tree& tree = tree_of(joints[j]);
      const auto [a, b] = joints[j].ends;
      for (const int node : Vec{a, b}.entries) {
        if (node != 0 && graph[node].number == 0)
          nodes[graph[node].number = tree.last_node++] = node;
      }
      links[tree.last++] = {j, {graph[a].number, graph[b].number}, parent == a ? 0 : 1};
    };
    const auto count_in = [&](int j, int change) {
      for (const int node : Vec{joints[j].ends.a, joints[j].ends.b}.entries) {
        graph[node].degree += change;
        graph[node].joints ^= j;
      }
    };
    const auto count = static_cast<int>(joints.size());
    for (int j = 0; j < count; ++j) {
      if (!is_taken(tree_of(joints[j])) || joints[j].closes_loop) continue;
      if (is_anchor(joints[j])) {
        append(j, joints[j].ends.a + joints[j].ends.b);
      } else {
        count_in(j, 1);
      }
    }
    // The branches take turns, so that a processor can work on several at once.
    const auto peel = [&](int node) {
      if (graph[node].degree != 1) return;
      const int j = graph[node].joints;
      append(j, joints[j].ends.a + joints[j].ends.b - node);
      count_in(j, -1);
    };
    for (Node& node : graph) node.is_leaf = node.degree == 1;
    for (auto node = static_cast<int>(graph.size()) - 1; node > 0; --node) {
      if (graph[node].is_leaf) peel(node);
    }
    for (const Tree& tree : trees) {
      for (int i = tree.first + tree.anchors; is_taken(tree) && i < tree.last; ++i) {
        peel(nodes[links[i].ends[links[i].parent]]);
      }
    }
    for (int j = 0; j < count; ++j) {
      if (joints[j].closes_loop && is_taken(tree_of(joints[j]))) append(j, 0);
    }
  }
};

}  // namespace stiction::detail
