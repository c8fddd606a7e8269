// Takes the user's contacts of type X to a step. It is what `add_each` hands out: with a list of
// its own it only reads the step, so that tasks can run at once.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <span>
#include <vector>

#include "stiction/core/detail/tasks.hpp"
#include "stiction/dynamics/detail/impacts/impact_phase.hpp"
#include "stiction/dynamics/detail/rigid/contact_maker.hpp"
#include "stiction/dynamics/detail/world/sleep_keeper.hpp"

namespace stiction::detail {

template <class Points, class Point>
concept RangeOf = requires(const Points& points) {
  { std::begin(points) } -> std::forward_iterator;
  { *std::begin(points) } -> std::convertible_to<const Point&>;
};

template <class Step, class X>
class ContactAdder {
  using Cone = ConeOf<X>;
  using Closest = typename Step::Closest;
  using TheSurface = typename Step::TheSurface;
  using Impacts = typename Step::Impacts;
  using Trail = typename Step::Trail;
  using Note = ContactNote<NumberOf<X>>;

 public:
  ContactAdder(Step* step, MadeContacts<X>* made, Trail* trail, Impacts* impacts)
      : step_(step), made_(made), trail_(trail), impacts_(impacts) {}

  void add(Key key, X contact) { take(key, contact, PlainSurface{}); }
  void add(Key key, X contact, const TheSurface& surface) {
    watch(surface);
    take(key, contact, surface);
  }

  void add(Key key, int a, int b, const Closest& closest, const Cone& cone) {
    take(key, a, b, closest, cone, PlainSurface{});
  }
  void add(Key key, int a, int b, const Closest& closest, const Cone& cone,
           const TheSurface& surface) {
    watch(surface);
    take(key, a, b, closest, cone, surface);
  }

  void add(Key key, int a, int b, const RangeOf<Closest> auto& points, const Cone& cone) {
    add_manifold(key, a, b, points, cone, PlainSurface{});
  }
  void add(Key key, int a, int b, const RangeOf<Closest> auto& points, const Cone& cone,
           const TheSurface& surface) {
    add_manifold(key, a, b, points, cone, surface);
  }

  [[nodiscard]] bool keep(Key key, int a, int b, const Cone& cone) {
    return keep_manifold(key, a, b, cone, PlainSurface{});
  }
  [[nodiscard]] bool keep(Key key, int a, int b, const Cone& cone, const TheSurface& surface) {
    return keep_manifold(key, a, b, cone, surface);
  }

  /// If `add_item` throws, the step is left with the contacts that it had before.
  template <class AddItem, class E>
  static void add_each(Step* step, int count, const AddItem& add_item, const E& executor) {
#if defined(__cpp_exceptions)
    const std::size_t size = step->template list<X>().items().size();
    const auto result = step->result;
    const bool pushes = step->pushes;
    const Trail before = step->trail;
    const Impacts impacts = step->impacts;
    try {
      add_all(step, count, add_item, executor);
    } catch (...) {
      shorten(step->template list<X>(), size);
      shorten(Inside::list<X>(step->problem), size);
      step->result = result;
      step->pushes = pushes;
      step->trail = before;
      step->impacts = impacts;
      throw;
    }
#else
    add_all(step, count, add_item, executor);
#endif
  }

 private:
  using T = NumberOf<X>;
  static constexpr int space = space_of<X>;
  using Shape = KeptManifold<T, space>;

  /// By way of a copy, since a storage's list need only be able to push and to clear.
  static void shorten(auto& list, std::size_t size) {
    const std::vector kept(list.items().begin(), list.items().begin() + size);
    list.clear();
    for (const auto& item : kept) list.push(item);
  }

  template <class AddItem, class E>
  static void add_all(Step* step, int count, const AddItem& add_item, const E& executor) {
    if constexpr (!is_serial<E> && !FixedStorage<typename Step::TheStorage>) {
      if (const Cut cut{count}; cut.pieces() > 1) {
        auto& made = step->template list<X>().made;
        made.resize(wave_size);
        std::array<Impacts, wave_size> impacts{};
        std::array<Trail, wave_size> trails{};
        const auto work = [&](Piece piece) {
          made[piece.slot].clear();
          trails[piece.slot] =
              add_items(step, piece, add_item, &made[piece.slot], &impacts[piece.slot]);
          return &made[piece.slot];
        };
        map_in_order(executor, cut, work, [&](Piece piece, const auto* output) {
          append_all(*step, *output);
          step->trail.note(trails[piece.slot].least_gap, trails[piece.slot].deepest);
          if (impacts[piece.slot] != nullptr) step->impacts = impacts[piece.slot];
          return Status{};
        });
        return;
      }
    }
    const Trail trail = add_items(step, {0, 0, count}, add_item, nullptr, &step->impacts);
    step->trail.note(trail.least_gap, trail.deepest);
  }

