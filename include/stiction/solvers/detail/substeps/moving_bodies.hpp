// The bodies that have joints, through the substeps of one step and in lanes. Each keeps how far it
// has moved and turned. Its inertia turns with it, and it precesses a substep at a time.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

#include "stiction/bodies/detail/mobility.hpp"
#include "stiction/bodies/detail/rotor.hpp"
#include "stiction/core/detail/gather.hpp"
#include "stiction/core/detail/tasks.hpp"
#include "stiction/problem/detail/packed/lane_end.hpp"
#include "stiction/solvers/detail/substeps/substep_rows.hpp"

namespace stiction::detail {

/// What a joint reads of a body.
template <class S, int Space>
struct MovingBody {
  Placed<S, Space> at;                      ///< From where it was at the start of the step.
  Vec<S, rigid_dof<Space>> free, velocity;  ///< v*, and v after the last substep.
};

/// What the midpoint rule in free_motion.hpp adds to ω. Two passes give it the second order,
/// without which a gyroscope would sink.
template <class S>
STICTION_INLINE Vec<S, 3> precession(const Mat<S, 3>& inertia, const Vec<S, 3>& spin,
                                     const S& step) {
  Vec<S, 3> half = Vec<S, 3>::filled(S(0));
  for (int pass = 0; pass < 2; ++pass) {
    Vec<S, 3> l = (S(ScalarOf<S>(0.5)) * step) * times(inertia, spin + half);
    Mat<S, 3> m =
        inertia + Mat<S, 3>{{{S(0), l[2], -l[1]}, {-l[2], S(0), l[0]}, {l[1], -l[0], S(0)}}};
    Mat<S, 3> cofactors{{cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])}};
    half =
        reciprocal_or(dot(m[0], cofactors[0]), S(0)) * transposed_times(cofactors, cross(l, spin));
  }
  return S(2) * half;
}

