// Jolt's velocity solver on a scene. A PhysicsSystem finds its own contacts, so this drives the
// ContactConstraintManager inside it directly, in the order that a step does.
// clang-format off
#include <Jolt/Jolt.h>
// clang-format on
#include <Jolt/Core/Factory.h>
#include <Jolt/Core/TempAllocator.h>
#include <Jolt/Physics/Body/BodyCreationSettings.h>
#include <Jolt/Physics/Collision/BroadPhase/BroadPhaseLayerInterfaceTable.h>
#include <Jolt/Physics/Collision/Shape/SphereShape.h>
#include <Jolt/Physics/PhysicsSystem.h>
#include <Jolt/Physics/StateRecorderImpl.h>
#include <Jolt/RegisterTypes.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <stdexcept>

#include "support/solver.hpp"

namespace {

using bench::Vec3;

JPH::Vec3 to_jolt(const Vec3& x) { return {float(x[0]), float(x[1]), float(x[2])}; }
Vec3 from_jolt(JPH::Vec3 x) { return {x.GetX(), x.GetY(), x.GetZ()}; }

class Jolt {
 public:
  explicit Jolt(const bench::Scene& scene) : scene_(&scene) {
    const auto body_count = static_cast<JPH::uint>(scene.bodies.size() + 1);
    system_.Init(body_count, 0, 1, 1, layers_, layer_filter_, pair_filter_);
    add_body({});
    for (const bench::Body& body : scene.bodies) add_body(&body);
    for (std::size_t i = 0; i < scene.contacts.size(); ++i) {
      if (i == 0 || !same_manifold(scene.contacts[i - 1], scene.contacts[i])) firsts_.push_back(i);
    }
    order_.resize(firsts_.size());
    std::iota(order_.begin(), order_.end(), 0U);
    firsts_.push_back(scene.contacts.size());

    // The caches are handed out in blocks of 4096 bytes.
    manager_.Init(manifold_count() + 256, manifold_count() + 256);
    islands_.Init(body_count);
    context_.mPhysicsSystem = &system_;
    context_.mIslandBuilder = &islands_;
    context_.mStepDeltaTime = float(scene.step);
    islands_.PrepareContactConstraints(manifold_count(), &memory_);
    manager_.PrepareConstraintBuffer(&context_);
  }

  void reset() {
    for (std::size_t i = 0; i < scene_->bodies.size(); ++i) {
      bodies_[i + 1]->SetLinearVelocity(to_jolt(scene_->bodies[i].free.linear));
      bodies_[i + 1]->SetAngularVelocity(to_jolt(scene_->bodies[i].free.angular));
    }
    finish_step();  // An empty one, which forgets the impulses.
    manager_.RecycleConstraintBuffer();
  }

  int solve(const bench::Request& request) {
    auto allocator = manager_.GetContactAllocator();
    for (const JPH::uint32 k : order_) {
      const bench::Contact& first = scene_->contacts[firsts_[k]];
      JPH::Body& a = *bodies_[first.a + 1];
      JPH::Body& b = *bodies_[first.b + 1];
      JPH::ContactManifold manifold;
      manifold.mBaseOffset = b.GetCenterOfMassPosition();
      manifold.mWorldSpaceNormal = to_jolt(first.normal);
      manifold.mPenetrationDepth = float(-first.gap);
      // Two walls that touch one body are told apart as parts of the ground.
      if (first.a < 0) manifold.mSubShapeID1.SetValue(k);
      for (std::size_t i = firsts_[k]; i < firsts_[k + 1]; ++i) {
        const bench::Contact& c = scene_->contacts[i];
        manifold.mRelativeContactPointsOn1.push_back(to_jolt(c.arm_b - c.gap / 2 * c.normal));
        manifold.mRelativeContactPointsOn2.push_back(to_jolt(c.arm_b + c.gap / 2 * c.normal));
      }
      void* const pair = manager_.AddBodyPair(allocator, a, b);
      if (pair == nullptr || !manager_.AddContactConstraint(allocator, pair, a, b, manifold)) {
        throw std::runtime_error("Jolt refused a contact");
      }
    }
    const JPH::uint32* const end = order_.data() + order_.size();
    for (int k = 0; k < request.sweeps; ++k) manager_.SolveVelocityConstraints(order_.data(), end);
    manager_.StoreAppliedImpulses(order_.data(), end);
    finish_step();
    return request.sweeps;
  }

