// MuJoCo's geoms in Eigen's types: where they are, how they move, and where two of them meet.
#pragma once

#include <mujoco/mujoco.h>

#include <vector>

#include "stiction/core/config.hpp"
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
  STICTION_INLINE Bounds(const mjModel* m, const mjData* d, int geom)
      : axes(axes_of(d, geom)),
        centre(centre_of(d, geom) + axes * vector_at(m->geom_aabb, 2L * geom)),
        half(vector_at(m->geom_aabb, 2L * geom + 1)) {}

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

/// The motion of a body, or of one against another.
struct Twist {
  Vector3 spin = Vector3::Zero(), slide = Vector3::Zero();  ///< The latter at the world's origin.

  STICTION_INLINE Vector3 at(const Vector3& point) const { return slide + spin.cross(point); }
  STICTION_INLINE Twist operator-(const Twist& other) const {
    return {spin - other.spin, slide - other.slide};
  }
};

/// Of every body, under some v. MuJoCo's own `cvel` is that of `qvel` alone.
class BodyVelocities {
 public:
  BodyVelocities(const mjModel* model, const mjData* data)
      : m_(model), d_(data), twists_(model->nbody) {}

  void set(const double* velocity) {
    for (int body = 1; body < m_->nbody; ++body) {
      Vector3 spin = Vector3::Zero(), slide = spin;
      const long first = m_->body_dofadr[body];
      for (long i = first; i < first + m_->body_dofnum[body]; ++i) {
        spin += velocity[i] * vector_at(d_->cdof, 2 * i);
        slide += velocity[i] * vector_at(d_->cdof, 2 * i + 1);
      }
      // `cdof` is about the tree's centre of mass.
      slide -= spin.cross(vector_at(d_->subtree_com, m_->body_rootid[body]));
      const Twist& parent = twists_[m_->body_parentid[body]];
      twists_[body] = {parent.spin + spin, parent.slide + slide};
    }
  }

  const Twist& of(int geom) const { return twists_[m_->geom_bodyid[geom]]; }

 private:
  const mjModel* m_;
  const mjData* d_;
  std::vector<Twist> twists_;
};

}  // namespace mujoco_adapter
