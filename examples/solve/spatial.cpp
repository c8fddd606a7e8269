#include "solve/make_solver.hpp"

namespace example {

namespace st = stiction;

Solver spatial_bodies(const File& file, Law law, Method method) {
  return matrix_free<6, st::Coulomb<>, st::Rolling<double, 5>, st::Free<>>(file, law, method);
}

Solver spatial_matrices(const File& file, Law law, Method method) {
  return assembled<st::Coulomb<>, st::Free<>>(file, law, method);
}

}  // namespace example
