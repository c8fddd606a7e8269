// A body made of GLM types. BodyTraits is all that the library sees of it.
#pragma once

#include <glm/glm.hpp>
#include <glm/gtc/type_ptr.hpp>
#include <vector>

#include "stiction/bodies/rigid.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/solve.hpp"
#include "support/require.hpp"

struct GlmBody {
  float mass;
  glm::mat3 inertia;  // In world axes.
  glm::vec3 velocity, spin;
};

template <>
struct stiction::BodyTraits<GlmBody> {
  static RigidMass<float> mass(const GlmBody& body) {
    return RigidMass<float>::full(body.mass, Eigen::Matrix3f(glm::value_ptr(body.inertia)));
  }
  static Twist<float> velocity(const GlmBody& body) {
    return {Eigen::Vector3f(glm::value_ptr(body.velocity)),
            Eigen::Vector3f(glm::value_ptr(body.spin))};
  }
  static void set_velocity(GlmBody& body, const Twist<float>& v) {
    body.velocity = glm::make_vec3(v.linear.data());
    body.spin = glm::make_vec3(v.angular.data());
  }
};

/// A solid ball that lands at 7 m/s along the floor, and grips, rolls on at 5 m/s and 10 rad/s.
inline double glm_body_error() {
  using namespace stiction;
  constexpr float mass = 2, radius = 0.5F;
  std::vector<GlmBody> balls{
      {mass, glm::mat3(0.4F * mass * radius * radius), {7, 0, -5}, {0, 0, 0}}};

  using Touch = Contact<Coulomb<float>>;
  Problem<GlmBody, Touch> problem;
  problem.add(Touch{.b = 0, .normal = {0, 0, 1}, .arm_b = {0, 0, -radius}, .cone = {0.8F}});
  example::require(solve(problem, balls, {.step = 0.01F}, FixedPoint{}).status);

  return glm::distance(balls[0].velocity, {5, 0, 0}) + glm::distance(balls[0].spin, {0, 10, 0});
}
