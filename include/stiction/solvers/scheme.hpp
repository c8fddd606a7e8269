// What `solve` takes after its settings: an iterative scheme, or a formulation.
//
// A scheme improves the impulses, and leaves the checks on input, the limits and the status to the
// library. It has
//   iterate(run) const     RunView, below, is what it may call. It may also hand the run to one of
//                          the library's schemes.
// and may have
//   valid() const          whether its parameters make sense
//   plan() const           how the problem is packed for it: return that of an inner FixedPoint
//   static constexpr auto scratch
//                          its need of memory, for Fixed and reserve: the sum of `scratch` over the
//                          schemes that it calls
//
// A formulation has its own test of success. In place of iterate it has
//   solve(problem, bodies, settings) const
// For the stepper it may instead have solve(problem, bodies, settings, step), if it needs the
// poses; and agree(status), if it spans several processes that must all refuse a step or none.
#pragma once

#include <concepts>

#include "stiction/solvers/settings.hpp"

namespace stiction {

template <class X, class Run>
concept IterativeScheme = requires(const X& scheme, Run& run) { scheme.iterate(run); };

template <class X, class P, class Arrays>
concept FormulationOf = requires(const X& formulation, P& problem, Arrays& bodies,
                                 const Settings<typename P::Number>& settings) {
  formulation.solve(problem, bodies, settings);
};

namespace detail {

/// What a scheme sees of a solve in progress. Calls that return bool say whether to go on.
template <class Run>
class RunView {
 public:
  using Number = typename Run::Number;

  explicit RunView(Run& run) : run_(&run) {}

  /// Replaces the γ of each block in turn by update(cone, γ, û, ρ), which later blocks see.
  void relax(const auto& update) { run_->relax(update); }
  /// Counts a sweep, and measures the residual.
  bool next() { return run_->next(); }
  /// The same, but measures only if the sweep's Σ Δ'Δ / ρ promises success.
  bool next(Number change) { return run_->next(run_->weighted(change)); }
  /// Gives up, for this reason.
  bool end(Code why) { return run_->end(why); }
  bool within_limits() { return run_->within_limits(); }
  bool running() const { return run_->running(); }

  /// Measures the impulses as they would be returned. True if that has ended the run as converged.
  bool confirm() { return run_->confirm(); }
  /// As of the last confirm().
  Number residual() const { return run_->residual(); }

  const Settings<Number>& settings() const { return run_->settings(); }
  int sweeps() const { return run_->sweeps(); }
  Code outcome() const { return run_->outcome(); }
  /// The clock runs only under a time limit.
  Number seconds_spent() const { return run_->seconds_spent(); }
  Number seconds_left() const { return run_->seconds_left(); }

 private:
  template <class R>
  friend R& whole_run(RunView<R>& view);

  Run* run_;
};

/// The library's own schemes look behind the view.
template <class Run>
Run& whole_run(RunView<Run>& view) {
  return *view.run_;
}
template <class Run>
Run& whole_run(Run& run) {
  return run;
}

/// What a scheme takes from the workspace, beyond the operator.
struct Scratch {
  int states = 0;  ///< Further copies of γ and δ.
  bool factorises_small = false, factorises_large = false;
  bool substeps = false;  ///< A stepper then keeps two sets of forces.
  bool mechanisms = false;
  int impulses = 0;  ///< Further copies of γ alone.

  constexpr Scratch operator+(const Scratch& other) const {
    return {states + other.states,
            factorises_small || other.factorises_small,
            factorises_large || other.factorises_large,
            substeps || other.substeps,
            mechanisms || other.mechanisms,
            impulses + other.impulses};
  }
};

template <class Scheme>
constexpr Scratch scratch_of() {
  if constexpr (requires {
                  { Scheme::scratch } -> std::convertible_to<Scratch>;
                }) {
    return Scheme::scratch;
  } else {
    return {};
  }
}

/// A storage that is sized for some schemes must have room for the one that is used.
template <class P, class Scheme, class TheStorage = typename P::Storage>
STICTION_DEVICE constexpr void check_room() {
  if constexpr (requires { typename TheStorage::template Sized<int, int>; }) {
    using Sized =
        typename TheStorage::template Sized<typename P::BodyTypes, typename P::ConstraintTypes>;
    static_assert(Sized::template bytes<Scheme> <= Sized::room,
                  "stiction: this scheme needs more room; name it among the schemes of Fixed");
  }
}

/// For a scheme, a formulation or a policy.
STICTION_DEVICE bool parameters_valid(const auto& part) {
  if constexpr (requires { part.valid(); }) {
    return part.valid();
  } else {
    return true;
  }
}

template <class T>
STICTION_INLINE T work_limit_of(const Settings<T>& settings) {
#if defined(__CUDA_ARCH__)
  // The members of std::optional are for the host alone. Every standard library lays it out so.
  struct {
    T value;
    bool set;
  } limit;
  static_assert(sizeof limit == sizeof settings.work_limit);
  memcpy(&limit, &settings.work_limit, sizeof limit);
  return limit.set ? limit.value : huge<T>;
#else
  return settings.work_limit ? *settings.work_limit : huge<T>;
#endif
}

template <class T>
STICTION_DEVICE Status check_settings(const Settings<T>& settings, const auto& scheme) {
  if (!finite_positive(settings.step)) return {Code::bad_step};
  bool good = finite_non_negative(settings.tolerance) && settings.max_sweeps >= 0 &&
              at_most(T(0), settings.time_limit) && at_most(T(0), settings.velocity_tolerance) &&
              at_most(T(0), work_limit_of(settings));
  if (!STICTION_SYSTEM_CLOCK && settings.clock == nullptr && finite(settings.time_limit)) {
    good = false;
  }
  return {good && parameters_valid(scheme) ? Code::ok : Code::bad_setting};
}

}  // namespace detail
}  // namespace stiction
