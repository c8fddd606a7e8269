// The half-implicit step of Negrut, Serban and Tasora, "Posing multibody dynamics with friction and
// contact as a differential complementarity problem", on the user's own bodies:
//
//   v* = v + h M⁻¹ f,     M (v⁺ − v*) = J'γ,     q⁺ = q + h v⁺,
//
// with J and the gaps taken at q. It works on a copy, and writes the bodies last.
#pragma once

#include <concepts>
#include <optional>
#include <span>

#include "stiction/core/detail/tasks.hpp"
#include "stiction/dynamics/free_motion.hpp"
#include "stiction/dynamics/rigid_body.hpp"
#include "stiction/dynamics/step.hpp"
#include "stiction/problem/detail/input.hpp"
#include "stiction/solvers/capacity.hpp"

namespace stiction {

namespace detail {

template <class X, class... Index>
concept Posed = requires(X& x, const X& view, Index... i) {
  BodyTraits<X>::set_pose(x, i..., BodyTraits<X>::pose(view, i...));
};

template <class X>
constexpr bool is_posed_body() {
  if constexpr (is_body<X>()) {
    static_assert(Posed<X> || Posed<X, int>,
                  "stiction: to be stepped, BodyTraits also needs pose and set_pose");
  }
  return BodyType<X> && (Posed<X> || Posed<X, int>);
}

/// A scheme that spans several processes has agree(status), so that all refuse a step or none.
template <class Scheme>
concept SpansProcesses = requires(Scheme& scheme, Status status) { status = scheme.agree(status); };

/// The stepper's work limit, in sweeps, where the settings have none: the larger of a floor, which
/// leaves a hard island room to factorise, and a multiple of `max_sweeps`.
inline constexpr int least_work_limit = 20'000, work_per_sweep_allowed = 2;

/// A scheme with a solve of its own need not have a plan.
auto executor_of(const auto& scheme) {
  if constexpr (requires { scheme.plan().executor; }) {
    return scheme.plan().executor;
  } else {
    return Serial{};
  }
}

}  // namespace detail

/// `MyBody` has BodyTraits with a pose. `Parts` are the types of contacts and joints and, if
/// wanted, a law and a storage, in any order.
template <class MyBody, class... Parts>
class Stepper {
  static constexpr bool sound = detail::is_posed_body<MyBody>();
  using Mass = detail::MassOf<std::conditional_t<sound || BodyType<MyBody>, MyBody, RigidBody<>>>;
  using T = typename Mass::Number;
  using Traits = BodyTraits<MyBody>;
  using Access = detail::Access<MyBody>;
  static constexpr int space = Mass::space;
  static_assert(space == 2 || space == 3, "stiction: the stepper takes rigid bodies or particles");

 public:
  using Step = stiction::Step<Mass, Parts...>;

  /// Both may be changed between steps.
  StepSettings<T, space> settings;
  T time = 0;

  explicit Stepper(const StepSettings<T, space>& initial)
      : settings(detail::copy_of(initial)), step_(initial) {}

  /// Takes one step. `add_constraints(Step&)` adds all its joints and contacts. A scheme may have
  /// solve(problem, bodies, settings, step), if it needs the poses. The scheme's executor also
  /// runs the work on each body, but BodyTraits are only called on this thread.
  template <class Arrays, std::invocable<Step&> Add, class Scheme = Auto>
  StepResult<T> step(Arrays&& bodies, Add&& add_constraints,  // NOLINT(*-missing-std-forward)
                     Scheme&& scheme = Scheme()) {            // NOLINT(*-missing-std-forward)
    const auto threads = detail::executor_of(scheme);
    step_.begin(settings, time, !detail::SpansProcesses<Scheme>);
    Status& status = step_.result_.status;
    if constexpr (sound) {
      const Status loaded = load(bodies);
      // These bodies precede any that `load` refused.
      const Status freed = for_bodies<&Stepper::set_free>(threads);
      status = freed ? loaded : freed;
    }
    if (status) add_constraints(step_);
    if (agreed(scheme, status)) finish(bodies, scheme, threads);
    return step_.result_;
  }

  /// Of the last step taken: each contact's force on its body b, by key.
  const auto& contacts() const { return step_.contacts_; }
  /// Of the last step taken: each joint's JointState, by key.
  const auto& joints() const { return step_.joints_; }
  /// The rows of the last step tried.
  const auto& problem() const { return step_.problem_; }

  /// The key of the contact or joint to which a constraint of problem() belongs, such as a result's
  /// `worst`. None if it was added without a key, or does not exist.
  std::optional<Key> key_of(ConstraintId id) const {
    const Key* const key = step_.key_of(id);
    return key == nullptr ? std::nullopt : std::optional(*key);
  }

  /// Makes room in Growing storage. Within it only a sparse factorisation allocates, and
  /// `add_each` on threads.
  template <class Scheme = Auto>
  Status reserve(const Capacity& capacity, const Scheme& scheme = Scheme()) {
    const Status status = stiction::reserve(step_.problem_, capacity, scheme);
    if (status) step_.reserve_lists(capacity);
    return status;
  }

  /// Forgets the carried forces and the turns of hinges, as after a jump to another state.
  void forget() {
    step_.contacts_.clear();
    step_.joints_.clear();
  }

  /// Replaces the carried forces of all contacts, or the states of all joints, by entries that each
  /// have a `key` and a `value`: from a checkpoint, or from another stepper. A refusal changes
  /// nothing.
  Status remember(const auto& entries) {
    const auto refill = [&](auto& cache) {
      cache.discard();
      int index = 0;
      for (const auto& entry : entries) {
        if (const Status put = cache.put(entry.key, entry.value); !put)
          return Status{put.code, index};
        ++index;
      }
      return cache.commit();
    };
    if constexpr (std::is_same_v<decltype(std::begin(entries)->value), Wrench<T, space>>) {
      return refill(step_.contacts_);
    } else {
      return refill(step_.joints_);
    }
  }

