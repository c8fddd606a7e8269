// The time of a sweep on two piles, beside Chrono, Bullet and a hand-written loop.
#include <cmath>
#include <stdexcept>

#include "support/race.hpp"
#include "support/rounds.hpp"
#include "sweep/handwritten.hpp"

namespace {

using namespace bench;

/// The relative difference between the impulses of two solvers, after 50 sweeps.
double disagreement(const Scene& scene, const Entrant& first, const Entrant& second) {
  const auto impulses = [&](const Entrant& entrant) {
    const auto solver = entrant.make(scene);
    solver->run({50, 0});
    return solver->answer().impulses;
  };
  const auto x = impulses(first);
  const auto y = impulses(second);
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    difference += dot(x[i] - y[i], x[i] - y[i]);
    size += dot(x[i], x[i]);
  }
  return std::sqrt(difference / size);
}

void compare() {
  const Entrant in_order = list_order();
  const Entrant by_hand{"handwritten", local<Handwritten>()};
  Course small("small", small_pile, 100);
  Course large("large", large_pile, 20);
  if (!(disagreement(small.scene(), in_order, by_hand) < 1e-10)) {
    throw std::runtime_error("the hand-written loop and the library give different impulses");
  }

  Race race;
  for (Course* course : {&small, &large}) {
    race.add(*course, {rigid_double(), rigid_float(), sphere_float(), in_order, by_hand,
                       chrono_psor(), bullet_float(), bullet_double()});
  }
  run_rounds();
  race.print_table();

  const auto ratio = [&](const Course& course, const Entrant& over, const Entrant& under) {
    return race.times(course, over).sweep / race.times(course, under).sweep;
  };
  print_figure("rigid_double_small_vs_chrono", ratio(small, chrono_psor(), rigid_double()));
  print_figure("rigid_float_small_vs_chrono", ratio(small, chrono_psor(), rigid_float()));
  print_figure("rigid_double_large_vs_chrono", ratio(large, chrono_psor(), rigid_double()));
  print_figure("ten_sweeps_large_vs_chrono", race.times(large, chrono_psor()).whole(10) /
                                                 race.times(large, rigid_double()).whole(10));
  print_figure("bytes_per_contact", bytes_a_sweep_reads(large.scene()) /
                                        static_cast<double>(large.scene().contacts.size()));
  print_figure("overhead_vs_handwritten", ratio(small, in_order, by_hand));
}

}  // namespace

int main(int argc, char** argv) {
  return run_main(argc, argv, {"--benchmark_repetitions=15"}, compare);
}
