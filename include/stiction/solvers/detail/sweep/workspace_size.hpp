// The most that a solve takes from its workspace, for given capacities and whatever the contacts
// join. Each term stands for an array that the function named beside it takes from the arena.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "stiction/solvers/apgd.hpp"
#include "stiction/solvers/solve.hpp"

namespace stiction::detail {

/// What a scheme needs beyond the system and its one state.
struct Scratch {
  int states = 0;
  bool factorises = false;
  bool only_if_small = false;
};

template <class Policy>
inline constexpr int states_of_policy = 0;
template <>
inline constexpr int states_of_policy<MomentumSwitch<true>> = 3;
template <class K>
inline constexpr int states_of_policy<Named<OrderRole, K>> = Order<K>::gauss_seidel ? 0 : 3;
template <class Rule>
inline constexpr int states_of_policy<Named<StepRole, Rule>> =
    requires { requires Rule::bounds_block; } ? 0 : 2;

template <class Scheme>
inline constexpr Scratch scratch_of{};
template <class... Policies>
inline constexpr Scratch scratch_of<FixedPoint<Policies...>>{
    (states_of_policy<Policies> + ... + 0)};
template <>
inline constexpr Scratch scratch_of<Apgd>{1 + states_of_policy<MomentumSwitch<true>>};
template <>
inline constexpr Scratch scratch_of<Newton>{0, true};
template <>
inline constexpr Scratch scratch_of<Admm>{0, true};
template <>
inline constexpr Scratch scratch_of<Auto>{states_of_policy<MomentumSwitch<true>>, true, true};
template <class Exec>
inline constexpr Scratch scratch_of<AutoOn<Exec>> = scratch_of<Auto>;

template <class System>
class WorkspaceSize {
  using T = typename System::Number;
  using Sets = std::remove_cvref_t<decltype(std::declval<System>().sets())>;
  using Groups = std::remove_cvref_t<decltype(std::declval<System>().groups())>;
  static_assert(System::most_dof > 0, "stiction: a capacity needs mass layouts of fixed size");

 public:
  constexpr explicit WorkspaceSize(const Capacity& capacity) : capacity_(capacity) {
    add_all(std::type_identity<Sets>{}, std::type_identity<Groups>{});
  }

  template <bool MayAllocate>
  constexpr std::size_t bytes(const Scratch& scratch) const {
    std::size_t total = bytes_;
    total += Arena::bytes<T>(size_.velocities);  // Arrangement::place
    total += Arena::bytes<Link>(size_.blocks);
    total += Arena::bytes<Colours>(slots_);                        // Arrangement::place_groups
    total += Arena::bytes<Sums<T>>(size_.blocks / task_size + 1);  // System::load
    if (MayAllocate && size_.blocks >= least_arranged) {           // Arrangement::reorder
      total += Arena::bytes<Bundle<T>>(Numbering::most_bundles(size_.blocks));
      total += Arena::bytes<T>(size_.velocities) + mass_bytes_;
    }
    total += (1 + scratch.states) * Arena::bytes<T>(impulses_ + size_.velocities);  // make_state
    if (!scratch.factorises) return total;

    // Only a small problem is dense, unless there is no heap and the scheme has no other way.
    const std::size_t few = least(size_.blocks, most_dense_rows / System::most_rows);
    const std::size_t dense = MayAllocate || scratch.only_if_small ? few : size_.blocks;
    const AssemblySize size{dense, dense * 4 * System::most_dof, dense * most_cone_numbers_,
                            size_.velocities};
    return total + FactorisingFor<System, false>::bytes(size, dense);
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
    bytes_ += Arena::bytes<typename Group::Number>(batches);  // Arrangement::place_groups
    impulses_ += whole_lines<T>(batches * Group::dimension * Group::width);
    size_.blocks += count;
    most_cone_numbers_ = (std::max)(most_cone_numbers_, numbers_in<ConeOf<X>, T>);
  }

  Capacity capacity_;
  AssemblySize size_;
  std::size_t bytes_ = 0, mass_bytes_ = 0, impulses_ = 0, slots_ = 0;
  int most_cone_numbers_ = 0;
};

inline namespace STICTION_ISA {

template <class BodyTypes, class ConstraintTypes, class Scheme, bool MayAllocate>
constexpr std::size_t workspace_bytes(const Capacity& capacity) {
  using T = typename MassOf<typename BodyTypes::template At<0>>::Number;
  using ThePlan = decltype(plan_of(std::declval<const Scheme&>()));
  using S = LanesFor<T, ThePlan>;
  // The law takes no room.
  using TheSystem = System<BodyTypes, ConstraintTypes, Relaxed, S, decltype(ThePlan::rule),
                           decltype(ThePlan::executor)>;
  return WorkspaceSize<TheSystem>(capacity).template bytes<MayAllocate>(
      scratch_of<std::remove_cv_t<Scheme>>);
}

}  // namespace STICTION_ISA
}  // namespace stiction::detail
