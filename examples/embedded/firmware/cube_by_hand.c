// Projected Gauss-Seidel for the cube, as one would write it by hand. It checks no input, and
// measures no error.
#include <math.h>

#include "cube.h"

struct Row {
  float jacobian[6], response[6], step, impulse;
};

static void cross(const float* a, const float* b, float* result) {
  for (int k = 0; k < 3; ++k)
    result[k] = a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3];
}

static float rate(const struct Row* row, const float* v) {
  float sum = 0;
#pragma GCC unroll 6
  for (int k = 0; k < 6; ++k) sum += row->jacobian[k] * v[k];
  return sum;
}

static void set_impulse(struct Row* row, float impulse, float* v) {
  const float change = impulse - row->impulse;
  row->impulse = impulse;
#pragma GCC unroll 6
  for (int k = 0; k < 6; ++k) v[k] += row->response[k] * change;
}

static void make_rows(const struct Cube* cube, const struct Corner* corner, struct Row* rows) {
  const float* n = corner->normal;
  const float sign = copysignf(1, n[2]), a = -1 / (sign + n[2]), b = n[0] * n[1] * a;
  const float axes[3][3] = {{n[0], n[1], n[2]},
                            {1 + sign * n[0] * n[0] * a, sign * b, -sign * n[0]},
                            {b, sign + n[1] * n[1] * a, -n[1]}};
  for (int i = 0; i < 3; ++i) {
    struct Row* row = &rows[i];
    const float* turn = row->jacobian + 3;
    cross(corner->arm, axes[i], row->jacobian + 3);
    for (int k = 0; k < 3; ++k) {
      const float* inertia = cube->inverse_inertia[k];
      row->jacobian[k] = axes[i][k];
      row->response[k] = cube->inverse_mass * axes[i][k];
      row->response[3 + k] = inertia[0] * turn[0] + inertia[1] * turn[1] + inertia[2] * turn[2];
    }
    row->step = 1 / rate(row, row->response);
    row->impulse = 0;
  }
  rows[1].step = rows[2].step = rows[1].step < rows[2].step ? rows[1].step : rows[2].step;
}

int solve_cube(struct Cube* cube, const struct Corner* corners, float step) {
  struct Row all[4][3];
  float* const v = cube->velocity;
  for (int i = 0; i < 4; ++i) make_rows(cube, &corners[i], all[i]);
  for (int sweep = 0; sweep < 10; ++sweep) {
    for (int i = 0; i < 4; ++i) {
      struct Row* rows = all[i];
      const float normal =
          rows[0].impulse - rows[0].step * (rate(&rows[0], v) + corners[i].gap / step);
      set_impulse(&rows[0], normal > 0 ? normal : 0, v);
      const float x = rows[1].impulse - rows[1].step * rate(&rows[1], v);
      const float y = rows[2].impulse - rows[2].step * rate(&rows[2], v);
      const float most = corners[i].friction * rows[0].impulse, size = sqrtf(x * x + y * y);
      const float share = size > most ? most / size : 1;
      set_impulse(&rows[1], share * x, v);
      set_impulse(&rows[2], share * y, v);
    }
  }
  return 10;
}
