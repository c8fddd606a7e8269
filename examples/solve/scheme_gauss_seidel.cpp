#include "solve/make_solver.hpp"

namespace example {

Solver gauss_seidel(const File& file, Law law) {
  using namespace stiction;
  return solver_under<types::EveryCone>(law, file, FixedPoint{K<Lower>});
}

}  // namespace example
