// A problem as plain rows, for the formulations that do not project onto cones:
//
//   v = v* + Σ γ_i response_i,   u_i = jacobian_i · v + bias_i + compliance_i γ_i.
//
// Each γ_i lies between bounds, or belongs to a friction set Σ (γ_k / μ_k)² ≤ γ_n², in which it
// dissipates the most.
#pragma once

#include <cstddef>
#include <vector>

#include "stiction/cones/interval.hpp"
#include "stiction/core/status.hpp"
#include "stiction/problem/detail/block_rows.hpp"
#include "stiction/problem/detail/packed/form_delassus.hpp"

namespace stiction::detail {

template <class T>
struct RowModel {
  struct Term {
    int at;
    T value;
  };
  struct Row {
    std::vector<Term> jacobian, response;
    T bias = 0, compliance = 0, impulse = 0;
    T lower = -opaque(infinity<T>), upper = opaque(infinity<T>);
    T friction = -1;  // μ_k, or −1 outside a friction set.
    int kind = 0, index = 0;

    bool is_equation() const { return friction < 0 && !finite(lower) && !finite(upper); }
    bool is_bounded() const { return finite(lower) && finite(upper); }
  };
  struct Friction {
    int normal, first, count;
    int vertices;  // 0 if the set is round.
  };

  std::vector<T> velocity;
  std::vector<Row> rows;
  std::vector<Friction> frictions;

  int size() const { return static_cast<int>(rows.size()); }
  Status blame(Code code, int row) const { return {code, rows[row].index, rows[row].kind}; }

  static T dot(const std::vector<Term>& terms, const std::vector<T>& v) {
    T sum = 0;
    for (const Term& term : terms) sum += term.value * v[term.at];
    return sum;
  }
  static void add(const std::vector<Term>& terms, T factor, std::vector<T>& v) {
    for (const Term& term : terms) v[term.at] += factor * term.value;
  }

  std::size_t velocity_count() const { return velocity.size(); }
  Span<const Term> jacobian(int i) const { return rows[i].jacobian; }
  Span<const Term> response(int i) const { return rows[i].response; }

  /// (N, r) of u = N γ + r, by columns. Not finite if there was no memory to form it.
  std::vector<T> delassus() const {
    const std::size_t n = rows.size();
    std::vector<T> table(n * (n + 1));
    HeapArena memory;
    const bool formed =
        add_delassus(memory.arena, *this, [&](int i, int j) { return &table[j * n + i]; });
    for (std::size_t i = 0; i < n; ++i) {
      table[i * n + i] += formed ? rows[i].compliance : opaque(infinity<T>);
      table[n * n + i] = dot(rows[i].jacobian, velocity) + rows[i].bias;
    }
    return table;
  }

  /// v − v*
  std::vector<T> change() const {
    std::vector<T> result(velocity.size());
    for (const Row& row : rows) add(row.response, row.impulse, result);
    return result;
  }

  /// The largest μ_k of a set.
  T radius(const Friction& set) const {
    T most = 0;
    for (int k = 0; k < set.count; ++k) most = maximum(rows[set.first + k].friction, most);
    return most;
  }

  /// Appends the rows of one block, with no bounds. `numbers` renumbers the velocities.
  template <int D>
  void append(const BlockRows<T, D>& blocks, int block, const State<T>& state,
              Span<const int> numbers, int kind, int index) {
    const auto impulse = blocks.read(state, block);
    for (int k = 0; k < blocks.blocks[block].rows; ++k) {
      const auto terms = [&](Span<const Entry<T, D>> entries) {
        std::vector<Term> result;
        for (const auto& [at, values] : entries) {
          if (!is_zero(values[k])) result.push_back({numbers[at], values[k]});
        }
        return result;
      };
      rows.push_back({.jacobian = terms(blocks.jacobian(block)),
                      .response = terms(blocks.response(block)),
                      .bias = blocks.blocks[block].bias[k],
                      .compliance = blocks.blocks[block].compliance[k],
                      .impulse = impulse[k],
                      .kind = kind,
                      .index = index});
    }
  }

  /// What a cone describes itself to. Its rows are the model's last, from `normal` on. A call that
  /// makes no sense changes nothing, and clears `sound`.
  struct Shape {
    RowModel* model;
    int normal;
    bool* sound;

    void bound(int row, const T& lower, const T& upper) const {
      *sound = *sound && unnamed(row, 1) && Interval<T>{lower, upper}.valid();
      if (!*sound) return;
      model->rows[normal + row].lower = opaque(lower);
      model->rows[normal + row].upper = opaque(upper);
    }

    template <int Count>
    void friction(int first, const Vec<T, Count>& coefficients, int vertices = 0) const {
      static_assert(Count <= 3, "stiction: a friction set has at most three rows");
      const auto& sets = model->frictions;
      const bool follows = !sets.empty() && sets.back().normal == normal;
      *sound = *sound && first > 0 && unnamed(first, Count) &&
               (follows ? sets.back().first < normal + first : unnamed(0, 1)) &&
               all_finite_non_negative(coefficients) &&
               (vertices == 0 || (vertices >= 3 && Count == 2));
      if (!*sound) return;
      model->rows[normal].lower = 0;
      for (int k = 0; k < Count; ++k) model->rows[normal + first + k].friction = coefficients[k];
      model->frictions.push_back({normal, normal + first, Count, vertices});
    }

    /// Whether the cone has these rows, and has said nothing of them yet.
    bool unnamed(int first, int count) const {
      if (first < 0 || first > model->size() - normal - count) return false;
      for (int k = first; k < first + count; ++k) {
        if (!model->rows[normal + k].is_equation()) return false;
      }
      return true;
    }
  };
};

}  // namespace stiction::detail
