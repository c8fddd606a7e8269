#include "stiction/dynamics/stepper.hpp"

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <new>
#include <numbers>
#include <random>
#include <vector>

#include "stiction/bodies/point.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/rolling.hpp"
#include "support/backwards.hpp"

using namespace stiction;
using Eigen::Vector3d;

namespace {

constexpr double g = 9.81;
constexpr double degree = std::numbers::pi / 180;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr FixedPoint scheme{K<Lower>};

using Touch = Contact<Coulomb<>>;
using Solid = RigidBody<>;
using ExactStepper = Stepper<Solid, Touch, Exact>;
using RelaxedStepper = Stepper<Solid, Touch>;
using RollingStepper = Stepper<Solid, FramedContact<Rolling<>>, Exact>;

StepSettings<> tight(double step = 0.01) { return {.step = step, .solver = {.tolerance = 1e-11}}; }

doctest::Approx near(double value, double error) {
  return doctest::Approx(value).epsilon(error / (1 + std::abs(value)));
}

double energy(const Solid& body) {
  const Vector3d spin = body.pose.rotation().transpose() * body.velocity.angular;
  return (body.mass * body.velocity.linear.squaredNorm() +
          spin.dot(body.inertia.cwiseProduct(spin))) /
         2;
}

/// One body on the floor z = 0: a sphere if `half_size` has no y, and otherwise a box.
template <class TheStepper, class TheCone = Coulomb<>>
struct OnFloor {
  Vector3d half_size;
  TheCone cone{};
  Surface<> surface{};
  TheStepper stepper{tight()};
  std::vector<Solid> bodies{half_size.y() == 0
                                ? Solid::sphere(1, half_size.z(), {0, 0, half_size.z()})
                                : Solid::box(1, half_size, {0, 0, half_size.z()})};

  Solid& body() { return bodies[0]; }
  double gap() { return body().pose.position.z() - half_size.z(); }

  StepResult<> attempt() {
    const auto touch = [&](typename TheStepper::Step& step) {
      const Pose<>& pose = body().pose;
      const geometry::Plane<double> floor;
      if (half_size.y() == 0) {
        step.add(0, 0, world,
                 closest_points(geometry::Sphere<double>{pose.position, half_size.z()}, floor),
                 cone, surface);
        return;
      }
      for (const auto& corner : closest_points(
               geometry::Box<double>{pose.position, half_size, pose.rotation()}, floor)) {
        step.add(contact_key(0, world, corner.feature), 0, world, corner, cone, surface);
      }
    };
    return stepper.step(bodies, touch, scheme);
  }

  void run(int steps = 1) {
    bool converged = true;
    for (int k = 0; k < steps; ++k) converged &= attempt().converged();
    CHECK(converged);
  }

