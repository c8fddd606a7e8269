// The contacts of a step: the points of each pair in reach, with the parameters that MuJoCo would
// give them.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "mujoco_convex.hpp"
#include "mujoco_pairs.hpp"
#include "mujoco_terrain.hpp"
#include "stiction/dynamics/generalised_contact.hpp"

namespace mujoco_adapter {

/// Which of a geom's three coefficients is a contact's k-th: two slide, one spins, and two roll.
inline int kind_of_friction(int k) { return k < 2 ? 0 : k == 2 ? 1 : 2; }

/// What the contacts of a pair share.
struct Touch : Pair {
  int dim = 0;
  std::array<double, 5> friction{};
  /// Whose friction it has: the larger, or that of the geom with priority. Slide, spin and roll.
  std::array<int, 3> friction_geom{};
  /// Whether it has the model's own softness. A mocap body, and what it carries, moves with no
  /// velocity and no limit to its force, so it can only press through a spring.
  bool soft = false;
  double slop = 0;  ///< The gap, either way, that counts as none.
  /// Where the second geom was put for the search, from its true place.
  Vector3 shift = Vector3::Zero();

  /// That of the round cone which, with row k scaled by friction[k − 1] over this, is MuJoCo's.
  double round_friction() const {
    return *std::max_element(friction.begin(), friction.begin() + dim - 1);
  }
};

struct Contact {
  int touch;
  Vector3 position = Vector3::Zero();
  Matrix3 frame = Matrix3::Zero();  ///< By rows, the normal first.
  double distance = 0;
  int reported = -1;  ///< Its place in mjData::contact, if it has one.
};

class Contacts {
 public:
  /// `model` is the adapter's own copy.
  Contacts(mjModel* model, mjData* data, bool soft)
      : m_(model), d_(data), soft_(soft), pairs_(model, data), terrain_(model) {
    touches.reserve(8 * model->ngeom + model->npair);
    all.reserve(32 * model->ngeom + 4 * model->npair);
    for (Points* points : {&points_, &later_}) points->reserve(256);
  }

  void find(const BodyVelocities& motion) {
    touches.clear();
    all.clear();
    for (const Pair& pair : pairs_.find(motion, nullptr)) add(pair, motion);
  }
  /// Adds those that come within reach if the step ends with `motion`.
  void find_more(const BodyVelocities& motion, const BodyVelocities& earlier) {
    for (const Pair& pair : pairs_.find(motion, &earlier)) add(pair, motion);
  }

  /// Moves some contacts, which must be in order, along with their geoms. The move must be tiny.
  void follow(std::span<const int> chosen, const std::vector<Contact>& before) {
    int searched = -1;
    for (const int i : chosen) {
      Contact& contact = all[i] = before[i];
      const Touch& touch = touches[contact.touch];
      if (std::exchange(searched, contact.touch) != contact.touch)
        collide(touch, touch.shift, points_);
      const auto away = [&](const Point& point) {
        return (point.position - contact.position).norm() / touch.slop +
               1e3 * (point.normal - contact.frame.row(0).transpose()).norm();
      };
      const auto nearest = std::ranges::min_element(points_, {}, away);
      // One that has jumped, as between parallel capsules, is left where it was.
      if (nearest == points_.end() || away(*nearest) > 1) continue;
      nearest->tangent = contact.frame.row(1);
      place(*nearest, contact);
    }
  }

  /// All of a contact but its force.
  mjContact as_mujoco(const Contact& contact) const {
    const Touch& touch = touches[contact.touch];
    mjContact made{};
    made.dist = contact.distance;
    vector_at(made.pos, 0) = contact.position;
    Eigen::Map<Matrix3>(made.frame) = contact.frame;
    made.includemargin = touch.margin;
    std::ranges::copy(touch.friction, made.friction);
    set_softness(touch, made);
    made.dim = touch.dim;
    made.geom1 = made.geom[0] = touch.geom[0];
    made.geom2 = made.geom[1] = touch.geom[1];
    for (int* none : {made.flex, made.elem, made.vert}) none[0] = none[1] = -1;
    made.efc_address = -1;
    return made;
  }

