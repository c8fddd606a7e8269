// A pile of a million contacts on 1 to 27 ranks: time, sweeps, memory and messages.
//
// A first argument of speed, size or sweeps picks one part, and more_sweeps goes on to a tenth of
// the residual. The program starts itself under mpirun for each measurement, with the word `worker`
// first.
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "mpi/pile.hpp"
#include "support/rounds.hpp"

namespace {

using bench::PilePart;
using bench::print_figure;
using Boxes = PilePart::Cell;

constexpr int side = 56;

/// Of the rank with the most, but for the contacts.
struct Figures {
  double contacts, own_contacts, megabytes, bytes, messages, sweeps;
  double seconds_a_sweep, seconds_to_start;
};

/// `job` is `size`, `time`, `plain`, which times the solve without MPI, or a residual to reach.
void work(const std::string& job, const Boxes& boxes) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PilePart pile(side, boxes, rank);
  Figures own{};
  const auto solve = [&](double residual, int sweeps) {
    pile.reset();
    const stiction::Settings<> settings{PilePart::step, residual, sweeps};
    const stiction::FixedPoint scheme{stiction::momentum};
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    const auto result =
        job == "plain"
            ? stiction::mpi::Result<>{stiction::solve(pile.problem, pile.marbles, settings, scheme)}
            : stiction::mpi::solve(MPI_COMM_WORLD, pile.problem, pile.marbles, pile.ids, settings,
                                   scheme);
    MPI_Barrier(MPI_COMM_WORLD);
    if (residual > 0 ? !result.converged() : result.sweeps != sweeps) {
      std::fprintf(stderr, "%s\n", result.status.message());
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    own.sweeps = result.sweeps;
    own.bytes = static_cast<double>(result.bytes_per_sweep);
    own.messages = result.messages_per_sweep;
    return MPI_Wtime() - start;
  };

  if (job == "size") {
    solve(0, 4);
  } else if (job != "time" && job != "plain") {
    solve(std::stod(job), 100'000);
  } else {
    solve(0, 4);
    solve(0, 4);  // The workspace now has its final size.
    const double few = std::min(solve(0, 4), solve(0, 4));
    own.seconds_a_sweep = (solve(0, 64) - few) / 60;
    own.seconds_to_start = few - 4 * own.seconds_a_sweep;
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  own.megabytes = 1.024e-3 * static_cast<double>(usage.ru_maxrss);
  own.own_contacts = static_cast<double>(pile.problem.constraints().size());
  Figures all{};
  MPI_Reduce(&own, &all, sizeof own / sizeof own.contacts, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
  MPI_Reduce(&own.own_contacts, &all.contacts, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) std::fwrite(&all, sizeof all, 1, stdout);
}

Figures measure(const std::string& job, const Boxes& boxes) {
  std::string command =
      "'" STICTION_ON_RANKS "' " + std::to_string(boxes[0] * boxes[1] * boxes[2]) + " '" +
      std::filesystem::read_symlink("/proc/self/exe").string() + "' worker " + job;
  for (const int count : boxes) command += ' ' + std::to_string(count);
  std::FILE* const pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("cannot start " + command);
  Figures figures{};
  const bool read = std::fread(&figures, sizeof figures, 1, pipe) == 1;
  if (pclose(pipe) != 0 || !read) throw std::runtime_error("this failed: " + command);
  return figures;
}

std::string name_of(const Boxes& boxes) {
  return std::to_string(boxes[0]) + 'x' + std::to_string(boxes[1]) + 'x' + std::to_string(boxes[2]);
}

/// Two halves that exchange nothing show what this machine's cores and memory allow.
void compare_speed() {
  std::map<std::string, double> starts;
  const auto add = [&](const std::string& name, const std::string& job, int ranks) {
    bench::add_timed(name, [=, &start = starts[name] = HUGE_VAL] {
      const Figures figures = measure(job, {ranks, 1, 1});
      start = std::min(start, figures.seconds_to_start);
      return figures.seconds_a_sweep;
    });
  };
  add("without_mpi", "plain", 1);
  add("on_one_rank", "time", 1);
  add("on_two_ranks", "time", 2);
  add("on_two_unconnected_halves", "plain", 2);
  bench::run_rounds();
  for (const auto& [name, start] : starts) {
    if (std::isnan(bench::least_seconds(name))) continue;
    print_figure("milliseconds_a_sweep_" + name, 1e3 * bench::least_seconds(name));
    print_figure("milliseconds_besides_sweeps_" + name, 1e3 * start);
  }
  const double one =
      std::fmin(bench::least_seconds("without_mpi"), bench::least_seconds("on_one_rank"));
  print_figure("unconnected_speedup", one / bench::least_seconds("on_two_unconnected_halves"));
  print_figure("two_rank_speedup", one / bench::least_seconds("on_two_ranks"));
}

void compare_size() {
  std::printf("%-6s %14s %14s %14s %16s\n", "cut", "contacts", "megabytes", "bytes a sweep",
              "messages a sweep");
  double on_one = 0, on_eight = 0;
  for (const Boxes& boxes : {Boxes{1, 1, 1}, {2, 1, 1}, {2, 2, 1}, {2, 2, 2}, {3, 3, 3}}) {
    const Figures figures = measure("size", boxes);
    std::printf("%-6s %14.0f %14.0f %14.0f %16.0f\n", name_of(boxes).c_str(), figures.own_contacts,
                figures.megabytes, figures.bytes, figures.messages);
    if (boxes == Boxes{1, 1, 1}) on_one = figures.megabytes;
    if (boxes == Boxes{2, 2, 2}) on_eight = figures.megabytes;
  }
  print_figure("memory_a_rank_on_eight_ranks_vs_one", on_eight / on_one);
}

/// The worst of three cuts: cubes, upright slabs, and layers that all the weight passes through.
void compare_sweeps(const std::string& residual) {
  const Figures one = measure(residual, {1, 1, 1});
  std::printf("contacts: %.0f\n", one.contacts);
  print_figure("residual", std::stod(residual));
  print_figure("sweeps_on_one_rank", one.sweeps);
  double most = 0;
  for (const Boxes& boxes : {Boxes{2, 2, 2}, {8, 1, 1}, {1, 1, 8}}) {
    const Figures eight = measure(residual, boxes);
    if (eight.contacts != one.contacts) throw std::runtime_error("the cut changed the pile");
    print_figure("sweeps_on_" + name_of(boxes), eight.sweeps);
    most = std::max(most, eight.sweeps);
  }
  print_figure("sweeps_on_eight_ranks_vs_one", most / one.sweeps);
}

}  // namespace

int main(int argc, char** argv) {
  std::string part = argc > 1 ? argv[1] : "";
  if (part == "worker" && argc == 6) {
    MPI_Init(&argc, &argv);
    work(argv[2], {std::stoi(argv[3]), std::stoi(argv[4]), std::stoi(argv[5])});
    return MPI_Finalize();
  }
  if (part == "speed" || part == "size" || part == "sweeps" || part == "more_sweeps") {
    std::rotate(argv + 1, argv + 2, argv + argc--);
  } else {
    part.clear();
  }
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  return bench::run_main(argc, argv, {"--benchmark_repetitions=5"}, [&] {
    if (part.empty() || part == "speed") compare_speed();
    if (part.empty() || part == "size") compare_size();
    if (part.empty() || part == "sweeps") compare_sweeps("1e-2");
    if (part == "more_sweeps") compare_sweeps("1e-3");
  });
}
