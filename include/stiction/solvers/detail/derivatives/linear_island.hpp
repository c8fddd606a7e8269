// The linearised conditions of one island, M x = b with M = D + C G. Redundant constraints make M
// singular. So it factorises M + S, where S = σ C / ρ, and sums a series:
//
//   x = d + Q d + Q² d + ...,    d = (M + S)⁻¹ b,    Q = (M + S)⁻¹ S = I − (M + S)⁻¹ M.
//
// Q takes a mode of stiffness λ down by σ / (λ + σ), and leaves a redundant one as it is. A stack
// of n bodies has λ ≈ 1 / n², and bends with 1 / n⁴. So all this is in double, whatever the
// problem's numbers T, and the slowest mode is summed as a geometric series.
#pragma once

#include <algorithm>

#include "stiction/solvers/detail/linear/linear_solver.hpp"

namespace stiction::detail {
inline namespace STICTION_ISA {

template <class T, int D>
struct LinearIsland {
  using Field = FieldOf<double, D>;

  BlockRows<T, D> rows;
  LinearSolver<double, D, 0> solver;
  Span<Coefficients<double, D>> coefficients;  ///< Of M + S.
  Field shift;                                 ///< σ / ρ
  Field mobility;                              ///< 1 / ρ
  Field x;                                     ///< b going in, and x coming out.
  Vec<Field, 5> scratch;
  Span<double> velocities;       ///< Scratch too.
  FieldOf<T, D> impulse, moved;  ///< γ and N γ
  T reference = 0;               ///< The residual's denominator.
  bool slides = false;           ///< Whether `kinks` searches it for a family of solutions.

  /// σ, for a block whose slopes have this relative error. That gives a redundant mode a stiffness
  /// of about its square, which must still count as none.
  static double regularisation(double error) {
    return std::clamp(100 * error * error / least_decay, least_shift, 1e-4);
  }

  /// False if a mode is too soft to be summed, or for T.
  bool solve(bool transposed) {
    if (square(x) == 0) return true;
    if (transposed || sizeof(T) > sizeof(float)) return sum_series(transposed);
    // The velocities are sums of these impulses in T, which must not be lost in their rounding.
    const double given = speeds().sum;
    return sum_series(false) && double{epsilon<T>} * speeds().largest <= most_rounding * given;
  }

  /// Takes from x its part in the null space of M, at right angles. Q^∞ projects onto that space
  /// obliquely, so this is conjugate gradients on the least ‖x − Q^∞ y‖. False as for `solve`.
  bool keep_least_norm() {
    const Field gradient = scratch[1], direction = scratch[3];
    if (square(x) == 0) return true;
    double last = 0;
    for (int round = 0; round < most_directions; ++round) {
      copy_to(gradient, x);
      if (!project(gradient, true)) return false;
      const double slope = square(gradient);
      if (within(slope, accuracy, square(x))) break;
      if (!project(gradient, false)) return false;
      if (!(square(gradient) > slope / 4)) break;
      if (round > 0) add(gradient, slope / last, direction);
      copy_to(direction, gradient);
      last = slope;
      if (!(square(direction) > 0)) break;
      // The slope is x · direction, without what the trace of a soft mode would add to that.
      add(x, -slope / square(direction), direction);
    }
    return true;
  }

  /// y becomes Q y, for M or for M'. With `inverse_first` the two factors of Q change places.
  /// Sparse factors pivot only within blocks, and err by up to σ / 100. So they take the second
  /// form of Q, which costs more, but keeps the null space exactly however they err.
  void apply_round(Field y, bool transposed, bool inverse_first) {
    const bool dense = solver.space() == Space::dense;
    const Field part = dense ? y : scratch[4];
    if (!dense) copy_to(part, y);
    if (inverse_first) apply_inverse(part, transposed);
    dense ? apply_shift(part, transposed) : apply_matrix(part, transposed);
    if (!inverse_first) apply_inverse(part, transposed);
    if (!dense) add(y, -1, part);
  }

  /// With G = J W: sets `velocities` to W y, or to J'y.
  void spread(Field y, bool transposed) const {
    std::fill(velocities.begin(), velocities.end(), 0);
    for (int i = 0; i < rows.size(); ++i) {
      const auto acting = impulse_in(y, i, transposed);
      for (const auto& [at, column] : transposed ? rows.jacobian(i) : rows.response(i))
        velocities[at] += dot(converted<double>(column), acting);
    }
  }
  /// After that, block i of G y or G'y.
  Vec<double, D> collect(int i, bool transposed) const {
    Vec<double, D> u{};
    for (const auto& [at, column] : transposed ? rows.response(i) : rows.jacobian(i))
      u = u + velocities[at] * converted<double>(column);
    return u;
  }

 private:
  /// A term of this share of the sum is the last.
  static constexpr double accuracy = sizeof(T) > sizeof(float) ? 1e-7 : 1e-6;
  /// A mode that Q changes by less than this share is redundant. It lies above what the rounding of
  /// J and of the factors can do.
  static constexpr double least_decay = sizeof(T) > sizeof(float) ? 1e-5 : 1e-4;
  static constexpr double least_shift = 1e-8;
  static constexpr double most_rounding = 3e-3;
  /// Enough for λ = σ / 25, even if nothing is extrapolated.
  static constexpr int most_rounds = 400;
  /// The rates r that are extrapolated. Faster ones gain nothing, and slower ones magnify rounding.
  static constexpr double fastest_rate = 0.05, slowest_rate = 0.99;
  static constexpr int most_directions = 100;

  static double product(Field a, Field b) {
    double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) sum += dot(a[i], b[i]);
    return sum;
  }
  static double square(Field a) { return product(a, a); }
  static void add(Field sum, double factor, Field term) {
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] = sum[i] + factor * term[i];
  }
  /// ‖a‖ ≤ share ‖b‖, from their squares.
  static bool within(double a, double share, double b) { return at_most(a, share * share * b); }

