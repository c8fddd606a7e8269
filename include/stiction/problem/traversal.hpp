// Running a kernel over the batches of a group, and adding up what it returns.
//
// The order of the sum is fixed, so that it gives the same bits for any SIMD width and any number
// of threads: a colour is cut into tasks of 256 constraints, constraint j of a task adds to partial
// sum j mod 16, and partial sums and tasks are then added in order.
#pragma once

#include <span>

#include "stiction/core/packing.hpp"
#include "stiction/core/vec.hpp"
#include "stiction/problem/colouring.hpp"

namespace stiction::detail {

inline constexpr int task_size = 256;
inline constexpr int partial_sums = 16;
/// The most numbers that a kernel may return.
inline constexpr int most_sums = 4;

/// Kept out of line, so that the kernel inlined here is compiled once and has the registers.
template <int Sums, class Group, class Kernel>
[[gnu::noinline]] auto run_task(const Group& shared, const Stage task, bool reversed,
                                const Kernel& shared_kernel) {
  using S = typename Group::Number;
  using T = ScalarOf<S>;
  // Local copies, which stores to the velocities cannot be thought to change.
  Group group = shared;
  Kernel kernel = shared_kernel;
  constexpr int registers = partial_sums / Group::width;
  const int mask = task.serial ? 0 : registers - 1;

  Vec<Vec<S, Sums>, registers> partial{};
  const int stride = reversed ? -1 : 1;
  int batch = reversed ? task.first + task.count - 1 : task.first;
  for (int k = 0; k < task.count; ++k, batch += stride) {
    auto sums = kernel(group, batch);
    copy(partial[k & mask] + sums, partial[k & mask]);
  }

  Vec<T, Sums> total{};
  for (int r = 0; r <= mask && r < task.count; ++r) {
    for (int lane = 0; lane < Group::width; ++lane) {
      total = total + get_lane<T, Vec<T, Sums>>(partial[r], lane);
    }
  }
  return total;
}

/// `results` has room for one sum a task.
template <int Sums, class Group, class T, class Kernel>
Vec<T, Sums> run_group(const Group& group, const auto& executor,
                       std::span<Vec<T, most_sums>> results, bool reversed, const Kernel& kernel) {
  static_assert(Sums <= most_sums);
  Vec<T, Sums> total{};
  const auto stages = group.schedule.stages;
  for (std::size_t s = 0; s < stages.size(); ++s) {
    const Stage stage = stages[reversed ? stages.size() - 1 - s : s];
    const int length = stage.serial ? stage.count : task_size / Group::width;
    if (stage.count <= length) {
      total = total + run_task<Sums>(group, stage, reversed, kernel);
      continue;
    }
    const int tasks = (stage.count + length - 1) / length;
    executor.run(tasks, [&](int t) {
      const int left = stage.count - t * length;
      const Stage task{stage.first + t * length, left < length ? left : length, false};
      const auto sums = run_task<Sums>(group, task, reversed, kernel);
      for (int k = 0; k < Sums; ++k) results[t][k] = sums[k];
    });
    for (int t = 0; t < tasks; ++t) total = total + results[t].template segment<0, Sums>();
  }
  return total;
}

}  // namespace stiction::detail
