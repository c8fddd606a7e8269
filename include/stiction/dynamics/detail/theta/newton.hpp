// Newton's method for g(v) = 0, where g is a velocity and ∂g/∂v is near the identity for a small
// step. No Jacobian is formed: each correction is a minimal-residual Krylov solve on differences of
// g, so forces that the user gives no derivative of still converge, whatever form A has.
//
// A stiff force is a small difference of large terms, so its rounding can keep g far above the
// tolerance. That rounding is measured, and an entry of g that lies within it counts as 0.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "stiction/dynamics/theta_model.hpp"

namespace stiction::detail {

template <class T>
struct KrylovNewton {
  using Values = Coordinates<T>;

  /// Writes g(v), or returns false where it has no finite value.
  std::function<bool(const Values&, Values&)> residual;
  /// Writes the given sample of what the force's rounding adds to g(v), or returns false.
  std::function<bool(const Values&, int, RoundingSample<T>&)> rounding;
  /// ‖q‖ / h. Rounding the positions blurs the velocity by ε times this.
  T position_speed;
  T tolerance;
  int max_iterations;
  int iterations = 0;
  /// The entries of g that rounding can give.
  Values floor{};
  /// The norm that rounding can give g, as last measured. It is kept when the floor is cleared.
  T noise = 0;

  /// Improves v, given g = g(v).
  Code solve(Values& v, Values g) {
    if (!finite(v.norm() + g.norm() + position_speed)) return Code::out_of_range;
    floor.setZero(v.size());
    Values trial, next;
    const auto improves = [&](const Values& correction, T length, T factor) {
      trial = v + length * correction;
      if (!residual(trial, next) || !finite(next.norm())) return false;
      if (significant(next).norm() > factor * significant(g).norm()) return false;
      v.swap(trial);
      g.swap(next);
      return true;
    };
    // Where A is the whole Jacobian, this first correction is the answer.
    iterations = 1;
    improves(g, -1, 1);

    while (g.norm() > tolerance * (1 + v.norm())) {
      const T last = significant(g).norm();
      floor.setZero();
      if ((iterations == 1 || last <= reach * noise) && is_rounding(v, g, false)) break;
      if (iterations >= max_iterations) return Code::sweep_limit;
      ++iterations;
      Values correction;
      const bool accurate = find_correction(v, g, correction);
      const T size = accurate ? correction.norm() : huge<T>;
      if (size <= tolerance * (1 + v.norm())) {
        improves(correction, 1, 1);
        break;
      }
      // A correction that hardly moves q, and does not help even in part, is rounding error.
      const bool blurred = size <= 4 * epsilon<T> * (v.norm() + position_speed);
      const T demand = blurred ? T(0.5) : T(0.01);
      for (T length = 1; !improves(correction, length, 1 - demand * length); length /= 2) {
        if (blurred && length < T(0.1)) return Code::ok;
        if (length < T(1e-4)) return is_rounding(v, g, true) ? Code::ok : Code::stalled;
      }
    }
    return Code::ok;
  }

 private:
  static constexpr Eigen::Index most_directions = 100;
  // The floor is this many times the largest of up to `most_samples` samples. More of either makes
  // a needless correction rarer; the first costs accuracy, and the second time.
  static constexpr T margin = 2;
  static constexpr int most_samples = 32;
  // What exceeds the noise by this factor is no rounding, and sampling ends. But one sample can
  // miss the rounding altogether, so a few are taken first.
  static constexpr T reach = 100;
  static constexpr int least_samples = 4;

  Values significant(Values g) const {
    for (Eigen::Index i = 0; i < g.size(); ++i) g[i] = absolute(g[i]) > floor[i] ? g[i] : 0;
    return g;
  }

  /// Raises the floor by samples at v, until what is left of g meets the tolerance.
  bool is_rounding(const Values& v, const Values& g, bool last_resort) {
    RoundingSample<T> sample;
    noise = 0;
    for (int k = 0; k < most_samples && rounding(v, k, sample); ++k) {
      floor = floor.cwiseMax(margin * sample.error.cwiseAbs());
      noise = (std::max)({noise, sample.worst, sample.error.norm()});
      const T rest = significant(g).norm();
      if (rest <= tolerance * (1 + v.norm())) return true;
      if (!last_resort && k + 1 >= least_samples && rest > reach * noise) break;
    }
    return false;
  }

  /// ∂g/∂v δ = −g, by generalised conjugate residuals. Says whether δ solves it to a tenth.
  bool find_correction(const Values& v, const Values& g, Values& correction) const {
    const T speed = 1 + v.norm();
    // A difference of g over the nudge must stand well above the noise.
    const T nudge = square_root(speed * (epsilon<T> * (speed + position_speed) + noise));
    std::vector<Values> directions, images;
    Values rest = -significant(g);
    const T start = rest.norm();
    Values direction = rest;
    correction.setZero(v.size());

    for (Eigen::Index k = 0; k < v.size() && k < most_directions; ++k) {
      Values image;
      direction /= direction.norm();
      if (!residual(v + nudge * direction, image)) break;
      image = (image - g) / nudge;
      for (std::size_t i = 0; i < images.size(); ++i) {
        const T overlap = images[i].dot(image);
        image -= overlap * images[i];
        direction -= overlap * directions[i];
      }
      const T length = image.norm();
      if (!finite_positive(length)) break;
      images.push_back(image /= length);
      directions.push_back(direction /= length);

      const T before = rest.norm();
      const T share = image.dot(rest);
      correction += share * direction;
      rest -= share * image;
      if (rest.norm() <= T(1e-4) * start) break;
      // A residual that has hardly changed is no new direction.
      direction = rest.norm() < T(0.9) * before ? rest : image;
    }
    return rest.norm() <= T(0.1) * start;
  }
};

}  // namespace stiction::detail
