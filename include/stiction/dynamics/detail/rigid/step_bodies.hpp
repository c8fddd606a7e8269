// A step's copy of the bodies. The world is a body that rests at the origin.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "stiction/bodies/detail/mobility.hpp"
#include "stiction/bodies/detail/rotor.hpp"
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
  static constexpr bool turns = dof > space;

  List<Body<Mass>> solved;  ///< With v* before the solve, and v after it.
  List<Pose<T, space>> poses;
  /// The velocities at the start of the step, and after the solve those by which the poses advance.
  List<Motion> motions;

  STICTION_INLINE bool push(const Body<Mass>& body, const Pose<T, space>& at,
                            const Motion& before) {
    if constexpr (Tumbles<Mass>) {
      if (!spins_.push({})) return false;
    }
    if (solved.items().size() == speeds_.items().size() && !speeds_.push(0)) return false;
    return solved.push(body) && poses.push(at) && motions.push(before) &&
           moving_.push(responds(body.mass) ? 1 : 0);
  }
  void clear() {
    solved.clear();
    poses.clear();
    motions.clear();
    moving_.clear();
    if constexpr (Tumbles<Mass>) spins_.clear();
  }
  void reserve(int bodies) {
    solved.reserve(bodies);
    poses.reserve(bodies);
    motions.reserve(bodies);
    moving_.reserve(bodies);
    speeds_.reserve(bodies);
    if constexpr (Tumbles<Mass>) spins_.reserve(bodies);
  }

  int count() const { return static_cast<int>(moving_.items().size()); }
  bool known(int body) const { return body >= world && body < count(); }

  // These take a body that is known.
  const Pose<T, space>& pose(int body) const { return body < 0 ? origin_ : poses.items()[body]; }
  Motion velocity(int body) const {
    return body < 0 ? Motion{} : to_vec<T, dof>(solved.items()[body].velocity);
  }
  STICTION_INLINE void set_velocity(int body, const Motion& v) {
    STICTION_UNROLL
    for (int k = 0; k < dof; ++k) solved.items()[body].velocity[k] = v[k];
  }
  /// Adds to both of its velocities.
  void accelerate(int body, const Motion& change) {
    motions.items()[body] = motion(body) + change;
    set_velocity(body, velocity(body) + change);
  }
  Motion motion(int body) const { return copied(body < 0 ? still : motions.items()[body]); }
  Approach<Motion> approach(int body) const { return {motion(body), velocity(body)}; }
  bool moves(int body) const { return body >= 0 && (moving_.items()[body] & 1U) != 0; }
  T speed_at(int body, const Vec<T, space>& point) const {
    return maximum(norm(velocity_at(velocity(body), point - to_vec(pose(body).position))),
                   hasty_ ? speed(body) : 0);
  }
  /// That for which the step's contacts are found: of v*, or more if it is known to be struck.
  T speed(int body) const { return body < 0 ? 0 : speeds_.items()[body]; }

  /// Before a step. Then the speeds outlast clear(), for as often as it is begun.
  void forget_speeds() {
    speeds_.clear();
    hasty_ = false;
  }
  /// Raises the speed of each body that would go further in a step than its speed says, by more
  /// than slack(body). Says whether there was one.
  bool outrun(T step, const auto& velocity_of, const auto& slack) {
    bool any = false;
    for (int i = 0; i < count(); ++i) {
      const Vec<T, space> v = velocity_of(i).template segment<0, space>();
      T& known = speeds_.items()[i];
      if (!(dot(v, v) > known * known) || !(step * (norm(v) - known) > slack(i))) continue;
      known = norm(v);
      any = hasty_ = true;
    }
    return any;
  }
  /// 1 / m along a direction.
  T inverse_mass(int body, const Vec<T, space>& direction) const {
    Motion push{};
    STICTION_UNROLL
    for (int k = 0; k < space; ++k) push[k] = direction[k];
    return mobility(body, push);
  }
  /// Of a contact, at the start of the step.
  T normal_velocity(const auto& contact) const {
    return along_normal(contact, motion(contact.a), motion(contact.b)) + normal_bias(contact);
  }
  /// The speed that its impulse gives its two centres.
  template <class X>
  T speed_of_load(const X& contact) const {
    const auto normal = to_vec(contact.normal);
    const T load = normal_impulse(contact);
    if (!(load > 0)) return 0;
    return load * (inverse_mass(contact.a, normal) + inverse_mass(contact.b, normal));
  }
  /// Whether its ω turns with its pose. That of a body with equal moments need not.
  bool carries_spin([[maybe_unused]] int body) const {
    if constexpr (Tumbles<Mass>) {
      const Mass& mass = solved.items()[body].mass;
      return is_lopsided(mass) && inertia_shape(mobility_of(mass).angular)[0][0] > 0;
    }
    return false;
  }
  /// A solve leaves ω with the energy that it has in the old orientation. If the body then turns
  /// about another axis, ω must turn with it: by a `share` of the turn, and without gaining energy.
  void carry_spin([[maybe_unused]] int body, [[maybe_unused]] const Motion& twist,
                  [[maybe_unused]] T step, [[maybe_unused]] T share = 1) {
    if constexpr (Tumbles<Mass>) {
      const Motion v = velocity(body);
      if (!(magnitude(cross(spin_of(twist), spin_of(v))) > 0) || !carries_spin(body)) return;
      const Mat<T, 3> inertia = inertia_shape(mobility_of(solved.items()[body].mass).angular);
      const auto energy = [&](const Vec<T, 3>& spin) { return dot(spin, times(inertia, spin)); };
      const T gain = energy(turn_in((share - 1) * step, twist)(spin_of(v))) / energy(spin_of(v));
      const Vec<T, 3> spin = turn_in(share * step, twist)(spin_of(v));
      set_velocity(
          body, join(v.template segment<0, 3>(), gain > 1 ? (1 / square_root(gain)) * spin : spin));
    }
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
      const Motion precessed = with_precession(body.mass, motions.items()[i], settings.step);
      const Motion free = accelerated(body.mass, precessed, settings.step, settings.gravity,
                                      to_wrench<T, space>(to_vec<T, dof>(body.velocity)));
      if (!finite(free)) return {Code::out_of_range, i};
      set_velocity(i, free);
      speeds_.items()[i] = maximum(speeds_.items()[i], norm(free.template segment<0, space>()));
      if constexpr (Tumbles<Mass>)
        spins_.items()[i] = {spin_of(free), spin_of(precessed - motion(i))};
    }
    return {};
  }

  [[gnu::noinline]] STICTION_FLATTEN Status move(int begin, int end, T step, const auto& sleep) {
    for (int i = begin; i < end; ++i) {
      if (sleep.sleeps(i)) continue;
      auto twist = resized<rigid_dof<space>>(motion(i));  // A particle does not turn.
      Pose<T, space>& at = poses.items()[i];
      if constexpr (dof == 6) {
        if ((marks()[i] & turned_mark) != 0) twist[3] = twist[4] = twist[5] = 0;
      }
      detail::advance(at, twist, step);
      // The impulses that changed ω came in the middle of the step, on average.
      if constexpr (Tumbles<Mass>) carry_spin(i, twist, step, T(0.5));
      if (check_pose(at) != Code::ok) return {Code::out_of_range, i};
    }
    return {};
  }

  /// After set_free. `share` is what remains of its precession.
  void replace_free_motion(int body, const Motion& before, const Motion& free,
                           [[maybe_unused]] T share) {
    motions.items()[body] = before;
    set_velocity(body, free);
    if constexpr (Tumbles<Mass>) {
      spins_.items()[body] = {spin_of(free), share * spins_.items()[body].precession};
    }
  }

  /// Takes whole turns out of the angles in the plane that have grown coarse.
  void wrap_angles() {
    constexpr T coarse = sizeof(T) > sizeof(float) ? T(1e6) : T(100);
    for (Pose<T, space>& pose : poses.items()) {
      if (absolute(pose.angle) > coarse) pose.angle = nearest_turn(pose.angle, T(0));
    }
  }

  /// They make only the library's own layout precess. Either way it does not turn as a free body.
  void leave_precession_to_substeps([[maybe_unused]] int body) {
    if constexpr (Tumbles<Mass>) {
      const Vec<T, 3> precession = std::exchange(spins_.items()[body].precession, {});
      if constexpr (std::is_same_v<Mass, RigidMass<T>>)
        set_velocity(body, velocity(body) - join(Vec<T, 3>{}, precession));
    }
  }

  /// Before substeps, for bodies without joints. Spread over them, a precession follows the
  /// chord of its arc. Unless that is short, contacts that met it there could add energy.
  void precess_at_once([[maybe_unused]] const auto& jointed) {
    if constexpr (Tumbles<Mass>) {
      for (int i = 0; i < count(); ++i) {
        const Vec<T, 3>& precession = spins_.items()[i].precession;
        if (magnitude(precession) > slight_precession * magnitude(spin_of(motion(i))) &&
            !jointed.has(i))
          motions.items()[i] = motion(i) + join(Vec<T, 3>{}, precession);
      }
    }
  }

  /// In place of the turn that `move` would give it.
  void turn_by(int body, const Rotor<T, 3>& turn) {
    auto& orientation = poses.items()[body].orientation;
    orientation = (turn * Rotor<T, 3>::of(orientation)).normalised();
    marks()[body] |= turned_mark;
  }

  /// Gives those that precess the turn that keeps their angular momentum, unless substeps or more
  /// than a slight push have given their poses another spin.
  void turn_precessing_bodies([[maybe_unused]] T step, [[maybe_unused]] bool substeps) {
    if constexpr (Tumbles<Mass>) {
      for (int i = 0; i < count(); ++i) {
        const auto& [free, precession] = spins_.items()[i];
        if (!(magnitude(precession) > 0) || (marks()[i] & turned_mark) != 0) continue;
        const Motion now = velocity(i);
        const T size = magnitude(free), change = magnitude(spin_of(now) - free);
        // The momentum that is left of a spin that has been stopped points anywhere.
        if (magnitude(spin_of(now)) < size / 8) continue;
        if (change > 16 * epsilon<T> * size &&
            magnitude(spin_of(now - motion(i))) > (substeps ? 0 : slight_push * size))
          continue;
        const auto [turn, spin] =
            free_turn(mobility_of(solved.items()[i].mass).angular, spin_of(now), precession, step);
        turn_by(i, turn);
        set_velocity(i, join(now.template segment<0, 3>(), spin));
      }
    }
  }

  /// For a body that takes its velocity from the solve for poses.
  void mark_squeezed(int body) {
    if (body != world) marks()[body] |= squeezed_mark;
  }

  /// Sets the motions to the velocities. With `swap` the velocities become the old motions, unless
  /// their bodies are marked as squeezed.
  [[gnu::noinline]] void keep_velocities(bool swap) {
    for (int i = 0; i < count(); ++i) {
      const Motion old = std::exchange(motions.items()[i], velocity(i));
      if (!swap || (marks()[i] & squeezed_mark) != 0) continue;
      set_velocity(i, old);
    }
  }

 private:
  /// ω*, and the part of it that is precession.
  struct Spin {
    Vec<T, 3> free, precession;
  };
  static constexpr Motion still{};
  /// As shares of ω.
  static constexpr T slight_precession = T(0.05), slight_push = T(0.01);
  /// Beside bit 0, which says whether a body moves.
  static constexpr std::uint8_t squeezed_mark = 2, turned_mark = 4;

  std::uint8_t* marks() { return moving_.items().data(); }

  static Vec<T, 3> spin_of(const Motion& v) { return v.template segment<3, 3>(); }

  List<std::uint8_t> moving_;
  List<T> speeds_;
  [[no_unique_address]] std::conditional_t<Tumbles<Mass>, List<Spin>, std::false_type> spins_;
  Pose<T, space> origin_;
  bool hasty_ = false;  ///< Whether some body has outrun its speed.
};

}  // namespace stiction::detail
