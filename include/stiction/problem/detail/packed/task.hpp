// Running a kernel over consecutive batches of one stage, and adding up what it returns. The sum
// has the same bits for any SIMD width: constraint j adds to partial sum j mod 16, and those are
// added in pairs.
//
// A kernel is kernel(group, batch), or comes in three parts, which run for neighbouring batches in
// turn: one batch's chain of divisions and roots is longer than a processor looks ahead.
//
//   Fetched<Group>(kernel, group, batch)   fetches
//   fetched.advance(kernel, group, batch)   computes; may be left out
//   kernel(group, batch, fetched)   finishes, and returns the sums
#pragma once

#include <new>
#include <type_traits>

#include "stiction/core/detail/packing.hpp"
#include "stiction/core/vec.hpp"
#include "stiction/problem/detail/schedule/colouring.hpp"

namespace stiction::detail {

inline constexpr int partial_sums = 16;
/// The most numbers that a kernel may return.
inline constexpr int most_sums = 4;

template <class T>
using Sums = Vec<T, most_sums>;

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
template <int Count, class Group, class Kernel>
[[gnu::noinline]] Sums<ScalarOf<typename Group::Number>> run_task(const void* the_group,
                                                                  const void* the_kernel,
                                                                  const Stage task, bool reversed) {
  using S = typename Group::Number;
  using T = ScalarOf<S>;
  // Local copies, which stores to the velocities cannot be thought to change.
  Group group = *static_cast<const Group*>(the_group);
  Kernel kernel = *static_cast<const Kernel*>(the_kernel);
  constexpr int registers = partial_sums / Group::width;
  const int mask = task.serial ? 0 : registers - 1;

  Vec<Vec<S, Count>, registers> partial;
  clear<S>(partial);
  const auto add = [&](int k, const Vec<S, Count>& sums) STICTION_INLINE_LAMBDA {
    copy(partial[k & mask] + sums, partial[k & mask]);
  };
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

  Sums<T> total{};
  if (task.count > 1 && !task.serial) {
    for (int half = registers / 2; half > 0; half /= 2) {
      for (int r = 0; r < half; ++r) copy(partial[r] + partial[r + half], partial[r]);
    }
  }
  STICTION_UNROLL
  for (int k = 0; k < Count; ++k) total[k] = add_lanes(partial[0][k]);
  return total;
}

/// A kernel on a group, behind one type.
template <class T>
class Task {
 public:
  template <int Count, class Group, class Kernel>
  static Task of(const Group& group, const Kernel& kernel, bool reversed = false) {
    static_assert(Count <= most_sums);
    return {&group,          &kernel,      run_task<Count, Group, Kernel>,
            &group.schedule, Group::width, reversed};
  }

  Sums<T> operator()(const Stage& stage) const { return run(group, kernel, stage, reversed); }

  const void* group;
  const void* kernel;
  Sums<T> (*run)(const void*, const void*, Stage, bool);
  const Schedule* schedule;
  int width;
  bool reversed;
};

}  // namespace stiction::detail
