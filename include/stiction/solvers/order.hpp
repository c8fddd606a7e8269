// The K of the iteration: which of this sweep's changes a block already sees.
//
// List order runs through the problem's constraint types in turn, each in the order added.
#pragma once

#include "stiction/problem/detail/packed/group.hpp"
#include "stiction/problem/detail/packed/task.hpp"

namespace stiction {

/// Gauss-Seidel in the order of the colours, a batch of SIMD lanes at a time.
struct Coloured {
  static constexpr bool coloured = true;
};
/// Gauss-Seidel in list order: K is the lower triangle of N.
struct Lower {};
/// Gauss-Seidel in reverse list order.
struct Upper {
  static constexpr bool reversed = true;
};
/// A pass in list order and one in reverse, which count as one sweep.
struct Symmetric {
  static constexpr int passes = 2;
};
/// Gauss-Seidel within each run of `size` constraints of one type, and Jacobi between runs.
struct Blocks {
  int size = 64;
  bool valid() const { return size > 0; }
};
/// Jacobi: K = 0.
struct Zero {
  static constexpr int size = 1;
};

namespace detail {

/// Fills in what a K leaves unsaid, and takes a kernel through one pass.
template <class K>
struct Order {
  static constexpr bool coloured = requires { K::coloured; };
  static constexpr bool gauss_seidel = !requires(K k) { k.size; };
  static constexpr int passes = requires { K::passes; } ? 2 : 1;

  /// The kernel applies its changes to `state`. `frozen` is scratch space for the Jacobi kinds.
  template <class T, class Kernel>
  STICTION_DEVICE static T pass(const K& k, int number, const auto& delassus, const State<T>& state,
                                const State<T>& frozen, const Kernel& kernel) {
    if constexpr (gauss_seidel) {
      return delassus.sweep(kernel, number == 1 || requires { K::reversed; });
    } else {
      // After each run its bodies get their old velocities back, so that no other run sees it.
      frozen.assign(state);
      const int size = k.size;
      const T sum = delassus.sweep([=](const auto& group, int batch) {
        const auto result = run_batch(kernel, group, batch);
        if ((batch + 1) % size == 0 || batch + 1 == group.count()) {
          for (int done = batch - batch % size; done <= batch; ++done) {
            group.port(state, done).copy(group.port(frozen, done));
          }
        }
        return result;
      });
      delassus.recompute_velocities(state, false);
      return sum;
    }
  }
};

}  // namespace detail
}  // namespace stiction
