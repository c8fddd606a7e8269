// The two-stage θ-method in generalised coordinates. With x^θ = θ x + (1 − θ) x₀:
//
//   stage one    M(q^θq) (v* − v₀) = h k(q^θq, v*^θv)
//   stage two    A (v − v*) = J'γ with the contacts,    A = M + h² θ_q θ_vq K + h θ_v D
//   positions    q = q₀ + h N(q^θq) (v^θvq + w), where w removes overlap
//
// theta_model.hpp lists what a model supplies.
#pragma once

#include <utility>

#include "stiction/dynamics/detail/theta/newton.hpp"
#include "stiction/dynamics/theta_model.hpp"
#include "stiction/dynamics/two_stage_contacts.hpp"

namespace stiction {

/// Where in the step each quantity is taken: 0 is its start and 1 its end.
struct Theta {
  double q = 0;   ///< The position, in M, k and N.
  double v = 0;   ///< The velocity, in k.
  double vq = 1;  ///< The velocity that moves q.
};

inline constexpr Theta explicit_euler{.q = 0, .v = 0, .vq = 0};
inline constexpr Theta symplectic_euler{.q = 0, .v = 0, .vq = 1};
inline constexpr Theta implicit_euler{.q = 1, .v = 1, .vq = 1};
inline constexpr Theta midpoint_rule{.q = 0.5, .v = 0.5, .vq = 0.5};

template <class T = double>
struct GeneralisedState {
  Vector<T, Eigen::Dynamic> position{};  ///< q
  Vector<T, Eigen::Dynamic> velocity{};  ///< v
};

template <class T = double>
struct ThetaMethod {
 private:
  using Values = detail::Coordinates<T>;
  using State = GeneralisedState<T>;
  using Scratch = detail::ThetaScratch<T>;

 public:
  Theta theta = symplectic_euler;
  /// Newton stops when the error of v* is below this times 1 + ‖v*‖, or lost in the rounding of q
  /// or of the force.
  T newton_tolerance = sizeof(T) > sizeof(float) ? T(1e-10) : T(1e-5);
  int max_iterations = 50;
  /// For a fixed budget: take the step even if stage two runs into a limit on sweeps, time or
  /// work, stalls or is jammed. The status still says so.
  bool advance_at_limit = false;

  /// One step of settings.step. Unless the result says `advanced`, neither the state nor the
  /// contacts' forces have changed.
  template <class Model, class... Parts, class Scheme = Auto>
  ThetaResult<T> step(Model&& model, State& state, GeneralisedContacts<Parts...>& contacts,
                      const Settings<T>& settings, const Scheme& scheme = Scheme()) const {
    static_assert(!GeneralisedContacts<Parts...>::fixed,
                  "stiction: a theta step needs contacts without Fixed storage");
    Scratch& scratch = contacts.scratch_;
    const auto result =
        contacts.attempt(find_free_motion(model, state, settings.step, scratch), settings, scheme);
    const bool at_limit = result.stage == ThetaStage::contact && result.status.usable() &&
                          result.status.code != Code::stopped;
    if (!result.converged() && !(at_limit && advance_at_limit)) return result;
    const auto finished = finish(result, move(model, state, contacts.attempted(), settings.step,
                                              scratch, contacts.attempted_push()));
    if (finished.advanced) contacts.keep(settings.step);
    return finished;
  }

  /// One step with no contacts.
  template <class Model>
  ThetaResult<T> step(Model&& model, State& state, T h) const {
    const FreeMotion<T> motion = free_motion(model, state, h);
    if (!motion.result.converged()) return motion.result;
    return finish(motion.result, advance(model, state, motion.velocity, h));
  }

  /// Stage one alone: v*, and A there. Look at `result` before using them.
  template <class Model>
  FreeMotion<T> free_motion(Model&& model, const State& state, T h) const {
    Scratch scratch;
    return std::move(find_free_motion(model, state, h, scratch));
  }

  /// The end of a step alone: moves the positions, and sets the velocity to v. `push` is the
  /// contacts' `push_velocities`.
  template <class Model>
  ThetaResult<T> advance(Model&& model, State& state, const Values& v, T h,
                         const Values& push = {}) const {
    Scratch scratch;
    return move(model, state, v, h, scratch, push);
  }

 private:
  template <class Model>
  FreeMotion<T>& find_free_motion(Model& model, const State& state, T h, Scratch& scratch) const {
    FreeMotion<T>& motion = scratch.motion;
    motion.velocity = motion.start_velocity = state.velocity;
    motion.start_weight = 1 - static_cast<T>(theta.vq);
    detail::CheckedModel<Model, T> checked{model, scratch, ThetaStage::input};
    int iterations = 0;
    if (check(checked, state, h)) {
      checked.stage = ThetaStage::free_motion;
      const bool implicit = theta.q * theta.vq > 0 || theta.v > 0;
      if (implicit ? solve_implicit(checked, state, h, motion, iterations)
                   : solve_explicit(checked, state, h, motion)) {
        checked.failure = {};
      }
    }
    motion.result = checked.failure;
    motion.result.iterations = iterations;
    return motion;
  }

