// A joint's rows, checked and held back, so that a problem gets all of them or none.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "stiction/constraints/joint_rows.hpp"
#include "stiction/core/storage.hpp"

namespace stiction::detail {

/// Stands in for the problem P in JointRows<J>::add_to.
template <class P, Joint J>
class StagedJoint {
  using Block = JointBlock<J>;
  using Axis = AxisRow<typename ShapeOfJoint<J>::Number, ShapeOfJoint<J>::space>;

 public:
  explicit StagedJoint(P& problem) : problem_(&problem) {}

  template <class X>
  Status add(const X& row) {
    if constexpr (std::is_same_v<X, Block>) {
      block_ = row;
    } else {
      axis_[axis_count_++] = row;
    }
    return {row.a == row.b ? Code::same_body : check_constraint(row)};
  }

  /// Only its size: that of the problem's list once it has these rows.
  template <class X>
  auto constraints() const {
    struct Count {
      std::size_t count;
      std::size_t size() const { return count; }
    };
    return Count{problem_->template constraints<X>().size() +
                 (std::is_same_v<X, Block> ? 1 : axis_count_)};
  }

  /// Only fixed storage can be asked ahead at no cost.
  bool fits() const {
    if constexpr (!FixedStorage<typename P::Storage>) {
      return true;
    } else if constexpr (HasAxis<J>) {
      return room_for<Block>() && room_for<Axis>();
    } else {
      return room_for<Block>();
    }
  }

  Status flush() const {
    Status status = problem_->add(block_);
    if constexpr (HasAxis<J>) {
      for (std::size_t i = 0; status && i < axis_count_; ++i) status = problem_->add(axis_[i]);
    }
    return status;
  }

 private:
  template <class X>
  bool room_for() const {
    const auto count = static_cast<int>(constraints<X>().size());
    return static_cast<bool>(problem_->template reserve<X>(count));
  }

  P* problem_;
  Block block_;
  std::array<Axis, HasAxis<J> ? 4 : 0> axis_;
  std::size_t axis_count_ = 0;
};

}  // namespace stiction::detail
