// Times solvers on scenes. A sweep costs the difference between a long and a short solve, over
// the sweeps between them; the set-up is what is left of the short one.
#pragma once

#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/entrants.hpp"

namespace bench {

/// A scene, made when a solver first needs it.
class Course {
 public:
  /// The long solve takes `sweeps` more than the short one.
  Course(std::string title, std::function<Scene()> make, int sweeps)
      : name(std::move(title)), extra_sweeps(sweeps), make_(std::move(make)) {}

  const Scene& scene() {
    if (!scene_) scene_ = make_();
    return *scene_;
  }

  const std::string name;
  const int extra_sweeps;

 private:
  std::function<Scene()> make_;
  std::optional<Scene> scene_;
};

/// All NaN for a solver that the filter left out.
struct Times {
  static constexpr double none = std::numeric_limits<double>::quiet_NaN();
  double sweep = none;  ///< Seconds a contact.
  double setup = none;  ///< Seconds a contact.

  /// Seconds a contact for a solve of this many sweeps, with its set-up.
  double whole(int sweeps) const { return setup + sweeps * sweep; }
};

class Race {
 public:
  /// Registers the benchmarks course/entrant/short and course/entrant/long.
  void add(Course& course, const std::vector<Entrant>& entrants);

  /// Registers the benchmark `focus`, which times these entries in turn, so many times a round. A
  /// ratio of two is then less likely to compare a quiet spell of the machine with a busy one.
  void focus(const std::vector<std::pair<const Course*, Entrant>>& chosen, int turns);

  /// After run_rounds. Throws if a solver's impulses do not show that it solves its scene.
  void print_table();

  Times times(const Course& course, const Entrant& entrant) const;

 private:
  struct Entry {
    Course* course;
    Entrant entrant;
    std::unique_ptr<Solver> solver;
    double least_short = Times::none, least_long = Times::none;

    std::string name() const { return course->name + "/" + entrant.name; }
    double seconds(int sweeps);
    double time_short();
    double time_long();
    double residual_after(int sweeps);
  };

  std::list<Entry> entries_;
};

}  // namespace bench
