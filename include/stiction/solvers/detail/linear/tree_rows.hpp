// The rows and the bodies of a TreeSpace, and the floors under which its pivots count as vanished.
#pragma once

#include <cstddef>
#include <cstring>
#include <utility>

#include "stiction/core/detail/packing.hpp"
#include "stiction/solvers/detail/linear/forest.hpp"
#include "stiction/solvers/detail/linear/soft_inverse.hpp"

namespace stiction::detail {

/// Of one link at a time. A ball joint with limits, a motor and friction has so many.
inline constexpr int most_held_rows = 12;

inline namespace STICTION_ISA {

/// Bodies have Dof velocities, of which the first Space are travel. 0 stands for all. J and
/// the velocities come in the number type U.
template <class U, int Dof, int Space>
class TreeRows {
  using T = double;
  static constexpr int travels = Space > 0 ? Space : Dof;
  static constexpr int padded_dof = Dof <= 4 ? 4 : 8;
  static constexpr int width = native_width<T> < padded_dof ? native_width<T> : padded_dof;
  using Tree = Forest::Tree;

 public:
  using S = Wide<T, width>;
  /// A number for each velocity of a body, and then zeros.
  using Row = Vec<S, padded_dof / width>;

  using GivenRow = Vec<U, padded_dof>;

  struct Equation : SoftPivot {
    int number;  ///< Among all equations.
    T compliance;
    T bias;    ///< u less J v.
    T change;  ///< Δ
    T first_part;
    Vec<GivenRow, 2> jacobian;
    Row gain;                        ///< D⁻¹ J W, at the parent.
    Vec<T, most_held_rows> inverse;  ///< Its row of D⁻¹.
    Vec<T, 3> spare;  ///< Its size, floor and compliance under the masses that are not in use.
  };
  /// A link's equations start at `first`, and end where the next link's start. Likewise for those
  /// that it holds.
  struct Rows {
    int first, first_held, held;
  };
  struct Body {
    Vec<Row, Dof> mobility;  ///< Its own W.
    Vec<Row, Dof> reduced;
    Row velocity, change;
    Row trial, impulse;         ///< In one solve of the tree.
    const Vec<Row, Dof>* left;  ///< Of its W, by the links so far: one of those two.
    Vec<Row, Dof> spare;        ///< The W that is not in use.
  };

  Forest forest;
  Span<Equation> equations;
  Span<Rows> links;   ///< One for each link of the forest, and one more.
  Span<Body> bodies;  ///< One for each node.

  STICTION_INLINE static Row widened(const GivenRow& given) {
    Row row;
    STICTION_UNROLL
    for (int k = 0; k < padded_dof / width; ++k) row[k] = load_converted<S>(&given[k * width]);
    return row;
  }
  /// Leaves its zeros as they are.
  template <class Number>
  STICTION_INLINE static void set(Row& row, const Vec<Number, Dof>& from) {
    STICTION_UNROLL
    for (int k = 0; k < Dof; ++k) set_number(row, k, T{from[k]});
  }
  STICTION_INLINE static T at(const Row& row, int k) {
    T x{};
    std::memcpy(&x, reinterpret_cast<const std::byte*>(&row) + k * sizeof(T), sizeof x);
    return x;
  }

  STICTION_INLINE static Row scaled(T share, const Row& row) { return S(share) * row; }
  static bool is_empty(const Equation& row) {
    return magnitude(squares(row.jacobian[0]) + squares(row.jacobian[1])) == 0;
  }

  Span<Body> bodies_of(const Tree& tree) const {
    return bodies.subspan(tree.first_node, tree.last_node - tree.first_node);
  }
  /// J v
  STICTION_INLINE T rate(int link, const Equation& row, Row Body::* v = &Body::velocity) const {
    const auto [a, b] = forest.links[link].ends.entries;
    return add_halves(each_times(widened(row.jacobian[0]), bodies[a].*v) +
                      each_times(widened(row.jacobian[1]), bodies[b].*v));
  }

  /// Once, with the sizes, J and the mobilities. `closed` says that rows may be redundant.
  [[gnu::noinline]] void prepare(const Tree& tree, bool closed) const {
    set_floors(tree);
    if (!closed) return;
    for (Body& body : bodies_of(tree)) body.spare = body.mobility;
    for (Equation& row : equations_of(tree)) row.spare = {row.size, row.floor, row.compliance};
    make_masses_even(tree);
    set_floors(tree);
    swap_masses(tree);
  }

 protected:
  Span<Equation> equations_of(const Tree& tree) const {
    return equations.subspan(links[tree.first].first,
                             links[tree.last].first - links[tree.first].first);
  }

  void swap_masses(const Tree& tree) const {
    for (Body& body : bodies_of(tree)) std::swap(body.mobility, body.spare);
    for (Equation& row : equations_of(tree)) {
      row.spare = {std::exchange(row.size, row.spare[0]), std::exchange(row.floor, row.spare[1]),
                   std::exchange(row.compliance, row.spare[2])};
    }
  }

  /// W p, in two chains of sums.
  STICTION_INLINE static Row respond(const Vec<Row, Dof>& w, const Row& p) {
    Vec<Row, 2> parts{S(at(p, 0)) * w[0], Row::filled(S(0))};
    STICTION_UNROLL
    for (int k = 1; k < Dof; ++k) {
      parts[k % 2] = k == 1 ? S(at(p, k)) * w[k] : parts[k % 2] + S(at(p, k)) * w[k];
    }
    return parts[0] + parts[1];
  }

 private:
  /// The floor's shares of the whole mechanism's mobility, and of N_kk. With the first, two bars
  /// bear their load down to a tenth of a degree from a straight line.
  static constexpr T dead_point = 1e-5, rounding = 1e-13;

  bool moves(int link, int end) const { return forest.links[link].ends[end] != 0; }

  /// Of its travel, and of its turning.
  static Vec<T, 2> squares(const GivenRow& row) {
    Vec<T, 2> sums{};
    STICTION_UNROLL
    for (int k = 0; k < Dof; ++k) sums[k < travels ? 0 : 1] += T{row[k]} * row[k];
    return sums;
  }

  /// The square of the longest arm at which a link acts on one of its ends.
  T arm_of(int link, int end) const {
    T arm = 0;
    for (int k = links[link].first; k < links[link + 1].first && moves(link, end); ++k) {
      const Vec<T, 2> parts = squares(equations[k].jacobian[end]);
      if (parts[0] > T(0.5)) arm = maximum(arm, parts[1]);
    }
    return arm;
  }

  /// Gives each body a unit mass at the tree's longest arm, along the axes that `spare` leaves
  /// free.
  void make_masses_even(const Tree& tree) const {
    T arm = 0;
    for (int i = tree.first; i < tree.last; ++i)
      arm = maximum(arm, maximum(arm_of(i, 0), arm_of(i, 1)));
    for (Body& body : bodies_of(tree)) {
      for (int k = 0; k < Dof; ++k) {
        const T own = k < travels ? 1 : reciprocal_or(arm, T(1));
        set(body.mobility[k], (at(body.spare[k], k) > 0 ? own : 0) * unit<T, Dof>(k));
      }
    }
    for (int i = tree.first; i < tree.last; ++i) {
      for (int k = links[i].first; k < links[i + 1].first; ++k) {
        T size = 0;
        for (int end = 0; end < 2; ++end) {
          const Row row = widened(equations[k].jacobian[end]);
          size +=
              add_halves(each_times(row, respond(bodies[forest.links[i].ends[end]].mobility, row)));
        }
        equations[k].size = size > square_root(tiny<T>) ? size : 1;
      }
    }
  }

  /// Sets the floors, from the sizes, J and the mobilities. No true pivot is less than the mobility
  /// of all the bodies as one, unless the geometry is near a dead point.
  void set_floors(const Tree& tree) const {
    T mass = 0, inertia = 0, length = 0;
    for (const Body& body : bodies_of(tree)) {
      Vec<T, 2> most{};
      for (int k = 0; k < Dof; ++k) {
        most[k < travels ? 0 : 1] = maximum(most[k < travels ? 0 : 1], at(body.mobility[k], k));
      }
      mass += reciprocal_or(most[0], T(0));
      inertia += reciprocal_or(most[1], T(0));
    }
    for (int i = tree.first; i < tree.last; ++i)
      length += square_root(arm_of(i, 0)) + square_root(arm_of(i, 1));
    const Vec<T, 2> whole{reciprocal_or(mass, T(0)),
                          reciprocal_or(inertia + mass * length * length, T(0))};
    for (int i = tree.first; i < tree.last; ++i) {
      for (int k = links[i].first; k < links[i + 1].first; ++k) {
        T least = equations[k].size;
        for (int end = 0; end < 2; ++end) {
          const T own = dot(squares(equations[k].jacobian[end]), whole);
          if (own > 0 && moves(i, end)) least = minimum(least, own);
        }
        equations[k].floor = dead_point * least + rounding * equations[k].size;
      }
    }
  }
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
