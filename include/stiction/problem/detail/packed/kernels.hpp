// The kernels that every scheme needs, in the form that task.hpp
// describes. They are named types, so that problems with the same groups share their code.
#pragma once

#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/problem/detail/packed/island_table.hpp"

namespace stiction::detail {

/// The part of a visit that adds up the figures of its batches, and notes them as it leaves.
template <class Group>
class TallyVisit {
 public:
  using S = typename Group::Number;

  STICTION_INLINE explicit TallyVisit(int first) : first_(first) { clear<S>(tally_); }

  STICTION_INLINE S leave(const auto& kernel, const Group& group, int first) const {
    kernel.table->note(group.place_of(first), tally_);
    return S(0);
  }

 protected:
  STICTION_DEVICE int first() const { return first_; }
  STICTION_INLINE void add(const Figures<S>& figures, int batch) {
    tally_.add(figures, (batch - first_) * Group::width);
  }

 private:
  Tally<S> tally_;
  int first_;
};

/// For a Pack that leaves its blocks as they are.
struct AsGiven {
  static constexpr bool tallied = true, keeps_masses = false;
  STICTION_INLINE void operator()(const auto& /*group*/, int /*batch*/, const auto& /*gaps*/,
                                  const auto& /*diagonal*/) const {}
};

/// Packs the constraints X with their impulses, brought into their cones, works out
/// r = J v* + b, ρ and B, and tallies γ = 0. Returns Σ |γ|. `adjust` may change r and R
/// first, and ρ if it has `rescale`.
template <class X, class T, class TheLaw, class Rule, class Table, class Adjust>
struct Pack {
  const X* constraints;
  T step;
  State<T> state;
  FreeState<T> free;
  Table* table;
  [[no_unique_address]] Rule rule;
  [[no_unique_address]] Adjust adjust{};

  template <class Group>
  class Visit : TallyVisit<Group> {
    using typename TallyVisit<Group>::S;

   public:
    STICTION_INLINE Visit(const Pack& /*kernel*/, const Group& /*group*/, int first)
        : TallyVisit<Group>(first) {
      // The first batch gathers them, which g++ cannot always see in scalar code.
      if constexpr (std::is_floating_point_v<S>) {
        bodies_ = {};
        masses_ = {};
      }
    }

    STICTION_INLINE void read(const Pack& kernel, const Group& group, int batch) {
      if (batch == this->first() || !group.repeat_slots(batch, kernel.constraints)) {
        typename Group::Slots free_slots{};
        group.fill_slots(batch, kernel.constraints, free_slots);
        group.port(kernel.free, batch, free_slots).gather(bodies_);
        group.port(kernel.free, batch, free_slots).gather(masses_);
        if constexpr (Adjust::keeps_masses && KeepsMasses<Group>)
          group.kept_masses[batch] = masses_;
      }
      gaps_ = group.fill(batch, kernel.constraints, kernel.step, kernel.state);
    }

    STICTION_INLINE void write(const Pack& kernel, const Group& group, int batch) {
      auto& block = group.block(batch);
      auto impulse = group.impulse(kernel.state, batch);
      // Not every cone holds 0, but those with friction do.
      if (!HasFriction<ConeOf<X>> || any(magnitude(impulse) > S(0))) {
        copy(into_cone(block.cone, impulse), impulse);
        group.set_impulse(kernel.state, batch, impulse);
        sum_ = sum_ + magnitude(impulse);
      }
      auto port = group.port(kernel.free, batch);
      auto moved = port.velocity(bodies_);
      [[maybe_unused]] auto speeds = port.speeds(bodies_);
      auto diagonal = port.delassus_block(masses_);
      copy(block.bias + moved, block.bias);
      kernel.adjust(group, batch, gaps_, diagonal);
      block.add_compliance(diagonal);
      copy(block.scales(diagonal), group.rho[batch]);
      if constexpr (requires { kernel.adjust.rescale(group, batch); })
        kernel.adjust.rescale(group, batch);
      if constexpr (!Group::steps_in_lanes) block.steps = kernel.rule(block.cone, diagonal);
      if constexpr (Adjust::tallied) {
        auto figures = block.template measure_at_zero<TheLaw>(speeds, group.rho[batch]);
        figures.work = figures.work + trace(diagonal);
        this->add(figures, batch);
      }
    }

    STICTION_INLINE S leave(const Pack& kernel, const Group& group, int first) const {
      if constexpr (Adjust::tallied) TallyVisit<Group>::leave(kernel, group, first);
      return sum_;
    }

   private:
    S gaps_;
    typename Group::Gathered bodies_;
    typename Group::Masses masses_;
    S sum_{0};
  };
};

/// Tallies the figures of a state, with the work γ'(N γ + c r).
template <class T, class TheLaw, class Table>
struct MeasureFigures {
  State<T> state;
  T c;
  Table* table;

  template <class Group>
  struct Visit : TallyVisit<Group> {
    using typename TallyVisit<Group>::S;

    STICTION_INLINE Visit(const MeasureFigures& kernel, const Group& group, int first)
        : TallyVisit<Group>(first) {
      group.port(kernel.state, first).gather(bodies);
    }

    STICTION_INLINE void read(const MeasureFigures& kernel, const Group& group, int batch) {
      copy(group.port(kernel.state, batch).velocity(bodies), rows);
    }
    STICTION_INLINE void write(const MeasureFigures& kernel, const Group& group, int batch) {
      this->add(group.block(batch).template measure<TheLaw>(group.impulse(kernel.state, batch),
                                                            rows, group.rho[batch], kernel.c),
                batch);
    }

    typename Group::Gathered bodies;
    typename Group::Rows rows;  ///< J δ
  };
};

/// δ += A⁻¹ J'γ, perhaps after projecting γ.
template <class T>
struct ApplyImpulses {
  State<T> state;
  bool project;

  template <class Group>
  struct Visit {
    STICTION_INLINE Visit(const ApplyImpulses& kernel, const Group& group, int first) {
      group.port(kernel.state, first).gather(bodies);
      group.port(kernel.state, first).gather(masses);
    }

    STICTION_INLINE void read(const ApplyImpulses& kernel, const Group& group, int batch) const {
      if (!kernel.project) return;
      auto inside = into_cone(group.block(batch).cone, group.impulse(kernel.state, batch));
      group.set_impulse(kernel.state, batch, inside);
    }
    STICTION_INLINE void write(const ApplyImpulses& kernel, const Group& group, int batch) {
      group.port(kernel.state, batch)
          .apply_impulse(group.impulse(kernel.state, batch), masses, bodies);
    }
    STICTION_INLINE auto leave(const ApplyImpulses& kernel, const Group& group, int first) const {
      group.port(kernel.state, first).scatter(bodies);
      return typename Group::Number(0);
    }

    typename Group::Gathered bodies;
    typename Group::Masses masses;
  };
};

/// γ'N γ, with each island's weight.
template <class T>
struct Curvature {
  State<T> state;

  STICTION_INLINE auto operator()(const auto& group, int batch) const {
    auto impulse = group.impulse(state, batch);
    auto moved = group.port(state, batch).velocity();
    return group.weight(batch) * dot(impulse, group.block(batch).with_compliance(moved, impulse));
  }
};

/// (γ − a)'B⁻¹(γ − b), likewise.
template <class T>
struct MetricProduct {
  State<T> state, a, b;

  STICTION_INLINE auto operator()(const auto& group, int batch) const {
    auto now = group.impulse(state, batch);
    return group.weight(batch) * group.block(batch).steps.product(now - group.impulse(a, batch),
                                                                  now - group.impulse(b, batch));
  }
};

}  // namespace stiction::detail
