// The residual by which every scheme is judged. For each island it is ‖F(γ)‖ / ‖F(0)‖, where
//
//   F_i = (γ_i − Π_i(γ_i − ρ_i û_i)) / √ρ_i,     ρ_i = 1 / (the mean of N_ii's diagonal),
//
// and F_i / √ρ_i is the error of block i as a velocity. Where the rows of a block may differ in
// their units, as those that slide and those that turn do, each part of the cone has its own ρ.
#pragma once

#include "stiction/problem/law.hpp"

namespace stiction::detail {

/// How many ρ a cone has. A normal and its tangents share one.
template <class C>
inline constexpr int scales_of = parts_of<C> > (HasFriction<C> ? 2 : 1) ? parts_of<C> : 1;

/// A row whose N_kk is below this share of its block's mean is taken for one that nothing moves.
/// Between units, that leaves room in float for bodies from 10 µm to 100 km.
template <class C, class T = ScalarOf<typename C::Number>>
inline constexpr T negligible_share =
    scales_of<C> == 1 ? epsilon<T> : T(sizeof(T) > sizeof(float) ? 3e-24 : 4e-11);

/// ρ, from the diagonal of N_ii. What nothing moves gets the block's mean, or else 1.
template <class C, class S>
STICTION_INLINE Vec<S, scales_of<C>> residual_scales(const Vec<S, C::dimension>& diagonal) {
  using T = ScalarOf<S>;
  S mean = magnitude(diagonal) * S(T(1) / C::dimension);
  auto result = Vec<S, scales_of<C>>::filled(reciprocal_or(mean, S(1)));
  if constexpr (scales_of<C> > 1) {
    for (int row = 0, first = 0; row < C::dimension; ++row) {
      const int part = part_of<C>(row);
      if (row + 1 < C::dimension && part_of<C>(row + 1) == part) continue;
      S own = diagonal[first];
      for (int k = first + 1; k <= row; ++k) own = own + diagonal[k];
      own = own / S(static_cast<T>(row + 1 - first));
      result[part] = reciprocal_or(select(own > S(negligible_share<C>) * mean, own, mean), S(1));
      first = row + 1;
    }
  }
  return result;
}

/// One ρ for each row.
template <class C, class S>
STICTION_INLINE Vec<S, C::dimension> scales_by_row(const Vec<S, scales_of<C>>& rho) {
  Vec<S, C::dimension> result{};
  STICTION_UNROLL
  for (int row = 0; row < C::dimension; ++row) {
    result[row] = rho[scales_of<C> == 1 ? 0 : part_of<C>(row)];
  }
  return result;
}

template <class S, int N>
STICTION_INLINE Vec<S, N> reciprocals(const Vec<S, N>& x) {
  Vec<S, N> result{};
  STICTION_UNROLL
  for (int k = 0; k < N; ++k) result[k] = S(1) / x[k];
  return result;
}

/// Π, outside the sweep.
template <class C, class S, int N>
STICTION_SHARED Vec<S, N> into_cone(const C& cone, Vec<S, N> x) {
  return cone.project(x);
}

/// What is measured of a block, and added up over its island.
template <class S>
struct Figures {
  S square;  ///< ‖F‖²
  S error;   ///< ‖F / √ρ‖², of which an island keeps the largest.
  /// What the rounding of F is proportional to: γ'γ / ρ or, at γ = 0, the squared speeds in r.
  S load;
  S work;  ///< γ'(N γ + c r), for the c of the measure. At γ = 0 it only shows an overflow.
};

/// All but the work, from û. `project` is Π in the metric of ρ.
template <class S, int N>
STICTION_INLINE Figures<S> block_figures(const auto& project, const Vec<S, N>& impulse,
                                         const Vec<S, N>& velocity, const Vec<S, N>& rho,
                                         const Vec<S, N>& inverse) {
  auto f = natural_map(project, impulse, each_times(rho, velocity));
  auto speed = each_times(inverse, f);
  return {dot(f, speed), dot(speed, speed), dot(impulse, each_times(inverse, impulse)), S(0)};
}

/// The same for a cone and its own ρ.
template <class C, class S, int N>
STICTION_SHARED Figures<S> block_figures(const C& cone, const Vec<S, N>& impulse,
                                         const Vec<S, N>& velocity,
                                         const Vec<S, scales_of<C>>& rho) {
  const auto project = [&](const Vec<S, N>& x) STICTION_INLINE_LAMBDA {
    if constexpr (scales_of<C> == 1) {
      return copied(into_cone(cone, x));
    } else {
      return cone.project(x, rho);
    }
  };
  return block_figures(project, impulse, velocity, scales_by_row<C>(rho),
                       scales_by_row<C>(reciprocals(rho)));
}

/// ‖F(0)‖ is mostly rounding where constraints barely close. So the residual's denominator is at
/// least this share of the speeds that r is made of, in the rows that are not open.
template <class T>
inline constexpr T reference_floor = sizeof(T) > sizeof(float) ? T(1e-7) : T(1e-3);

}  // namespace stiction::detail
