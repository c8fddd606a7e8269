// A problem's rows, for those who need matrices: a plain list of blocks, each with its columns of J
// and its rows of A⁻¹ J'. Blocks are padded to D rows, so code that reads them is compiled once for
// each D rather than once for each type of problem.
#pragma once

#include <boost/hana/for_each.hpp>
#include <cstddef>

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
  std::size_t blocks = 0, entries = 0, velocities = 0;
};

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

  static constexpr std::size_t bytes(const RowCounts& counts) {
    return Arena::bytes<Block>(counts.blocks) + Arena::bytes<Owner>(counts.velocities) +
           Arena::bytes<Entry<T, D>>(counts.entries) + Arena::bytes<T>(counts.velocities);
  }

  BlockRows() = default;
  /// Of no use if the arena has failed.
  template <class Packed>
  BlockRows(Arena& arena, const Packed& packed) {
    std::size_t entries = 0;
    boost::hana::for_each(packed.groups(), [&](const auto& group) {
      for (const int place : group.schedule.places) entries += group.most_entries(place);
    });
    const std::size_t velocities = packed.state().changes().size();
    blocks = arena.uninitialised<Block>(packed.constraint_count());
    owners = arena.zeroed<Owner>(Packed::most_dof > 0 ? velocities : 0);
    entries_ = arena.uninitialised<Entry<T, D>>(entries);
    velocities_ = arena.uninitialised<T>(velocities);
    if (arena.failed()) return;

    RowCounts used;
    boost::hana::for_each(packed.groups(), [&](const auto& group) { append(group, used); });
    if constexpr (Packed::most_dof > 0) {
      boost::hana::for_each(packed.sets(), [&](const auto& set) {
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
  void multiply(Field x, Field y, bool biased) {
    set_zero<T>(velocities_);
    for (int i = 0; i < size(); ++i) {
      Rows impulse = x[i];
      if (dot(impulse, impulse) == 0 && impulse[0] == 0) continue;
      for (const auto& [at, values] : response(i)) velocities_[at] += dot(values, impulse);
    }
    for (int i = 0; i < size(); ++i) {
      Rows sum = each_times(blocks[i].compliance, x[i]);
      for (const auto& [at, values] : jacobian(i)) sum = sum + velocities_[at] * values;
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

  template <class Group>
  void append(const Group& group, RowCounts& used) {
    using Own = Vec<T, Group::dimension>;
    for (const int place : group.schedule.places) {
      const auto& packed = group.block(place / Group::width);
      const int lane = place % Group::width;
      Block block{.rows = Group::dimension,
                  .bias = resized<D>(get_lane<T, Own>(packed.bias, lane)),
                  .compliance = {},
                  .impulse = group.index_of(place),
                  .stride = Group::width,
                  .jacobian = used.entries,
                  .response = used.entries + group.jacobian_entries(place),
                  .finish = 0};
      if constexpr (HasCompliance<typename Group::Constraint>) {
        block.compliance = resized<D>(get_lane<T, Own>(packed.compliance, lane));
      }
      block.finish = block.response;
      group.entries(
          place, [&](const auto& e) { entries_[used.entries++] = {e.at, resized<D>(e.values)}; },
          [&](const auto& e) { entries_[block.finish++] = {e.at, resized<D>(e.values)}; });
      used.entries = block.finish;
      blocks[used.blocks++] = block;
    }
  }

  Span<Entry<T, D>> entries_;
  Span<T> velocities_;
};

}  // namespace stiction::detail
