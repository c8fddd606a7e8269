// What every scheme is told, and what it reports.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "stiction/core/number.hpp"
#include "stiction/core/status.hpp"

namespace stiction {

template <class T = double>
struct Settings {
  /// h, in seconds. It turns gaps into velocities. An assembled problem does not use it.
  T step = 0;
  /// The residual at which an island has converged.
  T tolerance = sizeof(T) > sizeof(float) ? T(1e-6) : T(1e-4);
  /// Sweeps, or iterations of whatever scheme.
  int max_sweeps = 10'000;
  /// In seconds. It is looked at between sweeps.
  T time_limit = detail::infinity<T>;
  /// In bytes, for all that a factorising scheme takes beyond the sweeps' memory.
  std::size_t memory_limit = std::size_t{1} << 30U;
  /// Nanoseconds from any origin, for the time limit. If null, the system's steady clock; where
  /// there is no operating system, a time limit without a clock is refused.
  std::uint64_t (*clock)() = nullptr;
  /// No constraint may be wrong by more than this velocity, besides the tolerance.
  T velocity_tolerance = detail::infinity<T>;
  /// In sweeps of an island, where a factorisation counts as the sweeps that it costs. If it is not
  /// set, `solve` has no limit, and the stepper has its own.
  std::optional<T> work_limit{};
};

/// What an observer sees after each sweep.
template <class T = double>
struct Progress {
  int sweeps;
  T residual;
  T objective;  ///< γ'N γ / 2 + r'γ, which the relaxed law minimises.
};

template <class T = double>
struct [[nodiscard]] Result {
  /// Ok if and only if the impulses returned meet the tolerance.
  Status status;
  int sweeps = 0;
  /// Of the impulses returned, in the island where it is largest. Infinite if the input was
  /// refused, or if Substeps was not asked to measure it.
  T residual = detail::infinity<T>;
  /// The largest error of any constraint, in m/s, or rad/s for rows that turn. Infinite if the
  /// input was refused, and under a formulation, which does not measure it.
  T velocity_error = detail::infinity<T>;
  /// The constraint that has that error.
  ConstraintId worst{};
  /// As `work_limit` counts it.
  T work = 0;

  bool converged() const { return status.code == Code::ok; }
};

}  // namespace stiction
