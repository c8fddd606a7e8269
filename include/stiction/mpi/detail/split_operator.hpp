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
  /// An island may reach over several ranks, so the whole problem counts as one.
  static constexpr bool whole = false;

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
  Status join(auto& problem, const auto& bodies, T step) {
    for_each_index<kinds>([&](auto kind) {
      const auto& group = hana::at_c<kind>(packed().groups());
      using Group = std::remove_cvref_t<decltype(group)>;
      using Scales = Vec<T, scales_of<ConeOf<typename Group::Constraint>>>;
      const auto border = Inside::constraints<kind>(problem);
      for (std::size_t i = 0; i < border.size(); ++i) {
        auto& rho = group.rho[group.schedule.places[i] / Group::width];
        const int lane = group.schedule.places[i] % Group::width;
        set_lane<T>(rho, lane, border[i].unsplit_rho(bodies, get_lane<T, Scales>(rho, lane)));
      }
      return Status{};
    });
    packed().tally_zero(backend(), problem, step);
    add_up();
    return {islands().set_references() ? Code::ok : Code::out_of_range};
  }

  Packed& packed() const { return local_.packed(); }
  const TheBackend& backend() const { return local_.backend(); }
  const State<T>& state() const { return local_.state(); }
  IslandTable<T>& islands() const { return local_.islands(); }
  bool starts_cold() const { return !backend().ranks().anywhere(!local_.starts_cold()); }
  /// Among this rank's constraints.
  ConstraintId constraint_at(int place) const { return local_.constraint_at(place); }

  void recompute_velocities(const State<T>& state, bool project) const {
    local_.recompute_velocities(state, project);
    average(state);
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
  T metric_product(const State<T>& state, const State<T>& a, const State<T>& b) const {
    const auto own = static_cast<double>(local_.metric_product(state, a, b));
    return static_cast<T>(sums_.agreement(own));
  }

  void measure(const State<T>& state, bool sleepers_too, T c = 2) const {
    local_.measure(state, sleepers_too, c);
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
    return backend().template traverse<First, Last>(packed(), kernel);
  }

  /// Makes this rank's figures those of all.
  void add_up() const {
    const Communicator& ranks = backend().ranks();
    Figures<T>& now = islands().all[0].now;
    const auto sums = ranks.reduce(std::array<double, 3>{now.square, now.load, now.work});
    const auto [error, rank] = ranks.largest(now.error);
    now = {static_cast<T>(sums[0]), static_cast<T>(error), static_cast<T>(sums[1]),
           static_cast<T>(sums[2])};
    worst_rank_ = rank;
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
  mutable int worst_rank_ = -1;
};

}  // namespace stiction::detail::distributed
