// Constraints of one type on one or two bodies of fixed size, packed into batches of lanes. Masses
// stay with the bodies and are gathered with their velocities, which keeps a batch small.
#pragma once

#include <cassert>
#include <cstddef>

#include "stiction/problem/detail/packed/block_at.hpp"
#include "stiction/problem/detail/packed/body_set.hpp"
#include "stiction/problem/detail/packed/contact_lanes.hpp"
#include "stiction/problem/detail/packed/lane_end.hpp"
#include "stiction/problem/detail/schedule/colouring.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

/// `Copies` are those of a body splitter.
template <class X, class SetA, class SetB, class S, class Rule, class Copies>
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
  using Base::dimension;
  using Base::width;
  using typename Base::Rows;

  static constexpr bool listed = false;

  struct Slots {
    Vec<int, width> a, b;
  };

  struct Batch {
    Slots slots;
    Jacobian jacobian;
    PackedBlock<X, S, Rule> block;
  };

  /// The δ of a batch's bodies.
  struct Gathered {
    [[no_unique_address]] typename EndA::Velocity a;
    typename End<SetB, S>::Velocity b;
  };

  /// Their A⁻¹.
  struct Masses {
    [[no_unique_address]] typename EndA::Mass a;
    typename End<SetB, S>::Mass b;
  };

  /// A batch and its bodies. What it gathers serves for all batches of its manifold.
  using Swept = Gathered;

  class Port {
   public:
    STICTION_INLINE Port(const LaneGroup& group, const Batch& batch, const Slots& slots,
                         T* velocities)
        : jacobian_(batch.jacobian),
          a_(group.a_, slots.a, velocities),
          b_(group.b_, slots.b, velocities) {}

    STICTION_INLINE void gather(Gathered& bodies) const {
      a_.get(bodies.a);
      b_.get(bodies.b);
    }
    STICTION_INLINE void gather(Masses& masses) const {
      a_.get_mass(masses.a);
      b_.get_mass(masses.b);
    }
    STICTION_INLINE void scatter(const Gathered& bodies) const {
      if constexpr (two_ends) a_.set(bodies.a);
      b_.set(bodies.b);
    }

    /// J δ
    STICTION_INLINE Rows velocity(const Gathered& bodies) const {
      return rate_of(jacobian_, bodies.a, bodies.b);
    }
    STICTION_INLINE Rows velocity() const {
      Gathered bodies;
      gather(bodies);
      return velocity(bodies);
    }

    STICTION_INLINE Rows speeds(const Gathered& bodies) const {
      return speeds_of<typename EndA::Velocity>(jacobian_, bodies.b);
    }

    /// δ += A⁻¹ J' impulse, yet to be scattered.
    STICTION_INLINE void apply_impulse(const Rows& impulse, const Masses& masses,
                                       Gathered& bodies) const {
      // Nothing is stored until the Jacobian has been read, so its frame is built only once.
      auto on_b = jacobian_.template on_b<SetB::dof>(impulse);
      if constexpr (two_ends) {
        auto on_a = jacobian_.template on_a<SetA::dof>(impulse);
        detail::copy(bodies.a + masses.a.respond(on_a), bodies.a);
      }
      detail::copy(bodies.b + masses.b.respond(on_b), bodies.b);
    }
    STICTION_INLINE void apply_impulse(const Rows& impulse) const {
      Gathered bodies;
      Masses masses;
      gather(bodies);
      gather(masses);
      apply_impulse(impulse, masses, bodies);
      scatter(bodies);
    }

    /// J A⁻¹ J' of these blocks.
    STICTION_INLINE Mat<S, dimension> delassus_block(const Masses& masses) const {
      return delassus_block_of<ConeOf<X>>(jacobian_, masses.a, masses.b);
    }

   private:
    const Jacobian& jacobian_;  // NOLINT(*-ref-data-members)
    [[no_unique_address]] EndA a_;
    End<SetB, S> b_;
  };

  /// If there is room for them, each manifold's masses, at its first batch. They spare a sweep a
  /// quarter of its transposing, and stay as they are when substeps turn the bodies.
  Span<Masses> kept_masses;

  Schedule schedule;
  [[no_unique_address]] Copies copies;

  int count() const { return static_cast<int>(schedule.places.size()); }
  int batch_count() const { return schedule.batches; }
  int place_count() const { return schedule.batches * width; }
  STICTION_INLINE int place_of_index(int index) const { return schedule.places[index]; }
  /// −1 for an empty lane.
  STICTION_INLINE int index_at(int place) const { return schedule.members[place]; }

  void connect(const SetA& a, const SetB& b) {
    a_ = a;
    b_ = b;
  }
  constexpr void allocate(auto& arena, int batches) {
    batches_ = arena.template uninitialised<Batch>(batches);
    this->rho = arena.template uninitialised<Vec<S, scales_of<ConeOf<X>>>>(batches);
  }
  constexpr void allocate_masses(auto& arena, int batches) {
    kept_masses = arena.template uninitialised<Masses>(batches);
  }

  /// Before a kernel works on these velocities, and after.
  void exchange(T* velocities, bool after) const { copies.exchange(b_, velocities, after); }

  /// Notes the bodies of a batch. `free_slots` gets the slots that hold their v*, moving or not.
  STICTION_INLINE void fill_slots(int index, const X* given, Slots& free_slots) const {
    Batch& batch = batches_[index];
    const auto members = schedule.members.subspan(std::size_t(index) * width);
    if (width > 1 && members[width - 1] < 0) batch.slots = {};
    // The constraints lie anywhere in their list, so the processor cannot guess the next ones.
    for (int lane = 0; lane < width && members[lane] >= 0; ++lane) {
      if (width > 1 && std::size_t(lane) + ahead < members.size() && members[lane + ahead] >= 0) {
        prefetch(given[members[lane + ahead]]);
      }
      const Edge ends = slots_of(given, members[lane]);
      batch.slots.a[lane] = ends.a < 0 ? 0 : ends.a;
      batch.slots.b[lane] = ends.b < 0 ? 0 : ends.b;
      free_slots.a[lane] = ends.a < 0 ? -ends.a : ends.a;
      free_slots.b[lane] = ends.b < 0 ? -ends.b : ends.b;
    }
    assert(lanes_are_independent(batch.slots));
  }

  /// In place of that, for a later batch of a manifold. False if its bodies are not those of the
  /// batch before, as those that do not move may differ.
  STICTION_INLINE bool repeat_slots(int index, const X* given) const {
    const auto members = schedule.members.subspan(std::size_t(index) * width);
    int differ = 0;
    for (int lane = 0; lane < width && members[lane] >= 0; ++lane) {
      const auto own = ends_of(given[members[lane]]);
      const auto before = ends_of(given[members[lane] - 1]);
      differ |= (own[0] ^ before[0]) | (own[1] ^ before[1]);
    }
    batches_[index].slots = batches_[index - 1].slots;
    return differ == 0;
  }

  /// Packs the rest of a batch. Returns the gaps, if its constraints have any.
  STICTION_INLINE S fill(int index, const X* given, T step, const State<T>& state) const {
    Batch& batch = batches_[index];
    const auto members = schedule.members.subspan(std::size_t(index) * width);
    if (width > 1 && members[width - 1] < 0) {
      clear<S>(batch.jacobian);
      clear<S>(batch.block);
      this->set_impulse(state, index, Rows::filled(S(0)));
    }
    S gaps(0);
    for (int lane = 0; lane < width && members[lane] >= 0; ++lane) {
      [[maybe_unused]] const X& constraint = given[members[lane]];
      if constexpr (!PacksInLanes<X, S>) {
        // All is read before anything is stored, so that what these share is worked out once.
        auto jacobian = jacobian_for<width>(constraint);
        auto impulse = constraint.row_impulse();
        batch.block.set(lane, constraint, step);
        set_lane<T>(batch.jacobian, lane, jacobian);
        BlockAt(*this, index * width + lane).set_impulse(state, impulse);
        if constexpr (HasGap<X>) set_lane<T>(gaps, lane, T(constraint.gap));
      } else if constexpr (HasCompliance<X>) {
        set_lane<T>(batch.block.compliance, lane, to_vec(constraint.compliance));
      }
    }
    if constexpr (PacksInLanes<X, S>) {
      this->set_impulse(
          state, index,
          pack_contacts<S>(given, members.data(), step, batch.jacobian, batch.block, gaps));
    }
    return gaps;
  }

  /// Hands γ to the constraints, on the backend's threads.
  void write_impulses(const auto& backend, Span<X> given, const State<T>& state) const {
    if constexpr (PacksInLanes<X, S>) {
      const auto members = schedule.members;
      backend.for_each_range(members.size(), [&](std::size_t first, std::size_t last) {
        for (std::size_t place = first; place < last; place += width) {
          for (std::size_t k = place + ahead; k < place + ahead + width && k < last; ++k) {
            if (members[k] >= 0) prefetch(given[members[k]].impulse);
          }
          const auto batch = static_cast<int>(place / width);
          unpack_impulses(this->impulse(state, batch), batches_[batch].jacobian, &members[place],
                          given.data());
        }
      });
    } else {
      backend.for_each_range(given.size(), [&](std::size_t first, std::size_t last) {
        for (std::size_t i = first; i < last; ++i) {
          if (width > 1 && i + ahead < last) {
            prefetch(given[i + ahead]);
            prefetch_array<dimension * width>(
                this->stored(state, schedule.places[i + ahead] / width));
          }
          given[i].set_row_impulse(BlockAt(*this, schedule.places[i]).impulse(state));
        }
      });
    }
  }

  /// Above the cache size, the processor's own guess starts afresh on every page.
  STICTION_INLINE void fetch_ahead(int batch) const {
    if (batch + batches_ahead < batches_.size()) prefetch(batches_[batch + batches_ahead]);
  }
  /// Nor can it guess the bodies, which are worth asking for only beyond the last cache. Their
  /// slots must be packed.
  STICTION_INLINE void fetch_ahead(int batch, const State<T>& state) const {
    if (batches_.size_bytes() < beyond_the_cache || batch + batches_ahead >= batches_.size())
      return;
    this->fetch_impulses(state, batch + batches_ahead);
    const Slots& slots = batches_[batch + 2].slots;
    if constexpr (two_ends) EndA(a_, slots.a, state.velocities).fetch();
    End<SetB, S>(b_, slots.b, state.velocities).fetch();
  }

  STICTION_INLINE PackedBlock<X, S, Rule>& block(int batch) const { return batches_[batch].block; }
  STICTION_INLINE Jacobian& jacobian(int batch) const { return batches_[batch].jacobian; }
  /// Of the two bodies of one place, in their sets. 0 does not move.
  Vec<int, 2> slots_at(int place) const {
    const Slots& slots = batches_[place / width].slots;
    return copies.originals(
        {slots.a[place % width] / SetA::scale, slots.b[place % width] / SetB::scale});
  }

  STICTION_INLINE Port port(const State<T>& state, int batch) const {
    return port(state, batch, batches_[batch].slots);
  }
  STICTION_INLINE Port port(const State<T>& state, int batch, const Slots& slots) const {
    return Port(*this, batches_[batch], slots, state.velocities);
  }

  /// Calls use(first, count) for the velocities of each moving body of one place.
  void for_each_moved(int place, const auto& use) const {
    const auto [a, b] = slots_at(place).entries;
    if (a != 0) use(a_.first_in(a), SetA::dof);
    if (b != 0) use(b_.first_in(b), SetB::dof);
  }

  std::size_t jacobian_entries(int place) const {
    const Slots& slots = batches_[place / width].slots;
    return (two_ends && slots.a[place % width] != 0 ? SetA::dof : 0) +
           (slots.b[place % width] != 0 ? SetB::dof : 0);
  }
  std::size_t most_entries(int place) const { return 2 * jacobian_entries(place); }

  void entries(int place, const auto& column, const auto& moved) const {
    list_end_entries<X>(get_lane<T, OneJacobian>(jacobian(place / width), place % width), a_, b_,
                        slots_at(place), column, moved);
  }

 private:
  /// How many constraints ahead a loop over them prefetches.
  static constexpr int ahead = 16;
  static constexpr std::size_t beyond_the_cache = 24 << 20;  ///< In bytes of batches.
  static constexpr std::size_t batches_ahead = 6144 / sizeof(Batch) + 2;

  /// Scaled, and negative for a body that does not move.
  STICTION_INLINE Edge slots_of(const X* given, int index) const {
    const auto [first, second] = copies.ends(ends_of(given[index]), index, b_.count).entries;
    return {a_.slots[first + 1] * SetA::scale, b_.slots[second + 1] * SetB::scale};
  }

  /// What the colouring promises: no two lanes move one body.
  bool lanes_are_independent(const Slots& slots) const {
    const auto same = [](int x, int y) { return x != 0 && x == y; };
    for (int i = 0; i < width; ++i) {
      for (int j = 0; j < width; ++j) {
        const bool across = a_.offset == b_.offset && same(slots.a[i], slots.b[j]);
        if (i != j && (across || same(slots.a[i], slots.a[j]) || same(slots.b[i], slots.b[j]))) {
          return false;
        }
      }
    }
    return true;
  }

  SetA a_;
  SetB b_;
  Span<Batch> batches_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
