// Small problems with known answers, under the fixed-point iteration.
#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "stiction/stiction.hpp"

using namespace stiction;

namespace {

template <class T>
constexpr Settings<T> tight{.step = T(0.01), .tolerance = sizeof(T) > 4 ? T(1e-10) : T(1e-6)};

template <class T>
bool near(const Vector<T, 3>& x, const Eigen::Vector3d& expected) {
  const double slack = sizeof(T) > 4 ? 1e-7 : 2e-5;
  return (x.template cast<double>() - expected).norm() <= slack * (1 + expected.norm());
}

template <class T>
struct Answer {
  Result<T> result;
  Vector<T, 3> impulse, velocity;
};

/// One block with a diagonal N.
template <class TheLaw, class C, class Scheme = FixedPoint<>, class T = typename C::Number>
Answer<T> block(const Eigen::Vector3d& diagonal, const Eigen::Vector3d& r, const C& cone,
                const Scheme& scheme = Scheme()) {
  const Eigen::Matrix<T, 3, 3> n = diagonal.cast<T>().asDiagonal();
  AssembledProblem<C, TheLaw> problem(n, r.cast<T>());
  problem.add(cone);
  const Result result = solve(problem, tight<T>, scheme);
  return {result, problem.impulses(), problem.velocities()};
}

template <class T>
using Rigid = Body<RigidMass<T>>;
template <class T>
using Touch = Contact<Coulomb<T>>;

template <class T>
struct Scene {
  std::vector<Rigid<T>> bodies;
  Problem<Rigid<T>, Touch<T>, Relaxed> problem;

  void fall(T mass, const Vector<T, 3>& moments) {
    bodies.push_back({RigidMass<T>::principal(mass, mass * moments), {{0, 0, T(-0.0981)}}});
  }
  static Touch<T> on(int a, int b, const Vector<T, 3>& arm_b = {0, 0, 0}) {
    return {.a = a, .b = b, .normal = {0, 0, 1}, .arm_b = arm_b, .cone = {T(0.5)}};
  }
  Vector<T, 3> impulse(int i) const { return problem.constraints()[i].impulse; }
};

template <class T>
Scene<T> heavy_on_light(T mass, T scale = 1) {
  Scene<T> scene;
  scene.fall(scale, {1, 1, 1});
  scene.fall(scale * mass, {1, 1, 1});
  scene.problem.add(scene.on(world, 0));
  scene.problem.add(scene.on(0, 1));
  return scene;
}

}  // namespace

TEST_CASE_TEMPLATE("each law gives a fast slide its own answer", T, float, double) {
  const auto exact = block<Exact>({1, 1, 1}, {-0.0981, 6, 0}, Coulomb<T>{T(0.5)});
  CHECK(near(exact.impulse, {0.0981, -0.04905, 0}));
  CHECK(near(exact.velocity, {0, 5.95095, 0}));
  const auto relaxed = block<Relaxed>({1, 1, 1}, {-0.0981, 6, 0}, Coulomb<T>{T(0.5)});
  CHECK(relaxed.result.converged());
  CHECK(near(relaxed.impulse, {2.47848, -1.23924, 0}));
  CHECK(near(relaxed.velocity, {2.38038, 4.76076, 0}));
}

TEST_CASE("where no law is named, it is the exact one") {
  static_assert(std::is_same_v<Problem<Rigid<double>, Touch<double>>::Law, Exact>);
  AssembledProblem<Coulomb<>> problem(Eigen::Matrix3d::Identity(), Eigen::Vector3d(-0.0981, 6, 0));
  problem.add(Coulomb<>{0.5});
  CHECK(solve(problem, tight<double>, FixedPoint{}).converged());
  CHECK(near<double>(problem.velocities(), {0, 5.95095, 0}));
}

