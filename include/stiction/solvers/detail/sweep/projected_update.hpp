// The projected update of one batch, γ⁺ = step(γ, û). Projected Gauss-Seidel, Jacobi, projected
// gradient descent and a user's own scheme are all this kernel.
#pragma once

#include <type_traits>

#include "stiction/problem/detail/packed/group.hpp"

namespace stiction::detail {

/// γ⁺ = λ Π(γ − ω B û) + (1 − λ) γ
template <class T, class TheProjection, bool LambdaIsOne = true>
struct ProjectedStep {
  T omega, lambda;
  [[no_unique_address]] TheProjection projection;

  template <class Group, class Rows>
  STICTION_INLINE Rows operator()(const Group& group, int batch, const Rows& old,
                                  const Rows& velocity) const {
    using S = typename Group::Number;
    const auto& block = group.block(batch);
    auto next = block.steps.advance(projection, block.cone, old, velocity, S(omega));
    if constexpr (!LambdaIsOne) next = old + S(lambda) * (next - old);
    return next;
  }
};

/// γ⁺ = update(cone, γ, û, ρ)
template <class Update>
struct UsersStep {
  const Update* update;

  template <class Rows>
  STICTION_INLINE Rows operator()(const auto& group, int batch, const Rows& old,
                                  const Rows& velocity) const {
    using S = std::remove_cvref_t<decltype(old[0])>;
    const auto& cone = group.block(batch).cone;
    // One ρ for the whole block.
    S sum = magnitude(
        scales_by_row<std::remove_cvref_t<decltype(cone)>>(reciprocals(group.rho[batch])));
    return (*update)(cone, old, velocity, S(ScalarOf<S>(Rows::size())) / sum);
  }
};

/// What a sweep adds to u besides: nothing.
struct Unbiased {
  /// Whether the sweep returns the size of its change, and leaves out islands that are set aside.
  static constexpr bool monitored = true;
  static constexpr bool masses_kept = false;

  template <class Group>
  struct Visit {
    STICTION_INLINE Visit(const Unbiased& /*bias*/, const Group& /*group*/, int /*first*/) {}
    STICTION_INLINE void add(const Unbiased& /*bias*/, const Group& /*group*/, int /*batch*/,
                             const auto& /*impulse*/, auto& /*velocity*/) const {}
  };
};

/// A sweep with this starts each block from y = γ + β (γ − γ_old), and leaves γ in `old`. The
/// state's δ must be that of y already. With Δ = γ⁺ − y, its second sum is the weighted
/// Δ'B⁻¹(y − γ).
template <class T>
struct Lead {
  State<T> old{};
  T beta = 0;
};

/// Which shifts of the exact law a sweep holds back. See held_shift.hpp.
template <class T>
struct ShiftHold {
  bool sticking = false;
  T band = 0;  ///< Only with `sticking`.
};

struct NoProjection {
  static constexpr bool uses_steps = true;
  STICTION_INLINE static auto project(const auto& /*cone*/, const auto& x, const auto& /*steps*/) {
    return x;
  }
};

/// Returns the weighted Δ'B⁻¹Δ, for Δ = γ⁺ − γ, which is 0 in an island that is set aside. In
/// place, later batches see Δ. Otherwise the state stays as it is, and Δ and its A⁻¹ J'Δ go to
/// `change`. `Locally` lets it use the local solvers of a group that has some. If it `Holds`, the
/// law is Exact, less its `hold`.
template <class TheLaw, class T, class Step, bool InPlace = true, class Bias = Unbiased,
          bool Leads = false, bool Locally = false, bool Holds = false>
struct ProjectedUpdate {
  static constexpr bool two_sums = Leads;

  State<T> state;
  Step step;
  [[no_unique_address]] std::conditional_t<InPlace, Absent<0>, State<T>> change{};
  [[no_unique_address]] Bias bias{};
  [[no_unique_address]] std::conditional_t<Leads, Lead<T>, Absent<1>> lead{};
  [[no_unique_address]] std::conditional_t<Holds, ShiftHold<T>, Absent<2>> hold{};

  template <class Group>
  class Visit {
    using S = typename Group::Number;
    using Masses = typename Group::Masses;
    static constexpr bool kept = Bias::masses_kept && KeepsMasses<Group>;

   public:
    STICTION_INLINE Visit(const ProjectedUpdate& kernel, const Group& group, int first)
        : bias_(kernel.bias, group, first) {
      clear<S>(size_);
      group.port(kernel.state, first).gather(bodies_);
      if constexpr (kept) masses_ = &group.kept_masses[first];
      if constexpr (!InPlace) group.port(kernel.change, first).gather(changes_);
    }

