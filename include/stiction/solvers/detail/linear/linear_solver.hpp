// The linear solver: (D + C G) x = b and its transpose, for the G = J A⁻¹ J' of some BlockRows.
// Analyse and allocate once, and then factorise and solve as often as D and C change.
//
// It works in one of three spaces. Each has analyse, cost, allocate, factorise, solve and
// solve_transposed, and only the sparse ones use the heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "stiction/solvers/detail/linear/body_space.hpp"
#include "stiction/solvers/detail/linear/constraint_space.hpp"
#include "stiction/solvers/detail/linear/dense_space.hpp"

namespace stiction::detail {

enum class Space : std::uint8_t { cheapest, dense, constraints, bodies };

/// Beyond this a sparse factorisation is cheaper.
inline constexpr int most_dense_rows = 24;
/// Bodies of more velocities than this are few and dense, so constraint space suits them.
inline constexpr int most_tile_dof = 8;
/// As V: every factorisation is dense.
inline constexpr int never_sparse = -1;

/// For blocks on articulated bodies. Those fill their matrix, and a sparse space
/// would pad every block.
constexpr bool dense_suits(const RowCounts& size, std::size_t most_rows) {
  return size.rows * size.rows <= 2 * std::size_t{most_dense_rows} * size.blocks * most_rows;
}

/// The V for bodies of so many velocities at most, or of 0 if their size is not fixed.
constexpr int tile_dof(int most_dof, bool may_allocate) {
  return !may_allocate ? never_sparse : most_dof <= most_tile_dof ? most_dof : 0;
}

// The sparse factors are padded to registers, so all that holds them is named after the ISA.
inline namespace STICTION_ISA {

/// Blocks have D rows and bodies V velocities at most. V = 0 rules out body space.
template <class T, int D, int V>
class LinearSolver {
  static constexpr bool has_sparse = V != never_sparse;

 public:
  /// Chooses a space, and orders its unknowns. The dense one lies in the arena, and the others are
  /// charged to the budget. False if the space, or every space, would pass that or finds no memory.
  /// Without body space, the rows may be in a narrower number type.
  template <class U>
  bool analyse(const BlockRows<U, D>& rows, Budget& budget, Arena& arena,
               Space wanted = Space::cheapest) {
    const bool few = !has_sparse || rows.size() * D <= most_dense_rows;
    space_ = wanted == Space::cheapest && few ? Space::dense : wanted;
    if (space_ == Space::dense) return dense_.analyse(rows, arena);

    bool in_bodies = false;
    if constexpr (V > 0) {
      in_bodies = wanted != Space::constraints && bodies_.analyse(rows, budget);
      if (in_bodies && (wanted == Space::bodies || bodies_.cost() <= bodies_.rival_cost())) {
        return settle_on(Space::bodies);
      }
      if (!in_bodies) bodies_.release();
    }
    if constexpr (has_sparse) {
      const bool fits = wanted != Space::bodies && constraints_.analyse(rows, budget);
      if constexpr (V > 0) in_bodies = in_bodies && (!fits || bodies_.cost() < constraints_.cost());
      if (fits || in_bodies) return settle_on(in_bodies ? Space::bodies : Space::constraints);
    }
    return false;
  }

  /// Takes the memory for the factors. False if there is none.
  bool allocate() {
    return in_space([](auto& space) { return space.allocate(); });
  }

  Space space() const { return space_; }
  /// Multiply-adds in one factorisation.
  T cost() {
    return in_space([](auto& space) { return static_cast<T>(space.cost()); });
  }

  /// False if a pivot is singular. The coefficients must stay as they are while it solves.
  bool factorise(Span<const Coefficients<T, D>> blocks) {
    return in_space([&](auto& space) { return space.factorise(blocks); });
  }
  /// Both in place.
  void solve(FieldOf<T, D> x) {
    in_space([&](auto& space) { space.solve(x); });
  }
  void solve_transposed(FieldOf<T, D> x) {
    in_space([&](auto& space) { space.solve_transposed(x); });
  }

 private:
  bool settle_on(Space sparse) {
    space_ = sparse;
    if constexpr (V > 0) {
      if (sparse == Space::bodies) constraints_.release();
      if (sparse != Space::bodies) bodies_.release();
    }
    return true;
  }

  auto in_space(const auto& use) {
    if constexpr (V > 0) {
      if (space_ == Space::bodies) return use(bodies_);
    }
    if constexpr (has_sparse) {
      if (space_ == Space::constraints) return use(constraints_);
    }
    return use(dense_);
  }

  Space space_ = Space::dense;
  DenseSpace<T, D> dense_;
  std::conditional_t<has_sparse, ConstraintSpace<T, D>, Absent<0>> constraints_;
  std::conditional_t<(V > 0), BodySpace<T, D, V>, Absent<1>> bodies_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
