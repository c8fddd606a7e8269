// N Δ = −u for the rows that a mechanism holds, in time linear in its links. It is L D L' in the
// order of a Forest. Eliminating a link changes nothing but the inverse mass W of its parent:
//
//   D = J_a W_a J_a' + J_b W_b J_b' + R,     W ← W − W J' D⁻¹ J W.
//
// The rows that close loops come last, as one dense Schur complement. It all runs in double: what
// is left of a thin link's W under a heavy load is less than float's rounding of it.
//
// Whether a row is redundant is a matter of geometry, which masses would blur. So a tree that may
// have such rows is first factorised with the same mass for every body.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "stiction/solvers/detail/linear/tree_rows.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

template <class U, int Dof, int Space>
class TreeSpace : public TreeRows<U, Dof, Space> {
  using Base = TreeRows<U, Dof, Space>;
  using T = double;
  using Base::equations_of, Base::swap_masses, Base::respond;
  using typename Base::S;
  using Tree = Forest::Tree;

 public:
  using Base::forest, Base::equations, Base::links, Base::bodies, Base::bodies_of, Base::at,
      Base::rate, Base::widened;
  using typename Base::Body;
  using typename Base::Equation;
  using typename Base::Row;

  constexpr void allocate(auto& arena, std::size_t rows, std::size_t link_count, std::size_t nodes,
                          std::size_t loop_numbers) {
    equations = arena.template uninitialised<Equation>(rows);
    held_ = arena.template uninitialised<Equation*>(rows);
    links = arena.template uninitialised<typename Base::Rows>(link_count + 1);
    bodies = arena.template uninitialised<Body>(nodes);
    loops_ = arena.template uninitialised<T>(loop_numbers);
  }

  /// Holds the equations of which wanted(number) is true, as far as their links have room. Says
  /// whether they had.
  STICTION_INLINE bool hold(const Tree& tree, const auto& wanted) const {
    bool room = true;
    int next = links[tree.first].first;
    for (int i = tree.first; i < tree.last; ++i) {
      links[i].first_held = next;
      for (int k = links[i].first; k < links[i + 1].first; ++k) {
        Equation& row = equations[k];
        row.give = row.change = 0;
        row.redundant = false;
        if (!wanted(k)) continue;
        const bool fits = next - links[i].first_held < most_held_rows;
        room = room && fits;
        if (fits) held_[next++] = &row;
      }
      links[i].held = next - links[i].first_held;
    }
    return room;
  }
  STICTION_INLINE Span<Equation* const> held(const Tree& tree) const {
    const auto& last = links[tree.last - 1];
    return {held(tree.first), std::size_t(last.first_held + last.held - links[tree.first].first)};
  }

  /// After `hold`, or after one that was exact. Says whether the factors are those of N itself,
  /// with no pivot raised.
  bool factorise(const Tree& tree, bool closed) const {
    bool exact = true;
    if (closed) {
      // A spring is never redundant.
      for (Equation& row : equations_of(tree))
        row.spare[2] = row.compliance > clear_pivot * row.floor ? row.spare[0] : 0;
      swap_masses(tree);
      eliminate_all(tree);
      swap_masses(tree);
      for (Equation& row : equations_of(tree)) {
        row.give = row.redundant ? row.size : 0;
        exact &= !row.redundant;
      }
    }
    return eliminate_all(tree) && exact;
  }

  /// From the equations' bias and the bodies' velocity. Sets Δ and each body's change of velocity.
  void solve(const Tree& tree) const {
    start(tree);
    solve_tree(tree);
    if (tree.loop_rows > 0) solve_loops(tree);
  }

  /// Sets Δ to a self-stress: impulses that load a redundant row, and move next to nothing.
  void find_self_stress(const Tree& tree, Equation& row) const {
    come_to_rest(tree);
    row.bias = -row.give;
    solve(tree);
  }

 private:
  /// The most rows that get code of their own.
  static constexpr int most_unrolled = Dof < 6 ? Dof : 6;

  STICTION_INLINE Equation* const* held(int link) const {
    return held_.data() + links[link].first_held;
  }

