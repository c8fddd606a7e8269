// How a scheme wants its problem packed. A scheme with no plan() gets the default.
#pragma once

#include "stiction/cones/projection.hpp"
#include "stiction/core/executor.hpp"
#include "stiction/core/lanes.hpp"
#include "stiction/problem/detail/packed/packed_problem.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction::detail {

/// A width of 0 is a whole register.
template <int Width = 0, class TheRule = Split, class Exec = Serial, bool Coloured = true>
struct Plan {
  static constexpr int width = Width;
  static constexpr bool coloured = Coloured;
  StepMaker<TheRule> rule{};
  Exec executor{};
};

template <class Scheme>
auto plan_of(const Scheme& scheme) {
  if constexpr (requires { scheme.plan(); }) {
    return scheme.plan();
  } else {
    return Plan<>{};
  }
}

/// True of a scheme that calls none with another plan. That spares compiling a second packing.
template <class Scheme>
inline constexpr bool keeps_to_its_plan = false;

/// The lanes that a plan asks for.
template <class T, class ThePlan>
using LanesFor = Wide<T, ThePlan::width == 0 ? native_width<T> : ThePlan::width>;

/// The packed problem that a plan asks for, in lanes S.
template <class P, class ThePlan, class S, bool MayTile = HasRoomForTiles<typename P::Storage>>
using PackedFor = PackedProblem<typename P::BodyTypes, typename P::ConstraintTypes, typename P::Law,
                                S, decltype(ThePlan::rule), MayTile>;

}  // namespace stiction::detail