  Vector3d force_on_floor() const {
    Vector3d sum = Vector3d::Zero();
    for (const auto& entry : stepper.contacts().entries()) sum += entry.value.force;
    return sum;
  }
};

const Vector3d slab{0.5, 0.5, 0.05};
Vector3d ball(double radius) { return {0, 0, radius}; }
Vector3d heading(double angle) { return {std::cos(angle), std::sin(angle), 0}; }
Vector3d tilted_gravity(double angle) { return {g * std::sin(angle), 0, -g * std::cos(angle)}; }

long allocations = 0;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(bytes);
}
[[gnu::noinline]] void* operator new(std::size_t bytes, std::align_val_t alignment) {
  ++allocations;
  const auto unit = static_cast<std::size_t>(alignment);
  return std::aligned_alloc(unit, (bytes / unit + 1) * unit);
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/,
                                       std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

TEST_CASE_TEMPLATE("a block below the angle of friction does not creep", S, ExactStepper,
                   RelaxedStepper) {
  OnFloor<S> scene{slab, {0.5}};
  scene.stepper.settings.gravity = tilted_gravity(20 * degree);
  scene.run(100'000);
  CHECK((scene.body().pose.position - Vector3d(0, 0, 0.05)).norm() < 1e-8);
}

TEST_CASE("a block on a steeper slope accelerates at g (sin - mu cos)") {
  OnFloor<ExactStepper> scene{slab, {0.5}};
  scene.stepper.settings.gravity = tilted_gravity(30 * degree);
  scene.run(100);
  CHECK(scene.body().velocity.linear.x() == near(0.657145, 1e-6));
  CHECK(std::abs(scene.gap()) < 1e-10);
}

TEST_CASE("under the relaxed law a sliding block rides mu h v above the slope") {
  OnFloor<RelaxedStepper> scene{slab, {0.5}};
  scene.stepper.settings.gravity = tilted_gravity(30 * degree);
  scene.run(100);
  const double speed = scene.body().velocity.linear.x();
  CHECK(speed == near(0.657145, 2e-3));
  CHECK(scene.gap() == near(0.5 * 0.01 * speed, 1e-9));
}

TEST_CASE("friction is the same at every heading") {
  for (const double angle : {0.0, 17.0, 45.0, 133.0, 260.0}) {
    OnFloor<ExactStepper> scene{slab, {1}};
    scene.body().applied.force = 12 * heading(angle * degree);
    scene.run(100);
    CHECK((scene.body().velocity.linear - 2.19 * heading(angle * degree)).norm() < 1e-7);
  }
}

TEST_CASE("rolling friction slows a sphere along a straight line") {
  for (const double angle : {0.0, 30.0, 200.0}) {
    OnFloor<RollingStepper, Rolling<>> scene{ball(0.1), {.friction = 0.5, .rolling = 0.001}};
    const Vector3d along = heading(angle * degree);
    scene.body().velocity = {along, Vector3d::UnitZ().cross(along) / 0.1};
    scene.run(100);
    CHECK((scene.body().velocity.linear - (1 - 0.0700714) * along).norm() < 1e-7);
    CHECK(scene.body().pose.position.dot(heading((angle + 90) * degree)) == near(0, 1e-9));
    CHECK(scene.stepper.contacts().find(0)->torque.norm() == near(0.001 * g, 1e-9));
  }
}

TEST_CASE("spinning friction stops a spin at a constant rate") {
  OnFloor<RollingStepper, Rolling<>> scene{ball(0.1), {.friction = 0.5, .spinning = 0.01}};
  scene.body().velocity.angular.z() = 30;
  scene.run(100);
  CHECK(scene.body().velocity.angular.z() == near(30 - 24.525, 1e-7));
  scene.run(30);
  CHECK(scene.body().velocity.angular.norm() < 1e-9);
}

TEST_CASE("a carried impulse survives turned tangents, swapped bodies and a shorter step") {
  RollingStepper stepper(tight());
  std::vector bodies{Solid::box(1, slab, {0, 0, 0.05})};
  bodies[0].applied.force = {2, 0, 0};
  double turn = 0;
  double side = 1;
  const auto sweeps = [&] {
    const auto corners = [&](RollingStepper::Step& step) {
      for (int k = 0; k < 4; ++k) {
        const Vector3d arm(k % 2 - 0.5, (k < 2 ? 0.5 : -0.5), -0.05);
        const int a = side > 0 ? world : 0;
        const int b = side > 0 ? 0 : world;
        step.add(
            contact_key(a, b, k),
            FramedContact<Rolling<>>{
                a, b, side * Vector3d::UnitZ(), heading(turn), arm, arm, 0, {0.5, 0.01, 0.01}});
      }
    };
    const StepResult<> result = stepper.step(bodies, corners, scheme);
    CHECK(result.converged());
    return result.sweeps;
  };
  stepper.settings.solver.tolerance = 1e-14;
  CHECK(sweeps() > 5);
  stepper.settings.solver.tolerance = 1e-12;
  turn = 1;
  CHECK(sweeps() == 0);
  side = -1;
  CHECK(sweeps() == 0);
  stepper.settings.step /= 3;
  CHECK(sweeps() == 0);
  const auto entries = stepper.contacts().entries();
  std::vector saved(entries.begin(), entries.end());
  stepper.forget();
  CHECK(stepper.remember(saved));
  saved.push_back(saved[0]);
  CHECK(stepper.remember(saved).code == Code::same_key);
  CHECK(sweeps() == 0);
  stepper.forget();
  CHECK(sweeps() > 5);
}

TEST_CASE("a round contact's impulse survives swapped bodies and a shorter step") {
  const Wrench<> carried =
      reaction(Touch{.normal = {0, 0, 1}, .impulse = {-0.02, 0, 0.0981}}, 0.01);
  Touch swapped{.normal = {0, 0, -1}};
  warm_start(swapped, carried, 0.001);
  CHECK((swapped.impulse - Vector3d(0.002, 0, -0.00981)).norm() < 1e-15);
}

TEST_CASE_TEMPLATE("restitution", S, ExactStepper, RelaxedStepper) {
  const auto apexes = [](double restitution, double step, std::size_t count) {
    OnFloor<S> scene{ball(0.1), {0.5}, {.restitution = restitution}};
    scene.stepper.settings.step = step;
    scene.body().pose.position.z() += 2;
    std::vector<double> heights;
    while (heights.size() < count && scene.stepper.time < 200) {
      const double rising = scene.body().velocity.linear.z();
      const double height = scene.gap();
      scene.run();
      if (rising > 0 && scene.body().velocity.linear.z() <= 0) heights.push_back(height);
    }
    REQUIRE(heights.size() == count);
    return heights;
  };
  SUBCASE("the apex is e squared times the drop, to first order in h") {
    for (const double step : {1e-2, 1e-3, 1e-4})
      CHECK(std::abs(apexes(0.5, step, 1)[0] - 0.5) < 7 * step);
  }
  SUBCASE("a perfect bounce neither gains nor loses") {
    for (const double apex : apexes(1, 0.01, 100)) CHECK(apex == near(2, 1e-6));
  }
  SUBCASE("a flat box leaves without spin") {
    OnFloor<S> scene{slab, {0.5}, {.restitution = 0.5}};
    scene.body().pose.position.z() += 1;
    scene.run(50);
    CHECK(scene.body().velocity.linear.z() > 1.5);
    CHECK(scene.body().velocity.angular.norm() < 1e-8);
  }
  SUBCASE("under strong gravity a body comes to rest and stays") {
    for (const double drop : {0.0, 1.0}) {
      OnFloor<S> scene{ball(0.1), {0.5}, {.restitution = 0.5}};
      scene.stepper.settings.step = 1.0 / 60;
      scene.stepper.settings.gravity = {0, 0, -200};
      scene.body().pose.position.z() += drop;
      scene.run(drop > 0 ? 100 : 0);
      for (int k = 0; k < 100; ++k) {
        scene.run();
        CHECK(scene.body().velocity.linear.norm() < 1e-9);
      }
    }
  }
}

TEST_CASE_TEMPLATE("a compliant contact is a spring and a damper", L, Exact, Relaxed) {
  using Soft = Stepper<Solid, Compliant<Touch>, L>;
  OnFloor<Soft> scene{ball(0.1), {0.5}, {.stiffness = 1e6}};
  scene.run();
  CHECK(scene.body().velocity.linear.z() == near(-9.71287e-4, 1e-9));
  scene.run(100);
  CHECK(scene.gap() == near(-9.81e-6, 1e-12));

  OnFloor<Soft> damped{ball(0.1), {0.5}, {.stiffness = 100, .dissipation_time = 0.05}};
  for (int k = 0; k < 50; ++k) {
    damped.run();
    const double law = 100 * (damped.gap() + 0.05 * damped.body().velocity.linear.z());
    CHECK(damped.force_on_floor().z() == near(law, 1e-8));
  }
}

TEST_CASE("a free spin keeps its energy, and precesses as Euler's equations say") {
  const auto spin = [](const Vector3d& inertia, double step, int steps) {
    ExactStepper stepper({.step = step, .gravity = Vector3d::Zero()});
    std::vector bodies{Solid{.mass = 1, .inertia = inertia, .velocity = {.angular = {10, 0, 10}}}};
    const double start = energy(bodies[0]);
    double worst = 0;
    for (int k = 0; k < steps; ++k) {
      REQUIRE(stepper.step(bodies, [](ExactStepper::Step&) {}, scheme).converged());
      worst = std::max(worst, std::abs(energy(bodies[0]) / start - 1));
    }
    CHECK(worst < 1e-11);
    return bodies[0];
  };
  CHECK(energy(spin({1, 1, 2}, 0.01, 1000)) == near(150, 1e-9));
  spin({0.001, 1, 1.0005}, 0.5, 1000);

  const Solid body = spin({1, 1, 2}, 1e-4, 1000);
  const Vector3d own = body.pose.rotation().transpose() * body.velocity.angular;
  CHECK((own - Vector3d(10 * std::cos(1), 10 * std::sin(1), 10)).norm() < 1e-5);
  CHECK((body.pose.rotation() * body.inertia.cwiseProduct(own) - Vector3d(10, 0, 20)).norm() <
        0.02);
}

TEST_CASE("gravity and precession pass over what is locked") {
  const Eigen::Matrix3d turned = Eigen::AngleAxisd(1, Vector3d(1, 2, 2) / 3).toRotationMatrix();
  const auto mass = RigidMass<>::principal(2, {1, 2, 3}, turned).locked(Axes::z | Axes::turn_x);
  const Twist<> free =
      free_velocity(mass, Twist<>{.angular = {0, 3, 4}}, 0.1, {1, 0, -g}, {.force = {2, 0, 2}});
  CHECK((free.linear - Vector3d(0.2, 0, 0)).norm() < 1e-15);
  CHECK(free.angular == Vector3d(0, 3, 4));
}

TEST_CASE_TEMPLATE("the forces read back carry the weight", S, ExactStepper, RelaxedStepper) {
  for (const double step : {1e-2, 1e-3}) {
    for (const Vector3d& shape : {ball(0.1), slab}) {
      OnFloor<S> scene{shape, {0.5}};
      scene.stepper.settings.step = step;
      scene.body().mass = 2;
      scene.run(3);
      CHECK(scene.stepper.contacts().entries().size() == (shape == slab ? 4 : 1));
      CHECK((scene.force_on_floor() - Vector3d(0, 0, -19.62)).norm() < 1e-7);
    }
  }
  for (const int sweeps : {0, 1, 2, 5}) {
    OnFloor<S> scene{slab, {0.5}};
    scene.stepper.settings.solver.max_sweeps = sweeps;
    scene.body().velocity.linear = {1, 0, -1};
    const StepResult<> result = scene.attempt();
    CHECK(result.advanced);
    CHECK(result.status.code == Code::sweep_limit);
    const Vector3d change = scene.body().velocity.linear - Vector3d(1, 0, -1 - 0.01 * g);
    CHECK((change + 0.01 * scene.force_on_floor()).norm() < 1e-14);
  }
}

TEST_CASE("a belt, or a kinematic floor, brings a block up to its speed without lifting it") {
  OnFloor<ExactStepper> belt{slab, {0.5}, {.velocity_b = {1, 0, 0}}};
  OnFloor<RollingStepper, Rolling<>> framed{slab, {0.5}, {.velocity_b = {0.6, 0.8, 0}}};
  ExactStepper stepper(tight());
  std::vector bodies{Solid::box(infinity, slab), Solid{1, Vector3d::Constant(infinity)}};
  bodies[0].velocity.linear.x() = 1;
  const auto touch = [](ExactStepper::Step& step) {
    step.add(0, Touch{.a = 0, .b = 1, .normal = {0, 0, 1}, .cone = {0.5}});
  };
  for (int k = 1; k <= 30; ++k) {
    belt.run();
    framed.run();
    CHECK(stepper.step(bodies, touch, scheme).converged());
    const double speed = std::min(1.0, 0.04905 * k);
    CHECK((belt.body().velocity.linear - Vector3d(speed, 0, 0)).norm() < 1e-8);
    CHECK((framed.body().velocity.linear - speed * Vector3d(0.6, 0.8, 0)).norm() < 1e-8);
    CHECK((bodies[1].velocity.linear - Vector3d(speed, 0, 0)).norm() < 1e-8);
  }
  CHECK((bodies[0].pose.position - Vector3d(0.3, 0, 0)).norm() < 1e-14);
}

TEST_CASE("friction falls from its static to its sliding value") {
  for (const double speed : {0.0, 0.1, 5.0}) {
    OnFloor<ExactStepper> scene{slab, {0.8}, {.sliding_ratio = 0.5, .slip_speed = 0.1}};
    scene.body().velocity.linear.x() = speed;
    scene.body().applied.force.x() = 20;
    scene.run();
    CHECK(scene.force_on_floor().x() ==
          near(g * (0.4 + 0.4 * std::exp(-100 * speed * speed)), 1e-7));
  }
}

TEST_CASE_TEMPLATE("Trinkle's sphere slides and then rolls", S, ExactStepper, RelaxedStepper) {
  using Table = std::array<std::array<double, 3>, 4>;
  constexpr double rolls = 10.0 / 7;
  constexpr Table exact{
      {{1.76456, 0.5886, 0}, {1.52912, 1.1772, 0}, {rolls, rolls, 0}, {rolls, rolls, 0}}};
  constexpr Table relaxed{{{1.723298246, 0.691754386, 0.024757053},
                           {1.552966451, 1.117583872, 0.010449182},
                           {rolls, rolls, 0},
                           {rolls, rolls, 0}}};
  OnFloor<S> scene{ball(1), {0.2}};
  scene.stepper.settings.step = 0.12;
  scene.body().velocity.linear.x() = 2;
  for (const auto& [speed, spin, gap] : std::is_same_v<S, ExactStepper> ? exact : relaxed) {
    scene.run();
    CHECK(scene.body().velocity.linear.x() == near(speed, 2e-9));
    CHECK(scene.body().velocity.angular.y() == near(spin, 2e-9));
    CHECK(scene.gap() == near(gap, 2e-9));
  }
}

TEST_CASE("the relaxed law's first hop does not shrink with the step") {
  OnFloor<RelaxedStepper> scene{ball(1), {0.2}};
  scene.stepper.settings.step = 1e-5;
  scene.body().velocity.linear.x() = 2;
  scene.run();
  while (scene.body().velocity.linear.z() > 0) scene.run();
  CHECK(scene.gap() == near(0.00627, 1e-5));
}

TEST_CASE("an overlap is pushed out no faster than the cap") {
  OnFloor<ExactStepper> scene{ball(0.1), {0.5}};
  scene.stepper.settings.max_push_speed = 0.2;
  scene.body().pose.position.z() -= 0.05;
  scene.run(10);
  CHECK(scene.gap() == near(-0.03, 1e-10));
}

TEST_CASE("the margin grows with speed, so a bullet stops at the floor") {
  OnFloor<ExactStepper> scene{ball(0.01), {0.5}};
  scene.body().pose.position.z() += 7.5;
  scene.body().velocity.linear.z() = -500;
  scene.run();
  CHECK(scene.stepper.contacts().entries().empty());
  scene.run();
  CHECK(scene.gap() == near(0, 1e-10));
}

namespace {

/// Lopsided spheres that fly at each other, in no gravity.
template <class S>
struct Crowd {
  static constexpr double radius = 0.4;
  S stepper{{.step = 0.01, .gravity = Vector3d::Zero(), .solver = {.tolerance = 1e-11}}};
  std::vector<Solid> bodies;
  int collisions = 0;

  Crowd(unsigned seed, bool lopsided) {
    std::mt19937 random(seed);
    const auto any = [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); };
    for (int i = 0; i < 8; ++i) {
      const Vector3d place((i & 1) - 0.5, (i >> 1 & 1) - 0.5, (i >> 2) - 0.5);
      Solid body = Solid::sphere(2 + any(), radius, place);
      body.velocity = {-2 * place + Vector3d{any(), any(), any()} / 2,
                       5 * Vector3d{any(), any(), any()}};
      if (lopsided) body.inertia = body.inertia.cwiseProduct(Vector3d(0.6, 1, 1.3));
      bodies.push_back(body);
    }
  }

  void step(double restitution) {
    const auto touch = [&](typename S::Step& step) {
      const auto shape = [&](int i) {
        return geometry::Sphere<double>{bodies[i].pose.position, radius};
      };
      for (int a = 0; a < 8; ++a) {
        for (int b = 0; b < a; ++b) {
          step.add(contact_key(a, b), a, b, closest_points(shape(a), shape(b)), {0.4},
                   {.restitution = restitution});
        }
      }
    };
    REQUIRE(stepper.step(bodies, touch, scheme).converged());
    for (const auto& entry : stepper.contacts().entries())
      collisions += entry.value.force.norm() > 0;
  }

  double total_energy() const {
    double sum = 0;
    for (const Solid& body : bodies) sum += energy(body);
    return sum;
  }
  Twist<> momentum() const {
    Twist<> sum;
    for (const Solid& body : bodies) {
      sum.linear += body.mass * body.velocity.linear;
      sum.angular += body.mass * body.pose.position.cross(body.velocity.linear) +
                     body.inertia[0] * body.velocity.angular;
    }
    return sum;
  }
};

}  // namespace

TEST_CASE_TEMPLATE("collisions conserve linear and angular momentum", S, ExactStepper,
                   RelaxedStepper) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    Crowd<S> crowd(seed, false);
    const Twist<> before = crowd.momentum();
    for (int k = 0; k < 50; ++k) crowd.step(seed % 2 * 0.7);
    CHECK(crowd.collisions >= 8);
    CHECK((crowd.momentum().linear - before.linear).norm() < 1e-12);
    CHECK((crowd.momentum().angular - before.angular).norm() < 1e-12);
  }
}

