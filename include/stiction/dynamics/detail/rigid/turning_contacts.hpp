// Contacts whose normals and arms turn. With their changes Δn and Δρ over a step, which the last
// steps show, the two points part by h (u + c) in place of h u:
//
//   c = (ω_b × Δρ_b − ω_a × Δρ_a + n (Δn·u)) / 2.
//
// A whole step takes c as a bias, as it does for a joint. In n substeps the contact has its mean
// normal and arms, those at (n − 1) / 2n of the step, and the bias c / n + (2k + 1 − n) c / n in
// substep k. That is the u of rows which are made anew in each, to the first order.
#pragma once

#include <type_traits>

#include "stiction/dynamics/detail/rigid/contact_place.hpp"
#include "stiction/dynamics/detail/rigid/step_bodies.hpp"

namespace stiction::detail {

/// Stands in where there is no room to follow contacts.
struct NoTurningContacts {
  static void reserve(const Capacity& /*capacity*/) {}
  static void forget() {}
  static void commit() {}
  static void archive(auto& /*self*/, auto& /*use*/) {}
  static void follow(const auto&... /*as for TurningContacts*/) {}
  static void cut(const auto&... /*as for TurningContacts*/) {}
  static void for_each_ramp(const auto&... /*as for TurningContacts*/) {}
};

/// The indices of constraints in a problem that is the step's own.
struct WholeStep {
  template <int Kind>
  static int index_of(int index) {
    return index;
  }
};

template <class Mass, class P>
class TurningContacts {
  using T = typename Mass::Number;
  using Types = typename P::ConstraintTypes;
  using Room = typename StorageForEach<typename P::Storage, &Capacity::turning>::type;
  using Bodies = StepBodies<Mass, typename P::Storage>;
  static constexpr int space = Mass::space, dof = Mass::dof;
  using V = Vec<T, space>;
  /// The normal, and the two arms.
  using Place = Mat<T, 3, space>;

  /// In radians a step. A slower contact errs by less than this in each radian that it turns.
  static constexpr T least_turn = T(3e-4);

 public:
  void reserve(const Capacity& capacity) {
    seen_.reserve(capacity.contacts);
    turning_.reserve(capacity.contacts);
  }
  void forget() { seen_.clear(); }
  /// Once the step is taken.
  void commit() {
    seen_.commit_first();
    last_step_ = step_;
  }
  static void archive(auto& self, auto& use) { use(self.seen_, self.last_step_); }

  /// Finds the contacts that turn steadily. `added` is the step's tuple of lists. `with_spheres`
  /// says whether that includes a SphereContact.
  [[gnu::noinline]] STICTION_FLATTEN void follow(P& problem, const auto& added,
                                                 const Bodies& bodies, T step, bool wanted,
                                                 bool with_spheres) {
    seen_.discard();
    turning_.clear();
    step_ = step;
    if (!wanted) return;
    for_each_kind<Types::size>([&](auto kind) {
      using X = typename Types::template At<kind>;
      if constexpr (HasArms<X> || HasRadii<X>) {
        if (HasRadii<X> && !with_spheres) return;
        const auto notes = std::get<AddedList<X, typename P::Storage>>(added).items();
        const auto contacts = Inside::constraints<kind>(problem);
        KeyCursor cursor;
        const T least = least_turn * least_turn / (step * step);
        bool lively = false;
        for (int i = 0; i < std::ssize(notes); ++i) {
          const X& contact = contacts[i];
          if (notes[i].role() != Role::later_point) lively = is_lively(contact, bodies, least);
          if (!lively || (contact.gap > 0 && is_zero(magnitude(to_vec(contact.impulse))))) continue;
          note(contact, {i, kind}, notes[i].key + mix_bits(notes[i].feature()), bodies, cursor);
        }
      }
    });
  }

  /// Makes those that are in `group` ready for so many substeps.
  void cut(P& problem, const auto& group, int substeps) const {
    const T share = 1 / static_cast<T>(substeps), mean = (1 - share) / 2;
    for_each(group, [&](auto kind, int index, const Turning& one) {
      auto& contact = Inside::constraints<kind>(problem)[index];
      for (int k = 0; k < space; ++k) contact.bias[k] = one.bias[k] + share * one.drift[k];
      if (substeps == 1) return;
      const Seen& seen = seen_.pending()[one.seen].value;
      set_place(contact, seen.place + scaled(mean, seen.change) +
                             scaled(mean * (1 + 2 * mean) / 6, one.bend));
    });
  }

  /// Calls use(kind, index, the growth of its bias over the step).
  void for_each_ramp(const auto& group, const auto& use) const {
    for_each(group, [&](auto kind, int index, const Turning& one) {
      using Rows = RowsOf<ConeOf<typename Types::template At<kind>>>;
      Rows rows{};
      for (int k = 0; k < minimum(space, int{Rows::size()}); ++k) rows[k] = one.ramp[k];
      use(kind, index, rows);
    });
  }

