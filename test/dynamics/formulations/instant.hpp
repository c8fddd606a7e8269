// Accelerations and forces at one instant.
#pragma once

#include "dynamics/formulations/scenes.hpp"

TEST_CASE("At an instant a hinge gives a swinging rod its centripetal force, less its friction") {
  std::vector bodies{RigidBody<>{2, V3::Constant(0.5), {{1.5, 0, 0}}, {{0, 0, -4.5}, {0, 3, 0}}}};
  const Hinge<> hinge{.at = attach(bodies, world, 0, V3(0, 0, 0), V3(0, 1, 0)), .friction = 4};
  Problem<RigidBody<>, JointBlock<Hinge<>>, AxisRow<>> problem;
  REQUIRE(add_instant_joint(problem, hinge, bodies).code == Code::ok);
  std::array<Twist<>, 1> acceleration;
  REQUIRE(solve_instant(problem, bodies, std::array{Wrench<>{{0, 0, -19.62}}}, acceleration)
              .converged());
  const double alpha = (19.62 * 1.5 - 4) / (0.5 + 2 * 1.5 * 1.5);
  CHECK((acceleration[0].linear - V3(-13.5, 0, -1.5 * alpha)).norm() < 1e-6);
  CHECK((acceleration[0].angular - V3(0, alpha, 0)).norm() < 1e-6);
}
