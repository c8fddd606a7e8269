// Soft rows, for substeps of length h = H / n. A rigid contact or a joint with the error φ becomes
// a spring of frequency ω and damping ratio ζ on its own effective mass 1 / N_ii:
//
//   u + β φ / h + leak N_ii γ,     β = hω / (2ζ + hω),     leak = 1 / (hω (2ζ + hω)).
//
// A mode that the sweeps barely reach is stable only if leak > β, that is hω < 1.
// A relaxing sweep has neither term. An open contact has φ / h in both sweeps.
//
// A step that is shorter than usual keeps the springs of the usual one, so its hω is smaller.
//
// γ stays the impulse of the whole step, so that cones and bounds need no change. Velocities are
// therefore n times their size, and an error is kept as n φ / h.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "stiction/cones/detail/taut.hpp"
#include "stiction/cones/free.hpp"
#include "stiction/problem/detail/packed/kernels.hpp"

namespace stiction::detail {

/// Its floor keeps the compliances from overflowing.
template <class T>
T share_of_usual(T step, T usual_step) {
  return usual_step > step ? maximum(step / usual_step, T(1e-7)) : 1;
}

/// Of a row that keeps one bias for the whole step, which removes all of an error. With less, the
/// warm start would make it unstable. `substeps` are as many as a usual step would take in this
/// time.
template <class S, class T>
STICTION_INLINE S least_compliance(const S& mobility, T substeps) {
  return S(1 / (substeps * substeps)) * mobility;
}

template <class T>
struct Softness {
  T rate, leak;  ///< β, and the share of N_ii that is compliance.

  static Softness of(T h_omega, T damping_ratio) {
    const T sum = 2 * damping_ratio + h_omega;
    return {h_omega / sum, 1 / (h_omega * sum)};
  }
};

/// A rope's row counts too. Its slack is part of its bias.
template <class X, class C = ConeOf<X>>
concept HasFreeRows =
    !HasEntries<X> && (is_taut<C> || std::is_same_v<C, Free<typename C::Number, C::dimension>>);

/// Arrays that are laid out like the impulses of a state, and what the rows share.
template <class T>
struct SoftRows {
  State<T> errors;  ///< Its velocities are those of the last move.
  State<T> rates;   ///< Of free rows: 0 for those that keep the bias that they were given.
  State<T> leaks;   ///< For a contact, times N_nn.
  State<T> sums;    ///< Of γ, over the substeps.
  T count, step;
  T share;  ///< Of a usual step.
  Softness<T> contact, joint;

  /// One number for each place of a batch.
  template <class Group>
  STICTION_INLINE static T* at(const State<T>& array, const Group& group, int batch) {
    return array.all.data() + group.offset + static_cast<std::size_t>(batch) * Group::width;
  }
  static T& of(const State<T>& array, const auto& block) { return array.all[block.one_number()]; }
};

/// For Pack: scales r and R, and takes the gap of a rigid contact out of r.
template <class T>
struct Soften {
  static constexpr bool tallied = false, keeps_masses = true;
  SoftRows<T> rows;

  template <class Group, class S>
  STICTION_INLINE void operator()(const Group& group, int batch, [[maybe_unused]] const S& gaps,
                                  [[maybe_unused]] const auto& diagonal) const {
    using X = typename Group::Constraint;
    auto& block = group.block(batch);
    if constexpr (HasGap<X>) {
      S rigid(1);
      if constexpr (HasCompliance<X>) {
        auto spring = block.compliance[0] > S(0);
        rigid = select(spring, S(0), rigid);
        S least = least_compliance(diagonal[0][0], rows.share * rows.count);
        block.compliance[0] = select(spring, maximum(block.compliance[0], least), S(0));
      }
      S gap = rigid * gaps / S(rows.step);
      block.bias[0] = block.bias[0] - gap;
      store(rows.at(rows.errors, group, batch), S(rows.count * rows.count) * gap);
      store(rows.at(rows.leaks, group, batch), rigid * S(rows.contact.leak) * diagonal[0][0]);
    } else if constexpr (HasFreeRows<X>) {
      group.set_impulse(rows.errors, batch, Group::Rows::filled(S(0)));
      store(rows.at(rows.rates, group, batch), S(0));
      store(rows.at(rows.leaks, group, batch), S(0));
    }
    copy(S(rows.count) * block.bias, block.bias);
    if constexpr (HasCompliance<X>) copy(S(rows.count) * block.compliance, block.compliance);
  }

  /// Makes the free rows of a block soft.
  void hold(const auto& block) const {
    rows.of(rows.rates, block) = rows.joint.rate;
    rows.of(rows.leaks, block) = rows.joint.leak;
  }

  /// Makes them rigid again, and says whether they were soft.
  bool release(const auto& block) const {
    rows.of(rows.leaks, block) = 0;
    return std::exchange(rows.of(rows.rates, block), T(0)) > 0;
  }

