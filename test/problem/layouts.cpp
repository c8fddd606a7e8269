// Every mass and Jacobian layout, held against matrices written out by hand.
#include <doctest/doctest.h>

#include <Eigen/Geometry>
#include <array>
#include <tuple>
#include <vector>

#include "stiction/stiction.hpp"
#include "support/random.hpp"

using namespace stiction;
using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;

namespace {

struct Dust {  // A struct of arrays.
  std::vector<double> masses;
  std::vector<std::array<double, 3>> velocities;
};

constexpr Settings<> settings{.step = 0.01, .tolerance = 1e-11, .max_sweeps = 100'000};

/// The problem A (v − v*) = J'γ, u = J v + b + R γ, built up row by row.
struct Matrices {
  MatrixXd mass, jacobian;
  VectorXd bias, free;
  int rows = 0;

  Matrices(int all_rows, int size)
      : mass(MatrixXd::Zero(size, size)),
        jacobian(MatrixXd::Zero(all_rows, size)),
        bias(VectorXd::Zero(all_rows)),
        free(size) {}

  void put(int first, const Vector3d& x) {
    for (int k = 0; k < 3; ++k) jacobian(rows, first + k) += x[k];
  }
  /// A slip row on the body whose velocities start at `first`.
  void slip(int first, const Vector3d& axis, const Vector3d& arm) {
    put(first, axis);
    put(first + 3, arm.cross(axis));
  }
};

}  // namespace

template <>
struct stiction::BodyTraits<Dust> {
  static std::size_t size(const Dust& dust) { return dust.masses.size(); }
  static PointMass<> mass(const Dust& dust, int i) { return PointMass<>::of(dust.masses[i]); }
  static auto velocity(const Dust& dust, int i) { return dust.velocities[i]; }
  static void set_velocity(Dust& dust, int i, const std::array<double, 3>& v) {
    dust.velocities[i] = v;
  }
};

TEST_CASE("five kinds of body and six kinds of constraint solve as their matrices do") {
  using Box = Body<RigidMass<>>;
  using Ball = Body<SphereMass<>>;
  using Robot = Body<DenseMass<double, 4>>;
  using Mesh = Body<SparseMass<>>;
  using Roller = Between<Box, Ball, FramedContact<Rolling<>>>;
  using Marbles = Between<Ball, Ball, Compliant<SphereContact<Coulomb<>>>>;
  using Speck = Between<Box, Dust, Contact<NonNegative<>>>;
  using Motor = Between<Robot, Robot, BodyRows<Interval<>, 4>>;
  using Grip = Between<Robot, Box, DenseRows<Free<double, 2>, 4, 6>>;
  using Patch = SparseRows<Polygon<double, 6>>;
  // Where each body's velocities start.
  enum : std::uint8_t {
    box = 0,
    ball = 6,
    other_ball = 12,
    speck = 18,
    robot = 21,
    mesh = 25,
    size = 33
  };

  for (std::uint32_t seed = 1; seed <= 8; ++seed) {
    test::Dice dice(seed);
    Matrices m(16, size);
    m.free = dice.matrix(size, 1);
    const auto twist = [&](int first) {
      return Twist<>{m.free.segment<3>(first), m.free.segment<3>(first + 3)};
    };
    const Eigen::Matrix3d inertia = dice.positive_definite(3);
    m.mass.diagonal().head(robot) << 2, 2, 2, 0, 0, 0, 1, 1, 1, .4, .4, .4, 3, 3, 3, .7, .7, .7, 5,
        5, 5;
    m.mass.block<3, 3>(3, 3) = inertia;
    m.mass.block(robot, robot, 4, 4) = dice.positive_definite(4);
    m.mass.block(mesh, mesh, 5, 5) = dice.positive_definite(5);
    m.mass.block(mesh + 5, mesh + 5, 3, 3) = dice.positive_definite(3);
    std::array boxes{Box{RigidMass<>::full(2, inertia), twist(box)}};
    std::vector<Ball> balls{{SphereMass<>::solid(1, 1), twist(ball)},
                            {SphereMass<>::of(3, 0.7), twist(other_ball)}};
    Dust dust{{5}, {{m.free[speck], m.free[speck + 1], m.free[speck + 2]}}};
    std::vector<Robot> robots{
        {DenseMass<double, 4>::of(m.mass.block<4, 4>(robot, robot)), m.free.segment<4>(robot)}};
    std::vector<Mesh> meshes{
        {SparseMass<>(m.mass.block(mesh, mesh, 8, 8).sparseView()), m.free.tail(8)}};

    Problem<Bodies<Box, Ball, Dust, Robot, Mesh>, Roller, Marbles, Speck, Motor, Grip, Patch>
        problem;
    const Vector3d n = dice.direction();
    const Vector3d t = n.unitOrthogonal();
    const Vector3d s = n.cross(t);
    const Vector3d arm_a = dice.vector();
    const Vector3d arm_b = dice.vector();

    const Rolling<> rolling{0.5, 0.1, 0.05};
    problem.add(Roller{{.a = 0,
                        .b = 0,
                        .normal = n,
                        .tangent = t,
                        .arm_a = arm_a,
                        .arm_b = arm_b,
                        .gap = -0.02,
                        .cone = rolling}});
    m.bias[m.rows] = -2;
    for (const Vector3d& axis : {n, t, s}) {
      m.slip(box, -axis, arm_a);
      m.slip(ball, axis, arm_b);
      ++m.rows;
    }
    for (const Vector3d& axis : {t, s, n}) {
      m.put(box + 3, -axis);
      m.put(ball + 3, axis);
      ++m.rows;
    }

    const Vector3d compliance{0.3, 0.1, 0.1};
    const Vector3d belt = dice.vector() - 2 * t;
    problem.add(Marbles{
        {{.a = 0, .b = 1, .normal = t, .radius_a = 1, .radius_b = 0.5, .cone = {0.4}, .bias = belt},
         compliance}});
    for (const Vector3d& axis : {t, s, n}) {
      m.slip(ball, -axis, t);
      m.slip(other_ball, axis, -0.5 * t);
      m.bias[m.rows++] = axis.dot(belt);
    }

    problem.add(Speck{{.a = 0, .b = 0, .normal = s, .arm_a = arm_b, .gap = -0.01}});
    m.slip(box, -s, arm_b);
    m.put(speck, s);
    m.bias[m.rows++] = -1;

    m.jacobian.block(m.rows, robot, 3, 4) = dice.matrix(3, 4);
    problem.add(
        Motor{{.body = 0, .block = m.jacobian.block<1, 4>(m.rows++, robot), .cone = {-0.1, 0.2}}});
    m.jacobian.block(m.rows, box, 2, 6) = dice.matrix(2, 6);
    problem.add(Grip{{.a = 0,
                      .b = 0,
                      .block_a = m.jacobian.block<2, 4>(m.rows, robot),
                      .block_b = m.jacobian.block<2, 6>(m.rows, box)}});
    m.rows += 2;

    Patch patch{.cone = {0.6}, .bias = {-2, 0, 0}};
    m.bias[m.rows] = -2;
    for (const auto& [kind, body, coordinate, at] : {std::array<int, 4>{4, 0, 1, mesh + 1},
                                                     {4, 0, 6, mesh + 6},
                                                     {4, 0, 6, mesh + 6},
                                                     {1, 1, 4, other_ball + 4},
                                                     {2, 0, 2, speck + 2}}) {
      patch.entries.push_back({body, coordinate, dice.vector(), kind});
      m.jacobian.block<3, 1>(m.rows, at) += patch.entries.back().column;
    }
    problem.add(patch);

    const auto all = std::tie(boxes, balls, dust, robots, meshes);
    REQUIRE(solve(problem, all, settings, FixedPoint{}).converged());

    AssembledProblem<Rolling<>, Coulomb<>, NonNegative<>, Interval<>, Free<double, 2>,
                     Polygon<double, 6>>
        plain(m.mass, m.jacobian, m.bias, m.free);
    plain.add(rolling);
    plain.add(Coulomb<>{0.4}, compliance);
    plain.add(NonNegative<>{});
    plain.add(Interval<>{-0.1, 0.2});
    plain.add(Free<double, 2>{});
    plain.add(patch.cone);
    REQUIRE(solve(plain, settings, FixedPoint{}).converged());

    VectorXd v(size);
    v << boxes[0].velocity.linear, boxes[0].velocity.angular, balls[0].velocity.linear,
        balls[0].velocity.angular, balls[1].velocity.linear, balls[1].velocity.angular,
        Vector3d(dust.velocities[0].data()), robots[0].velocity, meshes[0].velocity;
    CHECK((v - m.free).norm() > 0.5);
    CHECK((v - plain.velocities()).norm() < 1e-8);
    CHECK((m.mass.lazyProduct(v - m.free) - m.jacobian.transpose().lazyProduct(plain.impulses()))
              .norm() < 1e-8);
    CHECK((problem.constraints<Roller>()[0].impulse - plain.impulses().head<6>()).norm() < 1e-8);

    patch.entries[0].coordinate = 8;
    problem.add(patch);
    const Status refused = solve(problem, all, settings, FixedPoint{}).status;
    CHECK((refused.code == Code::bad_index && refused.index == 1 && refused.kind == 5));
  }
}

TEST_CASE("a kinematic belt sets a disc rolling, and keeps its own speed") {
  using Disc = Body<PlanarMass<>>;
  using Touch = SphereContact<Coulomb<double, 2>>;
  for (const bool free_to_turn : {true, false}) {
    const auto disc = PlanarMass<>::of(1, 0.5).locked(free_to_turn ? Axes::none : Axes::rotation);
    std::vector<Disc> bodies{{{}, {3, 0, 0}}, {disc, {0, -10, 0}}};
    Problem<Disc, Touch, Exact> problem;
    problem.add(Touch{.a = 0, .b = 1, .normal = {0, 1}, .radius_b = 1, .cone = {0.5}});
    REQUIRE(solve(problem, bodies, settings, FixedPoint{}).converged());
    CHECK(bodies[0].velocity == Vector3d(3, 0, 0));
    CHECK(bodies[1].velocity.isApprox(free_to_turn ? Vector3d(1, 0, 2) : Vector3d(3, 0, 0), 1e-9));
  }
}
