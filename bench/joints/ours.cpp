#include "joints/ours.hpp"

#include "support/require.hpp"

namespace bench::joints {
namespace {

using World = example::JointedWorld;

class Ours final : public Engine {
 public:
  Ours(const Scene& scene, int substeps)
      : world_(scene.world), collides_(scene.collides), scheme_{substeps} {}

  void step() override {
    const auto add_constraints = [&](World::Stepper::Step& step) {
      world_.add_joints(step);
      if (collides_) world_.add_contacts(step, friction);
    };
    const auto result = stepper_.step(world_.bodies, add_constraints, scheme_);
    if (!result.advanced) example::require(result.status);
  }
  Pose pose(std::size_t body) const override { return plain_pose(world_.bodies[body].pose); }

 private:
  World world_;
  bool collides_;
  stiction::Substeps scheme_;
  World::Stepper stepper_{{.step = time_step, .gravity = {0, 0, -gravity}}};
};

class OursExactly final : public Engine {
 public:
  explicit OursExactly(const Scene& scene) {
    for (const auto& body : scene.world.bodies) {
      bodies_.push_back({body.mass, body.inertia.cast<double>(), in_double(body.pose)});
    }
    scene.world.for_each_joint([&](const auto& joint) {
      const auto& [a, b, frame_a, frame_b] = joint.at;
      joints_.push_back({{a, b, in_double(frame_a), in_double(frame_b)}});
    });
  }

  void step() override {
    const auto result = stepper_.step(bodies_, [&](auto& step) {
      for (std::size_t k = 0; k < joints_.size(); ++k) step.add(k, joints_[k]);
    });
    if (!result.advanced) example::require(result.status);
  }
  Pose pose(std::size_t body) const override {
    const auto& [position, orientation] = bodies_[body].pose;
    return plain_pose(stiction::Pose<float>{position.cast<float>(), orientation.cast<float>()});
  }

 private:
  static stiction::Pose<> in_double(const stiction::Pose<float>& pose) {
    return {pose.position.cast<double>(), pose.orientation.cast<double>().normalized()};
  }

  std::vector<stiction::RigidBody<>> bodies_;
  std::vector<stiction::BallJoint<>> joints_;
  stiction::Stepper<stiction::RigidBody<>, stiction::Contact<stiction::Coulomb<>>,
                    stiction::BallJoint<>>
      stepper_{{.step = time_step, .gravity = {0, 0, -gravity}}};
};

}  // namespace

std::unique_ptr<Engine> ours_exactly(const Scene& scene, int /*no_budget*/) {
  return std::make_unique<OursExactly>(scene);
}

std::unique_ptr<Engine> ours(const Scene& scene, int substeps) {
  return std::make_unique<Ours>(scene, substeps);
}

}  // namespace bench::joints
