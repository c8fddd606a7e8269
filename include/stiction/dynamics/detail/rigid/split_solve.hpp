// The solves of one step: one for the velocities, repeated if the joints ask for it, and one for
// the motions by which the poses advance. contact_maker.hpp says which gaps each of them sees. They
// share the step's limits on time and work, and the last two share one set-up.
//
// An overlap that cannot be removed squeezes its bodies. So a jammed island takes its velocities
// and impulses from the second solve too.
#pragma once

#include <tuple>
#include <utility>

#include "stiction/dynamics/detail/rigid/step_parts.hpp"
#include "stiction/solvers/solve.hpp"

namespace stiction::detail {

template <class X, class TheStorage, class P>
[[gnu::noinline]] void swap_gaps([[maybe_unused]] AddedList<X, TheStorage>& all,
                                 [[maybe_unused]] P& problem) {
  if constexpr (ContactType<X>) {
    X* contact = Inside::constraints<P::ConstraintTypes::template find<X>()>(problem).data();
    for (auto& note : all.items()) std::swap(note.other_gap, (contact++)->gap);
  }
}

/// What is left of a step's limits.
template <class T>
class StepBudget {
 public:
  /// The clock starts here. The settings must outlive it.
  explicit StepBudget(const Settings<T>& limits) : clock_(limits, {}) {}

  /// For a solve. One that another may follow leaves a share to that.
  Settings<T> grant(Settings<T> settings, bool last) const {
    const T share = last ? 1 : first_share;
    if (clock_.timed() && settings.time_limit >= 0)
      settings.time_limit = share * maximum(clock_.seconds_left(), T(0));
    if (clock_.settings().work_limit && at_most(T(0), *clock_.settings().work_limit)) {
      settings.work_limit = share * maximum(opaque(*clock_.settings().work_limit) - work_, T(0));
    }
    return settings;
  }
  void spend(const Result<T>& solved) { work_ += solved.work; }
  T work() const { return work_; }

 private:
  static constexpr T first_share = T(0.75);

  Monitor<T> clock_;
  T work_ = 0;
};

/// `added` is the step's tuple of lists, and `joints` its JointPhase.
template <class P, class Bodies, class Added, class Joints, class T = typename P::Number>
struct SplitSolve {
  P& problem;  // NOLINTBEGIN(*-ref-data-members)
  Bodies& bodies;
  Added& added;
  Joints& joints;
  StepBudget<T>& budget;  // NOLINTEND(*-ref-data-members)
  Settings<T> settings;
  bool pushes;      ///< Whether some contact calls for the second solve.
  bool may_repeat;  ///< Whether the joints may call for any.
  int push_sweeps = 0;
  bool again = false;  ///< Whether the joints have changed the masses, and want a new set-up.

  /// `kept` has memory for a formulation: a Kept, unless the storage is fixed.
  template <class Scheme>
  Result<T> run(const Scheme& scheme, [[maybe_unused]] auto& kept) {
    if (pushes || may_repeat) bodies.keep_velocities(false);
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
    for (again = true; std::exchange(again, false);) {
      if constexpr (FormulationOf<Scheme, P, decltype(moving)>) {
        const auto solve_once = [&](const Settings<T>& how) -> Result<T> {
          return scheme.solve(problem, moving, how);
        };
        result = take_turn(solve_once, [&](const Settings<T>& how) {
          return keeping_impulses(solve_once, how, kept);
        });
      } else if constexpr (!Inside::solvable<P>(typename P::ConstraintTypes{})) {
        break;
      } else if constexpr (BareScheme<Scheme>) {
        result = with_bare_operator(problem, arrays, settings, scheme, on_operator);
      } else {
        result = with_operator<false>(problem, arrays, settings, scheme, on_operator);
      }
    }
    result.work = budget.work();
    return result;
  }

 private:
  Result<T> take_turn(const auto& for_velocities, const auto& for_poses) {
    const Result<T> solved = for_velocities(budget.grant(settings, !pushes && !may_repeat));
    budget.spend(solved);
    if (may_repeat && solved.status.usable() && !solved.status.jammed() && joints.revise()) {
      for (int i = 0; i < bodies.count(); ++i) bodies.set_velocity(i, bodies.motion(i));
      push_sweeps += solved.sweeps;
      again = true;
      return solved;
    }
    pushes = solved.status.usable() && ((may_repeat && joints.pushes()) || pushes);
    bodies.keep_velocities(pushes);
    if (!pushes) return solved;

    // From v* again, and from the impulses just found. It need only get well within the slop.
    settings.tolerance = maximum(settings.tolerance, minimum(10 * settings.tolerance, T(0.003)));
    switch_over();
    Result<T> pushed = for_poses(budget.grant(settings, true));
    budget.spend(pushed);
    switch_over();
    bodies.keep_velocities(true);
    push_sweeps += std::exchange(pushed.sweeps, solved.sweeps);
    const bool worse = !pushed.status.usable() || pushed.status.jammed() ||
                       (solved.converged() && !pushed.converged());
    return worse ? pushed : solved;
  }

  void switch_over() {
    std::apply([&](auto&... lists) { (swap_gaps(lists, problem), ...); }, added);
    joints.swap_biases();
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
