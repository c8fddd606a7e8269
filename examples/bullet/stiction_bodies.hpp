// Bullet's bodies as stiction's. Only dynamic bodies are handed over or written to. The others are
// shared between islands, and so between threads: their velocity goes into a constraint's bias.
#pragma once

#include <btBulletDynamicsCommon.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "stiction/bodies/rigid.hpp"
#include "stiction/bodies/traits.hpp"
#include "stiction/core/status.hpp"

inline Eigen::Vector3d to_eigen(const btVector3& v) { return {v.x(), v.y(), v.z()}; }
inline btVector3 to_bullet(const Eigen::Vector3d& v) {
  return {btScalar(v.x()), btScalar(v.y()), btScalar(v.z())};
}

template <>
struct stiction::BodyTraits<btRigidBody*> {
  /// F A⁻¹ F, where F holds the linear and angular factors. The tensor is rebuilt in double: in
  /// float, rounding can turn a zero inverse moment negative.
  static LockedMass<> mass(const btRigidBody* body) {
    return mass_in(body, body->getWorldTransform().getBasis());
  }
  static LockedMass<> mass_in(const btRigidBody* body, const btMatrix3x3& basis) {
    const Eigen::Vector3d m = body->getInvMass() * to_eigen(body->getLinearFactor()).cwiseAbs2();
    const Eigen::Vector3d moments = to_eigen(body->getInvInertiaDiagLocal());
    const Eigen::Vector3d turn = to_eigen(body->getAngularFactor());
    const auto w = [&](int i, int j) {
      double sum = 0;
      for (int k = 0; k < 3; ++k) sum += moments[k] * basis[i][k] * basis[j][k];
      return turn[i] * turn[j] * sum;
    };
    return {{m[0], m[1], m[2]}, {w(0, 0), w(1, 1), w(2, 2), w(0, 1), w(0, 2), w(1, 2)}};
  }
  static Twist<> velocity(const btRigidBody* body) {
    return {to_eigen(body->getLinearVelocity()), to_eigen(body->getAngularVelocity())};
  }
  static void set_velocity(btRigidBody* body, const Twist<>& v) {
    body->setLinearVelocity(to_bullet(v.linear));
    body->setAngularVelocity(to_bullet(v.angular));
  }
};

namespace stiction_bullet {

using Eigen::Vector3d;
using Body = stiction::Body<stiction::LockedMass<>>;
using Traits = stiction::BodyTraits<btRigidBody*>;

/// |x| as an integer, in the same order, with NaN above infinity. -ffast-math folds std::isfinite
/// to true, but can assume nothing of a volatile.
inline std::uint64_t magnitude_bits(double x) {
  const volatile auto bits = std::bit_cast<std::uint64_t>(x);
  return bits << 1U >> 1U;
}
inline constexpr std::uint64_t infinity_bits = 0x7FF0'0000'0000'0000;
inline bool is_finite(double x) { return magnitude_bits(x) < infinity_bits; }
inline bool is_nan(double x) { return magnitude_bits(x) > infinity_bits; }

/// A coefficient that is negative or not finite counts as 0, and is reported as `code`.
inline double non_negative(double x, stiction::Code code, stiction::Status& fault) {
  if (is_finite(x) && x >= 0) return x;
  fault = {code};
  return 0;
}

/// One body's share of a row of J.
struct Share {
  Vector3d linear, angular;

  double times(const stiction::Twist<>& v) const {
    return linear.dot(v.linear) + angular.dot(v.angular);
  }
  Eigen::Matrix<double, 1, 6> row() const {
    return {linear[0], linear[1], linear[2], angular[0], angular[1], angular[2]};
  }
};

/// One end of a constraint.
struct End {
  int index = stiction::world;
  const btRigidBody* dynamic = nullptr;  ///< Null where the index is the world.
  Body body;                             ///< A⁻¹ and v*. A kinematic body has only the velocity.
  bool sound = true;                     ///< If not, its constraints are left out.

