// Rows given as dense blocks: u = J v + bias on one body, u = J_a v_a + J_b v_b + bias on two.
#pragma once

#include "stiction/constraints/constraint.hpp"

namespace stiction {

namespace detail {

template <class S, int Rows, int Dof>
struct BlockJacobian {
  template <class U>
  using With = BlockJacobian<U, Rows, Dof>;
  template <class MassA, class MassB>
  static constexpr bool fits = MassB::dof == Dof;

  Mat<S, Rows, Dof> block;

  STICTION_INLINE Vec<S, Rows> velocity(const Vec<S, Dof>& v) const { return times(block, v); }
  template <int>
  STICTION_INLINE Vec<S, Dof> on_b(const Vec<S, Rows>& impulse) const {
    return transposed_times(block, impulse);
  }
};

template <class S, int Rows, int DofA, int DofB>
struct BlockPairJacobian {
  template <class U>
  using With = BlockPairJacobian<U, Rows, DofA, DofB>;
  template <class MassA, class MassB>
  static constexpr bool fits = MassA::dof == DofA && MassB::dof == DofB;

  Mat<S, Rows, DofA> block_a;
  Mat<S, Rows, DofB> block_b;

  STICTION_INLINE Vec<S, Rows> velocity(const Vec<S, DofA>& a, const Vec<S, DofB>& b) const {
    return times(block_a, a) + times(block_b, b);
  }
  template <int>
  STICTION_INLINE Vec<S, DofA> on_a(const Vec<S, Rows>& impulse) const {
    return transposed_times(block_a, impulse);
  }
  template <int>
  STICTION_INLINE Vec<S, DofB> on_b(const Vec<S, Rows>& impulse) const {
    return transposed_times(block_b, impulse);
  }
};

}  // namespace detail

/// Rows on one body: a robot's foot, limit or motor.
template <Cone C, int Dof>
struct BodyRows {
 private:
  using T = typename C::Number;
  using Block = Eigen::Matrix<T, C::dimension, Dof>;
  using InRows = Vector<T, C::dimension>;
  using Rows = detail::RowsOf<C>;

 public:
  int body = world;
  Block block = Block::Zero();
  C cone{};
  InRows bias = InRows::Zero();
  InRows impulse = InRows::Zero();

  STICTION_DEVICE detail::BlockJacobian<T, C::dimension, Dof> jacobian() const {
    return {detail::to_mat(block)};
  }
  STICTION_DEVICE Rows row_bias(T /*step*/) const { return detail::to_vec(bias); }
  STICTION_DEVICE Rows row_impulse() const { return detail::to_vec(impulse); }
  STICTION_DEVICE void set_row_impulse(const Rows& rows) { impulse = detail::to_eigen(rows); }
  STICTION_DEVICE Code check() const {
    return detail::finite_or_bad_value(jacobian().block, row_bias(0), row_impulse());
  }
};

/// Rows on two bodies. The blocks carry their own signs.
template <Cone C, int DofA, int DofB = DofA>
struct DenseRows {
 private:
  using T = typename C::Number;
  using BlockA = Eigen::Matrix<T, C::dimension, DofA>;
  using BlockB = Eigen::Matrix<T, C::dimension, DofB>;
  using InRows = Vector<T, C::dimension>;
  using Rows = detail::RowsOf<C>;

 public:
  int a = world;
  int b = world;
  BlockA block_a = BlockA::Zero();
  BlockB block_b = BlockB::Zero();
  C cone{};
  InRows bias = InRows::Zero();
  InRows impulse = InRows::Zero();

  STICTION_DEVICE detail::BlockPairJacobian<T, C::dimension, DofA, DofB> jacobian() const {
    return {detail::to_mat(block_a), detail::to_mat(block_b)};
  }
  STICTION_DEVICE Rows row_bias(T /*step*/) const { return detail::to_vec(bias); }
  STICTION_DEVICE Rows row_impulse() const { return detail::to_vec(impulse); }
  STICTION_DEVICE void set_row_impulse(const Rows& rows) { impulse = detail::to_eigen(rows); }
  STICTION_DEVICE Code check() const {
    const auto blocks = jacobian();
    return detail::finite_or_bad_value(blocks.block_a, blocks.block_b, row_bias(0), row_impulse());
  }
};

}  // namespace stiction
