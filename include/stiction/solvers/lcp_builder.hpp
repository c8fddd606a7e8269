// The time-stepping LCP of Trinkle, "Formulation of Multibody Dynamics as Complementarity
// Problems", equations 25 to 47. Friction is a sum of impulses β_j ≥ 0 along the directions d_j:
//
//   0 ≤ p_n ⊥ u_n ≥ 0,    0 ≤ β_j ⊥ d_j · u + σ ≥ 0,    0 ≤ σ ⊥ μ p_n − Σ β_j ≥ 0,
//
// and a row between two bounds likewise, with two directions and β_max in place of μ p_n.
//
// The mixed form keeps v and the joints' impulses as free unknowns. The reduced form eliminates
// them: with B = W' M⁻¹ W over the joints, M⁻¹ becomes A₁₁ = M⁻¹ − M⁻¹ W B⁻¹ W' M⁻¹.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "stiction/cones.hpp"
#include "stiction/core/eigen.hpp"
#include "stiction/problem/problem.hpp"
#include "stiction/solvers/detail/lcp/reduction.hpp"
#include "stiction/solvers/detail/lcp/row_model.hpp"

namespace stiction {

/// w = F z + f for Lemke. z holds (v, joint impulses) in the mixed form only, then every normal
/// impulse, every β and every σ.
template <class T = double>
struct LcpSystem {
  Status status;
  Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> matrix{};  ///< F
  Vector<T, Eigen::Dynamic> vector{};                         ///< f
  int equations = 0;

  struct Row {
    int kind, index;
  };
  /// The constraint of each joint row that follows from the others, and so takes no impulse.
  std::vector<Row> redundant{};
};

namespace detail {

template <class T>
class LcpBuilder {
 public:
  LcpSystem<T> system;

  /// Redundant joints may miss by `tolerance` times the largest free speed of the bodies they join.
  LcpBuilder(RowModel<T>& model, int directions, bool mixed, T tolerance)
      : model_(model), n_(model.size()), base_(n_), relief_(n_) {
    for (int i = 0; i < n_; ++i) add_bounded(i);
    for (const auto& set : model.frictions) add_friction(set, directions);
    table_ = model.delassus();
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_ && base_[j] != 0; ++i) at(i, n_) += at(i, j) * base_[j];
    }
    for (const T entry : table_) {
      if (!finite(entry)) system.status = {Code::out_of_range};
    }
    if (system.status) eliminate_joints(tolerance);
    if (!system.status) return;
    relieve_wedged_rows();

    system.equations = mixed ? static_cast<int>(model.velocity.size() + joints_.size()) : 0;
    const int size =
        system.equations + static_cast<int>(sides_.size() + spokes_.size() + sums_.size());
    system.matrix.setZero(size, size);
    system.vector.setZero(size);
    for (const auto* list : {&sides_, &spokes_})
      all_.insert(all_.end(), list->begin(), list->end());
    if (mixed) {
      write_mixed();
    } else {
      write_reduced();
    }
    write_sums();
  }

  static std::size_t most_unknowns(const RowModel<T>& model, int directions, bool mixed) {
    std::size_t size = mixed ? model.velocity.size() : 0;
    for (const auto& row : model.rows) size += row.is_bounded() ? 3 : 1;
    for (const auto& set : model.frictions)
      size += set.count == 1 ? 2 : (std::max)(set.vertices, directions);
    return size;
  }

  /// How many unknowns, after the equations, are normal impulses or those of limits.
  int one_sided() const { return static_cast<int>(sides_.size()); }

  /// The fastest approach at z = 0 over the largest N_ii z_i, and 1 at most. It is about the
  /// inverse of the mass ratio that the contacts bear.
  T load_ratio(const T* z) const {
    T most = tiny<T>;
    for (int i = 0; i < one_sided(); ++i) {
      const int row = sides_[i].terms[0].at;
      most = maximum(at(row, row) * z[system.equations + i], most);
    }
    return minimum(approach(), most) / most;
  }

