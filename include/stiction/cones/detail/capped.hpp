// Projection onto {‖t_k‖ ≤ μ_k n for each part k}, which the round, rolling and polygonal cones
// all are. With steps b and the set A of parts that end on their bound,
//
//   n_A = (x_n / b_n + Σ_A μ_k ‖x_k‖ / b_k) / (1 / b_n + Σ_A μ_k² / b_k).
//
// The true n is the largest n_A, or 0. Each part is then cut back to the radius μ_k n.
#pragma once

#include "stiction/core/jet.hpp"
#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

template <class S>
struct Cap {
  S size;  // ‖x_k‖
  S friction;
  S step;
};

/// The largest n_A over the subsets of the parts from K on, given the sums of the parts before.
template <int K, class S, int N>
STICTION_INLINE S largest_normal(S top, S bottom, S normal_step, const Vec<Cap<S>, N>& caps) {
  if constexpr (K == N) {
    return top * (S(1) / bottom);  // This division need not wait for the square roots.
  } else {
    S pull = caps[K].friction * (normal_step / caps[K].step);
    return maximum(largest_normal<K + 1>(top + pull * caps[K].size,
                                         bottom + pull * caps[K].friction, normal_step, caps),
                   largest_normal<K + 1>(top, bottom, normal_step, caps));
  }
}

template <class S, int N>
STICTION_INLINE S capped_normal(S normal, S normal_step, const Vec<Cap<S>, N>& caps) {
  S n = maximum(largest_normal<0>(normal, S(1), normal_step, caps), S(0));
  if constexpr (is_jet<S>) {
    // On the surface several n_A tie. The slope must be that of the A that `cut_back` will cut.
    S top = normal;
    S bottom(1);
    for (const Cap<S>& cap : caps.entries) {
      if (cap.size < cap.friction * n) continue;
      S pull = cap.friction * (normal_step / cap.step);
      top = top + pull * cap.size;
      bottom = bottom + pull * cap.friction;
    }
    if (n.value > 0) n.slope = (top / bottom).slope;
  }
  return n;
}

/// t cut back to the radius; `size` is ‖t‖. A part that is inside comes back bit for bit.
template <class S, int N>
STICTION_INLINE Vec<S, N> cut_back(const Vec<S, N>& t, S size, S radius) {
  if constexpr (is_jet<S>) {
    // The direction first: the slope of 1 / size can overflow.
    if (size < radius) return t;
    Vec<S, N> result{};
    for (int k = 0; k < N; ++k) result[k] = radius * (t[k] / maximum(size, S(tiny<S>)));
    return result;
  } else {
    S inverse = S(1) / maximum(size, S(tiny<S>));
    return select(size < radius, S(1), radius * inverse) * t;
  }
}

}  // namespace stiction::detail
