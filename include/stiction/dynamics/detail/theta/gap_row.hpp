// How a gap becomes the bias and the compliance of a contact's first row.
//
// Positions move with θ_vq v + (1 − θ_vq) v₀, so part of a gap's change is settled before the step.
// The gap that counts is ψ = φ + h (1 − θ_vq) u_n, which changes by exactly h u_n a step for every
// θ_vq. With φ in its place, a rigid impact would first sink in and then rebound.
//
// A rigid contact in overlap is only kept from closing further, which v = 0 always does, and
// push_out.hpp removes the overlap. The exception is what a loaded contact gains in a step along a
// curve. That has to turn the velocity, or the body would lose energy.
#pragma once

#include <optional>

#include "stiction/dynamics/generalised_contact.hpp"

namespace stiction::detail {

/// Row 0 of J v.
template <class T>
T first_rate(const auto& jacobian, const T* velocity) {
  T sum = 0;
  for (const auto& entry : jacobian) sum += entry.column[0] * velocity[entry.coordinate];
  return sum;
}

template <class T>
struct GapRow {
  /// v₀, and its share in the change of position.
  struct Start {
    const T* velocity = nullptr;
    T weight = 0;
  };

  std::optional<T> gap;
  ContactSpring<T> spring;
  T scale, bias, compliance;  ///< The latter two are scaled already.
  T max_push_speed, slop;
  bool pulls;  ///< Whether an open gap is an error too.

  T counted = 0;   ///< ψ, scaled.
  T overlap = 0;   ///< What is left to the push, and then what that has left.
  T gap_rate = 0;  ///< ∂b_n / ∂gap

  /// Whether it is a rigid contact or limit.
  bool stops() const { return gap && !pulls && !finite(spring.stiffness); }

  /// `left` is the overlap that the last step has left, if the row bore a force there.
  void prepare(auto& block, const auto& jacobian, const auto& scales, const T* free_velocity,
               Start start, T left, T step) {
    counted = scale * gap.value_or(0);
    if (gap && start.weight > 0)
      counted += step * start.weight * (bias + first_rate(jacobian, start.velocity));
    const T uncapped = spring.bias(counted, step);
    T push = uncapped;
    if (!finite(spring.stiffness) && finite(max_push_speed)) {
      const T most = scale * max_push_speed;
      push = maximum(pulls ? minimum(push, most) : push, -most);
    }
    gap_rate = gap && push == uncapped ? spring.bias(scale, step) : 0;
    overlap = 0;
    if (stops() && counted <= 2 * slop) {
      const T closing = -step * (bias + first_rate(jacobian, free_velocity));
      if (cannot_open(jacobian, scales)) {
        push = wide_open;
        gap_rate = 0;
      } else if (counted >= -slop) {
        push = spring.bias(open_part(counted, slop), step);
        if (slop > 0) gap_rate *= counted > slop ? 2 : 0;
      } else if (!(left <= settled * closing && -counted <= 2 * closing)) {
        overlap = -counted;
        push = gap_rate = 0;
      }
    }
    block.bias[0] = bias + push;
    block.compliance[0] = compliance + scale * scale * spring.compliance(step);
  }

 private:
  /// As a share of a step's free travel: an old overlap that is as good as gone.
  static constexpr T settled = T(1e-3);
  static constexpr T wide_open = T(1e6);
  /// In radians: a slider is this parallel to a floor that it was meant to be parallel to.
  static constexpr T least_slope = T(3e-3);

  /// Whether the joints let it slide, but neither open nor close. Any normal force would do for it
  /// then, so it gets none.
  static bool cannot_open(const auto& jacobian, const auto& scales) {
    // Each coordinate has its own unit, so they are judged one by one.
    T largest = 0, opening = 0;
    for (const auto& entry : jacobian) {
      T slide = 0;
      for (int k = 1; k < minimum(static_cast<int>(entry.column.size()), 3); ++k)
        slide += scales[k] > 0 ? absolute(entry.column[k]) / scales[k] : 0;
      const T normal = absolute(entry.column[0]);
      if (normal > least_slope * scales[0] * slide) opening = maximum(opening, normal);
      largest = maximum(largest, scales[0] * slide);
    }
    return opening <= 100 * epsilon<T> * largest;
  }
};

}  // namespace stiction::detail