 private:
  template <class Scheme>
  static bool agreed([[maybe_unused]] Scheme& scheme, Status& status) {
    if constexpr (detail::SpansProcesses<Scheme>) status = scheme.agree(status);
    return static_cast<bool>(status);
  }

  /// Solves and, if all goes well, writes the bodies.
  template <class Scheme>
  void finish(auto& bodies, Scheme& scheme, const auto& threads) {
    StepResult<T>& result = step_.result_;
    const Result<T> solved = solve_with(scheme);
    if (solved.status.usable()) {
      step_.read_back();
      if (result.status) result.status = for_bodies<&Stepper::move>(threads);
      if (!agreed(scheme, result.status)) return;

      if constexpr (sound) store(bodies);
      result.skipped += step_.contacts_.commit_first() + step_.joints_.commit_first();
      result.advanced = true;
      time += step_.settings_.step;
    }
    // Across processes the index may count on another rank.
    if (solved.status.jammed() && !detail::SpansProcesses<Scheme>) {
      step_.fail(step_.key_of({solved.status.index, solved.status.kind}), Code::stalled);
    }
    static_cast<Result<T>&>(result) = solved;
  }

  /// The work is out of line and knows no executor, so that it rounds alike under all of them.
  template <Status (Stepper::*Work)(int begin, int end)>
  Status for_bodies(const auto& threads) {
    return detail::for_each_piece(
        threads, {static_cast<int>(step_.before_.items().size())},
        [this](detail::Piece piece) { return (this->*Work)(piece.begin, piece.end); });
  }

  /// Leaves the applied force in the place of the velocity, for `set_free`.
  Status load(const auto& bodies) {
    using namespace detail;
    if (const Code code = check_step_settings(settings); code != Code::ok) return {code};
    if (!finite(time)) return {Code::bad_setting};
    for (int i = 0; i < Access::size(bodies); ++i) {
      const Pose<T, space> pose = pose_of<MyBody>(bodies, i);
      if (const Code code = check_pose(pose); code != Code::ok) return {code, i};
      Body<Mass> body{Access::mass(bodies, i)};
      Vec<T, Mass::dof> before{};
      const Code read = read_body(body.mass, Access::velocity(bodies, i), before.entries);
      if (read != Code::ok) return {read, i};
      const auto applied = with_body<MyBody>(bodies, i, [](const auto&... one) -> Wrench<T, space> {
        if constexpr (requires { Traits::force(one...); }) return Traits::force(one...);
        return {};
      });
      if (!finite(to_vec<T, Mass::dof>(applied))) return {Code::bad_value, i};
      for (int k = 0; k < Mass::dof; ++k) body.velocity[k] = applied[k];
      if (!step_.bodies_.push(body) || !step_.poses_.push(pose) || !step_.before_.push(before)) {
        return {Code::out_of_storage, i};
      }
    }
    return {};
  }

  [[gnu::noinline]] Status set_free(int begin, int end) {
    for (int i = begin; i < end; ++i) {
      Body<Mass>& body = step_.bodies_.items()[i];
      Wrench<T, space> applied;
      for (int k = 0; k < Mass::dof; ++k) applied[k] = body.velocity[k];
      const auto free = free_velocity(body.mass, step_.before_.items()[i], settings.step,
                                      settings.gravity, applied);
      if (!detail::finite(free)) return {Code::out_of_range, i};
      for (int k = 0; k < Mass::dof; ++k) body.velocity[k] = free[k];
    }
    return {};
  }

  Result<T> solve_with(auto& scheme) {
    Settings<T> how = step_.settings_.solver;
    how.step = step_.settings_.step;
    if (!how.work_limit) {
      how.work_limit = maximum(T(detail::least_work_limit),
                               detail::work_per_sweep_allowed * static_cast<T>(how.max_sweeps));
    }
    std::span<Body<Mass>> moving = step_.bodies_.items();
    if constexpr (requires { scheme.solve(step_.problem_, moving, how, std::as_const(step_)); }) {
      return scheme.solve(step_.problem_, moving, how, std::as_const(step_));
    } else {
      return solve(step_.problem_, moving, how, scheme);
    }
  }

  [[gnu::noinline]] Status move(int begin, int end) {
    const auto poses = step_.poses_.items();
    for (int i = begin; i < end; ++i) {
      const auto v = step_.velocity(i);
      Vec<T, detail::rigid_dof<space>> twist{};  // A particle does not turn.
      for (int k = 0; k < Mass::dof; ++k) twist[k] = v[k];
      poses[i] = advanced(poses[i], twist, step_.settings_.step);
      if (detail::check_pose(poses[i]) != Code::ok) return {Code::out_of_range, i};
    }
    return {};
  }

  void store(auto& bodies) const {
    for (int i = 0; i < static_cast<int>(step_.poses().size()); ++i) {
      auto velocity = Access::velocity(bodies, i);
      for (int k = 0; k < Mass::dof; ++k) velocity[k] = step_.bodies_.items()[i].velocity[k];
      // The pose goes first, for traits that keep the velocity in body axes.
      detail::with_body<MyBody>(bodies, i,
                                [&](auto&... one) { Traits::set_pose(one..., step_.poses()[i]); });
      Access::set_velocity(bodies, i, velocity);
    }
  }

  Step step_;
};

}  // namespace stiction
