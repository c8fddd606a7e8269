// A symmetric matrix may be given whole, or as either triangle with zeros in place of the other. A
// triangle may have whole blocks on its diagonal, as Pinocchio's has for a joint of several
// coordinates. Anything else is unsymmetric.
#pragma once

#include <cstdint>
#include <limits>

#include "stiction/core/number.hpp"
#include "stiction/core/vec.hpp"

namespace stiction::detail {

enum class Stored : std::uint8_t { whole, lower, upper, unsymmetric };

constexpr bool is_triangle(Stored stored) {
  return stored == Stored::lower || stored == Stored::upper;
}

/// Of a matrix of which one part is stored as a, and the rest as b.
constexpr Stored operator|(Stored a, Stored b) {
  return static_cast<Stored>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

/// The share of √(A_ii A_jj) by which rounding may part A_ij and A_ji. A matrix of doubles may have
/// been worked out in float.
template <class T>
inline constexpr T most_skew = sizeof(T) > sizeof(float) ? T(4 * epsilon<float>)
                                                         : 1000 * epsilon<T>;

/// Finds out how a matrix is stored from its pairs A_ij and A_ji, for j < i. They come with i
/// descending, and pairs of zeros may be left out.
template <class T>
class Triangles {
 public:
  explicit Triangles(T skew = most_skew<T>) : skew_(skew) {}

  /// diagonal(k) is A_kk.
  void see(int i, int j, const T& lower, const T& upper, const auto& diagonal) {
    if (i < block_) {
      block_ = i;
      lone_ = -1;
    }
    const bool both = !is_zero(lower) && !is_zero(upper);
    const T skew = absolute(lower - upper);
    // The larger of the two spares most pairs their roots.
    const auto rounding = [&](T a, T b) {
      return at_most(skew, skew_ * maximum(a, b)) &&
             at_most(skew, skew_ * square_root(a) * square_root(b));
    };
    if (is_zero(skew) || rounding(absolute(diagonal(i)), absolute(diagonal(j)))) {
      if (both && j < block_) block_ = j;
    } else {
      stored_ = stored_ | (both             ? Stored::unsymmetric
                           : is_zero(upper) ? Stored::lower
                                            : Stored::upper);
      if (j > lone_) lone_ = j;
    }
    if (lone_ >= block_) stored_ = Stored::unsymmetric;
  }
  Stored stored() const { return stored_; }

 private:
  T skew_;
  Stored stored_ = Stored::whole;
  int block_ =
      (std::numeric_limits<int>::max)();  ///< The first row of the whole block that i is in.
  int lone_ = -1;  ///< The last column in which its rows have an entry with no mirror image.
};

/// at(i, j) is A_ij.
template <class T>
Stored stored_densely(int size, const auto& at, T skew = most_skew<T>) {
  // Most pass this stricter test, which needs no roots.
  bool same = !STICTION_BARE_METAL;
  for (int i = 0; i < size && same; ++i) {
    for (int j = 0; j < i; ++j)
      same &= at_most(absolute(T(at(i, j) - at(j, i))), skew * minimum(at(i, i), at(j, j)));
  }
  if (same) return Stored::whole;
  Triangles<T> triangles(skew);
  for (int i = size - 1; i > 0; --i) {
    for (int j = 0; j < i; ++j)
      triangles.see(i, j, at(i, j), at(j, i), [&](int k) { return at(k, k); });
  }
  return triangles.stored();
}

/// Copies a triangle to the other, through at(i, j). False if the matrix is unsymmetric.
template <class T>
bool complete_densely(int size, const auto& at) {
  const Stored stored = stored_densely<T>(size, at);
  for (int i = 0; i < size && is_triangle(stored); ++i) {
    for (int j = 0; j < i; ++j) at(i, j) = at(j, i) = stored == Stored::lower ? at(i, j) : at(j, i);
  }
  return stored != Stored::unsymmetric;
}

template <class T, int N>
Stored stored_as(const Mat<T, N>& m) {
  return stored_densely<T>(N, [&](int i, int j) { return m[i][j]; });
}
template <class T, int N>
bool complete(Mat<T, N>& m) {
  return complete_densely<T>(N, [&](int i, int j) -> T& { return m[i][j]; });
}

}  // namespace stiction::detail
