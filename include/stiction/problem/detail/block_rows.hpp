// A problem's rows, for those who need matrices: a plain list of blocks, each with its columns of J
// and its rows of A⁻¹ J'. Blocks are padded to D rows, so code that reads them is compiled once for
// each D rather than once for each type of problem.
#pragma once

#include <cstddef>

#include "stiction/core/detail/tuple.hpp"
#include "stiction/problem/detail/packed/form_delassus.hpp"
#include "stiction/problem/detail/packed/group.hpp"

namespace stiction::detail {

/// D rows for each block.
template <class T, int D>
using FieldOf = Span<Vec<T, D>>;

template <class X>
void copy_to(Span<X> target, Span<X> source) {
  for (std::size_t i = 0; i < source.size(); ++i) target[i] = source[i];
}

struct RowCounts {
  std::size_t blocks = 0, entries = 0, velocities = 0, cone_numbers = 0;
  std::size_t responses = 0;  ///< The entries that are of A⁻¹ J'.
  std::size_t rows = 0;
};

/// Some of an operator's constraints.
struct Selection {
  /// Ascending, and counted over all types.
  Span<const int> constraints;
  /// Zeros, one for each velocity of the problem. If there are none, the selection is the whole
  /// problem, and its velocities keep their places.
  Span<int> numbers;

  /// Calls use(block) for each.
  template <class N>
  void for_each(const N& delassus, const auto& use) const {
    const int* next = constraints.begin();
    int first = 0;
    for_each_kind<N::Types::size>([&](auto kind) {
      const int count = delassus.template count<kind>();
      for (int i = 0; i < count; ++i) {
        if (!numbers.empty()) {
          if (next == constraints.end() || *next >= first + count) break;
          i = *next++ - first;
        }
        use(delassus.template block<kind>(i));
      }
      first += count;
    });
  }

  /// The velocities are a bound.
  template <class N>
  [[gnu::noinline]] RowCounts counts(const N& delassus) const {
    RowCounts sum;
    for_each(delassus, [&](const auto& block) {
      ++sum.blocks;
      sum.rows += block.dimension;
      sum.entries += block.most_entries();
      sum.responses += block.most_entries() - block.jacobian_entries();
      sum.cone_numbers += numbers_in<decltype(block.cone()), typename N::Number>;
    });
    const std::size_t all = delassus.body_changes().size();
    const std::size_t most = N::has_sparse_rows ? sum.entries * (N::most_dof + 1) : sum.entries / 2;
    sum.velocities = numbers.empty() || all < most ? all : most;
    return sum;
  }
};

/// For a Selection of each island.
Lists<int> constraints_by_island(Arena& arena, const auto& delassus) {
  return Lists<int>::of(arena, delassus.islands().all.size(), [&](const auto& add) {
    int constraint = 0;
    Selection{}.for_each(delassus, [&](const auto& block) {
      add(delassus.islands().of_place[block.place()], constraint++);
    });
  });
}

template <class T, int D>
class BlockRows {
 public:
  using Rows = Vec<T, D>;
  using Field = FieldOf<T, D>;
  using Entries = Span<const Entry<T, D>>;

  /// Blocks come in list order: by constraint type, then as added.
  struct Block {
    int rows;
    Rows bias, compliance;
    std::size_t impulse, stride;             ///< Where its γ lies in a State.
    std::size_t jacobian, response, finish;  ///< Its entries.
  };

  struct Owner {
    int body, coordinate;
  };

  /// Returns room for the places of the velocities.
  constexpr Span<int> allocate(auto& arena, const RowCounts& counts, bool with_owners = true) {
    blocks = arena.template uninitialised<Block>(counts.blocks);
    owners = arena.template zeroed<Owner>(with_owners ? counts.velocities : 0);
    entries_ = arena.template uninitialised<Entry<T, D>>(counts.entries);
    velocities_ = arena.template uninitialised<T>(counts.velocities);
    return arena.template uninitialised<int>(counts.velocities);
  }

  BlockRows() = default;
  /// Of no use if the arena has failed.
  template <class N>
  BlockRows(Arena& arena, const N& delassus, const Selection& chosen = {}) {
    const RowCounts counts = chosen.counts(delassus);
    const Span<int> places = allocate(arena, counts, N::most_dof > 0);
    RowCounts used;
    chosen.for_each(delassus, [&](const auto& block) {
      if (!arena.gives_up(used.blocks)) append(block, used);
    });
    if (arena.failed()) return;

    entries_ = entries_.first(used.entries);
    if (!chosen.numbers.empty()) {
      renumber(delassus, chosen.numbers, places);
    } else if constexpr (N::most_dof > 0) {
      delassus.for_each_set([&](const auto& set) {
        for (int i = 0; i < set.count; ++i, ++body_count) {
          for (int k = 0; k < set.size_of(i); ++k) owners[set.first_of(i) + k] = {body_count, k};
        }
      });
    }
  }

