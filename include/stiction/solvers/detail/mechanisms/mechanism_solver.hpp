// Solves the rows of each mechanism together and exactly, at the impulses that all other rows have.
//
// Ropes, limits, motors and friction have bounds, and are held while they lie within them. A solve
// goes only as far as the first bound, and is repeated without that row. Once it goes all the way,
// it is repeated with the rows that it has left violated. So the objective only ever falls.
//
// A redundant row takes no load. But if it disagrees with rows that have bounds, as a motor does
// with friction, their self-stress grows until one of them gives way.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "stiction/bodies/detail/mobility.hpp"
#include "stiction/core/detail/gather.hpp"
#include "stiction/problem/detail/packed/block_at.hpp"
#include "stiction/solvers/detail/linear/tree_space.hpp"
#include "stiction/solvers/detail/mechanisms/links.hpp"

namespace stiction::detail {

/// What a solve adds to u: `rate` times each block's error, up to the length `most`.
template <class T>
struct Feedback {
  const T* errors = nullptr;  ///< Laid out like γ.
  T rate = 0, most = 0;
};

struct NoMechanisms {
  NoMechanisms(Arena& /*arena*/, const auto& /*delassus*/) {}
  static constexpr std::size_t bytes(auto... /*sizes*/) { return 0; }
  static constexpr bool has_all(int /*kind*/) { return false; }
  static constexpr bool has(const auto& /*block*/) { return false; }
  static void read() {}
  static constexpr bool solve(const auto& /*feedback*/) { return false; }
  static constexpr float disagreement() { return 0; }
  static void relax(bool /*last*/) {}
};

inline namespace STICTION_ISA {

template <class N, class T>
class MechanismSolver {
  using Set = typename N::Sets::template At<0>;
  using Space = TreeSpace<Set::dof, Set::Mass::space>;
  using Equation = typename Space::Equation;
  using Tree = Forest::Tree;
  static constexpr int dof = Set::dof;

 public:
  /// For so many joints, and so many rows with those of their axes.
  static constexpr std::size_t bytes(std::size_t joints, std::size_t rows, std::size_t nodes,
                                     std::size_t places) {
    return Forest::bytes(joints, nodes) + Arena::bytes<int>(places) + Arena::bytes<int>(joints) +
           Arena::bytes<Source>(rows) + Arena::bytes<Note>(joints) + bytes_of([&](auto& arena) {
             LinkFinder(arena, joints, nodes);
             Space().allocate(arena, rows, joints, nodes, rows * most_loop_rows);
           });
  }

  MechanismSolver() = default;
  /// For an operator that has been packed. Of no use if the arena has failed.
  [[gnu::noinline]] MechanismSolver(Arena& arena, const N& delassus) : delassus_(&delassus) {
    std::size_t joints = 0;
    for_each_joint_kind<N>([&](auto kind) { joints += delassus.template count<kind>(); });
    if (joints == 0) return;
    LinkFinder finder(arena, joints, set().count + 1);
    rows_at_ = arena.uninitialised<int>(delassus.place_count());
    if (arena.failed()) return;
    for (int& first : rows_at_) first = -1;
    for_each_block([&]<class Block>(const Block& block) {
      if (JointLike<typename Block::Constraint>) finder.count(block.slots());
    });
    for_each_block([&]<class Block>(const Block& block) {
      rows_at_[block.place()] =
          finder.add(block.slots(), block.dimension, JointLike<typename Block::Constraint>);
    });
    space_.forest = Forest(arena, finder.links(), set().count + 1);
    if (!arena.failed() && !space_.forest.links.empty()) connect(arena, finder.links());
    if (arena.failed()) space_.forest = {};
    arena.give_back();
  }

  bool has(const auto& block) const {
    return !space_.forest.trees.empty() && rows_at_[block.place()] >= 0;
  }
  /// Whether it solves every block of a kind, so that no sweep need.
  bool has_all(int kind) const { return has_all_[kind]; }

  /// Takes J, R, the bounds and the masses as they are now.
  [[gnu::noinline]] void read() const {
    if (space_.forest.trees.empty()) return;
    for_each_linked_kind<N>([&](auto kind) {
      delassus_->template for_each_batch<kind>(
          [&](const auto& group, int batch) { this->read(group, batch); });
    });
    for (std::size_t i = 1; i < space_.bodies.size(); ++i) {
      const auto mass = set().mass_in(space_.forest.nodes[i]);
      STICTION_UNROLL
      for (int k = 0; k < dof; ++k) Space::set(space_.bodies[i].mobility[k], mobility_row(mass, k));
    }
    for (Note& note : notes_) note.stale = true;
  }

  /// Between the sweeps of a run. Leaves out islands that are set aside or jammed, and returns the
  /// weighted −Δ'u.
  T solve_live() const {
    T size = 0;
    const auto& islands = delassus_->islands();
    for (std::size_t i = 0; i < notes_.size(); ++i) {
      const std::size_t place = sources_[first_row(space_.forest.trees[i].first)].place;
      if (islands.weights[place] == 0 || islands.all[islands.of_place[place]].jammed) continue;
      size += islands.weights[place] * solve(space_.forest.trees[i], notes_[i], {}, false);
    }
    return size;
  }

  /// In a substep, where a redundant row gives up its load. Says whether that has solved the whole
  /// problem, but for the `disagreement`.
  bool solve(const Feedback<T>& feedback) const {
    bool solved = !notes_.empty();
    for (std::size_t i = 0; i < notes_.size(); ++i) {
      solve(space_.forest.trees[i], notes_[i], feedback, true);
      solved = solved && notes_[i].settled;
    }
    for_each_kind<N::Types::size>([&](auto kind) {
      solved = solved && (has_all_[kind] || delassus_->template count<kind>() == 0);
    });
    return solved;
  }
  /// The same with no feedback. Where there was next to none, the next substep's solve will do.
  void relax(bool last) const {
    for (std::size_t i = 0; i < notes_.size(); ++i) {
      if (last || notes_[i].pushes) solve(space_.forest.trees[i], notes_[i], {}, true);
    }
  }

  /// The largest u that the last solve has left in a row that gives.
  T disagreement() const {
    T largest = 0;
    for (std::size_t i = 0; i < notes_.size(); ++i) {
      const Tree& tree = space_.forest.trees[i];
      for (int k = first_row(tree.first); !notes_[i].exact && k < first_row(tree.last); ++k)
        largest = maximum(largest, absolute(left_in(k)));
    }
    return largest;
  }

  /// Calls mend(block, row, redundant, u) for each such row whose u is at most `agreed`. It goes on
  /// without those that are redundant until the next `read`.
  void reconcile(T agreed, const auto& mend) const {
    bool exact = true;
    for (const Note& note : notes_) exact = exact && note.exact;
    if (exact) return;
    for_each_block([&](const auto& block) {
      for (int k = 0; has(block) && k < block.dimension; ++k) {
        const int row = rows_at_[block.place()] / 2 + k;
        const bool redundant =
            space_.equations[row].redundant || sources_[row].state == Held::violated;
        if ((left_in(row) == 0 && !redundant) || absolute(left_in(row)) > agreed) continue;
        mend(block, k, redundant, left_in(row));
        if (redundant) sources_[row].state = Held::dropped;
      }
    });
    for (Note& note : notes_) note.stale = note.stale || !note.exact;
  }

 private:
  enum class Held : std::uint8_t { yes, at_bound, violated, dropped, never };

  /// Where a row lies in the operator.
  struct Source {
    const std::byte* bias;
    std::size_t impulse, place;
    T lower, upper;
    T push;             ///< Its feedback.
    std::uint8_t rows;  ///< Of its block, if it is the first.
    Held state;
    bool bounded, on_axis;
    std::uint8_t returns = 0;  ///< From its bound, in one solve.
    T violation = 0;
  };
  struct Note {
    bool closed = false;  ///< Whether its rows may be redundant.
    bool has_bounds = false;
    bool stale = true;  ///< Its factors.
    bool exact = false, settled = false;
    bool pushes = false;  ///< Whether it has fed back more than a faint error.
  };

  static constexpr T faint_push = T(0.02);  ///< Of the most that is fed back.
  /// Of a self-stress: a row that has less is not what it is in conflict with.
  static constexpr double least_part = 0.01;
  static constexpr int most_solves = 32;  ///< Of one mechanism in a row.

  const Set& set() const { return delassus_->template bodies<0>(); }
  T& impulse_of(int row) const { return delassus_->state().all[sources_[row].impulse]; }
  T* velocity_of(int node) const {
    return delassus_->state().velocities + set().first_in(space_.forest.nodes[node]);
  }
  T left_in(int row) const {
    if (sources_[row].state == Held::violated) return sources_[row].violation;
    return static_cast<T>(-space_.equations[row].give * impulse_of(row));
  }
  int first_row(int link) const { return space_.links[link].first; }

  void for_each_block(const auto& use) const {
    for_each_linked_kind<N>([&](auto kind) {
      for (int i = 0; i < delassus_->template count<kind>(); ++i)
        use(delassus_->template block<kind>(i));
    });
  }

  /// `rows_at_` holds each block's link among `found`, and then its rows.
  void connect(Arena& arena, Span<Forest::Joint> found) {
    const Forest& forest = space_.forest;
    int rows = 0;
    for (const Forest::Link& link : forest.links) rows += found[link.joint].rows;
    space_.allocate(arena, rows, forest.links.size(), forest.nodes.size(), forest.loop_numbers);
    sources_ = arena.uninitialised<Source>(rows);
    notes_ = arena.zeroed<Note>(forest.trees.size());
    const auto next = arena.zeroed<int>(found.size(), Arena::Use::lent);  // Counted from 1.
    if (arena.failed()) return;
    space_.bodies[0] = {};
    rows = 0;
    for (std::size_t i = 0; i < forest.links.size(); ++i) {
      next[forest.links[i].joint] = 1 + (space_.links[i].first = rows);
      rows += found[forest.links[i].joint].rows;
    }
    space_.links.back().first = rows;

    for_each_linked_kind<N>([&](auto kind) {
      has_all_[kind] = true;
      for (int i = 0; i < delassus_->template count<kind>(); ++i) {
        const auto block = delassus_->template block<kind>(i);
        int& at = rows_at_[block.place()];
        if (at < 0 || next[at] == 0) {
          at = -1;
          has_all_[kind] = false;
          continue;
        }
        const int first = std::exchange(next[at], next[at] + block.dimension) - 1;
        at = 2 * first + (block.slots()[0] == found[at].ends.a ? 0 : 1);
        this->describe(block, first);
      }
    });
    read();
    for (std::size_t i = 0; i < notes_.size(); ++i) prepare(forest.trees[i], notes_[i]);
  }

  template <class Block>
  void describe(const Block& block, int first) const {
    const auto rho = block.rho();
    for (int k = 0; k < Block::dimension; ++k) {
      const std::ptrdiff_t offset = k * std::ptrdiff_t{Block::stride};
      sources_[first + k] = {block.bias_bytes() + offset * sizeof(T),
                             block.first_row() + offset,
                             block.place(),
                             0,
                             huge<T>,
                             0,
                             static_cast<std::uint8_t>(k == 0 ? Block::dimension : 0),
                             Held::yes,
                             !is_free<typename Block::Cone>,
                             AxisLike<typename Block::Constraint>};
      Equation& row = space_.equations[first + k];
      row.size = 1 / rho[k];
      row.compliance = 0;
      row.redundant = false;
      row.yields = !is_free<typename Block::Cone>;
    }
  }

  /// After the first `read`.
  void prepare(const Tree& tree, Note& note) {
    note.closed = tree.loop_rows > 0 || tree.anchors > 1;
    for (int link = tree.first; link < tree.last; ++link) {
      // The first block of a link is a joint's, and any other joint comes next.
      const int second = first_row(link) + sources_[first_row(link)].rows;
      note.closed |= second < first_row(link + 1) && !sources_[second].on_axis;
    }
    space_.prepare(tree, note.closed);
    for (int k = first_row(tree.first); k < first_row(tree.last); ++k) {
      note.has_bounds |= sources_[k].bounded;
      // A six-axis joint has rows of zeros.
      if (!sources_[k].bounded && Space::is_empty(space_.equations[k]))
        sources_[k].state = Held::never;
    }
    if (!space_.hold(tree, [&](int k) { return sources_[k].state != Held::never; })) has_all_ = {};
  }

  template <class Group>
  STICTION_INLINE void read(const Group& group, int batch) const {
    constexpr int width = Group::width, rows = Group::dimension;
    const int* const at = &rows_at_[group.place_of(batch)];
    bool any = false;
    for (int lane = 0; lane < width; ++lane) any |= at[lane] >= 0;
    if (!any) return;
    Vec<Vec<T, 8>, width> lines{};
    Vec<T*, width> targets{};
    for (int lane = 0; lane < width; ++lane) targets[lane] = lines[lane].entries;
    const auto& jacobian = group.jacobian(batch);
    for (int row = 0; row < 2 * rows; ++row) {
      const int end = row % 2, k = row / 2;
      scatter(targets, end == 0 ? jacobian.block_a[k] : jacobian.block_b[k]);
      for (int lane = 0; lane < width; ++lane) {
        if (at[lane] < 0) continue;
        Space::set(space_.equations[(at[lane] >> 1) + k].jacobian[end ^ (at[lane] & 1)],
                   lines[lane]);
      }
    }
    for (int lane = 0; lane < width; ++lane) {
      if (at[lane] < 0) continue;
      const BlockAt block(group, batch * width + lane);
      const int first = at[lane] >> 1;
      STICTION_UNROLL
      for (int k = 0; k < rows; ++k) {
        if (sources_[first + k].state == Held::dropped) sources_[first + k].state = Held::yes;
        if constexpr (HasCompliance<typename Group::Constraint>)
          space_.equations[first + k].compliance = block.compliance()[k];
      }
      if constexpr (AxisLike<typename Group::Constraint>) {
        const auto [lower, upper] = block.cone();
        sources_[first].lower = finite(lower) ? lower : -huge<T>;
        sources_[first].upper = finite(upper) ? upper : huge<T>;
      }
    }
  }

  /// Holds the rows that lie within their bounds. A start at a bound may have been rounded.
  void sort_rows(const Tree& tree, Note& note) const {
    for (int k = first_row(tree.first); k < first_row(tree.last); ++k) {
      Source& source = sources_[k];
      if (!source.bounded || source.state == Held::dropped) continue;
      const T impulse = impulse_of(k), near = 4 * epsilon<T> * absolute(impulse);
      const bool within = impulse - near > source.lower && impulse + near < source.upper;
      const Held state = within ? Held::yes : Held::at_bound;
      note.stale |= std::exchange(source.state, state) != state;
      source.returns = 0;
    }
  }

  /// Says whether more than a faint error is fed back.
  bool set_pushes(const Tree& tree, const Feedback<T>& feedback) const {
    T largest = 0;
    for (int k = first_row(tree.first); k < first_row(tree.last); k += sources_[k].rows) {
      Source* const block = &sources_[k];
      T square = 0;
      for (int j = 0; j < block->rows; ++j) {
        block[j].push = feedback.rate * feedback.errors[block[j].impulse];
        square += block[j].push * block[j].push;
      }
      largest = maximum(largest, square);
      if (square <= feedback.most * feedback.most) continue;
      for (int j = 0; j < block->rows; ++j) block[j].push *= feedback.most / square_root(square);
    }
    return square_root(largest) > faint_push * feedback.most;
  }

  /// The multiple of Δ at which a row comes to a bound.
  double room_of(int k, double sign) const {
    const double change = sign * space_.equations[k].change;
    const T bound = change < 0 ? sources_[k].lower : sources_[k].upper;
    if (!sources_[k].bounded || change == 0 || absolute(bound) == huge<T>) return huge<double>;
    return maximum((double{bound} - impulse_of(k)) / change, 0.0);
  }
  double room_of(const Tree& tree, double sign) const {
    double room = huge<double>;
    for (int k = first_row(tree.first); k < first_row(tree.last); ++k)
      room = minimum(room, room_of(k, sign));
    return room;
  }

  /// Adds a multiple of Δ to γ and δ. If that `ends` at a bound, the rows that are at one are let
  /// go.
  STICTION_INLINE void advance(const Tree& tree, Note& note, double share, bool ends) const {
    const double sign = std::signbit(share) ? -1 : 1;
    for (int k = first_row(tree.first); k < first_row(tree.last); ++k) {
      const double change = space_.equations[k].change;
      if (ends && room_of(k, sign) <= sign * share) {
        impulse_of(k) = sign * change < 0 ? sources_[k].lower : sources_[k].upper;
        sources_[k].state = Held::at_bound;
        note.stale = true;
      } else {
        impulse_of(k) = static_cast<T>(impulse_of(k) + share * change);
      }
    }
    for (int i = tree.first_node; i < tree.last_node; ++i) {
      auto& body = space_.bodies[i];
      body.velocity = body.velocity + Space::scaled(share, body.change);
      STICTION_UNROLL
      for (int k = 0; k < dof; ++k) velocity_of(i)[k] = static_cast<T>(Space::at(body.velocity, k));
    }
  }

  /// Gives the space δ, and the rest of u.
  STICTION_INLINE void load(const Tree& tree, bool fed, bool leaks) const {
    for (int i = tree.first_node; i < tree.last_node; ++i) {
      Space::set(space_.bodies[i].velocity, to_vec<T, dof>(velocity_of(i)));
    }
    for (int k = first_row(tree.first); k < first_row(tree.last); ++k) {
      Equation& row = space_.equations[k];
      T bias{};
      std::memcpy(&bias, sources_[k].bias, sizeof bias);
      row.bias = double{bias} + (fed ? sources_[k].push : 0) +
                 (row.compliance + (leaks ? row.give : 0)) * impulse_of(k);
    }
  }

  /// Δ'u, and the size of its terms.
  Vec<double, 2> slope_of(const Tree& tree) const {
    Vec<double, 2> sums{};
    for (int link = tree.first; link < tree.last; ++link) {
      for (int k = first_row(link); k < first_row(link + 1); ++k) {
        const Equation& row = space_.equations[k];
        sums = sums + Vec{row.change * (space_.rate(link, row) + row.bias),
                          absolute(row.change * row.bias)};
      }
    }
    return sums;
  }

  /// Follows the first self-stress that lowers the objective all the way to a bound.
  [[gnu::noinline]] void resolve_conflict(const Tree& tree, Note& note, bool fed) const {
    const int first = first_row(tree.first), last = first_row(tree.last);
    bool any = false;
    for (int k = first; k < last; ++k) any |= sources_[k].bounded && sources_[k].state == Held::yes;
    for (int k = first; any && k < last && !note.stale; ++k) {
      Equation& redundant = space_.equations[k];
      if (!redundant.redundant) continue;
      space_.find_self_stress(tree, redundant);
      load(tree, fed, false);
      const auto [slope, size] = slope_of(tree).entries;
      const double sign = slope < 0 ? 1 : -1;
      double room = huge<double>;
      for (int j = first; j < last; ++j) {
        const Equation& row = space_.equations[j];
        if (row.change * row.change * row.floor > least_part * least_part * redundant.floor)
          room = minimum(room, room_of(j, sign));
      }
      // Along a stress that still moves something, the objective rises again after slope / pivot.
      const double pivot = redundant.floor * square_root(redundant.floor / redundant.give);
      if (absolute(slope) > 1e-4 * size && room * pivot < absolute(slope))
        advance(tree, note, sign * room_of(tree, sign), true);
    }
  }

  /// After a whole step, holds the rows that would leave their bounds.
  void hold_violated(const Tree& tree, Note& note, bool redundant) const {
    for (int link = tree.first; link < tree.last; ++link) {
      for (int k = first_row(link); k < first_row(link + 1); ++k) {
        Source& source = sources_[k];
        if (source.state != Held::at_bound || !(source.lower < source.upper)) continue;
        const Equation& row = space_.equations[k];
        const double u = space_.rate(link, row) + row.bias;
        const bool at_lower = impulse_of(k) < source.lower / 2 + source.upper / 2;
        if ((at_lower ? -u : u) <= 8 * epsilon<T> * absolute(row.bias)) continue;
        // Rows that give can take turns for ever. Then this one is what gives.
        const bool cycles = redundant && ++source.returns > 2;
        source.state = cycles ? Held::violated : Held::yes;
        source.violation = static_cast<T>(u);
        note.stale |= !cycles;
        note.exact &= !cycles;
      }
    }
  }

  /// Returns −Δ'u.
  [[gnu::noinline]] T solve(const Tree& tree, Note& note, const Feedback<T>& feedback,
                            bool leaks) const {
    const bool fed = feedback.rate > 0;
    note.pushes = fed && set_pushes(tree, feedback);
    if (note.has_bounds) sort_rows(tree, note);
    double size = 0;
    bool redundant = false;
    for (int turn = 0; turn == 0 || (note.stale && turn < most_solves); ++turn) {
      if (std::exchange(note.stale, false)) {
        note.exact = space_.hold(tree, [&](int k) { return sources_[k].state == Held::yes; });
        note.exact &= space_.factorise(tree, note.closed);
        redundant |= !note.exact;
        if (note.has_bounds && !note.exact) resolve_conflict(tree, note, fed);
        if (note.stale) continue;
      }
      load(tree, fed, leaks);
      space_.solve(tree);
      const double room = note.has_bounds ? room_of(tree, 1) : huge<double>;
      if (!leaks) size -= minimum(room, 1.0) * slope_of(tree)[0];
      advance(tree, note, minimum(room, 1.0), room < 1);
      if (note.has_bounds && !note.stale) hold_violated(tree, note, redundant);
    }
    note.settled = !note.stale;
    return static_cast<T>(maximum(size, 0.0));
  }

  const N* delassus_ = nullptr;
  Space space_;
  Span<Source> sources_;
  Span<Note> notes_;  ///< One for each tree.
  Span<int>
      rows_at_;  ///< For each place: −1, or twice its first row, plus 1 if its ends are swapped.
  Vec<bool, N::Types::size> has_all_{};
};

}  // namespace STICTION_ISA

/// Only a problem that can have joints compiles their solver.
template <class N, class T = typename N::Number>
using MechanismsOf =
    std::conditional_t<may_have_mechanisms<N>, MechanismSolver<N, T>, NoMechanisms>;

}  // namespace stiction::detail
