// A bundle of islands shares its tiles, which a sweep leaves out while all of those islands sleep.
#pragma once

namespace stiction::detail {

template <class T>
struct Bundle {
  T sum = 0;  ///< Its share of the last sweep's sum.
  bool asleep = false;
};

}  // namespace stiction::detail
