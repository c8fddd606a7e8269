// What a pass of the user's own sees after each sweep. It changes velocities only through impulses,
// which stay in their cones, so the residual and the status hold whatever it does.
#pragma once

#include "stiction/problem/detail/packed/delassus.hpp"

namespace stiction {

namespace detail {
template <class Run, class Wishes>
class CallersPass;
}  // namespace detail

/// A `Kind` is the place of a type in the problem's list of body types, or of constraint types.
template <class Run>
class BetweenSweeps {
  using N = typename Run::Operator;
  using T = typename N::Number;
  template <int Kind>
  using Constraint = typename N::Types::template At<Kind>;
  template <int Kind>
  using Rows = detail::RowsOf<detail::ConeOf<Constraint<Kind>>>;

 public:
  using Number = T;

  /// Before this one.
  int sweeps() const { return run_->shared_sweeps(); }

  template <int Kind = 0>
  int body_count() const {
    return set<Kind>().count;
  }
  /// The body's mass layout. `body` may be `world`.
  template <int Kind = 0>
  auto mass(int body) const {
    return set<Kind>().mass_in(set<Kind>().slot_of(body));
  }
  /// v, at the present impulses.
  template <int Kind = 0>
  auto velocity(int body) const {
    constexpr int dof = N::Sets::template At<Kind>::dof;
    const int first = set<Kind>().first_of(body);
    return detail::to_vec<T, dof>(&delassus().free_velocities()[first]) +
           detail::to_vec<T, dof>(&delassus().body_changes()[first]);
  }

  template <int Kind = 0>
  int constraint_count() const {
    return delassus().template count<Kind>();
  }
  /// As it was added, with its bodies, its cone and its jacobian(). Its own impulse is the start.
  template <int Kind = 0>
  const Constraint<Kind>& constraint(int index) const {
    return block<Kind>(index).given();
  }
  /// γ
  template <int Kind = 0>
  Rows<Kind> impulse(int index) const {
    return block<Kind>(index).impulse(delassus().state());
  }
  /// u = J v + b + R γ
  template <int Kind = 0>
  Rows<Kind> row_velocity(int index) const {
    const auto own = block<Kind>(index);
    Rows<Kind> u = own.bias() + detail::each_times(own.compliance(), impulse<Kind>(index));
    own.entries(
        [&](const auto& entry) { u = u + delassus().body_changes()[entry.at] * entry.values; },
        [](const auto& /*response*/) {});
    return u;
  }

  /// Sets γ to the point of its cone that is nearest to this, and moves the bodies by the change. A
  /// constraint whose island is done stays as it is.
  template <int Kind = 0>
  void set_impulse(int index, const Rows<Kind>& wanted) {
    const auto own = block<Kind>(index);
    const T weight = delassus().islands().weights[own.place()];
    if (weight == 0) return;
    const Rows<Kind> next = own.cone().project(wanted), change = next - impulse<Kind>(index);
    own.set_impulse(delassus().state(), next);
    own.entries([](const auto& /*column*/) {},
                [&](const auto& entry) {
                  delassus().body_changes()[entry.at] += dot(entry.values, change);
                });
    change_ += weight * dot(change, detail::each_times(detail::reciprocals(own.rho()), change));
  }

 private:
  template <class, class>
  friend class detail::CallersPass;

  explicit BetweenSweeps(Run& run) : run_(&run) {}

  N& delassus() const { return run_->delassus(); }
  template <int Kind>
  const auto& set() const {
    return delassus().template bodies<Kind>();
  }
  template <int Kind>
  auto block(int index) const {
    return delassus().template block<Kind>(index);
  }

  Run* run_;
  T change_ = 0;
};

}  // namespace stiction
