// Constraints of one type on one or two bodies of fixed size, packed into batches of lanes. Masses
// stay with the bodies and are gathered with their velocities, which keeps a batch small.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "stiction/problem/body_set.hpp"
#include "stiction/problem/group.hpp"

namespace stiction::detail {

/// The bodies at one end of a batch.
template <class Set, class S>
class End {
  using T = ScalarOf<S>;
  static constexpr int width = width_of<S>;
  using Mass = typename Set::Mass::template With<S>;

 public:
  using Slots = Vec<int, width>;
  using Velocity = Vec<S, Set::dof>;

  STICTION_INLINE End(const Set& set, const Slots& slots, T* velocities)
      : masses_(set.masses.data()), velocities_(velocities + set.offset), slots_(slots) {
    velocity = gather<S, Set::dof>(records(velocities_, Set::stride));
  }

  STICTION_INLINE Mass mass() const {
    Mass result;  // Filled in place: GCC takes a bit_cast through memory.
    gather_into<S, Set::mass_numbers>(reinterpret_cast<S*>(&result),
                                      records(masses_, Set::mass_stride));
    return result;
  }

  /// Slot 0 is never written: lanes and threads share it.
  STICTION_INLINE void set(const Velocity& value) const {
    Vec<T, Set::stride> sink;
    auto targets = records(velocities_, Set::stride);
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      targets[lane] = slots_[lane] == 0 ? sink.entries : targets[lane];
    }
    scatter(targets, value);
  }

  Velocity velocity;

 private:
  template <class U>
  STICTION_INLINE Vec<U*, width> records(U* first, std::ptrdiff_t stride) const {
    Vec<U*, width> result{};
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) result[lane] = first + slots_[lane] * stride;
    return result;
  }

  const T* masses_;
  T* velocities_;
  const Slots& slots_;  // NOLINT(*-ref-data-members)
};

/// Stands in for end a of a constraint on one body.
struct NoEnd {
  STICTION_INLINE NoEnd(const auto& /*set*/, const auto& /*slots*/, const auto* /*velocities*/) {}
};

template <int Width>
STICTION_INLINE auto jacobian_for(const auto& constraint) {
  if constexpr (Width == 1 && requires { constraint.jacobian().for_scalars(); }) {
    return constraint.jacobian().for_scalars();
  } else {
    return constraint.jacobian();
  }
}

template <class X, class SetA, class SetB, class S, class Rule>
class LaneGroup : public GroupBase<X, S> {
  using Base = GroupBase<X, S>;
  using T = ScalarOf<S>;
  using OneJacobian = decltype(jacobian_for<width_of<S>>(std::declval<const X&>()));
  using Jacobian = typename OneJacobian::template With<S>;
  static constexpr bool two_ends = !OnOneBody<X>;
  static_assert(SetB::dof > 0 && (SetA::dof > 0 || !two_ends),
                "stiction: only SparseRows act on a mass layout of run-time size");
  static_assert(OneJacobian::template fits<typename SetA::Mass, typename SetB::Mass>,
                "stiction: this constraint does not fit the mass layouts of its bodies");

 public:
  using Base::dimension;
  using Base::width;
  using typename Base::Rows;

  struct Batch {
    Vec<int, width> a, b;
    Jacobian jacobian;
    Row<X, S, Rule> row;
  };

  /// A batch with its bodies gathered.
  class Port {
   public:
    STICTION_INLINE Port(const LaneGroup& group, const Batch& batch, T* velocities)
        : jacobian_(batch.jacobian),
          a_(group.a_, batch.a, velocities),
          b_(group.b_, batch.b, velocities) {}

    /// J δ
    STICTION_INLINE Rows velocity() const {
      if constexpr (two_ends) {
        return jacobian_.velocity(a_.velocity, b_.velocity);
      } else {
        return jacobian_.velocity(b_.velocity);
      }
    }

    /// δ += A⁻¹ J' impulse. A port takes one push.
    STICTION_INLINE void push(const Rows& impulse) const {
      // Nothing is stored until the Jacobian has been read, so its frame is built only once.
      auto on_b = jacobian_.template on_b<SetB::dof>(impulse);
      if constexpr (two_ends) {
        a_.set(a_.velocity + a_.mass().respond(jacobian_.template on_a<SetA::dof>(impulse)));
      }
      b_.set(b_.velocity + b_.mass().respond(on_b));
    }

    /// Gives these bodies the velocities that they have in the other port.
    void copy(const Port& other) const {
      if constexpr (two_ends) a_.set(other.a_.velocity);
      b_.set(other.b_.velocity);
    }

