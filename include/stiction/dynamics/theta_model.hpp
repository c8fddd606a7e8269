// What the θ-method asks of a mechanical system M(q) v̇ = k(q, v), q̇ = N(q) v.
//
// q and v are Eigen vectors of run-time size. A model has
//   force(q, v)        k: every force but contact, the gyroscopic ones too
//   mass(q)            M, dense or sparse, or either of its triangles
// and may have
//   rate(q, v)         N(q) v; without it q̇ = v
//   stiffness(q, v)    K = −∂k/∂q N of the stiff part of k: dense, sparse or diagonal
//   damping(q, v)      D = −∂k/∂v of the stiff part of k, likewise
//
// A model that forms no matrix has, in place of mass, stiffness and damping, one of
//   inverse_mass(q)                a function p ↦ M⁻¹ p
//   inverse_mass(q, v, weights)    a function p ↦ (M + weights.stiffness K + weights.damping D)⁻¹ p
// That function is used only until the model is next called, so it may refer to the model's memory.
#pragma once

#include <cstdint>
#include <type_traits>

#include "stiction/core/detail/symmetric_eigen.hpp"
#include "stiction/dynamics/detail/theta/scratch.hpp"
#include "stiction/dynamics/two_stage.hpp"

namespace stiction {

/// A = M + stiffness K + damping D.
template <class T = double>
struct StiffWeights {
  T stiffness = 0;  ///< h² θ_q θ_vq
  T damping = 0;    ///< h θ_v
};

namespace detail {

template <class Model, class T>
concept HasMassMatrix = requires(Model& model, const Coordinates<T> q) { model.mass(q).rows(); };
template <class Model, class T>
concept HasInverseMass = requires(Model& model, const Coordinates<T> q) { model.inverse_mass(q); };
template <class Model, class T>
concept HasWeightedInverse =
    requires(Model& model, const Coordinates<T> q) { model.inverse_mass(q, q, StiffWeights<T>{}); };

template <class T>
struct RoundingSample {
  Coordinates<T> error{};
  /// ‖error‖ if the force's entries all erred the same way. They may also cancel by chance.
  T worst = 0;
};

/// Calls a model and checks its answers. A call that returns false has left the reason in
/// `failure`.
template <class Model, class T>
struct CheckedModel {
  using Values = Coordinates<T>;
  static_assert(
      requires(Model& given, const Values q) { given.force(q, q); } &&
          (HasMassMatrix<Model, T> || HasInverseMass<Model, T> || HasWeightedInverse<Model, T>),
      "stiction: a model needs force(q, v), and mass(q) or inverse_mass(q)");

  Model& model;
  ThetaScratch<T>& scratch;
  ThetaStage stage;
  ThetaResult<T> failure{};

  bool fail(Code code, const char* cause) {
    failure = {.status = {code}, .stage = stage, .cause = cause};
    return false;
  }

  bool force(const Values& q, const Values& v, Values& result) {
    result = model.force(q, v);
    if (result.size() != v.size()) return fail(Code::bad_size, "the force is not of the size of v");
    return all_finite(result) || fail(Code::bad_value, "the force is not finite");
  }

  /// q = q₀ + h N(q₀ + θ_q (q − q₀)) w, by fixed-point iteration. Writes q − q₀.
  bool displacement(const Values& start, const Values& w, T step, T theta, Values& result) {
    if constexpr (requires { model.rate(start, w); }) {
      result.setZero(start.size());
      for (int iteration = 0; iteration < 200; ++iteration) {
        const Values& q = scratch.trial = start + theta * result;
        Values& next = scratch.rate = model.rate(q, w);
        if (next.size() != q.size()) {
          return fail(Code::bad_size, "the kinematic map's rate is not of the size of q");
        }
        next *= step;
        if (!finite(next.norm())) {
          if (iteration > 0) break;
          return fail(Code::bad_value, "the kinematic map's rate is not finite");
        }
        const T change = (next - result).norm();
        result = next;
        if (theta == 0 || change <= 4 * epsilon<T> * (q.norm() + result.norm())) return true;
      }
      return fail(Code::diverged, "the kinematic map did not converge: shorten the step");
    } else {
      result = step * w;
      return start.size() == w.size() ||
             fail(Code::bad_size, "q and v differ in size, and the model has no rate(q, v)");
    }
  }

