// The jointed scenes, and their translation for the peers.
#pragma once

#include "joints/engine.hpp"
#include "support/jointed.hpp"

namespace bench::joints {

struct Scene {
  example::JointedWorld world;
  bool collides;
  int steps;
};

/// Links of 0.5 m and 1 kg with a ball of 100 kg at the end, hung from the world and let go level.
Scene chain(int links);
/// 20 links of 0.1 m and 0.1 kg with a ball of 300 kg, let go 0.3 rad from hanging.
Scene heavy_chain();
/// 32 by 32 balls of 1 kg, 1 m apart, hung by one edge and let go level.
Scene net();
/// Eight, which fall on one another.
Scene ragdolls();

Model model_of(const Scene& scene);

}  // namespace bench::joints
