// The blocks of one island of an operator, as convex_newton.hpp takes them and gives them back.
#pragma once

#include <cstddef>

#include "stiction/problem/detail/block_rows.hpp"
#include "stiction/problem/problem.hpp"
#include "stiction/solvers/detail/convex/convex_newton.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

template <class TheSpace, class TheLaw, class... Xs>
ConvexNewton<TheSpace, TheLaw, typename ConeOf<Xs>::template With<double>...> convex_newton_for(
    TypeList<Xs...> /*constraints*/);

template <class N, class TheSpace>
class ConvexBlocks {
  using T = typename N::Number;
  using Types = typename N::Types;

 public:
  /// The selection's `numbers` are left as they were.
  ConvexBlocks(const N& delassus, const Selection& chosen)
      : delassus_(&delassus), chosen_(chosen) {}

  /// Calls use(block, its PenaltyBlocks, its index there).
  void for_each_block(const auto& use) const {
    Vec<int, Types::size> next{};
    chosen_.for_each(*delassus_, [&]<class Block>(const Block& block) {
      constexpr int kind = Types::template find<typename Block::Constraint>();
      use(block, item<kind>(newton.blocks), next[kind]++);
    });
  }

  /// The place of the largest error, or −1.
  int worst() const {
    int place = -1;
    for_each_block([&](const auto& block, const auto& blocks, int index) {
      const double error = blocks.error(index);
      if (error > 0 && error >= newton.errors().figures.error)
        place = static_cast<int>(block.place());
    });
    return place;
  }

  /// Gives the operator the centre, within its cones.
  void store_impulses() const {
    for_each_block([&](const auto& block, const auto& blocks, int index) {
      const auto impulse = converted<T>(blocks.centre(index));
      const auto cone = block.cone();
      block.set_impulse(delassus_->state(),
                        cone.contains(impulse, T(0)) ? impulse : into_cone(cone, impulse));
    });
  }

  decltype(convex_newton_for<TheSpace, typename N::Law>(Types{})) newton;

 protected:
  /// Between the slots of a block's rows.
  static constexpr int width = width_of<Wide<double>>;

  /// With this r, in an island of `ratio` times its own mass. Returns its slot.
  template <class Block>
  STICTION_INLINE int add(const Block& block, const auto& bias, double ratio) {
    using X = typename Block::Constraint;
    return item<Types::template find<X>()>(newton.blocks)
        .add(widen<T, typename ConeOf<X>::template With<double>, double>(block.cone()),
             converted<double>(bias), converted<double>(block.compliance()),
             converted<double>(block.rho()), converted<double>(block.impulse(delassus_->state())),
             excess<X>(ratio));
  }

  const N* delassus_;
  Selection chosen_;
  Vec<std::size_t, Types::size> counts_{};

 private:
  /// The most of a block's penalty over its own mass, if the island has so many times that. A
  /// slender tower needs far more than the island's mass. Joints always take their most.
  template <class X>
  static double excess(double ratio) {
    return maximum(minimum((is_free<ConeOf<X>> ? 100 : 1e4) * ratio, 1e7), 10 * ratio);
  }
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
