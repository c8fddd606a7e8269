// The mass matrix of kinematic trees. A_ij is zero unless one of the two coordinates is an ancestor
// of the other, so eliminating from the leaves makes no fill. A factorisation costs the sum of the
// squares of the coordinates' depths.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "stiction/bodies/detail/sparse_factor.hpp"
#include "stiction/bodies/mass.hpp"
#include "stiction/core/detail/bounded_vector.hpp"
#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/core/detail/symmetric.hpp"
#include "stiction/core/eigen.hpp"

namespace stiction {

/// Make one for the whole run, and factorise it in each step, which allocates nothing. With
/// `Most`, it holds up to so many coordinates within itself, and never touches the heap.
template <class T = double, int Most = Eigen::Dynamic>
class TreeMass {
  using Values = Eigen::Matrix<T, Eigen::Dynamic, 1, Eigen::ColMajor, Most, 1>;
  /// Of L, for a tree with one branch.
  static constexpr int most_entries = Most < 0 ? Most : Most * (Most + 1) / 2;

 public:
  using Number = T;

  /// Each coordinate's parent comes before it, or is −1. With any other, or with more than `Most`,
  /// it is never valid().
  explicit TreeMass(std::span<const int> parents) {
    if (Most >= 0 && std::ssize(parents) > Most) return;
    positions_.resize(parents.size());
    for (int i = 0; i < size(); ++i) {
      if (parents[i] < -1 || parents[i] >= i) return;
      positions_[i] = mirrored(i);
    }
    for (int i = size() - 1; i >= 0; --i) {
      starts_.push_back(static_cast<int>(rows_.size()));
      for (int j = i; j >= 0; j = parents[j]) rows_.push_back(mirrored(j));
    }
    starts_.push_back(static_cast<int>(rows_.size()));
    values_.resize(rows_.size());
  }

  /// Takes a dense matrix with A or either of its triangles, and reads it only where one coordinate
  /// is the other or its ancestor. Or takes a function `matrix(i, j)` for A_ij, and calls it only
  /// where j is i or its ancestor. Says whether A is symmetric and positive definite, as valid()
  /// then does.
  bool factorise(const auto& matrix) {
    valid_ = false;
    if (starts_.empty() || !load(matrix)) return false;
    for (int k = 0; k < size(); ++k) {
      T* const column = &values_[starts_[k]];
      const int length = starts_[k + 1] - starts_[k];
      if (!detail::finite_positive(column[0])) return false;
      column[0] = square_root(column[0]);
      const T scale = 1 / column[0];
      for (int e = 1; e < length; ++e) column[e] *= scale;
      // An ancestor's column has the rows of this one, from its own on.
      for (int e = 1; e < length; ++e) {
        T* const ancestor = &values_[starts_[rows_[starts_[k] + e]]];
        detail::subtract_multiple(ancestor, column[e], column + e, length - e);
      }
    }
    return valid_ = true;
  }

  int size() const { return static_cast<int>(positions_.size()); }
  bool valid() const { return valid_; }

  /// p ← A⁻¹ p. Needs valid(), and size() entries.
  void solve_in_place(Eigen::Ref<Vector<T, Eigen::Dynamic>> impulse) const {
    impulse.reverseInPlace();
    const auto lower = factor();
    for (int k = 0; k < size(); ++k) {
      if (!detail::is_zero(impulse[k])) lower.eliminate(k, impulse.data());
    }
    for (int k = size() - 1; k >= 0; --k) lower.substitute(k, impulse.data());
    impulse.reverseInPlace();
  }
  /// A⁻¹ p
  Values respond(Values impulse) const {
    solve_in_place(impulse);
    return impulse;
  }

  template <class Emit>
  void column(int j, Emit emit) const {
    const Values entries = respond(Values::Unit(size(), j));
    for (int i = 0; i < size(); ++i) {
      if (!detail::is_zero(entries[i])) emit(i, entries[i]);
    }
  }

 private:
  friend detail::FactorOf;

  /// Calls use(entry of L, i, j) where j is i or its ancestor, with i descending.
  void for_each_entry(const auto& use) {
    for (int k = 0; k < size(); ++k) {
      for (int e = starts_[k]; e < starts_[k + 1]; ++e)
        use(values_[e], mirrored(k), mirrored(rows_[e]));
    }
  }

  /// False if the matrix is unsymmetric or of another size.
  template <class Matrix>
  bool load(const Matrix& matrix) {
    if constexpr (requires { matrix.rows(), matrix.cols(); }) {
      if (std::cmp_not_equal(matrix.rows(), size()) || std::cmp_not_equal(matrix.cols(), size()))
        return false;
    }
    bool upper = false;
    if constexpr (requires { Matrix::Mode; }) {  // One of Eigen's views of a triangle.
      upper = (int{Matrix::Mode} & int{Eigen::Upper}) != 0;
    } else if constexpr (requires { matrix.rows(); }) {
      bool same = true;
      for_each_entry([&](T& value, int i, int j) {
        value = matrix(i, j);
        same &= detail::is_zero(T(value - matrix(j, i)));
      });
      if (same) return true;
      detail::Triangles<T> triangles;
      for_each_entry([&](const T& value, int i, int j) {
        if (j < i)
          triangles.see(i, j, value, matrix(j, i), [&](int k) -> T { return matrix(k, k); });
      });
      if (triangles.stored() != detail::Stored::upper)
        return triangles.stored() != detail::Stored::unsymmetric;
      upper = true;
    }
    for_each_entry([&](T& value, int i, int j) { value = upper ? matrix(j, i) : matrix(i, j); });
    return true;
  }

  /// From a coordinate to its place in L, and back.
  int mirrored(int i) const { return size() - 1 - i; }
  detail::SparseFactor<T> factor() const {
    return {size(), starts_.data(), rows_.data(), values_.data(), positions_.data()};
  }

  detail::BoundedVector<int, Most> positions_;
  detail::BoundedVector<int, (Most < 0 ? Most : Most + 1)> starts_;
  detail::BoundedVector<int, most_entries> rows_;
  detail::BoundedVector<T, most_entries> values_;
  bool valid_ = false;
};

}  // namespace stiction
