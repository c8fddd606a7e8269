// n substeps on one operator. Each adds its share of v* − v₀ and the last substep's impulses
// to the velocities, sweeps with the bias of softness.hpp, moves, and sweeps without it.
//
// The state's velocities are w = n (v − v*), so that J w + n r is n u. Less their value `start`
// before a substep's impulses, they are δ = A⁻¹J'γ, so the warm start needs no pass over the rows.
#pragma once

#include <cstddef>
#include <numbers>
#include <span>
#include <tuple>

#include "stiction/problem/detail/packed/delassus.hpp"
#include "stiction/solvers/detail/substeps/ramping_biases.hpp"
#include "stiction/solvers/detail/sweep/plan.hpp"
#include "stiction/solvers/detail/sweep/projected_update.hpp"
#include "stiction/solvers/scheme.hpp"

namespace stiction::detail {

inline constexpr int substep_states = 4;

/// For bodies that have no damping.
struct NoDampers {
  static void clear() {}
  static void reserve(int /*bodies*/) {}
  static void apply(const auto&... /*as for Dampers*/) {}
  static void for_each_drag(const auto& /*use*/) {}
  static void finish(const auto&... /*as for Dampers*/) {}
};

inline namespace STICTION_ISA {

template <class N>
class Substepper {
  using T = typename N::Number;
  using S = Wide<T>;  // States are whole cache lines, so whole registers.
  using Law = typename N::Law;

 public:
  /// For a problem that has been placed. Of no use if the arena has then failed.
  Substepper(N& delassus, const auto& scheme, T step, T usual_step)
      : delassus_(&delassus), count_(scheme.count) {
    const auto make = [&](std::size_t impulses, std::size_t velocities) {
      return State<T>::make(delassus.arena(), impulses, velocities);
    };
    const std::size_t rows = state().impulses().size(), size = state().changes().size();
    const State<T> errors = make(rows, size), rates = make(rows, 0), leaks = make(rows, 0),
                   sums = make(rows, 0);
    for (T** array : {&start_, &gain_, &travel_}) *array = make(0, size).velocities;
    const auto n = static_cast<T>(count_);
    constexpr T pi = std::numbers::pi_v<T>;
    const T share = share_of_usual(step, usual_step);
    const T h_omega =
        scheme.frequency > 0 ? 2 * pi * T(scheme.frequency) * step / n : share * pi / 4;
    const auto ratio = static_cast<T>(scheme.damping_ratio);
    rows_ = {errors,
             rates,
             leaks,
             sums,
             n,
             step,
             share,
             Softness<T>::of(h_omega, ratio),
             Softness<T>::of(2 * h_omega, ratio)};
  }

  Soften<T> pack() const {
    delassus_->pack(rows_.step, Soften<T>{rows_});
    return {rows_};
  }

  /// From the bodies' velocities v₀ at the start of the step.
  template <int Dof>
  Status set_out(std::span<const Vec<T, Dof>> before) const {
    const std::size_t size = state().changes().size();
    set_zero(rows_.sums.impulses());
    set_zero(Span<T>(gain_, size));
    set_zero(Span<T>(travel_, size));
    const T* const free = delassus_->free_velocities().data();
    for (int i = 0; i < set().count; ++i) {
      if (!finite(before[i])) return {Code::bad_velocity, i};
      if (set().slots[i + 1] < 0) continue;
      const int first = set().first_of(i);
      STICTION_UNROLL
      for (int k = 0; k < Dof; ++k) gain_[first + k] = free[first + k] - before[i][k];
    }
    set_zero(state().changes());
    run(ApplyImpulses<T>{state(), false});
    for_each_register([*this](std::size_t i) STICTION_INLINE_LAMBDA {
      S from = S(1 - rows_.count) * load<S>(gain_ + i);
      store(start_ + i, from);
      store(state().velocities + i, from + load<S>(state().velocities + i));
    });
    return {};
  }

  /// Leaves the mean γ in means(). False if a number is no longer finite.
  bool take_substeps(T max_push_speed, const auto& joints, const auto& mechanisms,
                     const auto& dampers) const {
    ProjectedUpdate<Law, T, ProjectedStep<T, AsStepsNeed>, true, SoftBias<T>> sweep{
        state(),
        {1, 1, {}},
        {},
        {rows_, rows_.count * minimum(max_push_speed, huge<T> / rows_.count)}};
    T* const w = state().velocities;
    T* const moved = rows_.errors.velocities;
    for (int substep = 0; substep < count_; ++substep) {
      if (substep > 0) {
        for_each_register([w, from = start_, by = gain_](std::size_t i) STICTION_INLINE_LAMBDA {
          S now = load<S>(w + i);
          S next = now + load<S>(by + i);
          store(w + i, next + (now - load<S>(from + i)));
          store(from + i, next);
        });
      }
      dampers.for_each_drag([&](int body, const auto& losses) { slow_down(body, losses); });
      const bool moved_on = joints.follow(rows_, start_, substep);
      if (moved_on || substep == 0) mechanisms.factorise();
      sweep.bias.first = substep == 0;
      sweep.bias.relaxing = false;
      sweep.step.omega = 1 / (1 + rows_.contact.leak);  // B is made for N_ii without the leak.
      run(sweep);
      mechanisms.solve_biased(rows_.errors.all.data(), sweep.bias.most_push);
      for_each_register([w, moved, sum = travel_](std::size_t i) STICTION_INLINE_LAMBDA {
        store(moved + i, load<S>(w + i));
        store(sum + i, load<S>(sum + i) + load<S>(w + i));
      });
      sweep.bias.relaxing = true;
      sweep.step.omega = 1;
      run(sweep);
      mechanisms.relax(substep + 1 == count_);
    }
    joints.finish(rows_);
    return average();
  }

  const State<T>& means() const { return rows_.sums; }
  T share() const { return rows_.share; }

  /// Makes γ that from which the next step is to start. A short step changes the forces that the
  /// problem came with only by its share, since most of its own are impulses over next to no time.
  void leave_start() const {
    if (rows_.share == 1) return;
    const Span<T> impulses = state().impulses();
    const State<T> last = rows_.errors.without_velocities();
    last.assign(state());
    delassus_->reread_impulses();
    for (std::size_t i = 0; i < impulses.size(); ++i) {
      impulses[i] += rows_.share * (last.all[i] - impulses[i]);
    }
  }

  /// The errors that the last relaxing sweep has left.
  Result<T> measure() const {
    IslandTable<T>& islands = delassus_->islands();
    islands.start_tally(true);
    run(PoseLastSubstep<T, Law>{rows_, {{}, start_}, &islands}, true);
    islands.finish_tally();
    if (!islands.set_references(*delassus_)) return {};
    const State<T> last{state().all, rows_.errors.velocities};
    for (std::size_t i = 0; i < state().changes().size(); ++i) {
      last.velocities[i] = state().velocities[i] - start_[i];
    }
    delassus_->measure(last, true);
    const IslandState<T>& worst = islands.worst();
    return {.status = {},
            .residual = islands.measure().residual,
            .velocity_error = square_root(worst.now.error) / rows_.count,
            .worst = delassus_->constraint_at(worst.worst)};
  }

  /// Gives the bodies their last velocities, and `mean` those at which they have moved.
  template <int Dof>
  void store_motion(const auto& bodies, std::span<Vec<T, Dof>> mean) const {
    const T* const free = delassus_->free_velocities().data();
    const T share = 1 / rows_.count;
    for (int i = 0; i < set().count; ++i) {
      const int first = set().first_of(i);
      STICTION_UNROLL
      for (int k = 0; k < Dof; ++k)
        mean[i][k] = free[first + k] + share * share * travel_[first + k];
    }
    for_each_register([share, w = state().velocities](std::size_t i)
                          STICTION_INLINE_LAMBDA { store(w + i, S(share) * load<S>(w + i)); });
    delassus_->store_velocities(bodies);
  }

 private:
  const State<T>& state() const { return delassus_->state(); }
  const auto& set() const { return delassus_->template bodies<0>(); }

  /// Takes these shares of the velocity with which a body has ended the last substep.
  template <int Dof>
  void slow_down(int body, const Vec<T, Dof>& losses) const {
    if (set().slots[body + 1] < 0) return;
    const T* const free = delassus_->free_velocities().data();
    for (int k = 0, at = set().first_of(body); k < Dof; ++k, ++at) {
      const T change = losses[k] * (rows_.count * free[at] + start_[at] - gain_[at]);
      start_[at] -= change;
      state().velocities[at] -= change;
    }
  }

  void run(const auto& kernel, bool in_order = false) const {
    delassus_->traverse(kernel, {.all_islands = true, .in_order = in_order});
  }

  void for_each_register(const auto& work) const {
    constexpr std::size_t width = width_of<S>;
    delassus_->backend().for_each_range(
        state().changes().size() / width,
        [work](std::size_t first, std::size_t last) {
          for (std::size_t i = first; i < last; ++i) work(i * width);
        },
        task_size * 32 / int{width});
  }

  bool average() const {
    constexpr std::size_t width = width_of<S>;
    S size(0);
    T* const sums = rows_.sums.all.data();
    for (std::size_t i = 0; i < state().impulses().size(); i += width) {
      S mean = (load<S>(sums + i) + load<S>(&state().all[i])) * S(1 / rows_.count);
      store(sums + i, mean);
      size = size + absolute(mean);
    }
    for (std::size_t i = 0; i < state().changes().size(); i += width) {
      size = size + absolute(load<S>(state().velocities + i)) + absolute(load<S>(travel_ + i));
    }
    return finite(add_lanes(size));
  }

  N* delassus_;
  T* start_;   ///< w before a substep's impulses.
  T* gain_;    ///< v* − v₀
  T* travel_;  ///< Σ w over the moves
  int count_;
  SoftRows<T> rows_{};
};

/// As `solve_substeps`, perhaps with a stepper's JointPhase in the place of the ramps.
template <class P, class T, int Dof, class Joints>
Result<T> substep(P& problem, auto& bodies, std::span<Vec<T, Dof>> velocities,
                  const Settings<T>& settings, const auto& scheme, T max_push_speed, T usual_step,
                  const auto& keep_start, const Joints& joints, const auto& dampers,
                  bool masses_checked) {
  static_assert(P::BodyTypes::size == 1, "stiction: Substeps takes one type of body");
  check_room<P, std::remove_cvref_t<decltype(scheme)>>();
  if (const Status status = check_settings(settings, scheme); !status) return {status};
  if (!at_most(T(0), max_push_speed)) return {{Code::bad_setting}};
  if (!problem.status()) return {problem.status()};

  auto plan = scheme.plan();
  Arena arena(Inside::workspace(problem));
  using N = OperatorFor<P, decltype(plan), Form::lanes, Large::tiles>;
  N delassus = make_operator<N>(arena, plan);
  const OneArray<std::remove_reference_t<decltype(bodies)>> arrays{&bodies};
  const Status placed = delassus.place(
      problem, arrays, {.in_islands = scheme.measure, .masses_checked = masses_checked});
  if (!placed) return {placed};
  if (std::ssize(velocities) != delassus.template bodies<0>().count) return {{Code::bad_size}};
  if (scheme.measure) delassus.make_room_for_tallies();
  delassus.make_room_for_masses();
  const Substepper substeps(delassus, scheme, settings.step,
                            maximum(usual_step, static_cast<T>(scheme.usual_step)));
  const typename FollowerOf<N, Joints>::type following(arena, delassus, joints);
  if (arena.failed()) return {{Code::out_of_storage}};

  const Soften<T> soften = substeps.pack();
  following.load(soften);
  const MechanismsOf<N, T> mechanisms(arena, delassus);
  if (arena.failed()) return {{Code::out_of_storage}};
  mechanisms.take_over(substeps.share(), [&](const auto& block) { return soften.release(block); });
  if (const Status status = substeps.template set_out<Dof>(velocities); !status) return {status};
  if (!substeps.take_substeps(max_push_speed, following, mechanisms, dampers))
    return {{Code::out_of_range}};
  Result<T> result = scheme.measure ? substeps.measure() : Result<T>{};
  result.status = {Code::sweep_limit};
  result.sweeps = 2 * scheme.count;
  result.work = static_cast<T>(result.sweeps);
  substeps.store_motion(arrays, velocities);
  substeps.leave_start();
  delassus.store_impulses(problem, delassus.state());
  keep_start();
  delassus.store_impulses(problem, substeps.means());
  return result;
}

}  // namespace STICTION_ISA
}  // namespace stiction::detail
