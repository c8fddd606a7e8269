// One constraint of an operator, as a solver sees it whatever the layout.
#pragma once

#include <cstddef>

#include "stiction/problem/detail/packed/group.hpp"

namespace stiction::detail {

template <class Group>
class BlockAt {
  using T = ScalarOf<typename Group::Number>;

 public:
  using Constraint = typename Group::Constraint;
  using Cone = ConeOf<Constraint>;
  static constexpr int dimension = Group::dimension;
  using Rows = Vec<T, dimension>;
  using Scales = Vec<T, scales_of<Cone>>;
  /// Between two of its rows, in a State and in its bias.
  static constexpr int stride = Group::width;

  STICTION_INLINE BlockAt(const Group& group, int place) : group_(&group), place_(place) {}

  /// In the problem's list, and as it stands there.
  STICTION_INLINE int index() const { return group_->index_at(place_); }
  STICTION_INLINE const Constraint& given() const { return group_->source[index()]; }
  /// Counted over all types, as the islands and the weights are.
  STICTION_INLINE std::size_t place() const { return group_->first_place + place_; }
  /// Where a kernel meets it.
  STICTION_INLINE int batch() const { return place_ / stride; }
  STICTION_INLINE int lane() const { return place_ % stride; }
  /// Of row 0, among a State's impulses.
  STICTION_INLINE std::size_t first_row() const { return group_->index_of(place_); }
  /// Likewise, in an array that has only one number for each block.
  std::size_t one_number() const { return group_->offset + place_; }

  STICTION_INLINE Rows impulse(const State<T>& state) const {
    const T* const stored = state.all.data() + first_row();
    Rows rows{};
    STICTION_UNROLL
    for (int k = 0; k < dimension; ++k) rows[k] = stored[k * std::ptrdiff_t{stride}];
    return rows;
  }
  STICTION_INLINE void set_impulse(const State<T>& state, const Rows& rows) const {
    T* const stored = state.all.data() + first_row();
    STICTION_UNROLL
    for (int k = 0; k < dimension; ++k) stored[k * std::ptrdiff_t{stride}] = rows[k];
  }

  STICTION_INLINE Cone cone() const { return get_lane<T, Cone>(data().cone, lane()); }
  STICTION_INLINE Rows bias() const { return get_lane<T, Rows>(data().bias, lane()); }
  STICTION_INLINE void set_bias(const Rows& rows) const { set_lane<T>(data().bias, lane(), rows); }
  const std::byte* bias_bytes() const {
    return reinterpret_cast<const std::byte*>(&data().bias) + lane() * sizeof(T);
  }
  Rows compliance() const {
    if constexpr (HasCompliance<Constraint>) return get_lane<T, Rows>(data().compliance, lane());
    return {};
  }

  /// For dense rows.
  STICTION_INLINE auto jacobian() const {
    return get_lane<T, decltype(given().jacobian())>(group_->jacobian(batch()), lane());
  }
  STICTION_INLINE void set_jacobian(const auto& rows) const {
    set_lane<T>(group_->jacobian(batch()), lane(), rows);
  }
  /// Takes the cone, the bias and the compliance from a constraint.
  STICTION_INLINE void set(const Constraint& from, T step) const { data().set(lane(), from, step); }

  /// ρ, for each part of the cone and for each row.
  STICTION_INLINE Scales scales() const {
    return get_lane<T, Scales>(group_->rho[batch()], lane());
  }
  void set_scales(const Scales& rho) const { set_lane<T>(group_->rho[batch()], lane(), rho); }
  Rows rho() const { return scales_by_row<Cone>(scales()); }

  /// Multiplies its steps B.
  void scale_steps(T share) const {
    typename Group::Number factor(1);
    set_lane<T>(factor, lane(), share);
    data().steps.scale(factor);
  }

  /// The slots of its two bodies. 0 does not move.
  auto slots() const { return group_->slots_at(place_); }
  /// Calls use(first, count) for the velocities that its impulse changes.
  STICTION_INLINE void for_each_moved(const auto& use) const {
    group_->for_each_moved(place_, use);
  }

  /// Calls jacobian(entry) for each column of its J, and response(entry) for each row of its A⁻¹
  /// J'.
  void entries(const auto& jacobian, const auto& response) const {
    group_->entries(place_, jacobian, response);
  }
  /// If G is formed: its entry in this block's column k, at a row of the problem.
  STICTION_INLINE T formed_entry(int k, int row) const { return group_->entry(place_, k, row); }
  std::size_t jacobian_entries() const { return group_->jacobian_entries(place_); }
  /// Of J and A⁻¹ J' together.
  std::size_t most_entries() const { return group_->most_entries(place_); }

 private:
  STICTION_INLINE auto& data() const { return group_->block(batch()); }

  const Group* group_;
  int place_;
};

}  // namespace stiction::detail