    /// J A⁻¹ J'
    STICTION_INLINE Mat<S, dimension> block() const {
      Mat<S, dimension> result{};
      auto mass_b = b_.mass();
      for (int k = 0; k < dimension; ++k) {
        Rows probe = unit<S, dimension>(k);
        auto moved_b = mass_b.respond(jacobian_.template on_b<SetB::dof>(probe));
        if constexpr (two_ends) {
          result[k] = jacobian_.velocity(
              a_.mass().respond(jacobian_.template on_a<SetA::dof>(probe)), moved_b);
        } else {
          result[k] = jacobian_.velocity(moved_b);
        }
      }
      return result;
    }

   private:
    const Jacobian& jacobian_;  // NOLINT(*-ref-data-members)
    [[no_unique_address]] std::conditional_t<two_ends, End<SetA, S>, NoEnd> a_;
    End<SetB, S> b_;
  };

  /// Colours and packs the constraints.
  Status pack(Arena& arena, std::span<const X> constraints, const SetA& a, const SetB& b,
              bool same_set, bool coloured, T step) {
    a_ = a;
    b_ = b;
    const int count = static_cast<int>(constraints.size());
    auto ends = arena.uninitialised<Vec<int, 2>>(count);
    const int shift = same_set || !two_ends ? 0 : a.count;
    auto taken = arena.uninitialised<std::uint64_t>(coloured ? shift + b.count + 1 : 0);
    if (arena.failed()) return {Code::out_of_storage};
    for (int i = 0; i < count; ++i) {
      const auto [first, second] = ends_of(constraints[i]).entries;
      if (first < world || first >= a.count || second < world || second >= b.count ||
          (second == world && !two_ends)) {
        return {Code::bad_index, i};
      }
      const int slot = b.slots[second + 1];
      ends[i] = {0, slot == 0 ? 0 : slot + shift};
      if constexpr (two_ends) ends[i][0] = a.slots[first + 1];
    }
    this->schedule = make_schedule(arena, count, width, taken, [&](int i) { return ends[i]; });
    batches_ = arena.zeroed<Batch>(this->schedule.batches);
    if (arena.failed()) return {Code::out_of_storage};

    for (int i = 0; i < count; ++i) {
      const int place = this->schedule.places[i];
      Batch& batch = batches_[place / width];
      const auto [first, second] = ends_of(constraints[i]).entries;
      batch.a[place % width] = first + 1;
      batch.b[place % width] = second + 1;
      set_lane<T>(batch.jacobian, place % width, jacobian_for<width>(constraints[i]));
      batch.row.set(place % width, constraints[i], step);
    }
    return {};
  }

  /// Sends the bodies that do not move to slot 0, once their velocities have gone into r.
  STICTION_INLINE void drop_motionless(int index) const {
    Batch& batch = batches_[index];
    for (int lane = 0; lane < width; ++lane) {
      if constexpr (two_ends) batch.a[lane] = a_.slots[batch.a[lane]];
      batch.b[lane] = b_.slots[batch.b[lane]];
    }
  }

  STICTION_INLINE Row<X, S, Rule>& row(int batch) const { return batches_[batch].row; }
  STICTION_INLINE Port port(const State<T>& state, int batch) const {
    return Port(*this, batches_[batch], state.velocities);
  }

  /// Calls jacobian(entry) for each column of one constraint's J, and response(entry) for each row
  /// of its A⁻¹ J'.
  void entries(int place, const auto& jacobian, const auto& response) const {
    const Batch& batch = batches_[place / width];
    auto one = get_lane<T, OneJacobian>(batch.jacobian, place % width);
    auto emit = [&]<class Set>(const Set& set, int slot, const auto& share) {
      if (slot == 0) return;
      Mat<T, dimension, Set::dof> rows{};
      Mat<T, dimension, Set::dof> moved{};
      for (int k = 0; k < dimension; ++k) {
        rows[k] = share(unit<T, dimension>(k));
        moved[k] = set.mass_of(slot - 1).respond(rows[k]);
      }
      for (int j = 0; j < Set::dof; ++j) {
        auto pick = unit<T, Set::dof>(j);
        jacobian(Entry<T, dimension>{set.first_of(slot - 1) + j, times(rows, pick)});
        response(Entry<T, dimension>{set.first_of(slot - 1) + j, times(moved, pick)});
      }
    };
    if constexpr (two_ends) {
      emit(a_, batch.a[place % width],
           [&](const auto& x) { return one.template on_a<SetA::dof>(x); });
    }
    emit(b_, batch.b[place % width],
         [&](const auto& x) { return one.template on_b<SetB::dof>(x); });
  }

 private:
  SetA a_;
  SetB b_;
  std::span<Batch> batches_;
};

}  // namespace stiction::detail
