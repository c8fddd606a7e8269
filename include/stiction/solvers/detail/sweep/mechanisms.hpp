// The B of a whole mechanism. Between two sweeps, the free rows of each one are solved together
// and exactly, at the impulses that all other rows then have. A rope takes part while it pulls: the
// solve goes only as far as the first rope that would push, and is repeated without it.
#pragma once

#include <boost/hana/at.hpp>
#include <boost/hana/for_each.hpp>
#include <boost/hana/tuple.hpp>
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
template <class Sets, class Groups>
inline constexpr unsigned joint_sizes = 0;
template <class Set, class... Group>
  requires(Set::dof > 0 && Set::dof <= 8)
inline constexpr unsigned joint_sizes<boost::hana::tuple<Set>, boost::hana::tuple<Group...>> =
    joint_sizes_in<TypeList<typename Group::Constraint...>>;

template <class Packed>
inline constexpr unsigned joint_sizes_of =
    std::remove_cvref_t<Packed>::dense
        ? 0
        : joint_sizes<std::remove_cvref_t<decltype(std::declval<Packed>().sets())>,
                      std::remove_cvref_t<decltype(std::declval<Packed>().groups())>>;

/// Calls use(group, kind) for each group of such rows.
void for_each_joint_group(const auto& packed, const auto& use) {
  int kind = 0;
  boost::hana::for_each(packed.groups(), [&]<class Group>(const Group& group) {
    if constexpr (JointLike<typename Group::Constraint>) use(group, kind);
    ++kind;
  });
}

struct NoMechanisms {
  NoMechanisms(Arena& /*arena*/, const auto& /*packed*/) {}
  static constexpr std::size_t bytes(auto... /*sizes*/) { return 0; }
  static void factorise() {}
  static void take_over(auto /*share*/, const auto& /*release*/) {}
  static void solve_biased(const auto* /*errors*/, auto /*most*/) {}
  static void relax(bool /*last*/) {}
};

