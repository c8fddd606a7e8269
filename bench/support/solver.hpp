// One way in to every solver: ours in this process, and each peer in a program of its own, which
// keeps its compiler flags and its runtime libraries apart from ours.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "support/scene.hpp"

namespace bench {

struct Request {
  int sweeps;
  /// Ours stops at this residual. The peers always take all their sweeps.
  double tolerance;
  int repeats = 1;
};

struct Outcome {
  double seconds;  ///< Of the fastest repeat.
  int sweeps;
};

class Solver {
 public:
  virtual ~Solver() = default;
  virtual Outcome run(const Request& request) = 0;
  /// Of the last run.
  virtual Answer answer() = 0;
  /// What the solver holds on the heap, its bodies and contacts included.
  virtual double bytes() = 0;
};

using MakeSolver = std::function<std::unique_ptr<Solver>(const Scene&)>;

/// Bytes that this process has allocated and not freed.
double heap_in_use();

/// A solver in this process. An Engine is made from a scene, which outlives it, and has
///   reset()          back to v* and no impulses; not timed
///   solve(request)   from the list of contacts to impulses and velocities; returns the sweeps
///   answer()
template <class Engine>
class Local final : public Solver {
 public:
  template <class... Options>
  explicit Local(const Scene& scene, const Options&... options)
      : bytes_(-heap_in_use()), engine_(scene, options...) {
    // By the second solve, memory that is kept from step to step has its final size.
    for (int k = 0; k < 2; ++k) once({1, 0});
    bytes_ += heap_in_use();
  }

  Outcome run(const Request& request) override {
    Outcome best = once(request);
    for (int k = 1; k < request.repeats; ++k) {
      const Outcome next = once(request);
      if (next.seconds < best.seconds) best = next;
    }
    return best;
  }
  Answer answer() override { return engine_.answer(); }
  double bytes() override { return bytes_; }

 private:
  Outcome once(const Request& request) {
    engine_.reset();
    const auto start = std::chrono::steady_clock::now();
    const int sweeps = engine_.solve(request);
    return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
            sweeps};
  }

  double bytes_;
  Engine engine_;
};

template <class Engine, class... Options>
MakeSolver local(Options... options) {
  return [=](const Scene& scene) { return std::make_unique<Local<Engine>>(scene, options...); };
}

/// A solver in another program, which gets `option` as its argument.
MakeSolver remote(const std::string& program, const std::string& option = "");

/// The main function of such a program: answers requests until its input ends.
int serve(const MakeSolver& make);

}  // namespace bench
