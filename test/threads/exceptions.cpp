// What the user's code throws inside a task reaches the caller, and leaves nothing behind.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "stiction/bodies/point.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/core/openmp.hpp"
#include "stiction/dynamics/sphere_collider.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "support/thread_pool.hpp"

using namespace stiction;

namespace {

struct Fault {
  int item;
};

/// The item of the Fault that a call throws, or −1.
int thrown_by(const auto& call) {
  try {
    (void)call();
  } catch (const Fault& fault) {
    return fault.item;
  }
  return -1;
}

/// The pool, or else OpenMP. Neither catches anything.
struct Threads {
  test::ThreadPool* pool = nullptr;

  void run(int count, const auto& task) const {
#if defined(_OPENMP)
    if (pool == nullptr) return OpenMp{3}.run(count, task);
#endif
    pool->run(count, task);
  }
};

void for_each_team(const auto& use) {
  test::ThreadPool pool(3);
  use(Threads{&pool});
#if defined(_OPENMP)
  INFO("OpenMP");
  use(Threads{});
#endif
}

/// Balls that stand apart on a floor.
struct Balls {
  static constexpr int count = 20'000;  ///< More than one wave of tasks.
  std::vector<RigidBody<>> bodies;
  Stepper<RigidBody<>, Contact<Coulomb<>>> stepper{{.step = 0.01}};

  Balls() {
    for (int i = 0; i < count; ++i)
      bodies.push_back(RigidBody<>::sphere(1, 0.5, {2.0 * i, 0, 0.5}));
  }

  /// Each item from `bad` on throws, after it has added its contact.
  void add_floor(auto& step, const auto& threads, int first, int bad = count) const {
    const auto add_item = [&](int k, auto& contacts) {
      const int i = first + k;
      const geometry::Sphere<double> ball{bodies[i].pose.position, 0.5};
      contacts.add(contact_key(i, world), i, world, closest_points(ball, geometry::Plane<double>{}),
                   {0.5});
      if (i >= bad) throw Fault{i};
    };
    step.add_each(count - first, add_item, threads);
  }

  StepResult<> step(const auto& collide) { return stepper.step(bodies, collide, FixedPoint{}); }

  bool stand() const {
    return stepper.contacts().entries().size() == count &&
           std::ranges::all_of(bodies,
                               [](const auto& x) { return x.velocity.linear.norm() < 1e-6; });
  }
};

bool armed = false;

/// A user's cone, which throws while it is armed.
template <class S = double>
struct Brittle {
  using Number = S;
  template <class U>
  using With = Brittle<U>;
  static constexpr int dimension = 1;
  static constexpr bool is_cone = true;

  Vec<S, 1> project(const Vec<S, 1>& x) const {
    if (armed) throw Fault{0};
    return {maximum(x[0], S(0))};
  }
  auto contains(const Vec<S, 1>& x, S slack) const { return x[0] >= -slack; }
  bool valid() const { return true; }
};

}  // namespace

TEST_CASE("the first exception of add_each leaves the step, which can then be taken") {
  const auto check = [](const auto& threads) {
    Balls balls;
    for (const int bad : {0, 700, 17'000, Balls::count - 1}) {
      CHECK(thrown_by([&] {
              (void)balls.step([&](auto& step) { balls.add_floor(step, threads, 0, bad); });
            }) == bad);
      CHECK(balls.stepper.problem().constraints().empty());
      CHECK(balls.stepper.time == 0);
    }
    CHECK(balls.step([&](auto& step) { balls.add_floor(step, threads, 0); }).converged());
    CHECK(balls.stand());
  };
  check(Serial{});
  for_each_team(check);
}

TEST_CASE("an add_each that throws has added nothing, so the same step can go on") {
  const auto check = [](const auto& threads) {
    for (const int bad : {1, 700, 17'000}) {
      Balls balls;
      const StepResult<> result = balls.step([&](auto& step) {
        const geometry::Sphere<double> first{balls.bodies[0].pose.position, 0.5};
        step.add(contact_key(0, world), 0, world, closest_points(first, geometry::Plane<double>{}),
                 {0.5});
        CHECK(thrown_by([&] { balls.add_floor(step, threads, 1, bad); }) == bad);
        balls.add_floor(step, threads, 1);
      });
      CHECK(result.converged());
      CHECK(balls.stepper.problem().constraints().size() == Balls::count);
      CHECK(balls.stand());
    }
  };
  check(Serial{});
  for_each_team(check);
}

TEST_CASE("a collider whose radius or material has thrown can be used again") {
  for_each_team([](const Threads& threads) {
    Balls balls;
    SphereCollider<double, 3, Threads> collider{};
    collider.executor = threads;
    const auto step_with = [&](int bad_radius, int bad_material) {
      const auto radius = [&](int i) { return i == bad_radius ? throw Fault{i} : 0.5; };
      const auto material = [&](int a, int /*b*/, int /*wall*/) {
        return a == bad_material ? throw Fault{a} : Coulomb<>{0.5};
      };
      return thrown_by([&] {
        CHECK(balls
                  .step([&](auto& step) {
                    collider.collide(step, radius, material, Wall<geometry::Plane<double>>{});
                  })
                  .converged());
      });
    };
    CHECK(step_with(900, -1) == 900);
    CHECK(step_with(-1, 18'000) == 18'000);
    CHECK(step_with(-1, -1) == -1);
    CHECK(balls.stand());
  });
}

TEST_CASE("a cone's exception leaves a solve on threads, and the problem can be solved again") {
  for_each_team([](const Threads& threads) {
    using Point = Body<PointMass<>>;
    using Stop = DenseRows<Brittle<>, 3>;
    std::vector<Point> points(Balls::count, {PointMass<>::of(1), {0, 0, -1}});
    Problem<Point, Stop> problem;
    for (int i = 0; i < Balls::count; ++i) {
      Stop stop{.b = i};
      stop.block_b(0, 2) = 1;
      problem.add(stop);
    }
    const auto solve_it = [&] {
      return solve(problem, points, {.step = 0.01}, FixedPoint{executor<Threads>(threads)});
    };
    armed = true;
    CHECK(thrown_by(solve_it) == 0);
    armed = false;
    CHECK(points.back().velocity[2] == -1);
    CHECK(solve_it().converged());
    CHECK(std::abs(points.back().velocity[2]) < 1e-9);
  });
}
