// A set of 64-bit keys that keeps its memory when it is cleared.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "stiction/core/detail/bounded_vector.hpp"
#include "stiction/dynamics/keyed_cache.hpp"

namespace stiction::detail {

template <int Most = unbounded>
class KeySet {
 public:
  bool contains(std::uint64_t key) const {
    int at = firsts_.empty() ? -1 : firsts_[bucket(key)];
    while (at >= 0 && items_[at].key != key) at = items_[at].next;
    return at >= 0;
  }
  /// Of a key that it does not contain, while it has fewer than `Most`.
  void insert(std::uint64_t key) {
    if (items_.size() >= firsts_.size()) reserve(Most == unbounded ? 2 * items_.size() + 16 : Most);
    items_.push_back({key, -1});
    link(items_.size() - 1);
  }
  void reserve(std::size_t count) {
    if (count <= firsts_.size()) return;
    items_.reserve(count);
    firsts_.assign(count, -1);
    for (std::size_t i = 0; i < items_.size(); ++i) link(i);
  }
  void clear() {
    for (const Item& item : items_) firsts_[bucket(item.key)] = -1;
    items_.clear();
  }

 private:
  struct Item {
    std::uint64_t key;
    int next;
  };

  std::size_t bucket(std::uint64_t key) const { return hash_bucket(key, firsts_.size()); }
  void link(std::size_t i) {
    items_[i].next = std::exchange(firsts_[bucket(items_[i].key)], static_cast<int>(i));
  }

  BoundedVector<Item, Most> items_;
  BoundedVector<int, Most> firsts_;  ///< For each bucket, or −1.
};

}  // namespace stiction::detail
