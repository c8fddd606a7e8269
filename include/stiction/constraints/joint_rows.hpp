// A joint g(q, t) = 0 as one block of free rows, stabilised as in Negrut, Serban and Tasora,
// "Posing multibody dynamics with friction and contact as a differential complementarity problem":
//
//   J v + (g(q, t + h) − (1 − β) g(q, t)) / h = 0,
//
// and one row in an interval for each of its limits, its motor and its dry friction.
//
// A user's joint is a struct with the bodies `a` and `b`, and
//   Vector<T, N> error(const Pose<T, Space>& a, const Pose<T, Space>& b, T time) const
//   jacobian(a, b, time)   optional: N rows, and a column for each velocity of a and then of b.
//                          Without it, J comes from central differences.
#pragma once

#include <cmath>
#include <type_traits>

#include "stiction/cones/free.hpp"
#include "stiction/cones/interval.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/constraints/detail/axis_rows.hpp"
#include "stiction/constraints/joints.hpp"

namespace stiction {

namespace detail {

template <class T, int Space, int Rows>
struct JointShape {
  using Number = T;
  using ThePose = Pose<T, Space>;
  static constexpr int space = Space, rows = Rows, dof = rigid_dof<Space>;
};

template <class J, class T, int Space, int N>
JointShape<T, Space, N> shape_of_error(Eigen::Matrix<T, N, 1> (J::*)(const Pose<T, Space>&,
                                                                     const Pose<T, Space>&, T)
                                           const);
template <class J, class T, int Space>
auto shape_of_attached(const J& joint, const Attachment<T, Space>&)
    -> JointShape<T, Space,
                  decltype(held_rows(joint, std::declval<JointFrames<T, Space>>()))::size()>;

template <class J>
concept UserJoint = OnTwoBodies<J> && requires { shape_of_error(&J::error); };
template <class J>
concept AttachedJoint = requires(const J joint) { shape_of_attached(joint, joint.at); };
template <class J>
concept HasAxis = AttachedJoint<J> && requires(const J joint) { joint.motor; };

template <class J>
auto joint_shape(const J& joint) {
  if constexpr (UserJoint<J>) {
    return decltype(shape_of_error(&J::error)){};
  } else {
    return decltype(shape_of_attached(joint, joint.at)){};
  }
}
template <class J>
using ShapeOfJoint = decltype(joint_shape(std::declval<const J&>()));

template <class J>
Vec<int, 2> joint_ends(const J& joint) {
  if constexpr (UserJoint<J>) {
    return {joint.a, joint.b};
  } else {
    return {joint.at.a, joint.at.b};
  }
}

}  // namespace detail

template <class J>
concept Joint = detail::UserJoint<J> || detail::AttachedJoint<J>;

/// The constraint that holds a joint.
template <Joint J>
using JointBlock =
    DenseRows<Free<typename detail::ShapeOfJoint<J>::Number, detail::ShapeOfJoint<J>::rows>,
              detail::ShapeOfJoint<J>::dof>;

/// The constraint of a limit, a motor or dry friction.
template <class T = double, int Space = 3>
using AxisRow = Compliant<DenseRows<Interval<T>, detail::rigid_dof<Space>>>;

/// g(q, t)
template <Joint J, class T, int Space>
Vector<T, detail::ShapeOfJoint<J>::rows> joint_error(
    const J& joint, const Pose<T, Space>& a, const Pose<T, Space>& b,
    [[maybe_unused]] std::type_identity_t<T> time = 0) {
  if constexpr (detail::UserJoint<J>) {
    return joint.error(a, b, time);
  } else {
    const auto rows = held_rows(joint, detail::JointFrames(joint.at, a, b));
    Vector<T, detail::ShapeOfJoint<J>::rows> error;
    for (int k = 0; k < rows.size(); ++k) error[k] = rows[k].value;
    return error;
  }
}

template <class T = double>
struct JointSettings {
  T step = 0;
  T time = 0;
  T stabilisation = 1;   ///< β
  T max_push_speed = 1;  ///< Back from beyond a limit.
  T warm_start = 1;      ///< The share of the last forces to start from.
};

/// What a joint did in a step.
template <class T = double, int Space = 3>
struct JointState {
  /// On b, with limits, motor and friction. The torque is about the origin of b's frame, or about
  /// b's centre of mass for a user's joint.
  Wrench<T, Space> reaction{};
  /// Of a hinge or a slider, at the end of the step.
  T position = 0;
  T speed = 0;
  /// Along the axis of a hinge or a slider.
  T motor_effort = 0;
  T friction_effort = 0;
  T limit_effort = 0;
  /// The impulses of the block's rows, over h.
  Vec<T, 6> multipliers{};
  /// motor_effort + limit_effort, which rounding would lose where a huge motor presses on its stop.
  T net_effort = 0;
};

namespace detail {

/// Stands in for a ForSubsteps where there can be none.
struct WholeStep {};

/// g with its rates.
template <class J, class T, int Space>
auto linearised(const J& joint, const Pose<T, Space>& a, const Pose<T, Space>& b, T time) {
  constexpr int dof = rigid_dof<Space>;
  const auto value = joint.error(a, b, time);
  Vec<JointRow<T, Space>, ShapeOfJoint<J>::rows> rows{};
  const auto set_column = [&](int column, const auto& entry) {
    for (int k = 0; k < rows.size(); ++k) {
      rows[k].value = value[k];
      (column < dof ? rows[k].on_a : rows[k].on_b)[column % dof] = entry(k);
    }
  };
  if constexpr (requires { joint.jacobian(a, b, time); }) {
    const Eigen::Matrix<T, ShapeOfJoint<J>::rows, 2 * dof> matrix = joint.jacobian(a, b, time);
    for (int j = 0; j < 2 * dof; ++j) set_column(j, [&](int k) { return matrix(k, j); });
  } else {
    const T delta = std::cbrt(epsilon<T>);
    for (int j = 0; j < 2 * dof; ++j) {
      const int axis = j % dof;
      const auto ahead = advanced(j < dof ? a : b, unit<T, dof>(axis), delta);
      const auto behind = advanced(j < dof ? a : b, unit<T, dof>(axis), -delta);
      // Far from the origin, rounding changes the distance between the two.
      const T width = axis < Space ? ahead.position[axis] - behind.position[axis] : 2 * delta;
      const auto high = j < dof ? joint.error(ahead, b, time) : joint.error(a, ahead, time);
      const auto low = j < dof ? joint.error(behind, b, time) : joint.error(a, behind, time);
      set_column(j, [&](int k) { return (high[k] - low[k]) / width; });
    }
  }
  return rows;
}

template <class T, int Space>
void set_joint_row(auto& constraint, int k, const JointRow<T, Space>& row, T sign, T bias,
                   T impulse) {
  for (int j = 0; j < rigid_dof<Space>; ++j) {
    constraint.block_a(k, j) = sign * row.on_a[j];
    constraint.block_b(k, j) = sign * row.on_b[j];
  }
  constraint.bias[k] = bias;
  constraint.impulse[k] = impulse;
}

template <class J, class T = typename ShapeOfJoint<J>::Number>
Code check_joint(const J& joint, const JointSettings<T>& s) {
  if (!finite_positive(s.step)) return Code::bad_step;
  bool good = finite(s.time) && is_fraction(s.stabilisation) && at_most(T(0), s.max_push_speed) &&
              is_fraction(s.warm_start);
  if constexpr (AttachedJoint<J>) {
    for (const auto* frame : {&joint.at.frame_a, &joint.at.frame_b}) {
      if (const Code code = check_pose(*frame); code != Code::ok) return code;
    }
    if constexpr (requires { joint.length; }) good = good && finite_positive(joint.length);
  }
  if constexpr (HasAxis<J>) {
    const Motor<T>& m = joint.motor;
    if (!Interval<T>{joint.limits.lower, joint.limits.upper}.valid() ||
        !finite_non_negative(joint.friction)) {
      return Code::bad_cone;
    }
    good = good && finite(m.target) && finite(m.speed) && at_most(T(0), m.stiffness) &&
           at_most(T(0), m.damping) && (finite(m.stiffness) || finite(m.damping)) &&
           at_most(T(0), m.max_effort);
  }
  return good ? Code::ok : Code::bad_setting;
}

}  // namespace detail

template <FixedMassLayout Mass, class... Parts>
class Step;

/// A joint's rows in a problem that lists JointBlock<J> and, for a hinge or a slider, AxisRow.
template <Joint J>
class JointRows {
  using Shape = detail::ShapeOfJoint<J>;
  using T = typename Shape::Number;
  using ThePose = typename Shape::ThePose;
  using Row = detail::JointRow<T, Shape::space>;
  using Axis = AxisRow<T, Shape::space>;
  static constexpr int dof = Shape::dof;
  static_assert(Shape::rows >= 1 && Shape::rows <= 6, "stiction: a joint has 1 to 6 rows");

