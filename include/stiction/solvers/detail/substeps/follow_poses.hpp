// Joints whose rows follow the poses in lanes. Before each substep they get the J and the error of
// the poses as they then are, and the curvature
//
//   c = (J − J_last) v / 2.
//
// For a point that is held, it is the bend of its arms' paths, to the third order. In steady motion
// c is J v itself. In a substep that is too long, much more than that would add energy, so it is
// cut off.
#pragma once

#include "stiction/constraints/joint_rows.hpp"
#include "stiction/solvers/detail/substeps/moving_bodies.hpp"

namespace stiction::detail {

/// Where a solve for poses follows, an error under this share of the curvature does not call for
/// it.
template <class T>
inline constexpr T fed_back_share = T(0.1);

/// For the velocity J v at the start of a substep.
template <class S, int N>
STICTION_INLINE Vec<S, N> safe_curvature(const Vec<S, N>& curvature, const Vec<S, N>& rate) {
  return shortened(curvature, S(ScalarOf<S>(1.25)) * norm(rate));
}

/// Whether the first rows of a joint make two points one.
template <class J>
inline constexpr bool holds_point = OfKind<J, BallJoint> || OfKind<J, Hinge> || OfKind<J, Weld>;

/// A joint at the start of the step. Its frames are in the world's axes.
template <class S, int Space>
struct JointAtStart {
  S kind;  ///< Counts the types of joint from 1, since several may share a group. 0 does not
           ///< follow.
  Placed<S, Space> frame_a, frame_b;
  Vec<S, Space> apart;  ///< The centres of mass.
  S number, reach;
  S rounding;  ///< Of its poses.
  S speed;     ///< Of a winch.
};

/// Over the substeps so far.
template <class S, int Space>
struct JointSums {
  Vec<S, rigid_dof<Space>> impulse;  ///< J'γ on b, about its frame.
  S work;                            ///< γ'(u⁻ + u⁺)
};

template <class S, int Space>
struct JointBatch {
  Vec<int, width_of<S>> a, b;  ///< Among the MovingBodies.
  unsigned kinds;              ///< A bit for each that is there.
  JointAtStart<S, Space> joint;
  JointSums<S, Space> sums;
  Vec<S, rigid_dof<Space>> before, curvature;  ///< u⁻ and c, of the last substep.
  Vec<S, Space> arm;                           ///< Of b then.
};

/// What a stepper keeps of a joint that has rows which are made anew, one by one.
template <class T, int Space>
struct RemadeJoint {
  int kind, index;     ///< Its type, as in JointAtStart, and its place among the joints of that.
  Vec<int, 2> bodies;  ///< Among the MovingBodies.
  bool tracked;        ///< Whether it has only limits, and of angles. Those follow by TrackLimits.
  T clearance;         ///< How far its bodies may yet turn before it is made anew.
  bool begun;          ///< Whether the next two have values.
  JointState<T, Space> last, mean;  ///< Of the last substep, and over the step.
};

/// Of the rows of a batch that are limits, while their J stays as it is.
template <class S>
struct TrackedLimits {
  S tracked;  ///< 1 for those, and 0 for others.
  S gap;      ///< As an error.
  S taken;    ///< Σγ since it was last reported.
};

/// After a substep, takes them through its move.
template <class S, class T = ScalarOf<S>>
struct TrackLimits {
  TrackedLimits<S>* batches;
  State<T> state, errors;

