// Steps several engines through jointed scenes, and measures their time and how the joints hold.
#pragma once

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "joints/scenes.hpp"

namespace bench::joints {

struct Entrant {
  std::string name;
  std::unique_ptr<Engine> (*make)(const Scene&, int budget);
  int budget;  ///< Iterations or substeps.
  const Scene* scene;
};

/// If the engine refused a step, every figure is NaN.
struct Result {
  Entrant entrant;
  std::string refusal{};  ///< Which step, and why.
  double step_ms = NAN;   ///< The mean, with collision detection.
  double worst_step_ms = NAN;
  double gap_mm = NAN;          ///< The widest between a joint's anchor points, after any step.
  double past_limit_deg = NAN;  ///< The largest angle beyond a joint's limit, after any step.
};

/// A result for each entrant. They take turns, so that a slow spell of the machine hits all alike.
/// Each scene is run `repeats` times from its start. A step's time is its median over those, less
/// the time to read the clock.
std::vector<Result> measure(const std::vector<Entrant>& entrants, int repeats);

}  // namespace bench::joints
