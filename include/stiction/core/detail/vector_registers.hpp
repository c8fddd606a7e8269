// The registers behind Lanes, as the vector types of GCC and Clang. They have the arithmetic, the
// comparisons and the subscript built in. packet_registers.hpp has all the same without them.
#pragma once

#include <limits>
#include <type_traits>
#include <utility>

#include "stiction/core/detail/intrinsics.hpp"

#if STICTION_VECTOR_TYPES && STICTION_REGISTER_BYTES > 0
namespace stiction::detail {

template <class T, int W>
struct VectorType {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef T type __attribute__((vector_size(sizeof(T) * W)));
};

template <class T, int W>
struct Register {
  using type = typename VectorType<T, W>::type;
  using Half = typename VectorType<T, W / 2>::type;
  using Bits = decltype(type{} < type{});

  STICTION_INLINE static type filled(T each) { return each - type{}; }
  STICTION_INLINE static void set(type& x, int lane, T to) { x[lane] = to; }
  STICTION_INLINE static type select(Bits mask, type a, type b) { return mask ? a : b; }
  STICTION_INLINE static bool any(Bits mask) {
#if STICTION_X86  // GCC would take the lanes out one by one.
    if constexpr (sizeof mask == 16) return _mm_movemask_ps(__m128(mask)) != 0;
#endif
#if STICTION_REGISTER_BYTES >= 32
    if constexpr (sizeof mask == 32) return _mm256_movemask_ps(__m256(mask)) != 0;
#endif
#if STICTION_REGISTER_BYTES >= 64
    if constexpr (sizeof mask == 64)
      return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0;
#endif
    auto set = mask[0];
    for (int lane = 1; lane < W; ++lane) set |= mask[lane];
    return set != 0;
  }
  /// The mask is an integer, since -ffast-math does not keep the sign of −0.
  STICTION_INLINE static type absolute(type x) {
    using Bit = std::remove_cvref_t<decltype(Bits{}[0])>;
    return type(Bits(x) & (std::numeric_limits<Bit>::max)());
  }

  /// In each 16 bytes, the numbers of the low or the high halves of a and b, in turn.
  template <bool High>
  STICTION_INLINE static type interleave(type a, type b) {
    return [&]<int... I>(std::integer_sequence<int, I...>) STICTION_INLINE_LAMBDA {
      constexpr int chunk = 16 / sizeof(T), offset = High ? chunk / 2 : 0;
      return __builtin_shufflevector(a, b,
                                     (I / chunk * chunk + offset + I % chunk / 2 + I % 2 * W)...);
    }(std::make_integer_sequence<int, W>{});
  }
  STICTION_INLINE static type of_halves(Half low, Half high) {
#if STICTION_REGISTER_BYTES >= 32  // GCC would not fold the load into the insert.
    if constexpr (sizeof(T) == 8 && W == 4) return _mm256_set_m128d(high, low);
    if constexpr (sizeof(T) == 4 && W == 8) return _mm256_set_m128(high, low);
#endif
    return [&]<int... I>(std::integer_sequence<int, I...>) STICTION_INLINE_LAMBDA {
      return __builtin_shufflevector(low, high, I...);
    }(std::make_integer_sequence<int, W>{});
  }
  template <int First, int Count>
  STICTION_INLINE static auto part(type x) -> typename VectorType<T, Count>::type {
#if STICTION_REGISTER_BYTES >= 32  // Nor the extraction into the store.
    if constexpr (sizeof(T) == 8 && W == 4 && First == 2) return _mm256_extractf128_pd(x, 1);
    if constexpr (sizeof(T) == 4 && W == 8 && First == 4) return _mm256_extractf128_ps(x, 1);
#endif
    return [&]<int... I>(std::integer_sequence<int, I...>) STICTION_INLINE_LAMBDA {
      return __builtin_shufflevector(x, x, (First + I)...);
    }(std::make_integer_sequence<int, Count>{});
  }
  /// Of doubles, from floats.
  STICTION_INLINE static type widened(const float* from) {
    typename VectorType<float, W>::type given;
    __builtin_memcpy(&given, from, sizeof given);
    return __builtin_convertvector(given, type);
  }
};

}  // namespace stiction::detail
#endif
