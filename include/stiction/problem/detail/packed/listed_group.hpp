// What the groups share whose constraints run alone, in list order. `Kept` is what each has of its
// rows.
#pragma once

#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/problem/detail/packed/local_solver.hpp"

namespace stiction::detail {

template <class X, class T, class Rule, class Kept>
class ListedGroup : public GroupBase<X, T> {
 public:
  using GroupBase<X, T>::dimension;
  using typename GroupBase<X, T>::Rows;

  static constexpr bool listed = true, skips_aside = true;

  struct Batch {
    Kept rows;
    PackedBlock<X, T, Rule> block;
  };

  // It works on the velocities where they lie.
  struct Gathered {};
  using Swept = Gathered;
  struct Masses {};
  struct Slots {};
  struct InPlace {
    static void gather(auto /*bodies*/) {}
    static void scatter(Gathered /*bodies*/) {}
  };

  STICTION_DEVICE static void fill_slots(int /*batch*/, const X* /*constraints*/,
                                         Slots& /*free_slots*/) {}
  STICTION_DEVICE static bool repeat_slots(int /*batch*/, const X* /*constraints*/) {
    return false;
  }
  STICTION_INLINE T fill(int batch, const X* all, T step, const State<T>& state) const {
    block(batch).set(0, all[batch], step);
    this->set_impulse(state, batch, all[batch].row_impulse());
    if constexpr (HasGap<X>) return all[batch].gap;
    return 0;
  }
  STICTION_INLINE int count() const { return count_; }
  STICTION_INLINE int batch_count() const { return count_; }
  STICTION_INLINE int place_count() const { return count_; }
  STICTION_INLINE static int place_of_index(int index) { return index; }
  STICTION_INLINE static int index_at(int place) { return place; }

  STICTION_DEVICE constexpr void allocate(auto& arena, int count) {
    count_ = count;
    batches_ = arena.template uninitialised<Batch>(count).data();
    this->rho = arena.template uninitialised<Vec<T, scales_of<ConeOf<X>>>>(count);
  }

  /// Hands γ to the constraints.
  STICTION_DEVICE void write_impulses(const auto& /*backend*/, Span<X> all,
                                      const State<T>& state) const {
    for (int i = 0; i < count_; ++i) all[i].set_row_impulse(this->impulse(state, i));
  }

  STICTION_INLINE PackedBlock<X, T, Rule>& block(int batch) const { return batches_[batch].block; }

  /// For each block, or null.
  mutable const LocalSolver<T, dimension>* local_solvers = nullptr;

 protected:
  /// list(i, its Kept) says whether the indices of constraint i are good.
  STICTION_INLINE Status list_all(Arena& arena, int count, const auto& list) {
    if (count == 0) return {};
    allocate(arena, count);
    for (int i = 0; i < count && !arena.failed(); ++i) {
      if (!list(i, rows(i))) return {Code::bad_index, i};
    }
    return {arena.failed() ? Code::out_of_storage : Code::ok};
  }

  STICTION_INLINE Kept& rows(int batch) const { return batches_[batch].rows; }
  STICTION_INLINE Mat<T, dimension> with_compliance(int batch, Mat<T, dimension> diagonal) const {
    block(batch).add_compliance(diagonal);
    return diagonal;
  }
  STICTION_INLINE static bool is_zero(const Rows& x) {
    bool zero = true;
    STICTION_UNROLL
    for (int k = 0; k < dimension; ++k) zero &= x[k] == 0;
    return zero;
  }

 private:
  Batch* batches_ = nullptr;
  int count_ = 0;
};

}  // namespace stiction::detail
