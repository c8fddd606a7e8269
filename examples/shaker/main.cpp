// Shakes a box of spheres with a motor and a crank, until three large intruders rise to the top.
#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "shaker/shaker.hpp"
#include "support/output.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/replay.hpp"

namespace {

using example::print_figure;
using example::Table;
using shaker::diameter;
using shaker::Shaker;

example::Frame frame_of(const Shaker& scene) {
  example::Frame frame{.time = scene.time()};
  for (int i = Shaker::first_intruder; i < std::ssize(scene.bodies); ++i) {
    const auto& body = scene.bodies[i];
    frame.sphere(body.pose.position, Shaker::radius(i), body.velocity.linear.norm(),
                 i < Shaker::first_sphere);
  }
  const auto box = scene.pose(Shaker::box);
  frame.wire_box(box({0, 0, 0.1}), {scene.width / 2, scene.width / 2, 0.1}, box.orientation);
  // Each link runs from one hinge to the next, and is drawn as a pair of bars.
  const auto end_of = [&](int hinge, double side) {
    const auto& at = scene.hinges[hinge].at;
    return scene.pose(at.b)(at.frame_b({0, 0, side}));
  };
  for (const int hinge : {0, 1, 3, 5}) {
    const double half = hinge < 3 ? 0.01 : scene.width / 2;
    for (const double side : {-half, half})
      frame.line(end_of(hinge, side), end_of(hinge + 1, side));
    frame.line(end_of(hinge, -half), end_of(hinge, half));
  }
  return frame;
}

void shake(const shaker::Options& options, double seconds, const std::string& folder) {
  Shaker scene(options);
  example::Replay replay(
      "Shaker",
      {.azimuth = -20, .elevation = 28, .top_speed = 1.5 * options.amplitude * options.frequency});
  stiction::vtk::Series series(folder + "/spheres.pvd");
  Table times({"time", "solve", "collision", "rest"});
  Table contacts({"time", "potential", "active"});
  Table rise({"time", "first", "second", "third"});
  example::StepSummary shaken;
  double joint_error = 0;

  const int steps = std::max(1, static_cast<int>(std::lround(seconds / scene.step())));
  example::Progress progress("shaking", steps);
  for (int k = 0; k < steps; ++k) {
    if (k % 50 == 0) {
      series.add(
          scene.time(),
          example::vtk_spheres(std::span(scene.bodies).subspan(Shaker::first_intruder),
                               [](int i) { return Shaker::radius(Shaker::first_intruder + i); }));
      rise.add({scene.time(), scene.share_below(0), scene.share_below(1), scene.share_below(2)});
    }
    if (k % 5 == 0) replay.add(frame_of(scene));
    const bool shaking = scene.shaking();
    const example::StepFigures step = scene.advance();
    if (shaking) shaken.add(step);
    joint_error = std::max(joint_error, scene.worst_joint_error());
    if (k >= steps - 300) times.add({scene.time(), step.solve, step.collision, step.rest});
    if (scene.time() < 2 * shaker::pouring_time)
      contacts.add({scene.time(), 1.0 * step.potential, 1.0 * step.active});
    progress.update(k + 1);
  }

  replay.add(frame_of(scene));
  replay.write(folder + "/replay.html");
  times.write(folder + "/times",
              {.title = "CPU time of each step", .x_label = "time (s)", .y_label = "ms"});
  contacts.write(folder + "/contacts", {.title = "Contacts while pouring, and then shaking",
                                        .x_label = "time (s)",
                                        .y_label = "contacts"});
  rise.write(folder + "/intruders", {.title = "The intruders rise",
                                     .x_label = "time (s)",
                                     .y_label = "share of spheres below the intruder's top"});

  const std::array shares{scene.share_below(0), scene.share_below(1), scene.share_below(2)};
  print_figure("replay", folder + "/replay.html");
  print_figure("spheres", options.spheres);
  print_figure("steps", steps);
  print_figure("peak_acceleration_in_g",
               options.amplitude * options.frequency * options.frequency / 9.81);
  print_figure("max_joint_error_in_metres", joint_error);
  print_figure("shaken_steps", shaken.steps);
  if (shaken.steps > 0) shaken.print(diameter);
  print_figure("least_share_below_an_intruder", std::ranges::min(shares));
  print_figure("intruders_on_top", std::ranges::count_if(shares, [](double x) { return x > 0.9; }));
}

/// Poured, and shaken for five turns of the crank.
Shaker under_way(shaker::Options options, int spheres) {
  options.spheres = spheres;
  Shaker scene(options);
  scene.stepper.settings.split_impulse = false;  // The study is of the paper's step.
  while (!scene.shaking()) scene.advance();
  for (int k = 0; k < 250; ++k) scene.advance();
  return scene;
}

/// The same 300 steps of 300 spheres, under several limits on the sweeps.
void study_errors(const shaker::Options& options, const std::string& folder) {
  const std::array limits{10, 20, 40, 80};
  std::vector scenes(limits.size(), under_way(options, 300));
  std::vector<example::StepSummary> summaries(limits.size());
  std::vector<std::string> columns{"step"};
  for (const int limit : limits) columns.push_back(std::to_string(limit) + " sweeps");
  Table violations(columns);
  Table overlaps(columns);
  for (int k = 0; k < 300; ++k) {
    std::vector<double> violation{1.0 * k};
    std::vector<double> overlap{1.0 * k};
    for (std::size_t i = 0; i < limits.size(); ++i) {
      scenes[i].stepper.settings.solver.max_sweeps = limits[i];
      const example::StepFigures step = scenes[i].advance();
      summaries[i].add(step);
      violation.push_back(step.speed_violation / diameter);
      overlap.push_back(step.overlap / diameter);
    }
    violations.add(violation);
    overlaps.add(overlap);
  }
  violations.write(folder + "/speed_violation",
                   {.title = "Largest speed violation, 300 spheres", .y_label = "diameters / s"});
  overlaps.write(folder + "/overlap",
                 {.title = "Largest overlap, 300 spheres", .y_label = "diameters"});
  for (std::size_t i = 0; i < limits.size(); ++i) {
    const std::string at = "_at_" + std::to_string(limits[i]) + "_sweeps";
    print_figure("max_speed_violation" + at, summaries[i].speed_violation / diameter);
    print_figure("max_overlap" + at, summaries[i].overlap / diameter);
  }
}

/// The sizes take turns, so that a change in the machine's speed falls on all alike.
void study_scaling(const shaker::Options& options, const std::string& folder) {
  constexpr int sizes = 6;
  example::Progress progress("filling six boxes", sizes * (sizes + 1) / 2.0);
  std::vector<Shaker> scenes;
  for (int size = 1; size <= sizes; ++size) {
    scenes.push_back(under_way(options, 250 * size));
    progress.update(size * (size + 1) / 2.0);
  }
  std::array<example::StepSummary, sizes> summaries;
  for (int k = 0; k < 150; ++k) {
    for (int i = 0; i < sizes; ++i) summaries[i].add(scenes[i].advance());
  }
  std::vector<double> contacts;
  std::vector<double> times;
  for (const auto& summary : summaries) {
    contacts.push_back(summary.potential);
    times.push_back(summary.total());
  }
  const example::Line line(contacts, times);
  Table table({"contacts", "measured", "straight line"});
  for (int i = 0; i < sizes; ++i) table.add({contacts[i], times[i], line(contacts[i])});
  table.write(folder + "/scaling", {.title = "CPU time of a step, 250 to 1,500 spheres",
                                    .y_label = "ms",
                                    .style = example::Style::lines_and_points});
  print_figure("microseconds_per_contact_and_step", 1000 * line.slope);
  print_figure("milliseconds_at_1500_spheres", times.back());
  print_figure("worst_milliseconds_off_the_line", line.worst_miss);
}

}  // namespace

int main(int argc, char** argv) {
  shaker::Options options;
  double seconds = 10;
  bool study = false;
  return example::Program("shaker", "Shakes a box of spheres until three large intruders rise.")
      .option("--spheres", options.spheres, "How many, besides the intruders", 1, 1500)
      .option("--seconds", seconds, "Simulated time, of which the first 0.6 s pour", 0, 1000)
      .option("--sweeps", options.sweeps, "Sweeps a step", 1, 100'000)
      .option("--frequency", options.frequency, "Of the crank, in rad/s; a turn takes 50 steps", 10,
              1000)
      .option("--amplitude", options.amplitude, "In metres", 1e-4, 0.01)
      .option("--tilt", options.tilt, "Of the stroke, in degrees from upright", 0, 60)
      .option("--density", options.density, "Of the intruders, over that of the spheres", 0.01, 10)
      .option("--seed", options.seed, "Of the spheres' starting places")
      .flag("--study", study, "Plot errors against sweeps, and time against contacts, instead")
      .run(argc, argv, [&](const std::string& folder) {
        if (study) {
          study_errors(options, folder);
          study_scaling(options, folder);
        } else {
          shake(options, seconds, folder);
        }
      });
}
