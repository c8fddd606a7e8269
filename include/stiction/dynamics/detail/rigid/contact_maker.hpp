// From what the user adds to a contact that is ready for the problem: with its surface, its warm
// start, and the gaps that the solves are to see. It only reads the step, so threads can share one.
//
// A gap that is fed back as a velocity shakes a stack unless every solve converges. So under
// `split`, the solve for velocities sees no overlap, and no gap that the contact's load would close
// within a step. A second solve, for the poses, sees both. No solve sees the slack of slack.hpp.
#pragma once

#include <iterator>
#include <type_traits>
#include <utility>

#include "stiction/dynamics/detail/loop/slack.hpp"
#include "stiction/dynamics/detail/rigid/carried_forces.hpp"
#include "stiction/dynamics/detail/rigid/gap_rule.hpp"
#include "stiction/dynamics/detail/rigid/meeting.hpp"
#include "stiction/dynamics/detail/rigid/step_bodies.hpp"

namespace stiction::detail {

/// Stands for a default Surface, of which nothing need be checked, or even compiled.
struct PlainSurface {
  static constexpr int restitution = 0, dissipation_time = 0;
};

/// Each `make` calls deliver(note, code, contact) for the contacts that come of its arguments. A
/// surface is a Surface, or a PlainSurface.
template <class Law, class Mass, class TheStorage, class Carried, class Cell>
class ContactMaker {
  using T = typename Mass::Number;
  static constexpr int space = Mass::space, dof = Mass::dof;
  using Force = Wrench<T, space>;
  using Forces = decltype(Carried::forces);
  using Closest = geometry::Proximity<T, space>;
  template <class S>
  static constexpr bool given = !std::is_same_v<std::remove_cvref_t<S>, PlainSurface>;
  /// A normal of two spheres that turns less in a step misjudges their gap by under 0.1 % of the
  /// distance of their centres.
  static constexpr T slight_turn = T(0.04);

 public:
  const StepSettings<T, space>* settings;
  const GapRule<T>* rule;
  const StepBodies<Mass, TheStorage>* bodies;
  const Carried* carried;
  ContactTrail<T>* trail;
  [[no_unique_address]] Cell cell;  ///< A PeriodicCell, or NoCell.

  struct Pair {
    int a, b;
    Vec<T, space> centre_a, centre_b;
    T share;  ///< Of the way from a's point to b's.
  };

  template <class X>
  STICTION_INLINE void make(Key key, X& contact, const auto& surface, const auto& deliver) const {
    ContactNote<T> note(key);
    Code code = check<X>(contact.a, contact.b, surface);
    if (code == Code::ok) {
      const Force* const earlier = earlier_force(key);
      code = complete(contact, surface, earlier, earlier == nullptr, note);
    }
    deliver(note, code, contact);
  }

  template <class X>
  STICTION_INLINE void make(Key key, int a, int b, const Closest& closest, const ConeOf<X>& cone,
                            const auto& surface, const auto& deliver) const {
    // A bad index is refused at any gap.
    if (!bodies->known(a) || !bodies->known(b))
      return deliver(ContactNote<T>(key), Code::bad_index, X{});
    if (!in_reach(a, b, closest, surface)) return;
    X contact = contact_at<X>(pair_of(a, b), closest, cone, surface);
    make(key, contact, surface, deliver);
  }

  /// A point starts from the force of its feature. New points share the force that is left.
  template <class X>
  void make_manifold(Key key, int a, int b, const auto& points, const ConeOf<X>& cone,
                     const auto& surface, const auto& deliver) const {
    if (const Code code = check<X>(a, b, surface); code != Code::ok)
      return deliver(ContactNote<T>(key), code, X{});
    // Many pairs are only near, and a key that is not there takes longest to look for.
    if (std::begin(points) == std::end(points)) return;
    using Numbers = typename Forces::Manifold::Force;
    const auto* const last = carried->start(&Forces::manifolds, key, trail->manifolds.entries);
    const Force* const whole = last == nullptr ? earlier_force(key) : nullptr;
    const Pair pair = pair_of(a, b);
    int index = 0;
    for (const Closest& point : points) {
      if (!in_reach(a, b, point, surface)) continue;
      Numbers start{};
      if (const Numbers* const own = last == nullptr ? nullptr : last->find(point.feature, index)) {
        copy(*own, start);
      } else if (last != nullptr || whole != nullptr) {
        start = share_for_new(a, b, points, surface, last, whole);
      }
      ContactNote<T> note(key, index++ == 0 ? Role::first_point : Role::later_point, point.feature);
      X contact = contact_at<X>(pair, point, cone, surface);
      Force earlier = to_wrench<T, space>(start);
      const Code code =
          complete(contact, surface, &earlier, last == nullptr && whole == nullptr, note);
      deliver(note, code, contact);
    }
  }

