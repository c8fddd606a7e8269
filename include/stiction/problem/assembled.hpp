// A problem given by its matrices: u = N γ + r; or A (v − v*) = J'γ with u = J v + b.
//
// Both run as sparse rows on one large body. For N, that body has J = I, A⁻¹ = N and v* = r.
#pragma once

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/SparseCore>
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "stiction/bodies/sparse.hpp"
#include "stiction/constraints/sparse_rows.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction {

namespace detail {

/// A mass layout that lists the columns of A⁻¹, or those of them that some row acts on.
template <class T>
struct ListedInverse {
  using Number = T;
  Eigen::SparseMatrix<T> columns;

  int size() const { return static_cast<int>(columns.rows()); }
  bool valid() const { return true; }
  template <class Emit>
  void column(int j, Emit emit) const {
    for (typename Eigen::SparseMatrix<T>::InnerIterator entry(columns, j); entry; ++entry) {
      if (entry.value() != 0) emit(static_cast<int>(entry.row()), entry.value());
    }
  }
};

template <class Part>
struct AsRows {
  using type = Part;
};
template <Cone C>
struct AsRows<C> {
  using type = Compliant<SparseRows<C>>;
};

/// `Into` is a sparse matrix. Dense zeros are left out; a NaN is kept, so that it can be refused.
template <class Into, class Matrix>
Into to_sparse(const Eigen::EigenBase<Matrix>& matrix) {
  if constexpr (requires { matrix.derived().sparseView(); }) {
    // Not sparseView(), which may take NaN for zero under -ffast-math.
    const auto& dense = matrix.derived().eval();
    Into result(dense.rows(), dense.cols());
    for (Eigen::Index outer = 0; outer < result.outerSize(); ++outer) {
      result.startVec(outer);
      for (Eigen::Index inner = 0; inner < result.innerSize(); ++inner) {
        const auto value = Into::IsRowMajor ? dense(outer, inner) : dense(inner, outer);
        if (!is_zero(value)) result.insertBackByOuterInner(outer, inner) = value;
      }
    }
    result.finalize();
    return result;
  } else {
    return matrix.derived();
  }
}

/// The first row of a matrix in which some entry is not finite, or -1.
template <class Matrix>
int first_bad_row(const Matrix& matrix) {
  for (int outer = 0; outer < matrix.outerSize(); ++outer) {
    for (typename Matrix::InnerIterator entry(matrix, outer); entry; ++entry) {
      if (!finite(entry.value())) return static_cast<int>(entry.row());
    }
  }
  return -1;
}

}  // namespace detail

/// `First` and `Parts` are cone types and, if wanted, a law. Each add(cone) takes the next rows.
/// A status counts rows: its index is the first row of the block at fault.
template <Cone First, class... Parts>
class AssembledProblem {
  using T = typename First::Number;
  using Mass = detail::ListedInverse<T>;
  using Inner = Problem<Body<Mass>, typename detail::AsRows<First>::type,
                        typename detail::AsRows<Parts>::type...>;
  using Dense = Vector<T, Eigen::Dynamic>;
  using ByRows = Eigen::SparseMatrix<T, Eigen::RowMajor>;

 public:
  using Number = T;
  using Law = typename Inner::Law;

  /// u = N γ + r. N is dense or sparse, and is used as it is, even if it is not quite symmetric.
  template <class Matrix>
  AssembledProblem(const Eigen::EigenBase<Matrix>& n, const Dense& r)
      : jacobian_(r.size(), r.size()), bias_(Dense::Zero(r.size())), free_(r) {
    auto& columns = bodies_[0].mass.columns;
    columns = detail::to_sparse<Eigen::SparseMatrix<T>>(n);
    jacobian_.setIdentity();
    if (n.rows() != r.size() || n.cols() != r.size()) {
      refuse({Code::bad_size});
      return;
    }
    if (const int row = detail::first_bad_row(columns); row >= 0) refuse({Code::bad_value, row});
    for (int row = 0; row < rows(); ++row) {
      if (!detail::finite(r[row])) refuse({Code::bad_value, row});
      if (columns.coeff(row, row) < 0) refuse({Code::bad_mass, row});
    }
    bodies_[0].velocity = free_;
  }

  /// A (v − v*) = J'γ and u = J v + b, with A symmetric and positive definite.
  template <class MatrixA, class MatrixJ>
  AssembledProblem(const Eigen::EigenBase<MatrixA>& a, const Eigen::EigenBase<MatrixJ>& j,
                   const Dense& b, const Dense& free_velocity)
      : jacobian_(detail::to_sparse<ByRows>(j)), bias_(b), free_(free_velocity) {
    if (a.rows() != free_.size() || a.cols() != free_.size() || j.cols() != free_.size() ||
        j.rows() != b.size()) {
      refuse({Code::bad_size});
      return;
    }
    invert(SparseMass<T>(detail::to_sparse<Eigen::SparseMatrix<T>>(a)));
    bodies_[0].velocity = free_;
  }

