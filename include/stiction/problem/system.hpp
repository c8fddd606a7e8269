// A problem laid out for one solve: u = N γ + r with N = J A⁻¹ J' + R, never formed. Every scheme
// works on this. It lives in the problem's workspace, and touches the user's data only in store().
//
// The residual is ‖F(γ)‖ / max(‖F(0)‖, ε ‖√ρ r‖), where F_i = (γ_i − Π_i(γ_i − ρ_i û_i)) / √ρ_i and
// ρ_i = dim / trace(N_ii), or 1 where that trace is 0.
#pragma once

#include <algorithm>
#include <boost/hana/at.hpp>
#include <boost/hana/tuple.hpp>
#include <tuple>
#include <utility>

#include "stiction/problem/kernels.hpp"
#include "stiction/problem/lane_group.hpp"
#include "stiction/problem/problem.hpp"
#include "stiction/problem/sparse_group.hpp"
#include "stiction/problem/traversal.hpp"

namespace stiction::detail {

/// The ε of the residual.
template <class T>
inline constexpr T residual_floor = sizeof(T) > sizeof(float) ? T(1e-9) : T(1e-4);

template <class T>
struct Measure {
  T residual;
  T objective;  ///< γ'N γ / 2 + r'γ
};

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

/// S is the type of the lanes. `Rule` makes the steps B from a cone and its block N_ii. With
/// `MayArrange`, a large problem is laid out in islands and tiles.
template <class BodyTypes, class ConstraintTypes, class TheLaw, class S, class Rule, class Exec,
          bool MayArrange = false>
class System;

template <class... MyBodies, class... Xs, class TheLaw, class S, class Rule, class Exec,
          bool MayArrange>
class System<TypeList<MyBodies...>, TypeList<Xs...>, TheLaw, S, Rule, Exec, MayArrange> {
  using BodyTypes = TypeList<MyBodies...>;
  using T = ScalarOf<S>;
  static constexpr int set_count = sizeof...(MyBodies);
  static constexpr int group_count = sizeof...(Xs);

 public:
  using Number = T;

  using Law = TheLaw;
  /// The most rows in a block, and the most velocities of a body: 0 if some body has no fixed size.
  static constexpr int most_rows = (std::max)({1, ConeOf<Xs>::dimension...});
  static constexpr int most_dof =
      ((BodySet<MyBodies, S>::dof > 0) && ...) ? (std::max)({BodySet<MyBodies, S>::dof...}) : 0;
  static constexpr bool arranges = MayArrange && most_dof > 0 && !(HasEntries<Xs> || ...);

  template <class Workspace>
  System(Workspace& workspace, const Exec& executor) : arena_(workspace), executor_(executor) {}

