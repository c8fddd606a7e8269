// A manifold's point as a contact. With the distance φ, slop included, the normal row is
//
//   u = J v + (φ > 0 ? φ : erp φ) / h − restitution × approach + (cfm / h) γ.
//
// Under substeps a plain contact has φ itself for its gap, and the scheme removes the overlap.
//
// Bullet's normal points from its second body to its first, so those are a and b.
#pragma once

#include <Eigen/Geometry>
#include <algorithm>
#include <array>

#include "stiction_batch.hpp"
#include "stiction_bodies.hpp"

namespace stiction_bullet {

/// Bullet bounds rolling and spinning impulses by μ min(γ_n, 1 N s): by this share of μ γ_n.
inline double rolling_share(double normal_impulse) { return 1 / std::max(normal_impulse, 1.0); }

/// The least relative CFM of an anchored point, which costs microns. Rigid anchors that disagree by
/// a rounding error pull against each other, or lose their load, until they slip.
inline constexpr double anchor_cfm = 1e-3;

/// One point of a manifold, between its two ends.
class Point {
 public:
  Point(btManifoldPoint& point, const btPersistentManifold& manifold, const End& a, const End& b,
        const btContactSolverInfo& info)
      : point_(point),
        objects_{manifold.getBody0(), manifold.getBody1()},
        a_(a),
        b_(b),
        info_(info),
        normal_(to_eigen(point.m_normalWorldOnB)),
        arm_a_(to_eigen(point.m_positionWorldOnB - objects_[1]->getWorldTransform().getOrigin())),
        arm_b_(to_eigen(point.m_positionWorldOnA - objects_[0]->getWorldTransform().getOrigin())) {}

  /// Adds the point to `batch`, and a deep overlap to `push` too. Returns false if it is left out.
  bool add_to(Batch& batch, Batch& push, stiction::Status& fault) {
    const double length = normal_.squaredNorm();
    if (!is_finite(length) || length == 0) return refuse(stiction::Code::bad_normal, fault);
    normal_.normalize();
    const double h = info_.m_timeStep;
    const double distance = point_.getDistance() + info_.m_linearSlop;
    const auto [erp, cfm] = softness(fault);
    erp_ = has(BT_CONTACT_FLAG_FRICTION_ANCHOR) ? std::max<double>(erp, info_.m_frictionERP) : erp;
    const double bounce = restitution(fault);
    const Share a = on_a(normal_), b = on_b(normal_);
    const double free = a.times(a_.body.velocity) + b.times(b_.body.velocity) - bounce;
    if (!is_finite(free + distance + erp)) return refuse(stiction::Code::bad_value, fault);
    // No impulse can close or open such a contact, so it may have no solution.
    const double response = a_.response(a) + b_.response(b);
    if (response == 0) return false;

    const double gap = distance > 0 ? distance : erp * distance;
    const bool split = info_.m_splitImpulse != 0 && distance <= 0 &&
                       distance <= info_.m_splitImpulsePenetrationThreshold;
    const double least = has(BT_CONTACT_FLAG_FRICTION_ANCHOR) ? anchor_cfm * response : 0;
    const double compliance = std::max(cfm / h, least);
    if (batch.substepped && is_plain(compliance)) {
      // A rebound goes into the bias, and only if the gap would close in this step.
      const bool hits = bounce > 0 && distance + h * (free + bounce) < 0;
      return add_with_friction(batch, hits ? std::min(distance, 0.0) : distance, hits ? bounce : 0,
                               compliance, fault);
    }
    if (batch.substepped) {
      // There is no second solve for a deep overlap. A spring's force is not capped.
      const double capped = cfm == 0 ? std::max(gap, -h * batch.max_push_speed) : gap;
      return add_with_friction(batch, capped, bounce, compliance, fault);
    }
    if (!add_with_friction(batch, split ? 0 : gap, bounce, compliance, fault)) return false;
    if (split) {
      if (cfm == 0) {
        push.plain.push_back(plain(gap));
      } else {
        push.general.push_back(general(gap / h, cfm / h));
      }
    }
    return true;
  }

  /// Under substeps, after `add_to`: the share of its last impulse that a general contact starts
  /// from. Its bias stays in every sweep, as integral feedback on the overlap. That shakes a tall
  /// stack apart, unless the start loses more than the ERP at each step.
  double start_share() const { return std::clamp(1 - 2 * erp_, 0.0, 1.0); }