  /// Whether, of the contacts that touch, one slips and one bears nothing. With the load shared
  /// they may stick. A contact touches if it parts at no more than `share` of the fastest approach
  /// in its island. It follows `apply`.
  bool slips_beside_idle_contact(const T* z, const T* w, T share) const {
    z += system.equations;
    w += system.equations;
    const std::vector<T> speeds = approaches([&](int i) { return model_.rows[i].impulse != 0; });
    bool slips = false;
    bool idle = false;
    for (std::size_t k = 0; k < sums_.size(); ++k) {
      const int normal = sums_[k].normal;
      if (normal < 0) continue;
      const T speed = speeds[sides_[normal].terms[0].at];
      if (w[normal] > share * speed) continue;
      slips |= z[all_.size() + k] > dependent * speed;
      idle |= z[normal] == 0;
    }
    return slips && idle;
  }

  /// Gives each row of the model its impulse.
  void apply(const T* z) const {
    std::vector<T> impulse(n_);
    const T* value = z + system.equations;
    for (const Direction& direction : all_) model_.add(direction.terms, *value++, impulse);
    const int velocities = static_cast<int>(model_.velocity.size());
    for (int k = 0; k < std::ssize(joints_); ++k) {
      T sum = at(joints_[k], n_);
      for (int j = 0; j < n_; ++j)
        sum += model_.rows[j].is_equation() ? 0 : at(joints_[k], j) * impulse[j];
      impulse[joints_[k]] = system.equations > 0 ? z[velocities + k] : -sum;
    }
    for (int i = 0; i < n_; ++i) model_.rows[i].impulse = base_[i] + impulse[i];
  }

 private:
  using Terms = std::vector<typename RowModel<T>::Term>;
  /// One unknown, as a combination of rows.
  struct Direction {
    Terms terms;
    int sum = -1;
  };
  /// Σ β ≤ limit × the normal impulse in place `normal` of z, or Σ β ≤ limit if that is −1.
  struct Sum {
    int normal;
    T limit;
  };

  T& at(int i, int j) { return table_[std::size_t(j) * n_ + i]; }
  T at(int i, int j) const { return table_[std::size_t(j) * n_ + i]; }
  /// How fast a one-sided row opens at z = 0.
  T rate(const Direction& side) const { return side.terms[0].value * at(side.terms[0].at, n_); }
  T approach() const {
    T speed = 0;
    for (const Direction& side : sides_) speed = maximum(-rate(side), speed);
    return speed;
  }

  /// Gives each row the largest value in its island. A row i that `links(i)` ties together its
  /// velocities and the linking rows of its constraint. Any other row only receives.
  void spread(std::vector<T>& values, auto links) const {
    std::vector<T> shared(model_.velocity.size());
    for (bool grew = true; std::exchange(grew, false);) {
      const auto raise = [&](T& value, T least) {
        if (below(value, least)) grew = true;
        value = maximum(least, value);
      };
      for (int i = 0, last = -1; i < n_; ++i) {
        const auto& row = model_.rows[i];
        for (const auto& term : row.jacobian) raise(values[i], shared[term.at]);
        if (!links(i)) continue;
        for (const auto& term : row.jacobian) raise(shared[term.at], values[i]);
        if (last >= 0 && model_.rows[last].kind == row.kind &&
            model_.rows[last].index == row.index) {
          raise(values[i], values[last]);
          raise(values[last], values[i]);
        }
        last = i;
      }
    }
  }

  /// The largest free speed that each row reads, itself or through joints.
  std::vector<T> free_speeds() const {
    std::vector<T> speeds(n_);
    for (int i = 0; i < n_; ++i) {
      if (model_.rows[i].is_equation()) speeds[i] = absolute(at(i, n_));
      for (const auto& term : model_.rows[i].jacobian) {
        speeds[i] = maximum(absolute(model_.velocity[term.at]), speeds[i]);
      }
    }
    spread(speeds, [&](int i) { return model_.rows[i].is_equation(); });
    return speeds;
  }

  /// The fastest approach at z = 0 in each row's island, which joints and the `linked` rows make.
  std::vector<T> approaches(auto linked) const {
    std::vector<T> speeds(n_);
    for (const Direction& side : sides_) speeds[side.terms[0].at] = maximum(-rate(side), T(0));
    spread(speeds, [&](int i) { return model_.rows[i].is_equation() || linked(i); });
    return speeds;
  }

