// symmetric.hpp for Eigen's square matrices, dense or sparse.
#pragma once

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/SparseCore>

#include "stiction/core/detail/symmetric.hpp"

namespace stiction::detail {

/// It allocates only for a matrix that is not stored densely or in sparse columns.
template <class Matrix, class T = typename Matrix::Scalar>
Stored stored_as(const Eigen::EigenBase<Matrix>& matrix, T skew = most_skew<T>) {
  const Matrix& m = matrix.derived();
  const auto size = static_cast<int>(m.rows());
  if constexpr (requires { m.sparseView(), m.data(); }) {
    return stored_densely<T>(size, [&](int i, int j) { return m(i, j); }, skew);
  } else if constexpr (requires { m.sparseView(); }) {
    return stored_as(m.eval(), skew);
  } else if constexpr (requires {
                         m.valuePtr(), m.coeff(0, 0);
                         requires !static_cast<bool>(Matrix::IsRowMajor);
                       }) {
    // The columns give the upper triangle in order, and the lower if it is numbered backwards.
    const auto diagonal = [&](int k) { return m.coeff(k, k); };
    const auto backwards = [&](int k) { return diagonal(size - 1 - k); };
    Triangles<T> above(skew), below(skew);
    for (int k = size - 1; k > 0; --k) {
      for (typename Matrix::InnerIterator entry(m, k); entry && entry.row() < k; ++entry) {
        const auto j = static_cast<int>(entry.row());
        above.see(k, j, m.coeff(k, j), entry.value(), diagonal);
      }
      const int column = size - 1 - k;
      for (typename Matrix::InnerIterator entry(m, column); entry; ++entry) {
        const auto i = static_cast<int>(entry.row());
        if (i > column) below.see(k, size - 1 - i, entry.value(), m.coeff(column, i), backwards);
      }
    }
    return above.stored() | below.stored();
  } else {
    return stored_as(Eigen::SparseMatrix<T>(m), skew);
  }
}

/// Quick for a matrix that has as many entries below its diagonal as above.
template <class T>
bool is_triangle(const Eigen::SparseMatrix<T>& m) {
  std::ptrdiff_t excess = 0;
  for (Eigen::Index k = 0; k < m.cols(); ++k) {
    for (typename Eigen::SparseMatrix<T>::InnerIterator entry(m, k); entry; ++entry) {
      excess += entry.value() == 0 ? 0 : int{entry.row() > k} - int{entry.row() < k};
    }
  }
  return excess != 0 && is_triangle(stored_as(m));
}

// Both copy a triangle to the other, and are false if the matrix is unsymmetric.

template <class T>
bool complete(Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>& m) {
  return complete_densely<T>(static_cast<int>(m.rows()),
                             [&](int i, int j) -> T& { return m(i, j); });
}
template <class T>
bool complete(Eigen::SparseMatrix<T>& m) {
  const Stored stored = stored_as(m);
  if (is_triangle(stored)) {
    const auto keep = [&](Eigen::SparseMatrix<T>& part, Eigen::Index least) {
      part.prune([&](Eigen::Index i, Eigen::Index j, const T& /*value*/) {
        return (stored == Stored::lower ? i - j : j - i) >= least;
      });
    };
    Eigen::SparseMatrix<T> strict = m;
    keep(m, 0);
    keep(strict, 1);
    m = m + Eigen::SparseMatrix<T>(strict.transpose());
  }
  return stored != Stored::unsymmetric;
}

}  // namespace stiction::detail
