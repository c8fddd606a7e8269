// What every group of constraints keeps, whatever its Jacobian: for each batch of lanes a cone, the
// rows r and R, the residual's ρ, and the scheme's steps B.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "stiction/constraints/constraint.hpp"
#include "stiction/core/detail/hints.hpp"
#include "stiction/core/detail/packing.hpp"
#include "stiction/core/storage.hpp"
#include "stiction/problem/detail/block.hpp"

namespace stiction::detail {

/// An iterate: γ in batches, then δ = A⁻¹ J'γ. One flat array, so copies and sums are one loop.
template <class T>
struct State {
  Span<T> all;
  T* velocities = nullptr;

  /// With no values yet. Empty if the arena is full.
  STICTION_DEVICE static State make(Arena& arena, std::size_t impulses, std::size_t velocities) {
    const auto all = arena.uninitialised<T>(impulses + velocities);
    return {all, all.empty() ? all.data() : all.data() + impulses};
  }

  STICTION_DEVICE Span<T> impulses() const { return all.first(velocities - all.data()); }
  STICTION_DEVICE Span<T> changes() const { return all.subspan(velocities - all.data()); }
  State without_velocities() const { return {impulses(), velocities}; }

  /// Copies as much as both have.
  STICTION_DEVICE void assign(const State& other) const {
    const std::size_t count = all.size() < other.all.size() ? all.size() : other.all.size();
    if (count > 0) std::memcpy(all.data(), other.all.data(), count * sizeof(T));
  }
};

/// v*, where a state has δ.
template <class T>
struct FreeState : State<T> {};

template <class T>
STICTION_DEVICE void set_zero(Span<T> numbers) {
  for (T& x : numbers) x = T{};
}

/// A column of J, or a row of A⁻¹ J', at one velocity.
template <class T, int Rows>
struct Entry {
  int at;
  Vec<T, Rows> values;
};

/// Calls use(column of J, row of A⁻¹ J') for each velocity of the body in a slot. `share` gives its
/// part of J'γ.
template <int Rows, class Set>
STICTION_INLINE void list_body_entries(const Set& set, int slot, const auto& share,
                                       const auto& use) {
  using T = typename Set::T;
  const auto mass = set.mass_in(slot);
  Mat<T, Rows, Set::dof> rows, moved;
  STICTION_UNROLL
  for (int k = 0; k < Rows; ++k) {
    rows[k] = share(unit<T, Rows>(k));
    moved[k] = mass.respond(rows[k]);
  }
  STICTION_UNROLL
  for (int j = 0; j < Set::dof; ++j) {
    Entry<T, Rows> column{set.first_in(slot) + j, {}}, response = column;
    STICTION_UNROLL
    for (int k = 0; k < Rows; ++k) {
      column.values[k] = rows[k][j];
      response.values[k] = moved[k][j];
    }
    use(column, response);
  }
}

/// The same for both ends of a constraint X. A slot of 0 does not move.
template <class X, class SetA, class SetB>
void list_end_entries(const auto& one, [[maybe_unused]] const SetA& a, const SetB& b,
                      Vec<int, 2> slots, const auto& jacobian, const auto& response) {
  const auto emit = [&](const auto& set, int slot, const auto& share) {
    if (slot == 0) return;
    list_body_entries<ConeOf<X>::dimension>(set, slot, share,
                                            [&](const auto& column, const auto& moved) {
                                              jacobian(column);
                                              response(moved);
                                            });
  };
  if constexpr (!OnOneBody<X>) {
    emit(a, slots[0], [&](const auto& x) { return one.template on_a<SetA::dof>(x); });
  }
  emit(b, slots[1], [&](const auto& x) { return one.template on_b<SetB::dof>(x); });
}

template <class Group>
concept SolvesLocally = HasFriction<ConeOf<typename Group::Constraint>> &&
                        requires(const Group& group) { group.local_solvers; };

template <class Group>
concept KeepsMasses = requires(const Group& group) { group.kept_masses; };

/// The part of a group that does not depend on its Jacobian. For each batch, a group adds
///   fill_slots, fill    to pack it; the first notes the `Slots` of its bodies' v*
///   repeat_slots        for a later batch of a manifold
///   block               its PackedBlock
///   port                its bodies in a state: gather and scatter, velocity (J δ), speeds (the
///                       size of its terms), apply_impulse, delassus_block, copy
///   fetch_ahead         a hint, if it has several lanes
/// and for each constraint `entries`, `jacobian_entries` and `most_entries`, to export its rows,
/// and `for_each_moved`. It counts its constraints, batches and places, and has `place_of_index`
/// and `index_at` between the first and the last.
template <class X, class S>
struct GroupBase {
  using Constraint = X;
  using Number = S;
  using T = ScalarOf<S>;
  static constexpr int dimension = ConeOf<X>::dimension;
  static constexpr int width = width_of<S>;
  static constexpr bool steps_in_lanes = false;
  /// Whether a sweep never visits a constraint that is set aside.
  static constexpr bool skips_aside = false;
  using Rows = Vec<S, dimension>;

  const X* source = nullptr;  ///< The problem's list.
  Span<Vec<S, scales_of<ConeOf<X>>>> rho;
  std::size_t offset = 0;       ///< Of the first batch, among all impulses.
  std::size_t first_place = 0;  ///< Among those of the IslandTable.
  const T* weights = nullptr;   ///< Those of its own places.

  STICTION_INLINE std::size_t place_of(int batch) const {
    return first_place + static_cast<std::size_t>(batch) * width;
  }
  STICTION_INLINE S weight(int batch) const {
    return load<S>(weights + static_cast<std::size_t>(batch) * width);
  }
  /// Where row 0 of a constraint lies among the impulses. Its rows are `width` apart.
  STICTION_DEVICE std::size_t index_of(int place) const {
    return offset + static_cast<std::size_t>(place / width) * dimension * width + place % width;
  }

  STICTION_INLINE Rows impulse(const State<T>& state, int batch) const {
    const T* const rows = stored(state, batch);
    Rows result{};
    STICTION_UNROLL
    for (int k = 0; k < dimension; ++k) result[k] = load<S>(rows + k * std::ptrdiff_t{width});
    return result;
  }
  STICTION_INLINE void set_impulse(const State<T>& state, int batch, const Rows& value) const {
    T* const rows = stored(state, batch);
    STICTION_UNROLL
    for (int k = 0; k < dimension; ++k) store(rows + k * std::ptrdiff_t{width}, value[k]);
  }
  /// With their weights.
  STICTION_INLINE void fetch_impulses(const State<T>& state, std::size_t batch) const {
    prefetch_line(weights + batch * width);
    STICTION_UNROLL
    for (int k = 0; k < dimension; ++k)
      prefetch_line(stored(state, static_cast<int>(batch)) + k * std::ptrdiff_t{width});
  }

 protected:
  /// A batch's impulses, row after row.
  STICTION_INLINE T* stored(const State<T>& state, int batch) const {
    return state.all.data() + offset + static_cast<std::size_t>(batch) * dimension * width;
  }
};

}  // namespace stiction::detail
