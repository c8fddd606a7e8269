// The pairs of geoms that may touch within a step, under MuJoCo's filters.
//
// MuJoCo reports a contact once it is violated, but a rigid one must be known before it closes. So
// each pair looks as far beyond its margin and gap as its geoms travel against each other.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "mujoco_geoms.hpp"

namespace mujoco_adapter {

struct Pair {
  std::array<int, 2> geom;  ///< In the order of their types, as in MuJoCo.
  int listed;               ///< Its number among the model's own pairs, or −1.
  double margin;            ///< The distance below which it bears a force.
  double range;             ///< That below which the model detects it.
  double from, to;          ///< The distances that are still to be searched.
};

class Pairs {
 public:
  Pairs(const mjModel* model, const mjData* data)
      : m_(model), d_(data), boxes_(model->ngeom), travels_(model->ngeom) {
    geoms_.reserve(model->ngeom);
    bodies_.reserve(model->nbody);
    met_.reserve(16 * model->nbody);
    pairs_.reserve(32 * model->ngeom + model->npair);
    for (auto& geoms : near_) geoms.reserve(model->ngeom);
  }

  /// With `earlier`, only those that `motion` takes further than that search has looked.
  std::span<const Pair> find(const BodyVelocities& motion, const BodyVelocities* earlier) {
    pairs_.clear();
    motion_ = &motion;
    earlier_ = earlier;
    if ((m_->opt.disableflags & (mjDSBL_CONSTRAINT | mjDSBL_CONTACT)) != 0) return {};
    if (earlier == nullptr) list_geoms();
    if (earlier != nullptr && !any_surprise()) return {};
    for (const int geom : geoms_) bound_geom(geom);
    for (int k = 0; k < m_->npair; ++k) try_pair(m_->pair_geom1[k], m_->pair_geom2[k], k);
    bound_bodies();
    sweep_bodies();
    for (const auto& [a, b] : met_) try_bodies(bodies_[a], bodies_[b]);
    return pairs_;
  }

 private:
  using Box = Eigen::AlignedBox3d;
  struct Body {
    int id, type, affinity;
    Box box;
  };

  static constexpr double endless = std::numeric_limits<double>::infinity();
  /// What a step may add to a geom's speed, in m/s, unless that takes it further than this share of
  /// its radius. With more, fewer steps search twice, and more pairs are looked at.
  static constexpr double sudden_speed = 0.25, sudden_share = 0.03;

  bool moves(int geom) const { return m_->body_treeid[m_->geom_bodyid[geom]] >= 0; }
  bool collides(int geom) const {
    return (m_->geom_contype[geom] | m_->geom_conaffinity[geom]) != 0 ||
           mjcb_contactfilter != nullptr;
  }
  double allowance(int geom) const {
    return moves(geom)
               ? std::min(m_->opt.timestep * sudden_speed, sudden_share * m_->geom_rbound[geom])
               : 0;
  }
  /// In a step, of the fastest point of a geom's surface.
  STICTION_INLINE double travel(int geom, const Twist& twist) const {
    const double radius = m_->geom_type[geom] == mjGEOM_SPHERE ? 0 : m_->geom_rbound[geom];
    return m_->opt.timestep * (twist.at(centre_of(d_, geom)).norm() + radius * twist.spin.norm());
  }
  /// Of the smaller geom, as the larger sees it.
  double travel(const BodyVelocities& motion, int a, int b) const {
    if (m_->geom_rbound[a] > 0 && m_->geom_rbound[a] < m_->geom_rbound[b]) std::swap(a, b);
    return travel(b, motion.of(b) - motion.of(a));
  }

  /// Whether any geom has changed its course by more than its allowance.
  bool any_surprise() const {
    return std::ranges::any_of(geoms_, [this](int geom) {
      return moves(geom) && travel(geom, motion_->of(geom) - earlier_->of(geom)) > allowance(geom);
    });
  }

  bool overridden() const { return (m_->opt.enableflags & mjENBL_OVERRIDE) != 0; }

