// The rows that cannot follow the poses in lanes: limits, motors and friction, and the blocks of
// gears, soft joints and a user's joints. Before each substep they are made anew, one by one, by
// the code that makes them for a whole step. Limits that are far from closing are left as they are.
#pragma once

#include <cstddef>

#include "stiction/dynamics/detail/joints/step_joints.hpp"

namespace stiction::detail {

/// Adds a share of the forces of one state to those of another.
template <class T, int Space>
void add_forces(JointState<T, Space>& to, const JointState<T, Space>& from, T share) {
  const auto add_efforts = [share](auto& sum, const auto& more) {
    sum.motor_effort += share * more.motor_effort;
    sum.friction_effort += share * more.friction_effort;
    sum.limit_effort += share * more.limit_effort;
    sum.net_effort += share * more.net_effort;
  };
  for (int k = 0; k < rigid_dof<Space>; ++k) to.reaction[k] += share * from.reaction[k];
  add_efforts(to, from);
  for (std::size_t k = 0; k < to.axes.size(); ++k) add_efforts(to.axes[k], from.axes[k]);
}

/// Stands in for a problem in JointRows::report. make(kind, index) gives a constraint.
template <class Types, class Make>
struct RowsView {
  using ConstraintTypes = Types;
  Make make;

  template <class X>
  auto constraints() const {
    struct List {
      const Make* make;
      X operator[](int index) const {
        return (*make)(std::integral_constant<int, Types::template find<X>()>{}, index);
      }
    };
    return List{&make};
  }
};

inline namespace STICTION_ISA {

/// `Group` is the IslandGroups whose selection the operator holds.
template <class N, class Joints, class Group>
class RemadeJoints {
  using T = typename Joints::T;
  using Types = typename N::Types;
  using Set = typename N::Sets::template At<0>;
  using Bodies = MovingBodies<Set, typename N::Lanes>;
  static constexpr int space = Joints::space, dof = Joints::dof;
  using Twist = Vec<T, dof>;

 public:
  using Remade = RemadeJoint<T, space>;

  /// For at most so many joints. Of no use if the arena has failed.
  RemadeJoints(const N& delassus, const SubstepRows<T>& rows, const Joints& joints,
               const Group& group, std::size_t count)
      : delassus_(&delassus),
        rows_(rows),
        joints_(joints),
        group_(&group),
        all_(delassus.arena().template uninitialised<std::byte>(count * sizeof(Remade))) {}

  /// For each joint of the group, by type and in order.
  template <class J>
  STICTION_INLINE void enter(AddedJoint<J>& added, int kind, int index) {
    bool has_rows = !Follows<J>;
    InsideJoint::axes(added.rows).for_each_row([&](int /*row*/) { has_rows = true; });
    if (!has_rows) return;
    Remade& remade = *::new (&all_[count_++ * sizeof(Remade)]) Remade;
    remade.kind = kind;
    remade.index = index;
    remade.fresh = remade.begun = false;
    remade.clearance = added.note.work = 0;
    if constexpr (only_turns<J>) {
      if (!added.note.remade) remade.clearance = widen_open_limits(added);
    }
  }

  /// Before a substep is solved. Says whether it has changed any row.
  bool follow(int substep, const Bodies& bodies, const auto& solver) const {
    const bool last = static_cast<T>(substep + 1) == rows_.count;
    bool any = false;
    for_each([&](auto& added, Remade& remade) {
      // A joint's position is reported from the rows of the first substep or of the last.
      remade.fresh = !(remade.clearance > 0) || (last && added.note.remade);
      if (remade.fresh) this->remake(added, remade, substep, bodies, solver);
      any = any || remade.fresh;
    });
    return any;
  }

  /// After it is solved.
  void account() const {
    for_each([&]<class J>(AddedJoint<J>& added, Remade& remade) {
      const auto [a, b] = joint_ends(added.joint).entries;
      const Vec motions{velocity_in(rows_.errors.velocities, a),
                        velocity_in(rows_.errors.velocities, b)};
      bool loaded = false;
      if constexpr (only_turns<J>) {
        for_each_axis_row(added,
                          [&](const auto& block) { loaded |= block.impulse(state())[0] != 0; });
        remade.clearance = loaded ? 0 : remade.clearance - turn_of(motions);
        // It must last for another such turn.
        if (remade.clearance < turn_of(motions)) remade.clearance = 0;
      }
      if (!remade.fresh && !loaded) return;
      if (!std::exchange(remade.begun, true)) remade.last = remade.mean = {};
      const Vec velocities{velocity_in(state().velocities, a), velocity_in(state().velocities, b)};
      if constexpr (!Follows<J> && !SoftJoint<J>) {
        const auto block = block_of<Types::template find<JointBlock<J>>()>(added.rows.block());
        const auto rate =
            block.jacobian().velocity(velocities[0], velocities[1]) + added.note.own_motion;
        added.note.work += dot(block.impulse(state()), added.note.rate + rate) / (2 * rows_.count);
      }
      InsideJoint::report(added.rows, view(), velocities,
                          Vec{(1 / rows_.count) * motions[0], (1 / rows_.count) * motions[1]},
                          remade.last, !Follows<J>);
      add_forces(remade.mean, remade.last, 1 / rows_.count);
    });
  }

  /// Calls use(added, remade) for each.
  void for_each(const auto& use) const {
    std::size_t next = 0;
    joints_.for_each_type(
        [&]<class J>([[maybe_unused]] std::span<AddedJoint<J>> all, [[maybe_unused]] int kind) {
          if constexpr (!Follows<J> || axes_of<J> > 0) {
            for (; next < count_ && at(next).kind == kind; ++next)
              use(all[at(next).index], at(next));
          }
        });
  }

  /// The operator's rows, under the indices that the joints know.
  auto view() const {
    const auto make = [this](auto kind, int index) {
      const auto block = block_of<kind>(index);
      const auto jacobian = block.jacobian();
      typename Types::template At<kind> row;
      row.cone = block.cone();
      row.impulse = to_eigen(block.impulse(state()));
      for (int k = 0; k < block.dimension * dof; ++k) {
        row.block_a(k / dof, k % dof) = jacobian.block_a[k / dof][k % dof];
        row.block_b(k / dof, k % dof) = jacobian.block_b[k / dof][k % dof];
      }
      return row;
    };
    return RowsView<Types, decltype(make)>{make};
  }

 private:
  /// Whether its limits are angles, which close no faster than its bodies turn.
  template <class J>
  static constexpr bool only_turns = Follows<J> && (OfKind<J, Hinge> || HasBallAxes<J>);

  const State<T>& state() const { return delassus_->state(); }
  const Set& set() const { return delassus_->template bodies<0>(); }
  T length() const { return rows_.step / rows_.count; }
  Remade& at(std::size_t i) const {
    return *std::launder(reinterpret_cast<Remade*>(&all_[i * sizeof(Remade)]));
  }

  template <int Kind>
  STICTION_INLINE auto block_of(int index) const {
    return delassus_->template block<Kind>(group_->template index_of<Kind>(index));
  }
  template <class J>
  STICTION_INLINE void for_each_axis_row(const AddedJoint<J>& added, const auto& use) const {
    InsideJoint::axes(added.rows).for_each_row([&](int row) {
      use(block_of<Types::template find<AxisRowOf<J>>()>(row));
    });
  }

  /// Of a body of the step, from its w.
  STICTION_INLINE Twist velocity_in(const T* w, int body) const {
    const int first = set().first_of(group_->index_of_body(body));
    return to_vec<T, dof>(delassus_->free_velocities().data() + first) +
           (1 / rows_.count) * to_vec<T, dof>(w + first);
  }
  T turn_of(const Vec<Twist, 2>& v) const {
    return length() * norm((v[1] - v[0]).template segment<space, dof - space>());
  }

  /// For limits that are all open by this much. Whole turns are told apart only within a radian.
  static T clearance_for(T gap) { return minimum(gap / 2, T(1)); }

  /// Lets them close in a substep, as they could in a step. Returns the clearance.
  template <class J>
  T widen_open_limits(const AddedJoint<J>& added) const {
    if (!InsideJoint::axes(added.rows).has_only_limits()) return 0;
    T gap = huge<T>;
    for_each_axis_row(added, [&](const auto& block) {
      const T speed = block.given().bias[0];
      gap = block.impulse(state())[0] == 0 ? minimum(gap, rows_.step * speed) : 0;
      block.set_bias({block.bias()[0] + rows_.count * (rows_.count - 1) * speed});
    });
    const auto [a, b] = added.note.ends.entries;
    const T turn = turn_of({joints_.jointed()[a].before, joints_.jointed()[b].before});
    return clearance_for(gap) > turn ? clearance_for(gap) : 0;
  }

  template <class J>
  [[gnu::noinline]] void remake(AddedJoint<J>& added, Remade& remade, int substep,
                                const Bodies& bodies, const auto& solver) const {
    constexpr int block_kind = Types::template find<JointBlock<J>>();
    const Vec<int, 2> ends = joint_ends(added.joint);
    Vec<Pose<T, space>, 2> poses;
    Vec<Twist, 2> velocities, free;
    for (int side = 0; side < 2; ++side) {
      const auto now = bodies[joints_.jointed()[added.note.ends[side]].number];
      poses[side] = joints_.bodies().pose(ends[side]);
      // Far from the origin, a position would lose the digits of a substep.
      if constexpr (!UserJoint<J>) poses[side].position -= joints_.bodies().pose(ends[0]).position;
      poses[side].position += to_eigen(now.at.position);
      if constexpr (space == 2) {
        poses[side].angle += now.at.rotor.angle;
      } else {
        poses[side].orientation = (now.at.rotor * Rotor<T, 3>::of(poses[side])).normalised();
      }
      velocities[side] = now.velocity;
      free[side] = now.free;
    }
    const T after = static_cast<T>(substep) * length();
    const auto* const last = remade.begun ? &remade.last : added.note.last;
    const JointSettings<T> settings = joints_.settings_for(last, length(), after);
    const auto own = block_of<block_kind>(added.rows.block());
    const bool swept = added.note.swept;
    const JointMaker<J, typename Joints::Mass, typename Joints::Storage> maker{
        &joints_.bodies(),
        &added.note,
        ends,
        {&poses[0], &poses[1]},
        velocities,
        joints_.reach_of(added.note),
        RowsFor::substep,
        rows_.step,
        rows_.step - after,
        swept ? solver.swept_share() : 0,
        solver.own_feedback};
    const T to_error = rows_.count / length();
    Vec<Twist, 2> change{};
    added.note.remade = true;

    if constexpr (!Follows<J>) {
      JointBlock<J> block;
      J joint = added.joint;
      if constexpr (OfKind<J, DistanceJoint>) joint.length += after * joint.speed;
      InsideJoint::remake_block(added.rows, block, joint, poses[0], poses[1], settings, last,
                                maker);
      replace(own, block, free, change);
      own.set_impulse(rows_.errors, rows_.count * added.note.push);
    }
    if constexpr (axes_of<J> > 0) {
      T gap = InsideJoint::axes(added.rows).has_only_limits() && only_turns<J> ? huge<T> : 0;
      const auto put = [&](int& index, const AxisRowOf<J>& row, const AxisTerm<T>& term) {
        const auto block = block_of<Types::template find<AxisRowOf<J>>()>(index);
        replace(block, row, free, change);
        block.set_impulse(rows_.errors, {to_error * term.overshoot});
        solver.hold(block, swept && term.is_limit);
        gap = minimum(gap, length() * term.bias);
      };
      InsideJoint::remake_axes(added.rows, put, added.joint, poses[0], poses[1], settings, last,
                               maker);
      remade.clearance = clearance_for(gap);
    }
    // δ holds the last substep's J'γ.
    for (int side = 0; side < 2; ++side) {
      const int slot = own.slots()[side];
      if (slot == 0) continue;
      const Twist response = set().mass_in(slot).respond(change[side]);
      for (int k = 0; k < dof; ++k) state().velocities[set().first_in(slot) + k] += response[k];
    }
  }

  /// Puts the rows of a substep into the operator, and adds the change of J'γ to `change`.
  template <class X>
  STICTION_INLINE void replace(const auto& block, X row, const Vec<Twist, 2>& free,
                               Vec<Twist, 2>& change) const {
    const auto add = [&](const auto& jacobian, const auto& impulse) STICTION_INLINE_LAMBDA {
      if (magnitude(impulse) == 0) return;
      change[0] = change[0] + jacobian.template on_a<dof>(impulse);
      change[1] = change[1] + jacobian.template on_b<dof>(impulse);
    };
    const T n = rows_.count;
    const auto jacobian = row.jacobian();
    if constexpr (AxisLike<X>) row.cone = {n * row.cone.lower, n * row.cone.upper};
    row.bias = to_eigen(n * (to_vec(row.bias) + jacobian.velocity(free[0], free[1])));
    const auto impulse = into_cone(row.cone, n * row.row_impulse());
    add(block.jacobian(), -block.impulse(state()));
    add(jacobian, impulse);
    block.set_jacobian(jacobian);
    block.set(row, rows_.step);
    block.set_impulse(state(), impulse);
  }

  const N* delassus_;
  SubstepRows<T> rows_;
  Joints joints_;
  const Group* group_;
  Span<std::byte> all_;  ///< Room for each Remade.
  std::size_t count_ = 0;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