inline namespace STICTION_ISA {

template <class Set, class S>
class MovingBodies {
  using T = ScalarOf<S>;
  using Mass = typename Set::Mass;
  static constexpr int space = Mass::space, dof = Mass::dof, width = width_of<S>;
  static constexpr int numbers = numbers_in<MovingBody<T, space>, T>;
  static constexpr std::size_t stride = padded<S>(numbers);
  static constexpr bool tumbles = std::is_same_v<Mass, RigidMass<T>>;

  template <class U>
  struct Body {
    MovingBody<U, space> now;
    Vec<U, dof> gain;  ///< In a substep.
    /// I and I⁻¹ in the world's axes at the start of the step, and I⁻¹ as it is now.
    Mat<U, tumbles ? 3 : 1> inertia, mobility, turned;
    Vec<U, tumbles ? 3 : 1> precessed;  ///< What that has added to ω in the last substep.
    U inverse_mass, work;
  };
  struct Batch {
    Vec<int, width> slots;
    bool tumbles;  ///< Whether a turn changes the inertia of any.
    Body<S> body;
  };

 public:
  constexpr MovingBodies(auto& arena, const Set& set, std::size_t count)
      : set_(set),
        batches_(arena.template uninitialised<Batch>((count + width - 1) / width)),
        records_(
            arena.template uninitialised<T>(((count + width - 1) / width * width + 1) * stride)) {}

  /// `bodies` are their indices in the set. `free` has v*, and `gain` has v* − v₀.
  void load(std::span<const int> bodies, const T* free, const T* gain, T substeps) const {
    const MovingBody<T, space> rest{{{}, Rotor<T, space>::none()}, {}, {}};
    set_zero(records_.first(stride));
    std::memcpy(records_.data(), &rest, sizeof rest);
    for (std::size_t i = 0; i < batches_.size() * width; ++i) {
      Batch& batch = batches_[i / width];
      if (i % width == 0) batch.tumbles = false;
      Body<T> body{};
      body.now = rest;
      int slot = 0;
      if (i < bodies.size()) {
        slot = (std::max)(set_.slots[bodies[i] + 1], 0);
        body.now.free = to_vec<T, dof>(free + set_.first_of(bodies[i]));
        body.gain = (1 / substeps) * to_vec<T, dof>(gain + set_.first_of(bodies[i]));
        if (slot > 0) batch.tumbles |= describe(slot, body);
      }
      batch.slots[i % width] = slot * Set::scale;
      set_lane<T>(batch.body, static_cast<int>(i % width), body);
    }
  }

  /// Number 0 is the world, and number i + 1 is body i.
  STICTION_INLINE void gather(const Vec<int, width>& bodies, MovingBody<S, space>& result) const {
    Vec<const T*, width> records{};
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) records[lane] = &records_[bodies[lane] * stride];
    gather_into<S>(result, records);
  }
  STICTION_INLINE MovingBody<T, space> operator[](int number) const {
    return std::bit_cast<MovingBody<T, space>>(to_vec<T, numbers>(&records_[number * stride]));
  }

  /// The sum of |ω_k| after the last substep.
  STICTION_INLINE T spin_of(int number) const {
    return magnitude(to_vec<T, dof - space>(&records_[number * stride + numbers - (dof - space)]));
  }

  /// Before a substep is solved, once the velocities w and `start` have its share of v* − v₀.
  void prepare(const auto& backend, const SubstepRows<T>& rows, T* w, bool first) const {
    backend.for_each_range(
        batches_.size(),
        [&](std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) prepare(i, rows, w, first);
        },
        task_size / width);
  }

  /// After the last substep.
  void finish(const SubstepRows<T>& rows, T* w) const {
    for (std::size_t i = 0; i < batches_.size(); ++i) {
      Batch& batch = batches_[i];
      MovingBody<S, space>& now = batch.body.now;
      const End<Set, S> end(set_, batch.slots, w);
      Vec<S, dof> last;
      end.get(last);
      copy(now.free + S(1 / rows.count) * last, now.velocity);
      if constexpr (tumbles) {
        Vec<S, dof> start;
        End<Set, S>(set_, batch.slots, rows.start).get(start);
        if (batch.tumbles) take_torque(batch.body, now.at.rotor, last - start);
      }
      [[maybe_unused]] auto turn = move(batch, rows);
      if constexpr (tumbles) {
        if (batch.tumbles)
          end.set(last +
                  join(Vec<S, 3>::filled(S(0)), S(rows.count) * turn_spin(now.velocity, turn)));
      }
      publish(i);
    }
  }

  /// After that: the work of a body's impulses against its precession, which no joint's u shows.
  T work_of(int number, T substeps) const {
    const auto& sums = batches_[(number - 1) / width].body.work;
    return get_lane<T, T>(sums, (number - 1) % width) / (2 * substeps);
  }

 private:
  /// The torque in the δ of a substep that began at this turn.
  STICTION_INLINE static Vec<S, 3> take_torque(Body<S>& body, const Rotor<S, 3>& turn,
                                               const Vec<S, 6>& change) {
    Vec<S, 3> torque = turn(times(body.inertia, turn.inverse()(change.template segment<3, 3>())));
    body.work = body.work + dot(torque, body.precessed);
    return torque;
  }

  /// Says whether its inertia is other than a sphere's.
  bool describe([[maybe_unused]] int slot, [[maybe_unused]] Body<T>& body) const {
    if constexpr (tumbles) {
      const Mass mass = set_.mass_in(slot);
      const Mat<T, 3> w = body.turned = body.mobility = unpack_symmetric(mass.inverse_inertia);
      body.inverse_mass = mass.inverse_mass;
      const T mean = trace(w) / 3;
      T uneven = 0;
      for (int k = 0; k < 3; ++k) uneven += magnitude(w[k] - mean * unit<T, 3>(k));
      if (uneven <= 16 * epsilon<T> * mean) return false;
      const Mat<T, 3> shape = inertia_shape(w);
      for (int k = 0; k < 3; ++k) body.inertia[k] = (1 / trace(w)) * shape[k];
      return true;
    }
    return false;
  }

  /// What a push adds to ω, which turns with its body. Otherwise the spin of a thin link would
  /// change into a tumble, which has far more energy.
  STICTION_INLINE static Vec<S, 3> turn_spin(const Vec<S, 6>& velocity, const Rotor<S, 3>& turn) {
    Vec<S, 3> twice = S(2) * cross(turn.v, velocity.template segment<3, 3>());
    return turn.w * twice + cross(turn.v, twice);
  }

  /// Returns its turn.
  STICTION_INLINE Rotor<S, space> move(Batch& batch, const SubstepRows<T>& rows) const {
    Vec<S, dof> moved;
    End<Set, S>(set_, batch.slots, rows.errors.velocities).get(moved);
    auto& [at, free, velocity] = batch.body.now;
    Vec<S, dof> way = S(rows.step / rows.count) * (free + S(1 / rows.count) * moved);
    copy(at.position + way.template segment<0, space>(), at.position);
    auto turn = Rotor<S, space>::by(way.template segment<space, dof - space>());
    at.rotor = turn * at.rotor;
    return turn;
  }

  STICTION_INLINE void publish(std::size_t index) const {
    Vec<T*, width> records{};
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      records[lane] = &records_[(index * width + lane + 1) * stride];
    }
    scatter(records, std::bit_cast<Vec<S, numbers>>(batches_[index].body.now));
  }

  [[gnu::noinline]] void prepare(std::size_t index, const SubstepRows<T>& rows,
                                 [[maybe_unused]] T* w, bool first) const {
    Batch& batch = batches_[index];
    Body<S>& body = batch.body;
    [[maybe_unused]] const Rotor<S, space> last = body.now.at.rotor;
    [[maybe_unused]] auto turn = first ? last : move(batch, rows);
    const End<Set, S> from(set_, batch.slots, rows.start);
    Vec<S, dof> before;
    from.get(before);
    Vec<S, dof> v = body.now.free + S(1 / rows.count) * before;
    copy(v - body.gain, body.now.velocity);
    publish(index);

    if constexpr (tumbles) {
      if (!batch.tumbles) return;
      const End<Set, S> now(set_, batch.slots, w);
      Vec<S, dof> after;
      now.get(after);
      const Rotor<S, 3>& rotor = body.now.at.rotor;
      const Vec<S, 3> none = Vec<S, 3>::filled(S(0));
      Vec<S, 3> change = first ? none : turn_spin(body.now.velocity, turn);
      Vec<S, 3> spin = rotor.inverse()(v.template segment<3, 3>() + change);
      Vec<S, 3> torque = take_torque(body, last, after - before);
      // It precesses halfway through an impulse like the last. One that is large beside
      // its spin is a jolt, and no guide to the next.
      Vec<S, 3> lead =
          S(1 / rows.count) * rotor.inverse()((after - before).template segment<3, 3>());
      lead = shortened(lead, S(T(0.02)) * norm(spin));
      Vec<S, 3> precessed = precession(with_unit_trace(body.inertia), spin + S(T(0.5)) * lead,
                                       S(rows.step / rows.count));
      copy(rotor(precessed), body.precessed);
      body.work = body.work - S(rows.count) * dot(times(body.inertia, lead), precessed);
      change = S(rows.count) * (change + body.precessed);
      from.set(before + join(none, change));
      if (!first) {
        // δ holds the last substep's torque, which now meets another inertia.
        change = change - times(body.turned, torque);
        turn_mass(batch);
        change = change + times(body.turned, torque);
      }
      now.set(after + join(none, change));
    }
  }

  /// R I⁻¹ R'
  STICTION_INLINE void turn_mass(Batch& batch) const {
    const Rotor<S, 3> back = batch.body.now.at.rotor.inverse();
    Mat<S, 3> r{{back.axis(0), back.axis(1), back.axis(2)}};
    Mat<S, 3> half = product(r, batch.body.mobility);
    Mat<S, 3>& w = batch.body.turned;
    STICTION_UNROLL
    for (int i = 0; i < 3; ++i) {
      STICTION_UNROLL
      for (int j = i; j < 3; ++j) w[i][j] = w[j][i] = dot(half[i], r[j]);
    }
    Vec<T, Set::mass_stride> sink;
    Vec<T*, width> masses{};
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      const int slot = batch.slots[lane];
      masses[lane] =
          slot == 0 ? sink.entries : &set_.masses[slot * (Set::mass_stride / Set::scale)];
    }
    scatter(masses,
            Vec{batch.body.inverse_mass, w[0][0], w[1][1], w[2][2], w[0][1], w[0][2], w[1][2]});
  }

  Set set_;
  Span<Batch> batches_;
  Span<T> records_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
