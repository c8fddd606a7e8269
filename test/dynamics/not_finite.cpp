// Infinite masses, limits and gains do what they say, and NaN is refused. `.ci/run toolchains` also
// runs these under -ffast-math.
#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "stiction/geometry/neighbour_grid.hpp"
#include "stiction/stiction.hpp"
#include "support/special_numbers.hpp"

using namespace stiction;

namespace {

// A constant, which is the harder case for an optimiser that assumes there is none.
constexpr float infinite = detail::infinity<float>;

using Solid = RigidBody<float>;
using Touch = Compliant<Contact<Coulomb<float>>>;
using World = Stepper<Solid, Touch, Hinge<float>, Exact>;

/// A ball on a kinematic sphere of 1 m that rises at 0.1 m/s, and a wheel on a hinge.
struct Scene {
  std::vector<Solid> bodies{Solid::sphere(infinite, 1), Solid::sphere(2, 0.5F, {0, 0, 1.5F}),
                            Solid::sphere(1, 0.5F, {5, 0, 0})};
  World stepper{{.step = 0.01F}};
  Hinge<float> hinge{attach(bodies, world, 2, {5, 0, 0})};
  Surface<float> surface;
  float more_gap = 0;

  Scene() { bodies[0].velocity.linear.z() = 0.1F; }

  StepResult<float> step() {
    const auto add = [&](World::Step& step) {
      auto closest = closest_points(geometry::Sphere<float>{bodies[0].pose.position, 1},
                                    geometry::Sphere<float>{bodies[1].pose.position, 0.5F});
      closest.gap += more_gap;
      step.add(7, 0, 1, closest, {0.5F}, surface);
      step.add(8, hinge);
    };
    return stepper.step(bodies, add, FixedPoint{});
  }
  void run(int steps) {
    int converged = 0;
    for (int k = 0; k < steps; ++k) converged += step().converged() ? 1 : 0;
    CHECK(converged == steps);
  }
  const JointState<float>& wheel() const { return *stepper.joints().find(8); }
};

bool close(float x, float expected) {
  return detail::at_most(std::abs(x - expected), 1e-3F * (1 + std::abs(expected)));
}

}  // namespace

TEST_CASE("an infinite mass carries its load, on a rigid contact, beside a hinge with no limits") {
  test::with_and_without_denormals([] {
    Scene scene;
    scene.stepper.settings.max_push_speed = scene.stepper.settings.margin = infinite;
    scene.stepper.settings.bounce_speed = infinite;
    scene.surface.restitution = 0.5F;
    scene.bodies[2].velocity.angular.z() = 10;
    scene.run(100);
    CHECK(scene.bodies[0].velocity.linear.z() == 0.1F);
    CHECK(close(scene.bodies[1].pose.position.z(), 1.6F));
    CHECK(close(scene.stepper.contacts().find(7)->force.z() / (2 * 9.81F), 1));
    CHECK(close(scene.wheel().position, 10));
  });
}

TEST_CASE("every mass layout takes an infinite mass for a body that does not move") {
  const auto still = []<class Mass>(const Mass& mass) {
    const auto response = mass.respond(Vec<float, Mass::dof>::filled(1));
    return mass.valid() && detail::is_zero(detail::magnitude(response));
  };
  CHECK(still(PointMass<float>::of(infinite)));
  CHECK(still(PlanarMass<float>::of(infinite, infinite)));
  CHECK(still(SphereMass<float>::solid(infinite, 1)));
  CHECK(still(BodyTraits<Solid>::mass(Solid::box(infinite, {1, 2, 3}))));
  CHECK(still(BodyTraits<PlanarBody<float>>::mass(PlanarBody<float>::disc(infinite, 1))));
  CHECK(
      still(RigidMass<float>::principal(3, {1, 2, 3}).locked(Axes::translation | Axes::rotation)));
}

TEST_CASE("infinite gains and efforts drive a hinge exactly, and one limit leaves the other open") {
  test::with_and_without_denormals([] {
    Scene scene;
    scene.hinge.motor = Motor<float>::velocity(2);
    scene.run(50);
    CHECK(close(scene.wheel().speed, 2));
    scene.hinge.motor = Motor<float>::position(-0.5F);
    scene.hinge.limits.upper = 2;
    scene.run(5);
    CHECK(close(scene.wheel().position, -0.5F));
    scene.hinge.motor = Motor<float>::velocity(5, 3);
    scene.run(100);
    CHECK(close(scene.wheel().position, 2));
    CHECK(close(scene.wheel().limit_effort, -3));
    for (const auto& motor : {Motor<float>::velocity(5), Motor<float>::position(3, 1e30F),
                              Motor<float>{.target = 3, .stiffness = 1e20F}}) {
      scene.hinge.motor = motor;
      scene.run(5);
      CHECK(close(scene.wheel().position, 2));
      CHECK(close(scene.wheel().net_effort, 0));
    }
  });
  constexpr Interval<float> all{-infinite, infinite};
  CHECK((all.valid() && all.contains({3}) && all.project({3})[0] == 3));
  CHECK_FALSE(Interval<float>{infinite, infinite}.valid());
}

