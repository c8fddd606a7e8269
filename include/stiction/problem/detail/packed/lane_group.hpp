// Constraints of one type on one or two bodies of fixed size, packed into batches of lanes. Masses
// stay with the bodies and are gathered with their velocities, which keeps a batch small.
#pragma once

#include <cstddef>
#include <span>

#include "stiction/problem/detail/packed/body_set.hpp"
#include "stiction/problem/detail/packed/group.hpp"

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
      : masses_(set.masses.data()), velocities_(as_given(velocities + set.offset)), slots_(slots) {}

  STICTION_INLINE void get(Velocity& value) const {
    gather_into<S>(value, records(velocities_, Set::stride));
  }

  STICTION_INLINE Mass mass() const {
    Mass result;  // Filled in place: GCC takes a bit_cast through memory.
    gather_into<S>(result, records(masses_, Set::mass_stride));
    return result;
  }

  /// Slot 0 is never written: lanes and threads share it.
  STICTION_INLINE void set(const Velocity& value) const {
    Vec<T, Set::stride> sink;
    auto targets = records(velocities_, Set::stride);
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      T* const own = as_given(targets[lane]);
      targets[lane] = own == velocities_ ? sink.entries : own;
    }
    scatter(targets, value);
  }

 private:
  template <class U>
  STICTION_INLINE Vec<U*, width> records(U* first, std::ptrdiff_t stride) const {
    Vec<U*, width> result{};
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane)
      result[lane] = first + slots_[lane] * (stride / Set::scale);
    return result;
  }

  const T* masses_;
  T* velocities_;
  const Slots& slots_;  // NOLINT(*-ref-data-members)
};

