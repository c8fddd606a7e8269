// Accelerated projected gradient descent, with each block scaled by its steps B:
//
//   γ⁺ = Π(y − B û(y) / L),
//
// from the extrapolated point y of momentum.hpp. L doubles until Δ'N Δ ≤ L Δ'B⁻¹Δ, and then
// drifts down again. No block sees another's change, so the order of the blocks does not matter.
#pragma once

#include <cstddef>

#include "stiction/solvers/detail/sweep/momentum.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction {

namespace detail {

template <class System>
class GradientStep {
  using T = typename System::Number;

 public:
  explicit GradientStep(System& system) : system_(&system), change_(system.make_state()) {
    set_zero(change_.all);
  }

  /// Returns L² Δ'B⁻¹Δ.
  T operator()() {
    T size = try_step();
    while (!at_most(system_->curvature(change_), lipschitz_ * size) &&
           lipschitz_ < 1 / epsilon<T>) {
      lipschitz_ *= 2;
      size = try_step();
    }
    const State<T> state = system_->state();
    for (std::size_t i = 0; i < state.all.size(); ++i) state.all[i] += change_.all[i];
    size *= lipschitz_ * lipschitz_;
    lipschitz_ = maximum(T(0.98) * lipschitz_, T(1));
    return size;
  }

 private:
  T try_step() const {
    set_zero(change_.changes());
    auto kernel = [state = system_->state(), change = change_, omega = 1 / lipschitz_]<class Group>(
                      const Group& group, int batch) {
      const auto& row = group.row(batch);
      auto old = group.impulse(state, batch);
      auto u =
          System::Law::velocity(row.cone, row.velocity(group.port(state, batch).velocity(), old));
      auto step =
          row.steps.advance(AsStepsNeed{}, row.cone, old, u, typename Group::Number(omega)) - old;
      group.set_impulse(change, batch, step);
      group.port(change, batch).push(step);
      return Vec{row.steps.product(step, step)};
    };
    return system_->template visit<1>(kernel)[0];
  }

  System* system_;
  State<T> change_;
  T lipschitz_ = 1;
};

}  // namespace detail

struct Apgd {
  template <class Run>
  void iterate(Run& run) const {
    detail::GradientStep step(run.system());
    auto always = [](auto /*change*/) { return true; };
    detail::repeat<detail::Momentum<typename Run::System>>(run, step, always);
  }
};

}  // namespace stiction
