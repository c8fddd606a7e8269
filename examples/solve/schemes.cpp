// The table of schemes. Each `make` function is in a source file of its own.
#include <stdexcept>

#include "solve/solver.hpp"

namespace example {

Solver coloured(const stiction::fclib::File&, Law);
Solver gauss_seidel(const stiction::fclib::File&, Law);
Solver jacobi(const stiction::fclib::File&, Law);

const std::vector<Scheme>& schemes() {
  static const std::vector<Scheme> table{
      {"coloured", "Gauss-Seidel by colours, in SIMD lanes where the file is matrix-free",
       coloured},
      {"gauss-seidel", "Gauss-Seidel in list order", gauss_seidel, true},
      {"jacobi", "Jacobi with the trace rule, halving omega as the paper does", jacobi},
  };
  return table;
}

const Scheme& scheme_for(const stiction::fclib::File& file, const std::string& name) {
  std::string able;
  for (const Scheme& scheme : schemes()) {
    if (file.dimension == 0 && !scheme.every_cone) continue;
    if (name.empty() || name == scheme.name) return scheme;
    able += " " + scheme.name;
  }
  throw std::runtime_error("this file cannot be solved with " + name + ", only with:" + able);
}

}  // namespace example
