// Drops a cube on its four corners at eight speeds, and reports its velocities after each solve.
#include "cube.h"

#include "board.hpp"

int main() {
  static constexpr std::array<Corner, 4> corners{{{{0, 0, 1}, {0.5F, 0.5F, -0.5F}, 0, 0.5F},
                                                  {{0, 0, 1}, {-0.5F, 0.5F, -0.5F}, 0, 0.5F},
                                                  {{0, 0, 1}, {-0.5F, -0.5F, -0.5F}, 0, 0.5F},
                                                  {{0, 0, 1}, {0.5F, -0.5F, -0.5F}, 0, 0.5F}}};
  struct {
    std::int32_t sweeps = 0;
    std::array<float, 8> speeds{};
  } report;
  float speed = 0;  // It sticks up to 0.5 m/s.
  for (float& left : report.speeds) {
    Cube cube{1, {{6, 0, 0}, {0, 6, 0}, {0, 0, 6}}, {speed, 0.02F, -1, 0, 0, 0.1F}};
    report.sweeps += board::timed([&] { return solve_cube(&cube, corners.data(), 0.01F); });
    left = cube.velocity[0];
    speed += 0.2F;
  }
  board::report(report);
}
