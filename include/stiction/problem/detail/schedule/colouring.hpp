// Greedy colouring: constraints of one colour share no moving body, so they can be updated at once,
// in lanes or on threads. The colours do not depend on the SIMD width.
//
// Up to four consecutive constraints on one pair of bodies are a manifold. They get one colour, and
// the same lane in consecutive batches, so that a sweep gathers and scatters their bodies once.
#pragma once

#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "stiction/core/detail/marks.hpp"
#include "stiction/core/storage.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

/// A constraint in the graph of the bodies: its two bodies, counted from 1 over all body types. 0
/// does not move.
struct Edge {
  int a, b;

  friend bool operator==(Edge, Edge) = default;
};

inline constexpr int most_points = 4;

/// Consecutive batches. Every `points` of them have the same bodies in each lane. Those of a serial
/// stage have one lane filled, and run in order.
struct Stage {
  int first;
  int count : 27;
  int points : 4;
  bool serial : 1;

  Stage() = default;
  Stage(int start, int batches, int of_a_manifold, bool in_order)
      : first(start), count(batches & 0x3FFFFFF), points(of_a_manifold & 7), serial(in_order) {}
};

/// Consecutive stages, which cover neighbouring bodies of one bundle of islands.
struct Tile {
  int first, count;
  int bundle;
};

/// Consecutive tiles with no moving body in common.
struct Phase {
  int first, count;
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
  const std::size_t most = tiles * most_points * (colour_count + 1);
  return constraints < most ? constraints : most;
}

/// Marks the first edge of each manifold with minus its points, and the others with 0. Returns the
/// set of those counts.
inline unsigned find_manifolds(Span<const Edge> edges, int* marks) {
  unsigned sizes = 0;
  for (std::size_t i = 0, next = 0; i < edges.size(); i = next) {
    while (++next < edges.size() && next - i < most_points && edges[next] == edges[i]) {
      marks[next] = 0;
    }
    marks[i] = -static_cast<int>(next - i);
    sizes |= 1U << (next - i);
  }
  return sizes;
}

/// Gives each edge a place, in new stages at the end of the schedule, which has room for them.
/// Manifolds of each size are coloured apart. `taken` has zeros, and is left so.
inline void colour(Span<const Edge> edges, Colours* taken, int width, int* places,
                   Schedule& schedule) {
  // Until it has its place, the first edge of a manifold keeps its colour in that of its mark.
  constexpr int coloured = -most_points - 1;
  const unsigned sizes = find_manifolds(edges, places);
  for (int points = most_points; points > 0; --points) {
    if ((sizes >> points & 1U) == 0) continue;
    Vec<int, colour_count + 1> next{};
    for_each_mark(
        {places, edges.size()}, [points](int mark) { return mark == -points; },
        [&](std::size_t i) {
          const auto [a, b] = edges[i];
          const Colours of_a = a == 0 ? 0 : taken[a];
          const Colours of_b = b == 0 ? 0 : taken[b];
          const Colours used = of_a | of_b;
          taken[a] = of_a | (~used & (used + 1));
          taken[b] = of_b | (~used & (used + 1));
          const int c = std::countr_one(used);
          places[i] = coloured - c;
          ++next[c];
        });

    for (int c = 0; c <= colour_count && next[c] > 0; ++c) {
      const bool serial = c == colour_count;
      const int batches = points * (serial ? next[c] : (next[c] + width - 1) / width);
      schedule.stages = {schedule.stages.data(), schedule.stages.size() + 1};
      schedule.stages.back() = {schedule.batches, batches, points, serial};
      next[c] = schedule.batches * width;
      schedule.batches += batches;
    }

    for_each_mark(
        {places, edges.size()}, [](int mark) { return mark <= coloured; },
        [&](std::size_t i) {
          const int c = coloured - places[i];
          taken[edges[i].a] = taken[edges[i].b] = 0;
          for (int k = 0; k < points; ++k) places[i + k] = next[c] + k * width;
          next[c] += c == colour_count ? width : 1;
          if ((next[c] & (width - 1)) == 0) next[c] += (points - 1) * width;
        });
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

/// The most that make_schedule takes.
constexpr std::size_t schedule_bytes(std::size_t count, std::size_t places) {
  return Arena::bytes<Stage>(most_stages(count)) + Arena::bytes<int>(count) +
         Arena::bytes<int>(places);
}

/// The edges, coloured in list order. `taken` has room for each body.
inline Schedule make_schedule(Arena& arena, int count, int width, const Edge* edges,
                              Span<Colours> taken) {
  Schedule schedule{
      arena.uninitialised<Stage>(most_stages(count)).first(0), arena.uninitialised<int>(count), {}};
  if (arena.failed() || count == 0) return {};
  for (Colours& colours : taken) colours = 0;
  colour({edges, schedule.places.size()}, taken.data(), width, schedule.places.data(), schedule);
  schedule.members = no_members(arena, schedule.batches, width);
  if (arena.failed()) return {};
  for (int i = 0; i < count; ++i) seat(schedule, i, schedule.places[i]);
  return schedule;
}

}  // namespace stiction::detail
