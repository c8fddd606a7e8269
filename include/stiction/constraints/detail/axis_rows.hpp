// The rows along the axis of a hinge or a slider: a motor, dry friction and two limits.
//
// A motor gives the effort gain (s − u) at the speed u, up to its maximum. A limit allows speeds up
// to some c. If s lies beyond c, the two rows fight with efforts that cancel and may be unbounded.
// So s is clamped to c, and the effort F = min(gain |s − c|, maximum) that the motor has at c goes
// to the limit's row, whose efforts then start at −F and not at 0. The motion is the same.
//
// A spring's effort is −k (φ + h (u − ū)). With ū = 0 that is implicit, and stable for any k, but
// damps by h k. So for a swing that the step resolves, ū is the last speed, which damps nothing.
#pragma once

#include "stiction/cones/interval.hpp"
#include "stiction/constraints/joints.hpp"

namespace stiction::detail {

/// One row sign u + bias + compliance γ, with its bounds and its warm start as efforts.
template <class T>
struct AxisTerm {
  T sign = 1;
  T bias = 0;
  Interval<T> efforts{};
  T start = 0;
  T compliance = 0;
  T feedback = 0;  ///< The share of a motor's error that the bias removes in a step.
  bool is_limit = false;
  T overshoot = 0;  ///< Beyond a limit, if that is left out of the bias.
};

/// ū, from the last two speeds, for a spring that is stretched by `error`. A swing that is too fast
/// for the whole step gets none: substeps of changing lengths would feed it, were it not damped.
template <class T>
T steady_speed(T last, T earlier, T error, T step, T whole_step) {
  const T phase = 2 * whole_step * whole_step * (last - earlier) / step;  // 2 (H ω)² φ
  const T stretch = error - step * last;  // That which changed the speed.
  if (!(absolute(phase) < absolute(stretch) && last * earlier > 0)) return 0;
  const T square = (phase / stretch) * (phase / stretch);
  return (1 - square * square) * last;
}

template <class T>
struct AxisStep {
  T length;   ///< h
  T horizon;  ///< In which a rigid motor is to reach its target.
  T max_push_speed;
  T whole_step;
  T speed, earlier_speed;  ///< At the start of this step and of the last.
  /// In substeps a motor always has a row, and a limit leaves its push to the loop.
  bool in_loop;
};

template <class T>
class AxisRows {
 public:
  /// `add(index, term)` adds a row and sets its index, or replaces the row that has it. `last` is
  /// the last JointState.
  void add_to(const auto& add, const auto& joint, T position, const AxisStep<T>& step,
              const auto& last) {
    const T h = step.length;
    pressed_ = -1;
    full_effort_ = false;
    // Efforts that cancelled each other are no start: their sum is.
    T drive = last.motor_effort;
    T stop = last.limit_effort;
    if (minimum(drive, stop) < 0 && maximum(drive, stop) > 0) {
      drive = (last.net_effort > 0) == (drive > 0) ? last.net_effort : 0;
      stop = last.net_effort - drive;
    }

    // γ = h (stiffness (target − q − lag (u − ū)) + damping (speed − u)), solved for u. Were the
    // lag always h, a stiff spring would jump in one substep, however short, and tear its joint.
    const T lag = maximum(h, step.whole_step / 16);
    const auto& [target, speed, stiffness, damping, most] = opaque(joint.motor);
    const T gain = lag * stiffness + damping;
    bool driven = gain > 0;
    AxisTerm<T> motor{.efforts = {-most, most}, .start = drive};
    if (driven) {
      const T weight = finite(gain) ? lag * stiffness / gain : T(finite(lag * stiffness) ? 0 : 1);
      const T time = finite(gain) ? lag : step.horizon;
      const T error = position - target;
      const T steady = finite(gain)
                           ? steady_speed(step.speed, step.earlier_speed, error, h, step.whole_step)
                           : 0;
      motor.bias = weight * (error / time - steady) - (1 - weight) * speed;
      motor.feedback = weight * h / time;
      motor.compliance = finite(gain) ? 1 / (h * gain) : 0;
    }

    const Vec<T, 2> bounds = opaque(Vec<T, 2>{joint.limits.lower, joint.limits.upper});
    Vec<AxisTerm<T>, 2> limits{};
    for (int side = 0; side < 2; ++side) {
      if (!finite(bounds[side])) continue;
      const T sign = sign_of(side);
      const T gap = gaps_[side] = sign * (position - bounds[side]);
      limits[side] = {.sign = sign,
                      .bias = maximum(gap / h, -opaque(step.max_push_speed)),
                      .efforts = {0, opaque(infinity<T>)},
                      .start = maximum(sign * stop, T(0)),
                      .is_limit = true};
      // A bias that overflows is left for the problem to refuse.
      if (driven && pressed_ < 0 && finite(motor.bias) && sign * motor.bias > limits[side].bias) {
        pressed_ = side;
        driven = hand_over(motor, limits[side], gain, most, h) || step.in_loop;
      }
      if (step.in_loop && gap < 0) {
        limits[side].bias = 0;
        limits[side].overshoot = gap;
        if (pressed_ != side) continue;
        motor.bias = 0;
        motor.overshoot = -gap;
      }
    }

    if (driven && pressed_ < 0) add(motor_, motor);
    if (joint.friction > 0) {
      add(friction_, AxisTerm<T>{1, 0, {-joint.friction, joint.friction}, last.friction_effort});
    }
    for (int side = 0; side < 2; ++side) {
      if (finite(bounds[side])) add(limits_[side], limits[side]);
    }
    // After its limit, so that a sweep leaves it only the load that the limit's row cannot take.
    if (driven && pressed_ >= 0) add(motor_, motor);
  }