  /// The same for a KeptManifold, with deliver(note, contact). False, and nothing is delivered, if
  /// the surface is bad or the points are not those of the last step.
  template <class X>
  bool remake_manifold(Key key, const Pair& pair, const auto& shape,
                       const FollowedPoints<T, space>& points, const ConeOf<X>& cone,
                       const auto& surface, const auto& deliver) const {
    if (shape.count() == 0) return true;
    const int a = pair.a, b = pair.b;
    const auto* const last = carried->start(&Forces::manifolds, key, trail->manifolds.entries);
    if (last == nullptr || last->count != shape.count() || check<X>(a, b, surface) != Code::ok)
      return false;
    for (int k = 0; k < shape.count(); ++k) {
      Closest point{.gap = points.gaps[k]};
      STICTION_UNROLL
      for (int axis = 0; axis < space; ++axis) {
        point.normal[axis] = points.normals[axis][k];
        point.point_a[axis] = points.arms[axis][k];
      }
      X contact = make_contact<X>(a, b, point, point.point_a, to_eigen(Vec<T, space>{}),
                                  to_eigen(pair.centre_b - pair.centre_a), cone);
      ContactNote<T> note(key, k == 0 ? Role::first_point : Role::later_point, shape.feature(k));
      Force earlier = to_wrench<T, space>(last->forces[k]);
      complete(contact, surface, &earlier, false, note);
      deliver(note, contact);
    }
    return true;
  }

  /// A gap that is not a number goes on, to be refused.
  STICTION_INLINE bool in_reach(int a, int b, const Closest& closest, const auto& surface) const {
    if (!below(settings->margin, closest.gap)) return true;
    const T speed = speed_at(a, closest.point_a) + speed_at(b, closest.point_b);
    const T ahead = settings->step + absolute(T(surface.dissipation_time));
    return !below(opaque(settings->margin) + ahead * speed, closest.gap);
  }

  /// One point for both bodies keeps angular momentum. Against a fixed body it is the other's own.
  STICTION_INLINE Pair pair_of(int a, int b) const {
    const bool moves = bodies->moves(b);
    return {a, b, to_vec(bodies->pose(a).position), to_vec(bodies->pose(b).position),
            bodies->moves(a) == moves ? T(0.5) : T(moves ? 1 : 0)};
  }

  /// Whether bounces are left to the impact passes.
  bool has_passes() const { return !rule->one_solve && settings->impact_passes > 0; }

  /// Gives a bouncy contact the two gaps of any other.
  template <class X>
  void restore_gaps(X& contact, ContactNote<T>& note) const {
    const bool hidden = note.hides_gap();
    const T gap = note.other_gap = contact.gap;
    if (!hidden) return;
    contact.gap = gap < rounding_of(contact) + rule->slop ? 0 : minimum(gap, stand_off(contact));
  }

  /// What rounding may leave of a gap.
  template <class X>
  STICTION_INLINE T rounding_of(const X& contact) const {
    const auto &centre_a = bodies->pose(contact.a).position,
               &centre_b = bodies->pose(contact.b).position;
    T size = 0;
    STICTION_UNROLL
    for (int k = 0; k < space; ++k) {
      size += absolute(contact.normal[k]) * (absolute(centre_a[k]) + absolute(centre_b[k]));
    }
    if constexpr (requires { contact.arm_b; }) size += magnitude(to_vec(contact.arm_b));
    if constexpr (requires { contact.radius_b; }) size += absolute(contact.radius_b);
    return 16 * epsilon<T> * size;
  }

  /// The gap at which the law keeps a contact that slides: h μ ‖u_t‖ if it is the relaxed one.
  template <class X>
  T stand_off(const X& contact) const {
    if constexpr (HasFriction<ConeOf<X>> && !ExactLaw<Law>) {
      const auto u = velocity_before(contact);
      const T lift = contact.cone.support(u) + u[0] - Law::velocity(contact.cone, u)[0];
      return settings->step * maximum(lift, T(0));
    }
    return 0;
  }

