// The contact manifold of two shapes: the few points that stand for the area in which they touch.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>

#include "stiction/geometry/closest_points.hpp"

namespace stiction::geometry {

/// Up to four points in space, and two in the plane.
template <std::floating_point T, int D = 3>
struct Manifold {
  static_assert(D == 2 || D == 3, "stiction: a manifold is planar or spatial");
  static constexpr std::size_t capacity = D == 2 ? 2 : 4;

  /// False, and nothing is added, if the manifold is full.
  bool push_back(const Proximity<T, D>& point) {
    if (size_ >= capacity) return false;
    points_[size_++] = point;
    return true;
  }
  void clear() { size_ = 0; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Proximity<T, D>& operator[](std::size_t i) { return points_[i]; }
  const Proximity<T, D>& operator[](std::size_t i) const { return points_[i]; }
  Proximity<T, D>* begin() { return points_.data(); }
  Proximity<T, D>* end() { return points_.data() + size_; }
  const Proximity<T, D>* begin() const { return points_.data(); }
  const Proximity<T, D>* end() const { return points_.data() + size_; }

 private:
  std::array<Proximity<T, D>, capacity> points_;
  std::size_t size_ = 0;
};

}  // namespace stiction::geometry
