// Bullet's manifolds: their points go into a batch, and the impulses come back to them.
#pragma once

#include <cmath>
#include <vector>

#include "stiction_batch.hpp"
#include "stiction_bodies.hpp"
#include "stiction_point.hpp"
#include "stiction_starts.hpp"

namespace stiction_bullet {

/// The manifolds of one call.
class Contacts {
 public:
  void clear() {
    plain_.clear();
    general_.clear();
  }

  void add(btPersistentManifold& manifold, Bodies& bodies, const btContactSolverInfo& info,
           Batch& batch, Batch& push, stiction::Status& fault) {
    const End a = bodies.end_of(manifold.getBody1(), info, fault);
    const End b = bodies.end_of(manifold.getBody0(), info, fault);
    // As in Bullet, two bodies that can only turn do not collide.
    const auto travels = [](const End& end) { return norm(end.body.mass.inverse_mass) > 0; };
    if (!a.sound || !b.sound || a.index == b.index || !(travels(a) || travels(b))) return;
    for (int i = 0; i < manifold.getNumContacts(); ++i) {
      btManifoldPoint& point = manifold.getContactPoint(i);
      if (point.getDistance() > manifold.getContactProcessingThreshold()) continue;
      Point contact(point, manifold, a, b, info);
      if (!contact.add_to(batch, push, fault)) continue;
      (plain_.size() < batch.plain.size() ? plain_ : general_)
          .push_back({&point, &manifold, contact.start_share()});
    }
  }

  /// Takes the rolling shares from the impulses of a solve, in place of the last step's, which a
  /// rolling body's ever new points lack. Returns whether any has changed by more than 1 %.
  bool update_rolling(Batch& batch) const {
    bool changed = false;
    for (std::size_t i = 0; i < general_.size(); ++i) {
      stiction::Rolling<>& cone = batch.general[i].cone;
      if (cone.rolling == 0) continue;
      const double ratio = rolling_share(batch.general[i].impulse[0]) *
                           general_[i].point->m_combinedRollingFriction / cone.rolling;
      cone.rolling *= ratio;
      cone.spinning *= ratio;
      changed = changed || std::abs(ratio - 1) > 0.01;
    }
    return changed;
  }

  /// For the next warm start, and for whoever reads the manifolds.
  void write(const Batch& batch) const {
    const auto keep = [](btManifoldPoint& point, double normal, double first, double second) {
      point.m_appliedImpulse = btScalar(normal);
      point.m_appliedImpulseLateral1 = btScalar(first);
      point.m_appliedImpulseLateral2 = btScalar(second);
    };
    for (std::size_t i = 0; i < plain_.size(); ++i) {
      const Vector3d& impulse = batch.plain[i].impulse;
      keep(*plain_[i].point, impulse.dot(batch.plain[i].normal),
           impulse.dot(to_eigen(plain_[i].point->m_lateralFrictionDir1)),
           impulse.dot(to_eigen(plain_[i].point->m_lateralFrictionDir2)));
    }
    for (std::size_t i = 0; i < general_.size(); ++i) {
      const auto& impulse = batch.general[i].impulse;
      keep(*general_[i].point, impulse[0], impulse[1], impulse[2]);
    }
  }

  /// Under substeps: replaces the points' own impulses by the starts that were kept for them.
  void recall(const Starts& starts, Batch& batch) const {
    for (std::size_t i = 0; i < plain_.size(); ++i) {
      if (const Starts::Impulse* start = starts.find(plain_[i].name())) {
        batch.plain[i].impulse = start->head<3>().cast<double>();
      }
    }
    for (std::size_t i = 0; i < general_.size(); ++i) {
      if (const Starts::Impulse* start = starts.find(general_[i].name())) {
        batch.general[i].impulse = start->cast<double>();
      }
      batch.general[i].impulse *= general_[i].start_share;
    }
  }

  /// After `write`.
  void keep(const std::vector<Starts::Impulse>& plain, const std::vector<Starts::Impulse>& general,
            Starts& starts) const {
    for (std::size_t i = 0; i < plain_.size(); ++i) starts.keep(plain_[i].name(), plain[i]);
    for (std::size_t i = 0; i < general_.size(); ++i) starts.keep(general_[i].name(), general[i]);
  }

 private:
  struct Source {
    btManifoldPoint* point;
    const btPersistentManifold* manifold;
    double start_share;

    /// Bullet moves points about within a manifold, and their impulses go with them.
    Starts::Name name() const {
      return {manifold,
              {point->m_appliedImpulse, point->m_appliedImpulseLateral1,
               point->m_appliedImpulseLateral2}};
    }
  };

  std::vector<Source> plain_, general_;  ///< In the order of the batch's lists.
};

}  // namespace stiction_bullet
