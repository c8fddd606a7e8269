// The separating-axis test of two boxes with axes a_i and b_j, whose centres are t apart. Along a
// unit vector n their separation is
//
//   s(n) = |n . t| - sum_i half_a_i |n . a_i| - sum_j half_b_j |n . b_j|.
//
// The largest s over the face normals and the products a_i x b_j is minus the depth of an overlap,
// and otherwise a lower bound on the distance.
#pragma once

#include "stiction/core/eigen.hpp"
#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"
#include "stiction/geometry/shapes.hpp"

namespace stiction::detail {

template <class T>
T side_of(T x) {
  return x < 0 ? T(-1) : T(1);
}

template <class T, int D>
STICTION_INLINE Mat<T, D> transpose_of(const Mat<T, D>& m) {
  Mat<T, D> result{};
  STICTION_UNROLL
  for (int i = 0; i < D; ++i) {
    STICTION_UNROLL
    for (int j = 0; j < D; ++j) result[i][j] = m[j][i];
  }
  return result;
}

/// Two boxes in the frame of one of them.
template <class T, int D>
struct BoxPair {
  Vec<T, D> own_half, other_half;
  Vec<T, D> offset;  ///< The other's centre.
  Mat<T, D> axes;    ///< The other's axes, as rows.

  STICTION_INLINE static BoxPair of(const geometry::Box<T, D>& own,
                                    const geometry::Box<T, D>& other) {
    const Mat<T, D> rotation = to_mat(own.rotation);
    return {to_vec(own.half_size), to_vec(other.half_size),
            transposed_times(rotation, to_vec(other.centre) - to_vec(own.centre)),
            product(transpose_of(to_mat(other.rotation)), rotation)};
  }

  STICTION_INLINE BoxPair swapped() const {
    return {other_half, own_half, -times(axes, offset), transpose_of(axes)};
  }

  /// Along the frame's own axes.
  STICTION_INLINE Vec<T, D> face_separations() const {
    Vec<T, D> result{};
    STICTION_UNROLL
    for (int i = 0; i < D; ++i) {
      result[i] = absolute(offset[i]) - own_half[i];
      STICTION_UNROLL
      for (int j = 0; j < D; ++j) result[i] -= other_half[j] * absolute(axes[j][i]);
    }
    return result;
  }
};

/// The direction across edge `own` of one box and edge `other` of the other. -1 if there is none.
template <class T>
struct EdgeAxis {
  T separation = -huge<T>;
  int own = -1, other = -1;

  /// Towards the other box.
  Vec<T, 3> normal(const BoxPair<T, 3>& pair) const {
    const Vec<T, 3> across = cross(unit<T, 3>(own), pair.axes[other]);
    return side_of(dot(across, pair.offset)) / norm(across) * across;
  }
};

/// `rounding` is taken off before the division by |a_i x b_j|, which magnifies it, so that edges
/// that are almost parallel cannot win by their error. It may leave out those that are below
/// `least`.
template <class T>
STICTION_SHARED EdgeAxis<T> best_edge_axis(const BoxPair<T, 3>& pair, T rounding, T least) {
  const auto& [own, other, t, axes] = pair;
  EdgeAxis<T> best;
  // Signed squares tell that without the root.
  const T bar = least * absolute(least) - 16 * epsilon<T> * least * least;
  STICTION_UNROLL
  for (int i = 0; i < 3; ++i) {
    STICTION_UNROLL
    for (int j = 0; j < 3; ++j) {
      const int i1 = (i + 1) % 3, i2 = (i + 2) % 3, j1 = (j + 1) % 3, j2 = (j + 2) % 3;
      const T p = axes[j][i1], q = axes[j][i2];
      const T squared = p * p + q * q;
      const T extent = own[i1] * absolute(q) + own[i2] * absolute(p) +
                       other[j1] * absolute(axes[j2][i]) + other[j2] * absolute(axes[j1][i]);
      const T apart = absolute(t[i2] * p - t[i1] * q) - extent - rounding;
      if (apart * absolute(apart) < bar * squared || squared <= epsilon<T>) continue;
      const T separation = apart / square_root(squared);
      if (separation > best.separation) best = {separation, i, j};
    }
  }
  return best;
}

}  // namespace stiction::detail
