#include "solve/make_solver.hpp"

namespace example {

Solver jacobi(const File& file, Law law) {
  using namespace stiction;
  return assembled(file, law, FixedPoint{K<Zero>, B<Trace>});
}

}  // namespace example
