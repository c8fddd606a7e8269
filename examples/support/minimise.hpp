// libLBFGS behind one call.
#pragma once

#include <lbfgs.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace example {

/// Returns the loss at x, and writes its gradient. It may throw.
using Loss = std::function<double(std::span<const double> x, std::span<double> gradient)>;

/// It often ends on a line search that rounding has stopped, so judge its answer by the loss. With
/// no limit on iterations, give 0.
inline std::vector<double> minimise(const Loss& loss, const std::vector<double>& start,
                                    int max_iterations = 0) {
  struct Call {
    const Loss* loss;
    std::exception_ptr failure;
  } call{&loss, nullptr};
  const auto evaluate = [](void* self, const double* x, double* gradient, int count,
                           double /*step*/) {
    const auto size = static_cast<std::size_t>(count);
    try {
      return (*static_cast<Call*>(self)->loss)({x, size}, {gradient, size});
    } catch (...) {  // Nothing may be thrown through C.
      static_cast<Call*>(self)->failure = std::current_exception();
      std::fill_n(gradient, size, 0.0);
      return 0.0;
    }
  };
  const auto count = static_cast<int>(start.size());
  const std::unique_ptr<double, decltype(&lbfgs_free)> x(lbfgs_malloc(count), lbfgs_free);
  std::ranges::copy(start, x.get());
  // A loss has a kink wherever a stop moves to another step, so take the weak Wolfe condition.
  lbfgs_parameter_t settings;
  lbfgs_parameter_init(&settings);
  settings.linesearch = LBFGS_LINESEARCH_BACKTRACKING_WOLFE;
  settings.max_iterations = max_iterations;
  lbfgs(count, x.get(), nullptr, evaluate, nullptr, &call, &settings);
  if (call.failure) std::rethrow_exception(call.failure);
  return {x.get(), x.get() + count};
}

}  // namespace example
