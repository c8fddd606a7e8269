// Who runs independent pieces of work. The library starts no threads of its own.
#pragma once

namespace stiction {

/// `run(count, task)` calls task(i) once for each i in [0, count), in any order or at once, and
/// returns when all are done. Results do not depend on the order.
template <class E>
concept Executor = requires(const E executor, void (*task)(int)) { executor.run(0, task); };

struct Serial {
  template <class Task>
  void run(int count, const Task& task) const {
    for (int i = 0; i < count; ++i) task(i);
  }
};

}  // namespace stiction
