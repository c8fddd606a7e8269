// Recovers a pushed block's friction and mass from its noisy path, by gradients through every step.
#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "block.hpp"
#include "support/minimise.hpp"
#include "support/output.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"

namespace {

using Parameters = PushedBlock::Parameters;
constexpr Parameters truth{.friction = 0.4, .mass = 2};

struct Options {
  double noise = 0.002, friction = 2 * truth.friction, mass = truth.mass / 2;
};

/// The logarithm of the mean squared error of x, as a function of the logarithms of the parameters.
struct Fit {
  PushedBlock block;
  std::vector<double> measured;
  int evaluations = 0;

  double evaluate(std::span<const double> logarithms, std::span<double> gradient) {
    ++evaluations;
    const Parameters guess{std::exp(logarithms[0]), std::exp(logarithms[1])};
    const auto path = block.simulate(guess);
    std::vector<double> misses;
    double sum = 1e-20;
    for (std::size_t k = 0; k < path.size(); ++k)
      sum += std::pow(misses.emplace_back(path[k].position.x() - measured[k]), 2);
    const Parameters slope = block.gradient(guess, path, misses);
    gradient[0] = 2 * slope.friction * guess.friction / sum;
    gradient[1] = 2 * slope.mass * guess.mass / sum;
    return std::log(sum / static_cast<double>(path.size()));
  }

  Parameters from(const Parameters& start) {
    const std::vector<double> logarithms =
        example::minimise([this](auto x, auto gradient) { return evaluate(x, gradient); },
                          {std::log(start.friction), std::log(start.mass)});
    return {std::exp(logarithms[0]), std::exp(logarithms[1])};
  }
};

void identify(const Options& options, const std::string& folder) {
  Fit fit;
  const auto real = fit.block.simulate(truth);
  std::mt19937 random(1);
  std::normal_distribution<double> noise;
  for (const auto& state : real)
    fit.measured.push_back(state.position.x() + options.noise * noise(random));

  const Parameters start{options.friction, options.mass}, found = fit.from(start);
  const auto first = fit.block.simulate(start), last = fit.block.simulate(found);
  example::Table table({"time, s", "measured", "first guess", "fit"});
  double square = 0;
  for (std::size_t k = 0; k < real.size(); ++k) {
    table.add({static_cast<double>(k) * PushedBlock::step, fit.measured[k], first[k].position.x(),
               last[k].position.x()});
    square +=
        std::pow(last[k].position.x() - fit.measured[k], 2) / static_cast<double>(real.size());
  }
  table.write(folder + "/fit",
              {.title = "A pushed block that sticks and slides", .y_label = "x, m"});

  example::print_figure("sticking_steps", std::ranges::count_if(real, [](const auto& state) {
                          return std::abs(state.velocity.x()) < 1e-9;
                        }));
  example::print_figure("evaluations", fit.evaluations);
  example::print_figure("friction", found.friction);
  example::print_figure("mass_kg", found.mass);
  example::print_figure("friction_error_percent",
                        100 * std::abs(found.friction / truth.friction - 1));
  example::print_figure("mass_error_percent", 100 * std::abs(found.mass / truth.mass - 1));
  example::print_figure("rms_error_mm", 1000 * std::sqrt(square));
  example::print_figure("plot", folder + "/fit.png");
  if (std::sqrt(square) > 2 * options.noise + 1e-6)
    throw std::runtime_error("the fit does not explain the path: try another start");
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::Program("identify",
                          "Recovers the friction and mass of a pushed block from its noisy path.")
      .option("--noise", options.noise, "Of the measured position, in metres", 0, 1)
      .option("--friction", options.friction, "The first guess; it is really 0.4", 0.01, 2)
      .option("--mass", options.mass, "The first guess; it is really 2 kg", 0.1, 100)
      .run(argc, argv, [&](const std::string& folder) { identify(options, folder); });
}
