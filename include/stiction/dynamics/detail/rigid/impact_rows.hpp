// What an impact needs of a constraint, and what it keeps for each constraint and each body.
//
// An impact takes no time, so a finite force does nothing in it. A spring takes no impulse, and an
// interval takes one only towards a bound that is infinite.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>

#include "stiction/dynamics/detail/rigid/step_parts.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction::detail {

/// J v, where velocity(body) is a Vec.
template <class X>
RowsOf<ConeOf<X>> jacobian_times(const X& constraint, const auto& velocity) {
  if constexpr (HasEntries<X>) {
    RowsOf<ConeOf<X>> sum{};
    for (const auto& entry : constraint.entries) {
      sum = sum + velocity(entry.body)[entry.coordinate] * to_vec(entry.column);
    }
    return sum;
  } else if constexpr (OnOneBody<X>) {
    return constraint.jacobian().velocity(velocity(constraint.body));
  } else {
    return constraint.jacobian().velocity(velocity(constraint.a), velocity(constraint.b));
  }
}

/// Calls apply(body, part) for the parts of J'γ.
template <int Dof, class X>
void for_each_part(const X& constraint, const RowsOf<ConeOf<X>>& impulse, const auto& apply) {
  if constexpr (HasEntries<X>) {
    for (const auto& entry : constraint.entries) {
      apply(entry.body,
            dot(to_vec(entry.column), impulse) * unit<NumberOf<X>, Dof>(entry.coordinate));
    }
  } else {
    const auto jacobian = constraint.jacobian();
    if constexpr (!OnOneBody<X>) apply(constraint.a, jacobian.template on_a<Dof>(impulse));
    apply(ends_of(constraint)[1], jacobian.template on_b<Dof>(impulse));
  }
}

template <class X>
bool is_spring([[maybe_unused]] const X& constraint) {
  if constexpr (!HasCompliance<X>) {
    return false;
  } else if constexpr (ContactType<X>) {
    return !is_zero(constraint.compliance[0]);
  } else {
    return !is_zero(magnitude(to_vec(constraint.compliance)));
  }
}

/// How a constraint takes part in an impact.
enum class ImpactRole : std::uint8_t {
  none,
  bounces,  ///< Only while it is hit.
  holds,    ///< It keeps its velocity.
  pushes,   ///< It does not close beyond its gap.
  pulls,    ///< The same with the other sign.
};

template <class X>
struct ImpactRow {
  using C = ConeOf<X>;
  using T = NumberOf<X>;
  using Rows = RowsOf<C>;
  static constexpr bool free_block = std::is_same_v<C, Free<T, C::dimension>> && C::dimension > 1;

  C cone{};
  ImpactRole role = ImpactRole::none;
  T restitution = 0, gap = 0;  ///< Of a contact.
  Rows total{};                ///< γ, over all passes.

  // Of one pass:
  int next = -1;    ///< The next row of its list.
  int island = -1;  ///< −1 if it takes no part.
  Rows bias{}, impulse{};
  std::conditional_t<free_block, BlockSteps<T, C::dimension>, DiagonalSteps<C, StepsOf<C>>> steps{};

  /// For a rigid constraint that does not bounce.
  static ImpactRow of(const X& constraint) {
    ImpactRow row{constraint.cone};
    if constexpr (std::is_same_v<C, Interval<T>>) {
      if (finite(row.cone.lower)) row.cone.lower = 0;
      if (finite(row.cone.upper)) row.cone.upper = 0;
    } else if constexpr (HasCohesion<C>) {
      row.cone.cohesion = 0;  // A finite force has no part in an impact.
    } else if constexpr (!TrueCone<C>) {
      return row;
    }
    const Rows along = unit<T, C::dimension>(0);
    const bool pushes = row.cone.contains(along, T(0)), pulls = row.cone.contains(-along, T(0));
    if (pushes) row.role = pulls ? ImpactRole::holds : ImpactRole::pushes;
    if (pulls && !pushes) row.role = ImpactRole::pulls;
    return row;
  }
};

template <class T, int Dof>
struct ImpactBody {
  int tie = 0;          ///< Its root, by the constraints that do not bounce.
  bool stirred = true;  ///< Whether the last pass has changed its velocity.

  // Of one pass:
  bool hit = false;
  int parent = 0;
  int island = -1;  ///< Only the root of an island that is hit has one.
  Vec<T, Dof> change{};
};

template <class T>
struct ImpactIsland {
  bool solving = true;
  int size = 0, sweeps = 0;
  T first_sweep = 0, last_sweep = 0;  ///< Σ Δγ'B⁻¹Δγ
  T work = 0, square = 0;             ///< γ'u and γ'N γ

  /// The t of impact_passes.hpp.
  T share() const {
    if (!finite(work + square) || work >= 0) return 0;
    return square > -2 * work ? -2 * work / square : 1;
  }
};

/// They lie in the problem's workspace. Each is smaller than what a solve keeps for the same thing,
/// so fixed or reserved storage has room for them.
template <class T, int Dof, class Constraints>
struct ImpactArrays;
template <class T, int Dof, class... Xs>
struct ImpactArrays<T, Dof, TypeList<Xs...>> {
  std::tuple<Span<ImpactRow<Xs>>...> rows;
  Span<ImpactBody<T, Dof>> bodies;
  Span<ImpactIsland<T>> islands;
};

}  // namespace stiction::detail
