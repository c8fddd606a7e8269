// The most that a solve takes from its workspace, for given capacities and whatever the contacts
// join. Each term stands for an array that the function named beside it takes from the arena.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "stiction/constraints/sparse_rows.hpp"
#include "stiction/solvers/detail/auto_choice.hpp"
#include "stiction/solvers/detail/substeps/following_joints.hpp"
#include "stiction/solvers/detail/sweep/plan.hpp"
#include "stiction/solvers/scheme.hpp"

namespace stiction::detail {

template <class Arrays, class T>
class WorkspaceSize {
  using Sets = std::remove_cvref_t<decltype(std::declval<Arrays>().sets())>;
  using Groups = std::remove_cvref_t<decltype(std::declval<Arrays>().groups())>;
  static_assert(Arrays::most_dof > 0, "stiction: a capacity needs mass layouts of fixed size");

 public:
  constexpr explicit WorkspaceSize(const Capacity& capacity) : capacity_(capacity) {
    add_all(std::type_identity<Sets>{}, std::type_identity<Groups>{});
  }

  template <bool MayAllocate, bool Threads>
  constexpr std::size_t bytes(const Scratch& scratch) const {
    std::size_t total = bytes_ + (scratch.substeps ? substep_bytes_ + moving_bytes_ : 0);
    // A stepper also needs that much, before the solve, for ClosedMechanisms.
    if (scratch.mechanisms || capacity_.joints > 0)
      total += MechanismsOf<Arrays, T>::bytes(joints_, slots_, places_);
    total += Arena::bytes<T>(size_.velocities);        // PackedArrays::place
    if (MayAllocate && size_.blocks >= least_tiled) {  // PackedArrays::reorder
      total += Arena::bytes<Bundle<T>>(Numbering::most_bundles(size_.blocks));
      total += Arena::bytes<T>(size_.velocities) + mass_bytes_;
    }
    const std::size_t islands = least(bodies_, size_.blocks) + 1;
    total += IslandTable<T>::bytes(islands, places_, Threads);
    // The edges, the colours and the disjoint sets are lent, and the iterates take their place.
    const std::size_t lent = Arena::bytes<Edge>(size_.blocks) + Arena::bytes<Colours>(slots_) +
                             Arena::bytes<int>(slots_);
    const std::size_t impulses = whole_lines<T>(impulses_);
    const std::size_t changes = Arrays::dense ? impulses : size_.velocities;
    const std::size_t iterates =
        (1 + scratch.states) * Arena::bytes<T>(impulses + changes) +  // State::make
        Arena::bytes<T>(impulses);                                    // JamWatch
    if (Arrays::dense)
      total +=
          FormedMatrix<T>::bytes(size_.blocks, impulses, size_.velocities, 2 * Arrays::most_dof);
    total += lent + iterates - (MayAllocate ? 0 : least(lent, iterates));
    if (!scratch.factorises_small) return total;
    if (MayAllocate) total += local_bytes_;  // AutoChoice::solve_locally
    total += factoriser_bytes(islands, size_) + Arena::bytes<AutoNote<T>>(islands);

    // Only a small island is dense, unless there is no heap and the scheme has no other way.
    const std::size_t most_few = MayAllocate && Arrays::dense
                                     ? 2 * most_dense_rows * Arrays::most_rows
                                     : most_dense_rows / Arrays::most_rows;
    const std::size_t few = least(size_.blocks, most_few);
    const std::size_t dense = MayAllocate || !scratch.factorises_large ? few : size_.blocks;
    const std::size_t responses = dense * 2 * Arrays::most_dof, entries = 2 * responses;
    return total + ProximalRun<T, Arrays::most_rows, never_sparse>::bytes(
                       {dense, entries, least(entries / 2, size_.velocities),
                        dense * most_cone_numbers_, responses, dense * Arrays::most_rows},
                       true);
  }

 private:
  static constexpr std::size_t least(std::size_t a, std::size_t b) { return a < b ? a : b; }

