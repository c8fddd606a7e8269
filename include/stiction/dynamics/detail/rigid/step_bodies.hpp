// A step's copy of the bodies. The world is a body that rests at the origin.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "stiction/bodies/pose.hpp"
#include "stiction/dynamics/detail/rigid/step_parts.hpp"
#include "stiction/dynamics/free_motion.hpp"

namespace stiction::detail {

template <class Mass, class TheStorage>
class StepBodies {
  using T = typename Mass::Number;
  static constexpr int space = Mass::space, dof = Mass::dof;
  template <class X>
  using List = ListForEach<TheStorage, &Capacity::bodies, X>;

 public:
  using Motion = Vec<T, dof>;

  List<Body<Mass>> solved;  ///< With v* before the solve, and v after it.
  List<Pose<T, space>> poses;
  /// The velocities at the start of the step, and after the solve those by which the poses advance.
  List<Motion> motions;

  STICTION_INLINE bool push(const Body<Mass>& body, const Pose<T, space>& at,
                            const Motion& before) {
    return solved.push(body) && poses.push(at) && motions.push(before) &&
           moving_.push(responds(body.mass) ? 1 : 0);
  }
  void clear() {
    solved.clear();
    poses.clear();
    motions.clear();
    moving_.clear();
  }
  void reserve(int bodies) {
    solved.reserve(bodies);
    poses.reserve(bodies);
    motions.reserve(bodies);
    moving_.reserve(bodies);
  }

  int count() const { return static_cast<int>(moving_.items().size()); }
  bool known(int body) const { return body >= world && body < count(); }

  // These take a body that is known.
  const Pose<T, space>& pose(int body) const { return body < 0 ? origin_ : poses.items()[body]; }
  Motion velocity(int body) const {
    return body < 0 ? Motion{} : to_vec<T, dof>(solved.items()[body].velocity);
  }
  Motion motion(int body) const { return body < 0 ? Motion{} : motions.items()[body]; }
  Approach<Motion> approach(int body) const { return {motion(body), velocity(body)}; }
  bool moves(int body) const { return body >= 0 && (moving_.items()[body] & 1U) != 0; }
  T speed_at(int body, const Vec<T, space>& point) const {
    return norm(velocity_at(velocity(body), point - to_vec(pose(body).position)));
  }
  /// 1 / m along a direction.
  T inverse_mass(int body, const Vec<T, space>& direction) const {
    Motion push{};
    STICTION_UNROLL
    for (int k = 0; k < space; ++k) push[k] = direction[k];
    return mobility(body, push);
  }
  /// p'A⁻¹p
  T mobility(int body, const Motion& push) const {
    return body < 0 ? 0 : dot(push, solved.items()[body].mass.respond(push));
  }

  // These two are out of line and know no executor, so that they round alike under all of them.

  /// From the applied forces, which stand in the place of the velocities, to v*.
  [[gnu::noinline]] STICTION_FLATTEN Status set_free(int begin, int end,
                                                     const StepSettings<T, space>& settings,
                                                     const auto& sleep) {
    for (int i = begin; i < end; ++i) {
      if (sleep.sleeps(i)) continue;
      Body<Mass>& body = solved.items()[i];
      const auto free =
          free_velocity(body.mass, motions.items()[i], settings.step, settings.gravity,
                        to_wrench<T, space>(to_vec<T, dof>(body.velocity)));
      if (!finite(free)) return {Code::out_of_range, i};
      STICTION_UNROLL
      for (int k = 0; k < dof; ++k) body.velocity[k] = free[k];
    }
    return {};
  }

  [[gnu::noinline]] STICTION_FLATTEN Status move(int begin, int end, T step, const auto& sleep) {
    for (int i = begin; i < end; ++i) {
      if (sleep.sleeps(i)) continue;
      Vec<T, rigid_dof<space>> twist{};  // A particle does not turn.
      STICTION_UNROLL
      for (int k = 0; k < dof; ++k) twist[k] = motions.items()[i][k];
      Pose<T, space>& at = poses.items()[i];
      at = advanced(at, twist, step);
      if (check_pose(at) != Code::ok) return {Code::out_of_range, i};
    }
    return {};
  }

  /// For Inside::jam_marks.
  std::uint8_t* marks() { return moving_.items().data(); }

  /// Sets the motions to the velocities. With `swap` the velocities become the old motions, unless
  /// their bodies are marked as jammed.
  [[gnu::noinline]] void keep_velocities(bool swap) {
    for (int i = 0; i < count(); ++i) {
      const Motion old = std::exchange(motions.items()[i], velocity(i));
      if (!swap || (marks()[i] & Inside::jam_mark) != 0) continue;
      for (int k = 0; k < dof; ++k) solved.items()[i].velocity[k] = old[k];
    }
  }

 private:
  List<std::uint8_t> moving_;
  Pose<T, space> origin_;
};

}  // namespace stiction::detail
