// A file, a law and a scheme behind one type, so that all three can be chosen at run time.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "stiction/io/fclib_file.hpp"
#include "stiction/solvers/settings.hpp"

namespace example {

using stiction::fclib::File;

enum class Law : bool { exact, relaxed };

struct Attempt {
  stiction::Result<> result;
  Eigen::VectorXd impulses;
};

struct Solver {
  std::string layout;  ///< "matrix-free" or "assembled"
  /// Each call goes on from the impulses of the last.
  std::function<Attempt(const stiction::Settings<>&)> solve;
};

/// The file's own equations, which no solver has a part in.
struct Judge {
  std::function<double(const Eigen::VectorXd& impulses)> standard_error;
  std::function<stiction::fclib::Solution(const Eigen::VectorXd& impulses)> solution;
};

/// Keeps a reference to the file.
Judge judge_of(const stiction::fclib::File& file, Law law);

enum class Method : std::uint8_t { automatic, accelerated, sweeps, apgd, admm, newton };

// One for each problem type. Those on bodies give no `solve` if the file does not fit.
Solver planar_bodies(const File& file, Law law, Method method);
Solver spatial_bodies(const File& file, Law law, Method method);
Solver planar_matrices(const File& file, Law law, Method method);
Solver spatial_matrices(const File& file, Law law, Method method);
Solver any_matrices(const File& file, Law law, Method method);

struct Scheme {
  std::string name;
  std::string description;
  Method method;
  bool list_order = false;  ///< Takes the file as matrices, which are swept in list order.

  Solver make(const File& file, Law law) const;
};

const std::vector<Scheme>& schemes();

/// The named scheme, or with an empty name the default.
const Scheme& scheme_for(const std::string& name);

}  // namespace example
