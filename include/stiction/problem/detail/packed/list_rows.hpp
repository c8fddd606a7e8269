// From a user's constraints to the edges between their bodies, and to the lister of a ListedGroup.
#pragma once

#include "stiction/problem/detail/packed/lane_group.hpp"

namespace stiction::detail {

/// Checks the constraints' bodies. The sets count theirs from `first_a` + 1 and `first_b` + 1.
/// `edges` may be null.
template <class X, int Width>
STICTION_INLINE Status find_edges(Span<const X> constraints, const auto& a, int first_a,
                                  const auto& b, int first_b, Edge* edges) {
  constexpr int ahead = 16;
  const auto node = [](int slot, int first) { return slot > 0 ? first + slot : 0; };
  for (int i = 0; i < static_cast<int>(constraints.size()); ++i) {
    if (Width > 1 && i + ahead < static_cast<int>(constraints.size()))
      prefetch(constraints[i + ahead]);
    if (!bodies_exist(constraints[i], a.count, b.count)) return {Code::bad_index, i};
    if (edges == nullptr) continue;
    const auto [first, second] = ends_of(constraints[i]).entries;
    edges[i] = {node(a.slots[first + 1], first_a), node(b.slots[second + 1], first_b)};
  }
  return {};
}

/// Of SparseRows. False if an index is bad. with_set(kind, use) calls use(set, its bodies), if
/// there is such a kind.
bool list_entries(const auto& constraint, auto& lister, const auto& with_set) {
  const auto locate = [&](const auto& entry) STICTION_INLINE_LAMBDA {
    int at = -1;
    with_set(entry.kind, [&](const auto& set, const auto& /*own*/) STICTION_INLINE_LAMBDA {
      if (entry.body < 0 || entry.body >= set.count) return;
      if (entry.coordinate < 0 || entry.coordinate >= set.size_of(entry.body)) return;
      at = set.first_of(entry.body) + entry.coordinate;
    });
    return at;
  };
  if (!lister.begin(constraint.entries.size())) return true;
  if constexpr (KnowsResponse<decltype(constraint)>) {
    // Whitened rows are their own response. Pooled ones have been checked.
    if (constraint.known_response.data() == constraint.entries.data()) {
      for (const auto& entry : constraint.entries)
        lister.read(entry.coordinate, to_vec(entry.column), to_vec(entry.column));
      return true;
    }
  }
  for (const auto& entry : constraint.entries) {
    const int at = locate(entry);
    if (at < 0) return false;
    lister.read(at, to_vec(entry.column));
  }
  for (const auto& entry : constraint.entries) {
    auto weights = to_vec(entry.column);
    with_set(entry.kind, [&](const auto& set, const auto& own) STICTION_INLINE_LAMBDA {
      const int first = set.first_of(entry.body);
      set.column(own, entry.body, entry.coordinate, [&](int k, auto value) STICTION_INLINE_LAMBDA {
        lister.respond(first + k, value * weights);
      });
    });
  }
  if constexpr (KnowsResponse<decltype(constraint)>) {
    for (const auto& entry : constraint.known_response)
      lister.respond(entry.coordinate, to_vec(entry.column));
  }
  return true;
}

/// A constraint on one or two bodies of fixed size. J keeps its columns at those that do not move.
template <class X, class SetA, class SetB>
STICTION_INLINE void list_ends(const X& constraint, auto& lister, const SetA& a, const SetB& b) {
  static_assert(SetB::dof > 0 && SetA::dof > 0,
                "stiction: only SparseRows act on a mass layout of run-time size");
  const auto [first, second] = ends_of(constraint).entries;
  auto one = jacobian_for<1>(constraint);
  const auto list = [&](const auto& set, int body, const auto& share) STICTION_INLINE_LAMBDA {
    if (body == world) return;
    const bool moves = set.slots[body + 1] > 0;
    list_body_entries<ConeOf<X>::dimension>(
        set, set.slot_of(body), share,
        [&](const auto& column, const auto& moved) STICTION_INLINE_LAMBDA {
          lister.read_once(column.at, column.values, moved.values, moves);
        });
  };
  if constexpr (!OnOneBody<X>) {
    list(a, first,
         [&](const auto& x) STICTION_INLINE_LAMBDA { return one.template on_a<SetA::dof>(x); });
  }
  list(b, second,
       [&](const auto& x) STICTION_INLINE_LAMBDA { return one.template on_b<SetB::dof>(x); });
}

}  // namespace stiction::detail