  std::vector<Touch> touches;
  std::vector<Contact> all;

 private:
  /// The slop, as a share of the smaller geom's radius, which counts up to so many metres.
  static constexpr double slop_share = 2e-3, largest_radius = 0.05;

  bool overridden() const { return (m_->opt.enableflags & mjENBL_OVERRIDE) != 0; }
  int root_of(int geom) const { return m_->body_rootid[m_->geom_bodyid[geom]]; }
  bool is_mocap(int geom) const { return m_->body_mocapid[root_of(geom)] >= 0; }

  void add(const Pair& pair, const BodyVelocities& motion) {
    const auto [a, b] = pair.geom;
    Touch touch{pair};
    touch.soft = soft_ || ((is_mocap(a) || is_mocap(b)) && root_of(a) != root_of(b));
    if (touch.soft && pair.from > -mjMAXVAL) return;
    double radius = std::min(m_->geom_rbound[b], largest_radius);
    if (m_->geom_rbound[a] > 0) radius = std::min(radius, m_->geom_rbound[a]);
    touch.slop = slop_share * radius;
    collide(touch, touch.shift, points_);
    if (points_.empty()) return;
    if (!touch.soft) let_pass(touch, motion);
    if (!touch.soft && ConvexCollider::clips(m_, a, b)) Faces::keep_four(points_);
    set_friction(touch);
    for (const Point& point : points_) {
      if (point.distance > pair.from)
        place(point, all.emplace_back(Contact{static_cast<int>(touches.size())}));
    }
    touches.push_back(touch);
  }

  /// With the second geom moved by `shift`. The distances are taken back to its true place.
  void collide(const Touch& touch, const Vector3& shift, Points& points) {
    const auto [a, b] = touch.geom;
    const Vector3 centre = centre_of(d_, b);
    centre_of(d_, b) += shift;
    points.clear();
    if (touch.soft) {
      add_as_mujoco(m_, d_, a, b, touch.range, points);
    } else if (m_->geom_type[a] == mjGEOM_HFIELD) {
      terrain_.add(m_, d_, a, b, touch.to, convex_, points);
    } else {
      convex_.add(m_, d_, a, b, touch.to, points);
    }
    centre_of(d_, b) = centre;
    for (Point& point : points) point.distance -= point.normal.dot(shift);
  }

  /// A contact is a plane, and that of two geoms which only graze would stop them, as at the seam
  /// of a floor. If the plane at the step's end lets them pass, it takes that one's place.
  void let_pass(Touch& touch, const BodyVelocities& motion) {
    const auto [a, b] = touch.geom;
    if (m_->geom_type[a] <= mjGEOM_HFIELD) return;
    const double h = m_->opt.timestep;
    for (const Point& point : points_) {
      const Vector3 travel = h * (motion.of(b) - motion.of(a)).at(point.position);
      const double closing = -point.normal.dot(travel);
      const double room = stiction::open_part(point.distance - touch.margin, touch.slop);
      if (closing < room + touch.slop / 100 || travel.norm() < touch.slop / 10) continue;
      // A collider chooses another face only once the overlap is clear.
      const double clear =
          point.distance - touch.margin + 0.03 * std::min(m_->geom_rbound[a], m_->geom_rbound[b]);
      const Vector3 shift =
          std::max(1.0, std::min(clear / closing, 3 * clear / travel.norm())) * travel;
      collide(touch, shift, later_);
      double least = later_.empty() ? -mjMAXVAL : mjMAXVAL;
      for (const Point& other : later_)
        least = std::min({least, other.distance, other.distance + other.normal.dot(shift)});
      if (least < touch.margin - 2 * touch.slop) return;
      points_.swap(later_);
      touch.shift = shift;
      // A true clearance must not count as a touch, which could wedge.
      if (least > touch.margin + touch.slop / 20) touch.slop /= 100;
      return;
    }
  }

