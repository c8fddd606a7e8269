// The check of a mechanism's step: how far its joints have opened, and what energy they have given
// it. An ideal joint does no work against the motion of its two bodies, whatever else drives them,
// so the sum of that work is the energy that has no source.
#pragma once

#include "stiction/dynamics/detail/joints/substep_count.hpp"

namespace stiction::detail {

template <class Joints>
class MechanismCheck {
  using T = typename Joints::T;
  using One = typename Joints::One;
  static constexpr int space = Joints::space, dof = Joints::dof;
  using Whole = Mechanism<T, space>;

 public:
  explicit MechanismCheck(const Joints& joints) : joints_(joints) {}

  /// For the mechanisms of which taken(mechanism) is true. velocity(body) is the new one. Their
  /// joints have their states and their work, and their bodies have moved.
  STICTION_FLATTEN void measure(const auto& taken, const auto& velocity) const {
    auto& jointed = joints_.jointed();
    for (Whole& mechanism : jointed.mechanisms()) {
      if (taken(mechanism)) mechanism.outcome = {};
    }
    for (One& one : jointed.all()) one.stiffness = {};
    joints_.for_each_moving([&](const auto& added) {
      Whole& mechanism = jointed.mechanism_of(added.note.ends);
      if (taken(mechanism)) this->measure(added, mechanism.outcome, velocity);
    });
    const T gravity = norm(to_vec(joints_.settings().gravity));
    for (One& one : jointed.all()) {
      if (one.mechanism < 0 || !taken(jointed.mechanisms()[one.mechanism])) continue;
      auto& outcome = jointed.mechanisms()[one.mechanism].outcome;
      const auto w = mobility_of(joints_.bodies().solved.items()[one.body].mass);
      const Vec<T, dof> v = velocity(one.body);
      const T frequency = swing_frequency(w, one.stiffness);
      const T remembered = std::exchange(one.frequency, frequency);
      outcome.rates.raise(rates_of(one, v));
      one.frequency = maximum(frequency, T(0.9) * remembered);
      const T mass = reciprocal_or(w.linear, T(0));
      const auto travel = v.template segment<0, space>();
      const auto turning = one.gyration * v.template segment<space, dof - space>();
      outcome.own_energy +=
          mass * ((dot(travel, travel) + dot(turning, turning)) / 2 + gravity * one.size());
      outcome.energy.value += one.work;
      outcome.mass += mass;
      outcome.momentum = outcome.momentum + mass * travel;
    }
  }

  /// How many times its substeps a mechanism would do better with, or 1.
  static T shortfall(const Whole& mechanism, T step) {
    const auto& outcome = mechanism.outcome;
    const T wanted = outcome.rates.stable * step / static_cast<T>(mechanism.count);
    if (!at_most(wanted, most_shortfall)) return at_most(wanted, T(8)) ? wanted : 8;
    // One that has gained for some time may gain less in a step.
    const T energy = energy_of(mechanism), most = most_gain * energy;
    const bool gains =
        !at_most(outcome.energy.value, mechanism.gained > most / 4 ? most / 100 : most / 10);
    const bool helps = !(outcome.energy.value > T(0.75) * mechanism.earlier_gain);
    return outcome.opens || (gains && helps) ? 2 : 1;
  }

  /// Once every mechanism has been measured: tells the result, and leaves the joints what the next
  /// step needs.
  STICTION_FLATTEN void conclude(const SubstepRange<T>& range, StepResult<T>& result) const {
    auto& jointed = joints_.jointed();
    for (Whole& mechanism : jointed.mechanisms()) {
      const auto& outcome = mechanism.outcome;
      result.gap.raise(outcome.gap);
      result.energy.raise(outcome.energy);
      if (outcome.tear.key) fail_check(result, outcome.tear.key);
      const T kept = maximum(1 - range.step / memory, T(0));
      mechanism.energy = kept * energy_of(mechanism);
      mechanism.gained = maximum(kept * mechanism.gained + outcome.energy.value, T(0));
      if (mechanism.gained > most_gain * energy_of(mechanism)) {
        fail_check(result, outcome.energy.key);
        mechanism.gained = 0;
      }
      mechanism.remembered_rate =
          minimum(maximum(range.faded(mechanism.remembered_rate), range.rate_for(outcome.rates)),
                  2 * static_cast<T>(range.most) / range.step);
    }
    joints_.for_each_moving([&](const auto& added) {
      const auto [a, b] = added.note.ends.entries;
      const Whole& mechanism = jointed.mechanism_of(added.note.ends);
      auto& state = joints_.state_of(added);
      state.frequencies = {jointed[a].frequency, jointed[b].frequency};
      state.substep_rate = mechanism.remembered_rate;
      state.substeps = mechanism.count;
      state.gained = mechanism.gained;
      state.energy = mechanism.energy;
    });
  }

