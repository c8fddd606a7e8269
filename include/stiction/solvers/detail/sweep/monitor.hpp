// The convergence monitor, which holds the rules that end a solve: the tolerances, the limits on
// sweeps, work and time, and the observer. It is the same for all schemes and all types of problem.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "stiction/problem/detail/packed/island_table.hpp"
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

/// An island at rest is held to this residual, if the tolerance is looser. It costs less in the
/// end.
template <class T>
inline constexpr T loosest_at_rest = T(1e-4);

/// What has happened to the iterate between two sweeps, which momentum must know.
enum class Upset : std::uint8_t { none, some_set_aside, start_afresh };

/// What an island has spent apart from the others.
template <class T>
struct Effort {
  int iterations = 0;
  T work = 0;  ///< In sweeps of that island.
};

template <class T>
class Monitor {
 public:
  /// The settings must outlive it.
  Monitor(const Settings<T>& settings, ObserverRef<T> observer)
      : settings_(&settings), observer_(observer) {
    if (settings.work_limit && finite(*settings.work_limit)) most_work_ = *settings.work_limit;
    timed_ = finite(settings.time_limit);
    if (timed()) start_ = read_clock(settings);
  }

  const Settings<T>& settings() const { return *settings_; }
  /// The most that any island has taken, with its iterations apart from the others.
  int sweeps() const { return reported_; }
  T work() const { return static_cast<T>(shared_) + most_extra_work_; }
  /// The sweeps that the islands take together.
  int shared_sweeps() const { return shared_; }
  bool observed() const { return observer_.call != nullptr; }
  bool running() const { return !over_; }
  Code outcome() const { return outcome_; }

  /// Whether an island meets this share of both tolerances.
  [[gnu::noinline]] bool converged(const IslandState<T>& island, T share = 1) const {
    return at_most(island.residual(), share * settings_->tolerance) &&
           at_most(square_root(island.now.error) / share, settings_->velocity_tolerance);
  }

  /// The residual, or the error on its scale if that is further from its own tolerance.
  [[gnu::noinline]] T shortfall(const IslandState<T>& island) const {
    const T error = square_root(island.now.error);
    if (at_most(error, settings_->velocity_tolerance)) return island.residual();
    const T scale = maximum(settings_->tolerance, epsilon<T>) /
                    maximum(settings_->velocity_tolerance, epsilon<T> * error);
    return maximum(island.residual(), scale * error);
  }

  /// Whether the rounding of γ is about as large as the tolerance, or larger.
  bool beyond_reach(const IslandState<T>& island) const {
    return settings_->tolerance < 2 * island.noise();
  }

  /// The shortfall at which an island is done, one way or the other.
  [[gnu::noinline]] T aim(const IslandState<T>& island) const {
    return beyond_reach(island) ? near_noise * island.noise() : settings_->tolerance;
  }

  /// Whether the rounding of γ keeps an island from its tolerances, and it is as near as it gets.
  /// `stagnant` says that it has hardly gained of late.
  [[gnu::noinline]] bool at_rounding(const IslandState<T>& island, bool stagnant) const {
    const T noise = island.noise();
    const T residual = island.residual();
    const bool hopeless = beyond_reach(island) || residual <= settings_->tolerance;
    return hopeless && (stagnant ? residual <= near_noise * noise : shortfall(island) <= noise / 2);
  }

  /// Ends the run. Returns false, as in "do not go on".
  bool end(Code why) {
    over_ = true;
    outcome_ = why;
    return false;
  }

  /// 0 without a time limit: the clock is then never read.
  T seconds_spent() const { return timed() ? read_seconds() : 0; }
  [[gnu::noinline]] T read_seconds() const {
    // In halves, which a 32-bit processor converts without a library.
    const std::uint64_t spent = read_clock(*settings_) - start_;
    return static_cast<T>(static_cast<std::uint32_t>(spent >> 32U)) * T(4.294967296) +
           static_cast<T>(static_cast<std::uint32_t>(spent)) * T(1e-9);
  }
  T seconds_left() const { return timed() ? settings_->time_limit - seconds_spent() : huge<T>; }
  bool timed() const { return timed_; }

  /// The work that is left to an island with this effort beyond the shared sweeps.
  T work_left(const Effort<T>& extra) const {
    return most_work_ - extra.work - static_cast<T>(shared_);
  }
  /// Which limit on counts it has reached, or ok.
  Code limit_reached(const Effort<T>& extra) const {
    if (shared_ >= settings_->max_sweeps - extra.iterations) return Code::sweep_limit;
    return work_left(extra) > 0 ? Code::ok : Code::work_limit;
  }

  /// Whether the limits leave room for so many more sweeps, at the pace so far.
  bool allows(int more) const {
    const auto count = static_cast<T>(more);
    return limit_reached({more, count}) == Code::ok &&
           seconds_spent() * count / static_cast<T>(shared_ + 1) < seconds_left();
  }

  /// Reading the system's clock costs as much as sweeping a contact. So a problem of a few rows
  /// reads it after every fourth sweep.
  void set_size(std::size_t rows) {
    unclocked_ = rows <= 32 && settings_->clock == nullptr ? 3 : 0;
  }

  /// Whether another sweep is allowed.
  [[gnu::noinline]] bool within_limits() {
    Code code = limit_reached(lead_);
    if (code == Code::ok && timed() && (shared_ & unclocked_) == 0 && !(seconds_left() > 0))
      code = Code::time_limit;
    return code == Code::ok || end(no_progress() ? Code::stalled : code);
  }

  /// Counts a sweep, and says whether to go on. `error` is any figure that falls as the scheme
  /// converges. The figures of the islands matter only to an observer.
  bool count(T error, const IslandTable<T>& islands) {
    ++shared_;
    if (below(error, T(0.999) * lowest_)) {
      lowest_ = error;
      lowest_at_ = shared_;
    }
    return report(lead_, islands) && within_limits();
  }

  /// Tells the observer of an iteration, unless another island has got as far. Says whether to go
  /// on.
  bool report(const Effort<T>& extra, const IslandTable<T>& islands) {
    most_extra_work_ = maximum(most_extra_work_, extra.work);
    if (shared_ + extra.iterations <= reported_) return true;
    reported_ = shared_ + extra.iterations;
    if (!observed()) return true;
    const Measure<T> now = islands.measure();
    return tell({reported_, now.residual, now.objective});
  }
  bool tell(const Progress<T>& progress) {
    return observer_.call(observer_.observer, progress) || end(Code::stopped);
  }

  /// Before the run, for the sweeps that gave it its start.
  void count_earlier(int sweeps) { shared_ = reported_ = sweeps; }

  /// For an island that goes on with the sweeps after an effort of its own.
  void rejoin(const Effort<T>& extra) {
    if (extra.iterations > lead_.iterations) lead_ = extra;
  }

 private:
  /// Within this factor of the noise, sweeps may get no further.
  static constexpr T near_noise = 8;

  /// Nothing gained in the last nine tenths of the run.
  bool no_progress() const { return shared_ >= 50 && lowest_at_ < shared_ / 10; }

  const Settings<T>* settings_;
  ObserverRef<T> observer_;
  std::uint64_t start_ = 0;
  int shared_ = 0, reported_ = 0, lowest_at_ = 0;
  Effort<T> lead_;
  T most_work_ = huge<T>, lowest_ = huge<T>, most_extra_work_ = 0;
  Code outcome_ = Code::stalled;
  bool over_ = false, timed_ = false;
  std::uint8_t unclocked_ = 0;  ///< A mask on the count of sweeps.
};

}  // namespace stiction::detail
