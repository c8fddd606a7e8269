// The arrays behind an operator: a set for each type of body, a group for each type of constraint,
// and the numbers of an iterate. `group_for` picks the kind of group.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "stiction/cones/detail/taut.hpp"
#include "stiction/problem/detail/packed/dense_group.hpp"
#include "stiction/problem/detail/packed/find_islands.hpp"
#include "stiction/problem/detail/packed/lane_group.hpp"
#include "stiction/problem/detail/packed/list_group.hpp"
#include "stiction/problem/detail/packed/list_rows.hpp"
#include "stiction/problem/detail/packed/row_role.hpp"
#include "stiction/problem/detail/packed/sparse_group.hpp"
#include "stiction/problem/detail/packed/whole_bodies.hpp"
#include "stiction/problem/detail/schedule/bundles.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction::detail {

/// Coloured batches; one block after another; or that with J A⁻¹ J' formed. SparseRows never go in
/// lanes.
enum class Form : std::uint8_t { lanes, list, dense };

/// S is the type of the lanes, and `TheRule` makes the steps B. `TheTable` judges the errors. With
/// `Tiles`, a large problem is laid out in bundles and tiles, and `TheSplitter` sees its bodies.
template <Form TheForm, class S, class TheRule, class TheTable = IslandTable<ScalarOf<S>>,
          bool Tiles = false, class TheSplitter = WholeBodies>
struct Layout {
  static constexpr Form form = TheForm;
  static constexpr bool tiles = Tiles;
  using Lanes = S;
  using Rule = TheRule;
  using Table = TheTable;
  using Splitter = TheSplitter;
};

struct Packing {
  /// Whether J keeps its columns at static and kinematic bodies.
  bool keep_motionless = false;
  bool in_islands = false;  ///< Otherwise everything is in island 0.
  bool masses_checked = false;
  bool whole_bodies = false;  ///< No hub is split, for one who changes the masses.
};

/// The bodies of a problem with one type of them. Otherwise they are a std::tuple.
template <class Array>
struct OneArray {
  Array* array;
};

template <int Kind, class Array>
STICTION_INLINE Array& array_of(const OneArray<Array>& bodies) {
  return *bodies.array;
}
template <int Kind, class... Array>
auto& array_of(const std::tuple<Array...>& bodies) {
  return std::get<Kind>(bodies);
}

/// The sets of a constraint's two bodies.
template <class X, class BodyTypes>
inline constexpr Edge sets_of{kinds_of<X, BodyTypes>()[OnOneBody<X> ? 1 : 0],
                              kinds_of<X, BodyTypes>()[1]};

