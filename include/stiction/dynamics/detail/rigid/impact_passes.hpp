// Simultaneous impacts by generalized reflections. In each pass, the bouncy contacts that are hit
// get Newton's law with Coulomb's friction, and the other bouncy contacts are left out:
//
//   A Δv = J'γ,     hit: J Δv + (1 + e) u⁻ ≥ 0,     joint: J Δv = 0,
//                   other contact, or limit: J Δv + max(u⁻ + φ / h, 0) ≥ 0.
//
// With friction or unequal e, that can add energy. So an island takes the largest share t ≤ 1 of γ
// for which its kinetic energy does not rise, t γ'u + t² γ'N γ / 2 ≤ 0. That u is taken halfway
// through the forces of the first (sub)step, where the half-implicit step has its velocity in time
// with its pose.
//
// A pass is projected Gauss-Seidel with the block update of FixedPoint, but on the constraints as
// they lie. It visits only islands that are hit, where `solve` would pack the whole problem anew.
#pragma once

#include <algorithm>
#include <tuple>
#include <utility>

#include "stiction/dynamics/detail/rigid/impact_rows.hpp"
#include "stiction/problem/law.hpp"

namespace stiction::detail {

/// In a pass an island may sweep until it has visited so many constraints, and this often at least.
/// More would carry a blow further into a large pile that does not bounce.
inline constexpr int impact_visits = 4096, least_impact_sweeps = 16;

/// Whether a bouncy contact approaches, and would close within the step. The velocity before
/// gravity decides, so a resting body has nothing to bounce with. `substeps` is 0 if there are
/// none.
template <int Dof, class X, class T, int Space>
bool is_hit(const X& contact, T gap, const auto& bodies, const StepSettings<T, Space>& settings,
            int substeps) {
  const int a = contact.a, b = contact.b;
  const T before = contact_velocity<Dof>(contact, bodies.motion(a), bodies.motion(b))[0];
  if (!(before < -opaque(settings.bounce_speed))) return false;
  T speed = contact_velocity<Dof>(contact, bodies.velocity(a), bodies.velocity(b))[0];
  if (substeps > 0) {
    // They move at their mean velocity, and their last sweep looks one substep further.
    const T share = 1 / static_cast<T>(substeps);
    speed = before + (1 + share) / 2 * (speed - before) + share * speed;
  }
  return gap + settings.step * speed < 0;
}

/// The arrays have a row for each constraint of the problem, and a place for each body.
template <class Mass, class P, class TheBodies>
class ImpactPasses {
  using T = typename Mass::Number;
  static constexpr int space = Mass::space, dof = Mass::dof, kinds = P::ConstraintTypes::size;
  using Motion = Vec<T, dof>;
  using Node = ImpactBody<T, dof>;
  using Island = ImpactIsland<T>;

 public:
  using Arrays = ImpactArrays<T, dof, typename P::ConstraintTypes>;

  ImpactPasses(const P& problem, TheBodies& bodies, const Arrays& arrays,
               const StepSettings<T, space>& settings, int substeps)
      : problem_(&problem),
        bodies_(&bodies),
        arrays_(arrays),
        settings_(&settings),
        substeps_(substeps) {}

  /// Changes the bodies' v* and their velocities at the start alike, and fills the rows' totals.
  void run() {
    for (int i = 0; i < bodies_->count(); ++i) node(i).parent = i;
    for_each_row([&](const auto& constraint, auto& row) {
      if (row.role != ImpactRole::none && row.role != ImpactRole::bounces) join(constraint);
    });
    for (int i = 0; i < bodies_->count(); ++i) node(i).tie = root(i);

    for (int pass = 0; pass < settings_->impact_passes && find_hits(); ++pass) {
      set_up(pass == 0);
      int sweeps = 0;
      while (sweep(++sweeps)) {
      }
      if (!apply()) return;
    }
  }

 private:
  Node& node(int body) const { return arrays_.bodies[body]; }
  Island& island_of(const auto& row) const { return arrays_.islands[row.island]; }

  int root(int body) const {
    while (node(body).parent != body) body = node(body).parent = node(node(body).parent).parent;
    return body;
  }
  /// Returns the root of its bodies that move, or −1.
  int join(const auto& constraint) const {
    int first = -1;
    for_each_body(constraint, [&](int body) {
      if (!bodies_->moves(body)) return;
      const int other = root(body);
      if (first >= 0) node((std::max)(first, other)).parent = (std::min)(first, other);
      first = first < 0 ? other : (std::min)(first, other);
    });
    return first;
  }

