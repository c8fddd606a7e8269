// The limits of one core: how fast it reads memory, and how fast it multiplies and adds.
#pragma once

namespace bench {

/// Registers the benchmarks machine/read and machine/arithmetic.
void add_machine();

/// After run_rounds; NaN if left out.
double bytes_a_second();
double operations_a_second();

}  // namespace bench
