// The B of the iteration: step sizes for a block, from its cone and its diagonal block N_ii.
//
// A rule has steps(cone, N_ii), generic in the number type. It returns one step, or a Vec with one
// for each part of the cone. `bounds_block` promises B⁻¹ ⪰ N_ii, under which Gauss-Seidel with
// λω < 2 satisfies assumption A3 and needs no check.
#pragma once

#include <type_traits>

#include "stiction/cones/cone.hpp"
#include "stiction/cones/free.hpp"
#include "stiction/cones/projection.hpp"
#include "stiction/problem/detail/residual.hpp"

namespace stiction {

namespace detail {

/// An upper bound on the eigenvalues of rows [first, last) of a symmetric m: the smaller of
/// Gershgorin's, and mean + deviation √(n − 1). Exact for one and two rows.
template <class S, int N>
STICTION_INLINE S largest_eigenvalue(const Mat<S, N>& m, int first = 0, int last = N) {
  auto count = static_cast<ScalarOf<S>>(last - first);
  S mean = m[first][first];
  if (last - first == 1) return mean;
  STICTION_UNROLL
  for (int i = 1; i < N; ++i) mean = i > first && i < last ? mean + m[i][i] : mean;
  mean = mean * S(1 / count);
  S along(0);
  S across(0);
  S discs(0);
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) {
    if (i < first || i >= last) continue;
    along = along + (m[i][i] - mean) * (m[i][i] - mean);
    S disc = m[i][i];
    STICTION_UNROLL
    for (int j = 0; j < N; ++j) {
      if (j < first || j >= last || j == i) continue;
      S entry = j < i ? m[j][i] : m[i][j];
      if (j > i) across = across + entry * entry;
      disc = disc + absolute(entry);
    }
    discs = maximum(discs, disc);
  }
  return minimum(discs, mean + square_root((along + S(2) * across) * S((count - 1) / count)));
}

/// Row i and column j of m, times scale[i] scale[j].
template <class S, int N>
STICTION_INLINE Mat<S, N> scaled(const Mat<S, N>& m, const Vec<S, N>& scale) {
  Mat<S, N> result;
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) copy(scale[i] * each_times(m[i], scale), result[i]);
  return result;
}

template <class S, int N>
STICTION_INLINE Mat<S, N> scaled(const Mat<S, N>& m, S scale) {
  Mat<S, N> result;
  STICTION_UNROLL
  for (int i = 0; i < N; ++i) copy(scale * m[i], result[i]);
  return result;
}

/// A row that nothing moves may take any step; it gets that of an average row.
template <class C, class S>
STICTION_INLINE S or_average(S relative_size) {
  return select(relative_size > S(negligible_share<C>), relative_size, S(1));
}

}  // namespace detail

/// B = dim / trace(N_ii), the rule of Anitescu and Tasora. It can overstep, so ω may have to fall.
struct Trace {
  template <class C, class S, int N>
  STICTION_INLINE static S steps(const C& /*cone*/, const Mat<S, N>& block) {
    return detail::reciprocal_or(detail::mean_diagonal(block), S(1));
  }
};

/// B = 1 / λ_max(N_ii), from an upper bound.
struct Spectral {
  static constexpr bool bounds_block = true;

  template <class C, class S, int N>
  STICTION_INLINE static S steps(const C& cone, const Mat<S, N>& block) {
    S rho = Trace::steps(cone, block);  // Scaling by it keeps squares in range.
    return rho / detail::or_average<C>(detail::largest_eigenvalue(detail::scaled(block, rho)));
  }
};

/// A step for each part of the cone, such as normal and tangent: 1 / λ_max of that part, all cut by
/// one factor for the coupling between parts. Free rows take N_ii⁻¹ whole. Needs Metric.
struct Split {
  static constexpr bool bounds_block = true;

  template <class C, class S, int N>
  STICTION_INLINE static auto steps(const C& cone, const Mat<S, N>& block) {
    S rho = Trace::steps(cone, block);
    Mat<S, N> m = detail::scaled(block, rho);
    detail::StepsOf<C> result{};
    detail::StepsOf<C> roots{};
    int first = 0;
    STICTION_UNROLL
    for (int row = 0; row < N; ++row) {
      const int part = detail::part_of<C>(row);
      if (row + 1 < N && detail::part_of<C>(row + 1) == part) continue;
      S largest = detail::or_average<C>(detail::largest_eigenvalue(m, first, row + 1));
      result[part] = S(1) / largest;
      roots[part] =
          result[part] * square_root(largest);  // The root need not wait for the division.
      first = row + 1;
    }
    S coupling = detail::largest_eigenvalue(detail::scaled(m, detail::by_row<C>(roots)));
    return (rho / maximum(coupling, S(1))) * result;
  }
};

/// Split, and after each sweep N⁻¹ for all free rows of a mechanism together: a tree of joints with
/// a few loops.
struct Mechanisms : Split {};

/// The same step for every block, in kilograms.
template <class T = double>
struct Constant {
  T step = 1;

  template <class C, class S, int N>
  STICTION_INLINE S steps(const C& /*cone*/, const Mat<S, N>& /*block*/) const {
    return S(static_cast<ScalarOf<S>>(step));
  }
  bool valid() const { return detail::finite_positive(step); }
};

namespace detail {

/// Mechanisms where the problem has any that it can take, and otherwise Split.
struct AnyMechanisms : Split {};

template <class Rule>
concept SolvesMechanisms = std::is_same_v<Rule, Mechanisms> || std::is_same_v<Rule, AnyMechanisms>;

/// The default projection: Euclidean, and in B's metric where the steps of a cone differ.
struct AsStepsNeed {
  static constexpr bool uses_steps = true;
};

// What a batch stores of B. `advance` is Π(γ − ω B û); `weigh` is B⁻¹x; `product` is x'B⁻¹y;
// `scale` multiplies B.

template <class C, class Given>
class DiagonalSteps {
  using S = typename C::Number;
  static constexpr int count = std::is_same_v<Given, S> ? 1 : parts_of<C>;
  // Lanes divide for next to nothing but wait for memory. For scalars it is the other way round.
  static constexpr bool keeps_inverses = std::is_floating_point_v<S>;

