// A hub is a moving body with many constraints of one type, which would each need a colour. So it
// is split into copies, which share out its constraints and its mass. The copies start a pass over
// the group with the hub's δ, and the hub ends it with their mean by mass. Everywhere else only the
// hub itself counts.
//
// A copy's share of the mass follows the masses that it touches, each counted up to the hub's own.
// So the feet of a tray get far more than any of the grains on it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>

#include "stiction/core/config.hpp"
#include "stiction/core/eigen.hpp"
#include "stiction/core/storage.hpp"
#include "stiction/problem/detail/schedule/colouring.hpp"

namespace stiction::detail {

inline constexpr bool splits_hubs = STICTION_BARE_METAL == 0;

/// In manifolds: what a copy gets.
inline constexpr int per_copy = 8;

/// Its node, and those of its copies, which follow the bodies'.
struct Hub {
  int node, first, copies;
};

/// Those of one group.
template <class T>
struct Hubs {
  Span<const Hub> all;
  const Edge* edges = nullptr;   ///< Of its constraints, with copies in place of hubs.
  const int* masters = nullptr;  ///< For each slot: itself, or its hub's.
  const T* shares = nullptr;     ///< For each node that is a copy: its share of the mass.

  template <class Set>
  void exchange(const Set& set, T* velocities, bool after) const {
    const auto of = [&](int node) { return velocities + set.first_in(set.slots[node]); };
    for (const Hub& hub : all) {
      T* const own = of(hub.node);
      const auto before = to_vec<T, Set::dof>(own);
      Vec<T, Set::dof> sum{};
      for (int node = hub.first; node < hub.first + hub.copies; ++node) {
        if (after) {
          sum = sum + shares[node] * (to_vec<T, Set::dof>(of(node)) - before);
        } else {
          std::copy_n(before.entries, Set::dof, of(node));
        }
      }
      for (int k = 0; k < Set::dof; ++k) own[k] += sum[k];
    }
  }
};

/// Finds the hubs of each group in turn.
class HubSplitter {
 public:
  static constexpr std::size_t most_copies(std::size_t edges) { return edges / 3; }
  static constexpr std::size_t most_hubs(std::size_t edges) { return 2 * edges / colour_count; }
  static constexpr std::size_t bytes(std::size_t edges, std::size_t nodes) {
    return Arena::bytes<int>(nodes) + Arena::bytes<Edge>(edges) + Arena::bytes<double>(nodes) +
           Arena::bytes<Hub>(most_hubs(edges));
  }

  HubSplitter(Arena& arena, Span<const Edge> edges, int nodes)
      : arena_(&arena),
        given_(edges),
        counts_(arena.uninitialised<int>(nodes, Arena::Use::lent)),
        nodes_(nodes) {}

  /// For so many edges from `first` on. `may_split(node)` says whether its mass can be divided.
  template <class T>
  Hubs<T> split(std::size_t first, std::size_t count, const auto& may_split) {
    if (count <= colour_count || arena_->failed()) return {};
    const auto edges = given_.subspan(first, count);
    const auto is_new = [&](std::size_t i) { return i == 0 || !(edges[i] == edges[i - 1]); };
    std::fill(counts_.begin(), counts_.end(), 0);
    for (std::size_t i = 0; i < count; ++i) {
      const int own = is_new(i) ? 1 : 0;
      counts_[edges[i].a] += own;
      counts_[edges[i].b] += own;
    }
    const std::size_t earlier = hubs_.size();
    for (int node = 1; node < std::ssize(counts_); ++node) {
      if (counts_[node] > colour_count && may_split(node) && !add(node)) return {};
    }
    if (hubs_.size() == earlier) return {};

    // A hub's count now runs down through its copies, from minus `per_copy` times the first.
    const auto end_of = [&](int node) {
      return counts_[node] >= 0 ? node : -counts_[node]-- / per_copy;
    };
    for (std::size_t i = 0; i < count; ++i) {
      split_[first + i] =
          is_new(i) ? Edge{end_of(edges[i].a), end_of(edges[i].b)} : split_[first + i - 1];
    }
    return {hubs_.subspan(earlier), &split_[first]};
  }

  /// After all groups. `mobility(node)` is the size of a body's inverse mass.
  template <class T>
  Span<const T> shares(const auto& mobility) const {
    const auto loads = arena_->zeroed<T>(nodes_);
    if (arena_->failed()) return {};
    const auto note = [&](int copy, int hub, int other) {
      if (copy == hub) return;
      const T own = mobility(hub), theirs = mobility(other);
      loads[copy] += own > 0 && theirs > own ? maximum(own / theirs, T(1e-7)) : 1;
    };
    for (std::size_t i = 0; i < given_.size(); ++i) {
      note(split_[i].a, given_[i].a, given_[i].b);
      note(split_[i].b, given_[i].b, given_[i].a);
    }
    for (const Hub& hub : hubs_) {
      const auto own = loads.subspan(hub.first, hub.copies);
      const T sum = std::accumulate(own.begin(), own.end(), T(0));
      for (T& load : own) load /= sum;
    }
    return loads;
  }

  Span<const Edge> edges() const { return hubs_.empty() ? given_ : split_; }
  Span<const Hub> hubs() const { return hubs_; }
  int nodes() const { return nodes_; }

 private:
  bool add(int node) {
    if (hubs_.empty()) {
      hubs_ = arena_->uninitialised<Hub>(most_hubs(given_.size())).first(0);
      split_ = arena_->uninitialised<Edge>(given_.size());
      if (arena_->failed()) return false;
      std::copy(given_.begin(), given_.end(), split_.begin());
    }
    hubs_ = {hubs_.data(), hubs_.size() + 1};
    hubs_.back() = {node, nodes_, (counts_[node] + per_copy - 1) / per_copy};
    counts_[node] = -per_copy * nodes_;
    nodes_ += hubs_.back().copies;
    return true;
  }

  Arena* arena_;
  Span<const Edge> given_;
  Span<int> counts_;
  Span<Edge> split_;
  Span<Hub> hubs_;
  int nodes_;
};

}  // namespace stiction::detail
