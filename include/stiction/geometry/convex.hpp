// A convex shape as an intersection of surfaces, {x : f_i(x) ≤ 0 for all i}, so that it can have
// faces, edges and corners. Chakraborty, Berard, Akella and Trinkle, "An Implicit Time-Stepping
// Method for Multibody Systems with Intermittent Contact", appendix.
#pragma once

#include <cmath>
#include <concepts>
#include <memory>
#include <span>
#include <vector>

#include "stiction/core/detail/elementary.hpp"
#include "stiction/core/eigen.hpp"
#include "stiction/core/vec.hpp"
#include "stiction/geometry/convex_surfaces.hpp"

namespace stiction {
namespace detail {

template <class T, int D>
struct SurfaceSample {
  T value{};
  Vec<T, D> gradient{};
  Mat<T, D> hessian{};
};

/// Any surface, placed in its body and scaled so that f is about the distance from it.
template <class T, int D>
class PlacedSurface {
 public:
  template <class S>
  explicit PlacedSurface(const S& surface)
      : surface_(std::make_shared<const S>(surface)), sample_(&sample_of<S>) {
    if constexpr (requires { surface.valid(); }) {
      if (!surface.valid()) return;
    }
    calibrate();
  }

  SurfaceSample<T, D> sample(const Vec<T, D>& x, bool curvature = false) const {
    const Vec<T, D> local = placed_ ? transposed_times(axes_, x - origin_) : x;
    SurfaceSample<T, D> s = sample_(surface_.get(), local, curvature && !flat_, size_);
    s.value *= scale_;
    s.gradient = scale_ * (placed_ ? times(axes_, s.gradient) : s.gradient);
    if (!curvature || flat_) return s;
    if (placed_) s.hessian = product(axes_, s.hessian);
    for (int i = 0; i < D; ++i) {
      s.hessian[i] = scale_ * (placed_ ? times(axes_, s.hessian[i]) : s.hessian[i]);
    }
    return s;
  }

  /// A point on the surface, by Newton's method from x. The steps are limited, since the gradient
  /// may be nearly 0 inside.
  Vec<T, D> land(Vec<T, D> x, int steps) const {
    for (int k = 0; k < steps; ++k) {
      const auto s = sample(x);
      const T slope = norm(s.gradient);
      if (!finite_positive(slope)) {
        const T away = maximum(size_, T(1e-6));
        x = x + Vec<T, 3>{T(0.48) * away, T(0.6) * away, T(0.64) * away}.template segment<0, D>();
        continue;
      }
      const T distance = norm(x - origin_);
      const T reach = flat_ || distance == 0 ? huge<T> : distance + size_;
      const T step = maximum(s.value / slope, -reach);
      x = x - (step / slope) * s.gradient;
      if (absolute(step) <= square_root(epsilon<T>) * distance) break;
    }
    return x;
  }

  void place(const Vec<T, D>& position, const Mat<T, D>& rotation) {
    origin_ = position + times(rotation, origin_);
    axes_ = product(rotation, axes_);
    placed_ = true;
    for (int i = 0; i < D; ++i) {
      const T error = norm(times(rotation, rotation[i]) - unit<T, D>(i));
      valid_ &= at_most(error, square_root(epsilon<T>)) && finite(position[i]);
    }
  }

  bool valid() const { return valid_; }
  bool flat() const { return flat_; }
  /// How far the surface is from its own origin, roughly.
  T size() const { return size_; }
  const Vec<T, D>& origin() const { return origin_; }

 private:
  template <class S>
  static SurfaceSample<T, D> sample_of(const void* erased, const Vec<T, D>& at, bool curvature,
                                       T size) {
    const S& surface = *static_cast<const S*>(erased);
    const auto gradient = [&](const Vec<T, D>& x) {
      return to_vec(Vector<T, D>(surface.gradient(to_eigen(x))));
    };
    SurfaceSample<T, D> s{surface.value(to_eigen(at)), gradient(at)};
    if (!curvature) return s;
    if constexpr (requires { surface.hessian(to_eigen(at)); }) {
      s.hessian = to_mat(Eigen::Matrix<T, D, D>(surface.hessian(to_eigen(at))));
    } else {
      const T step = third_root_of_epsilon<T> * (size + norm(at));
      for (int k = 0; k < D; ++k) {
        const Vec<T, D> shift = step * unit<T, D>(k);
        s.hessian[k] = (1 / (2 * step)) * (gradient(at + shift) - gradient(at - shift));
      }
    }
    return s;
  }

