// A rolling disc keeps its energy under the implicit step, and loses it as a polygon.
#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "stiction/dynamics/implicit.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "stiction/solvers/lcp.hpp"
#include "support/output.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/require.hpp"

namespace {

namespace st = stiction;
using Friction = st::Coulomb<double, 2>;
using Disc = std::array<st::PlanarBody<>, 1>;

constexpr Friction friction{0.4};
constexpr double sample_time = 0.1;

/// The kinetic energy at each sample time, for a unit disc that starts to roll at 3 m/s.
template <class X>
std::vector<double> roll(double step, int samples, const auto& add_contacts, const auto& scheme) {
  Disc disc{st::PlanarBody<>::disc(1, 1, {0, 1})};
  disc[0].velocity = {-3, 0, 3};
  st::Stepper<st::PlanarBody<>, X> stepper({.step = step, .margin = 1e-4});
  std::vector<double> energies;
  for (int sample = 0; sample <= samples; ++sample) {
    while (stepper.time < sample * sample_time - step / 2) {
      example::require(stepper.step(disc, add_contacts, scheme).status);
    }
    const auto& v = disc[0].velocity;
    energies.push_back((v[0] * v[0] + v[1] * v[1] + disc[0].inertia * v[2] * v[2]) / 2);
  }
  return energies;
}

std::vector<double> roll_disc(double step, int samples) {
  st::ConvexPair<Friction> pair(st::world, st::convex::HalfSpace<double, 2>{}, 0,
                                st::convex::sphere<double, 2>(1), friction);
  const auto add = [&](auto& now) { now.add(0, pair.contact(now.poses())); };
  return roll<st::ConvexContact<Friction>>(step, samples, add, st::Implicit{});
}

std::vector<double> roll_polygon(int edges, double step, int samples) {
  const auto add = [edges](auto& now) {
    const st::Pose<double, 2>& pose = now.poses()[0];
    // Only the lowest quarter of the corners can reach the floor.
    const double spacing = 2 * std::numbers::pi / edges;
    const long lowest = std::lround(-pose.angle / spacing);
    for (long k = lowest - edges / 8; k <= lowest + edges / 8; ++k) {
      const double angle = pose.angle + spacing * static_cast<double>(k);
      const double x = pose.position[0] + std::sin(angle);
      const double y = pose.position[1] - std::cos(angle);
      now.add(k, st::world, 0, {.point_a = {x, 0}, .point_b = {x, y}, .gap = y}, friction);
    }
  };
  return roll<st::Contact<Friction>>(step, samples, add, st::Lcp{});
}

struct Curve {
  std::string name;
  std::vector<double> energies;
};

void plot(const std::vector<Curve>& curves, const std::string& stem, const std::string& title) {
  std::vector<std::string> columns{"time"};
  for (const Curve& curve : curves) columns.push_back(curve.name);
  example::Table table(columns);
  for (std::size_t k = 0; k < curves[0].energies.size(); ++k) {
    std::vector<double> row{static_cast<double>(k) * sample_time};
    for (const Curve& curve : curves) row.push_back(curve.energies[k]);
    table.add(row);
  }
  table.write(stem, {.title = title, .y_label = "kinetic energy (J)"});
}

// Figure 1 of Chakraborty, Berard, Akella and Trinkle.
void run(int samples, const std::string& folder) {
  const Curve disc{"implicit disc", roll_disc(0.01, samples)};
  std::vector by_edges{disc};
  std::vector by_step{disc};
  const auto report = [](const std::string& name, const Curve& curve) {
    example::print_figure("energy_lost_" + name, curve.energies.front() - curve.energies.back());
  };
  report("implicit", disc);
  for (const int edges : {10, 30, 100, 1000}) {
    by_edges.push_back({std::to_string(edges) + " edges", roll_polygon(edges, 0.01, samples)});
    report(std::to_string(edges) + "_edges", by_edges.back());
  }
  for (const double step : {0.1, 0.01, 0.001, 0.0005, 0.0001}) {
    by_step.push_back({"h = " + example::to_text(step), roll_polygon(1000, step, samples)});
    report("step_" + std::to_string(std::lround(step * 1e6)) + "_us", by_step.back());
  }
  plot(by_edges, folder + "/edges", "Polygons under the LCP step, h = 0.01");
  plot(by_step, folder + "/steps", "A polygon of 1000 edges under the LCP step");
}

}  // namespace

int main(int argc, char** argv) {
  double duration = 3;
  return example::Program("rolling_disc",
                          "The energy of a rolling disc, as a curve and as polygons.")
      .option("--duration", duration, "In seconds", sample_time, 100)
      .run(argc, argv, [&](const std::string& folder) {
        run(static_cast<int>(std::lround(duration / sample_time)), folder);
      });
}
