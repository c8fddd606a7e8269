// A joint's rows, made independent of each other. Two sweeps from a cold start do not solve rows as
// tightly coupled as those of a thin bar's pivot, and what they leave feeds its spin.
//
// A rigid row p has J_p v + r_p = 0, so any multiple of it can be taken from a later row i:
//
//   J_i ← J_i − f J_p,     r_i ← r_i − f r_p,     f = N_ip / N_pp.
//
// That is Gram-Schmidt under A⁻¹. The solution is the same, but for γ_p, which holds f γ_i more.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "stiction_batch.hpp"

namespace stiction_bullet {

class Decoupler {
 public:
  /// Rigid rows lose the bounds that the joint's breaking threshold gave them.
  void apply(Batch& batch) {
    for (JointRow& row : batch.rows) row.impulse.setZero();
    rows_ = batch.rows;
    notes_ = batch.notes;
    taken_.clear();
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (i == 0 || notes_[i].joint != notes_[i - 1].joint) pivots_.clear();
      JointRow& row = batch.rows[i];
      const std::size_t before = taken_.size();
      const double whole = coupling(batch, row, row);
      for (const Pivot& pivot : pivots_) {
        const JointRow& from = batch.rows[pivot.row];
        const double factor = coupling(batch, row, from) / pivot.response;
        row.block_a -= factor * from.block_a;
        row.block_b -= factor * from.block_b;
        row.bias -= factor * from.bias;
        batch.notes[i].ramp -= factor * batch.notes[pivot.row].ramp;
        taken_.push_back({i, pivot.row, factor});
      }
      const double left = coupling(batch, row, row);
      if (left <= least_left * whole) {
        row = rows_[i];
        batch.notes[i] = notes_[i];
        taken_.resize(before);
      } else if (notes_[i].rigid) {
        constexpr double most = std::numeric_limits<float>::max();
        row.cone = {-most, most};
        pivots_.push_back({i, left});
      }
    }
  }

  /// Gives the batch its own rows back, with their impulses. False if a joint has gone beyond its
  /// breaking threshold: the rows are then cold, and are to be solved as they are.
  bool undo(Batch& batch) {
    for (std::size_t i = 0; i < rows_.size(); ++i) rows_[i].impulse = batch.rows[i].impulse;
    for (auto taken = taken_.rbegin(); taken != taken_.rend(); ++taken) {
      rows_[taken->pivot].impulse -= taken->factor * rows_[taken->row].impulse;
    }
    bool held = true;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      held = held && (!notes_[i].rigid || std::abs(rows_[i].impulse[0]) <= rows_[i].cone.upper);
    }
    if (!held) {
      for (JointRow& row : rows_) row.impulse.setZero();
    }
    batch.rows.swap(rows_);
    batch.notes.swap(notes_);
    return held;
  }

 private:
  /// Of N_ii. A row with less left repeats the others, as it may on a body with locked axes.
  static constexpr double least_left = 1e-6;

  struct Pivot {
    std::size_t row;
    double response;  ///< N_pp
  };
  struct Taken {
    std::size_t row, pivot;
    double factor;
  };

  /// N_xy, for two rows of one joint.
  static double coupling(const Batch& batch, const JointRow& x, const JointRow& y) {
    const auto through = [&](int body, const auto& of_x, const auto& of_y) {
      if (body == stiction::world) return 0.0;
      stiction::Vec<double, 6> p{}, q{};
      for (int k = 0; k < 6; ++k) {
        p[k] = of_x[k];
        q[k] = of_y[k];
      }
      return dot(p, batch.bodies[body].mass.respond(q));
    };
    return through(x.a, x.block_a, y.block_a) + through(x.b, x.block_b, y.block_b);
  }

  std::vector<JointRow> rows_;  ///< As Bullet gave them.
  std::vector<RowNote> notes_;
  std::vector<Pivot> pivots_;  ///< Of the present joint.
  std::vector<Taken> taken_;
};

}  // namespace stiction_bullet
