// The projected update of one batch, γ⁺ = step(γ, û). Projected Gauss-Seidel, Jacobi, projected
// gradient descent and a user's own scheme are all this kernel.
#pragma once

#include <type_traits>

#include "stiction/problem/detail/packed/group.hpp"

namespace stiction::detail {

/// γ⁺ = λ Π(γ − ω B û) + (1 − λ) γ
template <class T, class TheProjection, bool LambdaIsOne = true>
struct ProjectedStep {
  T omega, lambda;
  [[no_unique_address]] TheProjection projection;

  template <class Group, class Rows>
  STICTION_INLINE Rows operator()(const Group& group, int batch, const Rows& old,
                                  const Rows& velocity) const {
    using S = typename Group::Number;
    const auto& block = group.block(batch);
    auto next = block.steps.advance(projection, block.cone, old, velocity, S(omega));
    if constexpr (!LambdaIsOne) next = old + S(lambda) * (next - old);
    return next;
  }
};

/// γ⁺ = update(cone, γ, û, ρ)
template <class Update>
struct UsersStep {
  const Update* update;

  template <class Rows>
  STICTION_INLINE Rows operator()(const auto& group, int batch, const Rows& old,
                                  const Rows& velocity) const {
    using S = std::remove_cvref_t<decltype(old[0])>;
    const auto& cone = group.block(batch).cone;
    // One ρ for the whole block.
    S sum = magnitude(
        scales_by_row<std::remove_cvref_t<decltype(cone)>>(reciprocals(group.rho[batch])));
    return (*update)(cone, old, velocity, S(ScalarOf<S>(Rows::size())) / sum);
  }
};

/// Returns the weighted Δ'B⁻¹Δ, for Δ = γ⁺ − γ, which is 0 in an island that sleeps. In place,
/// later batches see Δ. Otherwise the state stays as it is, and Δ and its A⁻¹ J'Δ go to `change`.
template <class TheLaw, class T, class Step, bool InPlace = true>
struct ProjectedUpdate {
  State<T> state;
  Step step;
  [[no_unique_address]] std::conditional_t<InPlace, Absent<0>, State<T>> change{};

  template <class Group>
  struct Fetched {
    typename Group::Gathered bodies;
    typename Group::Rows rows;  ///< u, and then Δ.

    STICTION_INLINE Fetched(const ProjectedUpdate& kernel, const Group& group, int batch) {
      auto moved = group.port(kernel.state, batch).velocity(bodies);
      copy(group.block(batch).velocity(moved, group.impulse(kernel.state, batch)), rows);
    }

    STICTION_INLINE void advance(const ProjectedUpdate& kernel, const Group& group, int batch) {
      auto old = group.impulse(kernel.state, batch);
      auto next = kernel.step(group, batch, old, TheLaw::velocity(group.block(batch).cone, rows));
      auto awake = group.weight(batch) > typename Group::Number(0);
      STICTION_UNROLL
      for (int k = 0; k < Group::dimension; ++k) next[k] = select(awake, next[k], old[k]);
      copy(next - old, rows);
      if constexpr (InPlace) group.set_impulse(kernel.state, batch, next);
    }
  };

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch,
                                  const Fetched<Group>& fetched) const {
    auto size = group.weight(batch) * group.block(batch).steps.product(fetched.rows, fetched.rows);
    if constexpr (InPlace) {
      group.port(state, batch).apply_impulse(fetched.rows, fetched.bodies);
    } else {
      group.set_impulse(change, batch, fetched.rows);
      group.port(change, batch).apply_impulse(fetched.rows);
    }
    return size;
  }
};

}  // namespace stiction::detail
