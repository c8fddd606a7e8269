// Jolt's PhysicsSystem on one thread, at its defaults but without sleep.
// clang-format off
#include <Jolt/Jolt.h>
// clang-format on
#include <Jolt/Core/Factory.h>
#include <Jolt/Core/JobSystemSingleThreaded.h>
#include <Jolt/Core/TempAllocator.h>
#include <Jolt/Physics/Body/BodyCreationSettings.h>
#include <Jolt/Physics/Collision/BroadPhase/BroadPhaseLayerInterfaceTable.h>
#include <Jolt/Physics/Collision/Shape/BoxShape.h>
#include <Jolt/Physics/PhysicsSystem.h>
#include <Jolt/RegisterTypes.h>

#include <stdexcept>
#include <string_view>
#include <utility>

#include "step/engine.hpp"

namespace bench::step {
namespace {

Vector from_jolt(JPH::Vec3 x) { return {x.GetX(), x.GetY(), x.GetZ()}; }

/// Jolt's single-threaded job system, with a clock on the solver's jobs.
class TimedJobs final : public JPH::JobSystem {
 public:
  JobHandle CreateJob(const char* name, JPH::ColorArg colour, const JobFunction& job,
                      JPH::uint32 dependencies) override {
    const std::string_view word = name;
    const bool solves = word == "SolveVelocityConstraints" || word == "SolvePositionConstraints";
    // A job runs its successors from within itself, so each restores the state that it found.
    const auto timed = [this, solves, job] {
      const bool outer = set_solving(solves);
      job();
      set_solving(outer);
    };
    return jobs_.CreateJob(name, colour, timed, dependencies);
  }
  int GetMaxConcurrency() const override { return 1; }
  Barrier* CreateBarrier() override { return jobs_.CreateBarrier(); }
  void DestroyBarrier(Barrier* barrier) override { jobs_.DestroyBarrier(barrier); }
  void WaitForJobs(Barrier* barrier) override { jobs_.WaitForJobs(barrier); }

  /// Since the last call.
  double take_seconds() { return std::exchange(seconds_, 0); }

 private:
  // Never called: every job belongs to `jobs_`.
  void QueueJob(Job*) override {}
  void QueueJobs(Job**, JPH::uint) override {}
  void FreeJob(Job*) override {}

  /// Starts or stops the clock. Returns whether it was running.
  bool set_solving(bool solving) {
    if (solving && !solving_) start_ = thread_seconds();
    if (!solving && solving_) seconds_ += thread_seconds() - start_;
    return std::exchange(solving_, solving);
  }

  JPH::JobSystemSingleThreaded jobs_{JPH::cMaxPhysicsJobs};
  bool solving_ = false;
  double start_ = 0;
  double seconds_ = 0;
};

class Jolt final : public Engine {
 public:
  Jolt(const std::vector<Cube>& cubes, int velocity_steps) {
    // The floor has a tree of its own, which is not rebuilt at each step.
    layers_.MapObjectToBroadPhaseLayer(fixed, JPH::BroadPhaseLayer(fixed));
    layers_.MapObjectToBroadPhaseLayer(moving, JPH::BroadPhaseLayer(moving));
    const auto body_count = static_cast<JPH::uint>(cubes.size() + 1);
    const JPH::uint pair_count = 1024 + 8 * body_count;
    system_.Init(body_count, 0, pair_count, pair_count, layers_, layer_filter_, pair_filter_);
    system_.SetGravity({0, 0, -gravity});
    JPH::PhysicsSettings settings;
    settings.mNumVelocitySteps = velocity_steps;
    settings.mAllowSleeping = false;
    system_.SetPhysicsSettings(settings);

    add_body(new JPH::BoxShape({floor_half_side, floor_half_side, floor_half_depth}), fixed,
             {{0, 0, -floor_half_depth}, {0, 0, 0, 1}});
    const JPH::RefConst<JPH::Shape> box = new JPH::BoxShape(JPH::Vec3::sReplicate(cube_half_side));
    for (const Cube& cube : cubes) cubes_.push_back(add_body(box, moving, cube));
    system_.OptimizeBroadPhase();
  }

  double step() override {
    if (system_.Update(time_step, 1, &memory_, &jobs_) != JPH::EPhysicsUpdateError::None) {
      throw std::runtime_error("Jolt ran out of room for contacts");
    }
    return jobs_.take_seconds();
  }
  Vector position(std::size_t cube) const override {
    return from_jolt(cubes_[cube]->GetCenterOfMassPosition());
  }
  Vector velocity(std::size_t cube) const override {
    return from_jolt(cubes_[cube]->GetLinearVelocity());
  }

 private:
  static constexpr JPH::uint8 fixed = 0, moving = 1;  ///< The layers.

  const JPH::Body* add_body(const JPH::Shape* shape, JPH::ObjectLayer layer, const Cube& pose) {
    const auto& [p, q] = pose;
    const bool moves = layer == moving;
    JPH::BodyCreationSettings made(shape, {p[0], p[1], p[2]}, {q[0], q[1], q[2], q[3]},
                                   moves ? JPH::EMotionType::Dynamic : JPH::EMotionType::Static,
                                   layer);
    made.mFriction = friction;  // A pair gets the geometric mean.
    made.mOverrideMassProperties = JPH::EOverrideMassProperties::CalculateInertia;
    made.mMassPropertiesOverride.mMass = cube_mass;
    JPH::BodyInterface& bodies = system_.GetBodyInterfaceNoLock();
    const JPH::Body* const body = bodies.CreateBody(made);
    bodies.AddBody(body->GetID(),
                   moves ? JPH::EActivation::Activate : JPH::EActivation::DontActivate);
    return body;
  }

  JPH::BroadPhaseLayerInterfaceTable layers_{2, 2};
  JPH::ObjectVsBroadPhaseLayerFilter layer_filter_;
  JPH::ObjectLayerPairFilter pair_filter_;
  JPH::TempAllocatorImpl memory_{std::size_t{64} << 20};
  TimedJobs jobs_;
  JPH::PhysicsSystem system_;
  std::vector<const JPH::Body*> cubes_;
};

void initialise_once() {
  if (JPH::Factory::sInstance != nullptr) return;
  JPH::RegisterDefaultAllocator();
  static JPH::Factory factory;
  JPH::Factory::sInstance = &factory;
  JPH::RegisterTypes();
}

}  // namespace

std::unique_ptr<Engine> jolt(const std::vector<Cube>& cubes, int velocity_steps) {
  initialise_once();
  return std::make_unique<Jolt>(cubes, velocity_steps);
}

}  // namespace bench::step