TEST_CASE("unequal tangent masses give one answer under every B") {
  const auto check = [](auto rule) {
    const auto answer = block<Exact>({1, 2, 8}, {-1, 3, 4}, Coulomb<>{0.5}, FixedPoint{rule});
    CHECK(answer.result.converged());
    CHECK(near(answer.impulse, {1, -0.4021119, -0.2971633}));
  };
  check(B<Constant<>>(0.2));
  check(B<Trace>);
  check(B<Spectral>);
  check(B<Split>);
  CHECK(near(block<Exact>({1, 2, 8}, {-1, 3, 4}, Coulomb<float>{0.5F}).impulse,
             {1, -0.4021119, -0.2971633}));
}

TEST_CASE("the trace rule with omega 1 diverges and says so, and the safeguards prevent it") {
  const auto run = [](const auto& scheme) {
    Scene<double> scene;
    scene.fall(1, {0.001, 0.1, 0.1});
    scene.bodies[0].velocity.linear = {0, 0.5, -1};
    scene.problem.add(scene.on(world, 0, {0, 0, -0.3}));
    const Result result = solve(scene.problem, scene.bodies, tight<double>, scheme);
    return Answer<double>{result, scene.impulse(0), scene.bodies[0].velocity.linear};
  };
  for (const auto& safe : {run(FixedPoint{}), run(FixedPoint{HalvedOmega{64.0}}),
                           run(FixedPoint{K<Lower>, HalvedOmega{1.0}, B<Trace>})}) {
    CHECK(safe.result.converged());
    CHECK(near(safe.impulse, {0, -0.0054945, 1}));
  }
  const auto unsafe = run(FixedPoint{B<Trace>, omega<1.0>, lambda<1.0>, K<Lower>});
  CHECK(unsafe.result.status.code == Code::diverged);
  CHECK(unsafe.velocity == Eigen::Vector3d(0, 0.5, -1));
  CHECK(unsafe.impulse.isZero());
}

TEST_CASE_TEMPLATE("friction may be tiny or huge", T, float, double) {
  for (const T mu : {T(0), T(1e-30), T(1e-8), T(1e-3)}) {
    const auto answer = block<Exact>({1, 1, 1}, {-1, 1, 0}, Coulomb<T>{mu});
    CHECK(answer.result.converged());
    CHECK(near(answer.impulse, {1, -mu, 0}));
    CHECK(std::abs(answer.impulse[1] + mu) <= mu * T(1e-5));
  }
  for (const T mu : {T(0), T(1), T(1e6)}) {
    CHECK(near(block<Exact>({1, 1, 1}, {-1, 0, 0}, Coulomb<T>{mu}).impulse, {1, 0, 0}));
  }
}

TEST_CASE("a heavy body on a light one converges at the rate M / (M + 1)") {
  auto scene = heavy_on_light(100.0);
  auto start = scene.bodies;
  std::vector<double> residuals;
  const Result cut = solve(scene.problem, start, {.step = 0.01, .max_sweeps = 10}, FixedPoint{},
                           [&](const Progress<>& now) { residuals.push_back(now.residual); });
  CHECK(cut.status.code == Code::sweep_limit);
  REQUIRE(residuals.size() == 10);
  CHECK(residuals[9] / residuals[8] == doctest::Approx(100.0 / 101));
  CHECK(cut.residual == doctest::Approx(residuals[9]));

  const auto free_bodies = scene.bodies;
  REQUIRE(solve(scene.problem, scene.bodies, tight<double>, FixedPoint{}).converged());
  CHECK(near(scene.impulse(0), {0, 0, 101 * 0.0981}));
  CHECK(near(scene.impulse(1), {0, 0, 100 * 0.0981}));
  CHECK(scene.bodies[1].velocity.linear.norm() < 1e-9);

  start = free_bodies;
  const Result warm = solve(scene.problem, start, {.step = 0.01}, FixedPoint{});
  CHECK((warm.converged() && warm.sweeps == 0));
}

