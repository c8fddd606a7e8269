#include <doctest/doctest.h>

#include <cmath>
#include <tuple>
#include <vector>

#include "io/fclib_samples.hpp"
#include "stiction/bodies/point.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/io/fclib.hpp"
#include "support/triangles.hpp"

namespace {

using namespace stiction;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fclib::Form;
using test::check_refused;
using test::dense;
using test::random_file;
using test::sparse;

/// A user's cone.
template <class S = double>
struct Pull {
  using Number = S;
  template <class U>
  using With = Pull<U>;
  static constexpr int dimension = 1;
  static constexpr auto name = "pull";
  S most{};

  Vec<S, 1> project(const Vec<S, 1>& x) const { return {minimum(x[0], most)}; }
  auto contains(const Vec<S, 1>& x, S slack) const { return x[0] <= most + slack; }
  bool valid() const { return most >= 0; }
};

constexpr FixedPoint scheme{};
constexpr Settings<> tight{.step = 1, .tolerance = 1e-11};

auto assembled(const fclib::File& file) {
  return fclib::to_assembled<Coulomb<double, 2>, Free<>, Pull<>, Exact>(file);
}
using Planar = fclib::BodyProblem<3, Coulomb<double, 2>, Free<>, Exact>;

VectorXd solved(const fclib::File& file) {
  auto problem = assembled(file);
  REQUIRE(solve(problem, tight, scheme).converged());
  return problem.impulses();
}

/// Five planar bodies in a chain, on the ground at one end, and with one bilateral row.
fclib::File chain() {
  fclib::File file = random_file(Form::global, 2, 5, 1);
  MatrixXd m = MatrixXd::Zero(15, 15);
  MatrixXd h = MatrixXd::Zero(15, 10);
  MatrixXd g = MatrixXd::Zero(15, 1);
  for (Eigen::Index i = 0; i < 5; ++i) {
    m.block(3 * i, 3 * i, 3, 3) = test::random_positive_definite(3);
    h.block(3 * i, 2 * i, i < 4 ? 6 : 3, 2) = test::random_matrix(i < 4 ? 6 : 3, 2);
  }
  g(2) = 1;
  g(8) = -1;
  file.M = sparse(m);
  file.H = sparse(h);
  file.G = sparse(g);
  file.f = test::random_vector(15);
  return file;
}

}  // namespace

TEST_CASE("the standard error has its closed form on a fast slide, under each law") {
  // W = I and q = (−1, 6, 0). At r = 0 the exact û = (2, 6, 0), so Π(−û) = (0.8, −0.4, 0).
  const fclib::File file{.mu = VectorXd::Constant(1, 0.5),
                         .W = sparse(MatrixXd::Identity(3, 3)),
                         .q = VectorXd{{-1.0, 6.0, 0.0}}};
  const fclib::Equations equations(file);
  const VectorXd zero = VectorXd::Zero(3);
  CHECK(equations.standard_error(zero) == doctest::Approx(std::sqrt(0.8 / 37)));
  CHECK(equations.standard_error<Relaxed>(zero) == doctest::Approx(std::sqrt(12.8 / 37)));
  const VectorXd exact{{1.0, -0.5, 0.0}};
  const VectorXd relaxed{{3.2, -1.6, 0.0}};
  CHECK(equations.standard_error(exact) < 1e-15);
  CHECK(equations.standard_error<Relaxed>(relaxed) < 1e-15);
  CHECK(equations.standard_error(relaxed) > 0.1);
  check_refused([&] { equations.standard_error(VectorXd(2)); }, "impulses has 2 entries");
}

TEST_CASE("a planar rolling file has a bound each for sliding and rolling, and is captured back") {
  // W = I. The contact closes, slides forward and rolls back, so both bounds are reached.
  const fclib::File file{.mu = VectorXd::Constant(1, 0.5),
                         .mu_r = VectorXd::Constant(1, 0.125),
                         .W = sparse(MatrixXd::Identity(3, 3)),
                         .q = VectorXd{{-1.0, 6.0, -2.0}}};
  const fclib::Equations equations(file);
  CHECK(equations.standard_error(VectorXd{{1.0, -0.5, 0.125}}) < 1e-15);
  CHECK(equations.standard_error(VectorXd{{1.0, -0.5, 0.0}}) > 0.01);
  check_refused([&] { fclib::to_assembled<Coulomb<>, Exact>(file); }, "'rolling' of 3 rows");

  using Roll = Rolling<double, 3>;
  auto problem = fclib::to_assembled<Roll, Exact>(file);
  const fclib::File captured = fclib::capture(problem);
  CHECK((captured.dimension == 3 && captured.mu == file.mu));
  CHECK((captured.mu_r.size() == 1 && captured.mu_r == file.mu_r));

  // A Coulomb cone has three rows too, and no standard group holds both.
  std::vector<detail::FileBlock> mixed{{detail::to_block(Roll{})}, {detail::to_block(Coulomb<>{})}};
  CHECK(detail::standard_dimension(mixed) == 0);
}

