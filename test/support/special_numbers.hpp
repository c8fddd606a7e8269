// NaN and infinity as they reach a program at run time, and the processor's modes for denormals.
#pragma once

#include "stiction/core/number.hpp"

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

namespace test {

/// Volatile, or a compiler under -ffast-math would take the test itself for undefined.
template <class T>
inline const volatile T nan = stiction::detail::not_a_number<T>;
template <class T>
inline const volatile T infinity = stiction::detail::infinity<T>;

/// Calls body(), and on x86 once more with denormals flushed to zero.
void with_and_without_denormals(const auto& body) {
  body();
#if defined(__SSE2__)
  constexpr unsigned flush_results = 0x8000, flush_operands = 0x40;
  const unsigned before = _mm_getcsr();
  _mm_setcsr(before | flush_results | flush_operands);
  body();
  _mm_setcsr(before);
#endif
}

}  // namespace test
