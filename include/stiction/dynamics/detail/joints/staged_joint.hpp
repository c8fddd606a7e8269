// A joint's rows, checked and held back, so that a problem gets all of them or none.
#pragma once

#include <cstddef>
#include <type_traits>

#include "stiction/constraints/joint_rows.hpp"
#include "stiction/core/detail/in_place.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction::detail {

/// Stands in for the problem P in JointRows<J>::add_to.
template <class P, Joint J>
class StagedJoint {
  using Block = JointBlock<J>;
  using Axis = AxisRowOf<J>;

 public:
  Block block;  ///< The joint makes it here.

  explicit StagedJoint(P& problem) : problem_(&problem) {}

  template <class X>
  Status add(const X& row) {
    if constexpr (!std::is_same_v<X, Block>) axes_.push(row);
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
                 (std::is_same_v<X, Block> ? 1 : axes_.items().size())};
  }

  /// Only fixed storage can be asked ahead at no cost.
  bool fits() const {
    if constexpr (!FixedStorage<typename P::Storage>) {
      return true;
    } else if constexpr (axes_of<J> > 0) {
      return room_for<Block>() && room_for<Axis>();
    } else {
      return room_for<Block>();
    }
  }

  /// False if there is no room.
  bool flush() const {
    bool room = Inside::push(*problem_, block);
    if constexpr (axes_of<J> > 0) {
      for (const Axis& row : axes_.items()) room = room && Inside::push(*problem_, row);
    }
    return room;
  }

 private:
  template <class X>
  bool room_for() const {
    const auto count = static_cast<int>(constraints<X>().size());
    return static_cast<bool>(problem_->template reserve<X>(count));
  }

  P* problem_;
  InPlaceList<Axis, 4 * axes_of<J>> axes_;
};

}  // namespace stiction::detail