TEST_CASE("a solution meets the file's equations, bilateral rows and an unsymmetric M included") {
  const fclib::File local = random_file(Form::local, 2, 6, 2);
  const VectorXd impulses = solved(local);
  const fclib::Solution a = fclib::Equations(local).solution(impulses);
  CHECK(fclib::Equations(local).standard_error(impulses) < 1e-9);
  CHECK((local.W * a.r + local.V * a.l + local.q - a.u).norm() < 1e-12);
  CHECK((local.V.transpose() * a.r + local.R * a.l + local.s).norm() < 1e-9);

  for (const double skew : {0.0, 0.5}) {
    fclib::File global = random_file(Form::global, 2, 6, 2);
    global.M.coeffRef(0, 1) += skew;
    const fclib::Equations equations(global);
    const fclib::Solution b = equations.solution(solved(global));
    CHECK(equations.standard_error(solved(global)) < 1e-9);
    CHECK((global.H * b.r + global.G * b.l + global.f - global.M * b.v).norm() < 1e-12);
    CHECK((global.G.transpose() * b.v + global.b).norm() < 1e-9);
    CHECK((global.H.transpose() * b.v + global.w - b.u).norm() < 1e-12);
  }
}

TEST_CASE("an assembled N or A may be either triangle, and a File in memory must have both") {
  const MatrixXd a = test::random_positive_definite(7), identity = MatrixXd::Identity(7, 7);
  const VectorXd x = test::random_vector(7), r = -a * x;
  using P = decltype(assembled({}));
  const auto impulses = [](P problem) {
    for (int row = 0; row < 7; ++row) problem.add(Free<>{});
    REQUIRE(solve(problem, tight, scheme).converged());
    return problem.impulses();
  };
  for (const MatrixXd& given : test::ways_to_store(a, 3)) {
    CHECK(impulses({given, r}).isApprox(x, 1e-8));
    CHECK(impulses({sparse(given), r}).isApprox(x, 1e-8));
    CHECK(impulses({given, identity, VectorXd::Zero(7), x}).isApprox(r, 1e-8));
  }
  fclib::File file = chain();
  file.M = sparse(test::ways_to_store(dense(file.M))[1]);
  check_refused([&] { assembled(file); }, "M has only one triangle");
  file = random_file(Form::local, 2, 3, 0);
  file.W = sparse(test::ways_to_store(dense(file.W))[2]);
  check_refused([&] { assembled(file); }, "W has only one triangle");
}

TEST_CASE("a file of bodies runs matrix-free, to the answer of its assembled form") {
  fclib::File file = chain();
  file.M.coeffRef(0, 1) += 0.1;
  file.H.coeffRef(14, 0) = 0;  // An explicit zero touches no body.
  auto problem = Planar::of(file);
  REQUIRE(problem);
  REQUIRE(problem->solve(tight, scheme).converged());
  CHECK(problem->impulses().norm() > 0.01);
  CHECK((problem->impulses() - solved(file)).norm() < 1e-8);
  CHECK(problem->solve(tight, scheme).sweeps == 0);

  file.H.coeffRef(14, 0) = 1;
  CHECK_FALSE(Planar::of(file));
  file = chain();
  file.M.coeffRef(2, 3) = file.M.coeffRef(3, 2) = 0.1;
  CHECK_FALSE(Planar::of(file));
  CHECK_FALSE(Planar::of(random_file(Form::local, 2, 3, 0)));
}

TEST_CASE("a mass that is none, or a cone that was not named, is refused") {
  fclib::File file = chain();
  file.M.coeffRef(4, 4) = -1;
  CHECK_FALSE(Planar::of(file));
  check_refused([&] { assembled(file); }, "M is not positive definite");
  file = chain();
  file.M.coeffRef(0, 1) += 100;
  file.M.coeffRef(1, 0) -= 100;
  check_refused([&] { assembled(file); }, "too far from symmetric");
  check_refused([] { assembled(random_file(Form::local, 3, 1, 0)); }, "'coulomb' of 3 rows");

  file = {.dimension = 0,
          .blocks = {{"pull", 1, {-1}}},
          .W = sparse(MatrixXd::Ones(1, 1)),
          .q = VectorXd::Ones(1)};
  check_refused([&] { assembled(file); }, "block 0 (pull) has a parameter out of range");
  file.blocks[0].parameters = {1, 2};
  check_refused([&] { assembled(file); }, "block 0 (pull) has 2 parameters");
}

