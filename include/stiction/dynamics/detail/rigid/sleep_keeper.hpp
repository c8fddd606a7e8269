// The stepper's side of sleep: it times the bodies, finds the islands that can stop, and parks the
// keys of their constraints.
#pragma once

#include <cstddef>
#include <span>
#include <tuple>
#include <utility>

#include "stiction/constraints/detail/joint_drive.hpp"
#include "stiction/dynamics/detail/rigid/read_back.hpp"
#include "stiction/dynamics/sleep.hpp"
#include "stiction/dynamics/step_settings.hpp"
#include "stiction/problem/detail/schedule/disjoint_sets.hpp"

namespace stiction::detail {

/// For a stepper without the part Sleeping.
struct NoSleep {
  static constexpr bool enabled = false;

  static bool sleeps(int /*body*/) { return false; }
  static bool stirs(int /*body*/) { return true; }
  static bool wakes(int /*body*/) { return false; }
  static bool waking() { return false; }
  static bool take_wakes() { return false; }
  static void reserve(const Capacity& /*capacity*/) {}
  static void forget() {}
};

template <class T, int Space, class TheStorage>
class SleepKeeper : public Sleepers<T, Space, TheStorage> {
  using Base = Sleepers<T, Space, TheStorage>;
  using Base::at, Base::is, Base::seen, Base::states_, Base::waking_;
  using typename Base::Kept;
  using typename Base::Phase;
  using typename Base::State;

 public:
  using Base::asleep, Base::speed, Base::spin, Base::time, Base::wake, Base::wake_all;
  static constexpr bool enabled = true;

  /// As it was loaded for this step, whether or not it has been woken since.
  bool sleeps(int body) const { return is(body, Phase::asleep); }
  /// A bad index counts as a body that stirs, so that it goes on to be refused.
  bool stirs(int body) const { return body != world && !sleeps(body) && !is(body, Phase::fixed); }

  /// Notes what a joint does to its bodies. Returns its JointState::targets.
  T stir(const auto& joint, const JointState<T, Space>* last, const auto& bodies, FineTime<T> now,
         T step) {
    const auto ends = joint_ends(joint);
    const auto drive = drive_of(joint, bodies.pose(ends[0]), bodies.pose(ends[1]), now, step);
    for (const int body : ends.entries) {
      if (drive.runs || (last != nullptr && last->targets != drive.targets)) this->drive(body);
      if (drive.sprung) this->urge(body);
    }
    return drive.targets;
  }

  /// The same for a constraint that is no joint or contact. False if a body of it sleeps.
  bool admits(const auto& constraint, T step) {
    bool any_sleeps = false, any_stirs = false;
    for_each_body(constraint, [&](int body) {
      any_sleeps = any_sleeps || this->sleeps(body);
      any_stirs = any_stirs || this->stirs(body);
    });
    if (any_sleeps && any_stirs) for_each_body(constraint, [&](int body) { this->wakes(body); });
    if (!any_sleeps && !is_zero(magnitude(constraint.row_bias(step)))) {
      for_each_body(constraint, [&](int body) { this->urge(body); });
    }
    return !any_sleeps;
  }

  void reserve(const Capacity& capacity) {
    states_.reserve(capacity.bodies);
    contacts_.room.reserve(capacity.contacts);
    joints_.room.reserve(capacity.joints);
    blocks_.room.reserve(capacity.blocks);
  }

  void forget() {
    states_.clear();
    for_each_lot([](auto& lot) { lot.size = 0; });
    waking_ = false;
  }

  /// Before the bodies are loaded. False if a setting is out of range.
  bool begin(int bodies, const Vector<T, Space>& gravity) {
    if (!at_most(T(0), time) || !at_most(T(0), speed) || !at_most(T(0), spin)) return false;
    if (seen(bodies)) forget();
    if (!is_zero(magnitude(to_vec(gravity) - gravity_))) wake_all();
    gravity_ = to_vec(gravity);
    while (!seen(bodies - 1) && bodies > 0 && states_.push({})) {
    }
    take_wakes();
    return true;
  }

