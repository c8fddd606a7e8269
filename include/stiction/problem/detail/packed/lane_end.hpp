// The bodies at one end of a batch of lanes: their velocities and masses, gathered by slot.
#pragma once

#include <cstddef>

#include "stiction/core/detail/gather.hpp"
#include "stiction/core/detail/hints.hpp"
#include "stiction/problem/detail/block.hpp"

namespace stiction::detail {

template <class Set, class S>
class End {
  using T = ScalarOf<S>;
  static constexpr int width = width_of<S>;

 public:
  using Mass = typename Set::Mass::template With<S>;
  using Slots = Vec<int, width>;
  using Velocity = Vec<S, Set::dof>;

  STICTION_INLINE End(const Set& set, const Slots& slots, T* velocities)
      : masses_(set.masses.data()), velocities_(as_given(velocities + set.offset)), slots_(slots) {}

  STICTION_INLINE void get(Velocity& value) const {
    gather_into<S, Set::stride>(value, Records<const T, Set::stride>{velocities_, &slots_});
  }

  STICTION_INLINE void get_mass(Mass& mass) const {
    gather_into<S>(mass, Records<const T, Set::mass_stride>{masses_, &slots_});
  }

  STICTION_INLINE void fetch() const {
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      prefetch_line(Records<const T, Set::stride>{velocities_, &slots_}[lane]);
      prefetch_line(Records<const T, Set::mass_stride>{masses_, &slots_}[lane]);
    }
  }

  /// Slot 0 is never written: lanes and threads share it.
  STICTION_INLINE void set(const Velocity& value) const {
    alignas(S) Vec<T, Set::stride> sink;
    scatter<Set::stride>(Targets{{velocities_, &slots_}, sink.entries}, value);
  }

 private:
  template <class U, std::ptrdiff_t Stride>
  struct Records {
    U* first;
    const Slots* slots;

    STICTION_INLINE U* operator[](int lane) const {
      return first + (*slots)[lane] * (Stride / Set::scale);
    }
  };
  struct Targets {
    Records<T, Set::stride> records;
    T* sink;

    STICTION_INLINE T* operator[](int lane) const {
      T* const own = as_given(records[lane]);
      return own == records.first ? sink : own;
    }
  };

  const T* masses_;
  T* velocities_;
  const Slots& slots_;  // NOLINT(*-ref-data-members)
};

/// Stands in for end a of a constraint on one body.
struct NoEnd {
  using Velocity = NoBody;
  using Mass = NoBody;
  STICTION_INLINE void get(Velocity& /*value*/) const {}
  STICTION_INLINE void get_mass(Mass& /*mass*/) const {}
  STICTION_INLINE NoEnd(const auto& /*set*/, const auto& /*slots*/, const auto* /*velocities*/) {}
};

}  // namespace stiction::detail
