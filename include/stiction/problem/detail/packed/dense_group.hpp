// Constraints of one type in a FormedMatrix. The δ of a state is then G γ, a number for each row: a
// block reads its own rows, and an impulse adds its columns to all.
#pragma once

#include <cstddef>
#include <type_traits>

#include "stiction/problem/detail/packed/formed_matrix.hpp"
#include "stiction/problem/detail/packed/listed_group.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

template <class X, class T, class Rule>
class DenseGroup : public ListedGroup<X, T, Rule, FormedBlock<T>> {
  using Base = ListedGroup<X, T, Rule, FormedBlock<T>>;
  using S = Wide<T>;
  static constexpr std::size_t lanes = native_width<T>;

 public:
  using Base::dimension;
  using typename Base::Gathered;
  using typename Base::Masses;
  using typename Base::Rows;
  using typename Base::Slots;

  class Port : public Base::InPlace {
   public:
    STICTION_INLINE Port(const DenseGroup& group, int batch, T* changes)
        : block_(&group.rows(batch)),
          stride_(group.stride_),
          row_(group.first_row(batch)),
          columns_(group.columns_ + row_ * stride_),
          changes_(changes) {}

    STICTION_INLINE Rows velocity(Gathered /*bodies*/ = {}) const {
      return rows_at(changes_ + row_);
    }
    /// Only of v*.
    STICTION_INLINE Rows speeds(Gathered /*bodies*/) const {
      return rows_at(changes_ + stride_ + row_);
    }
    STICTION_INLINE void apply_impulse(Rows impulse, Masses /*masses*/ = {},
                                       Gathered /*bodies*/ = {}) const {
      if (Base::is_zero(impulse)) return;
      for (std::size_t at = block_->first, last = block_->last; at < last; at += lanes) {
        // The next block waits for this sum, and two short chains are quicker than one.
        Vec<S, 2> sums{load<S>(changes_ + at), S(impulse[0]) * load<S>(columns_ + at)};
        STICTION_UNROLL
        for (int k = 1; k < dimension; ++k) {
          sums[~k & 1] = sums[~k & 1] + S(impulse[k]) * load<S>(columns_ + k * stride_ + at);
        }
        store(changes_ + at, sums[0] + sums[1]);
      }
    }
    void copy(const Port& other) const {
      for (std::size_t at = block_->first; at < block_->last; ++at)
        changes_[at] = other.changes_[at];
    }
    STICTION_INLINE Mat<T, dimension> delassus_block(Masses /*masses*/) const {
      Mat<T, dimension> block;
      STICTION_UNROLL
      for (int k = 0; k < dimension; ++k)
        detail::copy(rows_at(columns_ + k * stride_ + row_), block[k]);
      return block;
    }

   private:
    const FormedBlock<T>* block_;
    std::size_t stride_, row_;
    const T* columns_;
    T* changes_;
  };

  STICTION_INLINE Port port(const State<T>& state, int batch) const {
    return Port(*this, batch, state.velocities);
  }
  STICTION_INLINE Port port(const FreeState<T>& /*free*/, int batch, Slots /*slots*/ = {}) const {
    return Port(*this, batch, columns_ + stride_ * stride_);
  }
  /// N_ii, by columns.
  STICTION_INLINE Mat<T, dimension> diagonal(int batch) const {
    return this->with_compliance(batch, port(State<T>{}, batch).delassus_block({}));
  }

  STICTION_INLINE T entry(int batch, int column, unsigned row) const {
    const FormedBlock<T>& block = this->rows(batch);
    return row >= block.first && row < block.last
               ? columns_[(first_row(batch) + column) * stride_ + row]
               : 0;
  }

  /// As SparseGroup's.
  Status pack(Arena& arena, int count, FormedMatrix<T>& matrix, const auto& list) {
    return this->list_all(arena, count, [&](int i, FormedBlock<T>& block) STICTION_INLINE_LAMBDA {
      typename FormedMatrix<T>::template Lister<dimension> lister(matrix);
      const bool good = list(i, lister);
      lister.finish(block);
      return good;
    });
  }
  /// Once every group has been packed, and has its offset.
  void form(const FormedMatrix<T>& matrix) {
    columns_ = matrix.columns;
    stride_ = matrix.stride;
    for (int i = 0; i < this->count(); ++i)
      matrix.template form<dimension>(this->rows(i), first_row(i));
  }

  /// A rule's steps take a long chain of roots and divisions. One that does not look at the cone's
  /// numbers makes them for several blocks at once, after those have been packed.
  static constexpr bool steps_in_lanes =
      lanes > 1 && requires { requires Rule::template in_lanes<ConeOf<X>>; };
  void make_steps(const Rule& maker) const {
    constexpr int few = lanes < 4 ? lanes : 4;
    using Few = Wide<T, few>;
    const int count = this->count();
    for (int first = 0; first < count; first += few) {
      const int filled = count - first < few ? count - first : few;
      Vec<Mat<T, dimension>, few> own;
      STICTION_UNROLL
      for (int k = 0; k < few; ++k) own[k] = diagonal(k < filled ? first + k : first);
      Mat<Few, dimension> diagonals;
      STICTION_UNROLL
      for (int at = 0; at < dimension * dimension; ++at) {
        Few entry(0);
        STICTION_UNROLL
        for (int k = 0; k < few; ++k) entry.set(k, own[k][at / dimension][at % dimension]);
        diagonals[at / dimension][at % dimension] = entry;
      }
      auto steps = maker.rule.steps(typename ConeOf<X>::template With<Few>{}, diagonals);
      for (int k = 0; k < filled; ++k) {
        auto& kept = this->block(first + k).steps;
        kept = std::remove_reference_t<decltype(kept)>(get_lane<T, StepsOf<ConeOf<X>>>(steps, k));
      }
    }
  }

  void for_each_moved(int place, const auto& use) const {
    for (const VelocityLine<T>* line : this->rows(place).lines) {
      if (line->moves) use(line->at, 1);
    }
  }
  std::size_t jacobian_entries(int place) const { return this->rows(place).reads; }
  std::size_t most_entries(int place) const {
    return jacobian_entries(place) + this->rows(place).lines.size();
  }
  void entries(int place, const auto& jacobian, const auto& response) const {
    const FormedBlock<T>& block = this->rows(place);
    for (std::size_t k = 0; k < block.lines.size(); ++k) {
      const VelocityLine<T>& line = *block.lines[k];
      if (k < block.reads)
        jacobian(Entry<T, dimension>{line.at, rows_at(line.jacobian + first_row(place))});
      const Entry<T, dimension> moved{line.at, rows_at(line.response + first_row(place))};
      if (!Base::is_zero(moved.values)) response(moved);
    }
  }

 private:
  STICTION_INLINE unsigned first_row(int batch) const {
    return static_cast<unsigned>(this->offset) + batch * dimension;
  }
  STICTION_INLINE static Rows rows_at(const T* numbers) {
    Rows rows{};
    STICTION_UNROLL
    for (int k = 0; k < dimension; ++k) rows[k] = numbers[k];
    return rows;
  }

  T* columns_ = nullptr;
  std::size_t stride_ = 0;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
