// The passes over a system that every scheme needs. Each is a kernel, as task.hpp describes.
// They are named types, so that problems with the same groups share their code.
#pragma once

#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/problem/law.hpp"

namespace stiction::detail {

/// ‖F_i‖²
template <class TheLaw, class C, class S>
STICTION_INLINE S miss(const C& cone, const RowsOf<C>& impulse, const RowsOf<C>& u, S rho) {
  auto f = natural_map(cone, impulse, rho * TheLaw::velocity(cone, u));
  return dot(f, (S(1) / rho) * f);
}

/// Packs the constraints X with their impulses, brought into their cones, and works out r, ρ and B
/// from the free velocities. Returns ‖F(0)‖², ‖√ρ r‖², 1 / ρ to show an overflow, and the sum of
/// |γ|.
template <class X, class T, class TheLaw, class Rule>
struct Prepare {
  const X* constraints;
  T step;
  State<T> state, free;
  [[no_unique_address]] Rule rule;

  template <class Group>
  struct Held {
    typename Group::Slots homes{};

    STICTION_INLINE Held(const Prepare& kernel, const Group& group, int batch) {
      group.fill(batch, kernel.constraints, kernel.step, kernel.state, homes);
    }
  };

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch, const Held<Group>& held) const {
    using S = typename Group::Number;
    auto& row = group.row(batch);
    auto impulse = row.cone.project(group.impulse(state, batch));
    group.set_impulse(state, batch, impulse);
    auto port = group.port(free, batch, held.homes);
    copy(row.bias + port.velocity(), row.bias);
    auto block = port.block();
    if constexpr (HasCompliance<X>) {
      for (int k = 0; k < Group::dimension; ++k) block[k][k] = block[k][k] + row.compliance[k];
    }
    S mean = mean_diagonal(block);
    S rho = group.rho[batch] = reciprocal_or(mean, S(1));
    row.steps = rule(row.cone, block);
    return Vec{miss<TheLaw>(row.cone, {}, row.bias, rho), dot(row.bias, rho * row.bias), mean,
               magnitude(impulse)};
  }
};

/// ‖F(γ)‖², and twice the objective.
template <class T, class TheLaw>
struct Miss {
  State<T> state;

  template <class Group>
  struct Held {
    typename Group::Rows moved;

    STICTION_INLINE Held(const Miss& kernel, const Group& group, int batch) {
      copy(group.port(kernel.state, batch).velocity(), moved);
    }
  };

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch, const Held<Group>& held) const {
    const auto& row = group.row(batch);
    auto impulse = group.impulse(state, batch);
    auto u = row.velocity(held.moved, impulse);
    return Vec{miss<TheLaw>(row.cone, impulse, u, group.rho[batch]), dot(impulse, u + row.bias)};
  }
};

/// δ += A⁻¹ J'γ, perhaps after projecting γ. Returns the sum of |γ|.
template <class T>
struct Settle {
  State<T> state;
  bool project;

  template <class Group>
  struct Held {
    STICTION_INLINE Held(const Settle& kernel, const Group& group, int batch) {
      if (!kernel.project) return;
      auto inside = group.row(batch).cone.project(group.impulse(kernel.state, batch));
      group.set_impulse(kernel.state, batch, inside);
    }
  };

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch, Held<Group> /*held*/) const {
    auto impulse = group.impulse(state, batch);
    auto sum = magnitude(impulse);
    if (any(!(sum <= decltype(sum)(0)))) group.port(state, batch).push(impulse);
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
    return Vec{dot(impulse, group.row(batch).with_compliance(moved, impulse))};
  }
};

}  // namespace stiction::detail