  /// Jolt shows its impulses only in the saved state of its contact cache.
  bench::Answer answer() const {
    JPH::StateRecorderImpl state;
    manager_.SaveState(state, nullptr);
    const auto read = [&]<class X>(X value) {
      state.ReadBytes(&value, sizeof value);
      return value;
    };
    std::map<std::pair<int, int>, JPH::uint32> between;
    for (const JPH::uint32 k : order_) {
      const bench::Contact& contact = scene_->contacts[firsts_[k]];
      between[std::minmax({contact.a + 1, contact.b + 1})] = k;
    }

    bench::Answer result{std::vector<Vec3>(scene_->contacts.size()), {}};
    for (auto pairs = read(JPH::uint32{}); pairs > 0; --pairs) {
      read(JPH::BodyPair{});
      read(std::array<JPH::Float3, 2>{});  // Their relative pose.
      for (auto manifolds = read(JPH::uint32{}); manifolds > 0; --manifolds) {
        const auto key = read(JPH::SubShapeIDPair{});
        const int first = static_cast<int>(key.GetBody1ID().GetIndex());
        const int second = static_cast<int>(key.GetBody2ID().GetIndex());
        const auto k = first == 0 ? key.GetSubShapeID1().GetValue() : between.at({first, second});
        const int points = read(JPH::uint16{});
        read(std::array<float, 3>{});  // The normal.
        // Jolt puts the lower body first, and pushes the second.
        const bench::Contact& contact = scene_->contacts[firsts_.at(k)];
        const float sign = contact.b + 1 == second ? 1 : -1;
        const JPH::Vec3 normal = sign * to_jolt(contact.normal);
        const JPH::Vec3 tangent = normal.GetNormalizedPerpendicular();
        for (int i = 0; i < points; ++i) {
          read(std::array<JPH::Float3, 2>{});  // The point on each body.
          const auto rows = read(JPH::Float3{});
          result.impulses.at(firsts_[k] + i) = from_jolt(
              sign * (rows.x * normal + rows.y * tangent + rows.z * normal.Cross(tangent)));
        }
      }
    }
    for (std::size_t i = 1; i < bodies_.size(); ++i) {
      result.velocities.push_back({from_jolt(bodies_[i]->GetLinearVelocity()),
                                   from_jolt(bodies_[i]->GetAngularVelocity())});
    }
    return result;
  }

 private:
  JPH::uint manifold_count() const { return static_cast<JPH::uint>(order_.size()); }
  void finish_step() {
    manager_.FinalizeContactCacheAndCallContactPointRemovedCallbacks(manifold_count(),
                                                                     manifold_count());
  }

  /// The ground, if null. The shape is never used.
  void add_body(const bench::Body* body) {
    JPH::BodyCreationSettings made(shape_, to_jolt(body ? body->position : Vec3{}),
                                   JPH::Quat::sIdentity(),
                                   body ? JPH::EMotionType::Dynamic : JPH::EMotionType::Static, 0);
    made.mFriction = float(scene_->friction);
    if (body != nullptr) {
      made.mOverrideMassProperties = JPH::EOverrideMassProperties::MassAndInertiaProvided;
      made.mMassPropertiesOverride = {float(body->mass), JPH::Mat44::sIdentity()};
    }
    bodies_.push_back(system_.GetBodyInterfaceNoLock().CreateBody(made));
    // Given at creation, an inertia as small as a marble's would be taken for none.
    if (body != nullptr) {
      bodies_.back()->GetMotionProperties()->SetInverseInertia(to_jolt(body->moments).Reciprocal(),
                                                               JPH::Quat::sIdentity());
    }
  }

  const bench::Scene* scene_;
  JPH::BroadPhaseLayerInterfaceTable layers_{1, 1};
  JPH::ObjectVsBroadPhaseLayerFilter layer_filter_;
  JPH::ObjectLayerPairFilter pair_filter_;
  JPH::RefConst<JPH::Shape> shape_ = new JPH::SphereShape(1);
  JPH::PhysicsSystem system_;
  JPH::PhysicsSettings settings_;
  JPH::TempAllocatorMalloc memory_;
  JPH::IslandBuilder islands_;
  JPH::PhysicsUpdateContext context_{memory_};
  JPH::ContactConstraintManager manager_{settings_};
  std::vector<JPH::Body*> bodies_;   ///< The ground first.
  std::vector<std::size_t> firsts_;  ///< Each manifold's first contact, and then their count.
  std::vector<JPH::uint32> order_;
};

}  // namespace

int main() {
  JPH::RegisterDefaultAllocator();
  JPH::Factory factory;
  JPH::Factory::sInstance = &factory;
  JPH::RegisterTypes();
  return bench::serve(bench::local<Jolt>());
}
