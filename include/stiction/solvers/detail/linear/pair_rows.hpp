// The rows G = J L of an island, in double, where A⁻¹ = L L' for each body. In the unknowns y of
// δ = L y every body has a unit mass, and an axis that is locked drops out.
//
// Rows that follow one another between the same two bodies, as those of a manifold do, are a pair,
// which reads and writes its bodies once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stiction/core/detail/tuple.hpp"
#include "stiction/solvers/detail/linear/tile_lu.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

/// Bodies have V velocities. Those that do not move are all the one after the last, which stays 0.
template <int V>
class PairRows {
 public:
  static constexpr bool of_bodies = true;
  using Lines = PaddedLine<double, V, native_width<double>>;
  using Line = typename Lines::Line;
  using Field = Span<Line>;  ///< A line for each body.
  using Row = Vec<Line, 2>;
  struct Pair {
    Vec<int, 2> bodies;
    int first, last;  ///< Its rows.
  };
  /// Of a row.
  struct Place {
    int slot;                  ///< In an array that has a number for each row.
    std::int16_t before, all;  ///< The rows of its block.
  };

  /// Of no use if the arena has failed.
  constexpr void allocate(auto& arena, std::size_t most_bodies, std::size_t blocks,
                          std::size_t row_count) {
    roots_ = arena.template uninitialised<Root>(most_bodies);
    loads_ = arena.template uninitialised<double>(most_bodies + 1);
    pairs_ = arena.template uninitialised<Pair>(blocks);
    rows = arena.template uninitialised<Row>(row_count);
    places = arena.template uninitialised<Place>(row_count);
  }

  /// From its A⁻¹, whose entries have this relative rounding. Returns its number.
  int add_body(const auto& mobility, double rounding) {
    Root& root = roots_[body_count_];
    root.factor = Cholesky<double, V>::of(mobility, 8 * rounding);
    for (int k = 0; k < V; ++k) root.lines[k] = resized<Lines::columns>(root.factor.lower[k]);
    return body_count_++;
  }

  /// Once all bodies are there. share(end, k) is row k of J at a body, and its slot is
  /// `slot` + k `stride`.
  template <int Count>
  STICTION_INLINE void add_block(Vec<int, 2> bodies, int slot, int stride, const auto& share) {
    if (pair_count_ == 0 || pairs_[pair_count_ - 1].bodies[0] != bodies[0] ||
        pairs_[pair_count_ - 1].bodies[1] != bodies[1])
      pairs_[pair_count_++] = {bodies, row_count_, 0};
    STICTION_UNROLL_LONG
    for (int k = 0; k < Count; ++k) {
      for_each_kind<2>([&](auto end) STICTION_INLINE_LAMBDA {
        auto sum = Registers::filled(S(0));
        if (bodies[end] != body_count_) {
          const auto entries = share(end, k);
          const Root& root = roots_[bodies[end]];
          STICTION_UNROLL
          for (int c = 0; c < V; ++c)
            sum = sum + S(double{entries[c]}) * Lines::read(root.lines[c]);
        }
        Lines::write(sum, rows[row_count_][end]);
      });
      places[row_count_++] = {slot + k * stride, static_cast<std::int16_t>(k), Count};
    }
    pairs_[pair_count_ - 1].last = row_count_;
  }

  /// What a sweep takes, in rough nanoseconds; and the rows of pairs that a product costs.
  double sweep_time() const { return 40 + 1.5 * weight(); }
  double weight() const { return static_cast<double>(rows.size()); }

  int body_count() const { return body_count_; }
  Span<const Pair> pairs() const { return {pairs_.data(), static_cast<std::size_t>(pair_count_)}; }

  /// Between a body's velocities and its part of y.
  Line scaled(int body, const Vec<double, V>& v) const {
    return resized<Lines::columns>(roots_[body].factor.solve(v));
  }
  Vec<double, V> unscaled(int body, const Line& y) const { return times(roots_[body].lines, y); }

  /// rates = G y
  [[gnu::noinline]] void multiply(Field y, Span<double> rates) const {
    for (const Pair& pair : pairs()) {
      const Registers a = Lines::read(y[pair.bodies[0]]), b = Lines::read(y[pair.bodies[1]]);
      for (int r = pair.first; r < pair.last; ++r) {
        rates[places[r].slot] = add_halves(each_times(Lines::read(rows[r][0]), a) +
                                           each_times(Lines::read(rows[r][1]), b));
      }
    }
  }

  /// to = y − G'γ. With `Weighs`, it notes each body's load.
  template <bool Weighs>
  [[gnu::noinline]] void subtract_impulses(Field y, Span<const double> impulses, Field to) const {
    for (int i = 0; i <= body_count_; ++i) to[i] = y[i];
    for (int i = 0; Weighs && i <= body_count_; ++i) loads_[i] = 0;
    for (const Pair& pair : pairs()) {
      auto sums = Vec<Registers, 2>::filled(Registers::filled(S(0)));
      for (int r = pair.first; r < pair.last; ++r) {
        const S impulse(impulses[places[r].slot]);
        sums[0] = sums[0] + impulse * Lines::read(rows[r][0]);
        sums[1] = sums[1] + impulse * Lines::read(rows[r][1]);
      }
      STICTION_UNROLL
      for (int end = 0; end < 2; ++end) {
        Line& own = to[pair.bodies[end]];
        Lines::write(Lines::read(own) - sums[end], own);
        if constexpr (Weighs)
          loads_[pair.bodies[end]] += add_halves(each_times(sums[end], sums[end]));
      }
    }
  }
  /// The sum of the squares of what its pairs give a body.
  double load(int body) const { return loads_[body]; }

  /// x'y
  double product(Field x, Field y) const {
    auto sum = Registers::filled(S(0));
    for (int i = 0; i < body_count_; ++i)
      sum = sum + each_times(Lines::read(x[i]), Lines::read(y[i]));
    return add_halves(sum);
  }

  Span<Row> rows;
  Span<Place> places;

 private:
  using S = typename Lines::S;
  using Registers = typename Lines::Registers;
  struct alignas(sizeof(S)) Root {
    Vec<Line, V> lines;  ///< L again.
    Cholesky<double, V> factor;
  };

  Span<Root> roots_;
  Span<double> loads_;
  Span<Pair> pairs_;
  int body_count_ = 0, pair_count_ = 0, row_count_ = 0;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
