// A loop over some items of a list, where the processor could not guess which.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "stiction/core/detail/span.hpp"

namespace stiction::detail {

/// Calls use(i) for the marks that are chosen. They are found 64 at a time, since a branch on each
/// would be mispredicted.
void for_each_mark(Span<const int> marks, const auto& chosen, const auto& use) {
  for (std::size_t first = 0; first < marks.size(); first += 64) {
    const std::size_t count = marks.size() - first < 64 ? marks.size() - first : 64;
    std::uint64_t bits = 0;
    for (std::size_t k = count; k-- > 0;) bits = 2 * bits + (chosen(marks[first + k]) ? 1 : 0);
    for (; bits != 0; bits &= bits - 1) use(first + std::countr_zero(bits));
  }
}

}  // namespace stiction::detail
