// The cones of a problem's BlockRows, with the law. They hide behind function pointers, so that the
// schemes that factorise are compiled once for each D.
#pragma once

#include <bit>
#include <cstddef>
#include <type_traits>

#include "stiction/cones/derivatives.hpp"
#include "stiction/problem/detail/block_rows.hpp"
#include "stiction/problem/detail/packed/row_role.hpp"
#include "stiction/problem/detail/residual.hpp"

namespace stiction::detail {

/// A function's value and its Jacobian.
template <class T, int D>
struct Linearised {
  Vec<T, D> value;
  Mat<T, D> slope;
};

/// The first argument points to the cone's numbers, and a metric has one step a row.
template <class T, int D>
struct ConeFunctions {
  using Rows = Vec<T, D>;
  Rows (*project)(const T*, const Rows& x, const Rows& metric);
  Rows (*velocity)(const T*, const Rows& u);
  Linearised<T, D> (*linear_project)(const T*, const Rows& x, const Rows& metric);
  Linearised<T, D> (*linear_velocity)(const T*, const Rows& u);
  /// Whether the form of Alart and Curnier applies: the law is Coulomb's own, and the normal has a
  /// step to itself.
  bool separable;
  bool shifts;  ///< Whether û may differ from u.
};

template <class C, class TheLaw, int D>
struct ErasedCone {
  using T = typename C::Number;
  using Rows = Vec<T, D>;
  static constexpr int rows = C::dimension;
  using J = Jet<T, rows>;

  static C cone(const T* numbers) {
    if constexpr (std::is_empty_v<C>) {
      return {};
    } else {
      return std::bit_cast<C>(to_vec<T, numbers_in<C, T>>(numbers));
    }
  }
  template <class S>
  STICTION_INLINE static Vec<S, parts_of<C>> by_part(const Rows& metric) {
    Vec<S, parts_of<C>> result{};
    STICTION_UNROLL
    for (int row = 0; row < rows; ++row) result[part_of<C>(row)] = S(metric[row]);
    return result;
  }
  STICTION_INLINE static Linearised<T, D> unpack(const Vec<J, rows>& y) {
    Linearised<T, D> result{};
    STICTION_UNROLL
    for (int row = 0; row < rows; ++row) {
      result.value[row] = y[row].value;
      result.slope[row] = resized<D>(y[row].slope);
    }
    return result;
  }

  static constexpr bool separable =
      ExactLaw<TheLaw> && HasFriction<C> && part_of<C>(rows > 1 ? 1 : 0) > 0;
  static constexpr ConeFunctions<T, D> functions{
      [](const T* c, const Rows& x, const Rows& metric) {
        return resized<D>(project_in_metric(cone(c), resized<rows>(x), by_part<T>(metric)));
      },
      [](const T* c, const Rows& u) {
        return resized<D>(TheLaw::velocity(cone(c), resized<rows>(u)));
      },
      [](const T* c, const Rows& x, const Rows& metric) {
        return unpack(
            project_in_metric(on_jets(cone(c)), variables(resized<rows>(x)), by_part<J>(metric)));
      },
      [](const T* c, const Rows& u) {
        return unpack(TheLaw::velocity(on_jets(cone(c)), variables(resized<rows>(u))));
      },
      separable,
      !std::is_same_v<TheLaw, Relaxed> && (HasFriction<C> || !std::is_same_v<TheLaw, Exact>)};
};

template <class T, int D>
struct BlockCone {
  using Rows = Vec<T, D>;

  const ConeFunctions<T, D>* functions;
  const T* numbers;
  Rows steps;  ///< B: one a row, alike within a part of the cone.
  Rows rho;    ///< Likewise.
  RowRole role;

  /// Π(x) and û(u), and each with its Jacobian.
  Rows project(const Rows& x, const Rows& metric = Rows::filled(1)) const {
    return functions->project(numbers, x, metric);
  }
  Rows velocity(const Rows& u) const {
    return functions->shifts ? functions->velocity(numbers, u) : u;
  }
  Linearised<T, D> linear_project(const Rows& x, const Rows& metric) const {
    return functions->linear_project(numbers, x, metric);
  }
  Linearised<T, D> linear_velocity(const Rows& u) const {
    return functions->linear_velocity(numbers, u);
  }
};

template <class T, int D>
class BlockCones {
 public:
  /// Returns room for the cones' numbers.
  constexpr T* allocate(auto& arena, const RowCounts& counts) {
    cones_ = arena.template uninitialised<BlockCone<T, D>>(counts.blocks);
    return arena.template uninitialised<T>(counts.cone_numbers).data();
  }

  BlockCones() = default;
  /// `rule` gives each block its steps. Of no use if the arena has failed.
  template <class N>
  BlockCones(Arena& arena, const N& delassus, const Selection& chosen, const BlockRows<T, D>& rows,
             const auto& rule)
      : convex(N::Law::convex) {
    T* numbers = allocate(arena, chosen.counts(delassus));
    int i = 0;
    chosen.for_each(delassus, [&](const auto& block) {
      if (arena.gives_up(i)) return;
      cones_[i] = erase<typename N::Law>(block, rows.diagonal(i), rule, numbers);
      ++i;
    });
  }

  const BlockCone<T, D>& operator[](int i) const { return cones_[i]; }

  /// For γ and u = N γ + r. The work is twice the objective.
  Figures<T> measure(const BlockRows<T, D>& rows, FieldOf<T, D> impulses, FieldOf<T, D> u) const {
    Figures<T> sums{};
    for (int i = 0; i < rows.size(); ++i) {
      const BlockCone<T, D>& cone = cones_[i];
      const Figures<T> own =
          block_figures([&](const Vec<T, D>& x) { return cone.project(x, cone.rho); }, impulses[i],
                        cone.velocity(u[i]), cone.rho, reciprocals(cone.rho));
      sums = {sums.square + own.square, maximum(own.error, sums.error), sums.load + own.load,
              sums.work + dot(impulses[i], u[i] + rows.blocks[i].bias)};
    }
    return sums;
  }

  bool convex = false;

 private:
  /// Copies the cone to `numbers`, and moves that on.
  template <class TheLaw>
  static BlockCone<T, D> erase(const auto& block, const Mat<T, D>& diagonal, const auto& rule,
                               T*& numbers) {
    using C = decltype(block.cone());
    const C cone = block.cone();
    Mat<T, C::dimension> own{};
    for (int k = 0; k < C::dimension; ++k) own[k] = resized<C::dimension>(diagonal[k]);
    const auto rho = block.rho();
    // ρ knows which rows are locked.
    for (int k = 0; k < C::dimension && scales_of<C> > 1; ++k) {
      own[k][k] = maximum(own[k][k], 1 / rho[k]);
    }
    const auto steps = by_row<C>(rule.steps(cone, own));

    BlockCone<T, D> result{&ErasedCone<C, TheLaw, D>::functions, numbers, {}, {}, role_of(cone)};
    for (int k = 0; k < D; ++k) {
      result.steps[k] = steps[k < C::dimension ? k : 0];
      result.rho[k] = rho[k < C::dimension ? k : 0];
    }
    if constexpr (!std::is_empty_v<C>) {
      for (const T x : std::bit_cast<Vec<T, numbers_in<C, T>>>(cone).entries) *numbers++ = x;
    }
    return result;
  }

  Span<BlockCone<T, D>> cones_;
};

}  // namespace stiction::detail
