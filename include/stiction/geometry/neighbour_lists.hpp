// For each of many boxes along the axes, those that overlap it. The work follows the boxes that
// move.
//
// Each has a wider box, and a list of the wider boxes that overlap that one. Only a box that leaves
// its wider one looks for its neighbours again. It does so in grids whose cells are powers of two,
// where each wider box lies in the least cell that could hold it, at its low corner.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "stiction/core/detail/hints.hpp"
#include "stiction/core/detail/marks.hpp"
#include "stiction/core/detail/packing.hpp"
#include "stiction/core/eigen.hpp"
#include "stiction/core/status.hpp"

namespace stiction::geometry {

template <std::floating_point T, int D = 3>
class NeighbourLists {
 public:
  int size() const { return static_cast<int>(items_.size()); }

  /// Moves a box. The item size() is a new one. A refusal changes nothing.
  Status place(int item, const Vector<T, D>& centre, const Vector<T, D>& half_size) {
    if (item < 0 || item > size()) return {Code::bad_index, item};
    const V middle = detail::resized<V::size()>(detail::to_vec(centre));
    const V half = detail::resized<V::size()>(detail::to_vec(half_size));
    if (!detail::finite(T(8) * middle) || !detail::finite(T(8) * half))
      return {Code::bad_value, item};
    if (!(half_size.minCoeff() >= 0)) return {Code::bad_shape, item};
    const Bounds bounds{middle - half, middle + half};
    if (item == size()) {
      items_.emplace_back();
      bounds_.push_back(bounds);
    } else if (holds(items_[item].wide, bounds)) {
      bounds_[item] = bounds;
      return {};
    }
    // It is likely to go on as it has come.
    const V came = middle - T(0.5) * (bounds_[item].low + bounds_[item].high);
    Bounds wide = bounds_[item] = bounds;
    const T skin = skin_share * half_size.minCoeff();
    for (int k = 0; k < D; ++k) {
      const T ahead = std::clamp(moves_ahead * came[k], -2 * half[k], 2 * half[k]);
      wide.low[k] += minimum(ahead, T(0)) - skin;
      wide.high[k] += maximum(ahead, T(0)) + skin;
    }
    settle(item, wide);
    return {};
  }

  /// The last item takes its index.
  Status remove(int item) {
    if (item < 0 || item >= size()) return {Code::bad_index, item};
    const int last = size() - 1;
    for (const int leaving : {item, last}) {
      found_.clear();
      unlink(leaving);
      take_found(leaving);
    }
    if (item != last) settle(item, items_[last].wide);
    bounds_[item] = bounds_[last];
    items_.pop_back();
    bounds_.pop_back();
    return {};
  }

  /// Calls use(other) for each box that overlaps that of an item, by ascending index.
  void for_each_neighbour(int item, const auto& use) const {
    // Items are mostly asked for in order, and their lists lie anywhere.
    if (item + 4 < size()) detail::prefetch_line(items_[item + 4].neighbours.data());
    const std::vector<int>& listed = items_[item].neighbours;
    const Bounds own = bounds_[item];
    detail::for_each_mark(
        {listed.data(), listed.size()}, [&](int other) { return overlap(own, bounds_[other]); },
        [&](std::size_t k) { use(listed[k]); });
  }

 private:
  /// Padded with zeros, to be compared in lanes.
  using V = Vec<T, (D + 3) / 4 * 4>;
  using Cell = Vec<std::int64_t, D>;
  struct Bounds {
    V low, high;
  };
  struct Item {
    Bounds wide{};
    int level = -1, rank = 0;  ///< Among the levels, and among its level's members.
    int bucket = 0, next = -1;
    std::vector<int> neighbours;
  };
  struct Level {
    int exponent;
    double cells_per_length;
    V widest{};
    std::vector<int> members{};
  };

  /// More would search less often, and list more boxes that do not overlap.
  static constexpr T skin_share = T(0.125), moves_ahead = 4;

  STICTION_INLINE static bool overlap(const Bounds& a, const Bounds& b) {
    using detail::load;
    using S = Wide<T, minimum(native_width<T>, 4)>;
    constexpr int count = V::size();
    S apart(0);
    STICTION_UNROLL
    for (int k = 0; k < count; k += detail::width_of<S>) {
      apart = maximum(apart, maximum(load<S>(&a.low[k]) - load<S>(&b.high[k]),
                                     load<S>(&b.low[k]) - load<S>(&a.high[k])));
    }
    return !any(apart > S(0));
  }
  STICTION_INLINE static bool holds(const Bounds& outer, const Bounds& inner) {
    return overlap(outer, {inner.high, inner.low});
  }

