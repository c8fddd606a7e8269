// Spheres poured into a box, with a body struct and a time loop of the example's own.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "stiction/bodies/sphere.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/geometry/closest_points.hpp"
#include "stiction/geometry/neighbour_grid.hpp"
#include "stiction/solvers/solve.hpp"

namespace pour {

inline constexpr double radius = 0.013;
inline constexpr double mass = 0.01;
inline constexpr double friction = 0.3;
inline constexpr double gravity = 9.81;

struct Marble {
  Eigen::Vector3d position;
  Eigen::Vector3d velocity = Eigen::Vector3d::Zero();
  Eigen::Vector3d spin = Eigen::Vector3d::Zero();
};

}  // namespace pour

template <>
struct stiction::BodyTraits<pour::Marble> {
  static SphereMass<> mass(const pour::Marble& /*marble*/) {
    return SphereMass<>::solid(pour::mass, pour::radius);
  }
  static Twist<> velocity(const pour::Marble& marble) { return {marble.velocity, marble.spin}; }
  static void set_velocity(pour::Marble& marble, const Twist<>& twist) {
    marble.velocity = twist.linear;
    marble.spin = twist.angular;
  }
};

namespace pour {

using Contact = stiction::SphereContact<stiction::Coulomb<>>;

class Pile {
 public:
  static constexpr double step = 0.004;

  /// Loose layers above a floor whose size makes the pile about as deep as it is wide.
  explicit Pile(int count, std::uint32_t seed = 1) {
    const int across = static_cast<int>(std::ceil(0.9 * std::cbrt(count)));
    const double pitch = 2.6 * radius;
    width = across * pitch;
    std::mt19937 random(seed);
    const auto place = [&](int cell) {
      const double jitter = static_cast<double>(random()) / std::mt19937::max() - 0.5;
      return (cell + 0.5) * pitch + 0.55 * radius * jitter;
    };
    for (int i = 0; i < count; ++i) {
      marbles.push_back(
          {{place(i % across), place(i / across % across), place(i / across / across)}});
    }
  }

  /// One time step. A real-time budget of sweeps need not converge: the next step carries on.
  stiction::Result<> advance(int sweeps = 40) {
    for (Marble& marble : marbles) marble.velocity.z() -= gravity * step;
    problem_.clear();
    find_contacts(step, [&](Contact contact, Key key) {
      if (const auto last = impulses_.find(key); last != impulses_.end()) {
        contact.impulse = last->second;
      }
      problem_.add(contact);
      keys_.push_back(key);
    });

    const stiction::Result result = stiction::solve(
        problem_, marbles, {.step = step, .max_sweeps = sweeps}, stiction::FixedPoint{});
    if (result.status.refused()) throw std::runtime_error(result.status.message());

    impulses_.clear();
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      const Eigen::Vector3d& impulse = problem_.constraints()[i].impulse;
      if (!impulse.isZero(0)) impulses_.emplace(keys_[i], impulse);
    }
    keys_.clear();
    for (Marble& marble : marbles) marble.position += step * marble.velocity;
    return result;
  }

  /// The contacts that touch, to within a hundredth of a radius.
  std::vector<Contact> contacts() {
    std::vector<Contact> result;
    find_contacts(0, [&](const Contact& contact, Key /*key*/) { result.push_back(contact); });
    return result;
  }

  std::vector<Marble> marbles;
  double width;

 private:
  using Key = std::pair<int, int>;

  /// Finds every pair that could touch within `time`.
  void find_contacts(double time, const auto& use) {
    namespace geometry = stiction::geometry;
    const auto sphere = [&](int i) {
      return geometry::Sphere<double>{marbles[i].position, radius};
    };
    const auto margin = [&](int i) {
      return 0.005 * radius + 2 * time * marbles[i].velocity.norm();
    };
    const auto touch = [&](int a, int b, const auto& closest, Key key) {
      use(Contact{.a = a,
                  .b = b,
                  .normal = closest.normal,
                  .radius_a = radius,
                  .radius_b = radius,
                  .gap = closest.gap,
                  .cone = {friction}},
          key);
    };

    const Eigen::Vector3d corner{width, width, 0};
    const std::vector<geometry::Plane<double>> walls{{{0, 0, 0}, {0, 0, 1}},
                                                     {{0, 0, 0}, {1, 0, 0}},
                                                     {{0, 0, 0}, {0, 1, 0}},
                                                     {corner, {-1, 0, 0}},
                                                     {corner, {0, -1, 0}}};
    for (int i = 0; i < std::ssize(marbles); ++i) {
      for (int w = 0; w < std::ssize(walls); ++w) {
        const auto closest = closest_points(sphere(i), walls[w]);
        if (closest.gap <= 2 * margin(i)) touch(i, stiction::world, closest, {i, -1 - w});
      }
    }
    if (const auto status = grid_.update(marbles.size(), sphere, margin); !status) {
      throw std::runtime_error(status.message());
    }
    for (const auto [a, b] : grid_.pairs())
      touch(a, b, closest_points(sphere(a), sphere(b)), {a, b});
  }

  stiction::Problem<Marble, Contact, stiction::Relaxed> problem_;
  stiction::geometry::NeighbourGrid<double> grid_;
  std::vector<Key> keys_;
  std::map<Key, Eigen::Vector3d> impulses_;
};

/// A pile left to settle, and about to take one more step under gravity.
struct Snapshot {
  std::vector<Marble> marbles;
  std::vector<Contact> contacts;
};

inline Snapshot settled_pile(int count, std::uint32_t seed = 1) {
  Pile pile(count, seed);
  for (int step = 0; step * Pile::step < 1.2; ++step) (void)pile.advance();
  Snapshot snapshot{pile.marbles, pile.contacts()};
  for (Marble& marble : snapshot.marbles) marble.velocity.z() -= gravity * Pile::step;
  return snapshot;
}

}  // namespace pour
