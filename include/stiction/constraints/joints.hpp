// Joints g(q) = 0 between a frame on body a and a frame on body b, in space or in the plane. A
// joint's axis is the last axis of its frames. With the origins p and the axes e of the frames:
//
//   ball       p_b − p_a
//   hinge      p_b − p_a,  e_a1 · e_b3,  e_a2 · e_b3
//   slider     e_a1 · (p_b − p_a),  e_a2 · (p_b − p_a),  2 vec(q_a* q_b)
//   weld       p_b − p_a,  2 vec(q_a* q_b)
//   distance   ‖p_b − p_a‖ − length
#pragma once

#include <cmath>
#include <numbers>

#include "stiction/bodies/pose.hpp"
#include "stiction/constraints/detail/frame.hpp"

namespace stiction {

/// Two bodies, and a frame on each, given in that body's axes. `attach` makes one.
template <class T = double, int Space = 3>
struct Attachment {
  int a = world;
  int b = world;
  Pose<T, Space> frame_a{};
  Pose<T, Space> frame_b{};
};

/// Drives a joint's position q with the effort
///
///   stiffness (target − q) + damping (speed − q̇),
///
/// taken at the end of the step, so that any gain is stable. One of the gains may be infinite.
template <class T = double>
struct Motor {
  T target = 0;
  T speed = 0;
  T stiffness = 0;
  T damping = 0;
  T max_effort = detail::infinity<T>;

  static Motor velocity(T speed, const T& max_effort = detail::infinity<T>) {
    return {0, speed, 0, detail::infinity<T>, max_effort};
  }
  static Motor position(T target, const T& max_effort = detail::infinity<T>) {
    return {target, 0, detail::infinity<T>, 0, max_effort};
  }
};

template <class T = double>
struct Limits {
  T lower = -detail::infinity<T>;
  T upper = detail::infinity<T>;
};

namespace detail {

/// A function of two poses, and its rate for each velocity of either body.
template <class T, int Space>
struct JointRow {
  T value;
  Vec<T, rigid_dof<Space>> on_a, on_b;
};

/// The angle that differs from `angle` by whole turns and is nearest to `guess`.
template <class T>
T nearest_turn(T angle, T guess) {
  constexpr T turn = 2 * std::numbers::pi_v<T>;
  return angle + turn * std::round((guess - angle) / turn);
}

/// The two frames of a joint in the world, and the rows that joints are made of.
template <class T, int Space>
class JointFrames {
  using V = Vec<T, Space>;
  using Row = JointRow<T, Space>;
  static constexpr int dof = rigid_dof<Space>;

 public:
  JointFrames(const Attachment<T, Space>& at, const Pose<T, Space>& a, const Pose<T, Space>& b)
      : a_(composed(a, at.frame_a)),
        b_(composed(b, at.frame_b)),
        arm_a_(to_vec(a_.position) - to_vec(a.position)),
        arm_b_(to_vec(b_.position) - to_vec(b.position)),
        offset_(to_vec(b_.position) - to_vec(a_.position)) {}

  const V& arm_b() const { return arm_b_; }

  Vec<Row, Space> same_point() const {
    Vec<Row, Space> rows{};
    for (int k = 0; k < Space; ++k) rows[k] = along(unit<T, Space>(k), arm_a_);
    return rows;
  }

  /// Where b's origin lies on an axis of a, which turns with a.
  Row travel(int axis) const { return along(axis_of(a_, axis), arm_a_ + offset_); }

  /// Coincident points part along the joint's axis.
  Row distance() const {
    const T length = norm(offset_);
    return along(length > tiny<T> ? (1 / length) * offset_ : axis_of(a_, Space - 1), arm_a_);
  }

  Vec<Row, 2> same_axis() const {
    const V z = axis_of(b_, 2);
    const auto across = [&](const V& e) { return about(cross(z, e), dot(e, z)); };
    return {across(axis_of(a_, 0)), across(axis_of(a_, 1))};
  }

  Vec<Row, dof - Space> same_orientation() const {
    if constexpr (Space == 2) {
      return {about({1}, nearest_turn(b_.angle - a_.angle, T(0)))};
    } else {
      const Eigen::Quaternion<T> q = a_.orientation.conjugate() * b_.orientation;
      const T sign = q.w() < 0 ? T(-1) : T(1);
      const V v = sign * V{q.x(), q.y(), q.z()};
      Vec<Row, 3> rows{};
      for (int k = 0; k < 3; ++k) {
        const V e = unit<T, 3>(k);
        rows[k] = about(times(to_mat(a_.rotation()), (sign * q.w()) * e + cross(v, e)), 2 * v[k]);
      }
      return rows;
    }
  }

  /// How far b has turned about the axis.
  Row angle() const {
    if constexpr (Space == 2) {
      return about({1}, b_.angle - a_.angle);
    } else {
      const V x = axis_of(b_, 0);
      return about(axis_of(a_, 2), std::atan2(dot(x, axis_of(a_, 1)), dot(x, axis_of(a_, 0))));
    }
  }

 private:
  static V axis_of(const Pose<T, Space>& frame, int k) {
    return times(to_mat(frame.rotation()), unit<T, Space>(k));
  }
  Row along(const V& e, const V& arm_a) const {
    return {dot(e, offset_), -impulse_at<dof>(e, arm_a), impulse_at<dof>(e, arm_b_)};
  }
  static Row about(const Vec<T, dof - Space>& axis, T value) {
    return {value, join(V{}, -axis), join(V{}, axis)};
  }