TEST_CASE("NaN anywhere in a step is refused by name, and nothing moves") {
  struct Case {
    Code code;
    float& (*place)(Scene&);
  };
// NOLINTNEXTLINE(*-macro-parentheses)
#define AT(member) [](Scene& s) -> float& { return s.member; }
  const std::vector<Case> cases{
      {Code::bad_step, AT(stepper.settings.step)},
      {Code::bad_setting, AT(stepper.time)},
      {Code::bad_setting, AT(stepper.settings.gravity[0])},
      {Code::bad_setting, AT(stepper.settings.margin)},
      {Code::bad_setting, AT(stepper.settings.max_push_speed)},
      {Code::bad_setting, AT(stepper.settings.bounce_speed)},
      {Code::bad_setting, AT(stepper.settings.stabilisation)},
      {Code::bad_setting, AT(stepper.settings.warm_start)},
      {Code::bad_setting, AT(stepper.settings.solver.time_limit)},
      {Code::bad_mass, AT(bodies[2].mass)},
      {Code::bad_mass, AT(bodies[2].inertia[1])},
      {Code::bad_value, AT(bodies[2].pose.position[1])},
      {Code::bad_normal, AT(bodies[2].pose.orientation.x())},
      {Code::bad_velocity, AT(bodies[2].velocity[4])},
      {Code::bad_value, AT(bodies[2].applied[0])},
      {Code::bad_value, AT(more_gap)},
      {Code::bad_setting, AT(surface.restitution)},
      {Code::bad_compliance, AT(surface.stiffness)},
      {Code::bad_compliance, AT(surface.dissipation_time)},
      {Code::bad_cone, AT(surface.sliding_ratio)},
      {Code::bad_cone, AT(surface.slip_speed)},
      {Code::bad_velocity, AT(surface.velocity_a[0])},
      {Code::bad_normal, AT(hinge.at.frame_b.orientation.w())},
      {Code::bad_cone, AT(hinge.limits.lower)},
      {Code::bad_cone, AT(hinge.limits.upper)},
      {Code::bad_cone, AT(hinge.friction)},
      {Code::bad_setting, AT(hinge.motor.target)},
      {Code::bad_setting, AT(hinge.motor.stiffness)},
      {Code::bad_setting, AT(hinge.motor.damping)},
      {Code::bad_setting, AT(hinge.motor.max_effort)},
  };
  for (const Case& one : cases) {
    Scene scene;
    one.place(scene) = test::nan<float>;
    const auto result = scene.step();
    INFO("case ", &one - cases.data(), ": ", result.status.message());
    CHECK((result.status.code == one.code && !result.advanced));
    CHECK(scene.bodies[0].pose.position.z() == 0);
  }
  Scene scene;
  scene.hinge.at = attach(scene.bodies, world, 2, {5, 0, 0}, {0, 0, 0});
  CHECK(scene.step().status.refused());
}

TEST_CASE("NaN in a shape is refused") {
  const float nan = test::nan<float>;
  CHECK(check(geometry::Sphere<float>{{0, 0, 0}, nan}).code == Code::bad_setting);
  CHECK(check(geometry::Plane<float>{.normal = {0, nan, 1}}).code == Code::bad_normal);
  const std::vector<geometry::Sphere<float>> spheres{{{0, 0, 0}, 1}, {{nan, 0, 0}, 1}};
  CHECK(geometry::NeighbourGrid<float>().update(spheres).index == 1);
}

TEST_CASE("a step in generalised coordinates has rigid contacts by default, and refuses NaN") {
  using Eigen::MatrixXd, Eigen::VectorXd;
  struct Bead {
    double inertia = 2, weight = 20;
    MatrixXd mass(const VectorXd& /*q*/) const { return MatrixXd{{inertia}}; }
    VectorXd force(const VectorXd& /*q*/, const VectorXd& /*v*/) const {
      return VectorXd{{-weight}};
    }
  };
  GeneralisedContacts<NonNegative<>> contacts;
  const auto step = [&](const Bead& bead, double row, const Theta& theta) {
    GeneralisedState<> state{VectorXd::Zero(1), VectorXd::Zero(1)};
    contacts.clear();
    contacts.add(0, MatrixXd{{row}}, {.gap = 0});
    return ThetaMethod<>{theta}
        .step(bead, state, contacts, {.step = 0.01}, FixedPoint{})
        .status.code;
  };
  const double nan = test::nan<double>;
  for (const Theta& theta : {symplectic_euler, implicit_euler}) {
    REQUIRE(step({}, 1, theta) == Code::ok);
    CHECK(contacts.force(0)[0] == doctest::Approx(20));
    CHECK(step({.inertia = nan}, 1, theta) == Code::bad_mass);
    CHECK(step({.weight = nan}, 1, theta) == Code::bad_value);
    CHECK(step({}, nan, theta) == Code::bad_value);
  }
  CHECK(step({}, 1, {.q = nan}) == Code::bad_setting);
}

TEST_CASE("Lemke refuses NaN, and takes a row with infinite bounds") {
  Eigen::Matrix2d matrix{{2, 1}, {1, 2}};
  Lemke<double, 2> lemke;
  REQUIRE(lemke.solve(matrix, Eigen::Vector2d(-1, 3)));
  CHECK(lemke.z()[0] == doctest::Approx(0.5));
  matrix(0, 1) = test::nan<double>;
  CHECK(lemke.solve(matrix, Eigen::Vector2d(-1, 3)).status.code == Code::bad_value);

  Scene scene;
  scene.hinge.motor = Motor<float>::velocity(2);
  scene.hinge.limits.lower = -1;
  const auto add = [&](World::Step& step) { step.add(8, scene.hinge); };
  REQUIRE(scene.stepper.step(scene.bodies, add, Lcp{}).converged());
  CHECK(close(scene.wheel().speed, 2));
}
