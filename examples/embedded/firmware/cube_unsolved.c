// No solver. What the others add to this firmware is their code.
#include "cube.h"

int solve_cube(struct Cube* cube, const struct Corner* corners, float step) {
  (void)cube, (void)corners, (void)step;
  return 0;
}