  Pose<T, Space> a_, b_;
  V arm_a_, arm_b_, offset_;
};

/// The world's pose for an index that names no body, which the step then refuses.
template <class Arrays>
auto pose_or_world(const Arrays& bodies, int i) {
  using X = typename BodyIn<Arrays>::type;
  using ThePose = decltype(pose_of<X>(bodies, i));
  return i >= 0 && i < Access<X>::size(bodies) ? pose_of<X>(bodies, i) : ThePose{};
}

template <class Arrays>
using PointIn = decltype(pose_or_world(std::declval<const Arrays&>(), 0).position);

}  // namespace detail

template <class T = double, int Space = 3>
struct BallJoint {
  Attachment<T, Space> at{};
};

template <class T = double, int Space = 3>
struct Weld {
  Attachment<T, Space> at{};
};

/// Its position is the angle of b about the axis. It counts whole turns.
template <class T = double, int Space = 3>
struct Hinge {
  Attachment<T, Space> at{};
  Limits<T> limits{};
  Motor<T> motor{};
  T friction = 0;  ///< The torque of dry friction, whatever the load.
};

/// Its position is the travel of b along the axis.
template <class T = double, int Space = 3>
struct Slider {
  Attachment<T, Space> at{};
  Limits<T> limits{};
  Motor<T> motor{};
  T friction = 0;  ///< The force of dry friction, whatever the load.
};

/// Two frames that coincide now, at `point` and with their last axis along `axis`, both given in
/// the world. The joint's position is 0 here.
template <class Arrays, class V = detail::PointIn<Arrays>>
auto attach(const Arrays& bodies, int a, int b, const std::type_identity_t<V>& point,
            const std::type_identity_t<V>& axis = V::Unit(V::RowsAtCompileTime - 1)) {
  using namespace detail;
  using T = typename V::Scalar;
  constexpr int space = V::RowsAtCompileTime;
  // An axis of no length gives a frame that is not a number, which the step refuses.
  const auto given = opaque(to_vec(axis));
  const auto z = (1 / norm(given)) * given;
  Pose<T, space> frame{point};
  if constexpr (space == 2) {
    frame.angle = std::atan2(-z[0], z[1]);
  } else {
    // The shortest turn from +z, or from −z after half a turn about x.
    using Q = Eigen::Quaternion<T>;
    frame.orientation =
        (z[2] < 0 ? Q(-z[1], 1 - z[2], 0, z[0]) : Q(1 + z[2], -z[1], z[0], 0)).normalized();
  }
  const auto on = [&](int i) { return composed(inverse_pose(pose_or_world(bodies, i)), frame); };
  return Attachment<T, space>{a, b, on(a), on(b)};
}

/// A rod without mass, with a ball joint at each end.
template <class T = double, int Space = 3>
struct DistanceJoint {
  Attachment<T, Space> at{};
  T length = 0;

  /// Keeps two points of the world as far apart as they are now.
  static DistanceJoint between(const auto& bodies, int a, int b, const Vector<T, Space>& point_a,
                               const Vector<T, Space>& point_b) {
    return {{a, b, attach(bodies, a, b, point_a).frame_a, attach(bodies, a, b, point_b).frame_b},
            norm(detail::to_vec(point_b) - detail::to_vec(point_a))};
  }
};

namespace detail {

template <class T, int Space>
auto held_rows(const BallJoint<T, Space>& /*joint*/, const JointFrames<T, Space>& frames) {
  return frames.same_point();
}
template <class T, int Space>
auto held_rows(const Weld<T, Space>& /*joint*/, const JointFrames<T, Space>& frames) {
  return join(frames.same_point(), frames.same_orientation());
}
template <class T, int Space>
auto held_rows(const Hinge<T, Space>& /*joint*/, const JointFrames<T, Space>& frames) {
  if constexpr (Space == 2) {
    return frames.same_point();
  } else {
    return join(frames.same_point(), frames.same_axis());
  }
}
template <class T, int Space>
auto held_rows(const Slider<T, Space>& /*joint*/, const JointFrames<T, Space>& frames) {
  Vec<JointRow<T, Space>, Space - 1> across{};
  for (int k = 0; k < Space - 1; ++k) across[k] = frames.travel(k);
  return join(across, frames.same_orientation());
}
template <class T, int Space>
auto held_rows(const DistanceJoint<T, Space>& joint, const JointFrames<T, Space>& frames) {
  Vec<JointRow<T, Space>, 1> rows{frames.distance()};
  rows[0].value -= joint.length;
  return rows;
}

/// The position that a joint leaves free. `last` is where it was, if it is known.
template <class T, int Space>
auto free_row(const Hinge<T, Space>& /*joint*/, const JointFrames<T, Space>& frames,
              const T* last) {
  auto row = frames.angle();
  if (last != nullptr) row.value = nearest_turn(row.value, *last);
  return row;
}
template <class T, int Space>
auto free_row(const Slider<T, Space>& /*joint*/, const JointFrames<T, Space>& frames,
              const T* /*last*/) {
  return frames.travel(Space - 1);
}

}  // namespace detail
}  // namespace stiction
