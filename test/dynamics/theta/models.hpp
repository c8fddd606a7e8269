// The systems that the tests of the θ-method step.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <string>

#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/interval.hpp"
#include "stiction/dynamics/theta.hpp"
#include "support/random.hpp"
#include "support/triangles.hpp"

using namespace stiction;

namespace {

using Values = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using Sparse = Eigen::SparseMatrix<double>;
using State = GeneralisedState<>;
using Method = ThetaMethod<>;
using Contacts = GeneralisedContacts<Coulomb<double, 2>, Exact>;
using RelaxedContacts = GeneralisedContacts<Coulomb<double, 2>, Interval<>>;

constexpr double gravity = 9.81;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr Settings<> tight{.step = 0.01, .tolerance = 1e-12};
constexpr FixedPoint<> sweeps{};
constexpr std::array schemes{explicit_euler, symplectic_euler, implicit_euler, midpoint_rule};

doctest::Approx near(double value, double relative = 1e-9) {
  return doctest::Approx(value).epsilon(relative).scale(0);
}

/// One type for many systems. k = load − K q − D v + extra(q, v), and K and D are declared.
struct Model {
  Matrix m;
  Values load = Values::Zero(m.rows());
  Matrix k = Matrix::Zero(m.rows(), m.rows());
  Matrix d = k * 0;
  std::function<Values(const Values&, const Values&)> extra{};
  std::function<Matrix(const Values&)> varying_mass{};

  Matrix mass(const Values& q) const { return varying_mass ? varying_mass(q) : m; }
  const Matrix& stiffness(const Values& /*q*/, const Values& /*v*/) const { return k; }
  const Matrix& damping(const Values& /*q*/, const Values& /*v*/) const { return d; }
  Values force(const Values& q, const Values& v) const {
    return extra ? extra(q, v) : Values(load - k * q - d * v);
  }
};

struct SparseModel : Model {
  Sparse mass(const Values& /*q*/) const { return m.sparseView(); }
};

struct OperatorModel {
  Model model;
  Values force(const Values& q, const Values& v) const { return model.force(q, v); }
  auto inverse_mass(const Values& /*q*/, const Values& /*v*/, StiffWeights<> weights) const {
    const Matrix a = model.m + weights.stiffness * model.k + weights.damping * model.d;
    return [mass = GeneralisedMass<>(a)](const Values& p) { return mass.respond(p); };
  }
};

/// A free body in its own axes: q is a quaternion (w, x, y, z), and v is ω. It forms no matrix.
template <class T>
struct Top {
  using V = Vector<T, Eigen::Dynamic>;
  V inertia;

  auto inverse_mass(const V& /*q*/) const {
    return [this](const V& p) -> V { return p.cwiseQuotient(inertia); };
  }
  V force(const V& /*q*/, const V& w) const {
    const V& i = inertia;
    return V{
        {(i[1] - i[2]) * w[1] * w[2], (i[2] - i[0]) * w[2] * w[0], (i[0] - i[1]) * w[0] * w[1]}};
  }
  V rate(const V& q, const V& w) const {
    return V{{-q[1] * w[0] - q[2] * w[1] - q[3] * w[2], q[0] * w[0] + q[2] * w[2] - q[3] * w[1],
              q[0] * w[1] + q[3] * w[0] - q[1] * w[2], q[0] * w[2] + q[1] * w[1] - q[2] * w[0]}} /
           2;
  }
  T energy(const V& w) const { return w.dot(inertia.cwiseProduct(w)) / 2; }
};

/// 1 kg at q = (height, x).
Model particle() { return {.m = Matrix::Identity(2, 2), .load = Values{{-gravity, 0}}}; }
State at_rest(double height) { return {Values{{height, 0}}, Values::Zero(2)}; }

template <class AnyContacts>
ThetaResult<> step_on_floor(const Method& method, const Model& model, State& state,
                            AnyContacts& contacts, ContactSpring<> spring = {},
                            const Settings<>& settings = tight) {
  contacts.clear();
  contacts.add(7, Matrix(Matrix::Identity(2, 2)),
               {.cone = {0.5}, .gap = state.position[0], .spring = spring});
  return method.step(model, state, contacts, settings, sweeps);
}

/// A tapered bar of linear finite elements along x, under its weight.
struct Bar {
  Bar(int nodes, double length, double modulus, double density, double pull)
      : model{.m = Matrix::Zero(nodes, nodes)}, rest(Values::LinSpaced(nodes, 0, length)) {
    const double element = length / (nodes - 1);
    for (int i = 0; i + 1 < nodes; ++i) {
      const double area = length * length / 100 * (1 - 0.3 * rest[i] / length);
      for (int k = 0; k < 4; ++k) {
        const bool diagonal = k / 2 == k % 2;
        model.m(i + k / 2, i + k % 2) += density * area * element / (diagonal ? 3 : 6);
        model.k(i + k / 2, i + k % 2) += modulus * area / element * (diagonal ? 1 : -1);
      }
    }
    model.load = model.m * Values::Constant(nodes, pull);
    // K q − K X, which rounds worse than K (q − X).
    const Sparse k = model.k.sparseView();
    model.extra = [k, load = Values(model.load + k * rest)](const Values& q, const Values&) {
      return Values(load - k * q);
    };
  }

  Model model;
  Values rest;
};

/// The same with sparse matrices that are formed once, and K (q − X).
struct LongBar {
  explicit LongBar(const Bar& bar)
      : m(bar.model.m.sparseView()), k(bar.model.k.sparseView()), rest(bar.rest) {}
  const Sparse& mass(const Values& /*q*/) const { return m; }
  const Sparse& stiffness(const Values& /*q*/, const Values& /*v*/) const { return k; }
  Values force(const Values& q, const Values& /*v*/) const { return k * Values(rest - q); }

  Sparse m, k;
  Values rest;
};

struct Rolled {
  double lowest = 1, highest = 1, last = 1;  ///< Energies, over the first.
  double error = 0;                          ///< From x = 0.01 cos(11.547 t).
};

Rolled roll(Theta theta, double h, int steps) {
  const Model disc{.m = Matrix{{0.5, 0, 0}, {0, 0.5, 0}, {0, 0, 0.5 * 0.5 * 0.05 * 0.05}},
                   .load = Values{{0, -0.5 * gravity, 0}},
                   .k = Matrix{{100, 0, 0}, {0, 0, 0}, {0, 0, 0}}};
  State state{Values{{0.01, 0, 0}}, Values::Zero(3)};
  Contacts contacts;
  Rolled rolled;
  for (int k = 1; k <= steps; ++k) {
    contacts.clear();
    contacts.add(0, Matrix{{0, 1, 0}, {1, 0, -0.05}}, {.cone = {1}, .gap = state.position[1]});
    REQUIRE(Method{theta}
                .step(disc, state, contacts, {.step = h, .tolerance = 1e-12}, sweeps)
                .converged());
    const double x = state.position[0];
    rolled.last = (state.velocity.dot(disc.m * state.velocity) + 100 * x * x) / 0.01;
    rolled.lowest = std::min(rolled.lowest, rolled.last);
    rolled.highest = std::max(rolled.highest, rolled.last);
    rolled.error = std::max(rolled.error, std::abs(x - 0.01 * std::cos(11.5470053838 * k * h)));
  }
  return rolled;
}

}  // namespace
