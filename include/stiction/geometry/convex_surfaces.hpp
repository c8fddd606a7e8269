// Convex functions f whose solid is {x : f(x) ≤ 0}, in a body's own axes.
//
// A surface of your own is any struct with value(x) and gradient(x). It may have hessian(x);
// otherwise differences of the gradient are taken. f is defined everywhere, its gradient is
// continuous and not 0 where f is, and its scale does not matter.
#pragma once

#include <cmath>
#include <concepts>

#include "stiction/core/eigen.hpp"
#include "stiction/core/number.hpp"

namespace stiction::detail {
template <class T, int D>
bool all_positive(const Vector<T, D>& radii) {
  bool positive = true;
  for (int k = 0; k < D; ++k) positive &= below(T(0), radii[k]);
  return positive;
}
}  // namespace stiction::detail

namespace stiction::convex {

template <class S, class T, int D>
concept Surface = requires(const S surface, const Vector<T, D> x) {
  { surface.value(x) } -> std::convertible_to<T>;
  { surface.gradient(x) } -> std::convertible_to<Vector<T, D>>;
};

/// normal · x ≤ offset. The normal points out of the solid.
template <std::floating_point T = double, int D = 3>
struct HalfSpace {
  Vector<T, D> normal = Vector<T, D>::Unit(D - 1);
  T offset = 0;

  T value(const Vector<T, D>& x) const { return normal.dot(x) - offset; }
  Vector<T, D> gradient(const Vector<T, D>& /*x*/) const { return normal; }
  Eigen::Matrix<T, D, D> hessian(const Vector<T, D>& /*x*/) const {
    return Eigen::Matrix<T, D, D>::Zero();
  }
};

/// Σ (x_k / r_k)² ≤ 1
template <std::floating_point T = double, int D = 3>
struct Ellipsoid {
  Vector<T, D> radii = Vector<T, D>::Ones();

  T value(const Vector<T, D>& x) const { return gradient(x).dot(x) / 2 - 1; }
  Vector<T, D> gradient(Vector<T, D> x) const {
    for (int k = 0; k < D; ++k) x[k] *= 2 / (radii[k] * radii[k]);
    return x;
  }
  Eigen::Matrix<T, D, D> hessian(const Vector<T, D>& /*x*/) const {
    return gradient(Vector<T, D>::Ones()).asDiagonal();
  }
  bool valid() const { return detail::all_positive(radii); }
};

/// Σ |x_k / r_k|ᵖ ≤ 1 with p ≥ 2: from an ellipsoid towards a box. The function is ‖x / r‖ₚ² − 1,
/// which grows no faster than an ellipsoid's.
template <std::floating_point T = double, int D = 3>
struct Superquadric {
  Vector<T, D> radii = Vector<T, D>::Ones();
  T exponent = 4;

  T value(const Vector<T, D>& x) const { return gauge(x) * gauge(x) - 1; }
  Vector<T, D> gradient(Vector<T, D> x) const {
    const T size = gauge(x);
    for (int k = 0; k < D; ++k) x[k] *= 2 * weight(x, size, k);
    return x;
  }
  Eigen::Matrix<T, D, D> hessian(const Vector<T, D>& x) const {
    const T size = gauge(x);
    const Vector<T, D> slope = gradient(x);
    const T bend = (2 - exponent) / maximum(2 * size * size, detail::tiny<T>);
    Eigen::Matrix<T, D, D> result;
    for (int i = 0; i < D; ++i) {
      for (int j = 0; j < D; ++j) result(i, j) = slope[i] * slope[j] * bend;
      result(i, i) += 2 * (exponent - 1) * weight(x, size, i);
    }
    return result;
  }
  bool valid() const {
    return detail::all_positive(radii) && detail::finite(exponent) && exponent >= 2;
  }

 private:
  T gauge(const Vector<T, D>& x) const {
    T largest = detail::tiny<T>;
    for (int k = 0; k < D; ++k) largest = maximum(absolute(x[k] / radii[k]), largest);
    T sum = 0;
    for (int k = 0; k < D; ++k) sum += std::pow(absolute(x[k] / radii[k]) / largest, exponent);
    return largest * std::pow(sum, 1 / exponent);
  }
  T weight(const Vector<T, D>& x, T size, int k) const {
    const T share = size > 0 ? absolute(x[k] / radii[k]) / size : T(1);
    return std::pow(share, exponent - 2) / (radii[k] * radii[k]);
  }
};

/// x² + y² ≤ r², without ends. `cylinder` adds them.
template <std::floating_point T = double>
struct Cylinder {
  T radius = 1;

  T value(const Vector<T, 3>& x) const { return x[0] * x[0] + x[1] * x[1] - radius * radius; }
  Vector<T, 3> gradient(const Vector<T, 3>& x) const { return {2 * x[0], 2 * x[1], 0}; }
  Eigen::Matrix<T, 3, 3> hessian(const Vector<T, 3>& /*x*/) const {
    return Vector<T, 3>(2, 2, 0).asDiagonal();
  }
  bool valid() const { return detail::below(T(0), radius); }
};

}  // namespace stiction::convex
