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
  /// The largest |w_i| of an equation or |min(z_i, w_i)| of another row, relative to the larger of
  /// |f_i| and the worst violation at z = 0, after rows and columns are scaled to order 1.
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
    return solve_along(matrix, vector, settings, [](auto... parts) { return Path(parts...); });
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
  static constexpr int attempts = 6;

  template <class Matrix, class Offsets>
  LemkeResult<T> solve_along(const Matrix& matrix, const Offsets& vector,
                             const LemkeSettings<T>& settings, const auto& make_path) {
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

    T violation = detail::tiny<T>;
    for (int i = 0; i < n; ++i) {
      const T miss = i < settings.equations ? absolute(vector[i]) : -vector[i];
      violation = maximum(miss * reduction.row_scale(i), violation);
    }
    if (!detail::finite(violation)) return {{Code::out_of_range}};

    const auto error = [&] {
      for (int i = 0; i < n; ++i) w[i] = vector[i];
      for (int j = 0; j < n; ++j) {
        for (int i = 0; i < n && !detail::is_zero(z[j]); ++i) w[i] += matrix(i, j) * z[j];
      }
      T worst = 0;
      for (int i = 0; i < n; ++i) {
        if (!detail::finite(z[i]) || !detail::finite(w[i])) return detail::huge<T>;
        const T scale = reduction.row_scale(i);
        const T miss = i < settings.equations
                           ? w[i] * scale
                           : minimum(z[i] / reduction.column_scale(i), w[i] * scale);
        worst = maximum(absolute(miss) / maximum(absolute(vector[i]) * scale, violation), worst);
      }
      return worst;
    };

    LemkeResult<T> result{.redundant_equations = reduction.redundant()};
    const int contradiction = reduction.contradiction(settings.tolerance * violation);
    if (contradiction >= 0) {
      result.status = {Code::inconsistent, contradiction};
      return result;
    }

    const int m = reduction.size();
    const std::span<T> reduced_matrix = numbers(std::ptrdiff_t{m} * m);
    const std::span<T> reduced_vector = numbers(m);
    const std::span<T> reduced_z = numbers(m);
    reduction.write(reduced_matrix, reduced_vector);
    auto path = make_path(reduced_matrix, reduced_vector, numbers, indices);
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const T slack =
          attempt == 0 ? minimum(settings.tolerance, 64 * detail::epsilon<T>) : settings.tolerance;
      const Code end =
          path.follow(attempt, slack * violation / 4, settings.pivot_limit, result.pivots);
      path.read(reduced_z);
      reduction.expand(reduced_z, z);
      result.error = error();
      // The check alone decides: a path that ends on a ray may yet stand at a solution.
      if (detail::at_most(result.error, settings.tolerance)) {
        result.status = {};
        size_ = n;
        break;
      }
      if (attempt == 0 || end == Code::pivot_limit) {
        result.status = {end == Code::ok ? Code::inaccurate : end};
      }
      if (end == Code::pivot_limit) break;
    }
    return result;
  }

  static constexpr std::size_t numbers_for(std::size_t n) {
    return n * n + 4 * n + Reduction::numbers(n) + Path::numbers(n);
  }
  static constexpr std::size_t indices_for(std::size_t n) {
    return Reduction::indices(n) + Path::indices(n);
  }

  detail::Buffer<T, fixed ? static_cast<int>(numbers_for(Size)) : -1> numbers_{};
  detail::Buffer<int, fixed ? static_cast<int>(indices_for(Size)) : -1> indices_{};
  int size_ = 0;
};

}  // namespace stiction
