// FixedPoint{K<Lower>} as one would write it for this one case: a scalar loop over rigid bodies and
// Coulomb contacts, with all that does not change between sweeps worked out beforehand. It takes
// only the step sizes from the library, and adds up the change for a stopping test, as that does.
#pragma once

#include <cmath>
#include <vector>

#include "stiction/cones/coulomb.hpp"
#include "stiction/solvers/steps.hpp"
#include "support/solver.hpp"

namespace bench {

class Handwritten {
 public:
  explicit Handwritten(const Scene& scene)
      : scene_(&scene), bodies_(scene.bodies.size() + 1), rows_(scene.contacts.size()) {}

  void reset() {}

  int solve(const Request& request) {
    prepare();
    double first = 0;
    for (int sweeps = 1; sweeps <= request.sweeps; ++sweeps) {
      const double change = sweep();
      if (sweeps == 1) first = change;
      if (change <= request.tolerance * request.tolerance * first) return sweeps;
    }
    return request.sweeps;
  }

  Answer answer() const {
    Answer result;
    for (const Row& row : rows_) result.impulses.push_back(row.to_world(row.impulse));
    for (std::size_t i = 1; i < bodies_.size(); ++i) {
      result.velocities.push_back({bodies_[i].linear, bodies_[i].angular});
    }
    return result;
  }

 private:
  struct Mover {
    Vec3 linear, angular;
    double inverse_mass, xx, yy, zz, xy, xz, yz;  ///< And the inverse inertia.

    [[gnu::always_inline]] Vec3 velocity_at(const Vec3& arm) const {
      return linear + cross(angular, arm);
    }
    [[gnu::always_inline]] void push(const Vec3& arm, const Vec3& impulse) {
      const Vec3 t = cross(arm, impulse);
      linear = linear + inverse_mass * impulse;
      angular = angular + Vec3{xx * t[0] + xy * t[1] + xz * t[2], xy * t[0] + yy * t[1] + yz * t[2],
                               xz * t[0] + yz * t[1] + zz * t[2]};
    }
  };

  struct Row {
    int a, b;
    Vec3 normal, tangent, binormal, arm_a, arm_b, impulse;
    double bias, friction, normal_step, tangent_step;
    double pull, shrink;  ///< On the cone's surface, γ_n = (x_n + pull ‖x_t‖) shrink.

    [[gnu::always_inline]] Vec3 to_world(const Vec3& x) const {
      return x[0] * normal + x[1] * tangent + x[2] * binormal;
    }
    [[gnu::always_inline]] Vec3 velocity(const Mover& first, const Mover& second) const {
      const Vec3 v = second.velocity_at(arm_b) - first.velocity_at(arm_a);
      return {dot(normal, v), dot(tangent, v), dot(binormal, v)};
    }
    [[gnu::always_inline]] void push(Mover& first, Mover& second, const Vec3& change) const {
      const Vec3 world = to_world(change);
      first.push(arm_a, -world);
      second.push(arm_b, world);
    }
  };

  void prepare() {
    for (std::size_t i = 1; i < bodies_.size(); ++i) {
      const Body& body = scene_->bodies[i - 1];
      const Vec3& m = body.moments;
      bodies_[i] = {body.free.linear,
                    body.free.angular,
                    1 / body.mass,
                    1 / m[0],
                    1 / m[1],
                    1 / m[2],
                    0,
                    0,
                    0};
    }
    const double friction = scene_->friction;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const Contact& c = scene_->contacts[i];
      const auto frame = c.frame();
      Row& row = rows_[i];
      row = {c.a + 1,  c.b + 1,  frame[0],
             frame[1], frame[2], c.arm_a,
             c.arm_b,  {},       c.gap / scene_->step,
             friction, 0,        0,
             0,        0};
      stiction::Mat<double, 3> block{};
      for (int k = 0; k < 3; ++k) {
        Mover a = bodies_[row.a];
        Mover b = bodies_[row.b];
        a.linear = a.angular = b.linear = b.angular = {};
        row.push(a, b, stiction::detail::unit<double, 3>(k));
        block[k] = row.velocity(a, b);
      }
      const auto steps = stiction::Split::steps(stiction::Coulomb<>{friction}, block);
      row.normal_step = steps[0];
      row.tangent_step = steps[1];
      row.pull = friction * steps[0] / steps[1];
      row.shrink = 1 / (1 + friction * row.pull);
    }
  }

  /// Returns Δ'B⁻¹Δ.
  [[gnu::noinline]] double sweep() {
    double size = 0;
    for (Row& row : rows_) {
      Mover& a = bodies_[row.a];
      Mover& b = bodies_[row.b];
      const Vec3 u = row.velocity(a, b);
      Vec3 x{row.impulse[0] - row.normal_step * (u[0] + row.bias),
             row.impulse[1] - row.tangent_step * u[1], row.impulse[2] - row.tangent_step * u[2]};
      const double sliding = std::sqrt(x[1] * x[1] + x[2] * x[2]);
      if (sliding > row.friction * x[0]) {
        const double normal = (x[0] + row.pull * sliding) * row.shrink;
        const double scale = row.friction * normal / sliding;
        x = normal > 0 ? Vec3{normal, scale * x[1], scale * x[2]} : Vec3{};
      }
      const Vec3 change = x - row.impulse;
      row.impulse = x;
      row.push(a, b, change);
      size += change[0] * change[0] / row.normal_step +
              (change[1] * change[1] + change[2] * change[2]) / row.tangent_step;
    }
    return size;
  }

  const Scene* scene_;
  std::vector<Mover> bodies_;  ///< The ground first.
  std::vector<Row> rows_;
};

}  // namespace bench
