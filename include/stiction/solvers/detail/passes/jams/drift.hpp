// A problem has no solution if some d in the recession cone of K has N d = 0 and r'd < 0: impulses
// that cancel on every body, in constraints that still ask for more. The iterates then drift along
// such a d, and that is how it is found. A compliant row always has a solution, however stiff
// it is, so it takes no part.
//
// The answer is then the velocities of least violation: those of the problem whose r is changed
// least, in the metric of the steps. Where a motor takes part, it alone gives way.
#pragma once

namespace stiction::detail {

/// The projection of so long a d leaves nothing of its part in a bounded row.
template <class T>
inline constexpr T far_along = T(1 << 20);

/// N d counts as 0 where d'N d is below this share of d'B⁻¹d. It bounds the mass ratio that can be
/// told from a jam. Sweeps would need too long to get as near to rounding as a factorisation does.
template <class T, bool Factorised>
inline constexpr T null_share = sizeof(T) == sizeof(float) ? T(3e-8)
                                : Factorised               ? T(1e-14)
                                                           : T(1e-10);

/// A block takes part in a jam if it has this share of d'B⁻¹d.
template <class T>
inline constexpr T involved_share = T(1e-5);

}  // namespace stiction::detail
