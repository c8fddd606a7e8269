// Which bundles of islands still need sweeps. Bundle k sleeps once it has converged on its own,
//
//   ‖F_k(γ)‖ ≤ tolerance ‖F_k(0)‖,
//
// so when all sleep, the whole problem has converged.
#pragma once

#include "stiction/core/storage.hpp"

namespace stiction::detail {

template <class T>
struct Bundle {
  T sum = 0;                            ///< Its share of the first sum of the last traversal.
  T at_zero = 0, squared_residual = 0;  ///< ‖F_k(0)‖², and ‖F_k(γ)‖² when last measured.
  bool asleep = false;

  /// A little short of the tolerance, which leaves room for the rounding of the total.
  bool meets(T square, T tolerance) const {
    return square <= T(0.99) * tolerance * at_zero * tolerance;
  }
};

/// Sends the bundles that have converged to sleep, and wakes the others. Returns whether any fell
/// asleep.
template <class T>
bool rest(Span<Bundle<T>> bundles, T tolerance) {
  bool fell = false;
  for (Bundle<T>& bundle : bundles) {
    const bool converged = bundle.meets(bundle.squared_residual, tolerance);
    fell |= converged && !bundle.asleep;
    bundle.asleep = converged;
  }
  return fell;
}

}  // namespace stiction::detail
