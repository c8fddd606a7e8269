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

/// S is the type of the lanes. `Rule` makes the steps B from a cone and its block N_ii.
template <class BodyTypes, class ConstraintTypes, class TheLaw, class S, class Rule, class Exec>
class System;

template <class... MyBodies, class... Xs, class TheLaw, class S, class Rule, class Exec>
class System<TypeList<MyBodies...>, TypeList<Xs...>, TheLaw, S, Rule, Exec> {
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

  template <class Workspace>
  System(Workspace& workspace, const Exec& executor) : arena_(workspace), executor_(executor) {}

  /// Checks and packs everything, and starts from the constraints' impulses. `bodies` is a tuple
  /// with an array for each body type.
  Status load(auto& problem, const auto& bodies, T step, bool coloured, const Rule& rule) {
    std::size_t velocity_count = 0;
    for_each_index<set_count>([&](auto kind) {
      auto& set = hana::at_c<kind>(sets_);
      velocity_count +=
          whole_lines<T>(set.allocate(arena_, std::get<kind>(bodies), velocity_count));
      return Status{};
    });
    const std::span<T> free_velocities = arena_.zeroed<T>(velocity_count);
    if (arena_.failed()) return {Code::out_of_storage};
    Status status = for_each_index<set_count>([&](auto kind) {
      return of_kind(hana::at_c<kind>(sets_).load(std::get<kind>(bodies), free_velocities.data()),
                     kind);
    });
    if (!status) return status;

    velocity_count_ = velocity_count;
    status = for_each_index<group_count>([&](auto kind) {
      return of_kind(pack<kind>(Inside::constraints<kind>(problem), bodies, step, coloured), kind);
    });
    if (!status) return status;
    results_ = arena_.uninitialised<Vec<T, most_sums>>(constraint_count_ / task_size + 1);
    state_ = make_state();
    if (arena_.failed()) return {Code::out_of_storage};

    if (!prepare({free_velocities, free_velocities.data()}, rule)) return {Code::out_of_range};
    restart(problem);
    return {};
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
      hana::at_c<kind>(groups_).write_impulses(Inside::constraints<kind>(problem), state_);
      return Status{};
    });
    for_each_index<set_count>([&](auto kind) {
      hana::at_c<kind>(sets_).store(std::get<kind>(bodies), state_.velocities);
      return Status{};
    });
  }

  /// Adds up kernel(group, batch), a Vec of Sums numbers, over all batches in order or in reverse.
  template <int Sums, class Kernel>
  Vec<T, Sums> visit(const Kernel& kernel, bool reversed = false) const {
    Vec<T, Sums> total{};
    for (int k = 0; k < group_count; ++k) {
      for_each_index<group_count>([&](auto kind) {
        if (kind == (reversed ? group_count - 1 - k : k)) {
          total = total +
                  run_group<Sums>(hana::at_c<kind>(groups_), executor_, results_, reversed, kernel);
        }
        return Status{};
      });
    }
    return total;
  }

  /// The same over the groups from First up to Last.
  template <int Sums, int First, int Last, class Kernel>
  Vec<T, Sums> visit_groups(const Kernel& kernel) const {
    Vec<T, Sums> total{};
    for_each_index<Last - First>([&](auto k) {
      total = total +
              run_group<Sums>(hana::at_c<First + k>(groups_), executor_, results_, false, kernel);
      return Status{};
    });
    return total;
  }

  /// Recomputes δ from γ, free of the rounding that updates gather. With `project`, first brings γ
  /// into its cones. Returns whether any impulse is not zero.
  bool settle(const State<T>& state, bool project = true) const {
    set_zero(state.changes());
    return visit<1>(Settle<T>{state, project})[0] != 0;
  }

  Measure<T> measure(const State<T>& state) const {
    const auto sums = visit<2>(Miss<T, Law>{state});
    return {relative(sums[0]), sums[1] / 2};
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
  const auto& sets() const { return sets_; }
  const auto& groups() const { return groups_; }

 private:
  static Status of_kind(Status status, int kind) { return {status.code, status.index, kind}; }

  template <int Kind, class X>
  Status pack(std::span<X> constraints, const auto& bodies, T step, bool coloured) {
    auto& group = hana::at_c<Kind>(groups_);
    Status status;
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
      status = group.pack(arena_, constraints, velocity_count_, step, locate, column);
    } else {
      constexpr auto kinds = kinds_of<X, BodyTypes>();
      constexpr int a = kinds[OnOneBody<X> ? 1 : 0];
      constexpr int b = kinds[1];
      status = group.pack(arena_, constraints, hana::at_c<a>(sets_), hana::at_c<b>(sets_), a == b,
                          coloured, step);
    }
    using Rho = typename std::remove_reference_t<decltype(group)>::Number;
    group.rho = arena_.uninitialised<Rho>(group.schedule.batches);
    group.offset = impulse_count_;
    impulse_count_ += whole_lines<T>(group.impulse_count());
    constraint_count_ += constraints.size();
    return status;
  }

  void with_set(int wanted, const auto& bodies, const auto& use) const {
    for_each_index<set_count>([&](auto kind) {
      if (kind == wanted) use(hana::at_c<kind>(sets_), std::get<kind>(bodies));
      return Status{};
    });
  }

  /// Works out r, ρ, B and the residual's denominator. False if they overflow.
  bool prepare(const State<T>& free, const Rule& rule) {
    const auto sums = visit<2>(Prepare<T, Rule>{free, rule});
    square_at_zero_ = visit<1>(MissAtZero<Law>{})[0];
    reference_ = maximum(square_root(square_at_zero_), residual_floor<T> * square_root(sums[0]));
    return finite(sums) && finite(square_at_zero_);
  }

  Arena arena_;
  [[no_unique_address]] Exec executor_;
  hana::tuple<BodySet<MyBodies, S>...> sets_;
  hana::tuple<typename decltype(group_for<Xs, BodyTypes, S, Rule>())::type...> groups_;
  std::span<Vec<T, most_sums>> results_;
  State<T> state_;
  std::size_t constraint_count_ = 0, impulse_count_ = 0, velocity_count_ = 0;
  T square_at_zero_ = 0, reference_ = 0;
  bool warm_ = false;
};

}  // namespace stiction::detail
