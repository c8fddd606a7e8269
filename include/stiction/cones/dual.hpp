// The dual cone K* = {u : u'γ ≥ 0 for all γ in K}, where velocities lie. By Moreau's
// decomposition, Π*(u) = u + Π(−u).
#pragma once

#include "stiction/cones/cone.hpp"

namespace stiction {

/// C is not held to the concept here, since With<U> is also named for a U that has no arithmetic.
template <class C>
struct Dual {
  static_assert(detail::TrueCone<C>, "stiction: only a true cone has a dual");
  using Number = typename C::Number;
  template <class U>
  using With = Dual<typename C::template With<U>>;
  static constexpr int dimension = C::dimension;
  static constexpr bool isotropic = detail::Isotropic<C>;

  [[no_unique_address]] C primal{};

  STICTION_INLINE Vec<Number, dimension> project(const Vec<Number, dimension>& u) const {
    return u + primal.project(-u);
  }
  STICTION_INLINE auto contains(const Vec<Number, dimension>& u, Number slack = Number(0)) const {
    if constexpr (detail::HasFriction<C>) {
      return u[0] + slack >= primal.support(u);
    } else {
      return dot(u, u) >= Number(0) && norm(primal.project(-u)) <= slack;
    }
  }
  STICTION_DEVICE bool valid() const { return primal.valid(); }
};

template <Cone C>
STICTION_INLINE Dual<C> dual(const C& cone) {
  return {cone};
}

}  // namespace stiction
