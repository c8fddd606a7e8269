// Finds and relieves a jam in the island of a proximal method, as drift.hpp describes. The steps of
// a proximal-point iteration tend to the very d of the least violation, so with the steps B:
//
//   γ ← γ − t d       takes the drift out again, and leaves enough load for friction to hold;
//   r ← r + α B⁻¹d    makes u'd = 0. The method then goes on with that r.
//
// Joints that hold one pair of bodies with more rows than a body has velocities, as two hinges on a
// door do, get a wider margin. If their axes disagree a little, there is an exact solution, but it
// locks the door with forces of a thousand times its weight. They start again from zero, since
// what earlier steps have left in them nearly cancels in other ways than d, and would add up.
#pragma once

#include "stiction/problem/detail/block_cones.hpp"
#include "stiction/solvers/detail/passes/jams/drift.hpp"

namespace stiction::detail {

template <class T, int D>
class ProximalJam {
  using Rows = Vec<T, D>;
  using Field = FieldOf<T, D>;

 public:
  static constexpr int fields = 2;

  /// field(0) and field(1) are its own. It writes to `product`, and need not keep that.
  void connect(BlockRows<T, D>& rows, const BlockCones<T, D>& cones, const auto& field,
               Field product) {
    rows_ = &rows;
    cones_ = &cones;
    marked_ = field(0);
    drift_ = field(1);
    product_ = product;
  }

  /// Whether it has ever changed r.
  bool relieved() const { return relieved_; }

  /// Where the next drift starts.
  void mark(Field impulses) {
    copy_to(marked_, impulses);
    last_size_ = 0;
  }

  /// True if the drift since the last call shows a violation whose square is more than `least`.
  /// It has then changed the impulses and the rows' r.
  bool relieve(Field impulses, T least) {
    T size = 0;
    for (int i = 0; i < rows_->size(); ++i) {
      drift_[i] = impulses[i] - marked_[i];
      for (int k = 0; k < D; ++k) {
        if (rows_->blocks[i].compliance[k] > 0) drift_[i][k] = 0;
      }
      size += square(i, drift_[i]);
    }
    // The steps of an iteration that converges get shorter.
    const bool steady = size > T(0.8) * last_size_;
    copy_to(marked_, impulses);
    last_size_ = size;
    return steady && test(impulses, least);
  }

 private:
  /// The joints then disagree by less than a hundredth of their spacing.
  static constexpr T redundant_share = T(1e-4);
  /// Motors with less of d would have to change their speed out of all proportion.
  static constexpr T motor_share = T(1e-3);

  [[gnu::noinline, gnu::cold]] bool test(Field impulses, T least) {
    for (int i = 0; i < rows_->size(); ++i) {
      drift_[i] = (1 / far_along<T>)*cone(i).project(far_along<T> * drift_[i], cone(i).steps);
    }
    const bool exact = is_null(null_share<T, true>);
    if (!exact && !(keep_redundant_joints() && is_null(redundant_share))) return false;

    const Sums sums = add_up(impulses);
    const T retreat = maximum(sums.along - sums.hold, T(0)) / sums.size;
    for (int i = 0; i < rows_->size(); ++i) {
      const bool afresh = !exact && !relieved_ && magnitude(drift_[i]) > 0;
      marked_[i] =
          afresh ? Rows{} : cone(i).project(impulses[i] - retreat * drift_[i], cone(i).steps);
    }
    rows_->multiply(marked_, product_, true);
    T slope = 0;
    for (int i = 0; i < rows_->size(); ++i) slope += dot(product_[i], drift_[i]);
    if (!below(slope, -square_root(least) * square_root(sums.size))) {
      copy_to(marked_, impulses);
      return false;
    }
    relieved_ = true;
    copy_to(impulses, marked_);
    const bool motors = sums.in_motors > motor_share * sums.size;
    const T alpha = -slope / (motors ? sums.in_motors : sums.size);
    for (int i = 0; i < rows_->size(); ++i) {
      if (motors && cone(i).role != RowRole::motor) continue;
      bias(i) = bias(i) + alpha * each_times(reciprocals(cone(i).steps), drift_[i]);
    }
    return true;
  }

  const BlockCone<T, D>& cone(int i) const { return (*cones_)[i]; }
  Rows& bias(int i) const { return rows_->blocks[i].bias; }
  T square(int i, const Rows& x) const { return dot(x, each_times(reciprocals(cone(i).steps), x)); }

  /// Products with d in the metric B⁻¹: of d, of its part in motors, of γ, and of the load to
  /// leave.
  struct Sums {
    T size, in_motors, along, hold;
  };

  Sums add_up(Field impulses) const {
    Sums sums{};
    for (int i = 0; i < rows_->size(); ++i) {
      const Rows& steps = cone(i).steps;
      sums.size += square(i, drift_[i]);
      if (cone(i).role == RowRole::motor) sums.in_motors += square(i, drift_[i]);
      sums.along += dot(impulses[i], each_times(reciprocals(steps), drift_[i]));
      // 100 times the impulse that would stop a contact's slip holds it, if μ is 0.01 or more.
      for (int k = 1; k < D && cone(i).role == RowRole::friction; ++k) {
        sums.hold += 100 * absolute(bias(i)[k]) * square_root(steps[k] / steps[0]) * drift_[i][0];
      }
    }
    return sums;
  }

  bool is_null(T share) const {
    rows_->multiply(drift_, product_, false);
    T size = 0, curvature = 0;
    for (int i = 0; i < rows_->size(); ++i) {
      size += square(i, drift_[i]);
      curvature += dot(drift_[i], product_[i]);
    }
    return finite_positive(size) && at_most(curvature, share * size);
  }

  /// Keeps of d only the rigid joints of the pair that has most of it. False if they are too few.
  bool keep_redundant_joints() const {
    if (rows_->owners.empty()) return false;
    const auto rigid_joint = [&](int i) {
      const RowRole role = cone(i).role;
      return (role == RowRole::joint || role == RowRole::motor) && !rows_->jacobian(i).empty() &&
             magnitude(rows_->blocks[i].compliance) == 0;
    };
    const auto pair = [&](int i) {
      const int a = rows_->owners[rows_->jacobian(i).front().at].body;
      const int b = rows_->owners[rows_->jacobian(i).back().at].body;
      return a < b ? Vec{a, b} : Vec{b, a};
    };
    int most = 0;
    for (int i = 0; i < rows_->size(); ++i) {
      if (square(i, drift_[i]) > square(most, drift_[most])) most = i;
    }
    if (!rigid_joint(most)) return false;

    const Vec<int, 2> chosen = pair(most);
    int count = 0;
    for (int i = 0; i < rows_->size(); ++i) {
      const bool kept = rigid_joint(i) && pair(i)[0] == chosen[0] && pair(i)[1] == chosen[1];
      if (kept) count += rows_->blocks[i].rows;
      if (!kept) drift_[i] = {};
    }
    return count > rows_->owners[rows_->jacobian(most).back().at].coordinate + 1;
  }

  BlockRows<T, D>* rows_ = nullptr;
  const BlockCones<T, D>* cones_ = nullptr;
  Field marked_, drift_, product_;
  T last_size_ = 0;
  bool relieved_ = false;
};

}  // namespace stiction::detail
