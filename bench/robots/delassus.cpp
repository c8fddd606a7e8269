#include "robots/delassus.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <stdexcept>

#include "stiction/cones/coulomb.hpp"
#include "stiction/problem/assembled.hpp"
#include "stiction/solvers/solve.hpp"

namespace bench {

namespace st = stiction;

std::optional<Delassus> delassus_of(const mjModel* m, mjData* d, const Eigen::VectorXd& before,
                                    int contacts) {
  const double h = m->opt.timestep;
  Eigen::MatrixXd transposed = Eigen::MatrixXd::Zero(m->nv, 3L * contacts);
  Delassus problem{{}, Eigen::VectorXd::Zero(3L * contacts), Eigen::VectorXd(contacts)};
  Eigen::MatrixX3d jacobian(m->nv, 3);
  long found = 0;
  for (int i = 0; i < d->ncon && found < contacts; ++i) {
    const mjContact& contact = d->contact[i];
    if (contact.efc_address < 0 || contact.dim < 3) continue;
    for (int end = 0; end < 2; ++end) {
      mj_jac(m, d, jacobian.data(), nullptr, contact.pos, m->geom_bodyid[contact.geom[end]]);
      transposed.middleCols<3>(3 * found) +=
          (end == 0 ? -1 : 1) * jacobian.lazyProduct(Eigen::Matrix3d(contact.frame));
    }
    problem.r[3 * found] = std::max(contact.dist - contact.includemargin, 0.0) / h;
    problem.friction[found++] = contact.friction[0];
  }
  if (found < contacts) return {};
  Eigen::MatrixXd response(m->nv, 3 * found);
  mj_solveM(m, d, response.data(), transposed.data(), 3 * contacts);
  const Eigen::VectorXd free = before + h * Eigen::Map<Eigen::VectorXd>(d->qacc_smooth, m->nv);
  problem.n = transposed.transpose().lazyProduct(response);
  problem.r += transposed.transpose().lazyProduct(free);
  return problem;
}

DelassusTimes time_solves(const std::vector<Delassus>& problems, double tolerance, int rounds) {
  using Clock = std::chrono::steady_clock;
  st::AssembledProblem<st::Coulomb<>, st::Exact> assembled;
  const auto pass = [&](const auto& scheme) {
    const auto start = Clock::now();
    for (const Delassus& problem : problems) {
      assembled.clear();
      assembled.assign(problem.n, problem.r);
      for (const double friction : problem.friction) assembled.add(st::Coulomb<>{friction});
      const st::Result<> result = st::solve(assembled, {.tolerance = tolerance}, scheme);
      if (!result.converged()) throw std::runtime_error(result.status.message());
    }
    return std::chrono::duration<double>(Clock::now() - start).count() /
           static_cast<double>(problems.size());
  };
  constexpr double never = std::numeric_limits<double>::infinity();
  DelassusTimes least{never, never};
  for (int round = 0; round < rounds; ++round) {
    least.dense = std::min(least.dense, pass(st::Auto::with(st::dense_delassus)));
    least.never_dense = std::min(least.never_dense, pass(st::Auto::with(st::never_dense)));
  }
  return least;
}

}  // namespace bench
