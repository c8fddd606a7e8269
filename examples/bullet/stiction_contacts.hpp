// Bullet's manifolds: their points go into a batch, and the impulses come back to them.
#pragma once

#include <cmath>
#include <vector>

#include "stiction_batch.hpp"
#include "stiction_bodies.hpp"
#include "stiction_point.hpp"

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
      if (!Point(point, manifold, a, b, info).add_to(batch, push, fault)) continue;
      (plain_.size() < batch.plain.size() ? plain_ : general_).push_back(&point);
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
                           general_[i]->m_combinedRollingFriction / cone.rolling;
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
      keep(*plain_[i], impulse.dot(batch.plain[i].normal),
           impulse.dot(to_eigen(plain_[i]->m_lateralFrictionDir1)),
           impulse.dot(to_eigen(plain_[i]->m_lateralFrictionDir2)));
    }
    for (std::size_t i = 0; i < general_.size(); ++i) {
      const auto& impulse = batch.general[i].impulse;
      keep(*general_[i], impulse[0], impulse[1], impulse[2]);
    }
  }

 private:
  std::vector<btManifoldPoint*> plain_, general_;  ///< In the order of the batch's lists.
};

}  // namespace stiction_bullet
