// A list and a workspace that keep their memory inside themselves.
#pragma once

#include <cstddef>
#include <new>
#include <span>
#include <type_traits>

#include "stiction/core/detail/span.hpp"

namespace stiction::detail {

template <class X, int Size>
class InPlaceList {
  static_assert(std::is_trivially_destructible_v<X>,
                "stiction: fixed storage cannot hold a type that owns memory, such as SparseRows");

 public:
  STICTION_DEVICE InPlaceList() {}  // NOLINT(*-use-equals-default): the items stay unmade.
  InPlaceList(const InPlaceList& other) { *this = other; }
  InPlaceList& operator=(const InPlaceList& other) {
    if (this == &other) return *this;
    clear();
    for (const X& item : other.items()) push(item);
    return *this;
  }
  ~InPlaceList() = default;

  STICTION_DEVICE bool push(const X& item) {
    if (count_ == Size) return false;
    ::new (items_ + count_++) X(item);
    return true;
  }
  static bool reserve(int count) { return count <= Size; }
  STICTION_DEVICE void clear() { count_ = 0; }
  std::span<X> items() { return {items_, count_}; }
  std::span<const X> items() const { return {items_, count_}; }
  STICTION_DEVICE Span<X> view() { return {items_, count_}; }
  STICTION_DEVICE Span<const X> view() const { return {items_, count_}; }

 private:
  std::size_t count_ = 0;
  union {
    X items_[static_cast<std::size_t>(Size > 0 ? Size : 1)];  // NOLINT(*-avoid-c-arrays)
  };
};

/// `Bytes` is a multiple of 64.
template <std::size_t Bytes>
class InPlaceWorkspace {
 public:
  STICTION_DEVICE InPlaceWorkspace() {}  // NOLINT(*-use-equals-default): the bytes need no value.
  // A workspace holds nothing that a problem needs, so nothing is copied.
  STICTION_DEVICE InPlaceWorkspace(const InPlaceWorkspace& /*other*/) {}
  // NOLINTNEXTLINE(*-self-assignment)
  InPlaceWorkspace& operator=(const InPlaceWorkspace& /*other*/) { return *this; }
  ~InPlaceWorkspace() = default;

  STICTION_DEVICE void* allocate(std::size_t bytes) {
    if (bytes > end_ - used_) return nullptr;
    void* const start = bytes_ + used_;
    used_ += (bytes + 63) / 64 * 64;
    return start;
  }
  /// From the far end, until take_back().
  STICTION_DEVICE void* lend(std::size_t bytes) {
    if (bytes > end_ - used_) return nullptr;
    end_ -= (bytes + 63) / 64 * 64;
    return bytes_ + end_;
  }
  STICTION_DEVICE void take_back() { end_ = Bytes; }
  STICTION_DEVICE void mark() { marked_ = used_; }
  STICTION_DEVICE void rewind() { used_ = marked_; }
  STICTION_DEVICE void reset() {
    used_ = 0;
    take_back();
  }

 private:
  alignas(64) std::byte bytes_[Bytes];  // NOLINT(*-avoid-c-arrays)
  std::size_t used_ = 0, marked_ = 0, end_ = Bytes;
};

/// A workspace in a part of another, which can be used over and over.
class NestedWorkspace {
 public:
  /// The memory is aligned to 64.
  explicit NestedWorkspace(Span<std::byte> memory) : memory_(memory) {}

  void* allocate(std::size_t bytes) {
    if (used_ > memory_.size() || bytes > memory_.size() - used_) return nullptr;
    void* const start = memory_.data() + used_;
    used_ += (bytes + 63) / 64 * 64;
    return start;
  }
  void reset() { used_ = 0; }

 private:
  Span<std::byte> memory_;
  std::size_t used_ = 0;
};

/// A storage whose lists all have one size.
template <int Size>
struct InPlace {
  template <class X>
  using List = InPlaceList<X, Size>;
  using Workspace = InPlaceWorkspace<64>;
};

}  // namespace stiction::detail
