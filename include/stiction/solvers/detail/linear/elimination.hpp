// The symbolic half of a sparse factorisation: an order of the nodes that keeps fill small, and
// what it will cost.
#pragma once

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

namespace stiction::detail {

/// Lists of numbers, one after another.
template <class X>
struct Lists {
  std::vector<std::size_t> starts{0};
  std::vector<X> items;

  int size() const { return static_cast<int>(starts.size()) - 1; }
  void close() { starts.push_back(items.size()); }
  std::span<const X> operator[](std::size_t i) const {
    return {items.data() + starts[i], starts[i + 1] - starts[i]};
  }

  /// From a function that calls add(list, item) for every item, and can be run twice.
  static Lists of(std::size_t count, const auto& generate) {
    Lists result{std::vector<std::size_t>(count + 2), {}};
    generate([&](std::size_t list, const X& /*item*/) { ++result.starts[list + 2]; });
    std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
    result.items.resize(result.starts.back());
    generate(
        [&](std::size_t list, const X& item) { result.items[result.starts[list + 1]++] = item; });
    result.starts.pop_back();
    return result;
  }
};

struct Elimination {
  std::vector<int> order;           ///< The nodes, first to last.
  std::vector<int> position;        ///< Its inverse.
  Lists<int> earlier;               ///< By position: the neighbours that come before.
  std::vector<std::size_t> starts;  ///< By position: where that column of the factors begins.
  double products = 0;              ///< Of tiles, in one factorisation.

  /// Calls visit(j) for each entry (k, j) of L, each j after all that it depends on. Rows go in
  /// order, since they grow the elimination tree in `parent`. Only kept nodes take part.
  template <class Keep, class Visit>
  void row_pattern(int k, std::vector<int>& parent, std::vector<int>& seen, std::vector<int>& stack,
                   const Keep& keep, const Visit& visit) const {
    auto top = stack.end();
    seen[k] = k;
    parent[k] = -1;
    for (int j : earlier[k]) {
      if (!keep(j)) continue;
      auto path = stack.begin();
      for (; seen[j] != k; j = parent[j]) {
        if (parent[j] < 0) parent[j] = k;
        seen[j] = k;
        *path++ = j;
      }
      while (path != stack.begin()) *--top = *--path;
    }
    for (; top != stack.end(); ++top) visit(*top);
  }

  /// `graph` lists each node's neighbours and the node itself; one direction of an edge is enough.
  /// False if the factors would hold more than `most` pairs of tiles.
  bool analyse(const Lists<int>& graph, std::size_t most) {
    const int count = graph.size();
    choose_order(graph);
    std::vector<int> seen(count, -1);
    const auto edges = Lists<int>::of(count, [&](const auto& add) {
      for (int i = 0; i < count; ++i) {
        for (const int j : graph[i]) {
          if (position[i] > position[j]) add(position[i], position[j]);
          if (position[i] < position[j]) add(position[j], position[i]);
        }
      }
    });
    earlier = {};
    for (int k = 0; k < count; ++k) {
      for (const int j : edges[k]) {
        if (seen[j] != k) earlier.items.push_back(j);
        seen[j] = k;
      }
      earlier.close();
    }

    std::vector<int> parent(count);
    std::vector<int> stack(count);
    starts.assign(count + 1, 0);
    std::size_t total = 0;
    products = count;
    for (int k = 0; k < count && total <= most; ++k) {
      row_pattern(
          k, parent, seen, stack, [](int) { return true; },
          [&](int j) {
            products += 2 * static_cast<double>(++starts[j + 1]);
            ++total;
          });
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return total <= most;
  }

 private:
  /// Approximate minimum degree.
  void choose_order(const Lists<int>& graph) {
    const int count = graph.size();
    order.resize(count);
    position.resize(count);
    if (count == 0) return;
    const auto reversed = Lists<int>::of(count, [&](const auto& add) {
      for (int i = 0; i < count; ++i) {
        for (const int j : graph[i]) add(j, i);
      }
    });
    Eigen::SparseMatrix<float> pattern(count, count);
    pattern.reserve(static_cast<Eigen::Index>(graph.items.size()));
    for (int j = 0; j < count; ++j) {
      pattern.startVec(j);
      for (const int i : reversed[j]) pattern.insertBack(i, j) = 1;
    }
    pattern.finalize();
    Eigen::AMDOrdering<int>::PermutationType permutation;
    Eigen::AMDOrdering<int>()(pattern, permutation);
    for (int k = 0; k < count; ++k) {
      order[k] = permutation.indices()[k];
      position[order[k]] = k;
    }
  }
};

}  // namespace stiction::detail
