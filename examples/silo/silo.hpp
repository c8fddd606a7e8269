// The pebble bed of Anitescu and Tasora: a round silo that drains through a funnel. The pebbles are
// the example's own struct, which the stepper reads through BodyTraits.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

#include "stiction/bodies/sphere.hpp"
#include "stiction/cones/coulomb.hpp"
#include "support/granular.hpp"

namespace silo {

inline constexpr double diameter = 0.06;
inline constexpr double mass = 0.2;
inline constexpr double friction = 0.6;
inline constexpr double step = 0.01;
inline constexpr double filling_time = 0.8;  // Until then a gate shuts the opening.

struct Pebble {
  int name;  ///< Keys its contacts, since its index changes as others leave.
  stiction::Pose<> pose{};
  stiction::Twist<> velocity{};
};

}  // namespace silo

template <>
struct stiction::BodyTraits<silo::Pebble> {
  using Pebble = silo::Pebble;
  static SphereMass<> mass(const Pebble& /*pebble*/) {
    return SphereMass<>::solid(silo::mass, silo::diameter / 2);
  }
  static Twist<> velocity(const Pebble& pebble) { return pebble.velocity; }
  static void set_velocity(Pebble& pebble, const Twist<>& velocity) { pebble.velocity = velocity; }
  static Pose<> pose(const Pebble& pebble) { return pebble.pose; }
  static void set_pose(Pebble& pebble, const Pose<>& pose) { pebble.pose = pose; }
};

namespace silo {

using namespace stiction;

struct Options {
  int spheres = 5000;
  int sweeps = 140;
  double width = 3.5;
  double opening = 0.6;
  double slope = 30;  // Of the funnel, in degrees from level.
};

inline int steps_in(double seconds) { return static_cast<int>(std::lround(seconds / step)); }

inline bool has_left(const Pebble& pebble) { return pebble.pose.position.z() < -4 * diameter; }

class Silo {
  using Touch = SphereContact<Coulomb<>>;

 public:
  /// Holds one in `shares` of the pebbles.
  explicit Silo(const Options& options, int share = 0, int shares = 1)
      : funnel{.opening_radius = options.opening / 2,
               .top_radius = options.width / 2,
               .height = (options.width - options.opening) / 2 *
                         std::tan(options.slope * std::numbers::pi / 180)},
        stepper({.step = step,
                 .margin = 0.1 * diameter,
                 .solver = {.tolerance = 0, .max_sweeps = options.sweeps},
                 .split_impulse = false}) {  // As in the paper, and as over MPI.
    if (options.opening >= options.width)
      throw std::runtime_error("the opening must be narrower than the silo");
    fill(options.spheres, share, shares);
  }

  /// A pebble that has fallen clear of the opening leaves the scene.
  example::StepFigures advance() {
    const auto figures =
        take_step(FixedPoint{momentum, float_first}, static_cast<int>(pebbles.size()));
    discharged += static_cast<int>(std::erase_if(pebbles, has_left));
    return figures;
  }

  /// Pebbles after the first `owned` are ghosts. A contact belongs to its pebble with the higher
  /// name.
  example::StepFigures take_step(const auto& scheme, int owned) {
    const auto grain = [&](int i) { return Grain<>{diameter / 2, pebbles[i].name}; };
    const auto cone = [&](int a, int b, int /*wall*/) {
      const int owner = b == world || pebbles[a].name > pebbles[b].name ? a : b;
      return owner < owned ? std::optional(Coulomb<>{friction}) : std::nullopt;
    };
    const Wall<geometry::Plane<double>> gate;
    return example::measured_step<Touch>(stepper, pebbles, scheme, [&](auto& now) {
      collider_.collide(now, grain, cone, side(), Wall{funnel},
                        std::span(&gate, time() < filling_time - step / 2 ? 1 : 0));
    });
  }

  Wall<geometry::Tube<double>> side() const { return {{.radius = funnel.top_radius}}; }
  double time() const { return stepper.time; }

  geometry::Funnel<double> funnel;
  std::vector<Pebble> pebbles;
  int discharged = 0;
  Stepper<Pebble, Touch, Relaxed> stepper;

 private:
  /// Loose square layers, each turned and shifted at random, which fall into a random packing.
  void fill(int count, int share, int shares) {
    const double pitch = 1.12 * diameter;
    const int reach = static_cast<int>(funnel.top_radius / pitch) + 1;
    std::mt19937 random(1);
    const auto any = [&] { return static_cast<double>(random()) / std::mt19937::max() - 0.5; };
    for (int layer = 0, name = 0; name < count; ++layer) {
      const Pose<double, 2> grid{{pitch * any(), pitch * any()}, std::numbers::pi * any()};
      for (int x = -reach; x <= reach; ++x) {
        for (int y = -reach; y <= reach && name < count; ++y) {
          const Eigen::Vector2d at = grid({(x + 0.1 * any()) * pitch, (y + 0.1 * any()) * pitch});
          const Eigen::Vector3d centre{at.x(), at.y(), (layer + 0.5) * 1.01 * diameter};
          if (!fits(centre)) continue;
          if (name % shares == share) pebbles.push_back({name, {centre}});
          ++name;
        }
      }
    }
  }

  bool fits(const Eigen::Vector3d& centre) const {
    const double out = centre.head<2>().norm();
    const auto closest = closest_points(geometry::Sphere<double>{centre, diameter / 2}, funnel);
    const bool above = centre.z() * (funnel.top_radius - funnel.opening_radius) >=
                       (out - funnel.opening_radius) * funnel.height;
    return above && closest.gap > 0 && out + diameter / 2 < funnel.top_radius;
  }

  SphereCollider<> collider_;
};

}  // namespace silo
