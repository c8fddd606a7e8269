// A dense block of A⁻¹ over generalised velocities: an articulated robot.
#pragma once

#include "stiction/bodies/mass.hpp"
#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/core/detail/symmetric.hpp"
#include "stiction/core/eigen.hpp"

namespace stiction {

template <class S, int Dof>
struct DenseMass {
  using Number = S;
  template <class U>
  using With = DenseMass<U, Dof>;
  static constexpr int dof = Dof;
  static constexpr int space = 0;

  Mat<S, Dof> inverse{};  ///< With both triangles.

  /// From the symmetric positive definite mass matrix, or either of its triangles.
  static DenseMass of(const Eigen::Matrix<S, Dof, Dof>& mass) {
    DenseMass result{detail::to_mat(mass)};
    Mat<S, Dof>& w = result.inverse;
    if (!detail::complete(w) || !detail::invert(w)) w[0][0] = -detail::infinity<S>;
    // Rounding parts the triangles of an inverse by more, the worse its condition.
    for (int i = 0; i < Dof; ++i) {
      for (int j = 0; j < i; ++j) w[i][j] = w[j][i] = (w[i][j] + w[j][i]) / 2;
    }
    return result;
  }

  STICTION_INLINE Vec<S, Dof> respond(const Vec<S, Dof>& impulse) const {
    return detail::times(inverse, impulse);
  }
  bool valid() const {
    return detail::stored_as(inverse) == detail::Stored::whole &&
           detail::positive_semidefinite(inverse);
  }
};

}  // namespace stiction
