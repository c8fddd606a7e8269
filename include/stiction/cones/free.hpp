// K = Rⁿ: bilateral rows, which hold u = 0 with whatever impulse it takes.
#pragma once

#include "stiction/cones/cone.hpp"

namespace stiction {

template <class S = double, int Rows = 1>
struct Free {
  using Number = S;
  template <class U>
  using With = Free<U, Rows>;
  static constexpr int dimension = Rows;
  static constexpr bool isotropic = true;
  STICTION_INLINE static constexpr int part_of(int row) { return row; }

  STICTION_INLINE Vec<S, Rows> project(const Vec<S, Rows>& x) const { return x; }
  STICTION_INLINE Vec<S, Rows> project(const Vec<S, Rows>& x, const Vec<S, Rows>& /*steps*/) const {
    return x;
  }
  STICTION_INLINE auto contains(const Vec<S, Rows>& x, S /*slack*/ = S(0)) const {
    return dot(x, x) >= S(0);  // All but NaN.
  }
  void describe(const auto& /*shape*/) const {}
  STICTION_DEVICE bool valid() const { return true; }
};

}  // namespace stiction
