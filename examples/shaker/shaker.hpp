// The shaker of Anitescu and Tasora: spheres and three large intruders in a box. The box hangs on a
// parallelogram of two arms, and a motor shakes it through a crank and a rod.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "stiction/cones/coulomb.hpp"
#include "stiction/geometry/scatter.hpp"
#include "support/granular.hpp"

namespace shaker {

using namespace stiction;
using Eigen::Vector3d;
using Touch = Contact<Coulomb<>>;

inline constexpr double diameter = 0.026;
inline constexpr double mass = 0.01;
inline constexpr double friction = 0.3;
inline constexpr double intruder_size = 4;  // In diameters.
inline constexpr double pouring_time = 0.6;

struct Options {
  int spheres = 600;
  int sweeps = 40;
  double frequency = 62;  // Ω, in rad/s
  double amplitude = 0.0065;
  double tilt = 25;      // Of the stroke, in degrees from upright.
  double density = 0.5;  // Of the intruders, over that of the spheres.
  int seed = 1;
};

class Shaker {
 public:
  /// Where the parts lie among the bodies.
  static constexpr int box = 0, upper_arm = 1, lower_arm = 2, crank = 3, rod = 4;
  static constexpr int first_intruder = 5, first_sphere = 8;

  /// The box grows with the spheres, which lie four to five deep. The margin covers a sphere at
  /// rest that is struck at the speed of the box.
  explicit Shaker(const Options& options)
      : width(diameter * std::max(2.5 * intruder_size, 14.5 * std::sqrt(options.spheres / 1000.0))),
        stepper({.step = 2 * std::numbers::pi / (50 * options.frequency),
                 .margin = 0.1 * diameter,
                 .solver = {.tolerance = 0, .max_sweeps = options.sweeps}}),
        frequency_(options.frequency) {
    build_mechanism(options.amplitude, options.tilt * std::numbers::pi / 180);
    fill(options);
  }

  example::StepFigures advance() {
    hinges[0].motor = Motor<>::velocity(shaking() ? frequency_ : 0);
    constexpr FixedPoint scheme{momentum, omega<1.2>};
    const auto grain = [](int i) { return i < first_intruder ? 0 : radius(i); };
    return example::measured_step<Touch>(stepper, bodies, scheme, [&](auto& step) {
      for (Key key = 0; key < hinges.size(); ++key) step.add(key, hinges[key]);
      collider_.collide(step, grain, Coulomb<>{friction},
                        std::array{wall(0), wall(1), wall(2), wall(3), wall(4)});
    });
  }

  double time() const { return stepper.time; }
  double step() const { return stepper.settings.step; }
  bool shaking() const { return time() >= pouring_time; }
  static double radius(int body) {
    return (body < first_sphere ? intruder_size : 1) * diameter / 2;
  }
  double top(int body) const { return bodies[body].pose.position.z() + radius(body); }

  /// The share of the small spheres whose tops are below this intruder's.
  double share_below(int intruder) const {
    int below = 0;
    for (int i = first_sphere; i < std::ssize(bodies); ++i)
      below += top(i) < top(first_intruder + intruder) ? 1 : 0;
    return below / static_cast<double>(bodies.size() - first_sphere);
  }

  Pose<> pose(int body) const { return body == world ? Pose<>{} : bodies[body].pose; }
  double worst_joint_error() const {
    double worst = 0;
    for (const Hinge<>& hinge : hinges) {
      worst =
          std::max(worst, joint_error(hinge, pose(hinge.at.a), pose(hinge.at.b)).head<3>().norm());
    }
    return worst;
  }

  double width;
  std::vector<RigidBody<>> bodies;
  std::vector<Hinge<>> hinges;
  Stepper<RigidBody<>, Hinge<>, Touch, Relaxed> stepper;

 private:
  /// The floor, whose middle is the box's origin, and then the four sides.
  Wall<geometry::Plane<double>> wall(int side) const {
    const Pose<>& place = bodies[box].pose;
    if (side == 0) return {{place.position, place.rotation().col(2)}, box};
    const Vector3d inward = (side < 3 ? 1.0 : -1.0) * place.rotation().col(side % 2);
    return {{place.position - width / 2 * inward, inward}, box};
  }

  /// The crank starts at the bottom of its turn, so the box starts without a jolt. Links about as
  /// heavy as the box let a few sweeps carry its load.
  void build_mechanism(double amplitude, double tilt) {
    const Vector3d stroke(std::sin(tilt), 0, std::cos(tilt));
    const Vector3d arm = 0.3 * stroke.cross(Vector3d::UnitY()) + amplitude * stroke;
    const Vector3d lower(-width / 2, 0, 0);
    const Vector3d upper(-width / 2, 0, 0.15);
    const Vector3d pin = -0.15 * stroke;
    const Vector3d axle = pin + amplitude * stroke;
    const auto link = [](const Vector3d& centre) {
      return RigidBody<>::box(10, Vector3d::Constant(0.15), centre);
    };
    bodies = {RigidBody<>::box(40, {width / 2, width / 2, 0.15}), link(upper + arm / 2),
              link(lower + arm / 2), link(axle), link(pin / 2)};
    const auto hinge = [&](int a, int b, const Vector3d& point) {
      hinges.push_back({attach(bodies, a, b, point, Vector3d::UnitY())});
    };
    hinge(world, crank, axle);
    hinge(crank, rod, pin);
    hinge(rod, box, Vector3d::Zero());
    hinge(world, upper_arm, upper + arm);
    hinge(upper_arm, box, upper);
    hinge(world, lower_arm, lower + arm);
    hinge(lower_arm, box, lower);
  }

  /// The intruders stand on the floor, and the spheres fill 28 % of the space around and above
  /// them.
  void fill(const Options& options) {
    std::vector<geometry::Sphere<double>> spheres;
    for (const double turn : {0.0, 1.0, 2.0}) {
      const double angle = 2 * std::numbers::pi * turn / 3, r = radius(first_intruder);
      spheres.push_back({{width / 4 * std::cos(angle), width / 4 * std::sin(angle), r}, r});
    }
    const double volume = (options.spheres + 3 * std::pow(intruder_size, 3)) * std::numbers::pi /
                          6 * std::pow(diameter, 3);
    const double half = (volume / 0.28 / std::pow(width - diameter / 2, 2) + diameter) / 2;
    std::mt19937 random(options.seed);
    example::require(scatter(
        spheres, options.spheres, [] { return diameter / 2; },
        {.box = {{0, 0, half}, {width / 2, width / 2, half}}}, random));
    for (const auto& [centre, r] : spheres) {
      const double own = r > diameter ? options.density * mass * std::pow(intruder_size, 3) : mass;
      bodies.push_back(RigidBody<>::sphere(own, r, centre));
    }
  }

  double frequency_;
  SphereCollider<> collider_;
};

}  // namespace shaker
