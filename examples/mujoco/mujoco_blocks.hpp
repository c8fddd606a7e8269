// The constraints of a step, and the rows of each: u = J v + b + R γ.
//
// A soft one is MuJoCo's own J a + R f = a_ref, times h. That has the model's `solref` and
// `solimp`, and the J̇ v of an equality. A rigid one has its gap.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "mujoco_contacts.hpp"
#include "stiction/dynamics/generalised_contact.hpp"

namespace mujoco_adapter {

struct Block {
  /// A contact of any size counts as mjCNSTR_CONTACT_ELLIPTIC.
  mjtConstraint type;
  /// Of the equality, the velocity, the joint or the tendon; or the place in `Contacts::all`.
  int id;
  int side = 0;       ///< Of a limit: 1 at its lower end, and −1 at its upper one.
  int size = 1;       ///< Its rows.
  bool soft = false;  ///< Whether it needs its row in mjData.
  int efc = -1;       ///< Its first row in mjData, if it has any.
  /// Once it has been handed to the library: its first row there, and its place among the
  /// constraints with its type of cone.
  int first_row = -1, index = -1;
  double compliance = 0;  ///< That its first row has there.

  bool is_contact() const { return type == mjCNSTR_CONTACT_ELLIPTIC; }
  bool is_limit() const { return side != 0; }
};

/// One block's.
struct Rows {
  using Values = Eigen::Matrix<double, 6, 1>;

  explicit Rows(int velocities) : entries(6L * velocities) { columns.reserve(6L * velocities); }

  int count() const { return static_cast<int>(columns.size()); }
  double rate(int row, const double* velocity) const {
    double sum = 0;
    for (int e = 0; e < count(); ++e) sum += entries[row * count() + e] * velocity[columns[e]];
    return sum;
  }

  std::vector<int> columns;     ///< Ascending.
  std::vector<double> entries;  ///< Of J, row after row.
  std::optional<double> gap;
  Values bias;
  double compliance = 0;  ///< Of the first row.
};

class Blocks {
 public:
  Blocks(const mjModel* model, const mjData* data, const Contacts& contacts, bool soft)
      : m_(model), d_(data), contacts_(&contacts), soft_(soft) {
    all.reserve(6 * model->neq + 3 * (model->nv + model->ntendon) + contacts.all.capacity());
  }

  /// In MuJoCo's order. The equalities need their rows in mjData, so they are added last.
  void list() {
    all.clear();
    listed_contacts_ = 0;
    if (enabled(mjDSBL_FRICTIONLOSS)) {
      for (int i = 0; i < m_->nv; ++i) {
        if (m_->dof_frictionloss[i] > 0) all.push_back({mjCNSTR_FRICTION_DOF, i});
      }
      for (int i = 0; i < m_->ntendon; ++i) {
        if (m_->tendon_frictionloss[i] > 0) all.push_back({mjCNSTR_FRICTION_TENDON, i});
      }
    }
    if (enabled(mjDSBL_LIMIT)) {
      for (int i = 0; i < m_->njnt; ++i) {
        if (m_->jnt_limited[i]) list_limit(mjCNSTR_LIMIT_JOINT, i);
      }
      for (int i = 0; i < m_->ntendon; ++i) {
        if (m_->tendon_limited[i]) list_limit(mjCNSTR_LIMIT_TENDON, i);
      }
    }
    list_new_contacts();
  }
  void list_new_contacts() {
    for (; listed_contacts_ < std::ssize(contacts_->all); ++listed_contacts_) {
      const Touch& touch = contacts_->touches[contacts_->all[listed_contacts_].touch];
      all.push_back({mjCNSTR_CONTACT_ELLIPTIC, listed_contacts_, 0, touch.dim, touch.soft});
    }
  }
  void list_equalities() {
    for (int row = 0; row < d_->ne; ++row)
      all.push_back({.type = mjCNSTR_EQUALITY, .id = d_->efc_id[row], .soft = true, .efc = row});
  }

  const Touch& touch_of(const Block& block) const {
    return contacts_->touches[contacts_->all[block.id].touch];
  }

