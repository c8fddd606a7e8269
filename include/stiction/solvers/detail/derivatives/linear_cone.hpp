// One block's condition γ = Π(γ − ρ û(u, θ), θ), where θ are its cone's numbers, to first order:
//
//   (I − P) dγ + C du = E dθ,    P = ∂Π/∂x,    C = P ρ ∂û/∂u,    E = ∂Π/∂θ − P ρ ∂û/∂θ.
//
// All come from the cone's own formula on jets.
#pragma once

#include <bit>
#include <cmath>

#include "stiction/core/detail/packing.hpp"
#include "stiction/core/jet.hpp"
#include "stiction/problem/law.hpp"

namespace stiction::detail {

/// A record's numbers. An empty one has a single zero.
template <class T, class Record>
auto numbers_of(const Record& record) {
  if constexpr (std::is_empty_v<Record>) {
    return Vec<T, 1>{};
  } else {
    return std::bit_cast<Vec<T, numbers_in<Record, T>>>(record);
  }
}
template <class Record, class Numbers>
Record from_numbers([[maybe_unused]] const Numbers& numbers) {
  if constexpr (std::is_empty_v<Record>) {
    return {};
  } else {
    return std::bit_cast<Record>(numbers);
  }
}

/// A block at the solution.
template <class C, class TheLaw>
struct ConePoint {
  using T = typename C::Number;
  using Rows = RowsOf<C>;
  static constexpr int rows = C::dimension;
  static constexpr int parameters = std::is_empty_v<C> ? 1 : numbers_in<C, T>;

  struct Slopes {
    Mat<T, rows> projection, coupling;  ///< P and C
    Mat<T, rows, parameters> cone;      ///< E

    /// Whether P does more than keep some rows and drop others, as when a contact slides. It is
    /// then only as accurate as the solution.
    bool oblique() const {
      bool any = false;
      for (int r = 0; r < rows; ++r) any |= projection[r][r] * (1 - projection[r][r]) > T(1e-9);
      return any;
    }
  };

  C cone;
  Rows impulse, velocity, rho;

  Rows project(const Rows& x) const { return project_in_metric(cone, x, metric<T>()); }
  Rows shifted(const Rows& u) const { return TheLaw::velocity(cone, u); }

  /// With `smoothing`, a speed, the mean over velocities that are spread so far about u.
  Slopes linearise(T smoothing) const {
    Slopes sum{};
    const int count = smoothing > 0 ? samples : 1;
    for (int k = 0; k < count; ++k) add_slopes(velocity + smoothing * offset(k), count, sum);
    return sum;
  }

  /// Whether Π bends at an edge within this change of the impulse over √ρ. On a smooth piece a
  /// second difference is of second order.
  bool near_kink(T reach) const {
    const Rows x = impulse - each_times(rho, shifted(velocity));
    const Rows centre = project(x);
    for (int k = 0; k < rows; ++k) {
      const T step = probing_step(reach, x, k);
      const Rows along = step * unit<T, rows>(k);
      const Rows bend = (project(x + along) - centre) + (project(x - along) - centre);
      for (int j = 0; j < rows; ++j) {
        if (absolute(bend[j]) * square_root(rho[k] / rho[j]) > least_bend * step) return true;
      }
    }
    return false;
  }

  /// Pressed over such an edge, to the side on which a contact is closed, or sticks.
  ConePoint pressed(T reach) const {
    const Rows x = impulse - each_times(rho, shifted(velocity));
    T step = 0;
    for (int k = 0; k < rows; ++k) step += probing_step(reach, x, k);
    return {cone, impulse + step * unit<T, rows>(0), velocity, rho};
  }

 private:
  static constexpr int samples = 64;
  static constexpr T least_bend = T(0.02);

  T probing_step(T reach, const Rows& x, int row) const {
    return maximum(reach * square_root(rho[row]), 1000 * epsilon<T> * absolute(x[row]));
  }

  /// Pairs of opposite points in the cube of half-width 1, from an additive recurrence.
  static Rows offset(int sample) {
    Rows point{};
    for (int k = 0; k < rows; ++k) {
      const T turns = (static_cast<T>(sample >> 1) + T(0.5)) *
                      (k == 0 ? T(1) / samples : square_root(T(k * k + 1)));
      point[k] = (sample % 2 == 0 ? 1 : -1) * (2 * (turns - std::floor(turns)) - 1);
    }
    return point;
  }

  template <class S>
  Vec<S, parts_of<C>> metric() const {
    Vec<S, parts_of<C>> steps{};
    for (int row = 0; row < rows; ++row) steps[part_of<C>(row)] = S(rho[row]);
    return steps;
  }

  /// As one of `count` samples.
  void add_slopes(Rows u, int count, Slopes& sum) const {
    constexpr int all = rows + parameters;
    using J = Jet<T, all>;
    const auto varied =
        from_numbers<typename C::template With<J>>(variables_at<all, rows>(numbers_of<T>(cone)));
    const Vec<J, rows> projected = project_in_metric(
        varied, variables_at<all>(impulse - each_times(rho, shifted(u))), metric<J>());
    // û takes its slopes where the slip is exactly against the friction. Otherwise the solve's
    // error gives a family of solutions a stiffness too small to sum and too large to drop.
    if (!TheLaw::convex && count == 1) {
      for (int r = 0; r < rows; ++r) u[r] += (projected[r].value - impulse[r]) / rho[r];
    }
    const Vec<J, rows> moved = TheLaw::velocity(varied, variables_at<all>(u));
    const T weight = 1 / static_cast<T>(count);
    for (int r = 0; r < rows; ++r) {
      const Vec<T, all> own = weight * projected[r].slope;
      const Rows slope = own.template segment<0, rows>();
      const Vec<T, all> through = transposed_times(slopes(moved), each_times(slope, rho));
      sum.projection[r] = sum.projection[r] + slope;
      sum.coupling[r] = sum.coupling[r] + through.template segment<0, rows>();
      sum.cone[r] = sum.cone[r] + (own - through).template segment<rows, parameters>();
    }
  }
};

}  // namespace stiction::detail