TEST_CASE("a matrix-free problem in float is captured as a standard file") {
  using Particle = Body<PointMass<float, 2>>;
  using Touch = Compliant<Contact<Coulomb<float, 2>>>;
  using Lock = BodyRows<Free<float>, 2>;
  // A particle of mass 2 on a moving floor, which has no mass matrix.
  const std::vector<Particle> bodies{{{}, {1, 0}}, {{{0.5F, 0.5F}}, {0, -3}}};
  Problem<Particle, Lock, Touch> problem;
  problem.add(Lock{.body = 1, .block{2, 0}, .bias = Vector<float, 1>(7)});
  problem.add(
      Touch{{.a = 0, .b = 1, .normal{0, 1}, .gap = 0.5F, .cone{0.25F}, .impulse{0, 4}}, {8, 0}});

  const fclib::File file = fclib::capture(problem, bodies, 0.25F);
  REQUIRE(file.dimension == 2);
  CHECK(file.mu == VectorXd::Constant(1, 0.25));
  CHECK(dense(file.W) == MatrixXd{{8.5, 0}, {0, 0.5}});
  // The tangent's sign is the library's choice.
  const double tangent = dense(file.V)(1);
  CHECK(std::abs(tangent) == 1);
  CHECK(file.q == VectorXd{{-1.0, -tangent}});
  CHECK(dense(file.R) == MatrixXd::Constant(1, 1, 2));
  CHECK(file.s == VectorXd::Constant(1, 7));
  REQUIRE(file.guesses.size() == 1);
  CHECK(file.guesses[0].r == VectorXd{{4.0, 0.0}});

  check_refused([&] { fclib::capture(problem, bodies, 0); }, "the time step is not positive");
  problem.add(Lock{.body = 2});
  check_refused([&] { fclib::capture(problem, bodies, 1); }, "does not exist (index 1)");
}

TEST_CASE("a problem with a user's cone is replayed from its file") {
  const MatrixXd n = test::random_positive_definite(7);
  AssembledProblem<Coulomb<double, 2>, Free<>, Pull<>, Exact> problem(n, -VectorXd::Ones(7));
  problem.add(Pull<>{0.01});
  problem.add(Coulomb<double, 2>{0.3}, {0.5, 0.25});
  problem.add(Free<>{});
  problem.add(Pull<>{2});
  check_refused([&] { fclib::capture(problem); }, "sizes disagree (row 5)");
  problem.add(Coulomb<double, 2>{0.7});
  REQUIRE(solve(problem, tight, scheme).converged());

  const test::Scratch scratch;
  fclib::write(scratch.file, fclib::capture(problem));
  const fclib::File file = fclib::read(scratch.file);
  REQUIRE(file.blocks.size() == 5);
  CHECK(file.blocks[3] == fclib::Block{"pull", 1, {2}});
  CHECK(solved(file)[0] == 0.01);
  CHECK((solved(file) - problem.impulses()).norm() < 1e-9);
  CHECK(file.guesses.at(0).r == problem.impulses());
  CHECK(fclib::Equations(file).standard_error<Exact, Pull<>>(problem.impulses()) < 1e-9);
}

TEST_CASE("a cohesive cone keeps its friction and its cohesion in a file") {
  using Sticky = Cohesive<Coulomb<>>;
  AssembledProblem<Sticky, Exact> problem(MatrixXd::Identity(3, 3), VectorXd{{1.0, 3.0, 0.0}});
  problem.add(Sticky{{0.5}, 2});
  const test::Scratch scratch;
  fclib::write(scratch.file, fclib::capture(problem));
  const fclib::File file = fclib::read(scratch.file);
  CHECK(file.blocks.at(0) == fclib::Block{"cohesive_coulomb", 3, {0.5, 2}});
  // It pulls with 1, and slides at μ (2 − 1).
  CHECK(fclib::Equations(file).standard_error<Exact, Sticky>(VectorXd{{-1.0, -0.5, 0.0}}) < 1e-15);
}