  /// Whether a squared change falls too slowly to be extrapolated.
  static bool stagnant(double change, double last) {
    return !(change < slowest_rate * slowest_rate * last);
  }

  /// Aitken's extrapolation. Once a round's change is r times the last, one mode is left, and those
  /// to come add up to r / (1 − r) times it. Returns that, or 0 if it would not halve the change.
  double rounds_ahead(Field change, double size, double last_size) const {
    const double overlap = last_size < huge<double> ? product(change, scratch[2]) : 0;
    copy_to(scratch[2], change);
    if (!(overlap > 0 && overlap < slowest_rate * last_size)) return 0;
    const double rate = overlap / last_size;
    return within(size - rate * overlap, (1 - rate) / 2, size) && rate > fastest_rate
               ? rate / (1 - rate)
               : 0;
  }

  struct Speeds {
    double sum = 0, largest = 0;
  };
  /// Of |x| / ρ.
  Speeds speeds() const {
    Speeds all;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double speed = magnitude(each_times(mobility[i], x[i]));
      all = {all.sum + speed, maximum(all.largest, speed)};
    }
    return all;
  }

  void apply_shift(Field y, bool transposed) const {
    for (std::size_t i = 0; i < y.size(); ++i) {
      const Mat<double, D>& coupling = coefficients[i].coupling;
      y[i] = transposed ? each_times(shift[i], transposed_times(coupling, y[i]))
                        : times(coupling, each_times(shift[i], y[i]));
    }
  }
  void apply_inverse(Field y, bool transposed) {
    transposed ? solver.solve_transposed(y) : solver.solve(y);
  }

  /// What G or G' acts on, in M y or M'y.
  Vec<double, D> impulse_in(Field y, int i, bool transposed) const {
    return transposed ? transposed_times(coefficients[i].coupling, y[i]) : y[i];
  }

  /// y becomes M y or M'y.
  void apply_matrix(Field y, bool transposed) const {
    spread(y, transposed);
    for (int i = 0; i < rows.size(); ++i) {
      const auto& [own, coupling] = coefficients[i];
      const auto u = collect(i, transposed) - each_times(shift[i], impulse_in(y, i, transposed));
      y[i] = transposed ? transposed_times(own, y[i]) + u : times(own, y[i]) + times(coupling, u);
    }
  }
  /// Whether a mode gets no stiffness from the bodies. It is then redundant, even if a trace of
  /// compliance or of slip gives it some.
  bool moves_nothing(Field y, bool transposed) const {
    spread(y, transposed);
    double work = 0, scale = 0;
    for (int i = 0; i < rows.size(); ++i) {
      const auto acting = impulse_in(y, i, transposed);
      work += dot(acting, collect(i, transposed));
      scale += dot(acting, each_times(shift[i], acting));
    }
    return at_most(absolute(work), least_decay * scale);
  }

  bool sum_series(bool transposed) {
    const Field before = scratch[0], term = scratch[1];
    apply_inverse(x, transposed);
    // Numbers that are not finite get a status of their own.
    if (!finite(square(x))) return true;
    copy_to(term, x);
    double last_change = huge<double>, terms = 1;
    for (int round = 1; round < most_rounds; ++round) {
      copy_to(before, term);
      apply_round(term, transposed, false);
      add(x, 1, term);
      terms += 1;
      const double size = square(term);
      if (within(size, accuracy, square(x))) return true;
      add(before, -1, term);
      const double change = square(before), ahead = rounds_ahead(before, change, last_change);
      // A term that has stopped changing is in the null space, and the sum has it once a round.
      if (stagnant(change, last_change) &&
          (within(change, least_decay, size) || moves_nothing(term, transposed))) {
        add(x, -terms, term);
        return true;
      }
      last_change = within(change, accuracy * accuracy, size) ? 0 : change;
      if (ahead == 0) continue;
      add(x, ahead, term);
      add(term, -ahead, before);
      terms += ahead;
      last_change = huge<double>;
    }
    return false;
  }

  /// y becomes Q^∞ y, or the transpose of that.
  bool project(Field y, bool transposed) {
    const Field before = scratch[0];
    const double start = square(y);
    if (start == 0 || !finite(start)) return true;
    double last_change = huge<double>;
    for (int round = 0; round < most_rounds; ++round) {
      copy_to(before, y);
      apply_round(y, transposed, transposed);
      add(before, -1, y);
      const double size = square(y), change = square(before);
      if (within(size, accuracy, start) || within(change, accuracy, size)) return true;
      const double ahead = rounds_ahead(before, change, last_change);
      if (stagnant(change, last_change)) {
        copy_to(before, y);
        if (transposed) apply_inverse(before, true);
        if (within(change, least_decay, size) || moves_nothing(before, transposed)) return true;
      }
      if (ahead > 0) add(y, -ahead, before);
      last_change = ahead > 0 ? huge<double> : change;
    }
    return false;
  }
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