  /// A at (q, v).
  bool system(const Values& q, const Values& v, StiffWeights<T> weights,
              GeneralisedMass<T>& result) {
    if constexpr (HasMassMatrix<Model, T>) {
      constexpr bool dense = requires { model.mass(q).sparseView(); };
      std::conditional_t<dense, decltype(scratch.matrix)&, Eigen::SparseMatrix<T>> sum =
          [&]() -> decltype(auto) {
        if constexpr (dense) {
          return scratch.matrix = model.mass(q);
        } else {
          return Eigen::SparseMatrix<T>(model.mass(q));
        }
      }();
      if (!fits(sum, v)) return false;
      complete(sum);  // One that is unsymmetric is refused below.
      if constexpr (requires { model.stiffness(q, v); }) {
        if (weights.stiffness > 0 && !add(sum, weights.stiffness, model.stiffness(q, v), v)) {
          return false;
        }
      }
      if constexpr (requires { model.damping(q, v); }) {
        if (weights.damping > 0 && !add(sum, weights.damping, model.damping(q, v), v)) return false;
      }
      if constexpr (dense) {
        result.factorise(sum);
      } else {
        result = GeneralisedMass<T>(sum);
      }
    } else if constexpr (HasWeightedInverse<Model, T>) {
      result = {static_cast<int>(v.size()), model.inverse_mass(q, v, weights)};
    } else {
      result = {static_cast<int>(v.size()), model.inverse_mass(q)};
    }
    return result.valid() ||
           fail(Code::bad_mass,
                "M, with its share of K and D, is not symmetric and positive definite");
  }

  /// p becomes A⁻¹ p.
  bool respond(const GeneralisedMass<T>& mass, Values& impulse) {
    mass.solve_in_place(impulse);
    return all_finite(impulse) ||
           fail(Code::bad_mass,
                "the inverse mass gave a velocity of the wrong size, or not finite");
  }

  /// The balance of momentum m = M(q) Δv − h k(q, v) as a velocity: A⁻¹ m, or M⁻¹ m where M Δv is
  /// not to be had. `scale` is A at the start, for a model with matrices.
  bool imbalance(const Values& q, const Values& v, const Values& change, T step,
                 StiffWeights<T> weights, const GeneralisedMass<T>& scale, Values& result) {
    if (!force(q, v, result)) return false;
    result *= -step;
    if constexpr (HasMassMatrix<Model, T>) {
      const auto& mass = model.mass(q);
      if (!fits(mass, v)) return false;
      if (!is_triangle(stored_as(mass))) {
        result += mass * change;
      } else if constexpr (requires { mass.sparseView(); }) {
        complete(scratch.matrix = mass);
        result += scratch.matrix * change;
      } else {
        Eigen::SparseMatrix<T> whole(mass);
        complete(whole);
        result += whole * change;
      }
    } else {
      GeneralisedMass<T> mass;
      if (!system(q, v, {}, mass)) return false;
      if (!HasWeightedInverse<Model, T> || !add_momentum(mass, change, result)) {
        if (!respond(mass, result)) return false;
        result += change;
        return true;
      }
    }
    return as_velocity(q, v, weights, scale, result);
  }