  /// For each body that sleeps, as it is loaded.
  void watch(int body, const Pose<T, Space>& pose, const Wrench<T, Space>& applied,
             const auto& velocity) {
    if (!undisturbed(body, to_keep(pose, applied), velocity)) wake(body);
  }
  /// For each other body.
  void sort(int body, bool moves, const Pose<T, Space>& pose, const Wrench<T, Space>& applied,
            const auto& velocity) {
    if (!seen(body)) return;
    at(body).phase = moves                                                 ? Phase::awake
                     : undisturbed(body, to_keep(pose, applied), velocity) ? Phase::fixed
                                                                           : Phase::driven;
    any_driven_ = any_driven_ || is(body, Phase::driven);
    at(body).drowsiness.driven = false;
    at(body).drowsiness.urged = !is_zero(magnitude(to_vec<T, rigid_dof<Space>>(applied)));
  }

  /// For a body of which a constraint asks a speed. It wakes, and does not sleep in this step.
  void drive(int body) {
    if (!wakes(body) && seen(body)) at(body).drowsiness.driven = true;
  }
  /// For a body that a constraint may be moving slowly.
  void urge(int body) {
    if (seen(body)) at(body).drowsiness.urged = true;
  }
  /// For a body that has fallen asleep, or that no impulse moves.
  void keep(int body, const Pose<T, Space>& pose, const Wrench<T, Space>& applied) {
    at(body).kept = to_keep(pose, applied);
  }

  /// For a body that is touched, of which it says whether it sleeps. If so, the step is to be begun
  /// again with its island awake.
  bool wakes(int body) {
    if (sleeps(body)) wake(body);
    return sleeps(body);
  }
  bool waking() const { return waking_; }

  /// After the bodies are loaded.
  void wake_what_rests_on_driven() {
    if (!std::exchange(any_driven_, false)) return;
    for_each_lot([&](const auto& lot) {
      for (const Parked& parked : lot.items()) {
        if (stirs(parked.a)) wake(parked.b);
        if (stirs(parked.b)) wake(parked.a);
      }
    });
  }

  /// Carries out the wakes that were asked for, and says whether there were any.
  bool take_wakes() {
    if (!std::exchange(waking_, false)) return false;
    for (int body = 0; seen(body); ++body) {
      if (!sleeps(body) || asleep(body)) continue;
      at(body).phase = Phase::awake;
      at(body).drowsiness.restart();
    }
    for (State& state : states_.items()) state.waking = false;
    for_each_lot([&](auto& lot) {
      const auto all = lot.items();
      lot.size = 0;
      for (const Parked& parked : all) {
        if (sleeps(parked.a) || sleeps(parked.b)) lot.push(parked);
      }
    });
    return true;
  }

  /// Puts the forces of what is parked into their caches again.
  Status carry(auto& forces) const {
    const bool room = carry(contacts_, forces.contacts) && carry(contacts_, forces.manifolds) &&
                      carry(joints_, forces.joints) && carry(blocks_, forces.blocks);
    return {room ? Code::ok : Code::out_of_storage};
  }

  /// After a step that is taken. `added` is its tuple of lists.
  void settle(const auto& bodies, auto& problem, const auto& added,
              const StepSettings<T, Space>& settings) {
    if (!any_drowsy(bodies,
                    {settings.step, time, speed, spin, settings.solver.tolerance, gravity_}))
      return;
    Arena arena(Inside::workspace(problem));
    if (!fall_asleep(arena, problem)) return;
    std::apply([&](const auto&... lists) { (this->park(lists, problem), ...); }, added);
  }

 private:
  /// The key of something that sleeps, and its bodies.
  struct Parked {
    Key key;
    int a, b;
  };

  /// A list that can shrink.
  template <int Capacity::* Count>
  struct Lot {
    ListForEach<TheStorage, Count, Parked> room;
    std::size_t size = 0;

    std::span<const Parked> items() const { return room.items().first(size); }
    void push(const Parked& parked) {
      if (size < room.items().size() || room.push(parked)) room.items()[size++] = parked;
    }
  };

  void for_each_lot(const auto& use) {
    use(contacts_);
    use(joints_);
    use(blocks_);
  }

