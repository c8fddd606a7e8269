// All that a step holds. Users reach it through a Step, and the parts of a stepper directly.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>

#include "stiction/dynamics/detail/impacts/separation.hpp"
#include "stiction/dynamics/detail/joints/step_joints.hpp"
#include "stiction/dynamics/detail/loop/island_groups.hpp"
#include "stiction/dynamics/detail/loop/overload.hpp"
#include "stiction/dynamics/detail/loop/pace.hpp"
#include "stiction/dynamics/detail/loop/slack.hpp"
#include "stiction/dynamics/detail/rigid/contact_adder.hpp"
#include "stiction/dynamics/detail/rigid/turning_contacts.hpp"
#include "stiction/dynamics/detail/world/event_keeper.hpp"
#include "stiction/dynamics/detail/world/joint_breaker.hpp"
#include "stiction/dynamics/detail/world/no_sleep.hpp"
#include "stiction/dynamics/detail/world/sleep_keeper.hpp"
#include "stiction/geometry/periodic_cell.hpp"

namespace stiction::detail {

template <class Mass, class... Parts>
struct StepData {
  using TheMass = Mass;
  using T = typename Mass::Number;
  static constexpr int space = Mass::space;
  static constexpr int dof = Mass::dof;
  static constexpr bool may_sleep = is_among<Sleeping, Parts...>;
  static constexpr bool periodic = is_among<Periodic, Parts...>;
  static constexpr bool has_events = is_among<Events, Parts...>;
  static constexpr bool may_break = is_among<Breaking, Parts...>;
  static constexpr bool may_keep = is_among<Keeping, Parts...>;
  using Cell = std::conditional_t<periodic, geometry::PeriodicCell<T, space>, NoCell>;
  using TheProblem = typename decltype(problem_for<Mass, Parts...>())::type;
  using TheStorage = typename TheProblem::Storage;
  static constexpr bool may_substep = !requires { requires TheStorage::without_substeps; };
  using Forces = CarriedForces<T, space, TheStorage, Parts...>;
  using Carried = ForcesAndStarts<Forces, may_substep>;
  using Closest = geometry::Proximity<T, space>;
  using TheSurface = Surface<T, space>;
  using FirstContact = detail::FirstContact<Parts...>;
  using Trail = std::conditional_t<may_keep, KeepingTrail<T>, ContactTrail<T>>;
  using Impacts = void (*)(StepData&, StepBudget<T>*);
  using TheClusterRoom = ClusterRoom<Mass, typename TheProblem::ConstraintTypes, TheStorage>;
  static constexpr int contact_types = (int{ContactType<Parts>} + ... + 0);
  static constexpr bool follows_contacts =
      contact_types > 0 && Forces::template has_room<&Capacity::turning>;
  static constexpr bool separates = contact_types > 0 && !FixedStorage<TheStorage>;
  static constexpr bool has_user_joints = (UserJoint<Parts> || ...);
  static constexpr bool has_joints = (Joint<Parts> || ...);
  static constexpr bool hands_over = contact_types > 0 && may_substep &&
                                     (!FixedStorage<TheStorage> ||
                                      requires { requires TheStorage::names_newton; });
  static constexpr bool has_groups = has_joints || hands_over;
  static constexpr bool has_names =
      !FixedStorage<TheStorage> || may_sleep || has_events || may_break || may_keep;
  template <class X>
  using Added = AddedList<X, TheStorage>;

  StepData() = default;
  explicit StepData(const StepSettings<T, space>& initial) : settings(copy_of(initial)) {}

  T travel(int body, T radius) const {
    body = sleep.place_of(body);
    if (!bodies.known(body)) return 0;
    T speed = bodies.speed(body);
    if constexpr (dof > space)
      speed += radius * norm(bodies.velocity(body).template segment<space, dof - space>());
    return settings.step * speed;
  }

  template <class X>
  ContactAdder<StepData, X> contacts() {
    return {this, nullptr, &trail, &impacts};
  }
  ContactMaker<typename TheProblem::Law, Mass, TheStorage, Carried, Cell> maker(
      ContactTrail<T>* own) const {
    return {&settings, &rule, &bodies, &carried, own, cell};
  }

