// MuJoCo's geoms in Eigen's types: where they are, how they move, and where two of them meet.
#pragma once

#include <mujoco/mujoco.h>

#include <vector>

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/Geometry>

namespace mujoco_adapter {

using Vector3 = Eigen::Vector3d;
using Matrix3 = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;

inline Eigen::Map<Vector3> vector_at(double* array, long index) {
  return Eigen::Map<Vector3>(array + 3 * index);
}
inline Eigen::Map<Vector3> centre_of(const mjData* d, int geom) {
  return vector_at(d->geom_xpos, geom);
}
inline Eigen::Map<Matrix3> axes_of(const mjData* d, long geom) {
  return Eigen::Map<Matrix3>(d->geom_xmat + 9 * geom);
}

/// A geom's bounding box, along its own axes.
struct Bounds {
  Bounds(const mjModel* m, const mjData* d, int geom)
      : axes(axes_of(d, geom)),
        centre(centre_of(d, geom) + axes * vector_at(m->geom_aabb, 2L * geom)),
        half(vector_at(m->geom_aabb, 2L * geom + 1)) {}

  double half_along(const Vector3& direction) const {
    return (axes.transpose() * direction).cwiseAbs().dot(half);
  }

  Matrix3 axes;
  Vector3 centre, half;
};

struct Point {
  Vector3 position;  ///< Midway between the geoms.
  Vector3 normal;    ///< From the first geom to the second.
  double distance;
  Vector3 tangent = Vector3::Zero();  ///< Zero, unless the geoms suggest one.
};
using Points = std::vector<Point>;

/// Of every body, under some v. MuJoCo's own `cvel` is that of `qvel` alone.
class BodyVelocities {
 public:
  BodyVelocities(const mjModel* model, const mjData* data)
      : m_(model), d_(data), twists_(model->nbody, Twist::Zero()) {}

  void set(const double* velocity) {
    for (int body = 1; body < m_->nbody; ++body) {
      Twist sum = twists_[m_->body_parentid[body]];
      const long first = m_->body_dofadr[body];
      for (long i = first; i < first + m_->body_dofnum[body]; ++i)
        sum += velocity[i] * Eigen::Map<Twist>(d_->cdof + 6 * i);
      twists_[body] = sum;
    }
  }

  Vector3 spin(int geom) const { return twists_[m_->geom_bodyid[geom]].head<3>(); }
  /// Of the geom's body, at this point.
  Vector3 at(int geom, const Vector3& point) const {
    const int body = m_->geom_bodyid[geom];
    return twists_[body].tail<3>() +
           spin(geom).cross(point - vector_at(d_->subtree_com, m_->body_rootid[body]));
  }

 private:
  using Twist = Eigen::Matrix<double, 6, 1>;

  const mjModel* m_;
  const mjData* d_;
  std::vector<Twist> twists_;
};

}  // namespace mujoco_adapter