 public:
  using State = JointState<T, Shape::space>;

  /// `last` is the state after the last step, or null. A joint whose own numbers are refused adds
  /// nothing.
  Status add_to(auto& problem, const J& joint, const ThePose& a, const ThePose& b,
                const JointSettings<T>& settings, const State* last = nullptr) {
    return add_to(problem, joint, a, b, settings, last, detail::WholeStep{});
  }

  /// Among the problem's JointBlock<J>, or −1.
  int block() const { return block_; }

  /// Whether the problem's constraint of type X with this index is one of the joint's.
  template <class X>
  bool has_row(int index) const {
    return index >= 0 && ((std::is_same_v<X, JointBlock<J>> && index == block_) ||
                          (std::is_same_v<X, Axis> && along_.has_row(index)));
  }

  /// For rows that will not be solved. The state then has a position and a speed, and no forces.
  void forget_rows() {
    block_ = -1;
    along_ = {};
  }

  /// After the solve, given the new velocities of the two bodies.
  State state(const auto& problem, const auto& velocity_a, const auto& velocity_b) const {
    using namespace detail;
    State result;
    if constexpr (HasAxis<J>) {
      result.speed = speed(velocity_a, velocity_b);
      result.position = position(velocity_a, velocity_b);
    }
    if (block_ < 0) return result;
    const auto& held = problem.template constraints<JointBlock<J>>()[block_];
    const auto forces = (1 / step_) * held.row_impulse();
    for (int k = 0; k < Shape::rows; ++k) result.multipliers[k] = forces[k];
    auto total = transposed_times(to_mat(held.block_b), forces);
    if constexpr (HasAxis<J>) {
      along_.report(problem.template constraints<Axis>(), step_, result);
      total = total + (result.net_effort + result.friction_effort) * axis_.on_b;
    }
    const auto force = total.template segment<0, Shape::space>();
    result.reaction = to_wrench<T, Shape::space>(total + impulse_at<dof>(force, -arm_));
    result.reaction.force = to_eigen(force);
    return result;
  }

