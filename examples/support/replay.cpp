#include "support/replay.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "support/output.hpp"

namespace example {
namespace {

constexpr std::string_view page =
#include "support/replay.html.inc"
    ;
constexpr std::string_view renderer =
#include "support/replay_renderer.js.inc"
    ;
constexpr std::string_view player =
#include "support/replay_player.js.inc"
    ;

/// Little-endian numbers, which become a JSON string in base64.
class Bytes {
 public:
  void add_bits(std::uint32_t bits, int bytes) {
    for (int i = 0; i < bytes; ++i) bytes_.push_back(static_cast<std::uint8_t>(bits >> (8 * i)));
  }
  /// `part` of `whole`, in steps up to `most`.
  void add_share(double part, double whole, std::uint32_t most) {
    const double share = whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 0;
    add_bits(static_cast<std::uint32_t>(std::lround(share * most)), most > 255 ? 2 : 1);
  }
  void add_floats(Point p) {
    for (const double x : p.at) add_bits(std::bit_cast<std::uint32_t>(static_cast<float>(x)), 4);
  }

  std::string json() const {
    constexpr std::string_view digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text = "\"";
    for (std::size_t i = 0; i < bytes_.size(); i += 3) {
      const std::size_t count = std::min<std::size_t>(3, bytes_.size() - i);
      std::uint32_t group = 0;
      for (std::size_t k = 0; k < count; ++k) group |= bytes_[i + k] << (16 - (8 * k));
      for (std::size_t k = 0; k < 4; ++k) {
        text += k <= count ? digits[(group >> (18 - (6 * k))) & 63] : '=';
      }
    }
    return text + '"';
  }

 private:
  std::vector<std::uint8_t> bytes_;
};

std::string json(Point p) {
  return '[' + to_text(p[0]) + ',' + to_text(p[1]) + ',' + to_text(p[2]) + ']';
}

/// Safe inside a script element too.
std::string json(const std::string& text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < ' ' || c == '"' || c == '\\' || c == '<') {
      quoted += {'\\', 'u', '0', '0', hex[code / 16], hex[code % 16]};
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

// The player's decode() reads this.
std::string json(const Frame& frame, const Bounds& bounds) {
  const auto strayed = [&](const Frame::Sphere& ball) {
    bool outside = false;
    for (int i = 0; i < 3; ++i) {
      outside |= ball.centre[i] < bounds.low[i] || ball.centre[i] > bounds.high[i];
    }
    return outside;
  };
  double radius = 0;
  double speed = 0;
  bool mixed = false;
  for (const Frame::Sphere& ball : frame.spheres) {
    if (strayed(ball)) continue;
    mixed |= radius > 0 && ball.radius != radius;
    radius = std::max(radius, ball.radius);
    speed = std::max(speed, ball.speed);
  }

  const Point size = bounds.high - bounds.low;
  Bytes spheres;
  Bytes strays;
  for (const Frame::Sphere& ball : frame.spheres) {
    if (strayed(ball)) {
      strays.add_floats(ball.centre);
      strays.add_floats({ball.radius, ball.marked ? -1 : ball.speed, 0});
      continue;
    }
    for (int i = 0; i < 3; ++i) spheres.add_share(ball.centre[i] - bounds.low[i], size[i], 65535);
    if (ball.marked) {
      spheres.add_bits(255, 1);
    } else {
      spheres.add_share(std::sqrt(ball.speed), std::sqrt(speed), 254);
    }
    if (mixed) spheres.add_share(ball.radius, radius, 65535);
  }
  Bytes solids;
  for (const Frame::Solid& solid : frame.solids) {
    const auto& [x, y, z] = solid.rotation.axes;
    const Point look{solid.speed, solid.box ? 1.0 : 0.0, 0};
    for (const Point& p : {solid.centre, solid.half_size, x, y, z, look}) solids.add_floats(p);
  }
  Bytes lines;
  for (const auto& ends : frame.lines) {
    for (const Point& end : ends) lines.add_floats(end);
  }
  return "{time:" + to_text(frame.time) + ",low:" + json(bounds.low) + ",size:" + json(size) +
         ",radius:" + to_text(radius) + ",speed:" + to_text(speed) +
         ",mixed:" + (mixed ? "true" : "false") + ",spheres:" + spheres.json() +
         ",strays:" + strays.json() + ",solids:" + solids.json() + ",lines:" + lines.json() +
         "},\n";
}

}  // namespace

Replay::Replay(std::string title, const View& view, const ReplayLimits& limits)
    : title_(std::move(title)), view_(view), limits_(limits) {
  if (!std::isfinite(view.azimuth + view.elevation + view.top_speed)) {
    throw std::invalid_argument("the replay's view is not finite");
  }
}

void Replay::add(const Frame& frame) {
  if (!std::isfinite(frame.time) || (!kept_.empty() && frame.time < kept_.back().time)) {
    throw std::invalid_argument("a frame's time is not finite, or before that of the last frame");
  }
  const Bounds bounds = frame.bounds();
  Kept next{kept_.empty() ? 0 : kept_.back().number + 1, frame.time, frame.high_speed(),
            json(frame, bounds)};
  if (!bounds.empty()) {
    bounds_.include(bounds.low);
    bounds_.include(bounds.high);
  }
  const std::size_t last = next.number;
  kept_.push_back(std::move(next));
  for (;; stride_ *= 2) {
    std::erase_if(kept_,
                  [&](const Kept& k) { return k.number % stride_ != 0 && k.number != last; });
    std::size_t bytes = 0;
    for (const Kept& kept : kept_) bytes += kept.json.size();
    if (kept_.size() <= 2 || (kept_.size() <= limits_.frames && bytes <= limits_.bytes)) return;
  }
}

std::vector<double> Replay::times() const {
  std::vector<double> times;
  times.reserve(kept_.size());
  for (const Kept& kept : kept_) times.push_back(kept.time);
  return times;
}

std::string Replay::html() const {
  if (bounds_.empty()) throw std::invalid_argument("the replay has nothing to show");
  // A short burst, such as the first fall, should not wash out the colours of the rest.
  std::vector<double> speeds;
  speeds.reserve(kept_.size());
  for (const Kept& kept : kept_) speeds.push_back(kept.high_speed);
  std::sort(speeds.begin(), speeds.end());
  const double usual = std::max(speeds[speeds.size() * 9 / 10], speeds.back() / 10);
  const double top_speed = view_.top_speed > 0 ? view_.top_speed : usual;

  std::string text(page);
  text += "<script>\nconst recording = {title:" + json(title_) + ",low:" + json(bounds_.low) +
          ",high:" + json(bounds_.high) + ",azimuth:" + to_text(view_.azimuth) +
          ",elevation:" + to_text(view_.elevation) +
          ",topSpeed:" + to_text(top_speed > 0 ? top_speed : 1) +
          ",marked:" + std::to_string(marked_colour) + ",colours:[";
  for (const int colour : speed_colours) text += std::to_string(colour) + ',';
  text += "],frames:[\n";
  for (const Kept& kept : kept_) text += kept.json;
  return text.append("]};\n").append(renderer).append(player).append("</script>\n");
}

void Replay::write(const std::string& path) const { write_file(path, html()); }

}  // namespace example
