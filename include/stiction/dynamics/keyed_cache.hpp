// What one step leaves for the next, by the user's key. Two lists take turns: `find` reads the last
// one committed while `put` fills the other, so a step that fails loses nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "stiction/core/detail/hints.hpp"
#include "stiction/core/detail/shrinking_list.hpp"
#include "stiction/core/status.hpp"
#include "stiction/core/storage.hpp"

namespace stiction {

/// Names a contact or a joint from step to step.
using Key = std::uint64_t;

namespace detail {

/// The finaliser of SplitMix64, which is one to one.
constexpr Key mix_bits(Key x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111eb;
  return x ^ (x >> 31U);
}

constexpr std::size_t hash_bucket(Key key, std::size_t count) {
  constexpr Key golden = 0x9e3779b97f4a7c15;
  key = (key ^ (key >> 32U)) * golden;
  key = (key ^ (key >> 32U)) * golden;
  return static_cast<std::size_t>(((key >> 32U) * count) >> 32U);
}

}  // namespace detail

/// The same key for a and b in either order. Distinct for bodies from `world` to 2^26 − 2, and for
/// features from 0 to 4095. Other arguments are hashed to 62 bits, apart from all of those keys.
constexpr Key contact_key(int a, int b, int feature = 0) {
  const Key high = static_cast<std::uint32_t>((std::max)(a, b)) + 1U;
  const Key low = static_cast<std::uint32_t>((std::min)(a, b)) + 1U;
  const Key part = static_cast<std::uint32_t>(feature);
  if ((high | low) >> 26U == 0 && part >> 12U == 0) return high << 38U | low << 12U | part;
  // Above, high ≥ low, so no key has bit 37 without bit 63.
  const Key hash = detail::mix_bits(detail::mix_bits(high << 32U | low) + part);
  return (hash & ~(Key{1} << 63U)) | Key{1} << 37U;
}

namespace detail {

/// Keys mostly come in the order of the last step, so the entry after the last hit is tried before
/// the hash table, whose every probe misses the processor's cache.
class KeyCursor {
 public:
  template <class Cache>
  auto find(const Cache& cache, Key key) -> decltype(cache.find(key)) {
    const auto list = cache.entries();
    if (next_ >= list.size() || list[next_].key != key) {
      const int at = Cache::search(list, key);
      if (at < 0) return nullptr;
      next_ = static_cast<std::size_t>(at);
    }
    Cache::fetch_ahead(list, next_);
    return &list[next_++].value;
  }

 private:
  std::size_t next_ = 0;
};

}  // namespace detail

template <class Value, Storage TheStorage = Growing>
class KeyedCache {
  /// Such a value is written once, over an old one.
  static constexpr bool large = sizeof(Value) > 128 && std::is_trivially_copyable_v<Value>;

 public:
  class Entry {
   public:
    Key key = 0;
    Value value{};

   private:
    friend KeyedCache;
    // Entry i is also bucket i of the hash table, so the table needs no storage of its own.
    int first_ = -1, next_ = -1;
  };

  /// Null if the last commit had no such key. Valid until the next commit.
  const Value* find(Key key) const {
    const std::span<const Entry> list = entries();
    const int at = search(list, key);
    return at < 0 ? nullptr : &list[at].value;
  }
  /// Of the last commit, in the order in which they were put.
  std::span<const Entry> entries() const { return lists_[1 - open_].items(); }
  /// Put since the last commit.
  std::span<const Entry> pending() const { return lists_[open_].items(); }
  /// The value of one of those, which may still be changed.
  Value& pending(int index) { return lists_[open_].items()[index].value; }

  Status put(Key key, std::conditional_t<large, const Value&, Value> value) {
    Value* place = nullptr;
    if constexpr (large) place = lists_[open_].extend() ? name_last(key) : nullptr;
    if constexpr (!large) place = open(key);
    if (place == nullptr) return {Code::out_of_storage};
    *place = std::move(value);  // NOLINT(*-move-const-arg)
    return {};
  }

  /// As `put`, for a value that is then written in place. Null if there is no room.
  Value* open(Key key) {
    if constexpr (requires { lists_[0].emplace(); }) {
      if (!lists_[open_].emplace()) return nullptr;
    } else {
      if (!lists_[open_].push(Entry{})) return nullptr;
    }
    return name_last(key);
  }

  /// Whether a commit would succeed. A refusal gives the index of a key's second entry.
  Status check() {
    const std::span<Entry> list = lists_[open_].items();
    if (checked_ || (repeats_ && list.size() == entries().size())) return {};
    repeats_ = false;
    for (Entry& entry : list) entry.first_ = -1;
    int second = -1;
    for (int i = 0; i < static_cast<int>(list.size()); ++i) {
      list[i].next_ = repeated;
      if (search(list, list[i].key) < 0) {
        list[i].next_ =
            std::exchange(list[detail::hash_bucket(list[i].key, list.size())].first_, i);
      } else if (second < 0) {
        second = i;
      }
    }
    checked_ = second < 0;
    return {checked_ ? Code::ok : Code::same_key, second};
  }

  /// What was put replaces all that `find` sees.
  Status commit() {
    const Status status = check();
    if (status) open_ = 1 - open_;
    discard();
    return status;
  }
  /// As `commit`, but keeps the first entry of a repeated key. Returns how many others it dropped.
  int commit_first() {
    int dropped = 0;
    for (;;) {
      const bool distinct = static_cast<bool>(check());
      open_ = 1 - open_;
      discard();
      if (distinct) return dropped;
      // A list cannot shrink, so the entries move to the other one.
      repeats_ = false;
      for (const Entry& entry : entries()) {
        if (entry.next_ == repeated || !lists_[open_].push(entry)) ++dropped;
      }
    }
  }
  /// Whether there is room for so many entries.
  bool reserve(int count) {
    return count >= 0 && lists_[0].reserve(count) && lists_[1].reserve(count);
  }
  /// Drops what was put.
  void discard() {
    lists_[open_].clear();
    repeats_ = true;
  }
  void clear() {
    lists_[1 - open_].clear();
    discard();
  }

 private:
  friend detail::KeyCursor;

  /// In `next_`, after a check: an earlier entry has this key.
  static constexpr int repeated = -2;

  using List = typename TheStorage::template List<Entry>;

  STICTION_INLINE Value* name_last(Key key) {
    const std::size_t index = pending().size() - 1;
    Entry& entry = lists_[open_].items()[index];
    entry.key = key;
    // As long as the keys are those of the last commit, so is their table.
    repeats_ = repeats_ && index < entries().size() && entries()[index].key == key;
    if (repeats_) {
      entry.first_ = entries()[index].first_;
      entry.next_ = entries()[index].next_;
      fetch_ahead(entries(), index);
    }
    checked_ = false;
    return &entry.value;
  }

  /// A step has long since pushed the last commit out of the processor's cache.
  STICTION_INLINE static void fetch_ahead(std::span<const Entry> list, std::size_t index) {
    index += 512 / sizeof(Entry) + 2;
    if (!STICTION_BARE_METAL && index < list.size()) detail::prefetch(list[index]);
  }

  static int search(std::span<const Entry> list, Key key) {
    int at = list.empty() ? -1 : list[detail::hash_bucket(key, list.size())].first_;
    while (at >= 0 && list[at].key != key) at = list[at].next_;
    return at;
  }

  std::array<std::conditional_t<large, detail::ShrinkingList<List>, List>, 2> lists_;
  std::size_t open_ = 0;
  bool checked_ = false, repeats_ = true;
};

}  // namespace stiction
