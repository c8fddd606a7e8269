// The one body on which pooled rows act, and the forms in which its A may be given.
#pragma once

#include <concepts>
#include <cstddef>
#include <span>

#include "stiction/bodies/detail/sparse_factor.hpp"
#include "stiction/bodies/traits.hpp"
#include "stiction/core/detail/bounded_vector.hpp"
#include "stiction/core/eigen.hpp"

namespace stiction {

namespace detail {

template <class T>
using Columns = Eigen::Ref<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>>;

template <class Mass, class T>
concept Factorisation = requires(const Mass& mass, Columns<T> x) { mass.solveInPlace(x); };
template <class Mass, class T>
concept SolvesWith =
    HasFactor<Mass> || Factorisation<Mass, T> || std::invocable<const Mass&, Columns<T>&>;

/// x ← (L L')⁻¹ x. Eigen's own solve links in malloc, even where it would not call it.
template <class Lower, class T>
void substitute_twice(const Lower& lower, Columns<T> x) {
  for (Eigen::Index c = 0; c < x.cols(); ++c) {
    for (Eigen::Index i = 0; i < x.rows(); ++i) {
      for (Eigen::Index j = 0; j < i; ++j) x(i, c) -= lower.coeff(i, j) * x(j, c);
      x(i, c) /= lower.coeff(i, i);
    }
    for (Eigen::Index i = x.rows() - 1; i >= 0; --i) {
      x(i, c) /= lower.coeff(i, i);
      for (Eigen::Index j = 0; j < i; ++j) x(j, c) -= lower.coeff(i, j) * x(i, c);
    }
  }
}

/// In place of A: each block has come with its A⁻¹J'.
struct GivenResponses {};

template <class Mass>
bool is_sound([[maybe_unused]] const Mass& mass) {
  if constexpr (requires { mass.valid(); }) return mass.valid();
  if constexpr (requires { mass.info(); }) return mass.info() == Eigen::Success;
  return true;
}
template <class Mass>
bool has_size([[maybe_unused]] const Mass& mass, [[maybe_unused]] Eigen::Index size) {
  if constexpr (requires { mass.rows(); }) {
    return mass.rows() == size;
  } else if constexpr (requires { mass.size(); }) {
    return mass.size() == size;
  } else {
    return true;
  }
}

/// A mass layout that lists columns of A⁻¹. Those after the last that was begun are zero.
template <class T, int Most = unbounded>
class ListedInverse {
 public:
  using Number = T;

  /// Keeps the memory.
  void clear(int size) {
    size_ = size;
    starts_.clear();
    entries_.clear();
  }
  void reserve(std::size_t columns, std::size_t entries) {
    starts_.reserve(columns);
    entries_.reserve(entries);
  }
  void begin_column() { starts_.push_back(entries_.size()); }
  STICTION_INLINE void append(int row, T value) {
    Entry& entry = entries_.emplace_back();
    entry.row = row;
    entry.value = value;
  }

  int size() const { return size_; }
  bool valid() const { return true; }
  template <class Emit>
  STICTION_INLINE void column(int j, Emit emit) const {
    const auto at = static_cast<std::size_t>(j);
    if (at >= starts_.size()) return;
    const std::size_t end = at + 1 < starts_.size() ? starts_[at + 1] : entries_.size();
    for (std::size_t e = starts_[at]; e < end; ++e) emit(entries_[e].row, entries_[e].value);
  }

 private:
  struct Entry {
    int row;
    T value;
  };

  int size_ = 0;
  BoundedVector<std::size_t, Most> starts_;
  BoundedVector<Entry, Most, Most> entries_;
};

/// Its mass layout lists only what the rows do not know themselves.
template <class T, int Most = unbounded>
struct LargeBody {
  const ListedInverse<T, Most>* mass;
  std::span<T> velocity;
};

}  // namespace detail

template <class T, int Most>
struct BodyTraits<detail::LargeBody<T, Most>> {
  static const auto& mass(const detail::LargeBody<T, Most>& body) { return *body.mass; }
  /// It is changed in place.
  static std::span<T> velocity(const detail::LargeBody<T, Most>& body) { return body.velocity; }
  static void set_velocity(detail::LargeBody<T, Most>& /*body*/, std::span<T> /*velocity*/) {}
};

}  // namespace stiction
