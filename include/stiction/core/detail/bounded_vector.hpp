// A std::vector, or as much of one as the library uses with its items inside itself.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <type_traits>
#include <vector>

namespace stiction::detail {

/// As a bound: there is none. It equals Eigen::Dynamic.
inline constexpr int unbounded = -1;

/// Its owner must see to it that no more than `Most` items are asked for.
template <class X, std::size_t Most>
class InPlaceVector {
 public:
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  X* data() { return items_.data(); }
  const X* data() const { return items_.data(); }
  X* begin() { return data(); }
  const X* begin() const { return data(); }
  X* end() { return data() + size_; }
  const X* end() const { return data() + size_; }
  X& operator[](std::size_t i) { return items_[i]; }
  const X& operator[](std::size_t i) const { return items_[i]; }
  const X& back() const { return items_[size_ - 1]; }

  static void reserve(std::size_t /*count*/) {}
  void clear() { size_ = 0; }
  void push_back(const X& item) { items_[size_++] = item; }
  X& emplace_back() { return items_[size_++] = X{}; }
  void resize(std::size_t count) {
    while (size_ < count) emplace_back();
    size_ = count;
  }
  void assign(std::size_t count, const X& item) { std::fill_n(data(), size_ = count, item); }
  void assign(const X* first, const X* last) {
    for (clear(); first != last; ++first) push_back(*first);
  }
  void insert(X* place, const X& item) {
    push_back(item);
    std::rotate(place, end() - 1, end());
  }

 private:
  std::size_t size_ = 0;
  std::array<X, Most> items_{};
};

/// For `Most` times `Each` items.
template <class X, int Most, int Each = 1>
using BoundedVector = std::conditional_t<Most == unbounded, std::vector<X>,
                                         InPlaceVector<X, static_cast<std::size_t>(Most) * Each>>;

}  // namespace stiction::detail
