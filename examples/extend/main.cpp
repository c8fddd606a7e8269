// Extends the library in seven ways, and holds each against a closed form.
#include <cmath>
#include <stdexcept>
#include <string>

#include "body_arrays.hpp"
#include "cone.hpp"
#include "glm_body.hpp"
#include "jacobian.hpp"
#include "pass.hpp"
#include "step_rule.hpp"
#include "support/output.hpp"
#include "support/program.hpp"
#include "tbb_executor.hpp"
#include "threaded_step.hpp"

namespace {

void check(const std::string& name, double error, double most = 1e-5) {
  example::print_figure(name, error);
  if (!(error <= most)) throw std::runtime_error(name + " is above " + example::to_text(most));
}

/// A colour is shared out only if it holds more than 256 constraints, hence the many rows.
double error_on_threads(int threads) {
  tbb::task_arena arena(threads);
  return body_arrays_error(10'000, stiction::FixedPoint{stiction::executor<Tbb>(&arena)});
}

void check_every_way(const std::string& /*folder*/) {
  using stiction::B, stiction::FixedPoint;
  check("glm_body_error", glm_body_error(), 0.01);  // In float.
  check("body_arrays_error", body_arrays_error(1, FixedPoint{}));
  check("cone_error", cone_error());
  check("jacobian_error", jacobian_error());
  check("step_rule_error", body_arrays_error(1, FixedPoint{B<Frobenius>}));
  example::print_figure("column_speed_without_pass", column_speed(FixedPoint{}));
  check("column_speed_with_pass", column_speed(FixedPoint{stiction::pass(CarryDown{})}));
  const double threaded = error_on_threads(tbb::task_arena::automatic);
  check("tbb_error", threaded);
  check("tbb_change_from_one_thread", std::abs(threaded - error_on_threads(1)), 0);
  tbb::task_arena arena;
  check("tbb_step_error", threaded_step_error(10'000, Tbb{&arena}));
}

}  // namespace

int main(int argc, char** argv) {
  return example::Program("extend", "Extends the library in seven ways, and checks each.")
      .run(argc, argv, check_every_way);
}
