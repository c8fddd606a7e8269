// The Delassus operator N = J A⁻¹ J' + R of u = N γ + r, as the schemes see it. N is never formed:
// a state carries δ = A⁻¹ J'γ beside γ, so a block's u is J δ + R γ + r.
#pragma once

#include <concepts>

#include "stiction/problem/detail/packed/backend.hpp"
#include "stiction/problem/detail/packed/block_cones.hpp"
#include "stiction/problem/detail/packed/block_rows.hpp"
#include "stiction/problem/detail/packed/packed_problem.hpp"

namespace stiction::detail {

/// What the sweeps need. LaneOperator, below, says what each member does.
template <class N, class T = typename N::Number>
concept DelassusOperator = Law<typename N::Law> && requires(N n, const State<T> state,
                                                            const Curvature<T> kernel, bool flag) {
  { N::rests_islands } -> std::convertible_to<bool>;
  n.packed();
  requires Backend<std::remove_cvref_t<decltype(n.backend())>, T>;
  { n.state() } -> std::convertible_to<State<T>>;
  { n.reference() } -> std::convertible_to<ReferenceNorm<T>>;
  { n.warm_start() } -> std::same_as<bool>;
  n.recompute_velocities(state, flag);
  { n.sweep(kernel, flag) } -> std::same_as<T>;
  { n.metric_product(state, state, state) } -> std::same_as<T>;
  { n.measure(state) } -> std::same_as<Measure<T>>;
};

/// An operator that has all of N at hand, as step-size checks and factorisations need.
template <class N, class T = typename N::Number>
concept WholeOperator = DelassusOperator<N> && requires(N n, const State<T> state) {
  { n.curvature(state) } -> std::same_as<T>;
  { n.export_rows() } -> std::same_as<BlockRows<T, N::most_rows>>;
};

inline namespace STICTION_ISA {

/// N over the batches of a packed problem.
template <class Packed, class TheBackend>
class LaneOperator {
  using T = typename Packed::Number;

 public:
  using Number = T;
  using Law = typename Packed::Law;
  static constexpr int most_rows = Packed::most_rows, most_dof = Packed::most_dof;
  /// Whether the sweeps may leave out the islands that have converged.
  static constexpr bool rests_islands = Packed::may_tile;

  LaneOperator(Packed& packed, const TheBackend& backend) : packed_(&packed), backend_(&backend) {}

  Packed& packed() const { return *packed_; }
  const TheBackend& backend() const { return *backend_; }
  /// The iterate that is returned.
  const State<T>& state() const { return packed_->state(); }
  const ReferenceNorm<T>& reference() const { return packed_->reference(); }

  /// Sets δ at the start of a solve. Returns whether any impulse is not zero.
  bool warm_start() const {
    if (!packed_->starts_cold()) return recompute_velocities(state(), false);
    set_zero(state().changes());
    return false;
  }

  /// δ = A⁻¹ J'γ, free of the rounding that updates gather. With `project`, first brings γ into its
  /// cones. Returns whether any impulse is not zero.
  [[gnu::noinline]] bool recompute_velocities(const State<T>& state, bool project) const {
    set_zero(state.changes());
    return traverse<1>(ApplyImpulses<T>{state, project}, {.sleepers_too = true})[0] != 0;
  }

  /// Runs a kernel on the batches that are awake, each seeing the changes of those before it, and
  /// adds up what it returns.
  template <class Kernel>
  T sweep(const Kernel& kernel, bool reversed = false) const {
    return traverse<1>(kernel, {.reversed = reversed})[0];
  }

  /// (γ − a)'B⁻¹(γ − b)
  T metric_product(const State<T>& state, const State<T>& a, const State<T>& b) const {
    return sweep(MetricProduct<T>{state, a, b});
  }
  /// γ'N γ
  T curvature(const State<T>& state) const { return sweep(Curvature<T>{state}); }

  /// ‖F(γ)‖², and twice the objective. Each bundle of islands notes its share of the first.
  [[gnu::noinline]] Vec<T, 2> residual_sums(const State<T>& state) const {
    const auto sums = traverse<2>(SquaredResidual<T, Law>{state}, {.sleepers_too = true});
    for (Bundle<T>& bundle : packed_->bundles()) bundle.squared_residual = bundle.sum;
    return sums;
  }
  Measure<T> measure(const State<T>& state) const {
    return reference().measure(residual_sums(state));
  }

  /// Both lie in the backend's memory, and are of no use if that has run out.
  BlockRows<T, most_rows> export_rows() const { return {backend_->arena(), *packed_}; }
  BlockCones<T, most_rows> export_cones(const BlockRows<T, most_rows>& rows,
                                        const auto& rule) const {
    return {backend_->arena(), *packed_, rows, rule};
  }

 private:
  template <int Count, class Kernel>
  Vec<T, Count> traverse(const Kernel& kernel, Pass pass) const {
    return backend_->template traverse<Count, 0, Packed::group_count>(*packed_, kernel, pass);
  }

  Packed* packed_;
  const TheBackend* backend_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
