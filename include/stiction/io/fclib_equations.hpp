// A file's equations, evaluated from its own matrices and apart from any solver, and the field's
// standard error, which Siconos reports:
//
//   ‖r − Π(r − û)‖ / max(‖q‖, ‖r‖, ‖u‖).
//
// Bilateral rows count as rows of r, u and q whose Π is the identity.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "stiction/bodies/sparse.hpp"
#include "stiction/io/fclib_cones.hpp"
#include "stiction/problem/law.hpp"

namespace stiction::detail {

inline Eigen::VectorXd stacked(const Eigen::VectorXd& top, const Eigen::VectorXd& bottom) {
  Eigen::VectorXd result(top.size() + bottom.size());
  std::copy_n(bottom.data(), bottom.size(), std::copy_n(top.data(), top.size(), result.data()));
  return result;
}

/// y += a x, or a' x. An absent matrix adds nothing.
inline void add_product(Eigen::VectorXd& y, const fclib::Matrix& a, const Eigen::VectorXd& x,
                        bool transposed = false) {
  if (a.size() == 0) return;
  for (Eigen::Index j = 0; j < a.cols(); ++j) {
    for (fclib::Matrix::InnerIterator it(a, j); it; ++it) {
      y[transposed ? j : it.row()] += it.value() * x[transposed ? it.row() : j];
    }
  }
}

/// M⁻¹ for an M that need not be quite symmetric. With its symmetric part S and K = S − M, the
/// solution of M v = p is the fixed point of v = S⁻¹ (p + K v).
class StoredMass {
 public:
  explicit StoredMass(const fclib::Matrix& m) : StoredMass(m, m.transpose()) {}

  Eigen::VectorXd respond(const Eigen::VectorXd& impulse) const {
    if (diagonal_.size() > 0) return impulse.cwiseQuotient(diagonal_);
    Eigen::VectorXd v = symmetric_.respond(impulse);
    for (int round = 0; round < 200; ++round) {
      Eigen::VectorXd corrected = impulse;
      add_product(corrected, skew_, v);
      if (corrected == impulse) return v;
      const Eigen::VectorXd next = symmetric_.respond(corrected);
      const double change = (next - v).norm();
      v = next;
      if (!finite(change + v.norm())) break;
      // The bound loosens with each round, down to what rounding allows for this M.
      if (change <= epsilon<double> * (1 + round * round) * v.norm()) return v;
    }
    throw fclib::Error("M is too far from symmetric for a mass matrix");
  }

 private:
  StoredMass(const fclib::Matrix& m, const fclib::Matrix& transposed)
      : symmetric_(fclib::Matrix(0.5 * (transposed + m))), skew_(0.5 * (transposed - m)) {
    if (!symmetric_.valid()) throw fclib::Error("M is not positive definite");
    for (Eigen::Index j = 0; j < m.cols(); ++j) {
      for (fclib::Matrix::InnerIterator it(m, j); it; ++it) {
        if (it.row() != j && it.value() != 0) return;
      }
    }
    diagonal_ = m.diagonal();
  }

  SparseMass<double> symmetric_;
  fclib::Matrix skew_;
  Eigen::VectorXd diagonal_;  // All of M, or else empty.
};

}  // namespace stiction::detail

namespace stiction::fclib {

/// `impulses`, here and in the problems made from a file, is r followed by l.
class Equations {
 public:
  /// Keeps a reference to the file, and factorises its M.
  explicit Equations(const File& file) : file_(&file) {
    check(file);
    if (file.coordinates() > 0) mass_.emplace(file.M);
    free_ = velocities(Eigen::VectorXd::Zero(file.rows() + file.bilateral_rows()));
  }
  explicit Equations(File&&) = delete;

  /// The impulses, with the u and v that follow from them.
  Solution solution(const Eigen::VectorXd& impulses) const {
    const File& file = *file_;
    detail::check_vector("impulses", impulses, file.rows() + file.bilateral_rows());
    Solution x{.r = impulses.head(file.rows()), .l = impulses.tail(file.bilateral_rows())};
    if (file.form == Form::local) {
      x.u = file.q;
      detail::add_product(x.u, file.W, x.r);
      detail::add_product(x.u, file.V, x.l);
    } else {
      x.v = file.f;
      detail::add_product(x.v, file.H, x.r);
      detail::add_product(x.v, file.G, x.l);
      if (mass_) x.v = mass_->respond(x.v);
      x.u = file.w;
      detail::add_product(x.u, file.H, x.v, true);
    }
    return x;
  }

  /// u, followed by the bilateral rows' velocities.
  Eigen::VectorXd velocities(const Eigen::VectorXd& impulses) const {
    const Solution x = solution(impulses);
    Eigen::VectorXd rest = file_->form == Form::local ? file_->s : file_->b;
    detail::add_product(rest, file_->V, x.r, true);
    detail::add_product(rest, file_->R, x.l);
    detail::add_product(rest, file_->G, x.v, true);
    return detail::stacked(x.u, rest);
  }

  /// `Cones` are the cones, over double, of a file with blocks; the standard's need not be named.
  template <Law TheLaw = Exact, class... Cones>
  double standard_error(const Eigen::VectorXd& impulses) const {
    const Eigen::VectorXd u = velocities(impulses);
    Eigen::VectorXd miss(u.size());
    detail::for_each_cone<Coulomb<>, Coulomb<double, 2>, Rolling<double, 3>, Rolling<double, 5>,
                          Free<>, Cones...>(*file_, [&]<class C>(const C& cone, int row) {
      const auto r = detail::to_vec<double, C::dimension>(impulses.data() + row);
      const auto own = detail::to_vec<double, C::dimension>(u.data() + row);
      const auto f = detail::natural_map([&](const auto& x) { return cone.project(x); }, r,
                                         TheLaw::velocity(cone, own));
      std::copy_n(f.entries, C::dimension, miss.data() + row);
    });
    const std::array norms{free_.norm(), impulses.norm(), u.norm()};
    for (const double& size : norms) {
      if (!detail::finite(size)) return detail::opaque(detail::infinity<double>);
    }
    const double scale = (std::ranges::max)(norms);
    // As in Siconos, the error is absolute where all three norms are rounding noise.
    return miss.norm() / (scale > 2.3e-16 ? scale : 1);
  }

 private:
  const File* file_;
  std::optional<detail::StoredMass> mass_;
  Eigen::VectorXd free_;
};

}  // namespace stiction::fclib
