// The checks on a user's bodies, and on the indices by which constraints name them.
#pragma once

#include "stiction/bodies/traits.hpp"
#include "stiction/constraints/constraint.hpp"
#include "stiction/core/detail/packing.hpp"
#include "stiction/core/status.hpp"

namespace stiction::detail {

/// Copies a velocity, and says whether it is finite.
template <class T>
STICTION_INLINE bool read_velocity(const auto& velocity, int size, T* into) {
  bool good = true;
  T zero = 0;
  STICTION_UNROLL
  for (int k = 0; k < size; ++k) {
    const T value = velocity[k];
    into[k] = value;
    zero += times_zero(value);
    good &= !STICTION_FAST_MATH || finite(value);
  }
  return good && zero == 0;
}

/// Checks a body, and copies its velocity.
template <class Mass, class T>
STICTION_INLINE Code read_body(const Mass& mass, const auto& velocity, T* into) {
  if (!mass.valid()) return Code::bad_mass;
  int size = 0;
  if constexpr (FixedMassLayout<Mass>) {
    size = Mass::dof;
  } else {
    size = mass.size();
    if (static_cast<int>(velocity.size()) != size) return Code::bad_size;
  }
  return read_velocity(velocity, size, into) ? Code::ok : Code::bad_velocity;
}

template <class MyBody, class T>
STICTION_INLINE void add_to_velocity(auto& bodies, int i, int size, const T* change) {
  auto velocity = Access<MyBody>::velocity(bodies, i);
  STICTION_UNROLL
  for (int k = 0; k < size; ++k) velocity[k] += change[k];
  Access<MyBody>::set_velocity(bodies, i, velocity);
}

/// Whether impulses move a body: a static or kinematic one has only zeros in its mass layout.
template <FixedMassLayout Mass, class T = typename Mass::Number>
STICTION_DEVICE bool responds(const Mass& mass) {
  return !is_zero(magnitude(get_lane<T, Vec<T, numbers_in<Mass, T>>>(mass, 0)));
}

/// Calls use(body) for the bodies of a constraint.
template <class X>
void for_each_body(const X& constraint, const auto& use) {
  if constexpr (HasEntries<X>) {
    for (const auto& entry : constraint.entries) use(entry.body);
  } else {
    for (const int body : ends_of(constraint).entries) use(body);
  }
}

/// The same with references to them, but not to the world of a constraint on one body.
template <class X>
void change_each_body(X& constraint, const auto& use) {
  if constexpr (HasEntries<X>) {
    for (auto& entry : constraint.entries) use(entry.body);
  } else if constexpr (OnOneBody<X>) {
    use(constraint.body);
  } else {
    use(constraint.a);
    use(constraint.b);
  }
}

/// Whether a constraint's bodies are among so many of each end's type.
template <class X>
STICTION_DEVICE bool bodies_exist(const X& constraint, int count_a, int count_b) {
  const auto [a, b] = ends_of(constraint).entries;
  return a >= world && a < count_a && b >= (OnOneBody<X> ? 0 : world) && b < count_b;
}

}  // namespace stiction::detail
