// The convergence monitor, which holds the rules that end a solve: the tolerance, the limits on
// sweeps and time, and the observer. It is the same for all schemes and all types of problem.
#pragma once

#include <cstdint>
#include <type_traits>

#include "stiction/problem/detail/packed/residual.hpp"
#include "stiction/solvers/settings.hpp"

#if STICTION_SYSTEM_CLOCK
#include <chrono>
#endif

namespace stiction::detail {

/// In nanoseconds, on the user's clock or else the system's.
template <class T>
std::uint64_t read_clock(const Settings<T>& settings) {
#if STICTION_SYSTEM_CLOCK
  if (settings.clock == nullptr) {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }
#endif
  return settings.clock == nullptr ? 0 : settings.clock();
}

struct NoObserver {};

/// Any observer behind one type, so that a scheme is compiled once for all of them.
template <class T>
struct ObserverRef {
  void* observer = nullptr;
  bool (*call)(void*, const Progress<T>&) = nullptr;
};

template <class T, class Observer>
ObserverRef<T> refer_to(Observer& observer) {
  if constexpr (std::is_same_v<Observer, NoObserver>) {
    return {};
  } else {
    return {&observer, [](void* pointer, const Progress<T>& progress) -> bool {
              Observer& target = *static_cast<Observer*>(pointer);
              if constexpr (std::is_void_v<decltype(target(progress))>) {
                target(progress);
                return true;
              } else {
                return target(progress);
              }
            }};
  }
}

template <class T>
class Monitor {
 public:
  Monitor(const Settings<T>& settings, ObserverRef<T> observer)
      : settings_(settings), observer_(observer) {
    if (timed()) start_ = read_clock(settings);
  }

  const Settings<T>& settings() const { return settings_; }
  int sweeps() const { return sweeps_; }
  bool observed() const { return observer_.call != nullptr; }
  bool running() const { return !over_; }
  Code outcome() const { return outcome_; }

  bool converged(const T& residual) const { return at_most(residual, settings_.tolerance); }

  /// Ends the run. Returns false, as in "do not go on".
  bool end(Code why) {
    over_ = true;
    outcome_ = why;
    return false;
  }

  /// 0 without a time limit: the clock is then never read.
  T seconds_spent() const {
    if (!timed()) return 0;
    // In halves, which a 32-bit processor converts without a library.
    const std::uint64_t spent = read_clock(settings_) - start_;
    return static_cast<T>(static_cast<std::uint32_t>(spent >> 32U)) * T(4.294967296) +
           static_cast<T>(static_cast<std::uint32_t>(spent)) * T(1e-9);
  }
  T seconds_left() const { return timed() ? settings_.time_limit - seconds_spent() : huge<T>; }

  /// Whether another sweep is allowed.
  bool within_limits() {
    if (sweeps_ >= settings_.max_sweeps)
      return end(no_progress() ? Code::stalled : Code::sweep_limit);
    return seconds_left() > 0 || end(no_progress() ? Code::stalled : Code::time_limit);
  }

  /// Counts a sweep, and says whether to go on. `error` is any figure that falls as the scheme
  /// converges; the measure matters only to an observer.
  bool count(T error, const Measure<T>& measure) {
    ++sweeps_;
    if (below(error, T(0.999) * lowest_)) {
      lowest_ = error;
      lowest_at_ = sweeps_;
    }
    if (observed() &&
        !observer_.call(observer_.observer, {sweeps_, measure.residual, measure.objective})) {
      return end(Code::stopped);
    }
    return within_limits();
  }

 private:
  bool timed() const { return finite(settings_.time_limit); }
  /// Nothing gained in the last nine tenths of the run.
  bool no_progress() const { return sweeps_ >= 50 && lowest_at_ < sweeps_ / 10; }

  Settings<T> settings_;
  ObserverRef<T> observer_;
  std::uint64_t start_ = 0;
  int sweeps_ = 0, lowest_at_ = 0;
  T lowest_ = huge<T>;
  Code outcome_ = Code::stalled;
  bool over_ = false;
};

}  // namespace stiction::detail
