// Time and error a step of the LCP, relaxed, exact and implicit formulations, from 1 to 101
// contacts.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <string>
#include <vector>

#include "stiction/dynamics/implicit.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "stiction/solvers/lcp.hpp"
#include "support/rounds.hpp"

namespace {

using namespace stiction;
using V = Vector<double, 3>;
using Balls = std::vector<RigidBody<>>;

constexpr double dome = 20;
constexpr double radius = 0.1;
constexpr Coulomb<> friction{0.3};
constexpr double step = 0.005;
constexpr int steps = 10;

/// A row of balls across the top of a dome, pressed together, that slide off it at 2 m/s. Each
/// touches the dome and its neighbours, so all contacts are coupled.
Balls row_of(int count) {
  const double spacing = 2 * std::asin(radius / (dome + radius));
  const V turn = V(-std::cos(0.3), std::sin(0.3), 0) * 2 / dome;
  Balls balls;
  for (int i = 0; i < count; ++i) {
    const double angle = spacing * (i - (count - 1) / 2.0);
    const V place = (dome + radius) * V(std::sin(angle), 0, std::cos(angle));
    RigidBody<>& ball = balls.emplace_back(RigidBody<>::sphere(1, radius, place));
    ball.velocity.linear = turn.cross(place);
    ball.applied.force.x() = -2 * 9.81 * std::sin(angle);
  }
  return balls;
}

/// Calls use(key, a, b) for each contact.
void for_each_contact(const Balls& balls, const auto& use) {
  for (int i = 0, key = 0; i < std::ssize(balls); ++i) {
    use(key++, world, i);
    if (i > 0) use(key++, i - 1, i);
  }
}

auto closest(const Balls& balls, int a, int b) {
  const auto sphere = [&](int i) {
    return i == world ? geometry::Sphere<double>{.radius = dome}
                      : geometry::Sphere<double>{balls[i].pose.position, radius};
  };
  return geometry::closest_points(sphere(a), sphere(b));
}

struct Outcome {
  Balls balls;
  double seconds = 0;    ///< Of the processor, for all steps.
  double gap_error = 0;  ///< The largest |gap| that a step leaves at a contact that pushed.
  int unconverged = 0;
};

template <class... Parts>
Outcome simulate(int count, int parts, const auto& add_contact, const auto& scheme) {
  Outcome outcome{row_of(count)};
  Balls& balls = outcome.balls;
  Stepper<RigidBody<>, Parts...> stepper({.step = step / parts});
  const auto add = [&](auto& now) {
    for_each_contact(balls, [&](int key, int a, int b) { add_contact(now, balls, key, a, b); });
  };
  for (int k = 0; k < steps * parts; ++k) {
    const std::clock_t start = std::clock();
    outcome.unconverged += stepper.step(balls, add, scheme).converged() ? 0 : 1;
    outcome.seconds += static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    for_each_contact(balls, [&](int key, int a, int b) {
      const auto* wrench = stepper.contacts().find(key);
      if (wrench == nullptr || wrench->force.norm() < 1e-3) return;
      outcome.gap_error = std::max(outcome.gap_error, std::abs(closest(balls, a, b).gap));
    });
  }
  return outcome;
}

template <class Law, class Scheme>
Outcome explicit_steps(int count) {
  const auto add = [](auto& now, const Balls& balls, int key, int a, int b) {
    now.add(key, a, b, closest(balls, a, b), friction);
  };
  return simulate<Contact<Coulomb<>>, Law>(count, 1, add, Scheme{});
}

Outcome implicit_steps(int count, int parts) {
  std::vector<ConvexPair<Coulomb<>>> pairs;
  for_each_contact(row_of(count), [&](int /*key*/, int a, int b) {
    pairs.emplace_back(a, convex::sphere(a == world ? dome : radius), b, convex::sphere(radius),
                       friction);
  });
  const auto add = [&](auto& now, const Balls& /*balls*/, int key, int /*a*/, int /*b*/) {
    now.add(key, pairs[key].contact(now.poses()));
  };
  return simulate<ConvexContact<Coulomb<>>>(count, parts, add, Implicit{});
}

struct Formulation {
  const char* name;
  Outcome (*run)(int count);
};
constexpr std::array formulations{
    Formulation{"lcp", explicit_steps<Exact, Lcp>},
    Formulation{"relaxed", explicit_steps<Relaxed, Auto>},
    Formulation{"exact", explicit_steps<Exact, Auto>},
    Formulation{"implicit", [](int count) { return implicit_steps(count, 1); }},
};
constexpr std::array counts{1, 2, 6, 16, 51};

std::string name_of(const Formulation& formulation, int count) {
  return formulation.name + ("/" + std::to_string(2 * count - 1));
}

void report() {
  std::printf(
      "\nThe velocity error is the largest after %d steps, over %d, against steps of h / 50.\n\n",
      steps, steps);
  std::printf("%8s  %-11s %10s %9s %15s %11s %12s\n", "contacts", "formulation", "us a step",
              "/ exact", "velocity (m/s)", "gap (m)", "unconverged");
  for (const int count : counts) {
    Outcome reference;
    for (const Formulation& formulation : formulations) {
      const double seconds = bench::least_seconds(name_of(formulation, count));
      if (std::isnan(seconds)) continue;
      if (reference.balls.empty()) reference = implicit_steps(count, 50);
      if (reference.unconverged > 0) throw std::runtime_error("the reference run did not converge");
      const Outcome outcome = formulation.run(count);
      double error = 0;
      for (int i = 0; i < count; ++i) {
        error = std::max(
            error, (outcome.balls[i].velocity.linear - reference.balls[i].velocity.linear).norm());
      }
      std::printf("%8d  %-11s %10.1f %9.2f %15.1e %11.1e %12d\n", 2 * count - 1, formulation.name,
                  seconds * 1e6, seconds / bench::least_seconds(name_of(formulations[2], count)),
                  error / steps, outcome.gap_error, outcome.unconverged);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_main(argc, argv, {"--benchmark_repetitions=5"}, [] {
    for (const int count : counts) {
      for (const Formulation& formulation : formulations) {
        bench::add_timed(name_of(formulation, count),
                         [=] { return formulation.run(count).seconds / steps; });
      }
    }
    bench::run_rounds();
    report();
  });
}
