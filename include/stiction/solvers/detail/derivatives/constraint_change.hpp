// The change of a constraint's data, as a value with the same member names; and how its members
// enter J v and J'γ.
#pragma once

#include <span>
#include <type_traits>

#include "stiction/constraints/contact.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/constraints/framed_contact.hpp"
#include "stiction/constraints/sparse_rows.hpp"
#include "stiction/solvers/detail/derivatives/linear_cone.hpp"

namespace stiction::detail {

/// Of a constraint whose own members are not known: b and R in the rows that it gives the solver.
template <class C>
struct RowsChange {
  using InRows = Vector<typename C::Number, C::dimension>;
  C cone{};
  InRows bias = InRows::Zero(), compliance = InRows::Zero();
};

/// Of SparseRows: a column for each of its entries.
template <class C>
struct SparseChange : RowsChange<C> {
  std::span<typename RowsChange<C>::InRows> columns{};
};

/// Only declared: the library's type from which a constraint derives.
void known_base(...);
template <class C, int Space>
Contact<C, Space> known_base(const Contact<C, Space>*);
template <class C, int Space>
SphereContact<C, Space> known_base(const SphereContact<C, Space>*);
template <class C>
FramedContact<C> known_base(const FramedContact<C>*);
template <class C, int Dof>
BodyRows<C, Dof> known_base(const BodyRows<C, Dof>*);
template <class C, int DofA, int DofB>
DenseRows<C, DofA, DofB> known_base(const DenseRows<C, DofA, DofB>*);
template <class X>
using KnownBase = decltype(known_base(static_cast<const X*>(nullptr)));

template <class X>
concept KnownRows = std::is_same_v<decltype(&X::jacobian), decltype(&KnownBase<X>::jacobian)> &&
                    std::is_same_v<decltype(&X::row_bias), decltype(&KnownBase<X>::row_bias)>;

/// Whether its bias and impulse are in world axes, so that its rows turn with its normal.
template <class X>
concept InWorldAxes = KnownRows<X> && HasGap<X> && !requires(const X x) { x.tangent; };

/// Whether its members are the entries of J themselves.
template <class X>
concept DenseBlocks =
    KnownRows<X> &&
    (requires(const X x) { x.block; } || requires(const X x) { x.block_a; }) && !HasGap<X>;

template <class X>
struct ChangeOf {
  using type = std::conditional_t<HasEntries<X>, SparseChange<ConeOf<X>>, RowsChange<ConeOf<X>>>;
};
template <KnownRows X>
struct ChangeOf<X> {
  using type = Compliant<KnownBase<X>>;
};

/// How many numbers its `impulse` has.
template <class X>
constexpr int impulse_size() {
  if constexpr (KnownRows<X>) {
    return decltype(X::impulse)::SizeAtCompileTime;
  } else {
    return ConeOf<X>::dimension;
  }
}

/// From rows to the axes of a constraint's `impulse` and `bias`, and the transpose of that.
template <class X, class Rows>
auto in_own_axes([[maybe_unused]] const X& constraint, const Rows& rows) {
  if constexpr (InWorldAxes<X>) {
    return transposed_times(constraint.jacobian().frame(), rows);
  } else {
    return rows;
  }
}
template <class X, class Own>
auto in_rows([[maybe_unused]] const X& constraint, const Own& own) {
  if constexpr (InWorldAxes<X>) {
    return times(constraint.jacobian().frame(), own);
  } else {
    return own;
  }
}

/// Calls use(number) for what a contact's Jacobian layout is made from, in that one's
/// order.
template <class X>
void for_each_jacobian_number(X& x, const auto& use) {
  const auto each = [&](auto&... matrices) {
    const auto by_rows = [&](auto& matrix) {
      for (int k = 0; k < matrix.size(); ++k) use(matrix(k / matrix.cols(), k % matrix.cols()));
    };
    (by_rows(matrices), ...);
  };
  if constexpr (requires { x.tangent; }) {
    each(x.normal, x.tangent, x.arm_a, x.arm_b);
  } else if constexpr (requires { x.arm_a; }) {
    each(x.normal, x.arm_a, x.arm_b);
  } else {
    each(x.normal);
    use(x.radius_a);
    use(x.radius_b);
  }
}

/// Its Jacobian layout over jets, whose slopes are seed(k) for the k-th of those numbers. Axes stay
/// orthonormal.
template <int Slopes, class Base>
auto varied_jacobian(const Base& constraint, const auto& seed) {
  using T = typename ConeOf<Base>::Number;
  using J = Jet<T, Slopes>;
  using Layout = decltype(constraint.jacobian());
  Vec<J, numbers_in<Layout, T>> numbers;
  int k = 0;
  for_each_jacobian_number(constraint, [&](T number) {
    numbers[k] = {number, seed(k)};
    ++k;
  });
  auto layout = std::bit_cast<typename Layout::template With<J>>(numbers);
  const auto normalised = [](const auto& axis) { return (J(1) / norm(axis)) * axis; };
  if constexpr (requires { layout.tangent; }) {
    layout.normal = normalised(layout.normal);
    layout.tangent =
        normalised(layout.tangent - dot(layout.tangent, layout.normal) * layout.normal);
  } else if constexpr (requires { layout.axes; }) {
    layout.axes[0] = normalised(layout.axes[0]);
  }
  return layout;
}

}  // namespace stiction::detail