  /// Of a hinge or a slider, after its bodies have moved for a step at these velocities.
  T position(const auto& velocity_a, const auto& velocity_b) const {
    return axis_.value + step_ * speed(velocity_a, velocity_b);
  }

 private:
  template <FixedMassLayout, class...>
  friend class Step;

  template <class How>
  Status add_to(auto& problem, const J& joint, const ThePose& a, const ThePose& b,
                const JointSettings<T>& settings, const State* last,
                [[maybe_unused]] const How& how) {
    using namespace detail;
    *this = {};
    if (const Code code = check_joint(joint, settings); code != Code::ok) return {code};
    step_ = settings.step;
    const State start = last != nullptr ? *last : State{};

    Vec<Row, Shape::rows> rows{};
    Vec<T, Shape::rows> drift{};
    if constexpr (UserJoint<J>) {
      rows = linearised(joint, a, b, settings.time);
      const auto later = joint.error(a, b, settings.time + step_);
      for (int k = 0; k < Shape::rows; ++k) drift[k] = later[k] - rows[k].value;
    } else {
      const JointFrames frames(joint.at, a, b);
      rows = held_rows(joint, frames);
      arm_ = frames.arm_b();
      if constexpr (HasAxis<J>) {
        axis_ = free_row(joint, frames, last != nullptr ? &last->position : nullptr);
      }
    }

    [[maybe_unused]] T least_compliance = 0;
    if constexpr (!std::is_same_v<How, WholeStep>) {
      if (how.in_substeps()) {
        take_jacobian_at(joint, how.pose_ahead(joint_ends(joint)[0]),
                         how.pose_ahead(joint_ends(joint)[1]), settings.time + how.lead(), rows);
        if constexpr (HasAxis<J>)
          least_compliance = how.least_compliance(joint.at.a, joint.at.b, axis_);
      }
    }

    JointBlock<J> block{.a = joint_ends(joint)[0], .b = joint_ends(joint)[1]};
    for (int k = 0; k < Shape::rows; ++k) {
      set_joint_row(block, k, rows[k], T(1),
                    (drift[k] + settings.stabilisation * rows[k].value) / step_,
                    settings.warm_start * step_ * start.multipliers[k]);
    }
    Status status = append(problem, block, block_);
    if constexpr (HasAxis<J>) {
      if (status) status = add_axis(problem, joint, settings, start, least_compliance);
    }
    return status;
  }

