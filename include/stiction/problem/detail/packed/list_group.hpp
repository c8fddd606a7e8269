// Constraints of one type on one or two bodies of fixed size, one at a time and in list order. It
// needs no colours, and works on the velocities where they lie.
#pragma once

#include <type_traits>
#include <utility>

#include "stiction/problem/detail/packed/listed_group.hpp"

namespace stiction::detail {

/// A Jacobian, and the slots of its two bodies. 0 does not move.
template <class X>
struct ListedEnds {
  Vec<int, 2> slots;
  decltype(jacobian_for<1>(std::declval<const X&>())) jacobian;
};

inline namespace STICTION_ISA {

template <class X, class SetA, class SetB, class Rule, class T = typename SetB::T>
class ListGroup : public ListedGroup<X, T, Rule, ListedEnds<X>> {
  using Base = ListedGroup<X, T, Rule, ListedEnds<X>>;
  using Jacobian = decltype(ListedEnds<X>::jacobian);
  static constexpr bool two_ends = !OnOneBody<X>;
  using VelocityA = std::conditional_t<two_ends, Vec<T, SetA::dof>, NoBody>;

 public:
  using Base::dimension;
  using typename Base::Masses;
  using typename Base::Rows;
  using Slots = Vec<int, 2>;
  /// Where the velocities of the two bodies lie. For slot 0, `a` is null.
  struct Gathered {
    T *a, *b;
  };
  struct Swept : Gathered {};

  class Port {
   public:
    STICTION_INLINE Port(const ListGroup& group, int batch, Slots slots, T* velocities)
        : group_(&group),
          ends_(&group.rows(batch)),
          own_{slots[0] == 0 ? nullptr : velocities + group.a_.first_in(slots[0]),
               velocities + group.b_.first_in(slots[1])} {}

    STICTION_INLINE void gather(Gathered& bodies) const { bodies = own_; }
    STICTION_INLINE static void gather(Masses /*masses*/) {}
    STICTION_INLINE static void scatter(Gathered /*bodies*/) {}

    STICTION_INLINE Rows velocity() const { return velocity(own_); }
    STICTION_INLINE Rows velocity(Gathered bodies) const {
      return copied(shared_rate(ends_->jacobian, bodies.a, bodies.b));
    }

    STICTION_INLINE Rows speeds(Gathered bodies) const {
      return velocity(Gathered{nullptr, bodies.b});
    }

    STICTION_INLINE void apply_impulse(const Rows& impulse) const {
      apply_impulse(impulse, {}, own_);
    }
    STICTION_INLINE void apply_impulse(const Rows& impulse, Masses /*masses*/,
                                       Gathered bodies) const {
      group_->shared_push(*ends_, impulse, bodies.a, bodies.b);
    }

    /// The same two for a sweep, which has its own copy of their code.
    STICTION_INLINE Rows velocity(Swept bodies) const {
      return rate(ends_->jacobian, bodies.a, bodies.b);
    }
    STICTION_INLINE void apply_impulse(const Rows& impulse, Masses /*masses*/, Swept bodies) const {
      group_->push(*ends_, impulse, bodies.a, bodies.b);
    }

    STICTION_DEVICE void copy(const Port& other) const {
      for (int k = 0; own_.a != nullptr && k < SetA::dof; ++k) own_.a[k] = other.own_.a[k];
      for (int k = 0; k < SetB::dof; ++k) own_.b[k] = other.own_.b[k];
    }

    STICTION_INLINE Mat<T, dimension> delassus_block(Masses /*masses*/) const {
      return group_->response(*ends_);
    }

   private:
    const ListGroup* group_;
    const ListedEnds<X>* ends_;
    Gathered own_;
  };

  STICTION_DEVICE void connect(const SetA& a, const SetB& b) {
    a_ = a;
    b_ = b;
  }

  /// Notes a constraint's bodies. `free_slots` gets the slots that hold their v*, moving or not.
  STICTION_INLINE void fill_slots(int batch, const X* all, Slots& free_slots) const {
    const auto bodies = ends_of(all[batch]);
    const int a = a_.slots[bodies[0] + 1], b = b_.slots[bodies[1] + 1];
    this->rows(batch) = {{a < 0 ? 0 : a, b < 0 ? 0 : b}, jacobian_for<1>(all[batch])};
    free_slots = {a < 0 ? -a : a, b < 0 ? -b : b};
  }
  STICTION_INLINE static bool repeat_slots(int /*batch*/, const X* /*all*/) { return false; }

  STICTION_INLINE Port port(const State<T>& state, int batch) const {
    return port(state, batch, slots_at(batch));
  }
  STICTION_INLINE Port port(const State<T>& state, int batch, Slots slots) const {
    return Port(*this, batch, slots, state.velocities);
  }

  STICTION_INLINE Jacobian& jacobian(int batch) const { return this->rows(batch).jacobian; }
  STICTION_INLINE Slots slots_at(int place) const { return this->rows(place).slots; }

  /// N_ii, by columns.
  Mat<T, dimension> diagonal(int batch) const {
    return this->with_compliance(batch, response(this->rows(batch)));
  }

  STICTION_INLINE void for_each_moved(int place, const auto& use) const {
    const Slots slots = slots_at(place);
    if (slots[0] != 0) use(a_.first_in(slots[0]), SetA::dof);
    if (slots[1] != 0) use(b_.first_in(slots[1]), SetB::dof);
  }

  std::size_t jacobian_entries(int place) const {
    return (slots_at(place)[0] != 0 ? SetA::dof : 0) + (slots_at(place)[1] != 0 ? SetB::dof : 0);
  }
  std::size_t most_entries(int place) const { return 2 * jacobian_entries(place); }

  void entries(int place, const auto& column, const auto& moved) const {
    list_end_entries<X>(jacobian(place), a_, b_, slots_at(place), column, moved);
  }

 private:
  /// J v
  STICTION_SHARED static Rows shared_rate(const Jacobian& jacobian, const T* a, const T* b) {
    return rate(jacobian, a, b);
  }
  STICTION_INLINE static Rows rate(const Jacobian& jacobian, [[maybe_unused]] const T* a,
                                   const T* b) {
    if constexpr (requires { jacobian.template velocity_in_place<SetA::dof, SetB::dof>(a, b); }) {
      return jacobian.template velocity_in_place<SetA::dof, SetB::dof>(a, b);
    } else {
      VelocityA first{};
      if constexpr (two_ends) {
        if (a != nullptr) first = to_vec<T, SetA::dof>(a);
      }
      return rate_of(jacobian, first, to_vec<T, SetB::dof>(b));
    }
  }

  /// v += A⁻¹ J' impulse
  STICTION_SHARED void shared_push(const ListedEnds<X>& ends, Rows impulse, T* a, T* b) const {
    push(ends, impulse, a, b);
  }
  STICTION_INLINE void push(const ListedEnds<X>& ends, Rows impulse, [[maybe_unused]] T* a,
                            T* b) const {
    const auto add = []<class Set>(const Set& set, int slot, auto share, T* velocity)
                         STICTION_INLINE_LAMBDA {
                           auto change = set.mass_in(slot).respond(share);
                           STICTION_UNROLL
                           for (int k = 0; k < Set::dof; ++k) velocity[k] += change[k];
                         };
    auto on_b = ends.jacobian.template on_b<SetB::dof>(impulse);
    if constexpr (two_ends) {
      if (a != nullptr) add(a_, ends.slots[0], ends.jacobian.template on_a<SetA::dof>(impulse), a);
    }
    if (ends.slots[1] != 0) add(b_, ends.slots[1], on_b, b);
  }

  /// J A⁻¹ J'
  STICTION_INLINE Mat<T, dimension> response(const ListedEnds<X>& ends) const {
    if constexpr (STICTION_BARE_METAL && HasFriction<ConeOf<X>>) {
      Mat<T, dimension> result;
      for (int k = 0; k < dimension; ++k) {
        Vec<T, SetA::dof> a;
        Vec<T, SetB::dof> b;
        clear<T>(a);
        clear<T>(b);
        T* const first = ends.slots[0] == 0 ? nullptr : a.entries;
        shared_push(ends, unit<T, dimension>(k), first, b.entries);
        copy(shared_rate(ends.jacobian, first, b.entries), result[k]);
      }
      return result;
    } else if constexpr (two_ends) {
      return delassus_block_of<ConeOf<X>>(ends.jacobian, a_.mass_in(ends.slots[0]),
                                          b_.mass_in(ends.slots[1]));
    } else {
      return delassus_block_of<ConeOf<X>>(ends.jacobian, NoBody{}, b_.mass_in(ends.slots[1]));
    }
  }

  SetA a_;
  SetB b_;
};

}  // namespace STICTION_ISA

}  // namespace stiction::detail
