// A new Jacobian layout, and the constraint that carries it: a rope between two hanging bodies,
// over a block and tackle. One number stands for the whole of J:
//
//   u = v_a,z + falls v_b,z + slack / h
#pragma once

#include <cmath>
#include <vector>

#include "stiction/bodies/point.hpp"
#include "stiction/cones/non_negative.hpp"
#include "stiction/solvers/solve.hpp"
#include "support/require.hpp"

/// What the sweep stores and reads, in lanes.
template <class S>
struct TackleJacobian {
  template <class U>
  using With = TackleJacobian<U>;
  template <class MassA, class MassB>
  static constexpr bool fits = MassA::space == 3 && MassB::space == 3;

  S falls;

  template <int DofA, int DofB>
  stiction::Vec<S, 1> velocity(const stiction::Vec<S, DofA>& a,
                               const stiction::Vec<S, DofB>& b) const {
    return {a[2] + falls * b[2]};
  }
  template <int Dof>
  stiction::Vec<S, Dof> on_a(const stiction::Vec<S, 1>& impulse) const {
    stiction::Vec<S, Dof> share{};
    share[2] = impulse[0];
    return share;
  }
  template <int Dof>
  stiction::Vec<S, Dof> on_b(const stiction::Vec<S, 1>& impulse) const {
    return falls * on_a<Dof>(impulse);
  }
};

/// What the user fills in.
struct Tackle {
  int a = stiction::world, b = stiction::world;
  double falls = 1;                // The lengths of rope that b hangs from.
  double slack = 0;                // In metres.
  stiction::NonNegative<> cone{};  // A rope only pulls.
  double impulse = 0;

  TackleJacobian<double> jacobian() const { return {falls}; }
  stiction::Vec<double, 1> row_bias(double step) const { return {slack / step}; }
  stiction::Vec<double, 1> row_impulse() const { return {impulse}; }
  void set_row_impulse(const stiction::Vec<double, 1>& rows) { impulse = rows[0]; }
  stiction::Code check() const {
    const bool finite = std::isfinite(falls) && std::isfinite(slack) && std::isfinite(impulse);
    return finite ? stiction::Code::ok : stiction::Code::bad_value;
  }
};

/// Of two equal masses, the one on two falls rises at g / 5, and the other sinks at 2 g / 5.
inline double jacobian_error() {
  using namespace stiction;
  using Weight = Body<PointMass<>>;
  constexpr double step = 0.1, fall = 9.81 * step;
  std::vector<Weight> weights(2, {PointMass<>::of(3), {0, 0, -fall}});

  Problem<Weight, Tackle> problem;
  problem.add(Tackle{.a = 0, .b = 1, .falls = 2});
  example::require(solve(problem, weights, {.step = step}, FixedPoint{}).status);

  return std::abs(weights[0].velocity.z() + 2 * fall / 5) +
         std::abs(weights[1].velocity.z() - fall / 5);
}
