// The library's sparse and dense LU beside Eigen's, on the matrices of Newton's method.
#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <benchmark/benchmark.h>

#include <Eigen/LU>
#include <Eigen/SparseLU>
#include <list>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "stiction/bodies/rigid.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/solve.hpp"
#include "support/rounds.hpp"
#include "support/scene.hpp"

namespace {

namespace st = stiction;
namespace detail = stiction::detail;
using detail::Space;
using Field = std::vector<st::Vec<double, 3>>;

detail::BlockRows<double, 3> rows_of(const bench::Scene& scene, detail::Arena& arena) {
  using Rigid = st::Body<st::RigidMass<>>;
  using Touch = st::Contact<st::Coulomb<>>;
  using detail::to_eigen;
  std::vector<Rigid> bodies;
  bodies.reserve(scene.bodies.size());
  for (const bench::Body& body : scene.bodies) {
    bodies.push_back({st::RigidMass<>::principal(body.mass, to_eigen(body.moments))});
  }
  st::Problem<Rigid, Touch, st::Relaxed> problem;
  for (const bench::Contact& c : scene.contacts) {
    problem.add(Touch{c.a, c.b, to_eigen(c.normal), to_eigen(c.arm_a), to_eigen(c.arm_b)});
  }
  detail::RowsOperator<decltype(problem)> delassus({arena, {}});
  const st::Status status = delassus.load(problem, std::tie(bodies), scene.step);
  if (!status) throw std::runtime_error(status.message());
  return {arena, delassus};
}

/// I + G with every contact sticking, analysed by both libraries. A round factorises and solves.
class Contest {
 public:
  Contest(const bench::Scene& scene, Space space)
      : dense_(space == Space::dense),
        rows_(rows_of(scene, memory_.arena)),
        blocks_(rows_.size(), {detail::identity<double, 3>(), detail::identity<double, 3>()}),
        b_(Eigen::VectorXd::LinSpaced(3L * rows_.size(), -1, 1)),
        sparse_(b_.size(), b_.size()) {
    detail::SparseDelassus<st::Mat<double, 3>> g;
    if (!ours_.analyse(rows_, budget_, memory_.arena, space) || !ours_.allocate() ||
        !g.form(memory_.arena, rows_, 1L << 32U)) {
      throw std::runtime_error("out of memory");
    }
    std::vector<Eigen::Triplet<double>> entries;
    for (int i = 0, e = 0; i < rows_.size(); ++i) {
      for (const int j : g.columns[i]) {
        for (int k = 0; k < 9; ++k) {
          const double one = i == j && k % 4 == 0 ? 1 : 0;
          entries.emplace_back(3 * i + k / 3, 3 * j + k % 3, one + g.tiles[e][k / 3][k % 3]);
        }
        ++e;
      }
    }
    sparse_.setFromTriplets(entries.begin(), entries.end());
    if (dense_) full_ = sparse_;
    sparse_lu_.analyzePattern(sparse_);

    ours();
    eigen();
    const Eigen::Map<const Eigen::VectorXd> x(x_[0].entries, b_.size());
    if (!x.isApprox(y_, 1e-8)) throw std::runtime_error("the two solutions differ");
  }

  void ours() {
    x_.resize(rows_.size());
    for (int k = 0; k < b_.size(); ++k) x_[k / 3][k % 3] = b_[k];
    if (!ours_.factorise(blocks_)) throw std::runtime_error("a singular matrix");
    ours_.solve(x_);
  }
  void eigen() {
    if (dense_) {
      y_ = dense_lu_.compute(full_).solve(b_);
    } else {
      sparse_lu_.factorize(sparse_);
      y_ = sparse_lu_.solve(b_);
    }
  }

 private:
  bool dense_;
  detail::Budget budget_;
  detail::HeapArena memory_;
  detail::BlockRows<double, 3> rows_;
  std::vector<detail::Coefficients<double, 3>> blocks_;
  detail::LinearSolver<double, 3, 0> ours_;
  Field x_;
  Eigen::VectorXd b_, y_;
  Eigen::SparseMatrix<double> sparse_;
  Eigen::MatrixXd full_;
  Eigen::SparseLU<Eigen::SparseMatrix<double>> sparse_lu_;
  Eigen::PartialPivLU<Eigen::MatrixXd> dense_lu_;
};

void compare() {
  std::list<Contest> contests;
  std::vector<std::string> names;
  const auto add = [&](const std::string& name, const bench::Scene& scene, Space space) {
    Contest* const contest = &contests.emplace_back(scene, space);
    names.push_back(name);
    for (const bool ours : {true, false}) {
      const std::string entry = name + (ours ? "/ours" : "/eigen");
      benchmark::RegisterBenchmark(entry.c_str(), [=](benchmark::State& state) {
        while (state.KeepRunning()) ours ? contest->ours() : contest->eigen();
      });
    }
  };
  add("dense_12_rows", bench::box_stacks(1, 1), Space::dense);
  add("dense_24_rows", bench::box_stacks(1, 2), Space::dense);
  add("sparse_stack", bench::box_stacks(1, 16), Space::constraints);
  add("sparse_pile", bench::lattice_pile(6, 4), Space::constraints);
  bench::run_rounds();
  for (const std::string& name : names) {
    bench::print_figure(name + "_vs_eigen", bench::least_seconds(name + "/eigen") /
                                                bench::least_seconds(name + "/ours"));
  }
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_main(argc, argv, {"--benchmark_repetitions=7", "--benchmark_min_time=0.1"},
                         compare);
}
