// The points of a geom on a height field. MuJoCo collides it with a prism under each triangle, and
// the prisms' inner sides would trip a rigid body. Here a triangle is a plane that counts only
// within its own outline, and a ridge is a thin capsule that counts only between the normals of its
// sides.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "mujoco_convex.hpp"

namespace mujoco_adapter {

class TerrainCollider {
 public:
  explicit TerrainCollider(const mjModel* model)
      : types_(model->nhfield > 0 ? model->ngeom : 0), sizes_(3 * types_.size()) {
    found_.reserve(256);
  }

  /// `m` is the adapter's own copy of the model. For a moment the field's geom stands for a plane
  /// or a capsule there, and in `d`.
  void add(mjModel* m, mjData* d, int field, int geom, double margin, ConvexCollider& convex,
           Points& points) {
    const long id = m->geom_dataid[field];
    const double* const size = m->hfield_size + 4 * id;
    const Job job{m,
                  d,
                  field,
                  geom,
                  margin,
                  &convex,
                  &points,
                  centre_of(d, field),
                  axes_of(d, field),
                  {m->hfield_ncol[id], m->hfield_nrow[id]},
                  {size[0], size[1], size[2]},
                  m->hfield_data + m->hfield_adr[id]};
    const Bounds bounds(m, d, geom);
    const Vector3 centre = job.axes.transpose() * (bounds.centre - job.origin);
    if (std::abs(centre.x()) > size[0] || std::abs(centre.y()) > size[1] || centre.z() < -size[3] ||
        m->geom_type[geom] == mjGEOM_SDF) {
      return add_as_mujoco(m, d, field, geom, 0, points);  // At its sides, or under it.
    }

    types_[geom] = m->geom_type[geom];
    vector_at(sizes_.data(), geom) = vector_at(m->geom_size, geom);
    int* const types = std::exchange(m->geom_type, types_.data());
    double* const sizes = std::exchange(m->geom_size, sizes_.data());
    const Vector3 half =
        ((job.axes.transpose() * bounds.axes).cwiseAbs() * bounds.half).array() + margin;
    search(job, centre - half, centre + half);
    m->geom_type = types;
    m->geom_size = sizes;
    centre_of(d, field) = job.origin;
    axes_of(d, field) = job.axes;
  }

 private:
  using Node = Eigen::Array2i;  ///< Its column and row.

  struct Job {
    mjModel* m;
    mjData* d;
    int field, geom;
    double margin;
    ConvexCollider* convex;
    Points* points;
    Vector3 origin;
    Matrix3 axes;
    Node nodes;
    Eigen::Array3d size;
    const float* heights;

    Eigen::Array2d spacing() const { return 2 * size.head<2>() / (nodes - 1).cast<double>(); }
    /// In cells, of a point in the field's frame.
    Eigen::Array2d place(const Vector3& point) const {
      return (point.head<2>().array() + size.head<2>()) / spacing();
    }
    bool has(const Node& node) const { return (node >= 0 && node < nodes).all(); }
    double height(const Node& node) const {
      return size.z() * static_cast<double>(heights[node.y() * nodes.x() + node.x()]);
    }
    Vector3 vertex(const Node& node) const {
      const Eigen::Array2d flat = node.cast<double>() * spacing() - size.head<2>();
      return origin + axes * Vector3(flat.x(), flat.y(), height(node));
    }
  };

  /// The neighbours of a node, counter-clockwise. A cell is cut along its rising diagonal.
  static Node around(int k) {
    constexpr std::array across{1, 1, 0, -1, -1, 0}, up{0, 1, 1, 0, -1, -1};
    return {across[k % 6], up[k % 6]};
  }

  /// In radians: a ridge that is flatter is left to its faces.
  static constexpr double least_bend = 1e-4;
  /// A ridge's radius, as a share of the geom or the cell. Its normal is sound down to that depth.
  static constexpr double rounding = 0.05;

  void search(const Job& job, const Vector3& low, const Vector3& high) {
    const Node first = job.place(low).floor().max(0).cast<int>();
    const Node last = job.place(high).ceil().min((job.nodes - 1).cast<double>()).cast<int>();
    const auto reaches = [&](const auto&... nodes) {
      return (job.has(nodes) && ...) && std::max({job.height(nodes)...}) >= low.z();
    };
    plane_.reset();
    for (Node node = first; node.y() <= last.y(); ++node.y()) {
      for (node.x() = first.x(); node.x() <= last.x(); ++node.x()) {
        for (int k = 0; k < 3; ++k) {
          const Node next = node + around(k), third = node + around(k + 1);
          if (k < 2 && (node < last).all() && reaches(node, next, third)) add_face(job, node, k);
          if ((next <= last).all() && reaches(node, next)) add_ridge(job, node, k);
        }
      }
    }
  }

