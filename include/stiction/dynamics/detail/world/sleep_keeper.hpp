// The stepper's side of sleep: it says which bodies a step loads, times them, finds the islands
// that can stop, and parks the forces of their constraints.
//
// A `body` is the user's index, and a `place` is that in the step's copy. They are the same while
// it watches. Otherwise only the bodies that are present are loaded, and a constraint on another
// one calls for that, and for the step to begin again.
#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <tuple>
#include <utility>

#include "stiction/constraints/detail/joint_drive.hpp"
#include "stiction/dynamics/detail/rigid/read_back.hpp"
#include "stiction/dynamics/sleep.hpp"
#include "stiction/dynamics/step_settings.hpp"
#include "stiction/problem/detail/schedule/disjoint_sets.hpp"

namespace stiction::detail {

/// The place of a body that is not loaded.
inline constexpr int absent = (std::numeric_limits<int>::min)() + 1;

template <class T, int Space, class TheStorage, class Carried>
class SleepKeeper : public Sleepers<T, Space, TheStorage> {
  using Base = Sleepers<T, Space, TheStorage>;
  using Base::enter, Base::in, Base::names_, Base::of, Base::present_, Base::states_,
      Base::wake_slot, Base::waking_;
  using typename Base::Kept;
  using typename Base::Phase;
  using typename Base::State;
  using ThePose = Pose<T, Space>;

 public:
  using Base::speed, Base::spin, Base::time, Base::wake, Base::wake_all;
  static constexpr bool enabled = true;

  auto& names() { return names_; }
  const auto& names() const { return names_; }

  // Of bodies as they were loaded for this step, whether or not they have been woken since. A bad
  // index counts as a body that stirs, so that it goes on to be refused.

  bool body_sleeps(int body) const { return phase_of(body) == Phase::asleep; }
  bool body_stirs(int body) const { return is_stirring(phase_of(body)); }
  /// Whether one sleeps, and the other sleeps or is fixed.
  STICTION_INLINE bool rests(int a, int b) const {
    // The places lie closer together than the states.
    const Phase first = watches_ ? phase_at(a) : phase_of(a);
    const Phase second = watches_ ? phase_at(b) : phase_of(b);
    return !is_stirring(first) && !is_stirring(second) &&
           (first == Phase::asleep || second == Phase::asleep);
  }
  bool sleeps(int place) const { return phase_at(place) == Phase::asleep; }
  bool stirs(int place) const { return is_stirring(phase_at(place)); }

  bool watches() const { return watches_; }
  STICTION_INLINE int place_of(int body) const {
    if (watches_ || !names_.has(body)) return body;
    return is_loaded(of(body).rank) ? of(body).rank : absent;
  }
  /// The world stands in for a body that is absent.
  STICTION_INLINE int place_or_world(int body) const {
    const int place = place_of(body);
    return place == absent && names_.has(body) ? world : place;
  }
  int body_at(int place) const { return is_loaded(place) ? loaded_.items()[place].body : place; }
  Handle handle_at(int place) const {
    return is_loaded(place) ? loaded_.items()[place].handle : Handle{};
  }
  std::span<const int> awake() const { return awake_.items(); }
  /// Of all bodies, unless it watches.
  std::span<const ThePose> poses() const { return poses_.items().first(names_.count()); }

  /// Gives a constraint's bodies their places. for_each_body(use) calls use(int&). If one is absent
  /// it returns false, and calls call_for(body) unless nothing stirs. A bad index goes on, to be
  /// refused.
  STICTION_INLINE bool find_places(const auto& for_each_body, const auto& call_for) const {
    if (watches_) return true;
    bool any_absent = false;
    for_each_body([&](int body) { any_absent = any_absent || place_of(body) == absent; });
    if (any_absent) [[unlikely]] {
      bool any_stirs = false, any_bad = false;
      for_each_body([&](int body) {
        any_stirs = any_stirs || body_stirs(body);
        any_bad = any_bad || (body != world && !names_.has(body));
      });
      for_each_body([&](int body) {
        if (any_stirs && !any_bad && place_of(body) == absent) call_for(body);
      });
      if (!any_bad) return false;
    }
    for_each_body([&](int& body) { body = place_or_world(body); });
    return true;
  }

