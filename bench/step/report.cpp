#include "step/report.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "support/output.hpp"
#include "support/plot.hpp"

namespace bench::step {
namespace {

void print_cell(double value) {
  if (std::isnan(value)) {
    std::printf(" %11s", "-");
  } else {
    std::printf(std::abs(value) < 1000 ? " %11.3g" : " %11.0f", value);
  }
}

void print_target(const std::string& name, double value, const char* bound, double target,
                  bool met) {
  std::printf("%s: %.4g\n  target: %s %g, %s\n", name.c_str(), value, bound, target,
              met ? "met" : "MISSED");
}

void plot_against(double Result::* time, const std::string& label, const std::string& stem,
                  const std::vector<Result>& results) {
  std::vector<std::string> columns{"ms"};
  for (const Result& result : results) {
    const std::string& name = result.entrant.name;
    if (std::ranges::count(columns, name) == 0) columns.push_back(name);
  }
  example::Table table(columns);
  for (const Result& result : results) {
    std::vector<double> row(columns.size(), NAN);
    row[0] = result.*time;
    row[std::ranges::find(columns, result.entrant.name) - columns.begin()] = result.sinking_mm;
    table.add(row);
  }
  table.write(stem, {.title = "A pyramid of base 40, at several budgets of each engine",
                     .x_label = label,
                     .y_label = "sinking of the top cube, mm",
                     .log_x = true,
                     .log_y = true,
                     .style = example::Style::lines_and_points});
}

}  // namespace

void print_table(const std::string& title, const std::vector<Result>& results) {
  std::printf("\n%s\n  %-8s %6s", title.c_str(), "engine", "budget");
  for (const char* heading :
       {"solver ms", "step ms", "worst ms", "sinking mm", "drift mm", "speed mm/s"}) {
    std::printf(" %11s", heading);
  }
  std::printf("\n");
  for (const Result& result : results) {
    std::printf("  %-8s %6d", result.entrant.name.c_str(), result.entrant.budget);
    for (const double value : {result.solver_ms, result.step_ms, result.worst_step_ms,
                               result.sinking_mm, result.drift_mm, result.speed_mm_per_s}) {
      print_cell(value);
    }
    std::printf("\n");
  }
  example::flush_output();
}

void print_at_least(const std::string& name, double value, double target) {
  print_target(name, value, "at least", target, value >= target);
}

void print_at_most(const std::string& name, double value, double target) {
  print_target(name, value, "at most", target, value <= target);
}

void plot_sinking(const std::string& folder, const std::vector<Result>& results) {
  plot_against(&Result::step_ms, "whole step, ms", folder + "/sinking_vs_step", results);
  plot_against(&Result::solver_ms, "solver, ms a step (Jolt's without its set-up)",
               folder + "/sinking_vs_solver", results);
}

}  // namespace bench::step
