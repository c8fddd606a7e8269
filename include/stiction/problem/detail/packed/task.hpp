// Running a kernel over consecutive batches of one stage, and adding up what it returns. The sum
// has the same bits for any SIMD width: constraint j adds to partial sum j mod 16, and those are
// added in pairs.
//
// A kernel is kernel(group, batch), or comes in three parts, which run for neighbouring batches in
// turn: one batch's chain of divisions and roots is longer than a processor looks ahead.
//
//   Fetched<Group>(kernel, group, batch)   fetches
//   fetched.advance(kernel, group, batch)   computes; may be left out
//   kernel(group, batch, fetched)   finishes, and returns its term
#pragma once

#include <bit>
#include <cstddef>
#include <new>
#include <type_traits>

#include "stiction/core/detail/packing.hpp"
#include "stiction/core/vec.hpp"
#include "stiction/problem/detail/schedule/colouring.hpp"

namespace stiction::detail {

inline constexpr int partial_sums = 16;

template <class Kernel, class Group>
concept InParts = requires { typename Kernel::template Fetched<Group>; };

/// All of a kernel for one batch.
template <class Kernel, class Group>
STICTION_INLINE auto run_batch(const Kernel& kernel, const Group& group, int batch) {
  if constexpr (InParts<Kernel, Group>) {
    typename Kernel::template Fetched<Group> fetched(kernel, group, batch);
    if constexpr (requires { &decltype(fetched)::advance; }) fetched.advance(kernel, group, batch);
    return kernel(group, batch, fetched);
  } else {
    return kernel(group, batch);
  }
}

/// Room for what a kernel has fetched.
template <class Fetched>
union FetchedSlot {
  static_assert(std::is_trivially_destructible_v<Fetched>);
  FetchedSlot() {}  // NOLINT(*-use-equals-default, *-member-init): a Fetched has no default.
  Fetched fetched;
};

/// Kept out of line, so that the kernel inlined here is compiled once and has the registers.
template <class Group, class Kernel>
[[gnu::noinline]] ScalarOf<typename Group::Number> run_task(const void* the_group,
                                                            const void* the_kernel,
                                                            const Stage task, bool reversed) {
  using S = typename Group::Number;
  // Local copies, which stores to the velocities cannot be thought to change.
  Group group = *static_cast<const Group*>(the_group);
  Kernel kernel = *static_cast<const Kernel*>(the_kernel);
  constexpr int registers = partial_sums / Group::width;
  const int mask = task.serial ? 0 : registers - 1;

  Vec<S, registers> partial;
  clear<S>(partial);
  const auto add = [&](int k, const S& term)
                       STICTION_INLINE_LAMBDA { partial[k & mask] = partial[k & mask] + term; };
  if constexpr (InParts<Kernel, Group> && Group::width > 1) {  // Lanes never run in reverse.
    // Batches with no body in common are each fetched before the one ahead of it is stored.
    using Fetched = typename Kernel::template Fetched<Group>;
    const int length = task.serial ? 1 : task.count;
    for (int first = task.first; first < task.first + task.count; first += length) {
      Vec<FetchedSlot<Fetched>, 2> slots;
      for (int k = 0; k <= length; ++k) {
        group.fetch_ahead(first + k);
        Fetched& last = slots[(k + 1) & 1].fetched;
        if constexpr (requires { &Fetched::advance; }) {
          if (k > 0) last.advance(kernel, group, first + k - 1);
        }
        if (k < length) ::new (&slots[k & 1].fetched) Fetched(kernel, group, first + k);
        if (k > 0) add(k - 1, kernel(group, first + k - 1, last));
      }
    }
  } else {
    const int stride = reversed ? -1 : 1;
    int batch = reversed ? task.first + task.count - 1 : task.first;
    for (int k = 0; k < task.count; ++k, batch += stride) add(k, run_batch(kernel, group, batch));
  }

  if (task.count > 1 && !task.serial) {
    for (int half = registers / 2; half > 0; half /= 2) {
      for (int r = 0; r < half; ++r) partial[r] = partial[r] + partial[r + half];
    }
  }
  return add_lanes(partial[0]);
}

/// A kernel on a group, behind one type.
template <class T>
class Task {
 public:
  template <class Group, class Kernel>
  static Task of(const Group& group, const Kernel& kernel, bool reversed, bool sleepers_too) {
    return {&group,          &kernel,       run_task<Group, Kernel>,
            &group.schedule, group.weights, Group::width,
            reversed,        sleepers_too};
  }

  /// It leaves out the batches at either end in which all sleep. They would add zeros, and the
  /// pairs of partial sums stay the same when all move round, so that changes no bit.
  [[gnu::noinline]] T operator()(Stage stage) const {
    if (!sleepers_too) {
      std::ptrdiff_t first = std::ptrdiff_t{stage.first} * width;
      std::ptrdiff_t last = first + std::ptrdiff_t{stage.count} * width;
      while (first < last && weights[first] == 0) ++first;
      if (first == last) return 0;
      while (weights[last - 1] == 0) --last;
      const int shift = std::countr_zero(static_cast<unsigned>(width));
      const auto start = static_cast<int>(first >> shift);
      stage = {start, static_cast<int>((last - 1) >> shift) + 1 - start, stage.serial};
    }
    return run(group, kernel, stage, reversed);
  }

  const void* group;
  const void* kernel;
  T (*run)(const void*, const void*, Stage, bool);
  const Schedule* schedule;
  const T* weights;
  int width;
  bool reversed, sleepers_too;
};

}  // namespace stiction::detail
