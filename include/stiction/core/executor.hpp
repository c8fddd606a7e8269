// Who runs independent pieces of work. The library starts no threads of its own.
#pragma once

#include <type_traits>

namespace stiction {

/// `run(count, task)` calls task(i) once for each i in [0, count), in any order or at once, and
/// returns when all are done. Results do not depend on the order. The library's tasks do not throw.
template <class E>
concept Executor = requires(const E executor, void (*task)(int)) { executor.run(0, task); };

struct Serial {
  template <class Task>
  void run(int count, const Task& task) const {
    for (int i = 0; i < count; ++i) task(i);
  }
};

namespace detail {

template <class E>
inline constexpr bool is_serial = std::is_same_v<std::remove_cv_t<E>, Serial>;

}  // namespace detail
}  // namespace stiction