  /// Calls use(constraints, rows, kind) for each type of constraint.
  void for_each_kind(const auto& use) const {
    for_each_index<kinds>([&](auto kind) {
      use(Inside::constraints<kind>(*problem_), std::get<kind>(arrays_.rows), int{kind});
      return Status{};
    });
  }
  void for_each_row(const auto& use) const {
    for_each_kind([&](auto constraints, auto rows, int /*kind*/) {
      for (std::size_t i = 0; i < rows.size(); ++i) use(constraints[i], rows[i]);
    });
  }

  /// The velocity that is reflected. Its spin is that of v*, since the gyroscopic term turns ω
  /// without changing its energy.
  Motion incoming(int body) const {
    Motion v = bodies_->velocity(body);
    for (int k = 0; k < space; ++k) v[k] = bodies_->motion(body)[k];
    return v;
  }
  /// What the forces add to that in the first substep, or in the step.
  Motion gain(int body) const {
    return (1 / static_cast<T>((std::max)(substeps_, 1))) *
           (bodies_->velocity(body) - incoming(body));
  }
  auto rows_changed(const auto& constraint) const {
    return jacobian_times(constraint,
                          [&](int body) { return body < 0 ? Motion{} : node(body).change; });
  }
  template <class X>
  void push(const X& constraint, const RowsOf<ConeOf<X>>& impulse) const {
    for_each_part<dof>(constraint, impulse, [&](int body, const Motion& part) {
      if (!bodies_->moves(body)) return;
      node(body).change = node(body).change + bodies_->solved.items()[body].mass.respond(part);
    });
  }

  /// Numbers the islands that are hit. Leaves `island` at −1 in all rows but those that are hit.
  bool find_hits() {
    for (Node& body : arrays_.bodies) body = {body.tie, body.stirred, false, body.tie};
    for_each_row([&]<class X>(const X& constraint, ImpactRow<X>& row) {
      row.island = -1;
      if constexpr (ContactType<X>) {
        const auto stirred = [&](int body) { return body >= 0 && node(body).stirred; };
        if (row.role == ImpactRole::bounces && (stirred(constraint.a) || stirred(constraint.b)) &&
            is_hit<dof>(constraint, row.gap, *bodies_, *settings_, substeps_)) {
          row.island = join(constraint);
          if (row.island >= 0) node(row.island).hit = true;
        }
      }
    });
    int islands = 0;
    for (int i = 0; i < bodies_->count(); ++i) {
      if (!node(i).hit || node(root(i)).island >= 0) continue;
      arrays_.islands[islands] = {};
      node(root(i)).island = islands++;
    }
    return islands > 0;
  }

  /// Links the rows of the islands that are hit.
  void set_up(bool first_pass) {
    for_each_kind([&](auto constraints, auto rows, int kind) {
      int* link = &first_[kind];
      for (std::size_t i = 0; i < rows.size(); ++i) {
        auto& row = rows[i];
        if (row.role == ImpactRole::none || (row.role == ImpactRole::bounces && row.island < 0))
          continue;
        const int body = join(constraints[i]);
        row.island = body < 0 ? -1 : node(body).island;
        if (row.island < 0) continue;
        ++island_of(row).size;
        set_up(constraints[i], row, first_pass);
        *std::exchange(link, &row.next) = static_cast<int>(i);
      }
      *link = -1;
    });
  }

  template <class X>
  void set_up(const X& constraint, ImpactRow<X>& row, bool first_pass) const {
    constexpr int size = ConeOf<X>::dimension;
    Mat<T, size> block{};
    for (int k = 0; k < size; ++k) {
      push(constraint, unit<T, size>(k));
      block[k] = rows_changed(constraint);
      for_each_body(constraint, [&](int body) {
        if (body >= 0) node(body).change = {};
      });
    }
    row.steps = StepMaker<Split>{}(row.cone, block);
    row.impulse = row.bias = {};
    if (row.role == ImpactRole::holds) return;

    const auto u = jacobian_times(constraint, [&](int body) { return incoming(body); }) +
                   constraint.row_bias(ContactType<X> ? opaque(infinity<T>) : settings_->step);
    row.bias = u;
    if (row.role == ImpactRole::bounces) {
      // A body in flight leaves at e u⁻ after that gain, so that e = 1 repeats its flight.
      // One that was struck may have been at rest, and would be thrown up by its own weight.
      if (first_pass)
        row.bias = u + jacobian_times(constraint, [&](int body) { return gain(body); });
      row.bias[0] += row.restitution * u[0];
    } else if (row.role == ImpactRole::pushes) {
      row.bias[0] = maximum(u[0] + maximum(row.gap, T(0)) / settings_->step, T(0));
    } else {
      row.bias[0] = minimum(u[0], T(0));
    }
  }