TEST_CASE("under the exact law no step of contact adds energy") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Crowd<ExactStepper> crowd(seed, true);
    const double start = crowd.total_energy();
    for (int k = 0; k < 50; ++k) {
      const double before = crowd.total_energy();
      crowd.step(0);
      CHECK(crowd.total_energy() <= before * (1 + 1e-10));
    }
    CHECK(crowd.total_energy() < 0.9 * start);
  }
}

TEST_CASE("once its storage has grown a step does not allocate") {
  OnFloor<ExactStepper> scene{slab, {0.5}};
  scene.body().applied.force.x() = 6;
  scene.run(4);
  const long before = allocations;
  bool converged = true;
  for (int k = 0; k < 20; ++k) converged &= scene.attempt().converged();
  const long after = allocations;
  CHECK(converged);
  CHECK(before > 0);
  CHECK(after == before);
}

TEST_CASE("a refused step names its cause and changes nothing") {
  using Scene = OnFloor<ExactStepper>;
  const auto refuses = [](Code code, void (*spoil)(Scene&)) {
    Scene scene{slab, {0.5}};
    scene.run();
    const double height = scene.gap();
    const Vector3d force = scene.force_on_floor();
    scene.body().velocity.linear.x() = 1;
    spoil(scene);
    const StepResult<> result = scene.attempt();
    CHECK(result.status.code == code);
    CHECK_FALSE(result.advanced);
    CHECK(scene.gap() == height);
    CHECK(scene.body().velocity.linear.x() == 1);
    CHECK(scene.stepper.time == 0.01);
    CHECK(scene.force_on_floor() == force);
  };
  refuses(Code::bad_step, [](Scene& s) { s.stepper.settings.step = 0; });
  refuses(Code::bad_setting, [](Scene& s) { s.stepper.settings.gravity.x() = not_a_number; });
  refuses(Code::bad_setting, [](Scene& s) { s.stepper.settings.solver.tolerance = -1; });
  refuses(Code::bad_mass, [](Scene& s) { s.body().mass = 0; });
  refuses(Code::bad_velocity, [](Scene& s) { s.body().velocity.angular.y() = infinity; });
  refuses(Code::bad_value, [](Scene& s) { s.body().pose.position.x() = not_a_number; });
  refuses(Code::bad_value, [](Scene& s) { s.body().applied.torque.x() = not_a_number; });
  refuses(Code::bad_normal, [](Scene& s) { s.body().pose.orientation.w() = 2; });
  refuses(Code::bad_cone, [](Scene& s) { s.cone.friction = -1; });
  refuses(Code::bad_cone, [](Scene& s) { s.surface.slip_speed = 0; });
  refuses(Code::bad_setting, [](Scene& s) { s.surface.restitution = 1.5; });
  refuses(Code::bad_compliance, [](Scene& s) { s.surface.stiffness = 1e6; });
  refuses(Code::bad_compliance, [](Scene& s) { s.surface.dissipation_time = -1; });
  refuses(Code::bad_velocity, [](Scene& s) { s.surface.velocity_a.x() = infinity; });

  ExactStepper stepper(tight());
  std::vector bodies{Solid::sphere(1, 1)};
  const auto with = [&](Key key, int b) {
    const auto two = [&](ExactStepper::Step& step) {
      step.add(7, Touch{.b = 0, .normal = {0, 0, 1}});
      step.add(key, Touch{.b = b, .normal = {1, 0, 0}});
    };
    const StepResult<> result = stepper.step(bodies, two, scheme);
    CHECK(result.culprit.value_or(0) == key);
    CHECK(bodies[0].velocity.linear.norm() == 0);
    return result.status.code;
  };
  CHECK(with(8, 1) == Code::bad_index);
  CHECK(with(9, world) == Code::same_body);
  CHECK(with(7, 0) == Code::same_key);
}

