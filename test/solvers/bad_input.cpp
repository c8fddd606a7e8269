// Input that is refused, and solves that fail. `.ci/run toolchains` also runs these under
// -ffast-math.
#include <doctest/doctest.h>

#include <vector>

#include "stiction/stiction.hpp"
#include "support/special_numbers.hpp"

using namespace stiction;
using test::infinity;

namespace {

template <class T>
T not_a_number() {
  return test::nan<T>;
}

template <class T>
using Rigid = Body<RigidMass<T>>;
template <class T>
using Touch = Contact<Coulomb<T>>;

/// Two falling bodies, one on the other on the floor, and a third contact that is yet to be added.
template <class T>
struct Scene {
  static constexpr T fall = T(-0.0981);
  std::vector<Rigid<T>> bodies{2, {RigidMass<T>::principal(1, {1, 1, 1}), {{0, 0, fall}}}};
  Problem<Rigid<T>, Touch<T>> problem;
  Touch<T> contact = on(world, 1);
  Settings<T> settings{.step = T(0.01)};

  static Touch<T> on(int a, int b) {
    return {.a = a, .b = b, .normal = {0, 0, 1}, .arm_b = {0, 0, T(-0.3)}, .cone = {T(0.5)}};
  }
  Rigid<T>& body() { return bodies[1]; }
  Result<T> solve(const auto& scheme) {
    problem.add(on(world, 0));
    problem.add(on(0, 1));
    problem.add(contact);  // A refusal that is ignored here still stops the solve.
    return stiction::solve(problem, bodies, settings, scheme);
  }
};

}  // namespace

TEST_CASE_TEMPLATE("bad input is named with its index, and the bodies stay as they were", T, float,
                   double) {
  using S = Scene<T>;
  using Mass = RigidMass<T>;
  struct Case {
    Code code;
    int index;
    void (*spoil)(S&, const T& bad);
  };
  // Each of these with NaN, and with either infinity.
  const std::vector<Case> not_finite{
      {Code::bad_cone, 2, [](S& s, const T& x) { s.contact.cone.friction = x; }},
      {Code::bad_normal, 2, [](S& s, const T& x) { s.contact.normal.x() = x; }},
      {Code::bad_value, 2, [](S& s, const T& x) { s.contact.gap = x; }},
      {Code::bad_value, 2, [](S& s, const T& x) { s.contact.arm_b.y() = x; }},
      {Code::bad_value, 2, [](S& s, const T& x) { s.contact.bias.z() = x; }},
      {Code::bad_value, 2, [](S& s, const T& x) { s.contact.impulse.y() = x; }},
      {Code::bad_mass, 1, [](S& s, const T& x) { s.body().mass.inverse_mass = x; }},
      {Code::bad_mass, 1, [](S& s, const T& x) { s.body().mass.inverse_inertia[4] = x; }},
      {Code::bad_velocity, 1, [](S& s, const T& x) { s.body().velocity.linear.z() = x; }},
      {Code::bad_velocity, 1, [](S& s, const T& x) { s.body().velocity.angular.x() = x; }},
      {Code::bad_step, -1, [](S& s, const T& x) { s.settings.step = x; }},
      {Code::bad_setting, -1, [](S& s, const T& x) { s.settings.tolerance = x; }},
  };
  // These with NaN, and with a negative number.
  const std::vector<Case> not_positive{
      {Code::bad_cone, 2, [](S& s, const T& x) { s.contact.cone.friction = x; }},
      {Code::bad_mass, 1, [](S& s, const T& x) { s.body().mass = Mass::principal(x, {1, 1, 1}); }},
      {Code::bad_mass, 1, [](S& s, const T& x) { s.body().mass = Mass::principal(1, {1, x, 1}); }},
      {Code::bad_mass, 1,
       [](S& s, const T& x) { s.body().mass = Mass::full(1, Vector<T, 3>(1, x, 1).asDiagonal()); }},
      {Code::bad_step, -1, [](S& s, const T& x) { s.settings.step = x; }},
      {Code::bad_setting, -1, [](S& s, const T& x) { s.settings.time_limit = x; }},
  };
  const std::vector<Case> others{
      {Code::bad_normal, 2, [](S& s, const T&) { s.contact.normal.setZero(); }},
      {Code::bad_index, 2, [](S& s, const T&) { s.contact.b = 2; }},
      {Code::bad_index, 2, [](S& s, const T&) { s.contact.a = -2; }},
      {Code::same_body, 2, [](S& s, const T&) { s.contact.a = s.contact.b; }},
      {Code::out_of_range, -1, [](S& s, const T&) { s.contact.gap = -detail::huge<T> / 1000; }},
      {Code::out_of_range, -1, [](S& s, const T&) { s.body().velocity[2] = -detail::huge<T>; }},
      {Code::bad_mass, 1, [](S& s, const T&) { s.body().mass = Mass::principal(0, {1, 1, 1}); }},
      {Code::bad_mass, 1, [](S& s, const T&) { s.body().mass.inverse_inertia[3] = 2; }},
      {Code::bad_step, -1, [](S& s, const T&) { s.settings.step = 0; }},
      {Code::bad_setting, -1, [](S& s, const T&) { s.settings.max_sweeps = -1; }},
  };
  const auto check = [](const std::vector<Case>& cases, const T& bad) {
    for (const Case& one : cases) {
      S scene;
      one.spoil(scene, bad);
      const Status status = scene.solve(FixedPoint{}).status;
      INFO("case ", &one - cases.data(), " of ", cases.size(), " with ", bad, ": ",
           status.message());
      CHECK((status.code == one.code && status.refused()));
      CHECK(status.index == one.index);
      CHECK(scene.bodies[0].velocity.linear == Vector<T, 3>(0, 0, S::fall));
      CHECK(scene.problem.constraints()[0].impulse == Vector<T, 3>::Zero());
    }
  };
  test::with_and_without_denormals([&] {
    for (const T bad : {not_a_number<T>(), T(infinity<T>), -infinity<T>}) check(not_finite, bad);
    for (const T bad : {not_a_number<T>(), T(-0.1), -infinity<T>}) check(not_positive, bad);
    check(others, 0);

    S sound;
    REQUIRE(sound.solve(FixedPoint{}).converged());
    CHECK(sound.body().velocity.linear.norm() < T(1e-4));
  });
}