  /// Of a limit or a contact, as MuJoCo measures it.
  double distance(const Block& block) const {
    if (block.is_contact()) return contacts_->all[block.id].distance;
    const double* const range = range_of(block);
    if (is_ball(block)) return std::max(range[0], range[1]) - swing(block).norm();
    const double at = block.type == mjCNSTR_LIMIT_JOINT ? d_->qpos[m_->jnt_qposadr[block.id]]
                                                        : d_->ten_length[block.id];
    return block.side > 0 ? at - range[0] : range[1] - at;
  }
  /// The distance at which it holds. The two ends of a rigid limit must leave room between them.
  double margin(const Block& block) const {
    if (block.is_contact()) return touch_of(block).margin;
    const double given =
        (block.type == mjCNSTR_LIMIT_JOINT ? m_->jnt_margin : m_->tendon_margin)[block.id];
    return block.soft ? given : std::min(given, (range_of(block)[1] - range_of(block)[0]) / 2);
  }
  double gap(const Block& block) const { return distance(block) - margin(block); }
  /// The gap, either way, that counts as none.
  double slop(const Block& block) const {
    return block.soft ? 0 : block.is_contact() ? touch_of(block).slop : limit_slop;
  }
  /// How far a rigid one may close in a step.
  double room(const Block& block) const { return stiction::open_part(gap(block), slop(block)); }

  /// Of the first row of a limit or a contact, without making its rows.
  double opening(const Block& block, const double* velocity, const BodyVelocities& motion) const {
    if (!block.is_contact()) {
      double sum = 0;
      for_each_entry(block, [&](int column, double entry) { sum += entry * velocity[column]; });
      return sum;
    }
    const Contact& contact = contacts_->all[block.id];
    const auto [a, b] = touch_of(block).geom;
    return contact.frame.row(0).dot((motion.of(b) - motion.of(a)).at(contact.position));
  }

  void make(const Block& block, Rows& rows) const {
    rows.columns.clear();
    rows.gap.reset();
    rows.bias.setZero();
    rows.compliance = 0;
    if (block.is_contact()) {
      make_contact(block, rows);
    } else {
      for_each_entry(block, [&](int column, double entry) {
        rows.entries[rows.count()] = entry;
        rows.columns.push_back(column);
      });
    }
    if (block.soft) return soften(block, rows);
    if (is_curved(block)) rows.bias[0] = -turning(block, rows);
    if (block.is_contact() || block.is_limit())
      rows.gap = gap(block) - m_->opt.timestep * rows.bias[0];
  }

  /// Whether its bias depends on the old velocity.
  bool follows_velocity(const Block& block) const { return block.soft || is_curved(block); }

  /// The rows that a block has in mjData.
  int efc_size(const Block& block) const {
    return block.size > 1 && mj_isPyramidal(m_) != 0 ? 2 * (block.size - 1) : block.size;
  }

  std::vector<Block> all;

 private:
  /// In radians or metres.
  static constexpr double limit_slop = 5e-5;

  bool enabled(int flag) const { return (m_->opt.disableflags & (mjDSBL_CONSTRAINT | flag)) == 0; }
  bool is_ball(const Block& block) const {
    return block.type == mjCNSTR_LIMIT_JOINT && m_->jnt_type[block.id] == mjJNT_BALL;
  }
  bool is_curved(const Block& block) const {
    return is_ball(block) || (block.type == mjCNSTR_LIMIT_TENDON &&
                              m_->wrap_type[m_->tendon_adr[block.id]] != mjWRAP_JOINT);
  }
  const double* range_of(const Block& block) const {
    return (block.type == mjCNSTR_LIMIT_JOINT ? m_->jnt_range : m_->tendon_range) + 2L * block.id;
  }
  /// A ball joint's axis times its angle.
  Vector3 swing(const Block& block) const {
    Vector3 turn;
    mju_quat2Vel(turn.data(), d_->qpos + m_->jnt_qposadr[block.id], 1);
    return turn;
  }

  void list_limit(mjtConstraint type, int id) {
    Block block{.type = type, .id = id, .side = 1, .soft = soft_};
    if (!is_ball(block)) all.push_back(block);
    block.side = -1;
    all.push_back(block);
  }

