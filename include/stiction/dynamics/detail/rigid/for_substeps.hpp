// What a joint needs to know of substeps.
//
// The poses advance by the mean of the substeps' velocities. With J taken at the start, that would
// feed a pendulum energy, as Euler's explicit method does. So J is taken (n − 1) / 2n of a step
// ahead.
#pragma once

#include "stiction/dynamics/detail/rigid/step_bodies.hpp"
#include "stiction/solvers/detail/substeps/softness.hpp"

namespace stiction::detail {

template <class Mass, class TheStorage>
struct ForSubsteps {
  using T = typename Mass::Number;

  const StepBodies<Mass, TheStorage>* bodies;
  int count;  ///< 0 under any other scheme.
  T step;

  bool in_substeps() const { return count > 0; }
  T lead() const { return step * (1 - 1 / static_cast<T>(count)) / 2; }
  auto pose_ahead(int body) const {
    return advanced(bodies->pose(body), bodies->motion(body), lead());
  }

  /// For a row whose bias removes all of an error in a step.
  T least_compliance(int a, int b, const auto& row) const {
    return detail::least_compliance(bodies->mobility(a, row.on_a) + bodies->mobility(b, row.on_b),
                                    static_cast<T>(count));
  }
};

}  // namespace stiction::detail