  /// Opposed contacts that overlap by rounding only would have no solution, so they just touch.
  void relieve_wedged_rows() {
    std::vector<bool> closing(n_);
    for (const Direction& side : sides_) closing[side.terms[0].at] = rate(side) < 0;
    for (const auto& set : model_.frictions) {
      for (int k = 0; k < set.count; ++k) closing[set.first + k] = bool(closing[set.normal]);
    }
    const std::vector<T> speeds = approaches([&](int i) -> bool { return closing[i]; });
    const auto grazes = [&](const Direction& side) {
      return absolute(rate(side)) <= overlap * speeds[side.terms[0].at];
    };
    for (const Direction& side : sides_) {
      const auto& own = side.terms[0];
      const auto opposes = [&](const Direction& other) {
        const auto& [row, sign] = other.terms[0];
        return own.value * sign * at(own.at, row) < 0 && grazes(other);
      };
      if (rate(side) >= 0 || !grazes(side) || std::ranges::none_of(sides_, opposes)) continue;
      relief_[own.at] = -std::exchange(at(own.at, n_), T(0));
    }
  }

  void add_spoke(Terms terms) {
    spokes_.push_back({std::move(terms), static_cast<int>(sums_.size())});
  }

  void add_bounded(int i) {
    const auto& row = model_.rows[i];
    side_of_.push_back(static_cast<int>(sides_.size()));
    if (row.friction >= 0 || row.is_equation()) return;
    if (!row.is_bounded()) {
      base_[i] = finite(row.lower) ? row.lower : row.upper;
      sides_.push_back({{{i, finite(row.lower) ? T(1) : T(-1)}}});
      return;
    }
    base_[i] = minimum(maximum(T(0), row.lower), row.upper);
    const T limit = maximum(row.upper - base_[i], base_[i] - row.lower);
    if (limit == 0) return;
    for (const T bound : {row.upper, row.lower}) {
      if (bound != base_[i]) add_spoke({{i, (bound - base_[i]) / limit}});
    }
    sums_.push_back({-1, limit});
  }

  /// A polygon in the first two rows, and both senses of any other.
  void add_friction(const typename RowModel<T>::Friction& set, int directions) {
    const T radius = model_.radius(set);
    if (radius == 0) return;
    const auto axis = [&](int k) { return model_.rows[set.first + k].friction / radius; };
    const int vertices = set.count == 1 ? 0 : set.vertices > 0 ? set.vertices : directions;
    const auto clean = [](T x) { return absolute(x) < 8 * epsilon<T> ? T(0) : x; };
    for (int j = 0; j < vertices; ++j) {
      const T angle = 2 * std::numbers::pi_v<T> * T(j) / T(vertices);
      add_spoke({{set.first, axis(0) * clean(std::cos(angle))},
                 {set.first + 1, axis(1) * clean(std::sin(angle))}});
    }
    for (int k = vertices > 0 ? 2 : 0; k < set.count; ++k) {
      for (const T sign : {T(1), T(-1)}) add_spoke({{set.first + k, sign * axis(k)}});
    }
    sums_.push_back({side_of_[set.normal], radius});
  }

  /// Gauss-Jordan on (N, r), each time on the joint row that depends least on those before it.
  void eliminate_joints(T tolerance) {
    std::vector<int> left;
    std::vector<T> diagonal(n_);
    const std::vector<T> speeds = free_speeds();
    for (int i = 0; i < n_; ++i) {
      diagonal[i] = at(i, i);
      if (model_.rows[i].is_equation()) left.push_back(i);
    }
    const auto share = [&](int i) { return diagonal[i] > 0 ? at(i, i) / diagonal[i] : T(0); };
    while (!left.empty()) {
      const auto best = std::ranges::max_element(left, {}, share);
      const int row = *best;
      if (!(share(row) > dependent)) break;
      left.erase(best);
      joints_.push_back(row);
      for (int j = 0; j <= n_; ++j) {
        if (j == row || at(row, j) == 0) continue;
        const T factor = at(row, j) / at(row, row);
        for (int i = 0; i < n_; ++i) at(i, j) = clean_difference(at(i, j), factor * at(i, row));
        at(row, j) = factor;
      }
    }
    for (const int i : left) {
      system.redundant.push_back({model_.rows[i].kind, model_.rows[i].index});
      if (system.status && absolute(at(i, n_)) > tolerance * speeds[i]) {
        system.status = model_.blame(Code::inconsistent, i);
      }
    }
    // A row that the joints hold still is left with rounding only, which scaling would blow up.
    for (int i = 0; i < n_; ++i) {
      if (model_.rows[i].is_equation() || diagonal[i] <= 0 || absolute(share(i)) > dependent)
        continue;
      for (int j = 0; j < n_; ++j) at(i, j) = 0;
      for (int j = 0; j < n_; ++j) at(j, i) = model_.rows[j].is_equation() ? at(j, i) : 0;
      if (absolute(at(i, n_)) <= dependent * speeds[i]) at(i, n_) = 0;
    }
  }

