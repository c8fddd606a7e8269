// Gives mjData the contacts, the rows and the forces of a step, in the cone and the layout of the
// user's own model. It holds what that model would detect, and what bears a force.
#pragma once

#include <algorithm>
#include <vector>

#include "mujoco_rows.hpp"

namespace mujoco_adapter {

class Report {
 public:
  /// `model` is the adapter's own copy.
  Report(mjModel* model, mjData* data, Contacts& contacts, Blocks& blocks)
      : m_(model),
        d_(data),
        contacts_(&contacts),
        blocks_(&blocks),
        joint_margins_(model->njnt),
        tendon_margins_(model->ntendon) {}

  /// In place of mj_collision and mj_makeConstraint. Sets each block's `efc`. A block for which
  /// bears(block) holds gets rows wherever it is.
  void make_rows(const auto& bears) {
    const int flags = std::exchange(m_->opt.disableflags, m_->opt.disableflags | mjDSBL_CONTACT);
    mj_collision(m_, d_);  // It only clears.
    m_->opt.disableflags = flags;
    for (auto* margins : {&joint_margins_, &tendon_margins_})
      std::ranges::fill(*margins, -mjMAXVAL);
    for (const Block& block : blocks_->all) {
      if (!block.is_contact() && !block.is_limit()) continue;
      const double distance = blocks_->distance(block);
      double reach = blocks_->margin(block) + blocks_->slop(block);
      if (distance >= reach && bears(block)) reach = distance + mjMINVAL * (1 + distance);
      if (block.is_limit()) {
        double& margin =
            (block.type == mjCNSTR_LIMIT_JOINT ? joint_margins_ : tendon_margins_)[block.id];
        margin = std::max(margin, reach);
      } else {
        add_contact(block, distance < reach);
      }
    }
    double* const joints = std::exchange(m_->jnt_margin, joint_margins_.data());
    double* const tendons = std::exchange(m_->tendon_margin, tendon_margins_.data());
    mj_makeConstraint(m_, d_);
    m_->jnt_margin = joints;
    m_->tendon_margin = tendons;
    match_rows();
  }

  /// Sets efc_force, efc_state and qfrc_constraint.
  void write_forces(const Problem& problem) {
    const auto bears = [&](const Block& block) {
      return std::ranges::any_of(problem.force(block), [](double force) { return force != 0; });
    };
    if (std::ranges::any_of(blocks_->all,
                            [&](const Block& block) { return block.efc < 0 && bears(block); })) {
      make_rows(bears);
      mj_referenceConstraint(m_, d_);
    }
    std::fill_n(d_->efc_force, d_->nefc, 0.0);
    for (const Block& block : blocks_->all) {
      if (block.efc >= 0 && block.first_row >= 0) write(block, problem.force(block));
    }
    for (int row = 0; row < d_->nefc; ++row)
      d_->efc_state[row] =
          d_->efc_force[row] == 0 ? mjCNSTRSTATE_SATISFIED : mjCNSTRSTATE_QUADRATIC;
    mju_zero(d_->qfrc_constraint, static_cast<int>(m_->nv));
    mj_mulJacTVec(m_, d_, d_->qfrc_constraint, d_->efc_force);
  }

 private:
  void add_contact(const Block& block, bool has_rows) {
    Contact& contact = contacts_->all[block.id];
    contact.reported = -1;
    if (!has_rows && contact.distance > blocks_->touch_of(block).range) return;
    mjContact made = contacts_->as_mujoco(contact);
    made.exclude = has_rows ? 0 : 1;
    if (mj_addContact(m_, d_, &made) == 0) contact.reported = d_->ncon - 1;
  }

  /// Friction and limits are listed in MuJoCo's order.
  void match_rows() {
    int row = d_->ne;
    const int end = d_->nefc == 0 ? 0 : d_->ne + d_->nf + d_->nl;
    for (Block& block : blocks_->all) {
      if (block.is_contact()) {
        const int reported = contacts_->all[block.id].reported;
        block.efc = reported < 0 || d_->nefc == 0 ? -1 : d_->contact[reported].efc_address;
      } else if (block.type != mjCNSTR_EQUALITY) {
        const bool has_row = row < end && d_->efc_type[row] == block.type &&
                             d_->efc_id[row] == block.id &&
                             (block.side <= 0 || blocks_->distance(block) < d_->efc_margin[row]);
        block.efc = has_row ? row++ : -1;
        if (has_row && block.is_limit()) d_->efc_margin[block.efc] = blocks_->margin(block);
      }
    }
  }

  /// The round cone reaches beyond MuJoCo's pyramid, so an edge's force may be negative. Their sum
  /// is right.
  void write(const Block& block, std::span<const double> force) const {
    double* const own = d_->efc_force + block.efc;
    const int edges = blocks_->efc_size(block);
    if (edges == block.size) return (void)std::ranges::copy(force, own);
    for (int k = 0; k < edges; ++k) {
      const double along = force[1 + k / 2] / blocks_->touch_of(block).friction[k / 2] / 2;
      own[k] = force[0] / edges + (k % 2 == 0 ? along : -along);
    }
  }

  mjModel* m_;
  mjData* d_;
  Contacts* contacts_;
  Blocks* blocks_;
  std::vector<double> joint_margins_, tendon_margins_;
};

}  // namespace mujoco_adapter
