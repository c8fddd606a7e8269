// The Jacobian of a projection where it is hardest: on the surface, and at extreme sizes.
#include <doctest/doctest.h>

#include <cmath>

#include "stiction/cones.hpp"
#include "support/random_cones.hpp"

using namespace stiction;

namespace {

template <class T>
constexpr double slack = sizeof(T) > 4 ? 1e-11 : 2e-5;

/// Whether J is finite and symmetric with 0 ≤ J ≤ I, as the Jacobian of any projection is.
template <class T, int N>
bool of_a_projection(const Mat<T, N>& j) {
  if (!detail::finite(j)) return false;
  bool good = true;
  for (const double sign : {1.0, -1.0}) {
    // J and I − J are positive semidefinite if elimination meets only positive pivots.
    Mat<double, N> m{};
    for (int r = 0; r < N; ++r) {
      for (int c = 0; c < N; ++c) {
        m[r][c] = sign * static_cast<double>(j[r][c]);
        good &= static_cast<double>(std::abs(j[r][c] - j[c][r])) <= slack<T>;
      }
      m[r][r] += (1 - sign) / 2 + N * slack<T>;
    }
    for (int k = 0; k < N && good; ++k) {
      good = m[k][k] > 0;
      for (int r = k + 1; r < N && good; ++r) m[r] = m[r] - (m[r][k] / m[k][k]) * m[k];
    }
  }
  return good;
}

template <class T, int N>
bool equal(const Mat<T, N>& j, const Mat<double, N>& expected) {
  bool all = true;
  for (int k = 0; k < N * N; ++k) {
    all &= std::abs(static_cast<double>(j[k / N][k % N]) - expected[k / N][k % N]) <= slack<T>;
  }
  return all;
}

}  // namespace

TEST_CASE_TEMPLATE("on the surface the Jacobian is that of one side", T, float, double) {
  const auto planar = projection_jacobian(Coulomb<T, 2>{T(0.5)}, {2, 1});
  CHECK((equal(planar, {{{1, 0}, {0, 1}}}) || equal(planar, {{{0.8, 0.4}, {0.4, 0.2}}})));

  const Mat<double, 3> sliding{{{0.8, 0.4, 0}, {0.4, 0.2, 0}, {0, 0, 1}}};
  for (const auto& j : {projection_jacobian(Coulomb<T>{T(0.5)}, {2, 1, 0}),
                        projection_jacobian(Elliptic<T>{{T(0.5), T(0.1)}}, {2, 1, 0})}) {
    CHECK((equal(j, detail::identity<double, 3>()) || equal(j, sliding)));
  }
}

TEST_CASE_TEMPLATE("a part too short to square has a finite Jacobian", T, float, double) {
  const T short_roll = sizeof(T) > 4 ? T(1e-160) : T(1e-21);
  const auto j = projection_jacobian(Rolling<T, 5>{T(0.5), 0}, {1, T(0.1), 0, short_roll, 0});
  CHECK(equal(j, {{{1}, {0, 1}, {0, 0, 1}, {}, {}}}));
}

// NOLINTBEGIN(*-macro-parentheses): these are types.
#define CONES(T)                                                                      \
  Interval<T>, Coulomb<T, 2>, Coulomb<T>, Elliptic<T>, Elliptic<T, 4>, Rolling<T, 3>, \
      Rolling<T, 5>, Rolling<T>, Polygon<T, 3>, Polygon<T, 8>, Dual<Coulomb<T>>
// NOLINTEND(*-macro-parentheses)

TEST_CASE_TEMPLATE("a Jacobian is finite and symmetric, with a norm of 1 at most", C, CONES(float),
                   CONES(double)) {
  using T = typename C::Number;
  test::Dice dice(5);
  int wrong = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    // Half are ordinary. The others have coefficients down to 1e-12, and sizes of 1e-30 to 1e30.
    const bool extreme = trial % 2 == 1;
    const C cone = test::random_cone<C>(dice, extreme ? -27 : -4, extreme ? 4 : 1);
    Vec<T, C::dimension> x{};
    for (T& entry : x.entries) {
      entry = static_cast<T>(dice(-2, 2) * Vec{1., 1., 1., 1e-6, 1e-21, 0.}[dice.below(6)]);
    }
    const auto size = static_cast<T>(extreme ? std::exp(dice(-69, 69)) : 1);
    const auto p = cone.project(x);
    // A sliding impulse, the polar cone's surface, and a point off both.
    for (const auto& point : {p, x - p, x}) {
      const auto j = projection_jacobian(cone, size * point);
      wrong += !of_a_projection(j);
      if constexpr (detail::TrueCone<C>) {
        // Π(x) = J x on every piece of a cone's projection.
        const T error = norm(detail::times(j, point) - cone.project(point));
        wrong += !(static_cast<double>(error) <= 10 * slack<T>);
      }
    }
  }
  CHECK(wrong == 0);
}
