// A joint g(q, t) = 0 as one block of free rows, stabilised as in Negrut, Serban and Tasora,
// "Posing multibody dynamics with friction and contact as a differential complementarity problem":
//
//   J v + (g(q, t + h) − (1 − β) g(q, t)) / h = 0,
//
// and one row in an interval for each of its limits, its motor and its dry friction.
//
// A user's joint is a struct with the bodies `a` and `b`, and
//   Vector<T, N> error(const Pose<T, Space>& a, const Pose<T, Space>& b, T time) const
//                          The time may be a FineTime<T> in place of a T.
//   jacobian(a, b, time)   optional: N rows, and a column for each velocity of a and then of b.
//                          Without it, J comes from central differences.
#pragma once

#include <type_traits>

#include "stiction/cones/detail/taut.hpp"
#include "stiction/cones/free.hpp"
#include "stiction/constraints/detail/joint_axes.hpp"

namespace stiction {

template <class J>
concept Joint = detail::UserJoint<J> || detail::AttachedJoint<J>;

/// The joint J held by springs and dampers: Soft{hinge, 5.0, 0.7}. They would let its two bodies
/// alone swing at this frequency, in Hz. Its limits stay hard. Only a stepper takes it.
template <Joint J>
struct Soft : J {
  using HeldBySprings = J;

  typename detail::ShapeOfJoint<J>::Number frequency = 0;
  typename detail::ShapeOfJoint<J>::Number damping_ratio = 1;
};
template <Joint J>
Soft(J, auto...) -> Soft<J>;

namespace detail {

template <class J, class Shape = ShapeOfJoint<J>, class T = typename Shape::Number,
          class Rows = DenseRows<std::conditional_t<OfKind<J, Rope>, Taut<T>, Free<T, Shape::rows>>,
                                 Shape::dof>>
using BlockOfJoint = std::conditional_t<SoftJoint<J>, Compliant<Rows>, Rows>;

template <class J>
using AxisRowOf = AxisRow<typename ShapeOfJoint<J>::Number, ShapeOfJoint<J>::space>;

}  // namespace detail

/// The constraint that holds a joint.
template <Joint J>
using JointBlock = detail::BlockOfJoint<J>;

/// g(q, t)
template <Joint J, class T, int Space>
Vector<T, detail::ShapeOfJoint<J>::rows> joint_error(const J& joint, const Pose<T, Space>& a,
                                                     const Pose<T, Space>& b,
                                                     std::type_identity_t<T> time = 0) {
  if constexpr (detail::UserJoint<J>) {
    return joint.error(a, b, time);
  } else {
    return detail::to_eigen(detail::Held<J>::at(joint, a, b, time).values());
  }
}

namespace detail {

template <class J, class T = typename ShapeOfJoint<J>::Number>
Code check_joint(const J& joint, const JointSettings<T>& s) {
  if (!finite_positive(s.step)) return Code::bad_step;
  bool good = finite(s.time) && finite(s.time_rest) && is_fraction(s.stabilisation) &&
              at_most(T(0), s.max_push_speed) && is_fraction(s.warm_start);
  if constexpr (AttachedJoint<J>) {
    for (const auto* frame : {&joint.at.frame_a, &joint.at.frame_b}) {
      if (const Code code = check_pose(*frame); code != Code::ok) return code;
    }
    if constexpr (OfKind<J, DistanceJoint>)
      good = good && finite_positive(joint.length) && finite(joint.speed);
    if constexpr (OfKind<J, Gear>) good = good && finite(joint.ratio);
  }
  if constexpr (SoftJoint<J>) {
    good = good && finite_positive(joint.frequency) && finite_non_negative(joint.damping_ratio);
  }
  if (!good) return Code::bad_setting;
  if constexpr (HasAxis<J>) {
    return check_axis(joint);
  } else if constexpr (axes_of<J> > 0) {
    return check_axes(joint);
  } else {
    return Code::ok;
  }
}

/// How the rows of a joint are made from its poses alone. A stepper has JointMaker in its place.
struct FromPoses {
  template <class J>
  static Held<J> rows(const J& joint, const auto& a, const auto& b, auto time) {
    return Held<J>::at(joint, a, b, time);
  }
  /// Adds to the block's bias, which has the joint's own motion.
  template <class J>
  static void stabilise(const J& /*joint*/, const Held<J>& held, const auto& settings,
                        const auto* /*last*/, auto& block) {
    static_assert(!SoftJoint<J>, "stiction: a soft joint needs masses, so only a stepper takes it");
    for (int k = 0; k < held.rows.size(); ++k) {
      const auto error = held.rows[k].value;
      const bool slack = OfKind<J, Rope> && error > 0;
      block.bias[k] += (slack ? error : settings.stabilisation * error) / settings.step;
    }
  }
  template <class T, int Space>
  static T least_compliance(const JointRow<T, Space>& /*row*/) {
    return 0;
  }
  /// At the start of the step.
  template <class T, int Space>
  static T rate(const JointRow<T, Space>& /*row*/) {
    return 0;
  }
  /// Of b against a.
  template <class T>
  static Vec<T, 3> spin(const JointState<T, 3>* last) {
    return last != nullptr ? last->spin : Vec<T, 3>{};
  }
  // For an AxisStep.
  static auto horizon(auto step) { return step; }
  static auto whole_step(auto step) { return step; }
  static constexpr bool in_loop() { return false; }
};

struct InsideJoint;

}  // namespace detail

/// A joint's rows in a problem that lists JointBlock<J> and, for a hinge, a slider, a six-axis
/// joint or a ball joint with limits, a motor or friction, AxisRow.
template <Joint J>
class JointRows {
  using Shape = detail::ShapeOfJoint<J>;
  using T = typename Shape::Number;
  using ThePose = typename Shape::ThePose;
  using Twist = Vec<T, Shape::dof>;
  static constexpr int dof = Shape::dof;
  static_assert(Shape::rows >= 1 && Shape::rows <= 6, "stiction: a joint has 1 to 6 rows");