  bool find_places(const auto& for_each_body) {
    return sleep.find_places(for_each_body, [this](int body) { sleep.wake(body); });
  }

  template <class J>
  void add_joint(Key key, const J& joint) {
    if constexpr (may_sleep) {
      if (!sleep.watches()) {
        J placed = joint;
        if (find_places([&](const auto& use) { change_joint_ends(placed, use); }))
          StepJoints<StepData>(*this).add(key, placed);
        return;
      }
    }
    StepJoints<StepData>(*this).add(key, joint);
  }

  /// Says whether it is in the problem.
  template <class X>
  bool add_block(const Key* key, const X& constraint) {
    if constexpr (may_sleep) {
      if (!sleep.watches()) {
        X placed = constraint;
        return find_places([&](const auto& use) { change_each_body(placed, use); }) &&
               add_placed(key, placed);
      }
    }
    return add_placed(key, constraint);
  }
  template <class X>
  bool add_placed(const Key* key, const X& constraint) {
    // Otherwise it is the solve that finds a bad index.
    if ((settings.skip_refused || key != nullptr) &&
        !indices_exist(constraint, bodies.count(), dof)) {
      refuse(key, Code::bad_index);
      return false;
    }
    if constexpr (may_sleep) {
      if (!sleep.admits(constraint, settings.step)) return false;
    }
    const Status taken = problem.add(constraint);
    if (!taken) refuse(key, taken.code);
    return static_cast<bool>(taken);
  }

  std::size_t contact_count() const {
    const int count = (count_in<false>(std::get<Added<Parts>>(added)) + ... + 0);
    return static_cast<std::size_t>(count);
  }

  /// For one more joint, or contact. Each type has a list of its own, but they share the cache.
  template <bool OfJoints>
  bool has_room([[maybe_unused]] auto& cache) {
    if constexpr (FixedStorage<TheStorage>) {
      return cache.reserve((count_in<OfJoints>(std::get<Added<Parts>>(added)) + ... + 1));
    }
    return true;
  }

  void begin(const StepSettings<T, space>& given, FineTime<T> now, bool with_masses,
             PushOut push_out, int least_substeps, bool one_solve, RowsFor purpose) {
    remake(settings, given);
    time = now;
    rule =
        rule.of(given, push_out, Inside::rest(problem) != Resting::none, one_solve, least_substeps);
    masses_known = with_masses;
    substeps = least_substeps;
    rows_for = purpose;
    pushes = false;
    impacts = nullptr;
    trail = {};
    result = {};
    problem.clear();
    bodies.clear();
    jointed.clear();
    breaker.begin();
    carried.for_each_cache([](auto& cache) { cache.discard(); });
    std::apply([](auto&... all) { (all.clear(), ...); }, added);
  }

  /// Under substeps, after begin().
  void keep_pace(const Pace<T>& pace, bool separating) {
    rule.separating = separating;
    usual_step = pace.usual_step(settings.step);
    settings.warm_start *= pace.trust(settings.step);
  }

  /// Under any other scheme.
  void keep_slack(T slack) {
    rule.slack = slack;
    rule.fall = fall_in_step(settings);
    Inside::built_up(problem) = slack > 0;
  }

  /// All but the problem.
  void reserve_lists(const Capacity& capacity) {
    bodies.reserve(capacity.bodies);
    jointed.reserve(capacity.bodies);
    groups.reserve(capacity);
    overload.reserve(capacity.bodies);
    carried.reserve(capacity);
    events.reserve(capacity.contacts);
    breaker.reserve(capacity.joints);
    impact_totals.reserve(capacity);
    turning.reserve(capacity);
    cluster_room.reserve(capacity);
    sleep.reserve(capacity);
    (list<Parts>().reserve(Joint<Parts>         ? capacity.joints
                           : ContactType<Parts> ? capacity.contacts
                                                : capacity.blocks),
     ...);
  }

