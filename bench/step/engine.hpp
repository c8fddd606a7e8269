// What the benchmark asks of an engine. No Eigen type appears here, since the peers are compiled
// for other instruction sets than the rest.
#pragma once

#include <array>
#include <cstddef>
#include <ctime>
#include <memory>
#include <vector>

namespace bench::step {

// In SI units. The floor is z = 0, and no body sleeps.
inline constexpr float time_step = 1.0F / 60;
inline constexpr float gravity = 10;     ///< Down z.
inline constexpr float friction = 0.6F;  ///< Of every pair, the floor included.
inline constexpr float cube_half_side = 0.5F;
inline constexpr float cube_mass = 1;

/// The peers' floor is a box, on which both find a whole manifold in one step.
inline constexpr float floor_half_side = 100;
inline constexpr float floor_half_depth = 1;

using Vector = std::array<float, 3>;

/// At rest.
struct Cube {
  Vector position;
  std::array<float, 4> orientation;  ///< A unit quaternion: x, y, z, w.
};

/// The processor time of this thread, which leaves out what other programs take.
inline double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return double(now.tv_sec) + 1e-9 * double(now.tv_nsec);
}

class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// Finds the contacts and advances by `time_step`, on the calling thread. Returns the solver's
  /// part of that in `thread_seconds`, or NaN if it is unknown.
  virtual double step() = 0;
  virtual Vector position(std::size_t cube) const = 0;
  virtual Vector velocity(std::size_t cube) const = 0;
};

/// The solver's time is that in `solveGroup`: set-up, iterations and write-back.
std::unique_ptr<Engine> bullet(const std::vector<Cube>& cubes, int iterations);
/// The solver's time is that of the velocity and position iterations. It lacks the set-up, which
/// Jolt does during collision detection.
std::unique_ptr<Engine> jolt(const std::vector<Cube>& cubes, int velocity_steps);
std::unique_ptr<Engine> ours(const std::vector<Cube>& cubes, int substeps);

}  // namespace bench::step
