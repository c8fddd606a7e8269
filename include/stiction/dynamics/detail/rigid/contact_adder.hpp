// Takes the user's contacts of type X to a step. It is what `add_each` hands out: with a list of
// its own it only reads the step, so that tasks can run at once.
#pragma once

#include <concepts>
#include <iterator>

#include "stiction/dynamics/detail/rigid/contact_maker.hpp"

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

 public:
  ContactAdder(Step* step, MadeContacts<X>* made, KeyCursors* cursors)
      : step_(step), made_(made), cursors_(cursors) {}

  void add(Key key, X contact) { take(key, contact, PlainSurface{}); }
  void add(Key key, X contact, const TheSurface& surface) { take(key, contact, surface); }

  void add(Key key, int a, int b, const Closest& closest, const Cone& cone) {
    take(key, a, b, closest, cone, PlainSurface{});
  }
  void add(Key key, int a, int b, const Closest& closest, const Cone& cone,
           const TheSurface& surface) {
    take(key, a, b, closest, cone, surface);
  }

  void add(Key key, int a, int b, const RangeOf<Closest> auto& points, const Cone& cone) {
    take_manifold(key, a, b, points, cone, PlainSurface{});
  }
  void add(Key key, int a, int b, const RangeOf<Closest> auto& points, const Cone& cone,
           const TheSurface& surface) {
    take_manifold(key, a, b, points, cone, surface);
  }

 private:
  STICTION_FLATTEN void take(Key key, X& contact, const auto& surface) const {
    if (step_->asleep(contact.a, contact.b)) return;
    step_->maker(cursors_).make(key, contact, surface, deliver());
  }
  STICTION_FLATTEN void take(Key key, int a, int b, const Closest& closest, const Cone& cone,
                             const auto& surface) const {
    if (step_->asleep(a, b)) return;
    step_->maker(cursors_).template make<X>(key, a, b, closest, cone, surface, deliver());
  }
  STICTION_FLATTEN void take_manifold(Key key, int a, int b, const auto& points, const Cone& cone,
                                      const auto& surface) const {
    static_assert(InUse<decltype(Step::Forces::manifolds)>,
                  "stiction: to take manifolds, Fixed needs a Capacity with `manifolds`");
    if (step_->asleep(a, b)) return;
    step_->maker(cursors_).template make_manifold<X>(key, a, b, points, cone, surface, deliver());
  }

  auto deliver() const {
    return [this](const ContactNote<NumberOf<X>>& note, Code code, const X& contact)
               STICTION_INLINE_LAMBDA {
                 if (code == Code::ok)
                   code = contact.a == contact.b ? Code::same_body : check_constraint(contact);
                 if (code == Code::ok && step_->ignores(contact)) return;
                 if constexpr (!FixedStorage<typename Step::TheStorage>) {
                   if (made_ != nullptr) return made_->entries.push_back({note, code, contact});
                 }
                 step_->append(note, code, contact);
               };
  }

  Step* step_;
  MadeContacts<X>* made_;
  KeyCursors* cursors_;
};

}  // namespace stiction::detail
