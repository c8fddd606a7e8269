// A sparse symmetric positive definite A of any size: a mesh. It is factorised once, when it is
// made; copies share the factors.
#pragma once

#include <Eigen/SparseCholesky>
#include <Eigen/SparseCore>
#include <memory>

#include "stiction/bodies/mass.hpp"
#include "stiction/core/eigen.hpp"

namespace stiction {

template <class T = double>
class SparseMass {
 public:
  using Number = T;

  /// Takes both triangles. A matrix that is not symmetric and positive definite is not valid().
  explicit SparseMass(const Eigen::SparseMatrix<T>& matrix)
      : size_(static_cast<int>(matrix.rows())) {
    if (matrix.rows() != matrix.cols() || !symmetric(matrix)) return;
    auto factors = std::make_shared<Factors>(matrix);
    if (factors->info() == Eigen::Success) factors_ = std::move(factors);
  }

  int size() const { return size_; }
  bool valid() const { return factors_ != nullptr; }

  /// A⁻¹ p. Needs valid().
  Vector<T, Eigen::Dynamic> respond(const Vector<T, Eigen::Dynamic>& impulse) const {
    return factors_->solve(impulse);
  }

  template <class Emit>
  void column(int j, Emit emit) const {
    const auto entries = respond(Vector<T, Eigen::Dynamic>::Unit(size_, j));
    for (int i = 0; i < size_; ++i) {
      if (entries[i] != 0) emit(i, entries[i]);
    }
  }

 private:
  using Factors = Eigen::SimplicialLLT<Eigen::SparseMatrix<T>>;

  static bool symmetric(const Eigen::SparseMatrix<T>& m) {
    for (int j = 0; j < m.cols(); ++j) {
      const T root = square_root(m.coeff(j, j));
      for (typename Eigen::SparseMatrix<T>::InnerIterator entry(m, j); entry; ++entry) {
        const auto i = entry.row();
        const T slack = 1000 * detail::epsilon<T> * root * square_root(m.coeff(i, i));
        if (!(absolute(entry.value() - m.coeff(j, i)) <= slack)) return false;
      }
    }
    return true;
  }

  int size_;
  std::shared_ptr<const Factors> factors_;
};

}  // namespace stiction
