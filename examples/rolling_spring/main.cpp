// A disc rolls on a spring: the energy and the order of accuracy of the four θ schemes.
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <stdexcept>
#include <string>
#include <vector>

#include "stiction/cones/coulomb.hpp"
#include "stiction/dynamics/theta.hpp"
#include "stiction/io/vtk.hpp"
#include "support/output.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/replay.hpp"

namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using State = stiction::GeneralisedState<>;

/// q = (x, height, angle). The spring pulls the centre to x = 0.
struct Disc {
  static constexpr double kilograms = 0.5;
  static constexpr double radius = 0.05;
  static constexpr double inertia = kilograms * radius * radius / 2;
  static constexpr double spring = 100;
  static constexpr double gravity = 9.81;

  static MatrixXd mass(const VectorXd& /*q*/) {
    return MatrixXd{{kilograms, 0, 0}, {0, kilograms, 0}, {0, 0, inertia}};
  }
  static VectorXd force(const VectorXd& q, const VectorXd& /*v*/) {
    return VectorXd{{-spring * q[0], -kilograms * gravity, 0}};
  }
  static MatrixXd stiffness(const VectorXd& /*q*/, const VectorXd& /*v*/) {
    return MatrixXd{{spring, 0, 0}, {0, 0, 0}, {0, 0, 0}};
  }

  static double energy(const State& state) {
    const VectorXd& q = state.position;
    return (state.velocity.dot(mass(q) * state.velocity) + spring * q[0] * q[0]) / 2 +
           kilograms * gravity * (q[1] - radius);
  }
  /// While it rolls, in rad/s.
  static double frequency() {
    return std::sqrt(spring / (kilograms + inertia / (radius * radius)));
  }
};

struct Options {
  double step = 0.01;
  double duration = 2;
  double amplitude = 0.05;
  double friction = 1.5;
};

/// Lets the disc go from rest, and returns its state at the start and after each step. A run that
/// blows up ends early, at 25 times its first energy.
std::vector<State> simulate(stiction::Theta theta, const Options& options, double step, int steps) {
  const stiction::ThetaMethod<> method{.theta = theta};
  stiction::GeneralisedContacts<stiction::Coulomb<double, 2>, stiction::Exact> contacts;
  const MatrixXd jacobian{{0, 1, 0}, {1, 0, -Disc::radius}};  // The normal, then the slip.
  State state{VectorXd{{options.amplitude, Disc::radius, 0}}, VectorXd::Zero(3)};

  std::vector<State> states{state};
  for (int k = 0; k < steps && Disc::energy(state) < 25 * Disc::energy(states[0]); ++k) {
    contacts.clear();
    contacts.add(0, jacobian,
                 {.cone = {options.friction}, .gap = state.position[1] - Disc::radius});
    const auto result = method.step(Disc{}, state, contacts, {.step = step, .tolerance = 1e-10},
                                    stiction::FixedPoint{});
    if (!result.converged()) {
      throw std::runtime_error("step " + std::to_string(k) + ": " + result.cause);
    }
    states.push_back(state);
  }
  return states;
}

// The rest measures and draws.

constexpr std::array schemes{stiction::explicit_euler, stiction::symplectic_euler,
                             stiction::implicit_euler, stiction::midpoint_rule};
const std::vector<std::string> names{"explicit_euler", "symplectic_euler", "implicit_euler",
                                     "midpoint_rule"};
using Runs = std::array<std::vector<State>, schemes.size()>;

std::size_t longest(const Runs& runs) {
  std::size_t size = 0;
  for (const auto& run : runs) size = std::max(size, run.size());
  return size;
}

example::Table table_over(const std::string& first) {
  std::vector<std::string> columns = names;
  columns.insert(columns.begin(), first);
  return example::Table(columns);
}

/// The largest distance from x = amplitude cos(ω t) over one period, which holds while it rolls.
double error_over_a_period(stiction::Theta theta, const Options& options, double step, int steps) {
  double error = 0;
  double time = 0;
  for (const State& state : simulate(theta, options, step, steps)) {
    const double exact = options.amplitude * std::cos(Disc::frequency() * time);
    error = std::max(error, std::abs(state.position[0] - exact));
    time += step;
  }
  return error;
}

/// Halves the step five times, and returns each scheme's order from the last two.
std::vector<double> measure_order(Options options, const std::string& folder) {
  // The closed form needs rolling: this is three times the friction that takes.
  options.friction = Disc::spring * options.amplitude / (Disc::kilograms * Disc::gravity);
  example::Table table = table_over("step");
  std::vector<double> last(schemes.size() + 1), orders(schemes.size());
  for (int steps = 50; steps <= 1600; steps *= 2) {
    std::vector<double> row{2 * std::numbers::pi / Disc::frequency() / steps};
    for (std::size_t s = 0; s < schemes.size(); ++s) {
      row.push_back(error_over_a_period(schemes[s], options, row[0], steps));
      orders[s] = std::log2(last[s + 1] / row[s + 1]);
    }
    table.add(row);
    last = row;
  }
  table.write(folder + "/order", {.title = "Largest error in x over one period",
                                  .x_label = "step (s)",
                                  .y_label = "error (m)",
                                  .log_x = true,
                                  .log_y = true,
                                  .style = example::Style::lines_and_points});
  return orders;
}

