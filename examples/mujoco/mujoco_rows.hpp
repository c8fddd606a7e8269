// Hands a step's blocks to the library. Most limits and contacts within reach stay open, so each is
// handed over only once a velocity would close it.
#pragma once

#include <array>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "mujoco_blocks.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/cones/interval.hpp"
#include "stiction/dynamics/two_stage_contacts.hpp"

namespace mujoco_adapter {

using Interval = stiction::Interval<>;
template <int Size>
using Round = stiction::Coulomb<double, Size>;

/// Calls use(a cone of the block's type).
void with_cone(const Block& block, const auto& use) {
  switch (block.size) {
    case 1: return use(Interval{});
    case 3: return use(Round<3>{});
    case 4: return use(Round<4>{});
    default: return use(Round<6>{});
  }
}

/// A block's key is its place in the list.
class Problem {
 public:
  using Solver = stiction::GeneralisedContacts<Round<3>, Round<4>, Round<6>, Interval>;

  /// It has room for six constraints a velocity, each between two trees. Beyond that it grows.
  Problem(const mjModel* model, Blocks& blocks)
      : m_(model),
        blocks_(&blocks),
        rows_(static_cast<int>(model->nv)),
        islands_(model->ntree),
        island_rows_(model->ntree) {
    const auto velocities = static_cast<int>(m_->nv);
    const int largest =
        m_->ntree > 0 ? *std::max_element(m_->tree_dofnum, m_->tree_dofnum + m_->ntree) : 0;
    (void)solver.reserve(std::min(6 * velocities + 16, 4096), velocities,
                         std::min({velocities, 2 * largest, 128}));
  }

  /// A warm start would make a step depend on more than MuJoCo's state.
  void clear() {
    solver.clear();
    solver.clear_forces();
    row_count_ = 0;
    counts_ = {};
    std::iota(islands_.begin(), islands_.end(), 0);
    std::ranges::fill(island_rows_, 0);
  }
  int row_count() const { return row_count_; }

  /// Hands over all that always acts, and what v* brings near to closing.
  void add_likely(const double* free_velocity, const BodyVelocities& motion) {
    for (Block& block : blocks_->all) {
      if (block.soft ? block.efc >= 0
                     : !(block.is_contact() || block.is_limit()) ||
                           closes(block, free_velocity, motion,
                                  block.is_contact() ? likely_kick : likely_turning_kick)) {
        add(block);
      }
    }
  }

  /// Hands over those that a solve's answer violates, and says whether there were any.
  bool add_violated(const double* velocity, const BodyVelocities& motion) {
    const int before = row_count_;
    for (Block& block : blocks_->all) {
      if (block.first_row < 0 && !block.soft && closes(block, velocity, motion, 0)) add(block);
    }
    return row_count_ > before;
  }

  /// In its own frame. Empty for one that was not handed over.
  std::span<const double> force(const Block& block) const {
    return block.first_row < 0 ? std::span<const double>() : solver.force_view(key(block));
  }

  /// How much of a little more overlap a step's push removes. None, once it has its largest speed.
  double pushed_share(const Block& block) const {
    if (block.is_limit()) return 1 / limit_steps;
    const double fastest = stiction::GeneralisedContact<Interval>{}.max_push_speed;
    return blocks_->gap(block) > -m_->opt.timestep * fastest ? 1 : 0;
  }

  /// The share of the rows that its largest island has.
  double largest_share() const {
    return row_count_ == 0
               ? 1
               : std::max(std::ranges::max(island_rows_), 1) / static_cast<double>(row_count_);
  }

  Solver solver;
  /// A compliance for all rows of the contacts, as a share of their bodies' mobility.
  double give = 0;

 private:
  static constexpr double endless = std::numeric_limits<double>::infinity();
  /// The acceleration that other constraints may give a contact, in m/s², and a limit, in rad/s².
  /// With less, more solves are repeated; with more, they have more rows.
  static constexpr double likely_kick = 20, likely_turning_kick = 50;

