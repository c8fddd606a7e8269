// Rows G on velocities of unit mass, which are cut into tiles of six, and I + G'D G for them. This
// is what pair_rows.hpp and symmetric_space.hpp are to bodies, for rows that reach any number of
// tiles, as those of a robot do.
//
// Rows that follow one another on the same tiles, as those of a manifold do, are a run.
#pragma once

#include <algorithm>
#include <cstddef>

#include "stiction/solvers/detail/linear/pair_rows.hpp"
#include "stiction/solvers/detail/linear/tile_matrix.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

class TiledRows {
 public:
  static constexpr bool of_bodies = false;
  static constexpr int size = 6;  ///< A free body fills a tile.
  using Lines = PaddedLine<double, size, native_width<double>>;
  using Line = Lines::Line;
  using Field = Span<Line>;
  using Place = PairRows<size>::Place;
  struct Run {
    Span<const int> tiles;
    Line* lines;      ///< For each row, one for each tile.
    int first, last;  ///< Its rows.

    const Line& line(int row, std::size_t k) const {
      return lines[(row - first) * tiles.size() + k];
    }
  };

  /// Of no use if the arena has failed. Then comes `allocate_lines`.
  constexpr void allocate(auto& arena, std::size_t tiles, std::size_t blocks,
                          std::size_t row_count) {
    tile_count_ = static_cast<int>(tiles);
    loads_ = arena.template uninitialised<double>(tiles);
    runs_ = arena.template uninitialised<Run>(blocks).first(0);
    places = arena.template uninitialised<Place>(row_count);
  }
  /// For the tiles of all blocks, and for those of all rows.
  void allocate_lines(Arena& arena, std::size_t of_blocks, std::size_t of_rows) {
    next_tile_ = arena.uninitialised<int>(of_blocks).data();
    next_line_ = arena.zeroed<Line>(of_rows).data();
    line_count_ = static_cast<double>(of_rows);
  }

  /// Its row k has the slot `slot` + k `stride`. Returns its lines, which are zero, row after row.
  Line* add_block(Span<const int> tiles, int count, int slot, int stride) {
    if (runs_.empty() || !std::ranges::equal(tiles, runs_.back().tiles)) {
      runs_ = {runs_.data(), runs_.size() + 1};
      runs_.back() = {{next_tile_, tiles.size()}, next_line_, row_count_, 0};
      next_tile_ = std::ranges::copy(tiles, next_tile_).out;
    }
    for (int k = 0; k < count; ++k) {
      places[row_count_++] = {slot + k * stride, static_cast<std::int16_t>(k),
                              static_cast<std::int16_t>(count)};
    }
    runs_.back().last = row_count_;
    return std::exchange(next_line_, next_line_ + count * tiles.size());
  }

  /// As PairRows'.
  double sweep_time() const { return 100 + 8 * row_count_ + 2 * line_count_; }
  double weight() const { return line_count_ * line_count_ / (4 * row_count_) + row_count_ / 2.0; }

  int body_count() const { return tile_count_; }
  Span<const Run> runs() const { return {runs_.data(), runs_.size()}; }

  /// rates = G y
  [[gnu::noinline]] void multiply(Field y, Span<double> rates) const {
    for (const Run& run : runs_) {
      for (int r = run.first; r < run.last; ++r) {
        auto sum = Registers::filled(S(0));
        for (std::size_t k = 0; k < run.tiles.size(); ++k)
          sum = sum + each_times(Lines::read(run.line(r, k)), Lines::read(y[run.tiles[k]]));
        rates[places[r].slot] = add_halves(sum);
      }
    }
  }

  /// to = y − G'γ. With `Weighs`, it notes each tile's load.
  template <bool Weighs>
  [[gnu::noinline]] void subtract_impulses(Field y, Span<const double> impulses, Field to) const {
    for (int i = 0; i < tile_count_; ++i) to[i] = y[i];
    for (int i = 0; Weighs && i < tile_count_; ++i) loads_[i] = 0;
    for (const Run& run : runs_) {
      for (std::size_t k = 0; k < run.tiles.size(); ++k) {
        auto sum = Registers::filled(S(0));
        for (int r = run.first; r < run.last; ++r)
          sum = sum + S(impulses[places[r].slot]) * Lines::read(run.line(r, k));
        Line& own = to[run.tiles[k]];
        Lines::write(Lines::read(own) - sum, own);
        if constexpr (Weighs) loads_[run.tiles[k]] += add_halves(each_times(sum, sum));
      }
    }
  }
  double load(int tile) const { return loads_[tile]; }