 private:
  /// Of the manifold's `last` forces or, if there are none, of its `whole` force.
  [[gnu::noinline]] auto share_for_new(int a, int b, const auto& points, const auto& surface,
                                       const typename Forces::Manifold* last,
                                       const Force* whole) const {
    using Numbers = typename Forces::Manifold::Force;
    Numbers left = last != nullptr ? last->whole : to_vec<T, Numbers::size()>(*whole);
    int index = 0, count = 0;
    for (const Closest& point : points) {
      if (!in_reach(a, b, point, surface)) continue;
      const Numbers* const own = last == nullptr ? nullptr : last->find(point.feature, index++);
      if (own != nullptr) left = left - *own;
      count += own == nullptr ? 1 : 0;
    }
    return (1 / static_cast<T>(count)) * left;
  }

  STICTION_INLINE auto velocity_before(const auto& contact) const {
    return contact_velocity<dof>(contact, bodies->motion(contact.a), bodies->motion(contact.b));
  }

  STICTION_INLINE const Force* earlier_force(Key key) const {
    return carried->start(&Forces::contacts, key, trail->contacts.entries);
  }

  template <class X>
  STICTION_INLINE Code check(int a, int b, const auto& surface) const {
    if (!bodies->known(a) || !bodies->known(b)) return Code::bad_index;
    if constexpr (given<decltype(surface)>) return check_surface<X>(surface);
    return Code::ok;
  }

  STICTION_INLINE T speed_at(int body, const Vector<T, space>& point) const {
    return bodies->speed_at(body, to_vec(cell.nearest(point, bodies->pose(body).position)));
  }

  /// A pair and its points, where they meet.
  struct Ahead {
    Pair pair;
    Closest closest;
  };

  template <class X>
  STICTION_INLINE X contact_at(const Pair& now, const Closest& points, const ConeOf<X>& cone,
                               const auto& surface) const {
    static_assert(Isotropic<ConeOf<X>>, "stiction: this cone needs a tangent; add a FramedContact");
    const bool bounces = surface.restitution > 0;
    Pair pair = now;
    Closest closest = points;
    if (!is_zero(points.time) || (points.radius_b > 0 && points.gap > 0 &&
                                  (bounces || may_miss(now, points)))) [[unlikely]] {
      const Ahead ahead = look_ahead(now, points, bounces);
      pair = ahead.pair;
      closest = ahead.closest;
    }
    auto centre_a = to_vec(cell.nearest(to_eigen(pair.centre_a), closest.point_a));
    auto centre_b = to_vec(cell.nearest(to_eigen(pair.centre_b), closest.point_b));
    const auto on_a = to_vec(closest.point_a), across = to_vec(closest.point_b) - on_a;
    if (bounces && closest.gap > 0) {  // They do it where they meet, each at its own point.
      centre_a = centre_a + pair.share * across;
      centre_b = centre_b + (pair.share - 1) * across;
    }
    return make_contact<X>(now.a, now.b, closest, to_eigen(on_a + pair.share * across),
                           to_eigen(centre_a), to_eigen(centre_b), cone);
  }

  /// Whether two spheres are fast enough for their normal to turn.
  STICTION_INLINE bool may_miss(const Pair& pair, const Closest& closest) const {
    return rule->horizon * (bodies->speed(pair.a) + bodies->speed(pair.b)) >
           slight_turn * closest.radius_b;
  }

  /// For bodies that have yet to meet.
  [[gnu::noinline]] STICTION_FLATTEN Ahead look_ahead(Pair pair, Closest closest,
                                                      bool bounces) const {
    const auto traveller = [&](int body, const Vec<T, space>& centre, const auto& point) {
      return Traveller<T, space, dof>{to_vec(cell.nearest(to_eigen(centre), point)),
                                      bodies->motion(body)};
    };
    auto a = traveller(pair.a, pair.centre_a, closest.point_a);
    auto b = traveller(pair.b, pair.centre_b, closest.point_b);
    meet(closest, a, b, rule->horizon, bounces);
    pair.centre_a = a.centre;
    pair.centre_b = b.centre;
    return {pair, closest};
  }

