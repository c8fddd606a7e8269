// Pours spheres into a box, and draws the pile.
#include <algorithm>
#include <chrono>
#include <string>

#include "pour/pile.hpp"
#include "support/output.hpp"
#include "support/picture.hpp"
#include "support/program.hpp"

namespace {

void draw(const pour::Pile& pile, const std::string& path) {
  example::Frame frame;
  double top = 0;
  for (const pour::Marble& marble : pile.marbles) {
    frame.sphere(marble.position, pour::radius, marble.velocity.norm());
    top = std::max(top, marble.position.z() + pour::radius);
  }
  const Eigen::Vector3d half{pile.width / 2, pile.width / 2, top / 2};
  frame.wire_box(half, half);
  example::write_picture(path, frame, std::to_string(pile.marbles.size()) + " poured spheres");
}

void run(int spheres, double seconds, int sweeps, const std::string& folder) {
  pour::Pile pile(spheres);
  const int steps = std::max(1, static_cast<int>(seconds / pour::Pile::step));
  const auto start = std::chrono::steady_clock::now();
  example::Progress progress("pouring", steps);
  for (int step = 1; step <= steps; ++step) {
    (void)pile.advance(sweeps);
    progress.update(step);
  }
  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;

  const auto contacts = pile.contacts();
  double overlap = 0;
  for (const pour::Contact& contact : contacts) overlap = std::max(overlap, -contact.gap);
  draw(pile, folder + "/pile.png");
  example::print_figure("picture", folder + "/pile.png");
  example::print_figure("spheres", spheres);
  example::print_figure("contacts", contacts.size());
  example::print_figure("max_overlap_in_diameters", overlap / (2 * pour::radius));
  example::print_figure("milliseconds_per_step", spent.count() / steps);
}

}  // namespace

int main(int argc, char** argv) {
  int spheres = 1000;
  double seconds = 2;
  int sweeps = 40;
  return example::Program("pour", "Pours spheres into a box, and draws the pile.")
      .option("--spheres", spheres, "How many", 1, 1'000'000)
      .option("--seconds", seconds, "Simulated time", 0, 1000)
      .option("--sweeps", sweeps, "Sweeps a step", 1, 100'000)
      .run(argc, argv, [&](const std::string& folder) { run(spheres, seconds, sweeps, folder); });
}
