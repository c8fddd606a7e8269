// Sliding, rolling and spinning friction, with rows (n, t1, t2, roll1, roll2, spin):
//
//   K = {‖γ_t‖ ≤ μ γ_n,  ‖γ_roll‖ ≤ μ_r γ_n,  |γ_spin| ≤ μ_s γ_n}.
//
// With five rows there is no spin. Three rows are a contact in the plane: (n, t, roll).
// μ_r and μ_s are lengths.
#pragma once

#include "stiction/cones/cone.hpp"
#include "stiction/cones/detail/capped.hpp"

namespace stiction {

template <class S = double, int Dimension = 6>
struct Rolling {
 private:
  static constexpr int parts = Dimension == 6 ? 3 : 2;  // Besides the normal.

 public:
  static_assert(Dimension == 3 || Dimension == 5 || Dimension == 6,
                "stiction: Rolling has 3, 5 or 6 rows");
  using Number = S;
  template <class U>
  using With = Rolling<U, Dimension>;
  static constexpr int dimension = Dimension;
  static constexpr bool isotropic = Dimension > 3;
  STICTION_INLINE static constexpr int part_of(int row) {
    return Dimension == 3 ? row : (row + 1) / 2;
  }

  S friction{};
  S rolling{};
  S spinning{};  ///< Must be 0 with fewer than six rows.

  STICTION_INLINE Vec<S, Dimension> project(
      const Vec<S, Dimension>& x,
      const Vec<S, parts + 1>& steps = Vec<S, parts + 1>::filled(S(1))) const {
    auto size = sizes(x);
    auto mu = coefficients();
    Vec<detail::Cap<S>, parts> caps{};
    STICTION_UNROLL
    for (int k = 0; k < parts; ++k) caps[k] = {size[k], mu[k], steps[k + 1]};
    Vec<S, Dimension> y{};
    y[0] = detail::capped_normal(x[0], steps[0], caps);
    STICTION_UNROLL
    for (int row = 1; row < Dimension; ++row) {
      const int k = part_of(row) - 1;
      y[row] = detail::cut_back(Vec{x[row]}, size[k], mu[k] * y[0])[0];
    }
    return y;
  }
  STICTION_INLINE auto contains(const Vec<S, Dimension>& x, S slack = S(0)) const {
    auto excess = sizes(x) - x[0] * coefficients();
    auto inside = x[0] >= -slack;
    for (int k = 0; k < parts; ++k) inside = inside && excess[k] <= slack;
    return inside;
  }
  STICTION_INLINE S support(const Vec<S, Dimension>& u) const {
    return dot(coefficients(), sizes(u));
  }
  void describe(const auto& shape) const {
    constexpr int tangents = Dimension == 3 ? 1 : 2;
    shape.friction(1, Vec<S, tangents>::filled(friction));
    shape.friction(1 + tangents, Vec<S, tangents>::filled(rolling));
    if constexpr (Dimension == 6) shape.friction(5, Vec{spinning});
  }
  STICTION_DEVICE bool valid() const {
    return detail::finite_non_negative(friction) && detail::finite_non_negative(rolling) &&
           (Dimension == 6 ? detail::finite_non_negative(spinning) : detail::is_zero(spinning));
  }

 private:
  STICTION_INLINE Vec<S, parts> coefficients() const {
    return Vec{friction, rolling, spinning}.template segment<0, parts>();
  }
  STICTION_INLINE static Vec<S, parts> sizes(const Vec<S, Dimension>& x) {
    if constexpr (Dimension == 3) {
      return {absolute(x[1]), absolute(x[2])};
    } else {
      return Vec{norm(Vec{x[1], x[2]}), norm(Vec{x[3], x[4]}), absolute(x[Dimension - 1])}
          .template segment<0, parts>();
    }
  }
};

}  // namespace stiction