  void write_reduced() {
    std::vector<T> column(n_);
    const int count = static_cast<int>(all_.size());
    for (int j = 0; j <= count; ++j) {
      for (int i = 0; i < n_; ++i) column[i] = j < count ? 0 : at(i, n_);
      for (int k = 0; j < count && k < std::ssize(all_[j].terms); ++k) {
        const auto& [row, value] = all_[j].terms[k];
        for (int i = 0; i < n_; ++i) column[i] += value * at(i, row);
      }
      T* const target = j < count ? &system.matrix(0, j) : system.vector.data();
      for (int i = 0; i < count; ++i) target[i] = model_.dot(all_[i].terms, column);
    }
  }

  /// The first rows are v − v* − M⁻¹ W p = 0, which leaves a motionless body no infinite mass.
  void write_mixed() {
    const int velocities = static_cast<int>(model_.velocity.size());
    std::vector<T> free = model_.velocity;
    for (int i = 0; i < n_; ++i) model_.add(model_.rows[i].response, base_[i], free);
    for (int k = 0; k < velocities; ++k) {
      system.matrix(k, k) = 1;
      system.vector[k] = -free[k];
    }
    std::vector<Terms> users(n_);
    int place = velocities;
    for (const int row : joints_) users[row].push_back({place++, 1});
    for (const Direction& direction : all_) {
      for (const auto& [row, value] : direction.terms) users[row].push_back({place, value});
      ++place;
    }
    for (int i = 0; i < n_; ++i) {
      const auto& row = model_.rows[i];
      for (const auto& [own, factor] : users[i]) {
        system.vector[own] += factor * (row.bias + relief_[i] + row.compliance * base_[i]);
        for (const auto& [k, value] : row.jacobian) system.matrix(own, k) += factor * value;
        for (const auto& [k, value] : row.response) system.matrix(k, own) -= factor * value;
        for (const auto& [k, value] : users[i])
          system.matrix(own, k) += factor * row.compliance * value;
      }
    }
  }

  void write_sums() {
    const int first = system.equations + static_cast<int>(all_.size());
    for (int j = 0; j < std::ssize(all_); ++j) {
      if (all_[j].sum < 0) continue;
      system.matrix(system.equations + j, first + all_[j].sum) = 1;
      system.matrix(first + all_[j].sum, system.equations + j) = -1;
    }
    for (int k = 0; k < std::ssize(sums_); ++k) {
      const auto [normal, limit] = sums_[k];
      (normal < 0 ? system.vector[first + k]
                  : system.matrix(first + k, system.equations + normal)) = limit;
    }
  }

  // The share of N_ii below which a row counts as a combination of the joints' rows.
  static constexpr T dependent = (sizeof(T) > 4 ? 16384 : 128) * epsilon<T>;
  // The share of its island's fastest approach that rounding of a gap may come to.
  static constexpr T overlap = 8 * dependent;

  RowModel<T>& model_;  // NOLINT(*-ref-data-members)
  int n_;
  std::vector<T> base_;    // The impulse of each row at z = 0.
  std::vector<T> relief_;  // What was added to the bias of a wedged row.
  std::vector<T> table_;
  std::vector<int> side_of_, joints_;
  std::vector<Direction> sides_, spokes_, all_;
  std::vector<Sum> sums_;
};

}  // namespace detail
}  // namespace stiction
