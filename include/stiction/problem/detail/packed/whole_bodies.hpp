// The splitter of a layout that splits no body. Another may give a body several slots, its copies,
// and share out its constraints among them.
#pragma once

#include <cstddef>

#include "stiction/core/detail/span.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

struct WholeBodies {
  /// What each group keeps.
  template <class T>
  struct Copies {
    /// The bodies that a constraint acts on, with copies counted on from the last body.
    STICTION_INLINE static Vec<int, 2> ends(Vec<int, 2> bodies, int /*index*/, int /*count*/) {
      return bodies;
    }
    /// The slots of the bodies themselves.
    STICTION_INLINE static Vec<int, 2> originals(Vec<int, 2> slots) { return slots; }
    static void exchange(const auto& /*set*/, T* /*velocities*/, bool /*after*/) {}
  };

  /// Before the bodies are reordered. It may change the graph and the set, and returns v*.
  template <class T>
  static Span<T> split(auto& /*arena*/, auto& /*graph*/, auto& /*set*/, Span<T> free,
                       const auto& /*for_each_group*/) {
    return free;
  }
  /// After they have been.
  static void follow_slots(const auto&... /*as above*/) {}

  static constexpr std::size_t most_copies(std::size_t /*edges*/) { return 0; }
  static constexpr std::size_t bytes(std::size_t /*edges*/, std::size_t /*nodes*/) { return 0; }
};

}  // namespace stiction::detail
