// The mathematics of one block of u = N γ + r, with no storage. S is a plain number, or has a block
// in each lane. Every layout prepares, relaxes and measures its blocks through these.
#pragma once

#include <type_traits>

#include "stiction/constraints/constraint.hpp"
#include "stiction/core/detail/packing.hpp"
#include "stiction/problem/detail/residual.hpp"

namespace stiction::detail {

template <int>
struct Absent {};

/// A block, but for its Jacobian and its impulse. `Rule` makes its steps B.
template <class X, class S, class Rule>
struct PackedBlock {
  using Cone = typename ConeOf<X>::template With<S>;
  using Rows = RowsOf<Cone>;
  using Diagonal = Mat<S, Cone::dimension>;
  using Scales = Vec<S, scales_of<Cone>>;  ///< ρ

  [[no_unique_address]] Cone cone;
  Rows bias;  ///< r = J v* + b
  [[no_unique_address]] std::conditional_t<HasCompliance<X>, Rows, Absent<0>> compliance;
  std::invoke_result_t<const Rule&, const Cone&, const Diagonal&> steps;

  /// (N γ)_i, from J δ.
  STICTION_INLINE Rows with_compliance(const Rows& moved, const Rows& impulse) const {
    if constexpr (HasCompliance<X>) {
      return moved + each_times(compliance, impulse);
    } else {
      return moved;
    }
  }
  STICTION_INLINE void add_compliance([[maybe_unused]] Diagonal& diagonal) const {
    if constexpr (HasCompliance<X>) {
      for (int k = 0; k < Cone::dimension; ++k) diagonal[k][k] = diagonal[k][k] + compliance[k];
    }
  }
  /// u_i, from J δ.
  STICTION_INLINE Rows velocity(const Rows& moved, const Rows& impulse) const {
    return with_compliance(moved, impulse) + bias;
  }

  /// From N_ii.
  STICTION_INLINE static Scales scales(const Diagonal& diagonal) {
    Rows sizes;
    STICTION_UNROLL
    for (int k = 0; k < Cone::dimension; ++k) sizes[k] = diagonal[k][k];
    return residual_scales<ConeOf<X>>(sizes);
  }

  /// From γ and J δ, with the work γ'(N γ + c r).
  template <class TheLaw>
  STICTION_INLINE Figures<S> measure(const Rows& impulse, const Rows& rate, const Scales& rho,
                                     ScalarOf<S> c) const {
    auto moved = with_compliance(rate, impulse);
    auto figures = block_figures(cone, impulse, TheLaw::velocity(cone, moved + bias), rho);
    figures.work = dot(impulse, moved) + S(c) * dot(impulse, bias);
    return figures;
  }

  /// At γ = 0. A row that is open has no speeds to count.
  template <class TheLaw>
  STICTION_INLINE Figures<S> measure_at_zero(const Rows& speeds, const Scales& scales) const {
    auto figures = block_figures(cone, Rows::filled(S(0)), TheLaw::velocity(cone, bias), scales);
    auto rho = scales_by_row<Cone>(scales);
    S size = dot(speeds, each_times(rho, speeds));
    if constexpr (HasFriction<Cone>) {
      STICTION_UNROLL
      for (int k = 1; k < Cone::dimension; ++k) size = size + rho[k] * bias[k] * bias[k];
    }
    S apart = maximum(bias[0], S(0));
    S floor(reference_floor<ScalarOf<S>>);
    auto closed = figures.square > S(0) || square_root(rho[0]) * apart <= floor * square_root(size);
    figures.load = select(closed, size, S(0));
    figures.work = magnitude(bias);
    return figures;
  }

