// From a step's lists of what was added, and its solved problem, to forces by key.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "stiction/dynamics/detail/rigid/carried_forces.hpp"

namespace stiction::detail {

/// Whether a contact belongs to the manifold of the one before it. A first point may have been
/// skipped.
template <class T>
bool follows(std::span<const ContactNote<T>> notes, std::size_t i) {
  return i > 0 && i < notes.size() && notes[i].role() == Role::later_point &&
         notes[i - 1].role() != Role::alone && notes[i - 1].key == notes[i].key;
}

/// What the forces that are read are for. A manifold's points are only of use as a start.
enum class Purpose : std::uint8_t { report, start, both };

template <class X, class T, class Carried>
STICTION_FLATTEN const Key* read_contacts(std::span<const ContactNote<T>> notes,
                                          std::span<const X> solved, T step, Carried& carried,
                                          [[maybe_unused]] Purpose purpose) {
  using Force = typename Carried::Manifold::Force;
  const auto force_of = [&](std::size_t i) {
    return to_vec<T, Force::size()>(reaction(solved[i], step));
  };
  for (std::size_t i = 0; i < notes.size(); ++i) {
    const Key& key = notes[i].key;
    Force whole = force_of(i);
    if constexpr (InUse<decltype(carried.manifolds)>) {
      if (notes[i].role() != Role::alone && purpose != Purpose::report) {
        auto* const points = carried.manifolds.open(key);
        if (points == nullptr) return &key;
        int count = 0;
        for (Force force = whole;; force = force_of(++i), whole = whole + force) {
          if (count < most_points) {
            points->features[count] = notes[i].feature();
            copy(force, points->forces[count++]);
          }
          if (!follows(notes, i + 1)) break;
        }
        points->count = count;
        copy(whole, points->whole);
        if (purpose == Purpose::start) continue;
      }
      while (follows(notes, i + 1)) whole = whole + force_of(++i);
    }
    if (!carried.contacts.put(key, to_wrench<T, space_of<X>>(whole))) return &key;
  }
  return nullptr;
}

/// For contacts and blocks. Returns the key for which there was no room, or null.
template <class X, class TheStorage, class T, class Carried>
STICTION_FLATTEN const Key* read_back([[maybe_unused]] const AddedList<X, TheStorage>& all,
                                      [[maybe_unused]] const auto& problem, [[maybe_unused]] T step,
                                      [[maybe_unused]] Carried& carried,
                                      [[maybe_unused]] Purpose purpose) {
  if constexpr (ContactType<X>) {
    return read_contacts(all.items(), problem.template constraints<X>(), step, carried, purpose);
  } else if constexpr (Block<X>) {
    for (const auto& [key, index] : all.items()) {
      const auto impulse = problem.template constraints<X>()[index].row_impulse();
      typename Carried::RowForces forces{};
      for (int k = 0; k < ConeOf<X>::dimension; ++k) forces[k] = impulse[k] / step;
      if (!carried.blocks.put(key, forces)) return &key;
    }
  }
  return nullptr;
}

/// Calls link(a, b) for pairs of bodies, so as to join all that share a constraint.
template <class P>
void for_each_link(const P& problem, const auto& link) {
  for_each_index<P::ConstraintTypes::size>([&](auto kind) {
    for (const auto& constraint : Inside::constraints<kind>(problem)) {
      for_each_body(constraint, [&](int a) {
        for_each_body(constraint, [&](int b) {
          if (a < b) link(a, b);
        });
      });
    }
    return Status{};
  });
}

/// Calls use(body) for those that press on a surface that moves over its own body.
template <class P>
void for_each_on_belt(const P& problem, const auto& use) {
  for_each_kind<P::ConstraintTypes::size>([&](auto kind) {
    if constexpr (ContactType<typename P::ConstraintTypes::template At<kind>>) {
      for (const auto& contact : Inside::constraints<kind>(problem)) {
        if (is_zero(magnitude(to_vec(contact.bias))) || is_zero(magnitude(to_vec(contact.impulse))))
          continue;
        for_each_body(contact, [&](int body) {
          if (body != world) use(body);
        });
      }
    }
  });
}

/// Calls use(key, a, b) for each key of a list, with the lowest and highest of its bodies.
template <class X, class TheStorage>
void for_each_key(const AddedList<X, TheStorage>& all, [[maybe_unused]] const auto& problem,
                  [[maybe_unused]] const auto& use) {
  if constexpr (Joint<X>) {
    for (const auto& added : all.items()) {
      use(added.key, joint_ends(added.joint)[0], joint_ends(added.joint)[1]);
    }
  } else if constexpr (ContactType<X>) {
    const auto solved = problem.template constraints<X>();
    for (std::size_t i = 0; i < solved.size(); ++i) {
      if (!follows(all.items(), i)) use(all.items()[i].key, solved[i].a, solved[i].b);
    }
  } else if constexpr (Block<X>) {
    for (const auto& [key, index] : all.items()) {
      int low = (std::numeric_limits<int>::max)(), high = world;
      for_each_body(problem.template constraints<X>()[index], [&](int body) {
        low = (std::min)(low, body);
        high = (std::max)(high, body);
      });
      use(key, low, high);
    }
  }
}

}  // namespace stiction::detail
