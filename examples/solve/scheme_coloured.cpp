#include "solve/make_solver.hpp"

namespace example {

Solver coloured(const File& file, Law law) {
  return matrix_free(file, law, stiction::FixedPoint{});
}

}  // namespace example
