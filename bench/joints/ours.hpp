// Our stepper on the examples' jointed world.
#pragma once

#include <memory>

#include "joints/scenes.hpp"

namespace bench::joints {

std::unique_ptr<Engine> ours(const Scene& scene, int substeps);
/// Under the default scheme, in double. It takes ball joints, and nothing collides.
std::unique_ptr<Engine> ours_exactly(const Scene& scene, int no_budget);

}  // namespace bench::joints
