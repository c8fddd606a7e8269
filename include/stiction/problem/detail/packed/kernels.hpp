// The passes over a packed problem that every scheme needs. Each is a kernel, as task.hpp
// describes. They are named types, so that problems with the same groups share their code.
#pragma once

#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/problem/detail/packed/residual.hpp"

namespace stiction::detail {

/// A batch's share of ‖F(0)‖² and ‖√ρ r‖².
template <class TheLaw>
struct ReferenceSquares {
  STICTION_INLINE auto operator()(const auto& group, int batch) const {
    const auto& block = group.block(batch);
    auto rho = group.rho[batch];
    return Vec{squared_residual(block.cone, {}, TheLaw::velocity(block.cone, block.bias), rho),
               dot(block.bias, rho * block.bias)};
  }
};

/// Packs the constraints X with their impulses, brought into their cones, and works out
/// r = J v* + b, ρ and B. Returns the reference squares, 1 / ρ to show an overflow, and Σ |γ|.
template <class X, class T, class TheLaw, class Rule>
struct Pack {
  const X* constraints;
  T step;
  State<T> state, free;
  [[no_unique_address]] Rule rule;

  template <class Group>
  struct Fetched {
    typename Group::Slots free_slots{};

    STICTION_INLINE Fetched(const Pack& kernel, const Group& group, int batch) {
      group.fill(batch, kernel.constraints, kernel.step, kernel.state, free_slots);
    }
  };

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch,
                                  const Fetched<Group>& fetched) const {
    using S = typename Group::Number;
    auto& block = group.block(batch);
    auto impulse = block.cone.project(group.impulse(state, batch));
    group.set_impulse(state, batch, impulse);
    auto port = group.port(free, batch, fetched.free_slots);
    copy(block.bias + port.velocity(), block.bias);
    auto diagonal = port.delassus_block();
    block.add_compliance(diagonal);
    S mean = mean_diagonal(diagonal);
    group.rho[batch] = reciprocal_or(mean, S(1));
    block.steps = rule(block.cone, diagonal);
    auto squares = ReferenceSquares<TheLaw>{}(group, batch);
    return Vec{squares[0], squares[1], mean, magnitude(impulse)};
  }
};

/// Works out r = J v* + b again. Returns the reference squares.
template <class X, class T, class TheLaw>
struct ReplaceBias {
  const X* constraints;
  T step;
  State<T> free;

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch) const {
    typename Group::Slots free_slots{};
    group.refill_bias(batch, constraints, step, free_slots);
    auto& block = group.block(batch);
    copy(block.bias + group.port(free, batch, free_slots).velocity(), block.bias);
    return ReferenceSquares<TheLaw>{}(group, batch);
  }
};

/// ‖F(γ)‖², and twice the objective.
template <class T, class TheLaw>
struct SquaredResidual {
  State<T> state;

  template <class Group>
  struct Fetched {
    typename Group::Rows moved;

    STICTION_INLINE Fetched(const SquaredResidual& kernel, const Group& group, int batch) {
      copy(group.port(kernel.state, batch).velocity(), moved);
    }
  };

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch,
                                  const Fetched<Group>& fetched) const {
    const auto& block = group.block(batch);
    auto impulse = group.impulse(state, batch);
    auto u = block.velocity(fetched.moved, impulse);
    return Vec{
        squared_residual(block.cone, impulse, TheLaw::velocity(block.cone, u), group.rho[batch]),
        dot(impulse, u + block.bias)};
  }
};

/// δ += A⁻¹ J'γ, perhaps after projecting γ. Returns Σ |γ|.
template <class T>
struct ApplyImpulses {
  State<T> state;
  bool project;

  template <class Group>
  struct Fetched {
    STICTION_INLINE Fetched(const ApplyImpulses& kernel, const Group& group, int batch) {
      if (!kernel.project) return;
      auto inside = group.block(batch).cone.project(group.impulse(kernel.state, batch));
      group.set_impulse(kernel.state, batch, inside);
    }
  };

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch, Fetched<Group> /*fetched*/) const {
    auto impulse = group.impulse(state, batch);
    auto sum = magnitude(impulse);
    if (any(!(sum <= decltype(sum)(0)))) group.port(state, batch).apply_impulse(impulse);
    return Vec{sum};
  }
};

/// γ'N γ
template <class T>
struct Curvature {
  State<T> state;

  STICTION_INLINE auto operator()(const auto& group, int batch) const {
    auto impulse = group.impulse(state, batch);
    auto moved = group.port(state, batch).velocity();
    return Vec{dot(impulse, group.block(batch).with_compliance(moved, impulse))};
  }
};

/// (γ − a)'B⁻¹(γ − b)
template <class T>
struct MetricProduct {
  State<T> state, a, b;

  STICTION_INLINE auto operator()(const auto& group, int batch) const {
    auto now = group.impulse(state, batch);
    return Vec{group.block(batch).steps.product(now - group.impulse(a, batch),
                                                now - group.impulse(b, batch))};
  }
};

}  // namespace stiction::detail
