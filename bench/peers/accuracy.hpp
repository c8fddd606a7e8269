// The time from a cold start to a residual, which is recomputed from each solver's impulses.
#pragma once

#include <cmath>
#include <cstdio>
#include <list>
#include <utility>

#include "support/race.hpp"
#include "support/rounds.hpp"

namespace bench {

class Accuracy {
 public:
  static constexpr double goal = 1e-3;

  explicit Accuracy(Course& course) : course_(&course) {}

  /// A solver that `stops_itself` is given the goal as its tolerance. A peer's own test measures
  /// something else, so it is told beforehand how few sweeps are enough, at no cost.
  void add(const Entrant& entrant, bool stops_itself = false) {
    Entry& entry = entries_.emplace_back(Entry{entrant});
    add_timed(name_of(entrant), [this, &entry, stops_itself] {
      if (!entry.solver) {
        entry.solver = entry.entrant.make(course_->scene());
        entry.allowed = stops_itself ? most_sweeps : fewest_sweeps(entry);
      }
      // Every solver gets about the same time to meet a quiet spell of the machine.
      double least = Times::none;
      for (double spent = 0; spent < 0.5;) {
        const Outcome outcome = run(entry, entry.allowed);
        entry.sweeps = outcome.sweeps;
        least = std::fmin(least, outcome.seconds);
        spent += outcome.seconds;
      }
      return least;
    });
  }

  /// NaN if the solver was left out, or fell short of the goal.
  double seconds(const Entrant& entrant) const {
    for (const Entry& entry : entries_) {
      if (entry.entrant.name != entrant.name || !(entry.residual <= goal)) continue;
      return least_seconds(name_of(entrant));
    }
    return Times::none;
  }

  void print_table() const {
    bool first = true;
    for (const Entry& entry : entries_) {
      if (!entry.solver) continue;
      if (std::exchange(first, false)) {
        std::printf("%s, from a cold start to a residual of %g\n  %-28s %9s %8s %9s\n",
                    course_->name.c_str(), goal, "", "ms", "sweeps", "residual");
      }
      std::printf("  %-28s %9.2f %8d %9.2e%s\n", entry.entrant.name.c_str(),
                  1e3 * least_seconds(name_of(entry.entrant)), entry.sweeps, entry.residual,
                  entry.residual <= goal ? "" : "  not reached");
    }
    if (!first) std::printf("\n");
  }

 private:
  static constexpr int most_sweeps = 1 << 15;

  struct Entry {
    Entrant entrant;
    std::unique_ptr<Solver> solver{};
    int allowed = 0;
    int sweeps = 0;
    double residual = Times::none;
  };

  std::string name_of(const Entrant& entrant) const {
    return "accuracy/" + course_->name + "/" + entrant.name;
  }

  Outcome run(Entry& entry, int sweeps) const {
    const Outcome outcome = entry.solver->run({sweeps, goal});
    entry.residual =
        residual(course_->scene(), entry.solver->answer().impulses, entry.entrant.model);
    return outcome;
  }

  /// To within 4 %, by doubling and then bisection.
  int fewest_sweeps(Entry& entry) const {
    const auto enough = [&](int sweeps) {
      run(entry, sweeps);
      return entry.residual <= goal;
    };
    int high = 32;
    for (; !enough(high); high *= 2) {
      if (high == most_sweeps) return high;
    }
    for (int low = high == 32 ? 0 : high / 2; high - low > 1 + high / 25;) {
      const int middle = (low + high) / 2;
      (enough(middle) ? high : low) = middle;
    }
    return high;
  }

  Course* course_;
  std::list<Entry> entries_;
};

}  // namespace bench
