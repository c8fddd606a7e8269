// What Newton and ADMM share: the assembled problem, a linear solver in whichever space is cheaper,
// and the best iterate so far. Only the sparse spaces use the heap.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>

#include "stiction/problem/detail/packed/block_rows.hpp"
#include "stiction/solvers/detail/linear/body_space.hpp"
#include "stiction/solvers/detail/linear/constraint_space.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"
#include "stiction/solvers/steps.hpp"

namespace stiction::detail {

// The sparse factors are padded to registers, so all that holds them is named after the ISA.
inline namespace STICTION_ISA {

/// The cheaper of the two sparse spaces. V = 0 rules out body space.
template <class T, int D, int V>
class SparseSpace {
 public:
  /// False if neither fits the limit in bytes.
  bool analyse(const Assembly<T, D>& assembly, std::size_t limit) {
    if constexpr (V > 0) {
      in_bodies_ = bodies_.analyse(assembly, limit);
      if (in_bodies_ && bodies_.cost() <= bodies_.rival_cost()) return true;
    }
    const bool fits = constraints_.analyse(assembly, limit);
    if constexpr (V > 0) {
      in_bodies_ = in_bodies_ && (!fits || bodies_.cost() < constraints_.cost());
      if (in_bodies_) constraints_ = {};
    }
    return fits || in_bodies_;
  }

  auto visit(const auto& use) {
    if constexpr (V > 0) {
      if (in_bodies_) return use(bodies_);
    }
    return use(constraints_);
  }

 private:
  ConstraintSpace<T, D> constraints_;
  std::conditional_t<(V > 0), BodySpace<T, D, V>, Absent<0>> bodies_;
  bool in_bodies_ = false;
};

/// As V: every factorisation is dense.
inline constexpr int never_sparse = -1;

/// Blocks have D rows and bodies V velocities at most.
template <class T, int D, int V>
class Factorising {
  static constexpr bool has_sparse = V != never_sparse;
  static constexpr int method_fields = 9;

 public:
  using Rows = Vec<T, D>;
  using Field = FieldOf<T, D>;

  /// What it takes from the workspace, if a dense factorisation has so many blocks at most.
  static constexpr std::size_t bytes(const AssemblySize& size, std::size_t dense_blocks) {
    return Assembly<T, D>::bytes(size) + Arena::bytes<Coefficients<T, D>>(size.blocks) +
           Arena::bytes<Rows>((method_fields + 3) * size.blocks) +
           DenseSpace<T, D>::bytes(dense_blocks, size.velocities);
  }

  template <class Run>
  explicit Factorising(Run& run)
      : assembly(run.system(), Split{}),
        tally_(&run),
        arena_(&run.system().arena()),
        state_(run.system().state()),
        confirm_([](Tally<T>& tally) { return static_cast<Run&>(tally).confirm(); }) {}

  /// Picks the space. False if none fits the workspace and the memory limit.
  bool analyse() {
    coefficients = arena_->zeroed<Coefficients<T, D>>(assembly.blocks.size());
    fields_ = arena_->zeroed<Rows>((method_fields + 3) * assembly.blocks.size());
    if (arena_->failed()) return false;
    inside_ = field(method_fields);
    velocities_ = field(method_fields + 1);
    best_ = field(method_fields + 2);

    const std::size_t limit = tally_->settings().memory_limit;
    if constexpr (has_sparse) {
      if (assembly.size() * D > most_dense_rows) return sparse_.emplace().analyse(assembly, limit);
    }
    return dense_.analyse(assembly, limit, *arena_);
  }

  /// Scratch space for the method that is running.
  Field field(int number) const {
    return fields_.subspan(number * assembly.blocks.size(), assembly.blocks.size());
  }

  T cost() {
    return in_space([](auto& space) { return static_cast<T>(space.cost()); });
  }
  /// Factorises D + C J A⁻¹ J', from `coefficients`.
  bool factorise() {
    return in_space([&](auto& space) { return space.factorise(coefficients); });
  }
  void solve(Field x) {
    in_space([&](auto& space) { space.solve(x); });
  }

  /// The run's impulses and their velocities, as the point to start from and to beat.
  void start(Field impulses, Field u) {
    assembly.read(state_, impulses);
    for (int i = 0; i < assembly.size(); ++i) impulses[i] = project(i, impulses[i]);
    assembly.multiply(impulses, u, true);
    keep_if_best(impulses, assembly.measure(impulses, u).residual);
  }

  /// Counts an iteration that reached these impulses, and says whether to go on.
  bool next(Field impulses) {
    for (int i = 0; i < assembly.size(); ++i) inside_[i] = project(i, impulses[i]);
    assembly.multiply(inside_, velocities_, true);
    const Measure<T> measure = assembly.measure(inside_, velocities_);
    keep_if_best(inside_, measure.residual);
    const bool more = tally_->count(measure.residual, measure);
    if (measure.residual <= tally_->settings().tolerance) {
      assembly.write(inside_, state_);
      if (confirm_(*tally_)) return false;
    }
    return more;
  }

  /// Leaves the best iterate in the run, unless that has converged. The state must then be settled.
  void finish() const {
    if (tally_->outcome() != Code::ok && best_residual_ < huge<T>) assembly.write(best_, state_);
  }

  T best_residual() const { return best_residual_; }
  const Tally<T>& tally() const { return *tally_; }

  Assembly<T, D> assembly;
  std::span<Coefficients<T, D>> coefficients;

 private:
  auto in_space(const auto& use) {
    if constexpr (has_sparse) {
      if (sparse_) return sparse_->visit(use);
    }
    return use(dense_);
  }

  Rows project(int i, const Rows& x) const {
    return assembly.blocks[i].functions->project(assembly.cone(i), x, Rows::filled(1));
  }

  void keep_if_best(Field impulses, T residual) {
    if (!below(residual, best_residual_)) return;
    copy_to(best_, impulses);
    best_residual_ = residual;
  }

  Tally<T>* tally_;
  Arena* arena_;
  State<T> state_;
  bool (*confirm_)(Tally<T>&);
  DenseSpace<T, D> dense_;
  std::optional<std::conditional_t<has_sparse, SparseSpace<T, D, V>, Absent<0>>> sparse_;
  Field fields_, inside_, velocities_, best_;
  T best_residual_ = huge<T>;
};

/// Runs out after so many iterations that did not halve the best residual.
template <class T, int D, int V>
class Patience {
 public:
  Patience(const Factorising<T, D, V>& work, int iterations) : work_(&work), limit_(iterations) {}

  /// The iterations since the best residual last halved.
  int waited() {
    if (work_->best_residual() < mark_ / 2 || marked_at_ < 0) {
      mark_ = work_->best_residual();
      marked_at_ = work_->tally().sweeps();
    }
    return work_->tally().sweeps() - marked_at_;
  }
  /// Near round-off there is little left to wait for.
  bool lasts() {
    const bool at_round_off = work_->best_residual() < 1000 * epsilon<T>;
    return work_->tally().running() && waited() <= (at_round_off ? limit_ / 50 : limit_);
  }

 private:
  const Factorising<T, D, V>* work_;
  int limit_;
  T mark_ = 0;
  int marked_at_ = -1;
};

/// Bodies of more velocities than this are few and dense, so constraint space suits them.
inline constexpr int most_tile_dof = 8;

template <class System, bool MayAllocate>
using FactorisingFor = Factorising<typename System::Number, System::most_rows,
                                   !MayAllocate                        ? never_sparse
                                   : System::most_dof <= most_tile_dof ? System::most_dof
                                                                       : 0>;

/// Runs a method on its own until it ends the run or gives up.
template <class Run>
void run_factorising(Run& run, const auto& method) {
  FactorisingFor<typename Run::System, Run::may_allocate> work(run);
  if (!work.analyse()) {
    run.end(Code::out_of_storage);
    return;
  }
  method(work);
  work.finish();
}

}  // namespace STICTION_ISA
}  // namespace stiction::detail
