// How a scheme wants its problem laid out. A scheme with no plan() gets the default.
#pragma once

#include "stiction/cones/projection.hpp"
#include "stiction/core/executor.hpp"
#include "stiction/core/lanes.hpp"
#include "stiction/problem/detail/packed/delassus.hpp"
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

/// The lanes that a plan asks for.
template <class T, class ThePlan>
using LanesFor = Wide<T, ThePlan::width == 0 ? native_width<T> : ThePlan::width>;

/// The system that a plan asks for, in lanes S.
template <class P, class ThePlan, class S, bool MayArrange = Arranges<typename P::Storage>>
using SystemFor = System<typename P::BodyTypes, typename P::ConstraintTypes, typename P::Law, S,
                         decltype(ThePlan::rule), decltype(ThePlan::executor), MayArrange>;

}  // namespace stiction::detail
