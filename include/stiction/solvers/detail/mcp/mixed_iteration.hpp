// Semismooth Newton for z = Π(z − F(z)), where Π projects each unknown onto its bounds, or a few
// of them together onto a disc whose radius is a multiple of another (friction).
//
// Bounds enter through the Fischer-Burmeister function φ(a, b) = a + b − √(a² + b²), which is 0
// just where 0 ≤ a ⊥ b ≥ 0. Newton's method with a line search solves the nearby problems
// F(z) + σ W (z − c) of the proximal loop, which also lead on from a local minimum of the residual.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "stiction/cones/detail/capped.hpp"
#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/core/jet.hpp"
#include "stiction/core/status.hpp"
#include "stiction/solvers/detail/proximal_loop.hpp"

namespace stiction::detail {

/// Solves in place by elimination with row pivoting. Entry (i, j) is matrix[3 band i + j], and is
/// 0 further than `band` from the diagonal. False if the matrix is singular.
template <class T>
bool solve_banded(T* matrix, std::ptrdiff_t band, std::ptrdiff_t n, T* x) {
  const auto row = [&](std::ptrdiff_t i) { return matrix + 3 * band * i; };
  const auto reach = [&](std::ptrdiff_t k) { return (std::min)(k + 2 * band + 1, n); };
  for (std::ptrdiff_t k = 0; k < n; ++k) {
    const std::ptrdiff_t below = (std::min)(k + band + 1, n);
    std::ptrdiff_t best = k;
    for (auto i = k + 1; i < below; ++i)
      best = absolute(row(i)[k]) > absolute(row(best)[k]) ? i : best;
    if (best != k) std::swap_ranges(row(k) + k, row(k) + reach(k), row(best) + k);
    std::swap(x[k], x[best]);
    if (!finite_positive(absolute(row(k)[k]))) return false;
    for (auto i = k + 1; i < below; ++i) {
      if (row(i)[k] == 0) continue;
      const T factor = row(i)[k] / row(k)[k];
      for (auto j = k + 1; j < reach(k); ++j) row(i)[j] -= factor * row(k)[j];
      x[i] -= factor * x[k];
    }
  }
  for (auto i = n - 1; i >= 0; --i) {
    for (auto j = i + 1; j < reach(i); ++j) x[i] -= row(i)[j] * x[j];
    x[i] /= row(i)[i];
  }
  return true;
}

/// A System has evaluate(z, F) and differentiate(z, add), which calls add(i, j, ∂F_i/∂z_j).
template <class T>
class MixedIteration {
 public:
  struct Unknown {
    T lower = -opaque(infinity<T>);
    T upper = opaque(infinity<T>);
    T weight = 1;  // W
  };
  /// Up to three unknowns from `first` on have a norm of at most friction × z[normal].
  struct Disc {
    int first, count, normal;
    T friction;
  };

  std::vector<Unknown> unknowns;
  std::vector<Disc> discs;
  /// The guess, and then the last iterate.
  std::vector<T> z;
  /// No entry of ∂F/∂z, and no disc, spans more unknowns than this; −1 if not known.
  int band = -1;
  /// Without the line search, a few full steps may raise ‖Φ‖ before they are judged.
  bool line_search = true;
  /// Newton steps and ‖z − Π(z − F)‖∞ of the last solve.
  int iterations = 0;
  T residual = 0;

  void resize(int size) {
    unknowns.assign(size, {});
    z.assign(size, 0);
    discs.clear();
    band = -1;
  }

  /// z_i after a solve, put exactly on a bound that holds it.
  T projected(int i) const {
    const auto& [lower, upper, weight] = unknowns[i];
    return z[i] - f_[i] <= lower ? lower : z[i] - f_[i] >= upper ? upper : z[i];
  }

  template <class System>
  Code solve(System& system, T tolerance, int iteration_limit, T first_sigma = T(1e-3)) {
    prepare();
    centre_ = z;
    sigma_ = 0;
    if (!finite(evaluate(system))) return Code::bad_value;
    sigma_ = first_sigma * minimum(residual, T(1));
    Code code = Code::stalled;
    loop.run(sigma_, [&] { return round(system, tolerance, iteration_limit, code); });
    return code;
  }

 private:
  static constexpr int steps_a_round = 10;
  /// σ grows fast, so that a local minimum of the residual is left or given up within the limit.
  static constexpr ProximalLoop<T> loop{16 * epsilon<T>, T(1e6), 10};

  /// Tries to cut ‖Φ‖ to a tenth. Sets `code` if the solve ends other than stalled.
  int round(auto& system, T tolerance, int iteration_limit, Code& code) {
    T merit = measure();
    const T goal = maximum(merit / 10, tolerance / 4);
    int steps = 0;
    for (; steps < steps_a_round && merit > goal && residual > tolerance; ++steps) {
      if (iterations >= iteration_limit) {
        code = Code::sweep_limit;
        return no_more_rounds;
      }
      ++iterations;
      if (!find_direction(system) || !search(system, merit)) break;
    }
    if (residual <= tolerance) {
      code = Code::ok;
      return no_more_rounds;
    }
    if (merit > goal) {
      z = centre_;
      evaluate(system);
      sigma_ = maximum(sigma_, T(1e-4) * minimum(residual, T(1)));
      return round_failed;
    }
    centre_ = z;
    return steps == 0 ? no_more_rounds : steps;
  }

  template <class S>
  static S fischer(S a, S b) {
    const S root = square_root(a * a + b * b);
    return a + b > S(0) ? S(2) * a * b / (a + b + root) : a + b - root;
  }