  /// Out of line, so that the caller's narrow phase rounds alike for every executor.
  template <class AddItem>
  [[gnu::noinline]] static Trail add_items(Step* step, Piece piece, const AddItem& add_item,
                                           MadeContacts<X>* made, Impacts* impacts) {
    Trail trail;
    ContactAdder adder(step, made, &trail, impacts);
    for (int i = piece.begin; i < piece.end; ++i) add_item(i, adder);
    return trail;
  }

  /// Asks for the impact phase if the surface bounces.
  static void watch(PlainSurface /*surface*/) {}
  void watch(const TheSurface& surface) const {
    if (surface.restitution > 0 && *impacts_ == nullptr && step_->maker(trail_).has_passes()) {
      *impacts_ = &ImpactPhase<Step>::run;
    }
  }

  /// A belt that starts under a load wakes it.
  STICTION_INLINE bool left_asleep([[maybe_unused]] Key key, int a, int b,
                                   [[maybe_unused]] const auto& surface) const {
    if (!step_->sleep.rests(a, b)) return false;
    if constexpr (Step::may_sleep && requires { surface.velocity_a; }) {
      if (!is_zero(magnitude(to_vec(surface.velocity_a) - to_vec(surface.velocity_b)))) {
        const auto* const last = step_->carried.forces.contacts.find(key);
        return last == nullptr || is_zero(magnitude(to_vec(last->force)));
      }
    }
    return true;
  }

  /// Gives two bodies their places. False if the pair is left out. If one is absent it is called
  /// for, provided that in_reach(places), where the world stands in for it.
  STICTION_INLINE bool find_places(Key key, int& a, int& b, const auto& surface,
                                   [[maybe_unused]] const auto& in_reach) const {
    if (left_asleep(key, a, b, surface)) return false;
    if constexpr (Step::may_sleep) {
      const auto both = [&](const auto& use) STICTION_INLINE_LAMBDA {
        use(a);
        use(b);
      };
      const auto& sleep = step_->sleep;
      return sleep.find_places(both, [&](int body) {
        if (in_reach(Vec{sleep.place_or_world(a), sleep.place_or_world(b)})) call_for(body);
      });
    }
    return true;
  }
  STICTION_INLINE auto any_in_reach(const auto& points, const auto& surface) const {
    return [&](Vec<int, 2> places) {
      for (const Closest& point : points) {
        if (step_->maker(trail_).in_reach(places[0], places[1], point, surface)) return true;
      }
      return false;
    };
  }
  [[gnu::noinline]] void call_for(int body) const {
    if constexpr (!FixedStorage<typename Step::TheStorage>) {
      if (made_ != nullptr) return made_->called.push_back(body);
    }
    step_->sleep.wake(body);
  }

  STICTION_FLATTEN void take(Key key, X& contact, const auto& surface) const {
    if (find_places(key, contact.a, contact.b, surface,
                    [](Vec<int, 2> /*places*/) { return true; }))
      step_->maker(trail_).make(key, contact, surface, deliver());
  }
  STICTION_FLATTEN void take(Key key, int a, int b, const Closest& closest, const Cone& cone,
                             const auto& surface) const {
    const std::span<const Closest, 1> one(&closest, 1);
    if (find_places(key, a, b, surface, any_in_reach(one, surface)))
      step_->maker(trail_).template make<X>(key, a, b, closest, cone, surface, deliver());
  }
  STICTION_FLATTEN void take_manifold(Key key, int a, int b, const auto& points, const Cone& cone,
                                      const auto& surface) const {
    static_assert(InUse<decltype(Step::Forces::manifolds)>,
                  "stiction: to take manifolds, Fixed needs a Capacity with `manifolds`");
    step_->maker(trail_).template make_manifold<X>(key, a, b, points, cone, surface, deliver());
  }

  void add_manifold(Key key, int a, int b, const auto& points, const Cone& cone,
                    const auto& surface) const {
    if (!find_places(key, a, b, surface, any_in_reach(points, surface))) return;
    watch(surface);
    take_manifold(key, a, b, points, cone, surface);
    // Across a periodic cell, the arms would need images.
    if constexpr (Step::may_keep && !Step::periodic) {
      if (may_keep(a, b)) note_shape(key, a, b, points, surface);
    }
  }

  STICTION_FLATTEN void note_shape(Key key, int a, int b, const auto& points,
                                   const auto& surface) const {
    const auto up = unit<T, space>(space - 1);
    const int lighter =
        step_->bodies.inverse_mass(a, up) > step_->bodies.inverse_mass(b, up) ? 0 : 1;
    const auto in_reach = [&](const Closest& point) {
      return step_->maker(trail_).in_reach(a, b, point, surface);
    };
    Shape shape;
    if (shape.take(moving(step_->maker(trail_).pair_of(a, b)), points, in_reach, lighter,
                   step_->settings.margin))
      put_shape(key, shape);
  }