 private:
  static bool refuse(stiction::Code code, stiction::Status& fault) {
    fault = {code};
    return false;
  }
  bool has(int flags) const { return (point_.m_contactPointFlags & flags) != 0; }
  bool mode(int flags) const { return (info_.m_solverMode & flags) != 0; }

  /// J of the slip along d.
  Share on_a(const Vector3d& d) const { return {-d, d.cross(arm_a_)}; }
  Share on_b(const Vector3d& d) const { return {d, arm_b_.cross(d)}; }

  struct Softness {
    double erp, cfm;
  };
  /// A stiffness k and a damping c give cfm = 1 / (h k + c) and erp = h k cfm.
  Softness softness(stiction::Status& fault) const {
    Softness soft{info_.m_erp2, info_.m_globalCfm};
    if (has(BT_CONTACT_FLAG_HAS_CONTACT_CFM | BT_CONTACT_FLAG_HAS_CONTACT_ERP)) {
      if (has(BT_CONTACT_FLAG_HAS_CONTACT_ERP)) soft.erp = point_.m_contactERP;
      if (has(BT_CONTACT_FLAG_HAS_CONTACT_CFM)) soft.cfm = point_.m_contactCFM;
    } else if (has(BT_CONTACT_FLAG_CONTACT_STIFFNESS_DAMPING)) {
      const double hk = double{info_.m_timeStep} * point_.m_combinedContactStiffness1;
      soft.cfm = 1 / std::max<double>(hk + point_.m_combinedContactDamping1, SIMD_EPSILON);
      soft.erp = hk * soft.cfm;
    }
    return {soft.erp, non_negative(soft.cfm, stiction::Code::bad_compliance, fault)};
  }

  /// The speed of the rebound, from the velocities before this step's forces.
  double restitution(stiction::Status& fault) const {
    const double e = non_negative(point_.m_combinedRestitution, stiction::Code::bad_value, fault);
    if (e == 0) return 0;
    const auto before = [](const End& end) {
      return end.dynamic == nullptr ? end.body.velocity : Traits::velocity(end.dynamic);
    };
    const double approach = -on_a(normal_).times(before(a_)) - on_b(normal_).times(before(b_));
    return approach > 0 && approach >= info_.m_restitutionVelocityThreshold ? e * approach : 0;
  }

  bool anisotropic(int kind) const {
    return objects_[0]->hasAnisotropicFriction(kind) || objects_[1]->hasAnisotropicFriction(kind);
  }
  /// d, scaled along each body's own axes. A round cone on rows so scaled is an elliptic one.
  btVector3 scaled(btVector3 d, int kind) const {
    for (const btCollisionObject* object : objects_) {
      if (!object->hasAnisotropicFriction(kind)) continue;
      const btMatrix3x3& basis = object->getWorldTransform().getBasis();
      d = basis * (object->getAnisotropicFriction() * (d * basis));
    }
    return d;
  }

  PlainContact plain(double gap) const {
    return {.a = a_.index,
            .b = b_.index,
            .normal = normal_,
            .arm_a = arm_a_,
            .arm_b = arm_b_,
            .gap = gap};
  }
  /// With the normal row only.
  GeneralContact general(double bias, double compliance) const {
    GeneralContact contact{{.a = a_.index, .b = b_.index}};
    contact.block_a.row(0) = on_a(normal_).row();
    contact.block_b.row(0) = on_b(normal_).row();
    contact.bias[0] = bias;
    contact.compliance[0] = compliance;
    return contact;
  }
  void set_row(GeneralContact& contact, int row, const Share& a, const Share& b) const {
    contact.block_a.row(row) = a.row();
    contact.block_b.row(row) = b.row();
    contact.bias[row] += a_.bias(a) + b_.bias(b);
  }

  /// Whether the user has chosen the directions of friction, and the speeds along them.
  bool directed() const {
    return mode(SOLVER_ENABLE_FRICTION_DIRECTION_CACHING) &&
           has(BT_CONTACT_FLAG_LATERAL_FRICTION_INITIALIZED);
  }

  bool is_plain(double compliance) const {
    const double rolling = point_.m_combinedRollingFriction;
    return compliance == 0 && !(is_finite(rolling) && rolling > 0) && !directed() &&
           !has(BT_CONTACT_FLAG_FRICTION_ANCHOR) &&
           !anisotropic(btCollisionObject::CF_ANISOTROPIC_FRICTION);
  }

