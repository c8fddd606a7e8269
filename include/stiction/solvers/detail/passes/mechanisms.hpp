// The B of a whole mechanism. Between two sweeps, the free rows of each one are solved together
// and exactly, at the impulses that all other rows then have. A rope takes part while it pulls: the
// solve goes only as far as the first rope that would push, and is repeated without it.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "stiction/bodies/detail/mobility.hpp"
#include "stiction/cones/detail/taut.hpp"
#include "stiction/core/detail/gather.hpp"
#include "stiction/core/detail/lists.hpp"
#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/problem/detail/packed/row_role.hpp"
#include "stiction/problem/problem.hpp"
#include "stiction/solvers/detail/linear/tree_space.hpp"
#include "stiction/solvers/detail/passes/pass.hpp"

namespace stiction::detail {

/// DenseRows on a Free cone, as a joint has them, or a rope's.
template <class X>
concept JointLike = (is_free<ConeOf<X>> || is_taut<ConeOf<X>>) && ConeOf<X>::dimension <= 6 &&
                    requires(const X& x) { x.jacobian().block_a; };

/// The `Sizes` of TreeSpace, for a list of constraints.
template <class Types>
inline constexpr unsigned joint_sizes_in = 0;
template <class... X>
inline constexpr unsigned joint_sizes_in<TypeList<X...>> =
    ((JointLike<X> ? 1U << ConeOf<X>::dimension : 0U) | ... | 0U);

/// It takes one type of body, of at most eight velocities.
template <class N>
inline constexpr unsigned joint_sizes_of =
    N::Sets::size == 1 && N::most_dof > 0 && N::most_dof <= 8 && !N::dense
        ? joint_sizes_in<typename N::Types>
        : 0;

/// Calls use(kind) for each type of such rows.
template <class N>
void for_each_joint_kind(const auto& use) {
  for_each_kind<N::Types::size>([&](auto kind) {
    if constexpr (JointLike<typename N::Types::template At<kind>>) use(kind);
  });
}

struct NoMechanisms {
  NoMechanisms(Arena& /*arena*/, const auto& /*delassus*/) {}
  static constexpr std::size_t bytes(auto... /*sizes*/) { return 0; }
  static void factorise() {}
  static void take_over(auto /*share*/, const auto& /*release*/) {}
  static void solve_biased(const auto* /*errors*/, auto /*most*/) {}
  static void relax(bool /*last*/) {}
};

inline namespace STICTION_ISA {

template <class N, class T>
class MechanismSolver {
  using Set = typename N::Sets::template At<0>;
  using Space = TreeSpace<T, Set::dof, joint_sizes_of<N>>;
  static constexpr std::ptrdiff_t stride = Set::width;

 public:
  /// Where a joint of a mechanism lies in the operator.
  struct Source {
    const std::byte* bias;  ///< Its rows are `stride` numbers apart, like those of its γ.
    std::size_t impulse;
    std::size_t place;  ///< Counted over all types.
    T rate, leak;       ///< Under substeps.
    bool pushes;        ///< Whether it has fed back more than a faint error.
    bool is_rope, slack;
    T taut_compliance;  ///< While it is slack.
  };

  static constexpr std::size_t bytes(std::size_t joints, std::size_t nodes, std::size_t places) {
    return Arena::bytes<Forest::Joint>(joints) + 2 * Arena::bytes<int>(places) +
           Forest::bytes(joints, nodes) + Space::bytes(joints, nodes) +
           Arena::bytes<Source>(joints);
  }

  MechanismSolver() = default;
  /// For an operator that has been delassus. Of no use if the arena has failed.
  MechanismSolver(Arena& arena, const N& delassus) : delassus_(&delassus) {
    std::size_t count = 0;
    for_each_joint_kind<N>([&](auto kind) { count += delassus.template count<kind>(); });
    if (count == 0) return;
    const auto joints = arena.uninitialised<Forest::Joint>(count, Arena::Use::lent);
    if (arena.failed()) return;
    Forest::Joint* next = joints.data();
    for_each_joint([&](const auto& block) {
      *next++ = {{block.slots()[0], block.slots()[1]}, block.dimension};
    });
    space_.forest = Forest(arena, joints, set().count + 1);
    if (!arena.failed() && !space_.forest.links.empty()) connect(arena, count);
    if (arena.failed()) space_.forest = {};
    arena.give_back();
  }

  /// For substeps. release(block) says whether a joint's error is to be fed back. A closed
  /// mechanism gives a little, or redundant rows that disagree would pull ever harder. `share` is
  /// this step's of a usual one.
  void take_over(T share, const auto& release) const {
    if (space_.forest.trees.empty()) return;
    for_each_joint([&](const auto& block) {
      const int link = links_[block.place()];
      if (link >= 0 && release(block)) sources_[link].rate = share * error_rate;
    });
    for (const Forest::Tree& tree : space_.forest.trees) {
      for (int i = tree.first; tree.closed() && i < tree.last; ++i) {
        sources_[i].leak = closed_leak;
        auto& joint = space_.joints[i];
        joint.compliance = joint.compliance + closed_leak * joint.sizes;
      }
    }
  }

  /// With J and the masses as they are now.
  void factorise() const {
    if (space_.forest.trees.empty()) return;
    typename Space::Joint sink;
    for_each_joint_kind<N>([&](auto kind) {
      delassus_->template for_each_batch<kind>(
          [&](const auto& group, int batch) { this->read_jacobians(group, batch, sink); });
    });
    for (std::size_t i = 1; i < space_.bodies.size(); ++i) {
      const auto mass = set().mass_in(space_.forest.nodes[i]);
      STICTION_UNROLL
      for (int k = 0; k < Set::dof; ++k) {
        Space::set(space_.bodies[i].mobility[k], mobility_row(mass, k));
      }
    }
    for (const Forest::Tree& tree : space_.forest.trees) space_.factorise(tree);
  }

  /// Leaves out islands that are set aside or jammed. Returns the weighted Δ'B⁻¹Δ.
  T solve_live() const {
    T size = 0;
    const auto& islands = delassus_->islands();
    for (const Forest::Tree& tree : space_.forest.trees) {
      const std::size_t place = sources_[tree.first].place;
      if (islands.weights[place] == 0 || islands.all[islands.of_place[place]].jammed) continue;
      size += islands.weights[place] * solve(tree, nullptr, 0);
    }
    return size;
  }

  /// After a biased sweep. The `errors` are laid out like γ, and u also has rate × error, of a
  /// length up to `most`.
  void solve_biased(const T* errors, T most) const {
    for (const Forest::Tree& tree : space_.forest.trees) solve(tree, errors, most);
  }
  /// After a relaxing sweep. Where there was next to no bias, the next substep's solve will do.
  void relax(bool last) const {
    for (const Forest::Tree& tree : space_.forest.trees) {
      bool needed = last;
      for (int i = tree.first; i < tree.last; ++i) needed |= sources_[i].pushes;
      if (needed) solve(tree, nullptr, 0);
    }
  }

 private:
  static constexpr T faint_push = T(0.02);   ///< Of the most that is fed back.
  static constexpr T error_rate = T(0.2);    ///< The share of an error that a substep removes.
  static constexpr T closed_leak = T(1e-4);  ///< The share of N_ii that is compliance.
  static constexpr T slack_give = 1 / (epsilon<T> * epsilon<T>);  ///< The same for a slack rope.

  const Set& set() const { return delassus_->template bodies<0>(); }

  void for_each_joint(const auto& use) const {
    for_each_joint_kind<N>([&](auto kind) {
      for (int i = 0; i < delassus_->template count<kind>(); ++i)
        use(delassus_->template block<kind>(i));
    });
  }

  void connect(Arena& arena, std::size_t count) {
    const auto links = space_.forest.links;
    space_.allocate(arena);
    sources_ = arena.uninitialised<Source>(links.size());
    links_ = arena.uninitialised<int>(delassus_->place_count());
    const auto of_joint = arena.zeroed<int>(count, Arena::Use::lent);
    if (arena.failed()) return;
    for (int i = 0; i < std::ssize(links); ++i) of_joint[links[i].joint] = i + 1;
    const int* next = of_joint.data();
    for (int& link : links_) link = -1;
    for_each_joint([&](const auto& block) {
      const int link = links_[block.place()] = *next++ - 1;
      if (link < 0) return;
      this->describe(block, link);
      has_ropes_ |= sources_[link].is_rope;
    });
  }

  template <class Block>
  void describe(const Block& block, int link) const {
    static_assert(Block::stride == stride);
    sources_[link] = {block.bias_bytes(),
                      block.first_row(),
                      block.place(),
                      0,
                      0,
                      false,
                      is_taut<typename Block::Cone>,
                      false,
                      0};
    auto& joint = space_.joints[link];
    joint.rows = Block::dimension;
    const auto rho = block.rho(), compliance = block.compliance();
    for (int k = 0; k < Block::dimension; ++k) {
      joint.sizes[k] = 1 / rho[k];
      joint.compliance[k] = compliance[k];
    }
  }

  template <class Group>
  STICTION_INLINE void read_jacobians(const Group& group, int batch,
                                      typename Space::Joint& sink) const {
    Vec<typename Space::Joint*, Group::width> joints{};
    bool any = false;
    for (int lane = 0; lane < Group::width; ++lane) {
      const int link = links_[group.place_of(batch) + lane];
      joints[lane] = link < 0 ? &sink : &space_.joints[link];
      any = any || link >= 0;
    }
    if (!any) return;
    const auto& jacobian = group.jacobian(batch);
    for (int row = 0; row < 2 * Group::dimension; ++row) {
      const int end = row % 2, k = row / 2;
      Vec<T*, Group::width> targets{};
      STICTION_UNROLL
      for (int lane = 0; lane < Group::width; ++lane) {
        targets[lane] = Space::numbers(joints[lane]->jacobian[end][k]);
      }
      scatter(targets, end == 0 ? jacobian.block_a[k] : jacobian.block_b[k]);
    }
  }

  T& impulse_of(int i) const { return delassus_->state().all[sources_[i].impulse]; }

  /// Takes the ropes that do not pull out of the factors, and puts the others back.
  void sort_ropes(const Forest::Tree& tree) const {
    bool changed = false;
    for (int i = tree.first; i < tree.last; ++i) {
      Source& source = sources_[i];
      if (!source.is_rope || source.slack == !(impulse_of(i) > 0)) continue;
      T& compliance = space_.joints[i].compliance[0];
      source.slack = !source.slack;
      if (source.slack) source.taut_compliance = compliance;
      compliance = source.slack ? slack_give * space_.joints[i].sizes[0] : source.taut_compliance;
      changed = true;
    }
    if (changed) space_.factorise(tree);
  }

  /// Shortens the solve's change to where the first rope goes slack, and says whether one does.
  bool stop_at_slack(const Forest::Tree& tree) const {
    T share = 1;
    int first = -1;
    for (int i = tree.first; i < tree.last; ++i) {
      T& change = space_.joints[i].change[0];
      if (sources_[i].slack) change = 0;
      if (!sources_[i].is_rope || !(impulse_of(i) + share * change < 0)) continue;
      share = -impulse_of(i) / change;
      first = i;
    }
    if (first < 0) return false;
    space_.shorten(tree, share);
    space_.joints[first].change[0] = -impulse_of(first);
    return true;
  }

  [[gnu::noinline]] T solve(const Forest::Tree& tree, const T* errors, T most) const {
    const auto velocity = [&](int i) {
      return delassus_->state().velocities + set().first_in(space_.forest.nodes[i]);
    };
    T size = 0;
    for (bool again = true; again;) {
      if (has_ropes_) sort_ropes(tree);
      for (int i = tree.first_node; i < tree.last_node; ++i) {
        Space::set(space_.bodies[i].velocity, velocity(i));
      }
      for (int i = tree.first; i < tree.last; ++i) {
        space_.with_rows(
            i, [&](auto rows) STICTION_INLINE_LAMBDA { read_bias<rows>(i, errors, most); });
      }
      size += maximum(space_.solve(tree), T(0));
      again = has_ropes_ && stop_at_slack(tree);
      for (int i = tree.first; i < tree.last; ++i) {
        T* const impulse = &impulse_of(i);
        space_.with_rows(i, [&](auto rows) STICTION_INLINE_LAMBDA {
          for_each_below(rows, [&](int k) STICTION_INLINE_LAMBDA {
            impulse[k * stride] += space_.joints[i].change[k];
          });
        });
      }
      for (int i = tree.first_node; i < tree.last_node; ++i) {
        auto sum = space_.bodies[i].velocity + space_.bodies[i].change;
        std::memcpy(velocity(i), Space::numbers(sum), Set::dof * sizeof(T));
      }
    }
    return size;
  }

  template <int Rows>
  STICTION_INLINE void read_bias(int i, const T* errors, T most) const {
    auto& joint = space_.joints[i];
    Source& source = sources_[i];
    const auto rows_at = [](const void* first) STICTION_INLINE_LAMBDA {
      Vec<T, Rows> rows{};
      STICTION_UNROLL
      for (int k = 0; k < Rows; ++k) {
        std::memcpy(&rows[k], static_cast<const std::byte*>(first) + k * stride * sizeof(T),
                    sizeof(T));
      }
      return rows;
    };
    Vec<T, Rows> give = joint.compliance.template segment<0, Rows>(), bias = rows_at(source.bias);
    if (errors != nullptr) {
      const Vec<T, Rows> push = source.rate * rows_at(errors + source.impulse);
      const T square = dot(push, push);
      source.pushes = square > (faint_push * most) * (faint_push * most);
      bias = bias + (square > most * most ? most / square_root(square) : 1) * push;
    } else {
      give = give - source.leak * joint.sizes.template segment<0, Rows>();
    }
    bias = bias + each_times(give, rows_at(&delassus_->state().all[source.impulse]));
    STICTION_UNROLL
    for (int k = 0; k < Rows; ++k) joint.bias[k] = bias[k];
  }

  const N* delassus_ = nullptr;
  Space space_;
  Span<Source> sources_;
  Span<int> links_;  ///< For each place, or −1.
  bool has_ropes_ = false;
};

}  // namespace STICTION_ISA

/// Only a problem that can have joints compiles their solver.
template <class N, class T>
using MechanismsOf =
    std::conditional_t<joint_sizes_of<N> != 0, MechanismSolver<N, T>, NoMechanisms>;

template <class N, class T = typename N::Number>
class MechanismPass {
 public:
  MechanismPass(auto& run, const auto& /*wishes*/) {
    if (!run.running()) return;
    solver_ = {run.delassus().arena(), run.delassus()};
    solver_.factorise();
  }
  T correct(const auto& /*run*/) const { return solver_.solve_live(); }

 private:
  MechanismSolver<N, T> solver_;
};

struct SolvingMechanisms {
  template <class Run, class Wishes>
  using InLoop =
      std::conditional_t<Wishes::mechanisms, MechanismPass<typename Run::Operator>, NoPass>;
};

}  // namespace stiction::detail
