// How many substeps a mechanism calls for.
//
// A force f at the arm ρ resists a turn of its body with the stiffness |f| |ρ|, and a rod of length
// l resists a move across it with |f| / l. So tension makes a body swing at ω² = λ_max(A⁻¹ K), and
// a substep is stable while hω < 2. Nor may a body turn far in a substep, least of all about a
// joint.
#pragma once

#include <bit>
#include <cmath>

#include "stiction/dynamics/detail/joints/step_joints.hpp"

namespace stiction::detail {

/// The largest hω of tension, and the largest turns in a substep: of any body, and of a joint's
/// arm. Less of each loses less energy, and costs more.
template <class T>
inline constexpr T most_tension_phase = T(1);
template <class T>
inline constexpr T most_turn = T(0.5);
template <class T>
inline constexpr T most_swing = T(0.2);
/// The energy of a swing is off by half of its turn in a substep. A scheme that takes whole steps
/// gets up to so many substeps to keep that turn small.
template <class T>
inline constexpr T accurate_swing = T(0.015);
inline constexpr int most_for_accuracy = 8;

/// For an arm that turns at this rate.
template <class T>
SubstepRates<T> rates_of_swing(T swing) {
  return {swing / most_swing<T>, swing / accurate_swing<T>};
}

template <class Mass, class T = typename Mass::Number>
STICTION_INLINE SubstepRates<T> rates_of(const JointedBody<Mass>& one,
                                         const Vec<T, Mass::dof>& velocity) {
  constexpr int space = Mass::space;
  const auto spin = velocity.template segment<space, Mass::dof - space>();
  const auto at_arm = velocity_at(join(Vec<T, space>{}, spin), one.arm);
  SubstepRates<T> rates = rates_of_swing(norm(at_arm) / maximum(one.size(), tiny<T>));
  rates.raise({maximum(norm(spin) / most_turn<T>, one.frequency / most_tension_phase<T>), 0});
  return rates;
}

/// Adds to the K of a joint's two bodies what a force of this size gives them.
template <class J, class T, int Space = ShapeOfJoint<J>::space>
STICTION_INLINE void add_stiffness(const AddedJoint<J>& added, T force, const auto& joints) {
  for (int side = 0; side < 2; ++side) {
    auto& one = joints.jointed()[added.note.ends[side]];
    if (one.mechanism < 0) continue;
    const Vec<T, Space>& arm = added.note.arms[side];
    const T square = dot(arm, arm);
    T k = force / square_root(maximum(square, tiny<T>));  // K is this times ρ² − ρ ρ'.
    if constexpr (OfKind<J, DistanceJoint>) {
      one.stiffness.linear += force / added.joint.length;
      k += force / added.joint.length;
    } else if (joints.jointed()[added.note.ends[1 - side]].mechanism < 0) {
      // About a fixed point it swings with its mass as well, which all but hides this force.
      const T h = joints.settings().step;
      const T w = mobility_of(joints.bodies().solved.items()[one.body].mass).linear;
      k = maximum(k - most_tension_phase<T> * most_tension_phase<T> / maximum(h * h * w, tiny<T>),
                  T(0));
    }
    if (square <= tiny<T>) continue;
    if constexpr (Space == 2) {
      one.stiffness.angular[0][0] += k * square;
    } else {
      STICTION_UNROLL
      for (int i = 0; i < 3; ++i) {
        auto& row = one.stiffness.angular[i];
        row = row + k * (square * unit<T, 3>(i) - arm[i] * arm);
      }
    }
  }
}

/// ω, from a close estimate of the largest eigenvalue.
template <class T, int Space>
STICTION_INLINE T swing_frequency(const BodyMatrix<T, Space>& w, const BodyMatrix<T, Space>& k) {
  const auto ratio = product(w.angular, k.angular);
  const T sum = trace(ratio);
  T squares = 0;
  STICTION_UNROLL
  for (int i = 0; i < w.turns; ++i) {
    STICTION_UNROLL
    for (int j = 0; j < w.turns; ++j) squares += ratio[i][j] * ratio[j][i];
  }
  return square_root(maximum(w.linear * k.linear, sum > tiny<T> ? squares / sum : 0));
}

/// The counts that a scheme allows.
template <class T>
struct SubstepRange {
  int least, most;
  T step;