  template <class X>
  STICTION_INLINE Code complete(X& contact, const auto& surface, const Force* earlier, bool is_new,
                                ContactNote<T>& note) const {
    if (!finite(contact.gap)) return Code::bad_value;
    bool spring = false, soft = false;
    if constexpr (HasCompliance<X>) {
      if constexpr (given<decltype(surface)>) spring = finite(surface.stiffness);
      soft = !is_zero(contact.compliance[0]);
    }
    if (contact.gap < trail->least_gap) [[unlikely]] {
      if (!spring && !soft && (bodies->moves(contact.a) || bodies->moves(contact.b)))
        trail->note(contact.gap, note.key);
    }
    const bool split = rule->push_out == PushOut::split && !spring && !soft;
    const bool closes = rule->closes_noise && !spring && !soft;
    const T rounding = closes ? rounding_of(contact) : 0,
            noise = closes ? rounding + rule->slop : 0;
    // Redundant contacts disagree if only some lose their gaps, so the solve for poses sees more.
    if (absolute(contact.gap) < (split ? rounding : noise)) contact.gap = 0;
    T bounce = 0, restitution = 0;
    [[maybe_unused]] T cohesion = 0;
    if constexpr (given<decltype(surface)>) {
      if (!contact.cone.valid()) return Code::bad_cone;
      if constexpr (HasCohesion<ConeOf<X>>) {
        cohesion = contact.cone.cohesion + cohesion_of(contact, surface, earlier);
        contact.cone.cohesion += settings->step * surface.cohesion;  // For the warm start.
      }
      write_surface(contact, surface, [&] { return velocity_before(contact); }, *settings);
      if (has_passes() && !soft) {
        restitution = surface.restitution;
      } else if (surface.restitution > 0) {
        bounce = bounce_of<dof>(contact, surface.restitution, bodies->approach(contact.a),
                                bodies->approach(contact.b), *settings);
      }
    }
    if (earlier != nullptr) warm_start(contact, *earlier, settings->warm_start * settings->step);
    if constexpr (given<decltype(surface)> && HasCohesion<ConeOf<X>>)
      contact.cone.cohesion = cohesion;

    T gap = note.other_gap = contact.gap;
    if (spring) return Code::ok;
    T slack = 0;
    if (rule->push_out != PushOut::soft || soft) {
      if (rule->slack > 0 && gap > 0 && earlier != nullptr && !soft) {
        slack = slack_of(contact, *earlier);
        if (slack > 0)
          gap -= hidden_share<T> * minimum(slack, maximum(gap - stand_off(contact), T(0)));
      }
      note.other_gap = contact.gap = rigid_gap(gap, bounce, T(surface.dissipation_time), *settings);
    } else if (bounce < 0) {
      // A gap would be taken for overlap, so the surface itself moves.
      add_to_bias(contact, bounce * to_vec(contact.normal));
      note.other_gap = contact.gap = minimum(gap, T(0));
    }
    if (is_new || rule->separating) [[unlikely]]
      note.set_pushes(rule->push_out == PushOut::soft && !soft && gap < -rule->sag);
    if (split) {
      // A contact that is beyond its slack must shed its load, or the two solves would never agree.
      if (gap < noise || bounce < 0) {
        contact.gap = settings->step * bounce;
      } else if (slack <= noise && earlier != nullptr && gap < closed_by(*earlier, contact)) {
        contact.gap = minimum(gap, stand_off(contact));
      }
      note.set_pushes(absolute(note.other_gap - contact.gap) > noise);
    }
    if (restitution > 0) {
      const T seen = std::exchange(contact.gap, note.other_gap);
      note.set_bounces(restitution, seen != contact.gap);
    }
    return Code::ok;
  }

  /// As an impulse, or 0 beyond its range. A bond also spans what its pull would close in a step,
  /// so that the solver's errors do not break it. Without a bond that would create energy. A pair
  /// has one if it bore a force in the last step, or touched at its start.
  template <class X>
  T cohesion_of(const X& contact, const Surface<T, space>& surface, const Force* earlier) const {
    const T parting = bodies->normal_velocity(contact);
    const bool bonded = earlier != nullptr && (magnitude(to_vec(earlier->force)) > 0 ||
                                               contact.gap <= settings->step * parting);
    const T closed = bonded ? closed_by({surface.cohesion * contact.normal}, contact) : 0;
    const T range = maximum(surface.cohesion_range, closed) + rounding_of(contact) + rule->slop +
                    (earlier != nullptr ? slack_of(contact, *earlier) : 0);
    return contact.gap <= range ? settings->step * surface.cohesion : 0;
  }

  /// A contact has slack as far as it bears more than its bodies' own weight.
  template <class X>
  T slack_of(const X& contact, const Force& force) const {
    return minimum(rule->slack, maximum(closed_by(force, contact) - rule->fall, T(0)));
  }

  /// How far the two bodies would come nearer in a step, were this force missing.
  template <class X>
  T closed_by(const Force& force, const X& contact) const {
    const auto normal = to_vec(contact.normal);
    return settings->step * settings->step * absolute(dot(to_vec(force.force), normal)) *
           (bodies->inverse_mass(contact.a, normal) + bodies->inverse_mass(contact.b, normal));
  }
};

}  // namespace stiction::detail
