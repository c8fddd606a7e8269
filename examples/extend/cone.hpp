// A new set of impulses: Tresca's friction, whose limit does not grow with the load.
//
//   K = {γ_n ≥ 0, ‖γ_t‖ ≤ limit}
#pragma once

#include <cmath>
#include <vector>

#include "stiction/bodies/point.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/solve.hpp"
#include "support/require.hpp"

/// S is float, double or SIMD lanes of them, so `select` takes the place of `if`.
template <class S = double>
struct Tresca {
  using Number = S;
  template <class U>
  using With = Tresca<U>;
  static constexpr int dimension = 3;
  static constexpr bool isotropic = true;  // So a Contact needs no tangents for it.
  static constexpr bool is_cone = false;   // It is a half cylinder.

  S limit{};  ///< In N s.

  stiction::Vec<S, 3> project(const stiction::Vec<S, 3>& x) const {
    using stiction::maximum, stiction::select;
    const S size = norm(x.template segment<1, 2>());
    const S scale = select(size > limit, limit / select(size > limit, size, S(1)), S(1));
    return {maximum(x[0], S(0)), scale * x[1], scale * x[2]};
  }
  auto contains(const stiction::Vec<S, 3>& x, S slack) const {
    return x[0] >= -slack && norm(x.template segment<1, 2>()) <= limit + slack;
  }
  bool valid() const { return limit >= 0 && std::isfinite(limit); }
};

/// A limit of 2 N s takes 1 m/s from a puck of 2 kg however hard it lands, and stops a slower one.
inline double cone_error() {
  using namespace stiction;
  using Puck = Body<PointMass<>>;
  const auto mass = PointMass<>::of(2);
  std::vector<Puck> pucks{{mass, {3, 4, -1}}, {mass, {3, 4, -10}}, {mass, {0.3, 0.4, -1}}};

  Problem<Puck, Contact<Tresca<>>> problem;
  for (int i = 0; i < 3; ++i) {
    problem.add(Contact<Tresca<>>{.b = i, .normal = {0, 0, 1}, .cone = {.limit = 2}});
  }
  example::require(solve(problem, pucks, {.step = 0.01}, FixedPoint{}).status);

  const Eigen::Vector3d slowed(2.4, 3.2, 0);
  return (pucks[0].velocity - slowed).norm() + (pucks[1].velocity - slowed).norm() +
         pucks[2].velocity.norm();
}