  /// Gives the next rows a cone and, if wanted, a diagonal compliance.
  template <Cone C>
  Status add(const C& cone,
             const Vector<T, C::dimension>& compliance = Vector<T, C::dimension>::Zero()) {
    using Block = typename detail::AsRows<C>::type;
    if (!status_) return status_;
    if (taken_ + C::dimension > rows()) return refuse({Code::bad_size, taken_});
    Block block{{.cone = cone}, compliance};
    block.entries.reserve(C::dimension);
    for (int k = 0; k < C::dimension; ++k) {
      block.bias[k] = bias_[taken_ + k];
      for (typename ByRows::InnerIterator entry(jacobian_, taken_ + k); entry; ++entry) {
        entry_for(block, static_cast<int>(entry.col())).column[k] = entry.value();
      }
    }
    if (const Status added = problem_.add(block); !added) {
      return refuse({added.code, taken_, added.kind});
    }
    first_rows_[Inner::ConstraintTypes::template find<Block>()].push_back(taken_);
    taken_ += C::dimension;
    return {};
  }

  int rows() const { return static_cast<int>(bias_.size()); }

  /// The first refusal, or bad_size while some rows have no cone.
  Status status() const {
    return status_ && taken_ != rows() ? Status{Code::bad_size, taken_} : status_;
  }

  /// γ: zero at first, then the last solve's answer, from which the next solve starts.
  Dense impulses() const {
    Dense result = Dense::Zero(rows());
    for_each_block(*this, [&](const auto& block, int first) {
      for (int k = 0; k < block.impulse.size(); ++k) result[first + k] = block.impulse[k];
    });
    return result;
  }

  /// Sets the warm start. Call it once every row has its cone.
  Status set_impulses(const Dense& impulses) {
    if (!status()) return status();
    if (impulses.size() != rows()) return {Code::bad_size};
    for (int row = 0; row < rows(); ++row) {
      if (!detail::finite(impulses[row])) return {Code::bad_value, row};
    }
    for_each_block(*this, [&](auto& block, int first) {
      for (int k = 0; k < block.impulse.size(); ++k) block.impulse[k] = impulses[first + k];
    });
    return {};
  }

  void clear_impulses() { problem_.clear_impulses(); }

  /// v after the last solve. For a problem given by N this is N γ + r.
  const Dense& velocities() const { return bodies_[0].velocity; }

 private:
  friend detail::Inside;

  Status refuse(Status refusal) {
    if (status_) status_ = refusal;
    return refusal;
  }

  void invert(const SparseMass<T>& mass) {
    if (!mass.valid()) {
      refuse({Code::bad_mass});
      return;
    }
    std::vector<bool> used(free_.size());
    for (int row = 0; row < rows(); ++row) {
      for (typename ByRows::InnerIterator entry(jacobian_, row); entry; ++entry) {
        used[entry.col()] = true;
      }
    }
    auto& columns = bodies_[0].mass.columns;
    columns.resize(mass.size(), mass.size());
    std::vector<std::pair<int, T>> column;
    for (int j = 0; j < mass.size(); ++j) {
      column.clear();
      if (used[j]) mass.column(j, [&](int i, T value) { column.emplace_back(i, value); });
      std::sort(column.begin(), column.end());
      columns.startVec(j);
      for (const auto& [i, value] : column) columns.insertBack(i, j) = value;
    }
    columns.finalize();
  }

  static auto& entry_for(auto& block, int coordinate) {
    for (auto& entry : block.entries) {
      if (entry.coordinate == coordinate) return entry;
    }
    block.entries.push_back({.coordinate = coordinate});
    return block.entries.back();
  }

  static void for_each_block(auto& self, const auto& visit) {
    detail::for_each_index<Inner::ConstraintTypes::size>([&](auto kind) {
      auto first = self.first_rows_[kind].begin();
      for (auto& block : detail::Inside::constraints<kind>(self.problem_)) visit(block, *first++);
      return Status{};
    });
  }

  ByRows jacobian_;
  Dense bias_, free_;
  std::array<Body<Mass>, 1> bodies_;
  Inner problem_;
  std::array<std::vector<int>, Inner::ConstraintTypes::size> first_rows_;
  int taken_ = 0;
  Status status_;
};

}  // namespace stiction
