// Reduces a convex polygon to four points, and names each by the quadrant it lies in. A name does
// not say which vertex or side made the point, so it holds when a vertex crosses a side.
//
// With d_k the quadrants' directions, the points p_k are those, in their order around the polygon,
// with the largest   area + weight * sum_k d_k . p_k.
#pragma once

#include <bit>

#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

template <class T>
struct ManifoldCandidate {
  Vec<T, 2> place;  ///< From the polygon's middle, with d_0 and d_1 as the axes.
  T gap;
  int index;
};

/// Counter-clockwise.
template <class T>
using ManifoldCandidates = Vec<ManifoldCandidate<T>, 8>;

/// From the axes of a face to d_0 and d_1. They are 11.6 degrees off the diagonals, which breaks
/// the ties of symmetric polygons, and in the same sense at every corner.
template <class T>
Vec<T, 2> along_quadrants(const Vec<T, 2>& p) {
  return {T(0.55) * p[0] + T(0.835) * p[1], T(0.55) * p[1] - T(0.835) * p[0]};
}

/// Moves four of more than four to the front. Two of them stand for the two deepest, to within
/// `level`. A body that leans on an edge would rock for ever if its ends were kept by turns.
template <class T>
void keep_four(ManifoldCandidates<T>& all, int count, T level) {
  const auto wedge = [](const Vec<T, 2>& u, const Vec<T, 2>& v) {
    return u[0] * v[1] - u[1] * v[0];
  };
  int lowest = 0;
  T twice_area = 0;
  for (int k = 0, last = count - 1; k < count; last = k++) {
    if (all[k].gap < all[lowest].gap) lowest = k;
    twice_area += wedge(all[last].place, all[k].place);
  }
  // A vertex that adds next to no area supports nothing that its neighbours do not.
  const T deepest = all[lowest].gap;
  T second = huge<T> / 2;
  for (int k = 0; k < count; ++k) {
    const T ear = wedge(all[k].place - all[(k + count - 1) % count].place,
                        all[(k + 1) % count].place - all[k].place);
    if (k != lowest && 400 * absolute(ear) > absolute(twice_area))
      second = minimum(second, all[k].gap);
  }
  unsigned like_deepest = 0, like_second = 0;
  for (int k = 0; k < count; ++k) {
    like_deepest |= (all[k].gap <= deepest + level ? 1U : 0U) << k;
    like_second |= (all[k].gap <= second + level ? 1U : 0U) << k;
  }
  // More weight makes the choice steadier, and gives up more area.
  const T weight = square_root(absolute(twice_area)) / 4;
  T most = -huge<T>;
  Vec<int, 4> kept{0, 1, 2, 3};
  for (int i = 0; i < count; ++i) {
    for (int j = i + 1; j < count; ++j) {
      for (int k = j + 1; k < count; ++k) {
        const Vec<T, 2> u = all[i].place - all[k].place;
        for (int l = k + 1; l < count; ++l) {
          const Vec<T, 2> v = all[j].place - all[l].place;
          const T alignment = maximum(absolute(u[0] + v[1]), absolute(u[1] - v[0]));
          const T score = wedge(u, v) + weight * alignment;
          const unsigned four = 1U << i | 1U << j | 1U << k | 1U << l;
          if (score > most && (four & like_deepest) != 0 && std::popcount(four & like_second) > 1) {
            most = score;
            kept = {i, j, k, l};
          }
        }
      }
    }
  }
  for (int k = 0; k < 4; ++k) all[k] = all[kept[k]];
}

/// For each quadrant the `index` of one of at most four candidates, or -1.
template <class T>
Vec<int, 4> assign_quadrants(const ManifoldCandidates<T>& all, int count) {
  if (count == 4) {
    const Vec<T, 2> u = all[0].place - all[2].place, v = all[1].place - all[3].place;
    const T even = u[0] + v[1], odd = v[0] - u[1];
    const int first = absolute(even) >= absolute(odd) ? (even < 0 ? 2 : 0) : (odd < 0 ? 3 : 1);
    return {all[first].index, all[(first + 1) % 4].index, all[(first + 2) % 4].index,
            all[(first + 3) % 4].index};
  }
  Vec<int, 4> best{-1, -1, -1, -1};
  T most = -huge<T>;
  for (unsigned used = 1; used < 15; ++used) {
    if (std::popcount(used) != count) continue;
    for (int first = 0; first < count; ++first) {
      Vec<int, 4> trial{-1, -1, -1, -1};
      T score = 0;
      for (int quadrant = 0, k = first; quadrant < 4; ++quadrant) {
        if ((used >> quadrant & 1U) == 0) continue;
        score += T(quadrant < 2 ? 1 : -1) * all[k].place[quadrant % 2];
        trial[quadrant] = all[k].index;
        k = k + 1 == count ? 0 : k + 1;
      }
      if (score > most) {
        most = score;
        best = trial;
      }
    }
  }
  return best;
}

}  // namespace stiction::detail
