// A joint's rows in a stepper, which knows velocities and masses as well as poses.
//
// A joint that moves bends away from its tangent. In a substep its bias is that curvature, from the
// velocity v at the start:
//
//   J v⁺ + c = 0,     c = ¾ (J(q + ⅔ h v) − J(q)) v,
//
// which is g(q + h v) / h − J v to the third order. Its error is fed back as a velocity only
// where that is small beside c, so it adds no speed that matters. The rest is left to a push.
#pragma once

#include <cstdint>
#include <numbers>

#include "stiction/dynamics/detail/rigid/step_bodies.hpp"
#include "stiction/solvers/detail/substeps/follow_poses.hpp"
#include "stiction/solvers/detail/substeps/softness.hpp"

namespace stiction::detail {

/// The share of a joint's last forces that holds for this step. Those of a much shorter step are
/// mostly the impulse that took the curvature out of the velocities.
template <class T>
T trusted_share(T last_step, T step) {
  return last_step > 0 && last_step < step / 10 ? 10 * last_step / step : 1;
}

enum class RowsFor : std::uint8_t {
  one_solve,  ///< Of a whole step, as in the paper: all of the error is fed back, and no curvature.
  two_solves,  ///< Of a whole step with a solve for poses.
  set_up,      ///< Of the loop, and for impacts.
  substep,
};

inline bool is_whole_step(RowsFor purpose) { return purpose < RowsFor::set_up; }

/// Has the members of FromPoses, and fills in the joint's note.
template <class J, class Mass, class TheStorage>
struct JointMaker {
  using T = typename Mass::Number;
  using Rows = typename Held<J>::Rows;
  using ThePose = Pose<T, Mass::space>;

  const StepBodies<Mass, TheStorage>* bodies;
  JointNote<J>* note;
  Vec<int, 2> ends;
  Vec<const ThePose*, 2> poses;
  Mat<T, 2, Mass::dof> velocities;
  T reach;  ///< For JointFrames::meet.
  RowsFor purpose;
  T length, time_left;  ///< Of the whole step.
  T swept_share;        ///< For `least_compliance`. 0 if its rows are solved exactly.
  T own_feedback;       ///< As in FollowPoses.

  STICTION_INLINE Held<J> rows(const J& joint, const ThePose& a, const ThePose& b,
                               FineTime<T> time) const {
    return Held<J>::at(joint, a, b, time, reach);
  }

  STICTION_INLINE void stabilise(const J& joint, const Held<J>& held,
                                 const JointSettings<T>& settings,
                                 [[maybe_unused]] const auto* last, JointBlock<J>& block) const {
    note->arms = {held.arm_a, held.arm_b};
    note->error = held.values();
    note->own_motion = to_vec(block.bias);
    if constexpr (SoftJoint<J>) {
      const Rows curvature =
          purpose == RowsFor::substep ? curvature_of(joint, held, settings) : Rows{};
      soften(joint, held, curvature, settings.step, last, block);
    } else {
      if constexpr (OfKind<J, Rope>) {
        block.bias[0] += maximum(note->error[0], T(0)) / settings.step;
        note->error[0] = minimum(note->error[0], T(0));
      }
      if (purpose != RowsFor::set_up)
        block.bias =
            to_eigen(to_vec(block.bias) + correction(joint, held, settings, last == nullptr));
    }
  }

  T least_compliance(const auto& row) const {
    return swept_share > 0 ? 2 * detail::least_compliance(mobility(row), swept_share) : 0;
  }
  STICTION_INLINE T rate(const auto& row) const { return row.rate(velocities[0], velocities[1]); }
  Vec<T, 3> spin(const JointState<T, 3>* /*last*/) const {
    return (velocities[1] - velocities[0]).template segment<3, 3>();
  }
  T horizon(T /*step*/) const { return time_left; }
  T whole_step(T /*step*/) const { return length; }
  bool in_loop() const { return !is_whole_step(purpose); }

 private:
  T mobility(const auto& row) const {
    return bodies->mobility(ends[0], row.on_a) + bodies->mobility(ends[1], row.on_b);
  }

  [[gnu::noinline]] Rows curvature_of(const J& joint, const Held<J>& held,
                                      const JointSettings<T>& settings) const {
    const T h = settings.step;
    // At this time, the same factor gives h ∂J/∂t.
    const Held<J> later =
        rows(joint, advanced(*poses[0], velocities[0], h * 2 / 3),
             advanced(*poses[1], velocities[1], h * 2 / 3), settings.fine_time().after(h * 4 / 3));
    return T(0.75) *
           (later.rates(velocities[0], velocities[1]) - held.rates(velocities[0], velocities[1]));
  }

  /// Also sets the note's push.
  Rows correction(const J& joint, const Held<J>& held, const JointSettings<T>& settings,
                  bool is_new) const {
    const Rows curvature = curvature_of(joint, held, settings);
    const Rows feedback = (settings.stabilisation / settings.step) * note->error;
    const T most = minimum(settings.max_push_speed, square_root(huge<T>));
    if (purpose == RowsFor::one_solve) return shortened(feedback, most + 2 * norm(curvature));
    const bool fed = norm(feedback) < own_feedback * norm(curvature);
    note->push = fed ? Rows{} : is_whole_step(purpose) ? shortened(feedback, most) : feedback;
    // A new joint's velocity is along the tangent, and not yet along a chord.
    const Rows rate = note->rate = held.rates(velocities[0], velocities[1]) + note->own_motion;
    return (is_new ? curvature : safe_curvature(curvature, rate)) + (fed ? feedback : Rows{});
  }

  /// A spring on a row's effective mass, as in axis_rows.hpp. A row that holds a point has the mass
  /// of the bodies alone, so that the spring is the same wherever it is attached.
  void soften(const J& joint, const Held<J>& held, const Rows& curvature, T h, const auto* last,
              JointBlock<J>& block) const {
    const T h_omega = 2 * std::numbers::pi_v<T> * joint.frequency * h;
    const auto spring = Softness<T>::of(h_omega, joint.damping_ratio);
    for (int k = 0; k < Rows::size(); ++k) {
      const auto& row = held.rows[k];
      T w = bodies->inverse_mass(ends[0], row.on_a.template segment<0, Mass::space>()) +
            bodies->inverse_mass(ends[1], row.on_b.template segment<0, Mass::space>());
      if (!(w > 0)) w = mobility(row);
      const bool slack = OfKind<J, Rope> && row.value > 0;
      const T c = curvature[k];
      const T steady = last != nullptr ? steady_speed(rate(row) - c, last->earlier_rates[k] - c,
                                                      row.value, h, length)
                                       : 0;
      block.bias[k] += c + (slack ? row.value / h : spring.rate * (row.value / h - steady));
      block.compliance[k] = maximum(spring.leak * w, spring.rate * least_compliance(row));
    }
  }
};

}  // namespace stiction::detail