  template <class S>
  static S bounded(S x, S f, const Unknown& bounds) {
    if (finite(bounds.upper)) f = -fischer(S(bounds.upper) - x, -f);
    return finite(bounds.lower) ? fischer(x - S(bounds.lower), f) : f;
  }

  template <class S>
  static Vec<S, 3> onto_disc(const Vec<S, 3>& x, S normal, T friction) {
    return cut_back(x, norm(x), S(friction) * maximum(normal, S(0)));
  }

  void prepare() {
    n_ = static_cast<int>(z.size());
    iterations = 0;
    banded_ = band > 0 && 3 * band < n_;
    stride_ = banded_ ? 3 * band : n_;
    matrix_.resize(std::size_t(stride_ + 1) * n_);
    for (auto* part : {&f_, &phi_, &step_, &base_}) part->resize(n_);
    pivots_.resize(n_);
  }

  T& entry(int i, int j) { return matrix_[std::size_t(i) * stride_ + j]; }
  int first_column(int i) const { return banded_ ? (std::max)(i - band, 0) : 0; }
  int last_column(int i) const { return banded_ ? (std::min)(i + band, n_ - 1) : n_ - 1; }
  T shifted(int i, T sigma) const {
    return f_[i] + sigma * unknowns[i].weight * (z[i] - centre_[i]);
  }

  Vec<T, 3> trial_point(const Disc& disc, T sigma) const {
    Vec<T, 3> x{};
    for (int k = 0; k < disc.count; ++k) x[k] = z[disc.first + k] - shifted(disc.first + k, sigma);
    return x;
  }

  void measure_discs(T sigma) {
    for (const Disc& disc : discs) {
      const auto y = onto_disc(trial_point(disc, sigma), z[disc.normal], disc.friction);
      for (int k = 0; k < disc.count; ++k) phi_[disc.first + k] = z[disc.first + k] - y[k];
    }
  }

  /// Sets the residual and Φ of the nearby problem, and returns ‖Φ‖.
  T measure() {
    for (int i = 0; i < n_; ++i) {
      if (!finite(f_[i]) || !finite(z[i])) return residual = opaque(infinity<T>);
      phi_[i] = minimum(maximum(f_[i], z[i] - unknowns[i].upper), z[i] - unknowns[i].lower);
    }
    measure_discs(0);
    residual = 0;
    for (const T miss : phi_) residual = maximum(residual, absolute(miss));
    for (int i = 0; i < n_; ++i) phi_[i] = bounded(z[i], shifted(i, sigma_), unknowns[i]);
    measure_discs(sigma_);
    T sum = 0;
    for (const T miss : phi_) sum += miss * miss;
    if (!finite(sum)) return residual = opaque(infinity<T>);
    return square_root(sum);
  }

  T evaluate(auto& system) {
    system.evaluate(z.data(), f_.data());
    return measure();
  }

  bool find_direction(auto& system) {
    std::fill(matrix_.begin(), matrix_.end(), T(0));
    system.differentiate(z.data(), [this](int i, int j, T slope) { entry(i, j) += slope; });
    for (int i = 0; i < n_; ++i) {
      entry(i, i) += sigma_ * unknowns[i].weight;
      step_[i] = -phi_[i];
      if (!finite(unknowns[i].lower) && !finite(unknowns[i].upper)) continue;
      const auto pair = variables(Vec{z[i], shifted(i, sigma_)});
      const auto slope = bounded(pair[0], pair[1], unknowns[i]).slope;
      for (int j = first_column(i); j <= last_column(i); ++j) entry(i, j) *= slope[1];
      entry(i, i) += slope[0];
    }
    for (const Disc& disc : discs) chain(disc);
    if (banded_) return solve_banded(matrix_.data(), band, n_, step_.data());
    if (!lu_factor(matrix_.data(), pivots_.data(), n_)) return false;
    lu_solve(matrix_.data(), pivots_.data(), n_, step_.data());
    return true;
  }

  /// Turns the disc's rows of ∂F into those of ∂(z − Π(z − F)).
  void chain(const Disc& disc) {
    const auto x = variables(join(trial_point(disc, sigma_), Vec{z[disc.normal]}));
    const auto slope = slopes(onto_disc(x.template segment<0, 3>(), x[3], disc.friction));
    const int last = disc.first + disc.count - 1;
    for (int j = first_column(last); j <= last_column(disc.first); ++j) {
      Vec<T, 4> inner{0, 0, 0, T(j == disc.normal)};
      for (int i = disc.first; i <= last; ++i) inner[i - disc.first] = T(i == j) - entry(i, j);
      for (int i = disc.first; i <= last; ++i) {
        entry(i, j) = T(i == j) - dot(slope[i - disc.first], inner);
      }
    }
  }

  bool search(auto& system, T& merit) {
    base_ = z;
    T length = 1;
    for (int cut = 0; cut < 8; ++cut, length /= 2) {
      for (int i = 0; i < n_; ++i) z[i] = base_[i] + length * step_[i];
      const T trial = evaluate(system);
      if (finite(trial) && (!line_search || trial <= (1 - T(1e-4) * length) * merit)) {
        merit = trial;
        return true;
      }
    }
    residual = opaque(infinity<T>);
    return false;
  }

  int n_ = 0, stride_ = 0;
  bool banded_ = false;
  T sigma_ = 0;
  std::vector<T> matrix_, f_, phi_, step_, base_, centre_;
  std::vector<int> pivots_;
};

}  // namespace stiction::detail
