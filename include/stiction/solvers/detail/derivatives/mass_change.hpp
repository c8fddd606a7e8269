// How the numbers of a mass layout enter A⁻¹ p: for a change of them, and the transpose of that.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "stiction/bodies/dense.hpp"
#include "stiction/solvers/detail/derivatives/linear_cone.hpp"

namespace stiction::detail {

/// A⁻¹ p on jets, whose slopes are seed(k) for the layout's k-th number.
template <int Slopes, class Mass, class T, int Dof>
Mat<T, Dof, Slopes> response_slopes(const Mass& mass, const Vec<T, Dof>& impulse,
                                    const auto& seed) {
  using J = Jet<T, Slopes>;
  const auto numbers = numbers_of<T>(mass);
  typename Mass::template With<J> varied{};
  for (int k = 0; k < numbers_in<Mass, T>; ++k) {
    const J number{numbers[k], seed(k)};
    std::memcpy(reinterpret_cast<std::byte*>(&varied) + k * sizeof(J), &number, sizeof(J));
  }
  return slopes(varied.respond(converted<J>(impulse)));
}

/// d(A⁻¹) p
template <class Mass, class T, int Dof>
Vec<T, Dof> push_mass(const Mass& mass, const Mass& change, const Vec<T, Dof>& impulse) {
  const auto seeds = numbers_of<T>(change);
  if (is_zero(magnitude(seeds))) return {};
  return times(response_slopes<1>(mass, impulse, [&](int k) { return Vec{seeds[k]}; }), Vec{T(1)});
}

/// The gradient of g'A⁻¹ p.
template <class Mass, class T, int Dof>
void pull_mass(const Mass& mass, Mass& change, const Vec<T, Dof>& impulse,
               const Vec<T, Dof>& gradient) {
  // So many numbers at a time that the layout over jets stays small.
  constexpr int count = numbers_in<Mass, T>, room = 256;
  constexpr int most = (std::max)(1, (std::min)(count, room / (count + 1)));
  for (int first = 0; first < count; first += most) {
    const auto seed = [&](int k) { return unit<T, most>(k - first); };
    const auto part = transposed_times(response_slopes<most>(mass, impulse, seed), gradient);
    for (int k = 0; k < most && first + k < count; ++k) set_number(change, first + k, part[k]);
  }
}

// A DenseMass has A⁻¹ itself for its numbers, and is too large to copy.

template <class T, int Dof>
Vec<T, Dof> push_mass(const DenseMass<T, Dof>& /*mass*/, const DenseMass<T, Dof>& change,
                      const Vec<T, Dof>& impulse) {
  return change.respond(impulse);
}
template <class T, int Dof>
void pull_mass(const DenseMass<T, Dof>& /*mass*/, DenseMass<T, Dof>& change,
               const Vec<T, Dof>& impulse, const Vec<T, Dof>& gradient) {
  for (int i = 0; i < Dof; ++i) change.inverse[i] = gradient[i] * impulse;
}

}  // namespace stiction::detail