  template <class... Set, class... Group>
  constexpr void add_all(std::type_identity<hana::tuple<Set...>> /*sets*/,
                         std::type_identity<hana::tuple<Group...>> /*groups*/) {
    (add_set<Set>(), ...);
    (add_group<Group>(), ...);
  }

  template <class Set>
  constexpr void add_set() {
    const std::size_t slots = capacity_.bodies + 1;
    const std::size_t masses = Arena::bytes<T>(slots * Set::mass_stride);
    bytes_ += masses + Arena::bytes<int>(slots);  // BodySet::allocate
    mass_bytes_ += masses;
    size_.velocities += whole_lines<T>(slots * Set::stride);
    slots_ += slots;
    bodies_ += capacity_.bodies;
  }

  template <class Group>
  constexpr void add_group() {
    using X = typename Group::Constraint;
    static_assert(!HasEntries<X>, "stiction: a capacity does not bound the entries of SparseRows");
    const std::size_t count = room_for<X>(capacity_);
    const std::size_t batches = count;  // If all act on one body, each has a batch to itself.
    bytes_ += Arena::bytes<typename Group::Batch>(batches);  // LaneGroup::allocate
    bytes_ += Arena::bytes<Stage>(most_stages(count));       // make_schedule
    bytes_ += Arena::bytes<int>(count) + Arena::bytes<int>(batches * Group::width);
    bytes_ += Arena::bytes<typename Group::Number>(
        batches * scales_of<ConeOf<X>>);  // PackedArrays::place_groups
    if constexpr (Arrays::dense) {
      impulses_ += count * Group::dimension;
      local_bytes_ += Arena::bytes<LocalSolver<T, Group::dimension>>(count);
    } else {
      impulses_ += whole_lines<T>(batches * Group::dimension * Group::width);
      add_substeps<Group>(count);
    }
    size_.blocks += count;
    places_ += batches * Group::width;
    most_cone_numbers_ = (std::max)(most_cone_numbers_, numbers_in<ConeOf<X>, T>);
  }

  template <class Group>
  constexpr void add_substeps(std::size_t count) {
    using X = typename Group::Constraint;
    substep_bytes_ += Arena::bytes<typename Group::Masses>(count);  // make_room_for_masses
    if constexpr (JointLike<X>) joints_ += count;
    using First = std::remove_cvref_t<decltype(hana::at_c<0>(std::declval<Sets>()))>;
    if constexpr (First::Mass::space >= 2 && First::dof == rigid_dof<First::Mass::space>) {
      using S = typename Group::Number;
      moving_bytes_ = MovingBodies<First, S>::bytes(capacity_.joints > 0 ? capacity_.bodies : 0);
      if (capacity_.joints > 0 && JointLike<X>) {  // FollowingJoints
        substep_bytes_ += Arena::bytes<JointBatch<S, First::Mass::space>>(count);
      }
    }
  }

  Capacity capacity_;
  RowCounts size_;
  std::size_t bytes_ = 0, mass_bytes_ = 0, impulses_ = 0, slots_ = 0, bodies_ = 0, places_ = 0;
  std::size_t substep_bytes_ = 0, moving_bytes_ = 0, local_bytes_ = 0, joints_ = 0;
  int most_cone_numbers_ = 0;
};

inline namespace STICTION_ISA {

/// For N formed, or not.
template <class BodyTypes, class ConstraintTypes, class Scheme, bool MayAllocate,
          class ThePlan = decltype(plan_of(std::declval<const Scheme&>())),
          bool Dense = ThePlan::form == DelassusForm::dense>
constexpr std::size_t workspace_bytes(const Capacity& capacity) {
  using T = typename MassOf<typename BodyTypes::template At<0>>::Number;
  using S = std::conditional_t<Dense, T, LanesFor<T, ThePlan>>;
  using Arrays = PackedArrays<BodyTypes, ConstraintTypes, S, decltype(ThePlan::rule), false, Dense>;
  return WorkspaceSize<Arrays, T>(capacity)
      .template bytes<MayAllocate, !is_serial<decltype(ThePlan::executor)>>(scratch_of<Scheme>());
}

}  // namespace STICTION_ISA
}  // namespace stiction::detail
