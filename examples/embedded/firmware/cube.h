// A cube on four contacts, as C and C++ both see it.
#pragma once

// NOLINTBEGIN(*-avoid-c-arrays)
struct Cube {
  float inverse_mass, inverse_inertia[3][3];
  float velocity[6];
};

/// A contact with the ground.
struct Corner {
  float normal[3], arm[3], gap, friction;
};
// NOLINTEND(*-avoid-c-arrays)

#ifdef __cplusplus
extern "C"
#endif
    /// Ten sweeps from no impulses. Returns how many it took.
    int
    solve_cube(struct Cube* cube, const struct Corner* corners, float step);
