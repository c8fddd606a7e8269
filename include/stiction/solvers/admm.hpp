// Proximal ADMM. It splits γ = z between the linear part and the cones, with the metric W = B⁻¹,
// the penalty p, and the law's shift s = û − u taken from the last iteration:
//
//   (N + (p + σ) W) γ⁺ = p W z + σ W γ + y − r − s,
//   z⁺ = Π(γ⁺ − y / (p W)),     y⁺ = y − p W (γ⁺ − z⁺).
//
// y tends to û. One factorisation serves until p changes, which it does to keep the primal and dual
// errors in balance, ever more rarely.
#pragma once

#include "stiction/solvers/detail/island_factoriser.hpp"

namespace stiction {

namespace detail {
inline namespace STICTION_ISA {

template <class T, int D, int V>
class ProximalAdmm {
  using Rows = Vec<T, D>;
  using Field = FieldOf<T, D>;

 public:
  explicit ProximalAdmm(ProximalRun<T, D, V>& work)
      : work_(&work),
        rows_(&work.rows),
        impulses_(work.field(0)),
        inside_(work.field(1)),
        dual_(work.field(2)),
        shift_(work.field(3)),
        bias_(work.field(4)) {}

  /// Returns when the island is done or relieved of a jam, or after `patience` iterations that did
  /// not halve the residual.
  void run(int patience) {
    work_->start(inside_, dual_);
    copy_to(impulses_, inside_);
    rows_->multiply(inside_, dual_, false);
    for (int i = 0; i < rows_->size(); ++i) {
      bias_[i] = tamed_bias(i);
      dual_[i] = dual_[i] + bias_[i];
      shift_[i] = {};
      update_shift(i);
      dual_[i] = dual_[i] + shift_[i];
    }
    if (!set_penalty(T(0.1))) return;

    StallDetector<T, D, V> stall(*work_, patience);
    for (int since = 1, interval = 10; stall.keep_going(); ++since) {
      const T imbalance = iterate();
      if (!work_->next(inside_)) return;
      if (work_->iterations() % 16 == 0 && work_->finds_jam(inside_)) return;
      if (since < interval || !(below(T(3), imbalance) || below(imbalance, T(1) / 3))) continue;
      if (!set_penalty(penalty_ * minimum(maximum(imbalance, T(0.05)), T(20)))) return;
      since = 0;
      interval += interval / 4;
    }
  }

 private:
  /// σ as a share of p.
  static constexpr T proximal = T(1e-3);
  /// No speed changes by this many times those of F(0).
  static constexpr T far_off = sizeof(T) > sizeof(float) ? 1000 : 100;

  const BlockCone<T, D>& cone(int i) const { return work_->cones[i]; }

  /// y − r would drown in the rounding of a huge r. A block that is far from closing, or from
  /// leaving its bound, is the same with a smaller one.
  [[gnu::noinline, gnu::cold]] Rows tamed_bias(int i) const {
    const Rows& bias = rows_->blocks[i].bias;
    const Rows pull = -each_times(cone(i).rho, cone(i).velocity(bias));
    const T most = far_off * square_root(work_->island().reference) * square_root(cone(i).rho[0]);
    if (!(absolute(pull[0]) > most)) return bias;
    const T share = most / absolute(pull[0]);
    const Rows change =
        cone(i).project(pull, cone(i).rho) - cone(i).project(share * pull, cone(i).rho);
    return magnitude(change) == 0 ? share * bias : bias;
  }

  bool set_penalty(T penalty) {
    penalty_ = minimum(maximum(penalty, 1000 * epsilon<T>), 1 / square_root(epsilon<T>));
    for (int i = 0; i < rows_->size(); ++i) {
      const auto& block = rows_->blocks[i];
      auto& [own, coupling] = work_->coefficients[i] = {{}, identity<T, D>()};
      for (int k = 0; k < D; ++k) {
        own[k][k] = block.compliance[k] + (1 + proximal) * penalty_ / cone(i).steps[k];
      }
    }
    return work_->factorise();
  }

  void update_shift(int i) {
    const Rows u = dual_[i] - shift_[i];
    shift_[i] = cone(i).velocity(u) - u;
  }

  Rows weights(int i) const {
    Rows result{};
    for (int k = 0; k < D; ++k) result[k] = penalty_ / cone(i).steps[k];
    return result;
  }

  /// Returns the factor on p that would balance the relative primal and dual errors.
  T iterate() {
    for (int i = 0; i < rows_->size(); ++i) {
      impulses_[i] = each_times(weights(i), inside_[i] + proximal * impulses_[i]) + dual_[i] -
                     bias_[i] - shift_[i];
    }
    work_->linear.solve(impulses_);

    const T stretch = work_->cones.convex ? T(1.6) : T(1);  // Over-relaxation.
    T primal = 0, primal_scale = 0, dual = 0, dual_scale = 0;
    for (int i = 0; i < rows_->size(); ++i) {
      const Rows w = weights(i);
      const Rows old = inside_[i];
      const Rows x = old + stretch * (impulses_[i] - old) -
                     (1 / penalty_) * each_times(cone(i).steps, dual_[i]);
      inside_[i] = cone(i).project(x, cone(i).steps);
      dual_[i] = each_times(w, inside_[i] - x);
      update_shift(i);

      const auto square = [](const Rows& a, const Rows& weight) {
        return dot(a, each_times(weight, a));
      };
      primal += square(impulses_[i] - inside_[i], w);
      primal_scale += square(inside_[i], w);
      dual += square(each_times(w, inside_[i] - old), cone(i).steps);
      dual_scale += square(dual_[i], cone(i).steps) + square(bias_[i], cone(i).steps);
    }
    const T ratio = primal / maximum(primal_scale, tiny<T>) * (dual_scale / maximum(dual, tiny<T>));
    return square_root(square_root(ratio));
  }

  ProximalRun<T, D, V>* work_;
  BlockRows<T, D>* rows_;
  Field impulses_, inside_, dual_, shift_, bias_;
  T penalty_ = 0;
};

}  // namespace STICTION_ISA
}  // namespace detail

struct Admm {
  static constexpr detail::Scratch scratch = detail::proximal_scratch;

  template <class Run>
  void iterate(Run& run) const {
    detail::run_proximal(detail::whole_run(run),
                         [](auto& work) { detail::ProximalAdmm(work).run(20'000); });
  }
};

}  // namespace stiction
