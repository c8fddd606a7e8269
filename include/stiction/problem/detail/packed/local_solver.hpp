// A better update of one frictional contact than a projected step, where its N_ii is far from
// diagonal, as on a robot's foot. It has the same fixed points.
//
//   sticking   The step B = N_ii⁻¹ makes u = 0. If that leaves γ in its cone, it is the answer.
//   sliding    Under the exact law, u_n = 0. So the projected step is scaled until that holds.
#pragma once

#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/core/storage.hpp"
#include "stiction/problem/law.hpp"

namespace stiction::detail {

template <class T, int N>
class LocalSolver {
  using Rows = Vec<T, N>;

 public:
  /// From the columns of N_ii.
  void set(const Mat<T, N>& columns) {
    for (int k = 0; k < N; ++k) normal_[k] = columns[k][0];
    inverse_ = columns;
    regular_ = invert(inverse_);
    for (int k = 0; k < N; ++k) {
      regular_ = regular_ && inverse_[k][k] > 0 && inverse_[k][k] * columns[k][k] < most_condition;
    }
  }

  /// γ⁺ from γ and u. projected() gives the ordinary step.
  template <class TheLaw, class C>
  STICTION_INLINE Rows update(const C& cone, const Rows& impulse, const Rows& u,
                              const auto& projected) const {
    if (regular_) {
      Rows stuck = impulse - transposed_times(inverse_, u);
      if (stuck[0] > 0 && cone.contains(stuck, T(0))) return stuck;
    }
    Rows next = projected();
    if constexpr (ExactLaw<TheLaw> && TrueCone<C>) {
      T wanted = dot(normal_, impulse) - u[0], given = dot(normal_, next);
      bool dissipates = dot(next, u) < next[0] * u[0];
      if (dissipates && wanted > given / most_scale && wanted < most_scale * given)
        next = (wanted / given) * next;
    }
    return next;
  }

 private:
  static constexpr T most_condition = 1000, most_scale = 4;

  Mat<T, N> inverse_;  ///< By columns.
  Rows normal_;        ///< The first row of N_ii.
  bool regular_;
};

/// From now on the group's sweeps use them, unless the arena fails.
template <class Group>
void make_local_solvers(Arena& arena, const Group& group) {
  const auto all =
      arena.uninitialised<LocalSolver<typename Group::Number, Group::dimension>>(group.count());
  for (int i = 0; i < std::ssize(all); ++i) all[i].set(group.diagonal(i));
  group.local_solvers = all.empty() ? nullptr : all.data();
}

}  // namespace stiction::detail