  template <class Model>
  ThetaResult<T> move(Model& model, State& state, const auto& v, T h, Scratch& scratch,
                      const auto& push) const {
    detail::CheckedModel<Model, T> checked{model, scratch, ThetaStage::input};
    if (!check(checked, state, h)) return checked.failure;
    checked.stage = ThetaStage::position;
    Values& q = scratch.position;
    const bool moved =
        ((v.size() == state.velocity.size() && (push.size() == 0 || push.size() == v.size())) ||
         checked.fail(Code::bad_size, "the new velocity is not of the size of the old")) &&
        ((detail::all_finite(v) && detail::all_finite(push)) ||
         checked.fail(Code::bad_velocity, "the new velocity is not finite")) &&
        position(checked, state, v, h, 1, q, push);
    if (!moved) return checked.failure;
    state.position = q;
    state.velocity = v;
    return {.advanced = true};
  }

  static Values between(const Values& start, const Values& end, double weight) {
    return start + static_cast<T>(weight) * (end - start);
  }

  static ThetaResult<T> finish(ThetaResult<T> result, const ThetaResult<T>& moved) {
    result.advanced = moved.advanced;
    if (!moved.advanced) {
      result.status = moved.status;
      result.stage = moved.stage;
      result.cause = moved.cause;
    }
    return result;
  }

  bool check(auto& checked, const State& state, T h) const {
    const auto refuse = [&](Code code) { return checked.fail(code, Status{code}.message()); };
    if (!detail::finite_positive(h)) return refuse(Code::bad_step);
    for (const double weight : {theta.q, theta.v, theta.vq}) {
      if (!detail::is_fraction(weight)) {
        return checked.fail(Code::bad_setting, "a theta is not between 0 and 1");
      }
    }
    if (!detail::finite_non_negative(newton_tolerance) || max_iterations < 1) {
      return refuse(Code::bad_setting);
    }
    if (!detail::all_finite(state.position)) {
      return checked.fail(Code::bad_value, "a position is not finite");
    }
    return detail::all_finite(state.velocity) || refuse(Code::bad_velocity);
  }

  /// q₀ + weight (q − q₀), for the final velocity v.
  bool position(auto& checked, const State& state, const auto& v, T h, double weight,
                Values& result, const Eigen::Ref<const Values>& push = Values()) const {
    Values& moving = checked.scratch.moving =
        state.velocity + static_cast<T>(theta.vq) * (v - state.velocity);
    if (push.size() > 0) moving += push;
    if (!checked.displacement(state.position, moving, h, static_cast<T>(theta.q), result)) {
      return false;
    }
    result = state.position + static_cast<T>(weight) * result;
    return detail::all_finite(result) || checked.fail(Code::out_of_range, "a position overflows");
  }

  /// Neither M nor k depends on v*, and A = M.
  bool solve_explicit(auto& checked, const State& state, T h, FreeMotion<T>& motion) const {
    Values& q = checked.scratch.position;
    Values& change = checked.scratch.change;
    if (!position(checked, state, state.velocity, h, theta.q, q) ||
        !checked.force(q, state.velocity, change) ||
        !checked.system(q, state.velocity, {}, motion.mass) ||
        !checked.respond(motion.mass, change)) {
      return false;
    }
    motion.velocity += h * change;
    return detail::all_finite(motion.velocity) ||
           checked.fail(Code::out_of_range, "a velocity overflows");
  }

  bool solve_implicit(auto& checked, const State& state, T h, FreeMotion<T>& motion,
                      int& iterations) const {
    const StiffWeights<T> weights{h * h * static_cast<T>(theta.q * theta.vq),
                                  h * static_cast<T>(theta.v)};
    Values q, g;
    const auto linearise = [&] {
      return position(checked, state, motion.velocity, h, theta.q, q) &&
             checked.system(q, between(state.velocity, motion.velocity, theta.v), weights,
                            motion.mass);
    };
    const auto residual = [&](const Values& v, Values& result) {
      return position(checked, state, v, h, theta.q, q) &&
             checked.imbalance(q, between(state.velocity, v, theta.v), v - state.velocity, h,
                               weights, motion.mass, result);
    };
    const auto rounding = [&](const Values& v, int sample, detail::RoundingSample<T>& result) {
      return position(checked, state, v, h, theta.q, q) &&
             checked.rounding(q, between(state.velocity, v, theta.v), sample, h, weights,
                              motion.mass, result);
    };
    if (!linearise() || !residual(motion.velocity, g)) return false;

    detail::KrylovNewton<T> newton{residual, rounding, state.position.norm() / h, newton_tolerance,
                                   max_iterations};
    const Code code = newton.solve(motion.velocity, std::move(g));
    iterations = newton.iterations;
    if (code == Code::ok) return linearise();
    if (code == Code::out_of_range) return checked.fail(code, Status{code}.message());
    return checked.fail(code, code == Code::stalled
                                  ? "Newton's method found no free velocity: shorten the step"
                                  : "Newton's method reached its iteration limit");
  }
};

}  // namespace stiction