  bool add_with_friction(Batch& batch, double gap, double bounce, double compliance,
                         stiction::Status& fault) {
    const auto coefficient = [&](double x) {
      return non_negative(x, stiction::Code::bad_cone, fault);
    };
    const double friction = coefficient(point_.m_combinedFriction);
    const double rolling = coefficient(point_.m_combinedRollingFriction);

    // The point's directions say, to its readers too, what its lateral impulses are along.
    btVector3 &t1 = point_.m_lateralFrictionDir1, &t2 = point_.m_lateralFrictionDir2;
    if (!directed()) btPlaneSpace1(to_bullet(normal_), t1, t2);
    Vector3d start(point_.m_appliedImpulse, point_.m_appliedImpulseLateral1,
                   point_.m_appliedImpulseLateral2);
    if (!mode(SOLVER_USE_WARMSTARTING) || !is_finite(start.sum())) start.setZero();

    if (is_plain(compliance)) {
      const auto carried = [](const End& end, const Vector3d& arm) -> Vector3d {
        if (end.dynamic != nullptr) return Vector3d::Zero();
        return end.body.velocity.linear + end.body.velocity.angular.cross(arm);
      };
      PlainContact& contact = batch.plain.emplace_back(plain(gap));
      contact.cone = {friction};
      contact.bias = carried(b_, arm_b_) - carried(a_, arm_a_) - bounce * normal_;
      contact.impulse = start[0] * normal_ + start[1] * to_eigen(t1) + start[2] * to_eigen(t2);
      return true;
    }

    GeneralContact contact = general(gap / info_.m_timeStep - bounce, compliance);
    contact.bias[0] += a_.bias(on_a(normal_)) + b_.bias(on_b(normal_));
    contact.cone.friction = friction;
    contact.impulse.head<3>() = start;
    add_sliding_row(contact, 1, t1, point_.m_contactMotion1, fault);
    if (!directed() || mode(SOLVER_USE_2_FRICTION_DIRECTIONS)) {
      add_sliding_row(contact, 2, t2, point_.m_contactMotion2, fault);
    }
    if (rolling > 0) {
      contact.cone.rolling = rolling_share(start[0]) * rolling;
      contact.cone.spinning =
          rolling_share(start[0]) * coefficient(point_.m_combinedSpinningFriction);
      add_turning_rows(contact);
    }
    if (!is_finite(contact.bias.sum() + contact.block_a.sum() + contact.block_b.sum())) {
      return refuse(stiction::Code::bad_value, fault);
    }
    batch.general.push_back(contact);
    return true;
  }

  void add_sliding_row(GeneralContact& contact, int row, btVector3& direction, double speed,
                       stiction::Status& fault) const {
    double cfm = 0;
    if (directed()) {
      contact.bias[row] = -speed;
      cfm = non_negative(point_.m_frictionCFM, stiction::Code::bad_compliance, fault);
    } else {
      direction = scaled(direction, btCollisionObject::CF_ANISOTROPIC_FRICTION);
      direction -= to_bullet(normal_.dot(to_eigen(direction)) * normal_);
    }
    if (has(BT_CONTACT_FLAG_FRICTION_ANCHOR)) {
      const btVector3 apart = point_.m_positionWorldOnA - point_.m_positionWorldOnB;
      contact.bias[row] += apart.dot(direction) * info_.m_frictionERP / info_.m_timeStep;
      cfm = std::max(cfm, anchor_cfm);
    }
    const Share a = on_a(to_eigen(direction)), b = on_b(to_eigen(direction));
    set_row(contact, row, a, b);
    contact.compliance[row] = cfm * (a_.cfm_scale(a, true) + b_.cfm_scale(b, true));
  }

  void add_turning_rows(GeneralContact& contact) const {
    std::array<btVector3, 2> axes;
    btPlaneSpace1(to_bullet(normal_), axes[0], axes[1]);
    for (int k = 0; k < 3; ++k) {
      const Vector3d axis =
          k == 2 ? normal_
                 : to_eigen(scaled(axes[k], btCollisionObject::CF_ANISOTROPIC_ROLLING_FRICTION));
      set_row(contact, 3 + k, {Vector3d::Zero(), -axis}, {Vector3d::Zero(), axis});
    }
  }

  btManifoldPoint& point_;
  std::array<const btCollisionObject*, 2> objects_;
  const End &a_, &b_;
  const btContactSolverInfo& info_;
  Vector3d normal_, arm_a_, arm_b_;
  double erp_ = 0;
};

}  // namespace stiction_bullet
