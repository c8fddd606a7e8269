// A sparse symmetric positive definite A of any size: a mesh. It is factorised once, when it is
// made; copies share the factors.
#pragma once

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/SparseCholesky>
#include <Eigen/SparseCore>
#include <cstddef>
#include <memory>
#include <vector>

#include "stiction/bodies/detail/sparse_factor.hpp"
#include "stiction/bodies/mass.hpp"
#include "stiction/core/detail/symmetric_eigen.hpp"

namespace stiction {

template <class T = double>
class SparseMass {
 public:
  using Number = T;

  /// Takes A or either of its triangles. One that is not symmetric and positive definite is not
  /// valid().
  explicit SparseMass(Eigen::SparseMatrix<T> matrix) : size_(static_cast<int>(matrix.rows())) {
    if (matrix.rows() != matrix.cols() || !detail::complete(matrix)) return;
    for (int j = 0; j < size_; ++j) {
      for (Entries entry(matrix, j); entry; ++entry) {
        if (!detail::finite(entry.value())) return;
      }
    }
    auto factors = std::make_shared<Factors>(matrix);
    if (factors->info() == Eigen::Success) factors_ = std::move(factors);
  }

  int size() const { return size_; }
  bool valid() const { return factors_ != nullptr; }

  /// A⁻¹ p. Needs valid().
  Vector<T, Eigen::Dynamic> respond(const Vector<T, Eigen::Dynamic>& impulse) const {
    return factors_->solve(impulse);
  }

  /// Solves within the connected part that holds j, so a block-diagonal A costs only its block.
  template <class Emit>
  void column(int j, Emit emit) const {
    const Factors& f = *factors_;
    const auto& lower = f.matrixL().nestedExpression();
    const int start = f.permutationP().indices()[j];
    const std::vector<int>& part = f.parts[f.part_of[start]];
    std::vector<T> x(part.size());
    x[f.place[start]] = 1;
    for (std::size_t k = f.place[start]; k < part.size(); ++k) {
      Entries entry(lower, part[k]);  // The diagonal comes first.
      x[k] /= entry.value();
      for (++entry; entry; ++entry) x[f.place[entry.row()]] -= entry.value() * x[k];
    }
    for (std::size_t k = part.size(); k-- > 0;) {
      Entries entry(lower, part[k]);
      const T pivot = entry.value();
      for (++entry; entry; ++entry) x[k] -= entry.value() * x[f.place[entry.row()]];
      x[k] /= pivot;
      if (x[k] != 0) emit(f.permutationPinv().indices()[part[k]], x[k]);
    }
  }

 private:
  friend detail::FactorOf;
  using Entries = typename Eigen::SparseMatrix<T>::InnerIterator;

  /// P A P' = L L', and the rows of L sorted into connected parts.
  struct Factors : Eigen::SimplicialLLT<Eigen::SparseMatrix<T>> {
    std::vector<std::vector<int>> parts;
    std::vector<int> part_of, place;

    explicit Factors(const Eigen::SparseMatrix<T>& matrix)
        : Eigen::SimplicialLLT<Eigen::SparseMatrix<T>>(matrix),
          part_of(matrix.rows()),
          place(matrix.rows()) {
      if (this->info() != Eigen::Success) return;
      const auto& lower = this->matrixL().nestedExpression();
      for (int j = static_cast<int>(matrix.rows()) - 1; j >= 0; --j) {
        Entries parent(lower, j);
        ++parent;
        if (!parent) parts.emplace_back();
        part_of[j] = parent ? part_of[parent.row()] : static_cast<int>(parts.size()) - 1;
      }
      for (int j = 0; j < matrix.rows(); ++j) {
        place[j] = static_cast<int>(parts[part_of[j]].size());
        parts[part_of[j]].push_back(j);
      }
    }
  };

  /// Needs valid().
  detail::SparseFactor<T> factor() const {
    const auto& lower = factors_->matrixL().nestedExpression();
    return {size_, lower.outerIndexPtr(), lower.innerIndexPtr(), lower.valuePtr(),
            factors_->permutationP().indices().data()};
  }

  int size_;
  std::shared_ptr<const Factors> factors_;
};

}  // namespace stiction
