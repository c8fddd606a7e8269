// Coulomb's cone in two or three dimensions: K = {‖γ_t‖ ≤ μ γ_n}. With four to six rows it is the
// round cone that an elliptic one with spin and roll becomes, once each row is scaled by its μ_k.
#pragma once

#include <type_traits>

#include "stiction/cones/cone.hpp"
#include "stiction/cones/detail/capped.hpp"

namespace stiction {

template <class S = double, int Dimension = 3>
struct Coulomb {
  static_assert(Dimension >= 2 && Dimension <= 6, "stiction: Coulomb has 2 to 6 rows");
  using Number = S;
  template <class U>
  using With = Coulomb<U, Dimension>;
  static constexpr int dimension = Dimension;
  static constexpr bool isotropic = Dimension <= 3;
  STICTION_INLINE static constexpr int part_of(int row) { return row > 0 ? 1 : 0; }

  S friction{};  ///< μ ≥ 0

  STICTION_INLINE Vec<S, Dimension> project(const Vec<S, Dimension>& x,
                                            const Vec<S, 2>& steps = {S(1), S(1)}) const {
    auto t = tangent(x);
    S size = norm(t);
    auto inside = size < friction * x[0];
    // A lone number can skip the rest, which the next contact would have to wait for.
    constexpr bool lone = std::is_same_v<decltype(inside), bool>;
    if constexpr (lone) {
      if (inside) return detail::copied(x);
    }
    S n = detail::capped_normal(x[0], steps[0], Vec{detail::Cap<S>{size, friction, steps[1]}});
    if constexpr (lone) {
      if (!(n > S(0))) return Vec<S, Dimension>::filled(S(0));
    }
    n = select(inside, x[0], n);
    return detail::join(Vec{n}, detail::cut_back(t, size, friction * n));
  }
  STICTION_INLINE auto contains(const Vec<S, Dimension>& x, S slack = S(0)) const {
    return x[0] >= -slack && norm(tangent(x)) <= friction * x[0] + slack;
  }
  STICTION_INLINE S support(const Vec<S, Dimension>& u) const {
    return friction * norm(tangent(u));
  }
  void describe(const auto& shape) const
    requires(Dimension <= 4)
  {
    shape.friction(1, Vec<S, Dimension - 1>::filled(friction));
  }
  STICTION_DEVICE bool valid() const { return detail::finite_non_negative(friction); }

 private:
  STICTION_INLINE static Vec<S, Dimension - 1> tangent(const Vec<S, Dimension>& x) {
    return x.template segment<1, Dimension - 1>();
  }
};

}  // namespace stiction
