// The points at which a convex geom lies on a flat face of another. MuJoCo's general collider gives
// them one depth, and normals that differ by a milliradian. A rigid body would rock on those, and
// wedge. Here the one geom is clipped to the face, and each corner has its own distance.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "mujoco_geoms.hpp"

namespace mujoco_adapter {

class Faces {
 public:
  Faces() {
    for (auto* corners : {&faces_[0].corners, &faces_[1].corners, &clipped_}) corners->reserve(256);
  }

  /// Adds the points within `margin`, from the one at which the geoms are nearest. Adds nothing,
  /// and is false, unless that lies on a face.
  bool add(const mjModel* m, const mjData* d, int a, int b, const Point& nearest, double margin,
           Points& points) {
    find(m, d, a, nearest.normal, faces_[0]);
    find(m, d, b, -nearest.normal, faces_[1]);
    if (!faces_[0].flat && !faces_[1].flat) return false;
    // Of two faces, that which separates the geoms more.
    const int own = !faces_[0].flat || (faces_[1].flat && !faces_[0].corners.empty() &&
                                        separation(1) > separation(0) + 1e-6 * m->geom_rbound[b])
                        ? 1
                        : 0;
    const Face& face = faces_[own];
    const int other = own == 0 ? b : a;
    // What is curved needs the exact normal.
    if (m->geom_type[other] < mjGEOM_BOX) find(m, d, other, -face.normal, faces_[1 - own]);
    std::vector<Vector3>& corners = faces_[1 - own].corners;
    clip(corners, face);
    double least = mjMAXVAL;
    for (const Vector3& corner : corners) {
      const double distance = face.normal.dot(corner) - face.offset;
      least = std::min(least, distance);
      if (distance > margin) continue;
      points.push_back(
          {corner - distance / 2 * face.normal, (own == 0 ? 1.0 : -1.0) * face.normal, distance});
    }
    if (least > nearest.distance + 1e-4 * m->geom_rbound[b] + 2 * m->opt.ccd_tolerance)
      points.push_back(nearest);
    return true;
  }

  /// Keeps the deepest point, and three that span the largest area with it.
  static void keep_four(Points& points) {
    if (points.size() <= 4) return;
    const auto bring = [&](int place, const auto& merit) {
      std::iter_swap(points.begin() + place,
                     std::ranges::max_element(points.begin() + place, points.end(), {}, merit));
    };
    bring(0, [](const Point& point) { return -point.distance; });
    const Vector3 first = points[0].position;
    bring(1, [&](const Point& point) { return (point.position - first).squaredNorm(); });
    const Vector3 across = points[0].normal.cross(points[1].position - first);
    bring(2, [&](const Point& point) { return across.dot(point.position); });
    bring(3, [&](const Point& point) { return -across.dot(point.position); });
    points.resize(4);
  }

 private:
  /// What a geom shows towards a direction: a face, a line or a point.
  struct Face {
    Vector3 normal;
    double offset;
    bool flat;                     ///< Whether it is a face across that direction.
    std::vector<Vector3> corners;  ///< In order. A plane has none.
  };

  /// Within 0.02 rad, the geoms meet at a face, and not across two edges.
  static constexpr double flat_cosine = 0.9998;
  static constexpr int rim_corners = 16;
  /// In radians: a cap that is tilted less has its corners fixed in the body.
  static constexpr double least_tilt = 2e-3;

  /// Of the other geom's corners from this one's face.
  double separation(int own) const {
    double least = mjMAXVAL;
    for (const Vector3& corner : faces_[1 - own].corners)
      least = std::min(least, faces_[own].normal.dot(corner) - faces_[own].offset);
    return least;
  }

  static void find(const mjModel* m, const mjData* d, int geom, const Vector3& direction,
                   Face& face) {
    const Matrix3 axes = axes_of(d, geom);
    const Vector3 centre = centre_of(d, geom), own = axes.transpose() * direction;
    face.corners.clear();
    const Vector3 normal =
        m->geom_type[geom] == mjGEOM_MESH
            ? of_mesh(m, m->geom_dataid[geom], own, face.corners)
            : of_primitive(m->geom_type[geom], vector_at(m->geom_size, geom), own, face.corners);
    face.normal = axes * normal;
    face.flat = normal.dot(own) > flat_cosine;
    face.offset = face.normal.dot(centre);
    for (Vector3& corner : face.corners) {
      corner = centre + axes * corner;
      const double height = face.normal.dot(corner);
      face.offset = &corner == face.corners.data() ? height : std::max(face.offset, height);
    }
  }