  STICTION_INLINE void set(int lane, const X& constraint, ScalarOf<S> step) {
    set_lane<ScalarOf<S>>(bias, lane, copied(constraint.row_bias(step)));
    set_lane<ScalarOf<S>>(cone, lane, constraint.cone);
    if constexpr (HasCompliance<X>) {
      set_lane<ScalarOf<S>>(compliance, lane, to_vec(constraint.compliance));
    }
  }
};

/// A constraint's Jacobian, in the layout that suits so many lanes.
template <int Width>
STICTION_INLINE auto jacobian_for(const auto& constraint) {
  if constexpr (Width == 1 && requires { constraint.jacobian().for_scalars(); }) {
    return constraint.jacobian().for_scalars();
  } else {
    return constraint.jacobian();
  }
}

/// Stands in for the velocity and the mass of body a, where a constraint acts on one body.
struct NoBody {};

/// J v
template <class A, class B>
STICTION_INLINE auto rate_of(const auto& jacobian, [[maybe_unused]] const A& a, const B& b) {
  if constexpr (std::is_same_v<A, NoBody>) {
    return jacobian.velocity(b);
  } else {
    return jacobian.velocity(a, b);
  }
}

/// Body b's share of J v, which has the size of the terms that cancel in it.
template <class A, class S, int Dof>
STICTION_INLINE auto speeds_of(const auto& jacobian, const Vec<S, Dof>& b) {
  if constexpr (std::is_same_v<A, NoBody>) {
    return jacobian.velocity(b);
  } else {
    return jacobian.velocity(A::filled(S(0)), b);
  }
}

/// The most that p'v can be for an impulse and a response of these sizes. What slides and what
/// turns are kept apart, so the bound does not depend on the unit of length.
template <int Space, class S, int Dof>
STICTION_INLINE S work_bound(const Vec<S, Dof>& p, const Vec<S, Dof>& v) {
  if constexpr (Space > 0 && Space < Dof) {
    return work_bound<0>(p.template segment<0, Space>(), v.template segment<0, Space>()) +
           work_bound<0>(p.template segment<Space, Dof - Space>(),
                         v.template segment<Space, Dof - Space>());
  } else {
    return magnitude(p) * magnitude(v);
  }
}

/// A row along a locked axis moves its bodies only through the rounding of J, and so at right
/// angles to its impulse. Its N_kk must not pass for that of a row in other units.
template <class S, int N>
STICTION_INLINE void clear_locked_rows(Mat<S, N>& block, const Vec<S, N>& bounds) {
  for (int k = 0; k < N; ++k) {
    S kept = select(block[k][k] > S(square_root(epsilon<S>)) * bounds[k], S(1), S(0));
    for (int j = 0; j < N; ++j) {
      block[k][j] = kept * block[k][j];
      block[j][k] = kept * block[j][k];
    }
  }
}

/// J A⁻¹ J' of a block with the cone C, by columns.
template <class C, class MassA, class MassB, class S = typename MassB::Number>
STICTION_INLINE Mat<S, C::dimension> delassus_block_of(const auto& jacobian,
                                                       [[maybe_unused]] const MassA& a,
                                                       const MassB& b) {
  using Rows = Vec<S, C::dimension>;
  constexpr bool free_rows = scales_of<C> > 1 && !HasFriction<C>;
  Mat<S, C::dimension> result;
  [[maybe_unused]] Rows bounds;
  STICTION_UNROLL_LONG
  for (int k = 0; k < C::dimension; ++k) {
    Rows probe = unit<S, C::dimension>(k);
    auto on_b = jacobian.template on_b<MassB::dof>(probe);
    auto moved_b = b.respond(on_b);
    if constexpr (free_rows) bounds[k] = work_bound<MassB::space>(on_b, moved_b);
    if constexpr (std::is_same_v<MassA, NoBody>) {
      copy(jacobian.velocity(moved_b), result[k]);
    } else {
      auto on_a = jacobian.template on_a<MassA::dof>(probe);
      auto moved_a = a.respond(on_a);
      if constexpr (free_rows) bounds[k] = bounds[k] + work_bound<MassA::space>(on_a, moved_a);
      copy(jacobian.velocity(moved_a, moved_b), result[k]);
    }
  }
  if constexpr (free_rows) clear_locked_rows(result, bounds);
  return result;
}

}  // namespace stiction::detail
