// The command line, which the single process and the ranks both read.
#pragma once

#include <stdexcept>
#include <string>

#include "silo/silo.hpp"
#include "support/program.hpp"

namespace silo {

struct Command {
  Options options;
  double seconds = 5;
  bool study = false;
  int ranks = 0;
  std::string checkpoint, resume;
  int checkpoint_every = 25;
};

/// Calls body(command, folder), and returns the exit status.
int run_command(int argc, char** argv, const auto& body) {
  Command command;
  Options& options = command.options;
  return example::Program("silo", "Drains a pebble bed through a funnel.")
      .option("--spheres", options.spheres, "How many; the paper has 36000", 1, 1'000'000)
      .option("--seconds", command.seconds, "Simulated time, of which the first 0.8 s fill", 0,
              1000)
      .option("--sweeps", options.sweeps, "Sweeps a step", 1, 100'000)
      .option("--width", options.width, "Of the silo, in metres", 0.3, 20)
      .option("--opening", options.opening, "Its diameter, in metres", 0.06, 20)
      .option("--slope", options.slope, "Of the funnel, in degrees from level", 0, 75)
      .flag("--study", command.study,
            "Plot the discharge rate of a small silo against its opening, instead")
      .option("--ranks", command.ranks, "MPI ranks on this machine; 0 runs without MPI", 0, 256)
      .option("--checkpoint", command.checkpoint, "With --ranks: a folder to keep a checkpoint in")
      .option("--checkpoint-every", command.checkpoint_every, "Steps between checkpoints", 1)
      .option("--resume", command.resume,
              "With --ranks: the folder of a checkpoint, whose silo goes on until --seconds")
      .run(argc, argv, [&](const std::string& folder) {
        if (command.study && command.ranks > 0)
          throw std::runtime_error("--study runs in one process: leave out --ranks");
        body(command, folder);
      });
}

}  // namespace silo
