// SparseRows of one cone. Each keeps its columns of J and its rows of A⁻¹ J', and runs alone, in
// list order.
#pragma once

#include <span>

#include "stiction/problem/group.hpp"

namespace stiction::detail {

template <class X, class T, class Rule>
class SparseGroup : public GroupBase<X, T> {
  using Base = GroupBase<X, T>;

 public:
  using Base::dimension;
  using typename Base::Rows;
  using Entries = std::span<Entry<T, dimension>>;

  struct Batch {
    Entries jacobian, response;
    Row<X, T, Rule> row;
  };

  class Port {
   public:
    Port(const Batch& batch, T* velocities) : batch_(&batch), velocities_(velocities) {}

    STICTION_INLINE Rows velocity() const {
      Rows sum{};
      for (const auto& [at, values] : batch_->jacobian) sum = sum + velocities_[at] * values;
      return sum;
    }
    STICTION_INLINE void push(const Rows impulse) const {
      bool zero = true;
      for (int k = 0; k < dimension; ++k) zero &= impulse[k] == 0;
      if (zero) return;
      for (const auto& [at, values] : batch_->response) velocities_[at] += dot(values, impulse);
    }
    void copy(const Port& other) const {
      for (const auto& entry : batch_->response)
        velocities_[entry.at] = other.velocities_[entry.at];
    }
    Mat<T, dimension> block() const {
      Mat<T, dimension> result{};
      for (const auto& moved : batch_->response) {
        for (const auto& column : batch_->jacobian) {
          if (column.at != moved.at) continue;
          for (int k = 0; k < dimension; ++k)
            result[k] = result[k] + moved.values[k] * column.values;
        }
      }
      return result;
    }

   private:
    const Batch* batch_;
    T* velocities_;
  };

  /// `locate(entry)` gives a user's entry its place among the velocities, or -1. `column(entry,
  /// emit)` calls emit(place, value) for that column of A⁻¹.
  Status pack(Arena& arena, std::span<const X> constraints, std::size_t velocity_count, T step,
              const auto& locate, const auto& column) {
    const int count = static_cast<int>(constraints.size());
    this->schedule = make_schedule(arena, count, 1, {}, [](int) { return Vec{0, 0}; });
    batches_ = arena.zeroed<Batch>(count);
    const auto sums = arena.uninitialised<Entry<T, dimension>>(count > 0 ? velocity_count : 0);
    const auto positions = arena.zeroed<std::size_t>(sums.size());  // In sums, where that agrees.

    for (int i = 0; i < count; ++i) {
      const X& constraint = constraints[i];
      const Entries jacobian = arena.uninitialised<Entry<T, dimension>>(constraint.entries.size());
      if (arena.failed()) break;
      std::size_t used = 0;
      for (std::size_t e = 0; e < jacobian.size(); ++e) {
        jacobian[e] = {locate(constraint.entries[e]), to_vec(constraint.entries[e].column)};
        if (jacobian[e].at < 0) return {Code::bad_index, i};
        column(constraint.entries[e], [&](int at, T value) {
          if (positions[at] >= used || sums[positions[at]].at != at) {
            positions[at] = used;
            sums[used++] = {at, {}};
          }
          Rows& sum = sums[positions[at]].values;
          sum = sum + value * jacobian[e].values;
        });
      }
      const Entries response = arena.uninitialised<Entry<T, dimension>>(used);
      for (std::size_t e = 0; e < response.size(); ++e) response[e] = sums[e];
      batches_[i].jacobian = jacobian;
      batches_[i].response = response;
      batches_[i].row.set(0, constraint, step);
    }
    return {arena.failed() ? Code::out_of_storage : Code::ok};
  }

  void drop_motionless(int /*batch*/) const {}

  STICTION_INLINE Row<X, T, Rule>& row(int batch) const { return batches_[batch].row; }
  STICTION_INLINE Port port(const State<T>& state, int batch) const {
    return Port(batches_[batch], state.velocities);
  }

  void entries(int place, const auto& jacobian, const auto& response) const {
    for (const auto& entry : batches_[place].jacobian) jacobian(entry);
    for (const auto& entry : batches_[place].response) response(entry);
  }

 private:
  std::span<Batch> batches_;
};

}  // namespace stiction::detail
