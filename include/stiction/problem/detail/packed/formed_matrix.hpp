// G = J A⁻¹ J' of a small problem as one dense matrix, by columns. It is formed from a *line* for
// each velocity that some row touches: that column of J and that row of A⁻¹ J', with a number for
// each row of the problem. All vectors are whole cache lines, and a sum has the same bits in any
// registers.
#pragma once

#include <cstddef>

#include "stiction/core/lanes.hpp"
#include "stiction/problem/detail/packed/body_set.hpp"
#include "stiction/problem/detail/packed/group.hpp"

namespace stiction::detail {

template <class T>
struct VelocityLine {
  T* jacobian;
  T* response;
  int at;
  unsigned first, last;  ///< Outside these rows both are zero.
  bool moves;
};

/// A block's part of the matrix.
template <class T>
struct FormedBlock {
  Span<VelocityLine<T>*> lines;
  unsigned reads;        ///< The first so many lines have its J.
  unsigned first, last;  ///< Outside these rows its columns are zero, and are not set.
};

inline namespace STICTION_ISA {

template <class T>
class FormedMatrix {
  using S = Wide<T>;
  using Line = VelocityLine<T>;
  static constexpr std::size_t lanes = native_width<T>, per_line = whole_lines<T>(1);
  static constexpr int registers = per_line / lanes;

 public:
  /// For blocks that each touch `reach` velocities at most.
  static constexpr std::size_t bytes(std::size_t blocks, std::size_t rows, std::size_t velocities,
                                     std::size_t reach) {
    const std::size_t lines = blocks * reach < velocities ? blocks * reach : velocities;
    return Arena::bytes<T>((rows + 2 + 2 * lines) * rows + velocities) +
           2 * Arena::bytes<Line*>(velocities) + Arena::bytes<Line>(velocities) +
           blocks * Arena::bytes<Line*>(reach);
  }

  /// Of no use if the arena has failed.
  void start(Arena& arena, std::size_t rows, std::size_t velocities) {
    arena_ = &arena;
    stride = whole_lines<T>(rows);
    columns = arena.uninitialised<T>((stride + 2) * stride + velocities).data();
    by_velocity_ = arena.zeroed<Line*>(velocities).data();
    touched_ = arena.uninitialised<Line*>(velocities).data();
    lines = arena.uninitialised<Line>(velocities).first(0);
    if (arena.failed()) return;
    free_rows = columns + stride * stride;
    body_changes = {free_rows + 2 * stride, velocities};
    set_zero(body_changes);
  }

  /// Takes the entries of the next block: first all of J, and then what is left of A⁻¹ J'.
  template <int Rows>
  class Lister {
   public:
    explicit Lister(FormedMatrix& matrix) : matrix_(&matrix), row_(matrix.taken_) {}

    static bool begin(std::size_t /*columns*/) { return true; }
    STICTION_INLINE void read(int at, const Vec<T, Rows>& column) {
      add(touch(at).jacobian, column);
      reads_ = count_;
    }
    STICTION_INLINE void respond(int at, const Vec<T, Rows>& moved) {
      Line& line = touch(at);
      add(line.response, moved);
      line.moves = true;
    }
    STICTION_INLINE void read(int at, const Vec<T, Rows>& column, const Vec<T, Rows>& moved) {
      Line& line = touch(at);
      add(line.jacobian, column);
      add(line.response, moved);
      line.moves = true;
      reads_ = count_;
    }
    /// The same for a velocity that the block names once.
    STICTION_INLINE void read_once(int at, const Vec<T, Rows>& column, const Vec<T, Rows>& moved,
                                   bool moves) {
      Line* line = matrix_->by_velocity_[at];
      if (line == nullptr) line = matrix_->open(at);
      matrix_->touched_[count_++] = line;
      line->last = row_ + Rows;
      line->moves = moves;
      STICTION_UNROLL
      for (int k = 0; k < Rows; ++k) {
        line->jacobian[std::size_t{row_} + k] = column[k];
        line->response[std::size_t{row_} + k] = moved[k];
      }
      reads_ = count_;
    }
    STICTION_INLINE void finish(FormedBlock<T>& block) const {
      block.lines = matrix_->arena_->template uninitialised<Line*>(count_);
      for (std::size_t k = 0; k < block.lines.size(); ++k) block.lines[k] = matrix_->touched_[k];
      block.reads = reads_;
      matrix_->taken_ += Rows;
    }

   private:
    STICTION_INLINE Line& touch(int at) {
      Line* line = matrix_->by_velocity_[at];
      if (line == nullptr) line = matrix_->open(at);
      if (line->last != row_ + Rows) {
        line->last = row_ + Rows;
        matrix_->touched_[count_++] = line;
      }
      return *line;
    }
    STICTION_INLINE void add(T* numbers, const Vec<T, Rows>& values) const {
      STICTION_UNROLL
      for (int k = 0; k < Rows; ++k) numbers[std::size_t{row_} + k] += values[k];
    }

    FormedMatrix* matrix_;
    unsigned row_, count_ = 0, reads_ = 0;
  };

  /// A block's columns, once all blocks have been listed.
  template <int Rows>
  STICTION_INLINE void form(FormedBlock<T>& block, unsigned row) const {
    unsigned first = row, last = row + Rows;
    for (const Line* line : block.lines) {
      first = line->first < first ? line->first : first;
      last = line->last > last ? line->last : last;
    }
    block.first = static_cast<unsigned>(first / lanes * lanes);
    block.last = last;
    for (std::size_t at = first / per_line * per_line; at < last; at += per_line) {
      Mat<S, Rows, registers> sums;
      STICTION_UNROLL
      for (int k = 0; k < Rows; ++k) copy(Vec<S, registers>::filled(S(0)), sums[k]);
      for (const Line* line : block.lines) {
        STICTION_UNROLL
        for (int k = 0; k < Rows; ++k)
          copy(sums[k] + S(line->response[std::size_t{row} + k]) * read(line->jacobian + at),
               sums[k]);
      }
      STICTION_UNROLL
      for (int k = 0; k < Rows; ++k) write(columns + (std::size_t{row} + k) * stride + at, sums[k]);
    }
  }

  /// Sets `free_rows`.
  void take_free_velocities(const T* free) const {
    set_zero(Span<T>(free_rows, 2 * stride));
    for (const Line& line : lines) {
      const S speed(free[line.at]);
      for (std::size_t at = line.first / lanes * lanes; at < line.last; at += lanes) {
        S term = speed * load<S>(line.jacobian + at);
        store(free_rows + at, load<S>(free_rows + at) + term);
        store(free_rows + stride + at, load<S>(free_rows + stride + at) + absolute(term));
      }
    }
  }

  /// body_changes = A⁻¹ J'γ, and moved = J times that.
  void apply(const T* impulses, T* moved) const {
    set_zero(Span<T>(moved, stride));
    for (const Line& line : lines) {
      const std::size_t first = line.first / per_line * per_line;
      auto sums = Vec<S, registers>::filled(S(0));
      for (std::size_t at = first; at < line.last; at += per_line) {
        copy(sums + each_times(read(line.response + at), read(impulses + at)), sums);
      }
      for (int half = registers / 2; half > 0; half /= 2) {
        for (int r = 0; r < half; ++r) sums[r] = sums[r] + sums[r + half];
      }
      const S change(body_changes[line.at] = add_lanes(sums[0]));
      for (std::size_t at = first; at < line.last; at += lanes) {
        store(moved + at, load<S>(moved + at) + change * load<S>(line.jacobian + at));
      }
    }
  }

  std::size_t stride = 0;
  T* columns = nullptr;
  T* free_rows = nullptr;  ///< J v*, and a stride further on the sizes of its terms.
  Span<T> body_changes;
  Span<Line> lines;

 private:
  STICTION_INLINE static Vec<S, registers> read(const T* numbers) {
    Vec<S, registers> all;
    STICTION_UNROLL
    for (int r = 0; r < registers; ++r) all[r] = load<S>(numbers + r * lanes);
    return all;
  }
  STICTION_INLINE static void write(T* numbers, const Vec<S, registers>& all) {
    STICTION_UNROLL
    for (int r = 0; r < registers; ++r) store(numbers + r * lanes, all[r]);
  }

  [[gnu::noinline]] Line* open(int at) {
    // Without memory, the matrix serves as a sink until the caller notices.
    T* numbers = arena_->uninitialised<T>(2 * stride).data();
    if (arena_->failed()) numbers = columns;
    for (std::size_t k = 0; k < 2 * stride; k += per_line)
      write(as_given(numbers + k), Vec<S, registers>::filled(S(0)));
    lines = {lines.data(), lines.size() + 1};
    lines.back() = {numbers, numbers + stride, at, taken_, 0, false};
    return by_velocity_[at] = &lines.back();
  }

  Arena* arena_ = nullptr;
  Line **by_velocity_ = nullptr, **touched_ = nullptr;
  unsigned taken_ = 0;  ///< Rows.
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
