// Once the solver has brought an island to rest, a gap that rounding or its tolerance could account
// for counts as 0. Otherwise every step would work to remove what the last has left.
#pragma once

#include "stiction/constraints/constraint.hpp"
#include "stiction/dynamics/step_settings.hpp"

namespace stiction::detail {

/// As far as a body drifts in 100 steps, at the tolerance's share of g h.
template <class T, int Space>
T resting_slop(const StepSettings<T, Space>& settings) {
  return 100 * minimum(settings.solver.tolerance, T(0.003)) * settings.step * settings.step *
         magnitude(to_vec(settings.gravity));
}

/// For a contact between bodies with these centres. One that is compliant keeps its gap.
template <class X, class T, int Space>
void close_within_noise(X& contact, const Vector<T, Space>& centre_a,
                        const Vector<T, Space>& centre_b, T slop) {
  if constexpr (HasCompliance<X>) {
    if (!is_zero(contact.compliance[0])) return;
  }
  T size = 0;
  for (int k = 0; k < Space; ++k) {
    size += absolute(contact.normal[k]) * (absolute(centre_a[k]) + absolute(centre_b[k]));
  }
  if constexpr (requires { contact.arm_b; }) size += magnitude(to_vec(contact.arm_b));
  if constexpr (requires { contact.radius_b; }) size += absolute(contact.radius_b);
  if (below(absolute(contact.gap), 16 * epsilon<T> * size + slop)) contact.gap = 0;
}

}  // namespace stiction::detail
