// What the library asks of a convex set K of impulses. "Cone" covers the interval too.
//
// A cone is a struct C<S> whose members are all numbers of type S: float, double, lanes, or the
// numbers that carry derivatives. Empty lanes hold C<S>{}, which must contain 0. It has
//   Number, With<U>      S, and the same cone over U
//   dimension            its rows, the normal first
//   project(x)           the nearest point of K
//   contains(x, slack)   whether x lies in K, give or take the slack: a comparison of S
//   valid()              whether its parameters make sense; called for float and double only
// and may have
//   support(u)           σ(−u_t): the most that friction at γ_n = 1 can dissipate at velocity u
//   part_of(row), project(x, steps)
//                        rows of one part share a step; the y in K that minimises Σ (y − x)² / step
//   isotropic            true if it does not care how the tangents are turned about the normal
//   is_cone              false if it is not closed under scaling
//   describe(shape)      K as bounds and friction sets, for Lcp, Implicit and solve_instant. Rows
//                        count from 0, none is named twice, and one that is not named is free:
//     shape.bound(row, lower, upper)       either may be infinite
//     shape.friction(first, Vec{μ_k...})   γ_0 ≥ 0 and Σ (γ_k / μ_k)² ≤ γ_0², over up to three rows
//                                          from first ≥ 1. Several sets come in the order of rows.
//     shape.friction(first, Vec{μ, μ}, n)  the polygon of n vertices within that disc
//                        A description that breaks these rules is refused as bad_cone.
#pragma once

#include <concepts>

#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"

namespace stiction {

template <class C>
concept Cone = requires(const C cone, const Vec<typename C::Number, C::dimension> x) {
  typename C::template With<float>;
  { cone.project(x) } -> std::same_as<Vec<typename C::Number, C::dimension>>;
  cone.contains(x, x[0]);
  { cone.valid() } -> std::same_as<bool>;
};

namespace detail {

struct AnyShape {
  void bound(int /*row*/, auto /*lower*/, auto /*upper*/) const {}
  void friction(int /*first*/, const auto& /*coefficients*/, int /*vertices*/ = 0) const {}
};

}  // namespace detail

/// A cone that the formulations without projections can take.
template <class C>
concept DescribedCone =
    Cone<C> && requires(const C cone, const detail::AnyShape shape) { cone.describe(shape); };

namespace detail {

template <class C>
using RowsOf = Vec<typename C::Number, C::dimension>;

template <class C>
concept HasParts = requires { C::part_of(0); };
template <class C>
concept HasFriction = requires(const C cone, const RowsOf<C> u) { cone.support(u); };
template <class C>
concept Isotropic = requires { requires C::isotropic; };
template <class C>
concept TrueCone = !requires { requires !C::is_cone; };

template <class C>
STICTION_DEVICE constexpr int part_of(int row) {
  if constexpr (HasParts<C>) {
    return C::part_of(row);
  } else {
    return 0;
  }
}

/// Parts are numbered in row order.
template <class C>
inline constexpr int parts_of = part_of<C>(C::dimension - 1) + 1;

template <class C>
using StepsOf = Vec<typename C::Number, parts_of<C>>;

/// One step a part, as one step a row.
template <class C>
STICTION_INLINE RowsOf<C> by_row(const StepsOf<C>& steps) {
  RowsOf<C> result{};
  STICTION_UNROLL
  for (int row = 0; row < C::dimension; ++row) result[row] = steps[part_of<C>(row)];
  return result;
}

template <class C>
STICTION_INLINE auto project_in_metric(const C& cone, const RowsOf<C>& x, const StepsOf<C>& steps) {
  if constexpr (HasParts<C>) {
    return cone.project(x, steps);
  } else {
    return cone.project(x);
  }
}

}  // namespace detail
}  // namespace stiction