  /// Its tangents are those that MuJoCo would choose.
  static void place(const Point& point, Contact& contact) {
    const Vector3& normal = point.normal;
    Vector3 tangent = point.tangent - normal.dot(point.tangent) * normal;
    if (tangent.squaredNorm() < 1e-6) {
      const int axis = std::abs(normal.y()) < 0.5 ? 1 : 2;
      tangent = Vector3::Unit(axis) - normal[axis] * normal;
    }
    tangent.normalize();
    contact.position = point.position;
    contact.frame << normal.transpose(), tangent.transpose(), normal.cross(tangent).transpose();
    contact.distance = point.distance;
  }

  void set_friction(Touch& touch) const {
    const int a = touch.geom[0], b = touch.geom[1];
    const int lead = m_->geom_priority[a] - m_->geom_priority[b];
    const auto choose = [&](auto of_a, auto of_b) {
      return lead > 0 || (lead == 0 && of_a >= of_b) ? a : b;
    };
    touch.dim = touch.listed >= 0 ? m_->pair_dim[touch.listed]
                                  : m_->geom_condim[choose(m_->geom_condim[a], m_->geom_condim[b])];
    for (int k = 0; k < 3; ++k)
      touch.friction_geom[k] = choose(m_->geom_friction[3 * a + k], m_->geom_friction[3 * b + k]);
    for (int k = 0; k < 5; ++k) {
      const int kind = kind_of_friction(k);
      const double given = overridden() ? m_->opt.o_friction[k]
                           : touch.listed >= 0
                               ? m_->pair_friction[5 * touch.listed + k]
                               : m_->geom_friction[3 * touch.friction_geom[kind] + kind];
      touch.friction[k] = std::max(given, mjMINMU);
    }
  }

  void set_softness(const Touch& touch, mjContact& made) const {
    const long a = touch.geom[0], b = touch.geom[1], listed = touch.listed;
    if (overridden() || listed >= 0) {
      std::copy_n(overridden() ? m_->opt.o_solref : m_->pair_solref + mjNREF * listed, mjNREF,
                  made.solref);
      std::copy_n(overridden() ? m_->opt.o_solimp : m_->pair_solimp + mjNIMP * listed, mjNIMP,
                  made.solimp);
      if (listed >= 0)
        std::copy_n(m_->pair_solreffriction + mjNREF * listed, mjNREF, made.solreffriction);
      return;
    }
    const int lead = m_->geom_priority[a] - m_->geom_priority[b];
    const double of_a = std::max(m_->geom_solmix[a], mjMINVAL);
    const double share = lead == 0  ? of_a / (of_a + std::max(m_->geom_solmix[b], mjMINVAL))
                         : lead > 0 ? 1
                                    : 0;
    const double *const ref_a = m_->geom_solref + mjNREF * a, *const ref_b =
                                                                  m_->geom_solref + mjNREF * b;
    // A stiffness and a damping are given as negative numbers, and the stiffer wins.
    const bool direct = lead == 0 && std::min(ref_a[0], ref_b[0]) <= 0;
    for (int k = 0; k < mjNREF; ++k)
      made.solref[k] =
          direct ? std::min(ref_a[k], ref_b[k]) : share * ref_a[k] + (1 - share) * ref_b[k];
    for (int k = 0; k < mjNIMP; ++k) {
      made.solimp[k] =
          share * m_->geom_solimp[mjNIMP * a + k] + (1 - share) * m_->geom_solimp[mjNIMP * b + k];
    }
  }

  mjModel* m_;
  mjData* d_;
  bool soft_;
  Pairs pairs_;
  ConvexCollider convex_;
  TerrainCollider terrain_;
  Points points_, later_;
};

}  // namespace mujoco_adapter
