// A contact in space with the user's own first tangent, and t2 = n × t1. The cone's dimension
// picks the rows:
//
//   3   n, t1, t2                  5   n, t1, t2, roll about t1, roll about t2
//   4   n, t1, t2, spin about n    6   all of those five, then spin
//
// Roll and spin rows measure ω_b − ω_a. The bias and the impulse are given in rows.
#pragma once

#include "stiction/constraints/constraint.hpp"
#include "stiction/constraints/detail/frame.hpp"

namespace stiction {

namespace detail {

template <class S, int Rows>
struct FramedJacobian {
  template <class U>
  using With = FramedJacobian<U, Rows>;
  template <class MassA, class MassB>
  static constexpr bool fits =
      MassA::space == 3 && MassB::space == 3 && (Rows == 3 || (MassA::dof == 6 && MassB::dof == 6));

  Vec<S, 3> normal, tangent, arm_a, arm_b;

  template <int DofA, int DofB>
  STICTION_INLINE Vec<S, Rows> velocity(const Vec<S, DofA>& a, const Vec<S, DofB>& b) const {
    Vec<S, 3> slip = times(frame(), velocity_at(b, arm_b) - velocity_at(a, arm_a));
    if constexpr (Rows == 3) {
      return slip;
    } else {
      return join(slip, times(turning_axes(), (b - a).template segment<3, 3>()));
    }
  }
  template <int Dof>
  STICTION_INLINE Vec<S, Dof> on_a(const Vec<S, Rows>& impulse) const {
    return -at<Dof>(impulse, arm_a);
  }
  template <int Dof>
  STICTION_INLINE Vec<S, Dof> on_b(const Vec<S, Rows>& impulse) const {
    return at<Dof>(impulse, arm_b);
  }

 private:
  STICTION_INLINE Mat<S, 3> frame() const { return {{normal, tangent, cross(normal, tangent)}}; }

  STICTION_INLINE auto turning_axes() const {
    Mat<S, 3> all{{tangent, cross(normal, tangent), normal}};
    return all.template segment<Rows == 4 ? 2 : 0, Rows - 3>();
  }

  template <int Dof>
  STICTION_INLINE Vec<S, Dof> at(const Vec<S, Rows>& impulse, const Vec<S, 3>& arm) const {
    auto p = impulse_at<Dof>(transposed_times(frame(), impulse.template segment<0, 3>()), arm);
    if constexpr (Rows > 3) {
      auto moment = transposed_times(turning_axes(), impulse.template segment<3, Rows - 3>());
      p = join(p.template segment<0, 3>(), p.template segment<3, 3>() + moment);
    }
    return p;
  }
};

}  // namespace detail

template <Cone C>
struct FramedContact {
  static_assert(C::dimension >= 3 && C::dimension <= 6,
                "stiction: this cone does not fit a FramedContact, which has 3 to 6 rows");

 private:
  using T = typename C::Number;
  using V = Vector<T, 3>;
  using InRows = Vector<T, C::dimension>;
  using Rows = detail::RowsOf<C>;

 public:
  int a = world;
  int b = world;
  V normal = V::Zero();
  V tangent = V::Zero();
  V arm_a = V::Zero();
  V arm_b = V::Zero();
  T gap = 0;
  C cone{};
  InRows bias = InRows::Zero();
  InRows impulse = InRows::Zero();

  STICTION_DEVICE detail::FramedJacobian<T, C::dimension> jacobian() const {
    auto n = detail::to_unit(detail::to_vec(normal));
    auto t = detail::to_vec(tangent);
    return {n, detail::to_unit(t - dot(t, n) * n), detail::to_vec(arm_a), detail::to_vec(arm_b)};
  }
  STICTION_DEVICE Rows row_bias(T step) const {
    Rows rows = detail::to_vec(bias);
    rows[0] += gap / step;
    return rows;
  }
  STICTION_DEVICE Rows row_impulse() const { return detail::to_vec(impulse); }
  STICTION_DEVICE void set_row_impulse(const Rows& rows) { impulse = detail::to_eigen(rows); }

  STICTION_DEVICE Code check() const {
    auto n = detail::to_vec(normal);
    auto t = detail::to_vec(tangent);
    if (!detail::nearly_unit(n)) return Code::bad_normal;
    if (!detail::nearly_unit(t) || absolute(dot(n, t)) > detail::axis_slack<T>) {
      return Code::bad_tangent;
    }
    return detail::finite_or_bad_value(gap, detail::to_vec(arm_a), detail::to_vec(arm_b),
                                       detail::to_vec(bias), detail::to_vec(impulse));
  }
};

}  // namespace stiction
