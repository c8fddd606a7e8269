// Instantiates the stepper and the schemes, for a compiler that only checks the syntax.
#include <vector>

#include "stiction/stiction.hpp"

namespace st = stiction;

namespace {

using Touch = st::Contact<st::Coulomb<>>;

bool steps(const auto& scheme) {
  std::vector bodies{st::RigidBody<>::sphere(1, 0.5, {0, 0, 0.5})};
  st::Stepper<st::RigidBody<>, Touch, st::Hinge<>, st::Exact, st::Sleeping> stepper({.step = 0.01});
  st::SphereCollider<> collider;
  const st::Material<st::Coulomb<>> material{{0.5}, {.restitution = 0.5}};
  const auto collide = [&](auto& step) {
    step.add(0, st::Hinge<>{.at = attach(bodies, st::world, 0, {0, 0, 1}, {0, 1, 0})});
    collider.collide(
        step, [](int /*body*/) { return 0.5; }, material, st::Wall<st::geometry::Plane<double>>{});
  };
  return stepper.step(bodies, collide, scheme).advanced;
}

bool solves(const auto& scheme) {
  using Point = st::Body<st::PointMass<>>;
  std::vector<Point> points{{st::PointMass<>::of(1), {1, 0, -1}}};
  st::Problem<Point, Touch, st::Relaxed> problem;
  problem.add(Touch{.b = 0, .normal = {0, 0, 1}, .cone = {0.5}});
  return st::solve(problem, points, {.step = 0.01}, scheme).converged();
}

}  // namespace

int main() {
  const bool stepped = steps(st::Auto{}) && steps(st::Substeps{8});
  const bool solved = solves(st::Auto{}) && solves(st::FixedPoint{st::momentum}) &&
                      solves(st::Apgd{}) && solves(st::Admm{}) && solves(st::Newton{});
  return stepped && solved ? 0 : 1;
}
