// Auto's choice, for each island, between more sweeps and a factorisation.
//
// Costs are counted from the island's sizes, in its own sweeps. The clock only ever rules Newton
// out, under a time limit that it could not meet.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "stiction/core/detail/elementary.hpp"
#include "stiction/solvers/admm.hpp"
#include "stiction/solvers/detail/convex/convex_attempt.hpp"
#include "stiction/solvers/detail/passes/active_set_turns.hpp"
#include "stiction/solvers/newton.hpp"

namespace stiction::detail {

/// Predicts the sweeps to a tolerance from the fall of the error since an earlier look.
template <class T, int FirstLook>
class Forecast {
 public:
  /// Looks are a factor 1.5 apart. Between them there is no forecast, and it returns −1.
  [[gnu::noinline]] T sweeps_left(int sweeps, T error, T tolerance) {
    least_ = minimum(least_, error);
    if (sweeps < next_) return -1;
    const T fall = logarithm(then_ / least_) / static_cast<T>(sweeps - at_);
    const bool first = at_ == 0;
    then_ = least_;
    at_ = sweeps;
    next_ = sweeps + sweeps / 2;
    if (first) return -1;
    if (!(fall > 0)) return huge<T>;
    return maximum(logarithm(least_ / maximum(tolerance, tiny<T>)) / fall, T(0));
  }

 private:
  T least_ = huge<T>, then_ = huge<T>;
  int at_ = 0;
  long long next_ = FirstLook;
};

template <class T, int FirstLook = 10>
struct AutoNote : IslandNote<T> {
  Forecast<T, FirstLook> forecast;
  T cost;  ///< Of Newton's method, in sweeps: 0, then a lower bound, and then from the analysis.
  T convex_cost;  ///< Likewise of its convex form.
};

/// Newton and ADMM in turns, while a turn of both halves the residual.
template <class T, int D, int V>
void finish_by_factorising(ProximalRun<T, D, V>& work) {
  // A polish starts with a σ that already reaches the slowest mode. Where light bodies carry a
  // heavy one, that is as slow as F(0) is small beside the load.
  const T slowest = epsilon<T> / maximum(work.island().noise(), epsilon<T>);
  const T sigma = work.polish ? maximum(minimum(slowest, T(3e-3)), 100 * epsilon<T>) : T(0.01);
  for (T before = huge<T>; work.running(); before = work.best_shortfall()) {
    work.run([&] { ProximalNewton(work).run(sigma); });
    work.run([&] { ProximalAdmm(work).run(2000); });
    if (!(work.best_shortfall() < before / 2)) break;
  }
}

/// Decides, between sweeps, which islands to factorise.
template <class Run>
class AutoChoice {
  using T = typename Run::Number;
  using N = typename Run::Operator;
  /// A list of pooled rows is swept a block at a time, and its convex form works in lanes. So that
  /// pays far sooner.
  static constexpr bool eager = TriesConvexForm<Run> && N::pooled && !N::dense;
  using Note = AutoNote<T, eager ? 4 : 10>;
  using Factoriser = IslandFactoriser<Run, Note>;

 public:
  AutoChoice(Run& run, const auto& /*wishes*/)
      : run_(&run),
        factoriser_(run, false, TriesConvexForm<Run> ? small_convex_bytes : 0),
        aim_(run.aim()) {
    solve_locally(true);
    if (!may_polish() || !factoriser_.prepare()) return;
    for (int k = 0; k < std::ssize(run.islands().all) && run.running(); ++k) polish_if_at_rest(k);
    aim_ = run.aim();
    if (run.running()) run.settle();
  }

  AutoChoice(const AutoChoice&) = delete;
  AutoChoice& operator=(const AutoChoice&) = delete;
  ~AutoChoice() { solve_locally(false); }

