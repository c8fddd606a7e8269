// An executor over oneTBB. Use it as FixedPoint{executor<Tbb>(&arena)}.
#pragma once

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

/// The solver copies its executor, so this one points to the threads and does not own them.
struct Tbb {
  tbb::task_arena* arena = nullptr;

  template <class Task>
  void run(int count, const Task& task) const {
    arena->execute([&] { tbb::parallel_for(0, count, task); });
  }
};
