// The iteration of Anitescu and Tasora, "An iterative approach for cone complementarity problems
// for nonsmooth dynamics":
//
//   γ⁺ = λ Π(γ − ω B (N γ + r + K (γ⁺ − γ))) + (1 − λ) γ.
//
// Under the relaxed law the objective falls at every sweep whose change Δ meets assumption A3:
//
//   Δ'((λ ω B)⁻¹ + K − N / 2) Δ ≥ β Δ'(λ ω B)⁻¹ Δ.
#pragma once

#include <boost/hana/tuple.hpp>
#include <type_traits>

#include "stiction/cones/projection.hpp"
#include "stiction/core/executor.hpp"
#include "stiction/solvers/detail/sweep/momentum.hpp"
#include "stiction/solvers/order.hpp"
#include "stiction/solvers/detail/sweep/plan.hpp"
#include "stiction/solvers/policies.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction {

namespace detail {

/// The update of one batch. Returns Δ'B⁻¹Δ.
template <class TheLaw, class T, class TheProjection, bool LambdaIsOne>
struct Relax {
  State<T> state;
  T omega, lambda;
  [[no_unique_address]] TheProjection projection;

  template <class Group>
  struct Held {
    using S = typename Group::Number;
    typename Group::Gathered bodies;
    typename Group::Rows rows;  ///< u, and then Δ.

    STICTION_INLINE Held(const Relax& kernel, const Group& group, int batch) {
      auto moved = group.port(kernel.state, batch).velocity(bodies);
      copy(group.row(batch).velocity(moved, group.impulse(kernel.state, batch)), rows);
    }

    STICTION_INLINE void advance(const Relax& kernel, const Group& group, int batch) {
      const auto& row = group.row(batch);
      auto old = group.impulse(kernel.state, batch);
      auto next = row.steps.advance(kernel.projection, row.cone, old,
                                    TheLaw::velocity(row.cone, rows), S(kernel.omega));
      if constexpr (!LambdaIsOne) next = old + S(kernel.lambda) * (next - old);
      copy(next - old, rows);
      group.set_impulse(kernel.state, batch, next);
    }
  };

  template <class Group>
  STICTION_INLINE auto operator()(const Group& group, int batch, const Held<Group>& held) const {
    auto size = group.row(batch).steps.product(held.rows, held.rows);
    group.port(state, batch).push(held.rows, held.bodies);
    return Vec{size};
  }
};

/// Δ'(K − N / 2) Δ for the step from `before` to the system's state. It replays that step from
/// rest in `probe`, so no large terms cancel.
template <class K, class T>
T coupling(const K& k, int pass, const auto& system, const State<T>& before, const State<T>& probe,
           const State<T>& frozen) {
  auto after = system.state().impulses();
  for (std::size_t i = 0; i < after.size(); ++i) probe.all[i] = after[i] - before.all[i];
  set_zero(probe.changes());
  const T seen = Order<K>::pass(k, pass, system, probe, frozen, [=](const auto& group, int batch) {
    auto port = group.port(probe, batch);
    auto change = group.impulse(probe, batch);
    auto product = dot(change, port.velocity());
    port.push(change);
    return Vec{product};
  });
  return seen - system.curvature(probe) / 2;
}

}  // namespace detail

/// The defaults are HalvedOmega{1}, lambda<1.0>, B<Split> and K<Coloured>, with the Euclidean
/// projection, taken in B's metric where B has several steps for one cone.
template <class... Policies>
class FixedPoint {
  static_assert((requires { typename Policies::Role; } && ...),
                "stiction: FixedPoint takes named policies, such as omega<1.2> or K<Lower>");

 public:
  constexpr explicit FixedPoint(Policies... policies) : policies_(policies...) {}

  bool valid() const {
    const auto good = [](const auto& policy) {
      if constexpr (requires { policy.valid(); }) return policy.valid();
      return true;
    };
    const auto w = static_cast<float>(the_omega().value);
    const auto l = the_lambda().value;
    return detail::finite_positive(w) && detail::finite_positive(static_cast<float>(l)) && l <= 1 &&
           good(the_rule()) && good(the_order());
  }

  auto plan() const {
    using Order = detail::Order<decltype(the_order())>;
    constexpr int lanes = decltype(pick<detail::WidthRole>(width<0>))::value;
    const auto exec = pick<detail::ExecutorRole>(executor<Serial>).policy;
    static_assert(Executor<decltype(exec)>, "stiction: an executor needs run(count, task)");
    return detail::Plan<Order::coloured ? lanes : 1, decltype(the_rule()),
                        std::remove_const_t<decltype(exec)>, Order::coloured>{{the_rule()}, exec};
  }