  [[gnu::noinline]] bool eliminate_all(const Tree& tree) const {
    for (Body& body : bodies_of(tree)) body.left = &body.mobility;
    if (tree.anchors > 0) bodies[0].left = &bodies[0].mobility;
    bool exact = true;
    for (int i = tree.first; i < tree.first_loop; ++i) {
      bool clear = false;
      with_count(i, [&](auto n) STICTION_INLINE_LAMBDA {
        if constexpr (!std::is_integral_v<decltype(n)>) clear = eliminate(i, n);
      });
      if (!clear) exact &= eliminate_with_care(i);
    }
    return (tree.loop_rows == 0 || factorise_loops(tree)) && exact;
  }

  /// Calls use(the rows that a link holds), as a constant if they are few.
  STICTION_INLINE void with_count(int link, const auto& use) const {
    const int count = links[link].held;
    const auto attempt = [&](auto rows) STICTION_INLINE_LAMBDA {
      if (count == rows) use(rows);
      return count == rows;
    };
    const bool found = [&]<int... K>(std::integer_sequence<int, K...>) STICTION_INLINE_LAMBDA {
      return (attempt(std::integral_constant<int, K + 1>{}) || ...);
    }(std::make_integer_sequence<int, most_unrolled>{});
    if (!found) use(count);
  }
  template <class Count>
  static constexpr int room_for(Count /*count*/) {
    if constexpr (std::is_integral_v<Count>) {
      return most_held_rows;
    } else {
      return Count::value;
    }
  }

  STICTION_INLINE void start(const Tree& tree) const {
    for (Equation* const row : held(tree)) row->change = 0;
    for (Body& body : bodies_of(tree)) body.change = Row::filled(S(0));
  }
  void come_to_rest(const Tree& tree) const {
    for (Body& body : bodies_of(tree)) body.velocity = Row::filled(S(0));
    for (Equation& row : equations_of(tree)) row.bias = 0;
  }
  STICTION_INLINE static void push(Body& body, const Row& impulse) {
    body.change = body.change + respond(body.mobility, impulse);
  }

  /// Says whether its pivots were clear. If not, and n is a constant, it has changed nothing.
  template <class Count, int Room = room_for(Count{})>
  STICTION_INLINE bool eliminate(int i, Count n) const {
    const Forest::Link& link = forest.links[i];
    const int up = link.parent, down = 1 - up;
    Equation* const* const rows = held(i);
    Body& upper = bodies[link.ends[up]];
    const Vec<Row, Dof>& w = *upper.left;
    Vec<Row, Room> parent, above, below;  // W J' at the parent, and J at both ends.
    Mat<T, Room> d;
    for_each_below(n, [&](int k) STICTION_INLINE_LAMBDA {
      above[k] = widened(rows[k]->jacobian[up]);
      below[k] = widened(rows[k]->jacobian[down]);
    });
    for_each_below(n, [&](int k) STICTION_INLINE_LAMBDA {
      parent[k] = respond(w, above[k]);
      const Row child = respond(*bodies[link.ends[down]].left, below[k]);
      for_each_below(n, [&](int j) STICTION_INLINE_LAMBDA {
        if (j < k) return;
        d[k][j] = d[j][k] =
            add_halves(each_times(parent[k], above[j]) + each_times(child, below[j]));
      });
      d[k][k] += rows[k]->compliance + rows[k]->give;
    });
    const auto entry = [&](int r, int c) STICTION_INLINE_LAMBDA -> T& { return d[r][c]; };
    bool clear = true;
    if constexpr (std::is_integral_v<Count>) {
      clear = invert_softly(entry, n, rows);
    } else if (!invert_clear(entry, n, rows)) {
      return false;
    }
    Vec<Row, Dof> next = w;
    for_each_below(n, [&](int k) STICTION_INLINE_LAMBDA {
      Row gain = S(d[k][0]) * parent[0];
      for_each_below(n, [&](int j) STICTION_INLINE_LAMBDA {
        if (j > 0) gain = gain + S(d[k][j]) * parent[j];
        rows[k]->inverse[j] = d[k][j];
      });
      rows[k]->gain = gain;
      STICTION_UNROLL
      for (int j = 0; j < Dof; ++j) next[j] = next[j] - S(at(parent[k], j)) * gain;
    });
    upper.reduced = next;
    upper.left = &upper.reduced;
    return clear;
  }

  [[gnu::noinline]] bool eliminate_with_care(int i) const { return eliminate(i, links[i].held); }

