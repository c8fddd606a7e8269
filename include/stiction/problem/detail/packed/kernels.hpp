// The passes over a packed problem that every scheme needs. Each is a kernel, as task.hpp
// describes. They are named types, so that problems with the same groups share their code.
#pragma once

#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/problem/detail/packed/island_table.hpp"

namespace stiction::detail {

/// A batch's figures at γ = 0. In place of the load, it has the squared speeds that bound the
/// rounding of r: those of its bodies, and its slip. A row that is open counts for nothing.
/// The work is only there to show an overflow.
template <class TheLaw, class Group, class Rows>
STICTION_INLINE auto figures_at_zero(const Group& group, int batch, const Rows& speeds) {
  using S = typename Group::Number;
  using C = ConeOf<typename Group::Constraint>;
  const auto& block = group.block(batch);
  auto figures = block_figures(block.cone, Rows::filled(S(0)),
                               TheLaw::velocity(block.cone, block.bias), group.rho[batch]);
  auto rho = scales_by_row<C>(group.rho[batch]);
  S size = dot(speeds, each_times(rho, speeds));
  if constexpr (HasFriction<C>) {
    for (int k = 1; k < C::dimension; ++k) size = size + rho[k] * block.bias[k] * block.bias[k];
  }
  S apart = maximum(block.bias[0], S(0));
  S floor(reference_floor<ScalarOf<S>>);
  auto closed = figures.square > S(0) || square_root(rho[0]) * apart <= floor * square_root(size);
  figures.load = select(closed, size, S(0));
  figures.work = magnitude(block.bias);
  return figures;
}

/// Packs the constraints X with their impulses, brought into their cones, works out
/// r = J v* + b, ρ and B, and tallies γ = 0. Returns Σ |γ|.
template <class X, class T, class TheLaw, class Rule>
struct Pack {
  const X* constraints;
  T step;
  State<T> state, free;
  const IslandTable<T>* islands;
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
    auto& block = group.block(batch);
    auto impulse = block.cone.project(group.impulse(state, batch));
    group.set_impulse(state, batch, impulse);
    auto port = group.port(free, batch, fetched.free_slots);
    typename Group::Gathered bodies;
    copy(block.bias + port.velocity(bodies), block.bias);
    auto speeds = port.speeds(bodies);
    auto diagonal = port.delassus_block();
    block.add_compliance(diagonal);
    typename Group::Rows sizes;
    STICTION_UNROLL
    for (int k = 0; k < Group::dimension; ++k) sizes[k] = diagonal[k][k];
    copy(residual_scales<ConeOf<X>>(sizes), group.rho[batch]);
    block.steps = rule(block.cone, diagonal);
    auto figures = figures_at_zero<TheLaw>(group, batch, speeds);
    figures.work = figures.work + trace(diagonal);
    islands->note(group.place_of(batch), figures);
    return magnitude(impulse);
  }
};

/// Works out r = J v* + b again, and tallies γ = 0.
template <class X, class T, class TheLaw>
struct ReplaceBias {
  const X* constraints;
  T step;
  State<T> free;
  const IslandTable<T>* islands;

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch) const {
    using S = typename Group::Number;
    typename Group::Slots free_slots{};
    group.refill_bias(batch, constraints, step, free_slots);
    auto& block = group.block(batch);
    auto port = group.port(free, batch, free_slots);
    typename Group::Gathered bodies;
    copy(block.bias + port.velocity(bodies), block.bias);
    islands->note(group.place_of(batch),
                  figures_at_zero<TheLaw>(group, batch, port.speeds(bodies)));
    return S(0);
  }
};

/// Tallies the figures of a state, with the work γ'(N γ + c r).
template <class T, class TheLaw>
struct MeasureFigures {
  State<T> state;
  T c;
  const IslandTable<T>* islands;

  template <class Group>
  struct Fetched {
    typename Group::Rows moved;

    STICTION_INLINE Fetched(const MeasureFigures& kernel, const Group& group, int batch) {
      copy(group.port(kernel.state, batch).velocity(), moved);
    }
  };

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch,
                                  const Fetched<Group>& fetched) const {
    using S = typename Group::Number;
    const auto& block = group.block(batch);
    auto impulse = group.impulse(state, batch);
    auto moved = block.with_compliance(fetched.moved, impulse);
    auto figures = block_figures(
        block.cone, impulse, TheLaw::velocity(block.cone, moved + block.bias), group.rho[batch]);
    figures.work = dot(impulse, moved) + S(c) * dot(impulse, block.bias);
    islands->note(group.place_of(batch), figures);
    return S(0);
  }
};

/// δ += A⁻¹ J'γ, perhaps after projecting γ.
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
    return sum;
  }
};

/// γ'N γ, with each island's weight.
template <class T>
struct Curvature {
  State<T> state;

  STICTION_INLINE auto operator()(const auto& group, int batch) const {
    auto impulse = group.impulse(state, batch);
    auto moved = group.port(state, batch).velocity();
    return group.weight(batch) * dot(impulse, group.block(batch).with_compliance(moved, impulse));
  }
};

/// (γ − a)'B⁻¹(γ − b), likewise.
template <class T>
struct MetricProduct {
  State<T> state, a, b;

  STICTION_INLINE auto operator()(const auto& group, int batch) const {
    auto now = group.impulse(state, batch);
    return group.weight(batch) * group.block(batch).steps.product(now - group.impulse(a, batch),
                                                                  now - group.impulse(b, batch));
  }
};

}  // namespace stiction::detail
