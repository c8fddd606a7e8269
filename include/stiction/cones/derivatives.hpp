// The Jacobian of a projection, ∂Π/∂x. Where Π has a kink this is the Jacobian of one of the pieces
// that meet there, which is what a semismooth Newton method needs.
#pragma once

#include <cmath>
#include <limits>

#include "stiction/cones/cone.hpp"
#include "stiction/core/detail/packing.hpp"
#include "stiction/core/jet.hpp"

namespace stiction {

namespace detail {
/// The cone over jets, with its parameters held constant.
template <class C>
auto on_jets(const C& cone) {
  static_assert(holds_only_numbers<C>());
  using J = Jet<typename C::Number, C::dimension>;
  return widen<typename C::Number, typename C::template With<J>, J>(cone);
}
}  // namespace detail

template <Cone C>
Mat<typename C::Number, C::dimension> projection_jacobian(const C& cone,
                                                          const detail::RowsOf<C>& x) {
  using namespace detail;
  using T = typename C::Number;
  auto point = variables(x);
  if constexpr (TrueCone<C>) {
    // A cone's Jacobian is the same all along a ray, so a point far out or far in is moved along
    // it.
    constexpr int reach = std::numeric_limits<T>::max_exponent / 4;
    int exponent = 0;
    std::frexp(largest_entry(x), &exponent);
    if (exponent < -reach || exponent > reach) {
      for (auto& entry : point.entries) entry.value = std::ldexp(entry.value, -exponent);
    }
  }
  return slopes(on_jets(cone).project(point));
}

}  // namespace stiction