 public:
  using State = JointState<T, Shape::space>;

  /// `last` is the state after the last step, or null. A joint whose own numbers are refused adds
  /// nothing.
  Status add_to(auto& problem, const J& joint, const ThePose& a, const ThePose& b,
                const JointSettings<T>& settings, const State* last = nullptr) {
    JointBlock<J> block;
    return add_to(problem, block, joint, a, b, settings, last, detail::FromPoses{});
  }

  /// Among the problem's JointBlock<J>, or −1.
  int block() const { return block_; }

  /// Whether the problem's constraint of type X with this index is one of the joint's.
  template <class X>
  bool has_row(int index) const {
    return index >= 0 && ((std::is_same_v<X, JointBlock<J>> && index == block_) ||
                          (std::is_same_v<X, detail::AxisRowOf<J>> && axes_.has_row(index)));
  }

  /// For rows that will not be solved. The state then has a position and a speed, and no forces.
  void forget_rows() {
    block_ = -1;
    axes_.forget_rows();
  }

  /// After the solve, given the new velocities of the two bodies.
  State state(const auto& problem, const auto& velocity_a, const auto& velocity_b) const {
    const Vec both{detail::to_vec<T, dof>(velocity_a), detail::to_vec<T, dof>(velocity_b)};
    State result;
    report(problem, both, both, result);
    return result;
  }

  /// Of a hinge or a slider, after its bodies have moved for a step at these velocities.
  T position(const auto& velocity_a, const auto& velocity_b) const {
    return axes_.position(step_, detail::to_vec<T, dof>(velocity_a),
                          detail::to_vec<T, dof>(velocity_b));
  }

 private:
  friend detail::InsideJoint;

  /// The `block` is made in place. `how` has the members of FromPoses.
  Status add_to(auto& problem, JointBlock<J>& block, const J& joint, const ThePose& a,
                const ThePose& b, const JointSettings<T>& settings, const State* last,
                const auto& how) {
    using namespace detail;
    block_ = -1;
    axes_.clear();
    if (const Code code = check_joint(joint, settings); code != Code::ok) return {code};
    step_ = settings.step;
    make_block(block, joint, a, b, settings, last, how);
    const Status status = append(problem, block, block_);
    if (!status) return status;
    if constexpr (HasBallAxes<J>) {
      if (!has_axes(joint)) return status;
    }
    return axes_.add_to(problem, joint, a, b, settings, last, how);
  }

