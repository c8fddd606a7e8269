// One rank's box of the face-centred cubic pile of support/scene.hpp, made without the rest of it.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "stiction/bodies/sphere.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/mpi/solve.hpp"

namespace bench {

class PilePart {
 public:
  using Marble = stiction::Body<stiction::SphereMass<>>;
  using Touch = stiction::SphereContact<stiction::Coulomb<>>;
  using Cell = std::array<int, 3>;
  static constexpr double step = 0.01;

  /// The pile is `side` marbles wide and high, and cut into boxes[k] parts along axis k. A rank has
  /// its marbles' contacts with those below and before them.
  PilePart(int side, const Cell& boxes, int rank) : side_(side) {
    const Cell box{rank % boxes[0], rank / boxes[0] % boxes[1], rank / boxes[0] / boxes[1]};
    for (int k = 0; k < 3; ++k) {
      first_[k] = box[k] * side / boxes[k];
      last_[k] = (box[k] + 1) * side / boxes[k];
    }
    problem.reserve(6 * (last_[0] - first_[0]) * (last_[1] - first_[1]) * (last_[2] - first_[2]));
    for (int z = first_[2]; z < last_[2]; ++z) {
      for (int y = first_[1]; y < last_[1]; ++y) {
        for (int x = first_[0]; x < last_[0]; ++x) add({x, y, z});
      }
    }
    places_ = {};
    reset();
  }

  /// Back to free fall, and a cold start.
  void reset() {
    for (Marble& marble : marbles) marble.velocity = {.linear = {0, 0, -9.81 * step}};
    problem.clear_impulses();
  }

  std::vector<Marble> marbles;
  std::vector<stiction::mpi::BodyId> ids;
  stiction::Problem<Marble, Touch, stiction::Relaxed> problem;

 private:
  static constexpr double radius = 0.013;
  static constexpr double pitch = 2 * radius * 0.999;

  bool exists(const Cell& c) const {
    const int width = side_ - c[2] % 2;
    return c[0] >= 0 && c[1] >= 0 && c[2] >= 0 && c[0] < width && c[1] < width;
  }
  static Eigen::Vector3d centre(const Cell& c) {
    return pitch *
           Eigen::Vector3d(c[0] + c[2] % 2 / 2.0, c[1] + c[2] % 2 / 2.0, c[2] * std::sqrt(0.5));
  }

  int place_of(const Cell& c) {
    const std::uint64_t id = (std::uint64_t{1} * c[2] * side_ + c[1]) * side_ + c[0];
    const auto [entry, is_new] = places_.try_emplace(id, static_cast<int>(marbles.size()));
    if (is_new) {
      bool ghost = false;
      for (int k = 0; k < 3; ++k) ghost |= c[k] < first_[k] || c[k] >= last_[k];
      ids.push_back({id, ghost});
      marbles.push_back({stiction::SphereMass<>::solid(0.01, radius)});
    }
    return entry->second;
  }

  void add(const Cell& c) {
    if (!exists(c)) return;
    const auto [x, y, z] = c;
    const int b = place_of(c);
    const auto touch = [&](int a, const Eigen::Vector3d& normal) {
      problem.add(Touch{a, b, normal, pitch / 2, pitch / 2, pitch - 2 * radius, {0.3}});
    };
    if (z == 0) touch(stiction::world, Eigen::Vector3d::UnitZ());
    const int i = x - 1 + z % 2;
    const int j = y - 1 + z % 2;
    for (const Cell& other : {Cell{i, j, z - 1}, Cell{i + 1, j, z - 1}, Cell{i, j + 1, z - 1},
                              Cell{i + 1, j + 1, z - 1}, Cell{x, y - 1, z}, Cell{x - 1, y, z}}) {
      if (exists(other)) touch(place_of(other), (centre(c) - centre(other)).normalized());
    }
  }

  int side_;
  Cell first_{}, last_{};
  std::unordered_map<std::uint64_t, int> places_;
};

}  // namespace bench
