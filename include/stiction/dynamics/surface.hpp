// From a contact's geometry and material to its rows, and from its impulse back to a force. With
// the gap φ and the normal velocity u⁻ at the start of the step, the normal row's bias is
//
//   rigid, apart        φ / h
//   rigid, in overlap   max(φ / (h + τ), −max_push_speed)
//   bouncing            e u⁻, if the gap would close in this step
//   compliant           φ / (h + τ), with the R of contact_spring.hpp.
//
// Where it can, the stepper leaves bounces to detail/impacts/impacts.hpp.
#pragma once

#include "stiction/bodies/pose.hpp"
#include "stiction/cones/cohesive.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/constraints/framed_contact.hpp"
#include "stiction/dynamics/contact_spring.hpp"
#include "stiction/dynamics/step_settings.hpp"
#include "stiction/geometry/closest_points.hpp"

namespace stiction {

/// What a pair of surfaces does beyond its cone.
template <class T = double, int Space = 3>
struct Surface {
  /// Newton's e, from 0 to 1, for a rigid contact.
  T restitution = 0;
  /// k in N/m. A finite one needs a Compliant contact.
  T stiffness = detail::infinity<T>;
  /// τ in seconds: the force is −k (φ + τ φ̇). A rigid contact spreads its push-out over this time.
  T dissipation_time = 0;
  /// At the slip speed s, μ is the cone's `friction` times r + (1 − r) exp(−(s / slip_speed)²).
  T sliding_ratio = 1;
  T slip_speed = T(0.1);
  /// How each surface moves over its own body, as a belt does. In world axes.
  Vector<T, Space> velocity_a = Vector<T, Space>::Zero();
  Vector<T, Space> velocity_b = Vector<T, Space>::Zero();
  /// The pull that the contact holds, in newtons. It needs a Cohesive cone.
  T cohesion = 0;
  /// The gap across which it acts.
  T cohesion_range = 0;
};

/// Contact, SphereContact, FramedContact, and what derives from them.
template <class X>
concept ContactType = Constraint<X> && requires(X x) {
  x.normal;
  x.gap;
  x.bias;
  x.impulse;
};

namespace detail {

template <class X>
using NumberOf = typename ConeOf<X>::Number;
template <class X>
inline constexpr int space_of = decltype(X::normal)::RowsAtCompileTime;
template <class C>
concept ScalableFriction =
    requires(C cone, typename C::Number x) { cone.friction = x * cone.friction; };
/// Its bias and impulse are given in rows, not in world axes.
template <class X>
concept Framed = requires(X x) { x.tangent; };
template <class X>
using MotionOf = Vec<NumberOf<X>, rigid_dof<space_of<X>>>;

/// Takes (v, ω), or (force, torque), at the contact's point to its rows. Its rows are orthonormal.
template <Framed X>
auto frame_at_point(const X& contact) {
  auto jacobian = contact.jacobian();
  jacobian.arm_a = jacobian.arm_b = {};
  return jacobian;
}

/// J v + bias, without the gap.
template <int Dof, class X>
auto contact_velocity(const X& contact, const auto& a, const auto& b) {
  using T = NumberOf<X>;
  return contact.jacobian().velocity(to_vec<T, Dof>(a), to_vec<T, Dof>(b)) +
         contact.row_bias(opaque(infinity<T>));
}

/// The first row of J v.
template <class X, class Velocity>
STICTION_INLINE auto along_normal(const X& contact, const Velocity& a, const Velocity& b) {
  return contact.jacobian().velocity(a, b)[0];
}
/// That of its impulse.
template <class X>
STICTION_INLINE auto normal_impulse(const X& contact) {
  if constexpr (Framed<X>) {
    return contact.impulse[0];
  } else {
    return dot(to_vec<NumberOf<X>, space_of<X>>(contact.impulse), to_vec(contact.normal));
  }
}
/// That of its bias.
template <class X>
STICTION_INLINE auto normal_bias(const X& contact) {
  if constexpr (Framed<X>) {
    return contact.bias[0];
  } else {
    return dot(to_vec(contact.bias), to_vec(contact.normal));
  }
}

template <class X, class T, int Space>
Code check_surface(const Surface<T, Space>& s) {
  const bool rigid = !finite(s.stiffness);
  if (!ContactSpring<T>{s.stiffness, s.dissipation_time}.valid() || !(rigid || HasCompliance<X>)) {
    return Code::bad_compliance;
  }
  if (!finite_non_negative(s.sliding_ratio) || !finite_positive(s.slip_speed))
    return Code::bad_cone;
  if (s.sliding_ratio != 1 && HasFriction<ConeOf<X>> && !ScalableFriction<ConeOf<X>>)
    return Code::bad_setting;
  if (!finite_non_negative(s.cohesion) || !finite_non_negative(s.cohesion_range) ||
      (s.cohesion > 0 && !HasCohesion<ConeOf<X>>)) {
    return Code::bad_cohesion;
  }
  if (!is_fraction(s.restitution) || (s.restitution > 0 && !rigid)) return Code::bad_setting;
  return finite(to_vec(s.velocity_a)) && finite(to_vec(s.velocity_b)) ? Code::ok
                                                                      : Code::bad_velocity;
}

}  // namespace detail

/// A contact of type X at `point`, between bodies whose centres are given.
template <ContactType X, class T, int Space>
STICTION_INLINE X make_contact(int a, int b, const geometry::Proximity<T, Space>& closest,
                               const Vector<T, Space>& point, const Vector<T, Space>& centre_a,
                               const Vector<T, Space>& centre_b, const detail::ConeOf<X>& cone) {
  X contact{};
  contact.a = a;
  contact.b = b;
  contact.normal = closest.normal;
  contact.gap = closest.gap;
  contact.cone = cone;
  const auto normal = detail::to_vec(closest.normal);
  const auto arm_a = detail::to_vec(point) - detail::to_vec(centre_a);
  const auto arm_b = detail::to_vec(point) - detail::to_vec(centre_b);
  if constexpr (requires { contact.radius_a; }) {
    contact.radius_a = dot(arm_a, normal);
    contact.radius_b = -dot(arm_b, normal);
  } else {
    contact.arm_a = detail::to_eigen(arm_a);
    contact.arm_b = detail::to_eigen(arm_b);
  }
  if constexpr (detail::Framed<X>)
    contact.tangent = detail::to_eigen(detail::frame_of<3>(normal)[1]);
  return contact;
}

/// A body's velocity at the start of the step, and its free velocity.
template <class Velocity>
struct Approach {
  Velocity before, free;
};
template <class Velocity>
Approach(Velocity, Velocity) -> Approach<Velocity>;

namespace detail {

/// Adds a velocity in world axes to the bias.
template <class X, class T, int Space>
STICTION_INLINE void add_to_bias(X& contact, const Vec<T, Space>& velocity) {
  if constexpr (Framed<X>) {
    const auto rows = frame_at_point(contact).velocity(MotionOf<X>{}, join(velocity, Vec<T, 3>{}));
    contact.bias = to_eigen(to_vec(contact.bias) + rows);
  } else {
    contact.bias = to_eigen(to_vec(contact.bias) + velocity);
  }
}

/// All of a checked surface but the gap of a rigid contact, and its bounce. Few surfaces need the
/// contact's velocity at the start of the step, so before() gives it.
template <class X, class T, int Space>
STICTION_INLINE void write_surface(X& contact, const Surface<T, Space>& surface, const auto& before,
                                   const StepSettings<T, Space>& settings) {
  add_to_bias(contact, to_vec(surface.velocity_b) - to_vec(surface.velocity_a));
  if constexpr (ScalableFriction<ConeOf<X>>) {
    if (surface.sliding_ratio != 1) {
      const auto u = before();
      const T slip = norm(u.template segment<1, Space - 1>()) / surface.slip_speed;
      const T ratio = surface.sliding_ratio;
      contact.cone.friction =
          (ratio + (1 - ratio) * exponential(-slip * slip)) * contact.cone.friction;
    }
  }

  if constexpr (HasCompliance<X>) {
    if (finite(surface.stiffness)) {
      const T step = settings.step;
      const ContactSpring<T> spring{surface.stiffness, surface.dissipation_time};
      contact.compliance[0] = spring.compliance(step);
      contact.gap = step * spring.bias(contact.gap, step);
    }
  }
}

/// e u⁻ if it bounces, and else 0.
template <int Dof, class X, class Velocity, class T, int Space>
T bounce_of(const X& contact, T restitution, const Approach<Velocity>& a,
            const Approach<Velocity>& b, const StepSettings<T, Space>& settings) {
  if (!(restitution > 0)) return 0;
  // The velocity before gravity decides, so a resting body has nothing to bounce with.
  const T before = contact_velocity<Dof>(contact, a.before, b.before)[0];
  const T free = contact_velocity<Dof>(contact, a.free, b.free)[0];
  const bool hits =
      before < -opaque(settings.bounce_speed) && contact.gap + settings.step * free < 0;
  return hits ? restitution * before : 0;
}

/// h times the bias of a rigid contact.
template <class T, int Space>
T rigid_gap(T gap, T bounce, T dissipation_time, const StepSettings<T, Space>& settings) {
  const T step = settings.step;
  if (gap < 0) {
    gap = step * maximum(gap / (step + dissipation_time), -opaque(settings.max_push_speed));
  }
  return bounce < 0 ? minimum(gap, step * bounce) : gap;
}

}  // namespace detail

/// Writes the surface into the contact's gap, bias, cone and compliance. `Dof` counts a body's
/// velocities. A refusal leaves the contact as it was.
template <int Dof, ContactType X, class Velocity, class T = detail::NumberOf<X>,
          int Space = detail::space_of<X>>
Status apply_surface(X& contact, const std::type_identity_t<Surface<T, Space>>& surface,
                     const Approach<Velocity>& a, const Approach<Velocity>& b,
                     const std::type_identity_t<StepSettings<T, Space>>& settings) {
  using namespace detail;
  if (const Code code = check_step_settings(settings); code != Code::ok) return {code};
  if (const Code code = check_surface<X>(surface); code != Code::ok) return {code};
  if (!finite(contact.gap)) return {Code::bad_value};
  if (!contact.cone.valid()) return {Code::bad_cone};
  if constexpr (HasCohesion<ConeOf<X>>) {
    if (contact.gap <= surface.cohesion_range)
      contact.cone.cohesion += settings.step * surface.cohesion;
  }
  const auto before = [&] { return contact_velocity<Dof>(contact, a.before, b.before); };
  write_surface(contact, surface, before, settings);
  if (!finite(surface.stiffness)) {
    const T bounce = bounce_of<Dof>(contact, surface.restitution, a, b, settings);
    contact.gap = rigid_gap(contact.gap, bounce, surface.dissipation_time, settings);
  }
  return {};
}

/// The mean force of a solved contact on b, and its rolling and spinning torque.
template <ContactType X, class T = detail::NumberOf<X>, int Space = detail::space_of<X>>
Wrench<T, Space> reaction(const X& contact, std::type_identity_t<T> step) {
  if constexpr (detail::Framed<X>) {
    return detail::to_wrench<T, 3>(
        (1 / step) * detail::frame_at_point(contact).template on_b<6>(contact.row_impulse()));
  } else {
    return {detail::to_eigen((1 / step) * detail::to_vec(contact.impulse))};
  }
}

/// Starts a contact from an earlier reaction, whatever its tangents and step were. A pull beyond
/// its cohesion tells that a and b have changed places.
template <ContactType X, class T, int Space>
STICTION_INLINE void warm_start(X& contact, const Wrench<T, Space>& earlier,
                                std::type_identity_t<T> step) {
  using namespace detail;
  T push = dot(to_vec(earlier.force), to_vec(contact.normal));
  // With room for rounding, and for a normal that has turned.
  if constexpr (HasCohesion<ConeOf<X>>) push = step * push + T(1.5) * contact.cone.cohesion;
  const T scale = push < 0 ? -step : step;
  if constexpr (Framed<X>) {
    contact.set_row_impulse(scale *
                            frame_at_point(contact).velocity(MotionOf<X>{}, to_vec<T, 6>(earlier)));
  } else {
    contact.impulse = to_eigen(scale * to_vec(earlier.force));
  }
}

}  // namespace stiction
