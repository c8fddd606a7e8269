// Joints whose rows follow the poses. Before each substep, and in lanes, they get the J and the
// error of the poses as they then are, and the curvature
//
//   c = (J − J_last) v / 2.
//
// In steady motion that is J v itself. Much more than that would add energy, so it is cut off.
#pragma once

#include <cstddef>
#include <span>

#include "stiction/constraints/joint_rows.hpp"
#include "stiction/solvers/detail/passes/mechanisms.hpp"
#include "stiction/solvers/detail/substeps/moving_bodies.hpp"

namespace stiction::detail {

/// A joint at the start of the step. Its frames are in the world's axes.
template <class S, int Space>
struct JointAtStart {
  S kind;  ///< Counts the types of joint from 1, since several may share a group. 0 does not
           ///< follow.
  Placed<S, Space> frame_a, frame_b;
  Vec<S, Space> apart;  ///< The centres of mass.
  S number, reach;
  S speed;  ///< Of a winch.
};

template <class S, int Space>
struct JointBatch {
  Vec<int, width_of<S>> a, b;  ///< Among the MovingBodies.
  unsigned kinds;              ///< A bit for each that is there.
  JointAtStart<S, Space> joint;
};

/// For a traversal of the group that holds the joints J.
template <class J, class Bodies, class S, class Rule>
struct FollowPoses {
  using T = ScalarOf<S>;
  static constexpr int space = ShapeOfJoint<J>::space, dof = rigid_dof<space>,
                       count = ShapeOfJoint<J>::rows;
  using Rows = Vec<S, count>;

  const JointBatch<S, space>* batches;
  Bodies bodies;
  SoftRows<T> rows;
  State<T> state;
  T stabilisation;
  int kind, substep;

  template <class Group>
  STICTION_INLINE S operator()(const Group& group, int batch) const {
    const JointBatch<S, space>& own = batches[batch];
    if ((own.kinds >> (kind % 32) & 1U) == 0) return S(0);
    const auto follows = absolute(own.joint.kind - S(static_cast<T>(kind))) < S(T(0.5));
    const bool first = substep == 0;
    MovingBody<S, space> a, b;
    bodies.gather(own.a, a);
    bodies.gather(own.b, b);

    // δ holds the last substep's γ, which now acts through another J and other masses.
    const auto port = group.port(state, batch);
    const Rows impulse = group.impulse(state, batch);
    auto& masses = group.kept_masses[batch];
    typename Group::Gathered changes;
    port.gather(changes);
    if (first) port.gather(masses);
    port.apply_impulse(-impulse, masses, changes);
    auto& jacobian = group.jacobian(batch);
    Rows last = first ? rates_behind(own.joint, a, b) : jacobian.velocity(a.velocity, b.velocity);

    auto held = rows_at(own.joint, a.at, b.at);
    Rows own_motion = Rows::filled(S(0)), slack = own_motion;
    if constexpr (OfKind<J, DistanceJoint>) {
      own_motion[0] = S(length_sign<J>) * own.joint.speed;
      held[0].value =
          held[0].value + S(static_cast<T>(substep) * rows.step / rows.count) * own_motion[0];
    }
    if constexpr (OfKind<J, Rope>) {
      slack[0] = S(rows.count / rows.step) * maximum(held[0].value, S(0));
      held[0].value = minimum(held[0].value, S(0));
    }
    Rows errors = group.impulse(rows.errors, batch);
    STICTION_UNROLL
    for (int k = 0; k < count; ++k) {
      STICTION_UNROLL
      for (int j = 0; j < dof; ++j) {
        jacobian.block_a[k][j] = select(follows, held[k].on_a[j], jacobian.block_a[k][j]);
        jacobian.block_b[k][j] = select(follows, held[k].on_b[j], jacobian.block_b[k][j]);
      }
      errors[k] =
          select(follows, S(stabilisation * rows.count * rows.count / rows.step) * held[k].value,
                 errors[k]);
    }
    group.set_impulse(rows.errors, batch, errors);
    port.gather(masses);
    port.apply_impulse(impulse, masses, changes);
    port.scatter(changes);

    auto& block = group.block(batch);
    Rows now = jacobian.velocity(a.velocity, b.velocity);
    Rows curvature = S(T(0.5)) * (now - last), bias = jacobian.velocity(a.free, b.free);
    if constexpr (OfKind<J, DistanceJoint>) {
      now = now + own_motion;
      bias = bias + own_motion + slack;
    }
    bias = bias + shortened(curvature, S(most_curvature) * norm(now));
    STICTION_UNROLL
    for (int k = 0; k < count; ++k) {
      block.bias[k] = select(follows, S(rows.count) * bias[k], block.bias[k]);
    }
    if (!first) block.steps = Rule{}(block.cone, port.delassus_block(masses));
    return S(0);
  }

 private:
  static constexpr T most_curvature = T(1.25);  ///< Of J v.

