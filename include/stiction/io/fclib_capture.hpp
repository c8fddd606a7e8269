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

/// Where a block of the problem goes in the file.
struct FileBlock {
  fclib::Block block;
  std::pair<int, std::size_t> place{};  ///< Blocks are written in this order.
  int number = 0;                       ///< Among the BlockRows.
  std::vector<double> impulse{};
};

/// Rows a contact if the standard format can hold these blocks, and 0 if not.
inline int standard_dimension(const std::vector<FileBlock>& all) {
  const fclib::Block* contact = nullptr;
  for (const FileBlock& captured : all) {
    const fclib::Block& block = captured.block;
    if (block.cone == fclib::cone_name<Free<>>) continue;
    if (contact == nullptr) contact = &block;
    const bool standard = (block.cone == fclib::cone_name<Coulomb<>> && block.rows <= 3) ||
                          (block.cone == fclib::cone_name<Rolling<>> && block.rows < 6);
    if (!standard || block.cone != contact->cone || block.rows != contact->rows) return 0;
  }
  return contact == nullptr ? 3 : contact->rows;
}

template <class T, int D>
fclib::File to_local_file(std::vector<FileBlock> all, const BlockRows<T, D>& exported) {
  fclib::File file{.dimension = standard_dimension(all)};
  const auto bilateral = [&](const FileBlock& x) {
    return file.dimension != 0 && x.block.cone == fclib::cone_name<Free<>>;
  };
  std::sort(all.begin(), all.end(), [&](const FileBlock& a, const FileBlock& b) {
    return std::tuple(bilateral(a), a.place) < std::tuple(bilateral(b), b.place);
  });

  TripletBuilder entries;
  std::vector<int> firsts(all.size());
  std::vector<double> bias, impulse, mu, mu_r;
  int rows = 0;
  int total = 0;
  for (const FileBlock& x : all) {
    const auto& block = exported.blocks[x.number];
    firsts[x.number] = total;
    for (int k = 0; k < block.rows; ++k, ++total) {
      entries.put(total, total, static_cast<double>(block.compliance[k]));
      bias.push_back(static_cast<double>(block.bias[k]));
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
  for_each_delassus_tile<Mat<double, D>>(exported, [&](int i, int j, const Mat<double, D>& tile) {
    for (int r = 0; r < exported.blocks[i].rows; ++r) {
      for (int c = 0; c < exported.blocks[j].rows; ++c) {
        entries.put(firsts[i] + r, firsts[j] + c, tile[r][c]);
      }
    }
  });
  const fclib::Matrix n = entries.matrix(total, total);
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

/// Packs the problem as a solve would. `place_of(kind, i)` orders the blocks.
template <class P>
fclib::File capture(P& problem, const auto& bodies, typename P::Number step, const auto& place_of) {
  using T = typename P::Number;
  HeapArena memory;
  RowsOperator<P> delassus({memory.arena, {}});
  Status status = finite_positive(step) ? problem.status() : Status{Code::bad_step};
  if (status) status = delassus.load(problem, bodies, step);
  check_status(status, "index");
  const BlockRows<T, decltype(delassus)::most_rows> exported(memory.arena, delassus);
  if (memory.arena.failed()) throw std::bad_alloc();

  std::vector<FileBlock> all;
  for_each_index<P::ConstraintTypes::size>([&](auto kind) {
    const auto constraints = Inside::constraints<kind>(problem);
    for (std::size_t i = 0; i < constraints.size(); ++i) {
      const auto impulse = constraints[i].row_impulse();
      all.push_back({to_block(constraints[i].cone),
                     {place_of(kind, i), i},
                     static_cast<int>(all.size()),
                     {std::begin(impulse.entries), std::end(impulse.entries)}});
    }
    return Status{};
  });
  fclib::File file = to_local_file(std::move(all), exported);
  if (P::Law::convex) file.math_info = "Posed under the relaxed law.";
  return file;
}

}  // namespace stiction::detail

namespace stiction::fclib {

/// The problem that solve(problem, bodies, {.step = step}) would solve; neither is changed. Blocks
/// come by constraint type, then as added, and the warm start is the first guess. Cones of one
/// type, Coulomb or Rolling without spin, make a standard file, in which free rows go last, as l.
template <detail::MatrixFree P, class Arrays>
File capture(P& problem, const Arrays& bodies, typename P::Number step) {
  return detail::capture(problem, detail::arrays_of<typename P::BodyTypes>(bodies), step,
                         [](int kind, std::size_t /*i*/) { return kind; });
}

/// The same for an AssembledProblem, whose blocks keep their order.
template <detail::Assembled P>
File capture(P& problem) {
  detail::check_status(problem.status(), "row");
  auto bodies = detail::Inside::bodies(problem);
  return detail::capture(
      detail::Inside::matrix_free(problem), std::tie(bodies), 1,
      [&](int kind, std::size_t i) { return detail::Inside::first_rows(problem)[kind][i]; });
}

}  // namespace stiction::fclib
