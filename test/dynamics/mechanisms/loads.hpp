// The motion of joints under load, over many steps.
#pragma once

#include "dynamics/mechanisms/machine.hpp"

namespace {

/// 20 links of 0.1 m and 0.1 kg, at an angle to the vertical.
Machine loaded_chain(int substeps, double load, double degrees) {
  Machine chain{substeps};
  const Vector3d link =
      0.1 * Vector3d(std::sin(degrees * pi / 180), 0, -std::cos(degrees * pi / 180));
  for (int i = 0; i <= 20; ++i) {
    i < 20 ? chain.add_link(0.1, i * link, (i + 1) * link)
           : chain.add(RigidBody<>::sphere(load, 0.1, 21 * link));
    chain.joints.emplace_back(BallJoint<>{chain.at(i - 1, i, i * link)});
  }
  return chain;
}

}  // namespace

TEST_CASE("a light chain holds a heavy load, and gains no energy") {
  for (const int substeps : both_schemes) {
    for (const double load : {1, 10, 100}) {
      for (const double degrees : {5, 90}) {
        INFO(substeps, " substeps, ", load, " kg, ", degrees, " degrees");
        Machine chain = loaded_chain(substeps, load, degrees);
        const double start = chain.energy();
        const double release = start - loaded_chain(substeps, load, 0).energy();
        double widest = 0, most = start;
        chain.run(unoptimised ? 0.2 : 5, [&] {
          widest = std::max(widest, chain.widest_gap());
          most = std::max(most, chain.energy());
        });
        CHECK(widest < 5e-3);
        // The energy of the symplectic Euler method swings by a share of about hω / 2.
        CHECK(most - start < 0.005 * release);
        if (load == 100) CHECK(start - chain.energy() < 0.03 * release);
      }
    }
  }
}

TEST_CASE("a very short step leaves a pendulum's speed as it was") {
  for (const int substeps : both_schemes) {
    for (const double short_step : {1e-4, 1e-6, 1e-9}) {
      Machine pendulum{substeps, {RigidBody<>::sphere(1, 0.05, {1, 0, 0})}};
      pendulum.joints.emplace_back(BallJoint<>{pendulum.at(world, 0, {0, 0, 0})});
      pendulum.stepper.settings.step = 0.01;
      pendulum.run(0.28);
      const double speed = pendulum.velocity().norm();
      CHECK(speed == near(2.7, 0.05));
      pendulum.stepper.settings.step = short_step;
      pendulum.run(short_step);
      CHECK(pendulum.velocity().norm() == near(speed, 2e-3));
      pendulum.stepper.settings.step = 0.01;
      pendulum.run(0.01);
      CHECK(pendulum.velocity().norm() == near(speed + 0.09, 0.02));
    }
  }
}

TEST_CASE("a joint that starts far apart closes at a bounded speed, and then rests") {
  for (const int substeps : both_schemes) {
    Machine pair{substeps, {RigidBody<>::sphere(1, 0.1), RigidBody<>::sphere(1, 0.1, {1, 0, 0})}};
    pair.float_freely();
    pair.joints.emplace_back(BallJoint<>{pair.at(0, 1, {0.5, 0, 0})});
    pair.bodies[1].pose.position.x() += 0.5;
    pair.run(0.25);
    CHECK(pair.widest_gap() == near(0.25, 1e-3));
    pair.run(0.5);
    CHECK(pair.widest_gap() < 1e-4);
    CHECK(pair.energy() < 1e-8);
  }
}

TEST_CASE("closing a joint's gap does not turn a thin link's spin into a tumble") {
  Machine axle;
  axle.float_freely();
  axle.add_link(1, {-0.5, 0, 0}, {0.5, 0, 0});
  axle.joints.emplace_back(BallJoint<>{axle.at(world, 0, {-0.5, 0, 0})});
  axle.bodies[0].pose.position.y() = 0.1;
  axle.spin().x() = 20;
  const double start = axle.energy();
  axle.run(1.0 / 60);
  CHECK(axle.widest_gap() < 0.09);
  CHECK(axle.energy() / start == near(1, 1e-6));
}

