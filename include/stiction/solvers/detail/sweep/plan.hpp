// How a scheme wants its problem packed. A scheme with no plan() gets the default.
#pragma once

#include "stiction/cones/detail/taut.hpp"
#include "stiction/cones/projection.hpp"
#include "stiction/core/executor.hpp"
#include "stiction/core/lanes.hpp"
#include "stiction/problem/detail/packed/packed_problem.hpp"
#include "stiction/problem/detail/packed/row_role.hpp"
#include "stiction/solvers/policies.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction::detail {

/// A width of 0 is a whole register.
template <int Width = 0, class TheRule = Split, class Exec = Serial, bool Coloured = true,
          DelassusForm Form = DelassusForm::by_size>
struct Plan {
  static constexpr DelassusForm form = Form;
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

/// True of FixedPoint and Auto, which call no scheme with another plan. That spares compiling a
/// second packing.
template <class Scheme>
inline constexpr bool keeps_to_its_plan = false;

/// The lanes that a plan asks for.
template <class T, class ThePlan>
using LanesFor = Wide<T, ThePlan::width == 0 ? native_width<T> : ThePlan::width>;

/// The packed problem that a plan asks for, in lanes S.
template <class P, class ThePlan, class S, bool MayTile = HasRoomForTiles<typename P::Storage>,
          bool Dense = ThePlan::form == DelassusForm::dense>
using PackedFor = PackedProblem<typename P::BodyTypes, typename P::ConstraintTypes, typename P::Law,
                                std::conditional_t<Dense, ScalarOf<S>, S>, decltype(ThePlan::rule),
                                MayTile && !Dense, Dense>;

/// Up to so many rows it pays to form N: for SparseRows, and for constraints that can go in lanes.
inline constexpr int most_formed_sparse_rows = 144, most_formed_rows = 48;

template <class P, class Types = typename P::ConstraintTypes>
struct DenseChoice;
template <class P, class... X>
struct DenseChoice<P, TypeList<X...>> {
  static constexpr bool sparse = (HasEntries<X> && ...);
  static constexpr int most_rows = sparse ? most_formed_sparse_rows : most_formed_rows;

  /// Whether the size decides. That compiles a solve twice, which a small target cannot afford.
  /// Joints keep their direct solve, and a user's scheme keeps the lanes that it was written for.
  template <class Scheme, class ThePlan = decltype(plan_of(std::declval<const Scheme&>()))>
  static constexpr bool open = ThePlan::form == DelassusForm::by_size &&
                               HasRoomForTiles<typename P::Storage> && STICTION_BARE_METAL == 0 &&
                               sizeof...(X) > 0 &&
                               (sparse || (ThePlan::coloured && keeps_to_its_plan<Scheme> &&
                                           !((is_free<ConeOf<X>> || is_taut<ConeOf<X>>) || ...)));

  static bool suits(P& problem) {
    std::size_t rows = 0, most = most_rows;
    for_each_index<sizeof...(X)>([&](auto kind) {
      using Own = typename TypeList<X...>::template At<kind>;
      const auto list = Inside::constraints<kind>(problem);
      rows += ConeOf<Own>::dimension * list.size();
      // Where A⁻¹ is listed, as N itself is, the lists are already about as quick.
      if constexpr (KnowsResponse<Own>) {
        if (!list.empty() && list[0].known_response.empty()) most = most_formed_rows / 2;
      }
      return Status{};
    });
    return rows <= most;
  }
};

}  // namespace stiction::detail
