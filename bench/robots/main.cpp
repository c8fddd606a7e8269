// Whole steps of public robot models, beside MuJoCo's own solver with and without its no-slip pass.
#include <mujoco/mujoco.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "mujoco/mujoco_stepper.hpp"
#include "mujoco/scene.hpp"
#include "robots/delassus.hpp"
#include "robots/models.hpp"
#include "support/count_allocations.hpp"
#include "support/output.hpp"
#include "support/program.hpp"

namespace {

using bench::Robot, bench::robots;

constexpr double tolerance = 1e-6;

/// A run repeats exactly, so each step keeps its least time of all rounds, in µs.
class Times {
 public:
  void note(std::size_t step, double seconds) {
    if (step >= least_.size()) least_.resize(step + 1, std::numeric_limits<double>::infinity());
    least_[step] = std::min(least_[step], 1e6 * seconds);
  }
  double mean() const {
    return least_.empty()
               ? 0
               : std::reduce(least_.begin(), least_.end()) / static_cast<double>(least_.size());
  }
  double percentile(std::size_t percent) const {
    std::vector<double> sorted = least_;
    std::ranges::sort(sorted);
    return sorted[(sorted.size() - 1) * percent / 100];
  }

 private:
  std::vector<double> least_;
};

struct Entrant {
  const char* name;
  MujocoScene scene;
  Times steps{}, solves{};
  long allocations = 0, unconverged = 0;  ///< In the last round.
  double overlap = 0;

  /// Calls step() once for each of the robot's steps, and then after(k) off the clock.
  void run(const Robot& robot, RandomDrive& drive, const auto& step, const auto& after) {
    allocations = unconverged = 0;
    for (int k = 0; k < robot.steps; ++k) {
      drive();
      const auto start = std::chrono::steady_clock::now();
      allocations += test::allocations_in(step);
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      steps.note(k, time.count());
      if (k >= 20) overlap = std::max(overlap, scene.overlap());  // Go1 starts in the floor.
      after(k);
    }
  }

