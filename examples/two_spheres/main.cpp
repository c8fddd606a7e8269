// A ball rolls and slides off two fixed spheres, under the geometrically implicit step.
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

constexpr double mu = 0.2;
constexpr double spin_radius = 0.3;  // e_r

/// One contact's history. Friction and slip are measured on the friction ellipsoid.
struct Watch {
  example::Table table{{"time", "mu x normal force", "friction", "sliding speed"}};
  double slides = NAN;
  double opens = NAN;

  void add(double time, const st::RigidBody<>& ball, const st::Vector<double, 3>& normal,
           const st::Wrench<>& wrench) {
    const double load = wrench.force.dot(normal);
    const double friction =
        std::hypot((wrench.force - load * normal).norm(), wrench.torque.norm() / spin_radius);
    const auto& [linear, angular] = ball.velocity;
    const double slip = std::hypot((normal.cross(linear + normal.cross(angular))).norm(),
                                   spin_radius * angular.dot(normal));
    table.add({time, mu * load, friction, load > 0 ? slip : 0});
    if (std::isnan(slides) && slip > 1e-6) slides = time;
    if (std::isnan(opens) && load == 0) opens = time;
  }
};

// Figures 6 to 8 of Chakraborty, Berard, Akella and Trinkle.
void run(double step, const std::string& folder) {
  std::array bodies{st::RigidBody<>::sphere(1, 1, {0, 6.62105263157895, 8.78417110772903})};
  const Friction friction{{mu, mu, mu * spin_radius}};
  const auto ball = st::convex::sphere(1.0);
  std::array pairs{
      st::ConvexPair(st::world, st::convex::sphere(10.0), 0, ball, friction),
      st::ConvexPair(st::world, st::convex::sphere(9.0).placed({0, 11.4, 0}), 0, ball, friction)};
  st::Stepper<st::RigidBody<>, st::ConvexContact<Friction>> stepper(
      {.step = step, .gravity = {1, 2.6, -9.81}});

  example::Table velocities({"time", "v x", "v y", "v z", "omega x", "omega y", "omega z"});
  std::array<Watch, 2> watches;
  while (stepper.time < 4) {
    const auto add = [&](auto& now) {
      for (int i = 0; i < 2; ++i) now.add(i, pairs[i].contact(now.poses()));
    };
    example::require(stepper.step(bodies, add, st::Implicit{}).status);

    const st::Twist<>& v = bodies[0].velocity;
    velocities.add({stepper.time, v[0], v[1], v[2], v[3], v[4], v[5]});
    for (int i = 0; i < 2; ++i) {
      watches[i].add(stepper.time, bodies[0], pairs[i].closest().normal,
                     *stepper.contacts().find(i));
    }
  }
  velocities.write(folder + "/velocities",
                   {.title = "Velocities of the ball", .y_label = "m/s, rad/s"});
  watches[0].table.write(folder + "/contact1", {.title = "Contact 1", .y_label = "N, m/s"});
  watches[1].table.write(folder + "/contact2", {.title = "Contact 2", .y_label = "N, m/s"});
  example::print_figure("contact1_opens", watches[0].opens);
  example::print_figure("contact2_slides", watches[1].slides);
  example::print_figure("contact2_opens", watches[1].opens);
}

}  // namespace

int main(int argc, char** argv) {
  double step = 0.01;
  return example::Program("two_spheres", "A ball that rolls and slides off two fixed spheres.")
      .option("--step", step, "In seconds", 1e-4, 0.5)
      .run(argc, argv, [&](const std::string& folder) { run(step, folder); });
}
