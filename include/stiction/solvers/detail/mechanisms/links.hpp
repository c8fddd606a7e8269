// Which blocks of an operator belong to mechanisms. All such blocks between the same two bodies
// form one link: a joint, its limits, its motors, its friction, and any joint beside it.
#pragma once

#include <cstddef>
#include <type_traits>

#include "stiction/cones/detail/taut.hpp"
#include "stiction/cones/interval.hpp"
#include "stiction/problem/detail/packed/row_role.hpp"
#include "stiction/problem/problem.hpp"
#include "stiction/solvers/detail/linear/tree_rows.hpp"

namespace stiction::detail {

template <class X>
concept HasDenseRows = requires(const X& x) { x.jacobian().block_a; };

/// DenseRows on a Free cone, as a joint has them, or a rope's.
template <class X>
concept JointLike =
    (is_free<ConeOf<X>> || is_taut<ConeOf<X>>) && ConeOf<X>::dimension <= 6 && HasDenseRows<X>;

/// The row of a limit, a motor or dry friction.
template <class X>
concept AxisLike =
    std::is_same_v<ConeOf<X>, Interval<typename ConeOf<X>::Number>> && HasDenseRows<X>;

template <class Types>
inline constexpr bool any_joint_like = false;
template <class... X>
inline constexpr bool any_joint_like<TypeList<X...>> = (JointLike<X> || ...);

/// It takes one type of body, of at most eight velocities.
template <class N>
inline constexpr bool may_have_mechanisms =
    N::Sets::size == 1 && N::most_dof > 0 && N::most_dof <= 8 && !N::dense &&
    any_joint_like<typename N::Types>;

/// Calls use(kind) for each type of joint's rows.
template <class N>
STICTION_INLINE void for_each_joint_kind(const auto& use) {
  for_each_kind<N::Types::size>([&](auto kind) STICTION_INLINE_LAMBDA {
    if constexpr (JointLike<typename N::Types::template At<kind>>) use(kind);
  });
}
/// The same, and then for each type of row along an axis.
template <class N>
STICTION_INLINE void for_each_linked_kind(const auto& use) {
  for_each_joint_kind<N>(use);
  for_each_kind<N::Types::size>([&](auto kind) STICTION_INLINE_LAMBDA {
    if constexpr (AxisLike<typename N::Types::template At<kind>>) use(kind);
  });
}

/// Gathers blocks into links. Its memory is lent, and it is of no use if the arena has failed.
class LinkFinder {
 public:
  constexpr LinkFinder(auto& arena, std::size_t joints, std::size_t nodes)
      : all_(arena.template uninitialised<Forest::Joint>(joints, Arena::Use::lent)),
        earlier_(arena.template uninitialised<int>(joints, Arena::Use::lent)),
        nodes_(arena.template zeroed<Node>(nodes, Arena::Use::lent)) {}

  /// For every joint, before any `add`.
  void count(Vec<int, 2> ends) const {
    ++nodes_[ends[0]].degree;
    ++nodes_[ends[1]].degree;
  }

  /// Returns the block's link. One that has none yet gets a new one if it `is_joint`, or else −1.
  int add(Vec<int, 2> ends, int rows, bool is_joint) {
    // A link is listed at the end that has fewer, so that no search is long.
    const int low = minimum(ends[0], ends[1]), high = maximum(ends[0], ends[1]);
    Node& node = nodes_[low != 0 && nodes_[low].degree < nodes_[high].degree ? low : high];
    int link = high == 0 ? -1 : node.last - 1;
    while (link >= 0 && all_[link].ends.a + all_[link].ends.b != low + high) link = earlier_[link];
    if (link >= 0 && is_joint && all_[link].rows + rows > 2 * most_held_rows) link = -1;
    if (link < 0 && is_joint) {
      link = count_++;
      all_[link] = {{ends[0], ends[1]}, 0};
      earlier_[link] = std::exchange(node.last, link + 1) - 1;
    }
    if (link >= 0) all_[link].rows += rows;
    return link;
  }

  Span<Forest::Joint> links() const { return all_.first(count_); }

 private:
  struct Node {
    int degree = 0;
    int last = 0;  ///< Its latest link, counted from 1.
  };

  Span<Forest::Joint> all_;
  Span<int> earlier_;  ///< The link before each in its node's list, or −1.
  Span<Node> nodes_;
  int count_ = 0;
};

}  // namespace stiction::detail
