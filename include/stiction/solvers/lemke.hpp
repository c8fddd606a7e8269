// Lemke's algorithm for the linear complementarity problem: find z with
//
//   w = F z + f,   0 ≤ z ⊥ w ≥ 0.
//
// In a mixed problem the first rows are equations instead: w_i = 0, with z_i free.
//
// For a positive semidefinite F or a P-matrix a ray means that there is no solution. For other
// matrices it means only that none was found.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

#include "stiction/core/eigen.hpp"
#include "stiction/core/status.hpp"
#include "stiction/solvers/detail/lcp/check.hpp"
#include "stiction/solvers/detail/lcp/pivoting.hpp"
#include "stiction/solvers/detail/lcp/reduction.hpp"

namespace stiction {

template <class T = double>
struct LemkeSettings {
  /// How many of the first rows are equations.
  int equations = 0;
  int pivot_limit = 100000;
  /// On the error of LemkeResult.
  T tolerance = sizeof(T) > 4 ? T(1e-9) : T(1e-4);
};

template <class T = double>
struct [[nodiscard]] LemkeResult {
  /// ok, ray_termination, pivot_limit, inaccurate, inconsistent (with the equation), or a refusal.
  Status status{};
  int pivots = 0;
  /// Equations that follow from the others. Their unknowns are returned as 0.
  int redundant_equations = 0;
  /// The largest miss of a row: |w_i| for an equation or where z_i > 0, and −w_i elsewhere. It is
  /// relative to |f_i| + Σ |F_ij z_j|, but to no more than the larger of |f_i| and the worst
  /// violation at z = 0 among the rows that row i depends on. docs/lcp.md has the allowances for
  /// rounding.
  T error = 0;

  explicit operator bool() const { return static_cast<bool>(status); }
};

namespace detail {
struct SoftLemke;

template <class X, int Size>
using Buffer = std::conditional_t<(Size < 0), std::vector<X>,
                                  std::array<X, static_cast<std::size_t>(Size < 0 ? 0 : Size)>>;
}  // namespace detail

/// With a Size, it takes problems of up to that many unknowns and never touches the heap. An
/// equation that cannot be solved for the free unknowns counts twice.
template <std::floating_point T = double, int Size = Eigen::Dynamic>
class Lemke {
 public:
  /// `matrix` is anything with rows(), cols() and (i, j); `vector` has size() and [i].
  template <class Matrix, class Offsets>
  LemkeResult<T> solve(const Matrix& matrix, const Offsets& vector,
                       const LemkeSettings<T>& settings = {}) {
    return solve_along(matrix, vector, settings, false,
                       [](auto... parts) { return Path(parts...); });
  }

  /// The last solve's answer, valid until the next; empty unless it succeeded.
  Eigen::Map<const Vector<T, Eigen::Dynamic>> z() const { return {numbers_.data(), size_}; }
  Eigen::Map<const Vector<T, Eigen::Dynamic>> w() const { return {numbers_.data() + size_, size_}; }

 private:
  friend detail::SoftLemke;
  using Reduction = detail::LcpReduction<T>;
  using Path = detail::LemkePath<T>;
  static constexpr bool fixed = Size >= 0;
  // Rounding can lead a path astray among nearly dependent rows; another one rarely meets the same.
  // The first two differ only in the scale of the rows.
  static constexpr int attempts = 8;
  static constexpr int own_sizes_attempt = 3;
  static constexpr int refinements = 3;

