// Gradients and Jacobians of robots' contact problems and whole steps, beside finite differences.
#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "mujoco/differences.hpp"
#include "mujoco/mujoco_transition.hpp"
#include "mujoco/scene.hpp"
#include "robots/models.hpp"
#include "stiction/solvers/derivatives.hpp"
#include "support/output.hpp"
#include "support/program.hpp"
#include "support/require.hpp"
#include "support/stopwatch.hpp"

namespace {

namespace st = stiction;
using Contacts = MujocoStepper::Contacts;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Sums over problems, in seconds.
struct Tally {
  double solve = 0, gradient = 0, jacobian = 0, differences = 0;
  std::vector<double> errors{};  ///< Of each Jacobian, relative to its size.
  int on_kinks = 0, unsolved = 0;

  void add(const Tally& more) {
    solve += more.solve;
    gradient += more.gradient;
    jacobian += more.jacobian;
    differences += more.differences;
    errors.insert(errors.end(), more.errors.begin(), more.errors.end());
    on_kinks += more.on_kinks;
    unsolved += more.unsolved;
  }
  double error(std::size_t percent) {
    std::ranges::sort(errors);
    return errors.at((errors.size() - 1) * percent / 100);
  }
  void print(const char* name) {
    const double each = 1e6 / static_cast<double>(errors.size());
    std::printf("%-9s %8zu %8d %8d %9.1f %9.1f %9.1f %11.1f %9.1e %9.1e\n", name, errors.size(),
                unsolved, on_kinks, each * solve, each * gradient, each * jacobian,
                each * differences, error(50), error(90));
  }
};

double least_seconds(int rounds, const auto& work) {
  double least = std::numeric_limits<double>::infinity();
  for (int round = 0; round < rounds; ++round) least = std::min(least, example::seconds_of(work));
  return least;
}

/// Of the step that has just been taken.
Tally measure_solve(MujocoStepper& stepper, double h, st::Derivatives<Contacts>& derivatives) {
  constexpr double nudge = 1e-6;
  const st::Settings<> usual{.step = h, .tolerance = 1e-8}, tight{.step = h, .tolerance = 1e-12};
  Contacts contacts = stepper.contacts();
  const st::TreeMass<>& mass = stepper.mass();
  VectorXd free = stepper.free_velocity();
  bool converged = true;
  const auto solve = [&](const st::Settings<>& settings) {
    converged = contacts.solve(mass, free, settings).converged() && converged;
  };

  const double solving = least_seconds(5, [&] {
    contacts.clear_forces();
    solve(usual);
  });
  if (contacts.velocities() == free) return {};  // Nothing touches.
  const Contacts solved = contacts;

  // Each solve starts from the one before, which favours the differences.
  MatrixXd differences(free.size(), free.size());
  const double differencing = least_seconds(2, [&] {
    for (Eigen::Index j = 0; j < free.size(); ++j) {
      const double kept = std::exchange(free[j], free[j] + nudge);
      solve(tight);
      differences.col(j) = contacts.velocities() / (2 * nudge);
      free[j] = kept - nudge;
      solve(tight);
      differences.col(j) -= contacts.velocities() / (2 * nudge);
      free[j] = kept;
    }
  });
  if (!converged) return {.unsolved = 1};

  contacts = solved;
  const double gradient = least_seconds(5, [&] {
    example::require(derivatives.factorise(contacts, mass, usual));
    derivatives.velocity() = contacts.velocities();
    converged = derivatives.reverse() && converged;
  });
  MatrixXd jacobian;
  const double differentiating = least_seconds(3, [&] {
    example::require(derivatives.factorise(contacts, mass, usual));
    jacobian = derivatives.jacobian(st::Wanted::velocities).velocity;
  });
  if (!converged || jacobian.size() == 0) return {.unsolved = 1};
  return {solving,
          gradient,
          differentiating,
          differencing,
          {(jacobian - differences).norm() / differences.norm()},
          derivatives.kinks().empty() ? 0 : 1};
}

/// Of the step that comes next. The differences are MuJoCo's own, of mj_step.
Tally measure_step(const MujocoScene& scene, MujocoStepper& stepper, MujocoTransition& transition,
                   double nudge) {
  const mjModel* const m = scene.model.get();
  mjData* const d = scene.data.get();
  const Eigen::Index states = 2 * m->nv + m->na;
  Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> a(states, states),
      b(states, m->nu);
  const double differencing = least_seconds(
      3, [&] { mjd_transitionFD(m, d, 1e-6, true, a.data(), b.data(), nullptr, nullptr); });
  const double stepping = least_seconds(3, [&] { (void)stepper.solve({.tolerance = 1e-8}); });
  const VectorXd slope = VectorXd::Ones(states);
  bool solved = true;
  const double gradient = least_seconds(
      3, [&] { solved = solved && transition.linearise(d) && transition.reverse(slope); });
  const double differentiating = least_seconds(3, [&] {
    solved = solved && transition.linearise(d) && transition.jacobians(a.data(), b.data());
  });
  const auto differences = transition_by_differences(m, d, stepper, nudge);
  if (!solved || !differences) return {.unsolved = 1};
  MatrixXd both(states, states + m->nu);
  both << a, b;
  return {stepping,
          gradient,
          differentiating,
          differencing,
          {(both - *differences).norm() / differences->norm()},
          transition.smooth() ? 0 : 1};
}

void print_heading(const char* what) {
  std::printf("%-9s %8s %8s %8s %9s %9s %9s %11s %9s %9s\n", what, "measured", "unsolved",
              "on kinks", "once, us", "gradient", "Jacobian", "differences", "median", "90 %");
}

void compare(const std::filesystem::path& folder, double nudge) {
  if (!is_directory(folder))
    throw std::runtime_error("--robots must name the folder of the models");
  const auto derivatives = std::make_unique<st::Derivatives<Contacts>>();
  const std::array chosen{bench::robots[0], bench::robots[2], bench::robots[3]};
  std::array<Tally, 3> solves, steps;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const MujocoScene scene = MujocoScene::from_file(folder / chosen[i].file);
    RandomDrive drive(scene, chosen[i].drive);
    MujocoStepper stepper(scene.model.get(), scene.data.get());
    MujocoTransition transition(scene.model.get());
    for (int k = 1; k <= chosen[i].steps; ++k) {
      drive();
      if (k % 10 == 0) steps[i].add(measure_step(scene, stepper, transition, nudge));
      if (const auto result = stepper.step(); !result.advanced)
        throw std::runtime_error(result.cause);
      if (k % 10 == 0)
        solves[i].add(measure_solve(stepper, scene.model->opt.timestep, *derivatives));
    }
  }
  const auto print = [&](const char* what, std::array<Tally, 3>& tallies) {
    print_heading(what);
    Tally all;
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      tallies[i].print(chosen[i].name);
      all.add(tallies[i]);
    }
    std::printf("\n");
    return all;
  };
  Tally all = print("a solve", solves);
  print("a step", steps);
  example::print_figure("gradient_in_solves", all.gradient / all.solve);
  example::print_figure("jacobian_vs_finite_differences", all.differences / all.jacobian);
  example::print_figure("median_jacobian_error", all.error(50));
  // Of the robot that does worst.
  double lead = std::numeric_limits<double>::infinity(), error = 0;
  for (Tally& own : steps) {
    lead = std::min(lead, own.differences / own.jacobian);
    error = std::max(error, own.error(50));
  }
  example::print_figure("transition_vs_mujoco_fd", lead);
  example::print_figure("median_transition_error", error);
}

}  // namespace

int main(int argc, char** argv) {
  std::string folder = bench::robots_folder();
  double nudge = 1e-6;
  return example::Program("derivatives",
                          "Differentiates robots' solves and steps, beside finite differences.")
      .option("--robots", folder, "The folder of the models")
      .option("--nudge", nudge, "Of the differences of a whole step", 1e-12, 1)
      .run(argc, argv, [&](const std::string& /*out*/) { compare(folder, nudge); });
}
