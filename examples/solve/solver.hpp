// A file, a law and a scheme behind one type, so that all three can be chosen at run time.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <string>
#include <vector>

#include "stiction/io/fclib_file.hpp"
#include "stiction/solvers/settings.hpp"

namespace example {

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

using MakeSolver = Solver (*)(const stiction::fclib::File&, Law);

struct Scheme {
  std::string name;
  std::string description;
  MakeSolver make;
  bool every_cone = false;  ///< Takes files with cones beyond the standard's too.
};

/// The first that takes a file is its default.
const std::vector<Scheme>& schemes();

/// The named scheme, or with an empty name the default. Throws if it does not take the file.
const Scheme& scheme_for(const stiction::fclib::File& file, const std::string& name);

}  // namespace example