  bool watch(Run& /*run*/, T change) {
    const int done = run_->shared_sweeps();
    if constexpr (TakesActiveSetSteps<Run>) {
      if (active_sets_.are_due(*run_, change, aim_)) {
        const bool going = active_sets_.take(*run_, factoriser_);
        aim_ = run_->aim();
        return going;
      }
    }
    const T left = forecast_.sweeps_left(done, square_root(change), aim_);
    const bool slow = left >= 0 && worth(left) > least_cost;
    const bool jam =
        std::exchange(course_changes_, run_->course_changes()) != run_->course_changes();
    if (jam) solve_locally(false);  // It is shared out by small steps.
    if (!(slow || jam) || done > run_->settings().max_sweeps - 40 || !factoriser_.prepare()) {
      return true;
    }
    // The sweeps' change tells of one island, but of several only that some are slow.
    const bool alone = run_->sweeping() == 1;
    if (!alone && !run_->review()) return false;
    const Span<IslandState<T>> islands = run_->islands().all;
    for (int k = 0; k < std::ssize(islands) && run_->running(); ++k) {
      if (islands[k].done || islands[k].aside) continue;
      const T own = alone ? left
                          : factoriser_.note(k).forecast.sweeps_left(
                                done, run_->shortfall(islands[k]), run_->aim(islands[k]));
      // Sweeps take long over a jam, and share it out only roughly.
      if (!(own >= 0) && !islands[k].jammed) continue;
      const T sweeps = worth(islands[k].jammed ? huge<T> : own);
      if (!(sweeps > least_cost && solve_convex(k, sweeps, false))) consider(k, sweeps);
    }
    aim_ = run_->aim();
    return run_->running() && run_->settle();
  }

 private:
  static constexpr T newton_iterations = 20;  // Typical of a whole solve.
  static constexpr T least_cost =
      eager ? 20 : 150;                 // In sweeps. No island is cheaper to factorise.
  static constexpr T most_spare = 500;  // In sweeps.
  /// The dearest Newton solve that is spent on an island at rest.
  static constexpr T most_polish_cost = 6000;

  /// Assume at least as many sweeps again as have been done, but no more than four times what the
  /// sweep limit leaves.
  T worth(T left) const {
    const auto done = static_cast<T>(run_->shared_sweeps());
    return minimum(maximum(left, done), 4 * (static_cast<T>(run_->settings().max_sweeps) - done));
  }

  /// See local_solver.hpp. A user's law may want something else than u = 0 inside the cone.
  void solve_locally([[maybe_unused]] bool on) const {
    using TheLaw = typename N::Law;
    if constexpr (N::listed && Run::may_allocate &&
                  (std::is_same_v<TheLaw, Relaxed> || ExactLaw<TheLaw>)) {
      run_->delassus().solve_locally(on);
    }
  }

  /// In blocks.
  std::size_t most_polished() const { return 1024 + run_->delassus().constraint_count() / 32; }

  /// An island is at rest if its speeds are below this share of their change. A robot that is still
  /// settling gains nothing from a polish, so it must be as slow as the sweeps' errors alone leave
  /// it.
  T rest_share() const {
    const T tolerance = run_->settings().tolerance;
    return (N::pooled ? 10 * tolerance : T(0.03)) + 10 * tolerance;
  }

  /// A quick test, before the constraints are sorted by island.
  bool may_polish() const {
    constexpr bool quick = N::dense || (N::listed && !N::has_sparse_rows);
    bool warm = false;
    for (const IslandState<T>& island : run_->islands().all) {
      if (!island.warm || island.done) continue;
      if (std::size_t{island.size} > most_polished() && !has_convex_form(island)) continue;
      if (!quick || run_->beyond_reach(island)) return true;
      warm = true;
    }
    if (!quick || !warm) return false;
    const N& delassus = run_->delassus();
    const T* free = delassus.free_velocities().data();
    const T share = rest_share();
    bool slow = false;
    for (const T change : delassus.body_changes())
      slow |= absolute(*free++ + change) < share * absolute(change);
    return slow;
  }