  static constexpr double limit_steps = 3;

  std::uint64_t key(const Block& block) const { return &block - blocks_->all.data(); }

  bool closes(const Block& block, const double* velocity, const BodyVelocities& motion,
              double kick) const {
    const double h = m_->opt.timestep, gap = blocks_->room(block);
    // One that is closed already has mostly borne a force.
    return (kick > 0 && gap <= 0) ||
           gap + h * blocks_->opening(block, velocity, motion) < h * h * kick;
  }

  double mobility(const Block& block) const {
    const auto [a, b] = blocks_->touch_of(block).geom;
    return m_->body_invweight0[2L * m_->geom_bodyid[a]] +
           m_->body_invweight0[2L * m_->geom_bodyid[b]];
  }

  Interval bounds(const Block& block) const {
    if (block.type == mjCNSTR_EQUALITY) return {-endless, endless};
    if (block.is_contact() || block.is_limit()) return {0, endless};
    const double* const loss =
        block.type == mjCNSTR_FRICTION_DOF ? m_->dof_frictionloss : m_->tendon_frictionloss;
    return {-m_->opt.timestep * loss[block.id], m_->opt.timestep * loss[block.id]};
  }

  void join(int a, int b, int rows) {
    for (int* tree : {&a, &b}) {
      while (islands_[*tree] != *tree) *tree = islands_[*tree] = islands_[islands_[*tree]];
    }
    islands_[b] = a;
    rows += std::exchange(island_rows_[b], 0);
    island_rows_[a] += rows;
  }

  void add(Block& block) {
    block.first_row = std::exchange(row_count_, row_count_ + block.size);
    block.index = counts_[block.size]++;
    blocks_->make(block, rows_);
    const int count = rows_.count();
    if (count > 0)
      join(m_->dof_treeid[rows_.columns.front()], m_->dof_treeid[rows_.columns.back()], block.size);
    std::array<int, 7> starts{};
    for (int k = 1; k <= block.size; ++k) starts[k] = k * count;
    rows_.columns.resize(starts[block.size]);
    for (int k = 1; k < block.size; ++k)
      std::copy_n(rows_.columns.data(), count, rows_.columns.data() + starts[k]);
    const Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>> jacobian(
        block.size, m_->nv, starts[block.size], starts.data(), rows_.columns.data(),
        rows_.entries.data());

    with_cone(block, [&]<class Cone>(Cone /*type*/) {
      stiction::GeneralisedContact<Cone> made{.gap = rows_.gap,
                                              .bias = rows_.bias.head<Cone::dimension>()};
      if (give > 0 && block.is_contact()) made.compliance.setConstant(give * mobility(block));
      made.compliance[0] += block.compliance = rows_.compliance;
      made.slop = blocks_->slop(block);
      if constexpr (Cone::dimension == 1) {
        made.cone = bounds(block);
      } else {
        const Touch& touch = blocks_->touch_of(block);
        made.cone = {touch.round_friction()};
        for (int k = 1; k < Cone::dimension; ++k)
          made.scale[k] = touch.friction[k - 1] / made.cone.friction;
      }
      // A joint that starts far beyond its range is back within a few steps.
      if (block.is_limit()) made.max_push_speed = endless;
      if (block.is_limit() && made.gap < -made.slop)
        made.spring.dissipation_time = (limit_steps - 1) * m_->opt.timestep;
      (void)solver.add<Cone>(key(block), jacobian, made);  // The solve reports a refusal.
    });
  }

  const mjModel* m_;
  Blocks* blocks_;
  Rows rows_;
  std::vector<int> islands_,
      island_rows_;  ///< Of each tree: one that it is joined to, and the rows.
  int row_count_ = 0;
  std::array<int, 7> counts_{};  ///< Of the blocks of each size.
};

}  // namespace mujoco_adapter
