// The Delassus operators of all ranks as one, to be swept. Each rank moves its own copies of the
// shared bodies, and their mean is δ = A⁻¹ J'γ.
//
// The square of a mean is at most the mean of the squares, so N is at most the block diagonal of
// the ranks' own split N. A sweep that meets assumption A3 on each rank therefore meets it as a
// whole, however the problem is cut.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "stiction/mpi/detail/border.hpp"
#include "stiction/mpi/detail/communicator.hpp"
#include "stiction/mpi/detail/halo.hpp"
#include "stiction/mpi/detail/late_sums.hpp"
#include "stiction/problem/detail/packed/delassus.hpp"
#include "stiction/solvers/detail/sweep/monitor.hpp"

namespace stiction::detail::distributed {

/// A rank's backend, whose failures and sums are those of all ranks.
template <class T, class Exec>
class RankBackend : public CpuBackend<T, Exec> {
 public:
  RankBackend(Arena& scratch, const Exec& executor, const Communicator& ranks)
      : CpuBackend<T, Exec>(scratch, executor), ranks_(&ranks) {}

  const Communicator& ranks() const { return *ranks_; }
  bool out_of_memory() const { return ranks_->anywhere(CpuBackend<T, Exec>::out_of_memory()); }

 private:
  const Communicator* ranks_;
};

/// For Pack: gives the constraints of the border their ρ from the masses before the split.
template <class Bodies>
struct UnsplitScales : AsGiven {
  const Bodies* bodies;

  template <class Group>
    requires requires(typename Group::Constraint border) { border.copies_of_a; }
  void rescale(const Group& group, int batch) const {
    for (int place = batch * Group::width; place < (batch + 1) * Group::width; ++place) {
      const BlockAt block(group, place);
      if (block.index() >= 0) block.set_scales(block.given().unsplit_rho(*bodies, block.scales()));
    }
  }
};

/// An operator, for the sweeps alone. `Local` is that of a PartedProblem: the kinds of the border,
/// and then as many interior ones. All that moves a body or returns a sum is collective.
template <class Local>
class SplitOperator : public Local {
  using T = typename Local::Number;
  static constexpr int kinds = Local::Types::size / 2;
  static constexpr int dof = Local::most_dof;

 public:
  using Local::backend, Local::islands, Local::state;
  /// An island may reach over several ranks, so the whole problem counts as one.
  static constexpr bool whole = false;

  /// `local` has been placed. `clock` holds this rank's time limit.
  SplitOperator(const Local& local, const Routes& routes, std::span<const int> copies,
                const Monitor<T>& clock)
      : Local(local),
        clock_(&clock),
        routes_(routes),
        halo_(backend().ranks(), routes_),
        sums_(backend().ranks()) {
    const auto& set = local.template bodies<0>();
    for (const auto [peer, body] : routes.in) {
      if (peer != backend().ranks().rank()) continue;
      shared_.push_back({set.first_of(body), T(copies[body + 1])});
    }
    for (Route& route : routes_.out) route.body = set.first_of(route.body);
    for (Route& route : routes_.in) route.body = set.first_of(route.body);
  }
  SplitOperator(const SplitOperator&) = delete;
  SplitOperator& operator=(const SplitOperator&) = delete;

  /// Packs it, with the residual of the whole problem.
  template <class Bodies>
  Fault join(const Bodies& bodies, T step) {
    this->pack(step, UnsplitScales<Bodies>{{}, &bodies});
    const Figures<T>& own = islands().all[0].now;
    const Fault fault = backend().ranks().first(
        Status{finite(own.square + own.load + own.work) ? Code::ok : Code::out_of_range});
    if (!fault.status) return fault;
    add_up();
    return {{islands().set_references(*this) ? Code::ok : Code::out_of_range}, -1};
  }

  bool starts_cold() const { return !backend().ranks().anywhere(!Local::starts_cold()); }

  void recompute_velocities(const State<T>& of, bool project) const {
    Local::recompute_velocities(of, project);
    average(of);
  }

  /// The border goes first, and its bodies travel while the interior is swept. Returns the sum of
  /// the sweep before.
  template <class Kernel>
  T sweep(const Kernel& kernel, bool /*reversed*/) const {
    sums_.start(!(clock_->seconds_left() > 0));
    T size = traverse<0, kinds>(kernel);
    send(state());
    size += traverse<kinds, 2 * kinds>(kernel);
    receive(state());
    return static_cast<T>(sums_.change(static_cast<double>(size)));
  }

  /// Likewise that of the sweep before.
  T metric_product(const State<T>& of, const State<T>& a, const State<T>& b) const {
    const auto own = static_cast<double>(Local::metric_product(of, a, b));
    return static_cast<T>(sums_.agreement(own));
  }

  void measure(const State<T>& of, bool all_islands, T c = 2) {
    Local::measure(of, all_islands, c);
    add_up();
  }

  /// The rank on which the largest error was last measured.
  int worst_rank() const { return worst_rank_; }
  bool out_of_time() const { return sums_.out_of_time(); }
  const Halo<T, dof>& halo() const { return halo_; }

 private:
  struct Shared {
    int first;
    T copies;
  };

  template <int First, int Last>
  T traverse(const auto& kernel) const {
    return Local::template traverse<First, Last>(kernel, {});
  }

  /// Makes this rank's figures those of all.
  void add_up() {
    const Communicator& ranks = backend().ranks();
    Figures<T>& now = islands().all[0].now;
    const auto sums = ranks.reduce(std::array<double, 3>{now.square, now.load, now.work});
    const auto [error, rank] = ranks.largest(now.error);
    now = {static_cast<T>(sums[0]), static_cast<T>(error), static_cast<T>(sums[1]),
           static_cast<T>(sums[2])};
    worst_rank_ = rank;
  }

  void send(const State<T>& of) const {
    halo_.start([&](int first, T* numbers) { std::copy_n(of.velocities + first, dof, numbers); });
  }
  /// All add in the order of ranks, so the copies get the same bits.
  void receive(const State<T>& of) const {
    T* const v = of.velocities;
    for (const Shared& body : shared_) std::fill_n(v + body.first, dof, T(0));
    halo_.finish([&](int first, const T* numbers) {
      for (int k = 0; k < dof; ++k) v[first + k] += numbers[k];
    });
    for (const auto [first, copies] : shared_) {
      for (int k = 0; k < dof; ++k) v[first + k] /= copies;
    }
  }
  void average(const State<T>& of) const {
    send(of);
    receive(of);
  }

  const Monitor<T>* clock_;
  Routes routes_;  ///< With places among the velocities, for bodies.
  std::vector<Shared> shared_;
  mutable Halo<T, dof> halo_;
  mutable LateSums sums_;
  int worst_rank_ = -1;
};

}  // namespace stiction::detail::distributed
