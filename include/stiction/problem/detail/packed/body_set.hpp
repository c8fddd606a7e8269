// The solver's compact copy of the bodies of one type. It works with δ = v − v* = A⁻¹ J'γ, so
// static and kinematic bodies all share slot 0, which stays zero. Body i has slot i + 1,
// unless the set is reordered.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <numeric>

#include "stiction/bodies/traits.hpp"
#include "stiction/core/detail/gather.hpp"
#include "stiction/core/status.hpp"
#include "stiction/core/storage.hpp"
#include "stiction/problem/detail/input.hpp"

namespace stiction::detail {

/// Rounds up to whole cache lines of T.
template <class T>
STICTION_DEVICE constexpr std::size_t whole_lines(std::size_t count) {
  constexpr std::size_t line = 64 / sizeof(T);
  return (count + line - 1) / line * line;
}

/// Bodies with a layout of fixed size, strided so that lanes S can gather them.
template <class MyBody, class S>
struct BodySet {
  using T = ScalarOf<S>;
  using Mass = MassOf<MyBody>;
  static constexpr int dof = Mass::dof, width = width_of<S>;
  static constexpr int mass_numbers = numbers_in<Mass, T>;
  /// Six velocities take eight places, so that no body straddles a cache line.
  static constexpr std::ptrdiff_t stride = width_of<S> > 1 && dof == 6 ? 8 : padded<S>(dof);
  static constexpr std::ptrdiff_t mass_stride = padded<S>(mass_numbers);
  /// A batch keeps its slots times this, which saves a multiplication at each use.
  static constexpr int scale = static_cast<int>(std::gcd(stride, mass_stride));

  int count = 0;
  std::size_t offset = 0;  ///< Of slot 0, among all velocities.
  Span<T> masses;
  /// At i + 1, the slot that holds body i's mass and v*, negated if the body does not move.
  Span<int> slots;

  /// Returns how many velocities the set needs.
  STICTION_DEVICE std::size_t allocate(Arena& arena, const auto& bodies, std::size_t first) {
    offset = first;
    return allocate(arena, Access<MyBody>::size(bodies));
  }
  STICTION_DEVICE constexpr std::size_t allocate(auto& arena, int bodies) {
    count = bodies;
    masses = arena.template zeroed<T>((count + 1) * mass_stride);
    slots = arena.template zeroed<int>(count + 1);
    return (count + 1) * stride;
  }

  /// Checks the bodies, and writes v* into `velocities`. With `keep_motionless` every body counts
  /// as moving, so that J keeps its columns.
  STICTION_DEVICE Status load(const auto& bodies, T* velocities, bool keep_motionless,
                              bool masses_checked) {
    for (int i = 0; i < count; ++i) {
      const Mass mass = Access<MyBody>::mass(bodies, i);
      std::memcpy(&masses[(i + 1) * mass_stride], &mass, sizeof mass);
      slots[i + 1] = keep_motionless || responds(mass) ? i + 1 : -(i + 1);
      if (!masses_checked && !mass.valid()) return {Code::bad_mass, i};
      if (!read_velocity(Access<MyBody>::velocity(bodies, i), dof, velocities + first_in(i + 1))) {
        return {Code::bad_velocity, i};
      }
    }
    return {};
  }

  /// Gives the bodies new slots, in the order in which first + 1, first + 2, ... occur in `order`.
  /// Their v* moves from `given` to `velocities`.
  void reorder(Arena& arena, Span<const int> order, int first, const T* given, T* velocities) {
    const auto moved = arena.uninitialised<T>(masses.size());
    if (arena.failed()) return;
    int slot = 0;
    const auto take = [&](int from) {
      std::memcpy(&moved[slot * mass_stride], &masses[from * mass_stride], mass_stride * sizeof(T));
      std::memcpy(velocities + offset + slot * stride, given + offset + from * stride,
                  stride * sizeof(T));
      slots[from] = slots[from] < 0 ? -slot : slot;
      ++slot;
    };
    take(0);
    for (const int body : order) {
      if (body > first && body < first + std::ssize(slots)) take(body - first);
    }
    masses = moved;
  }

  STICTION_DEVICE void store(auto& bodies, const T* changes) const {
    for (int i = 0; i < count; ++i) {
      if (slots[i + 1] > 0) add_to_velocity<MyBody>(bodies, i, dof, changes + first_of(i));
    }
  }

  int size_of(int /*body*/) const { return dof; }
  bool moves(int body) const { return slots[body + 1] > 0; }
  STICTION_DEVICE int slot_of(int body) const {
    return slots[body + 1] < 0 ? -slots[body + 1] : slots[body + 1];
  }
  STICTION_DEVICE int first_in(int slot) const { return static_cast<int>(offset + slot * stride); }
  STICTION_DEVICE int first_of(int body) const { return first_in(slot_of(body)); }

  STICTION_INLINE Mass mass_in(int slot) const {
    Mass mass;
    STICTION_UNROLL
    for (int k = 0; k < mass_numbers; ++k) set_number(mass, k, masses[slot * mass_stride + k]);
    return mass;
  }

  void column(const auto& /*bodies*/, int body, int coordinate, const auto& emit) const {
    const auto entries = mass_in(slot_of(body)).respond(unit<T, dof>(coordinate));
    for (int k = 0; k < dof; ++k) {
      if (entries[k] != 0) emit(k, entries[k]);
    }
  }
};

/// Bodies whose size is known only at run time. Their masses stay with the user.
template <class MyBody, class S>
  requires(!FixedMassLayout<MassOf<MyBody>>)
struct BodySet<MyBody, S> {
  using T = ScalarOf<S>;
  using Mass = MassOf<MyBody>;
  static constexpr int dof = 0;

  int count = 0;
  Span<int> firsts;

  std::size_t allocate(Arena& arena, const auto& bodies, std::size_t first) {
    count = Access<MyBody>::size(bodies);
    firsts = arena.uninitialised<int>(count + 1);
    if (arena.failed()) return 0;
    firsts[0] = static_cast<int>(first);
    for (int i = 0; i < count; ++i) {
      firsts[i + 1] = firsts[i] + Access<MyBody>::mass(bodies, i).size();
    }
    return firsts[count] - first;
  }

  Status load(const auto& bodies, T* velocities, bool /*keep_motionless*/,
              bool /*masses_checked*/) const {
    for (int i = 0; i < count; ++i) {
      const auto& mass = Access<MyBody>::mass(bodies, i);
      const Code code =
          read_body(mass, Access<MyBody>::velocity(bodies, i), velocities + firsts[i]);
      if (code != Code::ok) return {code, i};
    }
    return {};
  }

  void store(auto& bodies, const T* changes) const {
    for (int i = 0; i < count; ++i) {
      add_to_velocity<MyBody>(bodies, i, size_of(i), changes + firsts[i]);
    }
  }

  int size_of(int body) const { return firsts[body + 1] - firsts[body]; }
  int first_of(int body) const { return firsts[body]; }

  void column(const auto& bodies, int body, int coordinate, const auto& emit) const {
    Access<MyBody>::mass(bodies, body).column(coordinate, emit);
  }
};

}  // namespace stiction::detail
