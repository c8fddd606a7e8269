// What a rank holds between steps, as plain words of 64 bits for messages and checkpoints.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "silo/silo.hpp"

namespace silo {

struct PebbleRecord {
  std::int64_t name;
  std::array<double, 3> position;
  std::array<double, 4> orientation;  ///< w, x, y, z
  std::array<double, 6> velocity;

  static PebbleRecord of(const Pebble& pebble) {
    const auto& [p, q] = pebble.pose;
    PebbleRecord record{pebble.name, {p.x(), p.y(), p.z()}, {q.w(), q.x(), q.y(), q.z()}, {}};
    for (int k = 0; k < 6; ++k) record.velocity[k] = pebble.velocity[k];
    return record;
  }

  Pebble pebble() const {
    const auto [w, x, y, z] = orientation;
    Pebble result{static_cast<int>(name), {Eigen::Vector3d(position.data()), {w, x, y, z}}};
    for (int k = 0; k < 6; ++k) result.velocity[k] = velocity[k];
    return result;
  }
};

/// A contact's warm start. It travels with the pebble that has the higher name.
struct ForceRecord {
  Key key;
  std::array<double, 3> force;

  constexpr std::int64_t carrier() const { return static_cast<std::int64_t>(key >> 38U) - 1; }
};
static_assert(ForceRecord{contact_key(7, 3, 2), {}}.carrier() == 7);

struct Holdings {
  std::vector<PebbleRecord> pebbles;
  std::vector<ForceRecord> forces;
  std::vector<std::int64_t> discharged;  ///< Names.
};

}  // namespace silo
