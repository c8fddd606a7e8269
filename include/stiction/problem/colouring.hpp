// Greedy colouring: constraints of one colour share no moving body, so they can be updated at once,
// in lanes or on threads. The colours do not depend on the SIMD width.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "stiction/core/storage.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

/// Consecutive batches. Those of a serial stage hold one constraint each, and run in order.
struct Stage {
  int first, count;
  bool serial;
};

struct Schedule {
  std::span<Stage> stages;
  std::span<int> places;  ///< For each constraint, batch × width + lane.
  int batches = 0;
};

/// A constraint that finds every colour taken goes to the serial stage, which comes last.
inline constexpr int colour_count = 64;

/// `ends(i)` gives the two bodies of constraint i as indices into `taken`, with 0 for one that does
/// not move. With an empty `taken`, every constraint is serial, in list order.
template <class Ends>
Schedule make_schedule(Arena& arena, int count, int width, std::span<std::uint64_t> taken,
                       const Ends& ends) {
  const int most_stages = count <= colour_count ? count : colour_count + 1;
  Schedule schedule{arena.uninitialised<Stage>(most_stages), arena.uninitialised<int>(count)};
  if (arena.failed()) return {};

  Vec<int, colour_count + 1> next{};
  if (count > 0) {
    for (std::uint64_t& colours : taken) colours = 0;
  }
  for (int i = 0; i < count; ++i) {
    int colour = colour_count;
    if (!taken.empty()) {
      const auto [a, b] = ends(i).entries;
      colour = std::countr_one(taken[a] | taken[b]);
      const std::uint64_t bit = colour < colour_count ? std::uint64_t{1} << colour : 0;
      taken[a] |= bit;
      taken[b] |= bit;
      taken[0] = 0;
    }
    schedule.places[i] = colour;
    ++next[colour];
  }

  std::size_t stages = 0;
  for (int colour = 0; colour <= colour_count; ++colour) {
    if (next[colour] == 0) continue;
    const bool serial = colour == colour_count;
    const int batches = serial ? next[colour] : (next[colour] + width - 1) / width;
    schedule.stages[stages++] = {schedule.batches, batches, serial};
    next[colour] = schedule.batches * width;
    schedule.batches += batches;
  }
  schedule.stages = schedule.stages.first(stages);

  for (int& place : schedule.places) {
    const int colour = place;
    place = next[colour];
    next[colour] += colour == colour_count ? width : 1;
  }
  return schedule;
}

}  // namespace stiction::detail
