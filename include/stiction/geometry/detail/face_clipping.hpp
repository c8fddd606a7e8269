// The overlap of two faces: the incident face, clipped against the sides of the reference face
// (Sutherland-Hodgman). A point is (x, y, gap), or (x, gap) in the plane, with x and y along the
// reference face.
#pragma once

#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

/// Convex, with its vertices in order.
template <class T, int D>
struct ClipPolygon {
  static constexpr int capacity = 8;
  Vec<Vec<T, D>, capacity> points;
  int count = 0;

  /// Only rounding on a polygon without area can give more than eight.
  void add(const Vec<T, D>& point) {
    if (count < capacity) points[count++] = point;
  }
};

/// Keeps side * x[axis] <= half. A strip narrower than `slack` is widened, by at most twice that,
/// so that faces which meet only along an edge keep the whole edge under noise.
template <class T, int D>
void clip_side(ClipPolygon<T, D>& polygon, int axis, T side, T half, T slack) {
  T lowest = huge<T>, highest = -huge<T>;
  for (int k = 0; k < polygon.count; ++k) {
    lowest = minimum(lowest, side * polygon.points[k][axis]);
    highest = maximum(highest, side * polygon.points[k][axis]);
  }
  if (highest <= half) return;
  const T limit = maximum(half, minimum(lowest, half + slack) + slack);
  const ClipPolygon<T, D> before = polygon;
  polygon.count = 0;
  for (int k = 0, last = before.count - 1; k < before.count; last = k++) {
    const Vec<T, D>&from = before.points[last], &to = before.points[k];
    const T from_beyond = side * from[axis] - limit, to_beyond = side * to[axis] - limit;
    if ((from_beyond > 0) != (to_beyond > 0)) {
      polygon.add(from + from_beyond / (from_beyond - to_beyond) * (to - from));
    }
    if (to_beyond <= 0) polygon.add(to);
  }
}

/// Makes one point of neighbours within `radius`, with the lesser gap. It lies at the deeper one,
/// or half way if their gaps differ by less than `level`, where noise would decide which that is.
template <class T, int D>
void weld(ClipPolygon<T, D>& polygon, T radius, T level) {
  const auto absorb = [&](Vec<T, D>& kept, const Vec<T, D>& point) {
    const Vec<T, D> apart = point - kept;
    if (dot(apart, apart) > radius * radius) return false;
    const T gap = minimum(kept[D - 1], point[D - 1]);
    if (apart[D - 1] <= level) kept = apart[D - 1] < -level ? point : kept + T(0.5) * apart;
    kept[D - 1] = gap;
    return true;
  };
  auto& [points, count] = polygon;
  int last = 0;
  for (int k = 1; k < count; ++k) {
    if (!absorb(points[last], points[k])) points[++last] = points[k];
  }
  if (count > 0) count = last > 0 && absorb(points[0], points[last]) ? last : last + 1;
}

}  // namespace stiction::detail