    STICTION_INLINE void read(const ProjectedUpdate& kernel, const Group& group, int batch) {
      auto impulse = group.impulse(kernel.state, batch);
      if constexpr (Leads) {
        copy(S(kernel.lead.beta) * (impulse - group.impulse(kernel.lead.old, batch)), lead_);
        group.set_impulse(kernel.lead.old, batch, impulse);
        impulse = impulse + lead_;
        group.set_impulse(kernel.state, batch, impulse);
      }
      auto velocity =
          group.block(batch).velocity(group.port(kernel.state, batch).velocity(bodies_), impulse);
      bias_.add(kernel.bias, group, batch, impulse, velocity);
      copy(velocity, rows_);
    }

    STICTION_INLINE void advance(const ProjectedUpdate& kernel, const Group& group, int batch) {
      auto old = group.impulse(kernel.state, batch);
      auto next = answer(kernel, group, batch, old);
      if constexpr (Bias::monitored && !Group::skips_aside) {
        auto live = group.weight(batch) > S(0);
        STICTION_UNROLL
        for (int k = 0; k < Group::dimension; ++k) next[k] = select(live, next[k], old[k]);
      }
      copy(next - old, rows_);
      if constexpr (InPlace) group.set_impulse(kernel.state, batch, next);
    }

    STICTION_INLINE void write(const ProjectedUpdate& kernel, const Group& group, int batch) {
      if constexpr (Leads) {
        auto weighed = group.block(batch).steps.weigh(rows_);
        size_[0] = size_[0] + group.weight(batch) * dot(weighed, rows_);
        size_[1] = size_[1] + group.weight(batch) * dot(weighed, lead_);
      } else if constexpr (Bias::monitored) {
        size_ = size_ + group.weight(batch) * group.block(batch).steps.product(rows_, rows_);
      }
      if constexpr (!InPlace) group.set_impulse(kernel.change, batch, rows_);
      auto port = group.port(kernel.target(), batch);
      if constexpr (kept) {
        port.apply_impulse(rows_, *masses_, target());
      } else {
        // Gathered only now, they go straight to the registers.
        Masses masses;
        port.gather(masses);
        port.apply_impulse(rows_, masses, target());
      }
    }

    STICTION_INLINE auto leave(const ProjectedUpdate& kernel, const Group& group, int first) {
      group.port(kernel.target(), first).scatter(target());
      return size_;
    }

   private:
    STICTION_INLINE auto answer(const ProjectedUpdate& kernel, const Group& group, int batch,
                                const typename Group::Rows& old) const {
      const auto& cone = group.block(batch).cone;
      const auto projected = [&]() STICTION_INLINE_LAMBDA {
        auto velocity = TheLaw::velocity(cone, copied(rows_));
        if constexpr (Holds && HasFriction<ConeOf<typename Group::Constraint>>) {
          if (kernel.hold.sticking) velocity[0] = held(kernel, group, batch, old, velocity[0]);
        }
        return kernel.step(group, batch, old, velocity);
      };
      if constexpr (Locally && SolvesLocally<Group>) {
        if (group.local_solvers != nullptr) {
          return group.local_solvers[batch].template update<TheLaw>(cone, old, rows_, projected);
        }
      }
      return projected();
    }

    /// û_n, less what is held back of its shift.
    STICTION_INLINE S held(const ProjectedUpdate& kernel, const Group& group, int batch,
                           const typename Group::Rows& old, S shifted) const {
      if (kernel.hold.band > 0) {
        S scale = maximum(group.weight(batch) * group.rho[batch][0], S(tiny<T>));
        S shift = shifted - rows_[0], weighted = shift * square_root(scale);
        shifted = rows_[0] + shift * weighted / (weighted + S(kernel.hold.band));
      }
      const auto& block = group.block(batch);
      auto x = block.steps.advance(NoProjection{}, block.cone, old, rows_, S(kernel.step.omega));
      return select(block.cone.contains(x, S(0)), rows_[0], shifted);
    }

    STICTION_INLINE typename Group::Swept& target() {
      if constexpr (InPlace) {
        return bodies_;
      } else {
        return changes_;
      }
    }

    typename Group::Swept bodies_;
    [[no_unique_address]] std::conditional_t<InPlace, Absent<0>, typename Group::Swept> changes_;
    [[no_unique_address]] std::conditional_t<kept, const Masses*, Absent<1>> masses_;
    [[no_unique_address]] typename Bias::template Visit<Group> bias_;
    typename Group::Rows rows_;  ///< u, and then Δ.
    [[no_unique_address]] std::conditional_t<Leads, typename Group::Rows, Absent<2>>
        lead_;  ///< y − γ
    std::conditional_t<Leads, Vec<S, 2>, S> size_;
  };

  STICTION_INLINE const State<T>& target() const {
    if constexpr (InPlace) {
      return state;
    } else {
      return change;
    }
  }
};

}  // namespace stiction::detail
