// What the proximal methods, Newton and ADMM, share while they solve one island: its rows and
// cones, a linear solver, the count of their work, and the best iterate so far.
#pragma once

#include <cstddef>
#include <utility>

#include "stiction/problem/detail/block_cones.hpp"
#include "stiction/solvers/detail/linear/linear_solver.hpp"
#include "stiction/solvers/detail/passes/list.hpp"
#include "stiction/solvers/detail/sweep/monitor.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction::detail {

/// What the parts of a proximal method cost, in sweeps of the island. The weights are rough
/// nanoseconds.
template <class T>
struct ProximalCosts {
  T sweep, pass, factors;

  /// Rigid bodies are swept in lanes.
  template <class N>
  static ProximalCosts of(const RowCounts& counts, T multiply_adds) {
    const auto blocks = static_cast<T>(counts.blocks), rows = static_cast<T>(counts.rows);
    const T products = static_cast<T>(counts.entries) * N::most_rows / 3;
    const T sweep = N::dense ? 100 + 14 * rows + rows * rows / 16
                             : (25 * blocks + products) / (N::listed || N::most_dof == 0 ? 1 : 4);
    return {sweep, (400 * blocks + 3 * products) / sweep, multiply_adds / 6 / sweep};
  }

  /// A Newton iteration has one of each.
  T factorisation() const { return factors + 2 * pass / 3; }
  T iteration() const { return factors / 30 + pass / 3; }
};

/// What lasts from one attempt at an island to the next.
template <class T>
struct Attempts {
  Effort<T> effort;
  int count = 0;
};

