#include "support/scene.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <numbers>
#include <stdexcept>

namespace example {
namespace {

void require_drawable(std::initializer_list<Point> points, Point sizes = {1, 1, 1}) {
  // The replay keeps floats.
  const auto finite = [](Point p) { return dot(p, p) < 1e70; };
  if (!std::all_of(points.begin(), points.end(), finite) || !finite(sizes)) {
    throw std::invalid_argument(
        "cannot draw a position, size, rotation or speed that is not finite");
  }
  if (std::min({sizes[0], sizes[1], sizes[2]}) <= 0) {
    throw std::invalid_argument("cannot draw a body whose size is not positive");
  }
}

double quantile(std::vector<double>& values, double share) {
  const auto nth = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

}  // namespace

Rotation::Rotation(double w, double x, double y, double z) {
  const double s = 2 / ((w * w) + (x * x) + (y * y) + (z * z));
  axes[0] = axes[0] + s * Point{-y * y - z * z, x * y + w * z, x * z - w * y};
  axes[1] = axes[1] + s * Point{x * y - w * z, -x * x - z * z, y * z + w * x};
  axes[2] = axes[2] + s * Point{x * z + w * y, y * z - w * x, -x * x - y * y};
}

void Bounds::include(Point centre, double radius) {
  for (int i = 0; i < 3; ++i) {
    low[i] = std::min(low[i], centre[i] - radius);
    high[i] = std::max(high[i], centre[i] + radius);
  }
}

void Frame::sphere(Point centre, double radius, double speed, bool marked) {
  require_drawable({centre, {speed, 0, 0}}, {radius, radius, radius});
  spheres.push_back({centre, radius, std::abs(speed), marked});
}

void Frame::ellipsoid(Point centre, Point half_size, const Rotation& rotation, double speed) {
  require_drawable({centre, rotation(half_size), {speed, 0, 0}}, half_size);
  solids.push_back({centre, half_size, rotation, std::abs(speed), false});
}

void Frame::box(Point centre, Point half_size, const Rotation& rotation, double speed) {
  ellipsoid(centre, half_size, rotation, speed);
  solids.back().box = true;
}

void Frame::line(Point from, Point to) {
  require_drawable({from, to});
  lines.push_back({from, to});
}

void Frame::wire_box(Point centre, Point half_size, const Rotation& rotation) {
  const auto corner = [&](int bits) {
    Point arm = half_size;
    for (int i = 0; i < 3; ++i) arm[i] *= ((bits >> i) & 1) != 0 ? 1 : -1;
    return centre + rotation(arm);
  };
  for (int from = 0; from < 8; ++from) {
    for (const int bit : {1, 2, 4}) {
      if ((from & bit) == 0) line(corner(from), corner(from | bit));
    }
  }
}

void Frame::wire_cylinder(Point base, double radius, double height, const Rotation& rotation) {
  wire_funnel(base, radius, radius, height, rotation);
}

void Frame::wire_funnel(Point base, double opening_radius, double top_radius, double height,
                        const Rotation& rotation) {
  constexpr int sides = 48;
  const auto rim = [&](int side, double radius, double z) {
    const double angle = 2 * std::numbers::pi * side / sides;
    return base + rotation({radius * std::cos(angle), radius * std::sin(angle), z});
  };
  for (int side = 0; side < sides; ++side) {
    line(rim(side, opening_radius, 0), rim(side + 1, opening_radius, 0));
    line(rim(side, top_radius, height), rim(side + 1, top_radius, height));
    if (side % 6 == 0) line(rim(side, opening_radius, 0), rim(side, top_radius, height));
  }
}

void Frame::wire_floor(Point centre, double half_size, const Rotation& rotation) {
  for (int i = -4; i <= 4; ++i) {
    for (const int axis : {0, 1}) {
      const Point middle = centre + (half_size * i / 4) * rotation.axes[axis];
      const Point arm = half_size * rotation.axes[1 - axis];
      line(middle - arm, middle + arm);
    }
  }
}

Bounds Frame::bounds() const {
  Bounds all;
  for (const auto& ends : lines) {
    for (const Point& end : ends) all.include(end);
  }
  for (const Solid& solid : solids) {
    const Point size = solid.half_size;
    all.include(solid.centre,
                solid.box ? std::sqrt(dot(size, size)) : std::max({size[0], size[1], size[2]}));
  }
  if (spheres.empty()) return all;

  // A stray is farther from the bulk and the containers than they are wide.
  Bounds bulk = all;
  std::array<Point, 2> ends;
  std::vector<double> values(spheres.size());
  for (int i = 0; i < 3; ++i) {
    for (std::size_t k = 0; k < values.size(); ++k) values[k] = spheres[k].centre[i];
    ends[0][i] = quantile(values, 0.05);
    ends[1][i] = quantile(values, 0.95);
  }
  for (const Point& end : ends) bulk.include(end);
  const Point middle = 0.5 * (bulk.low + bulk.high);
  const double width = std::sqrt(dot(bulk.high - bulk.low, bulk.high - bulk.low));
  for (const Sphere& ball : spheres) {
    const Point offset = ball.centre - middle;
    if (std::sqrt(dot(offset, offset)) <= (1.5 * width) + ball.radius) {
      all.include(ball.centre, ball.radius);
    }
  }
  return all;
}

double Frame::high_speed() const {
  std::vector<double> speeds;
  speeds.reserve(spheres.size());
  for (const Sphere& ball : spheres) speeds.push_back(ball.speed);
  double high = speeds.empty() ? 0 : quantile(speeds, 0.95);
  for (const Solid& solid : solids) high = std::max(high, solid.speed);
  return high;
}

}  // namespace example