  void list_geoms() {
    geoms_.clear();
    for (int geom = 0; geom < m_->ngeom; ++geom) {
      boxes_[geom].setEmpty();
      travels_[geom] = collides(geom) ? 0 : -1;
    }
    for (int k = 0; k < m_->npair; ++k)
      travels_[m_->pair_geom1[k]] = travels_[m_->pair_geom2[k]] = 0;
    for (int geom = 0; geom < m_->ngeom; ++geom) {
      if (travels_[geom] == 0) geoms_.push_back(geom);
    }
  }

  void bound_geom(int geom) {
    travels_[geom] = moves(geom) ? allowance(geom) + travel(geom, motion_->of(geom)) : 0;
    if (m_->geom_type[geom] == mjGEOM_PLANE) {
      boxes_[geom] = {Vector3::Constant(-endless), Vector3::Constant(endless)};
      return;
    }
    const Bounds bounds(m_, d_, geom);
    const double more = (overridden() ? m_->opt.o_margin : m_->geom_margin[geom]) +
                        m_->geom_gap[geom] + travels_[geom];
    const Vector3 half = (bounds.axes.cwiseAbs() * bounds.half).array() + more;
    boxes_[geom] = {bounds.centre - half, bounds.centre + half};
  }

  void bound_bodies() {
    bodies_.clear();
    for (int body = 0; body < m_->nbody; ++body) {
      if ((m_->body_contype[body] | m_->body_conaffinity[body]) == 0) continue;
      Box all;
      for (int k = 0; k < m_->body_geomnum[body]; ++k)
        all.extend(boxes_[m_->body_geomadr[body] + k]);
      bodies_.push_back({body, m_->body_contype[body], m_->body_conaffinity[body], all});
    }
  }

  /// Lists the bodies whose boxes meet, in the order of their numbers.
  void sweep_bodies() {
    std::ranges::sort(bodies_, {}, [](const Body& body) { return body.box.min().x(); });
    met_.clear();
    for (int a = 0; a < std::ssize(bodies_); ++a) {
      const Box& box = bodies_[a].box;
      for (int b = a + 1; b < std::ssize(bodies_) && bodies_[b].box.min().x() <= box.max().x();
           ++b) {
        if (((bodies_[a].type & bodies_[b].affinity) | (bodies_[b].type & bodies_[a].affinity)) ==
                0 ||
            !meet(box, bodies_[b].box)) {
          continue;
        }
        const auto pair = bodies_[a].id < bodies_[b].id ? std::pair(a, b) : std::pair(b, a);
        if (may_collide(bodies_[pair.first].id, bodies_[pair.second].id)) met_.push_back(pair);
      }
    }
    std::ranges::sort(met_, {}, [this](const std::pair<int, int>& pair) {
      return signature(bodies_[pair.first].id, bodies_[pair.second].id);
    });
  }

  /// Without branches, which would be hard to predict.
  static bool meet(const Box& a, const Box& b) {
    return (a.min() - b.max()).cwiseMax(b.min() - a.max()).maxCoeff() <= 0;
  }
  static int signature(int low, int high) { return (low << 16) + high; }

  bool may_collide(int low, int high) const {
    const int a = m_->body_weldid[low], b = m_->body_weldid[high];
    const auto parent = [this](int body) { return m_->body_weldid[m_->body_parentid[body]]; };
    const bool related = a != 0 && b != 0 && (parent(a) == b || parent(b) == a) &&
                         (m_->opt.disableflags & mjDSBL_FILTERPARENT) == 0;
    return a != b && !related && std::max(m_->body_treeid[a], m_->body_treeid[b]) >= 0 &&
           !std::binary_search(m_->exclude_signature, m_->exclude_signature + m_->nexclude,
                               signature(low, high));
  }

