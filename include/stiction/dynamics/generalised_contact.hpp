// What GeneralisedContacts are told of each contact, limit or motor.
#pragma once

#include <optional>

#include "stiction/cones/cone.hpp"
#include "stiction/core/eigen.hpp"
#include "stiction/dynamics/contact_spring.hpp"

namespace stiction {

/// All of a contact, limit or motor but its rows of J.
template <Cone C>
struct GeneralisedContact {
 private:
  using T = typename C::Number;
  using InRows = Vector<T, C::dimension>;

 public:
  C cone{};
  /// φ₀, along the first row. A motor, which bounds a velocity and not a position, has none.
  std::optional<T> gap{};
  ContactSpring<T> spring{};
  /// Added to J v: minus the velocity of a moving surface, or of a motor's target.
  InRows bias = InRows::Zero();
  /// Added to the spring's R. Along a tangent it lets a loaded contact creep at R γ.
  InRows compliance = InRows::Zero();
  /// The fastest that a rigid row's error is removed, in the units of its velocity. An overlap is
  /// removed through `push_velocities`, which leaves no speed behind.
  T max_push_speed = 1;
  /// Row k of γ is this times row k of a point in the cone. So Coulomb<T, 6>{1} with the scales
  /// (1, μ₁ ... μ₅) is an elliptic cone, which keeps the round one's projection in closed form.
  InRows scale = InRows::Ones();
  /// A rigid contact's gap counts as 0 while it is within this. Redundant contacts then agree, and
  /// a body at rest is not on the edge between falling and being pushed out, where its step would
  /// have no derivative. `push_velocities` brings one that drifts back to the middle.
  T slop = 0;
};

/// How far a rigid contact may close in a step. From beyond its slop it lands within that.
template <class T>
T open_part(T gap, T slop) {
  return maximum(minimum(gap, 2 * (gap - slop)), T(0));
}

}  // namespace stiction
