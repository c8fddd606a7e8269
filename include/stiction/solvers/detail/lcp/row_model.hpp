// A problem as plain rows, for the formulations that do not project onto cones:
//
//   v = v* + Σ γ_i response_i,   u_i = jacobian_i · v + bias_i + compliance_i γ_i.
//
// Each γ_i lies between bounds, or belongs to a friction set Σ (γ_k / μ_k)² ≤ γ_n², in which it
// dissipates the most.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>
#include <vector>

#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/elliptic.hpp"
#include "stiction/cones/free.hpp"
#include "stiction/cones/interval.hpp"
#include "stiction/cones/non_negative.hpp"
#include "stiction/cones/polygon.hpp"
#include "stiction/cones/rolling.hpp"
#include "stiction/problem/detail/packed/body_set.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction::detail {

template <class T>
struct RowModel {
  struct Term {
    int at;
    T value;
  };
  struct Row {
    std::vector<Term> jacobian, response;
    T bias = 0, compliance = 0, impulse = 0;
    T lower = -opaque(infinity<T>), upper = opaque(infinity<T>);
    T friction = -1;  // μ_k, or −1 outside a friction set.
    int kind = 0, index = 0;

    bool is_equation() const { return friction < 0 && !finite(lower) && !finite(upper); }
    bool is_bounded() const { return finite(lower) && finite(upper); }
  };
  struct Friction {
    int normal, first, count;
    int vertices;  // 0 if the set is round.
  };

  std::vector<T> velocity;
  std::vector<Row> rows;
  std::vector<Friction> frictions;

  int size() const { return static_cast<int>(rows.size()); }
  Status blame(Code code, int row) const { return {code, rows[row].index, rows[row].kind}; }

  static T dot(const std::vector<Term>& terms, const std::vector<T>& v) {
    T sum = 0;
    for (const Term& term : terms) sum += term.value * v[term.at];
    return sum;
  }
  static void add(const std::vector<Term>& terms, T factor, std::vector<T>& v) {
    for (const Term& term : terms) v[term.at] += factor * term.value;
  }

  /// (N, r) of u = N γ + r, by columns.
  std::vector<T> delassus() const {
    std::vector<T> table;
    std::vector<T> moved(velocity.size());
    for (const Row& column : rows) {
      add(column.response, 1, moved);
      for (const Row& row : rows) {
        table.push_back(dot(row.jacobian, moved) + (&row == &column ? row.compliance : 0));
      }
      for (const Term& term : column.response) moved[term.at] = 0;
    }
    for (const Row& row : rows) table.push_back(dot(row.jacobian, velocity) + row.bias);
    return table;
  }

  /// v − v*
  std::vector<T> change() const {
    std::vector<T> result(velocity.size());
    for (const Row& row : rows) add(row.response, row.impulse, result);
    return result;
  }

  /// The largest μ_k of a set.
  T radius(const Friction& set) const {
    T most = 0;
    for (int k = 0; k < set.count; ++k) most = maximum(rows[set.first + k].friction, most);
    return most;
  }

  // These give the rows from `first` on the shape of a cone.
  template <int Rows>
  void shape(int /*first*/, const Free<T, Rows>& /*cone*/) {}
  void shape(int first, const NonNegative<T>& /*cone*/) { rows[first].lower = 0; }
  void shape(int first, const Interval<T>& cone) {
    rows[first].lower = cone.lower;
    rows[first].upper = cone.upper;
  }
  template <int Rows>
  void shape(int first, const Coulomb<T, Rows>& cone) {
    add_friction(first, 1, Vec<T, Rows - 1>::filled(cone.friction));
  }
  template <int Vertices>
  void shape(int first, const Polygon<T, Vertices>& cone) {
    add_friction(first, 1, Vec{cone.friction, cone.friction}, Vertices);
  }
  template <int Rows>
  void shape(int first, const Elliptic<T, Rows>& cone) {
    add_friction(first, 1, cone.friction);
  }
  template <int Rows>
  void shape(int first, const Rolling<T, Rows>& cone) {
    add_friction(first, 1, Vec{cone.friction, cone.friction});
    add_friction(first, 3, Vec{cone.rolling, cone.rolling});
    if constexpr (Rows == 6) add_friction(first, 5, Vec{cone.spinning});
  }