  static Vector3 face_normal(const Job& job, const Node& node, int k) {
    const Vector3 corner = job.vertex(node);
    return (job.vertex(node + around(k)) - corner)
        .cross(job.vertex(node + around(k + 1)) - corner)
        .normalized();
  }

  /// Fills `found_`, with the field's geom as this shape, whose z axis is `axis`.
  void collide(const Job& job, mjtGeom type, const Vector3& centre, const Vector3& axis) {
    types_[job.field] = type;
    centre_of(job.d, job.field) = centre;
    const Vector3 side = axis.unitOrthogonal();
    axes_of(job.d, job.field) << side, axis.cross(side), axis;
    found_.clear();
    const bool swapped = types_[job.geom] < type;
    job.convex->add(job.m, job.d, swapped ? job.geom : job.field, swapped ? job.field : job.geom,
                    job.margin, found_);
    for (Point& point : found_) point.normal *= swapped ? -1 : 1;
  }

  void add_face(const Job& job, const Node& node, int k) {
    const Vector3 normal = face_normal(job, node, k), corner = job.vertex(node);
    const Eigen::Hyperplane<double, 3> plane(normal, corner);
    if (!plane_ || !plane_->isApprox(plane, 1e-12)) collide(job, mjGEOM_PLANE, corner, normal);
    plane_ = plane;
    for (const Point& point : found_) {
      // In overlap the geom's own point counts, so that a corner in a valley is never lost.
      const Vector3 at = point.position - std::abs(point.distance) / 2 * normal;
      const Eigen::Array2d in =
          job.place(job.axes.transpose() * (at - job.origin)) - node.cast<double>();
      const double along = k == 0 ? in.x() : in.y(), across = k == 0 ? in.y() : in.x();
      // One that is still above a ridge may come down on either side.
      const double beyond = least_bend + std::max(point.distance, 0.0) / job.spacing().minCoeff();
      if (std::min({across, along - across, 1 - along}) > -beyond) keep(job, point, 0);
    }
  }

  void add_ridge(const Job& job, const Node& node, int k) {
    const Node next = node + around(k);
    const Vector3 start = job.vertex(node), edge = job.vertex(next) - start;
    // Beyond the border, a side falls straight down.
    const Vector3 left_wall = job.axes.col(2).cross(edge).normalized();
    const Vector3 left = job.has(node + around(k + 1)) ? face_normal(job, node, k) : left_wall;
    const Vector3 right =
        job.has(node + around(k + 5)) ? face_normal(job, node, k + 5) : Vector3(-left_wall);
    const double length = edge.norm();
    if (left.cross(right).dot(edge) < least_bend * length) return;

    // The capsule touches both sides from within.
    const double radius = rounding * std::min(length, job.m->geom_rbound[job.geom]);
    const Vector3 sunk = radius / (1 + left.dot(right)) * (left + right);
    vector_at(sizes_.data(), job.field) = Vector3(radius, length / 2, 0);
    collide(job, mjGEOM_CAPSULE, start + edge / 2 - sunk, edge / length);
    plane_.reset();
    for (const Point& point : found_) {
      const double slope = point.normal.dot(edge) / length;
      const Vector3& side = point.normal.dot(left - right) > 0 ? left : right;
      if (point.normal.dot(sunk) <= 0) continue;
      if (std::abs(slope) > least_bend) {
        if (is_peak(job, slope > 0 ? next : node, point.normal)) keep(job, point, radius);
      } else if (point.normal.dot(sunk) >= side.dot(sunk)) {
        keep(job, point, radius);
      } else {
        // The geom is over that side, and may come to lie across the ridge.
        const Vector3 own = point.position + point.distance / 2 * point.normal;
        const double height = side.dot(own - start);
        if (height < job.margin) keep(job, {own - height / 2 * side, side, height}, radius);
      }
    }
  }

  /// Whether no neighbour lies further in this direction.
  static bool is_peak(const Job& job, const Node& node, const Vector3& direction) {
    for (int k = 0; k < 6; ++k) {
      const Node other = node + around(k);
      if (job.has(other) &&
          direction.dot((job.vertex(other) - job.vertex(node)).normalized()) > least_bend) {
        return false;
      }
    }
    return true;
  }

  /// Unless a neighbour has found it already.
  static void keep(const Job& job, const Point& point, double within) {
    within += 1e-6 * job.m->geom_rbound[job.geom];
    const auto is_same = [&](const Point& other) {
      return (other.position - point.position).norm() < within &&
             other.normal.dot(point.normal) > 1 - 1e-8;
    };
    if (std::ranges::none_of(*job.points, is_same)) job.points->push_back(point);
  }

  std::vector<int> types_;
  std::vector<double> sizes_;
  Points found_;
  std::optional<Eigen::Hyperplane<double, 3>> plane_;  ///< That which `found_` is of.
};

}  // namespace mujoco_adapter
