#include "fclib/trial.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <new>
#include <stdexcept>

namespace bench {
namespace {

constexpr int most_repeats = 20;
constexpr double repeat_seconds = 0.3;
constexpr int most_tightenings = 3;
/// A solve that misses by more than this factor has failed, not just stopped early.
constexpr double near_miss = 1e4;

/// SIGALRM ends this process after that long; 0 lifts the limit.
void end_after(double seconds) {
  const auto micro = static_cast<long>(std::ceil(seconds * 1e6));
  const itimerval timer{{}, {micro / 1000000, micro % 1000000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

/// Siconos prints as it goes, and its assertions would leave core files.
void keep_quiet() {
  const int null = open("/dev/null", O_WRONLY);
  dup2(null, STDOUT_FILENO);
  dup2(null, STDERR_FILENO);
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
}

void attempt(const Prepare& prepare, const std::function<double(const Eigen::VectorXd&)>& error,
             double tolerance, double cap, Trial& trial) {
  double asked = tolerance;
  double spent = 0;
  for (int repeats = 0, tightenings = 0; repeats < most_repeats && spent < repeat_seconds;) {
    const Solve solve = prepare();
    end_after(cap);
    const auto start = std::chrono::steady_clock::now();
    const Eigen::VectorXd impulses = solve(asked);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    end_after(0);

    const double found = impulses.allFinite() ? error(impulses) : HUGE_VAL;
    if (found <= tolerance) {
      trial = {Trial::End::solved,
               repeats == 0 ? time.count() : std::fmin(trial.seconds, time.count())};
      spent += time.count();
      ++repeats;
    } else if (repeats == 0 && found <= near_miss * tolerance &&
               ++tightenings <= most_tightenings) {
      asked *= tolerance / found / 2;
    } else {
      if (repeats == 0) trial.end = Trial::End::inaccurate;
      return;
    }
  }
}

}  // namespace

Trial run_trial(const Prepare& prepare, const std::function<double(const Eigen::VectorXd&)>& error,
                double tolerance, double cap) {
  void* const shared =
      mmap(nullptr, sizeof(Trial), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::runtime_error("cannot share memory with a child process");
  Trial& trial = *new (shared) Trial{Trial::End::crashed};

  const pid_t child = fork();
  if (child == 0) {
    keep_quiet();
    try {
      attempt(prepare, error, tolerance, cap, trial);
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  if (child > 0) waitpid(child, &status, 0);
  Trial result = trial;
  munmap(shared, sizeof(Trial));
  if (child < 0) throw std::runtime_error("cannot start a child process");
  if (!result.solved() && WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
    result.end = Trial::End::out_of_time;
  }
  return result;
}

}  // namespace bench
