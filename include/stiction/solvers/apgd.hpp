// Accelerated projected gradient descent, with each block scaled by its steps B:
//
//   γ⁺ = Π(y − B û(y) / L),
//
// from the extrapolated point y of momentum.hpp. L doubles until Δ'N Δ ≤ L Δ'B⁻¹Δ, and then
// drifts down again. No block sees another's change, so the order of the blocks does not matter.
#pragma once

#include <type_traits>

#include "stiction/solvers/detail/sweep/loop.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"
#include "stiction/solvers/scheme.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction {

namespace detail {

/// The step Δ.
inline constexpr Scratch gradient_scratch{.states = 1};

template <WholeOperator N>
class GradientStep {
  using T = typename N::Number;

 public:
  explicit GradientStep(N& delassus) : delassus_(&delassus) { change_ = delassus.make_state(); }

  /// Returns L² Δ'B⁻¹Δ.
  T operator()() {
    T size = try_step();
    while (!at_most(delassus_->curvature(change_), lipschitz_ * size) &&
           lipschitz_ < 1 / epsilon<T>) {
      lipschitz_ *= 2;
      size = try_step();
    }
    delassus_->add(change_);
    size *= lipschitz_ * lipschitz_;
    lipschitz_ = maximum(T(0.98) * lipschitz_, T(1));
    return size;
  }

 private:
  T try_step() const {
    set_zero(change_.all);
    using Update = ProjectedUpdate<typename N::Law, T, ProjectedStep<T, AsStepsNeed>, false>;
    return delassus_->sweep(Update{delassus_->state(), {1 / lipschitz_, 1, {}}, change_});
  }

  N* delassus_;
  State<T> change_;
  T lipschitz_ = 1;
};

}  // namespace detail

struct Apgd {
  static constexpr detail::Scratch scratch = detail::gradient_scratch + detail::momentum_scratch;

  template <class Run>
  void iterate(Run& view) const {
    auto& run = detail::whole_run(view);
    using N = std::remove_reference_t<decltype(run.delassus())>;
    detail::GradientStep<N> step(run.delassus());
    detail::sweep_loop(run, step, detail::Wishes<true>{});
  }
};

}  // namespace stiction
