// Closest points of two convex shapes that stand still.
//
// With ‖n‖ ≤ 1 and d ≥ 0 in place of ‖n‖ = 1, the equations of convex_equations.hpp are a convex
// saddle problem, whose answer is the distance from any start. Only if that is 0 are they solved
// as they stand, for the normal and the depth.
#pragma once

#include <algorithm>

#include "stiction/core/status.hpp"
#include "stiction/dynamics/detail/implicit/convex_equations.hpp"
#include "stiction/geometry/closest_points.hpp"

namespace stiction {
namespace detail {

template <class T, int D>
class DistanceSolver {
  using Surfaces = std::span<const PlacedSurface<T, D>>;
  using Equations = ConvexEquations<T, D>;

 public:
  /// A few planes have no size.
  static T size_of(const Surfaces& shape) {
    T size = 0;
    for (const auto& surface : shape) {
      if (!surface.flat() || shape.size() > D) size = maximum(surface.size(), size);
    }
    return size > 0 ? size : huge<T>;
  }
  static T length_of(const Vec<Surfaces, 2>& shapes) {
    const T least = minimum(size_of(shapes[0]), size_of(shapes[1]));
    return least < huge<T> ? least : T(1);
  }

  /// Starts from the witness if it has one, and changes it only on success.
  Code solve(const Vec<Surfaces, 2>& shapes, const Vec<Placement<T, D>, 2>& places,
             Witness<T, D>& witness) {
    for (int s = 0; s < 2; ++s) {
      equations_.sides[s].surfaces = shapes[s];
      equations_.sides[s].start = places[s];
    }
    equations_.length = length_of(shapes);
    bool found = false;
    const auto keep = [&] {
      if (!found || trial_.gap > witness.gap) witness = trial_;
      found = true;
    };
    // An overlap may be a false one, seen along the wrong normal.
    const auto settled = [&] { return found && separates(witness.gap); };
    if (std::ssize(witness.multipliers) == equations_.surface_count()) {
      trial_ = witness;
      if (refine(false, 30)) keep();
      if (settled()) return Code::ok;
    }
    guess();
    const bool feasible = refine(true, 300);
    if (feasible && norm(trial_.normal) > T(1e-3)) {
      const T scale = 1 / norm(trial_.normal);
      trial_.normal = scale * trial_.normal;
      for (T& multiplier : trial_.multipliers) multiplier *= scale;
      if (refine(false, 300)) keep();
    }
    for (int attempt = 0; attempt < 4 && (attempt == 0 ? !settled() : !found); ++attempt) {
      guess(attempt);
      if (refine(false, 300)) keep();
    }
    return found ? Code::ok : feasible ? Code::unsolved : Code::bad_shape;
  }

  void evaluate(const T* z, T* f) {
    std::fill_n(f, equations_.size(), T(0));
    equations_.evaluate(z, f);
  }
  void differentiate(const T* z, const auto& add) { equations_.differentiate(z, add); }

 private:
  /// Between faces at a small tilt θ the points must cross to an edge, from a residual of only θ. A
  /// line search rejects every step that passes the edge by more than θ, and creeps up on it. Full
  /// steps pass it and come back, so they are tried first.
  bool refine(bool apart, int limit) {
    tolerance_ = maximum(T(1e-12), equations_.noise(trial_)) + 2 * trial_.error;
    const auto iterate = [&](bool line_search, int steps) {
      iteration_.resize(equations_.size());
      iteration_.line_search = line_search;
      equations_.start_from(trial_, iteration_);
      if (apart) iteration_.unknowns[Equations::gap_at].lower = 0;
      return iteration_.solve(*this, tolerance_, steps, apart ? T(0.3) : T(0.01)) == Code::ok;
    };
    // Full steps may also leap to a false overlap, along a quite different normal.
    const auto trusted = [&] {
      const auto normal = to_vec<T, D>(&iteration_.z[Equations::normal_at]);
      return apart || separates(iteration_.z[Equations::gap_at] * equations_.length) ||
             dot(normal, trial_.normal) > same_normal;
    };
    if (!(iterate(false, full_steps) && trusted()) && !iterate(true, limit)) return false;
    equations_.read(iteration_.z, trial_);
    return true;
  }