inline namespace STICTION_ISA {

template <class X, class BodyTypes, class TheLayout>
auto group_for() {
  using S = typename TheLayout::Lanes;
  using Rule = typename TheLayout::Rule;
  if constexpr (TheLayout::form == Form::dense) {
    return std::type_identity<DenseGroup<X, S, Rule>>{};
  } else if constexpr (HasEntries<X>) {
    return std::type_identity<SparseGroup<X, ScalarOf<S>, Rule>>{};
  } else {
    using A = BodySet<typename BodyTypes::template At<sets_of<X, BodyTypes>.a>, S>;
    using B = BodySet<typename BodyTypes::template At<sets_of<X, BodyTypes>.b>, S>;
    if constexpr (TheLayout::form == Form::list) {
      return std::type_identity<ListGroup<X, A, B, Rule>>{};
    } else {
      using Copies = typename TheLayout::Splitter::template Copies<ScalarOf<S>>;
      return std::type_identity<LaneGroup<X, A, B, S, Rule, Copies>>{};
    }
  }
}

template <class BodyTypes, class ConstraintTypes, class TheLayout>
class PackedArrays;

template <class... MyBodies, class... Xs, class TheLayout>
class PackedArrays<TypeList<MyBodies...>, TypeList<Xs...>, TheLayout> {
  using BodyTypes = TypeList<MyBodies...>;

 public:
  using Lanes = typename TheLayout::Lanes;
  using T = ScalarOf<Lanes>;
  using Rule = typename TheLayout::Rule;
  using Table = typename TheLayout::Table;
  using Types = TypeList<Xs...>;
  using Sets = TypeList<BodySet<MyBodies, Lanes>...>;
  using Groups = TypeList<typename decltype(group_for<Xs, BodyTypes, TheLayout>())::type...>;

  static constexpr int most_rows = most_rows_of<Types>;
  /// The most velocities of a body, or 0 if some body has no fixed size.
  static constexpr int most_dof = ((BodySet<MyBodies, Lanes>::dof > 0) && ...)
                                      ? (std::max)({BodySet<MyBodies, Lanes>::dof...})
                                      : 0;
  static constexpr bool has_compliance = (HasCompliance<Xs> || ...);
  static constexpr bool has_free_rows = ((is_free<ConeOf<Xs>> || is_taut<ConeOf<Xs>>) || ...);
  static constexpr bool has_sparse_rows = (HasEntries<Xs> || ...);
  static constexpr bool dense = TheLayout::form == Form::dense;
  /// Whether no constraint is in lanes.
  static constexpr bool listed = TheLayout::form != Form::lanes || (HasEntries<Xs> && ...);
  static constexpr bool may_tile = TheLayout::tiles;
  /// Whether its problem is one that promises not to allocate.
  static constexpr bool pooled = (KnowsResponse<Xs> || ...);

  Tuple<BodySet<MyBodies, Lanes>...> sets;
  Tuple<typename decltype(group_for<Xs, BodyTypes, TheLayout>())::type...> groups;
  Span<T> free;  ///< v*
  [[no_unique_address]] std::conditional_t<dense, FormedMatrix<T>, Absent<0>> formed;
  State<T> state;
  Span<Bundle<T>> bundles;  ///< None, unless the problem is laid out in tiles.
  Table table;
  std::size_t constraint_count = 0, place_count = 0;

  STICTION_INLINE void for_each_set(const auto& use) const {
    for_each_kind<Sets::size>([&](auto kind) STICTION_INLINE_LAMBDA { use(item<kind>(sets)); });
  }
  STICTION_INLINE void for_each_group(const auto& use) const {
    for_each_kind<Types::size>([&](auto kind) STICTION_INLINE_LAMBDA { use(item<kind>(groups)); });
  }

  /// Copies the bodies, checks the constraints' indices, and makes room for their batches.
  STICTION_DEVICE Status place(Arena& arena, auto& problem, const auto& bodies, Packing how) {
    if (const Status status = load_bodies(arena, bodies, how); !status) return status;

    Vec<int, Types::size + 1> counts{};
    [[maybe_unused]] std::size_t rows = 0;
    for_each_kind<Types::size>([&](auto kind) {
      const auto list = Inside::constraints<kind>(problem);
      item<kind>(groups).source = list.data();
      counts[kind] = static_cast<int>(list.size());
      constraint_count += list.size();
      rows += list.size() * item<kind>(groups).dimension;
    });
    if constexpr (dense) formed.start(arena, rows, free.size());
    Span<Edge> edges;
    if constexpr (Table::divides)
      edges = arena.uninitialised<Edge>(constraint_count, Arena::Use::lent);
    if (arena.failed()) return {Code::out_of_storage};
    std::size_t first = 0;
    const Status status = for_each_index<Types::size>([&](auto kind) {
      Edge* const own = Table::divides ? edges.data() + first : nullptr;
      first += counts[kind];
      return of_kind(list_edges<kind>(arena, Inside::constraints<kind>(problem), bodies, own),
                     kind);
    });
    if (!status) return status;

    Graph graph{edges, {counts.entries, Types::size}, firsts_[Sets::size] + 1, width_of<Lanes>};
    Span<const Schedule> schedules;
    if constexpr (may_tile) {
      if (constraint_count >= least_tiled &&
          !tile(arena, Inside::tiling(problem), graph, schedules, how.whole_bodies)) {
        return {Code::out_of_storage};
      }
    }
    const std::size_t impulses = place_groups(arena, graph, schedules);
    if (arena.failed()) return {Code::out_of_storage};
    if constexpr (Table::divides) {
      table = how.in_islands ? find_islands<T>(arena, *this, edges, graph.bodies)
                             : Table(arena, 1, place_count);
      arena.give_back();
    } else {
      table = Table(arena, free.size(), place_count);
    }
    return {make_state(arena, impulses) ? Code::ok : Code::out_of_storage};
  }

 private:
  STICTION_INLINE static Status of_kind(Status status, int kind) {
    return {status.code, status.index, kind};
  }

  STICTION_INLINE void change_each_group(const auto& use) {
    for_each_kind<Types::size>([&](auto kind) STICTION_INLINE_LAMBDA { use(item<kind>(groups)); });
  }

  STICTION_DEVICE Status load_bodies(Arena& arena, const auto& bodies, Packing how) {
    std::size_t velocities = 0;
    for_each_kind<Sets::size>([&](auto kind) {
      auto& set = item<kind>(sets);
      velocities += whole_lines<T>(set.allocate(arena, array_of<kind>(bodies), velocities));
      firsts_[kind + 1] = firsts_[kind] + set.count;
    });
    free = arena.zeroed<T>(velocities);
    if (arena.failed()) return {Code::out_of_storage};
    return for_each_index<Sets::size>([&](auto kind) {
      return of_kind(item<kind>(sets).load(array_of<kind>(bodies), free.data(), how.keep_motionless,
                                           how.masses_checked),
                     kind);
    });
  }

  /// What a SparseGroup or a DenseGroup packs with.
  decltype(auto) lists_in() {
    if constexpr (dense) {
      return (formed);
    } else {
      return free.size();
    }
  }

  /// Checks which bodies the constraints act on. Those that have lists of entries are packed at
  /// once. SparseRows have no edges.
  template <int Kind, class X>
  STICTION_DEVICE Status list_edges(Arena& arena, Span<X> constraints, const auto& bodies,
                                    Edge* edges) {
    auto& group = item<Kind>(groups);
    [[maybe_unused]] const int count = static_cast<int>(constraints.size());
    if constexpr (HasEntries<X>) {
      const auto with_set = [&](int wanted, const auto& use) STICTION_INLINE_LAMBDA {
        for_each_kind<Sets::size>([&](auto kind) STICTION_INLINE_LAMBDA {
          if (kind == wanted) use(item<kind>(sets), array_of<kind>(bodies));
        });
      };
      return group.pack(arena, count, lists_in(), [&](int i, auto& lister) STICTION_INLINE_LAMBDA {
        return list_entries(constraints[i], lister, with_set);
      });
    } else {
      constexpr int first = sets_of<X, BodyTypes>.a, second = sets_of<X, BodyTypes>.b;
      const auto& a = item<first>(sets);
      const auto& b = item<second>(sets);
      const Status found =
          find_edges<X, width_of<Lanes>>(constraints, a, firsts_[first], b, firsts_[second], edges);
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

  /// False if there is no memory.
  bool tile(Arena& arena, TilingCache& cache, Graph& graph, Span<const Schedule>& schedules,
            bool whole_bodies) {
    using Splitter = typename TheLayout::Splitter;
    const auto each_group = [&](const auto& use) { change_each_group(use); };
    if (!whole_bodies) free = Splitter::split(arena, graph, item<0>(sets), free, each_group);
    const Tiling* const tiling = arena.failed() ? nullptr : cache.of(graph);
    if (tiling == nullptr) return false;
    schedules = tiling->schedules;
    if (tiling->tiled) {
      bundles = arena.zeroed<Bundle<T>>(tiling->numbering.bundles.size() - 1);
      const auto given = std::exchange(free, arena.uninitialised<T>(free.size()));
      for_each_kind<Sets::size>([&](auto kind) {
        item<kind>(sets).reorder(arena, tiling->numbering.order, firsts_[kind], given.data(),
                                 free.data());
      });
    }
    Splitter::follow_slots(arena, graph, item<0>(sets), each_group);
    return true;
  }

  /// Without schedules, each group in lanes is coloured in list order. Returns the numbers of γ.
  STICTION_DEVICE std::size_t place_groups(Arena& arena, const Graph& graph,
                                           [[maybe_unused]] Span<const Schedule> schedules) {
    [[maybe_unused]] Span<Colours> taken;
    if constexpr (!listed)
      taken = arena.uninitialised<Colours>(schedules.empty() ? graph.bodies : 0, Arena::Use::lent);
    std::size_t first = 0, impulses = 0;
    for_each_kind<Types::size>([&](auto kind) {
      using X = typename Types::template At<kind>;
      auto& group = item<kind>(groups);
      if constexpr (!dense && !HasEntries<X>) {
        group.connect(item<sets_of<X, BodyTypes>.a>(sets), item<sets_of<X, BodyTypes>.b>(sets));
        if constexpr (listed) {
          group.allocate(arena, graph.counts[kind]);
        } else {
          group.schedule = schedules.empty() ? make_schedule(arena, graph.counts[kind], graph.width,
                                                             graph.edges.data() + first, taken)
                                             : schedules[kind];
          group.allocate(arena, group.batch_count());
        }
      }
      first += graph.counts[kind];
      group.first_place = place_count;
      group.offset = impulses;
      place_count += group.place_count();
      impulses += group.place_count() * static_cast<std::size_t>(group.dimension);
      if (!listed) impulses = whole_lines<T>(impulses);
    });
    return whole_lines<T>(impulses);
  }

  STICTION_DEVICE bool make_state(Arena& arena, std::size_t impulses) {
    if constexpr (dense) {
      change_each_group([&](auto& group) { group.form(formed); });
      formed.take_free_velocities(free.data());
    }
    state = State<T>::make(arena, impulses, dense ? impulses : free.size());
    if (arena.failed()) return false;
    if constexpr (listed) set_zero(state.impulses());
    change_each_group([&](auto& group) {
      group.weights = table.weights.data() + group.first_place;
      const std::size_t rows = group.place_count() * static_cast<std::size_t>(group.dimension);
      if (!listed) set_zero(state.all.subspan(group.offset + rows, whole_lines<T>(rows) - rows));
    });
    return true;
  }

  Vec<int, Sets::size + 1> firsts_{};  ///< How many bodies the earlier sets have.
};

}  // namespace STICTION_ISA

}  // namespace stiction::detail
