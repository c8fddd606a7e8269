// What joints need around a step's solve. Before it, their bodies get the flywheels of
// added_inertia.hpp, from the last step's forces. After it, the solve is repeated once if the new
// forces call for much more inertia, and once if a mechanism has gained energy from its joints;
// that mechanism then goes without curvature and without v̄, which can only lose energy. What is
// left of the joints' errors goes to the solve for poses.
#pragma once

#include <span>
#include <utility>

#include "stiction/dynamics/detail/rigid/closed_mechanisms.hpp"
#include "stiction/dynamics/detail/rigid/joint_maker.hpp"

namespace stiction::detail {

struct NoJointPhase {
  explicit NoJointPhase(const auto& /*step*/) {}
  static constexpr bool any() { return false; }
  static void prepare_mechanisms() {}
  static void stiffen() {}
  static constexpr bool revise() { return false; }
  static constexpr bool pushes() { return false; }
  static void swap_biases() {}
  static void restrain() {}
  static void turn_bodies() {}
};

template <class Step>
class JointPhase {
  using T = typename Step::T;
  using Mass = typename Step::TheMass;
  using Types = typename Step::TheProblem::ConstraintTypes;
  using One = JointedBody<Mass>;
  using Twist = typename One::Twist;
  static constexpr int space = Mass::space, dof = Mass::dof;

 public:
  explicit JointPhase(Step& step) : step_(&step) {}

  bool any() const { return !bodies().empty(); }
  std::span<One> bodies() const { return step_->jointed_.all(); }
  const auto& pose(int number) const { return step_->bodies_.pose(jointed(number).body); }
  One& jointed(int number) const { return step_->jointed_[number]; }
  T stabilisation() const { return step_->settings_.stabilisation; }

  /// Calls use(joints) with the span of each type's AddedJoint.
  void for_each_type(const auto& use) const {
    step_->for_each_joint_list([&](auto& list) { use(list.items()); });
  }

  /// Calls use(added, block) for each joint that has rows.
  void for_each(const auto& use) const {
    for_each_type([&]<class J>(std::span<AddedJoint<J>> all) {
      const auto blocks =
          Inside::constraints<Types::template find<JointBlock<J>>()>(step_->problem_);
      for (AddedJoint<J>& added : all) {
        if (added.rows.block() >= 0) use(added, blocks[added.rows.block()]);
      }
    });
  }

  /// In a joint's error.
  T rounding_of(const auto& note) const {
    const auto extent = [&](int side) {
      return magnitude(to_vec(pose(note.ends[side]).position)) + magnitude(note.arms[side]);
    };
    return 8 * epsilon<T> * (extent(0) + extent(1));
  }

  /// For a scheme that may be asked for several solves.
  void prepare_mechanisms() const {
    if (!step_->jointed_.join(*this)) return;
    const ClosedMechanisms closed(*this, step_->jointed_);
    Arena arena(Inside::workspace(step_->problem_));
    closed.template drop_redundant_rows<joint_sizes_in<Types>>(arena, step_->rule_.slop);
    if (step_->rule_.push_out == PushOut::split) closed.reconcile(step_->settings_.step);
  }

  /// Substeps take the flywheels' pull and the precession bit by bit.
  STICTION_FLATTEN void stiffen() const {
    if (!step_->masses_known_) return;
    for (One& one : bodies()) {
      if (one.reach == 0) continue;
      if (step_->substeps_ > 0 && std::is_same_v<Mass, RigidMass<T>>) {
        step_->bodies_.undo_precession(one.body);
      }
      one.free = step_->bodies_.velocity(one.body);
      const Twist free = with_flywheel(one);
      if (step_->substeps_ == 0) step_->bodies_.set_velocity(one.body, free);
    }
  }

  /// After a solve: whether it is to be repeated, from the v* in the bodies' motions.
  bool revise() {
    const bool again = (!std::exchange(loads_checked_, true) && take_new_loads()) ||
                       (!std::exchange(energy_checked_, true) && calm_mechanisms());
    if (!again) return false;
    for (One& one : bodies()) {
      if (one.reach > 0) step_->bodies_.motions.items()[one.body] = with_flywheel(one);
    }
    return true;
  }

  /// Sets the biases for the solve for poses, and says whether any joint calls for it.
  bool pushes() const {
    bool needed = false;
    if (step_->rule_.push_out != PushOut::split) return false;
    for_each_rigid([&](auto& added, const auto& block) { needed = aim(added, block) || needed; });
    return needed;
  }
  void swap_biases() const {
    for_each_rigid([](auto& added, auto& block) {
      block.bias = to_eigen(std::exchange(added.note.other_bias, to_vec(block.bias)));
    });
  }