/// Stands in for end a of a constraint on one body.
struct NoEnd {
  struct Velocity {};
  STICTION_INLINE void get(Velocity& /*value*/) const {}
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

inline namespace STICTION_ISA {

template <class X, class SetA, class SetB, class S, class Rule>
class LaneGroup : public GroupBase<X, S> {
  using Base = GroupBase<X, S>;
  using T = ScalarOf<S>;
  using OneJacobian = decltype(jacobian_for<width_of<S>>(std::declval<const X&>()));
  using Jacobian = typename OneJacobian::template With<S>;
  static constexpr bool two_ends = !OnOneBody<X>;
  using EndA = std::conditional_t<two_ends, End<SetA, S>, NoEnd>;
  static_assert(SetB::dof > 0 && (SetA::dof > 0 || !two_ends),
                "stiction: only SparseRows act on a mass layout of run-time size");
  static_assert(OneJacobian::template fits<typename SetA::Mass, typename SetB::Mass>,
                "stiction: this constraint does not fit the mass layouts of its bodies");

 public:
  using Base::ahead;
  using Base::dimension;
  using Base::width;
  using typename Base::Rows;

  struct Slots {
    Vec<int, width> a, b;
  };

  struct Batch {
    Slots slots;
    Jacobian jacobian;
    Row<X, S, Rule> row;
  };

  /// The δ of a batch's bodies.
  struct Gathered {
    [[no_unique_address]] typename EndA::Velocity a;
    typename End<SetB, S>::Velocity b;
  };

  /// A batch and its bodies.
  class Port {
   public:
    STICTION_INLINE Port(const LaneGroup& group, const Batch& batch, const Slots& slots,
                         T* velocities)
        : jacobian_(batch.jacobian),
          a_(group.a_, slots.a, velocities),
          b_(group.b_, slots.b, velocities) {}

    /// J δ. What it gathers serves for one push.
    STICTION_INLINE Rows velocity(Gathered& bodies) const {
      gather(bodies);
      if constexpr (two_ends) {
        return jacobian_.velocity(bodies.a, bodies.b);
      } else {
        return jacobian_.velocity(bodies.b);
      }
    }
    STICTION_INLINE Rows velocity() const {
      Gathered bodies;
      return velocity(bodies);
    }

    /// δ += A⁻¹ J' impulse
    STICTION_INLINE void push(const Rows& impulse, const Gathered& bodies) const {
      // Nothing is stored until the Jacobian has been read, so its frame is built only once.
      auto on_b = jacobian_.template on_b<SetB::dof>(impulse);
      if constexpr (two_ends) {
        a_.set(bodies.a + a_.mass().respond(jacobian_.template on_a<SetA::dof>(impulse)));
      }
      b_.set(bodies.b + b_.mass().respond(on_b));
    }
    STICTION_INLINE void push(const Rows& impulse) const {
      Gathered bodies;
      gather(bodies);
      push(impulse, bodies);
    }

    /// Gives these bodies the velocities that they have in the other port.
    void copy(const Port& other) const {
      Gathered bodies;
      other.gather(bodies);
      if constexpr (two_ends) a_.set(bodies.a);
      b_.set(bodies.b);
    }

    /// J A⁻¹ J'
    STICTION_INLINE Mat<S, dimension> block() const {
      Mat<S, dimension> result;
      auto mass_b = b_.mass();
      STICTION_UNROLL
      for (int k = 0; k < dimension; ++k) {
        Rows probe = unit<S, dimension>(k);
        auto moved_b = mass_b.respond(jacobian_.template on_b<SetB::dof>(probe));
        if constexpr (two_ends) {
          auto moved_a = a_.mass().respond(jacobian_.template on_a<SetA::dof>(probe));
          detail::copy(jacobian_.velocity(moved_a, moved_b), result[k]);
        } else {
          detail::copy(jacobian_.velocity(moved_b), result[k]);
        }
      }
      return result;
    }

   private:
    STICTION_INLINE void gather(Gathered& bodies) const {
      a_.get(bodies.a);
      b_.get(bodies.b);
    }

    const Jacobian& jacobian_;  // NOLINT(*-ref-data-members)
    [[no_unique_address]] EndA a_;
    End<SetB, S> b_;
  };

  /// Checks the constraints' bodies. The sets count theirs from `first_a` + 1 and `first_b` + 1.
  static Status link(std::span<const X> constraints, const SetA& a, int first_a, const SetB& b,
                     int first_b, Link* links) {
    const auto node = [](int home, int first) { return home > 0 ? first + home : 0; };
    for (int i = 0; i < static_cast<int>(constraints.size()); ++i) {
      if (width > 1 && i + ahead < std::ssize(constraints)) prefetch(constraints[i + ahead]);
      const auto [first, second] = ends_of(constraints[i]).entries;
      if (first < world || first >= a.count || second < world || second >= b.count ||
          (second == world && !two_ends)) {
        return {Code::bad_index, i};
      }
      links[i] = {node(a.homes[first + 1], first_a), node(b.homes[second + 1], first_b)};
    }
    return {};
  }

  /// Makes room for the batches of the schedule.
  void allocate(Arena& arena, const SetA& a, const SetB& b) {
    a_ = a;
    b_ = b;
    batches_ = arena.uninitialised<Batch>(this->schedule.batches);
  }

  /// Packs one batch. `homes` gets the slots that hold its bodies' v*, moving or not.
  STICTION_INLINE void fill(int index, const X* constraints, T step, const State<T>& state,
                            Slots& homes) const {
    Batch& batch = batches_[index];
    const auto members = this->schedule.members.subspan(std::size_t(index) * width);
    if (width > 1 && members[width - 1] < 0) {
      batch.slots = {};
      clear<S>(batch.jacobian);
      clear<S>(batch.row);
      this->set_impulse(state, index, Rows::filled(S(0)));
    }
    // The constraints lie anywhere in their list, so the processor cannot guess the next ones.
    for (int lane = 0; lane < width && members[lane] >= 0; ++lane) {
      if (width > 1 && std::size_t(lane) + ahead < members.size() && members[lane + ahead] >= 0) {
        prefetch(constraints[members[lane + ahead]]);
      }
      const X& constraint = constraints[members[lane]];
      // All is read before anything is stored, so that what these share is worked out once.
      const auto [first, second] = ends_of(constraint).entries;
      const Link ends{a_.homes[first + 1] * SetA::scale, b_.homes[second + 1] * SetB::scale};
      auto jacobian = jacobian_for<width>(constraint);
      auto impulse = constraint.row_impulse();
      batch.row.set(lane, constraint, step);
      batch.slots.a[lane] = ends.a < 0 ? 0 : ends.a;
      batch.slots.b[lane] = ends.b < 0 ? 0 : ends.b;
      homes.a[lane] = ends.a < 0 ? -ends.a : ends.a;
      homes.b[lane] = ends.b < 0 ? -ends.b : ends.b;
      set_lane<T>(batch.jacobian, lane, jacobian);
      this->set_impulse_in_lane(state, index, lane, impulse);
    }
  }

  /// Above the cache size, the processor's own guess starts afresh on every page.
  STICTION_INLINE void fetch_ahead(int batch) const {
    const std::size_t later = batch + 2048 / sizeof(Batch) + 1;
    if (later < batches_.size()) prefetch(batches_[later]);
  }

  STICTION_INLINE Row<X, S, Rule>& row(int batch) const { return batches_[batch].row; }
  STICTION_INLINE Port port(const State<T>& state, int batch) const {
    return port(state, batch, batches_[batch].slots);
  }
  STICTION_INLINE Port port(const State<T>& state, int batch, const Slots& slots) const {
    return Port(*this, batches_[batch], slots, state.velocities);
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
        moved[k] = set.mass_in(slot).respond(rows[k]);
      }
      for (int j = 0; j < Set::dof; ++j) {
        auto pick = unit<T, Set::dof>(j);
        jacobian(Entry<T, dimension>{set.first_in(slot) + j, times(rows, pick)});
        response(Entry<T, dimension>{set.first_in(slot) + j, times(moved, pick)});
      }
    };
    if constexpr (two_ends) {
      emit(a_, batch.slots.a[place % width] / SetA::scale,
           [&](const auto& x) { return one.template on_a<SetA::dof>(x); });
    }
    emit(b_, batch.slots.b[place % width] / SetB::scale,
         [&](const auto& x) { return one.template on_b<SetB::dof>(x); });
  }

 private:
  SetA a_;
  SetB b_;
  std::span<Batch> batches_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
