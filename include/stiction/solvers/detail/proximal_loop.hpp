// The proximal-point loop around a semismooth Newton method. Each round solves the problem with
// σ (z − c) added, centred on the last answer c. That problem is regular where the solutions are
// not isolated. A small σ gets further in a round, and a large one makes the round easier, so σ
// falls after an easy round and grows after a failed one.
#pragma once

#include "stiction/core/number.hpp"

namespace stiction::detail {

/// What a round returns in place of its count of Newton steps.
inline constexpr int round_failed = -1, no_more_rounds = -2;

template <class T>
struct ProximalLoop {
  T least_sigma, most_sigma;
  T growth;  ///< Of σ, after a failed round.

  /// Calls round() with each σ in turn. False if it gave up because σ had grown too large.
  bool run(T& sigma, const auto& round) const {
    while (sigma < most_sigma) {
      const int steps = round();
      if (steps == no_more_rounds) return true;
      sigma = maximum(sigma * factor(steps), least_sigma);
    }
    return false;
  }

 private:
  T factor(int steps) const {
    if (steps == round_failed) return growth;
    return steps <= 2 ? T(0.1) : steps <= 4 ? T(0.3) : steps <= 8 ? T(0.5) : 1;
  }
};

}  // namespace stiction::detail