 private:
  /// Of the smaller link. An angle counts as the gap that it makes half a link away.
  static constexpr T most_gap = T(0.009);
  /// A joint that is solved exactly has no need of so much, and calls for more substeps at this.
  static constexpr T most_exact_gap = T(0.002);
  /// Of a mechanism's energy, within about so many seconds.
  static constexpr T most_gain = T(0.01), memory = 10;
  /// The multiple of its substeps that a mechanism may turn out to have wanted.
  static constexpr T most_shortfall = T(1.75);

  /// The most of late: that of its motion, about its centre of mass if it is free, and that of
  /// lifting each body by half of its length.
  static T energy_of(const Whole& mechanism) {
    const auto& outcome = mechanism.outcome;
    const T drift = mechanism.anchored ? 0
                                       : dot(outcome.momentum, outcome.momentum) *
                                             reciprocal_or(2 * outcome.mass, T(0));
    const T own = outcome.own_energy - (1 - 1000 * epsilon<T>)*drift;
    return maximum(maximum(own, mechanism.energy), tiny<T>);
  }

  template <class J>
  STICTION_INLINE void measure(const AddedJoint<J>& added, typename Whole::Outcome& outcome,
                               [[maybe_unused]] const auto& velocity) const {
    auto& state = joints_.state_of(added);
    add_stiffness(added, norm(to_vec(state.reaction.force)), joints_);
    outcome.energy.value += added.note.work;
    if (!outcome.energy.key || added.note.work > outcome.most_work) {
      outcome.most_work = added.note.work;
      outcome.energy.key = added.key;
    }
    if constexpr (Follows<J>) {
      const One &a = joints_.jointed()[added.note.ends[0]],
                &b = joints_.jointed()[added.note.ends[1]];
      T link = 2 * (a.mechanism < 0   ? b.size()
                    : b.mechanism < 0 ? a.size()
                                      : minimum(a.size(), b.size()));
      if constexpr (OfKind<J, DistanceJoint>) {
        link = added.joint.length;
        const auto speed = [&](const One& one, int side) {
          return one.body == world
                     ? Vec<T, space>{}
                     : velocity_at(velocity(one.body), one.moved.rotor(added.note.arms[side]));
        };
        if (state.multipliers[0] != 0)
          outcome.rates.raise(rates_of_swing(norm(speed(b, 1) - speed(a, 0)) / link));
      }
      const auto [gap, opening] = gaps_of<J>(error_at_end(added, a, b), link).entries;
      outcome.gap.raise({gap, added.key});
      state.torn = false;
      const T wanted = (added.note.swept ? most_gap : most_exact_gap) * link;
      if (at_most(opening, wanted)) return;
      const T rounding = joints_.rounding_at(a) + joints_.rounding_at(b);
      const T before = gaps_of<J>(added.note.error, link)[1];
      outcome.opens |= !at_most(opening, maximum(wanted + rounding, T(1.01) * before));
      // A joint that was made apart passes while it closes, which takes work.
      const bool closes = opening < T(0.9999) * before;
      const bool was_torn = added.note.last != nullptr && added.note.last->torn;
      const T allowed = most_gap * link + rounding;
      if (closes && before > allowed) outcome.energy.value -= added.note.work;
      state.torn = !at_most(opening, allowed) && (was_torn || !closes);
      if (state.torn)
        outcome.tear.raise({finite(opening) ? opening / allowed : huge<T>, added.key});
    }
  }

  template <class J>
  STICTION_INLINE auto error_at_end(const AddedJoint<J>& added, const One& a, const One& b) const {
    const auto &pose_a = joints_.bodies().pose(a.body), &pose_b = joints_.bodies().pose(b.body);
    const auto end = [&](const One& one, const Pose<T, space>& pose) STICTION_INLINE_LAMBDA {
      return Placed<T, space>{
          (to_vec(pose.position) - to_vec(pose_a.position)) + one.moved.position,
          one.moved.rotor * Rotor<T, space>::of(pose)};
    };
    const JointFrames<T, space> frames(end(a, pose_a), placed(added.joint.at.frame_a),
                                       end(b, pose_b), placed(added.joint.at.frame_b));
    const auto rows = held_rows(&added.joint, frames, held_number(added.joint, pose_a, pose_b));
    typename Held<J>::Rows error{};
    STICTION_UNROLL
    for (int k = 0; k < ShapeOfJoint<J>::rows; ++k) error[k] = rows[k].value;
    if constexpr (OfKind<J, DistanceJoint>)
      error[0] += joints_.settings().step * added.note.own_motion[0];
    if constexpr (OfKind<J, Rope>) error[0] = minimum(error[0], T(0));
    return error;
  }

  /// The gap, and that with the angles counted too.
  template <class J, int Rows>
  STICTION_INLINE static Vec<T, 2> gaps_of(const Vec<T, Rows>& error, T link) {
    const T gap = norm(error.template segment<0, travel_rows<J>>());
    if constexpr (Rows > travel_rows<J>) {
      const T angle = norm(error.template segment<travel_rows<J>, Rows - travel_rows<J>>());
      return {gap, maximum(angle * link / 2, gap)};
    } else {
      return {gap, gap};
    }
  }

  Joints joints_;
};

}  // namespace stiction::detail
