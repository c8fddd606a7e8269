// Each solve runs in a process that ends soon after, so nothing given to Siconos is freed.
#include "fclib/siconos.hpp"

#include <FrictionContactProblem.h>
#include <Friction_cst.h>
#include <GlobalFrictionContactProblem.h>
#include <NonSmoothDrivers.h>
#include <NumericsMatrix.h>
#include <NumericsSparseMatrix.h>
#include <RollingFrictionContactProblem.h>
#include <SolverOptions.h>
#include <SparseBlockMatrix.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <memory>

#include "stiction/io/fclib_equations.hpp"

namespace bench {
namespace {

using stiction::fclib::File;
using stiction::fclib::Matrix;

/// Only the time cap ends a solve that makes progress.
constexpr int many_iterations = 100000000;

template <class X>
X* allocate(std::size_t count) {
  return static_cast<X*>(std::calloc(count + 1, sizeof(X)));
}

double* copy_of(const Eigen::VectorXd& x) {
  auto* const copy = allocate<double>(x.size());
  std::copy_n(x.data(), x.size(), copy);
  return copy;
}

void for_each_entry(const Matrix& a, const auto& use) {
  for (int j = 0; j < a.cols(); ++j) {
    for (Matrix::InnerIterator it(a, j); it; ++it) use(it.index(), j, it.value());
  }
}

/// Compressed columns.
NumericsMatrix* compressed(const Matrix& a) {
  NumericsMatrix* const result =
      NM_create(NM_SPARSE, static_cast<int>(a.rows()), static_cast<int>(a.cols()));
  NM_triplet_alloc(result, a.nonZeros() + 1);
  result->matrix2->origin = NSM_TRIPLET;
  for_each_entry(a, [&](int i, int j, double x) { NM_zentry(result, i, j, x, 0); });
  NM_csc(result);
  return result;
}

/// Rows of dense blocks.
NumericsMatrix* blocked(const Matrix& a, int size) {
  const int count = static_cast<int>(a.rows()) / size;
  std::map<std::pair<int, int>, double*> blocks;
  const auto block = [&](int i, int j) {
    double*& entries = blocks[{i, j}];
    if (entries == nullptr) entries = allocate<double>(static_cast<std::size_t>(size) * size);
    return entries;
  };
  for (int i = 0; i < count; ++i) block(i, i);
  for_each_entry(a, [&](int i, int j, double x) {
    if (x != 0) block(i / size, j / size)[j % size * size + i % size] = x;
  });

  SparseBlockStructuredMatrix& m = *SBM_new();
  m.blocknumber0 = m.blocknumber1 = count;
  m.blocksize0 = m.blocksize1 = allocate<unsigned>(count);
  for (int i = 0; i < count; ++i) m.blocksize0[i] = (i + 1) * size;
  m.filled1 = count + 1;
  m.filled2 = blocks.size();
  m.block = allocate<double*>(m.filled2);
  m.index1_data = allocate<std::size_t>(m.filled1);
  m.index2_data = allocate<std::size_t>(m.filled2);
  for (const auto& [place, entries] : blocks) {
    m.block[m.nbblocks] = entries;
    m.index2_data[m.nbblocks] = place.second;
    m.index1_data[place.first + 1] = ++m.nbblocks;
  }
  return NM_new_SBM(count * size, count * size, &m);
}

/// u = W r + q
struct Condensed {
  Matrix W;
  Eigen::VectorXd q;
  double seconds = 0;
};

/// W = H' M⁻¹ H. Siconos is charged for the sparse products alone, and is given M⁻¹.
Condensed condense(const File& file) {
  if (file.form == stiction::fclib::Form::local) return {file.W, file.q};
  const stiction::detail::StoredMass mass(file.M);
  const Eigen::Index size = file.coordinates();
  const Matrix transposed = file.H.transpose();
  Matrix inverse(size, size);
  for (Eigen::Index j = 0; j < size; ++j) {
    inverse.startVec(j);
    if (!Matrix::InnerIterator(transposed, j)) continue;
    const Eigen::VectorXd column = mass.respond(Eigen::VectorXd::Unit(size, j));
    for (Eigen::Index i = 0; i < size; ++i) {
      if (column[i] != 0) inverse.insertBack(i, j) = column[i];
    }
  }
  inverse.finalize();
  const Eigen::VectorXd free = mass.respond(file.f);

  Condensed result{.W = {}, .q = {}, .seconds = HUGE_VAL};
  for (int repeat = 0; repeat < 5; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    result.W = transposed * Matrix(inverse * file.H);
    result.q = file.w;
    stiction::detail::add_product(result.q, transposed, free);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    result.seconds = std::min(result.seconds, time.count());
  }
  return result;
}

struct Method {
  int solver;
  bool blocks;              ///< The storage of W that suits it.
  bool balanced = false;    ///< ADMM adapts its penalty by residual balancing.
  bool projection = false;  ///< NSGS takes one projection for a contact, and does not solve it.
};

/// `driver` takes r, u and the options.
Solve solve_with(const Method& method, Eigen::Index rows, auto driver) {
  SolverOptions* const options = solver_options_create(method.solver);
  options->iparam[SICONOS_IPARAM_MAX_ITER] = many_iterations;
  if (method.projection) {
    solver_options_update_internal(options, 0, SICONOS_FRICTION_3D_ONECONTACT_ProjectionOnCone);
  }
  if (method.balanced) {
    options->iparam[SICONOS_FRICTION_3D_ADMM_IPARAM_RHO_STRATEGY] =
        SICONOS_FRICTION_3D_ADMM_RHO_STRATEGY_RESIDUAL_BALANCING;
  }
  return [=](double tolerance) {
    options->dparam[SICONOS_DPARAM_TOL] = tolerance;
    Eigen::VectorXd r = Eigen::VectorXd::Zero(rows);
    Eigen::VectorXd u = Eigen::VectorXd::Zero(rows);
    driver(r.data(), u.data(), options);
    return r;
  };
}

Solve local_solve(const File& file, const Condensed& local, const Method& method) {
  const int dimension = file.dimension;
  const int contacts = static_cast<int>(file.mu.size());
  NumericsMatrix* const w = method.blocks ? blocked(local.W, dimension) : compressed(local.W);
  if (dimension == 5) {
    auto* const problem = rollingFrictionContactProblem_new_with_data(
        dimension, contacts, w, copy_of(local.q), copy_of(file.mu), copy_of(file.mu_r));
    return solve_with(method, file.rows(),
                      [=](auto... rest) { rolling_fc3d_driver(problem, rest...); });
  }
  auto* const problem = frictionContactProblem_new_with_data(dimension, contacts, w,
                                                             copy_of(local.q), copy_of(file.mu));
  return solve_with(method, file.rows(), [=](auto... rest) {
    (dimension == 2 ? fc2d_driver : fc3d_driver)(problem, rest...);
  });
}

Solve global_admm(const File& file) {
  GlobalFrictionContactProblem* const problem = globalFrictionContactProblem_new();
  problem->dimension = 3;
  problem->numberOfContacts = static_cast<int>(file.mu.size());
  problem->M = compressed(file.M);
  problem->H = compressed(file.H);
  problem->q = copy_of(file.f);
  problem->b = copy_of(file.w);
  problem->mu = copy_of(file.mu);
  auto* const v = allocate<double>(file.coordinates());
  return solve_with({.solver = SICONOS_GLOBAL_FRICTION_3D_ADMM, .blocks = false, .balanced = true},
                    file.rows(), [=](double* r, double* u, SolverOptions* options) {
                      gfc3d_driver(problem, r, u, v, options);
                    });
}

}  // namespace

std::vector<Rival> siconos_solvers(const File& file) {
  if (file.dimension == 0 || file.bilateral_rows() > 0) return {};
  // One thread for everyone, if the BLAS has any.
  if (void* const set_threads = dlsym(RTLD_DEFAULT, "openblas_set_num_threads")) {
    reinterpret_cast<void (*)(int)>(set_threads)(1);
  }

  const auto local = std::make_shared<const Condensed>(condense(file));
  std::vector<Rival> rivals;
  const auto add = [&](const char* name, const Method& method) {
    const auto prepare = [=, &file] { return local_solve(file, *local, method); };
    rivals.push_back({name, prepare, local->seconds});
  };
  if (file.dimension == 2) add("nsgs", {.solver = SICONOS_FRICTION_2D_NSGS, .blocks = true});
  if (file.dimension == 5)
    add("nsgs", {.solver = SICONOS_ROLLING_FRICTION_3D_NSGS, .blocks = false});
  if (file.dimension != 3) return rivals;
  add("nsgs", {.solver = SICONOS_FRICTION_3D_NSGS, .blocks = true});
  add("nsgs_project", {.solver = SICONOS_FRICTION_3D_NSGS, .blocks = true, .projection = true});
  add("admm", {.solver = SICONOS_FRICTION_3D_ADMM, .blocks = false});
  add("admm_balanced", {.solver = SICONOS_FRICTION_3D_ADMM, .blocks = false, .balanced = true});
  add("newton", {.solver = SICONOS_FRICTION_3D_NSN_AC, .blocks = true});
  add("proximal", {.solver = SICONOS_FRICTION_3D_PROX, .blocks = true});
  if (file.form == stiction::fclib::Form::global) {
    rivals.push_back({"admm_global", [&file] { return global_admm(file); }});
  }
  return rivals;
}

}  // namespace bench
