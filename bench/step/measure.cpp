#include "step/measure.hpp"

#include <algorithm>
#include <cmath>

namespace bench::step {
namespace {

/// Longer turns keep the caches warm, and shorter ones share slow spells more evenly.
constexpr int steps_a_turn = 10;
constexpr int steps_of_speed = 30;

class Run {
 public:
  Run(const Scene& scene, const Entrant& entrant)
      : scene_(&scene), engine_(entrant.make(scene.cubes, entrant.budget)), result_{entrant} {}

  void take_turn() {
    for (const int end = std::min(done_ + steps_a_turn, scene_->steps); done_ < end; ++done_) {
      const double start = thread_seconds();
      const double solver_ms = 1e3 * engine_->step();
      const double step_ms = 1e3 * (thread_seconds() - start);
      result_.solver_ms += solver_ms / scene_->steps;
      result_.step_ms += step_ms / scene_->steps;
      result_.worst_step_ms = std::max(result_.worst_step_ms, step_ms);
      if (done_ >= scene_->steps - steps_of_speed) add_speeds();
    }
  }

  Result result() const {
    const std::vector<Cube>& cubes = scene_->cubes;
    Result result = result_;
    result.sinking_mm = 1e3 * (cubes.back().position[2] - engine_->position(cubes.size() - 1)[2]);
    for (std::size_t i = 0; i < cubes.size(); ++i) {
      const Vector from = cubes[i].position, to = engine_->position(i);
      const double drift_mm = 1e3 * std::hypot(to[0] - from[0], to[1] - from[1]);
      // A cube lost to NaN must show in the result.
      if (std::isnan(drift_mm) || drift_mm > result.drift_mm) result.drift_mm = drift_mm;
    }
    result.speed_mm_per_s = 1e3 * std::sqrt(squared_speeds_ / double(speed_count_));
    return result;
  }

 private:
  void add_speeds() {
    for (std::size_t i = 0; i < scene_->cubes.size(); ++i) {
      for (const double component : engine_->velocity(i)) squared_speeds_ += component * component;
    }
    speed_count_ += scene_->cubes.size();
  }

  const Scene* scene_;
  std::unique_ptr<Engine> engine_;
  Result result_;
  int done_ = 0;
  double squared_speeds_ = 0;
  std::size_t speed_count_ = 0;
};

}  // namespace

std::vector<Result> measure(const Scene& scene, const std::vector<Entrant>& entrants) {
  std::vector<Run> runs;
  for (const Entrant& entrant : entrants) runs.emplace_back(scene, entrant);
  for (int done = 0; done < scene.steps; done += steps_a_turn) {
    for (Run& run : runs) run.take_turn();
  }
  std::vector<Result> results;
  for (const Run& run : runs) results.push_back(run.result());
  return results;
}

}  // namespace bench::step
