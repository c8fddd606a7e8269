// What the proximal methods, Newton and ADMM, share: the problem's rows and cones, a linear solver,
// and the best iterate so far.
#pragma once

#include <cstddef>

#include "stiction/solvers/detail/linear/linear_solver.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"
#include "stiction/solvers/scheme.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

/// D and V are those of the LinearSolver.
template <class T, int D, int V>
class ProximalRun {
  static constexpr int method_fields = 9, own_fields = 3;

 public:
  using Rows = Vec<T, D>;
  using Field = FieldOf<T, D>;

  /// What it takes from the workspace, with a dense factorisation.
  static constexpr std::size_t bytes(const RowCounts& counts, std::size_t cone_numbers) {
    return BlockRows<T, D>::bytes(counts) + BlockCones<T, D>::bytes(counts.blocks, cone_numbers) +
           Arena::bytes<Coefficients<T, D>>(counts.blocks) +
           Arena::bytes<Rows>((method_fields + own_fields) * counts.blocks) +
           DenseSpace<T, D>::bytes(counts);
  }

  /// Exports the run's problem. False if no space of the linear solver fits the workspace and the
  /// memory limit.
  template <class Run>
    requires WholeOperator<typename Run::Operator>
  bool load(Run& run) {
    rows = run.delassus().export_rows();
    cones = run.delassus().export_cones(rows, Split{});
    monitor_ = &run;
    state_ = run.delassus().state();
    confirm_ = [](Monitor<T>& monitor) { return static_cast<Run&>(monitor).confirm(); };

    Arena& arena = run.delassus().backend().arena();
    coefficients = arena.zeroed<Coefficients<T, D>>(rows.blocks.size());
    fields_ = arena.zeroed<Rows>((method_fields + own_fields) * rows.blocks.size());
    if (arena.failed()) return false;
    inside_ = field(method_fields);
    velocities_ = field(method_fields + 1);
    best_ = field(method_fields + 2);
    return linear.analyse(rows, monitor_->settings().memory_limit, arena);
  }

  /// Scratch space for the method that is running.
  Field field(int number) const {
    return fields_.subspan(number * rows.blocks.size(), rows.blocks.size());
  }

  /// The run's impulses and their velocities, as the point to start from and to beat.
  void start(Field impulses, Field u) {
    for (int i = 0; i < rows.size(); ++i) impulses[i] = rows.read(state_, i);
    measure(impulses, impulses, u);
  }

  /// Counts an iteration that reached these impulses, and says whether to go on.
  bool next(Field impulses) {
    const Measure<T> now = measure(impulses, inside_, velocities_);
    const bool more = monitor_->count(now.residual, now);
    if (monitor_->converged(now.residual)) {
      rows.write(inside_, state_);
      if (confirm_(*monitor_)) return false;
    }
    return more;
  }

  /// Leaves the best γ in the run, unless that has converged. Its δ is then out of date.
  void finish() const {
    if (monitor_->outcome() != Code::ok && best_residual_ < huge<T>) rows.write(best_, state_);
  }

  T best_residual() const { return best_residual_; }
  const Monitor<T>& monitor() const { return *monitor_; }

  BlockRows<T, D> rows;
  BlockCones<T, D> cones;
  LinearSolver<T, D, V> linear;
  Span<Coefficients<T, D>> coefficients;

 private:
  /// Brings the impulses into their cones, and keeps them if they are the best so far.
  Measure<T> measure(Field impulses, Field inside, Field u) {
    for (int i = 0; i < rows.size(); ++i) inside[i] = cones[i].project(impulses[i]);
    rows.multiply(inside, u, true);
    const Measure<T> now = cones.measure(rows, inside, u);
    if (below(now.residual, best_residual_)) {
      copy_to(best_, inside);
      best_residual_ = now.residual;
    }
    return now;
  }

  Monitor<T>* monitor_ = nullptr;
  State<T> state_;
  bool (*confirm_)(Monitor<T>&) = nullptr;
  Field fields_, inside_, velocities_, best_;
  T best_residual_ = huge<T>;
};

/// Reports a stall after so many iterations that did not halve the best residual.
template <class T, int D, int V>
class StallDetector {
 public:
  StallDetector(const ProximalRun<T, D, V>& work, int iterations)
      : work_(&work), limit_(iterations) {}

  /// The iterations since the best residual last halved.
  int waited() {
    if (work_->best_residual() < mark_ / 2 || marked_at_ < 0) {
      mark_ = work_->best_residual();
      marked_at_ = work_->monitor().sweeps();
    }
    return work_->monitor().sweeps() - marked_at_;
  }
  /// Near round-off there is little left to wait for.
  bool keep_going() {
    const bool at_round_off = work_->best_residual() < 1000 * epsilon<T>;
    return work_->monitor().running() && waited() <= (at_round_off ? limit_ / 50 : limit_);
  }

 private:
  const ProximalRun<T, D, V>* work_;
  int limit_;
  T mark_ = 0;
  int marked_at_ = -1;
};

template <class Run>
using ProximalRunFor = ProximalRun<typename Run::Number, Run::Operator::most_rows,
                                   tile_dof(Run::Operator::most_dof, Run::may_allocate)>;

/// Runs a method on its own until it ends the run or gives up.
template <class Run>
void run_proximal(Run& run, const auto& method) {
  ProximalRunFor<Run> work;
  if (!work.load(run)) {
    run.end(Code::out_of_storage);
    return;
  }
  method(work);
  work.finish();
}

}  // namespace STICTION_ISA

inline constexpr Scratch proximal_scratch{.factorises_small = true, .factorises_large = true};

}  // namespace stiction::detail