  STICTION_INLINE void make_block(JointBlock<J>& block, const J& joint, const ThePose& a,
                                  const ThePose& b, const JointSettings<T>& settings,
                                  const State* last, const auto& how) {
    using namespace detail;
    const T h = settings.step;
    Held<J> held = how.rows(joint, a, b, settings.fine_time());
    arm_ = held.arm_b;
    if constexpr (OfKind<J, Gear>)
      held.rows[0].value = slip_ = last != nullptr ? last->position : 0;
    Vec<T, Shape::rows> own_motion{};
    if constexpr (UserJoint<J>) {
      const auto now = error_in_step(joint, a, b, settings.fine_time(), T(0), h);
      own_motion = (1 / h) * (error_in_step(joint, a, b, settings.fine_time(), h, h) - now);
      for (int k = 0; k < Shape::rows; ++k) held.rows[k].value = now[k];
    } else if constexpr (OfKind<J, DistanceJoint>) {
      own_motion[0] = length_sign<J> * joint.speed;
    }

    block.a = joint_ends(joint)[0];
    block.b = joint_ends(joint)[1];
    STICTION_UNROLL
    for (int k = 0; k < Shape::rows; ++k) {
      set_joint_row(block, k, held.rows[k], T(1), own_motion[k],
                    last != nullptr ? settings.warm_start * h * last->multipliers[k] : 0);
    }
    if constexpr (SoftJoint<J>) {
      for (int k = 0; k < Shape::rows; ++k) rates_[k] = how.rate(held.rows[k]);
    }
    how.stabilise(joint, held, settings, last, block);
  }

  /// Leaves out the block's forces unless it is `whole`.
  void report(const auto& problem, const Vec<Twist, 2>& velocities, const Vec<Twist, 2>& motions,
              State& state, bool whole = true) const {
    using namespace detail;
    state.step = step_;
    Twist total = axes_.report(problem, step_, velocities, motions, state);
    if (block_ < 0) return;
    if (whole) {
      const auto& held = problem.template constraints<JointBlock<J>>()[block_];
      const auto forces = (1 / step_) * held.row_impulse();
      STICTION_UNROLL
      for (int k = 0; k < Shape::rows; ++k) {
        state.multipliers[k] = forces[k];
        if constexpr (SoftJoint<J>) state.earlier_rates[k] = rates_[k];
      }
      if constexpr (OfKind<J, Gear>) {
        state.position = slip_ + step_ * held.jacobian().velocity(motions[0], motions[1])[0];
      }
      total = total + transposed_times(to_mat(held.block_b), forces);
    }
    const auto force = total.template segment<0, Shape::space>();
    const Twist about_frame = total + impulse_at<dof>(force, -arm_);
    STICTION_UNROLL
    for (int k = 0; k < dof; ++k) state.reaction[k] = k < Shape::space ? total[k] : about_frame[k];
  }

  T step_ = 0, slip_ = 0;
  Vec<T, Shape::space> arm_{};
  int block_ = -1;
  [[no_unique_address]] std::conditional_t<detail::SoftJoint<J>, Vec<T, Shape::rows>,
                                           std::true_type> rates_{};
  [[no_unique_address]] detail::JointAxes<J> axes_;
};

namespace detail {

/// A stepper's way in to JointRows.
struct InsideJoint {
  static Status add_to(auto& rows, auto& staged, const auto&... rest) {
    return rows.add_to(staged, staged.block, rest...);
  }
  static void report(const auto& rows, const auto& problem, const auto& velocities,
                     const auto& motions, auto& state, bool whole = true) {
    rows.report(problem, velocities, motions, state, whole);
  }
  static const auto& axes(const auto& rows) { return rows.axes_; }

  // These two make the rows of a substep. Their forces are still reported over the whole step.
  static void remake_block(auto& rows, auto& block, const auto&... rest) {
    rows.make_block(block, rest...);
  }
  static void remake_axes(auto& rows, const auto&... rest) { rows.arm_ = rows.axes_.make(rest...); }
};

}  // namespace detail
}  // namespace stiction
