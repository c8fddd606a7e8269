// The pairs of spheres with   |c_a - c_b| <= reach_a + reach_b,   reach = radius + margin.
//
// Spheres whose reaches lie within a factor of two share a level, with cells as wide as its largest
// sphere. A sphere looks in the cells around it, on its own level and on the coarser ones.
//
// The cell (x, y, z) lies in the bucket (x + s_y y + s_z z) mod M, with M a prime of about four
// times the level's count, so that empty space costs nothing. As this map is linear, neighbouring
// cells are at fixed, distinct offsets: three cells along x are one run of memory, no pair is met
// twice, and a far sphere that shares a bucket only fails the distance test.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>
#include <vector>

#include "stiction/core/config.hpp"
#include "stiction/core/eigen.hpp"
#include "stiction/core/number.hpp"
#include "stiction/core/status.hpp"
#include "stiction/core/vec.hpp"
#include "stiction/geometry/shapes.hpp"

namespace stiction::detail {

inline int prime_from(int least) {
  for (int candidate = least | 1;; candidate += 2) {
    int divisor = 3;
    while (divisor * divisor <= candidate && candidate % divisor != 0) divisor += 2;
    if (divisor * divisor > candidate) return candidate;
  }
}

/// A stable counting sort. The items of key k end up from start[k] to start[k + 1].
template <class Item, class Key>
void sort_by_key(std::span<const Item> from, std::vector<Item>& to, std::vector<int>& start,
                 int keys, Key key_of) {
  start.assign(static_cast<std::size_t>(keys) + 2, 0);
  for (const Item& item : from) ++start[key_of(item) + 2];
  for (int key = 2; key < keys + 2; ++key) start[key] += start[key - 1];
  to.resize(from.size());
  for (const Item& item : from) to[start[key_of(item) + 1]++] = item;
}

/// The cells of one size, and where their buckets are.
template <class T, int D>
struct GridLevel {
  /// The rows of cells along x on one side of a cell's own row.
  static constexpr std::size_t half_rows = D == 2 ? 1 : 4;
  /// Wide enough for a cell's number beside a float or a double.
  using Exact = std::common_type_t<T, double>;

  int count = 0;
  T reach = 0;
  int first_bucket = 0;
  int buckets = 0;
  Exact cells_per_length = 0;
  std::array<int, 3> stride{};
  std::array<int, half_rows> rows{};

  void lay_out(int first) {
    first_bucket = first;
    buckets = prime_from((4 * count) + 131);
    // The slack covers the rounding of the distance test, and of a cell's number up to 2^40.
    cells_per_length = Exact(0.499) / static_cast<Exact>(reach);
    // These shares of M, 1/p and 1/p^2 for p^3 = p + 1, spread the rows evenly. From 131 buckets
    // on they keep the nine rows around a cell more than three buckets apart.
    const int y = static_cast<int>(std::int64_t{buckets} * 754'877'666 / 1'000'000'000);
    const int z = static_cast<int>(std::int64_t{buckets} * 569'840'291 / 1'000'000'000);
    stride = {1, y, z};
    const std::array<int, 4> offsets{y, z, y - z, y + z - buckets};
    std::copy_n(offsets.begin(), half_rows, rows.begin());
  }

  std::int64_t cell_of(T coordinate, Exact shift = 0) const {
    constexpr auto edge = static_cast<Exact>(std::int64_t{1} << 40);
    const Exact scaled = static_cast<Exact>(coordinate) * cells_per_length;
    const Exact place = maximum(-edge, minimum(edge, scaled)) + shift;
    const auto cell = static_cast<std::int64_t>(place);
    return cell - (place < static_cast<Exact>(cell) ? 1 : 0);
  }

  int bucket_of(const Vec<T, D>& point, Exact shift = 0) const {
    constexpr std::int64_t safe = std::int64_t{1} << 30;
    std::int64_t sum = 0;
    STICTION_UNROLL
    for (int i = 0; i < D; ++i) {
      const std::int64_t cell = cell_of(point[i], shift);
      sum += (cell > safe || cell < -safe ? cell % buckets : cell) * stride[i];
    }
    return wrapped(static_cast<int>(sum % buckets));
  }

  int wrapped(int bucket) const {
    return bucket + (bucket < 0 ? buckets : 0) - (bucket >= buckets ? buckets : 0);
  }
};

}  // namespace stiction::detail

namespace stiction::geometry {

/// Two indices, a < b.
struct Pair {
  int a = 0;
  int b = 0;
  friend bool operator==(const Pair&, const Pair&) = default;
};

/// Keep one from step to step: it allocates only when the spheres or pairs outgrow its memory.
template <std::floating_point T, int D = 3>
class NeighbourGrid {
  static_assert(D == 2 || D == 3, "stiction: the grid is planar or spatial");
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "stiction: the grid takes float or double");

