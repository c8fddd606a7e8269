// Biases that change steadily through a step. In substep k of n, counted from 0,
//
//   r_k = r + (k − (n − 1) / 2) Δr / n,
//
// so r stays the mean over the step.
#pragma once

#include <cstddef>
#include <span>

#include "stiction/solvers/detail/substeps/substepper.hpp"

namespace stiction {

/// For `solve_substeps`: by how much the bias of each constraint of type X grows over the step, in
/// the order in which they were added. The bias that a constraint holds is its mean.
template <class X>
struct BiasRamps {
  std::span<const detail::RowsOf<detail::ConeOf<X>>> changes;
};

namespace detail {

/// A Follower.
template <class N, class X>
class RampingBiases : public NoFollower {
  using T = typename N::Number;

 public:
  RampingBiases(const N& delassus, const Substepper<N>& loop, const BiasRamps<X>& ramps)
      : delassus_(&delassus), ramps_(ramps), count_(loop.rows().count) {}

  /// The packed bias is n r.
  bool follow(int substep, const auto&... /*rest*/) const {
    constexpr int kind = N::Types::template find<X>();
    const T share = substep == 0 ? (1 - count_) / 2 : 1;
    for (std::size_t i = 0; i < ramps_.changes.size(); ++i) {
      const auto block = delassus_->template block<kind>(static_cast<int>(i));
      block.set_bias(block.bias() + share * ramps_.changes[i]);
    }
    return false;
  }

 private:
  const N* delassus_;
  BiasRamps<X> ramps_;
  T count_;
};

template <class X>
Status check_ramps(const auto& problem, const BiasRamps<X>& ramps) {
  if (ramps.changes.size() != problem.template constraints<X>().size()) return {Code::bad_size};
  for (std::size_t i = 0; i < ramps.changes.size(); ++i) {
    if (!finite(ramps.changes[i])) return {Code::bad_value, static_cast<int>(i)};
  }
  return {};
}

/// For BiasRamps, or for null.
template <class N, class Ramps>
struct FollowerOf {
  using type = NoFollower;
};
template <class N, class X>
struct FollowerOf<N, BiasRamps<X>> {
  using type = RampingBiases<N, X>;
};

}  // namespace detail
}  // namespace stiction
