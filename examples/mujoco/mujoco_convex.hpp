// The points of two geoms that are no height fields, up to a distance. Boxes take the library's
// manifold, which keeps its points at a depth of zero, and what MuJoCo gives to its general
// collider is clipped. Its closed forms do the rest.
#pragma once

#include <array>
#include <utility>

#include "mujoco_faces.hpp"
#include "stiction/geometry/boxes.hpp"

namespace mujoco_adapter {

/// Adds what MuJoCo's own collider finds.
inline void add_as_mujoco(const mjModel* m, mjData* d, int a, int b, double margin,
                          Points& points) {
  std::array<mjPreContact, mjMAXCONPAIR> found;
  const int count =
      mjCOLLISIONFUNC[m->geom_type[a]][m->geom_type[b]](m, d, found.data(), a, b, margin);
  for (int k = 0; k < count; ++k) {
    mjPreContact& own = found[k];
    points.push_back(
        {vector_at(own.pos, 0), vector_at(own.normal, 0), own.dist, vector_at(own.tangent, 0)});
  }
}

class ConvexCollider {
 public:
  /// `m` is the adapter's own copy of the model. The type of a must not come after that of b.
  void add(mjModel* m, mjData* d, int a, int b, double margin, Points& points) {
    if (m->geom_type[a] == mjGEOM_BOX && m->geom_type[b] == mjGEOM_BOX) {
      const auto box = [&](int geom) {
        return stiction::geometry::Box<double>{centre_of(d, geom), vector_at(m->geom_size, geom),
                                               axes_of(d, geom)};
      };
      for (const auto& point : stiction::geometry::closest_points(box(a), box(b), margin))
        points.push_back({(point.point_a + point.point_b) / 2, point.normal, point.gap});
    } else if (clips(m, a, b)) {
      const std::size_t first = points.size();
      const int flags = std::exchange(m->opt.disableflags, m->opt.disableflags | mjDSBL_MULTICCD);
      add_as_mujoco(m, d, a, b, margin, points);
      m->opt.disableflags = flags;
      if (points.size() == first) return;
      const Point nearest = points[first];
      points.resize(first);
      if (faces_.add(m, d, a, b, nearest, margin, points)) return;
      // Two lines may lie along one another. MuJoCo finds their ends by tilting the geoms.
      if (is_rod(m, a) || is_rod(m, b)) add_as_mujoco(m, d, a, b, margin, points);
      if (points.size() == first) points.push_back(nearest);
      for (std::size_t k = first; k < points.size(); ++k) points[k].normal = nearest.normal;
    } else {
      add_as_mujoco(m, d, a, b, margin, points);
    }
  }

  static bool clips(const mjModel* m, int a, int b) {
    const int low = m->geom_type[a], high = m->geom_type[b];
    if (high == mjGEOM_MESH) return low != mjGEOM_HFIELD;
    if (high == mjGEOM_SDF || low <= mjGEOM_HFIELD) return false;
    return low == mjGEOM_ELLIPSOID || high == mjGEOM_ELLIPSOID || low == mjGEOM_CYLINDER ||
           (high == mjGEOM_CYLINDER && low == mjGEOM_CAPSULE);
  }

 private:
  static bool is_rod(const mjModel* m, int geom) {
    return m->geom_type[geom] == mjGEOM_CAPSULE || m->geom_type[geom] == mjGEOM_CYLINDER;
  }

  Faces faces_;
};

}  // namespace mujoco_adapter