  /// Its points have been checked, and lie between bodies of which neither sleeps.
  STICTION_FLATTEN bool keep_manifold(Key key, int a, int b, const Cone& cone,
                                      const auto& surface) const {
    static_assert(Step::may_keep, "stiction: to keep manifolds, list Keeping");
    if (left_asleep(key, a, b, surface)) return true;
    a = step_->sleep.place_of(a);
    b = step_->sleep.place_of(b);
    if (!may_keep(a, b) || !cone.valid()) return false;
    const Shape* const shape = trail_->shapes.find(step_->carried.shapes, key);
    if (shape == nullptr) return false;
    const auto pair = step_->maker(trail_).pair_of(a, b);
    FollowedPoints<T, space> points;
    if (!shape->follow(moving(pair), points)) return false;
    watch(surface);
    const auto deliver_kept = [&](const Note& note, const X& contact) STICTION_INLINE_LAMBDA {
      if constexpr (!FixedStorage<typename Step::TheStorage>) {
        if (made_ != nullptr) return made_->entries.push_back({note, Code::ok, contact});
      }
      push(*step_, note, Code::ok, contact);
    };
    if (!step_->maker(trail_).template remake_manifold<X>(key, pair, *shape, points, cone, surface,
                                                          deliver_kept))
      return false;
    put_shape(key, *shape);
    return true;
  }

  STICTION_INLINE bool may_keep(int a, int b) const {
    const auto& bodies = step_->bodies;
    if (!bodies.known(a) || !bodies.known(b)) return false;
    const auto move = step_->settings.step * (bodies.motion(b) - bodies.motion(a));
    return Shape::may_serve(resized<rigid_dof<space>>(move)) && !step_->motionless(a, b) &&
           !step_->sleep.sleeps(a) && !step_->sleep.sleeps(b);
  }

  STICTION_INLINE MovingPair<T, space> moving(const auto& pair) const {
    const auto& bodies = step_->bodies;
    const T step = step_->settings.step;
    const int a = pair.a, b = pair.b;
    return {{step_->sleep.handle_at(a).name, step_->sleep.handle_at(b).name},
            {Rotor<T, space>::of(bodies.pose(a)), Rotor<T, space>::of(bodies.pose(b))},
            {{step * resized<rigid_dof<space>>(bodies.motion(a)),
              step * resized<rigid_dof<space>>(bodies.motion(b))}},
            pair.centre_a,
            pair.centre_b - pair.centre_a,
            step * (bodies.speed(a) + bodies.speed(b)),
            pair.share};
  }

  STICTION_INLINE void put_shape(Key key, const Shape& shape) const {
    if constexpr (!FixedStorage<typename Step::TheStorage>) {
      if (made_ != nullptr) return made_->shapes.push_back({key, shape});
    }
    step_->carried.shapes.put(key, shape);
  }

  auto deliver() const {
    return [this](const Note& note, Code code, const X& contact) STICTION_INLINE_LAMBDA {
      if (code == Code::ok)
        code = contact.a == contact.b ? Code::same_body : check_constraint(contact);
      if (code == Code::ok && ignores(*step_, contact)) return;
      if constexpr (!FixedStorage<typename Step::TheStorage>) {
        if (made_ != nullptr) return made_->entries.push_back({note, code, contact});
      }
      append(*step_, note, code, contact);
    };
  }

  /// A rigid contact that no impulse can satisfy.
  STICTION_INLINE static bool ignores(const Step& step, const X& contact) {
    if (!step.motionless(contact.a, contact.b)) return false;
    if (step.sleep.sleeps(contact.a) || step.sleep.sleeps(contact.b)) return false;
    if constexpr (HasCompliance<X>) {
      if (!is_zero(contact.compliance[0])) return false;
    }
    return true;
  }

  /// `code` is what the maker said.
  STICTION_INLINE static void append(Step& step, const Note& note, Code code, const X& contact) {
    if (!step.result.status) return;
    if (code == Code::ok && (step.sleep.wakes(contact.a) || step.sleep.wakes(contact.b))) return;
    push(step, note, code, contact);
  }
  STICTION_INLINE static void push(Step& step, const Note& note, Code code, const X& contact) {
    if constexpr (Step::contact_types > 1) {
      if (code == Code::ok && !step.template has_room<false>(step.carried.forces.contacts))
        code = Code::out_of_storage;
    }
    if (code == Code::ok && !Inside::push(step.problem, contact)) code = Code::out_of_storage;
    const Key key = note.key;
    if (code != Code::ok) return step.refuse(&key, code);
    if (!step.template list<X>().push(note)) step.fail(&key, Code::out_of_storage);
    step.pushes = step.pushes || note.pushes();
  }

  STICTION_FLATTEN static void append_all(Step& step, const MadeContacts<X>& made) {
    for (const auto& [note, code, contact] : made.entries) append(step, note, code, contact);
    if constexpr (Step::may_keep) {
      for (const auto& [key, shape] : made.shapes) step.carried.shapes.put(key, shape);
    }
    if constexpr (Step::may_sleep) {
      for (const int body : made.called) step.sleep.wake(body);
    }
  }

  Step* step_;
  MadeContacts<X>* made_;
  Trail* trail_;
  Impacts* impacts_;
};

}  // namespace stiction::detail
