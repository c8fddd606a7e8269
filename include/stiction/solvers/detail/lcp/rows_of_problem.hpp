// Between a problem and its RowModel. The model numbers the velocities body after body, with none
// left out, and keeps b apart from J v*.
#pragma once

#include <cstddef>
#include <tuple>
#include <vector>

#include "stiction/problem/detail/block_rows.hpp"
#include "stiction/solvers/detail/lcp/row_model.hpp"
#include "stiction/solvers/detail/sweep/plan.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

/// `bodies` is always a tuple with an array for each body type.
template <class P>
class RowsOfProblem {
  using T = typename P::Number;
  using N = RowsOperator<P>;

 public:
  RowModel<T> model;

  Status load(P& problem, const auto& bodies, T step) {
    if (!problem.status()) return problem.status();
    const Status placed = delassus_.place(problem, bodies, {.keep_motionless = true});
    if (!placed) return placed;
    delassus_.fill(step);
    const BlockRows<T, N::most_rows> blocks(memory_.arena, delassus_);
    if (memory_.arena.failed()) return {Code::out_of_storage};
    number_velocities();

    int block = 0;
    return for_each_index<P::ConstraintTypes::size>([&](auto kind) {
      int index = 0;
      for (const auto& constraint : Inside::constraints<kind>(problem)) {
        if (!finite(blocks.blocks[block].bias)) return Status{Code::out_of_range, index, kind};
        const int first = model.size();
        model.append(blocks, block++, delassus_.state(), numbers_, kind, index);
        bool sound = true;
        if constexpr (DescribedCone<decltype(constraint.cone)>) {
          constraint.cone.describe(typename RowModel<T>::Shape{&model, first, &sound});
        } else {
          static_assert(never<decltype(constraint.cone)>,
                        "stiction: for this formulation a cone needs describe(shape)");
        }
        if (!sound) return Status{Code::bad_cone, index, kind};
        ++index;
      }
      return Status{};
    });
  }

  void store_impulses(P& problem) const {
    auto row = model.rows.begin();
    for_each_index<P::ConstraintTypes::size>([&](auto kind) {
      for (auto& constraint : Inside::constraints<kind>(problem)) {
        auto impulse = constraint.row_impulse();
        for (T& entry : impulse.entries) entry = row++->impulse;
        constraint.set_row_impulse(impulse);
      }
      return Status{};
    });
  }

  void add_to_velocities(const auto& bodies, const std::vector<T>& change) const {
    const State<T> state = delassus_.state();
    for (std::size_t at = 0; at < numbers_.size(); ++at) {
      if (numbers_[at] >= 0) state.velocities[at] = change[numbers_[at]];
    }
    delassus_.store_velocities(bodies);
  }

  /// The bodies of the first type.
  const auto& first_set() const { return delassus_.template bodies<0>(); }

 private:
  void number_velocities() {
    const Span<const T> free = delassus_.free_velocities();
    numbers_.assign(free.size(), -1);
    delassus_.for_each_set([&](const auto& set) {
      for (int i = 0; i < set.count; ++i) {
        for (int at = set.first_of(i); at < set.first_of(i) + set.size_of(i); ++at) {
          numbers_[at] = static_cast<int>(model.velocity.size());
          model.velocity.push_back(free[at]);
        }
      }
    });
  }

  HeapArena memory_;
  N delassus_{{memory_.arena, {}}};
  std::vector<int> numbers_;  ///< For each packed velocity, its number in the model or −1.
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
