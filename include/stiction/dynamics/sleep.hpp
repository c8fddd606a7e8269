// Sleep, for a stepper that lists it among its parts. An island whose bodies have all been slow for
// a while stops. Its bodies are no longer moved, and its contacts and joints no longer solved, but
// they keep their forces for when it wakes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "stiction/bodies/pose.hpp"
#include "stiction/dynamics/detail/rigid/step_parts.hpp"
#include "stiction/problem/detail/schedule/disjoint_sets.hpp"

namespace stiction {

/// Stepper<MyBody, Contact<...>, Sleep>
struct Sleep {};

template <class MyBody, class... Parts>
class Stepper;
template <FixedMassLayout Mass, class... Parts>
class Step;

/// What a stepper's sleep() returns.
template <class T, int Space, class TheStorage>
class Sleepers {
 public:
  /// An island falls asleep once all its bodies have been below both speeds for this long, in
  /// seconds. If it is infinite, none does.
  T time = T(0.5);
  T speed = T(0.02);  ///< In m/s.
  T spin = T(0.05);   ///< In rad/s.

  /// False for the world, and for a body that the stepper has not seen.
  bool asleep(int body) const { return is(body, Phase::asleep) && !at(at(body).island).waking; }

  /// Wakes a body's island, and starts its time afresh. The stepper does this itself when a body
  /// that is awake touches the island, when a pose, velocity or applied force in it is changed, or
  /// when what it rests on moves.
  void wake(int body) {
    if (!seen(body)) return;
    at(body).slow_for = 0;
    if (asleep(body)) waking_ = at(at(body).island).waking = true;
  }
  void wake_all() {
    for (int body = 0; seen(body); ++body) wake(body);
  }

 private:
  template <class, class...>
  friend class Stepper;
  template <FixedMassLayout, class...>
  friend class Step;

  /// `driven` and `fixed` are for bodies that no impulse moves.
  enum class Phase : std::uint8_t { awake, asleep, driven, fixed };
  using Kept = Vec<T, Space + (Space == 2 ? 1 : 4) + detail::rigid_dof<Space>>;

  struct State {
    Phase phase = Phase::awake;
    bool waking = false;  ///< For the whole island that has this body's number.
    int island = 0;
    T slow_for = 0;
    Kept kept{};  ///< The pose and the applied force, as the last step has left them.
  };

  /// The key of something that sleeps, and its bodies.
  struct Parked {
    Key key;
    int a, b;
  };

  /// A list that can shrink.
  template <int Capacity::* Count>
  struct Lot {
    detail::ListForEach<TheStorage, Count, Parked> room;
    std::size_t size = 0;

    std::span<const Parked> items() const { return room.items().first(size); }
    void push(const Parked& parked) {
      if (size < room.items().size() || room.push(parked)) room.items()[size++] = parked;
    }
  };

  bool seen(int body) const { return static_cast<std::size_t>(body) < states_.items().size(); }
  State& at(int body) { return states_.items()[body]; }
  const State& at(int body) const { return states_.items()[body]; }
  bool is(int body, Phase phase) const { return seen(body) && at(body).phase == phase; }
  /// As it was loaded for this step, whether or not it has been woken since.
  bool sleeps(int body) const { return is(body, Phase::asleep); }
  /// A bad index counts as a body that stirs, so that it goes on to be refused.
  bool stirs(int body) const { return body != world && !sleeps(body) && !is(body, Phase::fixed); }

  bool valid() const {
    return detail::at_most(T(0), time) && detail::at_most(T(0), speed) &&
           detail::at_most(T(0), spin);
  }