inline namespace STICTION_ISA {

template <class Packed, class T>
class MechanismSolver {
  using Set = std::remove_cvref_t<decltype(boost::hana::at_c<0>(std::declval<Packed>().sets()))>;
  using Space = TreeSpace<T, Set::dof, joint_sizes_of<Packed>>;
  static constexpr std::ptrdiff_t stride = Set::width;

 public:
  /// Where a joint of a mechanism lies in the packed problem.
  struct Source {
    const std::byte* bias;  ///< Its rows are `stride` numbers apart, like those of its γ.
    std::size_t impulse;
    std::size_t place;  ///< Counted over all groups.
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

  /// For a problem that has been packed. Of no use if the arena has failed.
  MechanismSolver(Arena& arena, const Packed& packed) : packed_(&packed) {
    std::size_t count = 0;
    for_each_joint_group(packed,
                         [&](const auto& group, int) { count += group.schedule.places.size(); });
    if (count == 0) return;
    const auto joints = arena.uninitialised<Forest::Joint>(count, Arena::Use::lent);
    if (arena.failed()) return;
    Forest::Joint* next = joints.data();
    for_each_joint_group(packed, [&]<class Group>(const Group& group, int) {
      for (const int place : group.schedule.places) {
        *next++ = {group.slots_at(place), Group::dimension};
      }
    });
    space_.forest = Forest(arena, joints, set().count + 1);
    if (!arena.failed() && !space_.forest.links.empty()) connect(arena, count);
    if (arena.failed()) space_.forest = {};
    arena.give_back();
  }

  /// For substeps. release(group, place) says whether a joint's error is to be fed back. A closed
  /// mechanism gives a little, or redundant rows that disagree would pull ever harder. `share` is
  /// this step's of a usual one.
  void take_over(T share, const auto& release) const {
    if (space_.forest.trees.empty()) return;
    for_each_joint_group(*packed_, [&](const auto& group, int) {
      for (const int place : group.schedule.places) {
        const int link = links_[group.first_place + place];
        if (link >= 0 && release(group, place)) sources_[link].rate = share * error_rate;
      }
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
    for_each_joint_group(*packed_, [&](const auto& group, int) { read_jacobians(group); });
    for (std::size_t i = 1; i < space_.bodies.size(); ++i) {
      const auto mass = set().mass_in(space_.forest.nodes[i]);
      STICTION_UNROLL
      for (int k = 0; k < Set::dof; ++k) {
        Space::set(space_.bodies[i].mobility[k], mobility_row(mass, k));
      }
    }
    for (const Forest::Tree& tree : space_.forest.trees) space_.factorise(tree);
  }

  /// Leaves out islands that sleep or are jammed. Returns the weighted Δ'B⁻¹Δ.
  T solve_awake() const {
    T size = 0;
    const auto& islands = packed_->islands();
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

  const Set& set() const { return boost::hana::at_c<0>(packed_->sets()); }

  void connect(Arena& arena, std::size_t count) {
    const auto links = space_.forest.links;
    space_.allocate(arena);
    sources_ = arena.uninitialised<Source>(links.size());
    links_ = arena.uninitialised<int>(packed_->place_count());
    const auto of_joint = arena.zeroed<int>(count, Arena::Use::lent);
    if (arena.failed()) return;
    for (int i = 0; i < std::ssize(links); ++i) of_joint[links[i].joint] = i + 1;
    const int* next = of_joint.data();
    for_each_joint_group(*packed_, [&]<class Group>(const Group& group, int) {
      for (int& link : links_.subspan(group.first_place, group.schedule.members.size())) link = -1;
      for (const int place : group.schedule.places) {
        const int link = links_[group.first_place + place] = *next++ - 1;
        if (link < 0) continue;
        describe(group, place, link);
        has_ropes_ |= sources_[link].is_rope;
      }
    });
  }

  template <class Group>
  void describe(const Group& group, int place, int link) const {
    static_assert(Group::width == stride);
    using Rows = Vec<T, Group::dimension>;
    const auto& block = group.block(place / Group::width);
    const int lane = place % Group::width;
    sources_[link] = {reinterpret_cast<const std::byte*>(&block.bias) + lane * sizeof(T),
                      group.index_of(place),
                      group.first_place + place,
                      0,
                      0,
                      false,
                      is_taut<ConeOf<typename Group::Constraint>>,
                      false,
                      0};
    auto& joint = space_.joints[link];
    joint.rows = Group::dimension;
    const Rows rho = group.rho_at(place);
    for (int k = 0; k < Group::dimension; ++k) {
      joint.sizes[k] = 1 / rho[k];
      if constexpr (HasCompliance<typename Group::Constraint>) {
        joint.compliance[k] = get_lane<T, Rows>(block.compliance, lane)[k];
      }
    }
  }

  template <class Group>
  void read_jacobians(const Group& group) const {
    typename Space::Joint sink;
    for (int batch = 0; batch < group.schedule.batches; ++batch) {
      Vec<typename Space::Joint*, Group::width> joints{};
      bool any = false;
      for (int lane = 0; lane < Group::width; ++lane) {
        const int link = links_[group.place_of(batch) + lane];
        joints[lane] = link < 0 ? &sink : &space_.joints[link];
        any = any || link >= 0;
      }
      if (!any) continue;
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
  }

  T& impulse_of(int i) const { return packed_->state().all[sources_[i].impulse]; }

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
      return packed_->state().velocities + set().first_in(space_.forest.nodes[i]);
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

  template <int N>
  STICTION_INLINE void read_bias(int i, const T* errors, T most) const {
    auto& joint = space_.joints[i];
    Source& source = sources_[i];
    const auto rows_at = [](const void* first) STICTION_INLINE_LAMBDA {
      Vec<T, N> rows{};
      STICTION_UNROLL
      for (int k = 0; k < N; ++k) {
        std::memcpy(&rows[k], static_cast<const std::byte*>(first) + k * stride * sizeof(T),
                    sizeof(T));
      }
      return rows;
    };
    Vec<T, N> give = joint.compliance.template segment<0, N>(), bias = rows_at(source.bias);
    if (errors != nullptr) {
      const Vec<T, N> push = source.rate * rows_at(errors + source.impulse);
      const T square = dot(push, push);
      source.pushes = square > (faint_push * most) * (faint_push * most);
      bias = bias + (square > most * most ? most / square_root(square) : 1) * push;
    } else {
      give = give - source.leak * joint.sizes.template segment<0, N>();
    }
    bias = bias + each_times(give, rows_at(&packed_->state().all[source.impulse]));
    STICTION_UNROLL
    for (int k = 0; k < N; ++k) joint.bias[k] = bias[k];
  }

  const Packed* packed_;
  Space space_;
  Span<Source> sources_;
  Span<int> links_;  ///< For each place, or −1.
  bool has_ropes_ = false;
};

}  // namespace STICTION_ISA

/// Only a problem that can have joints compiles their solver.
template <class Packed, class T, bool Wanted = true>
using MechanismsOf = std::conditional_t<Wanted && joint_sizes_of<Packed> != 0,
                                        MechanismSolver<Packed, T>, NoMechanisms>;

}  // namespace stiction::detail
