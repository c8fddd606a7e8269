// What the library asks of a constraint: one block of u = J v + b + R γ, with γ in its cone.
//
// A constraint has
//   a, b                the bodies it joins, or `world`; or just `body`, if it acts on one
//   cone
//   jacobian()          its Jacobian layout
//   row_bias(h)         b, for the time step h
//   row_impulse(), set_row_impulse(γ)    γ: the warm start going in, the answer coming out
//   check()             Code::ok, or what is wrong with its own numbers
//
// A Jacobian layout is a struct J<S> whose members are all numbers of type S. It has
//   With<U>
//   fits<MassA, MassB>           whether it can act on these mass layouts
//   velocity(v_a, v_b)           J v; or velocity(v), on one body
//   on_a<Dof>(γ), on_b<Dof>(γ)   each body's share of J'γ; only on_b, on one body
// and may have for_scalars(), which returns a larger layout that is quicker without SIMD.
#pragma once

#include <concepts>

#include "stiction/bodies/traits.hpp"
#include "stiction/cones/cone.hpp"
#include "stiction/core/eigen.hpp"
#include "stiction/core/status.hpp"

namespace stiction {

namespace detail {

template <class X>
using ConeOf = decltype(X::cone);

template <class X>
concept OnOneBody = requires(const X x) { x.body; };
template <class X>
concept OnTwoBodies = requires(const X x) {
  x.a;
  x.b;
};
template <class X>
concept HasEntries = requires(const X x) { x.entries; };
template <class X>
concept KnowsResponse = requires(const X x) { x.known_response; };
template <class X>
concept HasGap = requires(const X x) {
  x.normal;
  x.gap;
};
template <class X>
concept HasCompliance = requires(const X x) { x.compliance; };

template <class X>
concept HasJacobian = (OnOneBody<X> || OnTwoBodies<X>) && requires(const X x) {
  typename decltype(x.jacobian())::template With<float>;
};

/// Bodies a and b. A constraint on one body has the world for a.
template <class X>
STICTION_DEVICE Vec<int, 2> ends_of(const X& constraint) {
  if constexpr (OnOneBody<X>) {
    return {world, constraint.body};
  } else {
    return {constraint.a, constraint.b};
  }
}

template <class... Values>
STICTION_INLINE Code finite_or_bad_value(const Values&... values) {
  const bool good = STICTION_FAST_MATH ? (finite(values) && ...) : (times_zero(values) + ...) == 0;
  return good ? Code::ok : Code::bad_value;
}

}  // namespace detail

template <class X>
concept Constraint = Cone<detail::ConeOf<X>> && (detail::HasJacobian<X> || detail::HasEntries<X>) &&
                     requires(X x, const X view, const detail::RowsOf<detail::ConeOf<X>> rows) {
                       { view.row_bias(rows[0]) } -> std::convertible_to<decltype(rows)>;
                       { view.row_impulse() } -> std::convertible_to<decltype(rows)>;
                       x.set_row_impulse(rows);
                       { view.check() } -> std::same_as<Code>;
                     };

/// The constraint X with a diagonal compliance R ≥ 0, in velocity per impulse.
template <Constraint X>
struct Compliant : X {
  using Diagonal = Vector<typename detail::ConeOf<X>::Number, detail::ConeOf<X>::dimension>;
  Diagonal compliance = Diagonal::Zero();
};

/// The constraint X in a problem with several body types: a counts among the A, and b among the B.
/// Any other constraint counts both among the first type.
template <class A, class B, Constraint X>
struct Between : X {
  using BodyA = A;
  using BodyB = B;
};

namespace detail {

/// All that can be checked without the bodies.
template <Constraint X>
STICTION_INLINE Code check_constraint(const X& constraint) {
  if (!constraint.cone.valid()) return Code::bad_cone;
  if constexpr (HasCompliance<X>) {
    if (!all_finite_non_negative(to_vec(constraint.compliance))) return Code::bad_compliance;
  }
  return constraint.check();
}

}  // namespace detail
}  // namespace stiction
