// The B of a whole mechanism: between two sweeps, the rows of each one are solved together.
#pragma once

#include <type_traits>

#include "stiction/solvers/detail/mechanisms/mechanism_solver.hpp"
#include "stiction/solvers/detail/passes/pass.hpp"

namespace stiction::detail {

template <class N, class T = typename N::Number>
class MechanismPass {
 public:
  MechanismPass(auto& run, const auto& /*wishes*/) {
    if (!run.running()) return;
    if constexpr (requires { run.mechanisms; }) {
      if (run.mechanisms != nullptr) {
        solver_ = *run.mechanisms;
        return;
      }
    }
    solver_ = {run.delassus().arena(), run.delassus()};
  }
  T correct(const auto& /*run*/) const { return solver_.solve_live(); }

 private:
  MechanismSolver<N, T> solver_;
};

struct SolvingMechanisms {
  template <class Run, class Wishes>
  using InLoop =
      std::conditional_t<Wishes::mechanisms, MechanismPass<typename Run::Operator>, NoPass>;
};

}  // namespace stiction::detail
