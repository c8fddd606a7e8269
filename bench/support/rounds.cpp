#include "support/rounds.hpp"

#include <benchmark/benchmark.h>

#include <cmath>
#include <cstdio>
#include <exception>
#include <limits>
#include <map>
#include <stdexcept>
#include <utility>

namespace bench {
namespace {

class Minima : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override {
    PrintBasicContext(&GetErrorStream(), context);
    return true;
  }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration || run.iterations == 0) continue;
      const double time = run.real_accumulated_time / static_cast<double>(run.iterations);
      double& least = seconds.try_emplace(run.run_name.function_name, time).first->second;
      least = std::fmin(least, time);
    }
  }

  std::map<std::string, double> seconds;
};

Minima& minima() {
  static Minima instance;
  return instance;
}

}  // namespace

int run_main(int argc, char** argv, std::vector<std::string> defaults,
             const std::function<void()>& body) {
  defaults.emplace_back("--benchmark_enable_random_interleaving=true");
  std::vector<char*> words{argv[0]};
  for (std::string& word : defaults) words.push_back(word.data());
  words.insert(words.end(), argv + 1, argv + argc);
  int count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data());
  if (benchmark::ReportUnrecognizedArguments(count, words.data())) return 2;
  try {
    body();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
  return 0;
}

void add_timed(const std::string& name, std::function<double()> seconds) {
  const auto round = [timed = std::move(seconds)](benchmark::State& state) {
    while (state.KeepRunning()) state.SetIterationTime(timed());
  };
  benchmark::RegisterBenchmark(name.c_str(), round)->Iterations(1)->UseManualTime();
}

void run_rounds() {
  if (benchmark::RunSpecifiedBenchmarks(&minima()) == 0) {
    throw std::runtime_error("the filter selects no benchmark");
  }
}

double least_seconds(const std::string& name) {
  const auto found = minima().seconds.find(name);
  return found == minima().seconds.end() ? std::numeric_limits<double>::quiet_NaN() : found->second;
}

void print_figure(const std::string& name, double value) {
  if (!std::isnan(value)) std::printf("%s: %.4g\n", name.c_str(), value);
}

}  // namespace bench
