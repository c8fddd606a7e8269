// In place of islands: each constraint is judged by its own error, as a velocity. That is held
// against the largest error at γ = 0 among the constraints that it is joined to, so a violent
// neighbour hides nothing that it does not touch.
#pragma once

#include <cstddef>

#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/problem/detail/packed/island_table.hpp"
#include "stiction/problem/detail/schedule/disjoint_sets.hpp"

namespace stiction::detail {

/// It has the members of IslandTable that the kernels use.
template <class T>
class OwnErrors {
 public:
  static constexpr bool divides = false;

  /// Of each constraint: 1 / ‖F‖² for an error as large as its reference, or 0 if it has none.
  Span<T> weights;
  /// As last measured: the squares of the largest share of a reference and of the largest error,
  /// and the place of that error.
  T share = 0, error = 0;
  int worst = -1;

  OwnErrors() = default;
  STICTION_DEVICE constexpr OwnErrors(auto& arena, std::size_t velocities, std::size_t places)
      : weights(arena.template uninitialised<T>(places)),
        bodies_(arena, velocities + 1, Arena::Use::kept),
        nodes_(arena.template zeroed<int>(places)),
        references_(arena.template uninitialised<T>(velocities + 1)) {}

  STICTION_INLINE void forget_references() { weighed_ = false; }
  STICTION_INLINE void start_tally(bool /*all_islands*/) {
    share = error = sum_ = 0;
    worst = -1;
  }
  STICTION_INLINE void note(std::size_t place, const Tally<T>& tally) {
    const Figures<T>& figures = tally.sum;
    sum_ += figures.square + figures.load + figures.work;
    if (!weighed_) {
      weights[place] =
          maximum(figures.square, reference_floor<T> * reference_floor<T> * figures.load);
    } else {
      share = maximum(share, figures.square * weights[place]);
      if (figures.error > error) worst = static_cast<int>(place);
      error = maximum(error, figures.error);
    }
  }
  STICTION_INLINE static void finish_tally() {}

  /// False if a number of the last tally has overflowed.
  STICTION_INLINE bool sound() const { return finite(sum_); }

  /// After a tally at γ = 0.
  STICTION_DEVICE bool set_references(const auto& delassus) {
    set_zero(references_);
    if (!joined_) {
      delassus.for_each_block([&](const auto& block) STICTION_INLINE_LAMBDA {
        int& node = nodes_[block.place()];
        block.for_each_moved([&](int first, int /*count*/) STICTION_INLINE_LAMBDA {
          node = bodies_.join(node, bodies_.add(first + 1));
        });
      });
      joined_ = true;
    }
    for (int gathered = 0; gathered < 2; ++gathered) {
      delassus.for_each_block([&](const auto& block) STICTION_INLINE_LAMBDA {
        const T rho = block.scales()[0];
        T& own = weights[block.place()];
        const int root = bodies_.root(nodes_[block.place()]);
        // One that moves nothing is joined to nothing.
        const T most = references_[root] = maximum(own / rho, root == 0 ? 0 : references_[root]);
        if (gathered == 0) return;
        own = reciprocal_or(rho * most, T(0));
        if (own == 0) block.set_impulse(delassus.state(), {});
      });
    }
    weighed_ = true;
    return sound();
  }

 private:
  DisjointSets bodies_;  ///< Each is the node after its first velocity.
  Span<int> nodes_;      ///< Of each constraint.
  Span<T> references_;   ///< Squared speeds, at the roots.
  T sum_ = 0;
  bool joined_ = false, weighed_ = false;
};

}  // namespace stiction::detail
