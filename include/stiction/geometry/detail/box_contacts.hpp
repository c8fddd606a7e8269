// The three ways in which two boxes are nearest: at a face, across two edges, or, only when they
// are apart, from a corner to an edge or a corner.
#pragma once

#include "stiction/geometry/closest_points.hpp"
#include "stiction/geometry/detail/face_clipping.hpp"
#include "stiction/geometry/detail/manifold_reduction.hpp"
#include "stiction/geometry/detail/separating_axes.hpp"
#include "stiction/geometry/manifold.hpp"

namespace stiction::detail {

/// The reference face: of box 0, which is a, or of box 1.
template <class T>
struct BoxFace {
  int box, axis;
  T side;

  int number() const { return 2 * axis + (side > 0 ? 1 : 0); }
};

template <class T, int D>
struct BoxContacts {
  /// The features of faces lie below these.
  static constexpr int first_edge_feature = 256, first_corner_feature = 512;

  Vec<const geometry::Box<T, D>*, 2> boxes;
  Vec<BoxPair<T, D>, 2> frames;  ///< As a sees the pair, and as b does.
  T margin;
  T tolerance;  ///< Lengths that differ by less count as equal.

  /// The same for the gaps of neighbouring points.
  T level() const { return tolerance / 8; }

  /// Adds nothing, and is false, unless a point has a gap of at most `limit`.
  bool add_face(const BoxFace<T>& face, T limit, geometry::Manifold<T, D>& manifold) const {
    const BoxPair<T, D>& pair = frames[face.box];
    const auto to_face = [&](const Vec<T, D>& v) STICTION_INLINE_LAMBDA {
      Vec<T, D> result{};
      STICTION_UNROLL
      for (int i = 0; i < D; ++i) result[i] = v[(face.axis + 1 + i) % D];
      result[D - 1] *= face.side;
      return result;
    };
    Vec<T, D> half = to_face(pair.own_half);
    half[D - 1] = pair.own_half[face.axis];

    const BoxFace<T> incident = incident_face(face);
    Vec<T, D> middle = to_face(pair.offset + incident.side * pair.other_half[incident.axis] *
                                                 pair.axes[incident.axis]);
    middle[D - 1] -= half[D - 1];
    Mat<T, D - 1, D> tangents{}, arms{};
    STICTION_UNROLL
    for (int i = 0; i < D - 1; ++i) {
      const int axis = (incident.axis + 1 + i) % D;
      tangents[i] = to_face(pair.axes[axis]);
      arms[i] = pair.other_half[axis] * tangents[i];
    }
    ClipPolygon<T, D> polygon{};
    if constexpr (D == 2) {
      polygon = {{middle - arms[0], middle + arms[0]}, 2};
    } else {
      // Counter-clockwise on the face of a.
      if (face.box == 0 && cross(tangents[0], tangents[1])[2] < 0) arms[1] = -arms[1];
      const Vec<T, D> rising = arms[0] + arms[1], falling = arms[0] - arms[1];
      polygon = {{middle - rising, middle + falling, middle + rising, middle - falling}, 4};
    }
    for (int i = 0; i < D - 1; ++i) {
      clip_side(polygon, i, T(1), half[i], tolerance);
      clip_side(polygon, i, T(-1), half[i], tolerance);
    }
    weld(polygon, 2 * tolerance, level());

    bool reached = false;
    for (int k = 0; k < polygon.count; ++k) reached |= at_most(polygon.points[k][D - 1], limit);
    if (!reached) return false;

    // Quadrants are those of a's face, so that features do not depend on which is the reference.
    if (face.box == 0) {
      for (int i = 0; i < D - 1; ++i) tangents[i] = unit<T, D>(i);
    }
    const Vec<int, 4> chosen = reduce(polygon, tangents);
    const int faces = face.box == 0 ? 6 * face.number() + incident.number()
                                    : 6 * incident.number() + face.number();
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      if (chosen[quadrant] < 0) continue;
      const Vec<T, D>& point = polygon.points[chosen[quadrant]];
      Vec<T, D> on_face{};
      on_face[face.axis] = face.side * half[D - 1];
      for (int i = 0; i < D - 1; ++i) on_face[(face.axis + 1 + i) % D] = within(point[i], half[i]);
      add(face.box, on_face, face.side * unit<T, D>(face.axis), point[D - 1], 4 * faces + quadrant,
          manifold);
    }
    return true;
  }

