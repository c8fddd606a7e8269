// Cutting a loop into tasks for an executor. The cuts depend on the count alone, and outputs are
// collected in order, so no result depends on the number of threads.
#pragma once

#if defined(__cpp_exceptions)
#include <array>
#include <exception>
#endif

#include "stiction/core/executor.hpp"
#include "stiction/core/status.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

/// Items in a task. Fewer would balance the threads better, and spend more on starting tasks.
inline constexpr int task_size = 256;
/// Tasks in one call of the executor. Their outputs wait in as many slots, which stay in cache.
inline constexpr int wave_size = 64;

/// The items of one task, and which of the wave's slots is its own.
struct Piece {
  int slot, begin, end;
};

/// `count` items in pieces of `size`. The last piece takes a remainder of up to half a piece.
struct Cut {
  int count;
  int size = task_size;

  constexpr int pieces() const {
    return count <= size ? 1 : count / size + (count % size > size / 2 ? 1 : 0);
  }
};

/// Carries what the user's code throws in a wave to the calling thread. An exception must not reach
/// an executor: under OpenMP, or on a plain thread, it would end the process.
template <int Slots>
class Thrown {
 public:
#if defined(__cpp_exceptions)
  void keep(int slot, const auto& task) noexcept {
    try {
      task(slot);
    } catch (...) {
      caught_[slot] = std::current_exception();
    }
  }
  void pass_on(int slot) const {
    if (caught_[slot]) std::rethrow_exception(caught_[slot]);
  }

 private:
  std::array<std::exception_ptr, Slots> caught_;
#else
  static void keep(int slot, const auto& task) { task(slot); }
  static void pass_on(int /*slot*/) {}
#endif
};

/// Calls work(piece) on the executor. Then, on this thread and in order, calls collect(piece,
/// output) with what it returned, until that gives a status other than ok. What a piece has
/// thrown is thrown again in its turn, so the caller sees what a plain loop would give.
template <int Slots = wave_size, class Exec>
Status map_in_order(const Exec& executor, Cut cut, const auto& work, const auto& collect) {
  constexpr int slots = is_serial<Exec> ? 1 : Slots;
  Vec<decltype(work(Piece{})), slots> outputs;
  const int pieces = cut.pieces();
  for (int first = 0; first < pieces; first += slots) {
    const int tasks = is_serial<Exec> || pieces - first > slots ? slots : pieces - first;
    const auto piece = [&](int slot) {
      const int begin = (first + slot) * cut.size;
      return Piece{slot, begin, first + slot + 1 < pieces ? begin + cut.size : cut.count};
    };
    const auto task = [&](int slot) { outputs[slot] = work(piece(slot)); };
    if (tasks == 1) {
      task(0);
      if (const Status status = collect(piece(0), outputs[0]); !status) return status;
    } else if constexpr (!is_serial<Exec>) {
      Thrown<slots> thrown;
      executor.run(tasks, [&](int slot) { thrown.keep(slot, task); });
      for (int slot = 0; slot < tasks; ++slot) {
        thrown.pass_on(slot);
        if (const Status status = collect(piece(slot), outputs[slot]); !status) return status;
      }
    }
  }
  return {};
}

/// Runs `Status work(piece)` over all items, and returns the earliest refusal.
Status for_each_piece(const auto& executor, Cut cut, const auto& work) {
  return map_in_order(executor, cut, work, [](Piece /*piece*/, Status status) { return status; });
}

}  // namespace stiction::detail
