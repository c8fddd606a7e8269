// A problem given by its matrices: u = N γ + r; or A (v − v*) = J'γ with u = J v + b.
//
// Both run as pooled rows on one large body. For N, that body has J = I, A⁻¹ = N and v* = r.
#pragma once

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/SparseCore>
#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "stiction/bodies/sparse.hpp"
#include "stiction/constraints/sparse_rows.hpp"
#include "stiction/core/detail/symmetric_eigen.hpp"
#include "stiction/problem/detail/pooled/pooled_problem.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction {

namespace detail {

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

/// Lists the columns of a dense or sparse matrix, and calls check(row, column, value) for all that
/// is not zero.
template <class Matrix, class T>
void list_columns(const Matrix& matrix, ListedInverse<T>& list, const auto& check) {
  constexpr bool dense = requires { matrix.sparseView(); };
  constexpr bool by_columns = requires {
    matrix.valuePtr();
    requires !static_cast<bool>(Matrix::IsRowMajor);
  };
  if constexpr (!by_columns && !(dense && requires { matrix.data(); })) {
    list_columns(to_sparse<Eigen::SparseMatrix<T>>(matrix), list, check);
  } else {
    const auto take = [&](Eigen::Index row, int column, T value) {
      if (is_zero(value)) return;
      check(static_cast<int>(row), column, value);
      list.append(static_cast<int>(row), value);
    };
    if constexpr (!dense) list.reserve(matrix.cols(), matrix.nonZeros());
    for (int j = 0; j < matrix.cols(); ++j) {
      list.begin_column();
      if constexpr (dense) {
        for (Eigen::Index i = 0; i < matrix.rows(); ++i) take(i, j, matrix(i, j));
      } else {
        for (typename Matrix::InnerIterator entry(matrix, j); entry; ++entry)
          take(entry.row(), j, entry.value());
      }
    }
  }
}

}  // namespace detail

/// `First` and `Parts` are cone types and, if wanted, a law. Each add(cone) takes the next rows.
/// A status counts rows: its index is the first row of the block at fault.
template <Cone First, class... Parts>
class AssembledProblem {
  using T = typename First::Number;
  using Pooled = detail::PooledProblem<First, Parts...>;
  using Types = typename Pooled::Types;
  static_assert(!Pooled::fixed, "stiction: an AssembledProblem takes no Fixed storage");
  using Dense = Vector<T, Eigen::Dynamic>;
  using ByRows = Eigen::SparseMatrix<T, Eigen::RowMajor>;

 public:
  using Number = T;
  using Law = typename Pooled::Rows::Law;

  /// With no rows, until `assign`.
  AssembledProblem() = default;

  /// u = N γ + r. N is dense or sparse. One triangle stands for the symmetric matrix, and any other
  /// N is used as it is, even if it is not symmetric.
  template <class Matrix>
  AssembledProblem(const Eigen::EigenBase<Matrix>& n, const Dense& r) {
    assign(n, r);
  }

  /// A (v − v*) = J'γ and u = J v + b, with A symmetric and positive definite, or either of its
  /// triangles.
  template <class MatrixA, class MatrixJ>
  AssembledProblem(const Eigen::EigenBase<MatrixA>& a, const Eigen::EigenBase<MatrixJ>& j,
                   const Dense& b, const Dense& free_velocity)
      : rows_(static_cast<int>(b.size())), free_(free_velocity.begin(), free_velocity.end()) {
    if (a.rows() != free_velocity.size() || a.cols() != a.rows() || j.cols() != a.rows() ||
        j.rows() != b.size()) {
      refusal_ = {Code::bad_size};
      return;
    }
    global_ = std::make_shared<const Global>(
        Global{SparseMass<T>(detail::to_sparse<Eigen::SparseMatrix<T>>(a)),
               detail::to_sparse<ByRows>(j), b});
    if (!global_->mass.valid()) refusal_ = {Code::bad_mass};
    velocities_ = free_velocity;
  }

  /// A new N and r. If they are of the old size, the cones stay, and their impulses as the warm
  /// start; otherwise add them anew. After a refusal, solve refuses too, until the next `assign`.
  template <class Matrix>
  Status assign(const Eigen::EigenBase<Matrix>& n, const Eigen::Ref<const Dense>& r) {
    refusal_ = {};
    if (n.rows() != r.size() || n.cols() != r.size()) {
      if (taken_ == 0) rows_ = static_cast<int>(r.size());
      return refusal_ = {Code::bad_size};
    }
    if (global_ != nullptr || r.size() != rows_) clear();
    global_ = nullptr;
    rows_ = static_cast<int>(r.size());
    free_.assign(r.data(), r.data() + r.size());
    velocities_ = r;
    int negative = rows_;
    std::ptrdiff_t excess = 0;  // Of the entries below the diagonal over those above.
    detail::list_columns(n.derived(), problem_.list(rows_), [&](int row, int column, T value) {
      if (!detail::finite(value) && refusal_) refusal_ = {Code::bad_value, row};
      if (row == column && row < negative && value < 0) negative = row;
      excess += int{row > column} - int{row < column};
    });
    if (refusal_ && excess != 0 && detail::is_triangle(detail::stored_as(n))) {
      auto whole = detail::to_sparse<Eigen::SparseMatrix<T>>(n);
      detail::complete(whole);
      detail::list_columns(whole, problem_.list(rows_), [](auto... /*entry*/) {});
    }
    for (int row = 0; row < rows_ && refusal_; ++row) {
      if (row == negative) refusal_ = {Code::bad_mass, row};
      if (!detail::finite(r[row])) refusal_ = {Code::bad_value, row};
    }
    return refusal_;
  }

