// A dense block of A⁻¹ over generalised velocities: an articulated robot.
#pragma once

#include "stiction/bodies/mass.hpp"
#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/core/eigen.hpp"

namespace stiction {

template <class S, int Dof>
struct DenseMass {
  using Number = S;
  template <class U>
  using With = DenseMass<U, Dof>;
  static constexpr int dof = Dof;
  static constexpr int space = 0;

  Mat<S, Dof> inverse{};

  /// From the positive definite mass matrix.
  static DenseMass of(const Eigen::Matrix<S, Dof, Dof>& mass) {
    DenseMass result{detail::to_mat(mass)};
    if (!detail::invert(result.inverse)) result.inverse[0][0] = -detail::infinity<S>;
    return result;
  }

  STICTION_INLINE Vec<S, Dof> respond(const Vec<S, Dof>& impulse) const {
    return detail::times(inverse, impulse);
  }
  bool valid() const { return detail::positive_semidefinite(inverse); }
};

}  // namespace stiction
