// Times one solver on one file in a child process, which may crash or hang without harm.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <functional>

namespace bench {

/// Solves from a cold start to a tolerance, and returns the impulses. This is what is timed.
using Solve = std::function<Eigen::VectorXd(double tolerance)>;
/// Puts the problem into the solver's own format, afresh for each solve.
using Prepare = std::function<Solve()>;

struct Trial {
  enum class End : std::uint8_t { solved, inaccurate, out_of_time, crashed };
  End end = End::out_of_time;
  double seconds = 0;  ///< The least of several solves, if solved.

  bool solved() const { return end == End::solved; }
};

/// `error` judges the impulses. A solver that stops short of the tolerance starts again with a
/// tighter one, and only its last solve counts. No solve gets more than `cap` seconds.
Trial run_trial(const Prepare& prepare, const std::function<double(const Eigen::VectorXd&)>& error,
                double tolerance, double cap);

}  // namespace bench
