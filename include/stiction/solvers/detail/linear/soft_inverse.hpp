// The inverse of a small semidefinite matrix whose rows may be redundant, by Gauss-Jordan in place.
//
// Each row has a floor δ. A pivot p near or under it is raised by the compliance δ³ / p². So a
// true pivot stays as it is, and the row of one that has vanished takes no load. A constant
// compliance would do neither: rows that nearly agree would meet their error with a huge force.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "stiction/core/number.hpp"

namespace stiction::detail {

/// In floors: a pivot above this needs no care.
inline constexpr double clear_pivot = 50;

/// Unrolled if the count is a constant.
template <class Count>
STICTION_INLINE void for_each_below(Count count, const auto& use) {
  if constexpr (std::is_integral_v<Count>) {
    for (int k = 0; k < count; ++k) use(k);
  } else {
    STICTION_UNROLL
    for (int k = 0; k < Count::value; ++k) use(k);
  }
}

STICTION_INLINE void pivot_on(const auto& m, auto n, int k) {
  const double pivot = 1 / std::exchange(m(k, k), 1.0);
  for_each_below(n, [&](int j) STICTION_INLINE_LAMBDA { m(k, j) *= pivot; });
  for_each_below(n, [&](int i) STICTION_INLINE_LAMBDA {
    if (i == k) return;
    const double factor = std::exchange(m(i, k), 0.0);
    for_each_below(n, [&](int j) STICTION_INLINE_LAMBDA { m(i, j) -= factor * m(k, j); });
  });
}

/// What these know of a row.
struct SoftPivot {
  double size;   ///< N_kk, before any elimination.
  double floor;  ///< δ
  double give;   ///< The compliance that it got.
  bool redundant;
  bool yields;  ///< Whether it is rather to be redundant than others are.
};

/// In the given order. False, with m spoiled, unless every pivot is clear.
STICTION_INLINE bool invert_clear(const auto& m, auto n, const auto* const* rows) {
  bool clear = true;
  for_each_below(n, [&](int k) STICTION_INLINE_LAMBDA {
    clear &= m(k, k) > clear_pivot * rows[k]->floor;
    pivot_on(m, n, k);
  });
  return clear;
}

/// The clearest pivot goes first, so that a redundancy falls to one row. n is at most 64. Returns
/// whether every pivot was clear.
bool invert_softly(const auto& m, int n, auto* const* rows) {
  const auto clearness = [&](int i) {
    return m(i, i) / rows[i]->floor * (rows[i]->yields ? 1e-3 : 1);
  };
  bool clear = true;
  for (std::uint64_t done = 0, count = 0; std::cmp_less(count, n); ++count) {
    int k = -1;
    for (int i = 0; i < n; ++i) {
      if ((done >> i & 1U) != 0) continue;
      if (k < 0 || clearness(i) > clearness(k)) k = i;
    }
    done |= std::uint64_t{1} << k;
    SoftPivot& row = *rows[k];
    if (!(m(k, k) > clear_pivot * row.floor)) {
      const double share = maximum(m(k, k) / row.floor, square_root(row.floor / row.size));
      const double give = row.floor / (share * share);
      row.give += give;
      row.redundant |= share < 1;
      m(k, k) = maximum(m(k, k), 0.0) + give;
      clear = false;
    }
    pivot_on(m, n, k);
  }
  return clear;
}

}  // namespace stiction::detail
