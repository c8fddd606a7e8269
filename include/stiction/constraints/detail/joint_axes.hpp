// The axes along which a joint has limits, motors and friction, and their rows in a problem.
#pragma once

#include <cstddef>

#include "stiction/constraints/dense_rows.hpp"
#include "stiction/constraints/detail/axis_rows.hpp"
#include "stiction/constraints/detail/joint_shape.hpp"
#include "stiction/constraints/joint_state.hpp"
#include "stiction/core/detail/in_place.hpp"

namespace stiction {

/// The constraint of a limit, a motor or dry friction.
template <class T = double, int Space = 3>
using AxisRow = Compliant<DenseRows<Interval<T>, detail::rigid_dof<Space>>>;

namespace detail {

template <class T, int Space>
STICTION_INLINE void set_joint_row(auto& constraint, int k, const JointRow<T, Space>& row, T sign,
                                   T bias, T impulse) {
  STICTION_UNROLL
  for (int j = 0; j < rigid_dof<Space>; ++j) {
    constraint.block_a(k, j) = sign * row.on_a[j];
    constraint.block_b(k, j) = sign * row.on_b[j];
  }
  constraint.bias[k] = bias;
  constraint.impulse[k] = impulse;
}

template <class X>
Status append(auto& problem, const X& constraint, int& index) {
  const Status status = problem.add(constraint);
  if (status) index = static_cast<int>(problem.template constraints<X>().size()) - 1;
  return status;
}

/// A ball joint needs AxisRow only if it has something on its axes.
template <class P, class X>
concept Lacks = P::ConstraintTypes::template find<X>() < 0;

template <class J, int Count = axes_of<J>>
class JointAxes {
  using Shape = ShapeOfJoint<J>;
  using T = typename Shape::Number;
  using Twist = Vec<T, Shape::dof>;
  using State = JointState<T, Shape::space>;
  using Row = AxisRow<T, Shape::space>;

 public:
  /// `how` is as for JointRows.
  template <class P>
  Status add_to(P& problem, const J& joint, const auto&... rest) {
    Status status;
    make(
        [&]([[maybe_unused]] int& index, [[maybe_unused]] const Row& row,
            const AxisTerm<T>& /*term*/) {
          if constexpr (HasBallAxes<J> && Lacks<P, Row>) {
            status = {Code::bad_setting};
          } else if (status) {
            status = append(problem, row, index);
          }
        },
        joint, rest...);
    return status;
  }

  /// Calls put(index, row, term) for each row. Made again, the same rows keep their indices.
  /// Returns the arm of b.
  [[gnu::noinline]] auto make(const auto& put, const J& joint, const typename Shape::ThePose& a,
                              const typename Shape::ThePose& b, const JointSettings<T>& settings,
                              const State* last, const auto& how) {
    std::size_t made = 0;
    const auto add_axis = [&](int k, const JointRow<T, Shape::space>& along, const auto& axis) {
      if (made == axes_.items().size()) axes_.push({k, along, 0, {}});
      Axis& own = axes_.items()[made++];
      own.along = along;
      own.speed = how.rate(along);
      const T h = settings.step;
      const auto add = [&](int& index, const AxisTerm<T>& term) {
        const auto& [lower, upper] = opaque(term.efforts);
        Row row{{.a = joint.at.a, .b = joint.at.b, .cone = {h * lower, h * upper}}};
        set_joint_row(row, 0, along, term.sign, term.bias, settings.warm_start * h * term.start);
        const T least = term.feedback > 0 ? term.feedback * how.least_compliance(along) : 0;
        row.compliance[0] = below(term.compliance, least) ? least : term.compliance;
        put(index, row, term);
      };
      const T earlier = last != nullptr && k < 6 ? last->earlier_speeds[k] : 0;
      own.rows.add_to(add, axis, along.value,
                      {h, how.horizon(h), settings.max_push_speed, how.whole_step(h), own.speed,
                       earlier, how.in_loop()},
                      start_of(k, along, last));
    };
    const auto frames = frames_of(joint.at, a, b);
    if constexpr (OfKind<J, Hinge>) {
      add_axis(0, wind(free_row(joint, frames), last), joint);
    } else if constexpr (HasAxis<J>) {
      add_axis(0, free_row(joint, frames), joint);
    } else if constexpr (HasSixAxes<J>) {
      for_each_axis(joint, frames, last, add_axis);
    } else {
      const T* const twist = last != nullptr ? &last->axes[1].position : nullptr;
      for_each_axis(joint, frames, how.spin(last), drag_of(last), twist, settings.step, add_axis);
    }
    return frames.arm_b();
  }

