// A joint's rows, limits and motors. Bullet solves each row as
//
//   J (v − v*) + damping J v* = target − cfm N γ,    lower ≤ γ ≤ upper,
//
// where N = J A⁻¹ J'. So its CFM is relative to the row's effective mass, unlike a contact's.
//
// Rows start cold. Under substeps a warm start makes long chains unstable at a high ERP, and a
// joint does not tell its own.
//
// Substeps share one J, while the true one turns. Held to J v = 0, a body that swings would lose
// the part J v of its velocity in each step. So J v follows the value that it has on the bodies'
// glide: from +a at the start of the step to −a at its end, which takes no energy.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "stiction_batch.hpp"
#include "stiction_bodies.hpp"
#include "stiction_glide.hpp"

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
    End a = bodies.end_of(&joint.getRigidBodyA(), info, fault);
    End b = bodies.end_of(&joint.getRigidBodyB(), info, fault);
    if (!a.sound || !b.sound || a.index == b.index) return;
    for (End* end : {&a, &b}) bodies.turn_ahead(*end, batch.look_ahead, info);

    const double damping = batch.substepped ? read_rows_ahead(joint, a, b, batch.look_ahead, info)
                                            : read_rows(joint, info);
    const double strength = joint.getBreakingImpulseThreshold();
    for (const BulletRow& from : rows_) {
      const Share on_a{to_eigen(from.linear_a), to_eigen(from.angular_a)};
      const Share on_b{to_eigen(from.linear_b), to_eigen(from.angular_b)};
      const double free = on_a.times(a.body.velocity) + on_b.times(b.body.velocity);
      const double r = damping * free - from.target;
      if (!is_finite(r + from.ramp)) {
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
      batch.notes.push_back({&joint, from.ramp, from.unbounded() && row.compliance[0] == 0});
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
    // Bullet knows nothing of these two.
    btScalar ramp = 0;   ///< 2 a
    btScalar chord = 0;  ///< The mean of J v, since a pose advances along a chord of its arc.

    bool unbounded() const { return lower <= -SIMD_INFINITY && upper >= SIMD_INFINITY; }
  };

  /// The same after the bodies have glided for `time`. Only a dynamic body may be written to, so
  /// the rows are read with the base where it is, and then turned with it.
  double read_rows_ahead(btTypedConstraint& joint, const End& a, const End& b, btScalar time,
                         const btContactSolverInfo& info) {
    const auto velocity = [](const End& end) {
      return end.dynamic != nullptr ? Traits::velocity(end.dynamic) : end.body.velocity;
    };
    const stiction::Twist<> of_a = velocity(a), of_b = velocity(b);
    const bool a_rides =
        b.dynamic == nullptr ||
        (a.dynamic != nullptr && of_a.angular.squaredNorm() > of_b.angular.squaredNorm());
    btTransform& pose =
        (a_rides ? joint.getRigidBodyA() : joint.getRigidBodyB()).getWorldTransform();
    const btRigidBody& base = a_rides ? joint.getRigidBodyB() : joint.getRigidBodyA();
    // A body's velocity is that of the middle of its last substep.
    const double h = info.m_timeStep, age = h / 2 - time;
    const Glide glide(a_rides ? of_b : of_a, a_rides ? of_a : of_b,
                      to_eigen(pose.getOrigin() - base.getCenterOfMassPosition()), age, h);

    double damping = read_rows(joint, info);
    if (time > 0) {
      rows_now_.swap(rows_);
      const btTransform now = pose;
      pose = btTransform(to_basis(glide.rider_turn(time)) * now.getBasis(),
                         now.getOrigin() + to_bullet(glide.rider_shift(time)));
      damping = read_rows(joint, info);
      pose = now;
      keep_present_errors();
    }

    const btMatrix3x3 turn = to_basis(glide.base_turn(time));
    const stiction::Twist<> first = glide.rider_velocity(time - h / 2),
                            middle = glide.rider_velocity(time),
                            last = glide.rider_velocity(time + h / 2), mean = glide.rider_mean(h);
    Agreement agreement;
    for (BulletRow& row : rows_) {
      for (btVector3* part : {&row.linear_a, &row.angular_a, &row.linear_b, &row.angular_b}) {
        *part = turn * *part;
      }
      const Share on_a{to_eigen(row.linear_a), to_eigen(row.angular_a)};
      const Share on_b{to_eigen(row.linear_b), to_eigen(row.angular_b)};
      const Share& on_rider = a_rides ? on_a : on_b;
      row.ramp = btScalar(on_rider.times(first) - on_rider.times(last));
      row.chord = btScalar(on_rider.times(mean) - on_rider.times(middle));
      if (row.unbounded()) agreement.add(row.ramp / 2, on_a.times(of_a) + on_b.times(of_b));
    }
    const double trust = agreement.trust(a, b, h);
    for (BulletRow& row : rows_) {
      const auto share = btScalar(row.unbounded() ? trust : 1);
      row.ramp *= share;
      row.target += share * row.chord;
    }
    return damping;
  }

  /// For the rows without bounds: a predicted error overshoots at a high ERP. Limits may come and
  /// go among them.
  void keep_present_errors() {
    const auto unbounded = [](const BulletRow& row) { return row.unbounded(); };
    if (std::ranges::count_if(rows_, unbounded) != std::ranges::count_if(rows_now_, unbounded)) {
      return;
    }
    auto now = rows_now_.begin();
    for (BulletRow& row : rows_) {
      if (!row.unbounded()) continue;
      now = std::find_if(now, rows_now_.end(), unbounded);
      row.target = (now++)->target;
    }
  }

  static btMatrix3x3 to_basis(const Eigen::Quaterniond& q) {
    return btMatrix3x3(
        btQuaternion(btScalar(q.x()), btScalar(q.y()), btScalar(q.z()), btScalar(q.w())));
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