  void print(const Robot& robot) const {
    std::printf("%-9s %-14s %9.1f %9.1f %9.1f %8.0f %8.2f %8.2f %12ld\n", robot.name, name,
                steps.mean(), steps.percentile(99), steps.percentile(100),
                100 * solves.mean() / steps.mean(), static_cast<double>(allocations) / robot.steps,
                1000 * overlap, unconverged);
  }
};

using Samples = std::map<int, std::vector<bench::Delassus>>;

/// With `samples`, every tenth step adds its problems to them.
void run_ours(const Robot& robot, Entrant& ours, Samples* samples) {
  mjData* const data = ours.scene.data.get();
  RandomDrive drive(ours.scene, robot.drive);
  MujocoStepper stepper(ours.scene.model.get(), data);
  const Eigen::Map<Eigen::VectorXd> velocity(data->qvel, ours.scene.model->nv);
  Eigen::VectorXd before = velocity;
  stiction::ThetaResult<> result;
  ours.run(
      robot, drive, [&] { result = stepper.step(tolerance); },
      [&](int k) {
        if (!result.advanced)
          throw std::runtime_error(std::string(robot.name) + ": " + result.cause);
        ours.unconverged += result.converged() ? 0 : 1;
        ours.solves.note(k, stepper.solve_seconds());
        if (samples == nullptr) return;
        for (auto& [contacts, problems] : *samples) {
          auto problem = k % 10 == 0 ? bench::delassus_of(stepper.model(), data, before, contacts)
                                     : std::nullopt;
          if (problem) problems.push_back(std::move(*problem));
        }
        before = velocity;
      });
}

struct Outcome {
  double lead, lead_on_defaults, worst_in_means, allocations;
};

Outcome compare(const Robot& robot, const std::filesystem::path& folder, int rounds,
                Samples* samples) {
  const auto load = [&] {
    MujocoScene scene = MujocoScene::from_file(folder / robot.file);
    // RK4 would have MuJoCo solve four times a step.
    if (scene.model->opt.integrator == mjINT_RK4) scene.model->opt.integrator = mjINT_EULER;
    return scene;
  };
  Entrant ours{"stiction", load()}, plain{"mujoco", load()}, noslip{"mujoco_noslip", load()};
  noslip.scene.model->opt.cone = mjCONE_ELLIPTIC;
  noslip.scene.model->opt.noslip_iterations = 10;
  for (int round = 0; round < rounds; ++round) {
    run_ours(robot, ours, round == 0 ? samples : nullptr);
    for (Entrant* peer : {&plain, &noslip}) {
      RandomDrive drive(peer->scene, robot.drive);
      peer->run(
          robot, drive, [&] { mj_step(peer->scene.model.get(), peer->scene.data.get()); },
          [](int /*k*/) {});
    }
  }
  for (const Entrant* entrant : {&ours, &plain, &noslip}) entrant->print(robot);
  return {noslip.steps.mean() / ours.steps.mean(), plain.steps.mean() / ours.steps.mean(),
          ours.steps.percentile(100) / ours.steps.mean(),
          static_cast<double>(ours.allocations) / robot.steps};
}

void compare_all(const std::filesystem::path& folder, int rounds) {
  if (!is_directory(folder))
    throw std::runtime_error("--robots must name the folder of the models");
  std::printf("%-9s %-14s %9s %9s %9s %8s %8s %8s %12s\n", "", "", "mean, us", "99 %", "worst",
              "ours, %", "allocs", "overlap", "unconverged");
  Samples samples{{4, {}}, {8, {}}, {16, {}}};
  std::vector<Outcome> outcomes;
  double product = 1, on_defaults = 1, worst = 0, allocations = 0;
  double slowest = std::numeric_limits<double>::infinity();
  for (const Robot& robot : robots) {
    const bool single = std::ssize(outcomes) < bench::single_robots;
    const Outcome& outcome =
        outcomes.emplace_back(compare(robot, folder, rounds, single ? &samples : nullptr));
    product *= single ? outcome.lead : 1;
    on_defaults *= single ? outcome.lead_on_defaults : 1;
    slowest = std::min(slowest, outcome.lead_on_defaults);
    worst = std::max(worst, outcome.worst_in_means);
    allocations = std::max(allocations, outcome.allocations);
  }
  std::printf("\n");
  for (const auto& [contacts, problems] : samples) {
    if (problems.empty()) continue;
    const bench::DelassusTimes times = bench::time_solves(problems, tolerance, 4 * rounds);
    const std::string name = "delassus_" + std::to_string(contacts);
    example::print_figure(name + "_problems", problems.size());
    example::print_figure(name + "_us", 1e6 * times.dense);
    example::print_figure(name + "_never_dense_us", 1e6 * times.never_dense);
  }
  for (std::size_t i = 0; i < robots.size(); ++i) {
    example::print_figure(robots[i].name + std::string("_vs_mujoco"), outcomes[i].lead_on_defaults);
    example::print_figure(robots[i].name + std::string("_vs_mujoco_noslip"), outcomes[i].lead);
  }
  example::print_figure("step_vs_mujoco", std::pow(on_defaults, 1.0 / bench::single_robots));
  example::print_figure("step_vs_mujoco_noslip", std::pow(product, 1.0 / bench::single_robots));
  example::print_figure("slowest_model_vs_mujoco", slowest);
  example::print_figure("worst_step_in_means", worst);
  example::print_figure("allocations_per_step", allocations);
}

}  // namespace

int main(int argc, char** argv) {
  mju_user_warning = [](const char* /*message*/) {};
  std::string folder = bench::robots_folder();
  int rounds = 7;
  return example::Program("robots", "Steps robot models beside MuJoCo.")
      .option("--robots", folder, "The folder of the models")
      .option("--rounds", rounds, "How often each run is repeated", 1, 1000)
      .run(argc, argv, [&](const std::string& /*out*/) { compare_all(folder, rounds); });
}
