// Bodies kept as a struct of arrays. The traits name the whole struct, and take an index.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "stiction/bodies/point.hpp"
#include "stiction/cones/non_negative.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/solve.hpp"
#include "support/require.hpp"

/// Particles in a plane.
struct Particles {
  std::vector<double> mass, vx, vy;
};

template <>
struct stiction::BodyTraits<Particles> {
  static int size(const Particles& p) { return static_cast<int>(p.mass.size()); }
  static auto mass(const Particles& p, int i) { return PointMass<double, 2>::of(p.mass[i]); }
  static Eigen::Vector2d velocity(const Particles& p, int i) { return {p.vx[i], p.vy[i]}; }
  static void set_velocity(Particles& p, int i, const Eigen::Vector2d& v) {
    p.vx[i] = v.x();
    p.vy[i] = v.y();
  }
};

/// In each row, 1 kg at 6 m/s runs into 2 kg and 3 kg at rest. All three go on at 1 m/s.
inline double body_arrays_error(int rows, const auto& scheme) {
  using namespace stiction;
  using Touch = Contact<NonNegative<>, 2>;
  Particles particles;
  Problem<Particles, Touch> problem;
  for (int i = 0; i < 3 * rows; ++i) {
    particles.mass.push_back(1 + i % 3);
    particles.vx.push_back(i % 3 == 0 ? 6 : 0);
    particles.vy.push_back(0);
    if (i % 3 > 0) problem.add(Touch{.a = i - 1, .b = i, .normal = {1, 0}});
  }
  example::require(solve(problem, particles, {.step = 0.01}, scheme).status);

  double error = 0;
  for (const double vx : particles.vx) error = std::max(error, std::abs(vx - 1));
  return error;
}
