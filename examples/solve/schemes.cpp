// The table of schemes, and the choice of a problem type for a file.
#include <stdexcept>

#include "solve/solver.hpp"

namespace example {

const std::vector<Scheme>& schemes() {
  static const std::vector<Scheme> table{
      {"auto", "accelerated sweeps, then Newton and ADMM if those stall", Method::automatic},
      {"accelerated", "coloured Gauss-Seidel with momentum", Method::accelerated},
      {"coloured", "Gauss-Seidel by colours, in SIMD lanes where the file is matrix-free",
       Method::sweeps},
      {"gauss-seidel", "Gauss-Seidel in list order", Method::sweeps, true},
      {"apgd", "accelerated projected gradient descent", Method::apgd},
      {"admm", "proximal ADMM", Method::admm},
      {"newton", "proximal semismooth Newton", Method::newton},
  };
  return table;
}

const Scheme& scheme_for(const std::string& name) {
  for (const Scheme& scheme : schemes()) {
    if (name.empty() || name == scheme.name) return scheme;
  }
  throw std::runtime_error("there is no scheme called " + name);
}

Solver Scheme::make(const File& file, Law law) const {
  const bool planar_rolling = file.dimension == 3 && file.mu_r.size() > 0;
  if (planar_rolling) return any_matrices(file, law, method);
  if (file.form == stiction::fclib::Form::global && file.dimension > 0 && !list_order) {
    Solver solver = (file.dimension == 2 ? planar_bodies : spatial_bodies)(file, law, method);
    if (solver.solve) return solver;
  }
  if (file.dimension == 2) return planar_matrices(file, law, method);
  if (file.dimension == 3) return spatial_matrices(file, law, method);
  return any_matrices(file, law, method);
}

}  // namespace example
