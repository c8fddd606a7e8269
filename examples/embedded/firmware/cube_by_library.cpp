// The cube under FixedPoint, with the policy Bare if BARE is defined.
#include <array>
#include <span>

#include "cube.h"
#include "stiction/bodies/rigid.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/capacity.hpp"

using namespace stiction;
using V = Eigen::Map<const Eigen::Vector3f>;

template <>
struct stiction::BodyTraits<Cube> {
  static RigidMass<float> mass(const Cube& cube) {
    const auto& w = cube.inverse_inertia;
    return {cube.inverse_mass, {w[0][0], w[1][1], w[2][2], w[0][1], w[0][2], w[1][2]}};
  }
  static Twist<float> velocity(const Cube& cube) {
    return {V(cube.velocity), V(cube.velocity + 3)};
  }
  static void set_velocity(Cube& cube, const Twist<float>& v) {
    for (int k = 0; k < 6; ++k) cube.velocity[k] = v[k];
  }
};

namespace {

#ifdef BARE
using Scheme = FixedPoint<Bare>;
#else
using Scheme = FixedPoint<>;
#endif
using Touch = Contact<Coulomb<float>>;
Problem<Cube, Touch, Fixed<Capacity{.bodies = 1, .contacts = 4}, Scheme>> problem;

}  // namespace

int solve_cube(Cube* cube, const Corner* corners, float step) {
  problem.clear();
  for (const Corner& c : std::span(corners, 4)) {
    problem.add(Touch{.a = world,
                      .b = 0,
                      .normal = V(c.normal),
                      .arm_b = V(c.arm),
                      .gap = c.gap,
                      .cone = {c.friction}});
  }
  return solve(problem, std::span(cube, 1), {.step = step, .tolerance = 0, .max_sweeps = 10},
               Scheme{})
      .sweeps;
}
