// Anisotropic friction, K = {Σ (γ_k / μ_k)² ≤ γ_n²}, with rows (n, t1, t2) or (n, t1, t2, spin).
// Four rows give the friction ellipsoid of Chakraborty, Berard, Akella and Trinkle, with
// μ_k = μ e_k. A coefficient of 0 pins its row to 0.
//
// With steps b and a multiplier ν ≥ 0, the projection of x is
//
//   n = x_n + b_n ν,   t_k = x_k μ_k² n / d_k,   d_k = μ_k² n + b_k ν,
//
// where ‖μ x / d‖ = 1 unless x is in K or in its polar. 1 / ‖μ x / d‖ is concave in ν, so Newton's
// method climbs to that root from below.
#pragma once

#include "stiction/cones/cone.hpp"
#include "stiction/core/jet.hpp"

namespace stiction {

template <class S = double, int Dimension = 3>
struct Elliptic {
  static_assert(Dimension == 3 || Dimension == 4, "stiction: Elliptic has 3 or 4 rows");
  using Number = S;
  template <class U>
  using With = Elliptic<U, Dimension>;
  static constexpr int dimension = Dimension;
  STICTION_INLINE static constexpr int part_of(int row) { return row; }

  Vec<S, Dimension - 1> friction{};  ///< μ_k ≥ 0; the spin's is a length.

  STICTION_DEVICE Vec<S, Dimension> project(
      const Vec<S, Dimension>& x,
      const Vec<S, Dimension>& steps = Vec<S, Dimension>::filled(S(1))) const {
    // In τ = b_n ν − max(0, −x_n), d = start + rate τ is a sum of non-negative terms.
    S above = maximum(x[0], S(0));
    S below = above - x[0];
    auto target = detail::each_times(friction, tangent(x));
    Vec<S, axes> start{};
    Vec<S, axes> rate{};
    S tau(0);
    for (int k = 0; k < axes; ++k) {
      S ratio = steps[k + 1] / steps[0];
      start[k] = friction[k] * friction[k] * above + ratio * below;
      rate[k] = friction[k] * friction[k] + ratio;
      tau = maximum((absolute(target[k]) - start[k]) / rate[k], tau);
    }
    if constexpr (detail::is_jet<S>) {
      tau = root_with_slope(target, start, rate, tau.value);
    } else {
      tau = climb(target, start, rate, tau);
    }

    Vec<S, Dimension> y{};
    y[0] = above + tau;
    for (int k = 0; k < axes; ++k) {
      S top = friction[k] * friction[k] * y[0];
      S d = maximum(start[k] + rate[k] * tau, S(detail::tiny<S>));
      y[k + 1] = x[k + 1] * (top / d);
    }
    return y;
  }

  STICTION_DEVICE auto contains(const Vec<S, Dimension>& x, S slack = S(0)) const {
    // The slack shortens each row, which also lets it cover a coefficient of 0.
    Vec<S, axes> scaled{};
    for (int k = 0; k < axes; ++k) {
      scaled[k] =
          maximum(S(0), absolute(x[k + 1]) - slack) / maximum(friction[k], S(detail::tiny<S>));
    }
    return norm(scaled) <= x[0] + slack;
  }
  STICTION_INLINE S support(const Vec<S, Dimension>& u) const {
    return norm(detail::each_times(friction, tangent(u)));
  }
  void describe(const auto& shape) const { shape.friction(1, friction); }
  STICTION_DEVICE bool valid() const {
    bool all = true;
    for (int k = 0; k < axes; ++k) all &= detail::finite_non_negative(friction[k]);
    return all;
  }

 private:
  template <class, int>
  friend struct Elliptic;

  static constexpr int axes = Dimension - 1;
  static constexpr int most_iterations = 64;

  STICTION_INLINE static Vec<S, axes> tangent(const Vec<S, Dimension>& x) {
    return x.template segment<1, axes>();
  }

  // A lane stops on its own, so its answer does not depend on its neighbours.
  STICTION_INLINE static S climb(const Vec<S, axes>& target, const Vec<S, axes>& start,
                                 const Vec<S, axes>& rate, S tau) {
    auto going = tau >= S(0);
    for (int iteration = 0; iteration < most_iterations && any(going); ++iteration) {
      S square(0);
      S slope(0);
      STICTION_UNROLL
      for (int k = 0; k < axes; ++k) {
        S inverse = S(1) / maximum(start[k] + rate[k] * tau, S(detail::tiny<S>));
        S term = (target[k] * inverse) * (target[k] * inverse);
        square = square + term;
        slope = slope + term * inverse * rate[k];
      }
      S miss = square_root(square) - S(1);
      S step = miss * square / maximum(slope, S(detail::tiny<S>));
      tau = select(going, maximum(tau + step, S(0)), tau);
      going = going && miss > S(4 * detail::epsilon<S>);
    }
    return tau;
  }

  // With w = μ x / d, the root keeps Σ w dw = 0. That gives its slope without the cancellation of
  // differentiating the climb, and on the surface, where the climb takes no step.
  STICTION_INLINE static S root_with_slope(const Vec<S, axes>& target, const Vec<S, axes>& start,
                                           const Vec<S, axes>& rate, ScalarOf<S> least) {
    using namespace detail;
    using T = ScalarOf<S>;
    S tau(Elliptic<T, Dimension>::climb(values(target), values(start), values(rate), least));
    if (!(tau.value > 0)) return tau;
    Vec<S, axes> d{};
    T shortest = huge<T>;
    for (int k = 0; k < axes; ++k) {
      d[k] = maximum(start[k] + rate[k] * tau, S(tiny<S>));
      if (target[k].value != 0) shortest = minimum(shortest, d[k].value);
    }
    S excess(0);
    T total = 0;
    for (int k = 0; k < axes; ++k) {
      const T w = target[k].value / d[k].value;
      const T weight = w * minimum(shortest / d[k].value, T(1));
      excess = excess + S(weight) * (target[k] - S(w) * d[k]);
      total += weight * w * rate[k].value;
    }
    tau.slope = (1 / maximum(total, tiny<T>)) * excess.slope;
    return tau;
  }
};

}  // namespace stiction