  /// After a jam. Near a dead point, the least violation of a loop's rows can take any speed. If
  /// they have done more work than a push accounts for, the mechanism keeps only the share of its
  /// impulses that leaves the least energy.
  void restrain() const {
    auto& all = step_->bodies_;
    const T push = step_->settings_.max_push_speed;
    for (One& one : bodies()) one.mechanism.clear_sums();
    add_work();
    for (const One& one : bodies()) {
      const auto inertia = inertia_of(one);
      const Twist change = all.velocity(one.body) - one.free;
      Mechanism<T>& sums = mechanism_of(one);
      if (one.reach > 0)
        sums.energy += dot(one.free, inertia(one.free)) + inertia.linear * push * push;
      sums.along -= dot(one.free, inertia(change));
      sums.square += dot(change, inertia(change));
    }
    const auto is_thrown = [](const Mechanism<T>& sums) {
      return sums.closed() && 2 * sums.work > sums.energy;
    };
    const auto share = [](const Mechanism<T>& sums) {
      return minimum(maximum(sums.along, T(0)) / maximum(sums.square, tiny<T>), T(1));
    };
    for (const One& one : bodies()) {
      if (!is_thrown(mechanism_of(one))) continue;
      const Twist v = one.free + share(mechanism_of(one)) * (all.velocity(one.body) - one.free);
      all.set_velocity(one.body, all.motions.items()[one.body] = v);
    }
    for_each([&](const auto& added, auto& block) {
      const Mechanism<T>& sums = mechanism_of(added);
      if (is_thrown(sums)) block.set_row_impulse(share(sums) * block.row_impulse());
    });
  }

  /// Before the bodies move. After substeps, their turns are not those of their mean ω. Otherwise
  /// ω turns with its body, or a push would change the spin of a thin link into a tumble.
  void turn_bodies() const {
    if constexpr (space == 3) {
      auto& all = step_->bodies_;
      for (const One& one : bodies()) {
        if (one.reach == 0) continue;
        const Twist v = all.velocity(one.body), motion = all.motion(one.body);
        if (step_->substeps_ > 0) {
          all.turn_by(one.body, one.turn);
        } else if (Tumbles<Mass> && magnitude(motion - v) > 0) {
          const auto turn = Rotor<T, 3>::of(advanced(Pose<T, 3>{}, motion, step_->settings_.step));
          all.set_velocity(one.body,
                           join(v.template segment<0, 3>(), turn(v.template segment<3, 3>())));
        }
      }
    }
  }

 private:
  /// A step is stable up to 4. With a flywheel made for the force it is 1.
  static constexpr T most_load_ratio = 2;
  /// Of its kinetic energy: what a mechanism may gain in a step.
  static constexpr T most_gain = T(0.01);

  void for_each_rigid(const auto& use) const {
    for_each([&]<class J>([[maybe_unused]] AddedJoint<J>& added, [[maybe_unused]] auto& block) {
      if constexpr (!SoftJoint<J>) use(added, block);
    });
  }
  Mechanism<T>& mechanism_of(const auto& part) const { return step_->jointed_.mechanism_of(part); }

  Twist mean_of(const One& one) const {
    return mechanism_of(one).passive ? Twist{} : not_ahead_of<space>(one.before, one.mean);
  }

  /// Sets the body's mass, and returns its v*.
  Twist with_flywheel(One& one) const {
    Mass& mass = step_->bodies_.solved.items()[one.body].mass = one.mass;
    one.flywheel = add_inertia(mass, one.stiffness);
    return one.free + one.flywheel.pull(mean_of(one) - one.free);
  }

  bool take_new_loads() const {
    const T h = step_->settings_.step;
    for (One& one : bodies()) one.earlier = std::exchange(one.stiffness, {});
    for_each([&](const auto& added, const auto& block) {
      const auto impulse = block.jacobian().template on_b<dof>(block.row_impulse());
      add_stiffness(added, norm(impulse.template segment<0, space>()) / h, h, step_->jointed_);
    });
    // A mechanism's loads rise together, so all of its bodies take them.
    bool any = false;
    for (One& one : bodies()) {
      const auto w = mobility_of(step_->bodies_.solved.items()[one.body].mass);
      if (!KnownLayout<Mass> || !(load_ratio(w, one.stiffness) > most_load_ratio)) continue;
      any = mechanism_of(one).overloaded = true;
    }
    for (One& one : bodies()) {
      if (!mechanism_of(one).overloaded) one.stiffness = one.earlier;
    }
    return any;
  }

