// Greedy colouring: constraints of one colour share no moving body, so they can be updated at once,
// in lanes or on threads. The colours do not depend on the SIMD width.
#pragma once

#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "stiction/core/storage.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

/// A constraint in the graph of the bodies: its two bodies, counted from 1 over all body types. 0
/// does not move.
struct Edge {
  int a, b;
};

/// Consecutive batches. Those of a serial stage hold one constraint each, and run in order.
struct Stage {
  int first;
  int count : 31;
  bool serial : 1;

  Stage() = default;
  Stage(int start, int batches, bool in_order)
      : first(start), count(batches & 0x3FFFFFFF), serial(in_order) {}
};

/// Consecutive stages, which cover neighbouring bodies of one bundle of islands.
struct Tile {
  int first, count;
  int bundle;
};

/// Consecutive tiles with no moving body in common. `even` if none has most of the work.
struct Phase {
  int first, count;
  bool even;
};

struct Schedule {
  Span<Stage> stages;
  Span<int> places;   ///< For each constraint, batch × width + lane.
  Span<int> members;  ///< For each place, its constraint or -1.
  int batches = 0;
  Span<Tile> tiles{};  ///< If there are none, the stages simply run in order.
  Span<Phase> phases{};
};

/// A constraint that finds every colour taken goes to the serial stage, which comes last.
inline constexpr int colour_count = 64;

using Colours = std::uint64_t;

/// The set of one colour. The serial stage's is empty.
constexpr Colours only(int colour) { return colour < colour_count ? Colours{1} << colour : 0; }

constexpr std::size_t most_stages(std::size_t constraints, std::size_t tiles = 1) {
  return constraints < tiles * (colour_count + 1) ? constraints : tiles * (colour_count + 1);
}

/// Gives each edge a place, in new stages at the end of the schedule, which has room for them.
/// `taken` has each body's colours so far.
inline void colour(Span<const Edge> edges, Colours* taken, int width, int* places,
                   Schedule& schedule) {
  Vec<int, colour_count + 1> next{};
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const auto [a, b] = edges[i];
    const Colours of_a = a == 0 ? 0 : taken[a];
    const Colours of_b = b == 0 ? 0 : taken[b];
    const Colours used = of_a | of_b;
    taken[a] = of_a | (~used & (used + 1));
    taken[b] = of_b | (~used & (used + 1));
    places[i] = std::countr_one(used);
    ++next[places[i]];
  }

  for (int c = 0; c <= colour_count && next[c] > 0; ++c) {
    const bool serial = c == colour_count;
    const int batches = serial ? next[c] : (next[c] + width - 1) / width;
    schedule.stages = {schedule.stages.data(), schedule.stages.size() + 1};
    schedule.stages.back() = {schedule.batches, batches, serial};
    next[c] = schedule.batches * width;
    schedule.batches += batches;
  }

  for (int& place : Span<int>(places, edges.size())) {
    const int c = place;
    place = next[c];
    next[c] += c == colour_count ? width : 1;
  }
}

/// Records who has a place. No place is given twice.
inline void seat(Schedule& schedule, int constraint, int place) {
  assert(place >= 0 && place < std::ssize(schedule.members) && schedule.members[place] < 0);
  schedule.places[constraint] = place;
  schedule.members[place] = constraint;
}

inline Span<int> no_members(Arena& arena, int batches, int width) {
  const auto members = arena.uninitialised<int>(static_cast<std::size_t>(batches) * width);
  for (int& member : members) member = -1;
  return members;
}

/// The edges, coloured in list order. With no room in `taken`, `count` constraints that run one by
/// one.
inline Schedule make_schedule(Arena& arena, int count, int width, const Edge* edges = nullptr,
                              Span<Colours> taken = {}) {
  Schedule schedule{
      arena.uninitialised<Stage>(most_stages(count)).first(0), arena.uninitialised<int>(count), {}};
  if (arena.failed() || count == 0) return {};
  if (taken.empty()) {
    schedule.stages = {schedule.stages.data(), 1};
    schedule.stages[0] = {0, count, true};
    schedule.batches = count;
    for (int i = 0; i < count; ++i) schedule.places[i] = i * width;
  } else {
    for (Colours& colours : taken) colours = 0;
    colour({edges, schedule.places.size()}, taken.data(), width, schedule.places.data(), schedule);
  }
  schedule.members = no_members(arena, schedule.batches, width);
  if (arena.failed()) return {};
  for (int i = 0; i < count; ++i) seat(schedule, i, schedule.places[i]);
  return schedule;
}

}  // namespace stiction::detail
