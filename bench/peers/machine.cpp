#include "peers/machine.hpp"

#include <benchmark/benchmark.h>

#include <vector>

#include "stiction/core/lanes.hpp"
#include "stiction/core/vec.hpp"
#include "support/rounds.hpp"

namespace bench {
namespace {

using Lanes = stiction::Wide<double>;

/// Far more than any cache.
constexpr std::size_t array_bytes = std::size_t{1} << 29U;
/// Enough independent sums to hide the latency of each, and few enough to stay in registers.
constexpr int chains = 12;
constexpr int steps = 1000000;
using Sums = stiction::Vec<Lanes, chains>;

void keep(const Sums& sums) {
  Lanes total = dot(sums, sums);
  benchmark::DoNotOptimize(total);
}

void read(benchmark::State& state) {
  static const std::vector<Sums> array(array_bytes / sizeof(Sums), Sums::filled(Lanes(1.0)));
  while (state.KeepRunning()) {
    Sums sums{};
    for (const Sums& next : array) sums = sums + next;
    keep(sums);
  }
}

void arithmetic(benchmark::State& state) {
  Sums start{};
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(start);  // Or all the chains are seen to be one.
    Sums sums = start;
    for (int k = 0; k < steps; ++k) {
      STICTION_UNROLL
      for (int i = 0; i < chains; ++i) sums[i] = Lanes(0.75) * sums[i] + Lanes(1.0);
    }
    keep(sums);
  }
}

}  // namespace

void add_machine() {
  benchmark::RegisterBenchmark("machine/read", read)->Iterations(1);
  benchmark::RegisterBenchmark("machine/arithmetic", arithmetic)->Iterations(1);
}

double bytes_a_second() { return array_bytes / least_seconds("machine/read"); }

double operations_a_second() {
  return 2.0 * steps * chains * stiction::native_width<double> /
         least_seconds("machine/arithmetic");
}

}  // namespace bench
