// A mechanism with a loop, or with two joints to the ground, may have redundant rows. They agree
// only while its joints have no error and no curvature. Otherwise an exact solve would meet their
// tiny disagreement with huge forces, which lock the mechanism or throw it apart.
#pragma once

#include <cstddef>

#include "stiction/dynamics/detail/rigid/jointed_bodies.hpp"
#include "stiction/solvers/detail/passes/mechanisms.hpp"

namespace stiction::detail {

/// `Joints` is a JointPhase.
template <class Joints, class Mass, class TheStorage>
class ClosedMechanisms {
  using T = typename Mass::Number;
  static constexpr int space = Mass::space, dof = Mass::dof;

 public:
  ClosedMechanisms(const Joints& joints, JointedBodies<Mass, TheStorage>& bodies)
      : joints_(&joints), bodies_(&bodies) {
    for_each([&](const auto& added, const auto& /*block*/, Mechanism<T>& mechanism) {
      mechanism.widest = maximum(mechanism.widest, norm(added.note.error));
      for (int side = 0; side < 2; ++side) {
        auto& body = bodies[added.note.ends[side]];
        if (body.reach > 0) body.arm = maximum(body.arm, norm(added.note.arms[side]));
      }
    });
  }

  /// Sets each row to zero that the rows before it imply to within a hundredth. One whose error
  /// they do not imply is a contradiction, and stays for the solve to report. Without room in the
  /// arena, or with too many loops, all stay.
  template <unsigned Sizes>
  void drop_redundant_rows([[maybe_unused]] Arena& arena, [[maybe_unused]] T slop) const {
    if constexpr (Sizes != 0) {
      TreeSpace<T, dof, Sizes> trees;
      const Span<const int> links = fill(arena, trees);
      if (links.empty()) return;
      for (const Forest::Tree& tree : trees.forest.trees) trees.factorise(tree);
      for_each_linked(links, [&](int link, const auto& added, const auto&... /*rest*/) {
        for (int k = 0; k < added.note.error.size(); ++k)
          trees.joints[link].bias[k] = added.note.error[k];
      });
      for (const Forest::Tree& tree : trees.forest.trees) trees.solve(tree);
      for_each_linked(links, [&](int link, auto& added, auto& block, Mechanism<T>& mechanism) {
        const auto& joint = trees.joints[link];
        const T agreed = mechanism.widest / 10 + slop + joints_->rounding_of(added.note);
        for (int k = 0; k < joint.rows; ++k) {
          const T disagreement = soft_pivot<T> * joint.sizes[k] * absolute(joint.change[k]);
          if ((joint.redundant >> k & 1U) == 0) continue;
          if (disagreement <= agreed) drop(k, added.note, block);
          mechanism.contradictory |= disagreement > agreed;
        }
      });
    }
  }

  /// Rows that are nearly redundant need a bias that some motion of the bodies would give, and c is
  /// one only to the second order. The last step has left the velocities along a chord, so that J v
  /// is near to c h_last / h. The bias becomes the multiple α J v that fits c best.
  void reconcile(T step) const {
    const auto rate_of = [&](const auto& note, const auto& block) {
      const auto [a, b] = note.ends.entries;
      return block.jacobian().velocity((*bodies_)[a].before, (*bodies_)[b].before) +
             note.own_motion;
    };
    for_each([&](const auto& added, const auto& block, Mechanism<T>& sums) {
      const auto rate = rate_of(added.note, block);
      sums.along += dot(added.note.correction, rate);
      sums.square += dot(rate, rate);
      sums.most = minimum(sums.most, added.note.last_step > 0 ? step / added.note.last_step : 1);
    });
    for_each([&](auto& added, auto& block, const Mechanism<T>& sums) {
      if (sums.contradictory) return;
      const T fit = sums.along > 0 ? sums.along / maximum(sums.square, tiny<T>) : 0;
      added.note.correction = minimum(fit, sums.most) * rate_of(added.note, block);
      block.bias = to_eigen(added.note.own_motion + added.note.correction);
    });
  }