void plot(const Runs& runs, double step, const std::string& stem, const example::Plot& look,
          const std::function<double(const State&)>& value) {
  example::Table table = table_over("time");
  for (std::size_t k = 0; k < longest(runs); ++k) {
    std::vector<double> row{static_cast<double>(k) * step};
    for (const auto& run : runs) row.push_back(k < run.size() ? value(run[k]) : std::nan(""));
    table.add(row);
  }
  table.write(stem, look);
}

/// The four discs side by side, the first scheme at the front. One whose run has ended stays put.
void record(const Runs& runs, const Options& options, const std::string& folder) {
  example::Replay replay("Rolling spring. Front to back: explicit, symplectic, implicit, midpoint");
  stiction::vtk::Series series(folder + "/discs.pvd");
  const double wall = -5 * options.amplitude - 2 * Disc::radius;
  for (std::size_t k = 0; k < longest(runs); k += longest(runs) / 600 + 1) {
    const auto state = [&](int s) { return runs[s][std::min(k, runs[s].size() - 1)]; };
    const auto q = [&](int s) { return state(s).position; };
    const auto v = [&](int s) { return state(s).velocity; };
    const auto centre = [&](int s) { return Eigen::Vector3d(q(s)[0], 0.15 * (s - 1.5), q(s)[1]); };

    example::Frame frame{.time = static_cast<double>(k) * options.step};
    frame.wire_floor({0, 0, 0}, -wall);
    for (int s = 0; s < static_cast<int>(runs.size()); ++s) {
      const example::Rotation turn(std::cos(q(s)[2] / 2), 0, std::sin(q(s)[2] / 2), 0);
      frame.ellipsoid(centre(s), {Disc::radius, Disc::radius / 4, Disc::radius}, turn,
                      std::abs(v(s)[0]));
      frame.line({wall, centre(s).y(), Disc::radius}, centre(s));
    }
    replay.add(frame);
    series.add(frame.time, stiction::vtk::Points(runs.size(), centre)
                               .radius([](int) { return Disc::radius; })
                               .velocity([&](int s) { return std::array{v(s)[0], 0.0, v(s)[1]}; })
                               .scalar("angle", [&](int s) { return q(s)[2]; })
                               .scalar("scheme", [](int s) { return s; }));
  }
  replay.write(folder + "/replay.html");
}

void compare(const Options& options, const std::string& folder) {
  const int steps = static_cast<int>(std::max(1L, std::lround(options.duration / options.step)));
  example::Progress progress("rolling_spring", schemes.size() + 2);
  Runs runs;
  for (std::size_t s = 0; s < schemes.size(); ++s) {
    runs[s] = simulate(schemes[s], options, options.step, steps);
    progress.update(static_cast<double>(s + 1), names[s]);
  }
  const std::vector<double> orders = measure_order(options, folder);
  progress.update(schemes.size() + 1, "order");

  const auto share = [&](const State& state) {
    return Disc::energy(state) / Disc::energy(runs[0][0]);
  };
  plot(
      runs, options.step, folder + "/energy",
      {.title = "Energy", .x_label = "time (s)", .y_label = "energy / first energy", .log_y = true},
      share);
  plot(runs, options.step, folder + "/position",
       {.title = "Position", .x_label = "time (s)", .y_label = "x (m)"},
       [](const State& state) { return state.position[0]; });
  record(runs, options, folder);
  progress.update(schemes.size() + 2, "files");

  example::print_figure("rolling_frequency", Disc::frequency());
  for (std::size_t s = 0; s < schemes.size(); ++s) {
    double change = 0;
    for (const State& state : runs[s]) change = std::max(change, std::abs(share(state) - 1));
    example::print_figure(names[s] + "_order", orders[s]);
    example::print_figure(names[s] + "_steps", runs[s].size() - 1);
    example::print_figure(names[s] + "_final_energy_ratio", share(runs[s].back()));
    example::print_figure(names[s] + "_largest_energy_change", change);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::Program("rolling_spring",
                          "Rolls a disc on a spring under the four theta schemes, and compares "
                          "their energy and order of accuracy.")
      .option("--step", options.step, "The time step, in seconds", 1e-4, 0.05)
      .option("--duration", options.duration, "In seconds", 0.05, 60)
      .option("--amplitude", options.amplitude, "The first stretch, in metres", 1e-3, 1)
      .option("--friction", options.friction, "The coefficient of friction", 0, 10)
      .run(argc, argv, [&](const std::string& folder) { compare(options, folder); });
}