  /// Adds nothing, and is false, if the lines are nearest more than `overshoot` past an edge's end.
  bool add_edges(const EdgeAxis<T>& axis, T overshoot, geometry::Manifold<T, D>& manifold) const {
    const BoxPair<T, D>& pair = frames[0];
    const Vec<T, D> normal = axis.normal(pair);
    const Vec<T, D> u = unit<T, D>(axis.own), v = pair.axes[axis.other];
    Vec<T, D> on_a{}, on_b = pair.offset;
    int edge_a = 4 * axis.own, edge_b = 4 * axis.other;
    for (int k = 1; k < 3; ++k) {
      const int i = (axis.own + k) % 3, j = (axis.other + k) % 3;
      const T side_a = side_of(normal[i]), side_b = -side_of(dot(normal, pair.axes[j]));
      on_a[i] = side_a * pair.own_half[i];
      on_b = on_b + side_b * pair.other_half[j] * pair.axes[j];
      edge_a += side_a > 0 ? k : 0;
      edge_b += side_b > 0 ? k : 0;
    }
    // The points are on_a + s u and on_b + t v.
    const Vec<T, D> apart = on_b - on_a, sideways = cross(v, normal);
    const T half_a = pair.own_half[axis.own];
    T s = within(dot(apart, sideways) / dot(u, sideways), half_a);
    const T t = within(dot(s * u - apart, v), pair.other_half[axis.other]);
    s = within(dot(apart + t * v, u), half_a);
    const T gap = dot(apart, normal);
    if (norm(apart + t * v - s * u - gap * normal) > overshoot) return false;
    add(0, on_a + s * u, normal, gap, first_edge_feature + 12 * edge_a + edge_b, manifold);
    return true;
  }

  /// The corner that is nearest to the other box, and a second one where edges are parallel.
  void add_corners(geometry::Manifold<T, D>& manifold) const {
    constexpr int corners = 1 << D;
    Vec<SignedDistance<T, D>, 2 * corners> distances{};
    Vec<Vec<T, D>, 2 * corners> on_a{};
    int nearest = 0;
    // Everything is kept in the frame of a, with the gradient from a to b.
    for (int k = 0; k < 2 * corners; ++k) {
      const BoxPair<T, D>& pair = frames[k < corners ? 1 : 0];
      Vec<T, D> arm = pair.other_half;
      STICTION_UNROLL
      for (int i = 0; i < D; ++i) arm[i] = ((k >> i) & 1) != 0 ? arm[i] : -arm[i];
      const Vec<T, D> corner = pair.offset + transposed_times(pair.axes, arm);
      auto& [distance, gradient] = distances[k] = box_distance(corner, pair.own_half);
      if (k < corners) gradient = -times(pair.axes, gradient);
      on_a[k] = k < corners ? arm : corner - distance * gradient;
      if (distance < distances[nearest].value) nearest = k;
    }
    const auto& [gap, normal] = distances[nearest];
    int second = nearest;
    T widest = 2 * tolerance;
    for (int k = 0; k < 2 * corners; ++k) {
      const T mismatch = norm(distances[k].value * distances[k].gradient - gap * normal);
      if (!(mismatch <= tolerance)) continue;
      if (const T width = norm(on_a[k] - on_a[nearest]); width > widest) {
        widest = width;
        second = k;
      }
    }
    for (int k = 0; k < 2 * corners; ++k) {
      if (k != nearest && k != second) continue;
      add(0, on_a[k], normal, distances[k].value, first_corner_feature + k, manifold);
    }
  }

 private:
  static T within(T x, T half) { return maximum(-half, minimum(x, half)); }

  /// The face of the other box that is most opposed. The bias moves the tie off 45 degrees.
  BoxFace<T> incident_face(const BoxFace<T>& face) const {
    const Mat<T, D>& axes = frames[face.box].axes;
    int axis = 0;
    for (int j = 1; j < D; ++j) {
      if (absolute(axes[j][face.axis]) > T(1.03) * absolute(axes[axis][face.axis])) axis = j;
    }
    return {1 - face.box, axis, -face.side * side_of(axes[axis][face.axis])};
  }

  /// For each quadrant a vertex of the polygon, or -1.
  Vec<int, 4> reduce(const ClipPolygon<T, D>& polygon, const Mat<T, D - 1, D>& tangents) const {
    Vec<T, D> middle{};
    for (int k = 0; k < polygon.count; ++k) middle = middle + polygon.points[k];
    middle = 1 / T(polygon.count) * middle;
    ManifoldCandidates<T> candidates{};
    int count = 0;
    for (int k = 0; k < polygon.count; ++k) {
      const Vec<T, D>& point = polygon.points[k];
      // If all fit, all are named, so that one which leaves the margin does not rename the rest.
      if (polygon.count > 4 && below(margin, point[D - 1])) continue;
      const Vec<T, 2> place = along_quadrants(resized<2>(times(tangents, point - middle)));
      candidates[count++] = {place, point[D - 1], k};
    }
    if (count > 4) keep_four(candidates, count, tolerance / 2);
    return assign_quadrants(candidates, count > 4 ? 4 : count);
  }

  /// A point of `box` and the normal that leaves it, both in its own frame.
  void add(int box, const Vec<T, D>& point, const Vec<T, D>& outward, T gap, int feature,
           geometry::Manifold<T, D>& manifold) const {
    if (below(margin, gap)) return;
    const Mat<T, D> rotation = to_mat(boxes[box]->rotation);
    const Vec<T, D> normal = times(rotation, outward);
    const Vec<T, D> own = to_vec(boxes[box]->centre) + times(rotation, point);
    const Vec<T, D> other = own + gap * normal;
    manifold.push_back({to_eigen(box == 0 ? normal : -normal), to_eigen(box == 0 ? own : other),
                        to_eigen(box == 0 ? other : own), gap, feature});
  }
};

}  // namespace stiction::detail
