// A new B: one over the Frobenius norm of the block N_ii. Use it as FixedPoint{B<Frobenius>}.
#pragma once

#include "stiction/core/vec.hpp"

struct Frobenius {
  /// No eigenvalue exceeds that norm, so Gauss-Seidel needs no safeguard on ω.
  static constexpr bool bounds_block = true;

  template <class Cone, class S, int N>
  static S steps(const Cone& /*cone*/, const stiction::Mat<S, N>& block) {
    using stiction::select, stiction::square_root;
    S squares(0);
    for (int i = 0; i < N; ++i) squares = squares + dot(block[i], block[i]);
    // The block is 0 where nothing can move, and in a lane that holds no constraint.
    return S(1) / square_root(select(squares > S(0), squares, S(1)));
  }
};
