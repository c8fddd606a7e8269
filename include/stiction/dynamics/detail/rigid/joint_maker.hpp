// A joint's rows in a stepper, which knows velocities and masses as well as poses.
//
// A joint that moves bends away from its tangent. Its bias is that curvature c, from the velocity v
// at the start of the step:
//
//   J v⁺ + c = 0,     c = ¾ (J(q + ⅔ h v) − J(q)) v,
//
// which is g(q + h v) / h − J v to the third order. An error is fed back only where that is small
// beside c, so it adds no speed that matters, whatever h was before. joint_phase.hpp removes the
// others.
//
// Under substeps most joints follow the poses, and get their bias there. The others keep one J. The
// poses advance by the mean of the substeps' velocities, so with J taken at the start they would
// gain energy, as under Euler's explicit method. It is taken (n − 1) / 2n of a step ahead.
#pragma once

#include <cstdint>
#include <numbers>

#include "stiction/dynamics/detail/rigid/contact_maker.hpp"
#include "stiction/dynamics/detail/rigid/jointed_bodies.hpp"
#include "stiction/solvers/detail/substeps/softness.hpp"

namespace stiction::detail {

/// Of the curvature: the most that is fed back.
template <class T>
inline constexpr T fed_back_share = T(0.1);

/// The share of a joint's last forces that holds for this step. Those of a much shorter step are
/// mostly the impulse that took the curvature out of the velocities.
template <class T>
T trusted_share(T last_step, T step) {
  return last_step > 0 && last_step < step / 10 ? 10 * last_step / step : 1;
}

/// Has the members of FromPoses, and fills in the joint's note.
template <class J, class Mass, class TheStorage>
struct JointMaker {
  using T = typename Mass::Number;
  using Rows = typename Held<J>::Rows;
  using ThePose = Pose<T, Mass::space>;

  const StepBodies<Mass, TheStorage>* bodies;
  const JointedBodies<Mass, TheStorage>* jointed;
  JointNote<J>* note;
  PushOut push_out;
  int substeps;  ///< 0 under any other scheme.
  T step, usual_step;

  STICTION_INLINE Held<J> rows(const J& joint, const ThePose& a, const ThePose& b,
                               FineTime<T> time) const {
    Held<J> held = Held<J>::at(joint, a, b, time, reach());
    if (!Follows<J> && substeps > 0) {
      const Rows errors = held.values();
      const T lead = step * (1 - 1 / static_cast<T>(substeps)) / 2;
      held = ahead(joint, lead, time.after(lead));
      for (int k = 0; k < Rows::size(); ++k) held.rows[k].value = errors[k];
    }
    return held;
  }

  STICTION_INLINE void stabilise(const J& joint, const Held<J>& held,
                                 const JointSettings<T>& settings, JointBlock<J>& block) const {
    note->arms = {held.arm_a, held.arm_b};
    note->error = held.values();
    note->own_motion = to_vec(block.bias);
    if constexpr (SoftJoint<J>) {
      soften(joint, held, block);
    } else if (!Follows<J> || substeps == 0) {
      if constexpr (OfKind<J, Rope>) {
        block.bias[0] += maximum(note->error[0], T(0)) / step;
        note->error[0] = minimum(note->error[0], T(0));
      }
      note->correction = correction(joint, held, settings);
      block.bias = to_eigen(to_vec(block.bias) + note->correction);
    }
  }

  /// For a row whose bias removes all of an error in a step.
  T least_compliance(int a, int b, const auto& row) const {
    return substeps == 0 ? 0
                         : detail::least_compliance(
                               mobility(a, b, row),
                               static_cast<T>(substeps) * share_of_usual(step, usual_step));
  }

  Vec<T, 3> spin(const JointState<T, 3>* /*last*/) const {
    return (end(1).before - end(0).before).template segment<3, 3>();
  }

 private:
  const JointedBody<Mass>& end(int side) const { return (*jointed)[note->ends[side]]; }
  T reach() const { return minimum(end(0).reach, end(1).reach); }
  T mobility(int a, int b, const auto& row) const {
    return bodies->mobility(a, row.on_a) + bodies->mobility(b, row.on_b);
  }

