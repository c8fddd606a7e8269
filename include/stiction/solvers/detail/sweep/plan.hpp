// How a scheme wants its problem packed. A scheme with no plan() gets the default.
#pragma once

#include "stiction/cones/detail/taut.hpp"
#include "stiction/cones/projection.hpp"
#include "stiction/core/executor.hpp"
#include "stiction/core/lanes.hpp"
#include "stiction/problem/detail/packed/delassus.hpp"
#include "stiction/problem/detail/packed/row_role.hpp"
#include "stiction/solvers/detail/passes/list.hpp"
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

template <class Scheme>
using PlanOf = decltype(plan_of(std::declval<const Scheme&>()));

/// Up to so many rows it pays to form N: of SparseRows, and of other constraints.
inline constexpr int most_formed_rows = 144, few_rows = 48;

/// The layouts in which a scheme takes these constraints.
template <class Types, class Scheme>
struct Forms;

template <class... X, class Scheme>
struct Forms<TypeList<X...>, Scheme> {
  using ThePlan = PlanOf<Scheme>;
  static constexpr bool sparse = (HasEntries<X> && ...);
  /// A user's scheme keeps the lanes that it was written for.
  static constexpr bool by_size = ThePlan::form == DelassusForm::by_size && sizeof...(X) > 0 &&
                                  (sparse || (ThePlan::coloured && keeps_to_its_plan<Scheme>));

  /// Whatever the size.
  static constexpr Form general = ThePlan::form == DelassusForm::dense ? Form::dense
                                  : sparse || !ThePlan::coloured || (by_size && STICTION_BARE_METAL)
                                      ? Form::list
                                      : Form::lanes;
  /// Within a capacity. A list takes far less memory than lanes or a formed N.
  static constexpr Form within(const Capacity& capacity) {
    const std::size_t rows =
        (std::size_t{0} + ... + (std::size_t{ConeOf<X>::dimension} * room_for<X>(capacity)));
    return by_size && rows <= few_rows ? Form::list : general;
  }

  /// Whether growing storage forms N for small problems. That compiles a solve twice.
  static constexpr bool has_small =
      by_size && !STICTION_BARE_METAL &&
      (sparse || !((is_free<ConeOf<X>> || is_taut<ConeOf<X>>) || ...));

  static bool is_small(auto& problem) {
    std::size_t rows = 0, most = sparse ? most_formed_rows : few_rows;
    for_each_kind<sizeof...(X)>([&](auto kind) {
      using Own = typename TypeList<X...>::template At<kind>;
      const auto list = Inside::constraints<kind>(problem);
      rows += ConeOf<Own>::dimension * list.size();
      // Where A⁻¹ is listed, as N itself is, the lists are already about as quick.
      if constexpr (KnowsResponse<Own>) {
        if (!list.empty() && list[0].known_response.empty()) most = few_rows / 2;
      }
    });
    return rows <= most;
  }
};

template <class P, class Scheme>
constexpr Form form_for() {
  using Choice = Forms<typename P::ConstraintTypes, Scheme>;
  if constexpr (requires { P::Storage::capacity; }) {
    return Choice::within(P::Storage::capacity);
  } else {
    return Choice::general;
  }
}

template <class BodyTypes, class ConstraintTypes>
inline constexpr bool can_tile = false;
template <class... MyBodies, class... X>
inline constexpr bool can_tile<TypeList<MyBodies...>, TypeList<X...>> =
    (FixedMassLayout<MassOf<MyBodies>> && ...) && !(HasEntries<X> || ...);

/// What a large problem in lanes gets.
enum class Large : std::uint8_t { nothing, tiles, tiles_and_splitter };

template <class BodyTypes, class ConstraintTypes, class ThePlan, Form TheForm, Large Extras,
          class T = typename MassOf<typename BodyTypes::template At<0>>::Number,
          bool Tiles = TheForm == Form::lanes && Extras != Large::nothing &&
                       can_tile<BodyTypes, ConstraintTypes>>
using LayoutFor =
    Layout<TheForm, std::conditional_t<TheForm == Form::lanes, LanesFor<T, ThePlan>, T>,
           decltype(ThePlan::rule), IslandTable<T>, Tiles,
           std::conditional_t<Tiles && Extras == Large::tiles_and_splitter && BodyTypes::size == 1,
                              Passes::Splitter, WholeBodies>>;

/// Only lanes go on threads.
template <class T, class ThePlan, Form TheForm>
using BackendFor =
    CpuBackend<T, std::conditional_t<TheForm == Form::lanes, decltype(ThePlan::executor), Serial>>;

/// The operator that a plan asks for.
template <class P, class ThePlan, Form TheForm, Large Extras = Large::nothing>
using OperatorFor =
    Delassus<typename P::BodyTypes, typename P::ConstraintTypes, typename P::Law,
             LayoutFor<typename P::BodyTypes, typename P::ConstraintTypes, ThePlan, TheForm,
                       HasRoomForTiles<typename P::Storage> ? Extras : Large::nothing>,
             BackendFor<typename P::Number, ThePlan, TheForm>>;

template <class N>
N make_operator(Arena& arena, const auto& plan) {
  if constexpr (std::remove_cvref_t<decltype(std::declval<N>().backend())>::threaded) {
    return N({arena, plan.executor}, plan.rule);
  } else {
    return N({arena, {}}, plan.rule);
  }
}

/// For one who only reads the rows of a problem.
template <class P>
using RowsOperator = OperatorFor<P, Plan<1, Trace, Serial, false>, Form::list>;

}  // namespace stiction::detail
