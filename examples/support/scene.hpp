// One moment of a simulation, as the replay and the still picture draw it. z is up.
#pragma once

#include <array>
#include <vector>

namespace example {

/// Made from three numbers, or from a vector with x(), y() and z(), such as Eigen's.
struct Point {
  std::array<double, 3> at{};

  Point() = default;
  Point(double x, double y, double z) : at{x, y, z} {}
  template <class Vector>
    requires requires(const Vector& v) { v.z(); }
  Point(const Vector& v) : Point(v.x(), v.y(), v.z()) {}

  double& operator[](int i) { return at[i]; }
  double operator[](int i) const { return at[i]; }
  friend Point operator+(Point a, Point b) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2]}; }
  friend Point operator-(Point a, Point b) { return a + -1 * b; }
  friend Point operator*(double s, Point a) { return {s * a[0], s * a[1], s * a[2]}; }
  friend double dot(Point a, Point b) { return (a[0] * b[0]) + (a[1] * b[1]) + (a[2] * b[2]); }
};

/// Made from a quaternion's w, x, y and z, or from a type with those functions, such as Eigen's.
struct Rotation {
  std::array<Point, 3> axes{Point{1, 0, 0}, Point{0, 1, 0}, Point{0, 0, 1}};

  Rotation() = default;
  Rotation(double w, double x, double y, double z);
  template <class Quaternion>
    requires requires(const Quaternion& q) { q.w(); }
  Rotation(const Quaternion& q) : Rotation(q.w(), q.x(), q.y(), q.z()) {}

  Point operator()(Point p) const { return p[0] * axes[0] + p[1] * axes[1] + p[2] * axes[2]; }
};

struct Bounds {
  Point low{1e300, 1e300, 1e300};
  Point high{-1e300, -1e300, -1e300};

  void include(Point centre, double radius = 0);
  bool empty() const { return low[0] > high[0]; }
};

struct Frame {
  struct Sphere {
    Point centre;
    double radius;
    double speed;
    bool marked;
  };
  struct Solid {
    Point centre;
    Point half_size;
    Rotation rotation;
    double speed;
    bool box;
  };

  double time = 0;
  std::vector<Sphere> spheres{};
  std::vector<Solid> solids{};
  std::vector<std::array<Point, 2>> lines{};

  // Bodies, coloured by speed. Each call throws on a number that is not finite or a size that is
  // not positive.

  /// A marked sphere has a colour of its own, which makes it easy to follow.
  void sphere(Point centre, double radius, double speed = 0, bool marked = false);
  /// Chequered by octant, so that rotation shows: also the way to draw a rolling ball.
  void ellipsoid(Point centre, Point half_size, const Rotation& rotation, double speed = 0);
  void box(Point centre, Point half_size, const Rotation& rotation, double speed = 0);

  // Containers and mechanisms, as wires. Round ones stand on `base`, along their own z.

  void line(Point from, Point to);
  void wire_box(Point centre, Point half_size, const Rotation& rotation = {});
  void wire_cylinder(Point base, double radius, double height, const Rotation& rotation = {});
  void wire_funnel(Point base, double opening_radius, double top_radius, double height,
                   const Rotation& rotation = {});
  /// A square grid that stands for a plane.
  void wire_floor(Point centre, double half_size, const Rotation& rotation = {});

  /// What a camera should take in: everything but spheres that have strayed far from the rest.
  Bounds bounds() const;
  /// A top for the colour scale, which one sphere in twenty exceeds.
  double high_speed() const;
};

/// The camera, in degrees, and the speed at the top of the colour scale (0: from the data).
struct View {
  double azimuth = 30;
  double elevation = 20;
  double top_speed = 0;
};

/// The colour scale from rest to the top speed, and the colour of a marked sphere: 0xRRGGBB.
inline constexpr std::array speed_colours{0x4766c8, 0x2fa3c9, 0x5ccb8e, 0xe9dc4a, 0xf5862e};
inline constexpr int marked_colour = 0xe8407a;

}  // namespace example
