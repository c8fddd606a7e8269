// One rank's region of the silo. Before a step it borrows ghosts of the pebbles within reach, and
// after it hands on those that have crossed the cut, with their contacts' forces.
#pragma once

#include <Eigen/Geometry>
#include <algorithm>
#include <array>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "silo/ranks/cut.hpp"
#include "silo/ranks/records.hpp"
#include "stiction/mpi/solve.hpp"

namespace silo {

/// All but `holdings()` is collective.
class Region {
 public:
  /// `start` may be any share of the pebbles, each with its forces.
  Region(const Ranks& ranks, Silo scene, Holdings start)
      : ranks_(&ranks),
        scene_(std::move(scene)),
        own_(std::move(start)),
        cut_(ranks, own_.pebbles) {
    migrate();
    migrations = 0;
  }

  example::StepFigures advance() {
    load_scene();
    const auto figures = scene_.take_step(mpi::Distributed{MPI_COMM_WORLD, ids_},
                                          static_cast<int>(own_.pebbles.size()));
    unload_scene();
    if (++steps_since_cut_ >= 5 && imbalance() > 1.1) {
      cut_ = Cut(*ranks_, own_.pebbles);
      steps_since_cut_ = 0;
      ++recuts;
    }
    migrate();
    return figures;
  }

  /// The most pebbles on a rank, over the mean rounded up.
  double imbalance() const {
    const std::array count{static_cast<double>(own_.pebbles.size())};
    const double even = std::ceil(ranks_->reduce(count)[0] / ranks_->size());
    return even == 0 ? 1 : ranks_->reduce(count, MPI_MAX)[0] / even;
  }

  struct Census {
    double lost, duplicated;
  };
  /// Each name below `spheres` should be in the silo or among the discharged, once.
  Census census(int spheres) const {
    auto names = ranks_->deliver<std::int64_t>([&](const auto& send) {
      const auto report = [&](std::int64_t name) {
        send(static_cast<int>(static_cast<std::uint64_t>(name) % ranks_->size()), name);
      };
      for (const PebbleRecord& pebble : own_.pebbles) report(pebble.name);
      for (const std::int64_t name : own_.discharged) report(name);
    });
    const auto reported = static_cast<double>(names.size());
    std::erase_if(names, [&](std::int64_t name) { return name < 0 || name >= spheres; });
    std::ranges::sort(names);
    const auto distinct =
        static_cast<double>(std::unique(names.begin(), names.end()) - names.begin());
    const auto [all_reported, all_distinct] = ranks_->reduce(std::array{reported, distinct});
    return {spheres - all_distinct, all_reported - all_distinct};
  }

  const Holdings& holdings() const { return own_; }

  double migrations = 0;  ///< Pebbles that this rank has handed on.
  int recuts = 0;

 private:
  using Box = Eigen::AlignedBox3d;

  /// It holds the sphere in which the step looks for the pebble's neighbours.
  Box reach_of(const PebbleRecord& pebble) const {
    const auto& settings = scene_.stepper.settings;
    const double speed =
        Eigen::Vector3d(pebble.velocity.data()).norm() + step * settings.gravity.norm();
    const Eigen::Vector3d half =
        Eigen::Vector3d::Constant((diameter + settings.margin) / 2 + step * speed);
    const Eigen::Vector3d centre(pebble.position.data());
    return {centre - half, centre + half};
  }

  std::vector<PebbleRecord> borrow_ghosts() const {
    Box own;
    for (const PebbleRecord& pebble : own_.pebbles) own.extend(reach_of(pebble));
    static_assert(sizeof(Box) == 6 * sizeof(double));
    std::vector<Box> boxes(ranks_->size());
    MPI_Allgather(&own, 6, MPI_DOUBLE, boxes.data(), 6, MPI_DOUBLE, MPI_COMM_WORLD);
    return ranks_->deliver<PebbleRecord>([&](const auto& send) {
      for (int rank = 0; rank < ranks_->size(); ++rank) {
        if (rank == ranks_->rank() || !own.intersects(boxes[rank])) continue;
        for (const PebbleRecord& pebble : own_.pebbles) {
          if (reach_of(pebble).intersects(boxes[rank])) send(rank, pebble);
        }
      }
    });
  }

  void load_scene() {
    scene_.pebbles.clear();
    ids_.clear();
    const auto hold = [&](const PebbleRecord& record, bool ghost) {
      scene_.pebbles.push_back(record.pebble());
      ids_.push_back({static_cast<std::uint64_t>(record.name), ghost});
    };
    for (const PebbleRecord& record : own_.pebbles) hold(record, false);
    for (const PebbleRecord& record : borrow_ghosts()) hold(record, true);

    struct Carried {
      Key key;
      Wrench<> value;
    };
    std::vector<Carried> carried;
    for (const auto& [key, force] : own_.forces)
      carried.push_back({key, {Eigen::Vector3d(force.data())}});
    example::require(scene_.stepper.remember(carried));
  }

  void unload_scene() {
    scene_.pebbles.resize(own_.pebbles.size());
    own_.pebbles.clear();
    for (const Pebble& pebble : scene_.pebbles) {
      if (has_left(pebble)) {
        own_.discharged.push_back(pebble.name);
      } else {
        own_.pebbles.push_back(PebbleRecord::of(pebble));
      }
    }
    own_.forces.clear();
    for (const auto& contact : scene_.stepper.contacts().entries()) {
      const Eigen::Vector3d& force = contact.value.force;
      if (!force.isZero(0)) own_.forces.push_back({contact.key, {force.x(), force.y(), force.z()}});
    }
  }

  void migrate() {
    std::unordered_map<std::int64_t, int> homes;
    for (const PebbleRecord& pebble : own_.pebbles) {
      const int home = homes[pebble.name] = cut_.rank_of(pebble.position);
      if (home != ranks_->rank()) ++migrations;
    }
    own_.forces = ranks_->deliver<ForceRecord>([&](const auto& send) {
      for (const ForceRecord& force : own_.forces) {
        if (const auto home = homes.find(force.carrier()); home != homes.end())
          send(home->second, force);
      }
    });
    own_.pebbles = ranks_->deliver<PebbleRecord>([&](const auto& send) {
      for (const PebbleRecord& pebble : own_.pebbles) send(homes[pebble.name], pebble);
    });
    // Pebbles that were poured together stay close in memory.
    std::ranges::sort(own_.pebbles, {}, &PebbleRecord::name);
  }

  const Ranks* ranks_;
  Silo scene_;
  Holdings own_;
  Cut cut_;
  std::vector<mpi::BodyId> ids_;
  int steps_since_cut_ = 0;
};

}  // namespace silo