TEST_CASE("a spinning weld and a ball on a tether keep their angular momentum") {
  for (const int substeps : both_schemes) {
    Machine weld{substeps};
    weld.float_freely();
    for (const double x : {-0.5, 0.5}) {
      weld.add(RigidBody<>::box(5, {0.25, 0.25, 0.25}, {x, 0, 0}));
      weld.bodies.back().velocity = {{0, 20 * x, 0}, {0, 0, 20}};
    }
    weld.joints.emplace_back(Weld<>{weld.at(0, 1, {0, 0, 0})});
    const Vector3d start = weld.angular_momentum();
    weld.run(unoptimised ? 1 : 10);
    CHECK((weld.angular_momentum() - start).norm() < 0.01 * start.norm());

    Machine tether{substeps, {RigidBody<>::sphere(1, 0.1, {1, 0, 0})}};
    tether.float_freely();
    tether.bodies[0].velocity = {{0, 5, 0}, {0, 0, 5}};
    tether.joints.emplace_back(BallJoint<>{tether.at(world, 0, {0, 0, 0})});
    tether.run(unoptimised ? 1 : 60);
    CHECK(tether.velocity().norm() == near(5, 0.05));
    CHECK(tether.state().reaction.force.norm() == near(25, 0.5));
  }
}

TEST_CASE("a free rod that tumbles and spins keeps its angular momentum and its energy") {
  for (const int substeps : both_schemes) {
    Machine rod{substeps, {RigidBody<>::box(1, {1, 0.01, 0.01})}};
    rod.float_freely();
    rod.spin() = {100, 0, 3};
    const Vector3d start = rod.angular_momentum();
    const double energy = rod.energy();
    rod.run(10);
    CHECK((rod.angular_momentum() - start).norm() < 1e-3 * start.norm());
    CHECK(rod.energy() / energy == near(1, 1e-3));
  }
}

TEST_CASE("a cart coasts straight at 80 m/s") {
  for (const int substeps : both_schemes) {
    constexpr double radius = 0.3, speed = 80;
    Machine cart{substeps, {RigidBody<>::box(400, {1, 0.6, 0.15}, {0, 0, radius})}};
    cart.velocity().x() = speed;
    for (const double x : {-0.9, 0.9}) {
      for (const double y : {-0.8, 0.8}) {
        const int wheel = cart.add(RigidBody<>::sphere(15, radius, {x, y, radius}));
        cart.bodies[wheel].inertia = 15 * radius * radius * Vector3d(0.3, 0.5, 0.3);
        cart.bodies[wheel].velocity = {{speed, 0, 0}, {0, speed / radius, 0}};
        cart.joints.emplace_back(Hinge<>{cart.at(0, wheel, {x, y, radius}, {0, 1, 0})});
      }
    }
    cart.spin(1).x() = 0.5;  // A knock, so that symmetry does not keep it straight.
    cart.add_contacts = [&](Machine::TheStepper::Step& step) {
      for (int wheel = 1; wheel <= 4; ++wheel) {
        const Vector3d& centre = cart.position(wheel);
        step.add(wheel, Contact<Coulomb<>>{.a = world,
                                           .b = wheel,
                                           .normal = {0, 0, 1},
                                           .arm_b = {0, 0, -radius},
                                           .gap = centre.z() - radius,
                                           .cone = {0.8}});
      }
    };
    cart.run(unoptimised ? 0.5 : 5);
    CHECK(cart.velocity().x() == near(speed, 0.01 * speed));
    CHECK(std::abs(cart.position().y()) < 1e-3 * cart.position().x());
    for (int wheel = 1; wheel <= 4; ++wheel) {
      CHECK((cart.pose(wheel).orientation * Vector3d::UnitY()).y() > 0.9999);
    }
  }
}
