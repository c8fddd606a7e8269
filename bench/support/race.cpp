#include "support/race.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <utility>

#include "support/rounds.hpp"

namespace bench {
namespace {

constexpr int short_sweeps = 2;
/// Keeps our stopping test at work, and is out of reach of these solves.
constexpr double tolerance = 1e-6;
/// A round repeats a small solve up to about this many contact updates, which also warms the cache.
constexpr double updates_a_round = 1e6;

}  // namespace

double Race::Entry::seconds(int sweeps) {
  if (!solver) solver = entrant.make(course->scene());
  const double updates = (sweeps + 10.0) * static_cast<double>(course->scene().contacts.size());
  const int repeats = std::max(1, static_cast<int>(updates_a_round / updates));
  const Outcome outcome = solver->run({sweeps, tolerance, repeats});
  if (outcome.sweeps != sweeps) {
    throw std::runtime_error(name() + " took " + std::to_string(outcome.sweeps) + " sweeps, not " +
                             std::to_string(sweeps));
  }
  return outcome.seconds;
}

double Race::Entry::time_short() {
  least_short = std::fmin(least_short, seconds(short_sweeps));
  return least_short;
}

/// Between two short solves, which warm the memory and meet the same spell of the machine.
double Race::Entry::time_long() {
  time_short();
  least_long = std::fmin(least_long, seconds(short_sweeps + course->extra_sweeps));
  time_short();
  return least_long;
}

double Race::Entry::residual_after(int sweeps) {
  solver->run({sweeps, tolerance});
  const Answer answer = solver->answer();
  if (!(imbalance(course->scene(), answer) < 1e-3)) {
    throw std::runtime_error("the velocities of " + name() + " do not follow from its impulses");
  }
  return residual(course->scene(), answer.impulses, entrant.model);
}

void Race::add(Course& course, const std::vector<Entrant>& entrants) {
  for (const Entrant& entrant : entrants) {
    Entry& entry = entries_.emplace_back(Entry{&course, entrant, nullptr});
    add_timed(entry.name() + "/short", [&entry] { return entry.time_short(); });
    add_timed(entry.name() + "/long", [&entry] { return entry.time_long(); });
  }
}

void Race::focus(const std::vector<std::pair<const Course*, Entrant>>& chosen, int turns) {
  std::vector<Entry*> entries;
  for (const auto& [course, entrant] : chosen) {
    for (Entry& entry : entries_) {
      if (entry.course == course && entry.entrant.name == entrant.name) entries.push_back(&entry);
    }
  }
  add_timed("focus", [entries, turns] {
    double total = 0;
    for (int turn = 0; turn < turns; ++turn) {
      for (Entry* entry : entries) total += entry->time_long();
    }
    return total;
  });
}

Times Race::times(const Course& course, const Entrant& entrant) const {
  for (const Entry& entry : entries_) {
    if (entry.course != &course || entry.entrant.name != entrant.name || !entry.solver) continue;
    const auto contacts = static_cast<double>(entry.course->scene().contacts.size());
    const double brief = entry.least_short / contacts;
    const double whole = entry.least_long / contacts;
    const double sweep = (whole - brief) / course.extra_sweeps;
    if (sweep <= 0) throw std::runtime_error("the machine is too busy to time " + entry.name());
    return {sweep, brief - short_sweeps * sweep};
  }
  return {};
}

void Race::print_table() {
  const Course* last = nullptr;
  for (Entry& entry : entries_) {
    const Times time = times(*entry.course, entry.entrant);
    if (std::isnan(time.sweep)) continue;
    const int sweeps = short_sweeps + entry.course->extra_sweeps;
    const Scene& scene = entry.course->scene();
    if (std::exchange(last, entry.course) != entry.course) {
      std::printf("\n%s: %zu bodies, %zu contacts\n", last->name.c_str(), scene.bodies.size(),
                  scene.contacts.size());
      std::printf("  %-28s %9s %10s %13s %7s  %-8s residual after %d and %d\n", "a contact",
                  "sweep, ns", "set-up, ns", "50 sweeps, ns", "bytes", "friction", short_sweeps,
                  sweeps);
    }
    const double early = entry.residual_after(short_sweeps);
    const double late = entry.residual_after(sweeps);
    const Model model = entry.entrant.model;
    std::printf("  %-28s %9.2f %10.1f %13.0f %7.0f  %-8s %9.2e %9.2e\n", entry.entrant.name.c_str(),
                1e9 * time.sweep, 1e9 * time.setup, 1e9 * time.whole(50),
                entry.solver->bytes() / static_cast<double>(scene.contacts.size()),
                model == Model::box ? "box" : (model == Model::disc ? "disc" : "relaxed"), early,
                late);
    if (!(late < early))
      throw std::runtime_error("the residual of " + entry.name() + " does not fall");
  }
  std::printf("\n");
}

}  // namespace bench
