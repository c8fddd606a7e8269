// From the types that a stepper lists to its problem, and to what a step keeps for each of them.
#pragma once

#include <type_traits>
#include <vector>

#include "stiction/constraints/joint_rows.hpp"
#include "stiction/dynamics/keyed_cache.hpp"
#include "stiction/dynamics/surface.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction::detail {

/// The problem with these parts, each named once, and each joint replaced by its rows.
template <class P, class... Parts>
struct WithParts {
  using type = P;
};
template <class... Have, class X, class... Rest>
struct WithParts<TypeList<Have...>, X, Rest...>
    : WithParts<std::conditional_t<(std::is_same_v<X, Have> || ...), TypeList<Have...>,
                                   TypeList<Have..., X>>,
                Rest...> {};
template <class... Have, Joint J, class... Rest>
struct WithParts<TypeList<Have...>, J, Rest...>
    : WithParts<TypeList<Have...>, JointBlock<J>,
                std::conditional_t<
                    HasAxis<J>, AxisRow<typename ShapeOfJoint<J>::Number, ShapeOfJoint<J>::space>,
                    JointBlock<J>>,
                Rest...> {};

template <class... Parts>
Problem<Parts...> problem_of(TypeList<Parts...>);

template <class... Parts>
struct FirstContact {
  using type = void;
};
template <class X, class... Rest>
struct FirstContact<X, Rest...>
    : std::conditional_t<ContactType<X>, std::type_identity<X>, FirstContact<Rest...>> {};

template <class TheStorage, int Capacity::* Count, class X>
using ListForEach = typename StorageForEach<TheStorage, Count>::type::template List<X>;

/// The contacts that one task has made, until their turn comes. On a cache line of its own.
template <class X>
struct alignas(64) MadeContacts {
  struct Entry {
    Key key;
    Code code;
    X contact;
  };
  std::vector<Entry> entries;
};

/// What a step keeps of each thing that was added, to read its forces back.
template <class X, class TheStorage>
struct AddedList {
  void clear() {}
  void reserve(int /*count*/) {}
};
template <ContactType X, class TheStorage>
struct AddedList<X, TheStorage> : ListForEach<TheStorage, &Capacity::contacts, Key> {
  struct None {};
  [[no_unique_address]] std::conditional_t<FixedStorage<TheStorage>, None,
                                           std::vector<MadeContacts<X>>> made;
};
template <class J>
struct AddedJoint {
  Key key;
  J joint;
  JointRows<J> rows;
};
template <Joint J, class TheStorage>
struct AddedList<J, TheStorage> : ListForEach<TheStorage, &Capacity::joints, AddedJoint<J>> {};

/// Stands in for a cache that no part needs.
template <class Value>
struct NoCache {
  static Status check() { return {}; }
  static Status commit() { return {}; }
  static void discard() {}
  static void clear() {}
  static void reserve(int /*count*/) {}
};

}  // namespace stiction::detail