  // These work in the geom's own frame, and return the face's normal, or zero if it is none.

  static Vector3 of_mesh(const mjModel* m, int mesh, const Vector3& direction,
                         std::vector<Vector3>& corners) {
    if (m->mesh_polynum[mesh] == 0) return Vector3::Zero();
    const int first = m->mesh_polyadr[mesh];
    const Eigen::Map<Eigen::Matrix3Xd> normals(m->mesh_polynormal + 3L * first, 3,
                                               m->mesh_polynum[mesh]);
    Eigen::Index k = 0;
    direction.transpose().lazyProduct(normals).maxCoeff(&k);
    const int* const numbers = m->mesh_polyvert + m->mesh_polyvertadr[first + k];
    for (int i = 0; i < m->mesh_polyvertnum[first + k]; ++i) {
      const float* const vertex = m->mesh_vert + 3L * (m->mesh_vertadr[mesh] + numbers[i]);
      corners.emplace_back(Eigen::Map<const Eigen::Vector3f>(vertex).cast<double>());
    }
    return normals.col(k);
  }

  static Vector3 of_primitive(int type, const Vector3& size, const Vector3& direction,
                              std::vector<Vector3>& corners) {
    const Vector3 end(0, 0, size.y());
    Vector3 out(direction.x(), direction.y(), 0);
    if (type == mjGEOM_PLANE) return Vector3::UnitZ();
    if (type == mjGEOM_BOX) {
      Eigen::Index k = 0;
      direction.cwiseAbs().maxCoeff(&k);
      Vector3 normal = std::copysign(1.0, direction[k]) * Vector3::Unit(k);
      const Vector3 u = Vector3::Unit((k + 1) % 3), v = Vector3::Unit((k + 2) % 3);
      for (const Vector3& side : std::array<Vector3, 4>{u + v, v - u, -u - v, u - v})
        corners.emplace_back((normal + side).cwiseProduct(size));
      return normal;
    }
    if (type == mjGEOM_CYLINDER && std::abs(direction.z()) > out.norm()) {
      const double side = std::copysign(1.0, direction.z());
      out = size.x() * (out.norm() > least_tilt ? out.normalized() : Vector3::UnitX());
      const Eigen::Rotation2Dd turn(2 * mjPI / rim_corners);
      for (int k = 0; k < rim_corners; ++k, out.head<2>() = turn * out.head<2>().eval())
        corners.emplace_back(out + side * end);
      return side * Vector3::UnitZ();
    }
    if (type == mjGEOM_CYLINDER || type == mjGEOM_CAPSULE) {
      out = size.x() * (type == mjGEOM_CAPSULE ? direction : out.normalized());
      corners = {out - end, out + end};
    } else if (type == mjGEOM_ELLIPSOID) {
      corners = {size.cwiseProduct(size.cwiseProduct(direction).normalized())};
    } else {
      corners = {size.x() * direction};
    }
    return Vector3::Zero();
  }

  /// By Sutherland and Hodgman's method. A corner that is on a side, to rounding, stays whole.
  void clip(std::vector<Vector3>& polygon, const Face& face) {
    const std::size_t count = face.corners.size();
    Vector3 middle = Vector3::Zero();
    for (const Vector3& corner : face.corners) middle += corner / static_cast<double>(count);
    for (std::size_t k = 0; k < count && !polygon.empty(); ++k) {
      const Vector3& start = face.corners[k];
      Vector3 out = (face.corners[(k + 1) % count] - start).cross(face.normal);
      if (out.dot(start - middle) < 0) out = -out;
      const double rounding = 1e-4 * out.dot(start - middle);
      clipped_.clear();
      Vector3 last =
          polygon.size() > 2 ? polygon.back() : polygon.front();  // A line is not closed.
      for (const Vector3& next : polygon) {
        const double before = out.dot(last - start), after = out.dot(next - start);
        if (std::min(before, after) < -rounding && std::max(before, after) > rounding)
          clipped_.emplace_back(last + before / (before - after) * (next - last));
        if (after <= rounding) clipped_.push_back(next);
        last = next;
      }
      polygon.swap(clipped_);
    }
  }

  std::array<Face, 2> faces_;
  std::vector<Vector3> clipped_;
};

}  // namespace mujoco_adapter
