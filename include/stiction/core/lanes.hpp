// W numbers that are worked on at once.
#pragma once

#include <cstddef>
#include <type_traits>

#include "stiction/core/config.hpp"
#include "stiction/core/detail/packet_registers.hpp"
#include "stiction/core/detail/vector_registers.hpp"
#include "stiction/core/number.hpp"

namespace stiction {

#if STICTION_REGISTER_BYTES == 0
namespace detail {
template <class T, int W>
struct Register;
}
#endif

inline namespace STICTION_ISA {

/// How many T fit a register of this build; 1 without SIMD.
template <std::floating_point T>
inline constexpr int native_width = STICTION_REGISTER_BYTES > 0
                                        ? STICTION_REGISTER_BYTES / static_cast<int>(sizeof(T))
                                        : 1;

template <std::floating_point T, int W>
struct Lanes {
  static_assert(sizeof(T) * W >= 16 && W <= native_width<T> && (W & (W - 1)) == 0,
                "stiction: lanes fill 16, 32 or 64 bytes, and at most one register");
  using Scalar = T;
  using Machine = detail::Register<T, W>;
  using Register = typename Machine::type;
  static constexpr int width = W;

  /// The outcome of a comparison, lane by lane.
  struct Mask {
    typename Machine::Bits bits;

    bool operator[](int lane) const {
      return Machine::select(bits, Machine::filled(1), Machine::filled(0))[lane] > 0;
    }
    STICTION_INLINE friend Mask operator&&(Mask a, Mask b) { return {a.bits & b.bits}; }
    STICTION_INLINE friend Mask operator||(Mask a, Mask b) { return {a.bits | b.bits}; }
    STICTION_INLINE friend Mask operator!(Mask a) { return {~a.bits}; }
    STICTION_INLINE friend bool any(Mask a) { return Machine::any(a.bits); }
  };

  Register value;

  Lanes() = default;
  STICTION_INLINE explicit Lanes(T each) : value(Machine::filled(each)) {}
  STICTION_INLINE explicit Lanes(Register all) : value(all) {}

  T operator[](int lane) const { return value[lane]; }
  void set(int lane, T x) { Machine::set(value, lane, x); }

  STICTION_INLINE friend Lanes operator-(Lanes a) { return Lanes(-a.value); }
  STICTION_INLINE friend Lanes operator+(Lanes a, Lanes b) { return Lanes(a.value + b.value); }
  STICTION_INLINE friend Lanes operator-(Lanes a, Lanes b) { return Lanes(a.value - b.value); }
  STICTION_INLINE friend Lanes operator*(Lanes a, Lanes b) { return Lanes(a.value * b.value); }
  STICTION_INLINE friend Lanes operator/(Lanes a, Lanes b) { return Lanes(a.value / b.value); }
  STICTION_INLINE friend Mask operator<(Lanes a, Lanes b) { return {a.value < b.value}; }
  STICTION_INLINE friend Mask operator>(Lanes a, Lanes b) { return {a.value > b.value}; }
  STICTION_INLINE friend Mask operator<=(Lanes a, Lanes b) { return {a.value <= b.value}; }
  STICTION_INLINE friend Mask operator>=(Lanes a, Lanes b) { return {a.value >= b.value}; }

  STICTION_INLINE friend Lanes select(Mask condition, Lanes if_true, Lanes if_false) {
    return Lanes(Machine::select(condition.bits, if_true.value, if_false.value));
  }
  STICTION_INLINE friend Lanes minimum(Lanes a, Lanes b) { return -maximum(-a, -b); }
  STICTION_INLINE friend Lanes absolute(Lanes x) { return Lanes(Machine::absolute(x.value)); }

  // GCC does not find the max instruction behind a select.
  STICTION_INLINE friend Lanes maximum(Lanes a, Lanes b) {
#if STICTION_X86 && STICTION_REGISTER_BYTES > 0
    if constexpr (is<float, 4>) return Lanes(_mm_max_ps(a.value, b.value));
    if constexpr (is<double, 2>) return Lanes(_mm_max_pd(a.value, b.value));
#endif
#if STICTION_REGISTER_BYTES >= 32
    if constexpr (is<float, 8>) return Lanes(_mm256_max_ps(a.value, b.value));
    if constexpr (is<double, 4>) return Lanes(_mm256_max_pd(a.value, b.value));
#endif
#if STICTION_REGISTER_BYTES >= 64
    if constexpr (is<float, 16>) return Lanes(_mm512_maskz_max_ps(0xFFFF, a.value, b.value));
    if constexpr (is<double, 8>) return Lanes(_mm512_maskz_max_pd(0xFF, a.value, b.value));
#endif
    return select(a > b, a, b);
  }

  STICTION_INLINE friend Lanes square_root(Lanes x) {
#if STICTION_X86 && STICTION_REGISTER_BYTES > 0
    if constexpr (is<float, 4>) return Lanes(_mm_sqrt_ps(x.value));
    if constexpr (is<double, 2>) return Lanes(_mm_sqrt_pd(x.value));
#endif
#if STICTION_REGISTER_BYTES >= 32
    if constexpr (is<float, 8>) return Lanes(_mm256_sqrt_ps(x.value));
    if constexpr (is<double, 4>) return Lanes(_mm256_sqrt_pd(x.value));
#endif
#if STICTION_REGISTER_BYTES >= 64
    if constexpr (is<float, 16>) return Lanes(_mm512_maskz_sqrt_ps(0xFFFF, x.value));
    if constexpr (is<double, 8>) return Lanes(_mm512_maskz_sqrt_pd(0xFF, x.value));
#endif
#if defined(__aarch64__) && STICTION_REGISTER_BYTES > 0
    if constexpr (is<float, 4>) return Lanes(vsqrtq_f32(x.value));
    if constexpr (is<double, 2>) return Lanes(vsqrtq_f64(x.value));
#endif
#if defined(__wasm_simd128__) && STICTION_REGISTER_BYTES > 0
    return Lanes(__builtin_elementwise_sqrt(x.value));
#endif
    for (int lane = 0; lane < W; ++lane) x.set(lane, std::sqrt(x[lane]));
    return x;
  }

 private:
  template <class U, int Width>
  static constexpr bool is = std::is_same_v<T, U> && W == Width;
};

/// W lanes of T, or plain T for a width of 1.
template <std::floating_point T, int W = native_width<T>>
using Wide = std::conditional_t<W == 1, T, Lanes<T, W>>;

}  // namespace STICTION_ISA

namespace detail {
template <class S>
inline constexpr int width_of = static_cast<int>(sizeof(S) / sizeof(ScalarOf<S>));
}  // namespace detail

}  // namespace stiction
