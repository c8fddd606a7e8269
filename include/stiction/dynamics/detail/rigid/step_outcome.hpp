// What a step makes of its solves: the forces that it reports and carries, and its check.
#pragma once

#include "stiction/dynamics/detail/joints/step_joints.hpp"
#include "stiction/dynamics/detail/loop/overlap_check.hpp"
#include "stiction/dynamics/detail/rigid/contact_maker.hpp"
#include "stiction/dynamics/detail/rigid/pushed_islands.hpp"
#include "stiction/dynamics/detail/rigid/read_back.hpp"

namespace stiction::detail {

template <class Step>
class StepOutcome {
  using T = typename Step::T;
  using Forces = typename Step::Forces;

 public:
  /// While the constraints hold the impulses that the next step is to start from.
  static void keep_starts([[maybe_unused]] Step& step) {
    if constexpr (Step::may_substep) read_forces(step, step.carried.starts, Purpose::start);
  }

  /// Puts the solved forces into the caches, ready to be committed. Says whether a key was
  /// repeated.
  static bool read_back(Step& step) {
    auto& carried = step.carried;
    if (step.impacts != nullptr) step.impacts(step, nullptr);
    if constexpr (Step::has_joints) StepJoints<Step>(step).report();
    const bool has_starts = step.rule.push_out == PushOut::soft;
    read_forces(step, carried.forces, has_starts ? Purpose::report : Purpose::both);
    // The sleepers' keys are not checked, since one made of indices may have passed to other
    // bodies.
    const auto added = carried.forces.counts();
    if constexpr (Step::may_sleep) step.fail(nullptr, step.sleep.report(carried.forces).code);
    const Key* const repeated = carried.forces.repeated_key(added);
    if (repeated == nullptr) return false;
    step.note(repeated, Code::same_key, step.settings.skip_refused);
    return true;
  }

  /// After a solve for poses. An island may reach round a periodic cell, where it has no centre.
  static void mend_pushes([[maybe_unused]] Step& step) {
    if constexpr (Step::follows_contacts && !Step::periodic) {
      if (!step.pushes || step.rule.push_out != PushOut::split) return;
      auto& bodies = step.bodies;
      Arena arena(Inside::workspace(step.problem));
      keep_angular_momentum(
          bodies, step.problem, step.added, arena,
          [&](int i) { return step.settings.step * (bodies.motion(i) - bodies.velocity(i)); },
          [&](int i, const auto& change) { bodies.set_velocity(i, bodies.velocity(i) + change); });
    }
  }

  /// After substeps on these bodies. `id` is the contact's place in the whole step.
  static void check_overlap(Step& step, const auto& solved, const DeepestContact<T>& deepest,
                            ConstraintId id) {
    const Key* const key = step.key_of(id);
    if (key == nullptr) return;
    step.result.overlap.raise({deepest.overlap, *key});
    if (is_crushed(step.problem, solved, deepest, step.settings.margin))
      fail_check(step.result, *key);
  }

 private:
  static void read_forces(Step& step, Forces& set, Purpose purpose) {
    step.for_each_list([&](const auto& all) {
      const Key* const full =
          detail::read_back(all, step.problem, step.settings.step, set, purpose);
      if (full != nullptr) step.fail(full, Code::out_of_storage);
    });
  }
};

}  // namespace stiction::detail
