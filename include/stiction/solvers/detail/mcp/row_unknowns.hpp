// The rows of a RowModel as unknowns of a MixedIteration. Each is scaled so that the diagonal is
// about 1, and the rows of a friction set also by μ_k, so that it becomes a disc.
#pragma once

#include <algorithm>
#include <vector>

#include "stiction/solvers/detail/lcp/row_model.hpp"
#include "stiction/solvers/detail/mcp/mixed_iteration.hpp"

namespace stiction::detail {

/// γ = impulse z, and F = per_velocity u.
template <class T>
struct RowUnit {
  T impulse, per_velocity;
};

/// N_ii, in size.
template <class T>
T mobility(const RowModel<T>& model, int i) {
  T sum = model.rows[i].compliance;
  for (const auto& a : model.rows[i].jacobian) {
    for (const auto& b : model.rows[i].response)
      sum += a.at == b.at ? absolute(a.value * b.value) : 0;
  }
  return sum;
}

/// The speed that a row asks for, or that its least impulse gives.
template <class T>
T demand(const RowModel<T>& model, int i) {
  const auto& row = model.rows[i];
  const T least = minimum(maximum(T(0), row.lower), row.upper);
  const T scale = mobility(model, i);
  const T u = model.dot(row.jacobian, model.velocity) + row.bias;
  return absolute(minimum(maximum(scale * least - u, scale > 0 ? scale * row.lower : T(0)),
                          scale > 0 ? scale * row.upper : T(0)));
}

/// Makes the rows [first, end), which hold whole friction sets, the unknowns from `at` on.
template <class T>
void scale_rows(const RowModel<T>& model, int first, int end, T speed, int at,
                MixedIteration<T>& iteration, std::vector<RowUnit<T>>& units) {
  const int shift = at - first;
  for (int i = first; i < end; ++i) {
    const T impulse = speed * reciprocal_or(mobility(model, i), T(1));
    units[i + shift] = {impulse, 1 / speed};
    iteration.unknowns[i + shift] = {model.rows[i].lower / impulse, model.rows[i].upper / impulse};
  }
  auto set = std::ranges::lower_bound(model.frictions, first, {}, &RowModel<T>::Friction::first);
  for (; set != model.frictions.end() && set->first < end; ++set) {
    const T impulse = units[set->normal + shift].impulse;
    T radius = 0;  // Free of units, though the μ of a moment is a length.
    for (int i = set->first; i < set->first + set->count; ++i) {
      const T ratio = square_root(mobility(model, i) * impulse / speed);
      radius = maximum(model.rows[i].friction * ratio, radius);
    }
    for (int i = set->first; i < set->first + set->count; ++i) {
      const T axis = model.rows[i].friction * reciprocal_or(radius, T(0));
      units[i + shift] = {axis * impulse, axis / speed};
    }
    iteration.discs.push_back({set->first + shift, set->count, set->normal + shift, radius});
  }
}

}  // namespace stiction::detail