TEST_CASE("a scheme's parameters are checked") {
  for (const double bad : {0.0, not_a_number<double>(), double(infinity<double>)}) {
    CHECK(Scene<double>().solve(FixedPoint{HalvedOmega{bad}}).status.code == Code::bad_setting);
    CHECK_FALSE(FixedPoint{Lambda{bad}}.valid());
    CHECK_FALSE(FixedPoint{B<Constant<>>(bad)}.valid());
  }
}

TEST_CASE("an iteration that overflows has diverged, and returns its start") {
  test::with_and_without_denormals([] {
    for (const float w : {5.0F, 1e20F, 1e38F}) {
      Scene<float> scene;
      scene.body().velocity.linear.z() = -1;
      const Result result = scene.solve(FixedPoint{Omega{w}});
      INFO(w, ": ", result.status.message());
      CHECK_FALSE(result.converged());
      CHECK(detail::finite(result.residual));
      CHECK(detail::finite(detail::to_vec<float, 6>(scene.body().velocity)));
      if (w > 5) {
        CHECK(result.status.code == Code::diverged);
        CHECK(scene.body().velocity.linear.z() == -1);
      }
    }
  });
}

TEST_CASE("a problem with no solution never converges, however large its impulses grow") {
  test::with_and_without_denormals([] {
    for (const float start : {0.0F, 1e12F}) {
      // A bead between two walls that are 1 mm too close.
      using Wall = Contact<NonNegative<float>>;
      std::vector<Body<PointMass<float>>> beads{{PointMass<float>::of(1)}};
      Problem<Body<PointMass<float>>, Wall> problem;
      for (const float side : {1.0F, -1.0F}) {
        problem.add(
            Wall{.b = 0, .normal = {0, 0, side}, .gap = -1e-3F, .impulse = {0, 0, side * start}});
      }
      const Result result = solve(problem, beads, {.step = 0.01F});
      CHECK_FALSE((result.converged() || result.status.refused()));
      CHECK((detail::finite(result.residual) && result.residual > 0.5F));
      CHECK(detail::finite(detail::to_vec(beads[0].velocity)));
    }
  });
}

TEST_CASE("matrices that are wrong or not covered by cones are refused") {
  using Assembled = AssembledProblem<Coulomb<>, Relaxed>;
  const auto status_of = [](Assembled problem, int cones) {
    for (int i = 0; i < cones; ++i) problem.add(Coulomb<>{0.5});
    return solve(problem, {}, FixedPoint{}).status;
  };
  const Eigen::Matrix3d one = Eigen::Matrix3d::Identity();
  const Eigen::Vector3d r(1, 1, 1);
  CHECK(status_of({one, Eigen::Vector2d(1, 1)}, 1).code == Code::bad_size);
  CHECK(status_of({one, r}, 0).code == Code::bad_size);
  CHECK(status_of({one, r}, 2).code == Code::bad_size);
  CHECK(status_of({one, r}, 1).code == Code::ok);
  for (const double bad : {not_a_number<double>(), double(infinity<double>)}) {
    Eigen::Matrix3d spoilt = one;
    spoilt(2, 1) = bad;
    CHECK(status_of({spoilt, r}, 1).code == Code::bad_value);
    CHECK(status_of({spoilt, r}, 1).index == 2);
    CHECK(status_of({one, spoilt, r, r}, 1).code == Code::bad_value);
    spoilt(1, 2) = bad;
    CHECK(status_of({spoilt, one, r, r}, 1).code == Code::bad_mass);
  }
}
