// Projecting many points at once, in SIMD lanes.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "stiction/cones/cone.hpp"
#include "stiction/core/detail/packing.hpp"
#include "stiction/core/lanes.hpp"
#include "stiction/core/status.hpp"

namespace stiction {
inline namespace STICTION_ISA {

/// Projects points[i] onto cones[i] in place, or every point onto a single cone. Both arguments are
/// contiguous ranges. Sizes that disagree, or a bad cone, are refused before any point changes.
template <class Cones, class Points>
Status project_all(const Cones& cones, Points&& points) {  // NOLINT(*-missing-std-forward)
  const std::span sets{cones};
  const std::span<detail::RowsOf<typename decltype(sets)::value_type>> x{points};
  using C = typename decltype(sets)::value_type;
  using T = typename C::Number;
  using S = Wide<T>;
  using WideCone = typename C::template With<S>;
  constexpr int width = detail::width_of<S>;
  constexpr int numbers = detail::numbers_in<C, T>;

  static_assert(detail::holds_only_numbers<C>());

  if (sets.size() != x.size() && sets.size() != 1) return {Code::bad_size};
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (!sets[i].valid()) return {Code::bad_cone, static_cast<int>(i)};
  }
  const std::size_t stride = sets.size() == 1 ? 0 : 1;

  std::size_t i = 0;
  for (; i + width <= x.size(); i += width) {
    WideCone cone{};
    Vec<S, C::dimension> wide{};
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      if constexpr (numbers > 0) detail::set_lane<T>(cone, lane, sets[(i + lane) * stride]);
      detail::set_lane<T>(wide, lane, x[i + lane]);
    }
    wide = cone.project(wide);
    STICTION_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      x[i + lane] = detail::get_lane<T, detail::RowsOf<C>>(wide, lane);
    }
  }
  for (; i < x.size(); ++i) x[i] = sets[i * stride].project(x[i]);
  return {};
}

}  // namespace STICTION_ISA
}  // namespace stiction
