// Seeded numbers that are the same under every standard library.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <random>

namespace test {

class Dice {
 public:
  explicit Dice(std::uint32_t seed) : engine_(seed) {}

  double operator()(double low = -1, double high = 1) {
    return low + (high - low) * static_cast<double>(engine_()) / 4294967296.0;
  }
  int below(int count) { return static_cast<int>(engine_() % static_cast<unsigned>(count)); }

  Eigen::MatrixXd matrix(int rows, int columns) {
    Eigen::MatrixXd result(rows, columns);
    for (int k = 0; k < result.size(); ++k) result.data()[k] = (*this)();
    return result;
  }
  Eigen::MatrixXd positive_definite(int size) {
    const Eigen::MatrixXd root = matrix(size, size);
    return root.lazyProduct(root.transpose()) / size + Eigen::MatrixXd::Identity(size, size);
  }
  Eigen::Vector3d vector() { return {(*this)(), (*this)(), (*this)()}; }
  Eigen::Vector3d direction() { return vector().normalized(); }

 private:
  std::mt19937 engine_;
};

}  // namespace test