  void calibrate() {
    const Vec<T, D> point = land({}, 1000);
    const auto s = sample(point);
    const T slope = norm(s.gradient);
    const T size = norm(point) > 0 ? norm(point) : T(1);
    flat_ = true;
    for (int k = 0; k < 2 * D; ++k) {
      const Vec<T, D> other = point + (k < D ? size : -size) * unit<T, D>(k % D);
      flat_ = flat_ && norm(sample(other).gradient - s.gradient) == 0;
    }
    size_ = flat_ ? norm(point) : size;
    valid_ = finite_positive(slope) && finite(size) &&
             at_most(absolute(s.value), T(1e-4) * slope * size);
    if (valid_) scale_ = 1 / slope;
  }

  std::shared_ptr<const void> surface_;
  SurfaceSample<T, D> (*sample_)(const void*, const Vec<T, D>&, bool, T);
  Vec<T, D> origin_{};
  Mat<T, D> axes_ = identity<T, D>();
  T scale_ = 1, size_ = 0;
  bool placed_ = false, flat_ = false, valid_ = false;
};

struct ShapeAccess;

}  // namespace detail

namespace convex {

/// Copies share their surfaces, so they are cheap.
template <std::floating_point T = double, int D = 3>
class Shape {
 public:
  /// No surface yet, and so not valid.
  Shape() = default;

  template <Surface<T, D> S>
  Shape(const S& surface)  // NOLINT(*-explicit-*): a surface is a shape.
      : Shape(Surfaces{detail::PlacedSurface<T, D>(surface)}) {}

  /// What lies in both.
  friend Shape operator&(const Shape& a, const Shape& b) {
    Surfaces both(a.surfaces().begin(), a.surfaces().end());
    both.insert(both.end(), b.surfaces().begin(), b.surfaces().end());
    return Shape(std::move(both));
  }

  /// The shape turned about its origin and then moved.
  Shape placed(const Vector<T, D>& position,
               const Eigen::Matrix<T, D, D>& rotation = Eigen::Matrix<T, D, D>::Identity()) const {
    Surfaces moved(surfaces().begin(), surfaces().end());
    for (auto& surface : moved) surface.place(detail::to_vec(position), detail::to_mat(rotation));
    return Shape(std::move(moved));
  }

  /// Whether every function has a surface with a finite gradient. That they have a point in common
  /// shows only when closest points are sought.
  bool valid() const {
    bool all = !surfaces().empty();
    for (const auto& surface : surfaces()) all &= surface.valid();
    return all;
  }

 private:
  friend detail::ShapeAccess;
  using Surfaces = std::vector<detail::PlacedSurface<T, D>>;

  explicit Shape(Surfaces surfaces)
      : surfaces_(std::make_shared<const Surfaces>(std::move(surfaces))) {}

  std::span<const detail::PlacedSurface<T, D>> surfaces() const {
    if (surfaces_ == nullptr) return {};
    return *surfaces_;
  }

  std::shared_ptr<const Surfaces> surfaces_;
};

template <std::floating_point T = double, int D = 3>
Shape<T, D> sphere(T radius) {
  return Ellipsoid<T, D>{Vector<T, D>::Constant(radius)};
}

/// 2 D half-spaces.
template <std::floating_point T = double, int D = 3>
Shape<T, D> box(const Vector<T, D>& half_size) {
  Shape<T, D> shape;
  for (int k = 0; k < 2 * D; ++k) {
    if (!detail::below(T(0), half_size[k / 2])) return {};
    Vector<T, D> normal = Vector<T, D>::Zero();
    normal[k / 2] = k % 2 == 0 ? 1 : -1;
    shape = shape & HalfSpace<T, D>{normal, half_size[k / 2]};
  }
  return shape;
}

/// Along z, with flat ends.
template <std::floating_point T = double>
Shape<T, 3> cylinder(T radius, T half_length) {
  if (!detail::below(T(0), half_length)) return {};
  return Shape<T, 3>(Cylinder<T>{radius}) & HalfSpace<T>{{0, 0, 1}, half_length} &
         HalfSpace<T>{{0, 0, -1}, half_length};
}

}  // namespace convex

struct detail::ShapeAccess {
  template <class T, int D>
  static std::span<const PlacedSurface<T, D>> surfaces(const convex::Shape<T, D>& shape) {
    return shape.surfaces();
  }
};

}  // namespace stiction