  /// x'y
  double product(Field x, Field y) const {
    auto sum = Registers::filled(S(0));
    for (int i = 0; i < tile_count_; ++i)
      sum = sum + each_times(Lines::read(x[i]), Lines::read(y[i]));
    return add_halves(sum);
  }

  Span<Place> places;

 private:
  using S = Lines::S;
  using Registers = Lines::Registers;

  Span<Run> runs_;
  Span<double> loads_;
  int* next_tile_ = nullptr;
  Line* next_line_ = nullptr;
  int tile_count_ = 0, row_count_ = 0;
  double line_count_ = 0;
};

class TiledSpace : public TileMatrix<TiledRows::size> {
  using Base = TileMatrix<TiledRows::size>;

  auto edges() const {
    return [this](const auto& use) {
      int number = 0;
      for (const TiledRows::Run& run : rows_->runs()) {
        for (std::size_t k = 1; k < run.tiles.size(); ++k) {
          for (std::size_t j = 0; j < k; ++j) use(number++, run.tiles[k], run.tiles[j]);
        }
      }
    };
  }

 public:
  using Rows = TiledRows;

  // As SymmetricSpace's.

  bool analyse(Arena& arena, const Rows& rows, Budget& budget) {
    rows_ = &rows;
    if (rows.body_count() > most_nodes_in_bits)
      return Base::analyse(arena, rows.body_count(), edges(), budget);
    return Base::analyse(arena, rows.body_count(), edges(), budget,
                         [&](const auto& neighbours, auto order) {
                           order_in_bits(arena, neighbours, order);  // It does not allocate.
                           return true;
                         });
  }
  bool allocate(Arena& arena) {
    std::size_t count = 0;
    for (const Rows::Run& run : rows_->runs()) count += edges_of(run.tiles.size());
    return Base::allocate(arena, count, edges());
  }
  [[gnu::noinline]] bool factorise(const double* stiffness, std::size_t stride) {
    set_identity();
    std::size_t first_edge = 0;
    for (const Rows::Run& run : rows_->runs()) {
      for (int r = run.first; r < run.last;) {
        Vec<int, most_rows> stiff;
        int count = 0;
        for (; r < run.last && count < most_rows; ++r) {
          const Rows::Place& place = rows_->places[r];
          if (stiffness[place.slot + place.before * stride] > 0) stiff[count++] = r;
        }
        for (std::size_t k = 0; k < run.tiles.size() && count > 0; ++k)
          add_column(run, k, {stiff.entries, static_cast<std::size_t>(count)}, first_edge,
                     stiffness, stride);
      }
      first_edge += edges_of(run.tiles.size());
    }
    return Base::factorise();
  }

 private:
  static constexpr int most_rows = 12;

  STICTION_DEVICE static std::size_t edges_of(std::size_t tiles) { return tiles * (tiles - 1) / 2; }

  /// Of some rows of a run, at one of its tiles.
  STICTION_INLINE void add_column(const Rows::Run& run, std::size_t column, Span<const int> rows,
                                  std::size_t first_edge, const double* stiffness,
                                  std::size_t stride) {
    Vec<Registers, most_rows> pulls;  // D G
    const int count = static_cast<int>(rows.size());
    for (int i = 0; i < count; ++i) {
      const Rows::Place& place = rows_->places[rows[i]];
      auto sum = Registers::filled(S(0));
      for (int j = 0; j < place.all; ++j) {
        sum = sum + S(stiffness[place.slot + j * stride]) *
                        Lines::read(run.line(rows[i] - place.before + j, column));
      }
      copy(sum, pulls[i]);
    }
    for (std::size_t k = 0; k < run.tiles.size(); ++k) {
      if (is_later(run.tiles[column], run.tiles[k])) continue;
      add_products(
          count, [&](int i) STICTION_INLINE_LAMBDA -> const Line& { return run.line(rows[i], k); },
          [&](int i) STICTION_INLINE_LAMBDA -> const Registers& { return pulls[i]; },
          k == column ? diagonal(run.tiles[k])
                      : edge(first_edge + edges_of(maximum(k, column)) + minimum(k, column)));
    }
  }

  const Rows* rows_ = nullptr;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
