// The convex form of newton.hpp, in the bodies' velocities and always in double. A round finds the
// least of
//
//   ½ ‖y‖² + Σ φ_i(G y),     ∇φ_i = −γ_i(u),
//
// for the G of pair_rows.hpp or tiled_rows.hpp, and the γ(u) of penalty_blocks.hpp, and its
// impulses are the centre of the next. The velocities are unknowns of their own, so a load on a
// light body blurs nothing, and each step lowers the cost of its round.
//
// A whole step ends a round. The play then falls, the more the easier that was, and it grows again
// after a step that is blocked.
#pragma once

#include <algorithm>
#include <cstddef>

#include "stiction/core/detail/heap_arena.hpp"
#include "stiction/core/detail/tuple.hpp"
#include "stiction/solvers/detail/convex/penalty_blocks.hpp"
#include "stiction/solvers/detail/line_search.hpp"

namespace stiction::detail {

/// Beyond this, only an island that is nearly a tree is worth ordering.
inline constexpr int most_convex_bodies = 1024;

/// Ample for an island within these counts, unless its factor has more than 16 tiles for each body.
constexpr std::size_t convex_bytes(std::size_t bodies, std::size_t blocks, std::size_t rows) {
  bodies = bodies < most_convex_bodies ? bodies : most_convex_bodies;
  blocks = blocks < 32 * bodies ? blocks : 32 * bodies;
  return 16'384 + 10'240 * bodies + (512 + (256 + 16 * rows) * rows) * blocks;
}

inline namespace STICTION_ISA {

/// `TheSpace` factorises I + G'D G, and the blocks of kind k have cone k.
template <class TheSpace, class TheLaw, class... Cones>
class ConvexNewton {
 public:
  using Rows = typename TheSpace::Rows;
  using Field = typename Rows::Field;
  static constexpr int kinds = sizeof...(Cones);

  /// Of no use if the arena fails. Then come the bodies and the blocks, and `start`.
  constexpr void allocate(auto& arena, std::size_t bodies, const Vec<std::size_t, kinds>& counts) {
    std::size_t slots = 0, all = 0, row_count = 0;
    for_each_kind<kinds>([&](auto kind) {
      item<kind>(blocks).allocate(arena, counts[kind], slots);
      all += counts[kind];
      row_count += counts[kind] * item<kind>(blocks).dimension;
    });
    rows.allocate(arena, bodies, all, row_count);
    for (auto* field : {&fields_.rates, &fields_.changes})
      *field = arena.template zeroed<double>(slots);
    fields_.impulses = arena.template uninitialised<double>(slots);
    fields_.stiffness = arena.template uninitialised<double>(slots * most_rows);
    for (Field* field : {&y, &free, &gradient_, &direction_})
      *field = arena.template zeroed<typename Rows::Line>(bodies + 1);
  }

  /// From y and the blocks' impulses, which have this relative rounding.
  void start(double rounding) {
    rounding_ = rounding;
    rows.multiply(free, fields_.rates);
    const double noise = rounding * speed_of(free);
    for_each([&](const auto& kind) { rho_sum_ += metric * kind.prepare(fields_, noise); });
    rows.multiply(y, fields_.rates);
    restart();
  }
  /// After a change of the biases.
  void restart() {
    fresh_ = true;
    renew(false);
    first_closing_ = errors_.closing;
    first_impulse_ = impulse();
    play_ = play_share * maximum(closing(), square_root(errors_.unbalanced / mass) / 10);
    least_speed_ = speed_of(y);
    // With less, the rounding of J v would stress the blocks that are redundant.
    for (int i = 0; i < rows.body_count(); ++i) direction_[i] = y[i] + free[i];
    least_play_ = 1e4 * rounding_ * speed_of(direction_) + 1e-5 * least_speed_ + 1e-100;
    steps_ = 0;
  }

  /// Of the centre of this round.
  const ConvexErrors& errors() const { return errors_; }
  /// Whether y is that of the centre.
  bool settled() const { return settled_; }
  double rho_sum() const { return rho_sum_; }
  /// About ‖γ̄‖.
  double impulse() const { return square_root(errors_.figures.load * rho_sum_ / row_count()); }
  /// The root mean square by mass.
  double speed_of(Field x) const { return square_root(rows.product(x, x) / mass); }

  /// In a jam contacts close much as they did, under impulses that no motion accounts for.
  bool jammed() const {
    const double motion = mass * (first_closing_ + speed_of(y));
    return errors_.closing > 0.3 * first_closing_ &&
           impulse() > maximum(30 * motion, 10 * first_impulse_);
  }

  /// Before the first step. False if the factors would pass the budget.
  bool analyse(Arena& arena, Budget& budget, const auto&... find_order) {
    const double bodies = rows.body_count();
    work += (80 + minimum(bodies / 4, 400.0)) * bodies / sweep();
    return space_.analyse(arena, rows, budget, find_order...);
  }
  /// Then, if the price is right.
  bool allocate_factors(Arena& arena) { return space_.allocate(arena); }
  /// Of a step that factorises, in sweeps of the island.
  double price() const { return factorisation() + iteration(); }

  /// Of a factorisation, on the fastest processor.
  double least_seconds() const { return 1e-10 * factorisation() * sweep(); }

  /// False if a number has failed.
  [[gnu::noinline]] bool step() {
    if (steps_++ == 0) stiffen();
    respond(0);
    rows.template subtract_impulses<false>(y, fields_.impulses, gradient_);
    // At a start, a contact that bears nothing may be open by rounding alone.
    const double speed = fresh_ ? 1e-4 * speed_of(y) : 0;
    bool changed = !factorised_ || short_;
    for_each([&](const auto& kind) { changed |= kind.linearise(fields_, speed, along_); });
    if (changed) {
      work += factorisation();
      factorised_ = space_.factorise(fields_.stiffness.data(), fields_.rates.size());
      if (!factorised_) return false;
      for_each([this](const auto& kind) { kind.note_factorised(fields_); });
    }
    for (int i = 0; i < rows.body_count(); ++i) direction_[i] = -gradient_[i];
    space_.solve(direction_);
    const double length = descend();
    work += iteration();
    fresh_ = settled_ = false;
    // A slip that is just starting would creep for many steps.
    if (short_ && length == 1) along_ /= 8;
    if (length < 0.5) along_ = minimum(8 * along_, most_along);
    if (length > 0.9) {
      renew(true);
      play_ = steps_ == 1 ? maximum(play_share * closing(), play_) / 4
                          : maximum(play_share * closing(), steps_ == 2 ? play_ / 4 : play_);
      steps_ = 0;
    } else if (length < 0.1) {
      play_ *= 5;
      steps_ = 0;
    }
    return finite(rows.product(y, y) + errors_.figures.square);
  }

  /// Takes y towards G'γ̄, which is what the sweeps start from, as far as that gains.
  void try_impulses() {
    rows.template subtract_impulses<false>(y, fields_.impulses, direction_);
    slide_back();
  }

  /// For a solve that is cut short. Its impulses add energy if v'A (v − v*) > 0. So all velocities
  /// are scaled down until they do not, or until what work they do is that of a drive.
  void calm() {
    for (int i = 0; i < rows.body_count(); ++i) direction_[i] = y[i] + free[i];
    const double gain = rows.product(direction_, y);
    const double share = gain > 0 ? minimum(gain / rows.product(direction_, direction_), 1.0) : 0;
    for (int i = 0; i < rows.body_count(); ++i) direction_[i] = share * direction_[i];
    slide_back();
  }

  Rows rows;
  Tuple<PenaltyBlocks<Cones, TheLaw>...> blocks;
  Field y, free;  ///< The latter is v*, scaled alike.
  double mass = 0;
  double metric = 1;  ///< The errors are measured with this multiple of ρ.
  double work = 0;    ///< So far, in sweeps of the island.

 private:
  static constexpr int most_rows = (std::max)({Cones::dimension...});

  /// Of the speed at which contacts still close. A load can grow by its inverse in a round.
  static constexpr double play_share = 0.1;

  static constexpr double most_along = 0.5;

  /// Rows of one's own have limits and dry friction among their intervals, so any error counts.
  double closing() const {
    return Rows::of_bodies ? errors_.closing : square_root(errors_.figures.error);
  }

  // In rough nanoseconds.
  double row_count() const { return static_cast<double>(rows.places.size()); }
  double sweep() const { return rows.sweep_time(); }
  double iteration() const { return (200 + 12 * rows.weight() + 20 * space_.entries()) / sweep(); }
  double factorisation() const {
    return (8 * rows.weight() + 120.0 * rows.body_count() + 30 * space_.entries() +
            12 * space_.products()) /
           sweep();
  }

  STICTION_INLINE void for_each(const auto& use) const {
    for_each_kind<kinds>([&](auto kind) STICTION_INLINE_LAMBDA { use(item<kind>(blocks)); });
  }

  [[gnu::noinline]] void stiffen() const {
    const double play = maximum(play_, least_play_);
    for_each([&](const auto& kind) { kind.stiffen(fields_, play, least_speed_); });
  }

  [[gnu::noinline]] double respond(double length) const {
    double sum = 0;
    for_each([&](const auto& kind) { sum += kind.respond(fields_, length); });
    return sum;
  }

  [[gnu::noinline]] void renew(bool moves_on) {
    errors_ = {};
    for_each([&](const auto& kind) { kind.renew(fields_, moves_on, metric, errors_); });
    rows.template subtract_impulses<true>(y, fields_.impulses, gradient_);
    for (int i = 0; i < rows.body_count(); ++i) {
      const double square = dot(gradient_[i], gradient_[i]);
      errors_.unbalanced += maximum(square - rounding_ * rounding_ * rows.load(i), 0.0);
    }
    settled_ = true;
  }

  /// Moves y along the direction, and returns how far. It leaves γ in the fields.
  [[gnu::noinline]] double descend() {
    rows.multiply(direction_, fields_.changes);
    const double ahead = rows.product(direction_, y), square = rows.product(direction_, direction_);
    const double first = rows.product(direction_, gradient_);
    const double length = search_line(first, [&](double at) {
      const double slope = ahead + at * square - respond(at);
      short_ = slope < first / 2;
      return slope;
    });
    for (int i = 0; i < rows.body_count(); ++i) y[i] = y[i] + length * direction_[i];
    for (std::size_t i = 0; i < fields_.rates.size(); i += width_of<Wide<double>>) {
      using S = Wide<double>;
      store(&fields_.rates[i],
            load<S>(&fields_.rates[i]) + S(length) * load<S>(&fields_.changes[i]));
    }
    return length;
  }

  /// Against the direction, if that is downhill.
  void slide_back() {
    stiffen();
    steps_ = 0;
    respond(0);
    rows.template subtract_impulses<false>(y, fields_.impulses, gradient_);
    for (int i = 0; i < rows.body_count(); ++i) direction_[i] = -direction_[i];
    if (rows.product(direction_, gradient_) < 0) descend();
    renew(false);
  }

  RowFields fields_;
  Field gradient_, direction_;
  TheSpace space_;
  ConvexErrors errors_{};
  double rounding_ = 0, rho_sum_ = 0, play_ = 0, least_play_ = 0, least_speed_ = 0;
  double first_closing_ = 0, first_impulse_ = 0;
  double along_ = most_along;
  bool short_ = false;  ///< Whether the last step has left most of its slope.
  int steps_ = 0;       ///< With this play.
  bool fresh_ = true, settled_ = true, factorised_ = false;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
