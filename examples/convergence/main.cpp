// Plots how fast each scheme brings down the residual of a poured pile, from a cold start.
#include <chrono>
#include <cmath>
#include <functional>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "pour/pile.hpp"
#include "stiction/solvers/apgd.hpp"
#include "support/output.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"

namespace {

namespace st = stiction;

struct Options {
  int spheres = 1000;
  double seconds = 2;
  int sweeps = 2000;
};

/// The sweeps and seconds at which a solve reached a residual.
struct Point {
  double sweeps, seconds, residual;
};

template <class TheLaw = st::Relaxed>
Point run(const pour::Snapshot& pile, st::Settings<> settings, const auto& scheme,
          auto... observer) {
  st::Problem<pour::Marble, pour::Contact, TheLaw> problem;
  for (const pour::Contact& contact : pile.contacts) problem.add(contact);
  std::vector<pour::Marble> marbles = pile.marbles;
  settings.step = pour::Pile::step;
  const auto start = std::chrono::steady_clock::now();
  const st::Result result = st::solve(problem, marbles, settings, scheme, observer...);
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
  if (result.status.refused()) throw std::runtime_error(result.status.message());
  return {static_cast<double>(result.sweeps), spent.count(), result.residual};
}

constexpr st::FixedPoint paper{st::Omega{1.0}, st::B<st::Trace>, st::K<st::Lower>};
constexpr double none = std::numeric_limits<double>::quiet_NaN();

/// An observer would slow the sweeps, so each point is a solve of its own, with a time limit.
void plot_against_time(const pour::Snapshot& pile, const Options& options,
                       const std::string& stem) {
  const std::vector<std::string> columns{"seconds", "paper", "coloured", "accelerated",
                                         "APGD",    "ADMM",  "Newton",   "Auto"};
  example::Table table(columns);
  example::Progress progress("schemes", 7);
  std::size_t column = 0;
  const auto trace = [&](const auto& scheme) {
    ++column;
    Point point{};
    for (double limit = options.seconds / 1024; limit <= options.seconds; limit *= 4) {
      if (limit < point.seconds) continue;
      point =
          run(pile, {.tolerance = 1e-8, .max_sweeps = 1'000'000'000, .time_limit = limit}, scheme);
      std::vector<double> row(columns.size(), none);
      row[0] = point.seconds;
      row[column] = point.residual;
      table.add(row);
      if (point.residual <= 1e-8) break;
    }
    progress.update(static_cast<double>(column));
  };
  trace(paper);
  trace(st::FixedPoint{});
  trace(st::FixedPoint{st::momentum});
  trace(st::Apgd{});
  trace(st::Admm{});
  trace(st::Newton{});
  trace(st::Auto{});
  table.write(stem, {.title = "Residual against time, relaxed law",
                     .y_label = "residual",
                     .log_x = true,
                     .log_y = true,
                     .style = example::Style::lines_and_points});
}

/// After figure 3 of Anitescu and Tasora.
void plot_against_sweeps(const pour::Snapshot& pile, const Options& options,
                         const std::string& stem) {
  const std::vector<double> omegas{0.2, 0.5, 0.8, 1.0, 1.2};
  std::vector<std::string> columns{"sweeps"};
  std::vector<std::vector<double>> rows(options.sweeps,
                                        std::vector<double>(omegas.size() + 1, none));
  for (const double w : omegas) {
    (void)run(
        pile, {.tolerance = 1e-8, .max_sweeps = options.sweeps},
        st::FixedPoint{st::Omega{w}, st::B<st::Trace>, st::K<st::Lower>},
        [&](const st::Progress<>& now) { rows[now.sweeps - 1][columns.size()] = now.residual; });
    columns.push_back("omega = " + example::to_text(w));
  }
  example::Table table(columns);
  for (int k = 0; k < options.sweeps; ++k) {
    rows[k][0] = k + 1;
    table.add(rows[k]);
  }
  table.write(stem, {.title = "The paper's iteration", .y_label = "residual", .log_y = true});
}

template <class TheLaw>
void count_sweeps(const pour::Snapshot& pile, const std::string& law) {
  const st::Settings<> settings{.tolerance = 1e-3, .max_sweeps = 30'000};
  const auto count = [&](const std::string& name, const auto& scheme) {
    const Point point = run<TheLaw>(pile, settings, scheme);
    const bool reached = point.residual <= settings.tolerance;
    example::print_figure(name + "_sweeps_" + law + (reached ? "" : "_more_than"), point.sweeps);
  };
  count("paper", paper);
  count("coloured", st::FixedPoint{});
  count("accelerated", st::FixedPoint{st::momentum});
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::Program("convergence", "Plots the residual of every scheme on a poured pile.")
      .option("--spheres", options.spheres, "How many", 1, 100'000)
      .option("--seconds", options.seconds, "The longest solve in the plot against time", 1e-3, 1e3)
      .option("--sweeps", options.sweeps, "The length of the plot against sweeps", 1, 1'000'000)
      .run(argc, argv, [&](const std::string& folder) {
        const pour::Snapshot pile = pour::settled_pile(options.spheres);
        plot_against_time(pile, options, folder + "/time");
        plot_against_sweeps(pile, options, folder + "/omega");
        example::print_figure("plots", folder + "/time.png " + folder + "/omega.png");
        example::print_figure("contacts", pile.contacts.size());
        count_sweeps<st::Relaxed>(pile, "relaxed");
        count_sweeps<st::Exact>(pile, "exact");
      });
}
