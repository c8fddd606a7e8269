// The equations of one pair of convex shapes, at the poses that the velocities v lead to.
// The closest points a and b, the normal n and the signed gap d satisfy
//
//   Σ λ_i ∇f_i(a) = n = −Σ λ_j ∇g_j(b),   b − a = d n,   ‖n‖ = 1,   0 ≤ λ ⊥ −f(a), −g(b) ≥ 0.
//
// These are equations 9 and 22 of Chakraborty, Berard, Akella and Trinkle with n as an unknown of
// its own. A solution with d ≥ 0 exhibits a separating plane, so it cannot hide an overlap. Where
// faces touch, a is free within them, and settles where the impulse balances the moments.
//
// Unknowns and rows are scaled by a length L and by η L, the distance moved in a step. A tilt of η
// moves a across a face of size L, so the multipliers count in units of η.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "stiction/bodies/pose.hpp"
#include "stiction/constraints/detail/frame.hpp"
#include "stiction/core/jet.hpp"
#include "stiction/geometry/convex.hpp"
#include "stiction/solvers/detail/mcp/mixed_iteration.hpp"

namespace stiction::detail {

template <class T, int D>
struct Placement {
  Vec<T, D> position{};
  Mat<T, D> rotation = identity<T, D>();
};

/// A solution of the equations. The points are in their bodies' axes.
template <class T, int D>
struct Witness {
  Mat<T, 2, D> points{};
  Vec<T, D> normal{};
  T gap = 0;
  std::vector<T> multipliers;
  /// The residual, at η = 1, that an implicit step left. Its poses are no better than that.
  T error = 0;
};

template <std::floating_point T>
T value_of(T x) {
  return x;
}
template <class T, int N>
T value_of(const Jet<T, N>& x) {
  return x.value;
}

/// m x for a constant m; or m'x, if m is square.
template <class T, class S, int R, int C>
Vec<S, R> constant_times(const Mat<T, R, C>& m, const Vec<S, C>& x, bool transpose = false) {
  Vec<S, R> y{};
  for (int i = 0; i < R; ++i) {
    for (int j = 0; j < C; ++j) {
      const T entry = R == C && transpose ? m[j][i] : m[i][j];
      if constexpr (std::floating_point<S>) {
        y[i] += entry * x[j];
      } else {
        y[i] = {y[i].value + entry * x[j].value, y[i].slope + entry * x[j].slope};
      }
    }
  }
  return y;
}

/// The rotation by the vector θ: x + (sin θ / θ) θ × x + ((1 − cos θ) / θ²) θ × (θ × x).
template <class S, int D>
class Turn {
  using T = ScalarOf<S>;

 public:
  /// θ is the angular part of `motion`.
  explicit Turn(const Vec<S, rigid_dof<D>>& motion) : angle_(motion) {
    for (int k = 0; k < D; ++k) angle_[k] = S(0);
    const S square = dot(angle_, angle_);
    const T t = value_of(square);
    if (t < T(1e-3)) {
      sine_ = S(1) - square * (S(T(1) / 6) - square * (S(T(1) / 120) - square * S(T(1) / 5040)));
      versine_ =
          S(T(0.5)) - square * (S(T(1) / 24) - square * (S(T(1) / 720) - square * S(T(1) / 40320)));
      return;
    }
    const T root = std::sqrt(t);
    const T sine = std::sin(root) / root;
    const T versine = (1 - std::cos(root)) / t;
    const S change = (square - S(t)) * S(1 / (2 * t));
    sine_ = S(sine) + S(1 - t * versine - sine) * change;
    versine_ = S(versine) + S(sine - 2 * versine) * change;
  }

  Vec<S, D> operator()(const Vec<S, D>& x, bool back = false) const {
    const Vec<S, D> once = velocity_at(angle_, x);
    return x + (back ? -sine_ : sine_) * once + versine_ * velocity_at(angle_, once);
  }

 private:
  Vec<S, rigid_dof<D>> angle_;
  S sine_, versine_;
};

template <class T, int D>
Placement<T, D> moved(const Placement<T, D>& start, const Vec<T, rigid_dof<D>>& motion) {
  const Turn<T, D> turn(motion);
  Mat<T, D> rotation{};
  for (int k = 0; k < D; ++k) rotation[k] = turn(unit<T, D>(k), true);
  return {start.position + motion.template segment<0, D>(), product(rotation, start.rotation)};
}

/// The pair's own unknowns are a, b, n, d and λ; then its impulses, if it has any.
template <class T, int D>
class ConvexEquations {
  using Wide = Jet<T, 4>;

 public:
  static constexpr int dof = rigid_dof<D>;
  static constexpr int normal_at = 2 * D, gap_at = 3 * D, multipliers_at = 3 * D + 1;