  /// The errors stay those of the start of the step.
  void take_jacobian_at(const J& joint, const ThePose& a, const ThePose& b, [[maybe_unused]] T time,
                        Vec<Row, Shape::rows>& rows) {
    const auto errors = rows;
    if constexpr (detail::UserJoint<J>) {
      rows = detail::linearised(joint, a, b, time);
    } else {
      const detail::JointFrames frames(joint.at, a, b);
      rows = held_rows(joint, frames);
      arm_ = frames.arm_b();
    }
    for (int k = 0; k < Shape::rows; ++k) rows[k].value = errors[k].value;
  }

  T speed(const auto& velocity_a, const auto& velocity_b) const {
    return dot(axis_.on_a, detail::to_vec<T, dof>(velocity_a)) +
           dot(axis_.on_b, detail::to_vec<T, dof>(velocity_b));
  }

  template <class X>
  static Status append(auto& problem, const X& constraint, int& index) {
    const Status status = problem.add(constraint);
    if (status) index = static_cast<int>(problem.template constraints<X>().size()) - 1;
    return status;
  }

  Status add_axis(auto& problem, const J& joint, const JointSettings<T>& settings,
                  const State& start, T least_compliance) {
    using namespace detail;
    const T h = step_;
    Status status;
    const auto add = [&](int& index, const AxisTerm<T>& term) {
      const auto& [lower, upper] = opaque(term.efforts);
      Axis row{{.a = joint.at.a, .b = joint.at.b, .cone = {h * lower, h * upper}}};
      set_joint_row(row, 0, axis_, term.sign, term.bias, settings.warm_start * h * term.start);
      const T least = term.feedback * least_compliance;
      row.compliance[0] = below(term.compliance, least) ? least : term.compliance;
      if (status) status = append(problem, row, index);
    };
    along_.add_to(add, joint, axis_.value, h, settings.max_push_speed, start, least_compliance);
    return status;
  }

  T step_ = 0;
  Vec<T, Shape::space> arm_{};
  Row axis_{};
  int block_ = -1;
  detail::AxisRows<T> along_;
};

}  // namespace stiction
