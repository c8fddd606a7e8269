// Siconos' solvers on an FCLIB file.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "fclib/trial.hpp"
#include "stiction/io/fclib_file.hpp"

namespace bench {

inline constexpr std::array siconos_names{"nsgs",        "nsgs_project", "admm",    "admm_balanced",
                                          "admm_global", "newton",       "proximal"};

struct Rival {
  std::string name;  ///< One of siconos_names.
  Prepare prepare;
  double condensing_seconds = 0;  ///< To form W and q of a global file, if the solver needs them.
};

/// Those that take the file, which must outlive them.
std::vector<Rival> siconos_solvers(const stiction::fclib::File& file);

}  // namespace bench