  /// Writes the efforts into a JointState. `rows` are the problem's, after the solve.
  void report(const auto& rows, T h, auto& state) const {
    const auto effort = [&](int index) { return index < 0 ? T(0) : rows[index].impulse[0] / h; };
    Vec<T, 2> stops{effort(limits_[0]), effort(limits_[1])};
    state.friction_effort = effort(friction_);
    state.motor_effort = (pressed_ < 0 ? 1 : -sign_of(pressed_)) * effort(motor_);
    state.net_effort = state.motor_effort + (stops[0] - stops[1]);
    if (pressed_ >= 0 && limits_[pressed_] >= 0) {
      const auto& row = rows[limits_[pressed_]];
      // From the impulse's own bound, so that a limit not yet reached reports exactly 0.
      const T pull = full_effort_ ? row.cone.lower : minimum(row.impulse[0], T(0));
      state.motor_effort += sign_of(pressed_) * pull / h;
      stops[pressed_] = opaque(row.impulse[0] - pull) / h;
    }
    state.limit_effort = stops[0] - stops[1];
  }

  bool has_only_limits() const { return motor_ < 0 && friction_ < 0; }
  bool has_rows() const { return !has_only_limits() || limits_[0] >= 0 || limits_[1] >= 0; }
  /// Calls use(index, gap).
  void for_each_limit(const auto& use) const {
    for (int side = 0; side < 2; ++side) {
      if (limits_[side] >= 0) use(limits_[side], gaps_[side]);
    }
  }
  bool has_row(int index) const {
    return index == motor_ || index == friction_ || index == limits_[0] || index == limits_[1];
  }

 private:
  /// Of the lower limit's row, and of the upper's.
  static T sign_of(int side) { return side == 0 ? 1 : -1; }

  /// Moves F from the motor to the limit. Returns whether the motor has any effort left.
  bool hand_over(AxisTerm<T>& motor, AxisTerm<T>& limit, const T& gain, const T& most, T h) {
    const T sign = limit.sign;
    const T excess = sign * motor.bias - limit.bias;
    const T at_limit = opaque(gain * excess);
    const bool spare = below(at_limit, most);
    const T moved = opaque(spare ? at_limit : most);
    // A brake that rests on its stop, to within rounding, does not press on it.
    const bool presses = sign * motor.bias > 0 || h * excess > square_root(epsilon<T>);
    full_effort_ = finite(moved) && (spare || presses);

    const T start = limit.start + sign * motor.start;
    limit.efforts.lower = -moved;
    limit.start = below(start, limit.efforts.lower) ? limit.efforts.lower : start;
    motor = {-sign,
             -limit.bias,
             {0, spare ? most - moved : 0},
             spare ? limit.start - start : 0,
             motor.compliance,
             1};
    return spare;
  }

  int motor_ = -1, friction_ = -1;
  Vec<int, 2> limits_{-1, -1};
  Vec<T, 2> gaps_{};
  int pressed_ = -1;          ///< The side whose row has taken F, if one has.
  bool full_effort_ = false;  ///< Whether the motor reports F, or just the load that it holds.
};

}  // namespace stiction::detail
