// Where everything of one solve lies in the workspace: a set for each type of body, a group for
// each type of constraint, and the numbers of an iterate.
#pragma once

#include <algorithm>
#include <boost/hana/at.hpp>
#include <boost/hana/for_each.hpp>
#include <boost/hana/tuple.hpp>
#include <tuple>
#include <utility>

#include "stiction/problem/detail/schedule/bundles.hpp"
#include "stiction/problem/detail/packed/lane_group.hpp"
#include "stiction/problem/problem.hpp"
#include "stiction/problem/detail/packed/sparse_group.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

template <class X, class BodyTypes, class S, class Rule>
auto group_for() {
  if constexpr (HasEntries<X>) {
    return std::type_identity<SparseGroup<X, ScalarOf<S>, Rule>>{};
  } else {
    constexpr auto kinds = kinds_of<X, BodyTypes>();
    using A = BodySet<typename BodyTypes::template At<kinds[OnOneBody<X> ? 1 : 0]>, S>;
    using B = BodySet<typename BodyTypes::template At<kinds[1]>, S>;
    return std::type_identity<LaneGroup<X, A, B, S, Rule>>{};
  }
}

/// With `MayArrange`, a large problem is laid out in islands and tiles.
template <class BodyTypes, class ConstraintTypes, class S, class Rule, bool MayArrange>
class Arrangement;

template <class... MyBodies, class... Xs, class S, class Rule, bool MayArrange>
class Arrangement<TypeList<MyBodies...>, TypeList<Xs...>, S, Rule, MayArrange> {
  using BodyTypes = TypeList<MyBodies...>;
  using T = ScalarOf<S>;
  static constexpr int set_count = sizeof...(MyBodies);
  static constexpr int group_count = sizeof...(Xs);

 public:
  /// The most rows in a block, and the most velocities of a body: 0 if some body has no fixed size.
  static constexpr int most_rows = (std::max)({1, ConeOf<Xs>::dimension...});
  static constexpr int most_dof =
      ((BodySet<MyBodies, S>::dof > 0) && ...) ? (std::max)({BodySet<MyBodies, S>::dof...}) : 0;
  static constexpr bool arranges = MayArrange && most_dof > 0 && !(HasEntries<Xs> || ...);

  template <class Workspace>
  explicit Arrangement(Workspace& workspace) : arena_(workspace) {}

  /// Copies the bodies, checks the constraints' indices, and makes room for their batches. `bodies`
  /// is a tuple with an array for each body type.
  Status place(auto& problem, const auto& bodies, bool coloured) {
    if (const Status status = load_bodies(bodies); !status) return status;

    Vec<int, group_count + 1> counts{};
    for_each_index<group_count>([&](auto kind) {
      counts[kind] = static_cast<int>(Inside::constraints<kind>(problem).size());
      constraint_count_ += counts[kind];
      return Status{};
    });
    const auto links = arena_.uninitialised<Link>(constraint_count_);
    if (arena_.failed()) return {Code::out_of_storage};
    Link* next = links.data();
    const Status status = for_each_index<group_count>([&](auto kind) {
      return of_kind(link<kind>(Inside::constraints<kind>(problem), bodies,
                                std::exchange(next, next + counts[kind])),
                     kind);
    });
    if (!status) return status;

    const Graph graph{links, {counts.entries, group_count}, firsts_[set_count] + 1, width_of<S>};
    std::span<const Schedule> schedules;
    if constexpr (arranges) {
      if (coloured && constraint_count_ >= least_arranged) {
        const Layout* const layout = Inside::layout(problem).of(graph);
        if (layout == nullptr) return {Code::out_of_storage};
        schedules = layout->schedules;
        if (!schedules.empty()) reorder(layout->numbering);
      }
    }
    place_groups(graph, schedules, coloured);
    return {arena_.failed() ? Code::out_of_storage : Code::ok};
  }

  /// Another iterate, with no values yet. Empty if the workspace is full.
  State<T> make_state() {
    const auto all = arena_.uninitialised<T>(impulse_count_ + velocity_count_);
    return {all, all.empty() ? all.data() : all.data() + impulse_count_};
  }

  /// The same with no room for δ.
  State<T> make_impulses() {
    const auto all = arena_.uninitialised<T>(impulse_count_);
    return {all, all.data() + all.size()};
  }

  /// Calls use(first, last) for ranges of a state's numbers that hold the sleepers' impulses.
  void for_each_sleeper(const auto& use) const {
    hana::for_each(groups_, [&]<class Group>(const Group& group) {
      for (const Tile& tile : group.schedule.tiles) {
        if (!bundles_[tile.bundle].asleep) continue;
        const auto stages = group.schedule.stages.subspan(tile.first, tile.count);
        use(group.index_of(stages.front().first * Group::width),
            group.index_of((stages.back().first + stages.back().count) * Group::width));
      }
    });
  }

