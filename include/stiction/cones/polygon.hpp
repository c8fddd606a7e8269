// A friction pyramid: K is spanned by (1, μ cos θ_j, μ sin θ_j), θ_j = 2πj / Vertices.
//
// By symmetry a point projects within its own sector. There, with p across the side and q along it,
// the pyramid is p ≤ μ cos(π / Vertices) n, |q| ≤ μ sin(π / Vertices) n.
#pragma once

#include <numbers>

#include "stiction/cones/cone.hpp"
#include "stiction/cones/detail/capped.hpp"

namespace stiction {

namespace detail {

/// (cos, sin) of π numerator / denominator, from the series, at compile time.
template <class T>
consteval Vec<T, 2> on_circle(int numerator, int denominator) {
  if (numerator > denominator) numerator -= 2 * denominator;
  const long double angle = std::numbers::pi_v<long double> * numerator / denominator;
  Vec<long double, 2> sum{};
  long double term = 1;
  for (int k = 0; k < 40; ++k) {
    sum[k % 2] += k % 4 < 2 ? term : -term;
    term *= angle / (k + 1);
  }
  auto rounded = [](long double x) { return x * x < 1e-28L ? T(0) : static_cast<T>(x); };
  return {rounded(sum[0]), rounded(sum[1])};
}

/// The directions of a regular polygon's vertices (Offset 0) or of its sides (Offset 1).
template <class T, int Count, int Offset>
consteval Mat<T, Count, 2> spokes() {
  Mat<T, Count, 2> result{};
  for (int j = 0; j < Count; ++j) result[j] = on_circle<T>(2 * j + Offset, Count);
  return result;
}

}  // namespace detail

template <class S = double, int Vertices = 4>
struct Polygon {
  static_assert(Vertices >= 3, "stiction: a Polygon has three vertices or more");
  using Number = S;
  template <class U>
  using With = Polygon<U, Vertices>;
  static constexpr int dimension = 3;
  STICTION_INLINE static constexpr int part_of(int row) { return row > 0 ? 1 : 0; }

  S friction{};  ///< μ ≥ 0, the radius of the circle through the vertices.

  STICTION_INLINE Vec<S, 3> project(const Vec<S, 3>& x,
                                    const Vec<S, 2>& steps = {S(1), S(1)}) const {
    Vec<S, 2> t{x[1], x[2]};
    Vec<S, 2> across = nearest<1>(t);
    Vec<S, 2> along{-across[1], across[0]};
    S p = dot(across, t);
    S q = dot(along, t);
    Vec<S, 2> mu = half_side();
    S n = detail::capped_normal(
        x[0], steps[0],
        Vec{detail::Cap<S>{p, mu[0], steps[1]}, detail::Cap<S>{absolute(q), mu[1], steps[1]}});
    Vec<S, 2> side = (mu[0] * n) * across + minimum(maximum(q, -mu[1] * n), mu[1] * n) * along;
    auto inside = p < mu[0] * n;
    return {select(inside, x[0], n), select(inside, t[0], side[0]), select(inside, t[1], side[1])};
  }
  STICTION_INLINE auto contains(const Vec<S, 3>& x, S slack = S(0)) const {
    Vec<S, 2> t{x[1], x[2]};
    return x[0] >= -slack && dot(nearest<1>(t), t) <= half_side()[0] * x[0] + slack;
  }
  STICTION_INLINE S support(const Vec<S, 3>& u) const {
    Vec<S, 2> against{-u[1], -u[2]};
    return friction * dot(nearest<0>(against), against);
  }
  void describe(const auto& shape) const { shape.friction(1, Vec{friction, friction}, Vertices); }
  STICTION_DEVICE bool valid() const { return detail::finite_non_negative(friction); }

 private:
  STICTION_INLINE Vec<S, 2> half_side() const {
    constexpr auto angle = detail::on_circle<ScalarOf<S>>(1, Vertices);
    return {friction * S(angle[0]), friction * S(angle[1])};
  }

  template <int Offset>
  STICTION_INLINE static Vec<S, 2> nearest(const Vec<S, 2>& t) {
    constexpr auto spokes = detail::spokes<ScalarOf<S>, Vertices, Offset>();
    Vec<S, 2> best{S(spokes[0][0]), S(spokes[0][1])};
    S most = dot(best, t);
    STICTION_UNROLL
    for (int j = 1; j < Vertices; ++j) {
      Vec<S, 2> spoke{S(spokes[j][0]), S(spokes[j][1])};
      S reach = dot(spoke, t);
      best = {select(reach > most, spoke[0], best[0]), select(reach > most, spoke[1], best[1])};
      most = maximum(reach, most);
    }
    return best;
  }
};

}  // namespace stiction
