// The mixed nonlinear complementarity problem: find z between its bounds with
//
//   F_i(z) ≥ 0 where z_i is at its lower bound,   ≤ 0 at its upper bound,   = 0 in between.
//
// Infinite bounds give an equation, and the bounds (0, ∞) give 0 ≤ z_i ⊥ F_i ≥ 0. The method is a
// semismooth Newton iteration with a line search, and does best where z and F are of order 1.
#pragma once

#include <algorithm>
#include <concepts>
#include <utility>

#include "stiction/cones/interval.hpp"
#include "stiction/core/eigen.hpp"
#include "stiction/core/status.hpp"
#include "stiction/solvers/detail/mcp/mixed_iteration.hpp"

namespace stiction {

template <class T = double>
struct MixedSettings {
  /// On the residual of MixedResult.
  T tolerance = sizeof(T) > 4 ? T(1e-10) : T(1e-4);
  int iteration_limit = 500;
};

template <class T = double>
struct [[nodiscard]] MixedResult {
  /// ok, sweep_limit (for the iterations), stalled, or a refusal.
  Status status{};
  int iterations = 0;
  /// ‖z − Π(z − F(z))‖∞, with Π the projection onto the bounds.
  T residual = 0;

  explicit operator bool() const { return static_cast<bool>(status); }
};

template <std::floating_point T = double>
class MixedNewton {
 public:
  using Values = Vector<T, Eigen::Dynamic>;

  /// `problem(z)` returns F, and `problem.jacobian(z)`, if there is one, the matrix ∂F/∂z; without
  /// it differences are taken. Both may be called a little outside the bounds, and may return NaN
  /// there. z holds the guess, and changes only if the solve succeeds.
  template <class Function>
  MixedResult<T> solve(const Function& problem, const Values& lower, const Values& upper, Values& z,
                       const MixedSettings<T>& settings = {}) {
    const int n = static_cast<int>(z.size());
    if (lower.size() != n || upper.size() != n) return {{Code::bad_size}};
    if (!detail::finite_positive(settings.tolerance) || settings.iteration_limit < 0) {
      return {{Code::bad_setting}};
    }
    iteration_.resize(n);
    for (int i = 0; i < n; ++i) {
      if (!Interval<T>{lower[i], upper[i]}.valid()) return {{Code::bad_cone, i}};
      if (!detail::finite(z[i])) return {{Code::bad_value, i}};
      iteration_.unknowns[i] = {lower[i], upper[i]};
      iteration_.z[i] = z[i];
    }

    System<Function> system{problem, upper, z};
    MixedResult<T> result;
    // The answer lies within its bounds exactly, so it is checked again after it is put there.
    do {
      for (int i = 0; i < n; ++i) {
        iteration_.z[i] = minimum(maximum(iteration_.z[i], lower[i]), upper[i]);
      }
      result.status = {iteration_.solve(system, settings.tolerance,
                                        settings.iteration_limit - result.iterations)};
      result.iterations += iteration_.iterations;
    } while (result.status && iteration_.iterations > 0);
    if (system.wrong_size) return {{Code::bad_size}};
    result.residual = iteration_.residual;
    for (int i = 0; i < n && result.status; ++i) z[i] = iteration_.z[i];
    return result;
  }

 private:
  template <class Function>
  struct System {
    const Function& function;
    const Values& upper;
    Values point;
    Values values{};
    bool wrong_size = false;

    Values call() {
      Values f = function(std::as_const(point));
      wrong_size |= f.size() != point.size();
      if (wrong_size) f.setConstant(point.size(), detail::opaque(detail::infinity<T>));
      return f;
    }

    void evaluate(const T* z, T* f) {
      std::copy_n(z, point.size(), point.data());
      values = call();
      std::copy_n(values.data(), values.size(), f);
    }

    // Always at the point of the last evaluation.
    void differentiate(const T* z, auto add) {
      const int n = static_cast<int>(point.size());
      if constexpr (requires { function.jacobian(point); }) {
        const auto slopes = function.jacobian(std::as_const(point));
        wrong_size |= slopes.rows() != n || slopes.cols() != n;
        for (int i = 0; i < n && !wrong_size; ++i) {
          for (int j = 0; j < n; ++j) add(i, j, slopes(i, j));
        }
      } else {
        for (int j = 0; j < n; ++j) {
          const T step = square_root(detail::epsilon<T>) * maximum(absolute(z[j]), T(1));
          point[j] += z[j] + step > upper[j] ? -step : step;
          const Values moved = call();
          for (int i = 0; i < n; ++i) add(i, j, (moved[i] - values[i]) / (point[j] - z[j]));
          point[j] = z[j];
        }
      }
    }
  };

  detail::MixedIteration<T> iteration_;
};

}  // namespace stiction
