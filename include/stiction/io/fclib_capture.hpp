// Any problem as a file, for replay: the local form, with W = J A⁻¹ J' + R and q = J v* + b. It
// holds for static bodies and locked axes too, which have no M.
#pragma once

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "stiction/io/fclib_problem.hpp"

namespace stiction::detail {

struct CapturedBlock {
  fclib::Block block;
  std::pair<int, std::size_t> place{};  ///< Blocks are written in this order.
  std::vector<double> bias{}, compliance{}, impulse{};
  /// Its rows of J and of (A⁻¹ J')', counted from its own first row.
  std::vector<Eigen::Triplet<double>> jacobian{}, response{};
};

/// Rows a contact if the standard format can hold these blocks, and 0 if not.
inline int standard_dimension(const std::vector<CapturedBlock>& all) {
  const fclib::Block* contact = nullptr;
  for (const CapturedBlock& captured : all) {
    const fclib::Block& block = captured.block;
    if (block.cone == fclib::cone_name<Free<>>) continue;
    if (contact == nullptr) contact = &block;
    const bool standard = block.cone == fclib::cone_name<Coulomb<>> ||
                          (block.cone == fclib::cone_name<Rolling<>> && block.rows < 6);
    if (!standard || block.cone != contact->cone || block.rows != contact->rows) return 0;
  }
  return contact == nullptr ? 3 : contact->rows;
}

inline fclib::File to_local_file(std::vector<CapturedBlock> all, Eigen::Index coordinates) {
  fclib::File file{.dimension = standard_dimension(all)};
  const auto bilateral = [&](const CapturedBlock& x) {
    return file.dimension != 0 && x.block.cone == fclib::cone_name<Free<>>;
  };
  std::sort(all.begin(), all.end(), [&](const CapturedBlock& a, const CapturedBlock& b) {
    return std::tuple(bilateral(a), a.place) < std::tuple(bilateral(b), b.place);
  });

  // A compliance acts as one more coordinate for each row.
  Mosaic jacobian;
  Mosaic response;
  std::vector<double> bias, impulse, mu, mu_r;
  int rows = 0;
  int total = 0;
  for (const CapturedBlock& x : all) {
    for (const auto& e : x.jacobian) jacobian.put(total + e.row(), e.col(), e.value());
    for (const auto& e : x.response) response.put(e.col(), total + e.row(), e.value());
    for (int k = 0; k < x.block.rows; ++k, ++total) {
      jacobian.put(total, static_cast<int>(coordinates) + total, 1.0);
      response.put(static_cast<int>(coordinates) + total, total, x.compliance[k]);
      bias.push_back(x.bias[k]);
      impulse.push_back(x.impulse[k]);
    }
    if (bilateral(x)) continue;
    rows = total;
    if (file.dimension == 0) {
      file.blocks.push_back(x.block);
    } else {
      mu.push_back(x.block.parameters[0]);
      if (x.block.cone == fclib::cone_name<Rolling<>>) mu_r.push_back(x.block.parameters[1]);
    }
  }
  const auto to_vector = [](const std::vector<double>& x) -> Eigen::VectorXd {
    return Eigen::Map<const Eigen::VectorXd>(x.data(), std::ssize(x));
  };
  const fclib::Matrix n =
      jacobian.matrix(total, coordinates + total) * response.matrix(coordinates + total, total);
  const int rest = total - rows;
  file.W = n.block(0, 0, rows, rows);
  file.V = n.block(0, rows, rows, rest);
  file.R = n.block(rows, rows, rest, rest);
  file.q = to_vector(bias).head(rows);
  file.s = to_vector(bias).tail(rest);
  file.mu = to_vector(mu);
  file.mu_r = to_vector(mu_r);
  if (std::ranges::any_of(impulse, [](double x) { return x != 0; })) {
    file.guesses.push_back(fclib::Equations(file).solution(to_vector(impulse)));
  }
  return file;
}

template <class Group, class X>
CapturedBlock capture_block(const Group& group, int place, const X& constraint) {
  CapturedBlock result{to_block(constraint.cone)};
  const auto& row = group.row(place);
  const auto compliance = row.with_compliance({}, Group::Rows::filled(1));
  const auto impulse = constraint.row_impulse();
  result.bias.assign(row.bias.entries, row.bias.entries + Group::dimension);
  result.compliance.assign(compliance.entries, compliance.entries + Group::dimension);
  result.impulse.assign(impulse.entries, impulse.entries + Group::dimension);
  const auto into = [](std::vector<Eigen::Triplet<double>>& list) {
    return [&list](const auto& entry) {
      for (int k = 0; k < Group::dimension; ++k) {
        list.emplace_back(k, entry.at, static_cast<double>(entry.values[k]));
      }
    };
  };
  group.entries(place, into(result.jacobian), into(result.response));
  return result;
}

/// Lays the problem out as a solve would. `place_of(kind, i)` orders the blocks.
template <class P>
fclib::File capture(P& problem, const auto& bodies, typename P::Number step, const auto& place_of) {
  using T = typename P::Number;
  const auto plan = plan_of(FixedPoint{K<Lower>, B<Trace>});
  Growing::Workspace workspace;
  SystemFor<P, std::remove_const_t<decltype(plan)>, T> system(workspace, plan.executor);
  Status status = finite_positive(step) ? problem.status() : Status{Code::bad_step};
  if (status) status = system.load(problem, bodies, step, false, plan.rule);
  check_status(status, "index");

  std::vector<CapturedBlock> all;
  for_each_index<P::ConstraintTypes::size>([&](auto kind) {
    const auto& group = hana::at_c<kind>(system.groups());
    const auto constraints = Inside::constraints<kind>(problem);
    for (std::size_t i = 0; i < constraints.size(); ++i) {
      all.push_back(capture_block(group, group.schedule.places[i], constraints[i]));
      all.back().place = {place_of(kind, i), i};
    }
    return Status{};
  });
  fclib::File file = to_local_file(std::move(all), std::ssize(system.state().changes()));
  if (std::is_same_v<typename P::Law, Relaxed>) file.math_info = "Posed under the relaxed law.";
  return file;
}

}  // namespace stiction::detail

namespace stiction::fclib {

/// The problem that solve(problem, bodies, {.step = step}) would solve; neither is changed. Blocks
/// come by constraint type, then as added, and the warm start is the first guess. Cones of one
/// type, Coulomb or Rolling without spin, make a standard file, in which free rows go last, as l.
template <detail::MatrixFree P, class Arrays>
File capture(P& problem, const Arrays& bodies, typename P::Number step) {
  return detail::capture(problem, detail::as_tuple<typename P::BodyTypes>(bodies), step,
                         [](int kind, std::size_t /*i*/) { return kind; });
}

/// The same for an AssembledProblem, whose blocks keep their order.
template <detail::Assembled P>
File capture(P& problem) {
  detail::check_status(problem.status(), "row");
  auto bodies = detail::Inside::bodies(problem);
  bodies[0].velocity = detail::Inside::free_velocity(problem);
  return detail::capture(
      detail::Inside::matrix_free(problem), std::tie(bodies), 1,
      [&](int kind, std::size_t i) { return detail::Inside::first_rows(problem)[kind][i]; });
}

}  // namespace stiction::fclib
