// The form that body_space.hpp takes where the blocks' stiffness D is symmetric:
//
//   (I + G'D G) y = b,
//
// for the G of pair_rows.hpp. It is assembled a pair at a time.
#pragma once

#include <cstddef>

#include "stiction/solvers/detail/linear/pair_rows.hpp"
#include "stiction/solvers/detail/linear/tile_matrix.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

template <int V>
class SymmetricSpace : public TileMatrix<V> {
  using Base = TileMatrix<V>;
  using typename Base::Lines;
  using typename Base::Registers;
  using typename Base::S;
  using Row = typename PairRows<V>::Row;

 public:
  using Rows = PairRows<V>;

  /// False if the factors would pass the budget. It may be given Elimination's `find_order`.
  bool analyse(Arena& arena, const Rows& rows, Budget& budget, const auto&... find_order) {
    rows_ = &rows;
    return Base::analyse(arena, rows.body_count(), edges(), budget, find_order...);
  }
  /// Takes the memory for the factors. False if there is none.
  bool allocate(Arena& arena) { return Base::allocate(arena, rows_->pairs().size(), edges()); }

  /// Entry j of a row of D stands at its slot + j `stride`. False if a pivot is not positive.
  [[gnu::noinline]] bool factorise(const double* stiffness, std::size_t stride) {
    this->set_identity();
    for (std::size_t p = 0; p < rows_->pairs().size(); ++p) assemble(p, stiffness, stride);
    return Base::factorise();
  }

 private:
  /// Some rows of a pair, and those of D G.
  struct Pulls {
    static constexpr int most = 12;
    int count = 0;
    Vec<const Row*, most> rows;
    Mat<Registers, most, 2> pulls;
  };

  bool joins(const typename Rows::Pair& pair) const {
    return maximum(pair.bodies[0], pair.bodies[1]) < rows_->body_count();
  }

  auto edges() const {
    return [this](const auto& use) {
      const auto pairs = rows_->pairs();
      for (int p = 0; p < std::ssize(pairs); ++p) {
        if (joins(pairs[p])) use(p, pairs[p].bodies[0], pairs[p].bodies[1]);
      }
    };
  }

  STICTION_INLINE void assemble(std::size_t p, const double* stiffness, std::size_t stride) {
    const auto& pair = rows_->pairs()[p];
    for (int r = pair.first; r < pair.last;) {
      Pulls some;
      for (; r < pair.last && some.count < Pulls::most; ++r) {
        const auto& place = rows_->places[r];
        const double* const own = stiffness + place.slot;
        if (!(own[place.before * stride] > 0)) continue;
        auto a = Registers::filled(S(0)), b = a;
        for (int j = 0; j < place.all; ++j) {
          const Row& other = rows_->rows[r - place.before + j];
          a = a + S(own[j * stride]) * Lines::read(other[0]);
          b = b + S(own[j * stride]) * Lines::read(other[1]);
        }
        copy(a, some.pulls[some.count][0]);
        copy(b, some.pulls[some.count][1]);
        some.rows[some.count++] = &rows_->rows[r];
      }
      if (some.count == 0) return;
      for (int end = 0; end < 2; ++end) {
        if (pair.bodies[end] < rows_->body_count())
          add(some, end, end, this->diagonal(pair.bodies[end]));
      }
      if (!joins(pair)) continue;
      const int later = this->is_later(pair.bodies[0], pair.bodies[1]) ? 0 : 1;
      add(some, later, 1 - later, this->edge(p));
    }
  }

  STICTION_INLINE static void add(const Pulls& some, int row, int column,
                                  typename Base::Tile& tile) {
    Base::add_products(
        some.count,
        [&](int i) STICTION_INLINE_LAMBDA -> const auto& { return (*some.rows[i])[row]; },
        [&](int i) STICTION_INLINE_LAMBDA -> const auto& { return some.pulls[i][column]; }, tile);
  }

  const Rows* rows_ = nullptr;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
