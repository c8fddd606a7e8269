// How the library reads and writes a user's bodies. Specialise BodyTraits for a struct, and pass
// any array of it to solve:
//
//   static Mass mass(const MyBody&);
//   static Velocity velocity(const MyBody&);             // v*, before the impulses
//   static void set_velocity(MyBody&, const Velocity&);
//
// or for a whole struct of arrays, and pass that:
//
//   static int size(const MyBodies&);
//   static Mass mass(const MyBodies&, int);  ...and so on, with the index second.
//
// Mass is a mass layout. Velocity has a subscript over the layout's dof: a Twist, an Eigen vector.
#pragma once

#include <type_traits>
#include <utility>

#include "stiction/bodies/mass.hpp"
#include "stiction/core/eigen.hpp"

namespace stiction {

template <class MyBody>
struct BodyTraits;

/// The index of the motionless surroundings, which need no body of their own.
inline constexpr int world = -1;

/// The velocity of a body in space, in world axes.
template <class T = double>
struct Twist {
  Vector<T, 3> linear = Vector<T, 3>::Zero();
  Vector<T, 3> angular = Vector<T, 3>::Zero();

  STICTION_INLINE T& operator[](int i) { return i < 3 ? linear.data()[i] : angular.data()[i - 3]; }
  STICTION_INLINE T operator[](int i) const {
    return i < 3 ? linear.data()[i] : angular.data()[i - 3];
  }
};

namespace detail {
template <class Mass>
STICTION_DEVICE auto rest_velocity() {
  using T = typename Mass::Number;
  if constexpr (!FixedMassLayout<Mass>) {
    return Vector<T, Eigen::Dynamic>();
  } else if constexpr (Mass::space == 3 && Mass::dof == 6) {
    return Twist<T>{};
  } else {
    return Vector<T, Mass::dof>(Vector<T, Mass::dof>::Zero());
  }
}
}  // namespace detail

/// A ready-made body, for those with no struct of their own.
template <MassLayout Mass>
struct Body {
  Mass mass{};
  decltype(detail::rest_velocity<Mass>()) velocity = detail::rest_velocity<Mass>();
};

template <class Mass>
struct BodyTraits<Body<Mass>> {
  using Velocity = decltype(Body<Mass>::velocity);
  STICTION_DEVICE static const Mass& mass(const Body<Mass>& body) { return body.mass; }
  STICTION_DEVICE static const Velocity& velocity(const Body<Mass>& body) { return body.velocity; }
  STICTION_DEVICE static void set_velocity(Body<Mass>& body, const Velocity& v) {
    body.velocity = v;
  }
};

namespace detail {

template <class X>
concept OneBody = requires(X& body, const X& view) {
  requires MassLayout<std::remove_cvref_t<decltype(BodyTraits<X>::mass(view))>>;
  BodyTraits<X>::velocity(view)[0];
  BodyTraits<X>::set_velocity(body, BodyTraits<X>::velocity(view));
};

template <class X>
concept BodyArrays = requires(X& bodies, const X& view) {
  BodyTraits<X>::size(view);
  requires MassLayout<std::remove_cvref_t<decltype(BodyTraits<X>::mass(view, 0))>>;
  BodyTraits<X>::velocity(view, 0)[0];
  BodyTraits<X>::set_velocity(bodies, 0, BodyTraits<X>::velocity(view, 0));
};

/// One way in to both forms of the traits.
template <class X>
struct Access {
  using Traits = BodyTraits<X>;

  STICTION_DEVICE static int size(const auto& bodies) {
    if constexpr (BodyArrays<X>) {
      return static_cast<int>(Traits::size(bodies));
    } else if constexpr (requires { bodies.size(); }) {
      return static_cast<int>(bodies.size());
    } else {
      return static_cast<int>(std::extent_v<std::remove_reference_t<decltype(bodies)>>);
    }
  }
  STICTION_DEVICE static decltype(auto) mass(const auto& bodies, int i) {
    if constexpr (BodyArrays<X>) {
      return Traits::mass(bodies, i);
    } else {
      return Traits::mass(bodies[i]);
    }
  }
  STICTION_DEVICE static decltype(auto) velocity(const auto& bodies, int i) {
    if constexpr (BodyArrays<X>) {
      return Traits::velocity(bodies, i);
    } else {
      return Traits::velocity(bodies[i]);
    }
  }
  STICTION_DEVICE static void set_velocity(auto& bodies, int i, const auto& v) {
    if constexpr (BodyArrays<X>) {
      Traits::set_velocity(bodies, i, v);
    } else {
      Traits::set_velocity(bodies[i], v);
    }
  }
};

template <class X>
using MassOf = std::remove_cvref_t<decltype(Access<X>::mass(
    std::declval<std::conditional_t<BodyArrays<X>, const X&, const X*>>(), 0))>;

}  // namespace detail

/// A type for which BodyTraits is specialised, in either form.
template <class X>
concept BodyType = detail::OneBody<X> || detail::BodyArrays<X>;

}  // namespace stiction
