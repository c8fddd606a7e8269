// What an FCLIB file holds, in the format's own symbols. With r in the contacts' cones:
//
//   local    u = W r + V l + q       V' r + R l + s = 0
//   global   M v = H r + G l + f     G' v + b = 0          u = H' v + w
#pragma once

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/SparseCore>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "stiction/core/detail/symmetric_eigen.hpp"
#include "stiction/core/number.hpp"

namespace stiction::fclib {

/// All that goes wrong in this namespace. The message names the file, if any, and the cause.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Matrix = Eigen::SparseMatrix<double>;

enum class Form : std::uint8_t { local, global };

struct Solution {
  Eigen::VectorXd r{};  ///< The contacts' impulses.
  Eigen::VectorXd u{};  ///< Their velocities.
  Eigen::VectorXd v{};  ///< The bodies' velocities; empty in the local form.
  Eigen::VectorXd l{};  ///< The impulses of the bilateral rows.
};

/// Consecutive rows with a cone that the standard format cannot name.
struct Block {
  std::string cone{};
  int rows = 0;
  std::vector<double> parameters{};

  bool operator==(const Block&) const = default;
};

/// What the form does not use stays empty, as do V, R, s, G and b without bilateral rows.
struct File {
  Form form = Form::local;
  /// Rows a contact: 2 or 3, and with `mu_r` 3 in the plane or 5 in space. 0 if `blocks` gives the
  /// cones in place of μ.
  int dimension = 3;
  Eigen::VectorXd mu{}, mu_r{};
  std::vector<Block> blocks{};

  Matrix W{}, V{}, R{};
  Eigen::VectorXd q{}, s{};

  Matrix M{}, H{}, G{};  ///< M holds both its triangles.
  Eigen::VectorXd f{}, w{}, b{};

  std::string title{}, description{}, math_info{};
  std::optional<Solution> solution{};
  std::vector<Solution> guesses{};

  /// The sizes of r and u, of l, and of v.
  Eigen::Index rows() const { return form == Form::local ? q.size() : w.size(); }
  Eigen::Index bilateral_rows() const { return form == Form::local ? s.size() : b.size(); }
  Eigen::Index coordinates() const { return form == Form::local ? 0 : f.size(); }
};

}  // namespace stiction::fclib