  /// The part of J v that the solve does not see.
  double bias(const Share& j) const { return dynamic == nullptr ? j.times(body.velocity) : 0; }

  /// J A⁻¹ J', or 0 where only rounding keeps it from 0, as along a locked axis.
  double response(const Share& j) const {
    if (dynamic == nullptr) return 0;
    const auto& [m, w] = body.mass;
    const stiction::Vec<double, 6> p{j.linear[0],  j.linear[1],  j.linear[2],
                                     j.angular[0], j.angular[1], j.angular[2]};
    const double along = dot(p, body.mass.respond(p));
    const double most = (m[0] + m[1] + m[2]) * j.linear.squaredNorm() +
                        (w[0] + w[1] + w[2]) * j.angular.squaredNorm();
    constexpr double locked = 1e-8;  // A row within 1e-4 rad of a locked axis.
    return along > locked * most ? along : 0;
  }

  /// The J A⁻¹ J' that Bullet's CFM is relative to. A joint's counts neither factor, and that of
  /// friction only the angular one.
  double cfm_scale(const Share& j, bool angular_factor) const {
    if (dynamic == nullptr) return 0;
    btVector3 turn = dynamic->getInvInertiaTensorWorld() * to_bullet(j.angular);
    if (angular_factor) turn *= dynamic->getAngularFactor();
    return dynamic->getInvMass() * j.linear.squaredNorm() +
           std::max(j.angular.dot(to_eigen(turn)), 0.0);
  }
};

/// The dynamic bodies of one call. Bullet's bodies keep their old velocities until `write`.
class Bodies {
 public:
  void clear() {
    sources_.clear();
    ends_.clear();
  }

  /// Adds the object if it is dynamic and new. Its index is kept in its companion id, which Bullet
  /// sets aside for the solver.
  End end_of(const btCollisionObject* object, const btContactSolverInfo& info,
             stiction::Status& fault) {
    auto* body = const_cast<btRigidBody*>(btRigidBody::upcast(object));
    if (body == nullptr || (body->isStaticObject() && !body->isKinematicObject())) return {};
    if (body->isKinematicObject() || magnitude_bits(body->getInvMass()) == 0) {
      return {.body = {.velocity = Traits::velocity(body)}};
    }
    const auto known = static_cast<std::size_t>(body->getCompanionId());
    if (known < sources_.size() && sources_[known] == body) return ends_[known];

    End end{static_cast<int>(ends_.size()), body, {Traits::mass(body), free_velocity(*body, info)}};
    if (const stiction::Code code = check(end.body); code != stiction::Code::ok) {
      fault = {code, body->getWorldArrayIndex()};
      end.sound = false;
    }
    body->setCompanionId(end.index);
    sources_.push_back(body);
    return ends_.emplace_back(end);
  }

  /// Takes a body's inertia and gyroscopic terms at the orientation that it will have after `time`,
  /// as its joints' rows are. Otherwise a pull along a thin bar would spin it about its length.
  void turn_ahead(End& end, btScalar time, const btContactSolverInfo& info) {
    if (end.dynamic == nullptr || time == 0) return;
    btTransform turn;
    btTransformUtil::integrateTransform(btTransform::getIdentity(), {0, 0, 0},
                                        end.dynamic->getAngularVelocity(), time, turn);
    const btMatrix3x3 basis = turn.getBasis() * end.dynamic->getWorldTransform().getBasis();
    const Body turned{Traits::mass_in(end.dynamic, basis),
                      free_velocity(*end.dynamic, info, turn.getBasis())};
    if (check(turned) == stiction::Code::ok) ends_[end.index].body = end.body = turned;
  }

  /// A body that is not sound keeps its place, as one that nothing moves.
  void copy_to(std::vector<Body>& bodies) const {
    bodies.clear();
    for (const End& end : ends_) bodies.push_back(end.sound ? end.body : Body{});
  }

