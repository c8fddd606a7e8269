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

  Vec<T, 2> total(const Vec<T, 2>& own) const {
    const auto all =
        ranks_->reduce(std::array{static_cast<double>(own[0]), static_cast<double>(own[1])});
    return {static_cast<T>(all[0]), static_cast<T>(all[1])};
  }

 private:
  const Communicator* ranks_;
};

/// A DelassusOperator. `Packed` holds a PartedProblem: the border groups, and then as many interior
/// ones. All that moves a body or returns a sum is collective.
template <class Packed, class TheBackend>
class SplitOperator {
  using T = typename Packed::Number;
  static constexpr int kinds = Packed::group_count / 2;
  static constexpr int dof = Packed::most_dof;

 public:
  using Number = T;
  using Law = typename Packed::Law;
  /// An island may reach over several ranks.
  static constexpr bool rests_islands = false;

  /// `packed` is loaded. `clock` holds this rank's time limit.
  SplitOperator(Packed& packed, const TheBackend& backend, const Routes& routes,
                std::span<const int> copies, const Monitor<T>& clock)
      : local_(packed, backend),
        clock_(&clock),
        routes_(routes),
        halo_(backend.ranks(), routes_),
        sums_(backend.ranks()) {
    const auto& set = hana::at_c<0>(packed.sets());
    for (const auto [peer, body] : routes.in) {
      if (peer != backend.ranks().rank()) continue;
      shared_.push_back({set.first_of(body), T(copies[body + 1])});
    }
    for (Route& route : routes_.out) route.body = set.first_of(route.body);
    for (Route& route : routes_.in) route.body = set.first_of(route.body);
  }
  SplitOperator(const SplitOperator&) = delete;
  SplitOperator& operator=(const SplitOperator&) = delete;

  /// Makes the residual that of the whole problem, with ρ from the masses before the split.
  Status join(auto& problem, const auto& bodies) {
    for_each_index<kinds>([&](auto kind) {
      const auto& group = hana::at_c<kind>(packed().groups());
      constexpr int width = std::remove_cvref_t<decltype(group)>::width;
      const auto border = Inside::constraints<kind>(problem);
      for (std::size_t i = 0; i < border.size(); ++i) {
        const int place = group.schedule.places[i];
        set_lane<T>(group.rho[place / width], place % width, border[i].unsplit_rho(bodies));
      }
      return Status{};
    });
    return packed().set_reference(
        backend().total(traverse<2, 0, 2 * kinds>(ReferenceSquares<Law>{})));
  }

  Packed& packed() const { return local_.packed(); }
  const TheBackend& backend() const { return local_.backend(); }
  const State<T>& state() const { return local_.state(); }
  const ReferenceNorm<T>& reference() const { return local_.reference(); }

  bool warm_start() const {
    const bool warm = local_.warm_start();
    average(state());
    return backend().ranks().anywhere(warm);
  }

  void recompute_velocities(const State<T>& state, bool project) const {
    local_.recompute_velocities(state, project);
    average(state);
  }

  /// The border goes first, and its bodies travel while the interior is swept. Returns the sum of
  /// the sweep before.
  template <class Kernel>
  T sweep(const Kernel& kernel, bool /*reversed*/) const {
    sums_.start(!(clock_->seconds_left() > 0));
    T size = traverse<1, 0, kinds>(kernel)[0];
    send(state());
    size += traverse<1, kinds, 2 * kinds>(kernel)[0];
    receive(state());
    return static_cast<T>(sums_.change(static_cast<double>(size)));
  }

  /// Likewise that of the sweep before.
  T metric_product(const State<T>& state, const State<T>& a, const State<T>& b) const {
    const auto own = static_cast<double>(local_.metric_product(state, a, b));
    return static_cast<T>(sums_.agreement(own));
  }

  Measure<T> measure(const State<T>& state) const {
    return reference().measure(backend().total(local_.residual_sums(state)));
  }

  bool out_of_time() const { return sums_.out_of_time(); }
  const Halo<T, dof>& halo() const { return halo_; }

 private:
  struct Shared {
    int first;
    T copies;
  };

  template <int Count, int First, int Last>
  Vec<T, Count> traverse(const auto& kernel) const {
    return backend().template traverse<Count, First, Last>(packed(), kernel);
  }

  void send(const State<T>& state) const {
    halo_.start(
        [&](int first, T* numbers) { std::copy_n(state.velocities + first, dof, numbers); });
  }
  /// All add in the order of ranks, so the copies get the same bits.
  void receive(const State<T>& state) const {
    T* const v = state.velocities;
    for (const Shared& body : shared_) std::fill_n(v + body.first, dof, T(0));
    halo_.finish([&](int first, const T* numbers) {
      for (int k = 0; k < dof; ++k) v[first + k] += numbers[k];
    });
    for (const auto [first, copies] : shared_) {
      for (int k = 0; k < dof; ++k) v[first + k] /= copies;
    }
  }
  void average(const State<T>& state) const {
    send(state);
    receive(state);
  }

  LaneOperator<Packed, TheBackend> local_;
  const Monitor<T>* clock_;
  Routes routes_;  ///< With places among the velocities, for bodies.
  std::vector<Shared> shared_;
  mutable Halo<T, dof> halo_;
  mutable LateSums sums_;
};

}  // namespace stiction::detail::distributed
