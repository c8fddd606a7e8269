// Cubes of 1 m that rest face to face, with four contacts a face, and balls between two walls. The
// pairs are given, so the scenes are for motion that keeps them.
#pragma once

#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "stiction/cones/coulomb.hpp"
#include "stiction/dynamics/stepper.hpp"

namespace example {

template <class T, class Law = stiction::Exact>
class Cubes {
 public:
  using V = stiction::Vector<T, 3>;
  using Body = stiction::RigidBody<T>;
  using Touch = stiction::Contact<stiction::Coulomb<T>>;
  static constexpr T kinematic = std::numeric_limits<T>::infinity();

  /// A body of 1 m across, between the planes x = centre ± (1 + play) / 2.
  struct Slot {
    int body;
    T centre, play;
    bool round;
    bool walls[2] = {true, true};  // NOLINT(*-avoid-c-arrays)
  };

  std::vector<Body> bodies;
  std::vector<Slot> slots;
  T friction = T(0.5);
  stiction::Stepper<Body, Touch, Law> stepper{{.step = T(1) / 60}};

  /// A column on the floor at (x, y), from the bottom up. Returns its top cube.
  int add_stack(const std::vector<T>& masses, T x = 0, T y = 0) {
    int below = stiction::world;
    T z = T(0.5);
    for (const T& mass : masses) {
      const int cube = add_cube(mass, {x, y, z++});
      join(below, cube, 2);
      below = cube;
    }
    return below;
  }

  /// One cube thick, along x. Neighbours in a row touch if `spacing` is 1.
  void add_pyramid(int base, T spacing = 1, T y = 0) {
    for (int row = 0; row < base; ++row) {
      for (int i = 0; i < base - row; ++i) {
        const int cube = add_cube(1, {spacing * (T(i) + T(row) / 2), y, T(row) + T(0.5)});
        if (i > 0 && spacing == 1) join(cube - 1, cube, 0);
        if (row == 0) join(stiction::world, cube, 2);
        for (int k = 0; k < 2 && row > 0; ++k) join(cube - (base - row + 1) + k, cube, 2);
      }
    }
  }

  /// A negative `play` jams it.
  int add_in_slot(bool round, T play, const V& position) {
    const int body = add_cube(1, position);
    if (round) bodies[body] = Body::sphere(1, T(0.5), position);
    slots.push_back({body, position.x(), play, round});
    return body;
  }

  /// Moves and turns every cube by up to so many metres and radians along each axis.
  void disturb(T size, std::uint32_t seed) {
    std::mt19937 engine(seed);
    const auto noise = [&] { return size * (T(engine() % 2001) / 1000 - 1); };
    for (Body& body : bodies) {
      const stiction::Vec<T, 6> twist{noise(), noise(), noise(), noise(), noise(), noise()};
      body.pose = stiction::advanced(body.pose, twist, T(1));
    }
  }

  template <class Scheme = stiction::Auto>
  stiction::StepResult<T> step(const Scheme& scheme = Scheme()) {
    return stepper.step(bodies, [this](auto& step) { this->add_contacts(step); }, scheme);
  }

  /// Of the first `count` bodies.
  T fastest(int count) const {
    T most = 0;
    for (int i = 0; i < count; ++i) most = std::max(most, bodies[i].velocity.linear.norm());
    return most;
  }

 private:
  /// The corners of the overlap lie on b, in its own axes.
  struct Face {
    int a, b, axis;
    V low, high;
  };

  int add_cube(const T& mass, const V& position) {
    bodies.push_back(Body::box(mass, V::Constant(T(0.5)), position));
    return static_cast<int>(bodies.size()) - 1;
  }

  /// b lies on the positive side of a.
  void join(int a, int b, int axis) {
    const V offset = a < 0 ? V::Zero() : V(bodies[a].pose.position - bodies[b].pose.position);
    const V half = V::Constant(T(0.5));
    faces_.push_back({a, b, axis, (offset - half).cwiseMax(-half), (offset + half).cwiseMin(half)});
  }

  void add_contacts(auto& step) const {
    stiction::Key key = 0;
    for (const auto& [a, b, axis, low, high] : faces_) {
      const stiction::Pose<T> floor{{0, 0, T(-0.5)}};
      const auto& from = a < 0 ? floor : bodies[a].pose;
      const V normal = from.rotation().col(axis);
      for (int k = 0; k < 4; ++k) {
        const V point = bodies[b].pose(corner(axis, T(-0.5), k, low, high));
        const V arm = point - from.position;
        step.add(key++, Touch{a,
                              b,
                              normal,
                              arm,
                              point - bodies[b].pose.position,
                              normal.dot(arm) - T(0.5),
                              {friction}});
      }
    }
    for (const Slot& slot : slots) {
      for (int k = 0; k < 8; ++k, ++key) {
        if (!slot.walls[k / 4] || (slot.round && k % 4 > 0)) continue;
        const auto& pose = bodies[slot.body].pose;
        const V normal(k < 4 ? 1 : -1, 0, 0);
        const V half = V::Constant(T(0.5));
        const V arm = slot.round ? V(-normal / 2)
                                 : V(pose.rotation() * corner(0, -normal.x() / 2, k, -half, half));
        const T gap =
            normal.x() * (pose.position.x() - slot.centre + arm.x()) + (1 + slot.play) / 2;
        step.add(key, Touch{stiction::world, slot.body, normal, V::Zero(), arm, gap, {friction}});
      }
    }
  }

  static V corner(int axis, T level, int k, const V& low, const V& high) {
    V point;
    point[axis] = level;
    point[(axis + 1) % 3] = (k % 2 == 0 ? low : high)[(axis + 1) % 3];
    point[(axis + 2) % 3] = (k / 2 % 2 == 0 ? low : high)[(axis + 2) % 3];
    return point;
  }

  std::vector<Face> faces_;
};

}  // namespace example
