// The check of the overlap that substeps leave. A solve that converges leaves none that it was not
// given, so only a fixed budget needs it.
#pragma once

#include "stiction/dynamics/detail/joints/jointed_bodies.hpp"
#include "stiction/solvers/detail/substeps/two_sweeps.hpp"

namespace stiction::detail {

/// Whether a contact of the problem is too deep, and no shallower than it was given. One within
/// the `margin` never is.
template <class P, class T>
bool is_crushed(P& problem, const auto& bodies, const DeepestContact<T>& deepest, T margin) {
  constexpr T most_overlap = T(0.1);  // Of the smaller radius of gyration.
  bool crushed = false;
  for_each_kind<P::ConstraintTypes::size>([&](auto kind) {
    if constexpr (ContactType<typename P::ConstraintTypes::template At<kind>>) {
      if (kind != deepest.id.kind || deepest.id.index < 0) return;
      const auto& contact = Inside::constraints<kind>(problem)[deepest.id.index];
      T allowed = huge<T>;
      for (const int body : ends_of(contact).entries) {
        if (body == world || !responds(bodies[body].mass)) continue;
        const bool turns = trace(mobility_of(bodies[body].mass).angular) > 0;
        allowed =
            minimum(allowed, turns ? most_overlap * radius_of_gyration(bodies[body].mass) : 0);
      }
      crushed = deepest.overlap > maximum(maximum(allowed, margin), T(-0.99) * contact.gap);
    }
  });
  return crushed;
}

}  // namespace stiction::detail
