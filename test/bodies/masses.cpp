// Mass layouts, held against their matrices.
#include <doctest/doctest.h>

#include <Eigen/Geometry>
#include <limits>
#include <vector>

#include "stiction/bodies/dense.hpp"
#include "stiction/bodies/point.hpp"
#include "stiction/bodies/rigid.hpp"
#include "stiction/bodies/sparse.hpp"
#include "stiction/bodies/sphere.hpp"
#include "stiction/bodies/tree.hpp"
#include "stiction/dynamics/two_stage.hpp"
#include "support/random.hpp"
#include "support/triangles.hpp"

using namespace stiction;
using Eigen::Vector3d;

TEST_CASE("locking an axis inverts the inertia that is left") {
  test::Dice dice(9);
  const Eigen::Matrix3d inertia = dice.positive_definite(3);
  const auto mass = RigidMass<>::full(2, inertia).locked(Axes::z | Axes::turn_x);
  const auto v = mass.respond({1, 2, 3, 4, 5, 6});
  CHECK(mass.valid());
  CHECK((v[0] == 0.5 && v[1] == 1 && v[2] == 0 && v[3] == 0));
  CHECK((inertia * Vector3d(v[3], v[4], v[5])).tail<2>().isApprox(Eigen::Vector2d(5, 6)));

  const Eigen::Matrix3d turn = Eigen::AngleAxisd(1, dice.direction()).toRotationMatrix();
  const auto w = RigidMass<>::principal(1, {1, 2, 4}, turn)
                     .respond({0, 0, 0, turn(0, 2), turn(1, 2), turn(2, 2)});
  CHECK(Vector3d(w[3], w[4], w[5]).isApprox(turn.col(2) / 4));
}

TEST_CASE("masses that are not positive definite are not valid") {
  const Eigen::Matrix2d saddle{{1, 2}, {2, 1}};
  CHECK_FALSE(DenseMass<double, 2>::of(saddle).valid());
  CHECK_FALSE(DenseMass<double, 2>::of(Eigen::Matrix2d::Ones()).valid());
  CHECK_FALSE(SparseMass<>(saddle.sparseView()).valid());
  CHECK_FALSE(SparseMass<>(Eigen::Matrix2d{{2, 1}, {0.5, 2}}.sparseView()).valid());
  CHECK_FALSE(PointMass<>::of(-1).locked(Axes::translation).valid());
  CHECK_FALSE(SphereMass<>::solid(1, 0).valid());
  CHECK(SphereMass<>::solid(std::numeric_limits<double>::infinity(), 1).inverse_mass == 0);
}

TEST_CASE_TEMPLATE(
    "every mass takes either triangle or the whole, and refuses an unsymmetric matrix", T, float,
    double) {
  constexpr int size = 9;
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  using Values = Vector<T, Eigen::Dynamic>;
  const std::vector parents{-1, 0, 1, 2, 3, 4, 5, 6, 7};
  for (int seed = 1; seed <= 10; ++seed) {
    CAPTURE(seed);
    test::Dice dice(seed);
    const Eigen::MatrixXd a = std::pow(10, dice(-6, 6)) * dice.positive_definite(size);
    const Values v = dice.matrix(size, 1).cast<T>(), impulse = a.cast<T>().lazyProduct(v);
    const auto check = [&](const Matrix& given, bool good) {
      const auto check_mass = [&](const auto& mass) {
        REQUIRE(mass.valid() == good);
        if (good) CHECK(mass.respond(impulse).isApprox(v));
      };
      TreeMass<T> tree(parents);
      tree.factorise(given);
      check_mass(tree);
      check_mass(SparseMass<T>(given.sparseView()));
      check_mass(GeneralisedMass<T>(given));
      const auto dense = DenseMass<T, size>::of(given);
      REQUIRE(dense.valid() == good);
      if (good)
        CHECK(detail::to_eigen(dense.respond(detail::to_vec<T, size>(impulse))).isApprox(v));
    };
    for (const Eigen::MatrixXd& given : test::ways_to_store(a, 6)) check(given.cast<T>(), true);

    const int i = 2 + dice.below(size - 2), j = 1 + dice.below(i - 1);
    Matrix spoilt = a.cast<T>();
    spoilt(i, j) *= 1 + 2 * std::numeric_limits<T>::epsilon();
    check(spoilt, true);
    for (const T wrong : {T(a(i, j) + 0.01 * a(i, i)), T(0), std::numeric_limits<T>::quiet_NaN()}) {
      spoilt(i, j) = wrong;
      check(spoilt, false);
      check(spoilt.transpose(), false);
    }
    spoilt = a.cast<T>().template triangularView<Eigen::Upper>();
    std::swap(spoilt(i, j), spoilt(j, i));
    check(spoilt, false);

    TreeMass<T> tree(parents);
    const Matrix& whole = a.cast<T>();
    REQUIRE(tree.factorise(whole.template selfadjointView<Eigen::Upper>()));
    CHECK(tree.respond(impulse).isApprox(v));
    CHECK_FALSE(tree.factorise(whole.topLeftCorner(3, 3)));
    auto dense = DenseMass<T, size>::of(whole);
    for (int k = 0; k < size * size; ++k)
      dense.inverse[k / size][k % size] *= k / size <= k % size ? 1 : 0;
    CHECK_FALSE(dense.valid());
  }
}

TEST_CASE("an inertia may be either triangle or the whole, and is refused if unsymmetric") {
  for (int seed = 1; seed <= 10; ++seed) {
    test::Dice dice(seed);
    Eigen::Matrix3d inertia = dice.positive_definite(3);
    const Vector3d spin = dice.vector(), impulse = inertia * spin;
    for (const Eigen::MatrixXd& given : test::ways_to_store(inertia)) {
      const auto v =
          RigidMass<>::full(1, given).respond({0, 0, 0, impulse[0], impulse[1], impulse[2]});
      CHECK(Vector3d(v[3], v[4], v[5]).isApprox(spin));
    }
    inertia(seed % 3, (seed + 1) % 3) += 0.01;
    CHECK_FALSE(RigidMass<>::full(1, inertia).valid());
  }
}
