// The contact manifold of two boxes, or of two rectangles:   point_b = point_a + gap * normal.
//
// The separating-axis test gives the normal. So that noise cannot change it, a face of a goes
// before a face of b, and that before a pair of edges, unless the later one separates the boxes by
// more than a tolerance: 1% of the least half size.
#pragma once

#include <type_traits>

#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"
#include "stiction/geometry/detail/box_contacts.hpp"
#include "stiction/geometry/detail/separating_axes.hpp"
#include "stiction/geometry/manifold.hpp"
#include "stiction/geometry/shapes.hpp"

namespace stiction::detail {

/// As a share of the least half size. More rides out more noise, and makes the gap less exact
/// where an edge meets an edge.
template <class T>
inline constexpr T box_tolerance = T(0.01);

/// Edges whose normal is within 0.02 rad of a face's count as that face, which gives more points.
template <class T>
inline constexpr T box_flat_cosine = T(0.9998);

/// Adds the face that is almost across `normal`, which is in the frame of a, if there is one.
template <class T>
bool add_flat_face(const BoxContacts<T, 3>& contacts, const Vec<T, 3>& normal, T limit,
                   geometry::Manifold<T>& manifold) {
  const Vec<T, 6> cosines = join(normal, -times(contacts.frames[0].axes, normal));
  int k = 0;
  for (int i = 1; i < 6; ++i) k = absolute(cosines[i]) > absolute(cosines[k]) ? i : k;
  return absolute(cosines[k]) >= box_flat_cosine<T> &&
         contacts.add_face({k / 3, k % 3, side_of(cosines[k])}, limit, manifold);
}

}  // namespace stiction::detail

namespace stiction::geometry {

/// The points whose gap is at most `margin`, with one normal, in the order of their features.
/// Without a margin there is always a point. Input that is not finite, or a margin that is NaN,
/// gives one point whose gap is NaN.
template <class T, int D>
Manifold<T, D> closest_points(const Box<T, D>& a, const Box<T, D>& b,
                              const std::type_identity_t<T>& margin = detail::huge<T>) {
  using namespace detail;
  Manifold<T, D> manifold;
  const auto pair = BoxPair<T, D>::of(a, b);
  const auto swapped = pair.swapped();
  const Vec<T, 2 * D> faces = join(pair.face_separations(), swapped.face_separations());
  if (!finite(faces) || is_nan(margin)) {
    manifold.push_back({.gap = not_a_number<T>});
    return manifold;
  }
  int best_face = 0;
  STICTION_UNROLL
  for (int k = 1; k < 2 * D; ++k) best_face = faces[k] > faces[best_face] ? k : best_face;
  if (below(margin, faces[best_face])) return manifold;

  const T rounding = 4 * epsilon<T> * magnitude(pair.own_half + pair.other_half);
  EdgeAxis<T> edges;
  if constexpr (D == 3) edges = best_edge_axis(pair, rounding, faces[best_face]);
  const T separation = maximum(faces[best_face], edges.separation);
  if (below(margin, separation)) return manifold;

  T least = huge<T>;
  for (int i = 0; i < D; ++i) least = minimum(least, minimum(pair.own_half[i], pair.other_half[i]));
  const T tolerance = box_tolerance<T> * least + 4 * rounding;
  const BoxContacts<T, D> contacts{{&a, &b}, {pair, swapped}, margin, tolerance};
  // A face will do only if clipping leaves a point that is about as deep as the boxes are.
  T limit = separation + contacts.level() + box_tolerance<T> * maximum(separation, T(0));
  if (below(margin, limit)) limit = margin;
  const auto add_face = [&](int k, const T& up_to) {
    const BoxFace<T> face{k / D, k % D, side_of(contacts.frames[k / D].offset[k % D])};
    return contacts.add_face(face, up_to, manifold);
  };
  for (int k = 0; k < 2 * D; ++k) {
    if (faces[k] >= separation - tolerance && add_face(k, limit)) return manifold;
  }

  const bool apart = separation > rounding;
  if constexpr (D == 3) {
    if (edges.separation > faces[best_face] &&
        (add_flat_face(contacts, edges.normal(pair), limit, manifold) ||
         contacts.add_edges(edges, apart ? contacts.level() : huge<T>, manifold))) {
      return manifold;
    }
  }
  if (apart || !add_face(best_face, huge<T>)) contacts.add_corners(manifold);
  return manifold;
}

}  // namespace stiction::geometry
