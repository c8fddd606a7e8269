// What a block is for, as far as its cone tells. It decides how the block gives way in a jam.
#pragma once

#include <cstdint>

#include "stiction/cones/free.hpp"

namespace stiction::detail {

enum class RowRole : std::uint8_t { other, friction, joint, motor };

template <class C>
inline constexpr bool is_free = false;
template <class S, int Rows>
inline constexpr bool is_free<Free<S, Rows>> = true;

/// A motor's is an interval that can push either way.
template <class C>
RowRole role_of([[maybe_unused]] const C& cone) {
  if constexpr (requires { cone.lower < cone.upper; }) {
    using T = typename C::Number;
    return below(cone.lower, T(0)) && below(T(0), cone.upper) ? RowRole::motor : RowRole::other;
  } else {
    return is_free<C> ? RowRole::joint : HasFriction<C> ? RowRole::friction : RowRole::other;
  }
}

}  // namespace stiction::detail
