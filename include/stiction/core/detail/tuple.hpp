// A tuple, and loops over its items, that device code can use. Hana's and the standard library's
// are for the host alone.
#pragma once

#include <type_traits>
#include <utility>

#include "stiction/core/config.hpp"
#include "stiction/core/status.hpp"

namespace stiction::detail {

template <int I, class X>
struct TupleItem {
  X value;
};

template <class Indices, class... Xs>
struct TupleOf;
template <int... I, class... Xs>
struct TupleOf<std::integer_sequence<int, I...>, Xs...> : TupleItem<I, Xs>... {
  static constexpr int size = sizeof...(Xs);
};

template <class... Xs>
using Tuple = TupleOf<std::make_integer_sequence<int, sizeof...(Xs)>, Xs...>;

template <int I, class X>
STICTION_INLINE constexpr X& item(TupleItem<I, X>& tuple) {
  return tuple.value;
}
template <int I, class X>
STICTION_INLINE constexpr const X& item(const TupleItem<I, X>& tuple) {
  return tuple.value;
}

template <int I>
struct Position : std::integral_constant<int, I> {
  STICTION_INLINE constexpr operator int() const { return I; }  // NOLINT(*-explicit-*)
};

STICTION_EITHER_SIDE
template <int... I>
STICTION_INLINE constexpr void for_each_of(std::integer_sequence<int, I...> /*kinds*/,
                                           [[maybe_unused]] const auto& use) {
  (use(Position<I>{}), ...);
}

/// Calls use(Position<0>), use(Position<1>), ... in order.
template <int Count>
STICTION_INLINE constexpr void for_each_kind(const auto& use) {
  for_each_of(std::make_integer_sequence<int, Count>{}, use);
}

/// The same until one returns a status that is not ok.
template <int Count>
STICTION_INLINE Status for_each_index(const auto& use) {
  Status status;
  for_each_kind<Count>([&](auto kind) STICTION_INLINE_LAMBDA {
    if (status) status = use(kind);
  });
  return status;
}

}  // namespace stiction::detail
