// The points of two geoms that are no height fields, up to a distance. Boxes take the library's
// manifold, which keeps its points at a depth of zero, and meshes are clipped. MuJoCo's own
// colliders do the rest.
#pragma once

#include <array>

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
      faces_.add(m, d, a, b, nearest, margin, points);
    } else {
      add_as_mujoco(m, d, a, b, margin, points);
    }
  }

  static bool clips(const mjModel* m, int a, int b) {
    return m->geom_type[b] == mjGEOM_MESH && Faces::has_faces(m, a) && Faces::has_faces(m, b);
  }

 private:
  Faces faces_;
};

}  // namespace mujoco_adapter
