// Whether the limits on memory and time hold on a lattice of 60³ balls, with 648,000 contacts.
#pragma once

#include <sys/resource.h>

#include <chrono>
#include <stdexcept>
#include <vector>

#include "stiction/bodies/rigid.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/solve.hpp"
#include "support/rounds.hpp"

namespace bench {

inline void measure_limits_on_lattice() {
  namespace st = stiction;
  using Ball = st::Body<st::RigidMass<>>;
  using Touch = st::Contact<st::Coulomb<>>;
  constexpr int side = 60;
  const std::vector<Ball> falling(side * side * side,
                                  {st::RigidMass<>::principal(1, {0.1, 0.1, 0.1}), {{0, 0, -0.1}}});
  st::Problem<Ball, Touch, st::Exact> problem;
  for (int b = 0; b < std::ssize(falling); ++b) {
    for (int axis = 0, stride = 1; axis < 3; ++axis, stride *= side) {
      const Eigen::Vector3d normal = Eigen::Vector3d::Unit(axis);
      const int a = b / stride % side == 0 ? st::world : b - stride;
      problem.add(Touch{a, b, normal, normal / 2, -normal / 2, 0, {0.5}});
    }
  }
  const auto seconds_of = [&](const st::Settings<>& settings, const auto& scheme) {
    auto balls = falling;
    problem.clear_impulses();
    const auto start = std::chrono::steady_clock::now();
    if (st::solve(problem, balls, settings, scheme).converged()) {
      throw std::runtime_error("the lattice is too easy to reach a limit");
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const auto peak_megabytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return double(usage.ru_maxrss) * 1024 / 1e6;
  };

  // Enough sweeps for Auto to want a factorisation.
  const st::Settings<> small{.step = 0.01, .max_sweeps = 400, .memory_limit = 64'000'000};
  seconds_of({.step = 0.01, .max_sweeps = 20}, st::Auto{});
  seconds_of({.step = 0.01, .max_sweeps = 20}, st::Auto{});  // In the workspace that it has grown.
  const double sweeping = peak_megabytes();
  seconds_of(small, st::Auto{});
  print_figure("lattice_sweeps_mb", sweeping);
  print_figure("lattice_auto_extra_mb", peak_megabytes() - sweeping);
  print_figure("lattice_newton_refusal_s",
               seconds_of({.step = 0.01, .time_limit = 1}, st::Newton{}));
  const st::Settings<> ample{.step = 0.01, .time_limit = 1, .memory_limit = 16'000'000'000};
  print_figure("lattice_newton_deadline_s", seconds_of(ample, st::Newton{}));
}

}  // namespace bench