  /// Counts are a quarter of an octave apart, so that islands can share their lanes.
  int count_for(T rate) const {
    const T wanted = std::ceil(rate * step);
    if (!(wanted < static_cast<T>(most))) return most;
    const int count = static_cast<int>(wanted);
    if (count <= least) return least;
    const int unit = maximum(static_cast<int>(std::bit_floor(static_cast<unsigned>(count))) / 4, 1);
    return minimum((count + unit - 1) / unit * unit, most);
  }

  T rate_for(const SubstepRates<T>& rates) const {
    return maximum(rates.stable, minimum(rates.accurate, T(most_for_accuracy - 0.01) / step));
  }

  /// Each change of the substep's length loses a little energy. So where substeps are few their
  /// rate falls slowly, and their count follows only once it has fallen far.
  static constexpr int few = 16;
  T faded(T rate) const {
    const T time = rate * step > few ? T(1) / 6 : 1;
    return rate * maximum(1 - step / time, T(0.9));
  }
  int count_for(T rate, int last_count) const {
    const int count = count_for(rate);
    const bool stays = last_count <= few && 3 * rate * step > static_cast<T>(last_count);
    return stays ? minimum(maximum(count, last_count), most) : count;
  }
};

/// Sets each mechanism's count, from its velocities and from what the last step has left.
template <class Joints, class T = typename Joints::T>
STICTION_FLATTEN void plan_substeps(const Joints& joints, const SubstepRange<T>& range) {
  auto& jointed = joints.jointed();
  joints.for_each([&](const auto& added) {
    const auto [a, b] = added.note.ends.entries;
    auto& mechanism = jointed.mechanism_of(added.note.ends);
    mechanism.anchored |= jointed[a].mechanism != jointed[b].mechanism;
    const auto* const last = added.note.last;
    if (last == nullptr) return;
    const T trust = square_root(trusted_share(last->step, range.step));
    mechanism.remembered_rate = maximum(mechanism.remembered_rate, trust * last->substep_rate);
    mechanism.gained = maximum(mechanism.gained, last->gained);
    mechanism.energy = maximum(mechanism.energy, last->energy);
    if (absolute(last->step - range.step) < range.step / 10)
      mechanism.last_count = maximum(mechanism.last_count, last->substeps);
    for (int side = 0; side < 2; ++side) {
      auto& one = jointed[added.note.ends[side]];
      if (one.mechanism >= 0)
        one.frequency = maximum(one.frequency, trust * last->frequencies[side]);
    }
  });
  for (const auto& one : jointed.all()) {
    if (one.mechanism >= 0)
      jointed.mechanisms()[one.mechanism].outcome.rates.raise(rates_of(one, one.before));
  }
  for (auto& mechanism : jointed.mechanisms()) {
    mechanism.remembered_rate =
        maximum(mechanism.remembered_rate, range.rate_for(mechanism.outcome.rates));
    mechanism.count = range.count_for(mechanism.remembered_rate, mechanism.last_count);
  }
}

/// The last resort of a body that the most substeps would not keep stable: more inertia. That keeps
/// linear momentum and every steady force, but not its own angular momentum.
template <class Mass, class T = typename Mass::Number>
void steady([[maybe_unused]] Body<Mass>& body, [[maybe_unused]] const Vec<T, Mass::dof>& before,
            [[maybe_unused]] T h_omega) {
  if constexpr (KnownLayout<Mass>) {
    if (!(h_omega > 1)) return;
    const T share = 1 / (h_omega * h_omega);
    auto w = mobility_of(body.mass).angular;
    for (auto& row : w.entries) row = share * row;
    set_mobility(body.mass, T(1), w);
    for (int k = Mass::space; k < Mass::dof; ++k)
      body.velocity[k] = before[k] + share * (body.velocity[k] - before[k]);
  }
}

}  // namespace stiction::detail
