// Accelerations and forces at one instant. Trinkle, "Formulation of Multibody Dynamics as
// Complementarity Problems", section 2:
//
//   M v' = g + W c,   a = W' v' + k,   0 ≤ c_n ⊥ a_n ≥ 0 at a contact,   a = 0 at a joint.
//
// Where a contact or a joint slides, its friction is at its limit, against the slip W' v. Where it
// rolls or sticks, friction dissipates the most against the acceleration a. Sliding friction can
// press a contact shut, and then no finite force exists: Painlevé's paradox.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <vector>

#include "stiction/solvers/detail/mcp/row_unknowns.hpp"
#include "stiction/solvers/lcp.hpp"

namespace stiction {
namespace detail {

/// Ties the friction that slides to its normal force, and leaves the sets that do not slide.
template <class T>
class SlidingFriction {
 public:
  SlidingFriction(RowModel<T>& model, T sticking_speed) {
    for (auto& row : model.rows) {
      const T slip = model.dot(row.jacobian, model.velocity);
      if (!row.is_bounded() || absolute(slip) <= sticking_speed) continue;
      row.lower = row.upper = slip > 0 ? row.lower : row.upper;
    }
    std::erase_if(model.frictions,
                  [&](const auto& set) { return tie(model, set, sticking_speed); });
  }

  void restore(RowModel<T>& model) const {
    for (const auto& [row, normal, ratio] : ties_) {
      model.rows[row].impulse = ratio * model.rows[normal].impulse;
    }
  }

 private:
  struct Tie {
    int row, normal;
    T ratio;
  };

  bool tie(RowModel<T>& model, const typename RowModel<T>::Friction& set, T sticking_speed) {
    Vec<T, 3> against{};
    for (int k = 0; k < set.count; ++k) {
      const auto& row = model.rows[set.first + k];
      against[k] = -row.friction * model.dot(row.jacobian, model.velocity);
    }
    if (norm(against) <= sticking_speed * model.radius(set)) return false;
    against = (1 / norm(against)) * against;
    if (set.vertices > 0) {
      const T sector = 2 * std::numbers::pi_v<T> / T(set.vertices);
      const T angle = sector * std::round(std::atan2(against[1], against[0]) / sector);
      against = {std::cos(angle), std::sin(angle), 0};
    }
    for (int k = 0; k < set.count; ++k) {
      auto& row = model.rows[set.first + k];
      const T ratio = row.friction * against[k];
      ties_.push_back({set.first + k, set.normal, ratio});
      for (const auto& [at, value] : row.response) {
        model.rows[set.normal].response.push_back({at, ratio * value});
      }
      row.friction = -1;
      row.lower = row.upper = 0;
    }
    return true;
  }

  std::vector<Tie> ties_;
};

/// u = N γ + r with round friction sets, from the impulses in the rows.
template <class T>
class RoundFriction {
 public:
  explicit RoundFriction(const RowModel<T>& model)
      : n_(model.size()), table_(model.delassus()), units_(n_) {}

  Result<T> solve(RowModel<T>& model, T tolerance) {
    T speed = 0;
    for (int i = 0; i < n_; ++i) speed = maximum(demand(model, i), speed);
    iteration_.resize(n_);
    scale_rows(model, 0, n_, speed > 0 ? speed : T(1), 0, iteration_, units_);
    for (int i = 0; i < n_; ++i) {
      iteration_.z[i] = model.rows[i].impulse * reciprocal_or(units_[i].impulse, T(0));
    }
    const Code code = iteration_.solve(*this, tolerance, 500);
    if (code != Code::ok) return {{Code::stalled}, iteration_.iterations};
    for (int i = 0; i < n_; ++i)
      model.rows[i].impulse = iteration_.projected(i) * units_[i].impulse;
    return {{}, iteration_.iterations, iteration_.residual};
  }

  void evaluate(const T* z, T* f) const {
    for (int i = 0; i < n_; ++i) f[i] = units_[i].per_velocity * table_[std::size_t(n_) * n_ + i];
    differentiate(z, [&](int i, int j, T slope) { f[i] += slope * z[j]; });
  }
  void differentiate(const T* /*z*/, const auto& add) const {
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_; ++i) {
        add(i, j, units_[i].per_velocity * table_[std::size_t(j) * n_ + i] * units_[j].impulse);
      }
    }
  }

