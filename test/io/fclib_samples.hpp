// Seeded random FCLIB problems, and a folder to write them to.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <random>
#include <string>

#include "stiction/io/fclib_file.hpp"
#include "support/scratch_folder.hpp"

namespace test {

inline void check_refused(const std::function<void()>& action, const std::string& cause) {
  const std::string message = thrown_by(action);
  CHECK_MESSAGE(message.find(cause) != std::string::npos, message, " | expected: ", cause);
}

struct Scratch {
  ScratchFolder owner;
  std::string folder = owner / "";
  std::string file = owner / "problem.hdf5";
};

inline Eigen::MatrixXd dense(const stiction::fclib::Matrix& a) { return a; }
inline stiction::fclib::Matrix sparse(const Eigen::MatrixXd& a) { return a.sparseView(); }

/// Entries in [−1, 1].
inline Eigen::MatrixXd random_matrix(Eigen::Index rows, Eigen::Index columns) {
  static std::mt19937 random(1);
  Eigen::MatrixXd a(rows, columns);
  for (Eigen::Index i = 0; i < a.size(); ++i) {
    a(i) = std::uniform_real_distribution<double>(-1, 1)(random);
  }
  return a;
}
inline Eigen::VectorXd random_vector(Eigen::Index size) { return random_matrix(size, 1); }

inline Eigen::MatrixXd random_positive_definite(Eigen::Index size) {
  const Eigen::MatrixXd a = random_matrix(size, size);
  Eigen::MatrixXd result = a.lazyProduct(a.transpose());
  result.diagonal().array() += static_cast<double>(size);
  return result;
}

/// Dense, and with a positive definite Delassus matrix.
inline stiction::fclib::File random_file(stiction::fclib::Form form, int dimension, int contacts,
                                         int bilateral) {
  const int rows = dimension * contacts;
  stiction::fclib::File file{.form = form, .dimension = dimension};
  file.mu = random_vector(contacts).cwiseAbs();
  file.mu_r = random_vector(dimension == 5 ? contacts : 0).cwiseAbs() / 10;
  if (form == stiction::fclib::Form::local) {
    const Eigen::MatrixXd all = random_positive_definite(rows + bilateral);
    file.W = sparse(all.topLeftCorner(rows, rows));
    file.V = sparse(all.topRightCorner(rows, bilateral));
    file.R = sparse(all.bottomRightCorner(bilateral, bilateral));
    file.q = random_vector(rows);
    file.s = random_vector(bilateral);
  } else {
    const int coordinates = 3 * (rows + bilateral) + 1;
    file.M = sparse(random_positive_definite(coordinates));
    file.H = sparse(random_matrix(coordinates, rows));
    file.G = sparse(random_matrix(coordinates, bilateral));
    file.f = random_vector(coordinates);
    file.w = random_vector(rows) / 10;
    file.b = random_vector(bilateral) / 10;
  }
  return file;
}

}  // namespace test