  /// Notes what a joint does to its bodies. Returns its JointState::targets.
  T stir(const auto& joint, const JointState<T, Space>* last, const auto& bodies, FineTime<T> now,
         T step) {
    const auto ends = joint_ends(joint);
    const auto drive = drive_of(joint, bodies.pose(ends[0]), bodies.pose(ends[1]), now, step);
    const bool driven = drive.runs || (last != nullptr && last->targets != drive.targets);
    for (const int place : ends.entries) {
      if (driven && !wakes(place) && is_loaded(place)) at(place).drowsiness.driven = true;
      if (drive.sprung) urge(place);
    }
    return drive.targets;
  }

  /// The same for a constraint that is no joint or contact. False if a body of it sleeps.
  bool admits(const auto& constraint, T step) {
    bool any_sleeps = false, any_stirs = false;
    for_each_body(constraint, [&](int place) {
      any_sleeps = any_sleeps || this->sleeps(place);
      any_stirs = any_stirs || this->stirs(place);
    });
    if (any_sleeps && any_stirs) for_each_body(constraint, [&](int place) { this->wakes(place); });
    if (!any_sleeps && !is_zero(magnitude(constraint.row_bias(step)))) {
      for_each_body(constraint, [&](int place) { this->urge(place); });
    }
    return !any_sleeps;
  }

  /// For a body that is touched, of which it says whether it sleeps. If so, the step is to be begun
  /// again with its island awake.
  bool wakes(int place) {
    if (!sleeps(place)) return false;
    wake_slot(handle_at(place).slot);
    return true;
  }
  bool waking() const { return waking_; }

  /// Carries out the wakes that were asked for, and says whether there were any.
  bool take_wakes(Carried& carried) {
    if (!std::exchange(waking_, false)) return false;
    parked_.unpark(carried, [&](const auto& use) {
      for (const int slot : present_.items()) {
        if (this->in(slot).waking) use(this->in(slot).chains);
      }
    });
    for (const int slot : present_.items()) {
      if (!std::exchange(in(slot).waking, false)) continue;
      in(slot).phase = Phase::awake;
      in(slot).drowsiness.restart();
    }
    return true;
  }

  // Bodies that come and go.

  /// For one that has just been named.
  void admit(int body) {
    if (body == std::ssize(poses_.items())) poses_.push({});
    if (names_.slot_of(body) == std::ssize(states_.items())) states_.push({});
    of(body) = {};
    enter(names_.slot_of(body));
  }
  void release(int body, Carried& carried) {
    wake(body);
    wake_what_rests_on(names_[body]);
    take_wakes(carried);
    const int rank = of(body).rank, last = present_[present_.size() - 1];
    present_[rank] = last;
    in(last).rank = rank;
    present_.shrink(present_.size() - 1);
  }
  void swap(int first, int second) {
    names_.swap(first, second);
    std::swap(poses_.items()[first], poses_.items()[second]);
  }

  void reserve(const Capacity& capacity) {
    const auto reserve_each = [&](auto&... lists) { (lists.reserve(capacity.bodies), ...); };
    reserve_each(names_, states_, present_, poses_, loaded_, awake_);
    parked_.reserve(capacity);
  }

  void forget() {
    parked_.clear();
    present_.clear();
    for (int body = 0; body < names_.count(); ++body) admit(body);
    waking_ = false;
  }

  // Loading the bodies.

  /// False if a setting is out of range. With `all` it watches in any case.
  bool begin(const Vector<T, Space>& gravity, Carried& carried, bool all) {
    if (!at_most(T(0), time) || !at_most(T(0), speed) || !at_most(T(0), spin)) return false;
    if (!is_zero(magnitude(to_vec(gravity) - gravity_))) wake_all();
    gravity_ = to_vec(gravity);
    take_wakes(carried);
    watches_ = all || this->watch;
    loaded_.clear();
    awake_.clear();
    const int count = watches_ ? names_.count() : present_.size();
    for (int place = 0; place < count; ++place) {
      const int body = watches_ ? place : names_.body_in(present_[place]);
      loaded_.push({names_[body], body, of(body).phase});
    }
    return true;
  }
  int count() const { return static_cast<int>(loaded_.items().size()); }

