// Finds jams among the islands that are being swept, as jam.hpp describes. It costs nothing while
// the sweeps' change keeps falling.
//
// Gauss-Seidel leaves all of the violation to the blocks that it visits first, but shares it out
// evenly as the steps get small. So the blocks of a jam start again from zero, with small steps.
// When the island drifts again, it is done. With no budget for that, it is done at once, and only
// gives the drift back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "stiction/problem/detail/packed/delassus.hpp"
#include "stiction/problem/detail/packed/row_role.hpp"
#include "stiction/solvers/detail/jam.hpp"
#include "stiction/solvers/detail/sweep/monitor.hpp"

namespace stiction::detail {

/// A test leaves the islands' figures out of date. One that finds a jam may also change γ and δ.
enum class Watched : std::uint8_t { nothing, tested, found };

/// Where no process sees all of an island, none looks for jams.
template <class N>
class JamWatch {
 public:
  explicit JamWatch(N& /*delassus*/) {}
  static void test_motionless() {}
  static Watched after_sweep(auto /*change*/, const auto& /*monitor*/) { return Watched::nothing; }
};

template <WholeOperator N>
class JamWatch<N> {
  using T = typename N::Number;

 public:
  /// d has no δ of its own, and borrows the iterate's.
  explicit JamWatch(N& delassus)
      : delassus_(&delassus),
        drift_{delassus.backend().arena().template uninitialised<T>(
                   delassus.state().impulses().size()),
               delassus.state().velocities} {}

  /// Where N = 0, the drift is known beforehand: −r.
  [[gnu::cold]] void test_motionless() {
    IslandState<T>& motionless = delassus_->islands().all[0];
    set_zero(drift_.all);
    for_each_block(
        [&]<class Group>(const Group& group, int batch, int lane, const IslandState<T>& island) {
          if (&island != &motionless) return;
          const auto bias = get_lane<T, Vec<T, Group::dimension>>(group.block(batch).bias, lane);
          group.set_impulse_in_lane(drift_, batch, lane, -far_along<T> * bias);
        });
    if (test(true)) motionless.finish(Code::stalled);
  }

  /// It compares the changes after 4, 8, 16, ... sweeps. Two in a row that have not fallen give d.
  Watched after_sweep(T change, const Monitor<T>& monitor) {
    if (++sweeps_ < 4 || (sweeps_ & (sweeps_ - 1)) != 0) return Watched::nothing;
    const bool steady = change > T(0.9) * last_change_;
    last_change_ = change;
    const Span<T> impulses = delassus_->state().impulses();
    const bool tested = steady && marked_;
    if (tested) {
      for (std::size_t i = 0; i < impulses.size(); ++i) {
        drift_.all[i] = far_along<T> * (impulses[i] - drift_.all[i]);
      }
      if (test(monitor.allows(sweeps_to_share))) {
        sweeps_ = 0;
        last_change_ = 0;
        marked_ = false;
        return Watched::found;
      }
    }
    marked_ = steady;
    if (steady) drift_.assign(delassus_->state().without_velocities());
    return tested ? Watched::tested : Watched::nothing;
  }

 private:
  /// Of the steps. The violation is then shared out to within about as much.
  static constexpr T slow = T(1) / 16, slow_motor = T(1) / 1024;
  /// Fewer would not even build the friction up again.
  static constexpr int sweeps_to_share = 256;

  void for_each_block(const auto& use) const {
    delassus_->packed().for_each_place(
        [&]<class Group>(const Group& group, int place, const IslandState<T>& island) {
          use(group, place / Group::width, place % Group::width, island);
        });
  }

  template <class Group>
  void leave_out_compliant([[maybe_unused]] const Group& group, [[maybe_unused]] int batch,
                           [[maybe_unused]] int lane, const IslandState<T>& /*island*/) const {
    if constexpr (HasCompliance<typename Group::Constraint>) {
      auto drift = group.impulse_at(drift_, batch * Group::width + lane);
      const auto compliance = get_lane<T, decltype(drift)>(group.block(batch).compliance, lane);
      for (int k = 0; k < Group::dimension; ++k) drift[k] = compliance[k] > 0 ? 0 : drift[k];
      group.set_impulse_in_lane(drift_, batch, lane, drift);
    }
  }

  /// If a block takes part in its island's new jam.
  template <class Group>
  void slow_down(const Group& group, int batch, int lane, const IslandState<T>& island) const {
    if (!island.drifting) return;
    const int place = batch * Group::width + lane;
    const auto drift = group.impulse_at(drift_, place);
    const T size = dot(drift, each_times(reciprocals(group.rho_at(place)), drift));
    if (size <= involved_share<T> * island.now.load) return;
    const auto before = group.impulse_at(delassus_->state(), place) - (1 / far_along<T>)*drift;
    group.set_impulse_in_lane(delassus_->state(), batch, lane,
                              island.done ? before : decltype(drift){});
    if (island.done) return;
    const auto cone =
        get_lane<T, ConeOf<typename Group::Constraint>>(group.block(batch).cone, lane);
    typename Group::Number factor(1);
    set_lane<T>(factor, lane, role_of(cone) == RowRole::motor ? slow_motor : slow);
    group.block(batch).steps.scale(factor);
  }

  /// Tests the d of each island, and returns whether any is jammed.
  [[gnu::noinline, gnu::cold]] bool test(bool share_out) {
    if constexpr (std::remove_reference_t<decltype(delassus_->packed())>::has_compliance) {
      for_each_block([this](const auto&... block) { this->leave_out_compliant(block...); });
    }
    delassus_->recompute_velocities(drift_, true);
    delassus_->measure(drift_, false, 0);
    bool found = false;
    for (IslandState<T>& island : delassus_->islands().all) {
      const bool drifts = !island.asleep && finite_positive(island.now.load) &&
                          at_most(island.now.work, null_share<T, false> * island.now.load);
      if (drifts && (island.jammed || !share_out)) island.finish(Code::stalled);
      island.drifting = drifts && !island.jammed;
      island.jammed = island.jammed || drifts;
      found = found || drifts;
    }
    if (found) for_each_block([this](const auto&... block) { this->slow_down(block...); });
    delassus_->recompute_velocities(delassus_->state(), true);
    return found;
  }

  N* delassus_;
  State<T> drift_;
  unsigned sweeps_ = 0;
  T last_change_ = huge<T>;
  bool marked_ = false;
};

}  // namespace stiction::detail