  bool separates(T gap) const { return gap >= -100 * tolerance_ * equations_.length; }

  /// Moves a point of the world onto the surface that it is furthest outside. Returns which.
  int drop(int side, Vec<T, D>& point, Vec<T, D>& outward) {
    const auto& [position, rotation] = equations_.sides[side].start;
    const Surfaces shape = equations_.sides[side].surfaces;
    Vec<T, D>& local = trial_.points[side] = transposed_times(rotation, point - position);
    int worst = 0;
    for (int round = 0; round < (shape.size() > 1 ? D : 1); ++round) {
      for (int i = 0; i < std::ssize(shape); ++i) {
        if (shape[i].sample(local).value > shape[worst].sample(local).value) worst = i;
      }
      local = shape[worst].land(local, 30);
    }
    const Vec<T, D> gradient = shape[worst].sample(local).gradient;
    outward = reciprocal_or(norm(gradient), T(0)) * times(rotation, gradient);
    point = position + times(rotation, local);
    return worst;
  }

  /// Projects to and fro from the middle of a shape. Later attempts start to one side of it.
  void guess(int attempt = 0) {
    const auto& sides = equations_.sides;
    const int lesser = size_of(sides[0].surfaces) < size_of(sides[1].surfaces) ? 0 : 1;
    const auto& [position, rotation] = sides[lesser].start;
    Vec<T, D> point = position + times(rotation, sides[lesser].surfaces[0].origin());
    if (attempt > 0) point[attempt % D] += equations_.length * T(attempt) / 3;
    Mat<T, 2, D> outward{};
    Vec<int, 2> active{};
    active[1 - lesser] = drop(1 - lesser, point, outward[1 - lesser]);
    // The smaller shape's point is the one that faces the larger, even in overlap.
    point = position + times(rotation, sides[lesser].surfaces[0].origin()) -
            equations_.length * outward[1 - lesser];
    active[lesser] = drop(lesser, point, outward[lesser]);

    trial_.normal = lesser == 1 ? outward[0] : -outward[1];
    Vec<T, D> apart = sides[1].start.position - sides[0].start.position;
    apart = apart + times(sides[1].start.rotation, trial_.points[1]) -
            times(sides[0].start.rotation, trial_.points[0]);
    trial_.gap = dot(apart, trial_.normal);
    trial_.error = 0;
    trial_.multipliers.assign(equations_.surface_count(), 0);
    trial_.multipliers[active[0]] = trial_.multipliers[sides[0].surfaces.size() + active[1]] = 1;
  }

  // Newton steps without a line search, before it takes over.
  static constexpr int full_steps = 60;
  // The cosine of 25°: normals closer than this belong to the same overlap.
  static constexpr T same_normal = T(0.9);

  Equations equations_;
  MixedIteration<T> iteration_;
  Witness<T, D> trial_;
  T tolerance_ = 0;
};

template <class T, int D>
geometry::Proximity<T, D> proximity_of(const Witness<T, D>& witness,
                                       const Vec<Placement<T, D>, 2>& places) {
  const auto point = [&](int s) {
    return to_eigen(places[s].position + times(places[s].rotation, witness.points[s]));
  };
  return {to_eigen((1 / norm(witness.normal)) * witness.normal), point(0), point(1), witness.gap};
}

}  // namespace detail

namespace convex {

template <class T, int D>
struct Closest : geometry::Proximity<T, D> {
  /// bad_shape for a shape that is not valid or is empty, or for two that overlap without end.
  Status status;
};

/// For shapes placed in the world. In overlap, −gap is a depth that is least among nearby normals.
template <class T, int D>
Closest<T, D> closest_points(const Shape<T, D>& a, const Shape<T, D>& b) {
  if (!a.valid() || !b.valid()) return {{}, {Code::bad_shape, a.valid() ? 1 : 0}};
  detail::Witness<T, D> witness;
  const Code code = detail::DistanceSolver<T, D>().solve(
      {detail::ShapeAccess::surfaces(a), detail::ShapeAccess::surfaces(b)}, {}, witness);
  if (code != Code::ok) return {{}, {code}};
  return {detail::proximity_of(witness, {}), {}};
}

}  // namespace convex
}  // namespace stiction
