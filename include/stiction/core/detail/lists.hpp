// Lists of items, one after another in an arena: compressed sparse rows.
#pragma once

#include <cstddef>

#include "stiction/core/detail/heap_arena.hpp"
#include "stiction/core/storage.hpp"

namespace stiction::detail {

template <class X>
struct Lists {
  Span<std::size_t> starts;  ///< Of each list, and then the end of the last.
  Span<X> items;

  int size() const { return static_cast<int>(starts.size()) - 1; }
  Span<const X> operator[](std::size_t i) const {
    return {items.data() + starts[i], starts[i + 1] - starts[i]};
  }

  static constexpr std::size_t bytes(std::size_t lists, std::size_t items) {
    return Arena::bytes<std::size_t>(lists + 2) + Arena::bytes<X>(items);
  }

  /// `generate(add)` calls add(list, item) for every item. It runs twice: to count, and to fill.
  /// The result is of no use if the arena has failed.
  static Lists of(Arena& arena, std::size_t count, const auto& generate) {
    const auto starts = arena.zeroed<std::size_t>(count + 2);
    Span<X> items;
    for (bool filling = false; !arena.failed(); filling = true) {
      generate([&](std::size_t list, const X& item) {
        if (filling) {
          items[starts[list + 1]++] = item;
        } else {
          ++starts[list + 2];
        }
      });
      if (filling) return {starts.first(count + 1), items};
      for (std::size_t i = 2; i < starts.size(); ++i) starts[i] += starts[i - 1];
      items = arena.uninitialised<X>(starts.back());
    }
    return {};
  }
};

}  // namespace stiction::detail
