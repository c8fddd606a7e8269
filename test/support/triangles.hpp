// The ways in which a symmetric matrix may be given.
#pragma once

#include <Eigen/Core>
#include <vector>

namespace test {

/// The whole, each triangle, and each triangle with a whole first block of this size.
inline std::vector<Eigen::MatrixXd> ways_to_store(const Eigen::MatrixXd& a, int block = 2) {
  const Eigen::MatrixXd upper = a.triangularView<Eigen::Upper>();
  Eigen::MatrixXd blocked = upper;
  blocked.topLeftCorner(block, block) = a.topLeftCorner(block, block);
  return {a, upper, upper.transpose(), blocked, blocked.transpose()};
}

}  // namespace test
