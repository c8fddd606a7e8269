// The residual by which every scheme is judged: ‖F(γ)‖ / max(‖F(0)‖, ε ‖√ρ r‖), where
//
//   F_i = (γ_i − Π_i(γ_i − ρ_i û_i)) / √ρ_i,     ρ_i = dim / trace(N_ii), or 1 where that trace is
//   0.
#pragma once

#include "stiction/problem/law.hpp"

namespace stiction::detail {

/// ‖F_i‖², from û.
template <class C, class S, int N>
STICTION_INLINE S squared_residual(const C& cone, const Vec<S, N>& impulse,
                                   const Vec<S, N>& velocity, S rho) {
  auto f = natural_map(cone, impulse, rho * velocity);
  return dot(f, (S(1) / rho) * f);
}

template <class T>
struct Measure {
  T residual;
  T objective;  ///< γ'N γ / 2 + r'γ
};

/// The residual's denominator.
template <class T>
class ReferenceNorm {
 public:
  ReferenceNorm() = default;
  /// From ‖F(0)‖² and ‖√ρ r‖².
  explicit ReferenceNorm(const Vec<T, 2>& squares)
      : at_zero_(squares[0]),
        norm_(maximum(square_root(squares[0]), floor * square_root(squares[1]))) {}

  /// A sum of squares of F, as a residual.
  T relative(const T& square) const { return is_zero(square) ? 0 : square_root(square) / norm_; }
  T residual_at_zero() const { return relative(at_zero_); }
  /// From ‖F(γ)‖² and twice the objective.
  Measure<T> measure(const Vec<T, 2>& sums) const { return {relative(sums[0]), sums[1] / 2}; }

 private:
  /// ε: where contacts barely close, ‖F(0)‖ alone is mostly rounding.
  static constexpr T floor = sizeof(T) > sizeof(float) ? T(1e-9) : T(1e-4);

  T at_zero_ = 0, norm_ = 0;
};

}  // namespace stiction::detail