namespace {

/// A solver of the user's own, which spoils the velocities and then gives up.
struct GivesUp {
  double height_seen = 0;

  Result<> solve(auto& /*problem*/, auto bodies, const Settings<>& /*settings*/, const auto& step) {
    height_seen = step.poses()[0].position.z();
    bodies[0].velocity.linear.z() = 99;
    return {{Code::pivot_limit}};
  }
};

/// An engine's own state: planar particles in float, as a struct of arrays.
struct Dust {
  std::vector<float> x, y, u, v;
};

}  // namespace

template <>
struct stiction::BodyTraits<Dust> {
  static int size(const Dust& dust) { return static_cast<int>(dust.x.size()); }
  static PointMass<float, 2> mass(const Dust& /*dust*/, int /*i*/) {
    return PointMass<float, 2>::of(1);
  }
  static Vec<float, 2> velocity(const Dust& dust, int i) { return {dust.u[i], dust.v[i]}; }
  static void set_velocity(Dust& dust, int i, const Vec<float, 2>& v) {
    dust.u[i] = v[0];
    dust.v[i] = v[1];
  }
  static Pose<float, 2> pose(const Dust& dust, int i) { return {{dust.x[i], dust.y[i]}}; }
  static void set_pose(Dust& dust, int i, const Pose<float, 2>& pose) {
    dust.x[i] = pose.position.x();
    dust.y[i] = pose.position.y();
  }
};

