// Two convex shapes, each fixed in a body, that may touch.
//
// The pair finds their closest points from those of the last step, and gives the stepper a contact
// there. To most schemes that is an ordinary contact. Implicit moves it to the end of the step.
#pragma once

#include <span>
#include <type_traits>

#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/elliptic.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/constraints/framed_contact.hpp"
#include "stiction/dynamics/convex_distance.hpp"

namespace stiction {

namespace detail {

template <class C>
inline constexpr int space_of_cone = C::dimension == 2 ? 2 : 3;

template <class C, int Space = space_of_cone<C>>
struct PlainContact : std::type_identity<FramedContact<C>> {};
template <class C>
struct PlainContact<C, 2> : std::type_identity<Contact<C>> {};

template <class T, int D>
struct PairState {
  Vec<std::span<const PlacedSurface<T, D>>, 2> shapes;
  Vec<Placement<T, D>, 2> places;
  Witness<T, D> witness;
  Code code = Code::bad_shape;
  DistanceSolver<T, D> solver;
};

template <class T, int D>
Placement<T, D> placement_of(const Pose<T, D>& pose) {
  if constexpr (D == 2) {
    return {to_vec(pose.position), to_mat(pose.rotation())};
  } else {
    return {to_vec(pose.position), to_mat(pose.orientation.normalized().toRotationMatrix())};
  }
}

/// Moves a contact to the pair's closest points.
template <class T, int D>
void place_contact(auto& contact, const PairState<T, D>& state, const Vec<T, D>& along) {
  const auto& [points, direction, gap, multipliers, error] = state.witness;
  const Vec<T, D> normal = (1 / norm(direction)) * direction;
  contact.normal = to_eigen(normal);
  contact.arm_a = to_eigen(times(state.places[0].rotation, points[0]));
  contact.arm_b = to_eigen(times(state.places[1].rotation, points[1]));
  contact.gap = gap;
  if constexpr (D == 3) {
    const bool across = norm(cross(normal, along)) > T(1e-3) * norm(along);
    contact.tangent =
        to_eigen((across ? ConvexEquations<T, 3>::frame(normal, along) : frame_of<3>(normal))[1]);
  }
}

}  // namespace detail

/// What a ConvexPair hands to one step. The pair must stay where it is until that step is over.
template <Cone C>
struct ConvexContact : detail::PlainContact<C>::type {
  detail::PairState<typename C::Number, detail::space_of_cone<C>>* pair = nullptr;

  Code check() const {
    if (pair == nullptr) return Code::bad_shape;
    return pair->code == Code::ok ? detail::PlainContact<C>::type::check() : pair->code;
  }
};

/// C is Coulomb, in the plane or in space, or Elliptic. The friction ellipsoid (e_t, e_o, e_r) with
/// the coefficient μ is Elliptic<T, 4>{{μ e_t, μ e_o, μ e_r}}.
template <Cone C>
class ConvexPair {
  using T = typename C::Number;
  static constexpr int space = detail::space_of_cone<C>;
  static_assert(std::is_same_v<C, Coulomb<T, space>> || std::is_same_v<C, Elliptic<T, 3>> ||
                    std::is_same_v<C, Elliptic<T, 4>>,
                "stiction: a ConvexPair has a Coulomb or an Elliptic cone");

 public:
  /// Each shape is given in the axes of its body, about the centre of mass.
  ConvexPair(int a, const convex::Shape<T, space>& shape_a, int b,
             const convex::Shape<T, space>& shape_b, const C& friction)
      : cone(friction), bodies_{a, b}, shapes_{shape_a, shape_b} {}

  C cone;
  /// The direction, in the axes of a, whose part across the normal is the first tangent.
  Vector<T, space> tangent = Vector<T, space>::Unit(0);

  /// The contact at these poses of all bodies. Whatever is wrong, the step refuses it.
  ConvexContact<C> contact(std::span<const Pose<T, space>> poses) {
    ConvexContact<C> result;
    result.a = bodies_[0];
    result.b = bodies_[1];
    result.cone = cone;
    result.pair = &state_;
    state_.code = measure(poses);
    if (state_.code != Code::ok) return result;
    detail::place_contact(result, state_,
                          detail::times(state_.places[0].rotation, detail::to_vec(tangent)));
    return result;
  }

  /// In the world: at the end of the last step if Implicit took it, and otherwise at its start.
  convex::Closest<T, space> closest() const {
    if (state_.code != Code::ok) return {{}, {state_.code}};
    return {detail::proximity_of(state_.witness, state_.places), {}};
  }

 private:
  Code measure(std::span<const Pose<T, space>> poses) {
    if (!detail::finite(detail::to_vec(tangent))) return Code::bad_tangent;
    for (int s = 0; s < 2; ++s) {
      if (!shapes_[s].valid()) return Code::bad_shape;
      if (bodies_[s] < world || bodies_[s] >= std::ssize(poses)) return Code::bad_index;
      const auto pose = bodies_[s] == world ? Pose<T, space>{} : poses[bodies_[s]];
      if (const Code code = detail::check_pose(pose); code != Code::ok) return code;
      state_.shapes[s] = detail::ShapeAccess::surfaces(shapes_[s]);
      state_.places[s] = detail::placement_of(pose);
    }
    if (bodies_[0] == bodies_[1]) return Code::same_body;
    return state_.solver.solve(state_.shapes, state_.places, state_.witness);
  }

  Vec<int, 2> bodies_;
  Vec<convex::Shape<T, space>, 2> shapes_;
  detail::PairState<T, space> state_;
};

}  // namespace stiction
