// The most that a solve of pooled rows takes from its workspace, and the storage that holds it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "stiction/constraints/sparse_rows.hpp"
#include "stiction/core/detail/in_place.hpp"
#include "stiction/solvers/auto.hpp"
#include "stiction/solvers/detail/bare.hpp"
#include "stiction/solvers/detail/passes/auto_choice.hpp"
#include "stiction/solvers/detail/sweep/plan.hpp"
#include "stiction/solvers/scheme.hpp"

namespace stiction::detail {
inline namespace STICTION_ISA {

/// For so many pooled blocks of up to D rows, which each reach so many velocities, under any of the
/// library's schemes. It leaves out a sparse factorisation that has much fill.
template <class Types, class T>
constexpr std::size_t pooled_workspace_bytes(std::size_t blocks, std::size_t reach,
                                             std::size_t velocities) {
  constexpr std::size_t most_rows = most_rows_of<Types>;
  using Group = SparseGroup<Compliant<SparseRows<Free<T, most_rows>>>, T, StepMaker<Split>>;
  const auto least = [](std::size_t a, std::size_t b) { return a < b ? a : b; };
  velocities = whole_lines<T>(velocities);
  const std::size_t strips = least(reach, velocities / 4),
                    rows = whole_lines<T>(blocks * most_rows);
  const std::size_t formed = least(rows, most_formed_rows);
  const RowCounts size{blocks,
                       blocks * (reach + 4 * strips),
                       velocities,
                       2 * blocks * most_rows,
                       blocks * 4 * strips,
                       least(rows, 2 * most_dense_rows * most_rows)};
  // No array takes less than a cache line, and each group has a few of its own.
  const std::size_t groups = Types::size * (2048 + Group::list_bytes(0, 0, 0, velocities));
  const std::size_t arrays =
      2 * Arena::bytes<typename Group::Batch>(blocks) +
      (14 + most_rows) * Arena::bytes<T>(rows + velocities) +
      bytes_of([&](auto& arena) { IslandTable<T>(arena, blocks + 1, blocks); }) +
      Arena::bytes<AutoNote<T>>(blocks + 1);
  return groups + arrays + Group::list_bytes(blocks, reach, strips, velocities) +
         FormedMatrix<T>::bytes(least(blocks, formed), formed, velocities, reach) +
         active_set_bytes(formed) + factoriser_bytes(blocks + 1, size) + small_convex_bytes +
         2 * convex_bytes(velocities / 6, blocks, most_rows) +
         ProximalRun<T, most_rows, never_sparse>::bytes(size, true);
}

/// What Fixed<TheCapacity, Schemes...> is to pooled rows whose first cone is `First`. Any block may
/// reach all velocities.
template <Capacity TheCapacity, class First, class... Schemes>
struct FixedPools {
  static constexpr bool fixed = true;
  static constexpr int velocities = TheCapacity.velocities;
  static_assert(velocities > 0, "stiction: GeneralisedContacts need a capacity of velocities");

  template <class X>
  static constexpr int room = requires {
    requires std::is_same_v<decltype(X::cone), First>;
  } ? TheCapacity.contacts : TheCapacity.blocks;
  template <class X>
  using List = InPlaceList<X, room<X>>;
  using Workspace = InPlaceWorkspace<64>;

  template <class Scheme, class... X>
  static constexpr std::size_t bytes_for(TypeList<X...> /*types*/) {
    using T = typename First::Number;
    using ThePlan = PlanOf<Scheme>;
    using Rule = decltype(ThePlan::rule);
    using Table = std::conditional_t<BareScheme<Scheme>, OwnErrors<T>, IslandTable<T>>;
    constexpr bool dense = ThePlan::form == DelassusForm::dense;
    constexpr Scratch scratch = scratch_of<Scheme>();
    constexpr std::size_t most_rows = most_rows_of<TypeList<X...>>, reach = velocities,
                          strips = (reach + 3) / 4, padded = whole_lines<T>(reach),
                          blocks = (room<X> + ...), rows = ((room<X> * ConeOf<X>::dimension) + ...);
    constexpr std::size_t impulses =
        dense ? whole_lines<T>(rows) : (whole_lines<T>(room<X> * ConeOf<X>::dimension) + ...);

    const auto group = []<class Y>(std::type_identity<Y>) {
      using Group = std::conditional_t<dense, DenseGroup<Y, T, Rule>, SparseGroup<Y, T, Rule>>;
      std::size_t bytes = bytes_of([](auto& arena) { Group().allocate(arena, room<Y>); });
      if constexpr (!dense) bytes += Group::list_bytes(room<Y>, reach, strips, padded);
      return bytes;
    };
    // The edges and the disjoint sets are lent, and the iterates take their place.
    const std::size_t lent = Arena::bytes<Edge>(blocks) + Arena::bytes<int>(2 + padded);
    std::size_t later =
        (1 + scratch.states) * Arena::bytes<T>(impulses + (dense ? impulses : padded)) +
        Arena::bytes<T>(impulses);
    if (scratch.factorises_small) {
      const std::size_t few =
          scratch.factorises_large ? blocks : (std::min)(blocks, most_dense_rows / most_rows);
      later += factoriser_bytes(blocks + 1, {.blocks = blocks, .velocities = padded}) +
               Arena::bytes<AutoNote<T>>(blocks + 1) +
               ProximalRun<T, most_rows, never_sparse>::bytes(
                   {few, few * (reach + 4 * strips), padded,
                    few * (std::max)({numbers_in<ConeOf<X>, T>...}), few * 4 * strips,
                    (std::min)(rows, few * most_rows)},
                   true);
    }
    return Arena::bytes<int>(2) + Arena::bytes<T>(padded) +  // The body.
           (group(std::type_identity<X>{}) + ...) + bytes_of([](auto& arena) {
             Table(arena, Table::divides ? blocks + 1 : padded, blocks);
           }) +
           (dense ? FormedMatrix<T>::bytes(blocks, impulses, padded, reach) : 0) +
           (std::max)(lent, later);
  }

  template <class BodyTypes, class Types>
  struct Sized {
    template <class Scheme>
    static constexpr std::size_t bytes = bytes_for<Scheme>(Types{});
    static constexpr std::size_t room =
        (std::max)({bytes<typename TypeList<Schemes..., Auto>::template At<0>>, bytes<Schemes>...});
    using Workspace = InPlaceWorkspace<room>;
  };
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
