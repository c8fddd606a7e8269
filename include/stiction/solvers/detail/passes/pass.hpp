// A pass is a feature that works between the sweeps. It is an entry of list.hpp: a type that has
// any of
//
//   InLoop<Run, Wishes>   a class for one loop of sweeps, or NoPass if the scheme does not wish it
//   InRun<N>              a class for a whole run on the operator N, whatever the scheme
//   scratch               what its InRun takes from the workspace
//   Splitter              for the set-up of a large problem, as in whole_bodies.hpp
//   Relief<T, D>          for Newton and ADMM, as NoRelief below
//
// A class starts in its constructor, which takes (run, wishes), or the operator for an InRun. It
// takes its turn through whichever of these it has:
//
//   sweep(once)           runs the sweep, once(), in a way of its own
//   correct(run)          changes γ after a sweep, and returns the weighted Δ'B⁻¹Δ
//   watch(run, change)    once the sweep has been counted; says whether to go on
//   lead(run, change)     before the next sweep
//   finish(run, change)   after the last, in the reverse order of the list
//   start(run)            of an InRun, once the islands have their figures; says whether they still
//   do
#pragma once

#include <utility>

#include "stiction/core/detail/tuple.hpp"

namespace stiction::detail {

struct NoPass {
  explicit NoPass(const auto&... /*any*/) {}
};

/// Where an island with no solution is left to the limits.
struct NoRelief {
  static constexpr int fields = 0;
  static void connect(const auto&... /*rows, cones and fields*/) {}
  static void mark(const auto& /*impulses*/) {}
  static bool relieve(const auto& /*impulses*/, auto /*least*/) { return false; }
  static bool relieved() { return false; }
};

template <class Pass, class Sweep>
concept Sweeps = requires(Pass& pass, Sweep& once) { pass.sweep(once); };

template <int I, class Pass>
struct PassSlot {
  explicit PassSlot(auto&... arguments) : held(arguments...) {}
  [[no_unique_address]] Pass held;
};

template <class Indices, class... Passes>
class PassChainOf;

/// The classes of some passes, which take their turns in order.
template <int... I, class... Passes>
class PassChainOf<std::integer_sequence<int, I...>, Passes...> : PassSlot<I, Passes>... {
 public:
  explicit PassChainOf([[maybe_unused]] auto&... arguments)
      : PassSlot<I, Passes>(arguments...)... {}

  template <class Sweep>
  void sweep(Sweep& once, auto& change) {
    if constexpr (!(Sweeps<Passes, Sweep> || ...)) change = once();
    each([&]<class Pass>(Pass& pass) {
      if constexpr (Sweeps<Pass, Sweep>) change = pass.sweep(once);
    });
  }

  void correct(auto& run, auto& change) {
    each([&](auto& pass) {
      if constexpr (requires { pass.correct(run); }) change += pass.correct(run);
    });
  }

  bool start(auto& run) {
    bool measured = true;
    each([&](auto& pass) {
      if constexpr (requires { pass.start(run); }) measured = pass.start(run) && measured;
    });
    return measured;
  }

  bool watch(auto& run, auto change) {
    bool more = true;
    each([&](auto& pass) {
      if constexpr (requires { pass.watch(run, change); }) more = more && pass.watch(run, change);
    });
    return more;
  }

  void lead(auto& run, auto change) {
    each([&](auto& pass) {
      if constexpr (requires { pass.lead(run, change); }) pass.lead(run, change);
    });
  }

  void finish(auto& run, auto change) {
    const auto use = [&](auto& pass) {
      if constexpr (requires { pass.finish(run, change); }) pass.finish(run, change);
    };
    (use(pass_at<int{sizeof...(I)} - 1 - I>(*this)), ...);
  }

 private:
  template <int K, class Pass>
  static Pass& pass_at(PassSlot<K, Pass>& slot) {
    return slot.held;
  }
  STICTION_INLINE void each([[maybe_unused]] const auto& use) {
    (use(PassSlot<I, Passes>::held), ...);
  }
};

template <class... Passes>
using PassChain = PassChainOf<std::make_integer_sequence<int, sizeof...(Passes)>, Passes...>;

}  // namespace stiction::detail