  /// Calls use(column, entry) for a block that is no contact.
  void for_each_entry(const Block& block, const auto& use) const {
    const double sign = block.is_limit() ? block.side : 1;
    if (block.type == mjCNSTR_EQUALITY) {
      const bool sparse = mj_isSparse(m_) != 0;
      const long first = sparse ? d_->efc_J_rowadr[block.efc] : block.efc * m_->nv;
      for (int k = 0; k < (sparse ? d_->efc_J_rownnz[block.efc] : m_->nv); ++k) {
        const double entry = d_->efc_J[first + k];
        if (entry != 0) use(sparse ? d_->efc_J_colind[first + k] : k, entry);
      }
    } else if (block.type == mjCNSTR_FRICTION_DOF) {
      use(block.id, 1.0);
    } else if (is_ball(block)) {
      const Vector3 axis = swing(block).normalized();
      for (int k = 0; k < 3; ++k) use(m_->jnt_dofadr[block.id] + k, -axis[k]);
    } else if (block.type == mjCNSTR_LIMIT_JOINT) {
      use(m_->jnt_dofadr[block.id], sign);
    } else {
      const int first = m_->ten_J_rowadr[block.id];
      for (int e = first; e < first + m_->ten_J_rownnz[block.id]; ++e)
        use(m_->ten_J_colind[e], sign * d_->ten_J[e]);
    }
  }

  void make_contact(const Block& block, Rows& rows) const {
    const Contact& contact = contacts_->all[block.id];
    const std::array<int, 2>& geoms = touch_of(block).geom;
    std::array<int, 2> last{};
    std::array<Vector3, 2> arms;
    for (int end = 0; end < 2; ++end) {
      const int body = m_->body_weldid[m_->geom_bodyid[geoms[end]]];
      last[end] =
          m_->body_dofnum[body] > 0 ? m_->body_dofadr[body] + m_->body_dofnum[body] - 1 : -1;
      arms[end] = contact.position - vector_at(d_->subtree_com, m_->body_rootid[body]);
    }
    // What moves both bodies drops out. For the moment, a column also says which end it moves.
    while (last[0] != last[1]) {
      const int end = last[1] > last[0] ? 1 : 0;
      rows.columns.push_back(2 * last[end] + end);
      last[end] = m_->dof_parentid[last[end]];
    }
    std::ranges::reverse(rows.columns);
    const int count = rows.count();
    // Row k is axis · slide + (arm × axis) · spin, or axis · spin.
    const Matrix3& axes = contact.frame;
    std::array<Matrix3, 2> levers;
    for (int k = 0; k < 6; ++k) levers[k / 3].row(k % 3) = arms[k / 3].cross(axes.row(k % 3));
    const auto dot = [](const Matrix3& matrix, int k, const double* x) {
      return matrix(k, 0) * x[0] + matrix(k, 1) * x[1] + matrix(k, 2) * x[2];
    };
    for (int e = 0; e < count; ++e) {
      const int end = rows.columns[e] % 2, column = rows.columns[e] /= 2;
      const double *const spin = d_->cdof + 6L * column, sign = end == 0 ? -1 : 1;
      for (int k = 0; k < block.size; ++k) {
        rows.entries[k * count + e] =
            sign *
            (k < 3 ? dot(axes, k, spin + 3) + dot(levers[end], k, spin) : dot(axes, k - 3, spin));
      }
    }
    for (int end = 0; end < 2 && m_->flg_surfacevel; ++end) {
      const int geom = geoms[end];
      const double sign = end == 0 ? -1 : 1;
      const Vector3 spin = axes_of(d_, geom) * vector_at(m_->geom_surfacevel, 2L * geom + 1);
      const Vector3 slide = axes_of(d_, geom) * vector_at(m_->geom_surfacevel, 2L * geom) +
                            spin.cross(contact.position - centre_of(d_, geom));
      rows.bias.segment<2>(1) += sign * contact.frame.bottomRows<2>() * slide;
      rows.bias[3] += sign * contact.frame.row(0).dot(spin);
    }
  }

  /// The normal of a pyramid is the mean of its edges, which all bear.
  void soften(const Block& block, Rows& rows) const {
    if (block.efc < 0) return;
    const int edges = mj_isPyramidal(m_) != 0 ? efc_size(block) : 1;
    for (int row = block.efc; row < block.efc + edges; ++row)
      rows.bias[0] -= (d_->efc_vel[row] + m_->opt.timestep * d_->efc_aref[row]) / edges;
    rows.compliance = d_->efc_R[block.efc] / edges;
  }

  /// A step along a rope's circle ends outside it, and moving outwards. Turning that speed round
  /// keeps the energy, where stopping it would not.
  double turning(const Block& block, const Rows& rows) const {
    const double wanted = -gap(block) / m_->opt.timestep;
    const double closing = -rows.rate(0, d_->qvel);
    return std::max(std::min({wanted, closing, 4 * closing - wanted}), 0.0);
  }

  const mjModel* m_;
  const mjData* d_;
  const Contacts* contacts_;
  bool soft_;
  int listed_contacts_ = 0;
};

}  // namespace mujoco_adapter