  STICTION_INLINE static auto rows_at(const JointAtStart<S, space>& joint,
                                      const Placed<S, space>& a, const Placed<S, space>& b) {
    JointFrames<S, space> frames(a, joint.frame_a, {b.position + joint.apart, b.rotor},
                                 joint.frame_b);
    frames.meet(joint.reach);
    return held_rows(static_cast<const J*>(nullptr), frames, joint.number);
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
    const auto held = rows_at(joint, behind(a), behind(b));
    Rows rates;
    STICTION_UNROLL
    for (int k = 0; k < count; ++k) rates[k] = held[k].rate(a.velocity, b.velocity);
    return rates;
  }
};

/// For a step without joints, and for `solve_substeps`.
struct NoFollowingJoints {
  NoFollowingJoints(Arena& /*arena*/, const auto& /*delassus*/, const auto& /*joints*/) {}
  static void load(const auto& /*soften*/) {}
  static constexpr bool follow(const auto&... /*as below*/) { return false; }
  static void finish(const auto& /*rows*/) {}
};

inline namespace STICTION_ISA {

/// `Joints` is a stepper's JointPhase.
template <class N, class Joints>
class FollowingJoints {
  using Types = typename N::Types;
  using S = typename N::Lanes;
  using T = ScalarOf<S>;
  using Set = typename N::Sets::template At<0>;
  static constexpr int space = Set::Mass::space;
  using Batch = JointBatch<S, space>;

 public:
  /// Of no use if the arena has failed.
  FollowingJoints(Arena& arena, const N& delassus, const Joints& joints)
      : delassus_(&delassus),
        joints_(&joints),
        bodies_(arena, delassus.template bodies<0>(), joints.bodies().size()) {
    for_each_joint_kind<N>([&](auto kind) {
      batches_[kind] =
          arena.zeroed<Batch>(joints.any() ? delassus.template batch_count<kind>() : 0);
    });
  }

  /// After the packing. It makes all rigid joints soft, as softness.hpp says.
  STICTION_FLATTEN void load(const Soften<T>& soften) const {
    bodies_.load(joints_->bodies(), delassus_->free_velocities().data(), soften.rows.count);
    for_each_type([&]<class J>(const J* /*type*/, auto all, auto index, int kind) {
      if constexpr (HasFreeRows<JointBlock<J>> && !SoftJoint<J>) {
        for (const auto& added : all) {
          if (added.rows.block() < 0) continue;
          const auto block = delassus_->template block<index>(added.rows.block());
          soften.hold(block);
          if constexpr (Follows<J>) {
            enter(added, kind, batches_[index][block.batch()], block.lane());
          } else {
            soften.take_error(block, added.note.correction);
          }
        }
      }
    });
  }

  /// Before a substep's sweeps. Says whether there are joints.
  bool follow(const SoftRows<T>& rows, T* start, int substep) const {
    if (!joints_->any()) return false;
    bodies_.prepare(delassus_->backend(), rows, delassus_->state().velocities, start, substep == 0);
    for_each_type([&]<class J>(const J* /*type*/, [[maybe_unused]] auto all,
                               [[maybe_unused]] auto index, [[maybe_unused]] int kind) {
      if constexpr (Follows<J>) {
        if (all.empty()) return;
        const FollowPoses<J, MovingBodies<Set, S>, S, typename N::Rule> kernel{
            batches_[index].data(),   bodies_, rows,   delassus_->state(),
            joints_->stabilisation(), kind,    substep};
        delassus_->template traverse<index, index + 1>(kernel, {.all_islands = true});
      }
    });
    return true;
  }

  void finish(const SoftRows<T>& rows) const { bodies_.finish(joints_->bodies(), rows); }

 private:
  /// Calls use(null, joints, the index of their group, their kind).
  void for_each_type(const auto& use) const {
    int kind = 0;
    joints_->for_each_type([&]<class Added>(std::span<Added> all) {
      using J = decltype(Added::joint);
      use(static_cast<const J*>(nullptr), all,
          std::integral_constant<int, Types::template find<JointBlock<J>>()>{}, ++kind);
    });
  }

  STICTION_INLINE void enter(const auto& added, int kind, Batch& batch, int lane) const {
    const auto [a, b] = added.note.ends.entries;
    const auto& pose_a = joints_->pose(a);
    const auto& pose_b = joints_->pose(b);
    const auto frames = frames_of(added.joint.at, pose_a, pose_b);
    batch.a[lane] = a + 1;
    batch.b[lane] = b + 1;
    batch.kinds |= 1U << (kind % 32);
    const auto set = [lane](auto& wide, const auto& one)
                         STICTION_INLINE_LAMBDA { set_lane<T>(wide, lane, one); };
    set(batch.joint.kind, static_cast<T>(kind));
    set(batch.joint.frame_a.position, frames.arm_a());
    set(batch.joint.frame_a.rotor, frames.rotor_a());
    set(batch.joint.frame_b.position, frames.arm_b());
    set(batch.joint.frame_b.rotor, frames.rotor_b());
    set(batch.joint.apart, to_vec(pose_b.position) - to_vec(pose_a.position));
    set(batch.joint.number, held_number(added.joint, pose_a, pose_b));
    if constexpr (OfKind<std::remove_cvref_t<decltype(added.joint)>, DistanceJoint>)
      set(batch.joint.speed, added.joint.speed);
    set(batch.joint.reach, minimum(joints_->jointed(a).reach, joints_->jointed(b).reach));
  }

  const N* delassus_;
  const Joints* joints_;
  MovingBodies<Set, S> bodies_;
  Vec<Span<Batch>, Types::size> batches_{};
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
