// Mass layouts, held against their matrices.
#include <doctest/doctest.h>

#include <Eigen/Geometry>
#include <limits>

#include "stiction/bodies/dense.hpp"
#include "stiction/bodies/point.hpp"
#include "stiction/bodies/rigid.hpp"
#include "stiction/bodies/sparse.hpp"
#include "stiction/bodies/sphere.hpp"
#include "support/random.hpp"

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
  CHECK_FALSE(SparseMass<>(Eigen::Matrix2d{{2, 1}, {0, 2}}.sparseView()).valid());
  CHECK_FALSE(PointMass<>::of(-1).locked(Axes::translation).valid());
  CHECK_FALSE(SphereMass<>::solid(1, 0).valid());
  CHECK(SphereMass<>::solid(std::numeric_limits<double>::infinity(), 1).inverse_mass == 0);
}