  template <class Run>
  void iterate(Run& run) const {
    iterate(run, [](auto /*change*/) { return true; });
  }

  /// Returns early, with the run still open, once `keep_going(change)` says no.
  template <class Run>
  void iterate(Run& run, auto keep_going) const {
    const auto sweep = [&](auto& on, auto go_on) { sweep_on(on, go_on); };
    if constexpr (requires { run.with_plan(plan(), sweep, keep_going); }) {
      run.with_plan(plan(), sweep, keep_going);
    } else {
      sweep_on(run, keep_going);
    }
  }

 private:
  template <class Run>
  void sweep_on(Run& run, auto& keep_going) const {
    using System = typename Run::System;
    constexpr bool accelerated =
        decltype(pick<detail::MomentumRole>(detail::MomentumSwitch<false>{}))::value;
    Sweep<System> sweep(*this, run.system());
    constexpr bool sleeps = requires { requires System::arranges; };
    detail::repeat<std::conditional_t<accelerated, detail::Momentum<System>, detail::NoMomentum>,
                   std::conditional_t<sleeps, detail::Sleep<Run>, detail::NoSleep>>(run, sweep,
                                                                                    keep_going);
  }

  template <class Role>
  constexpr auto pick(const auto& otherwise) const {
    return detail::pick<Role>(policies_, otherwise);
  }
  constexpr auto the_omega() const { return pick<detail::OmegaRole>(HalvedOmega{1.0F}); }
  constexpr auto the_lambda() const { return pick<detail::LambdaRole>(lambda<1.0>); }
  constexpr auto the_rule() const { return pick<detail::StepRole>(B<Split>).policy; }
  constexpr auto the_order() const { return pick<detail::OrderRole>(K<Coloured>).policy; }
  constexpr auto the_projection() const {
    return pick<detail::ProjectionRole>(projection<detail::AsStepsNeed>).policy;
  }

  /// Each call sweeps once, and returns Δ'B⁻¹Δ / (λω)².
  template <class System>
  class Sweep {
    using T = typename System::Number;
    using Scheme = const FixedPoint&;
    using TheOrder = decltype(std::declval<Scheme>().the_order());
    using Order = detail::Order<TheOrder>;
    using TheOmega = decltype(std::declval<Scheme>().the_omega());
    using Rule = decltype(std::declval<Scheme>().the_rule());
    using Kernel = detail::Relax<
        typename System::Law, T, decltype(std::declval<Scheme>().the_projection()),
        std::is_same_v<const decltype(std::declval<Scheme>().the_lambda()), decltype(lambda<1.0>)>>;

    static constexpr T beta = T(0.02);
    /// Then A3 reduces to λω ≤ 2 (1 − β), which needs no check as the sweeps go.
    static constexpr bool bounded =
        Order::gauss_seidel && requires { requires Rule::bounds_block; };
    static constexpr bool halved = requires { TheOmega::halved; };
    static constexpr bool checked = halved && !bounded;

   public:
    Sweep(const FixedPoint& scheme, System& system)
        : system_(&system),
          order_(scheme.the_order()),
          kernel_{system.state(), static_cast<T>(scheme.the_omega().value),
                  static_cast<T>(scheme.the_lambda().value), scheme.the_projection()} {
      if constexpr (!Order::gauss_seidel) frozen_ = system.make_state();
      if constexpr (checked) {
        before_ = system.make_state();
        probe_ = system.make_state();
      } else if constexpr (halved) {
        while (kernel_.omega * kernel_.lambda > 2 * (1 - beta)) kernel_.omega /= 2;
      }
    }

    T operator()() {
      T change = 0;
      for (int pass = 0; pass < Order::passes; ++pass) change += one_pass(pass);
      return change;
    }

   private:
    T one_pass(int pass) {
      const auto& state = system_->state();
      if constexpr (checked) before_.assign(state);
      while (true) {
        const T size = Order::pass(order_, pass, *system_, state, frozen_, kernel_);
        const T step = kernel_.omega * kernel_.lambda;
        if constexpr (checked) {
          const T rest = detail::coupling(order_, pass, *system_, before_, probe_, frozen_);
          const T margin = (1 - beta) * size / step + rest;
          if (!detail::finite_non_negative(margin) && step > square_root(detail::tiny<T>)) {
            state.assign(before_);
            kernel_.omega /= 2;
            continue;
          }
        }
        return size / step / step;
      }
    }

    System* system_;
    TheOrder order_;
    Kernel kernel_;
    detail::State<T> before_, probe_, frozen_;
  };

  boost::hana::tuple<Policies...> policies_;
};

}  // namespace stiction