  /// Says whether any island needs another.
  bool sweep(int count) {
    for_each_kind([&]<class X>(Span<const X> constraints, auto rows, int kind) {
      for (int i = first_[kind]; i >= 0; i = rows[i].next) {
        auto& row = rows[i];
        const auto u = rows_changed(constraints[i]) + row.bias;
        const auto next = row.steps.advance(AsStepsNeed{}, row.cone, row.impulse,
                                            Exact::velocity(row.cone, u), T(1));
        const auto change = next - std::exchange(row.impulse, next);
        push(constraints[i], change);
        island_of(row).last_sweep += row.steps.product(change, change);
      }
    });
    // Each island is judged once, at the first of its rows. Those that are done leave the lists.
    bool any = false;
    for_each_kind([&](auto /*constraints*/, auto rows, int kind) {
      for (int* link = &first_[kind]; *link >= 0;) {
        auto& row = rows[*link];
        Island& island = island_of(row);
        if (island.sweeps < count) judge(island, count);
        any = any || island.solving;
        if (island.solving) {
          link = &row.next;
        } else {
          *link = row.next;
        }
      }
    });
    return any;
  }

  void judge(Island& island, int sweeps) const {
    const Settings<T>& solver = settings_->solver;
    // A sweep's change is less than the error that it leaves.
    const T aim = maximum(solver.tolerance / 10, 4 * epsilon<T>);
    const T change = std::exchange(island.last_sweep, T(0));
    if (sweeps == 1) island.first_sweep = change;
    island.sweeps = sweeps;
    island.solving = finite(change) && change > aim * aim * island.first_sweep &&
                     (sweeps < least_impact_sweeps ||
                      sweeps < (std::min)(solver.max_sweeps, impact_visits / island.size));
  }

  /// The velocity at which a constraint's impulse works. Work that a moving surface or a driven
  /// joint does is not counted.
  template <class X>
  auto working_velocity(const X& constraint, ImpactRole role) const {
    auto u =
        jacobian_times(constraint, [&](int body) { return incoming(body) + T(0.5) * gain(body); });
    if constexpr (ContactType<X>) {
      return u + constraint.row_bias(opaque(infinity<T>));
    } else {
      // A row is driven if its bias accounts for most of its velocity.
      const auto left = u + constraint.row_bias(settings_->step);
      for (int k = 0; role == ImpactRole::holds && k < u.size(); ++k) {
        if (2 * absolute(left[k]) < absolute(u[k])) u[k] = left[k];
      }
      return u;
    }
  }

  /// Says whether any velocity has changed.
  bool apply() {
    for_each_row([&](const auto& constraint, const auto& row) {
      if (row.island < 0) return;
      island_of(row).work += dot(row.impulse, working_velocity(constraint, row.role));
      island_of(row).square += dot(row.impulse, rows_changed(constraint));
    });
    bool any = false;
    for (int i = 0; i < bodies_->count(); ++i) {
      const int island = node(root(i)).island;
      const T share = island < 0 ? 0 : arrays_.islands[island].share();
      node(i).stirred = share > 0;
      if (!node(i).stirred) continue;
      any = true;
      const Motion change = share * node(i).change;
      bodies_->motions.items()[i] = bodies_->motion(i) + change;
      for (int k = 0; k < dof; ++k) bodies_->solved.items()[i].velocity[k] += change[k];
    }
    for_each_row([&](const auto& /*constraint*/, auto& row) {
      const T share = row.island < 0 ? 0 : island_of(row).share();
      if (share > 0) row.total = row.total + share * row.impulse;
    });
    return any;
  }

  const P* problem_;
  TheBodies* bodies_;
  Arrays arrays_;
  const StepSettings<T, space>* settings_;
  int substeps_;
  Vec<int, kinds> first_{};  ///< Of the linked rows of each kind, or −1.
};

}  // namespace stiction::detail