  static Cell cell_of(const V& point, const Level& level) {
    constexpr double edge = 1e15;
    Cell cell{};
    for (int k = 0; k < D; ++k) {
      const double at = static_cast<double>(point[k]) * level.cells_per_length;
      cell[k] = static_cast<std::int64_t>(std::floor(std::clamp(at, -edge, edge)));
    }
    return cell;
  }
  /// Cells along x are neighbours in the table.
  int bucket_of(const Cell& cell, int level) const {
    auto hash = static_cast<std::uint64_t>(level);
    for (int k = D - 1; k > 0; --k)
      hash = (hash + static_cast<std::uint64_t>(cell[k])) * 0x9e3779b97f4a7c15;
    return static_cast<int>(((hash >> 32U) + static_cast<std::uint64_t>(cell[0])) &
                            (heads_.size() - 1));
  }

  void settle(int item, const Bounds& wide) {
    unlink(item);
    found_.clear();
    for (int level = 0; level < std::ssize(levels_); ++level) search(wide, level);
    std::ranges::sort(found_);
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
    take_found(item);
    items_[item].wide = wide;
    link(item);
  }

  void search(const Bounds& wide, int index) {
    const Level& level = levels_[index];
    const auto meet = [&](int other) {
      if (overlap(wide, items_[other].wide)) found_.push_back(other);
    };
    const Cell first = cell_of(wide.low - level.widest, level), last = cell_of(wide.high, level);
    double cells = 1;
    for (int k = 0; k < D; ++k) cells *= static_cast<double>(last[k] - first[k] + 1);
    if (cells >= static_cast<double>(level.members.size())) {
      for (const int other : level.members) meet(other);
      return;
    }
    for (Cell cell = first; cell[D - 1] <= last[D - 1];) {
      for (int other = heads_[bucket_of(cell, index)]; other >= 0; other = items_[other].next)
        meet(other);
      int k = 0;
      for (; k < D - 1 && cell[k] == last[k]; ++k) cell[k] = first[k];
      ++cell[k];
    }
  }

  /// As an item's neighbours. It tells those that it has gained or lost.
  void take_found(int item) {
    std::vector<int>& own = items_[item].neighbours;
    changed_.clear();
    std::ranges::set_symmetric_difference(own, found_, std::back_inserter(changed_));
    for (const int other : changed_) {
      std::vector<int>& list = items_[other].neighbours;
      const auto at = std::ranges::lower_bound(list, item);
      at != list.end() && *at == item ? list.erase(at) : list.insert(at, item);
    }
    own = found_;
  }

  void link(int item) {
    Item& own = items_[item];
    const V size = own.wide.high - own.wide.low;
    int exponent = 0;
    std::frexp(maximum(detail::to_eigen(size).maxCoeff(), T(1e-30)), &exponent);
    auto level = std::ranges::find(levels_, exponent, &Level::exponent);
    if (level == levels_.end())
      level = levels_.insert(level, {exponent, std::ldexp(1.0, -exponent)});
    // With room for the rounding of the size.
    for (int k = 0; k < D; ++k) level->widest[k] = maximum(level->widest[k], T(1.001) * size[k]);
    own.level = static_cast<int>(level - levels_.begin());
    own.rank = static_cast<int>(level->members.size());
    level->members.push_back(item);
    if (heads_.size() >= 2 * items_.size()) return enter(item);
    heads_.assign(4 * std::bit_ceil(items_.size()), -1);
    for (const Level& each : levels_) {
      for (const int member : each.members) enter(member);
    }
  }
  void enter(int item) {
    Item& own = items_[item];
    own.bucket = bucket_of(cell_of(own.wide.low, levels_[own.level]), own.level);
    own.next = std::exchange(heads_[own.bucket], item);
  }

  void unlink(int item) {
    Item& own = items_[item];
    if (own.level < 0) return;
    std::vector<int>& members = levels_[std::exchange(own.level, -1)].members;
    items_[members.back()].rank = own.rank;
    members[own.rank] = members.back();
    members.pop_back();
    int* place = &heads_[own.bucket];
    while (*place != item) place = &items_[*place].next;
    *place = own.next;
  }

  std::vector<Item> items_;
  std::vector<Bounds> bounds_;
  std::vector<Level> levels_;
  std::vector<int> heads_, found_, changed_;
};

}  // namespace stiction::geometry
