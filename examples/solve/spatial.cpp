#include "solve/make_solver.hpp"

namespace example {

using namespace stiction;

Solver spatial_bodies(const File& file, Law law, Method method) {
  return matrix_free<6, Coulomb<>, Rolling<double, 5>, Free<>>(file, law, method);
}

Solver spatial_matrices(const File& file, Law law, Method method) {
  return assembled<Coulomb<>, Free<>>(file, law, method);
}

}  // namespace example