  /// `again` says that z() solves this very problem, so that the size of each row is known.
  template <class Matrix, class Offsets>
  LemkeResult<T> solve_along(const Matrix& matrix, const Offsets& vector,
                             const LemkeSettings<T>& settings, bool again, const auto& make_path) {
    size_ = 0;
    const int n = static_cast<int>(vector.size());
    if (matrix.rows() != n || matrix.cols() != n) return {{Code::bad_size}};
    if (settings.equations < 0 || settings.equations > n) return {{Code::bad_size}};
    if (settings.pivot_limit < 0 || !detail::finite_positive(settings.tolerance)) {
      return {{Code::bad_setting}};
    }
    const int room = fixed ? Size : n + settings.equations;
    if (n > room) return {{Code::out_of_storage}};
    if constexpr (!fixed) {
      numbers_.resize(numbers_for(room));
      indices_.resize(indices_for(room));
    }

    detail::BumpAllocator<T> numbers{numbers_.data()};
    detail::BumpAllocator<int> indices{indices_.data()};
    const std::span<T> z = numbers(n);
    const std::span<T> w = numbers(n);
    Reduction reduction(n, settings.equations, {numbers(Reduction::numbers(n)).data()},
                        {indices(Reduction::indices(n)).data()});
    for (int j = 0; j <= n; ++j) {
      for (int i = 0; i < n; ++i) {
        reduction.at(i, j) = j < n ? matrix(i, j) : vector[i];
        if (!detail::finite(reduction.at(i, j))) return {{Code::bad_value, i}};
      }
    }
    reduction.reduce();
    if (reduction.size() > room) return {{Code::out_of_storage}};

    detail::LcpCheck<T, Matrix, Offsets> check(
        matrix, vector, settings.equations, settings.tolerance, reduction,
        {numbers(3 * std::ptrdiff_t{n}).data()}, {indices(2 * std::ptrdiff_t{n}).data()});
    if (!detail::finite(check.violation())) return {{Code::out_of_range}};

    LemkeResult<T> result{.redundant_equations = reduction.redundant()};
    int contradiction =
        reduction.contradiction([&](int i) { return settings.tolerance * check.limit(i); });
    if (contradiction >= 0) {
      result.status = {Code::inconsistent, contradiction};
      return result;
    }

    const int m = reduction.size();
    const std::span<T> reduced_matrix = numbers(std::ptrdiff_t{m} * m);
    const std::span<T> reduced_vector = numbers(m);
    const std::span<T> reduced_z = numbers(m);
    const auto start = [&](std::span<const T> sizes) {
      reduction.write(reduced_matrix, reduced_vector, sizes);
      return make_path(reduced_matrix, reduced_vector, numbers, indices);
    };
    if (again) check.error(z, w, false);
    auto path = start(again ? check.sizes(false) : std::span<const T>());
    Code end = Code::ok;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      // A path cannot see rows far below the largest. The last z tells how large each one is,
      // though less well if it was on a ray.
      const bool odd = attempt % 2 == 1;
      if (odd || (attempt > 0 && end == Code::ok))
        path = start(check.sizes(attempt == own_sizes_attempt));
      const bool lenient = attempt > 1;
      const T slack =
          lenient ? settings.tolerance : minimum(settings.tolerance, 64 * detail::epsilon<T>);
      const T negligible = slack * (attempt == 0 && !again ? check.violation() : T(1)) / 4;
      end = path.follow(lenient ? attempt - 1 : 0, negligible, settings.pivot_limit, result.pivots);
      path.read(reduced_z);
      reduction.expand(reduced_z, z);
      for (int step = 0;; ++step) {
        result.error = check.error(z, w, lenient);
        // The check alone decides: a path that ends on a ray may yet stand at a solution.
        if (detail::at_most(result.error, settings.tolerance)) {
          result.status = {};
          size_ = n;
          return result;
        }
        if (step == refinements || end != Code::ok) break;
        reduction.refine(path, w, reduced_z, z);
      }
      if (attempt == 0 || end == Code::pivot_limit ||
          (attempt <= 2 && end == Code::ray_termination)) {
        result.status = {end == Code::ok ? Code::inaccurate : end};
      }
      if (end == Code::pivot_limit) break;
    }
    const std::span<const T> sizes = check.sizes(true);
    contradiction = reduction.contradiction([&](int i) { return settings.tolerance * sizes[i]; });
    if (result.status.code == Code::inaccurate && contradiction >= 0) {
      result.status = {Code::inconsistent, contradiction};
    }
    return result;
  }

  static constexpr std::size_t numbers_for(std::size_t n) {
    return n * n + 7 * n + Reduction::numbers(n) + Path::numbers(n);
  }
  static constexpr std::size_t indices_for(std::size_t n) {
    return 2 * n + Reduction::indices(n) + Path::indices(n);
  }

  detail::Buffer<T, fixed ? static_cast<int>(numbers_for(Size)) : -1> numbers_{};
  detail::Buffer<int, fixed ? static_cast<int>(indices_for(Size)) : -1> indices_{};
  int size_ = 0;
};

}  // namespace stiction