 private:
  int n_;
  std::vector<T> table_;
  std::vector<RowUnit<T>> units_;
  MixedIteration<T> iteration_;
};

}  // namespace detail

template <class T = double>
struct InstantSettings {
  /// The vertices of the friction polygon at a rolling contact. 0 keeps the round cone, and is
  /// refused if Polygon cones roll beside it.
  int directions = 0;
  /// A contact or a joint that slips no faster than this rolls or sticks.
  T sticking_speed = sizeof(T) > 4 ? T(1e-9) : T(1e-5);
  T tolerance = sizeof(T) > 4 ? T(1e-9) : T(1e-4);
};

/// Every contact of the problem is taken to touch, whatever its gap. Each constraint's bias is its
/// k, an Interval's bounds are forces, and its impulse receives its force. `loads` holds g for each
/// body, the gyroscopic term included, and `accelerations` receives v'.
///
/// If no solution is found, the status is ray_termination or stalled, and nothing changes.
template <class P, class Arrays, class Loads, class Accelerations, class T = typename P::Number>
Result<T> solve_instant(P& problem, const Arrays& bodies, const Loads& loads,
                        Accelerations& accelerations,
                        const InstantSettings<typename P::Number>& settings = {}) {
  static_assert(P::BodyTypes::size == 1, "stiction: solve_instant takes one body type");
  if ((settings.directions != 0 && settings.directions < 3) ||
      !detail::finite_non_negative(settings.sticking_speed) ||
      !detail::finite_positive(settings.tolerance)) {
    return {{Code::bad_setting}};
  }
  detail::RowsOfProblem<P> rows;
  auto& model = rows.model;
  const auto arrays = std::tie(bodies);
  if (const Status status = rows.load(problem, arrays, detail::opaque(detail::infinity<T>));
      !status)
    return {status};
  const auto& set = rows.first_set();
  const int count = set.count;
  if (std::ssize(loads) != count || std::ssize(accelerations) != count) return {{Code::bad_size}};

  const detail::SlidingFriction<T> sliding(model, settings.sticking_speed);
  std::ranges::fill(model.velocity, T(0));
  for (int i = 0, first = 0; i < count; first += set.size_of(i++)) {
    if constexpr (requires { loads[i].size() + accelerations[i].size(); }) {
      const auto fits = [&](const auto& x) { return static_cast<int>(x.size()) == set.size_of(i); };
      if (!fits(loads[i]) || !fits(accelerations[i])) return {{Code::bad_size, i}};
    }
    for (int k = 0; k < set.size_of(i); ++k) {
      if (!detail::finite(loads[i][k])) return {{Code::bad_value, i}};
      set.column(bodies, i, k, [&](int j, T x) { model.velocity[first + j] += x * loads[i][k]; });
    }
  }

  // The polygon's answer, if it has one, is also the start for the round cone.
  const bool round =
      settings.directions == 0 && std::ranges::any_of(model.frictions, [](auto disc) {
        return disc.count > 1 && disc.vertices == 0;
      });
  if (round && std::ranges::any_of(model.frictions, [](auto disc) { return disc.vertices > 0; })) {
    return {{Code::bad_setting}};
  }
  Result<T> result = detail::solve_by_pivoting(
      model, settings.directions == 0 ? 8 : settings.directions, LcpForm::reduced,
      Lcp{}.pivot_limit, Settings<T>{.tolerance = settings.tolerance});
  if (round && !result.status.refused() && result.status.code != Code::inconsistent) {
    result = detail::RoundFriction<T>(model).solve(model, settings.tolerance);
  }
  if (!result.converged()) return result;

  const std::vector<T> change = model.change();
  for (int i = 0, at = 0; i < count; ++i) {
    for (int k = 0; k < set.size_of(i); ++k, ++at)
      accelerations[i][k] = model.velocity[at] + change[at];
  }
  sliding.restore(model);
  rows.store_impulses(problem);
  return result;
}

}  // namespace stiction
