// Whole Newton steps on one island of a formed N, from where the first sweeps have got to.
// With x = γ − ρ u, each block is taken to stay as it is:
//
//   at a bound, or open    γ = Π(x),
//   inside its cone        u = 0,
//   sliding                u_n = 0 and γ_t = μ γ_n x_t / ‖x_t‖.
//
// That is Alart and Curnier's form with no line search and no rounds, so a step costs a few sweeps.
// It ends most of a robot's solves in a few steps. Where it does not, it gives up, and newton.hpp
// has the method that gets there.
#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "stiction/cones/coulomb.hpp"
#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/problem/detail/block_rows.hpp"
#include "stiction/problem/detail/packed/body_set.hpp"
#include "stiction/problem/problem.hpp"
#include "stiction/solvers/detail/sweep/monitor.hpp"

namespace stiction::detail {

template <class... X>
constexpr bool all_round(TypeList<X...> /*constraints*/) {
  return ((ConeOf<X>::dimension == 1 ||
           std::is_same_v<ConeOf<X>, Coulomb<double, ConeOf<X>::dimension>>) &&
          ...);
}

template <class Run, class N = typename Run::Operator>
concept TakesActiveSetSteps =
    Run::may_allocate && N::dense && N::pooled && ExactLaw<typename N::Law> &&
    std::is_same_v<typename N::Number, double> && all_round(typename N::Types{});

constexpr std::size_t active_set_bytes(std::size_t rows) {
  const std::size_t stride = whole_lines<double>(rows + 1);
  return 2 * Arena::bytes<double>(rows * stride) + 8 * Arena::bytes<double>(stride) +
         2 * Arena::bytes<int>(rows);
}

inline namespace STICTION_ISA {

template <TakesActiveSetSteps Run>
class ActiveSetSteps {
  using S = Wide<double>;
  static constexpr int lanes = native_width<double>;

 public:
  /// Of one step on so many rows, in sweeps of them.
  static double price(std::size_t rows) { return 2 + static_cast<double>(rows) / 12; }

  /// Of no use if the arena has failed.
  ActiveSetSteps(Run& run, Arena& arena, const Selection& chosen, std::size_t rows)
      : run_(&run),
        chosen_(chosen),
        size_(static_cast<int>(rows)),
        stride_(whole_lines<double>(rows + 1)) {
    for (double** matrix : {&n_, &system_})
      *matrix = arena.uninitialised<double>(rows * stride_).data();
    for (double** vector : {&impulses_, &u_, &bias_, &rho_, &change_, &best_, &held_, &inverses_})
      *vector = arena.zeroed<double>(stride_).data();
    for (int** list : {&places_, &active_}) *list = arena.uninitialised<int>(rows).data();
  }

  /// Says whether it has given the island better impulses, and marks it if it is done.
  [[gnu::noinline]] bool solve(IslandState<double>& island, Effort<double>& effort) {
    load();
    measure(island);
    const double start = run_->shortfall(island);
    double least = start, last = start, caution = 1;
    Figures<double> figures = island.now;
    bool done = run_->converged(island, enough);
    for (int steps = 0; !done && steps < most_steps; ++steps) {
      if (run_->work_left(effort) < price(size_) || run_->limit_reached(effort) != Code::ok) break;
      ++effort.iterations;
      effort.work += price(size_);
      if (!step(caution * minimum(give * island.residual(), most_give))) break;
      measure(island);
      // Sets that follow one another in a cycle are broken up by shorter steps.
      const double now = run_->shortfall(island);
      caution = now > std::exchange(last, now) ? 2 * caution : maximum(caution / 1.3, 1.0);
      done = run_->converged(island, enough);
      if (done || now < least) {
        least = now;
        figures = island.now;
        std::copy_n(impulses_, size_, best_);
      }
      if (!run_->report(effort, run_->islands())) break;
    }
    island.now = figures;
    if (done) island.finish(Code::ok);
    if (!(least < start)) return false;
    for_each([&]<class Block>(const Block& block, int at) {
      block.set_impulse(run_->delassus().state(),
                        into_cone(block.cone(), to_vec<double, Block::dimension>(best_ + at)));
    });
    return true;
  }

 private:
  /// Its residual rises and falls on the way, so there is no telling earlier that it will fail.
  static constexpr int most_steps = 30;
  /// Of the tolerance. The run confirms it within the cones.
  static constexpr double enough = 0.3;
  /// Times the residual, it is the share of its N_kk by which a row yields in a step. That keeps
  /// redundant rows from running away, and vanishes towards the solution.
  static constexpr double give = 0.03, most_give = 0.01;

  /// Calls use(block, its first row here).
  STICTION_INLINE void for_each(const auto& use) const {
    int at = 0;
    chosen_.for_each(run_->delassus(), [&](const auto& block) STICTION_INLINE_LAMBDA {
      use(block, at);
      at += block.dimension;
    });
  }
  double* row(double* matrix, int i) const { return matrix + i * stride_; }

  void load() {
    for_each([&](const auto& block, int at) {
      for (int k = 0; k < block.dimension; ++k)
        places_[at + k] = static_cast<int>(block.first_row()) + k;
    });
    for_each([&](const auto& block, int at) {
      const auto impulse = block.impulse(run_->delassus().state());
      double tangent = tiny<double>;
      for (int k = 0; k < block.dimension; ++k) {
        double* const own = row(n_, at + k);
        for (int j = 0; j < size_; ++j) own[j] = block.formed_entry(k, places_[j]);
        std::fill(own + size_, own + stride_, 0.0);
        own[at + k] += block.compliance()[k];
        if (k > 0) tangent = maximum(tangent, own[at + k]);
        impulses_[at + k] = impulse[k];
        bias_[at + k] = block.bias()[k];
      }
      rho_[at] = reciprocal_or(row(n_, at)[at], 1.0);
      for (int k = 1; k < block.dimension; ++k) rho_[at + k] = 1 / tangent;
    });
  }

  /// sum = first + N x
  void multiply(const double* first, const double* x, double* sum) const {
    for (int at = 0; at < size_; at += lanes) {
      S part = detail::load<S>(first + at);
      for (int j = 0; j < size_; ++j) part = part + S(x[j]) * detail::load<S>(row(n_, j) + at);
      store(sum + at, part);
    }
  }

  void measure(IslandState<double>& island) {
    multiply(bias_, impulses_, u_);
    island.now = {};
    for_each([&]<class Block>(const Block& block, int at) {
      const auto cone = block.cone();
      const auto own = block_figures(
          cone, to_vec<double, Block::dimension>(impulses_ + at),
          Run::Operator::Law::velocity(cone, to_vec<double, Block::dimension>(u_ + at)),
          block.scales());
      island.now = {island.now.square + own.square, maximum(island.now.error, own.error),
                    island.now.load + own.load, 0};
    });
  }

  /// False if its system is singular.
  bool step(double sigma) {
    // The rows that are held go first, since their change moves the others.
    count_ = 0;
    for_each([&]<class Block>(const Block& block, int at) {
      const double x = impulses_[at] - rho_[at] * u_[at];
      double held = 0;
      if constexpr (Block::dimension == 1) held = block.cone().project({x})[0];
      const bool active = Block::dimension == 1 ? held == x : x > 0;
      for (int k = 0; k < Block::dimension; ++k) {
        change_[at + k] = active ? 0 : held - impulses_[at + k];
        if (active) active_[count_++] = at + k;
      }
    });
    multiply(u_, change_, held_);
    for (int i = 0; i < count_; ++i) {
      double* const own = row(system_, i);
      const double* const given = row(n_, active_[i]);
      for (int at = count_ / lanes * lanes; at <= count_; at += lanes) store(own + at, S(0));
      for (int j = 0; j < count_; ++j) own[j] = given[active_[j]];
      own[i] += sigma / rho_[active_[i]];
      own[count_] = -held_[active_[i]];
    }
    int first = 0;
    for_each([&]<class Block>(const Block& block, int at) {
      if (first == count_ || active_[first] != at) return;
      if constexpr (Block::dimension > 1)
        slide<Block::dimension - 1>(block.cone().friction, at, first);
      first += Block::dimension;
    });
    if (!eliminate()) return false;
    for (int i = 0; i < size_; ++i) impulses_[i] += change_[i];
    return true;
  }

  /// If a contact slides along d, its tangents' rows N Δ = −u become
  ///   (I − P) Δ_t + ρ P (N Δ + u − u₀) − μ d Δ_n = μ γ_n d − γ_t,    P = (I − d d') μ x_n / ‖x_t‖.
  template <int Size>
  void slide(double friction, int at, int first) {
    const auto impulse = to_vec<double, Size>(impulses_ + at + 1),
               u = to_vec<double, Size>(u_ + at + 1);
    const double rho = rho_[at + 1], bound = friction * (impulses_[at] - rho_[at] * u_[at]);
    const auto x = impulse - rho * u;
    const double size = norm(x);
    // A slip that would turn round sticks first.
    if (bound > 0 && (size <= bound || dot(x, impulse) < 0)) return;
    const auto along = reciprocal_or(size, 0.0) * x;
    const double share = bound * reciprocal_or(size, 0.0);
    Vec<double*, Size> rows;
    for (int k = 0; k < Size; ++k) {
      rows[k] = row(system_, first + 1 + k);
      rows[k][first + 1 + k] -= 1 / rho;
      rows[k][count_] += u[k];
    }
    for (int j = 0; j <= count_; j += lanes) {
      S sum(0);
      for (int k = 0; k < Size; ++k) sum = sum + S(along[k]) * detail::load<S>(rows[k] + j);
      for (int k = 0; k < Size; ++k)
        store(rows[k] + j, S(rho * share) * (detail::load<S>(rows[k] + j) - S(along[k]) * sum));
    }
    for (int k = 0; k < Size; ++k) {
      rows[k][first + 1 + k] += 1;
      rows[k][first] -= friction * along[k];
      rows[k][count_] += friction * impulses_[at] * along[k] - impulse[k];
    }
  }

  /// Gauss's method, on whole registers. The matrix is positive definite but for its sliding
  /// contacts, so it takes the pivots as they come.
  bool eliminate() {
    for (int k = 0; k < count_; ++k) {
      double* const top = row(system_, k);
      if (!is_normal(top[k])) return false;
      const double inverse = 1 / top[k];
      for (int i = k + 1; i < count_; ++i) {
        double* const own = row(system_, i);
        const S factor(own[k] * inverse);
        for (int j = (k + 1) / lanes * lanes; j <= count_; j += lanes)
          store(own + j, detail::load<S>(own + j) - factor * detail::load<S>(top + j));
      }
      inverses_[k] = inverse;
    }
    for (int k = count_ - 1; k >= 0; --k) {
      const double own = change_[active_[k]] = row(system_, k)[count_] * inverses_[k];
      for (int i = 0; i < k; ++i) row(system_, i)[count_] -= row(system_, i)[k] * own;
    }
    return true;
  }

  Run* run_;
  Selection chosen_;
  int size_, count_ = 0;  ///< Its rows, and those that are active.
  std::ptrdiff_t stride_;
  double *n_, *system_;  ///< The latter has its right-hand side beside it.
  double *impulses_, *u_, *bias_, *rho_, *change_, *best_, *inverses_;
  double* held_;  ///< u, once the rows that are held have changed.
  int *places_, *active_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