  /// One sample of the rounding error of h k(q, v), as a velocity like the imbalance. It is the
  /// second difference of k over a few last digits of q and v, in which a smooth k cancels.
  bool rounding(const Values& q, const Values& v, int sample, T step, StiffWeights<T> weights,
                const GeneralisedMass<T>& scale, RoundingSample<T>& result) {
    // Knuth's 64-bit linear congruential generator, of which the top bits are used.
    auto dice = static_cast<std::uint64_t>(sample);
    const auto shift = [&](Values x) {
      for (T& entry : x) {
        dice = dice * 6364136223846793005U + 1442695040888963407U;
        const T share = static_cast<T>(dice >> 40U & 0xFFFFU) / 0x10000;
        // A difference of two numbers as they are stored, so that x ± shift rounds nothing.
        const volatile T moved = entry * (1 + probe_width * epsilon<T> * (1 + share));
        entry = dice >> 63U == 0 ? moved - entry : entry - moved;
      }
      return x;
    };
    // Each sample has its own centre. About one that happens to round well, all would be small.
    const Values q0 = q + shift(q);
    const Values v0 = v + shift(v);
    const Values dq = shift(q0);
    const Values dv = shift(v0);
    Values above, below;
    Values& error = result.error;
    if (!force(q0, v0, error) || !force(q0 + dq, v0 + dv, above) ||
        !force(q0 - dq, v0 - dv, below)) {
      return false;
    }
    for (Eigen::Index i = 0; i < error.size(); ++i) {
      const T second = (above[i] - error[i]) + (below[i] - error[i]);
      const bool smooth = absolute(second) <= most_bend * absolute(above[i] - below[i]);
      error[i] = smooth ? step * second : 0;
    }
    Values aligned = error.cwiseAbs();
    if (!as_velocity(q, v, weights, scale, aligned)) return false;
    result.worst = aligned.norm();
    return as_velocity(q, v, weights, scale, error);
  }

 private:
  // In units of ε |q| and ε |v|: wide enough to round afresh, and too narrow to see curvature.
  static constexpr T probe_width = 32;
  // A second difference above this share of the first is a jump or a kink of k, and no rounding.
  static constexpr T most_bend = T(0.125);

  /// Adds M v to `sum`, by conjugate gradients on M⁻¹ p = v. False if they do not converge.
  static bool add_momentum(const GeneralisedMass<T>& mass, const Values& v, Values& sum) {
    Values momentum = Values::Zero(v.size());
    Values rest = v;
    Values direction = v;
    // Exact arithmetic would need one round for each entry.
    for (Eigen::Index left = 4 * v.size(); rest.norm() > epsilon<T> * v.norm(); --left) {
      const Values image = mass.respond(direction);
      const T before = rest.squaredNorm();
      const T length = before / direction.dot(image);
      if (left == 0 || !finite_positive(length)) return false;
      momentum += length * direction;
      rest -= length * image;
      direction = rest + rest.squaredNorm() / before * direction;
    }
    sum += momentum;
    return true;
  }

  /// p becomes A⁻¹ p. An operator does not outlive the model's next call, so it is made anew.
  bool as_velocity(const Values& q, const Values& v, StiffWeights<T> weights,
                   const GeneralisedMass<T>& scale, Values& impulse) {
    if constexpr (HasMassMatrix<Model, T>) {
      return respond(scale, impulse);
    } else {
      GeneralisedMass<T> mass;
      return system(q, v, weights, mass) && respond(mass, impulse);
    }
  }

  bool fits(const auto& matrix, const Values& v) {
    return (matrix.rows() == v.size() && matrix.cols() == v.size()) ||
           fail(Code::bad_size, "M, K or D does not have a row and a column for each velocity");
  }

  template <class Matrix>
  bool add(Matrix& sum, T weight, const auto& term, const Values& v) {
    if (!fits(term, v)) return false;
    Matrix whole;
    if constexpr (requires { sum.makeCompressed(), term.sparseView(); }) {
      whole = term.sparseView();
    } else {
      whole = Matrix(term);
    }
    complete(whole);
    sum += weight * whole;
    return true;
  }
};

}  // namespace detail
}  // namespace stiction
