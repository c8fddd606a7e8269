// A batch on a fixed budget: rounded to float, and given to solve_substeps.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>
#include <vector>

#include "stiction/solvers/substeps.hpp"
#include "stiction_batch.hpp"
#include "stiction_starts.hpp"

namespace stiction_bullet {

class SubstepSolver {
 public:
  /// Of the last solve: each body's mean velocity over the step, by which its pose is to advance.
  std::vector<stiction::Twist<>> means;
  /// Of the last solve: the start for the next step, in the order of the batch's lists.
  std::vector<Starts::Impulse> plain_starts, general_starts;

  /// Writes the final v, and the γ of the whole step, to the batch. `before` has the velocities
  /// before this step's forces.
  stiction::Result<> solve(Batch& batch, const std::vector<stiction::Twist<>>& before, double step,
                           const stiction::Substeps& scheme) {
    means.clear();
    for (const Body& body : batch.bodies) means.push_back(body.velocity);
    plain_starts.assign(batch.plain.size(), Starts::Impulse::Zero());
    general_starts.assign(batch.general.size(), Starts::Impulse::Zero());

    const Call call{batch, before, static_cast<float>(step), scheme};
    const int count = static_cast<int>(batch.bodies.size());
    islands_.resize(count);
    std::iota(islands_.begin(), islands_.end(), 0);
    stiction::Result<float> result = solve_islands(call, 0, count);
    if (result.status.refused()) {
      result.status = {result.status.code};  // Its index means nothing to the world.
      find_islands(batch);
      solve_apart(call, 0, count);
    }
    for (JointRow& row : batch.rows) snap_to_bounds(row, scheme.count);
    return {result.status, result.sweeps, result.residual, result.velocity_error};
  }

 private:
  using FloatBody = stiction::Body<stiction::LockedMass<float>>;
  using FloatPlain = stiction::Contact<stiction::Coulomb<float>>;
  using FloatGeneral = stiction::Compliant<stiction::DenseRows<stiction::Rolling<float>, 6>>;
  using FloatRow = stiction::Compliant<stiction::DenseRows<stiction::Interval<float>, 6>>;

  struct Call {
    Batch& batch;
    const std::vector<stiction::Twist<>>& before;
    float step;
    const stiction::Substeps& scheme;
  };

  static float narrow(double x) { return static_cast<float>(x); }
  template <int Size>
  static stiction::Vec<float, Size> narrow_all(const auto& x) {
    stiction::Vec<float, Size> rounded{};
    for (int k = 0; k < Size; ++k) rounded[k] = narrow(x[k]);
    return rounded;
  }
  static FloatBody narrow(const Body& body) {
    return {{narrow_all<3>(body.mass.inverse_mass), narrow_all<6>(body.mass.inverse_inertia)},
            {body.velocity.linear.cast<float>(), body.velocity.angular.cast<float>()}};
  }
  static FloatPlain narrow(const PlainContact& x) {
    return {.a = x.a,
            .b = x.b,
            .normal = x.normal.cast<float>(),
            .arm_a = x.arm_a.cast<float>(),
            .arm_b = x.arm_b.cast<float>(),
            .gap = narrow(x.gap),
            .cone = {narrow(x.cone.friction)},
            .bias = x.bias.cast<float>(),
            .impulse = x.impulse.cast<float>()};
  }
  template <class Rows>
  static Rows narrow_rows(const auto& x, const decltype(Rows::cone)& cone) {
    return {{.a = x.a,
             .b = x.b,
             .block_a = x.block_a.template cast<float>(),
             .block_b = x.block_b.template cast<float>(),
             .cone = cone,
             .bias = x.bias.template cast<float>(),
             .impulse = x.impulse.template cast<float>()},
            x.compliance.template cast<float>()};
  }
  static FloatGeneral narrow(const GeneralContact& x) {
    return narrow_rows<FloatGeneral>(
        x, {narrow(x.cone.friction), narrow(x.cone.rolling), narrow(x.cone.spinning)});
  }
  static FloatRow narrow(const JointRow& x) {
    return narrow_rows<FloatRow>(x, {narrow(x.cone.lower), narrow(x.cone.upper)});
  }

  static void for_each_constraint(Batch& batch, const auto& use) {
    for (PlainContact& x : batch.plain) use(x);
    for (GeneralContact& x : batch.general) use(x);
    for (JointRow& x : batch.rows) use(x);
  }

