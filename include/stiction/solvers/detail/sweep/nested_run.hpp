// A scheme that is called from within another may need a layout of its own: other steps B, another
// order, or other threads. It then runs on a second system, which takes over the impulses and the
// count of sweeps, and hands them back.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "stiction/solvers/detail/sweep/plan.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"

namespace stiction::detail {

/// A workspace within an arena that is in use.
struct Borrowed {
  Arena* arena;

  void* allocate(std::size_t bytes) const { return arena->uninitialised<std::byte>(bytes).data(); }
  static void reset() {}
};

/// Copies γ between two layouts of one problem, and recomputes δ.
template <int Kinds>
void copy_impulses(const auto& from, const auto& to) {
  for_each_index<Kinds>([&](auto kind) {
    const auto& source = hana::at_c<kind>(from.groups());
    for (std::size_t i = 0; i < source.schedule.places.size(); ++i) {
      hana::at_c<kind>(to.groups())
          .set_impulse_of(to.state(), i, source.impulse_of(from.state(), i));
    }
    return Status{};
  });
  to.settle(to.state(), false);
}

/// A run that remembers its problem, and the plan by which that was laid out.
template <class Base, class ThePlan, class P, class Arrays>
class OuterRun : public Base {
  using T = typename Base::Number;

 public:
  OuterRun(typename Base::System& system, const Tally<T>& tally, const ThePlan& plan, P& problem,
           const Arrays& bodies)
      : Base(system, tally), plan_(&plan), problem_(&problem), bodies_(&bodies) {}

  /// Calls iterate(run, keep_going) on a layout that suits the plan: this one, if it does.
  template <class Other>
  void with_plan(const Other& plan, const auto& iterate, auto& keep_going) {
    using Rule = decltype(plan.rule.rule);
    using Exec = decltype(plan.executor);
    constexpr bool alike = std::is_same_v<Rule, decltype(plan_->rule.rule)> &&
                           Other::coloured == ThePlan::coloured &&
                           (Other::width == 0 || Other::width == ThePlan::width) &&
                           (is_serial<Exec> || std::is_same_v<Exec, decltype(plan_->executor)>);
    if constexpr (alike) {
      if (std::is_empty_v<Rule> || std::memcmp(&plan.rule, &plan_->rule, sizeof plan.rule) == 0) {
        return iterate(static_cast<Base&>(*this), keep_going);
      }
    }
    if constexpr (!alike || !std::is_empty_v<Rule>) nest(plan, iterate, keep_going);
  }

 private:
  /// The second layout has no tiles, since the problem keeps only one set of them.
  template <class Other>
  void nest(const Other& plan, const auto& iterate, auto& keep_going) {
    constexpr int kinds = P::ConstraintTypes::size;
    Borrowed workspace{&this->system().arena()};
    SystemFor<P, Other, LanesFor<T, Other>, false> system(workspace, plan.executor);
    const Status loaded =
        system.load(*problem_, *bodies_, this->settings().step, plan.coloured, plan.rule);
    if (!loaded) {
      this->end(loaded.code);
      return;
    }
    copy_impulses<kinds>(this->system(), system);
    Run<decltype(system), Base::may_allocate> inner(system, *this);
    iterate(inner, [&](T change) {
      this->take_over(inner, inner.residual());  // For a caller who looks at this run meanwhile.
      return keep_going(change);
    });
    copy_impulses<kinds>(system, this->system());
    this->take_over(inner, inner.residual());
  }

  const ThePlan* plan_;
  P* problem_;
  const Arrays* bodies_;
};

}  // namespace stiction::detail
