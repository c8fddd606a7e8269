// An ellipsoid rolls and tumbles on another, under the geometrically implicit step.
#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "stiction/dynamics/implicit.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "support/output.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/replay.hpp"
#include "support/require.hpp"

namespace {

namespace st = stiction;
using V = st::Vector<double, 3>;
using Friction = st::Coulomb<>;

const V small_radii(0.5, 0.42, 0.34);
const V large_radii(4, 3, 1.6);

double energy(const st::RigidBody<>& body) {
  const V spin = body.pose.orientation.conjugate() * body.velocity.angular;
  return body.mass * (body.velocity.linear.squaredNorm() / 2 + 9.81 * body.pose.position.z()) +
         spin.dot(body.inertia.cwiseProduct(spin)) / 2;
}

/// The clear width between the two along any direction, in closed form. The distance is no less.
double clearance(const st::Pose<>& pose, const V& direction) {
  return direction.dot(pose.position) - large_radii.cwiseProduct(direction).norm() -
         small_radii.cwiseProduct(pose.orientation.conjugate() * direction).norm();
}

struct Summary {
  double least_distance = INFINITY;
  double energy_gain = 0;  ///< Summed over the steps that gain any.
};

Summary roll(double step, double duration, const auto& watch) {
  st::RigidBody<> egg = st::RigidBody<>::box(1, small_radii, {-1.5, -0.1, 1.85});
  egg.inertia *= 0.6;  // That of an ellipsoid, from the box around it.
  egg.velocity = {{1.9, 0.1, 0.2}, {-0.3, 5.5, 1}};
  std::array bodies{egg};
  st::ConvexPair pair(st::world, st::convex::Ellipsoid<>{large_radii}, 0,
                      st::convex::Ellipsoid<>{small_radii}, Friction{0.8});
  st::Stepper<st::RigidBody<>, st::ConvexContact<Friction>> stepper({.step = step});

  Summary summary;
  while (stepper.time < duration - step / 2) {
    const double before = energy(bodies[0]);
    const auto add = [&](auto& now) { now.add(0, pair.contact(now.poses())); };
    example::require(stepper.step(bodies, add, st::Implicit{}).status);

    const double distance = clearance(bodies[0].pose, pair.closest().normal);
    summary.least_distance = std::min(summary.least_distance, distance);
    summary.energy_gain += std::max(energy(bodies[0]) - before, 0.0);
    watch(stepper.time, bodies[0], distance);
  }
  return summary;
}

void run(double step, double duration, const std::string& folder) {
  example::Table table({"time", "energy", "distance"});
  example::Replay replay("An ellipsoid on another");
  const Summary coarse =
      roll(step, duration, [&](double time, const st::RigidBody<>& egg, double distance) {
        table.add({time, energy(egg), distance});
        example::Frame frame{.time = time};
        frame.ellipsoid({}, large_radii, {});
        frame.ellipsoid(egg.pose.position, small_radii, egg.pose.orientation,
                        egg.velocity.linear.norm());
        replay.add(frame);
      });
  const Summary fine = roll(step / 2, duration, [](auto&&...) {});

  replay.write(folder + "/replay.html");
  table.write(folder + "/energy", {.title = "Energy (J)", .y = {"energy"}});
  table.write_png(folder + "/distance.png", {.title = "Distance (m)", .y = {"distance"}});
  example::print_figure("least_distance", std::min(coarse.least_distance, fine.least_distance));
  example::print_figure("energy_gain", coarse.energy_gain);
  example::print_figure("energy_gain_at_half_step", fine.energy_gain);
}

}  // namespace

int main(int argc, char** argv) {
  double step = 0.004;
  double duration = 3.2;
  return example::Program("ellipsoid", "An ellipsoid that rolls and tumbles on another.")
      .option("--step", step, "In seconds; a second run takes half of it", 1e-4, 0.1)
      .option("--duration", duration, "In seconds", 0.1, 100)
      .run(argc, argv, [&](const std::string& folder) { run(step, duration, folder); });
}
