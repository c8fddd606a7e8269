// A step with bouncy contacts: first the impacts, and then the usual solve for what is left. The
// forces that are reported include the impacts, and those that start the next step do not.
//
// A step reaches this through a pointer that only `add` with a Surface sets, so no other program
// compiles it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>

#include "stiction/dynamics/detail/joints/remade_joints.hpp"
#include "stiction/dynamics/detail/rigid/impact_passes.hpp"
#include "stiction/dynamics/detail/rigid/read_back.hpp"

namespace stiction::detail {

enum class ImpactStage : std::uint8_t { before_solve, after_solve };

template <class Step>
class ImpactPhase {
  using T = typename Step::T;
  using Types = typename Step::TheProblem::ConstraintTypes;
  using Passes =
      ImpactPasses<typename Step::TheMass, typename Step::TheProblem, decltype(Step::bodies_)>;
  using Arrays = typename Passes::Arrays;
  static constexpr int space = Step::space;

 public:
  static void run(Step& step, ImpactStage stage) {
    if (stage == ImpactStage::after_solve) return add_totals(step);
    Arrays arrays;
    const bool passes = any_hit(step) && fill(step, arrays);
    for_each_bouncy(step, [maker = step.maker(nullptr)](auto& contact, auto& note) {
      maker.restore_gaps(contact, note);
    });
    if (passes) Passes(step.problem_, step.bodies_, arrays, step.settings_, step.substeps_).run();
    if (!passes || !keep_totals(step, arrays)) step.impacts_ = nullptr;
  }

 private:
  /// Calls use(constraints, kind) for each type of constraint.
  static void for_each_kind(Step& step, const auto& use) {
    for_each_index<Types::size>([&](auto kind) {
      use(Inside::constraints<kind>(step.problem_), kind);
      return Status{};
    });
  }

  /// Calls use(contact, note) for each bouncy contact.
  static void for_each_bouncy(Step& step, const auto& use) {
    for_each_kind(step, [&]<class X>([[maybe_unused]] Span<X> all, auto /*kind*/) {
      if constexpr (ContactType<X>) {
        const auto notes = step.template list<X>().items();
        for (std::size_t i = 0; i < notes.size(); ++i) {
          if (notes[i].bounces()) use(all[i], notes[i]);
        }
      }
    });
  }

  static bool any_hit(Step& step) {
    bool any = false;
    for_each_bouncy(step, [&](const auto& contact, const auto& /*note*/) {
      any = any ||
            is_hit<Step::dof>(contact, contact.gap, step.bodies_, step.settings_, step.substeps_);
    });
    return any;
  }

  /// False if there is no room, or if an index is bad, which the solve then reports.
  static bool fill(Step& step, Arrays& arrays) {
    Arena arena(Inside::workspace(step.problem_));
    const auto bodies = static_cast<std::size_t>(step.bodies_.count());
    std::size_t bouncy = 0;
    bool known = true;
    for_each_kind(step, [&]<class X>(Span<X> all, auto kind) {
      const auto rows = std::get<kind>(arrays.rows) = arena.uninitialised<ImpactRow<X>>(all.size());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        known = known && indices_exist(all[i], step.bodies_.count(), Step::dof);
        const bool rigid = known && !is_spring(all[i]);
        rows[i] = rigid ? ImpactRow<X>::of(all[i]) : ImpactRow<X>{};
        if constexpr (ContactType<X>) {
          const auto& note = step.template list<X>().items()[i];
          rows[i].gap = note.bounces() ? all[i].gap : note.other_gap;
          if (!note.bounces()) continue;
          rows[i].role = ImpactRole::bounces;
          rows[i].restitution = note.restitution();
          ++bouncy;
        }
      }
    });
    arrays.bodies = arena.zeroed<ImpactBody<T, Step::dof>>(bodies);
    arrays.islands = arena.zeroed<ImpactIsland<T>>((std::min)(bodies, bouncy));
    if (arena.failed()) step.fail(nullptr, Code::out_of_storage);
    return known && !arena.failed();
  }

  /// The solve needs the workspace in which they lie.
  static bool keep_totals(Step& step, const Arrays& arrays) {
    bool room = true;
    for_each_kind(step, [&]<class X>(Span<X> /*all*/, auto kind) {
      auto& totals = step.impact_totals_.template of<X>();
      totals.clear();
      for (const auto& row : std::get<kind>(arrays.rows)) room = room && totals.push({row.total});
    });
    if (!room) step.fail(nullptr, Code::out_of_storage);
    return room;
  }

  static void add_totals(Step& step) {
    if (step.substeps_ == 0) step.keep_starts();  // Substeps has kept its own.
    for_each_kind(step, [&]<class X>(Span<X> all, auto /*kind*/) {
      for (std::size_t i = 0; i < all.size(); ++i) {
        const auto& total = step.impact_totals_.template of<X>().items()[i].impulse;
        if (magnitude(total) > 0) all[i].set_row_impulse(all[i].row_impulse() + total);
      }
    });
    if constexpr (Step::has_joints) {
      if (!is_whole_step(step.rows_for_)) add_to_joints(step);
    }
  }

  /// The loop has given them their states already.
  static void add_to_joints(Step& step) {
    const auto make = [&](auto kind, int index) {
      auto row = Inside::constraints<kind>(step.problem_)[index];
      row.set_row_impulse(step.impact_totals_.template of<decltype(row)>().items()[index].impulse);
      if constexpr (AxisLike<decltype(row)>) row.cone.lower = 0;
      return row;
    };
    const StepJoints<Step> joints(step);
    joints.for_each([&](const auto& added) {
      JointState<T, space> blow;
      const Mat<T, 2, Step::dof> rest{};
      InsideJoint::report(added.rows, RowsView<Types, decltype(make)>{make}, rest, rest, blow);
      add_forces(joints.state_of(added), blow, T(1));
    });
  }
};

}  // namespace stiction::detail