  /// Checks and packs everything, and starts from the constraints' impulses. `bodies` is a tuple
  /// with an array for each body type.
  Status load(auto& problem, const auto& bodies, T step, bool coloured, const Rule& rule) {
    std::span<T> free_velocities;
    if (const Status status = load_bodies(bodies, free_velocities); !status) return status;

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
        if (!schedules.empty()) free_velocities = reorder(layout->numbering, free_velocities);
      }
    }
    place_groups(graph, schedules, coloured);
    if (arena_.failed()) return {Code::out_of_storage};
    const bool fits = prepare(problem, step, {free_velocities, free_velocities.data()}, rule);
    return {fits ? Code::ok : Code::out_of_range};
  }

  /// Goes back to the impulses in the problem, brought into their cones.
  void restart(auto& problem) {
    set_zero(state_.impulses());
    for_each_index<group_count>([&](auto kind) {
      hana::at_c<kind>(groups_).read_impulses(Inside::constraints<kind>(problem), state_);
      return Status{};
    });
    warm_ = settle(state_);
  }

  /// Hands γ to the constraints and v = v* + δ to the bodies.
  void store(auto& problem, const auto& bodies) const {
    for_each_index<group_count>([&](auto kind) {
      const auto constraints = Inside::constraints<kind>(problem);
      in_pieces(executor_, constraints.size(), 4096, [&](std::size_t first, std::size_t last) {
        hana::at_c<kind>(groups_).write_impulses(constraints, first, last, state_);
      });
      return Status{};
    });
    for_each_index<set_count>([&](auto kind) {
      hana::at_c<kind>(sets_).store(std::get<kind>(bodies), state_.velocities);
      return Status{};
    });
  }

  /// Adds up a kernel's Count numbers over the batches that are awake, in order or in reverse.
  template <int Count, class Kernel>
  Vec<T, Count> visit(const Kernel& kernel, bool reversed = false) const {
    return visit_groups<Count, 0, group_count>(kernel, reversed);
  }

  /// The same over the groups from First up to Last.
  template <int Count, int First, int Last, class Kernel>
  Vec<T, Count> visit_groups(const Kernel& kernel, bool reversed = false,
                             bool sleepers_too = false) const {
    Vec<Task<T>, Last - First + 1> tasks{};
    for_each_index<Last - First>([&](auto k) {
      tasks[k] = Task<T>::template of<Count>(hana::at_c<First + k>(groups_), kernel, reversed);
      return Status{};
    });
    return run({tasks.entries, Last - First}, sleepers_too).template segment<0, Count>();
  }

  /// Recomputes δ from γ, free of the rounding that updates gather. With `project`, first brings γ
  /// into its cones. Returns whether any impulse is not zero.
  bool settle(const State<T>& state, bool project = true) const {
    set_zero(state.changes());
    return visit_groups<1, 0, group_count>(Settle<T>{state, project}, false, true)[0] != 0;
  }

  Measure<T> measure(const State<T>& state) const {
    const auto sums = visit_groups<2, 0, group_count>(Miss<T, Law>{state}, false, true);
    for (Bundle<T>& bundle : bundles()) bundle.miss = bundle.sum;
    return {relative(sums[0]), sums[1] / 2};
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

  /// γ'N γ
  T curvature(const State<T>& state) const { return visit<1>(Curvature<T>{state})[0]; }

  /// A sum of squares of F, as a residual.
  T relative(T square) const { return square == 0 ? 0 : square_root(square) / reference_; }
  T residual_at_zero() const { return relative(square_at_zero_); }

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

  bool warm() const { return warm_; }
  const State<T>& state() const { return state_; }
  Arena& arena() { return arena_; }
  const Exec& executor() const { return executor_; }
  /// None, unless the problem is laid out in tiles.
  std::span<Bundle<T>> bundles() const { return arranges ? bundles_ : std::span<Bundle<T>>{}; }
  const auto& sets() const { return sets_; }
  const auto& groups() const { return groups_; }

 private:
  static Status of_kind(Status status, int kind) { return {status.code, status.index, kind}; }

  Status load_bodies(const auto& bodies, std::span<T>& free_velocities) {
    for_each_index<set_count>([&](auto kind) {
      auto& set = hana::at_c<kind>(sets_);
      velocity_count_ +=
          whole_lines<T>(set.allocate(arena_, std::get<kind>(bodies), velocity_count_));
      firsts_[kind + 1] = firsts_[kind] + set.count;
      return Status{};
    });
    free_velocities = arena_.zeroed<T>(velocity_count_);
    if (arena_.failed()) return {Code::out_of_storage};
    return for_each_index<set_count>([&](auto kind) {
      return of_kind(hana::at_c<kind>(sets_).load(std::get<kind>(bodies), free_velocities.data()),
                     kind);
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

  /// Returns the free velocities in the new order.
  std::span<T> reorder(const Numbering& numbering, std::span<T> given) {
    bundles_ = arena_.zeroed<Bundle<T>>(numbering.bundles.size() - 1);
    const auto velocities = arena_.uninitialised<T>(given.size());
    for_each_index<set_count>([&](auto kind) {
      hana::at_c<kind>(sets_).reorder(arena_, numbering.order, firsts_[kind], given.data(),
                                      velocities.data());
      return Status{};
    });
    return velocities;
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
    results_ = arena_.uninitialised<Sums<T>>(constraint_count_ / task_size + 1);
    state_ = make_state();
  }

  void with_set(int wanted, const auto& bodies, const auto& use) const {
    for_each_index<set_count>([&](auto kind) {
      if (kind == wanted) use(hana::at_c<kind>(sets_), std::get<kind>(bodies));
      return Status{};
    });
  }

  /// Packs the batches, and works out r, ρ, B and the residual's denominator. False on overflow.
  bool prepare(auto& problem, T step, const State<T>& free, const Rule& rule) {
    Sums<T> sums{};
    for_each_index<group_count>([&](auto kind) {
      const auto& group = hana::at_c<kind>(groups_);
      using X = typename TypeList<Xs...>::template At<kind>;
      const auto own = state_.all.subspan(group.offset, whole_lines<T>(group.impulse_count()));
      set_zero(own.subspan(group.impulse_count()));
      const Prepare<X, T, Law, Rule> kernel{Inside::constraints<kind>(problem).data(), step, state_,
                                            free, rule};
      sums = sums + visit_groups<most_sums, kind, kind + 1>(kernel);
      for (Bundle<T>& bundle : bundles()) bundle.miss = bundle.at_zero += bundle.sum;
      return Status{};
    });
    square_at_zero_ = sums[0];
    reference_ = maximum(square_root(sums[0]), residual_floor<T> * square_root(sums[1]));
    if (!finite(sums.template segment<0, 3>())) return false;
    set_zero(state_.changes());
    warm_ = sums[3] != 0 && settle(state_);
    return true;
  }

  Sums<T> run(std::span<const Task<T>> tasks, bool sleepers_too) const {
    Sums<T> total{};
    for (Bundle<T>& bundle : bundles()) bundle.sum = 0;
    for (std::size_t k = 0; k < tasks.size(); ++k) {
      const Task<T>& task = tasks[tasks[k].reversed ? tasks.size() - 1 - k : k];
      if constexpr (arranges) {
        if (!bundles_.empty()) {
          total = total + run_tiles(task, executor_, results_, bundles_, sleepers_too);
          continue;
        }
      }
      total = total + run_stages(task, task.schedule->stages, executor_, results_);
    }
    return total;
  }

  Arena arena_;
  [[no_unique_address]] Exec executor_;
  hana::tuple<BodySet<MyBodies, S>...> sets_;
  hana::tuple<typename decltype(group_for<Xs, BodyTypes, S, Rule>())::type...> groups_;
  Vec<int, set_count + 1> firsts_{};  ///< How many bodies the earlier sets have.
  std::span<Sums<T>> results_;
  std::span<Bundle<T>> bundles_;
  State<T> state_;
  std::size_t constraint_count_ = 0, impulse_count_ = 0, velocity_count_ = 0;
  T square_at_zero_ = 0, reference_ = 0;
  bool warm_ = false;
};

}  // namespace stiction::detail
