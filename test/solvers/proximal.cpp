// Newton and ADMM in float, under a user's law, and within a user's scheme in fixed storage.
#include <doctest/doctest.h>

#include <array>
#include <vector>

#include "stiction/bodies/sphere.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/capacity.hpp"

using namespace stiction;

namespace {

using Ball = Body<SphereMass<float>>;
using Touch = SphereContact<Coulomb<float>>;
constexpr float fall = 0.0981F;

/// Coulomb's law under another name.
struct OwnLaw {
  static constexpr bool convex = false, exact = true;
  static auto velocity(const auto& cone, const auto& u) { return Exact::velocity(cone, u); }
};

/// Ten sweeps, and then Newton or ADMM.
struct Hybrid {
  using Sweeps = decltype(FixedPoint{momentum});
  static constexpr auto scratch = Sweeps::scratch + Newton::scratch;
  bool admm = false;
  int sweeps = 10;

  void iterate(auto& run) const {
    if (sweeps > 0) Sweeps(momentum).iterate(run, [&](float) { return run.sweeps() < sweeps; });
    if (run.running()) admm ? Admm{}.iterate(run) : Newton{}.iterate(run);
  }
};

/// A column of unit balls, the top one 30 times as heavy, on a belt that moves at 0.05 m/s.
template <class... Parts>
struct Column {
  Problem<Ball, Touch, Parts...> problem;
  std::vector<Ball> balls;
  Result<float> result;

  Column(int height, const Hybrid& scheme) {
    for (int i = 0; i < height; ++i) {
      balls.push_back({SphereMass<float>::solid(i + 1 == height ? 30 : 1, 1), {{0, 0, -fall}}});
      const Vector<float, 3> belt{i == 0 ? -0.05F : 0, 0, 0};
      problem.add(Touch{i - 1, i, {0, 0, 1}, 1, 1, 0, {0.5F}, belt});
    }
    result = solve(problem, balls, {.step = 0.01F, .tolerance = 2e-5F}, scheme);
  }

  void check() const {
    REQUIRE(result.converged());
    const float weight = (29 + static_cast<float>(balls.size())) * fall;
    CHECK(problem.constraints()[0].impulse.z() == doctest::Approx(weight).epsilon(2e-3));
    const Twist<float>& foot = balls[0].velocity;
    CHECK(foot.linear.x() - foot.angular.y() == doctest::Approx(0.05).epsilon(1e-4));
  }
};

}  // namespace

TEST_CASE("Newton and ADMM carry a column in float, with dense and with sparse factors") {
  for (const bool admm : {false, true}) {
    for (const int height : {4, 12}) {
      CAPTURE(admm);
      CAPTURE(height);
      Column<Exact>(height, {admm, 0}).check();
    }
  }
}

TEST_CASE("a user's law that says it is exact takes the same Newton steps as Exact") {
  const Column<Exact> ours(12, {.sweeps = 0});
  const Column<OwnLaw> theirs(12, {.sweeps = 0});
  theirs.check();
  CHECK(theirs.result.sweeps == ours.result.sweeps);
  CHECK(theirs.result.residual == ours.result.residual);
  static_assert(detail::ErasedCone<Coulomb<float>, OwnLaw, 3>::separable);
}

TEST_CASE("fixed storage has room for the scratch that a user's scheme declares") {
  const Column<Exact, Fixed<Capacity{.bodies = 12, .contacts = 12}, Hybrid>> column(12, {});
  column.check();
  CHECK(column.result.sweeps > 10);
}