TEST_CASE("the unit of mass changes neither velocities, status nor sweeps") {
  const auto check = [](auto scale, const auto& scheme) {
    using T = decltype(scale);
    auto plain = heavy_on_light(T(10));
    const Settings<T> settings{.step = T(0.01)};
    const Result first = solve(plain.problem, plain.bodies, settings, scheme);
    for (const T factor : {scale, 1 / scale}) {
      auto scaled = heavy_on_light(T(10), factor);
      const Result second = solve(scaled.problem, scaled.bodies, settings, scheme);
      CHECK((first.converged() && second.converged()));
      CHECK(second.sweeps == first.sweeps);
      CHECK(scaled.bodies[1].velocity.linear == plain.bodies[1].velocity.linear);
    }
  };
  check(0x1p20, FixedPoint{});
  check(0x1p20F, FixedPoint{});
  check(0x1p20, FixedPoint{K<Lower>, HalvedOmega{1.0}, B<Trace>});
  check(0x1p20, FixedPoint{K<Lower>, B<Spectral>});
}

TEST_CASE_TEMPLATE("singular blocks are solved, or fail with finite output", T, float, double) {
  const Coulomb<T> cone{T(0.5)};
  const auto apart = block<Relaxed>({0, 0, 0}, {1, 0, 0}, cone);
  CHECK((apart.result.converged() && apart.impulse.isZero()));
  const auto impossible = block<Relaxed>({0, 0, 0}, {-1, 0, 0}, cone);
  CHECK(impossible.result.status.code == Code::stalled);
  CHECK((impossible.impulse.allFinite() && std::isfinite(impossible.result.residual)));
  CHECK(near(block<Relaxed>({1, 0, 0}, {-1, 0, 0}, cone).impulse, {1, 0, 0}));
}

TEST_CASE_TEMPLATE("a cube rests on four corners, or on five of which two are one", T, float,
                   double) {
  for (const int contacts : {4, 5}) {
    Scene<T> scene;
    scene.fall(1, Vector<T, 3>::Constant(T(1) / 6));
    for (int k = 0; k < contacts; ++k) {
      scene.problem.add(scene.on(world, 0, {T(k % 2) - T(0.5), T(k / 2 % 2) - T(0.5), T(-0.5)}));
    }
    REQUIRE(solve(scene.problem, scene.bodies, tight<T>, FixedPoint{}).converged());
    Vector<T, 3> total{0, 0, 0};
    for (int k = 0; k < contacts; ++k) total += scene.impulse(k);
    CHECK(near(total, {0, 0, 0.0981}));
    CHECK(near(scene.bodies[0].velocity.linear, {0, 0, 0}));
    CHECK(near(scene.bodies[0].velocity.angular, {0, 0, 0}));
  }
}

TEST_CASE_TEMPLATE("anisotropic friction dissipates the most that its ellipse allows", T, float,
                   double) {
  // With N = I, these r leave the slip (1, 1).
  const auto ellipse =
      block<Exact>({1, 1, 1}, {-1, 1.0099504, 1.9950372}, Elliptic<T>{{T(0.1), T(1)}});
  CHECK(near(ellipse.impulse, {1, -0.0099504, -0.9950372}));
  CHECK(near(block<Exact>({1, 1, 1}, {-1, 1, 2}, Elliptic<T>{{T(0), T(1)}}).impulse, {1, 0, -1}));
}

TEST_CASE("an observer or a time limit can end a solve") {
  auto scene = heavy_on_light(100.0);
  auto bodies = scene.bodies;
  const Result stopped = solve(scene.problem, bodies, tight<double>, FixedPoint{},
                               [](const Progress<>& now) { return now.sweeps < 3; });
  CHECK((stopped.status.code == Code::stopped && stopped.sweeps == 3));
  const Result late =
      solve(scene.problem, scene.bodies, {.step = 0.01, .time_limit = 0}, FixedPoint{});
  CHECK((late.status.code == Code::time_limit && late.sweeps == 0));
}
