// How a step's push changes with the positions that it corrects: Δ(h w) = −P Δ(q + h v⁺).
//
// The push brings the normals that it holds to a gap of zero, by the least motion, so P is a
// projection. The push itself is solved only to a percent, and this is no more exact.
#pragma once

#include <Eigen/Cholesky>
#include <vector>

#include "mujoco_stepper.hpp"

namespace mujoco_adapter {

/// After the parts' solve. Empty if that has no push.
inline Eigen::MatrixXd push_projection(const Parts& parts) {
  if (parts.problem.solver.push_velocities().isZero(0)) return {};
  const auto nv = static_cast<int>(parts.model.nv);
  Eigen::MatrixXd held(nv, parts.problem.row_count());  // J'
  Eigen::VectorXd give(held.cols()), share(held.cols());
  Rows rows(nv);
  int count = 0;
  for (const Block& block : parts.blocks.all) {
    if (block.first_row < 0) continue;
    const bool stops = !block.soft && (block.is_contact() || block.is_limit());
    const bool overlaps = stops && parts.blocks.gap(block) < -parts.blocks.slop(block);
    if (!(overlaps || (stops && parts.problem.force(block)[0] > 0) ||
          block.type == mjCNSTR_EQUALITY))
      continue;
    parts.blocks.make(block, rows);
    give[count] = mjMINVAL;
    for (int k = block.size - 1; k >= 0; --k) {
      auto own = held.col(count).setZero();
      for (int e = 0; e < rows.count(); ++e)
        own[rows.columns[e]] = rows.entries[k * rows.count() + e];
      give[count] +=
          (stops ? 1e-2 : 1e-4) * own.dot(parts.mass.factors().respond(own)) / block.size;
    }
    share[count++] = !stops ? 0 : overlaps ? parts.problem.pushed_share(block) : 1;
  }
  const auto normals = held.leftCols(count);
  Eigen::MatrixXd response = normals;
  for (auto column : response.colwise()) parts.mass.factors().solve_in_place(column);
  Eigen::MatrixXd delassus = normals.transpose().lazyProduct(response);
  delassus.diagonal() += give.head(count);
  const Eigen::MatrixXd impulses =
      delassus.llt().solve(share.head(count).asDiagonal() * normals.transpose());
  return response.lazyProduct(impulses);
}

}  // namespace mujoco_adapter
