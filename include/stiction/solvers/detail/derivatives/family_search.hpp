// Finds a family of solutions with different v in one island. That is a null direction of its
// linearised conditions that moves a body: M z = 0 with G z ≠ 0. A redundant one has G z = 0.
//
//   z = Qᵏ y,    y of no pattern.    Qᵏ keeps the null space and nothing else, so z lies in it.
//   f = G z, cut to a length of 1 in each block, or to 0.    It is how the family moves.
//   g = Q'ᵏ G'f.    It is how far an impulse on each block leads along the family.
//
// z has every redundant direction of the island in it too. g has not: it lies on just those blocks
// whose shares of the load are open and change v. Impulses count over √ρ and speeds times √ρ, so
// that f and g have no units.
#pragma once

#include <cstdint>

#include "stiction/solvers/detail/derivatives/linear_island.hpp"

namespace stiction::detail {
inline namespace STICTION_ISA {

/// It uses the island's x and scratch, and leaves g in x.
template <class T, int D>
class FamilySearch {
 public:
  /// The σ that the island must be factorised with. It lies far above the stiffness that the
  /// rounding of J gives a null direction.
  static constexpr double regularisation = sizeof(T) > sizeof(float) ? 1e-8 : 1e-5;

  /// `tolerance` is the solve's.
  FamilySearch(LinearIsland<T, D>& island, T tolerance) : island_(island), tolerance_(tolerance) {}

  /// Leaves x zero on all blocks that take no part in a family.
  void run() {
    const bool found = find_motion();
    if (found) trace_back();
    keep_above(found ? threshold() : huge<double>);
  }

 private:
  using Rows = Vec<double, D>;

  /// k. Of a mode of stiffness λ it leaves a motion of √λ (1 + λ/σ)⁻ᵏ < √(σ / 2ek).
  static constexpr int rounds = 32;
  /// The least g that counts. It lies above that bound, so a soft mode is not taken for a family.
  static constexpr double least_motion = sizeof(T) > sizeof(float) ? 1e-5 : 1e-3;
  /// The least f that is followed up. It is less, since y may have little of a family in it.
  static constexpr double least_trace = least_motion / 100;
  /// A solve's error can be so many times its residual.
  static constexpr double error_in_residuals = 10;

  int size() const { return island_.rows.size(); }
  /// √ρ, and 0 in the rows that pad a block.
  Rows root_rho(int i) const {
    Rows roots{};
    for (int r = 0; r < D; ++r) roots[r] = square_root(reciprocal_or(island_.mobility[i][r], 0.0));
    return roots;
  }
  double scaled_norm(int i, const Rows& speed) const {
    return norm(each_times(root_rho(i), speed));
  }
  /// An open contact has C = 0. A direction that moves a body moves one of the others too.
  bool acts(int i) const {
    double sum = 0;
    for (int r = 0; r < D; ++r) sum += magnitude(island_.coefficients[i].coupling[r]);
    return sum > 0;
  }

  /// Sets x to z, and the first scratch field to f. False as soon as f is 0.
  bool find_motion() {
    std::uint64_t dice = 0;
    for (int i = 0; i < size(); ++i) {
      island_.x[i] = root_rho(i);
      for (double& part : island_.x[i].entries) {
        dice = dice * 6364136223846793005U + 1442695040888963407U;  // Knuth's generator.
        part *= static_cast<double>(dice >> 32U) / 0x1p31 - 1;
      }
    }
    for (int round = 0; round < rounds; ++round) {
      island_.apply_round(island_.x, false, false);
      island_.spread(island_.x, false);
      bool moves = false;
      for (int i = 0; i < size(); ++i) {
        const Rows roots = root_rho(i), motion = each_times(roots, island_.collect(i, false));
        const double length = norm(motion);
        const bool counts = below(least_trace, length) && acts(i);
        island_.scratch[0][i] = counts ? (1 / length) * each_times(roots, motion) : Rows{};
        moves |= counts;
      }
      if (!moves) return false;
    }
    return true;
  }

  /// Sets x to g.
  void trace_back() {
    std::fill(island_.velocities.begin(), island_.velocities.end(), 0);
    for (int i = 0; i < size(); ++i) {
      for (const auto& [at, column] : island_.rows.jacobian(i))
        island_.velocities[at] += dot(converted<double>(column), island_.scratch[0][i]);
    }
    for (int i = 0; i < size(); ++i) island_.x[i] = island_.collect(i, true);
    for (int round = 0; round < rounds; ++round) island_.apply_round(island_.x, true, true);
  }

  /// Shifting the load must change v by more than the solve's error. That error alone gives a box
  /// that slides straight a trace of spin.
  double threshold() const {
    double load = 0;
    for (int i = 0; i < size(); ++i) {
      if (!below(least_motion, scaled_norm(i, island_.x[i]))) continue;
      const Rows impulse = converted<double>(island_.impulse[i]);
      load = maximum(load, scaled_norm(i, each_times(island_.mobility[i], impulse)));
    }
    const double error = error_in_residuals * double{tolerance_} * double{island_.reference};
    return load > 0 ? maximum(least_motion, error / load) : huge<double>;
  }

  void keep_above(double least) {
    for (int i = 0; i < size(); ++i) {
      if (!below(least, scaled_norm(i, island_.x[i]))) island_.x[i] = {};
    }
  }

  LinearIsland<T, D>& island_;
  T tolerance_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