  /// v*, where a state has δ.
  State<T> free_velocities() const { return {free_, free_.data()}; }
  std::size_t constraint_count() const { return constraint_count_; }
  Arena& arena() { return arena_; }
  /// None, unless the problem is laid out in tiles.
  std::span<Bundle<T>> bundles() const { return arranges ? bundles_ : std::span<Bundle<T>>{}; }
  const auto& sets() const { return sets_; }
  const auto& groups() const { return groups_; }

 private:
  static Status of_kind(Status status, int kind) { return {status.code, status.index, kind}; }

  Status load_bodies(const auto& bodies) {
    for_each_index<set_count>([&](auto kind) {
      auto& set = hana::at_c<kind>(sets_);
      velocity_count_ +=
          whole_lines<T>(set.allocate(arena_, std::get<kind>(bodies), velocity_count_));
      firsts_[kind + 1] = firsts_[kind] + set.count;
      return Status{};
    });
    free_ = arena_.zeroed<T>(velocity_count_);
    if (arena_.failed()) return {Code::out_of_storage};
    return for_each_index<set_count>([&](auto kind) {
      return of_kind(hana::at_c<kind>(sets_).load(std::get<kind>(bodies), free_.data()), kind);
    });
  }

  /// The sets of a constraint's two bodies.
  template <class X>
  static constexpr Link sets_of{kinds_of<X, BodyTypes>()[OnOneBody<X> ? 1 : 0],
                                kinds_of<X, BodyTypes>()[1]};

  /// Checks which bodies the constraints act on. SparseRows have no links, and are packed at once.
  template <int Kind, class X>
  Status link(std::span<X> constraints, const auto& bodies, Link* links) {
    auto& group = hana::at_c<Kind>(groups_);
    if constexpr (HasEntries<X>) {
      const auto locate = [&](const auto& entry) {
        int at = -1;
        with_set(entry.kind, bodies, [&](const auto& set, const auto& /*own*/) {
          if (entry.body < 0 || entry.body >= set.count) return;
          if (entry.coordinate < 0 || entry.coordinate >= set.size_of(entry.body)) return;
          at = set.first_of(entry.body) + entry.coordinate;
        });
        return at;
      };
      const auto column = [&](const auto& entry, const auto& emit) {
        with_set(entry.kind, bodies, [&](const auto& set, const auto& own) {
          const int first = set.first_of(entry.body);
          set.column(own, entry.body, entry.coordinate, [&](int k, T x) { emit(first + k, x); });
        });
      };
      return group.pack(arena_, constraints, velocity_count_, locate, column);
    } else {
      constexpr Link sets = sets_of<X>;
      return group.link(constraints, hana::at_c<sets.a>(sets_), firsts_[sets.a],
                        hana::at_c<sets.b>(sets_), firsts_[sets.b], links);
    }
  }

  void reorder(const Numbering& numbering) {
    bundles_ = arena_.zeroed<Bundle<T>>(numbering.bundles.size() - 1);
    const auto given = std::exchange(free_, arena_.uninitialised<T>(free_.size()));
    for_each_index<set_count>([&](auto kind) {
      hana::at_c<kind>(sets_).reorder(arena_, numbering.order, firsts_[kind], given.data(),
                                      free_.data());
      return Status{};
    });
  }

  /// Without schedules, each group is coloured in list order, or not at all.
  void place_groups(const Graph& graph, std::span<const Schedule> schedules, bool coloured) {
    const auto taken =
        arena_.uninitialised<Colours>(coloured && schedules.empty() ? graph.bodies : 0);
    const Link* links = graph.links.data();
    for_each_index<group_count>([&](auto kind) {
      auto& group = hana::at_c<kind>(groups_);
      using Group = std::remove_reference_t<decltype(group)>;
      if constexpr (!HasEntries<typename Group::Constraint>) {
        constexpr Link sets = sets_of<typename Group::Constraint>;
        group.schedule = schedules.empty()
                             ? make_schedule(arena_, graph.counts[kind], graph.width, links, taken)
                             : schedules[kind];
        group.allocate(arena_, hana::at_c<sets.a>(sets_), hana::at_c<sets.b>(sets_));
      }
      links += graph.counts[kind];
      group.rho = arena_.uninitialised<typename Group::Number>(group.schedule.batches);
      group.offset = impulse_count_;
      impulse_count_ += whole_lines<T>(group.impulse_count());
      return Status{};
    });
  }

  void with_set(int wanted, const auto& bodies, const auto& use) const {
    for_each_index<set_count>([&](auto kind) {
      if (kind == wanted) use(hana::at_c<kind>(sets_), std::get<kind>(bodies));
      return Status{};
    });
  }

  Arena arena_;
  hana::tuple<BodySet<MyBodies, S>...> sets_;
  hana::tuple<typename decltype(group_for<Xs, BodyTypes, S, Rule>())::type...> groups_;
  Vec<int, set_count + 1> firsts_{};  ///< How many bodies the earlier sets have.
  std::span<T> free_;
  std::span<Bundle<T>> bundles_;
  std::size_t constraint_count_ = 0, impulse_count_ = 0, velocity_count_ = 0;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
