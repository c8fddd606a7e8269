// The systems of all ranks as one, for FixedPoint to sweep. Each rank moves its own copies of the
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
#include "stiction/mpi/detail/halo.hpp"
#include "stiction/mpi/detail/late_sums.hpp"
#include "stiction/mpi/detail/communicator.hpp"
#include "stiction/problem/detail/packed/delassus.hpp"
#include "stiction/solvers/detail/sweep/momentum.hpp"
#include "stiction/solvers/detail/sweep/run.hpp"

namespace stiction::detail::distributed {

/// ‖F(0)‖² and ‖√ρ r‖²
template <class TheLaw>
struct Yardsticks {
  STICTION_INLINE auto operator()(const auto& group, int batch) const {
    const auto& row = group.row(batch);
    auto rho = group.rho[batch];
    return Vec{miss<TheLaw>(row.cone, {}, row.bias, rho), dot(row.bias, rho * row.bias)};
  }
};

/// `Local` is a System over a PartedProblem with `Kinds` types of constraint. All that returns a
/// sum is collective.
template <class Local, int Kinds, int Dof>
class SplitSystem {
  using T = typename Local::Number;

 public:
  using Number = T;
  using Law = typename Local::Law;

  /// `local` is loaded. `clock` holds this rank's time limit.
  SplitSystem(Local& local, const Team& team, const Routes& routes, std::span<const int> copies,
              const Tally<T>& clock)
      : local_(&local),
        team_(&team),
        clock_(&clock),
        routes_(routes),
        halo_(team, routes_),
        sums_(team) {
    const auto& set = hana::at_c<0>(local.sets());
    for (const auto [peer, body] : routes.in) {
      if (peer == team.rank()) shared_.push_back({set.first_of(body), T(copies[body + 1])});
    }
    for (Link& link : routes_.out) link.body = set.first_of(link.body);
    for (Link& link : routes_.in) link.body = set.first_of(link.body);
  }
  SplitSystem(const SplitSystem&) = delete;
  SplitSystem& operator=(const SplitSystem&) = delete;

  /// Makes the residual that of the whole problem. False if it overflows.
  bool join(auto& problem, const auto& bodies) {
    for_each_index<Kinds>([&](auto kind) {
      const auto& group = hana::at_c<kind>(local_->groups());
      constexpr int width = std::remove_cvref_t<decltype(group)>::width;
      const auto border = Inside::constraints<kind>(problem);
      for (std::size_t i = 0; i < border.size(); ++i) {
        const int place = group.schedule.places[i];
        set_lane<T>(group.rho[place / width], place % width, border[i].unsplit_rho(bodies));
      }
      return Status{};
    });
    const auto sums = total(local_->template visit<2>(Yardsticks<Law>{}));
    square_at_zero_ = sums[0];
    reference_ = maximum(square_root(sums[0]), residual_floor<T> * square_root(sums[1]));
    warm_ = team_->anywhere(local_->warm());
    average(state());
    return finite(sums);
  }

  void restart(auto& problem) {
    local_->restart(problem);
    average(state());
  }
  void store(auto& problem, const auto& bodies) const { local_->store(problem, bodies); }

  /// One sweep. Returns the size of the change in the sweep before.
  template <int Sums, class Kernel>
  Vec<T, Sums> visit(const Kernel& relax, bool /*reversed*/) const {
    static_assert(Sums == 1);
    sums_.start(!(clock_->seconds_left() > 0));
    T size = local_->template visit_groups<1, 0, Kinds>(relax)[0];
    send(state());
    size += local_->template visit_groups<1, Kinds, 2 * Kinds>(relax)[0];
    receive(state());
    return {static_cast<T>(sums_.change(static_cast<double>(size)))};
  }

  /// Likewise that of the sweep before.
  template <int Sums>
  Vec<T, Sums> visit(const Agreement<T>& kernel) const {
    const auto own = static_cast<double>(local_->template visit<1>(kernel)[0]);
    return {static_cast<T>(sums_.agreement(own))};
  }

  void settle(const State<T>& state, bool project = true) const {
    local_->settle(state, project);
    average(state);
  }

  Measure<T> measure(const State<T>& state) const {
    const auto sums = total(local_->template visit<2>(Miss<T, Law>{state}));
    return {relative(sums[0]), sums[1] / 2};
  }
  T relative(T square) const { return relative_to(reference_, square); }
  T residual_at_zero() const { return relative(square_at_zero_); }

  bool out_of_time() const { return sums_.out_of_time(); }

  struct Arenas {
    bool any_failed;
    bool failed() const { return any_failed; }
  };
  Arenas arena() const { return {team_->anywhere(local_->arena().failed())}; }

  State<T> make_state() { return local_->make_state(); }
  State<T> make_impulses() { return local_->make_impulses(); }
  bool warm() const { return warm_; }
  const State<T>& state() const { return local_->state(); }
  const auto& executor() const { return local_->executor(); }
  const Team& team() const { return *team_; }
  const Halo<T, Dof>& halo() const { return halo_; }

 private:
  struct Shared {
    int first;
    T copies;
  };

  Vec<T, 2> total(const Vec<T, 2>& own) const {
    const auto all =
        team_->reduce(std::array{static_cast<double>(own[0]), static_cast<double>(own[1])});
    return {static_cast<T>(all[0]), static_cast<T>(all[1])};
  }

  void send(const State<T>& state) const {
    halo_.start(
        [&](int first, T* numbers) { std::copy_n(state.velocities + first, Dof, numbers); });
  }
  /// All add in the order of ranks, so the copies get the same bits.
  void receive(const State<T>& state) const {
    T* const v = state.velocities;
    for (const Shared& body : shared_) std::fill_n(v + body.first, Dof, T(0));
    halo_.finish([&](int first, const T* numbers) {
      for (int k = 0; k < Dof; ++k) v[first + k] += numbers[k];
    });
    for (const auto [first, copies] : shared_) {
      for (int k = 0; k < Dof; ++k) v[first + k] /= copies;
    }
  }
  void average(const State<T>& state) const {
    send(state);
    receive(state);
  }

  Local* local_;
  const Team* team_;
  const Tally<T>* clock_;
  Routes routes_;  ///< With places among the velocities, for bodies.
  std::vector<Shared> shared_;
  T square_at_zero_ = 0, reference_ = 0;
  bool warm_ = false;
  mutable Halo<T, Dof> halo_;
  mutable LateSums sums_;
};

}  // namespace stiction::detail::distributed