 public:
  NeighbourGrid() = default;
  /// More pairs than this are refused with out_of_storage, before they exhaust the memory.
  explicit NeighbourGrid(int pair_limit) : pair_limit_(std::clamp(pair_limit, 0, 1 << 30)) {}

  /// Finds the pairs whose gap is at most the sum of their two margins. A refusal names the
  /// sphere at fault and leaves no pairs.
  Status update(std::span<const Sphere<T, D>> spheres, std::span<const T> margins) {
    pairs_.clear();
    if (margins.size() != spheres.size()) return {Code::bad_size};
    return update(
        spheres.size(), [&](int i) -> auto& { return spheres[i]; },
        [&](int i) { return margins[i]; });
  }

  /// The same margin for every sphere.
  Status update(std::span<const Sphere<T, D>> spheres, T margin = 0) {
    return update(
        spheres.size(), [&](int i) -> auto& { return spheres[i]; }, [=](int) { return margin; });
  }

  /// For spheres in the caller's own storage.
  template <std::invocable<int> SphereOf, std::invocable<int> MarginOf>
  Status update(std::size_t count, SphereOf sphere_of, MarginOf margin_of) {
    pairs_.clear();
    if (count > std::size_t{1} << 27) return {Code::bad_size};
    given_.resize(count);
    for (int i = 0; i < static_cast<int>(count); ++i) {
      const Sphere<T, D>& sphere = sphere_of(i);
      const T margin = margin_of(i);
      const T reach = sphere.radius + margin;
      if (const Status status = check(sphere); !status) return {status.code, i};
      if (!detail::finite_non_negative(margin) || reach <= 0) return {Code::bad_setting, i};
      const T squared = reach * reach;
      if (squared < detail::tiny<T> || squared > detail::huge<T> / 8) {
        return {Code::out_of_range, i};
      }
      given_[i] = {detail::to_vec(sphere.centre), reach, i, 0};
    }
    return count < 2 ? Status{} : search();
  }

  /// Each pair once, sorted by a and then b. Valid until the next update.
  std::span<const Pair> pairs() const { return pairs_; }

 private:
  using Level = detail::GridLevel<T, D>;
  struct Entry {
    Vec<T, D> centre;
    T reach;
    int index;
    int bucket;
  };

  Status search() {
    fill_buckets();
    found_ = 0;
    int slot = 0;
    for (auto level = levels_.begin(); level != levels_.end(); ++level) {
      for (const int end = slot + level->count; slot < end; ++slot) {
        meet_own_level(slot, *level);
        for (auto above = level + 1; above != levels_.end(); ++above) {
          meet_level(sorted_[slot], *above);
        }
        if (found_ > pair_limit_) return {Code::out_of_storage};
      }
    }
    const int count = static_cast<int>(given_.size());
    detail::sort_by_key<Pair>(std::span(unsorted_).first(found_), by_second_, start_, count,
                              [](Pair pair) { return pair.b; });
    detail::sort_by_key<Pair>(by_second_, pairs_, start_, count, [](Pair pair) { return pair.a; });
    return {};
  }

