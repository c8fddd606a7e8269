// The sweep's kernels on another instruction set, small enough to cross-compile at every change.
#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "stiction/bodies/sphere.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/solve.hpp"

using namespace stiction;

TEST_CASE_TEMPLATE("in every lane a ball rolls or slides as its friction allows", T, float,
                   double) {
  REQUIRE(native_width<T> > 1);
  using Touch = Contact<Coulomb<T>>;
  // Each unit ball lands at 1 m/s on the centre of a heavy body of its own.
  constexpr int pairs = 11;
  std::vector<Body<SphereMass<T>>> bodies;
  Problem<Body<SphereMass<T>>, Touch, Exact> problem;
  for (int i = 0; i < pairs; ++i) {
    bodies.push_back({SphereMass<T>::solid(T(1e7), 1)});
    bodies.push_back({SphereMass<T>::solid(1, 1), {{T(i) / 4, 0, -1}}});
    REQUIRE(problem.add(Touch{
        .a = 2 * i, .b = 2 * i + 1, .normal = {0, 0, 1}, .arm_b = {0, 0, -1}, .cone = {T(0.5)}}));
  }
  REQUIRE(solve(problem, bodies, {.step = 1, .tolerance = T(1e-5)}, FixedPoint{}).converged());
  for (int i = 0; i < pairs; ++i) {
    const double friction = std::fmin(0.5, i / 4.0 * 2 / 7);
    const Twist<T>& ball = bodies[2 * i + 1].velocity;
    CHECK(ball.linear.x() == doctest::Approx(i / 4.0 - friction).epsilon(1e-4));
    CHECK(ball.linear.z() == doctest::Approx(0).epsilon(1e-4));
    CHECK(ball.angular.y() == doctest::Approx(2.5 * friction).epsilon(1e-4));
    CHECK(1e7 * bodies[2 * i].velocity.linear.x() == doctest::Approx(friction).epsilon(1e-4));
  }
}