  /// Takes out of their bias the part that stands for φ / H.
  void take_error(const auto& block, const auto& error) const {
    block.set_bias(block.bias() - rows.count * error);
    block.set_impulse(rows.errors, (rows.count * rows.count) * error);
  }
};

/// For ProjectedUpdate. A relaxing sweep also takes the errors through the move before it, and a
/// biased one adds the γ of the substep before it to the sums.
template <class T>
struct SoftBias {
  static constexpr bool monitored = false, masses_kept = true;
  SoftRows<T> rows;
  T most_push;
  bool relaxing = false, first = true;

  template <class Group>
  class Visit {
    using S = typename Group::Number;
    using X = typename Group::Constraint;
    using Rows = typename Group::Rows;

   public:
    STICTION_INLINE Visit(const SoftBias& bias, const Group& group, int first_batch) {
      if constexpr (HasGap<X> || HasFreeRows<X>) {
        if (bias.relaxing) group.port(bias.rows.errors, first_batch).gather(moved_);
      }
    }

    STICTION_INLINE void add(const SoftBias& bias, const Group& group, int batch,
                             const Rows& impulse, Rows& velocity) const {
      const SoftRows<T>& soft = bias.rows;
      if (!bias.relaxing) {
        group.set_impulse(
            soft.sums, batch,
            bias.first ? Rows::filled(S(0)) : group.impulse(soft.sums, batch) + impulse);
      }
      if constexpr (HasGap<X>) {
        velocity[0] = velocity[0] + of_contact(bias, group, batch, impulse[0], velocity[0]);
      } else if constexpr (HasFreeRows<X>) {
        Rows error = group.impulse(soft.errors, batch);
        if (bias.relaxing)
          return group.set_impulse(soft.errors, batch, error + move(soft, group, batch));
        Rows spring =
            load<S>(soft.at(soft.rates, group, batch)) * error +
            load<S>(soft.at(soft.leaks, group, batch)) * group.block(batch).steps.weigh(impulse);
        copy(velocity + shortened(spring, S(bias.most_push)), velocity);
      } else if (!bias.relaxing) {
        copy(whole_step(soft) * velocity, velocity);
      }
    }

   private:
    /// A biased sweep takes 1 / (1 + leak) of a step, which is right for a spring. A row with no
    /// leak has its velocity scaled to undo that. Otherwise what is left of the warm start would
    /// lift a body that has just landed, and a swinging one would lag its joint.
    STICTION_INLINE static S whole_step(const SoftRows<T>& soft) {
      return S(1 + soft.contact.leak);
    }

    STICTION_INLINE Rows move(const SoftRows<T>& soft, const Group& group, int batch) const {
      return group.port(soft.errors, batch).velocity(moved_) + group.block(batch).bias;
    }

    STICTION_INLINE S of_contact(const SoftBias& bias, const Group& group, int batch,
                                 const S& load_on, const S& speed) const {
      const SoftRows<T>& soft = bias.rows;
      T* const stored = soft.at(soft.errors, group, batch);
      S gap = load<S>(stored);
      if (bias.relaxing) {
        gap = gap + move(soft, group, batch)[0];
        if constexpr (HasCompliance<X>) {
          gap = select(group.block(batch).compliance[0] > S(0), S(0), gap);
        }
        store(stored, gap);
        return maximum(gap, S(0));
      }
      S spring = S(soft.contact.rate) * gap + load<S>(soft.at(soft.leaks, group, batch)) * load_on;
      S open = whole_step(soft) * (speed + gap) - speed;
      return select(gap > S(0), open, maximum(spring, S(-bias.most_push)));
    }

    typename Group::Gathered moved_;
  };
};

/// Makes r that of the last relaxing sweep, which began at the velocities `start`, and tallies
/// γ = 0.
template <class T, class TheLaw>
struct PoseLastSubstep {
  SoftRows<T> rows;
  State<T> start;
  const IslandTable<T>* table;

  template <class Group>
  struct Visit : TallyVisit<Group> {
    using typename TallyVisit<Group>::S;

    STICTION_INLINE Visit(const PoseLastSubstep& kernel, const Group& group, int first)
        : TallyVisit<Group>(first) {
      group.port(kernel.start, first).gather(bodies);
    }

    STICTION_INLINE void read(const PoseLastSubstep& kernel, const Group& group, int batch) const {
      auto& bias = group.block(batch).bias;
      copy(bias + group.port(kernel.start, batch).velocity(bodies), bias);
      if constexpr (HasGap<typename Group::Constraint>) {
        bias[0] =
            bias[0] + maximum(load<S>(kernel.rows.at(kernel.rows.errors, group, batch)), S(0));
      }
    }
    STICTION_INLINE void write(const PoseLastSubstep& kernel, const Group& group, int batch) {
      this->add(group.block(batch).template measure_at_zero<TheLaw>(
                    group.port(kernel.start, batch).speeds(bodies), group.rho[batch]),
                batch);
    }

    typename Group::Gathered bodies;
  };
};

}  // namespace stiction::detail
