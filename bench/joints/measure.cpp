#include "joints/measure.hpp"

#include <algorithm>
#include <numbers>
#include <stdexcept>

#include "support/engines/clock.hpp"

namespace bench::joints {
namespace {

using World = example::JointedWorld;

/// Longer turns keep the caches warm, and shorter ones share slow spells more evenly.
constexpr int steps_a_turn = 30;

/// Keeps a NaN, which must show in the result.
void keep_larger(double& largest, double value) {
  if (std::isnan(value) || value > largest) largest = value;
}

/// What the clock shows for no work at all.
double clock_seconds() {
  std::vector<double> times(1001);
  for (double& time : times) {
    const double start = thread_seconds();
    time = thread_seconds() - start;
  }
  return median(times);
}

/// In radians. It shows whether an engine was given the same limits as the others, and holds them.
double past_limit(const World& world, const std::vector<Joint>& joints) {
  double largest = 0;
  auto limits = joints.begin();
  world.for_each_joint([&](const auto& joint) {
    const Joint& plain = *limits++;
    if (plain.kind == Joint::Kind::ball) return;
    const auto& [a, b, frame_a, frame_b] = joint.at;
    const Eigen::Quaternionf q =
        world.placed(a, frame_a).orientation.conjugate() * world.placed(b, frame_b).orientation;
    const float swing = 2 * std::atan2(std::hypot(q.x(), q.y()), std::hypot(q.z(), q.w()));
    const float twist = 2 * std::atan(q.z() / q.w());
    keep_larger(largest, std::max({swing - plain.swing, plain.lower - twist, twist - plain.upper}));
  });
  return largest;
}

class Run {
 public:
  explicit Run(const Entrant& entrant)
      : entrant_(entrant),
        seen_(entrant.scene->world),
        joints_(model_of(*entrant.scene).joints),
        seconds_(entrant.scene->steps) {}

  void restart() {
    engine_ = entrant_.make(*entrant_.scene, entrant_.budget);
    done_ = 0;
  }

  bool finished() const { return done_ == entrant_.scene->steps || !refusal_.empty(); }

  void take_turn() {
    try {
      for (int k = 0; k < steps_a_turn && !finished(); ++k, ++done_) {
        const double start = thread_seconds();
        engine_->step();
        const double seconds = thread_seconds() - start;
        seconds_[done_].push_back(seconds);
        read_poses();
        keep_larger(gap_, seen_.widest_gap());
        keep_larger(past_limit_, past_limit(seen_, joints_));
      }
    } catch (const std::runtime_error& error) {
      refusal_ = "step " + std::to_string(done_ + 1) + ": " + error.what();
    }
  }

  Result result(double of_clock) const {
    if (!refusal_.empty()) return {entrant_, refusal_};
    Result result{.entrant = entrant_, .step_ms = 0, .worst_step_ms = 0, .gap_mm = 1e3 * gap_};
    for (const std::vector<double>& repeats : seconds_) {
      const double ms = 1e3 * (median(repeats) - of_clock);
      result.step_ms += ms / entrant_.scene->steps;
      keep_larger(result.worst_step_ms, ms);
    }
    result.past_limit_deg = past_limit_ * 180 / std::numbers::pi;
    return result;
  }

 private:
  void read_poses() {
    for (std::size_t i = 0; i < seen_.bodies.size(); ++i) {
      const auto [p, q] = engine_->pose(i);
      seen_.bodies[i].pose = {{p[0], p[1], p[2]}, {q[3], q[0], q[1], q[2]}};
    }
  }

  Entrant entrant_;
  World seen_;  ///< The scene, at the engine's poses.
  std::vector<Joint> joints_;
  std::vector<std::vector<double>> seconds_;  ///< By step and repeat.
  std::unique_ptr<Engine> engine_;
  int done_ = 0;
  double gap_ = 0, past_limit_ = 0;
  std::string refusal_;
};

}  // namespace

std::vector<Result> measure(const std::vector<Entrant>& entrants, int repeats) {
  std::vector<Run> runs(entrants.begin(), entrants.end());
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (Run& run : runs) run.restart();
    while (!std::ranges::all_of(runs, &Run::finished)) {
      for (Run& run : runs) run.take_turn();
    }
  }
  const double of_clock = clock_seconds();
  std::vector<Result> results;
  for (const Run& run : runs) results.push_back(run.result(of_clock));
  return results;
}

}  // namespace bench::joints
