#include "support/picture.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "support/gnuplot.hpp"
#include "support/output.hpp"

namespace example {
namespace {

constexpr int side = 760;
constexpr int samples = 2 * side;
constexpr double distant = -1e30;
const Point white{255, 255, 255};

Point channels(int colour) {
  const auto byte = [=](int shift) { return static_cast<double>((colour >> shift) & 255); };
  return {byte(16), byte(8), byte(0)};
}

Point colour_at(double share) {
  const double place = std::clamp(share, 0.0, 0.9999) * (speed_colours.size() - 1);
  const int i = static_cast<int>(place);
  return (i + 1 - place) * channels(speed_colours.at(i)) +
         (place - i) * channels(speed_colours.at(i + 1));
}

/// An orthographic depth buffer, in samples: x to the right, y up and z towards the eye.
class Canvas {
 public:
  Canvas(const Bounds& bounds, const View& view) : target_(0.5 * (bounds.low + bounds.high)) {
    const double turn = view.azimuth * std::numbers::pi / 180;
    const double tilt = view.elevation * std::numbers::pi / 180;
    const Point back{std::sin(turn), -std::cos(turn), 0};
    const Point up{0, 0, 1};
    axes_ = {Point{-back[1], back[0], 0}, std::cos(tilt) * up - std::sin(tilt) * back,
             std::cos(tilt) * back + std::sin(tilt) * up};
    double extent = 1e-30;
    for (const Point& a : {axes_[0], axes_[1]}) {
      extent = std::max(
          extent, dot({std::abs(a[0]), std::abs(a[1]), std::abs(a[2])}, bounds.high - bounds.low));
    }
    scale_ = 0.98 * samples / extent;
  }

  /// A ray for each sample, in the coordinates where the solid is the unit ball or cube.
  void draw(const Frame::Solid& solid, Point colour, bool chequered) {
    const Point centre = project(solid.centre);
    const Point half = scale_ * solid.half_size;
    Rotation gradient;
    for (int i = 0; i < 3; ++i) gradient.axes[i] = (1 / half[i]) * turned(solid.rotation.axes[i]);
    const auto local = [&](Point p) {
      return Point{dot(gradient.axes[0], p), dot(gradient.axes[1], p), dot(gradient.axes[2], p)};
    };
    const Point ray = local({1e-9, 2e-9, 1});  // Never along a face.
    const double reach =
        solid.box ? std::sqrt(dot(half, half)) : std::max({half[0], half[1], half[2]});
    for (int y = clipped(centre[1] - reach); y < clipped(centre[1] + reach + 1); ++y) {
      for (int x = clipped(centre[0] - reach); x < clipped(centre[0] + reach + 1); ++x) {
        Sample& sample = at(x, y);
        if (sample.depth >= centre[2] + reach) continue;
        const Point origin = local({x - centre[0], y - centre[1], 0});
        const auto [z, outward] = solid.box ? hit_cube(origin, ray) : hit_ball(origin, ray);
        if (z == distant || centre[2] + z <= sample.depth) continue;
        const Point hit = origin + z * ray;
        const bool pale = chequered && hit[0] * hit[1] * hit[2] > 0;
        sample = {centre[2] + z,
                  lit(pale ? 0.45 * colour + 0.42 * white : colour, gradient(outward), solid.box)};
      }
    }
  }

  void draw(const std::array<Point, 2>& line) {
    const Point from = project(line[0]);
    const Point along = project(line[1]) - from;
    const int steps = 1 + static_cast<int>(std::hypot(along[0], along[1]));
    for (int step = 0; step <= steps; ++step) {
      const Point p = from + (static_cast<double>(step) / steps) * along;
      for (int k = 0; k < 4; ++k) {
        Sample& sample = at(clipped(p[0]) + (k & 1), clipped(p[1]) + (k >> 1));
        if (p[2] >= sample.depth) sample.colour = {90, 100, 115};
      }
    }
  }

  /// Darkens a sample by how far its surroundings stand in front of it.
  void occlude() {
    constexpr int step = 6;
    for (int y = 0; y < samples; ++y) {
      for (int x = 0; x < samples; ++x) {
        Sample& sample = at(x, y);
        if (sample.depth == distant) continue;
        double open = 1;
        for (const Sample* other :
             {&at(x - step, y), &at(x + step, y), &at(x, y - step), &at(x, y + step)}) {
          open -= 0.15 * std::clamp((other->depth - sample.depth) / (5 * step), 0.0, 1.0);
        }
        sample.colour = open * sample.colour;
      }
    }
  }

