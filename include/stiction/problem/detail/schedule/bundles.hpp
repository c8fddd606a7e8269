// A bundle of islands shares its tiles, which a sweep leaves out while all of those are set aside.
#pragma once

#include "stiction/core/vec.hpp"

namespace stiction::detail {

template <class T>
struct Bundle {
  Vec<T, 2> sums{};  ///< Its share of the last sweep's sum, in each phase.
  bool aside = false;
};

}  // namespace stiction::detail