 public:
  DiagonalSteps() = default;
  STICTION_INLINE explicit DiagonalSteps(const Given& given) : steps_{given} {
    if constexpr (keeps_inverses) {
      for (int k = 0; k < count; ++k) inverses_[k] = 1 / steps_[k];
    }
  }

  template <class P>
  STICTION_INLINE RowsOf<C> advance(const P& projection, const C& cone, const RowsOf<C>& impulse,
                                    const RowsOf<C>& velocity, S omega) const {
    static_assert(count == 1 || P::uses_steps,
                  "stiction: with steps that differ within a cone, a Euclidean projection moves "
                  "the solution; use projection<Metric>");
    RowsOf<C> x{};
    StepsOf<C> metric{};  // Only ratios matter, and a last step of 1 spares the cone a division.
    STICTION_UNROLL
    for (int row = 0; row < C::dimension; ++row) {
      const int k = index(row);
      x[row] = impulse[row] - omega * steps_[k] * velocity[row];
      metric[part_of<C>(row)] = k == count - 1 ? S(1) : steps_[k] * inverse(count - 1);
    }
    if constexpr (std::is_same_v<P, AsStepsNeed>) {
      return std::conditional_t < count == 1, Euclidean, Metric > ::project(cone, x, metric);
    } else {
      static_assert(Projection<P, C>, "stiction: a projection needs project(cone, x, steps)");
      return projection.project(cone, x, metric);
    }
  }

  void scale(S factor) {
    steps_ = factor * steps_;
    if constexpr (keeps_inverses) inverses_ = (1 / factor) * inverses_;
  }

  STICTION_INLINE RowsOf<C> weigh(const RowsOf<C>& x) const {
    RowsOf<C> weighted{};
    STICTION_UNROLL
    for (int row = 0; row < C::dimension; ++row) weighted[row] = inverse(index(row)) * x[row];
    return weighted;
  }
  STICTION_INLINE S product(const RowsOf<C>& x, const RowsOf<C>& y) const {
    return dot(weigh(x), y);
  }

 private:
  STICTION_INLINE static constexpr int index(int row) { return count == 1 ? 0 : part_of<C>(row); }
  STICTION_INLINE S inverse(int k) const {
    if constexpr (keeps_inverses) {
      return inverses_[k];
    } else {
      return S(1) / steps_[k];
    }
  }

  Vec<S, count> steps_;
  [[no_unique_address]] std::conditional_t<keeps_inverses, Vec<S, count>, std::false_type>
      inverses_;
};

/// Free rows need no projection, so B can be the inverse of their whole block.
template <class S, int N>
struct BlockSteps {
  Mat<S, N> block, inverse;

  STICTION_INLINE static BlockSteps of(Mat<S, N> m, S rho) {
    // A raised diagonal lets redundant rows through, and Gauss-Jordan go without pivoting.
    S raise(1 + square_root(epsilon<S>));
    S average = S(1) / rho;
    STICTION_UNROLL
    for (int i = 0; i < N; ++i) {
      m[i][i] = raise * select(rho * m[i][i] > S(negligible_share<Free<S, N>>), m[i][i], average);
    }
    BlockSteps result;
    STICTION_UNROLL
    for (int k = 0; k < N; ++k) copy(m[k], result.block[k]);
    STICTION_UNROLL
    for (int k = 0; k < N; ++k) {
      S pivot = S(1) / m[k][k];
      m[k][k] = S(1);
      copy(pivot * m[k], m[k]);
      STICTION_UNROLL
      for (int i = 0; i < N; ++i) {
        if (i == k) continue;
        S factor = m[i][k];
        m[i][k] = S(0);
        copy(m[i] - factor * m[k], m[i]);
      }
    }
    STICTION_UNROLL
    for (int k = 0; k < N; ++k) copy(m[k], result.inverse[k]);
    return result;
  }
  STICTION_INLINE Vec<S, N> advance(const auto& /*projection*/, const auto& /*cone*/,
                                    const Vec<S, N>& impulse, const Vec<S, N>& velocity,
                                    S omega) const {
    return impulse - omega * times(inverse, velocity);
  }
  void scale(S factor) {
    block = scaled(block, S(1) / factor);
    inverse = scaled(inverse, factor);
  }
  STICTION_INLINE Vec<S, N> weigh(const Vec<S, N>& x) const { return times(block, x); }
  STICTION_INLINE S product(const Vec<S, N>& x, const Vec<S, N>& y) const {
    return dot(x, weigh(y));
  }
};

/// Turns a rule's answer into what a batch stores.
template <class Rule>
struct StepMaker {
  [[no_unique_address]] Rule rule;

  /// For a DenseGroup.
  template <class C>
  static constexpr bool in_lanes = std::is_same_v<Rule, Split> && parts_of<C> > 1 && HasFriction<C>;

  template <class C, class S, int N>
  STICTION_INLINE auto operator()(const C& cone, const Mat<S, N>& block) const {
    if constexpr (std::is_same_v<Rule, Split> && std::is_same_v<C, Free<S, N>> && N > 1) {
      return BlockSteps<S, N>::of(block, Trace::steps(cone, block));
    } else {
      return DiagonalSteps<C, decltype(rule.steps(cone, block))>{rule.steps(cone, block)};
    }
  }
};

}  // namespace detail
}  // namespace stiction
