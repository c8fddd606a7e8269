// The examples' scenes of boxes, as lists of cubes that any engine can take.
#pragma once

#include <vector>

#include "step/engine.hpp"

namespace bench::step {

struct Scene {
  std::vector<Cube> cubes;  ///< The top one last.
  int steps;
};

/// One cube thick, with neighbours touching.
Scene pyramid(int base);
/// 20 layers of 5 by 5 cubes, apart and turned at random, which fall.
Scene heap(unsigned seed);
/// 20 cubes, each off centre by up to 2 cm.
Scene tower();

}  // namespace bench::step
