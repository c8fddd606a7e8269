// A step that is its own one substep, since no rows have to follow the poses. It has a solve for
// the velocities, and one for the motions by which the poses advance, on one set-up.
// contact_maker.hpp says which gaps each of them sees.
//
// An overlap that cannot be removed squeezes its bodies. So a jammed island takes its velocities
// and impulses from the second solve too.
#pragma once

#include <tuple>
#include <utility>

#include "stiction/dynamics/detail/loop/step_budget.hpp"
#include "stiction/dynamics/detail/rigid/step_parts.hpp"
#include "stiction/solvers/solve.hpp"

namespace stiction::detail {

template <class X, class TheStorage, class P>
[[gnu::noinline]] void swap_gaps([[maybe_unused]] AddedList<X, TheStorage>& all,
                                 [[maybe_unused]] P& problem, [[maybe_unused]] bool for_poses) {
  if constexpr (ContactType<X>) {
    X* contact = Inside::constraints<P::ConstraintTypes::template find<X>()>(problem).data();
    for (auto& note : all.items()) std::swap(note.other_gap, (contact++)->gap);
  } else if constexpr (Joint<X>) {
    const auto blocks =
        Inside::constraints<P::ConstraintTypes::template find<JointBlock<X>>()>(problem);
    for (const auto& added : all.items()) {
      if (added.rows.block() >= 0)
        blocks[added.rows.block()].bias += (for_poses ? 1 : -1) * to_eigen(added.note.push);
    }
  }
}

/// `added` is the step's tuple of lists.
template <class P, class Bodies, class Added, class T = typename P::Number>
struct SplitSolve {
  P& problem;  // NOLINTBEGIN(*-ref-data-members)
  Bodies& bodies;
  Added& added;
  StepBudget<T>& budget;  // NOLINTEND(*-ref-data-members)
  Settings<T> settings;
  bool pushes;  ///< Whether some contact or joint calls for the second solve.
  int push_sweeps = 0;

  /// `kept` has memory for a formulation: a Kept, unless the storage is fixed.
  template <class Scheme>
  Result<T> run(const Scheme& scheme, [[maybe_unused]] auto& kept) {
    if (pushes) bodies.keep_velocities(false);
    auto moving = bodies.solved.items();
    const OneArray<decltype(moving)> arrays{&moving};
    const auto on_operator = [&](auto& delassus) {
      delassus.arena().mark();
      const auto solve_once = [&](const Settings<T>& how, Resting& rest) {
        if constexpr (BareScheme<Scheme>) {
          return sweep_bare(delassus, how, scheme);
        } else {
          return solve_on(delassus, problem, arrays, Monitor<T>(how, {}), rest, scheme);
        }
      };
      return take_turn(
          [&](const Settings<T>& how) {
            return stored(solve_once(how, Inside::rest(problem)), delassus, problem, arrays);
          },
          [&](const Settings<T>& how) -> Result<T> {
            delassus.arena().rewind();
            if (const Status loaded = delassus.reload(how.step); !loaded) return {loaded};
            Resting none = Resting::none;
            const Result<T> pushed = solve_once(how, none);
            if (pushed.status.usable()) delassus.store_velocities(arrays);
            if constexpr (!BareScheme<Scheme>) {
              if (pushed.status.jammed()) store_jammed(delassus);
            }
            return pushed;
          });
    };

    Result<T> result;
    if constexpr (FormulationOf<Scheme, P, decltype(moving)>) {
      const auto solve_once = [&](const Settings<T>& how) -> Result<T> {
        return scheme.solve(problem, moving, how);
      };
      result = take_turn(solve_once, [&](const Settings<T>& how) {
        return keeping_impulses(solve_once, how, kept);
      });
    } else if constexpr (!Inside::solvable<P>(typename P::ConstraintTypes{})) {
      return result;
    } else if constexpr (BareScheme<Scheme>) {
      result = with_bare_operator(problem, arrays, settings, scheme, on_operator);
    } else {
      result = with_operator<false>(problem, arrays, settings, scheme, on_operator);
    }
    result.work = budget.work();
    return result;
  }

 private:
  Result<T> take_turn(const auto& for_velocities, const auto& for_poses) {
    const Result<T> solved =
        for_velocities(budget.grant(settings, pushes ? budget.first_share : 1));
    budget.spend(solved.work);
    pushes = pushes && solved.status.usable();
    bodies.keep_velocities(pushes);
    if (!pushes) return solved;

    // From v* again, and from the impulses just found.
    settings.tolerance = pose_tolerance(settings.tolerance);
    switch_over(true);
    Result<T> pushed = for_poses(budget.grant(settings, 1));
    budget.spend(pushed.work);
    switch_over(false);
    bodies.keep_velocities(true);
    push_sweeps = std::exchange(pushed.sweeps, solved.sweeps);
    return is_worse(pushed.status, solved.status) ? pushed : solved;
  }

  void switch_over(bool for_poses) {
    std::apply([&](auto&... lists) { (swap_gaps(lists, problem, for_poses), ...); }, added);
  }

  [[gnu::cold]] void store_jammed(const auto& delassus) {
    for_each_kind<P::ConstraintTypes::size>([&](auto kind) {
      int index = 0;
      for (auto& constraint : Inside::constraints<kind>(problem)) {
        const auto block = delassus.template block<kind>(index++);
        if (!delassus.islands().of(block).jammed) continue;
        constraint.set_row_impulse(block.impulse(delassus.state()));
        for_each_body(constraint, [&](int body) { bodies.mark_squeezed(body); });
      }
    });
  }

  /// A formulation stores what it finds, and tells nothing of islands. So the constraints are put
  /// back, unless it has found a jam, which then counts for all.
  Result<T> keeping_impulses(const auto& solve_once, const Settings<T>& how,
                             [[maybe_unused]] auto& kept) {
    auto& lists = Inside::lists(problem);
    const auto solve_with = [&](auto& copy) {
      copy = lists;
      const Resting rest = std::exchange(Inside::rest(problem), Resting::none);
      const Result<T> pushed = solve_once(how);
      Inside::rest(problem) = rest;
      if (!pushed.status.jammed()) lists = copy;
      for (int i = 0; pushed.status.jammed() && i < bodies.count(); ++i) bodies.mark_squeezed(i);
      return pushed;
    };
    using Lists = std::remove_reference_t<decltype(lists)>;
    if constexpr (FixedStorage<typename P::Storage>) {
      Lists copy;
      return solve_with(copy);
    } else {
      Lists* const copy = kept.template get<Lists>();
      return copy == nullptr ? Result<T>{{Code::out_of_storage}} : solve_with(*copy);
    }
  }
};

}  // namespace stiction::detail