  /// Null if the constraint has no key.
  const Key* key_of([[maybe_unused]] ConstraintId id) const {
    using Types = typename TheProblem::ConstraintTypes;
    const Key* key = nullptr;
    ((key = key != nullptr ? key : key_in<Types>(std::get<Added<Parts>>(added), id)), ...);
    return key;
  }

  /// For a constraint of which nothing was added, so that the step can go on without it.
  [[gnu::noinline]] void refuse(const Key* key, Code code) {
    note(key, code, settings.skip_refused);
    if (!settings.skip_refused) return;
    ++result.skipped;
    Inside::forget_refusal(problem);
  }

  /// Refuses the step, unless the code is ok.
  void fail(const Key* key, Code code) { note(key, code, false); }

  /// Keeps the first refusal, and the first constraint skipped.
  [[gnu::noinline]] void note(const Key* key, Code code, bool skipped) {
    Code& first = skipped ? result.skipped_code : result.status.code;
    if (code == Code::ok || first != Code::ok) return;
    first = code;
    if (key != nullptr) (skipped ? result.skipped_key : result.culprit) = *key;
  }

  template <class X>
  auto& list() {
    static_assert((std::is_same_v<X, Parts> || ...),
                  "stiction: the stepper does not list this type of joint or contact");
    return std::get<Added<X>>(added);
  }

  void for_each_list(const auto& use) const {
    std::apply([&](const auto&... all) { (use(all), ...); }, added);
  }

  void for_each_joint_list(const auto& use) {
    const auto of_joints = [&]<class X>([[maybe_unused]] Added<X>& all) {
      if constexpr (Joint<X>) use(all);
    };
    std::apply([&](auto&... all) { (of_joints(all), ...); }, added);
  }

  STICTION_INLINE bool motionless(int a, int b) const {
    return masses_known && !bodies.moves(b) && !bodies.moves(a);
  }

  StepSettings<T, space> settings;
  FineTime<T> time;
  T usual_step = 0;
  [[no_unique_address]] Cell cell;
  GapRule<T> rule;
  int substeps = 0;                       ///< The least, under Substeps.
  RowsFor rows_for = RowsFor::one_solve;  ///< Of its joints.
  bool masses_known = true;   ///< Not where some bodies are ghosts of another process's.
  bool pushes = false;        ///< Whether some contact calls for a second solve.
  Impacts impacts = nullptr;  ///< Set if some contact may bounce.
  Trail trail;
  StepResult<T> result;
  TheProblem problem;
  StepBodies<Mass, TheStorage> bodies;
  [[no_unique_address]] std::conditional_t<has_joints, JointedBodies<Mass, TheStorage>,
                                           NoJointedBodies> jointed;
  [[no_unique_address]] std::conditional_t<has_groups, IslandGroups<TheProblem, Mass>,
                                           NoIslandGroups> groups;
  [[no_unique_address]] std::conditional_t<hands_over, Overload<Mass, TheStorage>, NoOverload>
      overload;
  std::tuple<Added<Parts>...> added;
  Carried carried;
  [[no_unique_address]] std::conditional_t<follows_contacts, TurningContacts<Mass, TheProblem>,
                                           NoTurningContacts> turning;
  [[no_unique_address]] std::conditional_t<
      may_sleep, SleepKeeper<T, space, TheStorage, Carried>,
      NoSleep<std::conditional_t<has_names, Names<TheStorage>, NoNames>>> sleep;
  [[no_unique_address]] std::conditional_t<has_events, EventKeeper<T, space, TheStorage>, NoEvents>
      events;
  [[no_unique_address]] std::conditional_t<may_break, JointBreaker<T, space, TheStorage>, NoBreaker>
      breaker;
  [[no_unique_address]] PerConstraint<BesideConstraint, TheStorage,
                                      typename TheProblem::ConstraintTypes> impact_totals;
  [[no_unique_address]] std::conditional_t<FixedStorage<TheStorage> || contact_types == 0,
                                           NoClusterRoom, TheClusterRoom> cluster_room;
};

}  // namespace stiction::detail
