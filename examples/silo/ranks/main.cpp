// The silo on the ranks of an MPI job. `examples/run silo --ranks N` starts it.
#include <algorithm>
#include <array>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "silo/command.hpp"
#include "silo/ranks/checkpoint.hpp"
#include "silo/ranks/region.hpp"
#include "support/output.hpp"
#include "support/plot.hpp"

namespace {

using namespace silo;
using example::print_figure;

/// The silo's shape is the checkpoint's. An option may repeat it, but not change it.
Options resumed(const Options& given, const Checkpoint::Header& saved) {
  const Options usual;
  const auto check = [](const std::string& name, double asked, double unasked, double fixed) {
    if (asked == unasked || asked == fixed) return;
    throw SharedError("the checkpoint has " + name + ' ' + example::to_text(fixed));
  };
  const auto spheres = static_cast<int>(saved.spheres);
  check("--spheres", given.spheres, usual.spheres, spheres);
  check("--width", given.width, usual.width, saved.width);
  check("--opening", given.opening, usual.opening, saved.opening);
  check("--slope", given.slope, usual.slope, saved.slope);
  return {spheres, given.sweeps, saved.width, saved.opening, saved.slope};
}

struct Start {
  Options options;
  int steps;
  Region region;
};

Start start_of(const Ranks& ranks, const Command& command) {
  Options options = command.options;
  Holdings holdings;
  int steps = 0;
  if (!command.resume.empty()) {
    const auto saved = Checkpoint(ranks, command.resume).read(holdings);
    options = resumed(options, saved);
    steps = static_cast<int>(saved.steps);
  }
  Options to_pour = options;
  if (!command.resume.empty()) to_pour.spheres = 0;
  std::optional<Silo> scene;
  together(ranks, [&] { scene.emplace(to_pour, ranks.rank(), ranks.size()); });
  scene->stepper.time = steps * step;
  for (const Pebble& pebble : scene->pebbles) holdings.pebbles.push_back(PebbleRecord::of(pebble));
  return {options, steps, Region(ranks, std::move(*scene), std::move(holdings))};
}

Region::Census checked_census(const Region& region, int spheres) {
  const auto census = region.census(spheres);
  if (census.lost == 0 && census.duplicated == 0) return census;
  throw SharedError(example::to_text(census.lost) + " spheres are lost, and " +
                    example::to_text(census.duplicated) + " are there twice or unknown");
}

void add_moment(const Ranks& ranks, vtk::Series& series, double time, const Holdings& own) {
  const auto add = [&] {
    std::vector<Pebble> pebbles;
    for (const PebbleRecord& record : own.pebbles) pebbles.push_back(record.pebble());
    series.add(time,
               example::vtk_spheres(pebbles, [](int) { return diameter / 2; })
                   .scalar("name", [&](int i) { return pebbles[i].name; })
                   .scalar("rank", [&](int) { return ranks.rank(); }),
               ranks.rank(), ranks.size());
  };
  // Rank 0 lists the pieces, so it comes last.
  for (const bool last : {false, true}) {
    together(ranks, [&] {
      if ((ranks.rank() == 0) == last) add();
    });
  }
}

void drain(const Ranks& ranks, const Command& command, const std::string& folder) {
  Start start = start_of(ranks, command);
  const Options& options = start.options;
  Region& region = start.region;
  const Holdings& own = region.holdings();
  checked_census(region, options.spheres);
  vtk::Series series(folder + "/pebbles.pvd");
  if (!command.resume.empty()) together(ranks, [&] { series.resume(start.steps * step); });
  const auto save = [&](int steps) {
    if (command.checkpoint.empty()) return;
    Checkpoint(ranks, command.checkpoint)
        .write({options.spheres, options.width, options.opening, options.slope, steps}, own);
  };
  const auto sum = [&](auto... x) { return ranks.reduce(std::array{static_cast<double>(x)...}); };
  const auto most = [&](double x) { return ranks.reduce(std::array{x}, MPI_MAX)[0]; };

  const int steps = std::max({1, steps_in(command.seconds), start.steps});
  std::optional<example::Progress> progress;
  if (ranks.rank() == 0 && steps > start.steps) progress.emplace("draining", steps - start.steps);
  example::Table table({"time", "discharged", "potential", "active", "overlap", "imbalance"});
  double seconds = 0, draining_overlap = 0, imbalances = 0;
  for (int k = start.steps; k < steps; ++k) {
    if (k % command.checkpoint_every == 0 && k > start.steps) save(k);
    if (k % 25 == 0) add_moment(ranks, series, k * step, own);
    const double begun = MPI_Wtime();
    const example::StepFigures figures = region.advance();
    seconds += MPI_Wtime() - begun;
    const auto [discharged, potential, active] =
        sum(own.discharged.size(), figures.potential, figures.active);
    const double overlap = most(figures.overlap) / diameter;
    const double imbalance = region.imbalance();
    if (k >= steps_in(filling_time)) draining_overlap = std::max(draining_overlap, overlap);
    imbalances += imbalance;
    table.add({(k + 1) * step, discharged, potential, active, overlap, imbalance});
    if (progress) progress->update(k + 1 - start.steps);
  }
  const auto census = checked_census(region, options.spheres);
  save(steps);

  const auto totals = sum(own.discharged.size(), own.pebbles.size(), region.migrations);
  const double megabytes = most(example::peak_megabytes());
  together(ranks, [&] {
    if (ranks.rank() != 0) return;
    print_figure("ranks", ranks.size());
    print_figure("resumed_at_step", start.steps);
    print_figure("spheres", options.spheres);
    print_figure("discharged", std::lround(totals[0]));
    print_figure("remaining", std::lround(totals[1]));
    print_figure("lost", census.lost);
    print_figure("duplicated", census.duplicated);
    print_figure("migrations", std::lround(totals[2]));
    print_figure("recuts", region.recuts);
    print_figure("peak_memory_a_rank_in_megabytes", megabytes);
    if (steps == start.steps) return;
    print_figure("mean_imbalance", imbalances / (steps - start.steps));
    print_figure("milliseconds_per_step", 1e3 * seconds / (steps - start.steps));
    print_figure("max_overlap_in_diameters", draining_overlap);
    table.write_csv(folder + "/steps.csv");
    table.write_png(folder + "/discharge.png", {.title = "Pebbles that have left",
                                                .y = {"discharged"},
                                                .x_label = "time (s)",
                                                .y_label = "pebbles"});
  });
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int status = 0;
  {
    const Ranks ranks;
    const int alone =
        run_command(argc, argv, [&](const Command& command, const std::string& folder) {
          try {
            drain(ranks, command, folder);
          } catch (const SharedError& error) {
            if (ranks.rank() == 0) std::cerr << "silo: " << error.what() << std::endl;
            status = 1;
          }
        });
    // The others may be waiting for a rank that failed alone.
    if (alone != 0) MPI_Abort(MPI_COMM_WORLD, alone);
  }
  MPI_Finalize();
  return status;
}