namespace stiction::detail {

inline void check_size(std::string_view name, Eigen::Index found, Eigen::Index expected,
                       const char* what = " entries") {
  if (found == expected) return;
  throw fclib::Error("sizes disagree: " + std::string(name) + " has " + std::to_string(found) +
                     what + " where the problem needs " + std::to_string(expected));
}

[[noreturn]] inline void refuse_number(std::string_view name, const double& value, Eigen::Index row,
                                       Eigen::Index column = -1) {
  const std::string place = std::to_string(row) + (column < 0 ? "" : ", " + std::to_string(column));
  throw fclib::Error(std::string(name) + "[" + place + "] is " +
                     (is_nan(value) ? "NaN" : "infinite"));
}

inline void check_vector(std::string_view name, const Eigen::VectorXd& x, Eigen::Index size) {
  check_size(name, x.size(), size);
  for (Eigen::Index i = 0; i < size; ++i) {
    if (!finite(x[i])) refuse_number(name, x[i], i);
  }
}

inline void check_matrix(std::string_view name, const fclib::Matrix& a, Eigen::Index rows,
                         Eigen::Index columns) {
  if (a.size() == 0 && rows * columns == 0) return;
  check_size(name, a.rows(), rows, " rows");
  check_size(name, a.cols(), columns, " columns");
  for (Eigen::Index j = 0; j < columns; ++j) {
    for (fclib::Matrix::InnerIterator it(a, j); it; ++it) {
      if (!finite(it.value())) refuse_number(name, it.value(), it.row(), j);
    }
  }
}

/// The reader has filled in the other triangle of what it reads.
inline void check_whole(std::string_view name, const fclib::Matrix& a, Eigen::Index size) {
  check_matrix(name, a, size, size);
  if (is_triangle(a))
    throw fclib::Error(std::string(name) + " has only one triangle, and needs both");
}

inline void check_friction(std::string_view name, const Eigen::VectorXd& mu, Eigen::Index size) {
  check_vector(name, mu, size);
  for (Eigen::Index i = 0; i < size; ++i) {
    if (mu[i] < 0)
      throw fclib::Error(std::string(name) + "[" + std::to_string(i) + "] is negative");
  }
}

/// Three rows are (n, t, roll) if there is a μ_r, and (n, t1, t2) if not.
inline bool has_rolling(const fclib::File& file) {
  return file.dimension == 5 || (file.dimension == 3 && file.mu_r.size() > 0);
}

/// The rows that the file's cones cover.
inline Eigen::Index check_cones(const fclib::File& file) {
  const int d = file.dimension;
  if (d != 0 && d != 2 && d != 3 && d != 5) {
    throw fclib::Error("spacedim is " + std::to_string(d) + ", and must be 2, 3 or 5");
  }
  check_friction("mu", file.mu, d == 0 ? 0 : file.mu.size());
  check_friction("mu_r", file.mu_r, has_rolling(file) ? file.mu.size() : 0);
  if (d != 0) check_size("blocks", std::ssize(file.blocks), 0);
  Eigen::Index rows = d * file.mu.size();
  for (std::size_t i = 0; i < file.blocks.size(); ++i) {
    const fclib::Block& block = file.blocks[i];
    const auto refuse = [&](const char* cause) {
      throw fclib::Error("block " + std::to_string(i) + cause);
    };
    if (block.rows < 1) refuse(" has no rows");
    if (block.cone.empty()) refuse(" does not name its cone");
    for (const double& parameter : block.parameters) {
      if (is_nan(parameter)) refuse(" has a parameter that is NaN");  // A bound may be infinite.
    }
    rows += block.rows;
  }
  return rows;
}

inline void check_solution(const std::string& name, const fclib::Solution& solution,
                           const fclib::File& file) {
  check_vector(name + "/r", solution.r, file.rows());
  check_vector(name + "/u", solution.u, file.rows());
  check_vector(name + "/v", solution.v, file.coordinates());
  check_vector(name + "/l", solution.l, file.bilateral_rows());
}

}  // namespace stiction::detail

namespace stiction::fclib {

/// Throws unless the sizes agree, every number is finite, no friction is negative and none of M, W
/// and R is a mere triangle.
inline void check(const File& file) {
  const bool local = file.form == Form::local;
  const Eigen::Index rows = detail::check_cones(file);
  const Eigen::Index bilateral = file.bilateral_rows();
  const Eigen::Index coordinates = file.coordinates();
  const Eigen::Index local_rows = local ? rows : 0;
  const Eigen::Index local_bilateral = local ? bilateral : 0;
  detail::check_vector("q", file.q, local_rows);
  detail::check_vector("s", file.s, local_bilateral);
  detail::check_whole("W", file.W, local_rows);
  detail::check_matrix("V", file.V, local_rows, local_bilateral);
  detail::check_whole("R", file.R, local_bilateral);
  detail::check_vector("f", file.f, coordinates);
  detail::check_vector("w", file.w, rows - local_rows);
  detail::check_vector("b", file.b, bilateral - local_bilateral);
  detail::check_whole("M", file.M, coordinates);
  detail::check_matrix("H", file.H, coordinates, rows - local_rows);
  detail::check_matrix("G", file.G, coordinates, bilateral - local_bilateral);
  if (file.solution) detail::check_solution("solution", *file.solution, file);
  for (std::size_t i = 0; i < file.guesses.size(); ++i) {
    detail::check_solution("guesses/" + std::to_string(i + 1), file.guesses[i], file);
  }
}

}  // namespace stiction::fclib
