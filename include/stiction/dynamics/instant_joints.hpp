// The stepper's joints in the instantaneous model. Twice differentiated, g(q, t) = 0 is
//
//   W' v' + k = 0,
//
// where k is the second derivative of g along the motion at constant velocity. It is taken by
// central differences of the fourth order.
#pragma once

#include <cmath>

#include "stiction/constraints/joint_rows.hpp"
#include "stiction/dynamics/instantaneous.hpp"

namespace stiction {

/// Adds a joint for solve_instant, with the dry friction of a hinge or a slider; limits and motors
/// play no part. The problem lists JointBlock<J> and, for those two, AxisRow.
template <class P, Joint J, class Arrays, class T = typename P::Number>
Status add_instant_joint(P& problem, const J& joint, const Arrays& bodies,
                         typename P::Number time = 0) {
  using namespace detail;
  using Shape = ShapeOfJoint<J>;
  static_assert(!OfKind<J, Rope> && !OfKind<J, Gear> && !SoftJoint<J>,
                "stiction: the instantaneous model takes no ropes, gears or soft joints");
  using Reader = Access<typename BodyIn<Arrays>::type>;
  if (const Code code = check_joint(joint, JointSettings<T>{1, time}); code != Code::ok)
    return {code};
  const Vec<int, 2> ends = joint_ends(joint);
  Mat<T, 2, Shape::dof> velocity{};
  for (int s = 0; s < 2; ++s) {
    if (ends[s] < world || ends[s] >= Reader::size(bodies)) return {Code::bad_index};
    if (ends[s] != world) velocity[s] = to_vec<T, Shape::dof>(Reader::velocity(bodies, ends[s]));
    if (!finite(velocity[s])) return {Code::bad_velocity, ends[s]};
  }
  T rate = 1 + norm(velocity[0]) + norm(velocity[1]);
  if constexpr (requires { joint.length; }) rate /= minimum(joint.length, T(1));
  const T delta = std::pow(epsilon<T>, T(1) / 6) / rate;

  const auto pose = [&](int s, T later) {
    return advanced(pose_or_world(bodies, ends[s]), velocity[s], later);
  };
  const auto bend = [&](const auto& g) {
    return (16 * (g(delta) + g(-delta)) - (g(2 * delta) + g(-2 * delta)) - 30 * g(0)) /
           (12 * delta * delta);
  };

  const auto rows = Held<J>::at(joint, pose(0, 0), pose(1, 0), time).rows;
  JointBlock<J> block{.a = ends[0], .b = ends[1]};
  for (int k = 0; k < Shape::rows; ++k) {
    const auto error = [&](T later) {
      return joint_error(joint, pose(0, later), pose(1, later), time + later)[k];
    };
    set_joint_row(block, k, rows[k], T(1), bend(error), T(0));
  }
  const Status status = problem.add(block);

  if constexpr (HasAxis<J>) {
    if (!status || joint.friction == 0) return status;
    const auto axis = [&](T later) {
      return free_row(joint, frames_of(joint.at, pose(0, later), pose(1, later)));
    };
    const auto now = axis(0);
    const auto position = [&](T later) {
      return OfKind<J, Hinge> ? nearest_turn(axis(later).value, now.value) : axis(later).value;
    };
    AxisRow<T, Shape::space> row{
        {.a = ends[0], .b = ends[1], .cone = {-joint.friction, joint.friction}}};
    set_joint_row(row, 0, now, T(1), bend(position), T(0));
    return problem.add(row);
  } else {
    return status;
  }
}

}  // namespace stiction