  /// Solves the islands whose numbers are in [first, last). A refusal changes nothing.
  stiction::Result<float> solve_islands(const Call& call, int first, int last) {
    Batch& batch = call.batch;
    const auto chosen = [&](int body) { return islands_[body] >= first && islands_[body] < last; };
    const int count = static_cast<int>(batch.bodies.size());
    bodies_.assign(count, {});
    motions_.assign(count, {});
    for (int i = 0; i < count; ++i) {
      if (!chosen(i)) continue;
      bodies_[i] = narrow(batch.bodies[i]);
      motions_[i] = narrow_all<6>(call.before[i]);
    }
    problem_.clear();
    for_each_constraint(batch, [&](const auto& x) {
      if (chosen(moving_body(x))) problem_.add(narrow(x));
    });

    ramps_.clear();
    for (std::size_t i = 0; i < batch.rows.size(); ++i) {
      if (chosen(moving_body(batch.rows[i]))) ramps_.push_back({narrow(batch.notes[i].ramp)});
    }

    // Calls use(i, impulse) with what the problem now holds for each chosen list[i].
    const auto read = [&](const auto& list, const auto& use) {
      auto solved = problem_.constraints<decltype(narrow(list[0]))>().begin();
      for (std::size_t i = 0; i < list.size(); ++i) {
        if (chosen(moving_body(list[i]))) use(i, (solved++)->impulse);
      }
    };
    const auto keep_start = [&] {
      read(batch.plain, [&](std::size_t i, const auto& x) { plain_starts[i].head<3>() = x; });
      read(batch.general, [&](std::size_t i, const auto& x) { general_starts[i] = x; });
    };
    const stiction::Result result = stiction::solve_substeps(
        problem_, bodies_, motions_, {.step = call.step}, call.scheme, keep_start,
        narrow(batch.max_push_speed), stiction::BiasRamps<FloatRow>{ramps_});
    if (result.status.refused()) return result;

    const auto widen = [&](auto& list) {
      read(list,
           [&](std::size_t i, const auto& x) { list[i].impulse = x.template cast<double>(); });
    };
    widen(batch.plain);
    widen(batch.general);
    widen(batch.rows);
    for (int i = 0; i < count; ++i) {
      if (!chosen(i)) continue;
      const stiction::Twist<float>& v = bodies_[i].velocity;
      batch.bodies[i].velocity = {v.linear.cast<double>(), v.angular.cast<double>()};
      for (int k = 0; k < 6; ++k) means[i][k] = motions_[i][k];
    }
    return result;
  }

  /// A joint breaks on reaching a bound, which a mean of rounded impulses may just miss.
  static void snap_to_bounds(JointRow& row, int substeps) {
    const double rounding =
        substeps * double{std::numeric_limits<float>::epsilon()} * std::abs(row.impulse[0]);
    for (const double bound : {row.cone.lower, row.cone.upper}) {
      if (std::abs(row.impulse[0] - bound) <= rounding) row.impulse[0] = bound;
    }
  }

  /// For a range that was refused, as when a number overflows float: halves it down to the islands
  /// at fault. Their bodies fly free.
  void solve_apart(const Call& call, int first, int last) {
    if (last - first <= 1) {
      for_each_constraint(call.batch, [&](auto& x) {
        if (islands_[moving_body(x)] == first) x.impulse.setZero();
      });
      return;
    }
    const int middle = std::midpoint(first, last);
    if (solve_islands(call, first, middle).status.refused()) solve_apart(call, first, middle);
    if (solve_islands(call, middle, last).status.refused()) solve_apart(call, middle, last);
  }

  static int moving_body(const auto& x) { return x.a == stiction::world ? x.b : x.a; }

  /// Numbers each island by one of its bodies.
  void find_islands(Batch& batch) {
    const auto root = [&](int body) {
      while (islands_[body] != body) {
        islands_[body] = islands_[islands_[body]];
        body = islands_[body];
      }
      return body;
    };
    for_each_constraint(batch, [&](const auto& x) {
      if (x.a == stiction::world || x.b == stiction::world) return;
      const int a = root(x.a), b = root(x.b);
      islands_[a] = b;
    });
    for (int body = 0; body < std::ssize(islands_); ++body) islands_[body] = root(body);
  }

  stiction::Problem<FloatBody, FloatPlain, FloatGeneral, FloatRow, stiction::Exact> problem_;
  std::vector<FloatBody> bodies_;
  std::vector<stiction::Vec<float, 6>> motions_;
  std::vector<stiction::Vec<float, 1>> ramps_;
  std::vector<int> islands_;  ///< Of each body.
};

}  // namespace stiction_bullet