  void fill_buckets() {
    T least = detail::huge<T>;
    for (const Entry& entry : given_) least = minimum(least, entry.reach);
    // floor(log2(reach / least)), from the exponent of the difference of the two bit patterns.
    const auto level_of = [least](const Entry& entry) {
      using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
      return static_cast<std::size_t>(
          (std::bit_cast<Bits>(entry.reach) - std::bit_cast<Bits>(least)) >>
          (std::numeric_limits<T>::digits - 1));
    };
    levels_.clear();
    for (const Entry& entry : given_) {
      if (level_of(entry) >= levels_.size()) levels_.resize(level_of(entry) + 1);
      Level& level = levels_[level_of(entry)];
      ++level.count;
      level.reach = maximum(level.reach, entry.reach);
    }
    int buckets = 0;
    for (Level& level : levels_) {
      if (level.count > 0) level.lay_out(buckets);
      buckets += level.buckets;
    }
    for (Entry& entry : given_) {
      const Level& level = levels_[level_of(entry)];
      entry.bucket = level.first_bucket + level.bucket_of(entry.centre);
    }
    std::erase_if(levels_, [](const Level& level) { return level.count == 0; });
    detail::sort_by_key<Entry>(given_, sorted_, start_, buckets,
                               [](const Entry& entry) { return entry.bucket; });
  }

  /// Half of the cells around: the other half finds this sphere in its turn.
  void meet_own_level(int slot, const Level& level) {
    const Entry& entry = sorted_[slot];
    const int bucket = entry.bucket - level.first_bucket;
    const bool last = bucket + 1 == level.buckets;
    meet(entry, slot + 1, start_[entry.bucket + (last ? 1 : 2)]);
    if (last) meet_row(entry, level, 0, 1);
    for (const int row : level.rows) meet_row(entry, level, level.wrapped(bucket + row - 1), 3);
  }

  void meet_level(const Entry& entry, const Level& level) {
    constexpr int few = 16;  // These cost less to test than to look up.
    if (level.count <= few) {
      meet(entry, start_[level.first_bucket], start_[level.first_bucket + level.buckets]);
      return;
    }
    // Only the cells within reach: two or three along each axis.
    using Exact = typename Level::Exact;
    const Exact range =
        (static_cast<Exact>(entry.reach + level.reach) * level.cells_per_length) + Exact(0.001);
    std::array<int, 3> cells{1, 1, 1};
    STICTION_UNROLL
    for (int i = 0; i < D; ++i) {
      cells[i] += static_cast<int>(level.cell_of(entry.centre[i], range) -
                                   level.cell_of(entry.centre[i], -range));
    }
    int layer = level.bucket_of(entry.centre, -range);
    for (int z = 0; z < cells[2]; ++z, layer = level.wrapped(layer + level.stride[2])) {
      for (int y = 0, row = layer; y < cells[1]; ++y, row = level.wrapped(row + level.stride[1])) {
        meet_row(entry, level, row, cells[0]);
      }
    }
  }

  /// `cells` buckets from `first` on, which may run over the end of the level's table.
  STICTION_INLINE void meet_row(const Entry& entry, const Level& level, int first, int cells) {
    const int* start = start_.data() + level.first_bucket;
    const int beyond = first + cells - level.buckets;
    if (beyond > 0) meet(entry, start[0], start[beyond]);
    meet(entry, start[first], start[beyond > 0 ? level.buckets : first + cells]);
  }

  /// Every candidate is written and only a hit is counted, as a branch would be mispredicted.
  STICTION_INLINE void meet(const Entry& entry, int begin, int end) {
    const auto room = static_cast<std::size_t>(found_ + end - begin);
    if (room > unsorted_.size()) unsorted_.resize(room + (room / 2));
    const Entry self = entry;
    int found = found_;
    for (int slot = begin; slot < end; ++slot) {
      const Entry& other = sorted_[slot];
      const Vec<T, D> offset = other.centre - self.centre;
      const T reach = self.reach + other.reach;
      unsorted_[found] = {(std::min)(self.index, other.index), (std::max)(self.index, other.index)};
      found += dot(offset, offset) <= reach * reach ? 1 : 0;
    }
    found_ = found;
  }

  int pair_limit_ = 1 << 26;
  int found_ = 0;
  std::vector<Level> levels_;
  std::vector<Entry> given_;
  std::vector<Entry> sorted_;
  std::vector<int> start_;
  std::vector<Pair> unsorted_;
  std::vector<Pair> by_second_;
  std::vector<Pair> pairs_;
};

}  // namespace stiction::geometry