  void write(const std::vector<Body>& solved) const {
    for (const End& end : ends_) {
      Traits::set_velocity(sources_[end.index],
                           (end.sound ? solved[end.index] : end.body).velocity);
      sources_[end.index]->setCompanionId(-1);
    }
  }

  /// The velocities before this step's forces, in the order of `copy_to`. Call it before `write`.
  void copy_old_velocities_to(std::vector<stiction::Twist<>>& velocities) const {
    velocities.clear();
    for (const End& end : ends_) {
      velocities.push_back(end.sound ? Traits::velocity(end.dynamic) : stiction::Twist<>{});
    }
  }

  /// Bullet will advance each pose by its final velocity. This adds what the mean has beyond that.
  void advance_by_means(const std::vector<stiction::Twist<>>& means,
                        const std::vector<Body>& solved, btScalar step) const {
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      // Turns about different axes do not add, so the one that Bullet will make is undone.
      const stiction::Twist<>& last = solved[i].velocity;
      const bool turns = means[i].angular != last.angular;
      const btVector3 none(0, 0, 0);
      move(*sources_[i], to_bullet(means[i].linear - last.linear),
           turns ? to_bullet(means[i].angular) : none, step);
      if (turns) move(*sources_[i], none, -to_bullet(last.angular), step);
    }
  }

  /// Bullet's split impulse: moves the poses by these velocities for one step.
  void displace(const std::vector<Body>& pushed, const btContactSolverInfo& info) const {
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      move(*sources_[i], to_bullet(pushed[i].velocity.linear),
           info.m_splitImpulseTurnErp * to_bullet(pushed[i].velocity.angular), info.m_timeStep);
    }
  }

 private:
  static void move(btRigidBody& body, const btVector3& linear, const btVector3& angular,
                   btScalar step) {
    if (linear.isZero() && angular.isZero()) return;
    btTransform pose;
    btTransformUtil::integrateTransform(body.getWorldTransform(), linear, angular, step, pose);
    body.setWorldTransform(pose);
  }

  /// v*, with each gyroscopic term that the body's flags ask for, after a `turn` about its spin.
  static stiction::Twist<> free_velocity(const btRigidBody& body, const btContactSolverInfo& info,
                                         const btMatrix3x3& turn = btMatrix3x3::getIdentity()) {
    const btScalar h = info.m_timeStep;
    const auto has = [&](int flag) { return (body.getFlags() & flag) != 0; };
    btVector3 torque = body.getTotalTorque() * turn;
    if (has(BT_ENABLE_GYROSCOPIC_FORCE_EXPLICIT)) {
      torque -= body.computeGyroscopicForceExplicit(info.m_maxGyroscopicForce);
    }
    btVector3 spin = h * (body.getInvInertiaTensorWorld() * torque);
    if (has(BT_ENABLE_GYROSCOPIC_FORCE_IMPLICIT_WORLD)) {
      spin += body.computeGyroscopicImpulseImplicit_World(h);
    }
    if (has(BT_ENABLE_GYROSCOPIC_FORCE_IMPLICIT_BODY)) {
      spin += body.computeGyroscopicImpulseImplicit_Body(h);
    }
    return {to_eigen(body.getLinearVelocity() + h * body.getInvMass() * body.getTotalForce()),
            to_eigen(body.getAngularVelocity() + turn * spin)};
  }

  /// A sum is finite only if all its terms are.
  static stiction::Code check(const Body& body) {
    const auto& [m, w] = body.mass;
    if (!is_finite(dot(m, m) + dot(w, w)) || !body.mass.valid()) return stiction::Code::bad_mass;
    const bool finite = is_finite(body.velocity.linear.sum() + body.velocity.angular.sum());
    return finite ? stiction::Code::ok : stiction::Code::bad_velocity;
  }

  std::vector<btRigidBody*> sources_;
  std::vector<End> ends_;
};

}  // namespace stiction_bullet