 private:
  struct Seen {
    Place place;
    Place change;  ///< Over the step that has led to it.

    static void archive(auto& self, auto& use) { use(self.place, self.change); }
  };
  struct Turning {
    ConstraintId id;
    int seen;
    V bias, drift;  ///< As it was given, and c, in the axes of its `bias`.
    V ramp;         ///< 2 c, in its rows.
    Place bend;     ///< The change of its change.
  };

  static Place scaled(T by, const Place& place) {
    return {{by * place[0], by * place[1], by * place[2]}};
  }
  static V turned(const Vec<T, dof>& motion, const V& arm) {
    return velocity_at(motion, arm) - motion.template segment<0, space>();
  }

  /// Whether one of its bodies turns, or passes the other by that share of the shorter arm. `least`
  /// is the square of the rate.
  template <class X>
  STICTION_INLINE static bool is_lively(const X& contact, const Bodies& bodies, T least) {
    const auto a = bodies.motion(contact.a), b = bodies.motion(contact.b);
    const auto spins = [](const Vec<T, dof>& v) {
      T square = 0;
      STICTION_UNROLL
      for (int k = space; k < dof; ++k) square += v[k] * v[k];
      return square;
    };
    if (spins(a) + spins(b) > least) return true;
    const Place place = place_of(contact);
    const V u = (b - a).template segment<0, space>();
    const T along = dot(u, place[0]);
    return dot(u, u) - along * along >
           least * minimum(contact.a == world ? huge<T> : dot(place[1], place[1]),
                           contact.b == world ? huge<T> : dot(place[2], place[2]));
  }

  template <class X>
  [[gnu::noinline]] STICTION_FLATTEN void note(const X& contact, ConstraintId id, Key key,
                                               const Bodies& bodies, KeyCursor& cursor) {
    const int index = static_cast<int>(seen_.pending().size());
    Seen* const now = seen_.open(key);
    if (now == nullptr) return;
    now->place = place_of(contact);
    const Seen* const last = cursor.find(seen_, key);
    if (last == nullptr) return;
    const T scale = step_ / last_step_;
    now->change = scaled(scale, now->place - last->place);
    const Place bend = now->change - scaled(scale, last->change);

    // A jump to another facet is no guide to the next step. The world's arm has no meaning.
    T size = 0, unsteady = 0;
    for (int k = 0; k < 3; ++k) {
      if (k > 0 && (k == 1 ? contact.a : contact.b) == world) continue;
      const T weight = reciprocal_or(dot(now->place[k], now->place[k]), T(0));
      size += weight * dot(now->change[k], now->change[k]);
      unsteady += weight * dot(bend[k], bend[k]);
    }
    if (!(size > least_turn * least_turn && size < 1 && 2 * unsteady < size)) return;

    const auto a = bodies.motion(contact.a), b = bodies.motion(contact.b);
    const V u = velocity_at(b, now->place[2]) - velocity_at(a, now->place[1]);
    const V twice = turned(b, now->change[2]) - turned(a, now->change[1]) +
                    dot(now->change[0], u) * now->place[0];
    X alone = contact;
    alone.gap = 0;
    alone.bias.setZero();
    add_to_bias(alone, twice);
    const auto rows = alone.row_bias(T(1));
    Turning one{id, index, {}, {}, {}, bend};
    for (int k = 0; k < space; ++k) {
      one.bias[k] = contact.bias[k];
      one.drift[k] = alone.bias[k] / 2;
      one.ramp[k] = k < rows.size() ? rows[k] : 0;
    }
    turning_.push(one);
  }

  void for_each(const auto& group, const auto& use) const {
    for_each_kind<Types::size>([&](auto kind) {
      using X = typename Types::template At<kind>;
      if constexpr (HasArms<X> || HasRadii<X>) {
        for (const Turning& one : turning_.items()) {
          const int index = one.id.kind == kind ? group.template index_of<kind>(one.id.index) : -1;
          if (index >= 0) use(kind, index, one);
        }
      }
    });
  }

  KeyedCache<Seen, Room> seen_;
  typename Room::template List<Turning> turning_;
  T step_ = 0, last_step_ = 0;
};

/// For `substep`.
template <class Contacts, class Group>
struct RampsOfGroup {
  const Contacts* contacts;
  const Group* group;

  void for_each(const auto& use) const { contacts->for_each_ramp(*group, use); }
};
template <class Contacts, class Group>
RampsOfGroup(Contacts*, Group*) -> RampsOfGroup<Contacts, Group>;

}  // namespace stiction::detail
