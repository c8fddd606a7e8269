// Solves until both the library's residual and the field's standard error meet a tolerance. The
// two weigh the rows differently, so the library's tolerance is tightened while the other lags.
#pragma once

#include <algorithm>
#include <chrono>
#include <limits>

#include "solve/solver.hpp"

namespace example {

struct Answer {
  stiction::Status status;  ///< Ok if and only if both figures meet the tolerance.
  Eigen::VectorXd impulses{};
  double residual = 0;
  double standard_error = 0;
  long long sweeps = 0;
  double seconds = 0;
};

inline Answer solve_to_tolerance(const Solver& solver, const Judge& judge, double tolerance,
                                 double time_limit) {
  using Clock = std::chrono::steady_clock;
  using stiction::Code;
  const auto start = Clock::now();
  stiction::Settings<> settings{.tolerance = tolerance,
                                .max_sweeps = std::numeric_limits<int>::max(),
                                .time_limit = time_limit};
  Answer answer{};
  while (true) {
    const auto [result, impulses] = solver.solve(settings);
    if (result.status.refused()) return {result.status};
    answer = {result.status,
              impulses,
              result.residual,
              judge.standard_error(impulses),
              answer.sweeps + result.sweeps,
              std::chrono::duration<double>(Clock::now() - start).count()};
    if (answer.residual <= tolerance && answer.standard_error <= tolerance) {
      answer.status = {};
      return answer;
    }
    if (!result.converged()) return answer;
    if (result.residual == 0 || answer.seconds >= time_limit) {
      answer.status = {result.residual == 0 ? Code::stalled : Code::time_limit};
      return answer;
    }
    // The two figures tend to fall together.
    settings.tolerance =
        result.residual * std::clamp(tolerance / answer.standard_error / 2, 1e-3, 0.5);
    settings.time_limit = time_limit - answer.seconds;
  }
}

}  // namespace example
