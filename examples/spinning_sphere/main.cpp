// Torsional friction stops a spinning sphere, under the geometrically implicit step.
#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "stiction/dynamics/implicit.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "support/output.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/require.hpp"

namespace {

namespace st = stiction;
using Friction = st::Elliptic<double, 4>;

// Figures 3 and 4 of Chakraborty, Berard, Akella and Trinkle.
void run(double step, const std::string& folder) {
  constexpr double mu = 0.2;
  constexpr double first_spin = 1.962;  // Friction takes away just this much in a second.
  std::array bodies{st::RigidBody<>::sphere(1, 1, {0, 0, 1})};
  const st::Twist<>& v = bodies[0].velocity;
  bodies[0].velocity.angular.z() = first_spin;
  st::ConvexPair pair(st::world, st::convex::HalfSpace<>{}, 0, st::convex::sphere(1.0),
                      Friction{{mu, mu, mu * 0.4}});
  st::Stepper<st::RigidBody<>, st::ConvexContact<Friction>> stepper({.step = step});

  example::Table velocities({"time", "omega z", "closed form", "all other velocities"});
  example::Table forces({"time", "tangential force", "torsional moment"});
  velocities.add({0, first_spin, first_spin, 0});
  double stops = NAN;
  double error = 0;
  while (stepper.time < 1.2 || std::isnan(stops)) {
    const auto add = [&](auto& now) { now.add(0, pair.contact(now.poses())); };
    example::require(stepper.step(bodies, add, st::Implicit{}).status);

    const double expected = first_spin * std::max(1 - stepper.time, 0.0);
    const st::Wrench<>& wrench = *stepper.contacts().find(0);
    velocities.add(
        {stepper.time, v.angular.z(), expected, v.linear.norm() + std::hypot(v[3], v[4])});
    forces.add({stepper.time, std::hypot(wrench[0], wrench[1]), wrench.torque.z()});
    error = std::max(error, std::abs(v.angular.z() - expected));
    if (std::isnan(stops) && std::abs(v.angular.z()) < 1e-8) stops = stepper.time;
  }
  constexpr auto style = example::Style::lines_and_points;
  velocities.write(folder + "/velocities",
                   {.title = "A spinning sphere", .y_label = "rad/s, m/s", .style = style});
  forces.write(folder + "/forces",
               {.title = "Friction on a spinning sphere", .y_label = "N, N m", .style = style});
  example::print_figure("stops", stops);
  example::print_figure("spin_error", error);
}

}  // namespace

int main(int argc, char** argv) {
  double step = 0.07;
  return example::Program("spinning_sphere", "A spinning sphere that torsional friction stops.")
      .option("--step", step, "In seconds", 1e-4, 1)
      .run(argc, argv, [&](const std::string& folder) { run(step, folder); });
}
