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

/// Asks for an object's cache lines ahead of their use.
template <class X>
STICTION_INLINE void prefetch([[maybe_unused]] const X& object) {
#if STICTION_GNU_EXTENSIONS
  const auto* const bytes = reinterpret_cast<const std::byte*>(&object);
  STICTION_UNROLL
  for (std::size_t at = 0; at < sizeof(X); at += 64) __builtin_prefetch(bytes + at);
  if constexpr (alignof(X) < 64) __builtin_prefetch(bytes + sizeof(X) - 1);
#endif
}

}  // namespace stiction::detail