  /// For each body that sleeps.
  void compare(int place, const ThePose& pose, const Wrench<T, Space>& applied,
               const auto& velocity) {
    if (!undisturbed(place, to_keep(pose, applied), velocity)) wake_slot(handle_at(place).slot);
  }
  /// For each other body.
  void sort(int place, bool moves, const ThePose& pose, const Wrench<T, Space>& applied,
            const auto& velocity) {
    Loaded& loaded = loaded_.items()[place];
    State& state = at(place);
    loaded.phase = state.phase = moves ? Phase::awake
                                 : undisturbed(place, to_keep(pose, applied), velocity)
                                     ? Phase::fixed
                                     : Phase::driven;
    state.drowsiness.driven = false;
    state.drowsiness.urged = !is_zero(magnitude(to_vec<T, rigid_dof<Space>>(applied)));
    if (!watches_) poses_.items()[loaded.body] = pose;
    if (state.phase == Phase::fixed) return;
    enter(loaded.handle.slot);
    awake_.push(loaded.body);
    if (state.supports) wake_what_rests_on(loaded.handle);
  }
  /// For a body that has fallen asleep, or that no impulse moves.
  void keep(int place, const ThePose& pose, const Wrench<T, Space>& applied) {
    at(place).kept = to_keep(pose, applied);
    poses_.items()[body_at(place)] = pose;
  }

  // After the solve.

  /// While it watches, the forces that users read include those of the sleepers.
  Status report(auto& forces) const {
    return {!watches_ || parked_.report(forces) ? Code::ok : Code::out_of_storage};
  }

  /// After a step that is taken, and its forces committed.
  void settle(auto& step) {
    const StepSettings<T, Space>& settings = step.settings;
    const bool drowsy = any_drowsy(
        step.bodies, {settings.step, time, speed, spin, settings.solver.tolerance, gravity_});
    const bool fell = drowsy && fall_asleep(step.problem);
    const bool sifts = !watches_ && ++steps_ % sifting_steps == 0;
    if (sifts) {
      for_each_link(step.problem, [&](int a, int b) {
        for (const int place : {a, b}) {
          if (place != world) loaded_.items()[place].touched = true;
        }
      });
    }
    if (!fell && !sifts) return;
    int kept = 0;
    for (const int slot : present_.items()) {
      State& state = in(slot);
      const bool idle =
          sifts && state.phase == Phase::fixed && !loaded_.items()[state.rank].touched;
      state.rank = state.phase == Phase::asleep || idle ? -1 : kept;
      if (state.rank >= 0) present_[kept++] = slot;
    }
    present_.shrink(kept);
    if (fell) std::apply([&](const auto&... lists) { (this->park(lists, step), ...); }, step.added);
  }

  static void archive(auto& self, auto& use) {
    use(self.time, self.speed, self.spin, self.watch, self.names_, self.states_, self.present_,
        self.waking_, self.poses_, self.parked_, self.gravity_, self.steps_);
  }

 private:
  template <class X>
  using List = typename Base::template List<X>;
  struct Loaded {
    Handle handle;
    int body;
    Phase phase;
    bool touched = false;
  };

  /// How often fixed bodies that touch nothing are left out. Each costs a new start when it is met.
  static constexpr unsigned sifting_steps = 64;

  static bool is_stirring(Phase phase) { return phase == Phase::awake || phase == Phase::driven; }
  bool is_loaded(int place) const {
    return static_cast<std::size_t>(place) < loaded_.items().size();
  }
  State& at(int place) { return in(loaded_.items()[place].handle.slot); }
  Phase phase_of(int body) const {
    return names_.has(body) ? of(body).phase : body == world ? Phase::fixed : Phase::awake;
  }
  Phase phase_at(int place) const {
    return is_loaded(place) ? loaded_.items()[place].phase
                            : (place == world ? Phase::fixed : Phase::awake);
  }