  STICTION_INLINE S operator()(const auto& group, int batch) const {
    auto& [tracked, gap, taken] = batches[batch];
    if (!any(tracked > S(0))) return S(0);
    taken = taken + group.impulse(state, batch)[0];
    S& bias = group.block(batch).bias[0];
    S closed = bias - maximum(gap, S(0));
    gap = gap + tracked * (group.port(errors, batch).velocity()[0] + closed);
    bias = closed + maximum(gap, S(0));
    group.set_impulse(
        errors, batch,
        {select(tracked > S(0), minimum(gap, S(0)), group.impulse(errors, batch)[0])});
    return S(0);
  }
};

/// For a traversal of the group that holds the joints J. After the last substep, with `substep` at
/// their count, it only finishes the sums.
template <class J, class Bodies, class S, class Rule>
struct FollowPoses {
  using T = ScalarOf<S>;
  static constexpr int space = ShapeOfJoint<J>::space, dof = rigid_dof<space>,
                       count = ShapeOfJoint<J>::rows;
  using Rows = Vec<S, count>;

  JointBatch<S, space>* batches;
  Bodies bodies;
  SubstepRows<T> rows;
  State<T> state;
  Rule rule;
  T stabilisation;
  T own_feedback;  ///< An error under this share of the curvature goes straight into the bias.
  int kind, substep;
  bool renews_steps;
  bool exact;   ///< Whether its u is as it should be, and not as a few sweeps leave it.
  bool coarse;  ///< Whether the substeps are as many as they may be.

  template <class Group>
  STICTION_INLINE S operator()(const Group& group, int batch) const {
    JointBatch<S, space>& own = batches[batch];
    if ((own.kinds >> (kind % 32) & 1U) == 0) return S(0);
    const auto follows = absolute(own.joint.kind - S(static_cast<T>(kind))) < S(T(0.5));
    const auto set = [&]<int N>(auto& to, const Vec<S, N>& from) STICTION_INLINE_LAMBDA {
      STICTION_UNROLL
      for (int k = 0; k < N; ++k) to[k] = select(follows, from[k], to[k]);
    };
    const bool first = substep == 0;
    const Rows impulse = group.impulse(state, batch);
    auto& jacobian = group.jacobian(batch);
    if (!first) {
      Vec<S, dof> on_b = jacobian.template on_b<dof>(impulse);
      Vec<S, dof> of_force = impulse_at<dof>(on_b.template segment<0, space>(), own.arm);
      STICTION_UNROLL
      for (int k = space; k < dof; ++k) on_b[k] = on_b[k] - of_force[k];
      set(own.sums.impulse, own.sums.impulse + on_b);
    }
    MovingBody<S, space> a, b;
    bodies.gather(own.a, a);
    bodies.gather(own.b, b);
    Rows own_motion = Rows::filled(S(0)), slack = own_motion;
    if constexpr (OfKind<J, DistanceJoint>) own_motion[0] = S(length_sign<J>) * own.joint.speed;

    Rows last = first ? rates_behind(own.joint, a, b) : jacobian.velocity(a.velocity, b.velocity);
    if (!first) {
      // What sweeps leave in u is work that a soft row stores and returns, so it is left out.
      Rows after = !exact ? -own.curvature.template segment<0, count>() : last + own_motion;
      S work = dot(impulse, own.before.template segment<0, count>() + after);
      own.sums.work = own.sums.work + select(follows, work, S(0));
    }
    if (static_cast<T>(substep) == rows.count) return S(0);

    const auto frames = frames_at(own.joint, a.at, b.at);
    auto held = held_rows(static_cast<const J*>(nullptr), frames, own.joint.number);
    set(own.arm, frames.arm_b());
    if constexpr (OfKind<J, DistanceJoint>) {
      held[0].value =
          held[0].value + S(static_cast<T>(substep) * rows.step / rows.count) * own_motion[0];
    }
    if constexpr (OfKind<J, Rope>) {
      slack[0] = S(rows.count / rows.step) * maximum(held[0].value, S(0));
      held[0].value = minimum(held[0].value, S(0));
    }
    if (!first) {
      // δ holds the last substep's γ, which now acts through another J.
      const auto port = group.port(state, batch);
      typename Group::Gathered changes;
      port.gather(changes);
      typename Group::Masses masses;
      port.gather(masses);
      port.apply_impulse(-impulse, masses, changes);
      STICTION_UNROLL
      for (int k = 0; k < count; ++k) {
        set(jacobian.block_a[k], held[k].on_a);
        set(jacobian.block_b[k], held[k].on_b);
      }
      port.apply_impulse(impulse, masses, changes);
      port.scatter(changes);
      if (renews_steps) renew_steps(group, batch, rule, port, masses);
    }

    Rows now = jacobian.velocity(a.velocity, b.velocity), error;
    Rows curvature = S(T(0.5)) * (now - last);
    if constexpr (holds_point<J>) {
      Vec<S, space> bend =
          bend_of(frames.arm_b(), b.velocity) - bend_of(frames.arm_a(), a.velocity);
      STICTION_UNROLL
      for (int k = 0; k < space; ++k) curvature[k] = bend[k];
    }
    if (coarse) curvature = safe_curvature(curvature, now + own_motion);
    set(own.before, exact   ? now + own_motion
                    : first ? curvature
                            : now - last - own.curvature.template segment<0, count>());
    set(own.curvature, curvature);
    Rows bias = jacobian.velocity(a.free, b.free) + curvature;
    if constexpr (OfKind<J, DistanceJoint>) bias = bias + own_motion + slack;
    STICTION_UNROLL
    for (int k = 0; k < count; ++k) error[k] = held[k].value;
    // Near a dead point, to close what is only rounding would take a huge force.
    error =
        S(stabilisation * rows.count / rows.step) * (error - shortened(error, own.joint.rounding));
    if (own_feedback > 0) {
      S fed = select(norm(error) < S(own_feedback) * norm(curvature), S(1), S(0));
      bias = bias + fed * error;
      error = (S(1) - fed) * error;
    }
    Rows errors = group.impulse(rows.errors, batch);
    set(errors, S(rows.count) * error);
    group.set_impulse(rows.errors, batch, errors);
    set(group.block(batch).bias, S(rows.count) * bias);
    return S(0);
  }