  static Kept to_keep(const Pose<T, Space>& pose, const Wrench<T, Space>& applied) {
    const auto rest = join(to_vec(pose.position), to_vec<T, rigid_dof<Space>>(applied));
    if constexpr (Space == 2) {
      return join(rest, Vec{pose.angle});
    } else {
      return join(rest, to_vec<T, 4>(pose.orientation.coeffs()));
    }
  }

  bool undisturbed(int body, const Kept& now, const auto& velocity) const {
    return is_zero(magnitude(now - at(body).kept) + magnitude(velocity));
  }

  static bool carry(const auto& lot, auto& cache) {
    if constexpr (requires { cache.pending(); }) {
      KeyCursor cursor;
      for (const Parked& parked : lot.items()) {
        const auto* const value = cursor.find(cache, parked.key);
        if (value != nullptr && !cache.put(parked.key, *value)) return false;
      }
    }
    return true;
  }

  /// Times the bodies, and says whether any has been slow for long enough.
  bool any_drowsy(const auto& bodies, const SleepRule<T, Space>& rule) {
    bool any = false;
    for (int body = 0; seen(body); ++body) {
      if (!is(body, Phase::awake)) continue;
      at(body).drowsiness.update(resized<rigid_dof<Space>>(bodies.velocity(body)),
                                 resized<rigid_dof<Space>>(bodies.motion(body)), rule);
      any = any || drowsy(body);
    }
    return any;
  }

  bool drowsy(int body) const { return at(body).drowsiness.drowsy(time); }

  /// Calls use(body) for those that press on a surface that moves over its own body.
  template <class P>
  static void for_each_on_belt(const P& problem, const auto& use) {
    for_each_index<P::ConstraintTypes::size>([&](auto kind) {
      if constexpr (ContactType<typename P::ConstraintTypes::template At<kind>>) {
        for (const auto& contact : Inside::constraints<kind>(problem)) {
          if (is_zero(magnitude(to_vec(contact.bias))) ||
              is_zero(magnitude(to_vec(contact.impulse))))
            continue;
          for_each_body(contact, [&](int body) {
            if (body != world) use(body);
          });
        }
      }
      return Status{};
    });
  }

  /// Sends the islands to sleep in which all are drowsy, and says whether there were any.
  bool fall_asleep(Arena& arena, const auto& problem) {
    // Body i is node i + 2, and all that is restless is joined to node 1.
    const std::size_t nodes = states_.items().size() + 2;
    DisjointSets sets(arena, nodes);
    const auto firsts = arena.zeroed<int>(nodes, Arena::Use::lent);
    if (arena.failed()) return false;
    sets.add(1);
    for (int body = 0; seen(body); ++body) {
      if (stirs(body)) sets.add(body + 2);
      if (stirs(body) && !(is(body, Phase::awake) && drowsy(body))) sets.join(1, body + 2);
    }
    for_each_on_belt(problem, [&](int body) { sets.join(1, body + 2); });
    for_each_link(problem,
                  [&](int a, int b) { sets.join(a == world ? 0 : a + 2, b == world ? 0 : b + 2); });
    if (sets.finish() == 1) return false;
    for (int body = 0; seen(body); ++body) {
      const int number = sets.number_of(body + 2);
      if (number <= 1) continue;
      if (firsts[number] == 0) firsts[number] = body + 1;
      at(body).phase = Phase::asleep;
      at(body).island = firsts[number] - 1;
    }
    return true;
  }

  template <class X>
  void park(const AddedList<X, TheStorage>& all, const auto& problem) {
    for_each_key(all, problem, [&](Key key, int a, int b) {
      if (!sleeps(a) && !sleeps(b)) return;
      if constexpr (Joint<X>) {
        joints_.push({key, a, b});
      } else if constexpr (ContactType<X>) {
        contacts_.push({key, a, b});
      } else {
        blocks_.push({key, a, b});
      }
    });
  }

  Lot<&Capacity::contacts> contacts_;
  Lot<&Capacity::joints> joints_;
  Lot<&Capacity::blocks> blocks_;
  Vec<T, Space> gravity_{};
  bool any_driven_ = false;
};

}  // namespace stiction::detail