  /// Red, green and blue for each pixel, the mean of four samples.
  std::string pixels() {
    std::string bytes;
    for (int y = 0; y < samples; y += 2) {
      for (int x = 0; x < samples; x += 2) {
        Point sum;
        for (int k = 0; k < 4; ++k) sum = sum + at(x + (k & 1), y + (k >> 1)).colour;
        for (const double c : sum.at)
          bytes += static_cast<char>(std::min(255L, std::lround(c / 4)));
      }
    }
    return bytes;
  }

 private:
  struct Sample {
    double depth = distant;
    Point colour = white;
  };
  struct Hit {
    double z = distant;
    Point outward{};
  };

  static Hit hit_ball(Point origin, Point ray) {
    const double along = dot(origin, ray);
    const double inside = (along * along) - (dot(ray, ray) * (dot(origin, origin) - 1));
    if (inside < 0) return {};
    const double z = (std::sqrt(inside) - along) / dot(ray, ray);
    return {z, origin + z * ray};
  }

  static Hit hit_cube(Point origin, Point ray) {
    Hit front{-distant};
    double back = distant;
    for (int i = 0; i < 3; ++i) {
      const double sign = std::copysign(1.0, ray[i]);
      const double z = (sign - origin[i]) / ray[i];
      if (z < front.z) front = {z, sign * Rotation().axes[i]};
      back = std::max(back, (-sign - origin[i]) / ray[i]);
    }
    return front.z >= back ? front : Hit{};
  }

  static Point lit(Point colour, Point outward, bool matt) {
    const Point normal = (1 / std::sqrt(dot(outward, outward))) * outward;
    const double direct = std::max(0.0, dot(normal, {-0.42, 0.58, 0.7}));
    const double gloss =
        matt ? 0 : std::pow(std::max(0.0, dot(normal, {-0.228, 0.314, 0.921})), 48);
    return (0.34 + (0.2 * normal[2]) + (0.6 * direct)) * colour + (0.4 * gloss) * white;
  }

  static int clipped(double x) { return static_cast<int>(std::clamp<double>(x, 0, samples)); }
  Sample& at(int x, int y) {
    return samples_[(std::clamp(y, 0, samples - 1) * samples) + std::clamp(x, 0, samples - 1)];
  }
  Point turned(Point v) const { return {dot(axes_[0], v), dot(axes_[1], v), dot(axes_[2], v)}; }
  Point project(Point p) const { return scale_ * turned(p - target_) + Point{side, side, 0}; }

  Point target_;
  std::array<Point, 3> axes_;
  double scale_ = 1;
  std::vector<Sample> samples_ = std::vector<Sample>(std::size_t{samples} * samples);
};

}  // namespace

void write_picture(const std::string& path, const Frame& frame, const std::string& title,
                   const View& view) {
  const Bounds bounds = frame.bounds();
  if (bounds.empty() || !std::isfinite(view.azimuth + view.elevation + view.top_speed)) {
    throw std::invalid_argument("cannot draw " + path + ": an empty frame, or a view not finite");
  }
  const double high = view.top_speed > 0 ? view.top_speed : frame.high_speed();
  const double top_speed = high > 0 ? high : 1;

  Canvas canvas(bounds, view);
  for (const auto& [centre, radius, speed, marked] : frame.spheres) {
    canvas.draw({centre, {radius, radius, radius}, {}, speed, false},
                marked ? channels(marked_colour) : colour_at(speed / top_speed), false);
  }
  for (const Frame::Solid& solid : frame.solids) {
    canvas.draw(solid, colour_at(solid.speed / top_speed), true);
  }
  canvas.occlude();
  for (const auto& line : frame.lines) canvas.draw(line);

  std::string palette;
  for (std::size_t i = 0; i < speed_colours.size(); ++i) {
    palette += (i == 0 ? "" : ", ") + std::to_string(i);
    const Point colour = channels(speed_colours.at(i));
    for (const double c : colour.at) palette += ' ' + to_text(c / 255);
  }
  const std::string size = std::to_string(side);
  run_gnuplot(path, side + 160, side + 60,
              "set label " + gnuplot_string(title) +
                  " at screen 0.45, 0.97 center font ',13'\n"
                  "unset key; unset border; unset xtics; unset ytics; set autoscale fix\n"
                  "set margins at screen 20./920, at screen 780./920, at screen 10./820, "
                  "at screen 770./820\n"
                  "set colorbox user origin 0.87, 0.3 size 0.02, 0.4 noborder\n"
                  "set cblabel 'Speed (m/s)'; set cbrange [0:" +
                  to_text(top_speed) + "]\nset palette defined (" + palette +
                  ")\nplot '-' binary array=(" + size + "," + size +
                  ") format='%uchar' with rgbimage, NaN with lines palette\n" + canvas.pixels());
}

}  // namespace example
