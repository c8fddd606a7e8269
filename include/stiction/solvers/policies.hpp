// The named policies of FixedPoint. They go in any order, and each has a default.
//
//   omega<1.2>   Omega{w}   HalvedOmega{w}    ω: at compile time, at run time, or safeguarded
//   lambda<0.9>  Lambda{l}                    λ in (0, 1]
//   B<Trace>     B<Constant<>>(0.5)           see steps.hpp
//   K<Lower>     K<Blocks>(32)                see order.hpp
//   dense_delassus   never_dense              whether N is formed; by default, if it is small
//   projection<Metric>   executor<Serial>   width<1>   momentum   float_first
//   pass(mine)   bare
#pragma once

#include <cstdint>
#include <type_traits>

#include "stiction/core/detail/tuple.hpp"

namespace stiction {

namespace detail {

struct OmegaRole {};
struct LambdaRole {};
struct StepRole {};
struct OrderRole {};
struct ProjectionRole {};
struct ExecutorRole {};
struct WidthRole {};
struct MomentumRole {};
struct FormRole {};

struct PassRole {};
template <class Pass>
struct OwnPass {
  using Role = PassRole;
  Pass pass;
};
struct Factorises {
  using Role = Factorises;
};
struct FloatFirst {
  using Role = FloatFirst;
};

/// A double as a template argument, which not every compiler takes bare.
struct Real {
  double value;
  constexpr Real(double x) : value(x) {}  // NOLINT(*-explicit-*)
};

template <class TheRole, Real X>
struct Known {
  using Role = TheRole;
  static constexpr double value = X.value;
};

template <class TheRole, class Policy>
struct Named {
  using Role = TheRole;
  Policy policy{};

  /// The same policy, made from these arguments.
  template <class... Arguments>
  STICTION_DEVICE constexpr Named operator()(Arguments... arguments) const {
    return {Policy{arguments...}};
  }
};

template <int W>
struct Width {
  using Role = WidthRole;
  static constexpr int value = W;
};

template <bool On>
struct MomentumSwitch {
  using Role = MomentumRole;
  static constexpr bool value = On;
};

enum class DelassusForm : std::uint8_t { by_size, dense, matrix_free };

template <DelassusForm Form>
struct FormSwitch {
  using Role = FormRole;
  static constexpr DelassusForm value = Form;
};

/// The policy given for a role, or the default.
template <class Role, class Default, int... I, class... Policies>
STICTION_DEVICE constexpr auto pick(
    const TupleOf<std::integer_sequence<int, I...>, Policies...>& policies,
    const Default& otherwise) {
  constexpr int count = (std::is_same_v<typename Policies::Role, Role> + ... + 0);
  static_assert(count <= 1, "stiction: a policy is named twice");
  if constexpr (count == 1) {
    return item<((std::is_same_v<typename Policies::Role, Role> ? I : 0) + ...)>(policies);
  } else {
    return otherwise;
  }
}

/// The user's passes among the policies from the I-th on, after those `found`.
template <int I = 0, class Policies, class... Found>
auto own_passes(const Policies& policies, const Found&... found) {
  if constexpr (I == Policies::size) {
    return Tuple<Found...>{{found}...};
  } else if constexpr (requires { item<I>(policies).pass; }) {
    return own_passes<I + 1>(policies, found..., item<I>(policies).pass);
  } else {
    return own_passes<I + 1>(policies, found...);
  }
}

}  // namespace detail

template <detail::Real Value>
inline constexpr detail::Known<detail::OmegaRole, Value> omega{};

template <class T>
struct Omega {
  using Role = detail::OmegaRole;
  T value;
};
template <class T>
Omega(T) -> Omega<T>;

/// ω starts at `value`. A sweep that breaks assumption A3 is undone, and redone with half the ω.
template <class T>
struct HalvedOmega {
  using Role = detail::OmegaRole;
  static constexpr bool halved = true;
  T value;
};
template <class T>
HalvedOmega(T) -> HalvedOmega<T>;

template <detail::Real Value>
inline constexpr detail::Known<detail::LambdaRole, Value> lambda{};

template <class T>
struct Lambda {
  using Role = detail::LambdaRole;
  T value;
};
template <class T>
Lambda(T) -> Lambda<T>;

template <class Rule>
inline constexpr detail::Named<detail::StepRole, Rule> B{};

template <class Order>
inline constexpr detail::Named<detail::OrderRole, Order> K{};

template <class Policy>
inline constexpr detail::Named<detail::ProjectionRole, Policy> projection{};

template <class Policy>
inline constexpr detail::Named<detail::ExecutorRole, Policy> executor{};

/// The lanes in a batch of the coloured order. By default, a whole register.
template <int Lanes>
inline constexpr detail::Width<Lanes> width{};

/// Accelerates the sweep. See detail/passes/momentum.hpp.
inline constexpr detail::MomentumSwitch<true> momentum{};

/// A large problem in double takes its early sweeps in float. See detail/sweep/float_start.hpp.
inline constexpr detail::FloatFirst float_first{};

/// The paper's iteration and nothing else: list order, no islands, no passes and no clock. It stops
/// on each constraint's own error. See detail/bare.hpp.
struct Bare {
  using Role = Bare;
};
inline constexpr Bare bare{};

/// After each sweep, a copy of `mine` is called with a BetweenSweeps&.
template <class Pass>
constexpr detail::OwnPass<Pass> pass(const Pass& mine) {
  return {mine};
}

/// N is formed once for each solve, and swept in list order, whatever the problem's size.
inline constexpr detail::FormSwitch<detail::DelassusForm::dense> dense_delassus{};
/// N is never formed.
inline constexpr detail::FormSwitch<detail::DelassusForm::matrix_free> never_dense{};

}  // namespace stiction
