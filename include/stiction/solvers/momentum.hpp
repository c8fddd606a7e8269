#pragma once
namespace stiction::detail {
template <class System, bool>
struct Momentum {
  explicit Momentum(System&) {}
  void extrapolate(auto) {}
  void finish() {}
};
}  // namespace stiction::detail