  struct Side {
    std::span<const PlacedSurface<T, D>> surfaces;
    Placement<T, D> start;
    int first = -1;          // Of its velocity among the unknowns; −1 if that is `velocity`.
    Vec<T, dof> velocity{};  // The unit of each unknown, or the velocity itself.
    Mat<T, dof> response{};  // From an impulse to the body's rows.
  };

  Vec<Side, 2> sides;
  int first = 0;
  T length = 1, eta = 1;
  T step = 0;
  Vec<T, D> tangent{};  // Turns with a, and need not be across the normal.
  int impulses = 0;     // Of n, the tangents and the spin about n.
  Vec<T, 4> impulse_units{}, per_velocity{};

  int surface_count() const {
    return static_cast<int>(sides[0].surfaces.size() + sides[1].surfaces.size());
  }
  int load_at() const { return multipliers_at + surface_count(); }
  int size() const { return load_at() + impulses; }

  /// The least residual that rounding lets these equations reach.
  T noise(const Witness<T, D>& witness) const {
    const T extent = norm(witness.points[0]) + norm(witness.points[1]) + absolute(witness.gap);
    return 16 * epsilon<T> * (1 + extent / length) / eta;
  }

  void start_from(const Witness<T, D>& witness, MixedIteration<T>& iteration) const {
    T* const z = &iteration.z[first];
    auto* const unknowns = &iteration.unknowns[first];
    for (int k = 0; k < 2 * D; ++k) z[k] = witness.points[k / D][k % D] / length;
    for (int k = 0; k < D; ++k) z[normal_at + k] = witness.normal[k];
    z[gap_at] = witness.gap / (eta * length);
    for (int i = 0; i < surface_count(); ++i) {
      z[multipliers_at + i] = witness.multipliers[i] / eta;
      unknowns[multipliers_at + i] = {.lower = 0, .weight = eta * eta};
    }
    unknowns[gap_at].weight = eta * eta;
  }

  void read(const std::vector<T>& all, Witness<T, D>& witness) const {
    const T* const z = &all[first];
    for (int k = 0; k < 2 * D; ++k) witness.points[k / D][k % D] = z[k] * length;
    witness.normal = to_vec<T, D>(z + normal_at);
    witness.gap = z[gap_at] * eta * length;
    for (int i = 0; i < surface_count(); ++i) {
      witness.multipliers[i] = maximum(z[multipliers_at + i], T(0)) * eta;
    }
  }

  /// The normal and the tangents.
  template <class S>
  static Mat<S, D> frame(const Vec<S, D>& normal, const Vec<S, D>& along) {
    if constexpr (D == 2) {
      return frame_of<2>(normal);
    } else {
      const Vec<S, 3> across = cross(normal, along);
      const Vec<S, 3> second = (S(1) / norm(across)) * across;
      return {{normal, cross(second, normal), second}};
    }
  }

  /// Adds this pair's terms to F.
  void evaluate(const T* z, T* f) {
    gather(z);
    rows_.resize(places_.size());
    sample(false);
    equations(point_.data(), rows_.data());
    for (std::size_t i = 0; i < places_.size(); ++i) f[places_[i]] += rows_[i];
  }

  void differentiate(const T* z, const auto& add) {
    gather(z);
    sample(true);
    const int count = static_cast<int>(places_.size());
    jets_.resize(2 * places_.size());
    for (int column = 0; column < count; column += 4) {
      for (int i = 0; i < count; ++i) {
        jets_[i] = Wide(point_[i]);
        if (i >= column && i < column + 4) jets_[i].slope[i - column] = 1;
      }
      equations(jets_.data(), jets_.data() + count);
      for (int i = 0; i < count; ++i) {
        for (int k = 0; k < 4 && column + k < count; ++k) {
          add(places_[i], places_[column + k], jets_[count + i].slope[k]);
        }
      }
    }
  }

 private:
  void gather(const T* z) {
    places_.clear();
    for (int i = 0; i < size(); ++i) places_.push_back(first + i);
    for (const Side& side : sides.entries) {
      for (int k = 0; k < dof && side.first >= 0; ++k) places_.push_back(side.first + k);
    }
    point_.resize(places_.size());
    for (std::size_t i = 0; i < places_.size(); ++i) point_[i] = z[places_[i]];
  }

  void sample(bool curvature) {
    samples_.clear();
    for (int s = 0; s < 2; ++s) {
      const Vec<T, D> point = length * to_vec<T, D>(&point_[s * D]);
      for (const auto& surface : sides[s].surfaces) {
        samples_.push_back(surface.sample(point, curvature));
      }
    }
  }

