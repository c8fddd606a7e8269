// Takes the place of Bullet's solver, and runs beside it in four worlds.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <string>
#include <vector>

#include "stiction_solver.hpp"
#include "support/output.hpp"
#include "support/program.hpp"
#include "world.hpp"

namespace {

constexpr double degree = std::numbers::pi / 180;
constexpr int steps = 300;
const btVector3 cube(0.5, 0.5, 0.5);

struct Figure {
  std::string name;
  double value;
};
using Figures = std::vector<Figure>;

/// Boxes that should not move: the furthest that any sinks, and drifts sideways, at any time.
Figures rest(World& world, const std::string& name, const std::vector<btRigidBody*>& boxes) {
  std::vector<btVector3> starts;
  for (const btRigidBody* box : boxes) starts.push_back(box->getCenterOfMassPosition());
  btScalar sinking = 0, drift = 0;
  const double time = world.run(steps, [&] {
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      const btVector3 moved = boxes[i]->getCenterOfMassPosition() - starts[i];
      sinking = std::max(sinking, -moved.z());
      drift = std::max(drift, std::hypot(moved.x(), moved.y()));
    }
  });
  return {{name + "_sinking_mm", 1000.0 * sinking},
          {name + "_drift_mm", 1000.0 * drift},
          {name + "_us_per_step", time}};
}

/// 55 boxes in ten rows.
Figures pyramid(World& world) {
  std::vector<btRigidBody*> boxes;
  for (int row = 0; row < 10; ++row) {
    for (int i = 0; i < 10 - row; ++i) {
      const btVector3 centre(btScalar(1.125 * (i + 0.5 * row)), 0, btScalar(row + 0.5));
      boxes.push_back(&world.add_box(1, cube, centre));
    }
  }
  return rest(world, "pyramid", boxes);
}

Figures heavy_box(World& world) {
  return rest(world, "heavy_box",
              {&world.add_box(1, cube, {0, 0, 0.5}), &world.add_box(1000, cube, {0, 0, 1.5})});
}

/// Pushed with 1.2 times what friction holds, the box should follow the push at 0.2 μ g.
Figures pushed_box(World& world, double heading) {
  const btScalar holds = World::friction * World::gravity;
  const btVector3 along(btScalar(std::cos(heading)), btScalar(std::sin(heading)), 0);
  const btVector3 start(0, 0, 0.25);
  btRigidBody& box = world.add_box(1, {0.5, 0.5, 0.25}, start);
  const double time =
      world.run(steps, [&] { box.applyCentralForce(btScalar(1.2) * holds * along); });

  const btVector3 moved = box.getCenterOfMassPosition() - start;
  const double expected = 0.2 * holds * World::step * World::step * steps * (steps + 1) / 2;
  return {{"heading_error_degrees",
           std::abs(std::atan2(along.cross(moved).z(), along.dot(moved))) / degree},
          {"distance_error_percent", 100 * std::abs(moved.length() / expected - 1)},
          {"pushed_box_us_per_step", time}};
}

/// Ten links of 1 kg and 0.5 m hang from a fixed block, and swing a load of 10 kg.
Figures chain(World& world) {
  const btVector3 link(0.0625, 0.0625, 0.25);
  std::vector<btHingeConstraint*> hinges;
  btRigidBody* above = &world.add_box(0, link, {0, 0, 10});
  for (int i = 1; i <= 11; ++i) {
    const btVector3 centre(0, 0, btScalar(10 - 0.5 * i));
    btRigidBody& next = world.add_box(i == 11 ? 10 : 1, link, centre);
    next.setLinearVelocity({btScalar(0.2 * (i - 0.5)), 0, 0});
    next.setAngularVelocity({0, btScalar(-0.4), 0});
    hinges.push_back(&world.add_hinge(*above, next, centre + btVector3(0, 0, 0.25)));
    above = &next;
  }
  btScalar drift = 0;
  const double time = world.run(steps, [&] {
    for (btHingeConstraint* hinge : hinges) {
      const btTransform a = hinge->getRigidBodyA().getWorldTransform() * hinge->getAFrame();
      const btTransform b = hinge->getRigidBodyB().getWorldTransform() * hinge->getBFrame();
      drift = std::max(drift, a.getOrigin().distance(b.getOrigin()));
    }
  });
  return {{"chain_drift_mm", 1000.0 * drift}, {"chain_us_per_step", time}};
}

Figures every_world(btConstraintSolver& solver, int iterations, double heading) {
  Figures all;
  const auto run = [&](const auto& scene) {
    World world(solver, iterations);
    for (const Figure& figure : scene(world)) all.push_back(figure);
  };
  run(pyramid);
  run(heavy_box);
  run([&](World& world) { return pushed_box(world, heading); });
  run(chain);
  return all;
}

}  // namespace

int main(int argc, char** argv) {
  int iterations = btContactSolverInfo().m_numIterations;
  int substeps = 0;
  double heading = 45;
  double tolerance = StictionSolver().settings.tolerance;
  return example::Program("bullet", "Takes the place of Bullet's solver, and runs beside it.")
      .option("--iterations", iterations, "Of Bullet's own solver", 1, 100'000)
      .option("--tolerance", tolerance, "Of stiction", 0, 1)
      .option("--substeps", substeps, "Of stiction, in float; 0 solves to the tolerance", 0, 1000)
      .option("--heading", heading, "Of the push, in degrees", 0, 360)
      .run(argc, argv, [&](const std::string& /*folder*/) {
        StictionSolver ours;
        ours.settings.tolerance = tolerance;
        if (substeps > 0) ours.substeps = stiction::Substeps{substeps};
        btSequentialImpulseConstraintSolver theirs;
        const Figures with_ours = every_world(ours, iterations, heading * degree);
        const Figures with_theirs = every_world(theirs, iterations, heading * degree);
        for (std::size_t i = 0; i < with_ours.size(); ++i) {
          example::print_figure(with_ours[i].name, with_ours[i].value);
          example::print_figure("bullet_" + with_theirs[i].name, with_theirs[i].value);
        }
        example::print_figure("failed_solves", ours.failures);
        if (ours.failures > 0) throw std::runtime_error(ours.last_failure.message());
      });
}