  [[gnu::noinline]] Held<J> ahead(const J& joint, T lead, FineTime<T> time) const {
    const auto pose = [&](int side) {
      return advanced(bodies->pose(end(side).body), end(side).before, lead);
    };
    return Held<J>::at(joint, pose(0), pose(1), time, substeps > 0 ? reach() : 0);
  }

  Rows correction(const J& joint, const Held<J>& held, const JointSettings<T>& settings) const {
    const Rows feedback = (settings.stabilisation / step) * note->error;
    const T most = minimum(settings.max_push_speed, square_root(huge<T>));
    // Free rows are made soft in substeps, and lose this part there.
    if (substeps > 0) return feedback;

    // At this time, the same factor gives h ∂J/∂t.
    const Held<J> later = ahead(joint, step * 2 / 3, settings.fine_time().after(step * 4 / 3));
    const Rows curvature = T(0.75) * (later.rates(end(0).before, end(1).before) -
                                      held.rates(end(0).before, end(1).before));
    note->curvature = norm(curvature);
    if (push_out != PushOut::split) return shortened(feedback, most + 2 * note->curvature);
    return norm(feedback) < fed_back_share<T> * note->curvature ? curvature + feedback : curvature;
  }

  /// A spring on a row's effective mass, taken at the end of the step. A row that holds a point has
  /// the mass of the bodies alone, so that the spring is the same wherever it is attached.
  void soften(const J& joint, const Held<J>& held, JointBlock<J>& block) const {
    const T h_omega = 2 * std::numbers::pi_v<T> * joint.frequency * step;
    const auto spring = Softness<T>::of(h_omega, joint.damping_ratio);
    for (int k = 0; k < Rows::size(); ++k) {
      const auto& row = held.rows[k];
      T w = bodies->inverse_mass(block.a, row.on_a.template segment<0, Mass::space>()) +
            bodies->inverse_mass(block.b, row.on_b.template segment<0, Mass::space>());
      if (!(w > 0)) w = mobility(block.a, block.b, row);
      const bool slack = OfKind<J, Rope> && row.value > 0;
      block.bias[k] += (slack ? 1 : spring.rate) * row.value / step;
      block.compliance[k] =
          maximum(spring.leak * w, spring.rate * least_compliance(block.a, block.b, row));
    }
  }
};

/// Adds to the K of a joint's two bodies what a force of this size gives them.
template <class J, class Mass, class TheStorage, class T, int Space = Mass::space>
STICTION_INLINE void add_stiffness(const AddedJoint<J>& added, T force, T step,
                                   JointedBodies<Mass, TheStorage>& jointed) {
  const auto& [a, b] = added.note.ends.entries;
  const T load = step * step * force;
  for (int side = 0; side < 2; ++side) {
    auto& body = jointed[side == 0 ? a : b];
    if (body.reach == 0) continue;
    const Vec<T, Space>& arm = added.note.arms[side];
    const T square = dot(arm, arm);
    T k = load / square_root(maximum(square, tiny<T>));  // K is this times ρ² − ρ ρ'.
    if constexpr (OfKind<J, DistanceJoint>) {
      body.stiffness.linear += load / added.joint.length;
      k += load / added.joint.length;
    } else if (jointed[side == 0 ? b : a].reach == 0) {
      // About a fixed point it swings with its mass as well.
      k = maximum(k - 1 / maximum(mobility_of(body.mass).linear, tiny<T>), T(0));
    }
    if (square <= tiny<T>) continue;
    if constexpr (Space == 2) {
      body.stiffness.angular[0][0] += k * square;
    } else {
      STICTION_UNROLL
      for (int i = 0; i < 3; ++i) {
        auto& row = body.stiffness.angular[i];
        row = row + k * (square * unit<T, 3>(i) - arm[i] * arm);
      }
    }
  }
}

}  // namespace stiction::detail