  /// For a body that a constraint may be moving slowly.
  void urge(int place) {
    if (is_loaded(place)) at(place).drowsiness.urged = true;
  }

  void wake_what_rests_on(Handle support) {
    if (!std::exchange(in(support.slot).supports, false)) return;
    parked_.for_each([&](const auto& record) {
      if (record.support == support.name) this->wake_slot(record.owner);
    });
  }

  static Kept to_keep(const ThePose& pose, const Wrench<T, Space>& applied) {
    const auto rest = join(to_vec(pose.position), to_vec<T, rigid_dof<Space>>(applied));
    if constexpr (Space == 2) {
      return join(rest, Vec{pose.angle});
    } else {
      return join(rest, to_vec<T, 4>(pose.orientation.coeffs()));
    }
  }

  bool undisturbed(int place, const Kept& now, const auto& velocity) {
    return is_zero(magnitude(now - at(place).kept) + magnitude(velocity));
  }

  /// Times the bodies, and says whether any has been slow for long enough.
  bool any_drowsy(const auto& bodies, const SleepRule<T, Space>& rule) {
    bool any = false;
    for (int place = 0; place < count(); ++place) {
      if (phase_at(place) != Phase::awake) continue;
      auto& drowsiness = at(place).drowsiness;
      drowsiness.update(resized<rigid_dof<Space>>(bodies.velocity(place)),
                        resized<rigid_dof<Space>>(bodies.motion(place)), rule);
      any = any || drowsiness.drowsy(time);
    }
    return any;
  }

  /// Sends the islands to sleep in which all are drowsy, and says whether there were any.
  bool fall_asleep(auto& problem) {
    Arena arena(Inside::workspace(problem));
    // Place i is node i + 2, and all that is restless is joined to node 1.
    const std::size_t nodes = loaded_.items().size() + 2;
    DisjointSets sets(arena, nodes);
    const auto firsts = arena.zeroed<int>(nodes, Arena::Use::lent);
    if (arena.failed()) return false;
    sets.add(1);
    for (int place = 0; place < count(); ++place) {
      if (!stirs(place)) continue;
      sets.add(place + 2);
      if (phase_at(place) != Phase::awake || !at(place).drowsiness.drowsy(time))
        sets.join(1, place + 2);
    }
    for_each_on_belt(problem, [&](int place) { sets.join(1, place + 2); });
    for_each_link(problem,
                  [&](int a, int b) { sets.join(a == world ? 0 : a + 2, b == world ? 0 : b + 2); });
    if (sets.finish() == 1) return false;
    for (int place = 0; place < count(); ++place) {
      const int number = sets.number_of(place + 2), slot = handle_at(place).slot;
      if (number <= 1) continue;
      loaded_.items()[place].phase = in(slot).phase = Phase::asleep;
      in(slot).next = slot;
      if (firsts[number] == 0) firsts[number] = slot + 1;
      std::swap(in(slot).next, in(firsts[number] - 1).next);
    }
    return true;
  }

  template <class X>
  void park(const AddedList<X, TheStorage>& all, const auto& step) {
    for_each_key(all, step.problem, [&](Key key, int a, int b) {
      if (!sleeps(a)) std::swap(a, b);
      if (!sleeps(a)) return;
      const Handle owner = handle_at(a), support = sleeps(b) ? Handle{} : handle_at(b);
      if (support.slot != world) in(support.slot).supports = true;
      if (!parked_.template park<X>(step.carried, at(a).chains, key, owner.slot, support.name))
        wake_slot(owner.slot);
    });
  }

  List<Loaded> loaded_;
  List<int> awake_;
  List<ThePose> poses_;  ///< By body.
  ParkedForces<Carried> parked_;
  Vec<T, Space> gravity_{};
  unsigned steps_ = 0;
  bool watches_ = true;
};

}  // namespace stiction::detail