  /// Adds to Δ what makes u vanish in the links of the tree.
  [[gnu::noinline]] void solve_tree(const Tree& tree) const {
    for (Body& body : bodies_of(tree)) {
      body.trial = body.velocity + body.change;
      body.impulse = Row::filled(S(0));
    }
    for (int i = tree.first; i < tree.first_loop; ++i) {
      with_count(i, [&](auto n) STICTION_INLINE_LAMBDA { inwards(i, n); });
    }
    for (int i = tree.first_loop - 1; i >= tree.first; --i) {
      with_count(i, [&](auto n) STICTION_INLINE_LAMBDA { outwards(i, n); });
    }
    for (Body& body : bodies_of(tree)) push(body, body.impulse);
  }

  template <class Count>
  STICTION_INLINE void inwards(int i, Count n) const {
    Equation* const* const rows = held(i);
    Row& trial = bodies[forest.links[i].ends[forest.links[i].parent]].trial;
    Vec<T, room_for(Count{})> u{};
    Row next = trial;
    for_each_below(n, [&](int k) STICTION_INLINE_LAMBDA {
      const Equation& row = *rows[k];
      u[k] = rate(i, row, &Body::trial) + (row.bias + (row.compliance + row.give) * row.change);
      next = next - S(u[k]) * row.gain;
    });
    trial = next;
    for_each_below(n, [&](int k) STICTION_INLINE_LAMBDA {
      T part = 0;
      for_each_below(n, [&](int j) STICTION_INLINE_LAMBDA { part -= rows[k]->inverse[j] * u[j]; });
      rows[k]->first_part = part;
    });
  }

  STICTION_INLINE void outwards(int i, auto n) const {
    const Forest::Link& link = forest.links[i];
    const int up = link.parent, down = 1 - up;
    Equation* const* const rows = held(i);
    const Row later = bodies[link.ends[up]].impulse;
    Row parent = later, child = Row::filled(S(0));
    for_each_below(n, [&](int k) STICTION_INLINE_LAMBDA {
      Equation& row = *rows[k];
      const T change = row.first_part - add_halves(each_times(row.gain, later));
      row.change += change;
      parent = parent + S(change) * widened(row.jacobian[up]);
      child = child + S(change) * widened(row.jacobian[down]);
    });
    bodies[link.ends[up]].impulse = parent;
    bodies[link.ends[down]].impulse = child;  // It has no later link.
  }

  /// The rows that close the loops of a tree.
  struct Loops {
    int count = 0;
    Vec<Equation*, most_loop_rows> rows{};
    Vec<int, most_loop_rows> links{};
  };
  Loops loops_of(const Tree& tree) const {
    Loops loops;
    for (int i = tree.first_loop; i < tree.last; ++i) {
      for (int k = 0; k < links[i].held; ++k) {
        loops.rows[loops.count] = held(i)[k];
        loops.links[loops.count++] = i;
      }
    }
    return loops;
  }
  void push(int link, const Equation& row, T impulse) const {
    for (int end = 0; end < 2; ++end) {
      push(bodies[forest.links[link].ends[end]], S(impulse) * widened(row.jacobian[end]));
    }
  }

  /// A column of the Schur complement is the u that a unit impulse leaves, once the tree holds.
  [[gnu::noinline]] bool factorise_loops(const Tree& tree) const {
    const auto [n, rows, of_link] = loops_of(tree);
    const auto m = [numbers = &loops_[tree.loop_matrix], size = n](int r, int c) -> T& {
      return numbers[r * size + c];
    };
    come_to_rest(tree);
    for (int column = 0; column < n; ++column) {
      start(tree);
      push(of_link[column], *rows[column], 1);
      solve_tree(tree);
      for (int r = column; r < n; ++r) {
        m(r, column) = m(column, r) = rate(of_link[r], *rows[r], &Body::change);
      }
      m(column, column) += rows[column]->compliance + rows[column]->give;
    }
    return invert_softly(m, n, rows.entries);
  }

  [[gnu::noinline]] void solve_loops(const Tree& tree) const {
    const auto [n, rows, of_link] = loops_of(tree);
    Vec<T, most_loop_rows> u{};
    for (int k = 0; k < n; ++k) {
      u[k] = rate(of_link[k], *rows[k]) + rate(of_link[k], *rows[k], &Body::change) + rows[k]->bias;
    }
    for (int k = 0; k < n; ++k) {
      for (int j = 0; j < n; ++j) rows[k]->change -= loops_[tree.loop_matrix + k * n + j] * u[j];
      push(of_link[k], *rows[k], rows[k]->change);
    }
    solve_tree(tree);
  }

  Span<Equation*> held_;
  Span<T> loops_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
