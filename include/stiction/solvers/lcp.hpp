// The LCP formulation of a time step: Coulomb's law with a polygon for each round cone, solved
// exactly by Lemke's algorithm. It stands wherever a scheme does, and the problem's law plays no
// part. lcp_builder.hpp has the equations, and lcp/softening.hpp picks among their solutions.
#pragma once

#include <cstdint>
#include <utility>

#include "stiction/solvers/detail/lcp/rows_of_problem.hpp"
#include "stiction/solvers/detail/lcp/softening.hpp"
#include "stiction/solvers/lcp_builder.hpp"
#include "stiction/solvers/lemke.hpp"
#include "stiction/solvers/solve.hpp"

namespace stiction {

enum class LcpForm : std::uint8_t { reduced, mixed };

namespace detail {

/// On success the model's rows hold their impulses.
template <class T>
Result<T> solve_by_pivoting(RowModel<T>& model, int directions, LcpForm form, int pivot_limit,
                            const Settings<T>& settings) {
  // F, and Lemke's three tables of its size.
  const auto size =
      static_cast<T>(LcpBuilder<T>::most_unknowns(model, directions, form == LcpForm::mixed));
  if (4 * size * size * T(sizeof(T)) > static_cast<T>(settings.memory_limit)) {
    return {{Code::out_of_storage}};
  }
  const T tolerance = maximum(settings.tolerance, tiny<T>);
  const LcpBuilder<T> builder(model, directions, form == LcpForm::mixed, tolerance);
  const LcpSystem<T>& system = builder.system;
  if (!system.status) return {system.status};
  Lemke<T> lemke;
  const auto result =
      lemke.solve(system.matrix, system.vector, {system.equations, pivot_limit, tolerance});
  if (!result) return {{result.status.code}, result.pivots};
  builder.apply(lemke.z().data());
  constexpr T give = SoftLemkePath<T>::give;
  if (!builder.slips_beside_idle_contact(lemke.z().data(), lemke.w().data(), give)) {
    return {{}, result.pivots, result.error};
  }
  // Redundant contacts leave the loads open, and with friction the motion too.
  const auto shared =
      SoftLemke::solve<T>(lemke, system.matrix, system.vector,
                          {system.equations, pivot_limit - result.pivots, tolerance},
                          builder.one_sided(), give * builder.load_ratio(lemke.z().data()));
  if (shared) builder.apply(lemke.z().data());
  return {{}, result.pivots + shared.pivots, shared ? shared.error : result.error};
}

}  // namespace detail

struct Lcp {
  /// The vertices of the polygon, the first along the first tangent. A Polygon cone keeps its own,
  /// and a planar contact has two.
  int directions = 8;
  LcpForm form = LcpForm::reduced;
  int pivot_limit = 100000;

  bool valid() const { return directions >= 3 && pivot_limit >= 0; }

  /// Bodies and impulses change only on success. The result counts pivots as sweeps, and its
  /// residual is the error that Lemke verified.
  template <class P, class Arrays, class T = typename P::Number>
  Result<T> solve(P& problem, Arrays&& bodies,  // NOLINT(*-missing-std-forward)
                  const Settings<typename P::Number>& settings) const {
    detail::RowsOfProblem<P> rows;
    const auto arrays = detail::arrays_of<typename P::BodyTypes>(bodies);
    if (const Status status = load(rows, problem, arrays, settings); !status) return {status};
    const Result<T> result =
        detail::solve_by_pivoting(rows.model, directions, form, pivot_limit, settings);
    if (!result.converged()) return result;
    rows.store_impulses(problem);
    rows.add_to_velocities(arrays, rows.model.change());
    return result;
  }

  /// The (F, f) that `solve` hands to Lemke, and which joints are redundant.
  template <class P, class Arrays, class T = typename P::Number>
  LcpSystem<T> assemble(P& problem, Arrays&& bodies,  // NOLINT(*-missing-std-forward)
                        const Settings<typename P::Number>& settings) const {
    detail::RowsOfProblem<P> rows;
    const auto arrays = detail::arrays_of<typename P::BodyTypes>(bodies);
    if (const Status status = load(rows, problem, arrays, settings); !status) return {status};
    detail::LcpBuilder<T> builder(rows.model, directions, form == LcpForm::mixed,
                                  settings.tolerance);
    return std::move(builder.system);
  }

 private:
  Status load(auto& rows, auto& problem, const auto& arrays, const auto& settings) const {
    const Status status = detail::check_settings(settings, *this);
    return status ? rows.load(problem, arrays, settings.step) : status;
  }
};

}  // namespace stiction
