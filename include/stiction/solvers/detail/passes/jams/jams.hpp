// The pass that finds islands with no solution, and gives them the velocities of least violation.
#pragma once

#include <type_traits>

#include "stiction/solvers/detail/passes/jams/relief.hpp"
#include "stiction/solvers/detail/passes/jams/watch.hpp"
#include "stiction/solvers/detail/passes/pass.hpp"
#include "stiction/solvers/scheme.hpp"

namespace stiction::detail {

struct Jams {
  /// Where no process sees all of an island, none looks for jams.
  template <class N>
  using InRun = std::conditional_t<N::whole, JamWatch<N>, NoPass>;
  template <class T, int D>
  using Relief = ProximalJam<T, D>;
  static constexpr Scratch scratch{.impulses = 1};  // The drift.
};

}  // namespace stiction::detail
