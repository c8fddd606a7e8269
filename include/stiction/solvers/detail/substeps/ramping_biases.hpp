// Biases that change steadily through a step. In substep k of n, counted from 0,
//
//   r_k = r + (k − (n − 1) / 2) Δr / n,
//
// so r stays the mean over the step.
#pragma once

#include <cstddef>
#include <span>

#include "stiction/solvers/detail/substeps/following_joints.hpp"

namespace stiction {

/// For `solve_substeps`: by how much the bias of each constraint of type X grows over the step, in
/// the order in which they were added. The bias that a constraint holds is its mean.
template <class X>
struct BiasRamps {
  std::span<const detail::RowsOf<detail::ConeOf<X>>> changes;
};

namespace detail {

/// Takes the place of FollowingJoints. `Kind` is that of X in the problem.
template <class N, class X, int Kind>
class RampingBiases {
 public:
  RampingBiases(Arena& /*arena*/, const N& delassus, const BiasRamps<X>& ramps)
      : delassus_(&delassus), ramps_(ramps) {}

  static void load(const auto& /*soften*/) {}
  static void finish(const auto& /*rows*/) {}

  /// Before a substep's sweeps. The packed bias is n r.
  template <class T>
  bool follow(const SoftRows<T>& rows, T* /*start*/, int substep) const {
    const T share = substep == 0 ? (1 - rows.count) / 2 : 1;
    for (std::size_t i = 0; i < ramps_.changes.size(); ++i) {
      const auto block = delassus_->template block<Kind>(static_cast<int>(i));
      block.set_bias(block.bias() + share * ramps_.changes[i]);
    }
    return false;
  }

 private:
  const N* delassus_;
  BiasRamps<X> ramps_;
};

template <class X>
Status check_ramps(const auto& problem, const BiasRamps<X>& ramps) {
  if (ramps.changes.size() != problem.template constraints<X>().size()) return {Code::bad_size};
  for (std::size_t i = 0; i < ramps.changes.size(); ++i) {
    if (!finite(ramps.changes[i])) return {Code::bad_value, static_cast<int>(i)};
  }
  return {};
}

/// What changes the rows between substeps, for a stepper's JointPhase, for BiasRamps or for null.
template <class N, class Joints>
struct FollowerOf {
  using type = std::conditional_t<requires(const Joints& joints) { joints.bodies(); },
                                  FollowingJoints<N, Joints>, NoFollowingJoints>;
};
template <class N, class X>
struct FollowerOf<N, BiasRamps<X>> {
  using type = RampingBiases<N, X, N::Types::template find<X>()>;
};

}  // namespace detail
}  // namespace stiction
