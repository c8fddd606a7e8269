// The bodies that have joints, through the substeps of one step and in lanes. Each keeps how far it
// has moved and turned. Its inertia turns with it, and it precesses and feels its flywheel a
// substep at a time.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <type_traits>

#include "stiction/bodies/detail/added_inertia.hpp"
#include "stiction/bodies/detail/rotor.hpp"
#include "stiction/core/detail/gather.hpp"
#include "stiction/core/detail/tasks.hpp"
#include "stiction/problem/detail/packed/lane_end.hpp"
#include "stiction/solvers/detail/substeps/softness.hpp"

namespace stiction::detail {

/// What a joint reads of a body.
template <class S, int Space>
struct MovingBody {
  Placed<S, Space> at;                      ///< From where it was at the start of the step.
  Vec<S, rigid_dof<Space>> free, velocity;  ///< v*, and v after the last substep.
};

/// What one pass of the midpoint rule in free_motion.hpp adds to ω.
template <class S>
STICTION_INLINE Vec<S, 3> precession(const Mat<S, 3>& inertia, const Vec<S, 3>& spin,
                                     const S& step) {
  Vec<S, 3> l = (S(ScalarOf<S>(0.5)) * step) * times(inertia, spin);
  Mat<S, 3> m =
      inertia + Mat<S, 3>{{{S(0), l[2], -l[1]}, {-l[2], S(0), l[0]}, {l[1], -l[0], S(0)}}};
  Mat<S, 3> cofactors{{cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])}};
  return (S(2) * reciprocal_or(dot(m[0], cofactors[0]), S(0))) *
         transposed_times(cofactors, cross(l, spin));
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

  /// Matrices are in the world's axes at the start of the step.
  template <class U>
  struct Body {
    MovingBody<U, space> now;
    Vec<U, dof> gain, mean;  ///< In a substep, and v̄.
    BodyMatrix<U, space> pull;
    Mat<U, tumbles ? 3 : 1> inertia,
        mobility;  ///< Its own I in any unit, and I⁻¹ with the flywheel.
    U inverse_mass;
  };
  struct Batch {
    Vec<int, width> slots;
    Body<S> body;
  };

 public:
  constexpr MovingBodies(auto& arena, const Set& set, std::size_t count)
      : set_(set),
        batches_(arena.template uninitialised<Batch>((count + width - 1) / width)),
        records_(
            arena.template uninitialised<T>(((count + width - 1) / width * width + 1) * stride)) {}

  /// From JointedBodies. `free` has v*.
  void load(const auto& bodies, const T* free, T substeps) const {
    const MovingBody<T, space> rest{{{}, Rotor<T, space>::none()}, {}, {}};
    set_zero(records_.first(stride));
    std::memcpy(records_.data(), &rest, sizeof rest);
    for (std::size_t i = 0; i < batches_.size() * width; ++i) {
      Body<T> body{};
      body.now = rest;
      int slot = 0;
      if (i < bodies.size()) {
        slot = (std::max)(set_.slots[bodies[i].body + 1], 0);
        for (int k = 0; k < dof; ++k) body.now.free[k] = free[set_.first_of(bodies[i].body) + k];
        if (slot > 0) describe(bodies[i], slot, substeps, body);
      }
      batches_[i / width].slots[i % width] = slot * Set::scale;
      set_lane<T>(batches_[i / width].body, static_cast<int>(i % width), body);
    }
  }

  /// Number 0 is the world, and number i + 1 is body i.
  STICTION_INLINE void gather(const Vec<int, width>& bodies, MovingBody<S, space>& result) const {
    Vec<const T*, width> records{};
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) records[lane] = &records_[bodies[lane] * stride];
    gather_into<S>(result, records);
  }

  /// Before a substep's sweeps, once the velocities w and `start` have its share of v* − v₀.
  void prepare(const auto& backend, const SoftRows<T>& rows, T* w, T* start, bool first) const {
    backend.for_each_range(
        batches_.size(),
        [&](std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) prepare(i, rows, w, start, first);
        },
        task_size / width);
  }

  /// After the last substep, gives each body its turn.
  void finish(const auto& bodies, const SoftRows<T>& rows) const {
    for (Batch& batch : batches_) move(batch, rows);
    for (std::size_t i = 0; i < bodies.size(); ++i) {
      bodies[i].turn = get_lane<T, Rotor<T, space>>(batches_[i / width].body.now.at.rotor,
                                                    static_cast<int>(i % width));
    }
  }

 private:
  void describe(const auto& given, [[maybe_unused]] int slot, T substeps, Body<T>& body) const {
    body.gain = (1 / substeps) * (body.now.free - given.before);
    body.mean = given.mean;
    body.pull = given.flywheel.pull;
    if constexpr (tumbles) {
      const Mass mass = set_.mass_in(slot);
      body.inverse_mass = mass.inverse_mass;
      body.mobility = unpack_symmetric(mass.inverse_inertia);
      body.inertia = inertia_shape(unpack_symmetric(given.mass.inverse_inertia));
    }
  }

  STICTION_INLINE void move(Batch& batch, const SoftRows<T>& rows) const {
    Vec<S, dof> moved;
    End<Set, S>(set_, batch.slots, rows.errors.velocities).get(moved);
    auto& [at, free, velocity] = batch.body.now;
    Vec<S, dof> way = S(rows.step / rows.count) * (free + S(1 / rows.count) * moved);
    copy(at.position + way.template segment<0, space>(), at.position);
    at.rotor = Rotor<S, space>::by(way.template segment<space, dof - space>()) * at.rotor;
  }

  [[gnu::noinline]] void prepare(std::size_t index, const SoftRows<T>& rows, T* w, T* start,
                                 bool first) const {
    Batch& batch = batches_[index];
    Body<S>& body = batch.body;
    if (!first) move(batch, rows);
    const End<Set, S> from(set_, batch.slots, start), now(set_, batch.slots, w);
    Vec<S, dof> before, after;
    from.get(before);
    now.get(after);
    Vec<S, dof> v = body.now.free + S(1 / rows.count) * before;
    copy(v - body.gain, body.now.velocity);

    Vec<S, dof> change = S(rows.count) * change_of(body, v, S(rows.step / rows.count));
    from.set(before + change);
    now.set(after + change);

    Vec<T*, width> records{};
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      records[lane] = &records_[(index * width + lane + 1) * stride];
    }
    scatter(records, std::bit_cast<Vec<S, numbers>>(body.now));
    if constexpr (tumbles) {
      if (!first) turn_mass(batch);
    }
  }

  STICTION_INLINE static Vec<S, dof> change_of(const Body<S>& body, const Vec<S, dof>& v,
                                               [[maybe_unused]] const S& step) {
    Vec<S, dof> lag = not_ahead_of<space>(body.now.velocity, body.mean) - v;
    if constexpr (tumbles) {
      const Rotor<S, 3> back = body.now.at.rotor.inverse();
      Vec<S, 3> turned = precession(body.inertia, back(v.template segment<3, 3>()), step);
      Vec<S, 3> pulled = times(body.pull.angular, back(lag.template segment<3, 3>()) - turned);
      return join(body.pull.linear * lag.template segment<0, 3>(),
                  body.now.at.rotor(turned + pulled));
    } else {
      return body.pull(lag);
    }
  }

  /// R I⁻¹ R'
  STICTION_INLINE void turn_mass(const Batch& batch) const {
    const Rotor<S, 3> back = batch.body.now.at.rotor.inverse();
    Mat<S, 3> r{{back.axis(0), back.axis(1), back.axis(2)}};
    Mat<S, 3> half = product(r, batch.body.mobility);
    const auto entry = [&](int i, int j) STICTION_INLINE_LAMBDA { return dot(half[i], r[j]); };
    Vec<T, Set::mass_stride> sink;
    Vec<T*, width> masses{};
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      const int slot = batch.slots[lane];
      masses[lane] =
          slot == 0 ? sink.entries : &set_.masses[slot * (Set::mass_stride / Set::scale)];
    }
    scatter(masses, Vec{batch.body.inverse_mass, entry(0, 0), entry(1, 1), entry(2, 2), entry(0, 1),
                        entry(0, 2), entry(1, 2)});
  }

  Set set_;
  Span<Batch> batches_;
  Span<T> records_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
