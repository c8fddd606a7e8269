// A problem after its set-up: u = N γ + r in batches, with each block's ρ and steps B. It lies in
// an arena, and can outlive a solve: v*, b and γ are replaced in it while J, the masses, the cones
// and the schedule stay. It writes to the user's data only in store().
#pragma once

#include <boost/hana/at.hpp>
#include <cstddef>
#include <utility>

#include "stiction/problem/detail/packed/kernels.hpp"
#include "stiction/problem/detail/packed/packed_arrays.hpp"
#include "stiction/problem/detail/packed/task.hpp"

namespace stiction::detail {

// Every scheme and kernel is a template on a packed problem or its groups. Named after the
// instruction set, their code does not mix with that of another unit, even where lanes are plain T.
inline namespace STICTION_ISA {

/// S is the type of the lanes. `Rule` makes the steps B from a cone and its block N_ii.
template <class BodyTypes, class ConstraintTypes, class TheLaw, class S, class Rule,
          bool MayTile = false>
class PackedProblem : public PackedArrays<BodyTypes, ConstraintTypes, S, Rule, MayTile> {
  using T = ScalarOf<S>;

 public:
  using Number = T;
  using Law = TheLaw;

  /// Checks and packs everything, with the constraints' impulses as the start.
  Status load(Arena& arena, const auto& backend, auto& problem, const auto& bodies, T step,
              bool coloured, const Rule& rule) {
    const Status placed = this->place(arena, problem, bodies, {.coloured = coloured});
    if (!placed) return placed;
    const auto sums = for_each_group<most_sums>(backend, problem, [&]<class X>(const X* list) {
      return Pack<X, T, Law, Rule>{list, step, this->state(), this->free_velocities(), rule};
    });
    cold_ = sums[3] == 0;
    return finite(sums[2]) ? set_reference(sums.template segment<0, 2>())
                           : Status{Code::out_of_range};
  }

  /// Reads v* from the bodies and b from the constraints again. In all else they must be those that
  /// were loaded. After a refusal, it must succeed before the next solve.
  Status replace_free_motion(const auto& backend, auto& problem, const auto& bodies, T step) {
    if (const Status status = this->reread(problem, bodies); !status) return status;
    return set_reference(for_each_group<2>(backend, problem, [&]<class X>(const X* list) {
      return ReplaceBias<X, T, Law>{list, step, this->free_velocities()};
    }));
  }

  /// Reads γ from the constraints again, and brings it into its cones.
  void replace_impulses(auto& problem) {
    set_zero(this->state().impulses());  // A solve that diverged may have left NaN in empty lanes.
    for_each_index<ConstraintTypes::size>([&](auto kind) {
      hana::at_c<kind>(this->groups())
          .read_impulses(Inside::constraints<kind>(problem), this->state());
      return Status{};
    });
    cold_ = false;
  }

  /// Hands γ to the constraints, and v = v* + δ to the bodies.
  void store(const auto& backend, auto& problem, const auto& bodies) const {
    for_each_index<ConstraintTypes::size>([&](auto kind) {
      const auto constraints = Inside::constraints<kind>(problem);
      backend.for_each_range(constraints.size(), [&](std::size_t first, std::size_t last) {
        hana::at_c<kind>(this->groups()).write_impulses(constraints, first, last, this->state());
      });
      return Status{};
    });
    this->store_velocities(bodies);
  }

  const ReferenceNorm<T>& reference() const { return reference_; }
  /// From ‖F(0)‖² and ‖√ρ r‖².
  Status set_reference(const Vec<T, 2>& squares) {
    reference_ = ReferenceNorm<T>(squares);
    return {finite(squares) ? Code::ok : Code::out_of_range};
  }

  /// Whether γ is known to be 0. Only the first solve that asks can be told so.
  bool starts_cold() { return std::exchange(cold_, false); }

 private:
  /// Runs kernel_for(constraints) on each group. Its first sum is ‖F(0)‖², which the bundles note.
  template <int Count>
  Vec<T, Count> for_each_group(const auto& backend, auto& problem, const auto& kernel_for) {
    Vec<T, Count> sums{};
    for (Bundle<T>& bundle : this->bundles()) bundle = {};
    for_each_index<ConstraintTypes::size>([&](auto kind) {
      const auto kernel = kernel_for(Inside::constraints<kind>(problem).data());
      sums = sums + backend.template traverse<Count, kind, kind + 1>(*this, kernel);
      for (Bundle<T>& bundle : this->bundles()) {
        bundle.squared_residual = bundle.at_zero += bundle.sum;
      }
      return Status{};
    });
    return sums;
  }

  ReferenceNorm<T> reference_;
  bool cold_ = false;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
