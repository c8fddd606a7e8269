// A scheme that is called from within another may have a plan of its own: other steps B, another
// order, or other threads. It then runs on a second operator, which takes over the impulses
// and the count of sweeps, and hands them back.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "stiction/solvers/detail/sweep/plan.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"

namespace stiction::detail {

/// Between two operators of one problem.
template <class From>
void copy_impulses(const From& from, auto& to) {
  for_each_kind<From::Types::size>([&](auto kind) {
    for (int i = 0; i < from.template count<kind>(); ++i) {
      to.template block<kind>(i).set_impulse(to.state(),
                                             from.template block<kind>(i).impulse(from.state()));
    }
  });
  to.end_cold_start();
}

/// A run that remembers its problem, and the plan by which that was packed.
template <class Base, class ThePlan, class P, class Arrays>
class OuterRun : public Base {
  using T = typename Base::Number;

 public:
  OuterRun(typename Base::Operator& delassus, const Monitor<T>& monitor, const ThePlan& plan,
           P& problem, const Arrays& bodies)
      : Base(delassus, monitor), plan_(&plan), problem_(&problem), bodies_(&bodies) {}

  /// Calls iterate(run, keep_going) on a packing that suits the plan: this one, if it does.
  template <class Other>
  void with_plan(const Other& plan, const auto& iterate, auto& keep_going) {
    using Rule = decltype(plan.rule.rule);
    using Exec = decltype(plan.executor);
    constexpr bool alike = std::is_same_v<Rule, decltype(plan_->rule.rule)> &&
                           Other::coloured == ThePlan::coloured &&
                           (Other::form == DelassusForm::by_size ||
                            (Other::form == DelassusForm::dense) == Base::Operator::dense) &&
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
  /// The second packing has no tiles, since the problem keeps only one set of them.
  template <class Other>
  void nest(const Other& plan, const auto& iterate, auto& keep_going) {
    constexpr Form form = Other::form == DelassusForm::dense ? Form::dense
                          : Other::coloured                  ? Form::lanes
                                                             : Form::list;
    auto delassus = make_operator<OperatorFor<P, Other, form>>(this->delassus().arena(), plan);
    const Status loaded =
        delassus.load(*problem_, *bodies_, this->settings().step, {.in_islands = true});
    if (!loaded) {
      this->end(loaded.code);
      return;
    }
    copy_impulses(this->delassus(), delassus);

    Run<decltype(delassus), Base::may_allocate> inner(delassus, *this);
    inner.start();
    if (inner.running()) {
      iterate(inner, [&](T change) {
        this->take_over(inner);  // For a caller who looks at this run meanwhile.
        return keep_going(change);
      });
    }
    copy_impulses(delassus, this->delassus());
    this->take_over(inner);
    this->start_afresh();
  }

  const ThePlan* plan_;
  P* problem_;
  const Arrays* bodies_;
};

}  // namespace stiction::detail
