#include "solve/make_solver.hpp"

namespace example {

using Cone = stiction::Coulomb<double, 2>;

Solver planar_bodies(const File& file, Law law, Method method) {
  return matrix_free<3, Cone, stiction::Free<>>(file, law, method);
}

Solver planar_matrices(const File& file, Law law, Method method) {
  return assembled<Cone, stiction::Free<>>(file, law, method);
}

}  // namespace example