 private:
  /// Calls use(added, block, mechanism) for the rigid joints of closed mechanisms.
  void for_each(const auto& use) const {
    joints_->for_each(
        [&]<class J>([[maybe_unused]] AddedJoint<J>& added, [[maybe_unused]] auto& block) {
          if constexpr (is_equality<J>) {
            Mechanism<T>& mechanism = bodies_->mechanism_of(added);
            if (mechanism.closed()) use(added, block, mechanism);
          }
        });
  }

  /// The same for those that have a link, which comes first.
  void for_each_linked(Span<const int> links, const auto& use) const {
    const int* link = links.data();
    for_each([&](auto&... joint) {
      if (const int own = *link++; own > 0) use(own - 1, joint...);
    });
  }

  /// Redundancy is a matter of geometry. So each body counts as a unit mass on the scale of its
  /// arms, and keeps only which of its axes are locked.
  static Mat<T, dof> unit_mobility(const JointedBody<Mass>& body) {
    Mat<T, dof> w{};
    for (int k = 0; k < space; ++k) w[k][k] = mobility_row(body.mass, k)[k] > 0 ? 1 : 0;
    auto turning = mobility_of(body.mass).angular;
    if constexpr (space == 3) {
      if (inertia_shape(turning)[0][0] > 0) turning = identity<T, 3>();
    }
    const T length =
        body.arm > 0 ? maximum(body.arm, body.reach) : maximum(10 * body.reach, epsilon<T>);
    const T scale = reciprocal_or(trace(turning) * length * length, T(0));
    for (int k = space; k < dof; ++k) w[k] = join(Vec<T, space>{}, scale * turning[k - space]);
    return w;
  }

  /// Returns each joint's link, counted from 1, or 0. Empty if there is nothing to do.
  template <class Space>
  Span<const int> fill(Arena& arena, Space& rows) const {
    std::size_t count = 0;
    for_each([&](const auto&... /*joint*/) { ++count; });
    const auto edges = arena.uninitialised<Forest::Joint>(count);
    const auto links = arena.zeroed<int>(count);
    if (arena.failed()) return {};
    const auto node = [&](int number) { return (*bodies_)[number].reach > 0 ? number + 1 : 0; };
    Forest::Joint* edge = edges.data();
    for_each([&](const auto& added, const auto&... /*rest*/) {
      *edge++ = {{node(added.note.ends[0]), node(added.note.ends[1])}, added.note.error.size()};
    });
    rows.forest = Forest(arena, edges, static_cast<int>(bodies_->all().size()) + 1);
    rows.allocate(arena);
    if (arena.failed() || rows.forest.links.empty()) return {};

    for (std::size_t i = 1; i < rows.bodies.size(); ++i) {
      const Mat<T, dof> w = unit_mobility((*bodies_)[rows.forest.nodes[i] - 1]);
      for (int k = 0; k < dof; ++k) Space::set(rows.bodies[i].mobility[k], w[k]);
    }
    for (int i = 0; i < std::ssize(rows.joints); ++i) links[rows.forest.links[i].joint] = i + 1;
    for_each_linked(links,
                    [&](int link, const auto& added, const auto& block, const auto& /*mechanism*/) {
                      auto& joint = rows.joints[link];
                      const auto jacobian = block.jacobian();
                      joint.rows = added.note.error.size();
                      for (int k = 0; k < joint.rows; ++k) {
                        Space::set(joint.jacobian[0][k], jacobian.block_a[k]);
                        Space::set(joint.jacobian[1][k], jacobian.block_b[k]);
                      }
                      rows.measure(link);
                    });
    return links;
  }

  static void drop(int k, auto& note, auto& block) {
    for (int j = 0; j < dof; ++j) block.block_a(k, j) = block.block_b(k, j) = 0;
    block.bias[k] = block.impulse[k] = 0;
    note.error[k] = note.own_motion[k] = note.correction[k] = 0;
  }

  const Joints* joints_;
  JointedBodies<Mass, TheStorage>* bodies_;
};

}  // namespace stiction::detail
