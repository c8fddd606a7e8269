// Google Benchmark, set up for a noisy machine: the rounds of all benchmarks are interleaved at
// random, and each benchmark is given the least time of its rounds.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace bench {

/// Reads Google Benchmark's options, which override `defaults`, and calls `body`. Returns 0, or
/// prints the cause and returns 2 for a bad option and 1 for an exception.
int run_main(int argc, char** argv, std::vector<std::string> defaults,
             const std::function<void()>& body);

/// Registers a benchmark that times itself: each round calls `seconds` once.
void add_timed(const std::string& name, std::function<double()> seconds);

/// Runs the registered benchmarks that the filter selects.
void run_rounds();

/// Seconds an iteration in the fastest round. NaN if the benchmark did not run.
double least_seconds(const std::string& name);

/// Prints a `name: value` line, unless the value is NaN because a filter left out its parts.
void print_figure(const std::string& name, double value);

}  // namespace bench
