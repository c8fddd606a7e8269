// A joint's rows, limits and motors. Bullet solves each row as
//
//   J (v − v*) + damping J v* = target − cfm N γ,    lower ≤ γ ≤ upper,
//
// where N = J A⁻¹ J'. So its CFM is relative to the row's effective mass, unlike a contact's.
//
// Rows start cold. Under substeps a warm start makes long chains unstable at a high ERP, and a
// joint does not tell its own.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "stiction_batch.hpp"
#include "stiction_bodies.hpp"

namespace stiction_bullet {

/// The joints of one call.
class Joints {
 public:
  void clear() { sources_.clear(); }

  void add(btTypedConstraint& joint, Bodies& bodies, const btContactSolverInfo& info, Batch& batch,
           stiction::Status& fault) {
    joint.buildJacobian();
    joint.internalSetAppliedImpulse(0);
    if (btJointFeedback* feedback = joint.getJointFeedback()) {
      feedback->m_appliedForceBodyA.setZero();
      feedback->m_appliedTorqueBodyA.setZero();
      feedback->m_appliedForceBodyB.setZero();
      feedback->m_appliedTorqueBodyB.setZero();
    }
    if (!joint.isEnabled()) return;
    const End a = bodies.end_of(&joint.getRigidBodyA(), info, fault);
    const End b = bodies.end_of(&joint.getRigidBodyB(), info, fault);
    if (!a.sound || !b.sound || a.index == b.index) return;

    const double damping = read_rows_ahead(joint, a, b, batch.look_ahead, info);
    const double strength = joint.getBreakingImpulseThreshold();
    for (const BulletRow& from : rows_) {
      const Share on_a{to_eigen(from.linear_a), to_eigen(from.angular_a)};
      const Share on_b{to_eigen(from.linear_b), to_eigen(from.angular_b)};
      const double free = on_a.times(a.body.velocity) + on_b.times(b.body.velocity);
      const double r = damping * free - from.target;
      if (!is_finite(r)) {
        fault = {stiction::Code::bad_value};
        continue;
      }
      if (is_nan(from.lower) || is_nan(from.upper) || from.lower > from.upper) {
        fault = {stiction::Code::bad_cone};
        continue;
      }
      // No impulse can move such a row, so it may have no solution.
      if (a.response(on_a) + b.response(on_b) == 0) continue;

      JointRow row{{.a = a.index, .b = b.index, .block_a = on_a.row(), .block_b = on_b.row()}};
      row.cone = {from.lower, from.upper};
      if (is_finite(strength)) {
        const double most = std::max(strength, 0.0);
        row.cone = {std::clamp(row.cone.lower, -most, most),
                    std::clamp(row.cone.upper, -most, most)};
      }
      row.bias[0] = r - free + a.bias(on_a) + b.bias(on_b);
      row.compliance[0] = non_negative(from.cfm, stiction::Code::bad_compliance, fault) *
                          (a.cfm_scale(on_a, false) + b.cfm_scale(on_b, false));
      batch.rows.push_back(row);
      sources_.push_back(&joint);
    }
  }

  /// Reports the forces, and breaks the joints in which a row has reached the threshold.
  void write(const Batch& batch, const btContactSolverInfo& info) const {
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      btTypedConstraint& joint = *sources_[i];
      const JointRow& row = batch.rows[i];
      const double impulse = row.impulse[0];
      if (btJointFeedback* feedback = joint.getJointFeedback()) {
        const auto force = [&](const auto& block, int first) {
          const Vector3d axis(block[first], block[first + 1], block[first + 2]);
          return to_bullet(impulse / info.m_timeStep * axis);
        };
        const btRigidBody &a = joint.getRigidBodyA(), &b = joint.getRigidBodyB();
        feedback->m_appliedForceBodyA += force(row.block_a, 0) * a.getLinearFactor();
        feedback->m_appliedTorqueBodyA += force(row.block_a, 3) * a.getAngularFactor();
        feedback->m_appliedForceBodyB += force(row.block_b, 0) * b.getLinearFactor();
        feedback->m_appliedTorqueBodyB += force(row.block_b, 3) * b.getAngularFactor();
      }
      joint.internalSetAppliedImpulse(btScalar(impulse));
      const double strength = joint.getBreakingImpulseThreshold();
      if (is_finite(strength) && std::abs(impulse) >= strength) joint.setEnabled(false);
    }
  }

 private:
  struct BulletRow {
    btVector3 linear_a{0, 0, 0}, angular_a{0, 0, 0}, linear_b{0, 0, 0}, angular_b{0, 0, 0};
    btScalar target = 0, cfm = 0, lower = -SIMD_INFINITY, upper = SIMD_INFINITY;

    bool unbounded() const { return lower <= -SIMD_INFINITY && upper >= SIMD_INFINITY; }
  };

  /// The same at the poses that the dynamic bodies will have after coasting for `time`. Rows
  /// without bounds keep their present error: a predicted one overshoots at a high ERP.
  double read_rows_ahead(btTypedConstraint& joint, const End& a, const End& b, btScalar time,
                         const btContactSolverInfo& info) {
    if (time == 0) return read_rows(joint, info);
    read_rows(joint, info);
    rows_now_.swap(rows_);
    const auto coast = [&](btRigidBody& body) {
      const btTransform now = body.getWorldTransform();
      btTransformUtil::integrateTransform(now, body.getLinearVelocity(), body.getAngularVelocity(),
                                          time, body.getWorldTransform());
      return now;
    };
    btRigidBody &first = joint.getRigidBodyA(), &second = joint.getRigidBodyB();
    const btTransform pose_a = a.dynamic != nullptr ? coast(first) : btTransform::getIdentity();
    const btTransform pose_b = b.dynamic != nullptr ? coast(second) : btTransform::getIdentity();
    const double damping = read_rows(joint, info);
    if (a.dynamic != nullptr) first.getWorldTransform() = pose_a;
    if (b.dynamic != nullptr) second.getWorldTransform() = pose_b;
    if (rows_now_.size() != rows_.size()) return damping;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (rows_[i].unbounded() && rows_now_[i].unbounded()) rows_[i].target = rows_now_[i].target;
    }
    return damping;
  }

  /// Has the joint fill `rows_`. Returns its damping.
  double read_rows(btTypedConstraint& joint, const btContactSolverInfo& info) {
    btTypedConstraint::btConstraintInfo1 size{};
    joint.getInfo1(&size);
    rows_.assign(std::max(size.m_numConstraintRows, 0), {});
    if (rows_.empty()) return 1;
    rows_[0].cfm = info.m_globalCfm;  // Bullet gives it to the first row only.
    btTypedConstraint::btConstraintInfo2 places{.fps = 1 / info.m_timeStep,
                                                .erp = info.m_erp,
                                                .m_J1linearAxis = rows_[0].linear_a,
                                                .m_J1angularAxis = rows_[0].angular_a,
                                                .m_J2linearAxis = rows_[0].linear_b,
                                                .m_J2angularAxis = rows_[0].angular_b,
                                                .rowskip = sizeof(BulletRow) / sizeof(btScalar),
                                                .m_constraintError = &rows_[0].target,
                                                .cfm = &rows_[0].cfm,
                                                .m_lowerLimit = &rows_[0].lower,
                                                .m_upperLimit = &rows_[0].upper,
                                                .m_numIterations = info.m_numIterations,
                                                .m_damping = info.m_damping};
    joint.getInfo2(&places);
    return places.m_damping;
  }

  std::vector<BulletRow> rows_, rows_now_;
  std::vector<btTypedConstraint*> sources_;  ///< Of each row of the batch.
};

}  // namespace stiction_bullet