 private:
  template <int Count>
  void add_friction(int normal, int offset, const Vec<T, Count>& friction, int vertices = 0) {
    rows[normal].lower = 0;
    for (int k = 0; k < Count; ++k) rows[normal + offset + k].friction = friction[k];
    frictions.push_back({normal, normal + offset, Count, vertices});
  }
};

/// Reads a problem and its bodies into a RowModel, and writes the answer back. `bodies` is a tuple
/// with an array for each body type.
template <class P>
class RowsOfProblem {
  using T = typename P::Number;
  using BodyTypes = typename P::BodyTypes;
  using Row = typename RowModel<T>::Row;
  template <int Kind>
  using BodyAt = typename BodyTypes::template At<Kind>;

 public:
  RowModel<T> model;

  Status load(P& problem, const auto& bodies, T step) {
    if (!problem.status()) return problem.status();
    Status status = for_each_index<BodyTypes::size>(
        [&](auto kind) { return load_bodies<kind>(std::get<kind>(bodies)); });
    if (!status) return status;
    return for_each_index<P::ConstraintTypes::size>([&](auto kind) {
      int index = 0;
      for (const auto& constraint : Inside::constraints<kind>(problem)) {
        const Code code = load_constraint(constraint, bodies, step, kind, index);
        if (code != Code::ok) return Status{code, index, kind};
        ++index;
      }
      return Status{};
    });
  }

  void store_impulses(P& problem) const {
    auto row = model.rows.begin();
    for_each_index<P::ConstraintTypes::size>([&](auto kind) {
      for (auto& constraint : Inside::constraints<kind>(problem)) {
        auto impulse = constraint.row_impulse();
        for (T& entry : impulse.entries) entry = row++->impulse;
        constraint.set_row_impulse(impulse);
      }
      return Status{};
    });
  }

  void add_to_velocities(const auto& bodies, const std::vector<T>& change) const {
    for_each_index<BodyTypes::size>([&](auto kind) {
      for (int i = 0; i < count(kind); ++i) {
        add_to_velocity<BodyAt<kind>>(std::get<kind>(bodies), i, size_of(kind, i),
                                      change.data() + firsts_[kind][i]);
      }
      return Status{};
    });
  }

  /// Calls emit(at, value) for A⁻¹ times a unit impulse on one coordinate of one body.
  template <int Kind>
  void respond(const auto& bodies, int body, int coordinate, const auto& emit) const {
    const auto& mass = Access<BodyAt<Kind>>::mass(std::get<Kind>(bodies), body);
    const int first = firsts_[Kind][body];
    using Mass = MassOf<BodyAt<Kind>>;
    if constexpr (FixedMassLayout<Mass>) {
      const auto column = mass.respond(unit<T, Mass::dof>(coordinate));
      for (int k = 0; k < Mass::dof; ++k) {
        if (column[k] != 0) emit(first + k, column[k]);
      }
    } else {
      mass.column(coordinate, [&](int k, T value) { emit(first + k, value); });
    }
  }

  int count(int kind) const { return static_cast<int>(firsts_[kind].size()) - 1; }
  int size_of(int kind, int body) const { return firsts_[kind][body + 1] - firsts_[kind][body]; }

