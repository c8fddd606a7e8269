// A recording that plays in a browser: one HTML file, which needs no network.
//
//   Replay replay("Shaker");
//   Frame frame{.time = t};                                       // at every step
//   frame.sphere(position, radius, speed);
//   frame.wire_box(centre, half_size, orientation);
//   replay.add(frame);
//   replay.write(folder + "/replay.html");                        // at the end
//
// A sphere takes 7 bytes a frame, or 9 where radii differ: its position to 1/65535 of the scene.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "support/scene.hpp"

namespace example {

struct ReplayLimits {
  std::size_t frames = 600;
  std::size_t bytes = 48'000'000;
};

class Replay {
 public:
  explicit Replay(std::string title, const View& view = {}, const ReplayLimits& limits = {});

  /// Frames come in the order of time, and may differ in what they hold. Past a limit every other
  /// frame is dropped, so the replay always spans the run evenly, from its first frame to its last.
  void add(const Frame& frame);

  /// The times of the frames that are kept.
  std::vector<double> times() const;

  std::string html() const;
  void write(const std::string& path) const;

 private:
  struct Kept {
    std::size_t number;
    double time;
    double high_speed;
    std::string json;
  };

  std::string title_;
  View view_;
  ReplayLimits limits_;
  Bounds bounds_;
  std::vector<Kept> kept_;
  std::size_t stride_ = 1;
};

}  // namespace example