inline namespace STICTION_ISA {

/// D and V are those of the LinearSolver.
template <class T, int D, int V>
class ProximalRun {
  using Relief = Passes::Relief<T, D>;
  static constexpr int method_fields = 9, own_fields = 3 + Relief::fields;

 public:
  using Rows = Vec<T, D>;
  using Field = FieldOf<T, D>;

  /// What it takes from its arena.
  static constexpr std::size_t bytes(const RowCounts& counts, bool dense) {
    return bytes_of([&](auto& arena) {
             BlockRows<T, D>().allocate(arena, counts);
             BlockCones<T, D>().allocate(arena, counts);
             (void)allocate(arena, counts.blocks);
           }) +
           (dense ? DenseSpace<T, D>::bytes(counts) : 0);
  }

  ProximalRun(Monitor<T>& monitor, const IslandTable<T>& islands, IslandState<T>& island,
              Attempts<T>& attempts)
      : monitor_(&monitor), islands_(&islands), island_(&island), attempts_(&attempts) {}

  /// Exports the island, and analyses its matrix. False if that passes the arena or the budget.
  template <class N>
  bool load(Arena& arena, Budget& budget, Space space, const N& delassus, const Selection& chosen) {
    rows = {arena, delassus, chosen};
    if (arena.failed()) return false;
    cones = {arena, delassus, chosen, rows, Split{}};
    state_ = delassus.state();
    std::tie(coefficients, fields_) = allocate(arena, rows.blocks.size());
    if (arena.failed() || !linear.analyse(rows, budget, arena, space)) return false;
    inside_ = field(method_fields);
    velocities_ = field(method_fields + 1);
    best_ = field(method_fields + 2);
    relief_.connect(
        rows, cones, [this](int k) { return field(method_fields + 3 + k); }, velocities_);
    costs = ProximalCosts<T>::template of<N>(chosen.counts(delassus), linear.cost());
    return true;
  }

  /// Scratch space for the method that is running.
  Field field(int number) const {
    return fields_.subspan(number * rows.blocks.size(), rows.blocks.size());
  }

  /// Calls method() again after each jam that it has relieved. Leaves the best γ in the
  /// operator, whose δ is then out of date.
  void run(const auto& method) {
    for (bool again = true; again && running(); again = std::exchange(restart_, false)) {
      method();
      if (best_shortfall_ < huge<T>) rows.write(best_, state_);
    }
  }

  /// The island's impulses and their velocities, as the point to start from and to beat.
  [[gnu::noinline]] void start(Field impulses, Field u) {
    for (int i = 0; i < rows.size(); ++i) impulses[i] = rows.read(state_, i);
    measure(impulses, impulses, u);
    if (is_zero(first_shortfall_)) first_shortfall_ = best_shortfall_;
    relief_.mark(impulses);
  }

  /// Factorises the coefficients. False if they are singular.
  bool factorise() {
    attempts_->effort.work += costs.factorisation();
    return linear.factorise(coefficients);
  }

  /// Counts an iteration that reached these impulses, and says whether to go on.
  [[gnu::noinline]] bool next(Field impulses) {
    const T before = best_shortfall_;
    measure(impulses, inside_, velocities_);
    since_gain_ = best_shortfall_ < T(0.7) * before ? 0 : since_gain_ + 1;
    Effort<T>& effort = attempts_->effort;
    ++effort.iterations;
    effort.work += costs.iteration();
    if (!monitor_->report(effort, *islands_)) return false;
    const bool polishing =
        polish && effort.iterations < most_polishing &&
        (since_gain_ < 3 || best_shortfall_ > 2 * noise_) &&
        best_shortfall_ >
            maximum(noise_ / 2,
                    minimum(monitor_->settings().tolerance, loosest_at_rest<T>) * finest);
    if (best_meets_aim_ && !polishing) {
      // So near to rounding, the run's confirmation may differ, and more work would not help.
      const bool doubtful = polish && monitor_->settings().tolerance < 8 * noise_;
      island_->finish(relief_.relieved() || doubtful ? Code::stalled : Code::ok);
    } else if (!polishing && (monitor_->at_rounding(*island_, since_gain_ >= 3) ||
                              (polish && monitor_->beyond_reach(*island_) && near_rounding()))) {
      island_->finish(Code::stalled);
    } else if (const Code limit = monitor_->limit_reached(effort); limit != Code::ok) {
      island_->finish(limit);
    } else if (!(monitor_->seconds_left() > 0)) {
      monitor_->end(Code::time_limit);
    } else if (spare > 0 && best_shortfall_ > first_shortfall_ / 30) {
      handed_back = monitor_->work_left(effort) < spare + costs.factorisation();
    }
    return running();
  }

  /// Tests the drift of these impulses since the last call. If it shows a jam, that is relieved,
  /// and the method must return.
  [[gnu::noinline]] bool finds_jam(Field impulses) {
    const T tolerance = maximum(monitor_->settings().tolerance, epsilon<T>);
    if (!relief_.relieve(impulses, tolerance * tolerance * island_->reference / 4)) return false;
    best_shortfall_ = huge<T>;
    measure(impulses, inside_, velocities_);
    island_->jammed = restart_ = true;
    if (meets_aim()) island_->finish(Code::stalled);
    return true;
  }

  bool running() const { return monitor_->running() && !island_->done && !handed_back; }
  int iterations() const { return attempts_->effort.iterations; }
  const IslandState<T>& island() const { return *island_; }
  T best_shortfall() const { return best_shortfall_; }
  /// Whether the best iterate is so near to rounding that there is little left to wait for.
  bool near_rounding() const { return best_shortfall_ < maximum(1000 * epsilon<T>, 100 * noise_); }

  BlockRows<T, D> rows;
  BlockCones<T, D> cones;
  LinearSolver<T, D, V> linear;
  Span<Coefficients<T, D>> coefficients;
  ProximalCosts<T> costs{};
  /// Whether to go on past the tolerance while that is quick. It then starts near the solution.
  bool polish = false;
  /// If it has gained little, it stops short of the work limit by this much, which sweeps use
  /// better.
  T spare = 0;
  bool handed_back = false;

 private:
  /// A polish ends at this share of the tolerance, or after so many iterations.
  static constexpr T finest = T(1e-3);
  static constexpr int most_polishing = 16;

  static constexpr auto allocate(auto& arena, std::size_t blocks) {
    return std::pair{arena.template zeroed<Coefficients<T, D>>(blocks),
                     arena.template zeroed<Rows>((method_fields + own_fields) * blocks)};
  }

  /// The run confirms with other rounding, so each attempt aims lower than the last.
  bool meets_aim() const {
    return monitor_->converged(*island_, T(0.9) / static_cast<T>(1 << attempts_->count));
  }

  /// Brings the impulses into their cones, and keeps them if they are the best so far. A gain must
  /// be clear, or impulses that run away would count as ever better.
  [[gnu::noinline]] void measure(Field impulses, Field inside, Field u) {
    for (int i = 0; i < rows.size(); ++i) inside[i] = cones[i].project(impulses[i], cones[i].rho);
    rows.multiply(inside, u, true);
    island_->now = cones.measure(rows, inside, u);
    const T shortfall = monitor_->shortfall(*island_);
    // Within the noise the residual cannot rank iterates, and the later has less of a slow error.
    const bool blurred =
        below(shortfall, minimum(4 * island_->noise(), best_shortfall_ + island_->noise()));
    if (meets_aim() != best_meets_aim_ ? meets_aim()
                                       : blurred || below(shortfall, T(0.999) * best_shortfall_)) {
      best_meets_aim_ = meets_aim();
      copy_to(best_, inside);
      best_shortfall_ = shortfall;
      noise_ = island_->noise();
    }
  }

  Monitor<T>* monitor_;
  const IslandTable<T>* islands_;
  IslandState<T>* island_;
  Attempts<T>* attempts_;
  State<T> state_;
  Field fields_, inside_, velocities_, best_;
  Relief relief_;
  T first_shortfall_ = 0, best_shortfall_ = huge<T>, noise_ = 0;
  int since_gain_ = 0;
  bool best_meets_aim_ = false;
  bool restart_ = false;
};

/// Reports a stall after so many iterations that did not halve the best residual.
template <class T, int D, int V>
class StallDetector {
 public:
  StallDetector(const ProximalRun<T, D, V>& work, int iterations)
      : work_(&work), limit_(iterations) {}

  /// The iterations since the best residual last halved.
  int waited() {
    if (work_->best_shortfall() < mark_ / 2 || marked_at_ < 0) {
      mark_ = work_->best_shortfall();
      marked_at_ = work_->iterations();
    }
    return work_->iterations() - marked_at_;
  }
  bool keep_going() {
    return work_->running() && waited() <= (work_->near_rounding() ? limit_ / 50 : limit_);
  }

 private:
  const ProximalRun<T, D, V>* work_;
  int limit_;
  T mark_ = 0;
  int marked_at_ = -1;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