  template <class S, int N>
  static Vec<S, N> constant(const Vec<T, N>& x) {
    Vec<S, N> result{};
    for (int k = 0; k < N; ++k) result[k] = S(x[k]);
    return result;
  }

  /// The rows of one shape's point and multipliers, given its outward normal in its own axes.
  template <class S>
  void on_shape(int side, const Vec<S, D>& outward, const S* x, S* f) const {
    Vec<S, D> shift{};
    for (int k = 0; k < D; ++k) shift[k] = x[side * D + k] - S(value_of(x[side * D + k]));
    Vec<S, D> balance = S(-1 / eta) * outward;
    int i = side == 0 ? 0 : static_cast<int>(sides[0].surfaces.size());
    for (const auto& surface : sides[side].surfaces) {
      const SurfaceSample<T, D>& at = samples_[i];
      Vec<S, D> gradient = constant<S>(at.gradient);
      if (!surface.flat()) gradient = gradient + S(length) * constant_times(at.hessian, shift);
      balance = balance + x[multipliers_at + i] * gradient;
      f[multipliers_at + i++] =
          S(-at.value / length) - constant_times(Mat<T, 1, D>{at.gradient}, shift)[0];
    }
    for (int k = 0; k < D; ++k) f[side * D + k] = balance[k];
  }

  template <class S>
  void equations(const S* x, S* f) const {
    const auto normal = to_vec<S, D>(x + normal_at);
    Vec<S, D> apart = constant<S>(sides[1].start.position - sides[0].start.position);
    Vec<S, D> along = constant<S>(tangent);
    Mat<S, 2, dof> velocity{};
    Mat<S, 2, D> arm{};
    for (int s = 0, next = size(); s < 2; ++s) {
      const Side& side = sides[s];
      velocity[s] = constant<S>(side.velocity);
      for (int k = 0; k < dof && side.first >= 0; ++k) velocity[s][k] = velocity[s][k] * x[next++];
      arm[s] = constant_times(side.start.rotation, S(length) * to_vec<S, D>(x + s * D));
      Vec<S, D> outward = s == 0 ? normal : -normal;
      Vec<S, D> point = arm[s];
      if (side.first >= 0 || norm(side.velocity) > 0) {
        const Vec<S, dof> motion = S(step) * velocity[s];
        const Turn<S, D> turn(motion);
        arm[s] = turn(arm[s]);
        outward = turn(outward, true);
        if (s == 0) along = turn(along);
        point = arm[s] + motion.template segment<0, D>();
      }
      apart = s == 0 ? apart - point : apart + point;
      on_shape(s, constant_times(side.start.rotation, outward, true), x, f);
    }
    const S inverse_reach(1 / (eta * length));
    for (int k = 0; k < D; ++k) f[normal_at + k] = x[gap_at] * normal[k] - inverse_reach * apart[k];
    f[gap_at] = S(T(0.5)) * (S(1) - dot(normal, normal));
    if (impulses > 0) push(frame(normal, along), arm, velocity, x, f);
  }

  /// The rows of the impulses, 0 ≤ p_n ⊥ d and the slip, and their share of the bodies' rows.
  template <class S>
  void push(const Mat<S, D>& axes, const Mat<S, 2, D>& arm, const Mat<S, 2, dof>& velocity,
            const S* x, S* f) const {
    const int p = load_at();
    auto slip = times(axes, velocity_at(velocity[1], arm[1]) - velocity_at(velocity[0], arm[0]));
    auto parts = to_vec<S, D>(x + p);
    f[p] = x[gap_at];
    for (int k = 0; k < D; ++k) {
      if (k > 0) f[p + k] = S(per_velocity[k]) * slip[k];
      parts[k] = S(impulse_units[k]) * parts[k];
    }
    Vec<S, dof> moment{};
    if constexpr (D == 3) {
      if (impulses > 3) {
        const auto spin = (velocity[1] - velocity[0]).template segment<3, 3>();
        f[p + 3] = S(per_velocity[3]) * dot(axes[0], spin);
        moment = join(Vec<S, 3>{}, (S(impulse_units[3]) * x[p + 3]) * axes[0]);
      }
    }
    const Vec<S, D> force = transposed_times(axes, parts);
    for (int s = 0, next = size(); s < 2; ++s) {
      if (sides[s].first < 0) continue;
      const auto wrench = impulse_at<dof>(force, arm[s]) + moment;
      const auto change = constant_times(sides[s].response, wrench);
      for (int k = 0; k < dof; ++k) f[next++] = change[k];
    }
  }

  std::vector<int> places_;
  std::vector<T> point_, rows_;
  std::vector<Wide> jets_;
  std::vector<SurfaceSample<T, D>> samples_;
};

}  // namespace stiction::detail
