// Hints to the compiler and the processor. None changes a result.
#pragma once

#include <cstddef>

#include "stiction/core/config.hpp"

namespace stiction::detail {

/// The same pointer, with its origin hidden. GCC would add an offset anew for each lane, and turn a
/// choice of pointers into a branch.
template <class X>
STICTION_INLINE X* as_given(X* pointer) {
#if STICTION_REGISTER_BYTES > 0
  __asm__("" : "+r"(pointer));  // NOLINT(*-no-assembler)
#endif
  return pointer;
}

/// Asks for the cache lines of an array ahead of their use.
template <int Count, class X>
STICTION_INLINE void prefetch_array([[maybe_unused]] const X* first) {
#if STICTION_GNU_EXTENSIONS
  const auto* const bytes = reinterpret_cast<const std::byte*>(first);
  STICTION_UNROLL
  for (std::size_t at = 0; at < Count * sizeof(X); at += 64) __builtin_prefetch(bytes + at);
  if constexpr (alignof(X) < 64) __builtin_prefetch(bytes + Count * sizeof(X) - 1);
#endif
}

template <class X>
STICTION_INLINE void prefetch(const X& object) {
  prefetch_array<1>(&object);
}

}  // namespace stiction::detail