  /// Fills in the state, and returns the wrench on b about its centre of mass. The poses advance
  /// at the `motions`, which under substeps are not the last `velocities`.
  template <class P>
  Twist report([[maybe_unused]] const P& problem, T h, const Vec<Twist, 2>& velocities,
               const Vec<Twist, 2>& motions, State& state) const {
    Twist total{};
    if constexpr (HasBallAxes<J>) {
      state.spin = (velocities[1] - velocities[0]).template segment<3, 3>();
      for (int i = 3; i < 6; ++i) state.multipliers[i] = 0;
    }
    for (const auto& [k, along, speed, rows] : axes_.items()) {
      if (k < 6) state.earlier_speeds[k] = speed;
      AxisState<T> own{along.value + h * along.rate(motions[0], motions[1]),
                       along.rate(velocities[0], velocities[1])};
      if constexpr (!(HasBallAxes<J> && Lacks<P, Row>)) {
        rows.report(problem.template constraints<Row>(), h, own);
      }
      const Twist wrench = (own.net_effort + own.friction_effort) * along.on_b;
      total = total + wrench;
      if constexpr (HasAxis<J>) {
        state.position = own.position;
        state.speed = own.speed;
        state.motor_effort = own.motor_effort;
        state.friction_effort = own.friction_effort;
        state.limit_effort = own.limit_effort;
        state.net_effort = own.net_effort;
        if constexpr (OfKind<J, Hinge>) {
          const Winding<T> end = winding_.turned_by(h * along.rate(motions[0], motions[1]));
          state.turns = end.turns;
          state.angle = end.angle;
        }
      } else if (is_friction(k)) {
        for (int i = 3; i < 6; ++i) state.multipliers[i] += wrench[i];
        state.friction_effort = norm(drag_of(&state));
      } else {
        state.axes[k] = own;
      }
    }
    return total;
  }

  /// Of the first axis, after a step at these velocities.
  T position(T h, const Twist& a, const Twist& b) const {
    return axes_.items().empty() ? 0 : first().value + h * first().rate(a, b);
  }

  bool has_row(int index) const {
    bool found = false;
    for (const Axis& axis : axes_.items()) found = found || axis.rows.has_row(index);
    return found;
  }
  void for_each_limit(const auto& use) const {
    for (const Axis& axis : axes_.items()) axis.rows.for_each_limit(use);
  }
  bool has_rows() const {
    bool any = false;
    for (const Axis& axis : axes_.items()) any = any || axis.rows.has_rows();
    return any;
  }
  bool has_only_limits() const {
    bool only = true;
    for (const Axis& axis : axes_.items()) only = only && axis.rows.has_only_limits();
    return only;
  }
  void forget_rows() {
    for (Axis& axis : axes_.items()) axis.rows = {};
  }
  void clear() { axes_.clear(); }

 private:
  struct Axis {
    int number;
    JointRow<T, Shape::space> along;
    T speed;  ///< As it was made.
    AxisRows<T> rows;
  };

  const auto& first() const { return axes_.items()[0].along; }
  /// Gives a hinge's angle its whole turns. A last position that the user has set overrules them.
  JointRow<T, Shape::space> wind(JointRow<T, Shape::space> row, const State* last) {
    Winding<T> guess =
        last != nullptr ? Winding<T>{last->turns, last->angle} : Winding<T>{0, row.value};
    if (last != nullptr && absolute(guess.position() - last->position) >
                               1 + 8 * epsilon<T> * absolute(last->position)) {
      guess = {0, last->position};
    }
    winding_ = guess.at(row.value);
    row.value = winding_.position();
    return row;
  }

  static bool is_friction(int k) { return HasBallAxes<J> && k >= first_friction_axis; }
  static Vec<T, 3> drag_of(const State* last) {
    return last != nullptr ? last->multipliers.template segment<3, 3>() : Vec<T, 3>{};
  }

  static AxisState<T> start_of([[maybe_unused]] int k,
                               [[maybe_unused]] const JointRow<T, Shape::space>& along,
                               const State* last) {
    if (last == nullptr) return {};
    if constexpr (HasAxis<J>) {
      return {
          0, 0, last->motor_effort, last->friction_effort, last->limit_effort, last->net_effort};
    } else {
      if (!is_friction(k)) return last->axes[k];
      const T share = dot(along.on_b.template segment<3, 3>(), drag_of(last));
      return {.motor_effort = share, .friction_effort = share};
    }
  }

  InPlaceList<Axis, Count> axes_;
  [[no_unique_address]] std::conditional_t<OfKind<J, Hinge>, Winding<T>, std::false_type> winding_;
};

template <class J>
class JointAxes<J, 0> {
 public:
  static Status add_to(const auto&... /*as above*/) { return {}; }
  static auto report(const auto&... /*as above*/) {
    return Vec<typename ShapeOfJoint<J>::Number, ShapeOfJoint<J>::dof>{};
  }
  static bool has_row(int /*index*/) { return false; }
  static bool has_rows() { return false; }
  static void forget_rows() {}
  static void clear() {}
};

}  // namespace detail
}  // namespace stiction