TEST_CASE("a solver that fails outright leaves the bodies alone") {
  ExactStepper stepper(tight());
  std::vector bodies{Solid::sphere(1, 1, {0, 0, 3})};
  GivesUp solver;
  const StepResult<> result = stepper.step(bodies, [](ExactStepper::Step&) {}, solver);
  CHECK(result.status.code == Code::pivot_limit);
  CHECK_FALSE(result.advanced);
  CHECK(solver.height_seen == 3);
  CHECK(bodies[0].velocity.linear.z() == 0);
}

TEST_CASE("a struct of arrays steps in the plane, in float") {
  Dust dust{{0, 1}, {0, 10}, {1, 0}, {0, 0}};
  Stepper<Dust, SphereContact<Coulomb<float, 2>>, Exact> stepper({.step = 0.01F});
  const auto floor = [&](auto& step) {
    for (int i = 0; i < 2; ++i) {
      step.add(i, i, world,
               closest_points(geometry::Sphere<float, 2>{{dust.x[i], dust.y[i]}},
                              geometry::Plane<float, 2>{}),
               {0.5F});
    }
  };
  for (int k = 0; k < 10; ++k) CHECK(stepper.step(dust, floor, scheme).converged());
  CHECK(dust.u[0] == near(1 - 0.4905, 1e-4));
  CHECK(dust.y[0] == near(0, 1e-6));
  CHECK(dust.y[1] == near(10 - 55 * g * 1e-4, 1e-5));
}

