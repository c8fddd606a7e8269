// A pointer and a length. The machinery views some forty types of array, and each std::span of a
// new type costs g++ 12 about 15 ms, mostly for its iterators and its constructors from ranges.
#pragma once

#include <cstddef>

#include "stiction/core/config.hpp"

namespace stiction::detail {

template <class X>
class Span {
 public:
  Span() = default;
  STICTION_DEVICE constexpr Span(X* data, std::size_t size) : data_(data), size_(size) {}
  /// From a container, or from another view.
  template <class Range>
    requires requires(Range& range, X* data) { data = range.data(); }
  STICTION_DEVICE constexpr Span(Range&& range)  // NOLINT(*-explicit-*, *-forward*)
      : data_(range.data()), size_(range.size()) {}

  STICTION_DEVICE constexpr X* data() const { return data_; }
  STICTION_DEVICE constexpr std::size_t size() const { return size_; }
  STICTION_DEVICE constexpr std::size_t size_bytes() const { return size_ * sizeof(X); }
  STICTION_DEVICE constexpr bool empty() const { return size_ == 0; }
  STICTION_DEVICE constexpr X* begin() const { return data_; }
  STICTION_DEVICE constexpr X* end() const { return data_ + size_; }
  STICTION_DEVICE constexpr X& operator[](std::size_t i) const { return data_[i]; }
  STICTION_DEVICE constexpr X& front() const { return data_[0]; }
  STICTION_DEVICE constexpr X& back() const { return data_[size_ - 1]; }

  STICTION_DEVICE constexpr Span first(std::size_t count) const { return {data_, count}; }
  STICTION_DEVICE constexpr Span subspan(std::size_t from) const {
    return {data_ + from, size_ - from};
  }
  STICTION_DEVICE constexpr Span subspan(std::size_t from, std::size_t count) const {
    return {data_ + from, count};
  }

 private:
  X* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace stiction::detail
