// A problem laid out for one solve: u = N γ + r with N = J A⁻¹ J' + R, never formed. Every scheme
// works on this. It lives in the problem's workspace, and touches the user's data only in store().
//
// The residual is ‖F(γ)‖ / max(‖F(0)‖, ε ‖√ρ r‖), where F_i = (γ_i − Π_i(γ_i − ρ_i û_i)) / √ρ_i and
// ρ_i = dim / trace(N_ii), or 1 where that trace is 0.
#pragma once

#include <boost/hana/at.hpp>
#include <span>
#include <tuple>

#include "stiction/problem/detail/packed/packed_problem.hpp"
#include "stiction/problem/detail/packed/kernels.hpp"
#include "stiction/problem/detail/packed/backend.hpp"

namespace stiction::detail {

/// The ε of the residual.
template <class T>
inline constexpr T residual_floor = sizeof(T) > sizeof(float) ? T(1e-9) : T(1e-4);

/// A sum of squares of F, as a residual.
template <class T>
T relative_to(T reference, const T& square) {
  return is_zero(square) ? 0 : square_root(square) / reference;
}

template <class T>
struct Measure {
  T residual;
  T objective;  ///< γ'N γ / 2 + r'γ
};

// Every scheme and kernel is a template on a system or its groups. Named after the instruction set,
// their code does not mix with that of another unit, even where the lanes are plain T.
inline namespace STICTION_ISA {

/// S is the type of the lanes. `Rule` makes the steps B from a cone and its block N_ii.
template <class BodyTypes, class ConstraintTypes, class TheLaw, class S, class Rule, class Exec,
          bool MayArrange = false>
class System : public Arrangement<BodyTypes, ConstraintTypes, S, Rule, MayArrange> {
  using Base = Arrangement<BodyTypes, ConstraintTypes, S, Rule, MayArrange>;
  using T = ScalarOf<S>;
  static constexpr int group_count = ConstraintTypes::size;

 public:
  using Number = T;
  using Law = TheLaw;

  template <class Workspace>
  System(Workspace& workspace, const Exec& executor) : Base(workspace), executor_(executor) {}

  /// Checks and packs everything, and starts from the constraints' impulses.
  Status load(auto& problem, const auto& bodies, T step, bool coloured, const Rule& rule) {
    if (const Status status = this->place(problem, bodies, coloured); !status) return status;
    results_ =
        this->arena().template uninitialised<Sums<T>>(this->constraint_count() / task_size + 1);
    state_ = this->make_state();
    if (this->arena().failed()) return {Code::out_of_storage};
    return {prepare(problem, step, rule) ? Code::ok : Code::out_of_range};
  }

  /// Goes back to the impulses in the problem, brought into their cones.
  void restart(auto& problem) {
    set_zero(state_.impulses());
    for_each_index<group_count>([&](auto kind) {
      hana::at_c<kind>(this->groups()).read_impulses(Inside::constraints<kind>(problem), state_);
      return Status{};
    });
    warm_ = settle(state_);
  }

  /// Hands γ to the constraints and v = v* + δ to the bodies.
  void store(auto& problem, const auto& bodies) const {
    for_each_index<group_count>([&](auto kind) {
      const auto constraints = Inside::constraints<kind>(problem);
      in_pieces(executor_, constraints.size(), 4096, [&](std::size_t first, std::size_t last) {
        hana::at_c<kind>(this->groups()).write_impulses(constraints, first, last, state_);
      });
      return Status{};
    });
    for_each_index<BodyTypes::size>([&](auto kind) {
      hana::at_c<kind>(this->sets()).store(std::get<kind>(bodies), state_.velocities);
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
      tasks[k] =
          Task<T>::template of<Count>(hana::at_c<First + k>(this->groups()), kernel, reversed);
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
    for (Bundle<T>& bundle : this->bundles()) bundle.miss = bundle.sum;
    return {relative(sums[0]), sums[1] / 2};
  }

  /// γ'N γ
  T curvature(const State<T>& state) const { return visit<1>(Curvature<T>{state})[0]; }

  T relative(T square) const { return relative_to(reference_, square); }
  T residual_at_zero() const { return relative(square_at_zero_); }

  bool warm() const { return warm_; }
  const State<T>& state() const { return state_; }
  const Exec& executor() const { return executor_; }

 private:
  /// Packs the batches, and works out r, ρ, B and the residual's denominator. False on overflow.
  bool prepare(auto& problem, T step, const Rule& rule) {
    Sums<T> sums{};
    for_each_index<group_count>([&](auto kind) {
      const auto& group = hana::at_c<kind>(this->groups());
      using X = typename ConstraintTypes::template At<kind>;
      const auto own = state_.all.subspan(group.offset, whole_lines<T>(group.impulse_count()));
      set_zero(own.subspan(group.impulse_count()));
      const Prepare<X, T, Law, Rule> kernel{Inside::constraints<kind>(problem).data(), step, state_,
                                            this->free_velocities(), rule};
      sums = sums + visit_groups<most_sums, kind, kind + 1>(kernel);
      for (Bundle<T>& bundle : this->bundles()) bundle.miss = bundle.at_zero += bundle.sum;
      return Status{};
    });
    square_at_zero_ = sums[0];
    reference_ = maximum(square_root(sums[0]), residual_floor<T> * square_root(sums[1]));
    if (!finite(sums.template segment<0, 3>())) return false;
    set_zero(state_.changes());
    warm_ = sums[3] != 0 && settle(state_, false);
    return true;
  }

  Sums<T> run(std::span<const Task<T>> tasks, bool sleepers_too) const {
    Sums<T> total{};
    for (Bundle<T>& bundle : this->bundles()) bundle.sum = 0;
    for (std::size_t k = 0; k < tasks.size(); ++k) {
      const Task<T>& task = tasks[tasks[k].reversed ? tasks.size() - 1 - k : k];
      if constexpr (Base::arranges) {
        if (!this->bundles().empty()) {
          total = total + run_tiles(task, executor_, results_, this->bundles(), sleepers_too);
          continue;
        }
      }
      total = total + run_stages(task, task.schedule->stages, executor_, results_);
    }
    return total;
  }

  [[no_unique_address]] Exec executor_;
  std::span<Sums<T>> results_;
  State<T> state_;
  T square_at_zero_ = 0, reference_ = 0;
  bool warm_ = false;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
