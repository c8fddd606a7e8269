// What passes between the two stages of a step in generalised coordinates: stage one finds the free
// velocity v* and the matrix A, and stage two solves A (v − v*) = J'γ with the contacts.
#pragma once

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/Cholesky>
#include <Eigen/SparseCore>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "stiction/bodies/sparse.hpp"
#include "stiction/bodies/tree.hpp"
#include "stiction/cones/cone.hpp"
#include "stiction/core/status.hpp"

namespace stiction {

namespace detail {

template <class T>
using Coordinates = Vector<T, Eigen::Dynamic>;

template <class Derived>
bool all_finite(const Eigen::MatrixBase<Derived>& x) {
  bool all = true;
  for (Eigen::Index i = 0; i < x.size(); ++i) all &= finite(x(i));
  return all;
}

template <class Model, class T>
struct CheckedModel;

}  // namespace detail

/// A symmetric positive definite A of run-time size, held as the operator p ↦ A⁻¹ p. It is a mass
/// layout, so it can also be a body of any Problem. Copies share the factors.
template <class T = double>
class GeneralisedMass {
  using Values = detail::Coordinates<T>;
  using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

 public:
  using Number = T;

  GeneralisedMass() = default;

  /// `inverse(p)` returns A⁻¹ p.
  GeneralisedMass(int size, std::function<Values(const Values&)> inverse)
      : size_(size), inverse_(std::move(inverse)) {}

  /// Takes A or either of its triangles. One that is not symmetric and positive definite is not
  /// valid().
  template <class Matrix>
  explicit GeneralisedMass(const Eigen::MatrixBase<Matrix>& matrix) {
    factorise(Dense(matrix));
  }
  template <class Matrix>
  explicit GeneralisedMass(const Eigen::SparseMatrixBase<Matrix>& matrix)
      : size_(static_cast<int>(matrix.rows())), sparse_(Eigen::SparseMatrix<T>(matrix)) {}

  int size() const { return size_; }
  bool valid() const {
    return sparse_  ? sparse_->valid()
           : dense_ ? dense_->valid()
                    : size_ >= 0 && inverse_ != nullptr;
  }

  /// A⁻¹ p; all NaN if the operator answers with the wrong size. Needs valid().
  Values respond(const Values& impulse) const {
    Values result = impulse;
    solve_in_place(result);
    return result;
  }

  template <class Emit>
  void column(int j, Emit emit) const {
    const Values entries = respond(Values::Unit(size_, j));
    for (int i = 0; i < size_; ++i) {
      if (!detail::is_zero(entries[i])) emit(i, entries[i]);
    }
  }

 private:
  template <Cone, class...>
  friend class GeneralisedContacts;

  template <class, class>
  friend struct detail::CheckedModel;

  /// Calls use(A) with its factors, if it has any.
  auto visit(const auto& use) const {
    return sparse_ ? use(*sparse_) : dense_ ? use(*dense_) : use(*this);
  }

  void solve_in_place(Values& impulse) const {
    if (dense_) return dense_->solve_in_place(impulse);
    impulse = sparse_ ? sparse_->respond(impulse) : inverse_(impulse);
    if (impulse.size() != size_) impulse.setConstant(size_, detail::not_a_number<T>);
  }

  /// A dense matrix is a tree with one branch. It uses the last one's memory, unless a copy shares
  /// that.
  void factorise(const Dense& matrix) {
    auto factors = std::exchange(dense_, nullptr);
    *this = {};
    size_ = static_cast<int>(matrix.rows());
    if (matrix.rows() != matrix.cols()) return;
    if (factors.use_count() != 1 || factors->size() != size_) {
      std::vector<int> parents(size_);
      std::iota(parents.begin(), parents.end(), -1);
      factors = std::make_shared<TreeMass<T>>(parents);
    }
    factors->factorise(matrix);
    dense_ = std::move(factors);
  }

  int size_ = 0;
  // One of these three.
  std::optional<SparseMass<T>> sparse_;
  std::shared_ptr<TreeMass<T>> dense_;
  std::function<Values(const Values&)> inverse_;
};

enum class ThetaStage : std::uint8_t { input, free_motion, contact, position };

template <class T = double>
struct [[nodiscard]] ThetaResult {
  Status status{};
  /// Where it went wrong, if it did.
  ThetaStage stage = ThetaStage::input;
  /// Why, in words.
  const char* cause = status.message();
  /// Whether a step changed the state.
  bool advanced = false;
  /// Newton's, in stage one.
  int iterations = 0;
  /// Of stage two.
  int sweeps = 0;
  T residual = 0;
  T velocity_error = 0;
  T work = 0;

  bool converged() const { return status.code == Code::ok; }
};

/// What stage one finds and stage two needs. An engine that has its own v* fills the first two.
template <class T = double>
struct FreeMotion {
  GeneralisedMass<T> mass{};             ///< A
  Vector<T, Eigen::Dynamic> velocity{};  ///< v*
  /// v₀ and 1 − θ_vq, its share in the change of position.
  Vector<T, Eigen::Dynamic> start_velocity{};
  T start_weight = 0;
  /// How stage one ended.
  ThetaResult<T> result{};
};

}  // namespace stiction