  void try_bodies(const Body& low, const Body& high) {
    const auto list = [this](int body, const Box& other, std::vector<int>& geoms) {
      geoms.clear();
      for (int k = 0, geom = m_->body_geomadr[body]; k < m_->body_geomnum[body]; ++k, ++geom) {
        if (meet(boxes_[geom], other)) geoms.push_back(geom);
      }
    };
    list(low.id, high.box, near_[0]);
    list(high.id, low.box, near_[1]);
    const auto listed = std::ranges::equal_range(std::span(m_->pair_signature, m_->npair),
                                                 signature(low.id, high.id));
    for (const int a : near_[0]) {
      for (const int b : near_[1]) {
        const auto is_this = [&](const int& entry) {
          const auto k = &entry - m_->pair_signature;
          return std::minmax(m_->pair_geom1[k], m_->pair_geom2[k]) == std::minmax(a, b);
        };
        if (meet(boxes_[a], boxes_[b]) && !filtered(a, b) &&
            std::ranges::none_of(listed, is_this)) {
          try_pair(a, b, -1);
        }
      }
    }
  }

  bool filtered(int a, int b) const {
    // The callback's type wants data that it could change.
    if (mjcb_contactfilter != nullptr)
      return mjcb_contactfilter(m_, const_cast<mjData*>(d_), a, b) != 0;
    return ((m_->geom_contype[a] & m_->geom_conaffinity[b]) |
            (m_->geom_contype[b] & m_->geom_conaffinity[a])) == 0;
  }

  void try_pair(int a, int b, int listed) {
    if (m_->geom_type[a] > m_->geom_type[b]) std::swap(a, b);
    if (mjCOLLISIONFUNC[m_->geom_type[a]][m_->geom_type[b]] == nullptr || !(moves(a) || moves(b)))
      return;
    double margin = listed < 0 ? m_->geom_margin[a] + m_->geom_margin[b] : m_->pair_margin[listed];
    if (overridden()) margin = m_->opt.o_margin;
    const double range =
        margin + (listed < 0 ? m_->geom_gap[a] + m_->geom_gap[b] : m_->pair_gap[listed]);
    if (spheres_apart(a, b) > range + travels_[a] + travels_[b]) return;
    const double allowed = range + allowance(a) + allowance(b);
    const double from = earlier_ == nullptr ? -endless : allowed + travel(*earlier_, a, b);
    const double to = (earlier_ == nullptr ? allowed : range) + travel(*motion_, a, b);
    if (to > from && !faces_apart(a, b, to))
      pairs_.push_back({{a, b}, listed, margin, range, from, to});
  }

  /// The distance of their bounding spheres.
  double spheres_apart(int a, int b) const {
    const Vector3 offset = centre_of(d_, b) - centre_of(d_, a);
    if (m_->geom_type[a] == mjGEOM_PLANE)
      return axes_of(d_, a).col(2).dot(offset) - m_->geom_rbound[b];
    return offset.norm() - m_->geom_rbound[a] - m_->geom_rbound[b];
  }
  /// Whether a face of their bounding boxes shows them to be further apart than this.
  bool faces_apart(int a, int b, double distance) const {
    // For these the collider is as quick.
    if (m_->geom_type[a] == mjGEOM_PLANE || m_->geom_type[b] <= mjGEOM_CAPSULE) return false;
    const Bounds first(m_, d_, a), second(m_, d_, b);
    const Matrix3 cosines = (first.axes.transpose() * second.axes).cwiseAbs();
    const Vector3 between = second.centre - first.centre;
    const auto apart = [&](const Bounds& own, const Vector3& other_half) {
      return ((own.axes.transpose() * between).cwiseAbs() - own.half - other_half).maxCoeff() >
             distance;
    };
    return apart(first, cosines * second.half) || apart(second, cosines.transpose() * first.half);
  }

  const mjModel* m_;
  const mjData* d_;
  const BodyVelocities *motion_ = nullptr, *earlier_ = nullptr;
  std::vector<int> geoms_;  ///< Those that can collide.
  std::vector<Box> boxes_;
  std::vector<double> travels_;  ///< In the world, with their allowances.
  std::vector<Body> bodies_;
  std::vector<std::pair<int, int>> met_;  ///< Places in `bodies_`.
  std::array<std::vector<int>, 2> near_;
  std::vector<Pair> pairs_;
};

}  // namespace mujoco_adapter
