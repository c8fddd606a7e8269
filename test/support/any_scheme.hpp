// One type for all the schemes, which spares the compiler a layout of the problem for each.
#pragma once

#include <cstdint>

#include "stiction/solvers/apgd.hpp"
#include "stiction/solvers/auto.hpp"

namespace test {

struct AnyScheme {
  enum Kind : std::uint8_t { sweeps, accelerated, apgd, admm, newton, automatic } kind;

  static constexpr auto scratch = stiction::Apgd::scratch + stiction::Newton::scratch;

  void iterate(auto& run) const {
    switch (kind) {
      case sweeps: return stiction::FixedPoint{}.iterate(run);
      case accelerated: return stiction::FixedPoint{stiction::momentum}.iterate(run);
      case apgd: return stiction::Apgd{}.iterate(run);
      case admm: return stiction::Admm{}.iterate(run);
      case newton: return stiction::Newton{}.iterate(run);
      case automatic: return stiction::Auto{}.iterate(run);
    }
  }
};

inline constexpr stiction::Vec every_scheme{AnyScheme::sweeps, AnyScheme::accelerated,
                                            AnyScheme::apgd,   AnyScheme::admm,
                                            AnyScheme::newton, AnyScheme::automatic};

}  // namespace test