 private:
  template <int Kind>
  Status load_bodies(const auto& bodies) {
    using A = Access<BodyAt<Kind>>;
    for (int i = 0, count = A::size(bodies); i <= count; ++i) {
      const int first = static_cast<int>(model.velocity.size());
      firsts_[Kind].push_back(first);
      if (i == count) break;
      const auto& mass = A::mass(bodies, i);
      const auto& velocity = A::velocity(bodies, i);
      if (!mass.valid()) return {Code::bad_mass, i, Kind};
      int size = 0;
      if constexpr (FixedMassLayout<MassOf<BodyAt<Kind>>>) {
        size = MassOf<BodyAt<Kind>>::dof;
      } else {
        size = mass.size();
        if (static_cast<int>(velocity.size()) != size) return {Code::bad_size, i, Kind};
      }
      model.velocity.resize(first + size);
      if (!read_velocity(velocity, size, model.velocity.data() + first)) {
        return {Code::bad_velocity, i, Kind};
      }
    }
    return {};
  }

  template <int Kind, bool OnA>
  void add_end(Row& row, const auto& bodies, int body, const auto& jacobian, const auto& probe) {
    if (body == world) return;
    constexpr int dof = MassOf<BodyAt<Kind>>::dof;
    Vec<T, dof> share{};
    if constexpr (OnA) {
      share = jacobian.template on_a<dof>(probe);
    } else {
      share = jacobian.template on_b<dof>(probe);
    }
    const auto moved = Access<BodyAt<Kind>>::mass(std::get<Kind>(bodies), body).respond(share);
    for (int k = 0; k < dof; ++k) {
      if (!is_zero(share[k])) row.jacobian.push_back({firsts_[Kind][body] + k, share[k]});
      if (!is_zero(moved[k])) row.response.push_back({firsts_[Kind][body] + k, moved[k]});
    }
  }

  bool add_entry(Row& row, const auto& bodies, const auto& entry, T value) {
    if (entry.kind < 0 || entry.kind >= BodyTypes::size) return false;
    if (entry.body < 0 || entry.body >= count(entry.kind)) return false;
    if (entry.coordinate < 0 || entry.coordinate >= size_of(entry.kind, entry.body)) return false;
    row.jacobian.push_back({firsts_[entry.kind][entry.body] + entry.coordinate, value});
    for_each_index<BodyTypes::size>([&](auto kind) {
      if (kind != entry.kind) return Status{};
      respond<kind>(bodies, entry.body, entry.coordinate,
                    [&](int at, T x) { row.response.push_back({at, x * value}); });
      return Status{};
    });
    return true;
  }

  template <class X>
  Code load_constraint(const X& constraint, const auto& bodies, T step, int kind, int index) {
    static_assert(
        requires { model.shape(0, constraint.cone); },
        "stiction: this formulation takes only the library's own cones");
    constexpr int rows = ConeOf<X>::dimension;
    const auto bias = constraint.row_bias(step);
    const auto impulse = constraint.row_impulse();
    if (!finite(bias)) return Code::out_of_range;
    for (int k = 0; k < rows; ++k) {
      Row& row = model.rows.emplace_back();
      row.bias = bias[k];
      row.impulse = impulse[k];
      row.kind = kind;
      row.index = index;
      if constexpr (HasCompliance<X>) row.compliance = constraint.compliance[k];
      if constexpr (HasEntries<X>) {
        for (const auto& entry : constraint.entries) {
          if (!add_entry(row, bodies, entry, entry.column[k])) return Code::bad_index;
        }
      } else {
        constexpr auto kinds = kinds_of<X, BodyTypes>();
        const auto [a, b] = ends_of(constraint).entries;
        if (a < world || a >= count(kinds[0]) || b >= count(kinds[1]) ||
            b < (OnOneBody<X> ? 0 : world)) {
          return Code::bad_index;
        }
        const auto jacobian = constraint.jacobian();
        if constexpr (!OnOneBody<X>)
          add_end<kinds[0], true>(row, bodies, a, jacobian, unit<T, rows>(k));
        add_end<kinds[1], false>(row, bodies, b, jacobian, unit<T, rows>(k));
      }
    }
    model.shape(model.size() - rows, constraint.cone);
    return Code::ok;
  }

  Vec<std::vector<int>, BodyTypes::size> firsts_;
};

}  // namespace stiction::detail
