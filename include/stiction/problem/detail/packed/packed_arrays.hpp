// The arrays of a packed problem: a set for each type of body, a group for each type of constraint,
// and the numbers of an iterate. `group_for` picks the kind of group.
#pragma once

#include <algorithm>
#include <boost/hana/at.hpp>
#include <boost/hana/for_each.hpp>
#include <boost/hana/tuple.hpp>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "stiction/cones/detail/taut.hpp"
#include "stiction/problem/detail/packed/dense_group.hpp"
#include "stiction/problem/detail/packed/find_islands.hpp"
#include "stiction/problem/detail/packed/lane_group.hpp"
#include "stiction/problem/detail/packed/list_rows.hpp"
#include "stiction/problem/detail/packed/row_role.hpp"
#include "stiction/problem/detail/packed/sparse_group.hpp"
#include "stiction/problem/detail/schedule/bundles.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction::detail {

struct Packing {
  bool coloured = false;
  /// Whether J keeps its columns at static and kinematic bodies.
  bool keep_motionless = false;
  bool in_islands = false;  ///< Otherwise everything is in island 0.
  bool masses_checked = false;
  bool with_hubs = false;  ///< Whether a large problem may split them.
};

inline namespace STICTION_ISA {

template <class X, class BodyTypes, class S, class Rule, bool Dense>
auto group_for() {
  if constexpr (Dense) {
    return std::type_identity<DenseGroup<X, S, Rule>>{};
  } else if constexpr (HasEntries<X>) {
    return std::type_identity<SparseGroup<X, ScalarOf<S>, Rule>>{};
  } else {
    constexpr auto kinds = kinds_of<X, BodyTypes>();
    using A = BodySet<typename BodyTypes::template At<kinds[OnOneBody<X> ? 1 : 0]>, S>;
    using B = BodySet<typename BodyTypes::template At<kinds[1]>, S>;
    return std::type_identity<LaneGroup<X, A, B, S, Rule>>{};
  }
}

/// With `MayTile`, a large problem is laid out in islands and tiles. With `Dense`, J A⁻¹ J' is
/// formed, and S is a plain number.
template <class BodyTypes, class ConstraintTypes, class S, class Rule, bool MayTile,
          bool Dense = false>
class PackedArrays;

template <class... MyBodies, class... Xs, class S, class Rule, bool MayTile, bool Dense>
class PackedArrays<TypeList<MyBodies...>, TypeList<Xs...>, S, Rule, MayTile, Dense> {
  using BodyTypes = TypeList<MyBodies...>;
  using T = ScalarOf<S>;
  static constexpr int set_count = sizeof...(MyBodies);

 public:
  static constexpr int group_count = sizeof...(Xs);
  static constexpr int most_rows = most_rows_of<TypeList<Xs...>>;
  /// The most velocities of a body, or 0 if some body has no fixed size.
  static constexpr int most_dof =
      ((BodySet<MyBodies, S>::dof > 0) && ...) ? (std::max)({BodySet<MyBodies, S>::dof...}) : 0;
  static constexpr bool has_compliance = (HasCompliance<Xs> || ...);
  static constexpr bool has_free_rows = ((is_free<ConeOf<Xs>> || is_taut<ConeOf<Xs>>) || ...);
  static constexpr bool has_sparse_rows = (HasEntries<Xs> || ...);
  static constexpr bool dense = Dense;
  static constexpr bool may_tile = MayTile && most_dof > 0 && !has_sparse_rows && !dense;
  /// Whether no constraint is in lanes.
  static constexpr bool all_listed = dense || (HasEntries<Xs> && ...);
  /// Whether its problem is one that promises not to allocate.
  static constexpr bool pooled = (KnowsResponse<Xs> || ...);

  /// Copies the bodies, checks the constraints' indices, and makes room for their batches. `bodies`
  /// is a tuple with an array for each body type.
  Status place(Arena& arena, auto& problem, const auto& bodies, Packing how) {
    if (const Status status = load_bodies(arena, bodies, how); !status) return status;

    Vec<int, group_count + 1> counts{};
    std::size_t rows = 0;
    for_each_index<group_count>([&](auto kind) {
      counts[kind] = static_cast<int>(Inside::constraints<kind>(problem).size());
      constraint_count_ += counts[kind];
      rows += Inside::constraints<kind>(problem).size() *
              ConeOf<typename TypeList<Xs...>::template At<kind>>::dimension;
      return Status{};
    });
    if constexpr (dense) formed_.start(arena, rows, velocity_count_);
    const auto edges = arena.uninitialised<Edge>(constraint_count_, Arena::Use::lent);
    if (arena.failed()) return {Code::out_of_storage};
    Edge* next = edges.data();
    const Status status = for_each_index<group_count>([&](auto kind) {
      return of_kind(list_edges<kind>(arena, Inside::constraints<kind>(problem), bodies,
                                      std::exchange(next, next + counts[kind])),
                     kind);
    });
    if (!status) return status;

    Graph graph{edges, {counts.entries, group_count}, firsts_[set_count] + 1, width_of<S>};
    Span<const Schedule> schedules;
    if constexpr (may_tile) {
      if (how.coloured && constraint_count_ >= least_tiled) {
        if constexpr (splits_hubs && set_count == 1) {
          if (how.with_hubs) split_hubs(arena, graph);
          if (arena.failed()) return {Code::out_of_storage};
        }
        const Tiling* const tiling = Inside::tiling(problem).of(graph);
        if (tiling == nullptr) return {Code::out_of_storage};
        schedules = tiling->schedules;
        if (tiling->tiled) reorder(arena, tiling->numbering);
        if constexpr (splits_hubs && set_count == 1) note_masters(arena, graph.bodies);
      }
    }
    place_groups(arena, graph, schedules, how.coloured && !dense);
    if (arena.failed()) return {Code::out_of_storage};
    islands_ = how.in_islands ? find_islands<T>(arena, *this, edges, graph.bodies)
                              : IslandTable<T>(arena, 1, place_count_);
    arena.give_back();
    if constexpr (dense) {
      impulse_count_ = formed_.stride;
      hana::for_each(groups_, [&](auto& group) { group.form(formed_); });
      formed_.take_free_velocities(free_.data());
    }
    state_ = State<T>::make(arena, impulse_count_, dense ? impulse_count_ : velocity_count_);
    if (arena.failed()) return {Code::out_of_storage};
    if constexpr (dense) set_zero(state_.impulses());
    hana::for_each(groups_, [&](auto& group) {
      group.weights = islands_.weights.data() + group.first_place;
      if constexpr (!dense) {
        const auto own = state_.all.subspan(group.offset, whole_lines<T>(group.impulse_count()));
        set_zero(own.subspan(group.impulse_count()));
      }
    });
    return {};
  }

  void make_room_for_masses(Arena& arena) {
    hana::for_each(groups_, [&]<class Group>(Group& group) {
      if constexpr (KeepsMasses<Group>) {
        group.kept_masses = arena.uninitialised<typename Group::Masses>(group.schedule.batches);
      }
    });
  }

  /// Adds the state's δ to the bodies, which still hold v*.
  void store_velocities(const auto& bodies) const {
    for_each_index<set_count>([&](auto kind) {
      hana::at_c<kind>(sets_).store(std::get<kind>(bodies), body_changes().data());
      return Status{};
    });
  }

  /// Calls use(group, place, island) for each constraint, with its place within its group.
  void for_each_place(const auto& use) const {
    hana::for_each(groups_, [&](const auto& group) {
      for (int place = 0; place < std::ssize(group.schedule.members); ++place) {
        if (group.schedule.members[place] < 0) continue;
        use(group, place, islands_.all[islands_.of_place[group.first_place + place]]);
      }
    });
  }

  FreeState<T> free_velocities() const { return {{free_, free_.data()}}; }
  /// A⁻¹ J'γ. If it is `dense`, that is as of the last time that the operator recomputed δ.
  Span<T> body_changes() const {
    if constexpr (dense) {
      return formed_.body_changes;
    } else {
      return state_.changes();
    }
  }
  std::size_t constraint_count() const { return constraint_count_; }
  std::size_t place_count() const { return place_count_; }
  IslandTable<T>& islands() { return islands_; }
  const IslandTable<T>& islands() const { return islands_; }
  const State<T>& state() const { return state_; }
  /// None, unless the problem is laid out in tiles.
  Span<Bundle<T>> bundles() const { return may_tile ? bundles_ : Span<Bundle<T>>{}; }
  const auto& formed() const { return formed_; }
  const auto& sets() const { return sets_; }
  const auto& groups() const { return groups_; }

 protected:
  /// Copies v* again, from a problem of the same sizes.
  Status reread(auto& problem, const auto& bodies) {
    static_assert(!dense);
    const Status sized = for_each_index<group_count>([&](auto kind) {
      const bool same = Inside::constraints<kind>(problem).size() ==
                        hana::at_c<kind>(groups_).schedule.places.size();
      return Status{same ? Code::ok : Code::bad_size, -1, kind};
    });
    if (!sized) return sized;
    return for_each_index<set_count>([&](auto kind) {
      return of_kind(hana::at_c<kind>(sets_).reread(std::get<kind>(bodies), free_.data()), kind);
    });
  }

 private:
  static Status of_kind(Status status, int kind) { return {status.code, status.index, kind}; }

  Status load_bodies(Arena& arena, const auto& bodies, Packing how) {
    for_each_index<set_count>([&](auto kind) {
      auto& set = hana::at_c<kind>(sets_);
      velocity_count_ +=
          whole_lines<T>(set.allocate(arena, std::get<kind>(bodies), velocity_count_));
      firsts_[kind + 1] = firsts_[kind] + set.count;
      return Status{};
    });
    free_ = arena.zeroed<T>(velocity_count_);
    if (arena.failed()) return {Code::out_of_storage};
    return for_each_index<set_count>([&](auto kind) {
      auto& set = hana::at_c<kind>(sets_);
      return of_kind(
          set.load(std::get<kind>(bodies), free_.data(), how.keep_motionless, how.masses_checked),
          kind);
    });
  }

  /// The sets of a constraint's two bodies.
  template <class X>
  static constexpr Edge sets_of{kinds_of<X, BodyTypes>()[OnOneBody<X> ? 1 : 0],
                                kinds_of<X, BodyTypes>()[1]};

  /// What a ListedGroup packs with.
  decltype(auto) lists_in() {
    if constexpr (dense) {
      return (formed_);
    } else {
      return velocity_count_;
    }
  }

  /// Checks which bodies the constraints act on. Those that go into lists are packed at once.
  /// SparseRows have no edges.
  template <int Kind, class X>
  Status list_edges(Arena& arena, std::span<X> constraints, const auto& bodies, Edge* edges) {
    auto& group = hana::at_c<Kind>(groups_);
    [[maybe_unused]] const int count = static_cast<int>(constraints.size());
    if constexpr (HasEntries<X>) {
      return group.pack(arena, count, lists_in(), [&](int i, auto& lister) STICTION_INLINE_LAMBDA {
        return list_entries(constraints[i], lister,
                            [&](int kind, const auto& use)
                                STICTION_INLINE_LAMBDA { with_set(kind, bodies, use); });
      });
    } else {
      constexpr Edge sets = sets_of<X>;
      const auto& a = hana::at_c<sets.a>(sets_);
      const auto& b = hana::at_c<sets.b>(sets_);
      const Status found =
          find_edges<X, width_of<S>>(constraints, a, firsts_[sets.a], b, firsts_[sets.b], edges);
      if constexpr (dense) {
        if (!found) return found;
        return group.pack(arena, count, lists_in(),
                          [&](int i, auto& lister) STICTION_INLINE_LAMBDA {
                            list_ends(constraints[i], lister, a, b);
                            return true;
                          });
      }
      return found;
    }
  }

  /// Joints stay on the hub itself, so that they feel its whole mass.
  void split_hubs(Arena& arena, Graph& graph) {
    auto& set = hana::at_c<0>(sets_);
    HubSplitter splitter(arena, graph.edges, graph.bodies);
    std::size_t first = 0;
    for_each_index<group_count>([&](auto kind) {
      using C = ConeOf<typename TypeList<Xs...>::template At<kind>>;
      if constexpr (!is_free<C> && !is_taut<C>) {
        hana::at_c<kind>(groups_).hubs = splitter.split<T>(
            first, graph.counts[kind], [&](int node) { return set.divisible(node); });
      }
      first += graph.counts[kind];
      return Status{};
    });
    if (splitter.hubs().empty() || arena.failed()) return;
    const auto shares = splitter.shares<T>([&](int node) { return set.mobility(node); });
    hana::for_each(groups_, [&](auto& group) { group.hubs.shares = shares.data(); });
    free_ = set.add_copies(arena, splitter.hubs(), shares, free_);
    velocity_count_ = free_.size();
    graph.edges = splitter.edges();
    graph.bodies = splitter.nodes();
  }

  void note_masters(Arena& arena, int nodes) {
    const auto& set = hana::at_c<0>(sets_);
    if (nodes == set.count + 1) return;
    const auto masters = arena.uninitialised<int>(nodes);
    if (arena.failed()) return;
    std::iota(masters.begin(), masters.end(), 0);
    hana::for_each(groups_, [&](auto& group) {
      group.hubs.masters = masters.data();
      for (const auto& [node, first, copies] : group.hubs.all) {
        for (int copy = first; copy < first + copies; ++copy)
          masters[set.slots[copy]] = set.slots[node];
      }
    });
  }

  void reorder(Arena& arena, const Numbering& numbering) {
    bundles_ = arena.zeroed<Bundle<T>>(numbering.bundles.size() - 1);
    const auto given = std::exchange(free_, arena.uninitialised<T>(free_.size()));
    for_each_index<set_count>([&](auto kind) {
      hana::at_c<kind>(sets_).reorder(arena, numbering.order, firsts_[kind], given.data(),
                                      free_.data());
      return Status{};
    });
  }

  /// Without schedules, each group is coloured in list order, or not at all.
  void place_groups(Arena& arena, const Graph& graph, Span<const Schedule> schedules,
                    bool coloured) {
    const auto taken = arena.uninitialised<Colours>(
        coloured && schedules.empty() ? graph.bodies : 0, Arena::Use::lent);
    const Edge* edges = graph.edges.data();
    for_each_index<group_count>([&](auto kind) {
      auto& group = hana::at_c<kind>(groups_);
      using Group = std::remove_reference_t<decltype(group)>;
      if constexpr (!dense && !HasEntries<typename Group::Constraint>) {
        constexpr Edge sets = sets_of<typename Group::Constraint>;
        group.schedule = schedules.empty()
                             ? make_schedule(arena, graph.counts[kind], graph.width, edges, taken)
                             : schedules[kind];
        group.allocate(arena, hana::at_c<sets.a>(sets_), hana::at_c<sets.b>(sets_));
      }
      edges += graph.counts[kind];
      group.rho = arena.uninitialised<std::remove_reference_t<decltype(group.rho[0])>>(
          group.schedule.batches);
      group.first_place = std::exchange(place_count_, place_count_ + group.schedule.members.size());
      group.offset = impulse_count_;
      impulse_count_ += dense ? group.impulse_count() : whole_lines<T>(group.impulse_count());
      return Status{};
    });
  }

  STICTION_INLINE void with_set(int wanted, const auto& bodies, const auto& use) const {
    for_each_index<set_count>([&](auto kind) STICTION_INLINE_LAMBDA {
      if (kind == wanted) use(hana::at_c<kind>(sets_), std::get<kind>(bodies));
      return Status{};
    });
  }

  hana::tuple<BodySet<MyBodies, S>...> sets_;
  hana::tuple<typename decltype(group_for<Xs, BodyTypes, S, Rule, Dense>())::type...> groups_;
  Vec<int, set_count + 1> firsts_{};  ///< How many bodies the earlier sets have.
  Span<T> free_;
  [[no_unique_address]] std::conditional_t<dense, FormedMatrix<T>, Absent<0>> formed_;
  State<T> state_;
  Span<Bundle<T>> bundles_;
  IslandTable<T> islands_;
  std::size_t constraint_count_ = 0, place_count_ = 0, impulse_count_ = 0, velocity_count_ = 0;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