  int size() const { return static_cast<int>(blocks.size()); }
  std::size_t velocity_count() const { return velocities_.size(); }
  Entries jacobian(int i) const { return between(blocks[i].jacobian, blocks[i].response); }
  Entries response(int i) const { return between(blocks[i].response, blocks[i].finish); }

  /// N_ii
  Mat<T, D> diagonal(int i) const {
    Mat<T, D> sum{};
    for (int k = 0; k < D; ++k) sum[k][k] = blocks[i].compliance[k];
    for (const auto& moved : response(i)) {
      for (const auto& [at, column] : jacobian(i)) {
        if (at == moved.at) add_outer(sum, column, moved.values);
      }
    }
    return sum;
  }

  /// γ of block i.
  Rows read(const State<T>& state, int i) const {
    Rows impulse{};
    for (int k = 0; k < blocks[i].rows; ++k) {
      impulse[k] = state.all[blocks[i].impulse + k * blocks[i].stride];
    }
    return impulse;
  }

  /// Writes γ alone: the state's velocities must be recomputed afterwards.
  void write(Field impulses, const State<T>& state) const {
    for (int i = 0; i < size(); ++i) {
      for (int k = 0; k < blocks[i].rows; ++k) {
        state.all[blocks[i].impulse + k * blocks[i].stride] = impulses[i][k];
      }
    }
  }

  /// y = N x, and with `biased`, y = N x + r.
  [[gnu::noinline]] void multiply(Field x, Field y, bool biased) {
    set_zero<T>(velocities_);
    for (int i = 0; i < size(); ++i) {
      Rows impulse = x[i];
      if (dot(impulse, impulse) == 0 && impulse[0] == 0) continue;
      if (D > 3 && blocks[i].rows == 1) {
        for (const auto& [at, values] : response(i)) velocities_[at] += values[0] * impulse[0];
      } else {
        for (const auto& [at, values] : response(i)) velocities_[at] += dot(values, impulse);
      }
    }
    for (int i = 0; i < size(); ++i) {
      Rows sum = each_times(blocks[i].compliance, x[i]);
      if (D > 3 && blocks[i].rows == 1) {
        T first = sum[0];
        for (const auto& [at, values] : jacobian(i)) first += velocities_[at] * values[0];
        sum[0] = first;
      } else {
        for (const auto& [at, values] : jacobian(i)) sum = sum + velocities_[at] * values;
      }
      y[i] = biased ? sum + blocks[i].bias : sum;
    }
  }

  Span<Block> blocks;
  Span<Owner> owners;  ///< Of each velocity, if all bodies have a fixed size.
  int body_count = 0;

 private:
  Entries between(std::size_t first, std::size_t last) const {
    return {entries_.data() + first, last - first};
  }

  void append(const auto& own, RowCounts& used) {
    Block block{.rows = own.dimension,
                .bias = resized<D>(own.bias()),
                .compliance = resized<D>(own.compliance()),
                .impulse = own.first_row(),
                .stride = static_cast<std::size_t>(own.stride),
                .jacobian = used.entries,
                .response = used.entries + own.jacobian_entries(),
                .finish = 0};
    block.finish = block.response;
    own.entries([&](const auto& e) { entries_[used.entries++] = {e.at, resized<D>(e.values)}; },
                [&](const auto& e) { entries_[block.finish++] = {e.at, resized<D>(e.values)}; });
    used.entries = block.finish;
    blocks[used.blocks++] = block;
  }

  /// Numbers the velocities that the rows use, a whole body at a time, so that an island costs
  /// nothing for the others'. `numbers` counts from 1 meanwhile, and is left as it was.
  template <class N>
  void renumber(const N& delassus, Span<int> numbers, Span<int> places) {
    const auto body_at = [&](int at) {
      Vec<int, 2> body{at, 1};  // Its first velocity, and how many it has.
      if constexpr (N::most_dof > 0) {
        delassus.for_each_set([&]<class Set>(const Set& set) {
          const int own = at - static_cast<int>(set.offset);
          if (own >= 0) body = {at - own % static_cast<int>(Set::stride), Set::dof};
        });
      }
      return body;
    };
    int count = 0;
    for (const Entry<T, D>& entry : entries_) {
      if (numbers[entry.at] != 0) continue;
      const auto [first, size] = body_at(entry.at).entries;
      for (int k = 0; k < size; ++k) {
        if constexpr (N::most_dof > 0) owners[count] = {body_count, k};
        places[count] = first + k;
        numbers[first + k] = ++count;
      }
      ++body_count;
    }
    velocities_ = velocities_.first(count);
    for (Entry<T, D>& entry : entries_) entry.at = numbers[entry.at] - 1;
    for (const int at : places.first(count)) numbers[at] = 0;
  }

  Span<Entry<T, D>> entries_;
  Span<T> velocities_;
};

}  // namespace stiction::detail
