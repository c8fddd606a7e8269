// Removes overlap by a velocity w that moves the positions for one step, and is then dropped:
//
//   min ½ ‖w‖²_A + Σ (J_i w + b_i)₋² / 2 R_i,
//
// over the rigid normals, with the joints' rows held at J w = 0. There is no friction, so nothing
// wedges. R is a share of the contact's own mobility, so an overlap that no motion can remove is
// left, and one that needs a far larger motion gives way slowly. A loaded contact with a slop is
// also pulled shut, and asks for that once it has drifted half of the way out.
//
// A rough w will do, since the next step sees what it has left. So this takes a few sweeps over
// single rows, with no set-up.
#pragma once

#include "stiction/core/detail/bounded_vector.hpp"
#include "stiction/core/eigen.hpp"
#include "stiction/dynamics/detail/theta/gap_row.hpp"
#include "stiction/solvers/settings.hpp"

namespace stiction::detail {

template <class T, int Blocks, int Rows, int Velocities>
class OverlapPush {
 public:
  void reserve(int blocks, int velocities) {
    rows_.reserve(blocks * Rows);
    push_.reserve(velocities);
  }

  /// After the problem's solve. row_of(kind, index) is a block's GapRow.
  void solve(auto& problem, const auto& row_of, const Settings<T>& settings) {
    const auto v = problem.velocities();
    push_.assign(v.size(), 0);
    T fastest = 0, furthest = 0;
    problem.for_each_block([&](const auto& block, const auto& jacobian, int kind, int i) {
      GapRow<T>& row = row_of(kind, i);
      if (!(row.overlap > 0 || is_held(block, row))) return;
      const T gap = gap_after(row, jacobian, v, settings.step);
      if (row.overlap > 0) row.overlap = maximum(-gap, T(0));
      if (row.overlap > row.slop || (is_held(block, row) && gap > row.slop / 2))
        furthest = maximum(furthest, absolute(gap));
    });
    if (!(furthest > 0)) return;
    for (Eigen::Index i = 0; i < v.size(); ++i) fastest = maximum(fastest, absolute(v[i]));
    // The solve's own error leaves so much.
    if (furthest <= settings.step * settings.tolerance * fastest) return;

    const T wanted = list(problem, row_of, settings.step);
    for (int sweeps = 0; sweeps < most_sweeps && sweep(problem) > tolerance * wanted;) ++sweeps;
    problem.for_each_block([&](const auto& block, const auto& /*jacobian*/, int kind, int i) {
      T& overlap = row_of(kind, i).overlap;
      overlap = maximum(overlap - settings.step * problem.rate_of_change(block, 0), T(0));
    });
    problem.add_change(push_.data());
  }

  Eigen::Map<const Vector<T, Eigen::Dynamic>> velocities() const {
    return {push_.data(), std::ssize(push_)};
  }

 private:
  /// One whose step is 0 takes no part.
  struct Row {
    T bias, compliance, step, least, impulse;
  };

  static constexpr int most_sweeps = 32;
  static constexpr T tolerance = T(0.01);
  /// R, as a share of the mobility. No body moves by more than 1 / (2 √give) times its overlap.
  static constexpr T give = T(0.01);

  static bool is_held(const auto& block, const GapRow<T>& row) {
    return row.slop > 0 && row.stops() && block.impulse[0] > 0;
  }
  static T gap_after(const GapRow<T>& row, const auto& jacobian, const auto& v, T step) {
    return row.counted + step * (row.bias + first_rate(jacobian, v.data()));
  }

  /// Returns the fastest push that any row asks for.
  T list(auto& problem, const auto& row_of, T step) {
    rows_.clear();
    problem.clear_change();
    T wanted = 0;
    problem.for_each_block([&](const auto& block, const auto& jacobian, int kind, int i) {
      constexpr int size = decltype(block.cone)::dimension;
      const auto mobility = [&](int k) {
        problem.change_by(block, k, 1);
        const T rate = problem.rate_of_change(block, k);
        problem.change_by(block, k, -1);
        return rate;
      };
      const GapRow<T>& own = row_of(kind, i);
      for (int k = 0; k < size; ++k) {
        Row& row = rows_.emplace_back() = {};
        if (k == 0 && own.stops()) {
          const T gap = gap_after(own, jacobian, problem.velocities(), step);
          row.bias = gap < 0 ? maximum(own.spring.bias(gap, step), -own.scale * own.max_push_speed)
                             : gap / step;
          row.least = is_held(block, own) ? -huge<T> : 0;
          if (gap < 0 || row.least < 0) {
            for (int j = 0; j < size; ++j) row.compliance += give * mobility(j) / size;
            wanted = maximum(wanted, absolute(row.bias));
          }
        } else if (const auto pull = -T(1e15) * unit<T, size>(k);
                   block.cone.contains(pull, T(0)) && !finite(own.spring.stiffness)) {
          row.least = -huge<T>;
        } else {
          continue;
        }
        const T diagonal = mobility(k);
        row.compliance = maximum(row.compliance, (row.least < 0 ? give * give : give) * diagonal);
        row.step = diagonal > tiny<T> ? 1 / (diagonal + row.compliance) : 0;
      }
    });
    problem.clear_change();
    return wanted;
  }

  /// Returns the largest error that it has met.
  T sweep(auto& problem) {
    T error = 0;
    Row* next = rows_.data();
    problem.for_each_block([&](const auto& block, const auto&... /*others*/) {
      for (int k = 0; k < decltype(block.cone)::dimension; ++k) {
        Row& row = *next++;
        if (!(row.step > 0)) continue;
        const T u = problem.rate_of_change(block, k) + row.bias + row.compliance * row.impulse;
        const T change = maximum(row.impulse - row.step * u, row.least) - row.impulse;
        if (is_zero(change)) continue;
        row.impulse += change;
        problem.change_by(block, k, change);
        error = maximum(error, absolute(change) / row.step);
      }
    });
    return error;
  }

  BoundedVector<Row, Blocks, Rows> rows_;
  BoundedVector<T, Velocities> push_;
};

}  // namespace stiction::detail
