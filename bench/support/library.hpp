// This library on a scene, through its public solve. Adding the contacts is part of the time.
#pragma once

#include <stdexcept>
#include <type_traits>
#include <vector>

#include "stiction/bodies/rigid.hpp"
#include "stiction/bodies/sphere.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/solve.hpp"
#include "support/solver.hpp"

namespace bench {

/// Mass is a RigidMass, which gets point contacts, or a SphereMass, which gets sphere contacts.
template <class Mass, class Scheme, class Storage = stiction::Growing>
class Library {
  using T = typename Mass::Number;
  static constexpr bool spheres = std::is_same_v<Mass, stiction::SphereMass<T>>;
  using Cone = stiction::Coulomb<T>;
  using Touch = std::conditional_t<spheres, stiction::SphereContact<Cone>, stiction::Contact<Cone>>;

 public:
  /// Unless `same_graph`, each solve lays the contacts out anew, as when some have come or gone.
  Library(const Scene& scene, const Scheme& scheme, bool same_graph = false)
      : scene_(&scene), scheme_(scheme), same_graph_(same_graph) {
    bodies.reserve(scene.bodies.size());
    for (const Body& body : scene.bodies) {
      if constexpr (spheres) {
        bodies.push_back({Mass::of(T(body.mass), T(body.moments[0]))});
      } else {
        bodies.push_back({Mass::principal(T(body.mass), to_eigen(body.moments))});
      }
    }
    require(problem.reserve(static_cast<int>(scene.contacts.size())));
  }

  void reset() {
    if constexpr (stiction::detail::HasRoomForTiles<Storage>) {
      if (!same_graph_) stiction::detail::Inside::tiling(problem).forget();
    }
    for (std::size_t i = 0; i < bodies.size(); ++i) {
      const Motion& free = scene_->bodies[i].free;
      bodies[i].velocity = {to_eigen(free.linear), to_eigen(free.angular)};
    }
  }

  void add_contacts() {
    problem.clear();
    for (const Contact& c : scene_->contacts) {
      Touch touch{.a = c.a,
                  .b = c.b,
                  .normal = to_eigen(c.normal),
                  .gap = T(c.gap),
                  .cone = {T(scene_->friction)}};
      if constexpr (spheres) {
        touch.radius_a = T(dot(c.arm_a, c.normal));
        touch.radius_b = T(-dot(c.arm_b, c.normal));
      } else {
        touch.arm_a = to_eigen(c.arm_a);
        touch.arm_b = to_eigen(c.arm_b);
      }
      problem.add(touch);
    }
  }

  int solve(const Request& request) {
    add_contacts();
    const auto result = stiction::solve(
        problem, bodies,
        {.step = T(scene_->step), .tolerance = T(request.tolerance), .max_sweeps = request.sweeps},
        scheme_);
    require(result.status);
    return result.sweeps;
  }

  Answer answer() const {
    const auto plain = [](const stiction::Vector<T, 3>& x) { return Vec3{x[0], x[1], x[2]}; };
    Answer result;
    for (const Touch& touch : problem.constraints())
      result.impulses.push_back(plain(touch.impulse));
    for (const auto& body : bodies) {
      result.velocities.push_back({plain(body.velocity.linear), plain(body.velocity.angular)});
    }
    return result;
  }

  std::vector<stiction::Body<Mass>> bodies;
  stiction::Problem<stiction::Body<Mass>, Touch, stiction::Relaxed, Storage> problem;

 private:
  static stiction::Vector<T, 3> to_eigen(const Vec3& x) { return {T(x[0]), T(x[1]), T(x[2])}; }
  static void require(stiction::Status status) {
    if (status.refused()) throw std::runtime_error(status.message());
  }

  const Scene* scene_;
  Scheme scheme_;
  bool same_graph_;
};

template <class Mass, class Scheme>
MakeSolver library(const Scheme& scheme, bool same_graph = false) {
  return local<Library<Mass, Scheme>>(scheme, same_graph);
}

}  // namespace bench