  void for_each_lot(const auto& use) {
    use(contacts_);
    use(joints_);
    use(blocks_);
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

  void begin(int bodies, const Vector<T, Space>& gravity) {
    if (seen(bodies)) forget();
    if (!detail::is_zero(detail::magnitude(detail::to_vec(gravity) - gravity_))) wake_all();
    gravity_ = detail::to_vec(gravity);
    while (!seen(bodies - 1) && bodies > 0 && states_.push({})) {
    }
    take_wakes();
  }

  static Kept to_keep(const Pose<T, Space>& pose, const Wrench<T, Space>& applied) {
    using namespace detail;
    const auto rest = join(to_vec(pose.position), to_vec<T, rigid_dof<Space>>(applied));
    if constexpr (Space == 2) {
      return join(rest, Vec{pose.angle});
    } else {
      return join(rest, to_vec<T, 4>(pose.orientation.coeffs()));
    }
  }

  bool undisturbed(int body, const Kept& now, const auto& velocity) const {
    return detail::is_zero(detail::magnitude(now - at(body).kept) + detail::magnitude(velocity));
  }

  /// For each body that does not sleep, as it is loaded.
  void sort(int body, bool moves, const Kept& now, const auto& velocity) {
    if (!seen(body)) return;
    at(body).phase = moves                              ? Phase::awake
                     : undisturbed(body, now, velocity) ? Phase::fixed
                                                        : Phase::driven;
    any_driven_ = any_driven_ || is(body, Phase::driven);
  }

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
      at(body).slow_for = 0;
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
  static bool carry(const auto& lot, auto& cache) {
    if constexpr (requires { cache.pending(); }) {
      detail::KeyCursor cursor;
      for (const Parked& parked : lot.items()) {
        const auto* const value = cursor.find(cache, parked.key);
        if (value != nullptr && !cache.put(parked.key, *value)) return false;
      }
    }
    return true;
  }

  /// Times the bodies, and says whether any has been slow for long enough.
  bool any_drowsy(const auto& bodies, T step) {
    const auto slow = [&]<int Dof>(const Vec<T, Dof>& v) {
      bool below = detail::at_most(norm(v.template segment<0, Space>()), speed);
      if constexpr (Dof > Space) {
        below = below && detail::at_most(norm(v.template segment<Space, Dof - Space>()), spin);
      }
      return below;
    };
    bool any = false;
    for (int body = 0; seen(body); ++body) {
      if (!is(body, Phase::awake)) continue;
      T& slow_for = at(body).slow_for;
      slow_for = slow(bodies.velocity(body)) && slow(bodies.motion(body)) ? slow_for + step : 0;
      any = any || drowsy(body);
    }
    return any;
  }
  bool drowsy(int body) const {
    return at(body).slow_for > 0 && detail::at_most(time, at(body).slow_for);
  }

  /// Sends the islands to sleep in which all are drowsy, and says whether there were any.
  /// `for_each_link(link)` calls link(a, b) for the bodies of the constraints.
  bool fall_asleep(detail::Arena& arena, const auto& for_each_link) {
    // Body i is node i + 2, and all that is restless is joined to node 1.
    const std::size_t nodes = states_.items().size() + 2;
    detail::DisjointSets sets(arena, nodes);
    const auto firsts = arena.zeroed<int>(nodes, detail::Arena::Use::lent);
    if (arena.failed()) return false;
    sets.add(1);
    for (int body = 0; seen(body); ++body) {
      if (stirs(body)) sets.add(body + 2);
      if (stirs(body) && !(is(body, Phase::awake) && drowsy(body))) sets.join(1, body + 2);
    }
    for_each_link([&](int a, int b) { sets.join(a == world ? 0 : a + 2, b == world ? 0 : b + 2); });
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

  void park(auto& lot, Key key, int a, int b) {
    if (sleeps(a) || sleeps(b)) lot.push({key, a, b});
  }

  detail::ListForEach<TheStorage, &Capacity::bodies, State> states_;
  Lot<&Capacity::contacts> contacts_;
  Lot<&Capacity::joints> joints_;
  Lot<&Capacity::blocks> blocks_;
  Vec<T, Space> gravity_{};
  bool waking_ = false, any_driven_ = false;
};

}  // namespace stiction
