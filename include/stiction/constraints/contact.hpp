// Contacts that need no tangents from the user, because their cone is round or frictionless:
//
//   u = frame(n) (v_b + ω_b × arm_b − v_a − ω_a × arm_a + bias) + (gap / h, 0, 0).
//
// The normal points from a to b. The impulse acts on b and is kept in world axes, so that a warm
// start has no stale frame.
#pragma once

#include "stiction/constraints/constraint.hpp"
#include "stiction/constraints/detail/frame.hpp"

namespace stiction {

namespace detail {

/// The arms of a point contact: stored.
template <class S, int Space>
struct PointArms {
  template <class U>
  using With = PointArms<U, Space>;
  Vec<S, Space> arm_a, arm_b;

  STICTION_INLINE Vec<S, Space> a(const Vec<S, Space>& /*normal*/) const { return arm_a; }
  STICTION_INLINE Vec<S, Space> b(const Vec<S, Space>& /*normal*/) const { return arm_b; }
};

/// The arms of a contact between spheres: along the normal.
template <class S, int Space>
struct RadialArms {
  template <class U>
  using With = RadialArms<U, Space>;
  S radius_a, radius_b;

  STICTION_INLINE Vec<S, Space> a(const Vec<S, Space>& normal) const { return radius_a * normal; }
  STICTION_INLINE Vec<S, Space> b(const Vec<S, Space>& normal) const { return -radius_b * normal; }
};

/// `Kept` is how many rows of the frame are stored: the normal alone, or all.
template <class S, int Space, int Rows, class Arms, int Kept = 1>
struct ContactJacobian {
  template <class U>
  using With = ContactJacobian<U, Space, Rows, typename Arms::template With<U>, Kept>;
  template <class MassA, class MassB>
  static constexpr bool fits = MassA::space == Space && MassB::space == Space;

  Mat<S, Kept, Space> axes;
  Arms arms;

  template <int DofA, int DofB>
  STICTION_INLINE Vec<S, Rows> velocity(const Vec<S, DofA>& a, const Vec<S, DofB>& b) const {
    return times(frame(), velocity_at(b, arms.b(axes[0])) - velocity_at(a, arms.a(axes[0])));
  }
  /// The same from where the velocities lie. A body a that is null is at rest.
  template <int DofA, int DofB>
  STICTION_INLINE Vec<S, Rows> velocity_in_place(const S* a, const S* b) const {
    auto relative = velocity_at(to_vec<S, DofB>(b), arms.b(axes[0]));
    if (a != nullptr) copy(relative - velocity_at(to_vec<S, DofA>(a), arms.a(axes[0])), relative);
    return times(frame(), relative);
  }
  template <int Dof>
  STICTION_INLINE Vec<S, Dof> on_a(const Vec<S, Rows>& impulse) const {
    return -impulse_at<Dof>(transposed_times(frame(), impulse), arms.a(axes[0]));
  }
  template <int Dof>
  STICTION_INLINE Vec<S, Dof> on_b(const Vec<S, Rows>& impulse) const {
    return impulse_at<Dof>(transposed_times(frame(), impulse), arms.b(axes[0]));
  }

  STICTION_INLINE ContactJacobian<S, Space, Rows, Arms, Rows> for_scalars() const {
    return {lone_frame<Rows>(axes[0]), arms};
  }

  STICTION_INLINE decltype(auto) frame() const {
    if constexpr (Kept == Rows) {
      return (axes);
    } else {
      return frame_of<Rows>(axes[0]);
    }
  }
};

/// Between a round contact's world vectors and its rows.
template <class C, int Space>
struct RoundContact {
  static_assert(Isotropic<C> && (C::dimension == 1 || C::dimension == Space),
                "stiction: this cone does not fit a contact without tangents; use FramedContact");
  using T = typename C::Number;
  using Rows = RowsOf<C>;

  STICTION_INLINE static auto frame(const auto& c) {
    return lone_frame<C::dimension>(lone_unit(c.normal));
  }
  /// Most biases are zero, as are the impulses of a cold start, and zero needs no frame.
  STICTION_SHARED static Rows to_rows(const auto& c, const Vector<T, Space>& x) {
    return magnitude(to_vec(x)) == 0 ? Rows{} : times(frame(c), to_vec(x));
  }

  STICTION_INLINE static Rows bias(const auto& c, T step) {
    Rows rows = copied(to_rows(c, c.bias));
    rows[0] += c.gap / step;
    return rows;
  }
  STICTION_INLINE static Rows impulse(const auto& c) { return copied(to_rows(c, c.impulse)); }
  STICTION_INLINE static void set_impulse(auto& c, const Rows& rows) {
    c.impulse = to_eigen(transposed_times(frame(c), rows));
  }
  STICTION_INLINE static Code check(const auto& c, const auto&... arms) {
    if (!nearly_unit(to_vec(c.normal))) return Code::bad_normal;
    return finite_or_bad_value(c.gap, to_vec(c.bias), to_vec(c.impulse), arms...);
  }
};

}  // namespace detail

/// A contact at a point. The arms run from each centre of mass to that point.
template <Cone C, int Space = C::dimension == 2 ? 2 : 3>
struct Contact {
 private:
  using T = typename C::Number;
  using V = Vector<T, Space>;
  using Round = detail::RoundContact<C, Space>;
  using Rows = typename Round::Rows;

 public:
  int a = world;
  int b = world;
  V normal = V::Zero();
  V arm_a = V::Zero();
  V arm_b = V::Zero();
  T gap = 0;
  C cone{};
  V bias = V::Zero();  ///< Added to the velocity of b relative to a.
  V impulse = V::Zero();

  STICTION_INLINE detail::ContactJacobian<T, Space, C::dimension, detail::PointArms<T, Space>>
  jacobian() const {
    return {{{detail::lone_unit(normal)}}, {detail::to_vec(arm_a), detail::to_vec(arm_b)}};
  }
  STICTION_INLINE Rows row_bias(T step) const { return Round::bias(*this, step); }
  STICTION_INLINE Rows row_impulse() const { return Round::impulse(*this); }
  STICTION_INLINE void set_row_impulse(const Rows& rows) { Round::set_impulse(*this, rows); }
  STICTION_INLINE Code check() const {
    return Round::check(*this, detail::to_vec(arm_a), detail::to_vec(arm_b));
  }
};

/// A contact whose normal runs through both centres: spheres, or discs.
template <Cone C, int Space = C::dimension == 2 ? 2 : 3>
struct SphereContact {
 private:
  using T = typename C::Number;
  using V = Vector<T, Space>;
  using Round = detail::RoundContact<C, Space>;
  using Rows = typename Round::Rows;

 public:
  int a = world;
  int b = world;
  V normal = V::Zero();
  T radius_a = 0;
  T radius_b = 0;
  T gap = 0;
  C cone{};
  V bias = V::Zero();  ///< Added to the velocity of b relative to a.
  V impulse = V::Zero();

  STICTION_INLINE detail::ContactJacobian<T, Space, C::dimension, detail::RadialArms<T, Space>>
  jacobian() const {
    return {{{detail::lone_unit(normal)}}, {radius_a, radius_b}};
  }
  STICTION_INLINE Rows row_bias(T step) const { return Round::bias(*this, step); }
  STICTION_INLINE Rows row_impulse() const { return Round::impulse(*this); }
  STICTION_INLINE void set_row_impulse(const Rows& rows) { Round::set_impulse(*this, rows); }
  STICTION_INLINE Code check() const { return Round::check(*this, radius_a, radius_b); }
};

}  // namespace stiction
