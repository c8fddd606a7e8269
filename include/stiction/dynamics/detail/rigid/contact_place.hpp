// A contact's normal and arms as three vectors, for those who turn them.
#pragma once

#include "stiction/dynamics/surface.hpp"

namespace stiction::detail {

template <class X>
concept HasArms = ContactType<X> && requires(X x) { x.arm_a; };
template <class X>
concept HasRadii = ContactType<X> && requires(X x) { x.radius_a; };

template <class X, class Place = Mat<NumberOf<X>, 3, space_of<X>>>
STICTION_INLINE Place place_of(const X& contact) {
  if constexpr (HasArms<X>) {
    return {{to_vec(contact.normal), to_vec(contact.arm_a), to_vec(contact.arm_b)}};
  } else {
    const auto normal = to_vec(contact.normal);
    return {{normal, contact.radius_a * normal, -contact.radius_b * normal}};
  }
}

/// Where the step has carried it. Against a wall, only a sphere's own arm leads to the point.
template <class X>
auto point_of(const X& contact, const auto& bodies) {
  const bool with_b = bodies.moves(contact.b) && !bodies.moves(contact.a);
  return to_vec(bodies.pose(with_b ? contact.b : contact.a).position) +
         place_of(contact)[with_b ? 2 : 1];
}

/// The normal need not have unit length.
template <class X>
void set_place(X& contact, const Mat<NumberOf<X>, 3, space_of<X>>& place) {
  const auto normal = (1 / norm(place[0])) * place[0];
  contact.normal = to_eigen(normal);
  if constexpr (HasArms<X>) {
    contact.arm_a = to_eigen(place[1]);
    contact.arm_b = to_eigen(place[2]);
  } else {
    contact.radius_a = dot(place[1], normal);
    contact.radius_b = -dot(place[2], normal);
  }
  if constexpr (Framed<X>) {
    const auto across = to_vec(contact.tangent) - dot(to_vec(contact.tangent), normal) * normal;
    contact.tangent = to_eigen((1 / norm(across)) * across);
  }
}

}  // namespace stiction::detail
