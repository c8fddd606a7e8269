// Among the many solutions of a degenerate LCP, the one that a vanishing compliance selects.
//
// Lemke's path ends at a vertex, where as few redundant contacts as possible bear the load. With a
// small C on their diagonal they share it. Proximal steps then take the effect of C away:
//
//   w = F z + f + C (z − z_last),   from z_last = 0.
//
// The answer is checked against F and f themselves, like any other.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "stiction/solvers/lemke.hpp"

namespace stiction::detail {

/// Stands in for a LemkePath.
template <class T>
class SoftLemkePath {
 public:
  /// C z should be about this share of f. Less leaves the path to rounding, and more needs more
  /// steps.
  static constexpr T give = sizeof(T) > 4 ? T(1e-2) : T(0.1);

  /// Softens `count` rows from `first` on by C_ii = softness F_ii. It changes F and f in place.
  SoftLemkePath(std::span<T> matrix, std::span<T> vector, BumpAllocator<T> numbers,
                BumpAllocator<int> indices, std::size_t first, std::size_t count, T softness)
      : path_(matrix, vector, numbers, indices),
        matrix_(matrix),
        vector_(vector),
        z_(vector.size()),
        softness_(softness) {
    for (std::size_t i = first; i < first + count; ++i) {
      rows_.push_back({i, diagonal(i), vector[i]});
      rounding_ = maximum(-64 * epsilon<T> * vector[i], rounding_);
    }
  }

  /// A step leaves the share C / (C + λ) of the error along an eigenvalue λ of F. In case λ is
  /// small, each attempt is stiffer than the last.
  Code follow(int attempt, T negligible, int pivot_limit, int& pivots) {
    const T share = softness_ * std::pow(stiffening, static_cast<T>(attempt));
    for (Row& row : rows_) {
      row.compliance = share * maximum(row.diagonal, T(0));
      diagonal(row.at) = row.diagonal + row.compliance;
      vector_[row.at] = row.offset;
    }
    Code end = path_.follow(attempt, negligible, pivot_limit, pivots);
    T last = huge<T>;
    for (int step = 0; step < most_steps && end == Code::ok; ++step) {
      const T change = recentre();
      // What no longer shrinks is a misfit among the redundant rows, which would only shift load.
      if (change <= rounding_ || change > last / 2) break;
      last = change;
      if (!path_.keeps_basis(rounding_))
        end = path_.follow(attempt, negligible, pivot_limit, pivots);
    }
    return end;
  }

  void read(std::span<T> z) const { path_.read(z); }
  void correction(std::span<const T> w, std::span<T> change) { path_.correction(w, change); }

 private:
  struct Row {
    std::size_t at;
    T diagonal, offset;  // F_ii and f_i
    T compliance = 0;    // C_ii
  };
  // Float has no digits to spare for much less compliance.
  static constexpr T stiffening = sizeof(T) > 4 ? T(0.1) : T(0.5);
  // A step is cheap unless it needs another basis.
  static constexpr int most_steps = 16;

  T& diagonal(std::size_t i) const { return matrix_[i * vector_.size() + i]; }

  /// z_last becomes z. Returns ‖C (z − z_last)‖∞, by which z misses the original problem.
  T recentre() {
    path_.read(z_);
    T change = 0;
    for (const auto& [at, rigid, offset, compliance] : rows_) {
      const T next = offset - compliance * z_[at];
      change = maximum(absolute(next - vector_[at]), change);
      vector_[at] = next;
    }
    return change;
  }

  LemkePath<T> path_;
  std::span<T> matrix_, vector_;
  std::vector<T> z_;
  std::vector<Row> rows_;
  T softness_, rounding_ = 0;
};

struct SoftLemke {
  /// As lemke.solve, with the `count` rows that follow the equations softened. `lemke` must
  /// have just solved the same problem.
  template <class T>
  static LemkeResult<T> solve(Lemke<T>& lemke, const auto& matrix, const auto& vector,
                              const LemkeSettings<T>& settings, int count, T softness) {
    // The reduction leaves the rows that are no equations at the end, in their order.
    const auto tail = static_cast<std::size_t>(vector.size() - settings.equations);
    return lemke.solve_along(matrix, vector, settings, true,
                             [&](std::span<T> reduced, std::span<T> offsets,
                                 BumpAllocator<T> numbers, BumpAllocator<int> indices) {
                               return SoftLemkePath<T>(reduced, offsets, numbers, indices,
                                                       offsets.size() - tail, count, softness);
                             });
  }
};

}  // namespace stiction::detail