namespace {

/// Lends the stepper an executor, and leaves every impulse at its warm start.
template <class E>
struct Idle {
  static auto plan() { return FixedPoint{executor<E>}.plan(); }
  static Result<> solve(auto& /*problem*/, auto /*bodies*/, const Settings<>& /*settings*/) {
    return {};
  }
};

const geometry::Proximity<double> far_apart{.gap = 100};

}  // namespace

TEST_CASE("add_each gives the contacts and warm starts of adding one by one") {
  int round = 0;
  // Items give two, one or no contacts, and the second round has other keys in another order.
  const auto item = [&](int i, auto& contacts) {
    if (i % 50 != 0 && (round == 0 || i % 70 != 0)) return;
    const Key key = round == 1 && i % 200 == 0 ? 20'000 - i : i;
    contacts.add(key, Touch{.b = 0, .normal = {0, 0, 1}, .impulse = {0, 0, 1.0 + i + round}});
    contacts.add(key + 1, 0, 1, {.gap = i % 100 == 0 ? -1e-6 * i : 100}, {0.5});
  };
  const auto contacts_after = [&](const auto& add) {
    ExactStepper stepper(tight());
    std::vector bodies(2, Solid::sphere(1, 1));
    for (round = 0; round < 2; ++round) REQUIRE(stepper.step(bodies, add, Idle<Serial>{}).advanced);
    for (int i = 0; i <= 20'000; i += 200) {
      REQUIRE(stepper.contacts().find(i)->force.z() == near((1 + i) / 0.01, 1e-6));
    }
    std::vector<std::array<double, 3>> result;
    for (const auto& entry : stepper.contacts().entries()) {
      const Touch& contact = stepper.problem().constraints()[result.size()];
      result.push_back({static_cast<double>(entry.key), contact.gap, contact.impulse.z()});
    }
    return result;
  };
  const auto expected = contacts_after([&](auto& step) {
    for (int i = 0; i <= 20'000; ++i) item(i, step);
  });
  CHECK(expected.size() > 800);
  CHECK(expected == contacts_after([&](auto& step) { step.add_each(20'001, item, Serial{}); }));
  CHECK(expected ==
        contacts_after([&](auto& step) { step.add_each(20'001, item, test::Backwards{}); }));
}

TEST_CASE_TEMPLATE("the first body or key at fault is named under any executor", E, Serial,
                   test::Backwards) {
  ExactStepper stepper(tight());
  std::vector bodies(600, Solid::sphere(1, 1));
  const auto refuses_body = [&](Code code, int index) {
    const StepResult<> result = stepper.step(bodies, [](auto& /*step*/) {}, Idle<E>{});
    return result.status.code == code && result.status.index == index && !result.advanced;
  };
  const auto refuses_key = [&](Code code, const auto& spoil) {
    const auto item = [&](int i, auto& contacts) {
      if (i == 300) spoil(contacts);
      contacts.add(i, Touch{.b = 0, .normal = {0, 0, 1}, .cone = {i > 300 ? -1.0 : 1.0}});
    };
    const StepResult<> result =
        stepper.step(bodies, [&](auto& step) { step.add_each(600, item, E{}); }, Idle<E>{});
    return result.status.code == code && result.culprit == 999 && !result.advanced;
  };
  CHECK(refuses_key(Code::bad_index, [](auto& c) { c.add(999, 0, 600, far_apart, {0.5}); }));
  CHECK(refuses_key(Code::bad_normal, [](auto& c) { c.add(999, Touch{.b = 0}); }));
  CHECK(refuses_key(Code::bad_setting, [](auto& c) { c.add(999, 0, 1, {}, {0.5}, {2}); }));
  const auto too_many = [](auto& step) { step.add_each(~std::size_t{0}, [](int, auto&) {}, E{}); };
  CHECK(stepper.step(bodies, too_many, Idle<E>{}).status.code == Code::bad_size);

  // Poses that overflow; then free velocities that do, before and after a bad mass.
  for (const int i : {300, 550}) {
    bodies[i].pose.position.x() = bodies[i].velocity.linear.x() = 1.79e308;
  }
  CHECK(refuses_body(Code::out_of_range, 300));
  for (const int i : {290, 540}) bodies[i] = {1e-300, {1, 1, 1}, {}, {}, {{1e300, 0, 0}}};
  bodies[560].mass = 0;
  CHECK(refuses_body(Code::out_of_range, 290));
  bodies[280].mass = 0;
  CHECK(refuses_body(Code::bad_mass, 280));
  CHECK(bodies[0].velocity.linear.z() == 0);
}

TEST_CASE("add_each keeps fixed storage off the heap, and grown storage too") {
  std::vector bodies{Solid::sphere(1, 1)};
  const auto allocations_of = [&](auto& stepper, int count, Code code) {
    const auto item = [](int i, auto& contacts) {
      contacts.add(i, Touch{.b = 0, .normal = {0, 0, 1}});
    };
    const auto add = [&](auto& step) { step.add_each(count, item, test::Backwards{}); };
    const long before = allocations;
    const StepResult<> result = stepper.step(bodies, add, Idle<test::Backwards>{});
    const long after = allocations;
    CHECK(result.status.code == code);
    return after - before;
  };
  Stepper<Solid, Touch, Fixed<Capacity{.bodies = 1, .contacts = 300}, FixedPoint<>>> fixed(tight());
  CHECK(allocations_of(fixed, 300, Code::ok) == 0);
  CHECK(allocations_of(fixed, 301, Code::out_of_storage) == 0);
  ExactStepper growing(tight());
  for (int k = 0; k < 2; ++k) CHECK(allocations_of(growing, 300, Code::ok) > 0);
  CHECK(allocations_of(growing, 300, Code::ok) == 0);
}

TEST_CASE("a keyed cache finds what was committed, and nothing else") {
  KeyedCache<int> cache;
  for (int i = 0; i < 1000; ++i) CHECK(cache.put(contact_key(i, i / 3 - 1, i % 8), i));
  CHECK(cache.find(contact_key(0, world)) == nullptr);
  REQUIRE(cache.commit());
  CHECK(cache.put(5, 0));
  CHECK(cache.put(5, 1));
  CHECK(cache.commit().index == 1);
  for (int i = 0; i < 1000; ++i) {
    const int* found = cache.find(contact_key(i / 3 - 1, i, i % 8));
    CHECK((found != nullptr && *found == i));
    CHECK(cache.find(contact_key(i, i / 3 - 1, 8)) == nullptr);
  }
}