  /// Removes the cones with their impulses, and any refusal of one. It keeps the memory.
  void clear() {
    problem_.clear();
    for (auto& firsts : first_rows_) firsts.clear();
    taken_ = 0;
    cone_refusal_ = {};
    loaded_ = false;
  }

  /// Gives the next rows a cone and, if wanted, a diagonal compliance.
  template <Cone C>
  Status add(const C& cone,
             const Vector<T, C::dimension>& compliance = Vector<T, C::dimension>::Zero()) {
    if (!refusal_ || !cone_refusal_) return status();
    if (taken_ + C::dimension > rows_) return cone_refusal_ = {Code::bad_size, taken_};
    std::vector<int>& firsts = first_rows_[Pooled::template kind_of<C>];
    if (firsts.empty()) {
      const int most = (rows_ - taken_) / C::dimension;
      firsts.reserve(most);
      problem_.template reserve<C>(most, C::dimension, 0);
    }
    const auto add_rows = [&](const auto& jacobian, const detail::RowsOf<C>& bias) {
      return problem_.add(jacobian, detail::RowsOf<C>::filled(1), cone, bias,
                          detail::to_vec(compliance));
    };
    const Status added =
        global_ == nullptr
            ? add_rows(detail::UnitRows{taken_}, {})
            : add_rows(global_->rows(taken_, C::dimension),
                       detail::to_vec<T, C::dimension>(global_->bias.data() + taken_));
    if (!added) return cone_refusal_ = {added.code, taken_, added.kind};
    firsts.push_back(taken_);
    taken_ += C::dimension;
    return {};
  }

  int rows() const { return rows_; }

  /// The first refusal, or bad_size while some rows have no cone.
  Status status() const {
    if (!refusal_) return refusal_;
    return cone_refusal_ && taken_ != rows_ ? Status{Code::bad_size, taken_} : cone_refusal_;
  }

  /// γ: zero at first, then the last solve's answer, from which the next solve starts.
  Dense impulses() const {
    Dense result(rows_);
    copy_impulses(result);
    return result;
  }
  /// The same without allocating.
  Status copy_impulses(Eigen::Ref<Dense> into) const {
    if (into.size() != rows_) return {Code::bad_size};
    for (int row = taken_; row < rows_; ++row) into[row] = 0;
    for_each_block(*this, [&](const auto& block, int first) {
      for (int k = 0; k < block.impulse.size(); ++k) into[first + k] = block.impulse[k];
    });
    return {};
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

  void clear_impulses() { problem_.rows().clear_impulses(); }

  /// v after the last solve. For a problem given by N this is N γ + r.
  const Dense& velocities() const { return velocities_; }

 private:
  friend detail::Inside;

  struct Global {
    SparseMass<T> mass;
    ByRows jacobian;
    Dense bias;

    Eigen::Map<const ByRows> rows(int first, int count) const {
      return {count,
              jacobian.cols(),
              jacobian.nonZeros(),
              jacobian.outerIndexPtr() + first,
              jacobian.innerIndexPtr(),
              jacobian.valuePtr(),
              jacobian.isCompressed() ? nullptr : jacobian.innerNonZeroPtr() + first};
    }
  };

  void reserve(int rows) {
    problem_.reserve_all(rows, detail::most_rows_of<Types>, rows);
    problem_.listed().reserve(rows, static_cast<std::size_t>(rows) * rows);
    for (auto& firsts : first_rows_) firsts.reserve(rows);
    free_.reserve(rows);
  }

  template <class Made>
  Made source_of(int kind, int i) const {
    return {first_rows_[kind][i]};
  }

  /// With v*, for a solve of the rows.
  auto bodies() {
    if (global_ != nullptr && !loaded_)
      loaded_ = problem_.load(global_->mass, global_->mass.size());
    return problem_.bodies(free_.data());
  }
  void keep_velocities() {
    problem_.finish();
    velocities_ = problem_.velocities();
  }

  static void for_each_block(auto& self, const auto& visit) {
    detail::for_each_index<Types::size>([&](auto kind) {
      auto first = self.first_rows_[kind].begin();
      for (auto& block : detail::Inside::constraints<kind>(self.problem_.rows()))
        visit(block, *first++);
      return Status{};
    });
  }

  Pooled problem_;
  std::shared_ptr<const Global> global_;  ///< Null for a problem given by N.
  int rows_ = 0, taken_ = 0;
  std::vector<T> free_;
  Dense velocities_;
  std::array<std::vector<int>, Types::size> first_rows_;
  Status refusal_, cone_refusal_;
  bool loaded_ = false;
};

}  // namespace stiction
