// Space cut into a box for each rank, with about as many pebbles in each. A plane across the
// longest side parts the ranks in two, and so on within each half.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "silo/ranks/records.hpp"
#include "silo/ranks/together.hpp"

namespace silo {

class Cut {
  using Point = std::array<double, 3>;

 public:
  /// Collective.
  Cut(const Ranks& ranks, std::span<const PebbleRecord> pebbles) : planes_(ranks.size()) {
    std::vector<Point> points;
    for (const PebbleRecord& pebble : pebbles) points.push_back(pebble.position);
    divide(ranks, points, 0, ranks.size());
  }

  int rank_of(const Point& point) const {
    int first = 0;
    for (int last = static_cast<int>(planes_.size()); last - first > 1;) {
      const int middle = std::midpoint(first, last);
      (planes_[middle].is_before(point) ? first : last) = middle;
    }
    return first;
  }

 private:
  struct Plane {
    int axis = 0;
    double at = 0;
    bool is_before(const Point& point) const { return at <= point[axis]; }
  };

  /// `points` are this rank's share of those that go to the ranks from `first` up to `last`.
  void divide(const Ranks& ranks, std::span<Point> points, int first, int last) {
    if (last - first < 2) return;
    const int middle = std::midpoint(first, last);
    const Plane plane = planes_[middle] =
        find_plane(ranks, points, 1.0 * (middle - first) / (last - first));
    const auto beyond =
        std::ranges::partition(points, [&](const Point& p) { return !plane.is_before(p); });
    divide(ranks, points.first(points.size() - beyond.size()), first, middle);
    divide(ranks, points.last(beyond.size()), middle, last);
  }

  /// The plane that leaves this share of all ranks' points behind it, from a histogram.
  static Plane find_plane(const Ranks& ranks, std::span<const Point> points, double share) {
    std::array<double, 6> bounds{};  // The least of x, y, z, −x, −y and −z.
    bounds.fill(HUGE_VAL);
    for (const Point& point : points) {
      for (int k = 0; k < 6; ++k) bounds[k] = std::min(bounds[k], k < 3 ? point[k] : -point[k - 3]);
    }
    bounds = ranks.reduce(bounds, MPI_MIN);
    const auto extent = [&](int k) { return -bounds[k + 3] - bounds[k]; };
    const int axis = std::ranges::max({0, 1, 2}, {}, extent);
    if (!(extent(axis) > 0 && std::isfinite(extent(axis)))) return {};

    constexpr int bins = 2048;
    std::array<double, bins> counts{};
    for (const Point& point : points) {
      ++counts[std::min(static_cast<int>((point[axis] - bounds[axis]) / extent(axis) * bins),
                        bins - 1)];
    }
    counts = ranks.reduce(counts);
    double wanted = share * std::reduce(counts.begin(), counts.end());
    int bin = 0;
    for (; bin < bins && wanted >= counts[bin] / 2; ++bin) wanted -= counts[bin];
    return {axis, bounds[axis] + extent(axis) * bin / bins};
  }

  std::vector<Plane> planes_;  ///< Plane r lies between rank r and the ranks before it.
};

}  // namespace silo
