// The points at which a mesh lies on a plane, a box or another mesh. MuJoCo finds them only in
// overlap, and with one depth for all. A rigid body would rock on those, so here the face of one
// geom is clipped to that of the other, and each corner has its own distance.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "mujoco_geoms.hpp"

namespace mujoco_adapter {

class Faces {
 public:
  Faces() {
    for (auto* corners : {&faces_[0].corners, &faces_[1].corners, &clipped_}) corners->reserve(256);
  }

  static bool has_faces(const mjModel* m, int geom) {
    const int type = m->geom_type[geom];
    return type == mjGEOM_PLANE || type == mjGEOM_BOX ||
           (type == mjGEOM_MESH && m->mesh_polynum[m->geom_dataid[geom]] > 0);
  }

  /// Adds the points within `margin`, from the one at which the geoms are nearest.
  void add(const mjModel* m, const mjData* d, int a, int b, const Point& nearest, double margin,
           Points& points) {
    find(m, d, a, nearest.normal, faces_[0]);
    find(m, d, b, -nearest.normal, faces_[1]);
    const bool on_b = faces_[1].cosine > faces_[0].cosine + 1e-6;
    const Face& reference = faces_[on_b ? 1 : 0];
    std::vector<Vector3>& corners = faces_[on_b ? 0 : 1].corners;
    double least = margin + 1;
    if (reference.cosine > flat_cosine) {
      clip(corners, reference);
      for (const Vector3& corner : corners) {
        const double distance = reference.normal.dot(corner) - reference.offset;
        if (distance > margin) continue;
        least = std::min(least, distance);
        points.push_back({corner - distance / 2 * reference.normal,
                          (on_b ? -1.0 : 1.0) * reference.normal, distance});
      }
    }
    if (least > nearest.distance + 1e-4 * m->geom_rbound[b]) points.push_back(nearest);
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
  struct Face {
    Vector3 normal;
    double offset, cosine;
    std::vector<Vector3> corners;  ///< In order. A plane has none.
  };

  /// Within 0.02 rad, the geoms meet at a face, and not across two edges.
  static constexpr double flat_cosine = 0.9998;

  /// The face whose normal is nearest to this direction.
  static void find(const mjModel* m, const mjData* d, int geom, const Vector3& direction,
                   Face& face) {
    const Matrix3 axes = axes_of(d, geom);
    const Vector3 centre = centre_of(d, geom), own = axes.transpose() * direction;
    face.corners.clear();
    Vector3 normal = Vector3::UnitZ();
    if (m->geom_type[geom] == mjGEOM_BOX) {
      Eigen::Index k = 0;
      own.cwiseAbs().maxCoeff(&k);
      normal = std::copysign(1.0, own[k]) * Vector3::Unit(k);
      const Vector3 u = Vector3::Unit((k + 1) % 3), v = Vector3::Unit((k + 2) % 3);
      for (const Vector3& side : std::array<Vector3, 4>{u + v, v - u, -u - v, u - v})
        face.corners.emplace_back((normal + side).cwiseProduct(vector_at(m->geom_size, geom)));
    } else if (m->geom_type[geom] == mjGEOM_MESH) {
      const int mesh = m->geom_dataid[geom], first = m->mesh_polyadr[mesh];
      Eigen::Index k = 0;
      const Eigen::Map<Eigen::Matrix3Xd> normals(m->mesh_polynormal + 3L * first, 3,
                                                 m->mesh_polynum[mesh]);
      own.transpose().lazyProduct(normals).maxCoeff(&k);
      normal = normals.col(k);
      const int* const corners = m->mesh_polyvert + m->mesh_polyvertadr[first + k];
      for (int i = 0; i < m->mesh_polyvertnum[first + k]; ++i) {
        const float* const vertex = m->mesh_vert + 3L * (m->mesh_vertadr[mesh] + corners[i]);
        face.corners.emplace_back(Eigen::Map<const Eigen::Vector3f>(vertex).cast<double>());
      }
    }
    face.normal = axes * normal;
    face.cosine = normal.dot(own);
    face.offset = face.normal.dot(centre);
    for (Vector3& corner : face.corners) {
      corner = centre + axes * corner;
      const double height = face.normal.dot(corner);
      face.offset = &corner == face.corners.data() ? height : std::max(face.offset, height);
    }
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
      const double rounding = 1e-3 * out.dot(start - middle);
      clipped_.clear();
      Vector3 last = polygon.back();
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
