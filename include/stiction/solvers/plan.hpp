// How a scheme wants its problem laid out. A scheme with no plan() gets the default.
#pragma once

#include "stiction/cones/projection.hpp"
#include "stiction/core/executor.hpp"
#include "stiction/core/lanes.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction::detail {

/// A width of 0 is a whole register.
template <int Width = 0, class TheRule = Split, class Exec = Serial>
struct Plan {
  static constexpr int width = Width;
  bool coloured = true;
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

}  // namespace stiction::detail