 private:
  /// (R(hω) ρ − ρ) / h − ω × ρ, for the ω of this velocity.
  STICTION_INLINE Vec<S, space> bend_of(const Vec<S, space>& arm, const Vec<S, dof>& v) const {
    const S h(rows.step / rows.count);
    Vec<S, dof> spin = join(Vec<S, space>::filled(S(0)), v.template segment<space, dof - space>());
    Vec<S, space> second = velocity_at(spin, velocity_at(spin, arm));
    return (S(T(0.5)) * h) * second + (S(T(1) / 6) * h * h) * velocity_at(spin, second);
  }

  STICTION_INLINE static JointFrames<S, space> frames_at(const JointAtStart<S, space>& joint,
                                                         const Placed<S, space>& a,
                                                         const Placed<S, space>& b) {
    JointFrames<S, space> frames(a, joint.frame_a, {b.position + joint.apart, b.rotor},
                                 joint.frame_b);
    frames.meet(joint.reach);
    return frames;
  }

  /// J v for the first substep, with the J of one before it.
  [[gnu::noinline]] Rows rates_behind(const JointAtStart<S, space>& joint,
                                      const MovingBody<S, space>& a,
                                      const MovingBody<S, space>& b) const {
    const auto behind = [&](const MovingBody<S, space>& body) STICTION_INLINE_LAMBDA {
      Vec<S, dof> way = S(-rows.step / rows.count) * body.velocity;
      return Placed<S, space>{way.template segment<0, space>(),
                              Rotor<S, space>::by(way.template segment<space, dof - space>())};
    };
    const auto held = held_rows(static_cast<const J*>(nullptr),
                                frames_at(joint, behind(a), behind(b)), joint.number);
    Rows rates;
    STICTION_UNROLL
    for (int k = 0; k < count; ++k) rates[k] = held[k].rate(a.velocity, b.velocity);
    return rates;
  }
};

}  // namespace stiction::detail
