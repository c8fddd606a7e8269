// A loop whose items are worked on at once and then collected in order. The cuts depend on the
// count alone, so the result does not depend on the executor.
#pragma once

#include "stiction/core/executor.hpp"
#include "stiction/core/status.hpp"

namespace stiction::detail {

inline constexpr int share_size = 256;
/// The tasks of one call of the executor. Their outputs wait in as many slots, which stay in cache.
inline constexpr int wave_size = 64;

/// The items of one task, and where it leaves its output.
struct Share {
  int slot, begin, end;
};

/// Calls work(share) on the executor, and collect(share) in order on this thread, until that
/// refuses.
Status in_waves(const auto& executor, int count, const auto& work, const auto& collect) {
  for (int first = 0; first < count;) {
    const int needed = (count - first - 1) / share_size + 1;
    const int tasks = needed < wave_size ? needed : wave_size;
    const auto share = [=](int slot) {
      const int begin = first + slot * share_size;
      return Share{slot, begin, count - begin > share_size ? begin + share_size : count};
    };
    executor.run(tasks, [&](int slot) { work(share(slot)); });
    for (int slot = 0; slot < tasks; ++slot) {
      if (const Status status = collect(share(slot)); !status) return status;
    }
    first = share(tasks - 1).end;
  }
  return {};
}

/// Runs `Status work(begin, end)` over all items, and returns the refusal of the earliest.
template <class E>
Status first_refusal(const E& executor, int count, const auto& work) {
  if constexpr (!is_serial<E>) {
    if (count > share_size) {
      Status statuses[wave_size];  // NOLINT(*-avoid-c-arrays)
      return in_waves(
          executor, count,
          [&](Share share) { statuses[share.slot] = work(share.begin, share.end); },
          [&](Share share) { return statuses[share.slot]; });
    }
  }
  return work(0, count);
}

}  // namespace stiction::detail