  static BodyMatrix<T, space> inertia_of(const One& one) {
    auto a = mobility_of(one.mass);
    a.linear = reciprocal_or(a.linear, T(0));
    // An axis that is locked has no speed to count.
    const T raise = 4 * epsilon<T> * trace(a.angular) + square_root(tiny<T>);
    for (int k = 0; k < dof - space; ++k) a.angular[k][k] += raise;
    if (!invert(a.angular)) a.angular = {};
    return a;
  }

  /// An impulse does its work at the mean of the velocities before and after it.
  Twist middle(const One& one) const {
    return T(0.5) * (one.before + step_->bodies_.velocity(one.body));
  }
  void add_work() const {
    for_each_rigid([&](const auto& added, const auto& block) {
      // A joint's first step turns a velocity along the tangent into one along the chord.
      if (added.note.last_step == 0) return;
      const auto [a, b] = added.note.ends.entries;
      mechanism_of(added).work += dot(
          block.row_impulse(), block.jacobian().velocity(middle(jointed(a)), middle(jointed(b))) +
                                   added.note.own_motion);
    });
    for (const One& one : bodies()) {
      const Twist lag = mean_of(one) - step_->bodies_.velocity(one.body);
      mechanism_of(one).work += dot(middle(one), one.flywheel.inertia(lag));
    }
  }

  bool calm_mechanisms() const {
    add_work();
    for (const One& one : bodies()) {
      Mechanism<T>& sums = mechanism_of(one);
      if (sums.work > 0) sums.energy += dot(one.free, inertia_of(one)(one.free)) / 2;
    }
    bool any = false;
    for (One& one : bodies()) {
      one.mechanism.passive = one.mechanism.work > most_gain * one.mechanism.energy;
      any = any || one.mechanism.passive;
    }
    for_each_rigid([&](auto& added, auto& block) {
      if (!mechanism_of(added).passive || step_->rule_.push_out != PushOut::split) return;
      block.bias = to_eigen(to_vec(block.bias) - std::exchange(added.note.correction, {}));
    });
    return any;
  }

  /// The solve for poses gets the curvature that v⁺ really has, and the error at a bounded speed.
  template <class J>
  bool aim(AddedJoint<J>& added, const JointBlock<J>& block) const {
    const StepSettings<T, space>& settings = step_->settings_;
    const auto& bodies = step_->bodies_;
    JointNote<J>& note = added.note;
    const T h = settings.step, most = minimum(settings.max_push_speed, square_root(huge<T>));
    const Twist a = bodies.velocity(block.a), b = bodies.velocity(block.b);
    const auto given = to_vec(block.bias) - note.correction;
    const T noise = rounding_of(note);

    if (is_equality<J> && mechanism_of(added).closed()) {
      // An error as it is now comes from a motion, and so does the same share of all errors.
      const T widest = mechanism_of(added).widest;
      const T rate = minimum(settings.stabilisation / h, most / maximum(widest, epsilon<T>));
      note.other_bias = to_vec(block.bias) + rate * note.error;
      return settings.stabilisation * norm(note.error) > step_->rule_.slop + noise;
    }
    auto wanted = shortened((settings.stabilisation / h) * note.error, most);
    if (norm(note.error) <= noise) wanted = {};
    if constexpr (!OfKind<J, Gear>) {
      const auto end = [&](const auto& pose_a, const auto& pose_b) {
        if constexpr (UserJoint<J>) {
          return error_in_step(added.joint, pose_a, pose_b, step_->time_, h, h);
        } else {
          return to_vec(joint_error(added.joint, pose_a, pose_b));
        }
      }(advanced(bodies.pose(block.a), a, h), advanced(bodies.pose(block.b), b, h));
      // A user's joint has its own motion in its error, and a winch has it beside that.
      auto curvature = (1 / h) * (end - note.error) - given - block.jacobian().velocity(a, b);
      if constexpr (!UserJoint<J>) curvature = curvature + note.own_motion;
      // In a very short step, the difference is all rounding.
      const bool clear = h * norm(curvature - note.correction) > noise;
      wanted = wanted + (clear ? shortened(curvature, most + 2 * note.curvature) : note.correction);
    }
    note.other_bias = given + wanted;
    if (OfKind<J, Rope> && block.impulse[0] == 0 &&
        block.jacobian().velocity(a, b)[0] + note.other_bias[0] >= 0) {
      return false;
    }
    return h * (norm(wanted - note.correction) -
                T(0.8) * fed_back_share<T> * norm(note.correction)) >
           step_->rule_.slop + noise;
  }

  Step* step_;
  bool loads_checked_ = false, energy_checked_ = false;
};

}  // namespace stiction::detail
