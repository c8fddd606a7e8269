// What a user's type lacks, in words. Each function names the first missing piece and returns
// false, and its caller then compiles nothing that would bury the message under further errors.
#pragma once

#include <concepts>
#include <type_traits>

#include "stiction/bodies/traits.hpp"
#include "stiction/constraints/constraint.hpp"
#include "stiction/core/detail/packing.hpp"
#include "stiction/core/storage.hpp"
#include "stiction/problem/law.hpp"

namespace stiction::detail {

template <class...>
inline constexpr bool never = false;

/// `Index` is int for a struct of arrays, and nothing for a single body.
template <class X, class... Index>
constexpr void explain_traits() {
  using Traits = BodyTraits<X>;
  if constexpr (!requires(const X& x, Index... i) { Traits::mass(x, i...); }) {
    static_assert(never<X>, "stiction: BodyTraits lacks a static mass(const MyBody&)");
  } else if constexpr (!MassLayout<std::remove_cvref_t<decltype(Traits::mass(
                           std::declval<const X&>(), Index()...))>>) {
    static_assert(never<X>,
                  "stiction: BodyTraits::mass must return a mass layout such as RigidMass; one of "
                  "your own needs Number, With, dof, space, respond and valid");
  } else if constexpr (!requires(const X& x, Index... i) { Traits::velocity(x, i...)[0]; }) {
    static_assert(never<X>,
                  "stiction: BodyTraits lacks a static velocity(const MyBody&) that returns a "
                  "Twist, or something else with a subscript");
  } else {
    static_assert(never<X>,
                  "stiction: BodyTraits lacks a static set_velocity(MyBody&, v) that takes what "
                  "velocity returns");
  }
}

template <class X>
constexpr bool is_body() {
  if constexpr (BodyType<X>) {
    if constexpr (FixedMassLayout<MassOf<X>>) return holds_only_numbers<MassOf<X>>();
    return true;
  } else if constexpr (!requires { sizeof(BodyTraits<X>); }) {
    static_assert(never<X>,
                  "stiction: specialise BodyTraits for the body type, with mass, velocity and "
                  "set_velocity");
  } else if constexpr (requires(const X& x) { BodyTraits<X>::size(x); }) {
    explain_traits<X, int>();
  } else {
    explain_traits<X>();
  }
  return false;
}

/// A constraint, a law or a storage.
template <class X>
constexpr bool is_part() {
  if constexpr (Constraint<X>) {
    if constexpr (HasJacobian<X>) {
      if (!holds_only_numbers<decltype(std::declval<const X&>().jacobian())>()) return false;
    }
    return holds_only_numbers<ConeOf<X>>();
  } else if constexpr (Law<X> || Storage<X>) {
    return true;
  } else if constexpr (!requires { typename ConeOf<X>; }) {
    static_assert(never<X>,
                  "stiction: after the body type come constraints (with a member cone), a law "
                  "(with convex) and a storage (with List and Workspace)");
  } else if constexpr (!Cone<ConeOf<X>>) {
    static_assert(never<X>,
                  "stiction: a cone needs Number, With, dimension, project, contains and valid");
  } else if constexpr (!HasJacobian<X> && !HasEntries<X>) {
    static_assert(never<X>,
                  "stiction: a constraint needs a and b (or body), and a jacobian() whose type "
                  "has With");
  } else if constexpr (!requires(const X x) {
                         { x.check() } -> std::same_as<Code>;
                       }) {
    static_assert(never<X>, "stiction: a constraint needs Code check() const");
  } else {
    static_assert(never<X>,
                  "stiction: a constraint needs row_bias(step), row_impulse() and "
                  "set_row_impulse(rows), each with as many rows as its cone");
  }
  return false;
}

template <class X, class MassA, class MassB>
concept FitsMasses =
    requires(const X x) { requires decltype(x.jacobian())::template fits<MassA, MassB>; };

template <class X, class A, class B>
concept FitsCone = (OnOneBody<X> && requires(const X x, const B b) {
                     { x.jacobian().velocity(b) } -> std::same_as<RowsOf<ConeOf<X>>>;
                   }) || requires(const X x, const A a, const B b) {
  { x.jacobian().velocity(a, b) } -> std::same_as<RowsOf<ConeOf<X>>>;
};

template <class Mass>
using VelocityOf = Vec<typename Mass::Number, Mass::dof>;

/// Whether the Jacobian layout of X suits its cone and these mass layouts.
template <class X, class MassA, class MassB>
STICTION_DEVICE constexpr bool acts_on() {
  if constexpr (HasEntries<X>) {
    return true;
  } else if constexpr (!FixedMassLayout<MassA> || !FixedMassLayout<MassB>) {
    static_assert(never<X>, "stiction: only SparseRows act on a mass layout of run-time size");
  } else if constexpr (!FitsMasses<X, MassA, MassB>) {
    static_assert(never<X>,
                  "stiction: this constraint does not fit the mass layouts of its bodies");
  } else if constexpr (!FitsCone<X, VelocityOf<MassA>, VelocityOf<MassB>>) {
    static_assert(never<X>,
                  "stiction: this cone does not fit its Jacobian layout, whose velocity() must "
                  "return as many rows as the cone has");
  } else {
    return true;
  }
  return false;
}

}  // namespace stiction::detail