  /// Sweeps stop just under the tolerance, and what they leave comes back in the next step as new
  /// gaps and speeds, for ever. Newton's method gets well under it, and the steps after need
  /// nothing. Nor can sweeps tell when to stop if the tolerance is beyond reach: rounding hides
  /// their slowest errors. A large problem spreads that over several steps.
  void polish_if_at_rest(int k) {
    if (!run_->islands().all[k].warm || run_->islands().all[k].done) return;
    const auto& delassus = run_->delassus();
    const Selection chosen = factoriser_.selection(k);
    const std::size_t blocks = polished_ + chosen.constraints.size();
    if (blocks > most_polished() && !has_convex_form(run_->islands().all[k])) return;
    T speed = 0, change = 0;
    chosen.for_each(delassus, [&](const auto& block) {
      block.for_each_moved([&](int first, int count) {
        for (int at = first; at < first + count; ++at) {
          speed += absolute(delassus.free_velocities()[at] + delassus.body_changes()[at]);
          change += absolute(delassus.body_changes()[at]);
        }
      });
    });
    const bool at_rest = speed < rest_share() * change;
    if (!at_rest && !run_->beyond_reach(run_->islands().all[k])) return;
    const T sweeps = minimum(most_polish_cost, worth(huge<T>));
    if (solve_convex(k, sweeps, true) || blocks > most_polished()) return;
    polished_ = blocks;
    consider(k, sweeps, true);
  }

  static bool has_convex_form([[maybe_unused]] const IslandState<T>& island) {
    if constexpr (TriesConvexForm<Run>)
      return island.size <= 16 * most_convex_bodies && ConvexAttempt<Run>::bears_load(island);
    return false;
  }

  /// Says whether that has left nothing to do for now.
  bool solve_convex([[maybe_unused]] int k, [[maybe_unused]] T worth,
                    [[maybe_unused]] bool polish) {
    if constexpr (TriesConvexForm<Run>) {
      Note& note = factoriser_.note(k);
      IslandState<T>& island = run_->islands().all[k];
      if (island.jammed || !(note.convex_cost < worth)) return false;
      ConvexAttempt<Run> attempt(*run_, island, note.attempts.effort, factoriser_.selection(k));
      note.convex_cost = huge<T>;
      factoriser_.with_memory(k, true, [&](Arena& arena, Budget& budget, Space /*space*/) {
        note.convex_cost = attempt.solve(arena, budget, worth, polish);
        return Code::ok;
      });
      if (island.done && polish) run_->rest = Resting::polished;
      if (island.done) return true;
      run_->rejoin(note.attempts.effort);
      if (attempt.changed) run_->start_afresh();
      return !run_->running();
    }
    return false;
  }

  [[gnu::noinline]] void consider(int k, T worth, bool polish = false) {
    Note& note = factoriser_.note(k);
    IslandState<T>& island = run_->islands().all[k];
    const RowCounts size = factoriser_.counts(k);
    const auto price = [](const ProximalCosts<T>& costs) {
      return newton_iterations * (costs.factors + costs.pass);
    };
    if (note.cost == 0) {
      note.cost = price(ProximalCosts<T>::template of<N>(size, 0));
    }
    const auto pays = [&] {
      const auto done = static_cast<T>(run_->shared_sweeps());
      const T share =
          static_cast<T>(size.blocks) / static_cast<T>(run_->delassus().constraint_count());
      // Early rates mislead, so a tenth of the price is spent on sweeps first.
      return note.cost < worth && (polish || island.jammed || done >= note.cost / 10) &&
             note.cost <= run_->work_left(note.attempts.effort) &&
             note.cost * share * run_->seconds_spent() / (done + 1) <= run_->seconds_left() / 2;
    };
    if (!pays()) return;
    bool handed_back = false;
    const Code code = factoriser_.attempt(
        k,
        [&](const auto& work) {
          note.cost = price(work.costs);
          return pays();
        },
        [&](auto& work) {
          work.polish = polish;
          if (!polish && run_->sweeping() == 1)
            work.spare = minimum(run_->work_left({}) / 40, most_spare);
          finish_by_factorising(work);
          handed_back = work.handed_back;
          if (polish && !island.jammed) run_->rest = Resting::polished;
        });
    if (code != Code::ok) note.cost = huge<T>;
    if (handed_back) {
      note.cost = huge<T>;
      run_->rejoin(note.attempts.effort);
      run_->start_afresh();
    } else if (note.given_up && run_->running()) {
      island.finish(Code::stalled);
    }
  }

  Run* run_;
  Factoriser factoriser_;
  decltype(Note::forecast) forecast_;
  [[no_unique_address]] ActiveSetTurns<Run> active_sets_;
  T aim_;
  int course_changes_ = 0;
  std::size_t polished_ = 0;  ///< Blocks.
};

}  // namespace stiction::detail
