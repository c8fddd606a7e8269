// Rows with any pattern, over any number of bodies of any type: u = Σ column · v[coordinate] +
// bias.
#pragma once

#include <vector>

#include "stiction/constraints/constraint.hpp"

namespace stiction {

template <Cone C>
struct SparseRows {
 private:
  using T = typename C::Number;
  using InRows = Vector<T, C::dimension>;
  using Rows = detail::RowsOf<C>;

 public:
  /// One column of J. Entries for the same coordinate add up.
  struct Entry {
    int body = 0;
    int coordinate = 0;
    InRows column = InRows::Zero();
    int kind = 0;  ///< Which of the problem's body types `body` counts in.
  };

  std::vector<Entry> entries{};
  C cone{};
  InRows bias = InRows::Zero();
  InRows impulse = InRows::Zero();

  Rows row_bias(T /*step*/) const { return detail::to_vec(bias); }
  Rows row_impulse() const { return detail::to_vec(impulse); }
  void set_row_impulse(const Rows& rows) { impulse = detail::to_eigen(rows); }
  Code check() const {
    for (const Entry& entry : entries) {
      if (!detail::finite(detail::to_vec(entry.column))) return Code::bad_value;
    }
    return detail::finite_or_bad_value(row_bias(0), row_impulse());
  }
};

}  // namespace stiction
